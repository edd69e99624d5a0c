//! One comparison: plan, gather, judge, explain. `check`, drift, `record` and `bisect` all make these.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use super::{blank_report, layouts, sides};
use crate::build::checkouts::Checkouts;
use crate::build::prebuilt;
use crate::build::setup::Setup;
use crate::build::sides::of_its_own;
use crate::config::{Anchor, Config};
use crate::diagnostic::Result;
use crate::gather::launcher::Launcher;
use crate::gather::{self, HostRunner, explain, listing, reach};
use crate::judge::layouts::{Executed, Layout};
use crate::judge::{self, drift};
use crate::model::{Caveat, Evidence, Plan, Progress, Report, Revision, Sides};
use crate::plan::{Listing, Options, Project, Terms};
use crate::sys::descendants;

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    /// Measure nothing, and build only if names depend on that.
    Plan,
    Verdict,
    /// Also find the anchor, before any slow work, and tell which edits ran.
    VerdictAndAnchor,
}

/// All that a comparison has learnt, however far it got.
pub struct Comparison {
    /// Until it is judged, only what tells of the host and the commits.
    pub report: Report,
    pub plan: Option<Plan>,
    /// The project that governs, and its rules.
    pub governing: Option<(Project, Config)>,
    /// The anchor's commit or why there is none, if the rules have one.
    pub anchor: Option<std::result::Result<Revision, Caveat>>,
    /// What ran, where it matters whether the code only moved.
    pub executed: Executed,
    evidence: Evidence,
    is_judged: bool,
}

/// Always gives a report, whatever goes wrong. A deadline counts from `started`.
pub fn compare(
    options: &Options,
    goal: Goal,
    started: Instant,
    progress: Progress<'_>,
) -> Comparison {
    let mut comparison = Comparison::new(options);
    let outcome = sides::with_restarts(options, progress, |options| {
        comparison = Comparison::new(options);
        comparison.attempt(options, goal, started, progress)
    });
    if !comparison.is_judged {
        comparison.evidence.stopped = outcome
            .err()
            .map(|problem| descendants::ensure_not_interrupted().err().unwrap_or(problem));
        comparison.judge(goal);
    }
    if options.layout.is_none()
        && !comparison.executed.is_empty()
        && let Some(base) = &comparison.report.base
    {
        let built =
            Layout { report: comparison.report.clone(), executed: comparison.executed.clone() };
        comparison.report = layouts::rule_out(built, progress, |number, names| {
            let options =
                Options { layout: Some(number), ..comparison.further(options, base, names) };
            let Comparison { report, executed, .. } =
                compare(&options, Goal::Verdict, started, progress);
            Layout { report, executed }
        });
    }
    comparison
}

impl Comparison {
    fn new(options: &Options) -> Self {
        let report = Report { policy: options.policy, shard: options.shard, ..blank_report() };
        Self {
            report,
            plan: None,
            governing: None,
            anchor: None,
            executed: Executed::new(),
            evidence: Evidence::default(),
            is_judged: false,
        }
    }

    /// For comparing head with `base` again on some benchmarks, by this one's definitions and rules.
    pub fn further(&self, options: &Options, base: &Revision, names: &[String]) -> Options {
        let planned = self.plan.iter().flat_map(|plan| &plan.benchmarks).map(|it| &it.benchmark);
        let benchmarks = planned.filter(|it| names.contains(&it.name)).cloned().collect();
        let terms =
            self.governing.clone().map(|(project, rules)| Terms { project, rules, benchmarks });
        Options {
            baseline: base.commit.clone(),
            baseline_name: base.name.clone(),
            filters: names.to_vec(),
            terms: terms.map(Arc::new),
            shard: None,
            ..options.nested()
        }
    }

    fn attempt(
        &mut self,
        options: &Options,
        goal: Goal,
        started: Instant,
        progress: Progress<'_>,
    ) -> Result<()> {
        let setup = Setup::open(options, Some(started))?;
        let checkouts = self.check_out(&setup, options, goal, progress)?;
        let required =
            (goal != Goal::Verdict).then(|| must_cover(&checkouts, options)).transpose()?;
        // Where the names are known, a bad filter or an empty shard costs no build.
        if !checkouts.rules.lists_late() {
            let plan = self.plan.insert(checkouts.plan(
                &setup,
                options,
                &Listing::of_configs(&checkouts.rules, &options.limits),
            )?);
            if goal == Goal::Plan || !plan.benchmarks.iter().any(|each| each.role.is_run()) {
                return Ok(());
            }
        }
        let (checkouts, products, base_by_itself) = match &options.prebuilt {
            Some(folder) => prebuilt::load(&checkouts, folder)
                .map(|(products, listed)| (checkouts, products, listed))?,
            None => sides::build(&setup, checkouts, options, progress)?,
        };
        self.evidence.builds = products.builds.clone();
        sides::ensure_usable(&checkouts, &products, options)?;
        let launcher = Launcher::open(&checkouts, &products, &setup.toolbox, progress)?;
        let plan = match self.plan.clone() {
            Some(plan) => plan,
            None => {
                let listing = listing::of_sides(&launcher, &checkouts.rules, &options.limits)?;
                self.plan
                    .insert(checkouts.plan(
                        &setup,
                        options,
                        &Listing { base_by_itself, ..listing },
                    )?)
                    .clone()
            }
        };
        if goal == Goal::Plan {
            return Ok(());
        }
        let mut runner = HostRunner::new(&launcher, &plan, options.jobs);
        self.evidence = gather::gather(&plan, products.builds.clone(), &mut runner);
        self.evidence
            .stopped
            .clone()
            .filter(|problem| !problem.ends_run())
            .map(of_its_own)
            .transpose()?;
        self.judge(goal);
        if let Some(required) = required.filter(|_| self.evidence.stopped.is_none()) {
            reach::add_to(&mut self.report, &runner, &self.evidence, &required);
        }
        self.executed =
            explain::executed(&mut runner, &self.evidence, &self.report, options.layout.is_some());
        self.report = explain::all(
            &mut runner,
            &self.evidence,
            std::mem::take(&mut self.report),
            options.profiles.as_deref(),
        );
        Ok(())
    }

