//! Refs, commits and their ancestry.

use super::Repository;
use crate::diagnostic::Result;

impl Repository {
    /// The commit that `name` stands for, if it is here.
    pub fn commit(&self, name: &str) -> Option<String> {
        let verify =
            ["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{name}^{{commit}}")];
        self.git(verify).var("GIT_NO_LAZY_FETCH", "1").read().ok()
    }

    /// The id that a ref or an expression such as `COMMIT^{tree}` stands for.
    pub fn id_of(&self, name: &str) -> Result<String> {
        self.git(["rev-parse", "--verify", name]).read()
    }

    /// The branch that a symbolic ref names, if that is in `folder`.
    pub(super) fn branch_behind(&self, name: &str, folder: &str) -> Option<String> {
        let full = self.git(["symbolic-ref", "--quiet", name]).read().ok()?;
        full.strip_prefix(folder).map(String::from)
    }

    pub fn branch(&self) -> Option<String> {
        self.branch_behind("HEAD", "refs/heads/")
    }

    /// The parents that a commit names, even those that a shallow clone lacks.
    pub fn parents(&self, commit: &str) -> Vec<String> {
        let bytes = self.git(["cat-file", "commit", commit]).read_bytes().unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let header = text.lines().take_while(|line| !line.is_empty());
        header.filter_map(|line| line.strip_prefix("parent ")).map(str::to_owned).collect()
    }

    pub(super) fn merge_base(&self, one: &str, other: &str) -> Option<String> {
        self.git(["merge-base", one, other]).read().ok()
    }

    /// Whether `inner` is `outer` or one of its ancestors.
    pub(super) fn contains(&self, outer: &str, inner: &str) -> bool {
        self.merge_base(outer, inner).is_some_and(|base| base == inner)
    }

    /// The commits that `tips` contain and `base` does not.
    pub(super) fn commits_since(&self, base: &str, tips: &[&str]) -> Option<Vec<String>> {
        let listed = self.git(["rev-list"]).args(tips).args(["--not", base, "--"]).read().ok()?;
        Some(listed.lines().map(String::from).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::git::command;

    #[test]
    fn refs_and_ancestry_are_read_in_either_object_format() {
        for format in ["sha1", "sha256"] {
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
