//! The only place that prints. Reports go to stdout, and everything else to stderr.

use std::io::{IsTerminal, Write};
use std::sync::{Mutex, PoisonError};

use crate::diagnostic::{Context, Diagnostic, Result};
use crate::gather::Event;
use crate::model::units::counted;
use crate::report::document::{self, Tone, tidy};
use crate::report::terminal::{self, Style};
use crate::sys::secrets;

pub struct Console {
    /// Whether a line can be rewritten in place.
    interactive: bool,
    /// Whether a progress bar is on the screen.
    has_bar: Mutex<bool>,
}

fn is_set(name: &str) -> bool {
    std::env::var_os(name).is_some_and(|value| !value.is_empty())
}

fn is_capable(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

pub fn style_for(stream: &impl IsTerminal) -> Style {
    let forced =
        std::env::var_os("CLICOLOR_FORCE").is_some_and(|value| !value.is_empty() && value != "0");
    Style { colour: !is_set("NO_COLOR") && (forced || is_capable(stream)), verbose: false }
}

impl Console {
    pub fn new() -> Self {
        Self {
            interactive: is_capable(&std::io::stderr()) && !is_set("CI"),
            has_bar: Mutex::new(false),
        }
    }

    /// A reader that has gone away, as after `| head`, does not change the verdict.
    pub fn print(&self, text: &str) -> Result<()> {
        self.write_error_stream("", false);
        match std::io::stdout()
            .write_all(terminal::disarm(&secrets::redact_output(text)).as_bytes())
        {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
                Err(error).context("cannot write to standard output")
            }
            _ => Ok(()),
        }
    }

    /// Workflow commands of our own, which must not be disarmed.
    pub fn command(&self, commands: &str) {
        std::io::stdout().write_all(secrets::redact(commands).as_bytes()).ok();
    }

    pub fn aside(&self, text: &str) {
        self.write_error_stream(&terminal::disarm(&secrets::redact(text)), false);
    }

    pub fn error(&self, problem: &Diagnostic) {
        self.aside(&terminal::blocks(
            &document::diagnostic(problem),
            style_for(&std::io::stderr()),
        ));
    }

    pub fn step(&self, verb: &str, subject: &str) {
        self.aside(&format!(
            "{} {}\n",
            style_for(&std::io::stderr()).paint(Tone::Good, &format!("{verb:>12}")),
            tidy(subject, 200)
        ));
    }

    fn write_error_stream(&self, text: &str, is_bar: bool) {
        let mut has_bar = self.has_bar.lock().unwrap_or_else(PoisonError::into_inner);
        let erase = if std::mem::replace(&mut *has_bar, is_bar) { "\r\x1b[K" } else { "" };
        write!(std::io::stderr(), "{erase}{text}").ok();
    }

    pub fn progress(&self, event: Event<'_>) {
        match event {
            Event::Resolving { baseline } => self.step("Resolving", baseline),
            Event::Step { verb, subject } => self.step(verb, subject),
            Event::CheckingOut => self.step("Checking out", "base and head"),
            Event::Preparing => self.step("Preparing", "shared inputs"),
            Event::Building { side, revision } => {
                self.step("Building", &format!("{side} ({})", revision.label()))
            }
            Event::WarmingUp { side } => self.step("Warming up", side.name()),
            Event::Counting { benchmarks, runs, again } => {
                self.step(
                    if again { "Confirming" } else { "Counting" },
                    &format!("{} in {}", counted(benchmarks, "benchmark"), counted(runs, "run")),
                );
            }
            Event::Timing { benchmark } => self.step("Timing", benchmark),
            Event::Sampling { benchmark } => self.step("Sampling", benchmark),
            Event::Advanced { done, of } if self.interactive => {
                const WIDTH: usize = 24;
                let filled = "=".repeat((done * WIDTH / of.max(1)).min(WIDTH));
                self.write_error_stream(&format!("{:12} [{filled:WIDTH$}] {done}/{of}", ""), true);
            }
            Event::Advanced { .. } => {}
        }
    }
}
