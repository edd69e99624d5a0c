//! Runs a process tree under one of Valgrind's tools.

mod images;
mod launcher;
mod own_name;
mod servers;
mod unlike;

use std::ffi::{OsStr, OsString};
use std::path::Path;

pub use images::{Image, images, images_of_servers, started_inside};
pub use launcher::{LAUNCHER, WAITS_TO_COUNT, relaunch};
pub use unlike::UNREADABLE;

use super::{Run, Toolbox, conditions, setup};
use crate::diagnostic::Result;
use crate::model::{Gap, ITERATIONS_VARIABLE, OPEN_REGION_FILE, SIMULATOR_VARIABLE, TracedRun};
use crate::sys::process::{self, Finished, Leftovers, Process};
use crate::sys::trace::watcher::Watch;
use servers::SimulatedServers;

/// Readies a process for a tool, given the file that says whether its region is open.
type Preparation<'a> = &'a dyn Fn(&mut Process, &Path);

pub struct Tool<'a> {
    pub name: &'static str,
    pub options: Vec<String>,
    pub prepare: Option<Preparation<'a>>,
}

/// Runs `run` under `tool`, leaving one file for each [`Image`] in its folder.
pub fn simulate(toolbox: &Toolbox, run: &Run<'_>, tool: &Tool<'_>) -> Result<Vec<Gap>> {
    toolbox.valgrind()?;
    let servers = start_servers(toolbox, run, tool)?;
    // A harness's own forks tell it how they end.
    let has_others = |it: &TracedRun| {
        it.has_more_programs || (it.has_children && run.benchmark.region.harness().is_none())
    };
    let native = run.native.filter(|it| {
        (has_others(it) || it.has_threads)
            && !run.process.env.contains_key(OsStr::new(SIMULATOR_VARIABLE))
    });
    let takes_turns =
        run.benchmark.conditions.fair_scheduling && native.is_some_and(|it| it.has_threads);
    // Only the lock that is not fair by itself can be seen from outside.
    let lock = Vec::from_iter(takes_turns.then(|| "--fair-sched=no".into()));
    let mut process = simulated(toolbox, run, tool, (&run.process, run.folder), lock);
    process.leftovers = Leftovers::Terminate;
    let watch = |_| Watch::of_simulation(run.folder.join("watch"), takes_turns.then_some(run.seed));
    let watch = native.map(watch).transpose()?;
    process.wrapper = watch.iter().flat_map(Watch::wrapper).collect();
    let finished = process.run()?;
    let mut gaps = check(run, &finished)?;
    servers.iter().try_for_each(SimulatedServers::stop_counting)?;
    if let Some((trace, native)) = watch.map(Watch::finish).transpose()?.flatten().zip(native) {
        gaps.extend(unlike::other_ending(&trace.endings, native));
    }
    Ok(gaps)
}

fn start_servers<'a>(
    toolbox: &'a Toolbox,
    run: &Run<'_>,
    tool: &Tool<'_>,
) -> Result<Option<SimulatedServers<'a>>> {
    let Some(process) = run.setup.and_then(|it| it.pending.as_ref()) else { return Ok(None) };
    let folder = run.folder.join(images::SERVERS);
    let servers = SimulatedServers { toolbox, folder, takes_orders: tool.prepare.is_none() };
    let known = run.native.and_then(|it| it.servers.clone()).unwrap_or_default();
    servers.prepare()?;
    setup::run(simulated(toolbox, run, tool, (process, &servers.folder), servers.options(&known)))
        .map_err(|failure| unlike::with_likely_cause(failure, None))?;
    servers.start_counting()?;
    Ok(Some(servers))
}

/// A process of `run`'s, as it is under Valgrind. It writes to `folder`.
fn simulated(
    toolbox: &Toolbox,
    run: &Run<'_>,
    tool: &Tool<'_>,
    (process, folder): (&Process, &Path),
    more_options: Vec<String>,
) -> Process {
    let (benchmark, name) = (run.benchmark, tool.name);
    let mut process = toolbox.seeded(&Run { process: process.clone(), ..*run });
    conditions::pin_for_simulation(run, &mut process);
    if process.env.contains_key(OsStr::new(ITERATIONS_VARIABLE)) {
        toolbox.preload("iterations.so", &mut process);
    }
    tool.prepare.iter().for_each(|it| it(&mut process, &folder.join(OPEN_REGION_FILE)));
    let folder = folder.to_string_lossy().replace('%', "%%");
    let common = [
        format!("--tool={name}"),
        "--command-line-only=yes".into(),
        "--quiet".into(),
        "--vgdb=no".into(),
        "--sigill-diagnostics=yes".into(),
        "--show-emwarns=yes".into(),
        "--trace-children=yes".into(),
        format!("--fair-sched={}", if benchmark.conditions.fair_scheduling { "try" } else { "no" }),
        format!("--max-threads={}", benchmark.simulation.max_threads.saturating_add(1)),
        format!("--log-file={folder}/log.0.0.%p"),
        format!("--{name}-out-file={folder}/{name}.out.0.0.%p"),
    ];
    let options = common.into_iter().chain(tool.options.iter().cloned()).chain(more_options);
    let launcher = toolbox.folder.join(LAUNCHER);
    if let Some(words) = process.env.get_mut(OsStr::new(SIMULATOR_VARIABLE)) {
        let all = [launcher.to_string_lossy().into_owned()].into_iter().chain(options);
        *words = serde_json::Value::from_iter(all).to_string().into();
    } else {
        let target = std::mem::replace(&mut process.program, launcher);
        process.args.splice(..0, options.map(OsString::from).chain([target.into()]));
    }
    process.fixed_addresses = benchmark.conditions.fixed_addresses && toolbox.can_fix_addresses;
    process
}

/// Fails if the run did.
fn check(run: &Run<'_>, finished: &Finished) -> Result<Vec<Gap>> {
    let log = unlike::logs(run.folder);
    let failure =
        run.failure(finished.exit, [finished.last_words(8), process::last_lines(&log, 8)].concat());
    // A child can hit a trap while its parent still exits with success.
    let has_ended_one = ["Process terminating", "Giving up"].iter().any(|it| log.contains(it));
    let words = format!("{log}\n{}", finished.stderr.last_lines(20).join("\n"));
    match (unlike::known_trap(&words), failure) {
        (Some(trap), failure) if failure.is_some() || has_ended_one => Err(trap),
        (_, Some(failure)) => Err(unlike::with_likely_cause(failure, run.native)),
        _ => Ok(images::lost_process(run.folder, &log)?
            .into_iter()
            .chain(unlike::other_arithmetic(&log))
            .collect()),
    }
}
