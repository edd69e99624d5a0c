//! Builds the two sides, and runs what the judge asks for. It decides nothing.

mod counting;
mod draw;
mod draw_cache;
mod draw_request;
pub mod explain;
pub mod groups;
mod host_runner;
mod inspect;
mod keep_profiles;
pub mod launcher;
pub mod listing;
mod pairs;
mod phases;
mod profiles;
pub mod reach;
mod recordings;
mod residents;
mod schedule;
pub mod scripts;
mod skip;
mod warm_up;

pub use host_runner::HostRunner;

use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::judge::{self, Next};
use crate::model::{Builds, Evidence, Log, Observation, Plan, Request};

/// A request, with the index of its benchmark in the plan.
pub type Wanted = (usize, Request);

/// Whatever carries out requests: the host's instruments, or a test's script.
pub trait Runner {
    /// Carries out one or more of `wanted`, which are all of one phase, and adds their outcomes to
    /// `found`. A run that fails is an outcome too; an error means that nothing more can run.
    fn run(
        &mut self,
        logs: &[Log],
        wanted: &[Wanted],
        found: &mut Vec<(usize, Observation)>,
    ) -> Result<()>;
}

pub fn stale_build() -> Diagnostic {
    Diagnostic::new("a build from the cache may be out of date")
        .kind(ErrorKind::StaleBuild)
        .help("pass `--no-cache`")
}

/// Asks the judge what is needed, and runs that, until nothing is or the run must end.
pub fn gather(plan: &Plan, builds: Builds, runner: &mut dyn Runner) -> Evidence {
    let count = plan.benchmarks.len();
    let mut evidence = Evidence { builds, logs: vec![Log::EMPTY; count], stopped: None };
    let (mut needs, mut with_news) = (vec![Vec::new(); count], Vec::from_iter(0..count));
    while evidence.stopped.is_none() && !with_news.is_empty() {
        for index in std::mem::take(&mut with_news) {
            match judge::next_requests(plan, &evidence, index) {
                Next::Requests(requests) => needs[index] = requests,
                Next::FreshBuilds => return Evidence { stopped: Some(stale_build()), ..evidence },
            }
        }
        let all = || {
            needs.iter().enumerate().flat_map(|(index, own)| own.iter().map(move |&it| (index, it)))
        };
        let phase = all().map(|(_, request): Wanted| request.task.phase()).min();
        let wanted: Vec<Wanted> =
            all().filter(|(_, request)| Some(request.task.phase()) == phase).collect();
        let mut found = Vec::new();
        if !wanted.is_empty() {
            evidence.stopped = runner.run(&evidence.logs, &wanted, &mut found).err();
        }
        for (index, observation) in found {
            match &observation.outcome {
                // That says nothing of the benchmark.
                Err(problem) if problem.ends_run() => evidence.stopped = Some(problem.clone()),
                _ => evidence.logs[index].append(observation),
            }
            with_news.push(index);
        }
        with_news.sort_unstable();
        with_news.dedup();
    }
    evidence
}
