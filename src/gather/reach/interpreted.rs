//! Which functions of the edited Python and JavaScript files ran on head.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::build::workspace::Workspace;
use crate::gather::{HostRunner, groups};
use crate::instrument::scripts::{self, Coverage, Covered, Defined, Noted, Outline};
use crate::instrument::{Run, native};
use crate::lang::Order;
use crate::model::script::library_path;
use crate::model::{Change, Event, Language, PairEvidence, Side, TracedRun, Use};
use crate::sys::files;

pub struct Reach {
    /// `None` stands for a whole file.
    pub name: Option<String>,
    /// On head.
    pub lines: Range<u32>,
    /// `None` where nothing can tell.
    pub ran: Option<bool>,
}

/// By file. It leaves out a file of which it cannot tell.
pub fn reach<'a>(
    runner: &HostRunner<'_>,
    built: &PairEvidence,
    change: &'a Change,
) -> BTreeMap<&'a str, Vec<Reach>> {
    let workspace = runner.launcher.workspace;
    let traced = |index: usize| Some((index, &*built.logs.get(index)?.warm_up(Side::Head)?.traced));
    let indices = (0..runner.benchmarks.len()).filter(|&it| runner.benchmarks[it].role.is_run());
    // One that never started might have run anything.
    let Some(traced_runs) = indices.map(traced).collect::<Option<BTreeMap<_, _>>>() else {
        return BTreeMap::new();
    };
    // Nothing notes what a server runs.
    let is_run = |language: &Language| {
        let mut servers = traced_runs.values().filter_map(|it| it.servers.as_ref());
        traced_runs.values().any(|it| it.languages.contains(language))
            && !servers.any(|it| it.languages.contains(language))
    };
    let edited: Vec<(&str, Language)> = change
        .hunks
        .keys()
        .filter_map(|file| Some((file.as_str(), Language::of_source(file).filter(is_run)?)))
        .collect();
    if edited.is_empty() {
        return BTreeMap::new();
    }
    let covered = cover(runner, built, &traced_runs, edited.iter().map(|it| it.1).collect());
    let inquiry = |(language, coverage)| {
        let strangers = strangers(workspace, &coverage);
        (
            language,
            Inquiry { workspace, built, change, traced_runs: &traced_runs, coverage, strangers },
        )
    };
    let inquiries: BTreeMap<Language, Inquiry<'_>> = covered.into_iter().map(inquiry).collect();
    let of_file =
        |(file, language)| Some((file, inquiries.get(&language)?.of_file(file, language)?));
    edited.into_iter().filter_map(of_file).collect()
}

/// What all benchmarks ran between them, in each of `languages` of which every run could tell.
fn cover(
    runner: &HostRunner<'_>,
    built: &PairEvidence,
    traced_runs: &BTreeMap<usize, &TracedRun>,
    languages: BTreeSet<Language>,
) -> BTreeMap<Language, Coverage> {
    let (launcher, root) = (runner.launcher, runner.launcher.workspace.live_root());
    let mut all: Noted = languages.iter().map(|&it| (it, Coverage::default())).collect();
    let mut add = |index: usize, noted: &Noted| {
        all.retain(|it, _| noted.contains_key(it) || !traced_runs[&index].languages.contains(it));
        for (language, known) in &mut all {
            let more = noted.get(language).into_iter().flat_map(|it| it.files.clone());
            more.for_each(|(file, it)| known.add(file, it));
        }
    };
    let may_matter =
        |it: &TracedRun| !it.is_traced || it.languages.iter().any(|it| languages.contains(it));
    let chosen = traced_runs.iter().filter(|(_, traced)| may_matter(traced)).map(|it| *it.0);
    let (mut scouted, rest): (Vec<usize>, Vec<usize>) =
        chosen.partition(|it| runner.scouted.scripts.contains_key(it));
    scouted.dedup_by_key(|it| Arc::as_ptr(&runner.scouted.scripts[it]));
    scouted.into_iter().for_each(|index| add(index, &runner.scouted.scripts[&index]));
    if !rest.is_empty() {
        (launcher.progress)(Event::Step {
            verb: "Looking",
            subject: "for edited functions that never run",
        });
    }
    let rest = rest.into_iter().map(|index| (index, runner.benchmarks[index].on(Side::Head)));
    for group in groups::form(launcher, rest, <[_]>::len) {
        let members = runner.members(&built.logs, &group, Side::Head);
        let shares = launcher.alone(&members, Side::Head, || {
            groups::run(launcher, &members, Order::Pace, 1, |run| {
                let process = scripts::noting(launcher.toolbox, run, Path::new(""));
                native::execute(launcher.toolbox, &Run { process, ..*run }, &[], 1)?;
                Ok(scripts::noted(run.folder, &root, &|_| true))
            })
        });
        let Ok(mut shares) = shares.and_then(|it| it.into_iter().collect::<Result<Vec<_>, _>>())
        else {
            return BTreeMap::new();
        };
        shares.dedup_by_key(|it| Arc::as_ptr(&it.whole));
        shares.iter().for_each(|it| add(group[0], &it.whole));
    }
    all
}

