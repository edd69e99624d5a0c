//! The one error type: what went wrong, the evidence, and the next step.

use std::{fmt, io};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub type Result<T> = std::result::Result<T, Diagnostic>;

pub const MAKE_ROOM: &str = "free some space there; `perfgate cache clear` empties perfgate's cache, and PERFGATE_CACHE_DIR moves it to another disk";

/// The errors that something is decided by. Nothing is decided by a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ErrorKind {
    Interrupted,
    Deadline,
    DiskFull,
    TimedOut,
    /// A process ended with another exit code than it should have.
    ExitCode,
    MissingProgram,
    EmptyProfile,
    /// One side may have run what the other built.
    SharedCode,
    /// The sides of a benchmark with `same_output` print different things.
    DifferentOutput,
    /// A build from the cache may lack something that its key does not show.
    StaleBuild,
    /// A build needs what a traced process cannot have.
    UnwatchableBuild,
    #[default]
    #[serde(other)]
    Other,
}

/// Something that could not be done.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Diagnostic {
    pub kind: ErrorKind,
    pub message: String,
    /// Lines quoted from a tool's output or from a file.
    pub evidence: Vec<String>,
    /// The next step.
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    pub fn kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// It is no fault of whatever was running, and nothing more may start.
    pub fn ends_run(&self) -> bool {
        matches!(self.kind, ErrorKind::Interrupted | ErrorKind::Deadline | ErrorKind::DiskFull)
    }

    pub fn evidence(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(lines);
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Keeps a more specific next step if there already is one.
    pub fn or_help(mut self, help: impl Into<String>) -> Self {
        self.help.get_or_insert_with(|| help.into());
        self
    }

    /// Says what was being done when this happened.
    pub fn during(mut self, activity: impl fmt::Display) -> Self {
        self.message = format!("{activity}: {}", self.message);
        self
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

/// Turns another library's error into a [`Diagnostic`].
pub trait Context<T> {
    fn context(self, activity: impl fmt::Display) -> Result<T>;

    /// For file operations: "cannot `verb` `path`".
    fn cannot(self, verb: &str, path: &std::path::Path) -> Result<T>;
}

impl<T, E: std::error::Error + 'static> Context<T> for std::result::Result<T, E> {
    fn context(self, activity: impl fmt::Display) -> Result<T> {
        self.map_err(|error| match is_for_lack_of_space(&error) {
            true => Diagnostic::new(format!("{activity}: this host's disk is full"))
                .kind(ErrorKind::DiskFull)
                .help(MAKE_ROOM),
            false => Diagnostic::new(format!("{activity}: {error}")),
        })
    }

    fn cannot(self, verb: &str, path: &std::path::Path) -> Result<T> {
        self.context(format_args!("cannot {verb} {}", path.display()))
            .map_err(|problem| problem.or_help("check the path and its permissions"))
    }
}

fn is_for_lack_of_space(error: &(dyn std::error::Error + 'static)) -> bool {
    std::iter::successors(Some(error), |it| it.source())
        .filter_map(|it| it.downcast_ref::<io::Error>())
        .any(|it| matches!(it.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded))
}

/// The `most` candidates that look most like a misspelt `word`, best first.
pub fn nearest<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
    most: usize,
) -> Vec<&'a str> {
    let word = word.replace(['*', '?'], "").to_lowercase();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let last_segment = candidate.rsplit([':', '/']).next().unwrap_or_default();
        let contained = if candidate.contains(&word) { 0.7 } else { 0.0 };
        strsim::normalized_damerau_levenshtein(&word, &candidate)
            .max(strsim::normalized_damerau_levenshtein(&word, last_segment))
            .max(contained)
    };
    let mut ranked: Vec<(f64, &str)> =
        candidates.into_iter().map(|each| (likeness(each), each)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    ranked.dedup_by_key(|entry| entry.1);
    ranked.into_iter().take(most).map(|entry| entry.1).collect()
}

/// "`a`, `b`, `c`", for messages.
pub fn quoted<T: fmt::Display>(names: impl IntoIterator<Item = T>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

/// As [`quoted`], but only the first few.
pub fn some_of<T: fmt::Display>(names: impl IntoIterator<Item = T>) -> String {
    let mut names = names.into_iter();
    match (quoted(names.by_ref().take(3)), names.count()) {
        (first, 0) => first,
        (first, more) => format!("{first} and {more} more"),
    }
}
