//! Adds up how long each stage of a check takes, from the events that it tells of.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use crate::model::{Event, Stage};

pub struct Stopwatch(Mutex<Laps>);

struct Laps {
    stage: Stage,
    since: Instant,
    seconds: BTreeMap<String, f64>,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self(Mutex::new(Laps {
            stage: Stage::Start,
            since: Instant::now(),
            seconds: BTreeMap::new(),
        }))
    }

    pub fn note(&self, event: Event<'_>) {
        let Some(next) = event.stage() else { return };
        let mut laps = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (stage, took) = (laps.stage, laps.since.elapsed());
        *laps.seconds.entry(stage.name().into()).or_default() += took.as_secs_f64();
        (laps.stage, laps.since) = (next, laps.since + took);
    }

    pub fn stop(self) -> BTreeMap<String, f64> {
        self.note(Event::Began(Stage::Start));
        let laps = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        laps.seconds.into_iter().map(|(stage, it)| (stage, (it * 1e3).round() / 1e3)).collect()
    }
}
