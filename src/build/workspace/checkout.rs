//! Makes a real checkout that borrows the user's objects and never writes to their repository.
//!
//! The files are written by the user's own git configuration, so filters, LFS, credentials and
//! partial clones work as they do for the user. The new `.git` gets none of that configuration,
//! because builds can read it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::submodule;
use crate::diagnostic::Result;
use crate::model::{Caveat, CaveatKind};
use crate::sys::git::{self, Repository};
use crate::sys::process::Process;
use crate::sys::{disk, files};

/// What a side is made from.
#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    Commit(&'a str),
    /// With uncommitted and untracked files, except those at some paths.
    WorkingTree {
        without: &'a [PathBuf],
    },
}

#[derive(Clone, Debug, Default)]
pub struct Checkout {
    /// It differs from its commit.
    pub dirty: bool,
    /// The mode and blob id of every file, those in submodules too.
    pub files: BTreeMap<PathBuf, String>,
    /// Those of the files that git has not been told about.
    pub untracked: BTreeSet<PathBuf>,
    /// The root, and each submodule's folder.
    pub repositories: BTreeSet<PathBuf>,
    pub caveats: Vec<Caveat>,
}

const SUBMODULE_MODE: &str = "160000";

pub fn create(origin: &Repository, source: Source<'_>, target: &Path) -> Result<Checkout> {
    let commit = match source {
        Source::Commit(commit) => commit.to_owned(),
        Source::WorkingTree { .. } => origin.head()?,
    };
    borrow_history(origin, &commit, target)?;
    let writer = Writer { origin, target, lfs: lfs_settings(origin) };
    let committed = origin.id_of(&format!("{commit}^{{tree}}"))?;
    let tree = match source {
        Source::Commit(_) => committed.clone(),
        Source::WorkingTree { without } => writer.snapshot(without)?,
    };
    let git =
        writer.git(target).args(["-c", "core.sparseCheckout=false", "-c", "checkout.workers=0"]);
    git.args(["read-tree", "--reset", "-u", "--no-recurse-submodules", &tree]).read().map_err(
        |problem| disk::blame_if_short_of(writer.unwritten_bytes(&tree), target, problem),
    )?;

    let mut checkout = Checkout {
        dirty: tree != committed,
        repositories: [PathBuf::new()].into(),
        ..Checkout::default()
    };
    for (path, blob) in listing(target, &[])? {
        match blob.split_once(' ') {
            Some((SUBMODULE_MODE, pinned)) => {
                let inner = create_submodule(origin, source, target, &path, pinned)?;
                checkout.dirty |= inner.dirty;
                checkout.caveats.extend(inner.caveats);
                let outer = |inner: &PathBuf| path.join(inner);
                checkout.untracked.extend(inner.untracked.iter().map(outer));
                checkout.repositories.insert(path.clone());
                checkout.repositories.extend(inner.repositories.iter().map(outer));
                checkout.files.extend(inner.files.into_iter().map(|(it, blob)| (outer(&it), blob)));
            }
            _ => drop(checkout.files.insert(path, blob)),
        }
    }
    if tree != committed {
        let others =
            origin.git(["ls-files", "--others", "--exclude-standard", "-z"]).read_bytes()?;
        let others = git::records(&others).map(git::path_from);
        checkout.untracked.extend(others.filter(|path| checkout.files.contains_key(path)));
    }
    checkout.caveats.extend(missing_lfs(&checkout, target));
    Ok(checkout)
}

/// From the user's copy if there is one, and from its URL otherwise.
fn create_submodule(
    parent: &Repository,
    source: Source<'_>,
    parent_target: &Path,
    path: &Path,
    pinned: &str,
) -> Result<Checkout> {
    let target = parent_target.join(path);
    match (submodule::users_copy(parent, path), source) {
        (Some(origin), Source::WorkingTree { .. }) => return create(&origin, source, &target),
        (Some(origin), _) if origin.obtain(pinned).is_ok() => {
            return create(&origin, Source::Commit(pinned), &target);
        }
        _ => {}
    }
    let mut checkout = Checkout::default();
    match submodule::download(parent, parent_target, path)
        .and_then(|()| listing(&target, &["--recurse-submodules"]))
    {
        Ok(files) => checkout.files.extend(files),
        // Many projects have optional submodules. A build that needs this one fails by itself.
        Err(problem) => {
            parent.deadline.check()?;
            checkout.caveats.push(submodule::missing(path, &problem));
        }
    }
    Ok(checkout)
}

/// Each path in the index, with its mode and object id.
fn listing(checkout: &Path, flags: &[&str]) -> Result<Vec<(PathBuf, String)>> {
    let output =
        git::command(checkout).args(["ls-files", "--stage", "-z"]).args(flags).read_bytes()?;
    let entry = |record: &[u8]| {
        let (entry, path) = record.split_at(memchr::memchr(b'\t', record)?);
        let blob = String::from_utf8_lossy(entry).trim_end_matches(" 0").to_owned();
        Some((git::path_from(&path[1..]), blob))
    };
    Ok(git::records(&output).filter_map(entry).collect())
}

