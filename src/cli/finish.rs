//! The exit codes.

use crate::model::{Report, Verdict};

/// How the process ends. The numbers are its exit codes.
#[derive(Clone, Copy, PartialEq)]
pub enum Finish {
    Passed = 0,
    Regressed = 1,
    CouldNotJudge = 2,
}

impl Finish {
    pub fn of(report: &Report) -> Self {
        match report.verdict {
            _ if report.policy.report_only => Self::Passed,
            Verdict::Pass => Self::Passed,
            Verdict::Fail => Self::Regressed,
            Verdict::Error => Self::CouldNotJudge,
        }
    }
}
