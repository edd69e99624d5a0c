//! Keeps screening draws, whose seeds are the same in every run, for when their side is base.

use std::collections::BTreeMap;

use super::draw_request::{instrument_of, shape_for};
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
    pub fn of(runner: &HostRunner<'a>, member: Member<'_>, request: Request) -> Option<Self> {
        let (launcher, benchmark) = (runner.launcher, member.benchmark);
        if launcher.workspace.store.is_none() || request.number >= SCREENING_DRAWS {
            return None;
        }
        let inputs = member.log.warm_up(request.side)?.traced.inputs.as_ref()?;
        let ways_in = shape_for(member, request).map(|shape| &shape.symbols);
        let work = (
            inputs,
            &benchmark.region,
            member.log.iterations_of(request),
            Vec::from_iter(benchmark.budgets.keys()),
            ways_in,
        );
        let process = launcher.process_of(member).ok()?;
        let start = (process.program, process.args, process.cwd, process.env, process.stdin);
        let settings =
            (benchmark.exit_code, benchmark.conditions, benchmark.simulation, benchmark.sampler);
        let draw =
            (instrument_of(request.task), matches!(request.task, Task::Survey(_)), request.number);
        Some(Self {
            launcher,
            key: crate::sys::files::digest_of_value((
                "count",
                &runner.identity,
                draw,
                work,
                start,
                settings,
            )),
        })
    }

    pub fn save(&self, mut draw: Draw) {
        let (workspace, scratch) =
            (self.launcher.workspace, self.launcher.workspace.slot.scratch());
        for path in &mut draw.files {
            *path = path.strip_prefix(&scratch).unwrap_or(path).to_owned();
        }
        if let Some(store) = &workspace.store {
            store.save(&self.key, &draw, &scratch, &draw.files);
        }
    }

    pub fn load(&self) -> Option<Draw> {
        let folder = self.launcher.workspace.slot.new_run_folder().ok()?;
        let draw: Draw =
            self.launcher.workspace.store.as_ref()?.restore(&self.key, &folder).ok()??;
        let files = draw.files.iter().map(|path| folder.join(path)).collect();
        Some(Draw { files, is_cached: true, ..draw })
    }
}

/// By harness's id, the nanoseconds of an iteration when these `inputs` first ran. A fresh figure
/// would now and then choose other iterations to count, and miss the cache.
pub fn first_paces(launcher: &Launcher<'_>, inputs: Option<&String>, fresh: Paces) -> Paces {
    let (Some(store), Some(inputs), false) = (&launcher.workspace.store, inputs, fresh.is_empty())
    else {
        return fresh;
    };
    let (key, scratch) = (format!("pace {inputs}"), launcher.workspace.slot.scratch());
    let mut paces: Paces = store.restore(&key, &scratch).ok().flatten().unwrap_or_default();
    if fresh.keys().any(|id| !paces.contains_key(id)) {
        paces = fresh.into_iter().chain(paces).collect();
        store.save(&key, &paces, &scratch, &[]);
    }
    paces
}

type Paces = BTreeMap<String, f64>;
