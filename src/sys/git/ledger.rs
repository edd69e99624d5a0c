//! A ref that holds files, which are added but never changed. Two copies therefore always merge,
//! and since git moves a ref last and at once, a write that is cut short leaves it as it was.

use std::fs::File;
use std::io::Write;
use std::panic::resume_unwind;
use std::thread::ScopedJoinHandle;
use std::time::Duration;

use super::{Remote, Repository, records};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::sys::process::Process;
use crate::sys::{descendants, host};

/// Git holds a ref's lock for a moment. One that stays this long was left by a kill.
const STALE_LOCK: Duration = Duration::from_secs(2);
/// Fewer objects are not worth another git process.
const SMALLEST_BATCH: usize = 100;

pub struct Ledger {
    repository: Repository,
    pub reference: String,
}

pub struct Entry {
    pub path: String,
    pub object: String,
}

impl Ledger {
    pub fn new(repository: &Repository, reference: String) -> Self {
        Self { repository: repository.clone(), reference }
    }

    pub fn tip(&self) -> Option<String> {
        self.repository.id_of(&self.reference).ok()
    }

    /// Every file under `folder`.
    pub fn list(&self, tip: &str, folder: &str) -> Result<Vec<Entry>> {
        let listing =
            self.repository.git(["ls-tree", "-r", "-z", tip, "--", folder]).read_bytes()?;
        let entry = |record: &[u8]| {
            let record = String::from_utf8_lossy(record);
            let (about, path) = record.split_once('\t')?;
            Some(Entry { path: path.into(), object: about.rsplit(' ').next()?.into() })
        };
        Ok(records(&listing).filter_map(entry).collect())
    }

    /// What `parse` makes of each object, in order. One that is missing or corrupt is `None`.
    pub fn read<T: Send>(
        &self,
        objects: &[String],
        parse: impl Fn(Option<&[u8]>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let batches = objects.chunks(objects.len().div_ceil(host::cores()).max(SMALLEST_BATCH));
        let parts: Result<Vec<Vec<T>>> = std::thread::scope(|scope| {
            let readers: Vec<_> =
                batches.map(|batch| scope.spawn(|| self.read_batch(batch, &parse))).collect();
            let join = |reader: ScopedJoinHandle<'_, _>| {
                reader.join().unwrap_or_else(|it| resume_unwind(it))
            };
            readers.into_iter().map(join).collect()
        });
        Ok(parts?.into_iter().flatten().collect())
    }

    fn read_batch<T>(
        &self,
        objects: &[String],
        parse: &impl Fn(Option<&[u8]>) -> T,
    ) -> Result<Vec<T>> {
        let requests: String = objects.iter().map(|object| format!("{object}\n")).collect();
        let batch = self.repository.git(["cat-file", "--batch", "--buffer"]);
        let output = with_input(batch, requests.as_bytes())?;
        descendants::ensure_not_interrupted()?;
        match output.as_deref().ok().and_then(|output| contents(output, objects.len())) {
            Some(contents) => Ok(contents.into_iter().map(parse).collect()),
            None if objects.len() <= 1 => Ok(objects.iter().map(|_| parse(None)).collect()),
            // Git stops at a corrupt object, so the others are asked for without it.
            None => {
                let (first, second) = objects.split_at(objects.len() / 2);
                let mut all = self.read_batch(first, parse)?;
                all.extend(self.read_batch(second, parse)?);
                Ok(all)
            }
        }
    }

    /// Paths must need no quoting.
    pub fn add(&self, message: &str, files: &[(String, Vec<u8>)]) -> Result<()> {
        let _lock = self.lock()?;
        let mut changes = Vec::new();
        for (path, content) in files {
            changes.extend(format!("M 100644 inline {path}\ndata {}\n", content.len()).bytes());
            changes.extend(content);
            changes.push(b'\n');
        }
        self.commit(message, self.tip().as_slice(), &changes)
    }

    /// Takes in the files of another copy, whose tip becomes an ancestor of this one's.
    pub fn absorb(&self, theirs: &str) -> Result<()> {
        let _lock = self.lock()?;
        match self.tip() {
            Some(ours) if self.repository.contains(&ours, theirs) => Ok(()),
            Some(ours) if !self.repository.contains(theirs, &ours) => {
                let compare = ["diff-tree", "-r", "--no-renames", "--diff-filter=A", theirs, &ours];
                let only_ours = self.repository.git(compare).read()?;
                let addition = |line: &str| {
                    let (about, path) = line.split_once('\t')?;
                    let fields: Vec<&str> = about.split(' ').collect();
                    Some(format!("M {} {} {path}\n", fields.get(1)?, fields.get(3)?))
                };
                let changes: String = only_ours.lines().filter_map(addition).collect();
                self.commit("Merge", &[theirs.to_owned(), ours], changes.as_bytes())
            }
            ours => {
                let update = ["update-ref", &self.reference, theirs, &ours.unwrap_or_default()];
                self.written(self.repository.git(update).read_bytes())
            }
        }
    }

