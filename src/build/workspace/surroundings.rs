//! What a build took from outside its side, so that a later run can tell whether that still holds.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::model::{Footprint, Use};
use crate::sys::files;
use crate::sys::process::Environment;

/// These differ from one job or terminal to the next. One that ends in `_` stands for a family.
const INCIDENTAL: [&str; 27] = [
    "GITHUB_",
    "GITEA_",
    "GITLAB_",
    "RUNNER_",
    "CI_",
    "PERFGATE",
    "PERFGATE_",
    "SSH_",
    "XDG_SESSION_",
    "TERM",
    "TERM_",
    "TMUX",
    "TMUX_",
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
    "CLICOLOR_FORCE",
];
/// A larger file is too slow to read, so its length and date stand for it.
const MOST_BYTES_READ: u64 = 256 << 20;

/// The variables that shape every build, and those that shape only one which names them.
pub fn split_variables(mut env: Environment) -> (Environment, BTreeMap<String, String>) {
    env.remove(std::ffi::OsStr::new("_"));
    let is_incidental = |name: &str| {
        INCIDENTAL.iter().any(|it| name == *it || (it.ends_with('_') && name.starts_with(it)))
    };
    let (incidental, lasting): (Environment, Environment) =
        env.into_iter().partition(|(name, _)| is_incidental(&name.to_string_lossy()));
    let digested = incidental.into_iter().map(|(name, value)| {
        (name.to_string_lossy().into_owned(), files::digest(value.as_encoded_bytes()))
    });
    (lasting, digested.collect())
}

#[derive(Serialize, Deserialize)]
pub struct Surroundings {
    files: BTreeMap<PathBuf, Stamp>,
    /// A digest of each incidental one.
    variables: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
struct Stamp {
    content: String,
    /// While this holds, the content need not be read again.
    inode: Option<(u64, i64, i64)>,
}

impl Surroundings {
    pub fn of(footprint: &Footprint, env: Environment) -> Self {
        let stamp = |(path, &how): (&PathBuf, &Use)| {
            (path.clone(), Stamp { inode: inode(path), content: content(path, how) })
        };
        Self {
            files: footprint.read_outside.iter().map(stamp).collect(),
            variables: split_variables(env).1,
        }
    }

    /// `root` is the side's, and `recipe` its commands.
    pub fn still_hold(
        &self,
        footprint: &Footprint,
        env: Environment,
        root: &Path,
        recipe: &str,
    ) -> bool {
        let is_same = |(path, &how): (&PathBuf, &Use)| {
            self.files.get(path).is_some_and(|stamp| {
                (stamp.inode.is_some() && stamp.inode == inode(path))
                    || stamp.content == content(path, how)
            })
        };
        let now = split_variables(env).1;
        let names = now.keys().chain(self.variables.keys());
        let moved: Vec<&String> =
            names.filter(|name| now.get(*name) != self.variables.get(*name)).collect();
        // No trace shows which variables are read, so one counts if anything that was read names it.
        let names_one = |text: &[u8]| moved.iter().any(|name| has_word(text, name));
        let mut read = footprint.own.iter().filter(|(_, how)| **how > Use::LookedAt);
        let is_named = !moved.is_empty()
            && (names_one(recipe.as_bytes())
                || read.any(|(path, _)| {
                    std::fs::read(root.join(path)).is_ok_and(|text| names_one(&text))
                }));
        !is_named && footprint.read_outside.iter().all(is_same)
    }
}

fn has_word(text: &[u8], word: &str) -> bool {
    let is_in_word = |at: Option<usize>| {
        at.and_then(|at| text.get(at))
            .is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
    };
    memchr::memmem::find_iter(text, word)
        .any(|at| !is_in_word(at.checked_sub(1)) && !is_in_word(Some(at + word.len())))
}

fn inode(path: &Path) -> Option<(u64, i64, i64)> {
    path.metadata().ok().map(|it| (it.ino(), it.ctime(), it.ctime_nsec()))
}

/// Leaves dates out, since installers date files anew on every runner.
fn content(path: &Path, how: Use) -> String {
    match path.metadata() {
        Err(error) => error.kind().to_string(),
        Ok(metadata) if metadata.is_file() && metadata.len() <= MOST_BYTES_READ => {
            files::digest_of_value((metadata.len(), metadata.mode(), files::checksum(path).ok()))
        }
        Ok(metadata) if metadata.is_file() => files::stamp(path, &metadata, 0),
        Ok(_) if how == Use::Listed => files::digest_of_value(BTreeSet::from_iter(
            files::entries(path).map(|it| it.file_name()),
        )),
        Ok(metadata) => format!("{:o}", metadata.mode() & libc::S_IFMT),
    }
}
