//! Sorts the paths in a trace: the side's own, the user's, and the rest of the machine's.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::Workspace;
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::lang::installed::Packages;
use crate::lang::{file_kinds, is_derived_file};
use crate::model::{Builds, Footprint, ForeignFile, Place, Product, Side, Use};
use crate::sys::trace::Trace;
use crate::sys::trace::watcher::Watch;
use crate::sys::{elf, files};

/// They differ between runners, and say only how to reach the network.
const INCIDENTAL: [&str; 4] = ["/etc/hosts", "/etc/hostname", "/etc/resolv.conf", "/run/systemd"];

impl Workspace {
    /// For the commands of one build or `prepare` on the active side.
    pub fn watch(&self) -> Result<Watch> {
        let has_base = !self.checkouts.base.files.is_empty();
        let changed = if has_base { self.changed_paths() } else { Vec::new() };
        let followed = changed.into_iter().map(|path| self.live_root().join(path));
        Watch::start(self.slot.scratch().join("watch"), &followed.collect())
    }

    /// What the commands under `watch` did. Without one, nothing is known.
    pub fn footprint(
        &self,
        side: Side,
        watch: Option<Watch>,
        links: &[PathBuf],
    ) -> Result<Footprint> {
        let Some(trace) = watch.map(Watch::finish).transpose()?.flatten() else {
            return Ok(Footprint { is_unwatched: true, ..Footprint::default() });
        };
        if trace.is_hindered {
            return Err(
                Diagnostic::new("a build cannot be traced").kind(ErrorKind::UnwatchableBuild)
            );
        }
        let (live, mut footprint, mut outside) =
            (self.live_root(), Footprint::default(), Vec::new());
        for (path, &how) in &trace.paths {
            if let Ok(inner) = path.strip_prefix(&live) {
                if how == Use::Listed || self.checkouts[side].files.contains_key(inner) {
                    footprint.own.insert(inner.to_owned(), how);
                    if how == Use::LookedAt && file_kinds::is_reused_unread(inner) {
                        footprint.reused.insert(inner.to_owned());
                    }
                } else if self.checkouts[side.other()].files.contains_key(inner) {
                    footprint.own.insert(inner.to_owned(), Use::LookedAt);
                }
            } else if self.is_outside(path) && !trace.written.contains_key(path) {
                footprint.in_checkout.extend(self.in_users_checkout(path, how));
                outside.push((path.clone(), how));
            }
        }
        footprint.read_outside = outside.into_iter().collect();
        let mut packages = Packages::default();
        let shared =
            self.shared_files(side, &trace, links).filter(|it| !trace.written.contains_key(*it));
        footprint.packages = shared.filter_map(|path| packages.of(path)).collect();
        forget_logs(&mut footprint.read_outside, &trace);
        let made =
            trace.written.keys().filter(|path| files::is_executable(path) && elf::is_elf(path));
        footprint.programs =
            made.filter_map(|path| Some(path.strip_prefix(&live).ok()?.to_owned())).collect();
        for (path, sources) in self.left_outside(&trace) {
            let made_from =
                sources.iter().filter_map(|it| Some(it.strip_prefix(&live).ok()?.to_owned()));
            // A daemon's file may be gone by now.
            if let Ok(checksum) = files::checksum(path) {
                let product = Product { checksum, made_from: made_from.collect() };
                footprint.left_outside.insert(path.clone(), product);
            }
        }
        Ok(footprint)
    }

