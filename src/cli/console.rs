//! The only place that prints. Reports go to stdout, and everything else to stderr.

use std::io::{IsTerminal, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::activity::Activity;
use super::outlet;
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::model::Event;
use crate::model::units::counted;
use crate::report::document::{self, Tone, tidy};
use crate::report::terminal::{self, Style};

/// A log gets a sign of life after so long a silence.
const LONGEST_SILENCE: Duration = Duration::from_secs(15);

pub struct Console {
    screen: Arc<Mutex<Screen>>,
}

/// Standard error.
///
/// indicatif does not draw the progress, because it draws nothing in a CI log, where most runs are
/// watched. The log's sign of life would still need this thread and [`Activity`], and all that the
/// crate would replace is the erasing of one line.
struct Screen {
    /// Whether a line can be rewritten in place.
    is_interactive: bool,
    /// Whether such a line is showing.
    has_passing_line: bool,
    written_at: Instant,
    activity: Option<Activity>,
}

impl Screen {
    fn write(&mut self, text: &str, is_passing: bool) {
        let erase =
            if std::mem::replace(&mut self.has_passing_line, is_passing) { "\r\x1b[K" } else { "" };
        write!(std::io::stderr(), "{erase}{text}").ok();
        self.written_at = Instant::now();
    }

    fn show_activity(&mut self) {
        let Some(activity) = &self.activity else { return };
        let line = format!("{:12} {}", "", activity.describe(Instant::now()));
        match (self.is_interactive, self.written_at.elapsed()) {
            (true, silence) if silence > Duration::from_millis(200) => {
                // A line that runs on into the next could not be erased.
                let room = width_of(&std::io::stderr()).map_or(usize::MAX, |width| width - 1);
                self.write(&String::from_iter(line.chars().take(room)), true)
            }
            (false, silence) if silence > LONGEST_SILENCE => {
                self.write(&format!("{line}\n"), false)
            }
            _ => {}
        }
    }
}

fn lock(screen: &Mutex<Screen>) -> MutexGuard<'_, Screen> {
    screen.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn is_stdout(path: &Path) -> bool {
    path == Path::new("-")
}

fn is_set(name: &str) -> bool {
    std::env::var_os(name).is_some_and(|value| !value.is_empty())
}

fn is_capable(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// As `COLUMNS` gives it, or else the terminal.
fn width_of(stream: &impl AsFd) -> Option<usize> {
    let given = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let own = || Some(rustix::termios::tcgetwinsize(stream).ok()?.ws_col.into());
    given.or_else(own).filter(|&width| width > 0)
}

pub fn style_for(stream: &(impl IsTerminal + AsFd)) -> Style {
    let forced =
        std::env::var_os("CLICOLOR_FORCE").is_some_and(|value| !value.is_empty() && value != "0");
    let colour = !is_set("NO_COLOR") && (forced || is_capable(stream));
    Style { colour, verbose: false, width: width_of(stream) }
}

impl Console {
    pub fn new() -> Self {
        let screen = Arc::new(Mutex::new(Screen {
            is_interactive: is_capable(&std::io::stderr()) && !is_set("CI"),
            has_passing_line: false,
            written_at: Instant::now(),
            activity: None,
        }));
        let shared = screen.clone();
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(Duration::from_secs(1));
                lock(&shared).show_activity();
            }
        });
        Self { screen }
    }

    /// A reader that has gone away, as after `| head`, does not change the verdict.
    pub fn print(&self, text: &str) -> Result<()> {
        self.aside("");
        match std::io::stdout().write_all(outlet::for_log(text).as_bytes()) {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
                Err(error).context("cannot write to standard output")
            }
            _ => Ok(()),
        }
    }

    /// To a file, or to standard output for `-`.
    pub fn deliver(&self, path: &Path, text: &str) -> Result<()> {
        if is_stdout(path) { self.print(text) } else { outlet::write(path, text) }
    }

    /// Workflow commands of our own, which must not be disarmed.
    pub fn command(&self, commands: &str) {
        std::io::stdout().write_all(outlet::text(commands).as_bytes()).ok();
    }

    pub fn aside(&self, text: &str) {
        let mut screen = lock(&self.screen);
        screen.activity = None;
        screen.write(&outlet::for_log(text), false);
    }

    pub fn error(&self, problem: &Diagnostic) {
        self.aside(&terminal::blocks(
            &document::diagnostic(&outlet::masked(problem)),
            style_for(&std::io::stderr()),
        ));
    }

    pub fn step(&self, verb: &str, subject: &str) {
        self.aside(&format!(
            "{} {}\n",
            style_for(&std::io::stderr()).paint(Tone::Good, &format!("{verb:>12}")),
            tidy(subject, 200)
        ));
        self.begin(verb);
    }

    fn begin(&self, verb: &str) {
        lock(&self.screen).activity = Some(Activity::new(verb, Instant::now()));
    }

    pub fn progress(&self, event: Event<'_>) {
        match event {
            Event::Resolving { baseline } => self.step("Resolving", baseline),
            Event::Step { verb, subject } => self.step(verb, subject),
            Event::Began(_) => {}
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
            Event::TimingBriefly { again: true, .. } => self.begin("Timing"),
            Event::TimingBriefly { benchmarks, .. } => self
                .step("Timing", &format!("{} in short batches", counted(benchmarks, "benchmark"))),
            Event::Timing { benchmarks } => self.step("Timing", &counted(benchmarks, "benchmark")),
            Event::Sampling { benchmark } => self.step("Sampling", benchmark),
            Event::Advanced { done, of } => {
                let mut screen = lock(&self.screen);
                screen
                    .activity
                    .iter_mut()
                    .for_each(|activity| activity.advance(done, of, Instant::now()));
                screen.show_activity();
            }
        }
    }
}
