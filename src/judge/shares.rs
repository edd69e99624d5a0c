//! The interval for the share that a budget limits, from samples or from counts.

use crate::model::script::script_matches;
use crate::model::{
    BudgetResult, Draw, InstrumentFacts, Method, Metric, Recording, Sampler, SelfTime, Sides,
    Status, function_matches, self_time_margin,
};
use crate::stats::{self, Interval, LOOKS};

/// Counts have no sampling error, so a rise in them is real once it is larger than this.
const REAL_COUNTED_RISE: f64 = 0.02;

fn against(interval: Interval, budget: f64) -> Status {
    match interval {
        Interval { low, .. } if low > budget => Status::Regressed,
        Interval { high, .. } if high <= budget => Status::Unchanged,
        _ => Status::Inconclusive,
    }
}

/// `recordings.base` is empty for a benchmark that only head has.
pub fn sampled(
    pattern: &str,
    budget: f64,
    recordings: Sides<&[Recording]>,
    risk: f64,
    sampler: &InstrumentFacts,
) -> BudgetResult {
    let risk = risk / LOOKS.len() as f64;
    let is_scripts = sampler.method == Method::Samples(Sampler::Scripts);
    let matches = if is_scripts { script_matches } else { function_matches };
    let times =
        recordings.map(|recordings| SelfTime::of(recordings, |name| matches(pattern, name)));
    let has_base = !recordings.base.is_empty();
    let (Sides { base, head }, shares) =
        (times.map(|time| time.share.interval(risk)), times.map(|time| time.share.total.q()));
    let mut status = against(head, budget);
    let broken_on_base = has_base && shares.base > budget;
    if has_base && status != Status::Unchanged && base.high > budget {
        // Base may be over too. Then both the share and the time behind it must have risen.
        let share_rose =
            shares.head - shares.base > (shares.head - head.low).hypot(base.high - shares.base);
        let time_rose =
            times.head.nanoseconds() - times.base.nanoseconds() > self_time_margin(&times, risk);
        let may_have_risen =
            shares.head - shares.base > times.head.share.error().hypot(times.base.share.error());
        status = match (share_rose && time_rose, broken_on_base && !may_have_risen) {
            (true, _) => status,
            (_, true) => Status::Unchanged,
            // Sampled to the end, the share is clearly up and its time is not: the rest got faster.
            _ if broken_on_base && recordings.head.len() >= LOOKS[LOOKS.len() - 1] => {
                Status::Unchanged
            }
            _ => Status::Inconclusive,
        };
    }
    BudgetResult {
        pattern: pattern.into(),
        budget,
        status,
        broken_on_base,
        base: has_base.then_some(shares.base),
        head: shares.head,
        interval: Some(head),
        samples: Sides {
            base: has_base.then(|| times.base.sampled_share()),
            head: Some(times.head.sampled_share()),
        },
        runs: recordings.head.len(),
        instrument: sampler.label.into(),
    }
}

/// The stand-in where nothing can sample: the share of instructions. The first draws clear it if they
/// agree, and only the sequential test fails it.
pub fn counted(
    pattern: &str,
    budget: f64,
    draws: Sides<&[&Draw]>,
    risk: f64,
    instrument: &str,
) -> BudgetResult {
    let measure = |draw: &&Draw| {
        let cost: f64 = draw.budgets.get(pattern)?.functions.iter().map(|(_, cost)| cost).sum();
        Some((cost, cost / draw.totals.get(Metric::INSTRUCTIONS)?.max(1.0)))
    };
    let measured: Sides<(Vec<f64>, Vec<f64>)> =
        draws.map(|draws| draws.iter().filter_map(measure).unzip());
    let shares = measured.map(|(_, shares)| stats::median(shares));
    let broken_on_base = !draws.base.is_empty() && shares.base > budget;
    let judge = |values: &[f64], most: f64| {
        let span = Interval::spanning(values.iter().copied());
        let is_clear = span.high + 4.0 * (span.high - span.low) <= most;
        let interval = if is_clear { Some(span) } else { stats::median_interval(values, risk) };
        (interval.map_or(Status::Inconclusive, |interval| against(interval, most)), interval)
    };
    let (mut status, interval) = judge(&measured.head.1, budget);
    if broken_on_base {
        // Then both the share and the count behind it must have risen.
        let rises = stats::changes(&measured.base.0, &measured.head.0);
        let rise = if shares.head > shares.base {
            judge(&rises, REAL_COUNTED_RISE).0
        } else {
            Status::Unchanged
        };
        status = status.max(rise);
    }
    BudgetResult {
        pattern: pattern.into(),
        budget,
        broken_on_base,
        status,
        base: (!draws.base.is_empty()).then_some(shares.base),
        head: shares.head,
        interval,
        samples: Sides::default(),
        runs: draws.head.len(),
        instrument: instrument.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::recording;

    fn status(base: [i64; 2], head: [i64; 2], recordings: usize) -> Status {
        let side = |[log, rest]: [i64; 2]| {
            vec![
                recording(&[
                    ("log_a", log / 2),
                    ("app::log_b(int)", log - log / 2),
                    ("solve", rest)
                ]);
                recordings
            ]
        };
        let (name, method) = ("perf", Method::Samples(Sampler::Perf));
        let perf = InstrumentFacts {
            name,
            label: name,
            method,
            gates: &[],
            details: &[],
            is_routine: false,
        };
        sampled("log_*", 0.05, Sides { base: &side(base), head: &side(head) }, 0.01, &perf).status
    }

    #[test]
    fn matches_are_summed_and_judged_on_their_interval() {
        assert_eq!(status([4, 396], [40, 360], 1), Status::Regressed);
        assert_eq!(status([4, 396], [22, 378], 6), Status::Inconclusive);
        assert_eq!(status([4, 396], [8, 392], 6), Status::Unchanged);
    }

    #[test]
    fn a_budget_that_base_breaks_fails_only_on_a_real_rise() {
        assert_eq!(status([80, 320], [81, 319], 6), Status::Unchanged);
        assert_eq!(status([80, 320], [160, 320], 6), Status::Regressed);
        assert_eq!(status([80, 320], [80, 100], 64), Status::Unchanged);
    }
}
