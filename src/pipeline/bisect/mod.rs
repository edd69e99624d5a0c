//! `bisect`: find the commit behind a regression. Each step is one check.

mod search;

use super::{blank_report, check};
use crate::diagnostic::{Diagnostic, Result, quoted};
use crate::judge;
use crate::model::units::{self, counted};
use crate::model::{
    BenchmarkResult, Better, Bisection, Caveat, CaveatKind, Commit, Event, Limits, Metric,
    Progress, Report, Revision, Rise, Sides, Skipped, Status, short_commit,
};
use crate::plan::{Options, Target};
use crate::sys::descendants;
use crate::sys::git::Repository;
use search::{DOMINANT, Gap, Search};

pub struct Question {
    pub benchmark: String,
    pub good: String,
    pub bad: String,
    /// The most commits to try between the two.
    pub most_tries: usize,
}

/// What regressed, and so what each commit is measured by.
#[derive(Clone, Copy)]
enum Gauge {
    Metric {
        metric: Metric,
        limit: f64,
        better: Better,
    },
    /// A budget is kept or broken, with nothing between.
    Budget,
}

impl Gauge {
    fn of(result: &BenchmarkResult) -> Option<Self> {
        let metric = result.gated().find(|(_, each)| each.status == Some(Status::Regressed));
        let metric = metric.and_then(|(metric, each)| {
            Some(Self::Metric { metric, limit: each.limit?, better: each.better() })
        });
        metric.or((result.worst_gated() == Some(Status::Regressed)).then_some(Self::Budget))
    }

    fn level(self, result: &BenchmarkResult) -> Option<f64> {
        match (self, result.budgets.iter().map(|budget| budget.status).min()) {
            (Self::Metric { metric, better, .. }, _) => {
                Some(level_of(better, result.change_in(metric)?))
            }
            (_, Some(Status::Regressed)) => Some(1.0),
            (_, Some(Status::Inconclusive)) => None,
            _ => result.change_in(Metric::INSTRUCTIONS).map(|_| 0.0),
        }
    }

    fn change(self, level: f64) -> Option<f64> {
        let Self::Metric { better, .. } = self else { return None };
        Some(better.loss(level).exp_m1())
    }
}

/// Levels add up along the commits, and rise for the worse.
fn level_of(better: Better, change: f64) -> f64 {
    better.loss(change.max(-0.999).ln_1p())
}

/// Always gives a report: that of the largest rise, or of good and bad if there is none.
pub fn run(options: &Options, question: &Question, progress: Progress<'_>) -> Report {
    attempt(options, question, progress).unwrap_or_else(|problem| {
        judge::unplanned(
            blank_report(),
            descendants::ensure_not_interrupted().err().unwrap_or(problem),
        )
    })
}

fn attempt(options: &Options, question: &Question, progress: Progress<'_>) -> Result<Report> {
    let repository = Repository::current()?;
    let (asked, bad) = (repository.find(&question.good)?, repository.find(&question.bad)?);
    let start = repository.start_of(&asked, &bad)?;
    let commits = repository.first_parents(Some(&start), &bad)?;
    if commits.is_empty() {
        let message = format!("`{}` has no commit that `{}` lacks", question.bad, question.good);
        return Err(Diagnostic::new(message).help("give the older, faster commit as `--good`"));
    }
    let good = Revision { name: (start == asked).then(|| question.good.clone()), commit: start };
    let apart = good.name.is_none().then(|| {
        let message = format!(
            "`{}` does not contain `{}`, so the search starts where they part, at `{}`",
            question.bad,
            question.good,
            good.short()
        );
        Caveat::new(CaveatKind::GoodNotAncestor, message).about([&question.good])
    });
    let bad = Revision { name: Some(question.bad.clone()), commit: bad };
    let mut report = search(options, question, (good, bad), commits, progress)?;
    report.caveats.extend(apart);
    Ok(report)
}

/// `commits` are the first parents after good, up to bad.
fn search(
    options: &Options,
    question: &Question,
    (good, bad): (Revision, Revision),
    commits: Vec<Commit>,
    progress: Progress<'_>,
) -> Result<Report> {
    let mut bisector = Bisector {
        options: Options { filters: vec![question.benchmark.clone()], ..options.clone() },
        good: good.commit.clone(),
        commits,
        progress,
    };
    let last = bisector.commits.len();
    let subject = format!("{} → {}, {}", good.label(), bad.label(), counted(last, "commit"));
    progress(Event::Step { verb: "Bisecting", subject: &subject });
    let whole =
        Report { base: Some(good.clone()), head: Some(bad.clone()), ..bisector.compare(0, last)? };
    let Some(result) = only_benchmark(&whole, question)? else { return Ok(whole) };
    let Some((gauge, total)) = Gauge::of(result).and_then(|it| Some((it, it.level(result)?)))
    else {
        return Ok(judge::bisection::nothing_to_find(whole));
    };
    bisector.narrow_to(result, gauge);
    let (metric, limit) = match gauge {
        Gauge::Metric { metric, limit, better } => {
            (Some(metric.key.into()), level_of(better, better.loss(limit)))
        }
        Gauge::Budget => (None, 0.5),
    };
    let mut search = Search::new(last, total, limit);
    let mut found = Bisection {
        good,
        bad,
        metric,
        change: gauge.change(total),
        commits: last,
        ..Default::default()
    };
    while let Some(next) = search.next()
        && found.tried < question.most_tries
    {
        let outcome = bisector.level(next, gauge)?;
        found.tried += 1;
        search.note(next, outcome.as_ref().ok().copied());
        let commit = bisector.commit(next).into();
        found.skipped.extend(outcome.err().map(|reason| Skipped { commit, reason }));
    }
    let gaps = search.rises();
    found.is_spread = gaps[0].share < DOMINANT;
    found.rises = gaps.iter().map(|gap| bisector.rise(gap, gauge)).collect();
    let mut report = bisector.explain(&gaps[0], gauge)?;
    if search.next().is_some() {
        let message = format!("the search stopped after {}", counted(found.tried, "commit"));
        report
            .caveats
            .push(Caveat::new(CaveatKind::BisectCutShort, message).remedy("raise `--max-tries`"));
    }
    Ok(Report { bisection: Some(found), ..report })
}

