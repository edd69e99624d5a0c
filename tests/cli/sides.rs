//! The shapes that a repository can have.

use crate::support::{CONFIG, MAIN_C, Repo, binary, require};

/// The build records what each side holds, then fails, which is all that these tests need.
const WITNESS: &str = "build = 'cat $FILES >> \"$SEEN\"; test $(($(wc -l < \"$SEEN\") % LINES)) != 0'\n[[bench]]\nname = 'x'\ncommand = ['true']\n";

/// The lines of `files` on head, then on base.
fn seen(repo: &mut Repo, files: &str, args: &[&str]) -> Vec<String> {
    let log = repo.outside("seen");
    std::fs::remove_file(&log).ok();
    repo.set("SEEN", &log);
    repo.set("FILES", files);
    let lines = 2 * files.split(' ').count();
    repo.set("LINES", lines.to_string());
    repo.check(args).says(&["base (", "did not build"]);
    // The rest is from the second try, without the trace.
    std::fs::read_to_string(log).unwrap().lines().take(lines).map(String::from).collect()
}

fn versioned() -> Repo {
    let repo = Repo::with(&[("perfgate.toml", WITNESS), ("version", "old\n")]);
    repo.write("version", "new\n");
    repo.commit("change");
    repo
}

fn clone(repo: &mut Repo, flags: &str) {
    repo.sh(&format!("git clone -q {flags} --branch topic \"file://$PWD\" ../clone && git -C ../clone checkout -q --detach"));
    repo.folder = repo.outside("clone");
}

#[test]
fn base_is_the_merge_base() {
    let mut repo = versioned();
    repo.sh("git checkout -q main && echo later > version && git commit -qam later && git checkout -q topic");
    assert_eq!(seen(&mut repo, "version", &[]), ["new", "old"]);
}

#[test]
fn head_has_staged_unstaged_untracked_and_hidden_edits() {
    let mut repo = Repo::with(&[
        ("perfgate.toml", WITNESS),
        ("a", "old\n"),
        ("b", "old\n"),
        ("c", "old\n"),
        ("d", "old\n"),
    ]);
    repo.sh("echo stashed > a; git stash -q; git update-index --assume-unchanged c; git rm -q --cached d; for f in a b c d; do echo $f > $f; done; git add a");
    assert_eq!(seen(&mut repo, "a b c d", &[]), ["a", "b", "c", "d", "old", "old", "old", "old"]);
}

#[test]
fn a_shallow_detached_clone_fetches_its_baseline() {
    let mut repo = versioned();
    repo.sh("for i in $(seq 40); do git commit -q --allow-empty -m $i; done; git checkout -q main; echo later > version; git commit -qam later; git checkout -q topic");
    clone(&mut repo, "--depth 1");
    assert_eq!(seen(&mut repo, "version", &[]), ["new", "old"]);
}

#[test]
fn a_relative_baseline_works_at_depth_one() {
    let mut repo = versioned();
    clone(&mut repo, "--depth 1");
    assert_eq!(seen(&mut repo, "version", &["--baseline", "HEAD^"]), ["new", "old"]);
}

#[test]
fn partial_clones_fetch_what_they_lack() {
    for filter in ["blob:none", "tree:0"] {
        let mut repo = versioned();
        clone(&mut repo, &format!("--filter={filter}"));
        assert_eq!(seen(&mut repo, "version", &[]), ["new", "old"]);
    }
}

#[test]
fn a_sparse_checkout_is_built_whole() {
    let mut repo =
        Repo::with(&[("perfgate.toml", WITNESS), ("far/file", "far\n"), ("near/file", "old\n")]);
    repo.sh("git sparse-checkout set --sparse-index near && echo new > near/file");
    assert_eq!(seen(&mut repo, "far/file near/file", &[]), ["far", "new", "far", "old"]);
}

#[test]
fn a_subfolder_of_a_linked_worktree_works_with_symlinks() {
    let mut repo = Repo::with(&[
        ("project/perfgate.toml", WITNESS),
        ("project/src/x", ""),
        ("version", "old\n"),
    ]);
    repo.sh("ln -s ../version project/link; git add -A; git commit -qm link; git branch -f main; git worktree add -q ../linked -b other; echo new > ../linked/version");
    repo.folder = repo.outside("linked/project/src");
    assert_eq!(seen(&mut repo, "link", &[]), ["new", "old"]);
}

