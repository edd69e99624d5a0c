//! Which of base's benchmarks each of head's is, and whose definition of it runs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::diagnostic::quoted;
use crate::model::{Benchmark, Caveat, CaveatKind, CommandLine, Planned, Role, Side, Sides};

/// The keys of a definition that can name a file.
const PATH_KEYS: [&str; 5] = ["command", "cwd", "stdin", "setup", "env"];

/// Every benchmark that either side has. None has its claims yet.
pub fn pair(
    listed: Sides<&[Benchmark]>,
    renamed_files: &[Sides<PathBuf>],
    holds_to_base: bool,
) -> Vec<Planned> {
    let on_head: BTreeSet<&str> = listed.head.iter().map(|each| each.name.as_str()).collect();
    let (kept, mut gone): (BTreeMap<&str, &Benchmark>, BTreeMap<&str, &Benchmark>) = listed
        .base
        .iter()
        .map(|each| (each.name.as_str(), each))
        .partition(|(name, _)| on_head.contains(name));
    let mut formers: Vec<Option<&Benchmark>> = listed
        .head
        .iter()
        .map(|each| {
            kept.get(&*each.name).or_else(|| gone.get(each.renamed_from.as_deref()?)).copied()
        })
        .collect();
    for former in formers.iter().flatten() {
        gone.remove(&*former.name);
    }
    let stems: BTreeSet<(&str, &str)> = renamed_files.iter().flat_map(renamed_stems).collect();
    for (benchmark, former) in
        listed.head.iter().zip(&mut formers).filter(|(_, former)| former.is_none())
    {
        let mut earlier_names =
            stems.iter().flat_map(|(old, new)| respellings(&benchmark.name, new, old));
        *former = earlier_names.find_map(|name| gone.remove(&*name));
    }
    let present = listed.head.iter().zip(formers).map(|(head, base)| match base {
        Some(base) => paired(base, head, renamed_files, holds_to_base),
        None => unpaired(head, if head.is_found { Role::New } else { Role::Added }),
    });
    let absent = gone.into_values().filter(|each| !each.skip).map(|base| {
        // What head no longer has in its code cannot be run there.
        if holds_to_base && !base.is_found {
            Planned { is_outdated: true, ..unpaired(base, Role::Dropped) }
        } else {
            unpaired(base, if holds_to_base { Role::RemovedWithoutLeave } else { Role::Removed })
        }
    });
    present.chain(absent).collect()
}

/// The file's own, and those of the folders that were renamed around it.
fn renamed_stems(paths: &Sides<PathBuf>) -> impl Iterator<Item = (&str, &str)> {
    let pairs = paths.base.ancestors().zip(paths.head.ancestors());
    let stems = pairs
        .filter_map(|(old, new)| Some((old.file_stem()?.to_str()?, new.file_stem()?.to_str()?)));
    stems.filter(|(old, new)| old != new)
}

/// `name` with `old` in place of `new`: everywhere, or in one place.
fn respellings(name: &str, new: &str, old: &str) -> Vec<String> {
    let once = |(at, _): (usize, &str)| format!("{}{old}{}", &name[..at], &name[at + new.len()..]);
    name.match_indices(new).map(once).chain([name.replace(new, old)]).collect()
}

pub fn unpaired(benchmark: &Benchmark, role: Role) -> Planned {
    Planned {
        benchmark: benchmark.clone(),
        on_base: None,
        fallback: None,
        renamed_from: None,
        role,
        claims: Vec::new(),
        accepted: None,
        is_outdated: false,
        is_ambiguous: false,
        reproduce: None,
        caveats: Vec::new(),
    }
}

/// Whether the two do the same but for the names of files that git sees renamed.
fn follows_renames(base: &Benchmark, head: &Benchmark, renamed_files: &[Sides<PathBuf>]) -> bool {
    let work = |it: &Benchmark| {
        let paths = [&it.cwd].into_iter().chain(&it.stdin).map(|path| path.display().to_string());
        let commands = [&it.command].into_iter().chain(&it.setup).flat_map(CommandLine::words);
        let variables = it.env.iter().map(|(name, value)| format!("{name}={value}"));
        Vec::from_iter(paths.chain(commands).chain(variables)).join("\0")
    };
    let respell = |text: String, paths: &Sides<PathBuf>| {
        // A command names a file from its own folder, which is no deeper than the one that both share.
        let shared = paths.base.iter().zip(&paths.head).take_while(|(old, new)| old == new).count();
        let Sides { base, head } = paths.map(|path| path.iter().skip(shared).collect::<PathBuf>());
        text.replace(&*base.to_string_lossy(), &head.to_string_lossy())
    };
    let by_stem = |text: String, (old, new): (&str, &str)| text.replace(old, new);
    let stems: BTreeSet<_> = renamed_files
        .iter()
        .flat_map(renamed_stems)
        .filter(|(old, _)| base.name.contains(old))
        .collect();
    [
        renamed_files.iter().fold(work(base), respell),
        stems.into_iter().fold(work(base), by_stem),
        work(base),
    ]
    .contains(&work(head))
}

