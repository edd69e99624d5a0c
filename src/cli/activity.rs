//! How far the current step has got, and how long it may yet take.

use std::time::{Duration, Instant};

pub struct Activity {
    verb: String,
    began: Instant,
    /// Done, in all, and when the last was done.
    parts: Option<(usize, usize, Instant)>,
}

impl Activity {
    pub fn new(verb: &str, began: Instant) -> Self {
        Self { verb: verb.to_lowercase(), began, parts: None }
    }

    pub fn advance(&mut self, done: usize, of: usize, now: Instant) {
        self.parts = (done > 0).then_some((done, of, now));
    }

    /// "counting: 412 of 1000, about 40s left", or "building: 1m 30s so far".
    pub fn describe(&self, now: Instant) -> String {
        let (verb, elapsed) = (&self.verb, now - self.began);
        let words =
            |time: Duration| humantime::format_duration(Duration::from_secs(time.as_secs().max(1)));
        let Some((done, of, last)) = self.parts else {
            return format!("{verb}: {} so far", words(elapsed));
        };
        let expected = (last - self.began).mul_f64(of as f64 / done as f64);
        // Once an estimate has run out, a new one would only rise for as long as nothing ends.
        match expected.checked_sub(elapsed).filter(|_| done < of) {
            Some(left) => format!("{verb}: {done} of {of}, about {} left", words(left)),
            None => format!("{verb}: {done} of {of}, {} so far", words(elapsed)),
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
        activity.advance(0, 1000, now);
        assert_eq!(activity.describe(now), "counting: 1m 30s so far");
        activity.advance(750, 1000, now);
        assert_eq!(activity.describe(now), "counting: 750 of 1000, about 30s left");
        let after = |seconds| activity.describe(now + Duration::from_secs(seconds));
        assert_eq!(after(20), "counting: 750 of 1000, about 10s left");
        assert_eq!(after(40), "counting: 750 of 1000, 2m 10s so far");
    }
}
