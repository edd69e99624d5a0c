//! How far the current step has got, and how long it may yet take.

use std::time::{Duration, Instant};

pub struct Activity {
    verb: String,
    began: Instant,
    /// Done, and in all.
    parts: Option<(usize, usize)>,
}

impl Activity {
    pub fn new(verb: &str, began: Instant) -> Self {
        Self { verb: verb.to_lowercase(), began, parts: None }
    }

    pub fn advance(&mut self, done: usize, of: usize) {
        self.parts = (done > 0).then_some((done, of));
    }

    /// "counting: 412 of 1000, about 40s left", or "building: 1m 30s so far".
    pub fn describe(&self, now: Instant) -> String {
        let (verb, elapsed) = (&self.verb, now - self.began);
        let words =
            |time: Duration| humantime::format_duration(Duration::from_secs(time.as_secs().max(1)));
        match self.parts {
            Some((done, of)) if done < of => {
                let left = elapsed.mul_f64((of - done) as f64 / done as f64);
                format!("{verb}: {done} of {of}, about {} left", words(left))
            }
            Some((done, of)) => format!("{verb}: {done} of {of}, {} so far", words(elapsed)),
            None => format!("{verb}: {} so far", words(elapsed)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_left_follows_from_the_pace_so_far() {
        let began = Instant::now();
        let (mut activity, now) =
            (Activity::new("Counting", began), began + Duration::from_secs(90));
        assert_eq!(activity.describe(now), "counting: 1m 30s so far");
        activity.advance(0, 1000);
        assert_eq!(activity.describe(now), "counting: 1m 30s so far");
        activity.advance(750, 1000);
        assert_eq!(activity.describe(now), "counting: 750 of 1000, about 30s left");
    }
}