/// Enough of a repository for a build that runs `git describe` or `git log`.
fn borrow_history(origin: &Repository, commit: &str, target: &Path) -> Result<()> {
    let format = if commit.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
    files::create_folder(target)?;
    git::command(target)
        .var("GIT_DEFAULT_REF_FORMAT", "files")
        .args(["init", "--quiet", "--template=", format])
        .read()?;
    let git_dir = target.join(".git");
    let objects = origin.common_dir.join("objects").into_os_string();
    files::write(&git_dir.join("objects/info/alternates"), objects.as_encoded_bytes())?;
    files::write(&git_dir.join("HEAD"), format!("{commit}\n"))?;
    let tags = origin.git(["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"]);
    files::write(&git_dir.join("packed-refs"), tags.read_bytes()?)?;
    let shallow = origin.common_dir.join("shallow");
    if shallow.exists() { files::copy_entry(&shallow, &git_dir.join("shallow")) } else { Ok(()) }
}

/// Turns LFS on where it is installed but was never set up.
fn lfs_settings(origin: &Repository) -> Vec<&'static str> {
    if files::find_program("git-lfs").is_none()
        || origin.setting("filter.lfs.process").is_some_and(|filter| !filter.contains("--skip"))
    {
        return Vec::new();
    }
    git::with_settings(&["filter.lfs.process=git-lfs filter-process", "filter.lfs.required=true"])
}

fn missing_lfs(checkout: &Checkout, target: &Path) -> Option<Caveat> {
    let attributes = checkout.files.keys().filter(|path| path.ends_with(".gitattributes"));
    let mut texts = attributes.filter_map(|path| std::fs::read_to_string(target.join(path)).ok());
    let used = texts.any(|text| text.contains("filter=lfs"));
    (used && files::find_program("git-lfs").is_none()).then(|| {
        Caveat::new(CaveatKind::LfsMissing, "this repository uses Git LFS, which is not installed, so benchmarks may read pointer files").remedy("run `sudo apt-get install git-lfs`")
    })
}

/// Runs the user's git against the new checkout's index and object folder.
struct Writer<'a> {
    origin: &'a Repository,
    target: &'a Path,
    lfs: Vec<&'static str>,
}

impl Writer<'_> {
    /// Git removes a file that it could not finish, so the disk does not look full afterwards.
    fn unwritten_bytes(&self, tree: &str) -> u64 {
        let git = self.git(self.target).var("GIT_NO_LAZY_FETCH", "1");
        let listed = git.args(["ls-tree", "-r", "-l", "-z", tree]).read_bytes().unwrap_or_default();
        let size = |record: &[u8]| {
            let (entry, path) = record.split_at(memchr::memchr(b'\t', record)?);
            let is_missing = !self.target.join(git::path_from(&path[1..])).exists();
            str::from_utf8(entry)
                .ok()?
                .rsplit(' ')
                .next()?
                .parse::<u64>()
                .ok()
                .filter(|_| is_missing)
        };
        git::records(&listed).filter_map(size).sum()
    }

    fn index(&self) -> PathBuf {
        self.target.join(".git/index")
    }

    fn git(&self, work_tree: &Path) -> Process {
        let settings = [
            "core.splitIndex=false",
            "core.untrackedCache=false",
            "index.sparse=false",
            "core.safecrlf=false",
        ];
        let git = self.origin.git_in(work_tree).args(git::with_settings(&settings)).args(&self.lfs);
        git.var("GIT_INDEX_FILE", self.index())
            .var("GIT_OBJECT_DIRECTORY", self.target.join(".git/objects"))
    }

    /// Stores the working tree, untracked files included, and returns its tree id.
    fn snapshot(&self, without: &[PathBuf]) -> Result<String> {
        let (root, users_index) = (&self.origin.root, self.origin.git_dir.join("index"));
        if users_index.exists() {
            // With its time, by which git knows which entries it may trust.
            files::copy_entry(&users_index, &self.index())?;
        }
        self.notice_hidden_edits()?;
        let sparse =
            self.origin.setting("core.sparseCheckout").is_some_and(|value| value == "true");
        if sparse {
            git::version_from((2, 34)).map_err(|problem| problem.during("in a sparse checkout"))?;
        }
        // git refuses to be told to leave out what it already ignores.
        let without: Vec<PathBuf> =
            without.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let inside = without
            .iter()
            .filter_map(|path| path.strip_prefix(root).ok())
            .filter(|path| !path.as_os_str().is_empty());
        let seen = inside.filter(|path| {
            self.origin.git(["check-ignore", "--quiet", "--"]).args([path]).read().is_err()
        });
        let excluded = seen.map(|path| format!(":(exclude,literal){}", path.display()));
        let add = self.git(root).args(["add", "--all"]).args(sparse.then_some("--sparse"));
        add.args(["--", "."]).args(excluded).read()?;
        let tree = self.git(root).args(["write-tree", "--missing-ok"]).read()?;
        files::remove(&self.index())?;
        Ok(tree)
    }

    /// `assume-unchanged` and `skip-worktree` hide edits from git, but not from a build.
    fn notice_hidden_edits(&self) -> Result<()> {
        let root = &self.origin.root;
        let entries = self.git(root).args(["ls-files", "-v", "-z"]).read_bytes()?;
        let flagged = git::records(&entries)
            .filter(|record| !matches!(record[0], b'H' | b'M'))
            .filter_map(|record| record.get(2..));
        let present = flagged.map(git::path_from).filter(|path| root.join(path).exists());
        for paths in Vec::from_iter(present).chunks(500) {
            for flag in ["--no-assume-unchanged", "--no-skip-worktree"] {
                self.git(root).args(["update-index", flag, "--"]).args(paths).read()?;
            }
        }
        Ok(())
    }
}
