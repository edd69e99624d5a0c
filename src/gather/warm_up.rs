//! The first native run of each benchmark: does it work, and what does it use, print and write?

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use super::groups::{self, Share};
use super::host_runner::{Found, HostRunner};
use super::launcher::{Launcher, Member};
use super::{Wanted, draw_cache};
use crate::build::workspace::{Workspace, is_code};
use crate::diagnostic::{ErrorKind, Result};
use crate::instrument::native::{self, NativeRun};
use crate::instrument::{Run, cachegrind};
use crate::lang::Order;
use crate::model::{
    Conduct, Event, Finding, Language, Log, Observation, Place, Printed, Region, Request, Side,
    Use, WarmUp, is_source,
};
use crate::sys::process::Process;
use crate::sys::trace::Trace;
use crate::sys::{elf, files};

/// Enough to quote the first difference in most outputs. The digest covers all of it.
const COMPARED_BYTES: usize = 256 << 10;

type Shares = Vec<Result<Share<NativeRun>>>;

/// One side's at a time, so that head's groups are whole when their turn comes.
pub fn run(
    runner: &mut HostRunner<'_>,
    logs: &[Log],
    wanted: &[Wanted],
    found: &mut Found,
) -> Result<()> {
    let (launcher, plan) = (runner.launcher, runner.plan);
    let Some(request @ Request { side, number, .. }) = wanted.iter().map(|(_, it)| *it).min()
    else {
        return Ok(());
    };
    let benchmarks = wanted
        .iter()
        .filter(|(_, it)| *it == request)
        .map(|&(index, _)| (index, plan.benchmarks[index].on(side)));
    // A repeat is to tell whose process it was that ended differently.
    let groups =
        groups::form(launcher, benchmarks, |kind| if number == 0 { kind.len() } else { 1 });
    (launcher.progress)(Event::WarmingUp { side });
    launcher.activate(side)?;
    for (done, group) in groups.iter().enumerate() {
        (launcher.progress)(Event::Advanced { done, of: groups.len() });
        let (members, start) = (runner.members(logs, group, side), Instant::now());
        let (shares, writes_files) =
            first_run(launcher, &members, side).unwrap_or_else(|problem| {
                (group.iter().map(|_| Err(problem.clone())).collect(), false)
            });
        let mut processes: Vec<&Arc<NativeRun>> =
            shares.iter().flatten().map(|share| &share.whole).collect();
        processes.dedup_by(|one, other| Arc::ptr_eq(one, other));
        let trace = processes
            .iter()
            .map(|it| it.trace.clone())
            .reduce(|all, more| Some(all?.with(more?)))
            .flatten();
        let conduct = Arc::new(conduct(runner, members[0], side, trace.as_ref()));
        let (trace, took) = (trace.map(Arc::new), start.elapsed() / group.len() as u32);
        let id = |member: &Member<'_>| {
            member.benchmark.region.harness().unwrap_or_default().1.to_owned()
        };
        let pace = |(member, share): (&Member<'_>, &Result<Share<NativeRun>>)| {
            let batch = share.as_ref().ok()?.batch?;
            Some((id(member), batch.whole_nanoseconds / batch.iterations as f64))
        };
        let paces = members.iter().zip(&shares).filter_map(pace).collect();
        let first_paces = draw_cache::first_paces(launcher, conduct.inputs.as_ref(), paces);
        for ((&index, member), share) in group.iter().zip(members).zip(shares) {
            let finding = |Share { whole, batch, .. }: Share<NativeRun>| {
                let output = &whole.finished.stdout;
                let printed = output.digest().filter(|_| member.benchmark.same_output);
                let printed = printed.map(|digest| Printed {
                    digest,
                    length: output.length,
                    start: output.start.clone(),
                });
                let measurement = whole.measurement.clone();
                let protocol = launcher.protocol(member.benchmark).map(|it| it.facts());
                Finding::WarmedUp(Arc::new(WarmUp {
                    measurement,
                    pace: batch,
                    first_pace: first_paces.get(&id(&member)).copied(),
                    counted_lengths: protocol.and_then(|it| it.counted),
                    can_stay: protocol.is_some_and(|it| it.can_stay)
                        && batch.is_none_or(|it| it.routine.most_iterations.is_none()),
                    writes_files,
                    printed,
                    conduct: conduct.clone(),
                }))
            };
            let is_missing = || {
                member.benchmark.region.harness().is_none()
                    && launcher.workspace.lacks_program(member.benchmark)
            };
            let outcome = share.map(finding).map_err(|it| {
                if !it.ends_run() && is_missing() { it.kind(ErrorKind::MissingProgram) } else { it }
            });
            if number == 0 && plan.skips {
                runner.traces[index][side].clone_from(&trace);
            }
            found.push((index, Observation { request, outcome, took }));
        }
        launcher.workspace.repository.deadline.check()?;
    }
    Ok(())
}