    /// The files that were read, and that are outside the side or came from `links`.
    fn shared_files<'a>(
        &'a self,
        side: Side,
        trace: &'a Trace,
        links: &'a [PathBuf],
    ) -> impl Iterator<Item = &'a PathBuf> {
        let live = self.live_root();
        let is_shared = move |path: &&PathBuf| match path.strip_prefix(&live) {
            Ok(inner) => {
                links.iter().any(|it| inner.starts_with(it))
                    && !self.checkouts[side].files.contains_key(inner)
            }
            Err(_) => self.is_outside(path),
        };
        let read = trace
            .paths
            .iter()
            .filter(|(path, how)| **how > Use::LookedAt || file_kinds::is_run_unread(path));
        read.map(|(path, _)| path).filter(is_shared).filter(|path| path.is_file())
    }

    /// The files that were written outside the sides and are still there, each with its sources.
    pub fn left_outside<'a>(
        &'a self,
        trace: &'a Trace,
    ) -> impl Iterator<Item = (&'a PathBuf, &'a BTreeSet<PathBuf>)> {
        let is_file =
            |path: &Path| path.symlink_metadata().is_ok_and(|metadata| metadata.is_file());
        trace.written.iter().filter(move |(path, _)| self.is_outside(path) && is_file(path))
    }

    /// Neither a side's, nor perfgate's, nor the history that both sides borrow.
    fn is_outside(&self, path: &Path) -> bool {
        let others = [self.slot.root(), &self.repository.git_dir, &self.repository.common_dir];
        let mut others = others.into_iter().chain(INCIDENTAL.map(Path::new));
        !others.any(|folder| path.starts_with(folder)) && !files::is_kernels(path)
    }

    /// An installed package or a package manager's home there is like any other on the machine.
    fn in_users_checkout(&self, path: &Path, how: Use) -> Option<ForeignFile> {
        let path = files::normalize(path);
        let inner = path.strip_prefix(&self.repository.root).ok()?;
        let is_tracked =
            Side::BOTH.iter().any(|&side| self.checkouts[side].files.contains_key(inner));
        let is_installed =
            || self.is_tool_folder(&path) || (!is_code(&path, how) && Packages::is_managed(&path));
        let is_users = is_tracked || (how > Use::LookedAt && !is_installed());
        let place = Place::Checkout { inner: inner.to_owned(), is_tracked };
        (is_users && path.is_file()).then(|| ForeignFile {
            is_code: is_code(&path, how),
            path,
            place,
        })
    }
}

/// A folder that a build lists and adds to, but reads nothing from, holds logs such as npm's. It is
/// different after every build, and shapes none.
fn forget_logs(read: &mut BTreeMap<PathBuf, Use>, trace: &Trace) {
    let is_for_logs = |folder: &&Path| {
        let mut inside = read.iter().filter(|(path, _)| path.starts_with(folder) && path != folder);
        read.get(*folder) == Some(&Use::Listed) && inside.all(|(_, how)| *how == Use::LookedAt)
    };
    let added_to: BTreeSet<&Path> = trace.written.keys().filter_map(|it| it.parent()).collect();
    let folders: Vec<&Path> = added_to.into_iter().filter(is_for_logs).collect();
    read.retain(|path, _| !folders.iter().any(|it| path == it || path.parent() == Some(it)));
}

pub fn is_code(path: &Path, how: Use) -> bool {
    how == Use::Executed
        || (how == Use::Opened && path.to_string_lossy().contains(".so") && elf::is_elf(path))
}

/// Tells which of the files that a run uses may belong to one side.
pub struct Outside<'a> {
    workspace: &'a Workspace,
    builds: &'a Builds,
    /// When the first build began.
    since: SystemTime,
    /// What earlier runs left outside their side.
    left_by_runs: BTreeMap<PathBuf, BTreeSet<Side>>,
}

impl<'a> Outside<'a> {
    pub fn new(workspace: &'a Workspace, builds: &'a Builds, since: SystemTime) -> Self {
        Self { workspace, builds, since, left_by_runs: BTreeMap::new() }
    }

