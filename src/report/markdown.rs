//! The report as Markdown, for a pull-request comment or a job summary.

use super::document::{self, Block, Line, Span, Table, Tone, text};
use super::{bisection, detail, drift, summary, tables};
use crate::model::text::percent_encoded;
use crate::model::units::counted;
use crate::model::{BenchmarkResult, CaveatKind, Report, Status};

/// Under GitHub's limit for a comment, with room for a marker.
pub const COMMENT_BYTES: usize = 64_000;
const CLOSING_ROOM: usize = 400;

/// Where head's files can be seen on the web.
#[derive(Default)]
pub struct Links {
    /// A path and a line are added to this.
    pub source: Option<String>,
}

impl Links {
    fn to_line(&self, file: &str, line: u32) -> Option<String> {
        // A path that climbs would lead a reader out of the commit.
        let root = self
            .source
            .as_ref()
            .filter(|_| file.split('/').all(|part| !["", ".", ".."].contains(&part)))?;
        Some(format!(
            "{}/{}#L{line}",
            percent_encoded(root, b"-._/:%[]"),
            percent_encoded(file, b"-._/")
        ))
    }
}

/// As [`render`], but a pass with nothing for a reviewer to weigh is one line.
pub fn comment(report: &Report, most_bytes: usize, links: &Links) -> String {
    // About the host or the benchmark's design, so the same on every pull request.
    const ROUTINE: [CaveatKind; 8] = [
        CaveatKind::NoPerf,
        CaveatKind::Aslr,
        CaveatKind::NoPreload,
        CaveatKind::StartUp,
        CaveatKind::Noisy,
        CaveatKind::NoSampling,
        CaveatKind::NoSymbols,
        CaveatKind::DebugBuild,
    ];
    // The opening says all that there is to say of these.
    const TOLD: [CaveatKind; 2] = [CaveatKind::UnreadChange, CaveatKind::Unwatched];
    let summary = summary::summarise(report);
    if summary.tone == Tone::Good
        && report.all_caveats().all(|it| ROUTINE.contains(&it.kind) || TOLD.contains(&it.kind))
    {
        let facts = summary.facts.iter().map(|(label, fact)| format!(". {label}: {}", line(fact)));
        return format!(
            "{} **perfgate:** {}; {}{}{}\n",
            icon(summary.tone),
            line(&summary.headline),
            line(&summary::revisions(report)),
            drift::in_brief(report).map(|drift| format!("; {}", line(&drift))).unwrap_or_default(),
            facts.collect::<String>()
        );
    }
    render(report, most_bytes, links)
}

/// At most `most_bytes` long. What matters least is left out first.
pub fn render(report: &Report, most_bytes: usize, links: &Links) -> String {
    let summary = summary::summarise(report);
    let mut page = Page {
        text: format!("### {} perfgate: {}\n", icon(summary.tone), line(&summary.headline)),
        most_bytes,
        cut: false,
        links,
    };
    page.text.extend(
        summary
            .facts
            .iter()
            .map(|(label, fact)| format!("- **{label}:** {}\n", spell(fact, false, links))),
    );

    let (quiet, notable): (Vec<&BenchmarkResult>, Vec<_>) =
        report.benchmarks.iter().partition(|benchmark| benchmark.status == Status::Unchanged);
    report.errors.iter().for_each(|problem| page.add(&document::diagnostic(problem), 1.0));
    report.bisection.iter().for_each(|found| page.add(&bisection::section(found), 0.4));
    page.add_overview(&notable, 0.4);
    for (index, benchmark) in notable.iter().enumerate() {
        page.add(&detail::section_after(&summary, benchmark, index == 0), 0.8);
    }
    page.add(&drift::section(report), 0.9);
    detail::caveats(report).chunks(1).for_each(|caveat| page.add(caveat, 0.9));
    if !quiet.is_empty() && page.fits(1000, 1.0) {
        let or_ungated =
            if summary::coverage::ungated(report).is_empty() { "" } else { " or not gated" };
        page.text += &format!(
            "\n<details><summary>{} within limits{or_ungated}</summary>\n",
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

struct Page<'a> {
    links: &'a Links,
    text: String,
    most_bytes: usize,
    cut: bool,
}

impl Page<'_> {
    /// `share` is how full the page may get, so that later parts keep some room.
    fn fits(&self, bytes: usize, share: f64) -> bool {
        (self.text.len() + bytes + CLOSING_ROOM) as f64 <= self.most_bytes as f64 * share
    }

    fn add(&mut self, blocks: &[Block], share: f64) {
        let addition: String = blocks.iter().map(|each| block(each, self.links)).collect();
        if self.fits(addition.len(), share) { self.text += &addition } else { self.cut = true }
    }

    fn add_overview(&mut self, benchmarks: &[&BenchmarkResult], share: f64) {
        let mut count = benchmarks.len();
        while count > 0 {
            let addition = block(
                &Block::Table(tables::overview(benchmarks[..count].iter().copied())),
                self.links,
            );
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

fn block(block: &Block, links: &Links) -> String {
    let line = |line: &Line| spell(line, false, links);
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
        let mut cells: Vec<String> =
            cells.iter().map(|cell| spell(cell, true, &Links::default())).collect();
        // A narrow column would otherwise wrap between a figure and its unit.
        for (cell, _) in cells.iter_mut().zip(table.titles()).filter(|(_, (_, right))| *right) {
            if cell.matches(' ').count() == 1 {
                *cell = cell.replace(' ', "\u{a0}");
            }
        }
        if let Some(status) =
            cells.last_mut().filter(|status| *tone == Tone::Bad && !status.is_empty())
        {
            *status = format!("**{status}**");
        }
        output += &row(cells);
    }
    output
}

fn line(line: &Line) -> String {
    spell(line, false, &Links::default())
}

fn spell(line: &Line, in_table: bool, links: &Links) -> String {
    let mut output = String::new();
    let mut pending_text = String::new();
    for span in &line.0 {
        let code = match span {
            // Escaped as one run, so that nothing can be assembled across two spans.
            Span::Text(text) => {
                pending_text += text;
                continue;
            }
            Span::Code(code) if code.trim().is_empty() => continue,
            Span::Code(code) => code_span(code, in_table),
            Span::Source(file, line) => {
                let label = code_span(&format!("{file}:{line}"), in_table);
                links.to_line(file, *line).map_or(label.clone(), |url| format!("[{label}]({url})"))
            }
        };
        output += &escape(&std::mem::take(&mut pending_text));
        // Two fences that touch would read as one longer fence.
        if output.ends_with('`') {
            output.push('\u{2060}');
        }
        output += &code;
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
