//! The report as Markdown, for a pull-request comment or a job summary.
//!
//! One screen holds the verdict, the line to look at and what moved. The rest is folded away.

mod spelling;

pub use spelling::Links;
use spelling::{block, line, spell};

use super::detail::{self, Depth};
use super::digest::{self, Row};
use super::document::{self, Block, Line, Tone, prose};
use super::groups::grouped;
use super::names::Names;
use super::opening_line::{self, ROOM};
use super::summary::{self, Summary};
use super::{bisection, causes, drift, tables};
use crate::model::units::counted;
use crate::model::{BenchmarkResult, CaveatKind, Report, Status};

/// Under GitHub's limit for a comment, with room for a marker.
pub const COMMENT_BYTES: usize = 64_000;
const CLOSING_ROOM: usize = 400;
/// What is shown outside the folds.
const OPEN_ROWS: usize = 8;
const OPEN_CAUSES: usize = 3;

/// As [`render`], but a pass with nothing for a reviewer to weigh is only its opening, in one
/// line if that fits.
pub fn comment(report: &Report, most_bytes: usize, links: &Links) -> String {
    // The opening says all that there is to say of these.
    const TOLD: [CaveatKind; 2] = [CaveatKind::UnreadChange, CaveatKind::Unwatched];
    let mut summary = summary::summarise(report);
    if summary.tone != Tone::Good
        || !report.all_caveats().all(|it| detail::is_advice(it) || TOLD.contains(&it.kind))
    {
        return render(report, most_bytes, links);
    }
    let anchor = drift::in_brief(report).map(|it| opening_line::within(&it.text("."), ROOM));
    summary.facts.extend(anchor.map(|line| ("Drift", line)));
    let first = summary.headline.text("; ").then(summary::revisions(report)).text(".");
    let first = opening_line::within(&first, ROOM);
    let widths = summary.facts.iter().map(|(label, it)| label.len() + 3 + opening_line::width(it));
    let fits = opening_line::width(&first) + widths.sum::<usize>() <= ROOM;
    let facts = summary.facts.iter().map(|(label, fact)| match spell(fact, false, links) {
        fact if fits => format!(" {label}: {fact}"),
        fact => format!("\n- **{label}:** {fact}"),
    });
    format!("{} **perfgate:** {}{}\n", icon(summary.tone), line(&first), facts.collect::<String>())
}

