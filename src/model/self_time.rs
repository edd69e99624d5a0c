//! Sampled self time, and how much of a difference in it is sampling error.

use super::{Metric, Recording, SampledShare, Sides};
use crate::stats::{self, PooledShare, Share};

/// What a set of recordings says about some functions.
pub struct SelfTime {
    pub share: PooledShare,
    /// Nanoseconds in one run, by recording.
    per_recording: Vec<f64>,
    /// The standard error of q·T from σ and from T's own error.
    propagated_error: f64,
}

impl SelfTime {
    pub fn of(recordings: &[Recording], include: impl Fn(&str) -> bool) -> Self {
        let share_in = |recording: &Recording| {
            let (profile, weights) =
                (&recording.profile, recording.profile.weights(Metric::SAMPLES));
            weights.map_or(Share::default(), |weights| Share {
                hits: profile.self_cost(&weights, |function| include(&function.name)) as u64,
                samples: profile.total(&weights) as u64,
            })
        };
        let shares: Vec<Share> = recordings.iter().map(share_in).collect();
        let times = |count: fn(&Share) -> u64| {
            recordings
                .iter()
                .zip(&shares)
                .map(|(recording, share)| recording.nanoseconds(count(share)))
                .collect::<Vec<f64>>()
        };
        let (share, totals) = (PooledShare::of(&shares), times(|share| share.samples));
        let propagated_error = (stats::mean(&totals) * share.total.sigma())
            .hypot(share.total.q() * stats::standard_error(&totals));
        Self { share, per_recording: times(|share| share.hits), propagated_error }
    }

    /// q·T.
    pub fn nanoseconds(&self) -> f64 {
        stats::mean(&self.per_recording)
    }

    pub fn sampled_share(&self) -> SampledShare {
        let Share { hits, samples } = self.share.total;
        SampledShare {
            n: hits,
            total: samples,
            q: self.share.total.q(),
            sigma: self.share.total.sigma(),
            error: self.share.error(),
            interval: self.share.shown(),
        }
    }
}

/// The margin on head minus base: the larger of what σ predicts and what the recordings show.
pub fn self_time_margin(times: &Sides<SelfTime>, risk: f64) -> f64 {
    let predicted = stats::normal_multiplier(risk)
        * times.base.propagated_error.hypot(times.head.propagated_error);
    let differences: Vec<f64> = times
        .head
        .per_recording
        .iter()
        .zip(&times.base.per_recording)
        .map(|(head, base)| head - base)
        .collect();
    predicted.max(
        stats::student_multiplier(risk, differences.len()) * stats::standard_error(&differences),
    )
}

#[cfg(test)]
pub fn recording(hits: &[(&str, i64)]) -> Recording {
    let mut builder = super::ProfileBuilder::with_events(&["samples"]);
    for (name, count) in hits {
        let function = builder.function(name);
        builder.add_self(function, &[*count]);
    }
    Recording { profile: builder.finish(), period_ns: 1e7, repeats: 1 }
}