#[test]
fn repositories_that_libgit2_cannot_open_work() {
    for flags in ["--object-format=sha256", "--ref-format=reftable"] {
        let mut repo = Repo::empty();
        if repo
            .sh(&format!("rm -rf .git; git init -q {flags} 2>/dev/null && echo made || true"))
            .is_empty()
        {
            assert_eq!(flags, "--ref-format=reftable", "only reftable needs a git as new as 2.45");
            continue;
        }
        repo.write("perfgate.toml", WITNESS);
        repo.write("version", "old\n");
        repo.branch_off();
        repo.write("version", "new\n");
        assert_eq!(seen(&mut repo, "version", &[]), ["new", "old"]);
    }
}

#[test]
fn submodules_follow_each_side_whether_or_not_they_are_initialised() {
    let mut repo = Repo::empty();
    repo.write("perfgate.toml", WITNESS);
    repo.sh("git init -q ../lib; cd ../lib; echo old > version; git add -A; git commit -qm old; cd - ; git submodule -q add ../lib lib");
    repo.branch_off();
    repo.sh("echo new > ../lib/version; git -C ../lib commit -qam new; git -C lib pull -q; git commit -qam bump; echo edited > lib/version");
    assert_eq!(seen(&mut repo, "lib/version", &[]), ["edited", "old"]);
    clone(&mut repo, "");
    assert_eq!(seen(&mut repo, "lib/version", &[]), ["new", "old"]);
}

#[test]
#[ignore = "needs git-lfs"]
fn lfs_files_have_their_content() {
    require("git-lfs", "git lfs version");
    let mut repo = Repo::empty();
    repo.write("perfgate.toml", WITNESS);
    repo.sh("git lfs install --local >/dev/null; git lfs track big >/dev/null; echo old > big");
    repo.branch_off();
    repo.sh("echo new > big; git commit -qam new");
    assert_eq!(seen(&mut repo, "big", &[]), ["new", "old"]);
    clone(&mut repo, "");
    assert_eq!(seen(&mut repo, "big", &[]), ["new", "old"]);
}

#[test]
fn a_build_sees_a_real_repository_at_one_path() {
    let config = WITNESS.replace("cat $FILES", "echo \"$(git describe --tags) $PWD\"");
    let mut repo = Repo::with(&[("perfgate.toml", &config)]);
    repo.sh("git tag v1; git commit -q --allow-empty -m next; git tag v2");
    let lines = seen(&mut repo, "one", &[]);
    assert_eq!(lines[0].replace("v2 ", "v1 "), lines[1]);
    assert!(lines[0].starts_with("v2 /") && !lines[0].contains("my repo"));
}

#[test]
fn an_earlier_runs_output_never_stands_in() {
    let repo = Repo::with(&[("main.c", MAIN_C), ("perfgate.toml", CONFIG)]);
    repo.check(&["--measure-all"]).is_exact().warns("same-commit");
    repo.edit("perfgate.toml", "-o app", "-o other");
    repo.check(&[]).exits(2).says(&["failed on head", "`./app` was not found"]);
}

#[test]
#[ignore = "slow"]
fn two_runs_at_once_keep_apart() {
    let repo = Repo::c("", "");
    repo.slow_down();
    repo.commit("slower");
    let start = |baseline| {
        repo.command(binary())
            .args(["check", "--baseline", baseline])
            .stdout(std::process::Stdio::null())
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap()
    };
    assert_eq!(
        [start("main"), start("HEAD")].map(|mut child| child.wait().unwrap().code()),
        [Some(1), Some(0)]
    );
}

#[test]
fn a_script_that_a_side_lacks_is_named_with_its_remedy() {
    let repo = Repo::with(&[(".gitignore", "ignored.sh\n")]);
    for (script, remedy) in [("new.sh", "`bench_files`"), ("ignored.sh", "`link`")] {
        repo.write(script, "true");
        repo.write("perfgate.toml", &format!("[[bench]]\nname = 'work'\ncommand = 'sh {script}'"));
        repo.check(&[]).exits(2).says(&[&format!("has no `{script}`"), remedy]);
    }
    let config = "bench_files = ['new.sh']\n[[bench]]\nname = 'work'\ncommand = 'sh new.sh'";
    repo.write("perfgate.toml", config);
    repo.check(&[]).exits(0);
}
