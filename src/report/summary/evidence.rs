//! How sure a result is.

use crate::model::units::{self, counted, percent};
use crate::model::{BudgetResult, Metric, MetricResult};
use crate::stats::Interval;

/// Draws that lie further apart cannot be said to agree.
const ALIKE: f64 = 0.02;

fn tool_name(instrument: &str) -> &str {
    match instrument {
        "callgrind" => "Callgrind",
        "cachegrind" => "Cachegrind",
        "dhat" => "DHAT",
        other => other,
    }
}

/// Whether a count's draws are too few or too alike for their interval to tell a reader anything.
pub fn holds_still(result: &MetricResult) -> bool {
    result.runs <= 3 || result.interval.is_some_and(|it| it.high - it.low < 0.001)
}

pub fn evidence(metric: Metric, result: &MetricResult) -> String {
    let tools: Vec<&str> = [&result.instrument]
        .into_iter()
        .chain(&result.confirmed_by)
        .map(|name| tool_name(name))
        .collect();
    let tool = tools.join(" and ");
    let is_native = metric.events.is_empty();
    let between = |it: Interval| match [it.low, it.high].map(units::change) {
        [low, high] if low == high => format!("at {low}"),
        [low, high] => format!("between {low} and {high}"),
    };
    match result.interval {
        Some(interval) if result.weighted_by.is_some() => format!(
            "only some seeds take the dearer path; {tool} on each path puts the mean over {} seeds {}",
            result.weighted_by.unwrap_or(0),
            between(interval)
        ),
        Some(interval) if result.is_mean => match result.iterations {
            Some(calls) => format!(
                "some changed code runs only now and then; {} of {} put the mean {}",
                counted(result.runs, "interleaved pair"),
                counted(calls as usize, "call"),
                between(interval)
            ),
            None => format!(
                "only some runs are slower; interleaved pairs put the mean {}",
                between(interval)
            ),
        },
        Some(interval) if result.runs < 2 && interval.high > interval.low => {
            format!("{tool}, sampling error puts the change {}", between(interval))
        }
        _ if result.runs < 2 => format!("{tool}, one run of each side"),
        Some(interval)
            if result.figure.is_some_and(|it| it.exact) && interval.low == interval.high =>
        {
            format!("{tool}, {} runs a side agreed exactly", result.runs)
        }
        Some(interval) if !is_native && holds_still(result) && result.spread <= Some(ALIKE) => {
            match result
                .spread
                .unwrap_or(0.0)
                .max((interval.high - interval.low) / (1.0 + interval.low).max(1.0))
            {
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
            let runs = match is_native {
                true => counted(result.runs, "interleaved pair"),
                false => format!("{} a side under different seeds", counted(result.runs, "run")),
            };
            format!("{tool}, {runs} put the change {}", between(interval))
        }
        None => format!("{tool}, {} a side, too few for an interval", counted(result.runs, "run")),
    }
}

pub fn budget_basis(budget: &BudgetResult) -> &'static str {
    if budget.samples.head.is_some() { "self time" } else { "instructions" }
}

pub fn budget_values(budget: &BudgetResult) -> String {
    format!(
        "{} → {} of {}",
        budget.base.map_or("new".into(), percent),
        percent(budget.head),
        budget_basis(budget)
    )
}

pub fn budget_evidence(budget: &BudgetResult) -> String {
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
