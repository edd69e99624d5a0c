//! A first config and workflow, from what a project's files give away.

mod compiled;
mod node;
mod python;
mod tree;
mod workflow;

pub use tree::Tree;
use workflow::Step;

use crate::model::text::string_literal;

const LIMITS: &str = "
# The largest rise that passes. These are the defaults; \"off\" reports without gating.
[thresholds]
instructions = \"2%\"
cycles = \"10%\"
time = \"10%\"
";

pub struct Starter {
    pub kind: &'static str,
    build: Option<String>,
    pub work: Work,
    /// The programs that building and running it needs.
    pub tools: Vec<&'static str>,
    /// What a runner must do before perfgate can build and run the project.
    set_up: Vec<Step>,
}

/// What there is to measure.
pub enum Work {
    /// A harness, and its suite's further lines.
    Suite(&'static str, String),
    /// A program that is there or that the build makes, which may still need arguments.
    Command(Vec<String>),
    Unknown,
}

impl Work {
    fn program(path: Option<String>) -> Self {
        path.map_or(Self::Unknown, |path| Self::Command(vec![path]))
    }

    fn script(interpreter: &str, path: Option<String>) -> Self {
        path.map_or(Self::Unknown, |path| Self::Command(vec![interpreter.into(), path]))
    }
}

pub fn for_project(tree: &Tree) -> Starter {
    let kinds =
        [compiled::cargo, compiled::cmake, compiled::go, python::find, node::find, compiled::make];
    kinds.iter().find_map(|find| find(tree)).unwrap_or(Starter {
        kind: "no build system that perfgate knows",
        build: None,
        work: Work::Unknown,
        tools: Vec::new(),
        set_up: Vec::new(),
    })
}

impl Starter {
    pub fn config(&self) -> String {
        const BUILDS: &str = "# Builds each side, in a checkout of its own.\n";
        const SIZE: &str = "a fixed, typical piece of work: 10 ms to 1 s is best.";
        let build = self.build.as_deref().map(|line| format!("build = {}\n", string_literal(line)));
        let top = build.as_ref().map(|line| format!("{BUILDS}{line}\n")).unwrap_or_default();
        let benchmarks = match &self.work {
            Work::Suite(harness, settings) => format!(
                "# `perfgate check --list` shows the benchmarks that this finds.\n[[suite]]\nharness = \"{harness}\"\n{}{settings}",
                build.unwrap_or_default()
            ),
            Work::Command(words) => format!(
                "{top}# Edit this to do {SIZE}\n[[bench]]\nname = \"main\"\ncommand = {}\n",
                list(words)
            ),
            Work::Unknown => format!(
                "{top}# Name a command that does {SIZE}\n# [[bench]]\n# name = \"main\"\n# command = [\"PROGRAM\", \"ARGUMENT\"]\n"
            ),
        };
        benchmarks + LIMITS
    }
}

fn list(words: &[String]) -> String {
    format!("[{}]", words.iter().map(|word| string_literal(word)).collect::<Vec<_>>().join(", "))
}
