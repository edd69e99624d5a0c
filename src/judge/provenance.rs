//! Whether evidence counts at all: each side ran what it alone built, and its processes ended alike.
//!
//! It also names what the change touches and no measurement can have seen.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::diagnostic::{Diagnostic, ErrorKind, quoted, some_of};
use crate::model::{
    Builds, Built, Caveat, CaveatKind, Conduct, Ending, Evidence, Footprint, ForeignFile, Log,
    Place, Product, Side, Sides, Use, WarmUp, is_compiled, is_source,
};

const BUILD_INSIDE: &str = "build into the project's folder, and run the program from there; for Python, have `build` make a `.venv` of its own";

fn refusal(message: String, help: &str) -> Diagnostic {
    Diagnostic::new(message).kind(ErrorKind::SharedCode).help(help)
}

fn footprint(builds: &Builds, side: Side) -> Option<&Footprint> {
    builds.sides[side].as_ref().map(|built| &built.footprint)
}

/// Why the two builds cannot be compared, if one took something that belongs to the other.
pub fn of_builds(builds: &Builds) -> Option<Diagnostic> {
    let Sides { base, head } = Sides::from_fn(|side| footprint(builds, side)).both()?;
    let is_changed = |file: &&ForeignFile| matches!(&file.place, Place::Checkout { inner, .. } if builds.changed.contains_key(inner));
    if let Some(file) = base.in_checkout.iter().chain(&head.in_checkout).find(is_changed) {
        let message = format!(
            "a build reads `{}` in your checkout, so both sides would be built from head's version",
            file.path.display()
        );
        return Some(refusal(message, "have the build use a path relative to its own folder"));
    }
    let mut taken = head
        .left_outside
        .iter()
        .filter(|(path, _)| base.read_outside.get(*path) > Some(&Use::LookedAt));
    let (path, source) = taken
        .find_map(|(path, product)| Some((path, passed_over(builds, Side::Base, product)?)))?;
    let message = format!(
        "base's build uses `{}`, which head's build made from `{}`",
        path.display(),
        source.display()
    );
    Some(refusal(message, BUILD_INSIDE))
}

/// A changed source of the other side's `product` that `side` has too, and did not build for itself.
///
/// A compiler's cache is no such product: the build reads its own source to look it up. Nor is a
/// download, unless the build passes over a changed source as up to date, or reads none at all.
fn passed_over<'a>(builds: &Builds, side: Side, product: &'a Product) -> Option<&'a PathBuf> {
    let own = &footprint(builds, side)?.own;
    let reads_any = || builds.changed.keys().any(|path| own.get(path) > Some(&Use::LookedAt));
    product.made_from.iter().find(|source| {
        builds.changed.get(*source).is_some_and(|is_on| is_on[side])
            && own.get(*source).map_or_else(|| !reads_any(), |how| *how == Use::LookedAt)
    })
}

/// The files outside their side that one benchmark's runs used.
fn foreign_files(log: &Log) -> impl Iterator<Item = (Side, &ForeignFile)> {
    log.observations().iter().flat_map(|each| {
        let finding = each.outcome.as_ref().ok();
        let traced =
            finding.and_then(|it| it.warm_up()).into_iter().flat_map(|it| &it.conduct.foreign);
        let loaded = finding.and_then(|it| it.draw()).into_iter().flat_map(|it| &it.foreign);
        traced.chain(loaded).map(|file| (each.request.side, file))
    })
}

/// Why one benchmark's runs count for nothing, if a side ran what it did not build alone.
pub fn of_runs(builds: &Builds, log: &Log) -> Option<Diagnostic> {
    foreign_files(log).find_map(|(side, file)| of_file(builds, side, file))
}

