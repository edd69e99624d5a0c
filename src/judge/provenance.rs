//! Whether evidence counts at all: each side ran what it alone built, on inputs that are whole.

use std::path::PathBuf;

use super::subject::{Fault, Subject};
use crate::diagnostic::{Diagnostic, ErrorKind, quoted};
use crate::model::{
    Builds, CHANGE, Caveat, CaveatKind, Footprint, ForeignFile, Lack, Log, MissingInput, Place,
    Product, Side, Sides, Supply, TracedRun, Use, is_compiled,
};

const BUILD_INSIDE: &str = "build and install into the project's folder, or an environment inside it, and run the program from there";
const LINK: &str = "have `build` make it, or name it in `link` and use its path in the project";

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
    let mut used = base.in_checkout.iter().chain(&head.in_checkout);
    if let Some(file) =
        used.find(|it| matches!(it.place, Place::Checkout { is_tracked: false, .. }))
    {
        let path = file.path.display();
        let message = format!(
            "a build reads `{path}` in your checkout, which git ignores and both sides would share"
        );
        return Some(refusal(message, LINK));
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
            finding.and_then(|it| it.warm_up()).into_iter().flat_map(|it| &it.traced.foreign);
        let loaded = finding.and_then(|it| it.draw()).into_iter().flat_map(|it| &it.foreign);
        traced.chain(loaded).map(|file| (each.request.side, file))
    })
}

/// Building again would not take such a file away, and both sides would then find it.
pub fn uses_a_runs_file(log: &Log) -> bool {
    foreign_files(log).any(|(_, file)| matches!(file.place, Place::RunOutput))
}

/// Why one benchmark's runs count for nothing, if a side ran what it did not build alone.
pub fn of_runs(builds: &Builds, log: &Log) -> Option<Fault> {
    let problem = foreign_files(log).find_map(|(side, file)| of_file(builds, side, file))?;
    Some(Fault { lack: Lack::SharedCode, problem })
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
                "name it by a path relative to the config file, and start no interpreter with a flag that ignores its environment",
            ));
        }
        Place::Checkout { is_tracked: false, .. } if builds.sides.base.is_some() => {
            let message = format!(
                "it reads `{path}` in your checkout, which git ignores and both sides would share"
            );
            return Some(refusal(message, LINK));
        }
        Place::RunOutput => {
            let message = format!(
                "it reads `{path}`, which a run of the other side left there, and which may spare it work"
            );
            let help = "have it write under its own folder, `$HOME` or `$TMPDIR`, which are put back between runs";
            return Some(refusal(message, help));
        }
        Place::FormerRoot => {
            let message = format!(
                "it looks for `{path}`, which is where its side was built, on another runner"
            );
            return Some(refusal(
                message,
                "set PERFGATE_CACHE_DIR to the same folder in the job that builds and in this one",
            ));
        }
        Place::Checkout { .. } => false,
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

/// Why the sides' runs may not show what the change does to an input or a dependency.
pub fn of_inputs(Subject { builds, log, pair, .. }: Subject<'_>) -> Option<Fault> {
    let head = &log.warm_up(Side::Head)?.traced;
    let copy = head.other_copies.first().map(|(copy, own)| {
        let message = format!("it uses `{}` and not its own side's `{}`, so both sides ran the same code", copy.display(), own.display());
        let help = "name the program or library by its path in the project, or install the project in editable mode";
        Fault { lack: Lack::SharedCode, problem: refusal(message, help) }
    });
    let missing = head.missing_inputs.iter().find_map(|(path, why)| {
        let (what, help) = match why {
            MissingInput::LfsPointer => {
                ("only a pointer of Git LFS", "run `sudo apt-get install git-lfs`")
            }
            MissingInput::EmptySubmodule => (
                "in a submodule that is empty",
                "run `git submodule update --init --recursive` first",
            ),
            // Programs look for many files that they can do without.
            MissingInput::Ignored => return None,
        };
        let problem = Diagnostic::new(format!("it reads `{}`, which is {what}", path.display()));
        Some(Fault { lack: Lack::HeadFailed, problem: problem.help(help) })
    });
    // What moved since the anchor has been let through, and the project's own drift still shows.
    let package = if pair == CHANGE {
        Side::BOTH
            .into_iter()
            .find_map(|side| shared_package(builds, side, &log.warm_up(side)?.traced))
    } else {
        None
    };
    copy.or(missing).or(package)
}

/// A dependency that the change moves, and of which `side` used a copy that may not be the one that it pins.
fn shared_package(builds: &Builds, side: Side, run: &TracedRun) -> Option<Fault> {
    let built = footprint(builds, side)?;
    let is_unseen = !run.is_watched() && !run.languages.is_empty();
    let (name, package) = builds.moved_packages.iter().find(|(name, package)| {
        let is_used = run.packages.contains(*name)
            || (run.may_use_products && built.packages.contains(*name));
        match package.supply[side] {
            Supply::AtHand => false,
            Supply::InFront => is_used,
            Supply::Lacking(_) => is_used || is_unseen,
        }
    })?;
    let name = if is_unseen { "a package".into() } else { format!("`{name}`") };
    let moves = format!("this change moves {name} in `{}`", package.pin.display());
    let problem = match &package.supply[side] {
        Supply::Lacking(Some(problem)) => problem
            .clone()
            .kind(ErrorKind::Other)
            .during(format_args!("{moves}, and {side}'s version could not be installed")),
        _ => Diagnostic::new(format!("{moves}, but both sides got the same installed copy")),
    };
    let help = "have `prepare` or `build` install it inside the project's folder, so that each side gets its own";
    Some(Fault { lack: Lack::MeansLost, problem: problem.or_help(help) })
}

pub fn compilers(builds: &Builds) -> Option<Caveat> {
    let Sides { base, head } = builds.sides.map(|it| Some(&it.as_ref()?.compilers)).both()?;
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