    /// For the whole of one run. Gives the files that it used, and notes those that it left.
    pub fn used_in(&mut self, side: Side, trace: &Trace) -> Vec<ForeignFile> {
        let is_others = |path: &PathBuf, how: Use| {
            self.left_by_runs.get(path).is_some_and(|sides| sides.contains(&side.other()))
                && (how > Use::LookedAt || !trace.written.contains_key(path))
                && !trace.replaced.contains(path)
                // A lock, or a log that nothing reads.
                && !(trace.written.contains_key(path) && path.metadata().is_ok_and(|it| it.len() == 0))
        };
        let describe = |(path, &how): (&PathBuf, &Use)| {
            let left =
                || ForeignFile { path: path.clone(), is_code: false, place: Place::RunOutput };
            let foreign =
                if trace.written.contains_key(path) { None } else { self.describe(path, how) };
            foreign.or_else(|| is_others(path, how).then(left))
        };
        let used = trace.paths.iter().filter_map(describe).collect();
        for (path, _) in self.workspace.left_outside(trace) {
            self.left_by_runs.entry(path.clone()).or_default().insert(side);
        }
        used
    }

    /// The moved packages that a run of `side` loaded, and of which the other side gets the same copy.
    pub fn shared_packages(&self, side: Side, trace: &Trace) -> BTreeSet<String> {
        let (workspace, builds, mut packages) = (self.workspace, self.builds, Packages::default());
        let (mut same, mut different) = (BTreeSet::new(), BTreeSet::new());
        if builds.moved_packages.is_empty() {
            return same;
        }
        let left_by =
            |side: Side, path| builds.sides[side].as_ref()?.footprint.left_outside.get(path);
        // One side may have compiled a module that the other has yet to.
        for path in
            workspace.shared_files(side, trace, &builds.links).filter(|it| !is_derived_file(it))
        {
            let inner = path.strip_prefix(workspace.live_root()).ok();
            let by_hand = inner.or(left_by(Side::Head, path).and(path.file_name().map(Path::new)));
            let names = match by_hand {
                Some(own) if !Packages::is_managed(path) => Packages::guesses(own).collect(),
                _ => Vec::from_iter(packages.of(path)),
            };
            // A build may have installed its own over what was linked.
            let is_own = inner.is_some_and(|inner| workspace.differs(inner));
            if is_own { &mut different } else { &mut same }.extend(names);
        }
        &same - &different
    }

    pub fn describe(&self, path: &Path, how: Use) -> Option<ForeignFile> {
        if self.builds.built_at.as_ref().is_some_and(|root| path.starts_with(root)) {
            return Some(ForeignFile {
                path: path.to_owned(),
                is_code: false,
                place: Place::FormerRoot,
            });
        }
        if how == Use::LookedAt || !self.workspace.is_outside(path) {
            return None;
        }
        let mut built = Side::BOTH.iter().filter_map(|&side| self.builds.sides[side].as_ref());
        let is_output = built.any(|it| it.footprint.left_outside.contains_key(path));
        let is_recent = || {
            let changed =
                |it: std::fs::Metadata| Duration::new(it.ctime() as u64, it.ctime_nsec() as u32);
            path.metadata().is_ok_and(|it| SystemTime::UNIX_EPOCH + changed(it) >= self.since)
        };
        let place = if is_output {
            Place::BuildOutput { checksum: files::checksum(path).ok() }
        } else if let Some(users) = self.workspace.in_users_checkout(path, how) {
            return Some(users);
        } else if is_code(path, how) && is_recent() && !self.is_accounted_for(path) {
            Place::WrittenUnseen
        } else {
            return None;
        };
        Some(ForeignFile { path: path.to_owned(), is_code: is_code(path, how), place })
    }

    /// For a file or folder of the user's that the change touches.
    pub fn describe_argument(&self, path: &Path) -> Option<ForeignFile> {
        let inner = path.strip_prefix(&self.workspace.repository.root).ok()?;
        let changed = self.builds.changed.keys().find(|changed| changed.starts_with(inner))?;
        let place = Place::Checkout { inner: changed.clone(), is_tracked: true };
        Some(ForeignFile { path: path.to_owned(), is_code: false, place })
    }

    /// A link is judged by where it leads. A fetched toolchain, or what a run made, is no side's code.
    fn is_accounted_for(&self, path: &Path) -> bool {
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        real != path
            || path.iter().any(|part| part == ".rustup")
            || self.left_by_runs.contains_key(path)
    }
}