fn of_file(builds: &Builds, side: Side, file: &ForeignFile) -> Option<Diagnostic> {
    let path = file.path.display();
    let is_shared = match &file.place {
        Place::Checkout { .. } if file.is_code => {
            let message =
                format!("`{path}` is in your checkout, so both sides would run the same file");
            return Some(refusal(
                message,
                "name it by a path relative to the config file, so that each side runs its own",
            ));
        }
        Place::Checkout { inner, .. } if builds.changed.contains_key(inner) => {
            let message =
                format!("`{path}` is in your checkout, so both sides would use head's version");
            return Some(refusal(
                message,
                "name it by a path relative to the config file; for Python, drop `-I`, `-E` and `-S`",
            ));
        }
        Place::Checkout { .. } | Place::RunOutput => false,
        Place::WrittenUnseen => builds.sides.base.is_some(),
        Place::BuildOutput { checksum } => {
            let product = |side: Side| footprint(builds, side)?.left_outside.get(&file.path);
            match (product(side), product(side.other())) {
                (Some(own), other) => {
                    Some(own.checksum) != *checksum || (file.is_code && other.is_some())
                }
                // Base is built last, so head's build never saw this.
                (None, Some(other)) if side == Side::Head => {
                    file.is_code || !other.made_from.is_empty()
                }
                (None, Some(other)) => {
                    // A linter or `git status` reads a source too, and builds nothing of it.
                    let is_up_to_date = footprint(builds, side)
                        .is_some_and(|it| it.read_outside.get(&file.path) == Some(&Use::LookedAt));
                    passed_over(builds, side, other).is_some()
                        || (is_up_to_date
                            && file.is_code
                            && other.made_from.iter().any(is_compiled))
                }
                (None, None) => false,
            }
        }
    };
    let message = format!(
        "the builds wrote `{path}` outside their checkouts, so one side's file would stand in for both"
    );
    is_shared.then(|| refusal(message, BUILD_INSIDE))
}

/// A way in which one of `side`'s processes ended in each of its runs, and none of the other's did.
pub fn unlike_ending<'a>(runs: &Sides<Vec<&'a WarmUp>>, side: Side) -> Option<&'a Ending> {
    let conducts = |side: Side| runs[side].iter().map(|run| &*run.conduct);
    let (own, other): (&Conduct, &Conduct) =
        (conducts(side).next()?, conducts(side.other()).next()?);
    let is_alike = |ending: &Ending| {
        let is_new_program = !other.ran.contains(&ending.program);
        let is_renamed = |it: &Ending| {
            is_new_program && it.status == ending.status && !own.ran.contains(&it.program)
        };
        // A further helper that answers "no", as `grep` does, takes no work away.
        let adds_an_answer = (is_new_program || ending.is_probe) && own.ran.is_superset(&other.ran);
        let is_answer = if side == Side::Base {
            !ending.is_crash()
        } else {
            ending.status > 0 && adds_an_answer
        };
        is_answer
            || conducts(side.other())
                .flat_map(|it| &it.endings)
                .any(|it| it == ending || is_renamed(it))
    };
    let lasting =
        own.endings.iter().filter(|ending| conducts(side).all(|it| it.endings.contains(*ending)));
    // A crash says more than the exit code with which a shell passes it on.
    lasting.filter(|ending| other.is_traced && !is_alike(ending)).min_by_key(|ending| ending.status)
}

/// What one benchmark shares with the other side, where that need not be a fault.
pub fn run_caveats(log: &Log) -> Vec<Caveat> {
    let named = |is_wanted: fn(&Place) -> bool| {
        let files = foreign_files(log).filter(|(_, file)| is_wanted(&file.place));
        files.map(|(_, file)| file.path.display().to_string()).collect::<BTreeSet<_>>()
    };
    let state = named(|place| *place == Place::RunOutput);
    let state = (!state.is_empty()).then(|| {
        let message = format!("it uses {}, which a run of the other side left outside its checkout", some_of(&state));
        Caveat::new(CaveatKind::SharedState, message).about(state).remedy("have it write under its own folder, `$HOME` or `$TMPDIR`, which are put back between runs")
    });
    let conducts: Vec<&Conduct> =
        Side::BOTH.iter().filter_map(|&side| Some(&*log.warm_up(side)?.conduct)).collect();
    let copy = conducts.last().and_then(|head| head.other_copies.first()).map(|(copy, changed)| {
        let message = format!(
            "it uses `{}` and not its own side's `{}`, so both sides may have run the same code",
            copy.display(),
            changed.display()
        );
        Caveat::new(CaveatKind::InstalledCopy, message).about([changed.display()]).remedy(
            "name the program or library by its path in the project; for Python, install it in editable mode, or set `PYTHONPATH` in `env`",
        )
    });
    let untraced = conducts.iter().any(|it| !it.is_traced).then(|| {
        Caveat::new(CaveatKind::Unwatched, "it could not be traced, so nothing shows which files it read or how its other processes ended").remedy("in Docker, add `--cap-add SYS_PTRACE`")
    });
    let ignored = shared_files(
        named(|place| matches!(place, Place::Checkout { is_tracked: false, .. })),
        "it",
    );
    [state, copy, untraced, ignored, failed_on_both(&conducts)].into_iter().flatten().collect()
}