/// Also says whether the group writes files.
fn first_run(
    launcher: &Launcher<'_>,
    members: &[Member<'_>],
    side: Side,
) -> Result<(Shares, bool)> {
    let (mut shares, mut wrote) = once(launcher, members, side, true)?;
    // A first run may only be filling a cache that is allowed to stay, such as Python's bytecode.
    if wrote && !members[0].is_exclusive && shares.iter().any(Result::is_ok) {
        (shares, wrote) = once(launcher, members, side, true)?;
    }
    // The host or the program may refuse to be traced. One that fails either way keeps the others' trace.
    if shares
        .iter()
        .any(|share| share.as_ref().is_err_and(|problem| problem.kind != ErrorKind::TimedOut))
    {
        let (untraced, wrote_untraced) = once(launcher, members, side, false)?;
        shares = shares
            .into_iter()
            .zip(untraced)
            .map(|(traced, untraced)| traced.or(untraced))
            .collect();
        wrote |= wrote_untraced;
    }
    Ok((shares, wrote))
}

fn once(
    launcher: &Launcher<'_>,
    members: &[Member<'_>],
    side: Side,
    is_traced: bool,
) -> Result<(Shares, bool)> {
    let is_compared = members.iter().any(|member| member.benchmark.same_output);
    let shares = groups::run(launcher, members, Order::Pace, 1, |run| {
        let process = Process {
            hash_output: is_compared,
            keep_bytes: if is_compared { COMPARED_BYTES } else { 0 },
            ..run.process.clone()
        };
        let run = Run { process, ..*run };
        if is_traced {
            native::trace(launcher.toolbox, &run)
        } else {
            native::execute(launcher.toolbox, &run, &[], 1)
        }
    });
    Ok((shares, launcher.reset(side)?))
}

/// The paths that were opened for a benchmark before its trace began.
pub fn given_paths(launcher: &Launcher<'_>, member: Member<'_>) -> Vec<PathBuf> {
    launcher
        .process_of(member)
        .into_iter()
        .flat_map(|process| [process.cwd].into_iter().chain(process.stdin))
        .collect()
}

/// `side` must be active, and as it was built.
fn conduct(
    runner: &mut HostRunner<'_>,
    member: Member<'_>,
    side: Side,
    trace: Option<&Trace>,
) -> Conduct {
    let (launcher, workspace) = (runner.launcher, runner.launcher.workspace);
    let is_traced = trace.is_some();
    let mut trace = trace.cloned().unwrap_or_default();
    let program = workspace.program_of(member.benchmark).and_then(|path| path.canonicalize().ok());
    let named = program
        .filter(|_| !is_traced && member.benchmark.region.harness().is_none())
        .map(|path| (path, Use::Executed));
    for (path, how) in
        given_paths(launcher, member).into_iter().map(|path| (path, Use::Opened)).chain(named)
    {
        trace.paths.entry(path).or_insert(how);
    }
    let mut foreign = runner.outside.used_in(side, &trace);
    foreign.extend(
        workspace
            .absolute_arguments(member.benchmark)
            .iter()
            .filter_map(|path| runner.outside.describe_argument(path)),
    );

    let is_program = |(path, how): &(&PathBuf, &Use)| {
        launcher.is_own(path) && is_code(path, **how) && elf::is_elf(path)
    };
    let programs: Vec<PathBuf> =
        trace.paths.iter().filter(is_program).map(|(path, _)| path.clone()).collect();
    let (live, changed) = (workspace.live_root(), &launcher.products.builds.changed);
    let own = trace.paths.keys().filter_map(|path| path.strip_prefix(&live).ok());
    let read: BTreeSet<PathBuf> = own
        .filter(|path| {
            changed.contains_key(*path) || workspace.checkouts[side].untracked.contains(*path)
        })
        .map(Path::to_owned)
        .collect();

    let opened = read.iter().filter(|path| trace.paths.get(&live.join(path)) == Some(&Use::Opened));
    let built = launcher.products.builds.sides[side].iter().flat_map(|it| &it.footprint.programs);

    // `setup` is not traced, and may hand the benchmark anything.
    let is_whole = is_traced && trace.blind_spot.is_none() && member.benchmark.setup.is_none();
    let may_use_products = !is_whole
        || foreign.iter().any(|file| matches!(file.place, Place::BuildOutput { .. }))
        || trace
            .paths
            .iter()
            .any(|(path, how)| *how > Use::LookedAt && is_product(workspace, side, path));
    let fingerprints = runner.fingerprints[side].at(workspace.slot.folder_of(side));
    let described = trace
        .paths
        .iter()
        .filter(|_| is_whole)
        .filter_map(|(path, how)| Some((path, fingerprints.of(path, *how == Use::Listed)?)));
    let inputs = files::digest(format!("{:?}", described.collect::<Vec<_>>()));
    let executed = trace.paths.iter().filter(|(_, how)| **how == Use::Executed).map(|it| it.0);
    let first = launcher.process_of(member).ok().filter(|_| !is_traced).map(|it| it.program);
    let languages: BTreeSet<Language> =
        executed.chain(&first).filter_map(Language::of_interpreter).collect();
    let is_plain = member.benchmark.region == Region::Whole;
    Conduct {
        is_traced,
        stack_bytes: trace.stack_bytes,
        has_threads: trace.has_threads,
        has_children: trace.has_children,
        has_more_programs: trace.has_more_programs,
        makes_requests: is_plain
            && programs.iter().any(|program| cachegrind::would_miss_requests(program)),
        other_copies: other_copies(
            &trace,
            &live,
            changed.keys().filter(|path| !read.contains(*path)),
        )
        .into_iter()
        .chain(installed_programs(&trace, &live, built))
        .collect(),
        opened: opened.cloned().collect(),
        ran: trace.ran,
        languages: languages.into_iter().collect(),
        endings: trace.endings,
        programs,
        may_use_products,
        foreign,
        read,
        inputs: is_whole.then_some(inputs),
    }
}

/// One of the side's files that git does not know, or that differs between the sides and is no source.
fn is_product(workspace: &Workspace, side: Side, path: &Path) -> bool {
    let checksum = |side, inner| files::checksum(&workspace.root_of(side).join(inner)).ok();
    let is_made = |inner| {
        !workspace.checkouts[side].files.contains_key(inner)
            || (!is_source(inner) && checksum(Side::Base, inner) != checksum(Side::Head, inner))
    };
    path.is_file() && path.strip_prefix(workspace.live_root()).is_ok_and(is_made)
}

/// For each `unread` module, a copy that Python found somewhere else than in the side.
fn other_copies<'a>(
    trace: &Trace,
    live: &Path,
    unread: impl Iterator<Item = &'a PathBuf>,
) -> Vec<(PathBuf, PathBuf)> {
    let is_module = |path: &&PathBuf| path.extension().is_some_and(|extension| extension == "py");
    let elsewhere: Vec<&PathBuf> =
        trace.paths.keys().filter(is_module).filter(|path| !path.starts_with(live)).collect();
    let copy_of = |changed: &PathBuf| {
        let ending = Path::new(changed.parent()?.file_name()?).join(changed.file_name()?);
        let copy = elsewhere.iter().find(|used| used.ends_with(&ending) && used.exists())?;
        Some(((*copy).clone(), changed.clone()))
    };
    unread.filter(is_module).filter_map(copy_of).collect()
}

/// For each `built` program that was not run, one of its name from outside the side that was.
fn installed_programs<'a>(
    trace: &Trace,
    live: &Path,
    built: impl Iterator<Item = &'a PathBuf>,
) -> Vec<(PathBuf, PathBuf)> {
    let ran = || {
        trace
            .paths
            .iter()
            .filter(|(path, how)| is_code(path, **how) && path.exists())
            .map(|it| it.0)
    };
    let (own, elsewhere): (Vec<&PathBuf>, Vec<&PathBuf>) =
        ran().partition(|path| path.starts_with(live));
    let copy_of = |built: &PathBuf| {
        let is_namesake = |path: &&&PathBuf| path.file_name() == built.file_name();
        let copy = elsewhere
            .iter()
            .find(is_namesake)
            .filter(|_| !own.iter().any(|it| is_namesake(&it)))?;
        Some(((*copy).clone(), built.clone()))
    };
    built.filter_map(copy_of).collect()
}
