//! Keeps what a commit's build made, so that the next run need not build it.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Workspace;
use crate::diagnostic::{Context, Result};
use crate::model::Side;
use crate::sys::{files, host};

/// These differ from one job or terminal to the next, and no compiler reads them.
const INCIDENTAL: [&str; 24] = [
    "GITHUB_",
    "GITEA_",
    "GITLAB_",
    "RUNNER_",
    "CI_",
    "PERFGATE",
    "SSH_",
    "XDG_SESSION_",
    "TERM",
    "TMUX",
    "WINDOWID",
    "VSCODE_",
    "DBUS_",
    "SHLVL",
    "COLUMNS",
    "LINES",
    "HOSTNAME",
    "INVOCATION_ID",
    "JOURNAL_STREAM",
    "SYSTEMD_",
    "MEMORY_PRESSURE_",
    "NO_COLOR",
    "CLICOLOR",
    "KEY",
];
/// What package managers change when they install a header or a library.
const SYSTEM: [&str; 8] = [
    "/var/lib/dpkg/status",
    "/var/lib/rpm",
    "/lib/apk/db/installed",
    "/var/lib/pacman/local",
    "/usr/local/include",
    "/usr/local/lib",
    "/etc/alternatives",
    "/etc/os-release",
];
const MOST_STAMPS: usize = 5000;

/// Every file that a side has before its build, whether git knows it or not.
pub type Sources = BTreeMap<PathBuf, Source>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Source {
    pub content: String,
    pub modified: SystemTime,
}

impl Source {
    pub(super) fn date(&self, path: &Path) -> Result<()> {
        if path.is_symlink() { Ok(()) } else { files::set_modified(path, self.modified) }
    }
}

#[derive(Serialize, Deserialize)]
struct Note<T> {
    built: T,
    /// The sources that the build left alone.
    kept: Sources,
    removed: Vec<PathBuf>,
}

fn entries(root: &Path) -> Result<Vec<(PathBuf, Metadata)>> {
    let is_compilers_own = |path: &Path| {
        path.ends_with("incremental") && root.join(path).with_file_name(".fingerprint").exists()
    };
    files::walk(root, |path| !path.ends_with(".git") && !is_compilers_own(path))
}

impl Workspace {
    pub fn sources(&self, side: Side) -> Result<Sources> {
        let root = self.root_of(side);
        let describe = |(path, metadata): (PathBuf, Metadata)| {
            let full = root.join(&path);
            // Not git's id, since filters and `prepare` can change a file that it knows.
            let content = if metadata.is_symlink() {
                format!("{:?}", full.read_link().ok())
            } else {
                format!("{} {}", files::digest_of(&full)?, files::is_executable(&full))
            };
            Ok((path, Source { content, modified: metadata.modified().cannot("read", &full)? }))
        };
        entries(&root)?
            .into_iter()
            .filter(|(_, metadata)| metadata.is_file() || metadata.is_symlink())
            .map(describe)
            .collect()
    }

