//! Both sides get the same inputs, and nothing of one stands in for the other.

use crate::support::{CONFIG, MAIN_C, Repo};

#[test]
#[ignore = "slow"]
fn each_side_builds_with_its_own_command() {
    let repo = Repo::c("", "");
    repo.edit("perfgate.toml", "-O2", "-O0");
    repo.check(&[]).exits(1).warns("debug-build");
    repo.edit("perfgate.toml", "build =", "toolchain = 'head'\nbuild =");
    repo.check(&["--measure-all"]).is_exact();
}

#[test]
fn different_compilers_are_headlined() {
    let repo = Repo::c("", "");
    repo.edit("main.c", "int main", "#ident \"another cc 9.9\"\nint main");
    let run = repo.check(&[]);
    assert!(
        run.exits(0)
            .warns("different-compilers")
            .stdout
            .lines()
            .next()
            .unwrap()
            .contains("different compilers")
    );
}

#[test]
fn a_token_is_masked_before_a_format_escapes_it() {
    let (mut repo, token) = (Repo::c("", ""), "hunter2_<\"&>_hunter2");
    repo.set("DEPLOY_TOKEN", token);
    repo.set("DB_PASSWORD", "benchmark");
    let paths = ["md", "html", "xml"].map(|kind| repo.outside(kind).display().to_string());
    let outputs = ["--markdown", &paths[0], "--html", &paths[1], "--junit", &paths[2]];
    let outcome = repo.check(&[&outputs[..], &["--", "false", token]].concat());
    outcome.exits(2).omits("hunter2").has("false", "failed");
    for text in paths.iter().map(|path| repo.read(path)).chain([outcome.report.to_string()]) {
        assert!(text.contains("false") && !text.contains("hunter2"), "{text}");
    }
}

#[test]
fn tokens_and_redirections_reach_nothing() {
    let mut repo = Repo::with(&[(
        "perfgate.toml",
        "build = 'env > built'\n[[bench]]\nname = 'x'\ncommand = 'grep -hE \"^(KEPT|CARGO_T|GITHUB|HIDDEN)\" built; env; cat ../../../../../../../leak; exit 1'\npass_env = ['PASSED']\n",
    )]);
    for (name, value) in [
        ("GITHUB_TOKEN", "hunter2hunter2"),
        ("HIDDEN", "x:hunter2hunter2@y"),
        ("CARGO_TARGET_DIR", "/shared"),
        ("KEPT", "for-builds"),
        ("PASSED", "on"),
    ] {
        repo.set(name, value);
    }
    repo.edit(
        "perfgate.toml",
        "env; cat ../../../../../../../leak",
        &format!("env | grep -E \"PASSED|KEPT\"; cat {}", repo.outside("leak").display()),
    );
    repo.sh("git commit -qam leak; git branch -f main");
    std::fs::write(repo.outside("leak"), "printed hunter2hunter2\n").unwrap();
    let run = repo.check(&[]);
    run.exits(2)
        .says(&["PASSED=on", "printed ***"])
        .omits("hunter2")
        .omits("CARGO_TARGET_DIR=")
        .omits("GITHUB_TOKEN")
        .omits("HIDDEN=");
    assert_eq!(run.stdout.matches("KEPT=for-builds").count(), 1);
    repo.edit("perfgate.toml", "'PASSED'", "'GITHUB_TOKEN'");
    repo.check(&[]).exits(2).says(&["looks like a token"]);
}

#[test]
fn prepare_runs_once_and_linked_files_are_never_written_through() {
    let mut repo = Repo::with(&[
        (".gitignore", "data\n"),
        (
            "perfgate.toml",
            "prepare = 'echo run >> \"$LOG\"; date +%N > input'\nlink = ['data']\nbuild = 'echo changed >> data/file'\n[[bench]]\nname = 'x'\ncommand = ['cat', 'input', 'data/file']\nsame_output = true\n",
        ),
    ]);
    repo.write("data/file", "original\n");
    repo.set("LOG", repo.outside("log"));
    repo.check(&["--measure-all"]).is_exact();
    assert_eq!(
        (repo.read("../log"), repo.read("data/file")),
        ("run\n".into(), "original\n".into())
    );
}

#[test]
fn what_prepare_compiles_does_not_stand_in_for_base() {
    let repo = Repo::with(&[
        ("main.c", MAIN_C),
        ("Makefile", "app: main.c\n\tcc -O2 -g main.c -o app\n"),
        (
            "perfgate.toml",
            &CONFIG.replace("\"cc -O2 -g -pthread main.c -o app\"", "'make'\nprepare = 'make'"),
        ),
    ]);
    repo.slow_down();
    repo.check(&[]).blames("instructions", "fold");
}

