//! Whose definition of a benchmark runs, and what has been accepted.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::measure::Case;
use super::stage::{Stage, some_of};
use crate::diagnostic::{Diagnostic, quoted};
use crate::model::{Benchmark, BenchmarkResult, Caveat, Side, Status, glob_matches};
use crate::sys::files;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Definitions {
    /// Head's config decides everything.
    #[default]
    Head,
    /// What base defines runs as base defines it, so a change can add to its gate but not weaken it.
    Base,
}

/// The cases to run, and the benchmarks that only base has and that are not run.
pub fn cases(
    base: &[Benchmark],
    head: &[Benchmark],
    definitions: Definitions,
) -> (Vec<Case>, Vec<BenchmarkResult>) {
    let by_name: BTreeMap<&str, &Benchmark> =
        base.iter().map(|each| (each.name.as_str(), each)).collect();
    let on_base = |name: &str| by_name.get(name).copied();
    let still_on_head = |name: &&str| head.iter().any(|each| each.name == *name);
    let former = |benchmark: &Benchmark| {
        on_base(&benchmark.name).or_else(|| {
            on_base(benchmark.renamed_from.as_deref().filter(|name| !still_on_head(name))?)
        })
    };
    let mut cases: Vec<Case> =
        head.iter().map(|benchmark| paired(benchmark, former(benchmark), definitions)).collect();
    let kept: BTreeSet<&str> =
        head.iter().filter_map(former).map(|each| each.name.as_str()).collect();
    let mut removed = Vec::new();
    for benchmark in base.iter().filter(|each| !kept.contains(each.name.as_str()) && !each.skip) {
        // What head no longer has in its code cannot be run there.
        if definitions == Definitions::Base && !benchmark.is_found {
            cases.push(Case {
                is_dropped: true,
                is_redefined: true,
                ..Case::new(benchmark.clone())
            });
        } else {
            removed.push(BenchmarkResult {
                name: benchmark.name.clone(),
                status: Status::Removed,
                reason: Some("only base has it".into()),
                ..BenchmarkResult::default()
            });
        }
    }
    (cases, removed)
}

fn paired(head: &Benchmark, base: Option<&Benchmark>, definitions: Definitions) -> Case {
    let Some(base) = base else {
        let mut case = Case { is_unlisted_on_base: true, ..Case::new(head.clone()) };
        if head.is_found {
            case.go_on_without_base(Status::New, "only head has it");
        }
        return case;
    };
    let (used, other) = if definitions == Definitions::Base { (base, head) } else { (head, base) };
    // A renamed benchmark's program may have been renamed with it.
    let other_command = used
        .other_command
        .clone()
        .or_else(|| (base.name != head.name).then(|| other.command.clone()));
    let (name, renamed_from) =
        (head.name.clone(), head.renamed_from.clone().or(used.renamed_from.clone()));
    let mut case = Case::new(Benchmark { name, renamed_from, other_command, ..used.clone() });
    let changes = base.differences(head);
    case.is_redefined = !changes.is_empty();
    if case.is_redefined {
        let ran = if definitions == Definitions::Base {
            "base's was used, and the new one applies once this is merged"
        } else {
            "head's was used on both sides"
        };
        let exception = if case.benchmark.other_command.is_some() && changes.contains(&"command") {
            ", except that a side without that command's program ran its own command"
        } else {
            ""
        };
        case.result.caveats.push(Caveat::new(
            "definition-changed",
            format!("this change edits its definition ({}); {ran}{exception}", quoted(changes)),
        ));
    }
    case.result.renamed_from = Some(base.name.clone()).filter(|name| *name != head.name);
    case
}

