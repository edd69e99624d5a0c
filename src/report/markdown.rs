//! The report as Markdown, for a pull-request comment or a job summary.

use super::document::{self, Block, Line, Span, Table, Tone, text};
use super::{detail, summary, tables};
use crate::model::units::counted;
use crate::model::{BenchmarkResult, Report, Status};

/// Under GitHub's limit for a comment, with room for a marker.
pub const COMMENT_BYTES: usize = 64_000;
const CLOSING_ROOM: usize = 400;

/// At most `most_bytes` long. What matters least is left out first.
pub fn render(report: &Report, most_bytes: usize) -> String {
    let summary = summary::summarise(report);
    let mut page = Page {
        text: format!("### {} perfgate: {}\n", icon(summary.tone), line(&summary.headline)),
        most_bytes,
        cut: false,
    };
    page.text.extend(
        summary.facts.iter().map(|(label, fact)| format!("- **{label}:** {}\n", line(fact))),
    );

    let (quiet, notable): (Vec<&BenchmarkResult>, Vec<_>) =
        report.benchmarks.iter().partition(|benchmark| benchmark.status == Status::Unchanged);
    report.errors.iter().for_each(|problem| page.add(&document::diagnostic(problem), 1.0));
    page.add_overview(&notable, 0.4);
    notable.iter().for_each(|benchmark| page.add(&detail::section(benchmark), 0.8));
    detail::caveats(report).chunks(1).for_each(|caveat| page.add(caveat, 0.9));
    if !quiet.is_empty() && page.fits(1000, 1.0) {
        page.text += &format!(
            "\n<details><summary>{} within limits</summary>\n",
            counted(quiet.len(), "benchmark")
        );
        page.add_overview(&quiet, 1.0);
        page.text += "\n</details>\n";
    }
    if page.cut {
        page.text += "\nSome detail is left out for length. The JSON report has all of it.\n";
    }
    page.text
}

fn icon(tone: Tone) -> &'static str {
    match tone {
        Tone::Bad => "❌",
        Tone::Warning => "⚠️",
        _ => "✅",
    }
}

struct Page {
    text: String,
    most_bytes: usize,
    cut: bool,
}

impl Page {
    /// `share` is how full the page may get, so that later parts keep some room.
    fn fits(&self, bytes: usize, share: f64) -> bool {
        (self.text.len() + bytes + CLOSING_ROOM) as f64 <= self.most_bytes as f64 * share
    }

    fn add(&mut self, blocks: &[Block], share: f64) {
        let addition: String = blocks.iter().map(block).collect();
        if self.fits(addition.len(), share) { self.text += &addition } else { self.cut = true }
    }

    fn add_overview(&mut self, benchmarks: &[&BenchmarkResult], share: f64) {
        let mut count = benchmarks.len();
        while count > 0 {
            let addition =
                block(&Block::Table(tables::overview(benchmarks[..count].iter().copied())));
            if self.fits(addition.len(), share) {
                self.text += &addition;
                break;
            }
            count = count * 4 / 5;
        }
        if count < benchmarks.len() {
            self.text += &format!("\n…and {} more.\n", benchmarks.len() - count);
            self.cut = true;
        }
    }
}

fn block(block: &Block) -> String {
    match block {
        Block::Heading(title) => format!("\n#### {}\n", line(title)),
        // The joiner keeps a leading `-`, `1.` or `/` from starting a list or a GitLab action.
        Block::Paragraph(paragraph) => match line(paragraph).trim_start() {
            safe if safe.starts_with(|c: char| c.is_alphabetic() || c == '`')
                && !safe.starts_with("```") =>
            {
                format!("\n{safe}\n")
            }
            other => format!("\n\u{2060}{other}\n"),
        },
        Block::Labelled(label, _, message) => {
            format!("\n**{}{}:** {}\n", label[..1].to_uppercase(), &label[1..], line(message))
        }
        Block::Quote(lines) => {
            let fence = "`".repeat(longest_backtick_run(&lines.concat()).max(2) + 1);
            format!("\n{fence}text\n{}\n{fence}\n", lines.join("\n"))
        }
        Block::Table(content) => table(content),
    }
}

fn table(table: &Table) -> String {
    let row = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let mut output =
        "\n".to_owned() + &row(table.titles().map(|(title, _)| line(&text(title))).collect());
    output +=
        &row(table.titles().map(|(_, right)| if right { "--:" } else { "---" }.into()).collect());
    for (tone, cells) in &table.rows {
        let mut cells: Vec<String> = cells.iter().map(|cell| spell(cell, true)).collect();
        if let Some(status) =
            cells.last_mut().filter(|status| *tone == Tone::Bad && !status.is_empty())
        {
            *status = format!("**{status}**");
        }
        output += &row(cells);
    }
    output
}

pub fn line(line: &Line) -> String {
    spell(line, false)
}

fn spell(line: &Line, in_table: bool) -> String {
    let mut output = String::new();
    let mut pending_text = String::new();
    for span in &line.0 {
        match span {
            // Escaped as one run, so that nothing can be assembled across two spans.
            Span::Text(text) => pending_text += text,
            Span::Code(code) if code.trim().is_empty() => {}
            Span::Code(code) => {
                output += &escape(&std::mem::take(&mut pending_text));
                // Two fences that touch would read as one longer fence.
                if output.ends_with('`') {
                    output.push('\u{2060}');
                }
                output += &code_span(code, in_table);
            }
        }
    }
    output + &escape(&pending_text)
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

fn code_span(code: &str, in_table: bool) -> String {
    let fence = "`".repeat(longest_backtick_run(code) + 1);
    let padding = if code.contains('`') || code.ends_with('\\') { " " } else { "" };
    // A table ends its cell at a bar even inside code, and parsers disagree about `\\|`.
    let code = if in_table {
        code.replace("\\|", "\\\u{2060}|").replace('|', "\\|")
    } else {
        code.to_owned()
    };
    format!("{fence}{padding}{code}{padding}{fence}")
}

/// Backslashes stop Markdown and HTML. Mentions, references, emoji and bare links are found after
/// rendering, so those are broken with a character that has no width.
fn escape(text: &str) -> String {
    let mut output = String::new();
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        if "\\`*_[]<>|~&#$!".contains(character) {
            output.push('\\');
        }
        output.push(character);
        let ends_prefix = |prefix: &str| {
            output.len() >= prefix.len()
                && output.as_bytes()[output.len() - prefix.len()..]
                    .eq_ignore_ascii_case(prefix.as_bytes())
        };
        let could_link = "@#:!".contains(character) || ends_prefix("www") || ends_prefix("gh-");
        if could_link && characters.peek().is_some_and(|next| !next.is_whitespace()) {
            output.push('\u{2060}');
        }
    }
    output
}
