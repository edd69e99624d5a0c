//! The opening: did it fail, by how much, where, how sure is that, and what now.

mod cause;
pub mod coverage;
mod evidence;
mod overall;
mod place;

use super::document::{Block, Line, Tone, code, prose, text};
use cause::{Cause, cause};
pub use cause::{blamed_budget, blamed_drift};
pub use evidence::{budget_basis, evidence, holds_still};
use evidence::{budget_evidence, budget_values};
pub use overall::tally;
pub use place::{growth, place, self_cost};

use super::names::Names;
use super::opening_line::{ROOM, width, within};
use super::{bisection, causes, drift_figures, status};
use crate::model::units::{self, amount, counted, percent};
use crate::model::{
    BenchmarkResult, CaveatKind, DriftStatus, EditedCode, Metric, MetricResult, Report, Status,
    Unit, Verdict, shell_words,
};

pub const OVERALL: &str = "Overall";

/// No line of it is longer than [`ROOM`].
#[derive(Default)]
pub struct Summary {
    pub tone: Tone,
    pub headline: Line,
    pub facts: Vec<(&'static str, Line)>,
    /// For right after the opening: a command that is too long for it, and cannot be shortened.
    pub sequel: Vec<Block>,
}

impl Summary {
    /// Whether a line of it holds all of these words.
    pub fn has_said(&self, words: &Line) -> bool {
        let mut lines = self.facts.iter().map(|(_, fact)| fact).chain([&self.headline]);
        lines.any(|line| line.plain().contains(&words.plain()))
    }
}

pub fn summarise(report: &Report) -> Summary {
    let worst = report.benchmarks.iter().find(|benchmark| benchmark.status == Status::Regressed);
    let mut summary = match (report.verdict, worst) {
        (Verdict::Fail, Some(benchmark)) => regression(report, benchmark),
        (Verdict::Pass, _) => pass(report),
        _ => error(report),
    };
    if let Some(found) = &report.bisection {
        let headline = worst.and_then(|benchmark| bisection::headline(found, &benchmark.name));
        if let Some(headline) = headline {
            let effect = std::mem::replace(&mut summary.headline, headline);
            summary.facts.retain(|(label, _)| *label != "Change");
            summary.facts.insert(0, ("Change", effect.text(".")));
        }
        summary.facts.insert(0, ("Search", bisection::search(found)));
    }
    add_coverage(&mut summary, report);
    let mut ending = Line::default();
    if report.caveats.iter().any(|caveat| caveat.kind == CaveatKind::DifferentCompilers) {
        ending = ending.text(", built with different compilers");
    }
    if let Some(shard) = report.shard {
        ending = ending.text(format!(", in shard {}/{}", shard.index, shard.count));
    }
    if report.policy.report_only && report.verdict != Verdict::Pass {
        summary.tone = Tone::Warning;
        ending = ending.text(" (report only: this does not fail the job)");
    }
    summary.headline = within(&summary.headline, ROOM.saturating_sub(width(&ending))).then(ending);
    summary.facts.iter_mut().for_each(|(_, fact)| *fact = within(fact, ROOM));
    summary
}

/// Every opening says what was not judged. That is what matters most in a pass.
fn add_coverage(summary: &mut Summary, report: &Report) {
    let (gaps, passes) = (coverage::gaps(report), report.verdict == Verdict::Pass);
    if passes && gaps.iter().any(|(_, is_grave)| *is_grave) {
        summary.tone = Tone::Warning;
    }
    let gaps = gaps.into_iter().map(|(line, _)| ("Not covered", line));
    let facts = gaps.chain(coverage::not_judged(report).map(|count| ("Checks", text(count))));
    let place = if passes { 0 } else { summary.facts.len() };
    summary.facts.splice(place..place, facts.map(|(label, line)| (label, line.text("."))));
}

/// "main@3f9c2ab → topic@8d41e07 with uncommitted changes"
pub fn revisions(report: &Report) -> Line {
    match (&report.base, &report.head) {
        (Some(base), Some(head)) => code(&base.label())
            .text(" → ")
            .code(&head.label())
            .text(if report.dirty { " with uncommitted changes" } else { "" }),
        _ => Line::default(),
    }
}

fn unclear_by_noise(report: &Report) -> usize {
    report.benchmarks.iter().filter(|each| each.is_unclear_by_noise()).count()
}

/// What noise alone left open is said once, of the host.
fn unsteady_host(report: &Report) -> Option<Line> {
    let count = Some(unclear_by_noise(report)).filter(|&count| count > 0)?;
    Some(text(format!(
        "its timing was too unsteady to resolve the time of {}, whose counts are level.",
        counted(count, "benchmark")
    )))
}

fn pass(report: &Report) -> Summary {
    let inconclusive = report.count(Status::Inconclusive) - unclear_by_noise(report);
    let unsure = inconclusive + report.count(Status::Accepted) > 0
        || report.compared_nothing()
        || drift_figures::count(report, DriftStatus::Inconclusive) > 0;
    let inherited = drift_figures::count(report, DriftStatus::Inherited);
    let excess = (inherited > 0).then(|| {
        text(format!("base is too far from the anchor in {}.", counted(inherited, "benchmark")))
    });
    let opening = match (report.compared_nothing(), inconclusive, report.count(Status::Accepted)) {
        (true, ..) => "nothing was compared",
        (_, 0, 0) => "no regression",
        (_, 0, _) => "no regression but those accepted",
        _ => "no regression was proved",
    };
    let skipped = match report
        .benchmarks
        .iter()
        .filter(|each| each.status == Status::Unchanged && !each.measured)
        .count()
    {
        0 => String::new(),
        all if all == report.benchmarks.len() => "; nothing that is benchmarked differs".into(),
        some => format!("; {some} with no difference to measure"),
    };
    let figure = overall::figure(report).map(|figure| text(figure).text("."));
    Summary {
        tone: if unsure || inherited > 0 { Tone::Warning } else { Tone::Good },
        headline: text(format!("{opening} ({}{skipped})", tally(report))),
        facts: present([("Anchor", excess), ("Host", unsteady_host(report)), (OVERALL, figure)]),
        ..Summary::default()
    }
}

fn present<const N: usize>(facts: [(&'static str, Option<Line>); N]) -> Vec<(&'static str, Line)> {
    facts.into_iter().filter_map(|(label, line)| Some((label, line?))).collect()
}

fn error(report: &Report) -> Summary {
    let problem = report.errors.first().or_else(|| {
        report
            .benchmarks
            .iter()
            .filter(|benchmark| benchmark.is_an_error())
            .find_map(|benchmark| benchmark.error.as_ref())
    });
    let (cause, next) = match problem {
        Some(problem) => (prose(&problem.message), None),
        None if report.edits.iter().any(EditedCode::breaks_its_rule) => (
            prose("`must_cover` holds code that this change edits, and that no benchmark ran"),
            Some("add a benchmark that runs it, or add the label `perfgate-accept`"),
        ),
        None if report.policy.strict && report.count(Status::Inconclusive) > 0 => (
            prose("a result is inconclusive, and `--strict` is set"),
            Some("steady the benchmark, or raise its limit or budget of time"),
        ),
        None if report.obligations.iter().any(|each| each.end.is_unmet()) => {
            (text("some checks are unmet"), None)
        }
        None => (
            text(format!("nothing was compared ({})", tally(report))),
            Some(
                "if that is expected, as when the first benchmarks are added, pass `--allow-empty`",
            ),
        ),
    };
    Summary {
        tone: Tone::Bad,
        headline: text("could not judge: ").then(cause),
        facts: next.map(|next| ("Next", prose(next).text("."))).into_iter().collect(),
        ..Summary::default()
    }
}

fn regression(report: &Report, benchmark: &BenchmarkResult) -> Summary {
    let (change, evidence) = match cause(benchmark) {
        Cause::Metric(metric, result) => {
            let timed = overall::corroboration(benchmark, metric, result).unwrap_or_default();
            (values(result) + &timed, evidence(metric, result))
        }
        Cause::Budget(budget) => (budget_values(budget), budget_evidence(budget)),
        Cause::Drift(drift) => (
            format!("{}, with {}", values(&drift.total), drift_figures::parts(drift)),
            evidence(drift_figures::metric(drift), &drift.total),
        ),
        Cause::Unknown => Default::default(),
    };
    let compared = match (cause(benchmark), &report.anchor) {
        (Cause::Drift(_), Some(anchor)) => {
            code(&anchor.label()).text(" → ").then(revisions(report))
        }
        _ => revisions(report),
    };
    let (next, sequel) = next_step(report, benchmark).unzip();
    let figure = overall::figure(report).map(|figure| format!("; {figure}")).unwrap_or_default();
    let alike = causes::of(report).into_iter().find(|cause| cause[0].name == benchmark.name);
    let extent = alike.filter(|cause| cause.len() > 1).map(|cause| {
        format!(" That moves {}, by {}.", counted(cause.len(), "benchmark"), causes::effect(&cause))
    });
    let facts = [
        ("Change", Some(text(change).text("."))),
        ("Where", Some(place(benchmark).then(extent.map(text).unwrap_or_default()))),
        ("Workload", benchmark.reason.as_deref().map(|it| prose(it).text("."))),
        ("Evidence", Some(text(format!("{evidence}; ")).then(compared).text("."))),
        ("Next", next),
        (OVERALL, Some(text(format!("{}{figure}.", tally(report))))),
    ];
    Summary {
        tone: Tone::Bad,
        headline: claim(code(Names::of(report).short(&benchmark.name)), benchmark),
        facts: present(facts),
        sequel: sequel.unwrap_or_default(),
    }
}

/// With the commands for which its line has no room.
fn next_step(report: &Report, benchmark: &BenchmarkResult) -> Option<(Line, Vec<Block>)> {
    let command = benchmark.reproduce.as_deref()?;
    if let (Some(base), Some(head), Some(_)) = (&report.base, &report.head, &report.bisection) {
        let see = shell_words(["git", "diff", base.short(), head.short()]);
        return Some((text("see the change with ").command(&see).text("."), Vec::new()));
    }
    let name = shell_words([&benchmark.name]);
    let accept = format!("--accept{}{name}", if name.starts_with('-') { '=' } else { ' ' });
    let can_accept = !command.starts_with("perfgate diff");
    let if_intended = |means: Line| match can_accept {
        true => text("; if it is intended, add ")
            .then(means)
            .prose("the label `perfgate-accept`")
            .text("."),
        false => text("."),
    };
    let flag = Line::default().command(&accept).text(" or ");
    let whole = text("reproduce with ").command(command).then(if_intended(flag));
    if width(&whole) <= ROOM {
        return Some((whole, Vec::new()));
    }
    let reproduce = text("To reproduce it: ").command(command);
    let accept = can_accept.then(|| text("To accept it without the label: ").command(&accept));
    Some((
        text("reproduce it as shown below").then(if_intended(Line::default())),
        [reproduce].into_iter().chain(accept).map(Block::Paragraph).collect(),
    ))
}

/// "`parse` runs 12.4% more instructions (limit 2%)". It says "longer" only of measured time.
pub fn headline(benchmark: &BenchmarkResult) -> Line {
    claim(code(&benchmark.name), benchmark)
}

fn claim(subject: Line, benchmark: &BenchmarkResult) -> Line {
    let (metric, result, ending) = match cause(benchmark) {
        Cause::Metric(metric, result) => {
            (metric, result, result.limit.map(|limit| format!(" (limit {})", units::limit(limit))))
        }
        Cause::Drift(drift) => {
            let ending = format!(" than at the anchor (limit {})", drift_figures::allowance(drift));
            (drift_figures::metric(drift), &drift.total, Some(ending))
        }
        Cause::Budget(budget) => {
            let ending = format!(" (budget {})", units::limit(budget.budget));
            return subject
                .text(format!(
                    " spends {} of its {} in ",
                    percent(budget.head),
                    budget_basis(budget)
                ))
                .code(&budget.pattern)
                .text(ending);
        }
        Cause::Unknown => return subject.text(format!(" is {}", status::of_benchmark(benchmark))),
    };
    let Some(change) = result.change else {
        return subject.text(format!(" is {}", status::of_benchmark(benchmark)));
    };
    // No percentage leads from nothing.
    let size = match result.base {
        Some(0.0) => amount(result.delta().abs(), result.unit),
        _ => percent(change.abs()),
    };
    let rose = change >= 0.0;
    if metric.is_figure() {
        let way = if rose { "rose" } else { "fell" };
        let what = match benchmark.name.ends_with(metric.label) {
            true => subject,
            false => subject.text(": ").code(metric.label),
        };
        return what.text(format!(" {way} by {size}{}", ending.unwrap_or_default()));
    }
    let [more, greater] = if rose { ["more", "more"] } else { ["fewer", "less"] };
    let claim = match metric {
        Metric::INSTRUCTIONS => format!("runs {size} {more} instructions"),
        Metric::COST if rose && result.unit == Unit::Nanoseconds => format!("takes {size} longer"),
        Metric::TIME if rose => format!("takes {size} longer"),
        Metric::TIME | Metric::PEAK_MEMORY => format!("needs {size} {greater} {}", metric.label),
        Metric::CYCLES => format!("needs {size} {more} estimated cycles"),
        _ => format!("has {size} {more} {}", metric.label),
    };
    subject.text(format!(" {claim}{}", ending.unwrap_or_default()))
}

fn values(result: &MetricResult) -> String {
    let show = |value: Option<f64>| value.map_or("?".into(), |value| amount(value, result.unit));
    format!("{} → {}", show(result.base), show(result.head))
}