#[test]
fn an_ignored_lock_file_is_resolved_once() {
    let config = "build = 'test -f package-lock.json || date +%N > package-lock.json'\n[[bench]]\nname = 'x'\ncommand = ['cat', 'package-lock.json']\nsame_output = true\n";
    Repo::with(&[
        ("package.json", "{}"),
        (".gitignore", "package-lock.json\n"),
        ("perfgate.toml", config),
    ])
    .check(&["--measure-all"])
    .is_exact();
}

#[test]
fn editing_a_benchmark_is_not_a_regression() {
    let repo = Repo::with(&[
        ("lib.h", "int old(void) { return 0; }\n"),
        ("main.c", &format!("#include \"lib.h\"\n{MAIN_C}")),
        ("perfgate.toml", &format!("bench_files = ['*.c']\n{CONFIG}")),
    ]);
    repo.slow_down();
    repo.check(&["--measure-all"]).is_exact().warns("bench-files");
    repo.write("lib.h", "int fresh(void) { return 0; }\n");
    repo.edit("main.c", "argc, 3", "fresh(), 3");
    repo.check(&[]).exits(2).says(&["the benchmark changed (`main.c`)", "fresh"]);
}

#[test]
fn code_that_both_sides_would_share_is_an_error() {
    let repo = Repo::c("", "");
    repo.sh("cc -O2 main.c -o app");
    let users = repo.folder.join("app").display().to_string();
    repo.write("wrapper", &format!("#!/bin/sh\nexec '{users}'\n"));
    repo.sh("git add -A; git commit -qm wrapper; git branch -f main");
    for command in [users.as_str(), "./wrapper"] {
        repo.check(&["--", command]).exits(2).says(&["is in your checkout"]);
    }
    let shared = repo.outside("shared").display().to_string();
    repo.check(&["--build", &format!("cc main.c -o {shared}"), "--", &shared])
        .exits(2)
        .says(&["outside their checkouts"]);
}

#[test]
#[ignore = "slow"]
fn a_benchmark_is_new_only_with_an_excuse() {
    let repo = Repo::c("", "[[bench]]\nname = 'dropped'\ncommand = ['./app']");
    repo.write("fresh", "#!/bin/sh\n./app\n");
    repo.write("perfgate.toml", &format!("{CONFIG}[[bench]]\nname = 'absent'\ncommand = './fresh'\n[[bench]]\nname = 'unlisted'\ncommand = ['test', '-f', 'fresh']\n"));
    repo.check(&[])
        .exits(0)
        .has("absent", "new")
        .has("unlisted", "new")
        .has("dropped", "removed")
        .has("work", "unchanged");
    repo.check(&["absent"]).exits(2).says(&["nothing was compared"]);
    repo.check(&["absent", "--allow-empty"]).exits(0);
    repo.sh("git checkout -q main; git stash -q; git rm -q perfgate.toml; git commit -qm 'no config'; git checkout -q -B topic; git checkout -q stash -- perfgate.toml");
    repo.check(&["unlisted"]).exits(2).has("unlisted", "failed").says(&["failed on base"]);
}

#[test]
#[ignore = "slow"]
fn a_broken_base_can_be_made_a_warning() {
    for (broken, says) in [("oops;", "did not build"), ("abort();", "SIGABRT")] {
        let repo =
            Repo::program(&MAIN_C.replace("  printf", &format!("{broken}\n  printf")), "", "");
        repo.edit("main.c", broken, "");
        repo.check(&[]).exits(2).says(&["base", says]);
        repo.edit("perfgate.toml", "build =", "broken_base = 'warn'\nbuild =");
        repo.check(&[]).exits(0).has("work", "inconclusive").warns("broken-base");
    }
}

#[test]
fn runs_start_from_the_same_files_with_their_stdin_cwd_and_setup() {
    let script = "#!/bin/sh\nset -e\nread line\ntest \"$line\" = given\ntest -f ready -a ! -f made -a ! -f \"$HOME/made\"\nread line < log\ntest \"$line\" = clean\necho dirty > log\n: > made; : > \"$HOME/made\"\nexit 3\n";
    let config = "[[bench]]\nname = 'x'\ncommand = ['./run']\ncwd = 'sub'\nstdin = 'input'\nsetup = ': > ready'\nexit_code = 3\n";
    Repo::with(&[
        ("sub/run", script),
        ("sub/log", "clean\n"),
        ("input", "given\n"),
        ("perfgate.toml", config),
    ])
    .check(&["--measure-all"])
    .is_exact();
}

#[test]
fn different_output_is_an_error_when_asked() {
    let repo = Repo::c("", "same_output = true");
    repo.edit("main.c", "300000", "3");
    repo.check(&[]).exits(2).says(&["different output", "base, line 1", "head, line 1"]);
}
