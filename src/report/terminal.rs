//! The report as plain text, with colour where it is wanted. Words always carry the meaning.

use super::detail::{self, Depth};
use super::document::{self, Block, Line, Span, Tone, text};
use super::names::Names;
use super::summary::{self, Summary};
use super::{bisection, brief, causes, columns, drift, opening_line, tables};
use crate::model::{Report, Verdict};

/// For the tables of a report in a file or a CI log.
const LOG_WIDTH: usize = 100;
/// Under so many lines, the opening of a pass is still in sight.
const SCREEN_LINES: usize = 20;

#[derive(Clone, Copy, Default)]
pub struct Style {
    pub colour: bool,
    /// Every metric of every benchmark.
    pub verbose: bool,
    /// The terminal's. Without one, sentences stay whole for whatever shows or searches the log.
    pub width: Option<usize>,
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

    /// For a line that starts so many columns in, as do the lines that it runs on to.
    fn wrap(self, content: &Line, indent: usize) -> String {
        let Some(width) = self.width else { return line(content) };
        columns::wrap(content, width.saturating_sub(indent)).join(&format!("\n{:indent$}", ""))
    }
}

/// The verdict comes first, and again last, where a CI log ends.
pub fn render(report: &Report, style: Style) -> String {
    let mut summary = summary::summarise(report);
    let anything_ran = report.errors.is_empty()
        || report.benchmarks.iter().any(|benchmark| benchmark.measured)
        || report.obligations.iter().any(|it| it.end.is_settled());
    let closing = closing(report, &mut summary, anything_ran);

    let mut sections = vec![summary.sequel.clone()];
    sections.extend(report.errors.iter().map(document::diagnostic));
    sections.extend(report.bisection.iter().map(bisection::section));
    sections.extend(match style.verbose {
        true => everything(report, &summary, anything_ran),
        false => brief::sections(report, &summary),
    });
    sections.retain(|section| !section.is_empty());
    // The error that the headline gives goes on with its evidence.
    if let Some(first) = sections.first_mut().filter(|_| anything_ran)
        && matches!(&first[0], Block::Labelled("error", _, message) if summary.has_said(message))
    {
        first.remove(0);
    }
    let room = style.width.unwrap_or(if style.verbose { usize::MAX } else { LOG_WIDTH });
    let body = sections.iter().filter(|it| !it.is_empty()).map(|it| fitted(it, style, room));

    let word = match report.verdict {
        Verdict::Pass => "PASSED",
        Verdict::Fail => "FAILED",
        Verdict::Error => "ERROR",
    };
    let (indent, word) = (word.len() + 2, style.paint(summary.tone, word));
    let mut opening = format!("{word}  {}\n", style.bold(&style.wrap(&summary.headline, indent)));
    for (label, fact) in &summary.facts {
        let label = format!("  {:9} ", format!("{label}:"));
        opening += &format!("{label}{}\n", style.wrap(fact, label.len()));
    }
    // An error that stopped the run is the whole story, and need not be told twice.
    let mut parts: Vec<String> = anything_ran.then_some(opening).into_iter().chain(body).collect();
    let lines = || parts.iter().map(|part| part.lines().count()).sum::<usize>();
    if report.verdict != Verdict::Pass || lines() > SCREEN_LINES {
        parts.push(format!("{word}  {}\n", style.wrap(&closing, indent)));
    }
    parts.join("\n")
}

/// What the last line says, which the opening of a failure then need not.
fn closing(report: &Report, summary: &mut Summary, anything_ran: bool) -> Line {
    let fit = |line: Line| opening_line::within(&line, opening_line::ROOM);
    let (tally, revisions) = (text(summary::tally(report)), summary::revisions(report));
    let overall = summary.facts.iter().position(|(label, _)| *label == summary::OVERALL);
    match (report.verdict, overall) {
        (Verdict::Fail, Some(overall)) => summary.facts.remove(overall).1,
        (Verdict::Pass, _) => {
            let compared = (!revisions.0.is_empty()).then(|| fit(revisions.text(".")));
            summary.facts.extend(compared.map(|line| ("Compared", line)));
            tally
        }
        _ => {
            let tally = if anything_ran { tally } else { text("nothing was measured") };
            let revisions = Some(revisions.plain()).filter(|it| !it.is_empty());
            fit(tally.text(revisions.map(|it| format!(" ({it})")).unwrap_or_default()))
        }
    }
}

fn everything(report: &Report, summary: &Summary, anything_ran: bool) -> Vec<Vec<Block>> {
    let mut sections = Vec::new();
    if anything_ran && !report.benchmarks.is_empty() {
        sections.push(vec![Block::Table(tables::overview(&report.benchmarks))]);
        sections.push(tables::unlisted(&report.benchmarks));
    }
    let names = Names::of(report);
    for (index, cause) in causes::of(report).iter().take(tables::MOST_LISTED).enumerate() {
        let mut section = detail::section_after(summary, cause[0], index == 0, Depth::Whole);
        section.extend(causes::likewise(cause, &names));
        sections.push(section);
    }
    for benchmark in report.benchmarks.iter().take(tables::MOST_LISTED) {
        sections.extend(tables::other_metrics(benchmark).map(|table| {
            vec![Block::Heading(document::code(&benchmark.name)), Block::Table(table)]
        }));
    }
    sections.extend([drift::section(report), detail::caveats(report, |_, _| true)]);
    sections
}

/// Tables are as wide as they need to be.
pub fn blocks(blocks: &[Block], style: Style) -> String {
    fitted(blocks, style, usize::MAX)
}

fn fitted(blocks: &[Block], style: Style, table_room: usize) -> String {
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
            Block::Heading(title) => style.bold(&style.wrap(title, 0)) + "\n",
            Block::Paragraph(paragraph) => style.wrap(paragraph, 0) + "\n",
            Block::Labelled(label, tone, message) => {
                format!("{}: {}\n", style.paint(*tone, label), style.wrap(message, label.len() + 2))
            }
            Block::Quote(lines) => lines.iter().map(|quoted| format!("  | {quoted}\n")).collect(),
            Block::Table(table) => {
                let lines = columns::table(table, table_room);
                lines.iter().map(|(tone, line)| style.paint(*tone, line) + "\n").collect()
            }
        };
    }
    output
}

pub fn line(line: &Line) -> String {
    line.0.iter().map(Span::in_backticks).collect()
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
