//! From `--baseline REF` to the merge base, fetching what a CI checkout lacks.

use std::time::Duration;

use super::Repository;
use crate::diagnostic::{Diagnostic, Result, nearest, quoted};
use crate::sys::process::Process;

/// The last one is git's own spelling of "everything".
pub(super) const DEPTHS: [u32; 4] = [32, 256, 4096, i32::MAX as u32];
/// For a question to a remote that can go unanswered.
pub const PATIENCE: Duration = Duration::from_secs(10);

impl Repository {
    /// The first remote's, as the clone noted it or as the remote tells it, or else a usual name.
    pub fn default_branch(&self) -> Option<String> {
        let of_remote = |remote: &String| {
            let folder = format!("refs/remotes/{remote}/");
            let noted = self.branch_behind(&format!("{folder}HEAD"), &folder);
            // It goes on naming a branch that has since been renamed.
            let noted = noted.filter(|name| self.commit(&format!("{folder}{name}")).is_some());
            noted.or_else(|| {
                let ask = self.git(["ls-remote", "--symref", "--", remote, "HEAD"]);
                let told = Process { timeout: PATIENCE, ..ask }.read().ok()?;
                Some(told.strip_prefix("ref: refs/heads/")?.split_once('\t')?.0.to_owned())
            })
        };
        let remotes = self.remotes();
        remotes.first().and_then(of_remote).or_else(|| {
            let exists = |name: &String| {
                let tracked = remotes.iter().map(|remote| format!("refs/remotes/{remote}/{name}"));
                let mut places = tracked.chain([format!("refs/heads/{name}")]);
                places.any(|place| self.commit(&place).is_some())
            };
            let usual = ["main", "master", "trunk"].map(String::from);
            self.setting("init.defaultBranch").into_iter().chain(usual).find(exists)
        })
    }

    /// The commit at which `head` left `baseline`.
    pub fn base_of(&self, baseline: &str, head: &str) -> Result<String> {
        let tip = self.find(baseline)?;
        if tip == head || self.parents(head).contains(&tip) {
            return Ok(tip);
        }
        let mut failure = None;
        for depth in DEPTHS {
            if self.shallow_boundary().is_empty()
                || self
                    .merge_base(&tip, head)
                    .is_some_and(|base| self.sees_all_since(&base, [&tip, head]))
            {
                break;
            }
            failure = self.deepen(depth).err();
            if failure.is_some() {
                break;
            }
        }
        self.merge_base(&tip, head).ok_or_else(|| match failure {
            Some(problem) => problem
                .during(format_args!("this shallow clone does not reach the merge base with `{baseline}`"))
                .help("fetch more history first: `git fetch --unshallow`, or `fetch-depth: 0` in GitHub Actions"),
            None => Diagnostic::new(format!("`{baseline}` and HEAD share no history")).help("give the branch that this one started from as `--baseline`"),
        })
    }

    /// The values of one trailer in the commits that `head` adds to `base`.
    pub fn trailers(&self, key: &str, base: &str, head: &str) -> Result<Vec<String>> {
        // A commit that is measured by itself has no base.
        if base.is_empty() {
            return Ok(Vec::new());
        }
        // A shallow clone of a trial merge has none of the commits that were merged.
        for parent in self.parents(head).iter().filter(|parent| *parent != base) {
            self.base_of(parent, base)?;
        }
        if self.shallow_boundary().iter().any(|cut| cut == head) {
            self.deepen(DEPTHS[0])?;
        }
        let log = self
            .git([
                "log",
                &format!("--format=%(trailers:key={key},valueonly,unfold)"),
                head,
                "--not",
                base,
            ])
            .read()?;
        Ok(log.lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned).collect())
    }

    /// In a shallow clone, a nearer merge base may hide behind a cut.
    pub(super) fn sees_all_since(&self, base: &str, tips: [&str; 2]) -> bool {
        let boundary = self.shallow_boundary();
        self.commits_since(base, &tips)
            .is_some_and(|all| !all.iter().any(|it| boundary.contains(it)))
    }

    pub(super) fn deepen(&self, depth: u32) -> Result<()> {
        let mut outcome = Err(Diagnostic::new("there is no remote to fetch from"));
        // One cut at a time, since a fork's remote may know only some of them.
        for cut in self.shallow_boundary() {
            for remote in self.remotes() {
                let fetched = self.fetch(&remote, std::slice::from_ref(&cut), Some(depth));
                let done = fetched.is_ok();
                outcome = outcome.or(fetched);
                if done {
                    break;
                }
            }
        }
        outcome
    }

    /// The commit that `name` stands for: here, on a remote-tracking branch, or on a remote.
    pub fn find(&self, name: &str) -> Result<String> {
        let remotes = self.remotes();
        let tracked = || {
            remotes.iter().find_map(|remote| self.commit(&format!("refs/remotes/{remote}/{name}")))
        };
        if let Some(commit) = self.commit(name).or_else(tracked) {
            return Ok(commit);
        }
        if let Some(step) = name.find(['~', '^']).filter(|&at| at > 0) {
            let relative = format!("{}{}", self.find(&name[..step])?, &name[step..]);
            for depth in [2].into_iter().chain(DEPTHS) {
                if self.commit(&relative).is_some() || self.deepen(depth).is_err() {
                    break;
                }
            }
            return self.commit(&relative).ok_or_else(|| self.unknown(name));
        }
        if matches!(name.len(), 40 | 64) && name.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            self.obtain(name).map_err(|problem| self.unknown(name).evidence(problem.evidence))?;
            return Ok(name.to_lowercase());
        }
        let mut evidence = Vec::new();
        for remote in &remotes {
            match self.advertised(remote, name.strip_prefix(&format!("{remote}/")).unwrap_or(name))
            {
                Ok(Some(commit)) => return self.obtain(&commit).map(|()| commit),
                Ok(None) => {}
                Err(problem) => evidence.extend(problem.evidence),
            }
        }
        Err(self.unknown(name).evidence(evidence))
    }

    fn advertised(&self, remote: &str, name: &str) -> Result<Option<String>> {
        let wanted = [
            format!("refs/heads/{name}"),
            format!("refs/tags/{name}^{{}}"),
            format!("refs/tags/{name}"),
            name.to_owned(),
        ];
        let listing = self.git(["ls-remote", "--", remote]).args(&wanted).read()?;
        let refs: Vec<(&str, &str)> =
            listing.lines().filter_map(|line| line.split_once('\t')).collect();
        Ok(wanted
            .iter()
            .find_map(|want| refs.iter().find(|(_, name)| name == want))
            .map(|(commit, _)| (*commit).to_owned()))
    }

    fn unknown(&self, name: &str) -> Diagnostic {
        let known = self
            .git([
                "for-each-ref",
                "--format=%(refname:short)",
                "refs/heads",
                "refs/remotes",
                "refs/tags",
            ])
            .read()
            .unwrap_or_default();
        let help = match nearest(name, known.lines(), 3) {
            near if near.is_empty() => "give a branch, a tag or a full commit id".to_owned(),
            near => {
                format!("give a branch, a tag or a commit; the nearest here are {}", quoted(near))
            }
        };
        Diagnostic::new(format!("unknown ref `{name}`: it is neither here nor on a remote"))
            .help(help)
    }
}
