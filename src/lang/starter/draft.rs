//! What was found out about a project, and the config that follows from it.

use crate::model::text::string_literal;

const LIMITS: &str = "
# The largest rise that passes. These are the defaults; \"off\" reports without gating.
[thresholds]
instructions = \"2%\"
cycles = \"10%\"
time = \"10%\"
peak_memory = \"25%\"
";

#[derive(Default)]
pub struct Starter {
    pub kind: String,
    /// The file by which its kind is known, if a harness asks for that.
    pub marker: Option<&'static str>,
    pub build: Option<String>,
    pub work: Work,
    /// The programs that building and running it needs.
    pub tools: Vec<&'static str>,
    /// What a runner must do before perfgate can build and run the project.
    pub set_up: Vec<Step>,
    /// Its packages are installed together, so one suite at the top serves them all.
    pub is_workspace: bool,
    /// Builds a suite that has a package of its own, below the project's folder.
    pub inner_build: Option<&'static str>,
    /// Advice on this machine, for `init` to print.
    pub note: Option<String>,
}

pub enum Step {
    Run(String),
    /// An action, with its inputs and their values.
    Uses(&'static str, Vec<(&'static str, String)>),
}

/// What there is to measure.
#[derive(Default)]
pub enum Work {
    /// A harness, and its suite's further lines.
    Suite(&'static str, String),
    /// The same, for suites in folders that build themselves after the project.
    Suites(&'static str, Vec<String>),
    /// A program that is there or that the build makes, which may still need arguments.
    Command(Vec<String>),
    /// A format, and the commands that report their own figures in it, each with its name.
    Figures(&'static str, Vec<(String, Vec<String>)>),
    #[default]
    Unknown,
}

impl Work {
    pub fn program(path: Option<String>) -> Self {
        path.map_or(Self::Unknown, |path| Self::Command(vec![path]))
    }

    pub fn script(interpreter: &str, path: Option<String>) -> Self {
        path.map_or(Self::Unknown, |path| Self::Command(vec![interpreter.into(), path]))
    }
}

impl Starter {
    pub fn new(kind: &str, tools: &[&'static str]) -> Self {
        Self { kind: kind.into(), tools: tools.into(), ..Self::default() }
    }

    pub fn config(&self) -> String {
        const BUILDS: &str = "# Builds each side, in a checkout of its own.\n";
        const SIZE: &str = "a fixed, typical piece of work: 10 ms to 1 s is best.";
        let build = self.build.as_deref().map(|line| format!("build = {}\n", string_literal(line)));
        let blank = matches!(self.work, Work::Unknown).then_some("# build = \"COMMAND\"\n");
        let top =
            build.as_deref().or(blank).map(|line| format!("{BUILDS}{line}\n")).unwrap_or_default();
        let benchmarks = match &self.work {
            Work::Suite(harness, lines) => suite(harness, &(build.unwrap_or_default() + lines)),
            Work::Suites(harness, all) => {
                top + &Vec::from_iter(all.iter().map(|lines| suite(harness, lines))).join("\n")
            }
            Work::Command(words) => format!(
                "{top}# Edit this to do {SIZE}\n[[bench]]\nname = {}\ncommand = {}\n",
                string_literal(name_of(words)),
                list(words)
            ),
            Work::Figures(format, commands) => {
                let entry = |(name, words): &(String, Vec<String>)| {
                    let (name, words) = (string_literal(name), list(words));
                    format!("[[bench]]\nname = {name}\ncommand = {words}\nresults = \"{format}\"\n")
                };
                let entries = Vec::from_iter(commands.iter().map(entry)).join("\n");
                format!(
                    "{top}# Each figure that this reports is a benchmark, with the limit on time.\n{entries}"
                )
            }
            Work::Unknown => format!(
                "{top}# Name a command that does {SIZE}\n# [[bench]]\n# name = \"NAME\"\n# command = [\"PROGRAM\", \"ARGUMENT\"]\n"
            ),
        };
        benchmarks + LIMITS
    }
}

/// Its program's or script's.
fn name_of(command: &[String]) -> &str {
    let stem = command.last().and_then(|path| std::path::Path::new(path).file_stem()?.to_str());
    stem.filter(|it| it.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))).unwrap_or("run")
}

fn suite(harness: &str, lines: &str) -> String {
    const LISTS: &str = "# `perfgate check --list` shows the benchmarks that this finds.";
    format!("{LISTS}\n[[suite]]\nharness = \"{harness}\"\n{lines}")
}

pub fn list(words: &[String]) -> String {
    format!("[{}]", words.iter().map(|word| string_literal(word)).collect::<Vec<_>>().join(", "))
}
