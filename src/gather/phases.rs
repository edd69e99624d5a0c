//! Hands each of the judge's requests to the code for its phase.

use std::time::Instant;

use super::host_runner::{Found, HostRunner};
use super::{Runner, Wanted, counting, pairs, probes, reach, residents, scout, warm_up};
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{
    EditedCode, Event, Finding, Log, Observation, PairEvidence, Phase, Request, Side, Stage, Task,
};

impl Runner for HostRunner<'_> {
    fn run(&mut self, logs: &[Log], wanted: &[Wanted], found: &mut Found) -> Result<()> {
        let Some(&(index, request)) = wanted.first() else { return Ok(()) };
        let (mut own, start) = (Vec::new(), Instant::now());
        let mut only =
            |outcome| own.push((index, Observation::new(request, outcome, start.elapsed())));
        let outcome = match request.task.phase() {
            Phase::WarmUp => warm_up::run(self, logs, wanted, &mut own),
            Phase::Prove => scout::prove(self, logs, wanted, &mut own),
            Phase::Search => scout::search(self, logs, (index, request), &mut own),
            Phase::CountClockReads => probes::clock_reads(self, logs, (index, request)).map(only),
            Phase::Count => counting::run(self, logs, wanted, &mut own),
            Phase::TimeInRound => residents::time(self, logs, wanted, &mut own),
            Phase::Time => pairs::time(self, logs, wanted, &mut own),
            Phase::Sample => pairs::sample(self, logs, wanted, &mut own),
            Phase::ReadMachineCode => {
                probes::machine_code(self, &logs[index], request.side).map(|it| only(Ok(it)))
            }
        };
        found.extend(own.into_iter().map(|(index, it)| {
            let (side, benchmark) = (it.request.side, self.benchmarks[index].on(it.request.side));
            let outcome =
                it.outcome.map_err(|problem| self.launcher.with_advice(benchmark, side, problem));
            (index, Observation { outcome, ..it })
        }));
        outcome
    }

    fn edits(&mut self, built: &PairEvidence) -> Vec<EditedCode> {
        (self.launcher.progress)(Event::Began(Stage::Coverage));
        reach::edits(self, built)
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
