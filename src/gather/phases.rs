//! Hands each of the judge's requests to the code for its phase.

use super::host_runner::{Found, HostRunner};
use super::{Runner, Wanted, counting, pairs, residents, skip, warm_up};
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{Finding, Log, Observation, Phase, Request, Side, Task};

impl Runner for HostRunner<'_> {
    fn run(&mut self, logs: &[Log], wanted: &[Wanted], found: &mut Found) -> Result<()> {
        let Some((_, first)) = wanted.first() else { return Ok(()) };
        let mut own = Vec::new();
        let outcome = match first.task.phase() {
            Phase::WarmUp => warm_up::run(self, logs, wanted, &mut own),
            Phase::Prove => skip::run(self, logs, wanted, &mut own),
            Phase::Count => counting::run(self, logs, wanted, &mut own),
            Phase::TimeResident => residents::time(self, logs, wanted, &mut own),
            Phase::Time => pairs::time(self, logs, wanted, &mut own),
            Phase::Sample => pairs::sample(self, logs, wanted, &mut own),
        };
        found.extend(own.into_iter().map(|(index, Observation { request, outcome, took })| {
            let benchmark = self.plan.benchmarks[index].on(request.side);
            let outcome = outcome
                .map_err(|problem| self.launcher.with_advice(benchmark, request.side, problem));
            (index, Observation { request, outcome, took })
        }));
        outcome
    }
}

impl HostRunner<'_> {
    /// Carries out one request of the plan's only benchmark, for a caller that is not the judge.
    pub fn take<'b>(&mut self, log: &'b mut Log, task: Task) -> Result<&'b Finding> {
        let (request, mut found) = (Request { task, number: 0, side: Side::Head }, Vec::new());
        self.run(std::slice::from_ref(log), &[(0, request)], &mut found)?;
        found.into_iter().for_each(|(_, observation)| log.append(observation));
        let observation = log.find(request).ok_or_else(|| Diagnostic::new("it was not run"))?;
        observation.outcome.as_ref().map_err(Clone::clone)
    }
}