/// A pipe or a script can hide that the program which matters never does its work.
fn failed_on_both(conducts: &[&Conduct]) -> Option<Caveat> {
    const ANSWERING: [&str; 10] =
        ["grep", "egrep", "test", "[", "cmp", "diff", "which", "false", "expr", "git"];
    let [base, head] = conducts else { return None };
    let is_failure = |it: &&Ending| {
        it.is_crash() || (it.status > 0 && !it.is_probe && !ANSWERING.contains(&&*it.program))
    };
    let Ending { program, told, .. } =
        base.endings.intersection(&head.endings).filter(is_failure).min_by_key(|it| it.status)?;
    let message = format!(
        "its process `{program}` {told} on both sides, so it may not do the work that it is meant to"
    );
    Some(
        Caveat::new(CaveatKind::FailedProcess, message)
            .remedy("run it by hand; if it lacks an ignored file, name that in `link`"),
    )
}

/// Changed files other than code that a benchmark reads: less input would hide slower code.
fn changed_inputs(evidence: &Evidence, known: &[Caveat]) -> Option<Caveat> {
    let (builds, runs) =
        (&evidence.builds, evidence.logs.iter().filter_map(|log| log.warm_up(Side::Base)));
    let is_input = |path: &&PathBuf| {
        builds.changed.get(*path).is_some_and(|is_on| is_on.base) && !is_source(path)
    };
    let mut inputs: BTreeSet<String> = runs
        .flat_map(|run| &run.conduct.opened)
        .filter(is_input)
        .map(|it| it.display().to_string())
        .collect();
    let named = known.iter().filter(|it| it.kind == CaveatKind::BenchmarkChanged);
    for path in named.flat_map(|it| &it.subjects) {
        inputs.remove(path);
    }
    let message = format!(
        "this change edits {}, and each side's benchmarks read their own version",
        some_of(&inputs)
    );
    (!inputs.is_empty()).then(|| {
        Caveat::new(CaveatKind::BenchmarkChanged, message)
            .about(inputs)
            .remedy("list inputs in `bench_files`, so that both sides read head's")
    })
}

fn shared_files(paths: BTreeSet<String>, reader: &str) -> Option<Caveat> {
    let message = format!(
        "{reader} reads {} in your checkout, which git ignores and both sides share",
        some_of(&paths)
    );
    (!paths.is_empty()).then(|| {
        Caveat::new(CaveatKind::SharedFile, message)
            .about(paths)
            .remedy("have `build` make it, or name it in `link` if it is only an input")
    })
}