fn paired(
    base: &Benchmark,
    head: &Benchmark,
    renamed_files: &[Sides<PathBuf>],
    holds_to_base: bool,
) -> Planned {
    let (used, other) = if holds_to_base { (base, head) } else { (head, base) };
    let is_renamed = base.name != head.name;
    let mut benchmark = Benchmark {
        name: head.name.clone(),
        renamed_from: head.renamed_from.clone().or(used.renamed_from.clone()),
        ..used.clone()
    };
    let (mut changes, mut on_base) = (base.differences(head), None);
    // Each side's listing has filled its own name into what it runs.
    let is_relisted = is_renamed && head.is_found && head.renamed_from.as_ref() != Some(&base.name);
    let is_same_work = follows_renames(base, head, renamed_files);
    let has_moved_files = is_same_work && changes.iter().any(|key| PATH_KEYS.contains(key));
    if is_relisted || has_moved_files {
        let as_listed = |own: &Benchmark| Benchmark {
            region: if is_relisted { &own.region } else { &used.region }.clone(),
            ..started_as(own, &benchmark)
        };
        (on_base, benchmark) = (Some(as_listed(base)), as_listed(head));
        let is_followed =
            |key: &&str| PATH_KEYS.contains(key) || (is_relisted && *key == "function");
        changes
            .retain(|key| !(is_followed(key) && (is_same_work || head.region.harness().is_some())));
    }
    let ran = if on_base.is_some() && !is_same_work {
        "each side ran its own, since its name comes from a renamed file"
    } else if holds_to_base {
        "base's was used, and the new one applies once this is merged"
    } else {
        "head's was used on both sides"
    };
    let differs = |key: &&str| PATH_KEYS.contains(key) || ["function", "exit_code"].contains(key);
    // A change must not get to choose its own work by breaking base's, unless it says that it renames it.
    let may_fall_back = on_base.is_none()
        && head.region.harness().is_none()
        && changes.iter().any(differs)
        && (is_renamed || !holds_to_base);
    let side = if holds_to_base { Side::Head } else { Side::Base };
    Planned {
        on_base,
        fallback: may_fall_back.then(|| (side, other.clone())),
        renamed_from: is_renamed.then(|| base.name.clone()),
        is_outdated: holds_to_base && !changes.is_empty(),
        caveats: Vec::from_iter((!changes.is_empty()).then(|| redefinition(&changes, ran))),
        ..unpaired(&benchmark, Role::Compared)
    }
}

/// `benchmark`, with the command, the folder and the inputs of `own`.
fn started_as(own: &Benchmark, benchmark: &Benchmark) -> Benchmark {
    Benchmark {
        command: own.command.clone(),
        cwd: own.cwd.clone(),
        stdin: own.stdin.clone(),
        setup: own.setup.clone(),
        env: own.env.clone(),
        ..benchmark.clone()
    }
}

/// Where a side cannot run the definition in force, both run its own, or else each runs its own.
/// `refusals` are the sides that cannot run the other's.
pub fn falling_back(planned: &mut Planned, refusals: Sides<bool>) {
    let Some((side, own)) = planned.fallback.take().filter(|(side, _)| refusals[*side]) else {
        return;
    };
    let mut started =
        Benchmark { exit_code: own.exit_code, ..started_as(&own, &planned.benchmark) };
    if own.region.function().and(started.region.function()).is_some() {
        started.region = own.region;
    }
    let ran = if refusals[side.other()] {
        "each side ran its own".into()
    } else {
        format!("both ran {side}'s")
    };
    match (side, refusals[side.other()]) {
        (_, false) => planned.benchmark = started,
        (Side::Base, true) => planned.on_base = Some(started),
        (Side::Head, true) => {
            planned.on_base = Some(std::mem::replace(&mut planned.benchmark, started))
        }
    }
    for caveat in planned.caveats.iter_mut().filter(|it| it.kind == CaveatKind::DefinitionChanged) {
        *caveat = redefinition(
            &caveat.subjects,
            &format!("{side} cannot run {}'s, so {ran}", side.other()),
        );
    }
}

fn redefinition(changes: &[impl std::fmt::Display], ran: &str) -> Caveat {
    let message = format!("this change edits its definition ({}); {ran}", quoted(changes));
    Caveat::new(CaveatKind::DefinitionChanged, message).about(changes)
}