    fn check_out(
        &mut self,
        setup: &Setup,
        options: &Options,
        goal: Goal,
        progress: Progress<'_>,
    ) -> Result<Checkouts> {
        let (report, repository) = (&mut self.report, &setup.start.repository);
        report.tools = setup.toolbox.versions();
        setup.toolbox.valgrind()?;
        report.caveats = setup.toolbox.caveats(setup.start.project.config.conditions);
        let head = report.head.insert(setup.head(options)?).clone();
        report.base = setup.base(options, &head, progress)?;
        report.proposed = repository.parents(&head.commit).into_iter().nth(1);
        let revisions = Sides { base: report.base.clone().unwrap_or_default(), head };
        let checkouts = Checkouts::make(setup, &setup.start.project, options, revisions, progress)?;
        report.dirty = checkouts.workspace.checkouts.head.dirty;
        report.caveats.extend(checkouts.caveats.iter().cloned());
        let rules = &checkouts.rules.governing;
        self.governing = Some((checkouts.project.clone(), rules.clone()));
        if let Some(anchor) =
            rules.anchor.as_ref().filter(|it| goal != Goal::Verdict && !it.limits().0.is_empty())
        {
            self.anchor = Some(find_anchor(setup, &checkouts, anchor, options)?);
        }
        Ok(checkouts)
    }

    fn judge(&mut self, goal: Goal) {
        let header = std::mem::take(&mut self.report);
        let judged = match &self.plan {
            Some(plan) if goal != Goal::Plan => judge::judge(plan, &self.evidence),
            _ => {
                Report { errors: self.evidence.stopped.iter().cloned().collect(), ..header.clone() }
            }
        };
        let caveats = match self.plan.as_ref().filter(|_| judged.plan.is_some()) {
            Some(plan) => {
                let holds = |it: &&Caveat| judge::still_holds(it, plan, &self.evidence);
                judged.caveats.iter().chain(header.caveats.iter().filter(holds)).cloned().collect()
            }
            None => header.caveats.clone(),
        };
        let Report { shard, errors, benchmarks, compilers, plan, obligations, .. } = judged;
        self.report = judge::conclude(Report {
            shard,
            errors,
            caveats,
            benchmarks,
            compilers,
            plan,
            obligations,
            ..header
        });
        self.is_judged = true;
    }
}

/// The changed files whose edits must run. Accepting everything lifts that.
fn must_cover(checkouts: &Checkouts, options: &Options) -> Result<Vec<PathBuf>> {
    let patterns = Vec::from_iter(checkouts.rules.governing.must_cover.iter().map(|it| &*it.0));
    let files = checkouts.workspace.changed_under(&patterns, "must_cover")?;
    Ok(if options.acceptances.iter().any(|it| it.pattern == "*") { Vec::new() } else { files })
}

/// Found from base, so that a change cannot move its own anchor.
fn find_anchor(
    setup: &Setup,
    checkouts: &Checkouts,
    anchor: &Anchor,
    options: &Options,
) -> Result<std::result::Result<Revision, Caveat>> {
    let (repository, base, reference) =
        (&setup.start.repository, &checkouts.versions.revisions.base.commit, anchor.reference());
    let _fetching = setup.slot.lock_repository()?;
    let found = match anchor.is_pattern() {
        true => repository.nearest_tag(reference, base),
        false => repository
            .start_of(reference, base)
            .map(|commit| Some(Revision { name: Some(reference.into()), commit })),
    };
    match found {
        Ok(found) => Ok(found.ok_or_else(|| {
            drift::ungated(&format!("no tag in base's history fits `{reference}`"))
                .remedy("tag a release, or correct `anchor.ref`")
        })),
        Err(problem) if checkouts.rules.forgives_base => {
            Ok(Err(drift::ungated(&of_its_own(problem)?.message)))
        }
        Err(problem) => Err(drift::broken_anchor(
            of_its_own(problem)?.during("the anchor cannot be found"),
            options.holds_to_base(),
        )),
    }
}