/// What the change touches, and the comparison cannot have seen.
pub fn build_caveats(evidence: &Evidence, known: &[Caveat]) -> Vec<Caveat> {
    let builds = &evidence.builds;
    let Some(Sides { base, head }) = builds.sides.map(Option::as_ref).both() else {
        return Vec::new();
    };
    let footprints = || [&base.footprint, &head.footprint].into_iter().chain(&builds.prepared);
    let unwatched = footprints().any(|it| it.is_unwatched).then(|| {
        Caveat::new(CaveatKind::Unwatched, "the builds could not be traced, so nothing shows that each read only its own side, and none is cached")
            .remedy("move `sudo` and debuggers out of `build` and `prepare`; in Docker, add `--cap-add SYS_PTRACE`")
    });
    let ignored = footprints()
        .flat_map(|it| &it.in_checkout)
        .filter(|file| matches!(file.place, Place::Checkout { is_tracked: false, .. }));
    let ignored =
        shared_files(ignored.map(|file| file.path.display().to_string()).collect(), "a build");

    let is_prepared = |path: &PathBuf| {
        let used = |path: &Path| builds.prepared.as_ref()?.own.get(path).copied();
        // That a file is there at all can matter.
        let comes_or_goes = builds.changed[path].base != builds.changed[path].head;
        let is_listed = || path.parent().and_then(used) == Some(Use::Listed);
        used(path) > Some(Use::LookedAt) || (comes_or_goes && (used(path).is_some() || is_listed()))
    };
    // Cargo and Go resolve their pins in every build.
    let is_installed = |path: &PathBuf| {
        builds.shares_files
            && builds.pins.contains(path)
            && !["Cargo.lock", "go.mod", "go.sum"].iter().any(|name| path.ends_with(name))
    };
    let (shared, others): (Vec<&PathBuf>, Vec<&PathBuf>) =
        builds.changed.keys().partition(|path| is_prepared(path) || is_installed(path));
    let shared: Vec<_> = shared.iter().map(|path| path.display()).collect();
    let message = format!(
        "this change edits {}, but both sides got the same files from `prepare` or `link`, so its effect on those was not measured",
        some_of(&shared)
    );
    let shared = (!shared.is_empty()).then(|| {
        Caveat::new(CaveatKind::SharedChange, message).about(shared).remedy("to measure it, make or install those files in `build`, which each side runs for itself")
    });
    [
        compilers(base, head),
        shared,
        installed_by_head(evidence),
        unread(evidence, &others),
        changed_inputs(evidence, known),
        ignored,
        unwatched,
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// Head is built first, and an installer leaves a dependency alone that will do for base too.
fn installed_by_head(evidence: &Evidence) -> Option<Caveat> {
    let builds = &evidence.builds;
    let Sides { base, head } = Sides::from_fn(|side| footprint(builds, side)).both()?;
    let used = evidence.logs.iter().flat_map(foreign_files).filter(|(side, _)| *side == Side::Base);
    let mut paths =
        used.map(|(_, file)| &file.path).filter(|it| !base.left_outside.contains_key(*it));
    let (path, pins) = paths.find_map(|path| {
        let sources = head.left_outside.get(path)?.made_from.iter();
        let pins =
            Vec::from_iter(sources.filter(|it| builds.pins.contains(it)).map(|it| it.display()));
        (!pins.is_empty()).then_some((path, pins))
    })?;
    let message = format!(
        "this change edits {}, but base's runs use `{}`, which head's build installed outside its checkout",
        some_of(&pins),
        path.display()
    );
    Some(Caveat::new(CaveatKind::SharedChange, message).about(pins).remedy(BUILD_INSIDE))
}

/// Changed code and pins that no build and no benchmark read, for whatever reason.
fn unread(evidence: &Evidence, changed: &[&PathBuf]) -> Option<Caveat> {
    let builds = &evidence.builds;
    let built = footprint(builds, Side::Head).filter(|it| !it.is_unwatched)?;
    let runs: Vec<&Conduct> =
        evidence.logs.iter().filter_map(|log| Some(&*log.warm_up(Side::Head)?.conduct)).collect();
    if runs.is_empty() || runs.iter().any(|run| !run.is_traced) {
        return None;
    }
    let is_read = |path: &PathBuf| {
        // Cargo only looks at the sources of a library that it has from an earlier build.
        let least =
            if path.extension().is_some_and(|it| it == "rs") { Use::LookedAt } else { Use::Opened };
        built.own.get(path) >= Some(&least) || runs.iter().any(|run| run.read.contains(path))
    };
    let matters = |path: &PathBuf| {
        builds.changed[path].head && (is_source(path) || builds.pins.contains(path))
    };
    unread_change(
        changed
            .iter()
            .filter(|path| matters(path) && !is_read(path))
            .map(|path| path.display().to_string())
            .collect(),
    )
}

pub fn unread_change(paths: Vec<String>) -> Option<Caveat> {
    let message =
        format!("this change edits {}, which no build or benchmark read", some_of(&paths));
    (!paths.is_empty()).then(|| Caveat::new(CaveatKind::UnreadChange, message).about(paths))
}

pub fn compilers(base: &Built, head: &Built) -> Option<Caveat> {
    let (base, head) = (&base.compilers, &head.compilers);
    let only = |own: &[String], other: &[String]| {
        Some(quoted(own.iter().filter(|each| !other.contains(each))))
            .filter(|list| !list.is_empty())
            .unwrap_or("nothing else".into())
    };
    (!base.is_empty() && !head.is_empty() && base != head).then(|| {
        let message = format!(
            "the two sides use different compilers: {} on base, {} on head",
            only(base, head),
            only(head, base)
        );
        Caveat::new(CaveatKind::DifferentCompilers, message)
            .remedy("to compare the code alone, set `toolchain = \"head\"`")
    })
}
