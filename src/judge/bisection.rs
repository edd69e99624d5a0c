//! The verdict of a search, from the check at which it ended.

use super::verdict::conclude;
use crate::diagnostic::Diagnostic;
use crate::model::{Caveat, CaveatKind, Report, Status, short_commit};

/// For the check of good against bad, if that has no regression.
pub fn nothing_to_find(mut report: Report) -> Report {
    let status = |status| report.count(status) > 0;
    if status(Status::New) {
        let problem = Diagnostic::new("the good commit cannot run this benchmark");
        report.errors.push(problem.help("give a later commit as `--good`"));
    } else if status(Status::Inconclusive) {
        let problem = Diagnostic::new("no regression between the two commits could be proved");
        report.errors.push(problem.help("steady the benchmark, or lower `--threshold`"));
    } else {
        let caveat =
            Caveat::new(CaveatKind::NothingToBisect, "there is no regression to search for");
        report.caveats.push(caveat.remedy("for a rise under the limit, lower `--threshold`"));
    }
    conclude(report)
}

/// For the check of the `commit` that the search led to. Only a regression there bears the search out.
pub fn found(mut report: Report, commit: &str) -> Report {
    if report.errors.is_empty() && report.count(Status::Regressed) == 0 {
        let commit = short_commit(commit);
        let message =
            format!("the search led to `{commit}`, but a direct comparison did not confirm it");
        report
            .errors
            .push(Diagnostic::new(message).help("steady the benchmark, or try a quieter machine"));
    }
    conclude(report)
}
