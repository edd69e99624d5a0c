//! The first five lines: did it fail, by how much, where, how sure is that, and what now.

mod cause;
pub mod coverage;
mod evidence;
mod overall;
mod place;

use super::document::{Line, Tone, code, prose, text};
pub use cause::blamed_drift;
use cause::{Cause, cause};
pub use evidence::{budget_basis, evidence, holds_still};
use evidence::{budget_evidence, budget_values};
pub use overall::tally;
pub use place::{growth, place, self_cost};

use super::names::Names;
use super::{bisection, causes, drift_figures, status};
use crate::model::units::{self, amount, counted, percent};
use crate::model::{
    BenchmarkResult, CaveatKind, DriftStatus, EditedCode, Metric, MetricResult, Report, Status,
    Verdict, shell_words,
};

pub struct Summary {
    pub tone: Tone,
    pub headline: Line,
    pub facts: Vec<(&'static str, Line)>,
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
    if report.caveats.iter().any(|caveat| caveat.kind == CaveatKind::DifferentCompilers) {
        summary.headline = summary.headline.text(", built with different compilers");
    }
    summary = with_coverage(summary, report);
    if let Some(shard) = report.shard {
        summary.headline =
            summary.headline.text(format!(", in shard {}/{}", shard.index, shard.count));
    }
    if report.policy.report_only && report.verdict != Verdict::Pass {
        (summary.tone, summary.headline) =
            (Tone::Warning, summary.headline.text(" (report only: this does not fail the job)"));
    }
    summary
}

/// Every opening says what was not judged. A failure's five lines are taken, so it says that in them.
fn with_coverage(mut summary: Summary, report: &Report) -> Summary {
    let (count, gaps) = (coverage::not_judged(report), coverage::gaps(report));
    if report.verdict == Verdict::Pass && gaps.as_ref().is_some_and(|(_, is_grave)| *is_grave) {
        summary.tone = Tone::Warning;
    }
    let mut add = |after: &str, label: &'static str, line: Line| match summary
        .facts
        .iter_mut()
        .find(|(own, _)| *own == after)
    {
        Some((_, fact)) => {
            *fact = std::mem::take(fact).text(format!(" {label}: ")).then(line).text(".")
        }
        None => summary.facts.push((label, line.text("."))),
    };
    let passes = report.verdict == Verdict::Pass;
    if !passes && let Some(count) = &count {
        add("Change", "Checks", text(count));
    }
    gaps.into_iter().for_each(|(line, _)| add("Evidence", NOT_COVERED, line));
    if passes && let Some(count) = count {
        summary.headline = summary.headline.text(format!("; {count}"));
    }
    summary
}

const NOT_COVERED: &str = "Not covered";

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
    let excess = match inherited {
        0 => String::new(),
        count => {
            format!(", but base is too far from the anchor in {}", counted(count, "benchmark"))
        }
    };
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
    let figure = overall::figure(report).map(|figure| format!(", {figure}")).unwrap_or_default();
    Summary {
        tone: if unsure || inherited > 0 { Tone::Warning } else { Tone::Good },
        headline: text(format!("{opening} ({}{skipped}){figure}{excess}", tally(report))),
        facts: unsteady_host(report).map(|line| ("Host", line)).into_iter().collect(),
    }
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
    let accept = || {
        let name = shell_words([&benchmark.name]);
        let flag = if name.starts_with('-') { "--accept=" } else { "--accept " };
        text(", or if it is intended, accept it with ")
            .command(&format!("{flag}{name}"))
            .text(" or the label ")
            .code("perfgate-accept")
            .text(".")
    };
    let next = benchmark.reproduce.as_deref().map(|command| {
        if let (Some(base), Some(head), Some(_)) = (&report.base, &report.head, &report.bisection) {
            let see = shell_words(["git", "diff", base.short(), head.short()]);
            return text("see the change with ").command(&see).text(".");
        }
        text("reproduce with ").command(command).then(if command.starts_with("perfgate diff") {
            text(".")
        } else {
            accept()
        })
    });
    let figure = overall::figure(report).map(|figure| format!("; {figure}")).unwrap_or_default();
    let alike = causes::of(report).into_iter().find(|cause| cause[0].name == benchmark.name);
    let extent = alike.filter(|cause| cause.len() > 1).map(|cause| {
        format!(" That moves {}, by {}.", counted(cause.len(), "benchmark"), causes::effect(&cause))
    });
    let remark = benchmark.reason.as_deref().map(|it| text(" Workload: ").prose(it).text("."));
    let facts = [
        (
            "Change",
            Some(
                text(format!("{change}. {}{figure}.", tally(report)))
                    .then(remark.unwrap_or_default()),
            ),
        ),
        ("Where", Some(place(benchmark).then(extent.map(text).unwrap_or_default()))),
        ("Evidence", Some(text(format!("{evidence}; ")).then(compared).text("."))),
        ("Next", next),
    ];
    Summary {
        tone: Tone::Bad,
        headline: claim(code(Names::of(report).short(&benchmark.name)), benchmark),
        facts: facts.into_iter().filter_map(|(label, line)| Some((label, line?))).collect(),
    }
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
