//! What a report says, apart from how any format spells it. Formats do all of the escaping.

use crate::diagnostic::Diagnostic;
use crate::model::{Caveat, Status};

#[derive(Clone, Debug, PartialEq)]
pub enum Span {
    Text(String),
    Code(String),
    /// A line of a file on head.
    Source(String, u32),
}

impl Span {
    /// As text that marks what is code.
    pub fn in_backticks(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Code(code) => format!("`{code}`"),
            Self::Source(file, line) => format!("{file}:{line}"),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line(pub Vec<Span>);

/// One line, with nothing that could move a cursor or reorder text, and of bounded length.
pub fn tidy(text: &str, most: usize) -> String {
    let is_hidden =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let visible = text.chars().map(|c| if is_hidden(c) { ' ' } else { c });
    let count = text.chars().count();
    if count <= most {
        return visible.collect();
    }
    // Both ends matter in a long symbol.
    let tail = most / 3;
    visible.clone().take(most - tail - 1).chain(['…']).chain(visible.skip(count - tail)).collect()
}

impl Line {
    pub fn text(mut self, text: impl AsRef<str>) -> Self {
        self.0.push(Span::Text(tidy(text.as_ref(), 1000)));
        self
    }

    /// A name or a symbol.
    pub fn code(mut self, name: &str) -> Self {
        self.0.push(Span::Code(tidy(name, 120)));
        self
    }

    /// Something to copy and run, which must not be shortened.
    pub fn command(mut self, command: &str) -> Self {
        self.0.push(Span::Code(tidy(command, 1000)));
        self
    }

    pub fn source(mut self, file: &str, line: u32) -> Self {
        self.0.push(Span::Source(tidy(file, 300), line));
        self
    }

    /// A message in which backticks mark code.
    pub fn prose(self, message: &str) -> Self {
        let message = tidy(message, 2000);
        message.split('`').enumerate().fold(self, |line, (index, piece)| {
            if index % 2 == 0 { line.text(piece) } else { line.command(piece) }
        })
    }

    pub fn then(mut self, other: Line) -> Self {
        self.0.extend(other.0);
        self
    }

    pub fn plain(&self) -> String {
        let spell = |span: &Span| match span {
            Span::Text(text) | Span::Code(text) => text.clone(),
            Span::Source(file, line) => format!("{file}:{line}"),
        };
        self.0.iter().map(spell).collect()
    }
}

pub fn text(text: impl AsRef<str>) -> Line {
    Line::default().text(text)
}

pub fn code(name: &str) -> Line {
    Line::default().code(name)
}

pub fn prose(message: &str) -> Line {
    Line::default().prose(message)
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Tone {
    #[default]
    Plain,
    Bad,
    Warning,
    Good,
    Faint,
}

impl Tone {
    pub fn of(status: Status) -> Self {
        match status {
            Status::Failed | Status::Regressed => Self::Bad,
            Status::Accepted | Status::Inconclusive => Self::Warning,
            Status::Improved => Self::Good,
            Status::Unchanged | Status::New | Status::Removed => Self::Plain,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    /// A title that starts with `>` marks a column of figures, which is aligned right.
    pub columns: Vec<String>,
    pub rows: Vec<(Tone, Vec<Line>)>,
}

impl Table {
    pub fn new(columns: &[&str]) -> Self {
        Self { columns: columns.iter().map(ToString::to_string).collect(), rows: Vec::new() }
    }

    /// Each title, and whether its column is aligned right.
    pub fn titles(&self) -> impl Iterator<Item = (&str, bool)> {
        self.columns.iter().map(|title| {
            title.strip_prefix('>').map_or((title.as_str(), false), |title| (title, true))
        })
    }

    pub fn without_empty_columns(mut self) -> Self {
        for column in (0..self.columns.len()).rev() {
            if self.rows.iter().all(|(_, cells)| cells[column].plain().is_empty()) {
                self.columns.remove(column);
                self.rows.iter_mut().for_each(|(_, cells)| drop(cells.remove(column)));
            }
        }
        self
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Block {
    Heading(Line),
    Paragraph(Line),
    /// "warning: …", "help: …"
    Labelled(&'static str, Tone, Line),
    /// A tool's own words.
    Quote(Vec<String>),
    Table(Table),
}

pub fn diagnostic(problem: &Diagnostic) -> Vec<Block> {
    let lines = &problem.evidence[problem.evidence.len().saturating_sub(30)..];
    let evidence = (!lines.is_empty())
        .then(|| Block::Quote(lines.iter().map(|line| tidy(line, 300)).collect()));
    let help =
        problem.help.as_deref().map(|help| Block::Labelled("help", Tone::Plain, prose(help)));
    [Some(Block::Labelled("error", Tone::Bad, prose(&problem.message))), evidence, help]
        .into_iter()
        .flatten()
        .collect()
}

pub fn caveat(subject: Line, caveat: &Caveat) -> Block {
    let remedy = caveat
        .remedy
        .as_deref()
        .map(|remedy| text(" Remedy: ").prose(remedy).text("."))
        .unwrap_or_default();
    Block::Labelled("warning", Tone::Warning, subject.prose(&caveat.message).text(".").then(remedy))
}
