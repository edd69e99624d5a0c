//! Reads from the trace of a first run what it used, and whose that is.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::host_runner::HostRunner;
use super::launcher::{Launcher, Member};
use crate::build::workspace::{Workspace, is_code};
use crate::instrument::cachegrind;
use crate::lang::file_kinds;
use crate::model::{
    CaveatKind, Language, MissingInput, Place, Region, Servers, Side, TracedRun, Use, is_source,
};
use crate::sys::trace::Trace;
use crate::sys::{elf, files};

/// The paths that were opened for a benchmark before its trace began.
pub fn given_paths(launcher: &Launcher<'_>, member: Member<'_>) -> Vec<PathBuf> {
    launcher
        .process_of(member)
        .into_iter()
        .flat_map(|process| [process.cwd].into_iter().chain(process.stdin))
        .collect()
}

/// `side` must be active, and as it was built.
pub fn describe(
    runner: &mut HostRunner<'_>,
    member: Member<'_>,
    side: Side,
    trace: Option<&Trace>,
    servers: Option<Servers>,
) -> TracedRun {
    let (launcher, workspace) = (runner.launcher, runner.launcher.workspace);
    let is_traced = trace.is_some();
    let mut trace = trace.cloned().unwrap_or_default();
    let program = workspace.program_of(member.benchmark).and_then(|path| path.canonicalize().ok());
    let is_only_clue = !is_traced && member.benchmark.region.harness().is_none();
    let named = if is_only_clue { program } else { None }.map(|path| (path, Use::Executed));
    for (path, how) in
        given_paths(launcher, member).into_iter().map(|path| (path, Use::Opened)).chain(named)
    {
        trace.paths.entry(path).or_insert(how);
    }
    for program in servers.iter().flat_map(|it| &it.programs) {
        trace.paths.insert(program.clone(), Use::Executed);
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
            changed.contains_key(*path)
                || launcher.products.builds.workload.contains_key(*path)
                || workspace.checkouts[side].untracked.contains(*path)
        })
        .map(Path::to_owned)
        .collect();

    let opened = read.iter().filter(|path| trace.paths.get(&live.join(path)) == Some(&Use::Opened));
    let built = launcher.products.builds.sides[side].iter().flat_map(|it| &it.footprint.programs);
    let mut other_copies =
        installed_modules(&trace, &live, changed.keys().filter(|path| !read.contains(*path)));
    let programs_elsewhere = installed_programs(&trace, &live, built).into_iter();
    other_copies.extend(programs_elsewhere.filter(|(_, own)| workspace.differs(own)));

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
        .filter_map(|(path, how)| Some((path, fingerprints.of(path, *how == Use::Listed)?)));
    let inputs = is_whole.then(|| files::digest_of_value(Vec::from_iter(described)));
    let executed = trace.paths.iter().filter(|(_, how)| **how == Use::Executed).map(|it| it.0);
    let first =
        if is_traced { None } else { launcher.process_of(member).ok().map(|it| it.program) };
    let mut languages: BTreeSet<Language> =
        executed.chain(&first).filter_map(Language::of_interpreter).collect();
    languages.extend(servers.iter().flat_map(|it| &it.languages));
    let is_plain = member.benchmark.region == Region::Whole;
    TracedRun {
        is_traced,
        stack_bytes: trace.stack_bytes,
        has_threads: trace.has_threads,
        has_children: trace.has_children || servers.is_some(),
        reserved_bytes: trace.reserved_bytes,
        servers,
        has_more_programs: trace.has_more_programs,
        makes_requests: is_plain
            && programs.iter().any(|program| cachegrind::would_miss_requests(program)),
        other_copies,
        packages: runner.outside.shared_packages(side, &trace),
        missing_inputs: missing_inputs(workspace, side, &trace),
        opened: opened.cloned().collect(),
        ran: trace.ran,
        languages: languages.into_iter().collect(),
        endings: trace.endings,
        programs,
        may_use_products,
        foreign,
        read,
        inputs,
    }
}

/// One of the side's files that git does not know, or that differs between the sides and is no source.
fn is_product(workspace: &Workspace, side: Side, path: &Path) -> bool {
    let is_made = |inner| {
        !workspace.checkouts[side].files.contains_key(inner)
            || (!is_source(inner) && workspace.differs(inner))
    };
    path.is_file() && path.strip_prefix(workspace.live_root()).is_ok_and(is_made)
}

fn missing_inputs(
    workspace: &Workspace,
    side: Side,
    trace: &Trace,
) -> Vec<(PathBuf, MissingInput)> {
    let (live, checkout) = (workspace.live_root(), &workspace.checkouts[side]);
    let warned = |kind: CaveatKind| checkout.caveats.iter().filter(move |it| it.kind == kind);
    let is_pointer = |inner: &Path| {
        workspace
            .source(side, inner)
            .is_some_and(|text| text.starts_with("version https://git-lfs"))
    };
    let missing = |(path, how): (&PathBuf, &Use)| {
        let inner = path.strip_prefix(&live).ok()?;
        let mut submodules = warned(CaveatKind::SubmoduleMissing).flat_map(|it| &it.subjects);
        let why = if *how != Use::Opened || trace.written.contains_key(path) {
            return None;
        } else if submodules.any(|folder| inner.starts_with(folder) && inner != Path::new(folder)) {
            MissingInput::EmptySubmodule
        } else if warned(CaveatKind::LfsMissing).next().is_some() && is_pointer(inner) {
            MissingInput::LfsPointer
        } else if !path.exists() && workspace.repository.root.join(inner).is_file() {
            MissingInput::Ignored
        } else {
            return None;
        };
        Some((inner.to_owned(), why))
    };
    trace.paths.iter().filter_map(missing).collect()
}

/// For each `unread` module, an installed copy that was loaded in its place.
fn installed_modules<'a>(
    trace: &Trace,
    live: &Path,
    unread: impl Iterator<Item = &'a PathBuf>,
) -> Vec<(PathBuf, PathBuf)> {
    let copy_of = |changed: &PathBuf| {
        let ending = file_kinds::installed_path(changed, live)?;
        let is_copy = |used: &&PathBuf| {
            !used.starts_with(live)
                && used.ends_with(ending)
                && used.exists()
                && file_kinds::installed_path(used, Path::new("/")) == Some(ending)
        };
        Some((trace.paths.keys().find(is_copy)?.clone(), changed.clone()))
    };
    unread.filter_map(copy_of).collect()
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
        let copy = elsewhere.iter().find(is_namesake)?;
        (!own.iter().any(|it| is_namesake(&it))).then(|| ((*copy).clone(), built.clone()))
    };
    built.filter_map(copy_of).collect()
}
