//! The first five lines: did it fail, by how much, where, how sure is that, and what now.

use super::document::{Line, Tone, code, prose, text};
use super::{bisection, drift};
use crate::model::units::{self, amount, counted, percent, signed};
use crate::model::{
    BenchmarkResult, BudgetResult, DriftResult, DriftStatus, Explanation, FunctionChange, Growth,
    Metric, MetricResult, Report, Status, Unit, Verdict, shell_words,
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
    if report.caveats.iter().any(|caveat| caveat.kind == "different-compilers") {
        summary.headline = summary.headline.text(", built with different compilers");
    }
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

/// "1 of 14 benchmarks regressed; 12 unchanged, 1 new"
pub fn tally(report: &Report) -> String {
    let present = Status::ALL.map(|status| (report.count(status), status.name()));
    let mut present = present.into_iter().filter(|(count, _)| *count > 0);
    let Some((count, status)) = present.next() else { return "no benchmark ran".into() };
    let others: Vec<String> = present.map(|(count, status)| format!("{count} {status}")).collect();
    let others = if others.is_empty() { String::new() } else { format!("; {}", others.join(", ")) };
    format!("{count} of {} {status}{others}", counted(report.benchmarks.len(), "benchmark"))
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

fn pass(report: &Report) -> Summary {
    let unsure = report.count(Status::Inconclusive) + report.count(Status::Accepted) > 0
        || report.compared_nothing()
        || drift::count(report, DriftStatus::Inconclusive) > 0;
    let inherited = drift::count(report, DriftStatus::Inherited);
    let excess = match inherited {
        0 => String::new(),
        count => {
            format!(", but base is too far from the anchor in {}", counted(count, "benchmark"))
        }
    };
    let opening = match (
        report.compared_nothing(),
        report.count(Status::Inconclusive),
        report.count(Status::Accepted),
    ) {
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
    Summary {
        tone: if unsure || inherited > 0 { Tone::Warning } else { Tone::Good },
        headline: text(format!("{opening} ({}{skipped}){excess}", tally(report))),
        facts: Vec::new(),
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
        None if report.policy.strict && report.count(Status::Inconclusive) > 0 => (
            prose("a result is inconclusive, and `--strict` is set"),
            Some("steady the benchmark, or raise its limit or budget of time"),
        ),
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
        Cause::Metric(metric, result) => (values(result), evidence(metric, result)),
        Cause::Budget(budget) => (budget_values(budget), budget_evidence(budget)),
        Cause::Drift(drift) => (
            format!("{}, with {}", values(&drift.total), drift::parts(drift)),
            evidence(drift::metric(drift), &drift.total),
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
        text(", or if it is intended, accept it with ")
            .code("--accept")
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
    let facts = [
        ("Change", Some(text(format!("{change}. {}.", tally(report))))),
        ("Where", Some(place(benchmark))),
        ("Evidence", Some(text(format!("{evidence}; ")).then(compared).text("."))),
        ("Next", next),
    ];
    Summary {
        tone: Tone::Bad,
        headline: headline(benchmark),
        facts: facts.into_iter().filter_map(|(label, line)| Some((label, line?))).collect(),
    }
}

enum Cause<'a> {
    Metric(Metric, &'a MetricResult),
    Budget(&'a BudgetResult),
    /// It is within its own limits, but not the anchor's.
    Drift(&'a DriftResult),
    Unknown,
}

/// Its drift, where that alone failed or was accepted.
pub fn blamed_drift(benchmark: &BenchmarkResult) -> Option<&DriftResult> {
    let drift = benchmark.drift.as_ref().filter(|drift| drift.status <= DriftStatus::Accepted);
    drift.filter(|_| benchmark.worst_gated() != Some(Status::Regressed))
}

fn cause(benchmark: &BenchmarkResult) -> Cause<'_> {
    let budget = benchmark.budgets.iter().find(|budget| budget.status == Status::Regressed);
    if let Some(drift) = blamed_drift(benchmark) {
        return Cause::Drift(drift);
    }
    match (benchmark.leading(), budget) {
        (Some((metric, result)), budget)
            if result.status == Some(Status::Regressed) || budget.is_none() =>
        {
            Cause::Metric(metric, result)
        }
        (_, Some(budget)) => Cause::Budget(budget),
        _ => Cause::Unknown,
    }
}

/// "`parse` runs 12.4% more instructions (limit 2%)". It says "longer" only of measured time.
pub fn headline(benchmark: &BenchmarkResult) -> Line {
    let subject = code(&benchmark.name);
    let (metric, result, ending) = match cause(benchmark) {
        Cause::Metric(metric, result) => {
            (metric, result, result.limit.map(|limit| format!(" (limit {})", units::limit(limit))))
        }
        Cause::Drift(drift) => {
            let ending = format!(" than at the anchor (limit {})", drift::allowance(drift));
            (drift::metric(drift), &drift.total, Some(ending))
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
        Cause::Unknown => return subject.text(format!(" is {}", benchmark.status.name())),
    };
    let Some(change) = result.change else {
        return subject.text(format!(" is {}", benchmark.status.name()));
    };
    let (size, rose) = (percent(change.abs()), change >= 0.0);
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

/// Where the extra cost is, and which line put it there.
pub fn place(benchmark: &BenchmarkResult) -> Line {
    let lead = match cause(benchmark) {
        Cause::Metric(metric, result) => top_function(benchmark, metric, result),
        Cause::Budget(budget) => {
            text("in the functions that match ").code(&budget.pattern).text(".")
        }
        Cause::Drift(drift) => match benchmark.metric(drift::metric(drift)) {
            Some(own) => {
                text("in this change, ").then(top_function(benchmark, drift::metric(drift), own))
            }
            None => text("unknown."),
        },
        Cause::Unknown => text("unknown."),
    };
    lead.then(benchmark.explanation.as_ref().map(culprit).unwrap_or_default())
}

fn top_function(benchmark: &BenchmarkResult, metric: Metric, result: &MetricResult) -> Line {
    let Some(top) = result.real_increase(metric) else {
        return benchmark
            .diagnosis
            .as_deref()
            .map_or_else(|| text("no function stands out."), prose);
    };
    let opening = match top.delta / result.delta() {
        share if share >= 0.995 => text("all of the increase is in "),
        share if share >= 0.3 => text(format!("{:.0}% of the increase is in ", share * 100.0)),
        _ => text("the increase is spread out; its largest part is in "),
    };
    let growth = growth(top, result.unit).map(|growth| format!("; {growth}")).unwrap_or_default();
    let explanation =
        benchmark.explanation.as_ref().filter(|explanation| explanation.function == top.name);
    let aside = |words: &str, name: Option<&String>| {
        name.map(|name| text(words).code(name)).unwrap_or_default()
    };
    let inlined = aside(
        ", mostly in the inlined ",
        explanation.and_then(|explanation| explanation.inlined.as_ref()),
    );
    let caller =
        aside(", reached from ", explanation.and_then(|explanation| explanation.caller.as_ref()));
    opening
        .code(&top.name)
        .text(format!(" ({}{growth})", signed(top.delta, result.unit)))
        .then(inlined)
        .then(caller)
        .text(".")
}

/// "called more often, 1,200 → 9,600"
pub fn growth(row: &FunctionChange, unit: Unit) -> Option<String> {
    let calls = row.calls?.map(|&calls| calls as f64);
    let count = |calls: f64| amount(calls, Unit::Count);
    Some(match row.growth? {
        Growth::NewlyCalled => format!("newly called, {}×", count(calls.head)),
        Growth::MoreCalls => {
            format!("called more often, {} → {}", count(calls.base), count(calls.head))
        }
        Growth::MorePerCall => format!(
            "costs more per call, {} → {}",
            amount(row.base / calls.base.max(1.0), unit),
            amount(row.head / calls.head.max(1.0), unit)
        ),
    })
}

fn culprit(explanation: &Explanation) -> Line {
    let outside = explanation
        .outside_diff
        .as_deref()
        .map(|why| text(" The cost arose outside the diff: ").prose(why).text("."))
        .unwrap_or_default();
    let Some(line) = &explanation.line else { return outside };
    let opening = match (line.changed, line.on_path) {
        (true, true) => " Changed line: ",
        (true, false) => " Likeliest changed line: ",
        (false, _) => " It shows at ",
    };
    let is_named = |name: &&str| {
        *name == explanation.function
            || [&explanation.caller, &explanation.inlined]
                .iter()
                .any(|known| known.as_deref() == Some(*name))
    };
    let function = line
        .function
        .as_deref()
        .filter(|name| !is_named(name))
        .map(|name| text(" in ").code(name))
        .unwrap_or_default();
    outside.text(opening).source(&line.file, line.line).then(function).text(".")
}

fn tool_name(instrument: &str) -> &str {
    match instrument {
        "callgrind" => "Callgrind",
        "cachegrind" => "Cachegrind",
        "dhat" => "DHAT",
        other => other,
    }
}

pub fn evidence(metric: Metric, result: &MetricResult) -> String {
    let tools: Vec<&str> = [&result.instrument]
        .into_iter()
        .chain(&result.confirmed_by)
        .map(|name| tool_name(name))
        .collect();
    let tool = tools.join(" and ");
    let is_native = metric.events.is_empty();
    match result.interval {
        Some(interval) if result.runs < 2 && interval.high > interval.low => format!(
            "{tool}, sampling error puts the change between {} and {}",
            units::change(interval.low),
            units::change(interval.high)
        ),
        _ if result.runs < 2 => format!("{tool}, one run of each side"),
        Some(interval) if !is_native && result.runs <= 3 => {
            match result.spread.unwrap_or(0.0).max(interval.high - interval.low) {
                0.0 => format!(
                    "{tool}, {} runs a side under different seeds agreed exactly",
                    result.runs
                ),
                spread => format!(
                    "{tool}, {} runs a side under different seeds agreed within {}",
                    result.runs,
                    percent(spread.max(1e-5))
                ),
            }
        }
        Some(interval) => {
            let runs =
                counted(result.runs, if is_native { "interleaved pair" } else { "seeded pair" });
            format!(
                "{tool}, {runs} put the change between {} and {}",
                units::change(interval.low),
                units::change(interval.high)
            )
        }
        None => format!("{tool}, {} a side, too few for an interval", counted(result.runs, "run")),
    }
}

pub fn budget_basis(budget: &BudgetResult) -> &'static str {
    if budget.samples.head.is_some() { "self time" } else { "instructions" }
}

fn budget_values(budget: &BudgetResult) -> String {
    format!(
        "{} → {} of {}",
        budget.base.map_or("new".into(), percent),
        percent(budget.head),
        budget_basis(budget)
    )
}

fn budget_evidence(budget: &BudgetResult) -> String {
    match budget.samples.head {
        Some(share) => format!(
            "{}, {} of {} samples, q = {} ± {} (2σ)",
            budget.instrument,
            share.n,
            share.total,
            percent(share.q),
            percent(2.0 * share.error)
        ),
        None => "Callgrind's self cost, standing in for self time".into(),
    }
}