/// The loaded files that git does not know and that the sides do not share. They may have been
/// made from any edited file.
fn strangers(workspace: &Workspace, coverage: &Coverage) -> Vec<PathBuf> {
    let live = workspace.slot.live();
    let is_stranger = |file: &&PathBuf| {
        let is_known = |inner| workspace.checkouts.head.files.contains_key(inner);
        if file.strip_prefix(workspace.live_root()).is_ok_and(is_known) {
            return false;
        }
        let on = |side| match file.strip_prefix(&live) {
            Ok(inner) => files::checksum(&workspace.slot.folder_of(side).join(inner)).ok(),
            Err(_) => file.exists().then_some(0),
        };
        let (base, head) = (on(Side::Base), on(Side::Head));
        // A package's map may name sources that it does not ship.
        base != head || (head.is_none() && library_path(&file.to_string_lossy()).is_none())
    };
    coverage.files.keys().filter(is_stranger).cloned().collect()
}

struct Inquiry<'a> {
    workspace: &'a Workspace,
    built: &'a PairEvidence,
    change: &'a Change,
    traced_runs: &'a BTreeMap<usize, &'a TracedRun>,
    coverage: Coverage,
    strangers: Vec<PathBuf>,
}

impl Inquiry<'_> {
    fn covered(&self, file: &str) -> Option<&Covered> {
        self.coverage.files.get(&self.workspace.live_root().join(file))
    }

    fn of_file(&self, file: &str, language: Language) -> Option<Vec<Reach>> {
        let (path, covered) = (Path::new(file), self.covered(file));
        // Python is copied, and JavaScript is bundled under any name.
        let may_be_its_copy =
            |it: &PathBuf| language == Language::JavaScript || it.file_name() == path.file_name();
        if self.strangers.iter().any(may_be_its_copy)
            || (covered.is_none() && self.may_run_unseen(file, language))
        {
            return None;
        }
        let text = self.workspace.source(Side::Head, path)?;
        let whole = 1..text.lines().count() as u32 + 1;
        let outline = Outline::of(text, path, language)?;
        if covered.is_none() && language == Language::JavaScript {
            // Types alone are never loaded.
            let has_code = !outline.functions.is_empty() || !file.ends_with("ts");
            return Some(Vec::from_iter(has_code.then_some(Reach {
                name: None,
                lines: whole,
                ran: Some(false),
            })));
        }
        let ran = covered.unwrap_or(&Covered::default()).by_function(&outline);
        let reach = |(function, ran): (&Defined, Option<bool>)| {
            let (name, mut lines) = (function.name.as_deref(), function.lines.clone());
            let name = match function.is_callback {
                true => name.map_or("<callback>".into(), |outer| format!("{outer}.<callback>")),
                false => name?.to_owned(),
            };
            // A callback's first and last lines hold the call that it is passed to.
            if function.is_callback {
                lines = lines.start + 1..lines.end - 1;
            }
            (!lines.is_empty()).then_some(Reach { name: Some(name), lines, ran })
        };
        Some(outline.functions.iter().zip(ran).filter_map(reach).collect())
    }

    /// For a file that no runtime loaded: whether its text may have run by some other way.
    fn may_run_unseen(&self, file: &str, language: Language) -> bool {
        let path = Path::new(file);
        let is_read = self.traced_runs.values().any(|it| it.opened.contains(path));
        let mut builds = self.built.builds.sides.head.iter().map(|it| &it.footprint);
        let is_built = builds.any(|it| it.is_unwatched || it.own.get(path) > Some(&Use::LookedAt));
        let has_extensions = self.traced_runs.values().any(|it| !it.programs.is_empty());
        let added = |file: &str| -> BTreeSet<&str> {
            let lines = self.change.hunks[file].iter().flat_map(|hunk| hunk.code.head.lines());
            lines.map(str::trim).filter(|line| line.len() > 12).collect()
        };
        // A bundle that is committed with its sources.
        let is_bundled = |other: &String| {
            let is_minified = || added(other).iter().any(|line| line.len() > 1000);
            self.covered(other).is_some()
                && (is_minified() || !added(other).is_disjoint(&added(file)))
        };
        is_read
            || match language {
                Language::Python => is_built && has_extensions,
                Language::JavaScript => self.change.hunks.keys().any(is_bundled),
            }
    }
}
