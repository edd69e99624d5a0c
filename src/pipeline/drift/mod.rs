//! Gates the total change since the anchor.
//!
//! Every figure comes from a comparison made now, on this host. Stored results are never used.

mod allowance;
mod comparer;
mod gate;

use std::sync::Arc;

use comparer::Comparer;

use super::Progress;
use super::commands::Commands;
use super::measure::Case;
use super::plan::{Request, Terms};
use super::policy::{Acceptance, Definitions};
use super::stage::Stage;
use crate::config::Anchor;
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{Caveat, Limits, Metric, Report, Revision};
use crate::sys::descendants;
use crate::sys::git::Repository;

pub enum Drift {
    Gated(Box<Gate>),
    /// There is no anchor to measure, which the report must say.
    Ungated(Caveat),
}

pub struct Gate {
    repository: Repository,
    terms: Arc<Terms>,
    commands: Commands,
    anchor: Revision,
    base: Revision,
    limits: Limits,
    /// Names or globs of benchmarks that turn a metric off in their own `thresholds`.
    exempt: Vec<(String, Metric)>,
    acceptances: Vec<Acceptance>,
    /// A broken anchor is a warning, so that the change which moves it can merge.
    is_forgiving: bool,
}

impl Drift {
    pub fn plan(
        stage: &Stage,
        request: &Request,
        cases: &[Case],
        acceptances: &[Acceptance],
    ) -> Result<Option<Self>> {
        let (rules, repository) = (stage.rules(), &stage.workspace.repository);
        let is_wanted = !request.without_anchor && !request.head_only;
        let config = rules.anchor.as_ref().filter(|each| is_wanted && !each.limits().0.is_empty());
        let Some(config) = config else { return Ok(None) };
        let _fetching = stage.workspace.slot.lock_repository()?;
        let anchor = match resolve(repository, config, &stage.revisions.base.commit) {
            Ok(Some(anchor)) => anchor,
            Ok(None) => {
                let why = format!("no tag in base's history fits `{}`", config.reference());
                let caveat = ungated(&why).remedy("tag a release, or correct `anchor.ref`");
                return Ok(Some(Self::Ungated(caveat)));
            }
            Err(problem) if stage.forgives_base => {
                return Ok(Some(Self::Ungated(ungated(&problem.message))));
            }
            Err(problem) => {
                return Err(broken(problem.during("the anchor cannot be found"), request));
            }
        };
        let of_entries = rules.entries().map(|entry| {
            (
                if entry.is_listed_late() {
                    entry.with_item("*").name.0
                } else {
                    entry.name.0.clone()
                },
                entry.thresholds.limits(),
            )
        });
        let of_suites =
            stage.targets.head.iter().map(|target| {
                (target.name_of("*"), stage.suites[target.suite].thresholds.limits())
            });
        let of_overrides =
            rules.overrides.iter().map(|each| (each.name.0.clone(), each.thresholds.limits()));
        let exempt = of_entries.chain(of_suites).chain(of_overrides).flat_map(|(glob, limits)| {
            limits
                .0
                .into_iter()
                .filter(|(_, limit)| limit.is_none())
                .map(move |(metric, _)| (glob.clone(), metric))
        });
        let report_only = rules.overrides.iter().filter(|each| each.report_only == Some(true));
        let report_only = report_only.map(|each| Acceptance {
            pattern: each.name.0.clone(),
            source: "by an `[[override]]`".into(),
        });
        Ok(Some(Self::Gated(Box::new(Gate {
            repository: repository.clone(),
            terms: Arc::new(Terms {
                rules: rules.clone(),
                benchmarks: cases.iter().map(|case| case.benchmark.clone()).collect(),
            }),
            commands: stage.commands.clone(),
            anchor,
            base: stage.revisions.base.clone(),
            limits: config.limits(),
            exempt: exempt.collect(),
            acceptances: acceptances.iter().cloned().chain(report_only).collect(),
            is_forgiving: stage.forgives_base,
        }))))
    }

    pub fn judge(self, request: &Request, report: &mut Report, progress: Progress<'_>) {
        let gate = match self {
            Self::Gated(gate) => gate,
            Self::Ungated(caveat) => return report.caveats.push(caveat),
        };
        report.anchor = Some(gate.anchor.clone());
        if !report.errors.is_empty() {
            return;
        }
        let outcome =
            gate.judge(&Comparer { request, terms: gate.terms.clone(), progress }, report);
        match (descendants::ensure_not_interrupted(), outcome) {
            (Err(interruption), _) => report.errors = vec![interruption],
            (_, Err(problem)) if gate.is_forgiving => {
                report.caveats.push(ungated(&problem.message))
            }
            (_, Err(problem)) => report.errors.push(broken(problem, request)),
            (_, Ok(())) => {}
        }
    }
}

/// Found from base, so that a change cannot move its own anchor.
fn resolve(repository: &Repository, config: &Anchor, base: &str) -> Result<Option<Revision>> {
    if config.is_pattern() {
        return repository.nearest_tag(config.reference(), base);
    }
    let commit = repository.start_of(config.reference(), base)?;
    Ok(Some(Revision { name: Some(config.reference().into()), commit }))
}

fn ungated(why: &str) -> Caveat {
    Caveat::new("no-anchor", format!("drift was not checked, because {why}"))
}

fn broken(problem: Diagnostic, request: &Request) -> Diagnostic {
    let label = match request.definitions {
        Definitions::Base => ", in a pull request with the label `perfgate-accept`",
        Definitions::Head => "",
    };
    let first = problem.help.as_deref().map(|help| format!("{help}. Or ")).unwrap_or_default();
    problem.help(format!("{first}set `anchor.ref` to a commit that can be measured{label}"))
}