/// At most `most_bytes` long. What matters least is left out first.
pub fn render(report: &Report, most_bytes: usize, links: &Links) -> String {
    let (summary, names, causes) =
        (summary::summarise(report), Names::of(report), causes::of(report));
    let mut page = Page { text: opening(&summary, links), most_bytes, cut: false, links };
    page.add(&summary.sequel, 1.0);
    report.errors.iter().for_each(|problem| page.add(&document::diagnostic(problem), 1.0));
    report.bisection.iter().for_each(|found| page.add(&bisection::section(found), 0.4));

    let mut rises = causes.iter().filter(|cause| causes::is_a_rise(cause)).peekable();
    let told = rises.next_if(|cause| cause[0].status == Status::Regressed);
    let excerpt = told.and_then(|cause| causes::excerpt(cause[0].explanation.as_ref()?));
    page.add(excerpt.as_slice(), 0.4);
    let is_notable =
        |it: &&BenchmarkResult| it.status != Status::Unchanged && !it.is_unclear_by_noise();
    let notable = digest::families(report.benchmarks.iter().filter(is_notable));
    page.add_rows(&notable, OPEN_ROWS, &names, 0.4);
    for cause in rises.take(OPEN_CAUSES) {
        let line = causes::members(cause, &names).text(": ").then(summary::place(cause[0]));
        page.add(&[Block::Paragraph(line)], 0.5);
    }
    page.add(&acceptances(report, &names), 0.5);
    let broken = report.benchmarks.iter().find(|it| it.is_an_error() && it.error.is_some());
    let problem = broken.and_then(|it| it.error.as_ref());
    page.add(&problem.map(document::diagnostic).unwrap_or_default(), 0.6);

    let is_untold = |cause: &&Row<'_>| {
        cause[0].status == Status::Regressed || broken.is_none_or(|it| it.name != cause[0].name)
    };
    let sections = causes.iter().filter(is_untold).enumerate().map(|(index, cause)| {
        let mut blocks = detail::section_after(&summary, cause[0], index == 0, Depth::Whole);
        if let Some(Block::Heading(_)) = blocks.first() {
            blocks.retain(|it| index > 0 || excerpt.is_none() || !matches!(it, Block::Quote(_)));
            blocks.insert(1, Block::Table(tables::overview([cause[0]])));
            blocks.extend(causes::likewise(cause, &names));
        }
        blocks
    });
    page.fold("Details, and self cost by function", sections, 0.8);
    page.fold("Since the anchor", [drift::section(report)], 0.9);
    let notes = detail::caveats(report, detail::bears_on_the_verdict);
    page.fold(&counted(notes.len(), "note"), notes.into_iter().map(|note| vec![note]), 0.9);
    let all: Vec<Row<'_>> = report.benchmarks.iter().map(|it| vec![it]).collect();
    if all.len() > notable.len().min(OPEN_ROWS) && page.fits(1000, 1.0) {
        page.text +=
            &format!("\n<details><summary>Each of {}</summary>\n", counted(all.len(), "benchmark"));
        page.cut |= page.add_rows(&all, all.len(), &names, 1.0) < all.len();
        page.text += "\n</details>\n";
    }
    if page.cut {
        page.text += "\nSome detail is left out for length. The JSON report has all of it.\n";
    }
    page.text
}

fn opening(summary: &Summary, links: &Links) -> String {
    let facts = summary.facts.iter();
    let facts =
        facts.map(|(label, fact)| format!("- **{label}:** {}\n", spell(fact, false, links)));
    let title = format!("### {} perfgate: {}\n", icon(summary.tone), line(&summary.headline));
    title + &facts.collect::<String>()
}

/// Who let what pass, once for each reason.
fn acceptances(report: &Report, names: &Names<'_>) -> Vec<Block> {
    let accepted = report.benchmarks.iter().filter(|it| it.status == Status::Accepted);
    let tell = |alike: Row<'_>| {
        let reason: Line = prose(alike[0].reason.as_deref()?);
        Some(Block::Paragraph(causes::members(&alike, names).text(": ").then(reason).text(".")))
    };
    grouped(accepted, |it| it.reason.as_ref())
        .into_iter()
        .filter_map(tell)
        .take(OPEN_CAUSES)
        .collect()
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
        match self.fits(addition.len(), share) {
            true => self.text += &addition,
            false => self.cut |= !addition.is_empty(),
        }
    }

    /// Leaves nothing where no part has anything to say, or fits.
    fn fold(&mut self, title: &str, parts: impl IntoIterator<Item = Vec<Block>>, share: f64) {
        let before = self.text.len();
        self.text += &format!("\n<details><summary>{title}</summary>\n");
        let opened = self.text.len();
        parts.into_iter().for_each(|part| self.add(&part, share));
        if self.text.len() == opened {
            self.text.truncate(before)
        } else {
            self.text += "\n</details>\n"
        }
    }

    /// Adds as many as fit, up to `most`, and gives their number.
    fn add_rows(&mut self, rows: &[Row<'_>], most: usize, names: &Names<'_>, share: f64) -> usize {
        let mut count = rows.len().min(most).min(self.most_bytes / 20);
        while count > 0 {
            let addition = block(&Block::Table(digest::table(&rows[..count], names)), self.links);
            if self.fits(addition.len(), share) {
                self.text += &addition;
                break;
            }
            count = count * 4 / 5;
        }
        if count < rows.len() {
            self.text += &format!("\n…and {} more.\n", rows[count..].iter().flatten().count());
        }
        count
    }
}
