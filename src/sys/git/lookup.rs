//! Refs, commits and their ancestry, from git2 where it can read the repository.

use git2::{Error, Repository as Library};

use super::Repository;
use crate::diagnostic::Result;

impl Repository {
    /// `None` leaves the question to the `git` program.
    fn ask<T>(
        &self,
        question: impl FnOnce(&Library) -> std::result::Result<T, Error>,
    ) -> Option<T> {
        // Opened for each question, since a fetch moves the cuts of a shallow clone.
        let library = Library::open(&self.git_dir).ok()?;
        // libgit2 ignores `git replace`.
        let is_plain = library.references_glob("refs/replace/*").ok()?.next().is_none();
        is_plain.then(|| question(&library).ok())?
    }

    /// The commit that `name` stands for, if it is here.
    pub fn commit(&self, name: &str) -> Option<String> {
        let peeled = |library: &Library| Ok(library.revparse_single(name)?.peel_to_commit()?.id());
        let verify =
            ["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{name}^{{commit}}")];
        let found = self.ask(peeled).map(|id| id.to_string());
        found.or_else(|| self.git(verify).var("GIT_NO_LAZY_FETCH", "1").read().ok())
    }

    /// The id that a ref or an expression such as `COMMIT^{tree}` stands for.
    pub fn id_of(&self, name: &str) -> Result<String> {
        self.ask(|library| Ok(library.revparse_single(name)?.id().to_string()))
            .map_or_else(|| self.git(["rev-parse", "--verify", name]).read(), Ok)
    }

    /// The branch that a symbolic ref names, if that is in `folder`.
    pub(super) fn branch_behind(&self, name: &str, folder: &str) -> Option<String> {
        let target = |library: &Library| {
            Ok(library.find_reference(name)?.symbolic_target()?.map(String::from))
        };
        let full = self
            .ask(target)
            .unwrap_or_else(|| self.git(["symbolic-ref", "--quiet", name]).read().ok());
        full?.strip_prefix(folder).map(String::from)
    }

    pub fn branch(&self) -> Option<String> {
        self.branch_behind("HEAD", "refs/heads/")
    }

    /// The parents that a commit names, even those that a shallow clone lacks.
    pub fn parents(&self, commit: &str) -> Vec<String> {
        let stored = self.ask(|library| Ok(library.odb()?.read(commit.parse()?)?.data().to_vec()));
        let bytes = stored
            .or_else(|| self.git(["cat-file", "commit", commit]).read_bytes().ok())
            .unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let header = text.lines().take_while(|line| !line.is_empty());
        header.filter_map(|line| line.strip_prefix("parent ")).map(str::to_owned).collect()
    }

    pub(super) fn merge_base(&self, one: &str, other: &str) -> Option<String> {
        self.ask(|library| Ok(library.merge_base(one.parse()?, other.parse()?)?.to_string()))
            .or_else(|| self.git(["merge-base", one, other]).read().ok())
    }

    /// Whether `inner` is `outer` or one of its ancestors.
    pub(super) fn contains(&self, outer: &str, inner: &str) -> bool {
        self.merge_base(outer, inner).is_some_and(|base| base == inner)
    }

    /// The commits that `tips` contain and `base` does not.
    pub(super) fn commits_since(&self, base: &str, tips: &[&str]) -> Option<Vec<String>> {
        let walk = |library: &Library| {
            let mut walk = library.revwalk()?;
            tips.iter().try_for_each(|tip| walk.push(tip.parse()?))?;
            walk.hide(base.parse()?)?;
            walk.map(|id| Ok(id?.to_string())).collect()
        };
        self.ask(walk).or_else(|| {
            let listed =
                self.git(["rev-list"]).args(tips).args(["--not", base, "--"]).read().ok()?;
            Some(listed.lines().map(String::from).collect())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::git::command;

    #[test]
    fn the_library_and_the_program_agree() {
        for (format, is_library) in [("sha1", true), ("sha256", false)] {
            let folder = tempfile::tempdir().unwrap();
            let git = |words: &str| {
                let author = ["-c", "user.name=a", "-c", "user.email=a@example.invalid"];
                let git = command(folder.path()).var("GIT_CONFIG_GLOBAL", "/dev/null");
                git.args(author).args(words.split(' ')).read().unwrap()
            };
            git(&format!("init -b some/work --object-format={format}"));
            let [first, second, third] = ["1", "2", "3"].map(|message| {
                git(&format!("commit --allow-empty -m {message}"));
                git("rev-parse HEAD")
            });
            let it = Repository::discover(folder.path()).unwrap();
            assert_eq!(it.ask(|_| Ok(())).is_some(), is_library);
            assert_eq!(it.branch().unwrap(), "some/work");
            assert_eq!(it.id_of("HEAD^{tree}").unwrap(), git("write-tree"));
            assert_eq!(it.parents(&third), [&*second]);
            assert_eq!(it.commits_since(&first, &[&third]).unwrap(), [&*third, &*second]);
            assert!(it.contains(&third, &first) && it.contains(&first, &first));
            assert!(!it.contains(&first, &third));

            git(&format!("replace --graft {third} {first}"));
            assert_eq!(it.parents(&third), [&*first]);
            git("checkout --detach");
            assert_eq!(it.branch(), None);
        }
    }
}
