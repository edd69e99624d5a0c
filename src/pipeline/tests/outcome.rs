//! What a script came to, and assertions about it.

use crate::judge;
use crate::model::*;
use crate::pipeline::blank_report;

pub struct Outcome {
    pub plan: Plan,
    pub evidence: Evidence,
    pub report: Report,
}

pub fn report(plan: &Plan, evidence: &Evidence) -> Report {
    judge::judge(plan, evidence, blank_report())
}

impl Outcome {
    #[track_caller]
    pub fn is(&self, verdict: Verdict) -> &Self {
        assert_eq!(self.report.verdict, verdict, "{}", self.text());
        self
    }

    #[track_caller]
    pub fn has(&self, name: &str, status: Status) -> &Self {
        assert_eq!(
            self.report.benchmark(name).map(|it| it.status),
            Some(status),
            "{}",
            self.text()
        );
        self
    }

    /// `gauge` is a metric's key or a budget's glob, or empty for the whole benchmark.
    #[track_caller]
    pub fn ends(&self, name: &str, gauge: &str, end: impl Into<End>) -> &Self {
        let is_meant = |it: &&ObligationResult| {
            it.benchmark == name
                && it.metric.as_deref().or(it.budget.as_deref()).unwrap_or("") == gauge
        };
        assert_eq!(
            self.report.obligations.iter().rfind(is_meant).map(|it| &it.end),
            Some(&end.into()),
            "{}",
            self.text()
        );
        self
    }

    fn text(&self) -> String {
        crate::report::markdown::render(&self.report, 60_000, &Default::default())
    }

    /// In the heading of the comment, or the list below it.
    #[track_caller]
    pub fn opens(&self, words: &str) -> &Self {
        let text = self.text().replace('\\', "");
        let opening: String = text.lines().take_while(|line| !line.is_empty()).collect();
        assert!(opening.contains(words), "{words:?} is missing from {opening}");
        self
    }

    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        assert!(
            self.text().replace('\\', "").contains(words),
            "{words:?} is missing from {}",
            self.text()
        );
        self
    }

    /// How many runs like this were made, of all benchmarks together.
    pub fn runs(&self, is_meant: impl Fn(Request) -> bool) -> usize {
        self.evidence
            .pairs
            .values()
            .flat_map(|it| &it.logs)
            .flat_map(Log::observations)
            .filter(|it| is_meant(it.request))
            .count()
    }
}