    /// Fetches the remote's copy and gives its tip, if it has one. No ref changes.
    pub fn download(&self, remote: &Remote) -> Result<Option<String>> {
        let failed = |problem: Diagnostic| {
            problem
                .during(format_args!("cannot fetch `{}` from `{}`", self.reference, remote.name))
                .help("check that `git fetch` works with that remote")
        };
        let listing = self.contact(remote, &["ls-remote"]).args([&self.reference]).read();
        let listing = listing.map_err(failed)?;
        let mut refs = listing.lines().filter_map(|line| line.split_once('\t'));
        let tip = refs.find(|(_, name)| *name == self.reference).map(|(tip, _)| tip.to_owned());
        if tip.is_some() && tip != self.tip() {
            // A partial clone would otherwise fetch the files one at a time.
            let fetch = [&super::FETCH[..], &["--no-filter"]].concat();
            self.contact(remote, &fetch).args([&self.reference]).read().map_err(failed)?;
        }
        Ok(tip)
    }

    /// Never forced, so it fails if the remote has moved on.
    pub fn upload(&self, remote: &Remote) -> Result<()> {
        let push =
            ["push", "--quiet", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"];
        let pushed = self.contact(remote, &push).args([format!("{0}:{0}", self.reference)]).read();
        pushed.map(drop).map_err(|problem| {
            problem.during(format_args!("cannot push `{}` to `{}`", self.reference, remote.name))
        })
    }

    fn contact(&self, remote: &Remote, command: &[&str]) -> Process {
        // The token is read from the environment, since anyone can see a command line.
        const HELPER: &str =
            r#"!f() { echo username=x-access-token; echo "password=$PERFGATE_TOKEN"; }; f"#;
        let settings = remote.token_server.iter().flat_map(|server| {
            let server = server.trim_end_matches('/');
            [
                format!("http.{server}/.extraheader="),
                format!("credential.{server}.helper="),
                format!("credential.{server}.helper={HELPER}"),
            ]
        });
        let git = self.repository.git(settings.flat_map(|setting| ["-c".into(), setting]));
        git.args(command).args(["--", &remote.name])
    }

    fn commit(&self, message: &str, parents: &[String], changes: &[u8]) -> Result<()> {
        let mut header = format!(
            "commit {}\ncommitter perfgate <perfgate@localhost> now\ndata {}\n{message}\n",
            self.reference,
            message.len()
        );
        header
            .extend(["from", "merge"].iter().zip(parents).map(|(how, id)| format!("{how} {id}\n")));
        // A pack for each record would slow every later git command.
        let import = self.repository.git(["-c", "fastimport.unpackLimit=100000", "fast-import"]);
        let import = import.args(["--quiet", "--done", "--date-format=now"]);
        self.written(with_input(import, &[header.as_bytes(), changes, b"done\n"].concat())?)
    }

    fn written(&self, outcome: Result<Vec<u8>>) -> Result<()> {
        outcome.map(drop).map_err(|problem| {
            problem
                .during(format_args!("cannot write `{}`", self.reference))
                .or_help("check the repository's permissions and free space, and run `git fsck`")
        })
    }

    /// Keeps other perfgate processes out. Unlike git's own lock, it ends with its holder.
    fn lock(&self) -> Result<File> {
        let path = self.repository.common_dir.join("perfgate-writing");
        let lock = File::options().create(true).append(true).open(&path).cannot("create", &path)?;
        lock.lock().cannot("lock", &path)?;
        let left = self.repository.common_dir.join(format!("{}.lock", self.reference));
        if left.exists() {
            std::thread::sleep(STALE_LOCK);
            std::fs::remove_file(left).ok();
        }
        Ok(lock)
    }
}

/// The inner result is the process's own.
fn with_input(mut process: Process, input: &[u8]) -> Result<Result<Vec<u8>>> {
    let mut file = tempfile::NamedTempFile::new().context("cannot create a temporary file")?;
    file.write_all(input).cannot("write", file.path())?;
    process.stdin = Some(file.path().to_owned());
    Ok(process.read_bytes())
}

/// Splits what `cat-file --batch` printed.
fn contents(mut output: &[u8], count: usize) -> Option<Vec<Option<&[u8]>>> {
    let mut next = || {
        let (header, rest) = output.split_at(memchr::memchr(b'\n', output)? + 1);
        let size = str::from_utf8(header).ok()?.trim_end().rsplit(' ').next()?.parse::<usize>();
        let Ok(size) = size else {
            output = rest;
            return Some(None);
        };
        output = rest.get(size..)?.strip_prefix(b"\n")?;
        Some(Some(&rest[..size]))
    };
    (0..count).map(|_| next()).collect()
}