/// `None` if the run could not judge it, which the report says.
fn only_benchmark<'a>(
    report: &'a Report,
    question: &Question,
) -> Result<Option<&'a BenchmarkResult>> {
    let present = report.benchmarks.iter().filter(|each| each.status != Status::Removed);
    match present.collect::<Vec<_>>()[..] {
        _ if !report.errors.is_empty() => Ok(None),
        [] => Ok(None),
        [only] => Ok(Some(only).filter(|only| only.error.is_none())),
        ref several => {
            let names = quoted(several.iter().take(10).map(|each| &each.name));
            Err(Diagnostic::new(format!("`{}` matches several benchmarks", question.benchmark))
                .help(format!("give one whole name, such as {names}")))
        }
    }
}

struct Bisector<'a> {
    options: Options,
    good: String,
    commits: Vec<Commit>,
    progress: Progress<'a>,
}

impl Bisector<'_> {
    fn commit(&self, number: usize) -> &str {
        number.checked_sub(1).map_or(&self.good, |index| &self.commits[index].commit)
    }

    fn compare(&self, from: usize, to: usize) -> Result<Report> {
        let target =
            Target::Commits(Sides { base: self.commit(from).into(), head: self.commit(to).into() });
        // One line for each commit is progress enough.
        let report = check::run(&self.options, &target, &|event| {
            if matches!(event, Event::Advanced { .. }) {
                (self.progress)(event)
            }
        });
        check::ensure_not_cut_short(&report)?;
        Ok(report)
    }

    /// No other metric is worth more runs.
    fn narrow_to(&mut self, result: &BenchmarkResult, gauge: Gauge) {
        self.options.filters = vec![result.name.clone()];
        self.options
            .limits
            .overlay(&Limits(result.gated().map(|(each, _)| (each, None)).collect()));
        if let Gauge::Metric { metric, limit, .. } = gauge {
            self.options.limits.0.insert(metric, Some(limit));
        }
    }

    /// A commit's level, or why it has none.
    fn level(&self, number: usize, gauge: Gauge) -> Result<std::result::Result<f64, String>> {
        let report = self.compare(0, number)?;
        let result = report.benchmark(&self.options.filters[0]);
        let problem = report.errors.first().or(result.and_then(|result| result.error.as_ref()));
        let outcome = match problem {
            Some(problem) => Err(problem.message.clone()),
            None => result.and_then(|it| gauge.level(it)).ok_or("it could not be judged".into()),
        };
        let (verb, figure) = match outcome.as_ref().map(|&level| (gauge.change(level), level)) {
            Ok((Some(change), _)) => ("Measured", units::change(change)),
            Ok((None, 0.0)) => ("Measured", "within budget".into()),
            Ok((None, _)) => ("Measured", "over budget".into()),
            Err(reason) => ("Skipped", reason.clone()),
        };
        let Commit { commit, subject, .. } = &self.commits[number - 1];
        let subject = &format!("{} {subject}: {figure}", short_commit(commit));
        (self.progress)(Event::Step { verb, subject });
        Ok(outcome)
    }

    fn rise(&self, gap: &Gap, gauge: Gauge) -> Rise {
        Rise {
            since: self.commit(gap.from).into(),
            suspects: self.commits[gap.from..gap.to].to_vec(),
            change: gauge.change(gap.step),
            share: gap.share,
        }
    }

    /// Compares the gap's two ends directly, which both proves the rise and explains it.
    fn explain(&mut self, gap: &Gap, gauge: Gauge) -> Result<Report> {
        let mut caveats = Vec::new();
        if let Gauge::Metric { metric, limit, better } = gauge
            && better.loss(better.loss(gap.step).exp_m1()) < 1.25 * limit
        {
            let unit = 10_f64.powf((gap.step / 2.0).log10().floor());
            let lower = (gap.step / 2.0 / unit).floor() * unit;
            self.options.limits.0.insert(metric, Some(lower));
            let (limit, lower) = (units::limit(limit), units::limit(lower));
            let message = format!(
                "this rise is near or under the limit of {limit}, so it was tested against {lower}"
            );
            caveats.push(Caveat::new(CaveatKind::LowerLimit, message));
        }
        (self.progress)(Event::Step {
            verb: "Explaining",
            subject: short_commit(self.commit(gap.to)),
        });
        let mut report = self.compare(gap.from, gap.to)?;
        report.caveats.extend(caveats);
        Ok(judge::bisection::found(report, self.commit(gap.to)))
    }
}
