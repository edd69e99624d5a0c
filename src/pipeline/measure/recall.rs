//! Tests base's cached counts before a difference from them is believed.
//!
//! No key can see the date, or whatever else a program learns without opening a file.

use std::sync::atomic::{AtomicBool, Ordering};

use super::case::Case;
use super::draw::{Draw, Tool};
use crate::instrument::Count;
use crate::model::{Metric, Side};
use crate::stats;

/// The cheaper of the first two draws.
const WITNESS: usize = 1;
/// Counts under one seed that are closer than this are the same.
const TOLERANCE: f64 = 0.0005;

#[derive(Default)]
pub struct Recall {
    is_used: AtomicBool,
    is_tested: bool,
    is_stale: bool,
}

impl Recall {
    pub fn is_allowed(&self) -> bool {
        !self.is_stale
    }

    /// For when the counting starts again.
    pub fn restart(&mut self) {
        *self = Self { is_stale: self.is_stale, ..Self::default() };
    }

    pub fn note_use(&self) {
        self.is_used.store(true, Ordering::Relaxed);
    }
}

pub fn witness(case: &Case, side: Side) -> Option<f64> {
    case.counts[side].get(WITNESS)?.totals.get(Metric::INSTRUCTIONS)
}

fn differs(base: Option<f64>, other: Option<f64>) -> bool {
    base.zip(other).is_none_or(|(base, other)| stats::change(base, other).abs() > TOLERANCE)
}

/// Where head's fresh count equals the cached one, that is test enough.
pub fn test(case: &Case) -> Option<Draw> {
    let is_untested = case.recall.is_used.load(Ordering::Relaxed) && !case.recall.is_tested;
    let tool = if case.is_screened { Tool::Cachegrind } else { Tool::Callgrind };
    (is_untested && differs(Some(witness(case, Side::Base)?), witness(case, Side::Head)))
        .then_some(Draw { is_recheck: true, ..Draw::new(WITNESS, tool, false) })
}

pub fn weigh(case: &mut Case, fresh: &Count) {
    case.recall.is_tested = true;
    case.recall.is_stale =
        differs(witness(case, Side::Base), fresh.totals.get(Metric::INSTRUCTIONS));
    case.must_recount = case.recall.is_stale;
}
