//! Keeps screening draws, whose seeds are the same in every run, for when their side is base.

use std::path::PathBuf;

use super::draw::{instrument_of, shape_for};
use super::host_runner::HostRunner;
use super::launcher::{Launcher, Member};
use crate::model::{Draw, Request, SCREENING_DRAWS, Task};

pub struct Entry<'a> {
    launcher: &'a Launcher<'a>,
    /// Stands for all that affects the draws.
    key: String,
}

impl<'a> Entry<'a> {
    /// `None` where a trace could not tell what affects them.
    pub fn of(runner: &HostRunner<'a>, members: &[Member<'_>], request: Request) -> Option<Self> {
        let (launcher, benchmark) = (runner.launcher, members[0].benchmark);
        launcher.workspace.store.as_ref().filter(|_| request.number < SCREENING_DRAWS)?;
        let describe = |&member: &Member<'_>| {
            let inputs = member.log.warm_up(request.side)?.conduct.inputs.as_ref()?;
            let (budgets, ways_in) = (
                member.benchmark.budgets.keys(),
                shape_for(member, request).map(|shape| &shape.symbols),
            );
            Some(format!(
                "{:?}",
                (
                    inputs,
                    &member.benchmark.region,
                    member.log.counted_iterations(),
                    budgets,
                    ways_in
                )
            ))
        };
        let members_keys: Vec<String> = members.iter().map(describe).collect::<Option<_>>()?;
        let process = launcher.process_of(members[0]).ok()?;
        let start = (process.program, process.args, process.cwd, process.env, process.stdin);
        let settings =
            (benchmark.exit_code, benchmark.conditions, benchmark.simulation, benchmark.sampler);
        let draw =
            (instrument_of(request.task), matches!(request.task, Task::Survey(_)), request.number);
        Some(Self {
            launcher,
            key: format!("count {:?}", (&runner.identity, draw, members_keys, start, settings)),
        })
    }

    pub fn save(&self, mut draws: Vec<Draw>) {
        let (workspace, mut paths) = (self.launcher.workspace, Vec::<PathBuf>::new());
        let scratch = workspace.slot.scratch();
        for path in draws.iter_mut().flat_map(|draw| &mut draw.files) {
            *path = path.strip_prefix(&scratch).unwrap_or(path).to_owned();
            paths.push(path.clone());
        }
        if let Some(store) = &workspace.store {
            store.save(&self.key, &draws, &scratch, &paths);
        }
    }

    pub fn load(&self) -> Option<Vec<Draw>> {
        let folder = self.launcher.new_folder().ok()?;
        let draws: Vec<Draw> =
            self.launcher.workspace.store.as_ref()?.restore(&self.key, &folder).ok()??;
        let revive = |draw: Draw| Draw {
            files: draw.files.iter().map(|path| folder.join(path)).collect(),
            is_cached: true,
            ..draw
        };
        Some(draws.into_iter().map(revive).collect())
    }
}
