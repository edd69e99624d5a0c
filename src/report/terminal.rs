//! The report as plain text, with colour where it is wanted. Words always carry the meaning.

use super::document::{self, Block, Line, Span, Table, Tone, text};
use super::names::Names;
use super::{bisection, causes, detail, drift, summary, tables};
use crate::model::{Report, Verdict};

#[derive(Clone, Copy, Default)]
pub struct Style {
    pub colour: bool,
    /// Every metric of every benchmark.
    pub verbose: bool,
}

impl Style {
    pub fn paint(self, tone: Tone, text: &str) -> String {
        let code = match tone {
            Tone::Bad => "1;31",
            Tone::Warning => "33",
            Tone::Good => "32",
            Tone::Faint => "2",
            Tone::Plain => return text.into(),
        };
        if self.colour { format!("\x1b[{code}m{text}\x1b[0m") } else { text.into() }
    }

    fn bold(self, text: &str) -> String {
        if self.colour { format!("\x1b[1m{text}\x1b[0m") } else { text.into() }
    }
}

/// The verdict comes first, and again last, where a CI log ends.
pub fn render(report: &Report, style: Style) -> String {
    let summary = summary::summarise(report);
    let word = match report.verdict {
        Verdict::Pass => "PASSED",
        Verdict::Fail => "FAILED",
        Verdict::Error => "ERROR",
    };
    let word = style.paint(summary.tone, word);
    let mut opening = format!("{word}  {}\n", style.bold(&line(&summary.headline)));
    opening.extend(
        summary
            .facts
            .iter()
            .map(|(label, fact)| format!("  {:9} {}\n", format!("{label}:"), line(fact))),
    );

    let mut sections: Vec<Vec<Block>> = report.errors.iter().map(document::diagnostic).collect();
    sections.extend(report.bisection.iter().map(bisection::section));
    let anything_ran = report.errors.is_empty()
        || report.benchmarks.iter().any(|benchmark| benchmark.measured)
        || report.obligations.iter().any(|it| it.end.is_settled());
    if anything_ran && !report.benchmarks.is_empty() {
        sections.push(vec![Block::Table(tables::overview(&report.benchmarks))]);
        sections.push(tables::unlisted(&report.benchmarks));
    }
    let names = Names::of(report);
    for (index, cause) in causes::of(report).iter().take(tables::MOST_LISTED).enumerate() {
        let mut section = detail::section_after(&summary, cause[0], index == 0);
        section.extend(causes::likewise(cause, &names));
        sections.push(section);
    }
    let detailed = if style.verbose { tables::MOST_LISTED } else { 0 };
    for benchmark in report.benchmarks.iter().take(detailed) {
        sections.extend(tables::other_metrics(benchmark).map(|table| {
            vec![Block::Heading(document::code(&benchmark.name)), Block::Table(table)]
        }));
    }
    sections.extend([drift::section(report), detail::caveats(report, |_, _| true)]);
    let body =
        sections.iter().filter(|section| !section.is_empty()).map(|section| blocks(section, style));

    let revisions = summary::revisions(report).plain();
    let tally = if anything_ran { summary::tally(report) } else { "nothing was measured".into() };
    let closing = format!(
        "{word}  {tally}{}\n",
        if revisions.is_empty() { revisions } else { format!(" ({revisions})") }
    );
    // An error that stopped the run is the whole story, and need not be told twice.
    let opening = anything_ran.then_some(opening);
    opening.into_iter().chain(body).chain([closing]).collect::<Vec<_>>().join("\n")
}

pub fn blocks(blocks: &[Block], style: Style) -> String {
    let mut output = String::new();
    for (index, block) in blocks.iter().enumerate() {
        let is_table = |block: &Block| matches!(block, Block::Table(_));
        if index > 0
            && (is_table(block)
                || is_table(&blocks[index - 1])
                || matches!(block, Block::Heading(_)))
        {
            output.push('\n');
        }
        output += &match block {
            Block::Heading(title) => style.bold(&line(title)) + "\n",
            Block::Paragraph(paragraph) => line(paragraph) + "\n",
            Block::Labelled(label, tone, message) => {
                format!("{}: {}\n", style.paint(*tone, label), line(message))
            }
            Block::Quote(lines) => lines.iter().map(|quoted| format!("  | {quoted}\n")).collect(),
            Block::Table(content) => table(content, style),
        };
    }
    output
}

pub fn line(line: &Line) -> String {
    let spell = |span: &Span| match span {
        Span::Text(text) => text.clone(),
        Span::Code(code) => format!("`{code}`"),
        Span::Source(file, line) => format!("{file}:{line}"),
    };
    line.0.iter().map(spell).collect()
}

fn table(table: &Table, style: Style) -> String {
    let header = (Tone::Faint, table.titles().map(|(title, _)| text(title)).collect());
    let rows: Vec<(Tone, Vec<String>)> = [&header]
        .into_iter()
        .chain(&table.rows)
        .map(|(tone, cells)| (*tone, cells.iter().map(Line::plain).collect()))
        .collect();
    let width = |column: usize| {
        rows.iter().map(|(_, cells)| cells[column].chars().count()).max().unwrap_or(0)
    };
    let columns: Vec<(usize, bool)> =
        table.titles().enumerate().map(|(column, (_, right))| (width(column), right)).collect();
    let pad = |(cell, &(width, right)): (&String, &(usize, bool))| {
        if right { format!("{cell:>width$}") } else { format!("{cell:width$}") }
    };
    let spell = |(tone, cells): &(Tone, Vec<String>)| {
        style.paint(
            *tone,
            cells.iter().zip(&columns).map(pad).collect::<Vec<_>>().join("   ").trim_end(),
        ) + "\n"
    };
    rows.iter().map(spell).collect()
}

/// Breaks up whatever a CI runner would take for a command. Indenting a line is not enough.
pub fn disarm(output: &str) -> String {
    let disarm = |line: &str| match line.trim_start() {
        start if start.starts_with("::") => line.replacen("::", "\u{2060}::", 1),
        _ => line.to_owned(),
    };
    output
        .replace("##[", "##\u{2060}[")
        .replace("##vso[", "##\u{2060}vso[")
        .split_inclusive('\n')
        .map(disarm)
        .collect()
}