    /// Stands for all that the shown side's build depends on. `recipe` is its commands and settings.
    pub fn build_key(&self, side: Side, sources: &Sources, recipe: &str) -> String {
        let mut env = self.build_environment();
        env.retain(|name, _| {
            name != "_"
                && !INCIDENTAL
                    .iter()
                    .any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
        });
        let settings = env
            .iter()
            .filter(|(name, _)| is_about_building(&name.to_string_lossy()))
            .map(|(_, value)| value.to_string_lossy());
        let text = settings.chain([recipe.into()]).collect::<Vec<_>>().join(" ");
        let cargo_home = std::env::var_os("CARGO_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".cargo")));
        let outside = named_paths(&text)
            .chain(SYSTEM.map(PathBuf::from))
            .chain(cargo_home.map(|home| home.join("config.toml")));
        let stamps: Vec<String> = outside
            .filter(|path| !path.starts_with(self.slot.keeping("")))
            .map(|path| stamp(&path))
            .collect();
        let history = ["HEAD", "packed-refs"]
            .map(|name| std::fs::read_to_string(self.live_root().join(".git").join(name)).ok());
        let contents: Vec<(&PathBuf, &String)> =
            sources.iter().map(|(path, source)| (path, &source.content)).collect();
        let machine = (host::own_identity(), host::processor(), self.toolchains(side), stamps);
        format!("build {:?}", (self.live_project(), recipe, env, machine, history, contents))
    }

    /// Makes the shown side as an earlier build left it, and gives what that build returned.
    pub fn restore_build<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let root = self.live_root();
        let Some(note) = self
            .store
            .as_ref()
            .map(|store| store.restore::<Note<T>>(key, &root))
            .transpose()?
            .flatten()
        else {
            return Ok(None);
        };
        note.removed.iter().try_for_each(|path| files::remove(&root.join(path)))?;
        // A benchmark that asks `make` first must find nothing to do.
        note.kept.iter().try_for_each(|(path, source)| source.date(&root.join(path)))?;
        Ok(Some(note.built))
    }

    pub fn save_build(
        &self,
        key: &str,
        mut sources: Sources,
        built: &impl Serialize,
    ) -> Result<()> {
        let (root, Some(store)) = (self.live_root(), &self.store) else { return Ok(()) };
        let (mut made, mut kept) = (Vec::new(), Sources::new());
        for (path, metadata) in entries(&root)? {
            let is_same = |source: &Source| {
                metadata.modified().ok() == Some(source.modified)
                    && source
                        .content
                        .ends_with(&files::is_executable(&root.join(&path)).to_string())
            };
            match sources.remove(&path).filter(is_same) {
                Some(source) => drop(kept.insert(path, source)),
                None => made.push(path),
            }
        }
        store.save(
            key,
            &Note { built, kept, removed: sources.into_keys().collect() },
            &root,
            &made,
        );
        Ok(())
    }
}

fn is_about_building(name: &str) -> bool {
    ["PATH", "FLAGS", "WRAPPER", "LINKER", "_INCLUDE_DIR", "_LIB_DIR", "_ROOT"]
        .iter()
        .any(|ending| name.ends_with(ending))
        || ["CC", "CXX", "LD", "AR", "RUSTC"].contains(&name)
}

/// The absolute paths in commands and flags, except those that output is sent to.
fn named_paths(text: &str) -> impl Iterator<Item = PathBuf> {
    let read = text.split('>').enumerate().map(|(index, piece)| {
        if index == 0 {
            piece
        } else {
            piece.trim_start().split_once(' ').map_or("", |(_, rest)| rest)
        }
    });
    let words = read
        .flat_map(|piece| piece.split(|c: char| c.is_whitespace() || ":;,='\"\\()<|&".contains(c)));
    let paths =
        words.map(
            |word| if word.starts_with('-') { &word[word.find('/').unwrap_or(0)..] } else { word },
        );
    paths
        .filter(|word| {
            word.starts_with('/')
                && word.len() > 1
                && !["/dev", "/proc", "/sys"].iter().any(|skipped| word.starts_with(skipped))
        })
        .map(PathBuf::from)
}

/// Stands for a file, or for the first files under a folder.
fn stamp(path: &Path) -> String {
    let found = walkdir::WalkDir::new(path)
        .max_depth(3)
        .sort_by_file_name()
        .into_iter()
        .flatten()
        .take(MOST_STAMPS);
    let described = found.filter_map(|entry| {
        let metadata = entry.path().metadata().ok().filter(Metadata::is_file)?;
        let most_read = if entry.depth() == 0 { 16 << 20 } else { 4 << 10 };
        Some((files::stamp(entry.path(), &metadata, most_read), entry.into_path()))
    });
    files::digest(format!("{:?}", described.collect::<Vec<_>>()))
}
