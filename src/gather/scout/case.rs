//! One benchmark, and what its runs have shown so far.

use super::inputs::Errand;
use super::sight::Sight;

pub struct Case {
    pub errand: Errand,
    /// By the numbers of their seeds. `None` for a run that failed.
    pub sights: Vec<Option<Sight>>,
    /// The calls in which a routine takes a path that it does not take in fewer.
    pub rare_calls: Option<u64>,
}

impl Case {
    pub fn is_clear(&self) -> bool {
        let is_clear =
            |it: &Option<Sight>| it.as_ref().is_some_and(|it| it.is_whole && it.changed.is_empty());
        self.errand.can_prove && self.sights.iter().all(is_clear)
    }
}
