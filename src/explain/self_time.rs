//! Which functions' sampled self time changed.

use std::collections::BTreeSet;

use super::functions::{self, Aliases};
use crate::model::{
    FunctionChange, Metric, Recording, Remainder, SelfTime, Sides, self_time_margin,
};

/// One side of a two-sigma interval.
const SHOWN_RISK: f64 = 0.02275;

/// In one run. Only gprof counts them.
fn calls_in(recording: &Recording, name: &str) -> Option<u64> {
    let profile = &recording.profile;
    let function = profile
        .functions
        .iter()
        .position(|function| &*function.name == name && function.entries > 0)?;
    Some(profile.call_counts()[function] / u64::from(recording.repeats))
}

/// Compares self times, not shares: a share falls whenever anything else grows.
pub fn changes(
    recordings: Sides<&[Recording]>,
    aliases: &Aliases,
) -> (Vec<FunctionChange>, Option<Remainder>) {
    let profiles =
        recordings.base.iter().chain(recordings.head).map(|recording| &recording.profile);
    let names: BTreeSet<&str> = profiles
        .flat_map(|profile| functions::self_costs(profile, Metric::SAMPLES, 1).into_keys())
        .map(|name| aliases.common(name))
        .collect();
    let row = |name: &str| {
        let times = recordings
            .map(|recordings| SelfTime::of(recordings, |each| aliases.common(each) == name));
        let (Sides { base, head }, error) =
            (times.map(|time| time.nanoseconds().round()), self_time_margin(&times, SHOWN_RISK));
        // With a handful of samples σ is itself too uncertain to clear.
        let too_few = times.base.share.total.hits.max(times.head.share.total.hits) < 10;
        FunctionChange {
            name: name.into(),
            base,
            head,
            delta: head - base,
            error: Some(error.round()),
            noise: too_few || (head - base).abs() <= error,
            samples: Some(times.map(SelfTime::sampled_share)),
            calls: recordings.map(|recordings| calls_in(recordings.first()?, name)).both(),
            ..FunctionChange::default()
        }
    };
    let growth = |row: &FunctionChange| if row.noise { None } else { functions::growth(row) };
    let rows: Vec<FunctionChange> = names
        .into_iter()
        .map(row)
        .map(|row| FunctionChange { growth: growth(&row), ..row })
        .collect();
    let total = rows.iter().map(|row| row.delta).sum();
    functions::shortlist(rows, total)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::recording;

    #[test]
    fn self_time_is_share_times_total() {
        let time = SelfTime::of(&[recording(&[("f", 1500), ("g", 3500)])], |name| name == "f");
        assert_eq!((time.nanoseconds(), time.sampled_share().q), (15e9, 0.3));
    }

    #[test]
    fn the_hottest_function_is_listed_although_it_did_not_move() {
        let names: Vec<String> = (0..40).map(|number| format!("rare{number}")).collect();
        let rare: Vec<(&str, i64)> =
            names.iter().map(|name| (name.as_str(), 2)).chain([("hot", 900)]).collect();
        let (rows, _) = changes(
            Sides { base: &[recording(&[("hot", 900)])], head: &[recording(&rare)] },
            &Aliases::default(),
        );
        assert!(rows.iter().any(|row| row.name == "hot"));
    }

    #[test]
    fn a_share_that_falls_because_another_grew_is_noise() {
        let (base, head) =
            ([recording(&[("f", 500), ("g", 500)])], [recording(&[("f", 510), ("g", 1500)])]);
        let (rows, _) = changes(Sides { base: &base, head: &head }, &Aliases::default());
        assert_eq!(
            rows.iter().map(|row| (row.name.as_str(), row.noise)).collect::<Vec<_>>(),
            [("g", false), ("f", true)]
        );
    }
}