/// Points out edits to files that define the work, where each side ran its own version.
pub fn changed_sources(stage: &Stage, benchmarks: &[&Benchmark]) -> Option<Caveat> {
    let workspace = &stage.workspace;
    let named: Vec<PathBuf> = benchmarks
        .iter()
        .flat_map(|benchmark| benchmark.stdin.iter())
        .map(|path| files::normalize(&workspace.project.join(path)))
        .collect();
    let is_source = |path: &&Path| {
        let is_bench = |part: &std::ffi::OsStr| {
            part.to_string_lossy()
                .to_lowercase()
                .split(['_', '-', '.'])
                .any(|word| ["bench", "benches", "benchmark", "benchmarks"].contains(&word))
        };
        let is_prose = path.extension().is_some_and(|extension| extension == "md")
            || path.starts_with(".github");
        (path.iter().any(is_bench)
            && !is_prose
            && workspace.checkouts[Side::Base].files.contains_key(*path))
            || named.iter().any(|each| each == path)
    };
    let changed: Vec<PathBuf> =
        workspace.changed_paths().into_iter().filter(is_source).map(Path::to_owned).collect();
    (!changed.is_empty()).then(|| {
        Caveat::new(
            "benchmark-changed",
            format!(
                "this change edits benchmark sources ({}), and each side ran its own version",
                some_of(&changed)
            ),
        )
        .remedy("list them in `bench_files`, so that both sides run head's")
    })
}

/// Leave for some benchmarks to regress or to go.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Acceptance {
    /// A name or a glob.
    pub pattern: String,
    /// Who or what gave it, and why.
    pub source: String,
}

pub const LABEL: &str = "perfgate-accept";
pub const TRAILER: &str = "Perfgate-Accept";

impl Acceptance {
    /// `perfgate-accept` covers every benchmark, and `perfgate-accept:NAME` one.
    pub fn from_label(label: &str) -> Option<Self> {
        let (word, pattern) = label.split_once(':').unwrap_or((label, "*"));
        word.trim().eq_ignore_ascii_case(LABEL).then(|| Self {
            pattern: pattern.trim().into(),
            source: format!("by the label `{label}`"),
        })
    }

    /// `BENCH reason`, where the benchmark's name may itself hold spaces.
    pub fn from_trailer(value: &str, names: &[&str]) -> Self {
        let leads = |name: &&&str| {
            value.strip_prefix(**name).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
        };
        let pattern = names
            .iter()
            .filter(leads)
            .max_by_key(|name| name.len())
            .copied()
            .or_else(|| value.split(' ').next())
            .unwrap_or_default();
        let reason = Some(value[pattern.len()..].trim())
            .filter(|reason| !reason.is_empty())
            .map(|reason| format!(": {reason}"));
        Self {
            pattern: pattern.into(),
            source: format!("by a commit trailer{}", reason.unwrap_or_default()),
        }
    }

    pub fn covers(&self, result: &BenchmarkResult) -> bool {
        [&result.name]
            .into_iter()
            .chain(&result.renamed_from)
            .any(|name| glob_matches(&self.pattern, name))
    }
}

/// `is_excusable` says that a failure comes from a definition which head has changed or dropped.
pub fn apply(
    result: &mut BenchmarkResult,
    is_dropped: bool,
    is_excusable: bool,
    acceptances: &[Acceptance],
) {
    let how = format!("if that is intended, add the label `{LABEL}` or pass `--accept`");
    if is_dropped && !matches!(result.status, Status::Regressed | Status::Failed) {
        result.status = Status::Removed;
        result.error = Some(
            Diagnostic::new(format!(
                "this change removes the benchmark `{}` from the gate",
                result.name
            ))
            .help(if result.command.is_some() {
                format!("{how}; for a new name, use `renamed_from`")
            } else {
                how
            }),
        );
    } else if let Some(problem) = result.error.as_mut().filter(|_| is_excusable) {
        problem.help =
            Some(format!("it ran as base defines it, which this change edits or removes; {how}"));
    }
    let is_acceptable = matches!(result.status, Status::Regressed | Status::Removed)
        || (result.status == Status::Failed && is_excusable);
    if let Some(acceptance) =
        acceptances.iter().find(|acceptance| is_acceptable && acceptance.covers(result))
    {
        let what = match result.status {
            Status::Regressed => "its regression",
            _ if is_dropped || result.status == Status::Removed => "its removal",
            _ => "that head can no longer run base's definition",
        };
        (result.status, result.reason) =
            (Status::Accepted, Some(format!("{what} was accepted {}", acceptance.source)));
    }
}
