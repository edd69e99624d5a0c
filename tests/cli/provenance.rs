//! Each side runs what it alone built, and a cached or prebuilt side is whole.

use crate::support::{MAIN_C, Repo};

const UNTIMED: [&str; 2] = ["--threshold", "time=off"];

fn project(build: &str, command: &str) -> Repo {
    let config = format!("build = '{build}'\n[[bench]]\nname = 'work'\ncommand = '{command}'\n");
    let mut repo = Repo::with(&[
        ("main.c", MAIN_C),
        ("Makefile", "$(OUT)/main.o: main.c\n\tcc -O2 -g -c main.c -o $@\n"),
        (".gitignore", "app\n"),
        ("perfgate.toml", &config),
    ]);
    repo.sh("mkdir ../shared");
    repo.set("OUT", repo.outside("shared"));
    repo.set("PATH", format!("{}:/usr/bin:/bin", repo.outside("shared").display()));
    repo
}

#[test]
fn what_one_build_leaves_outside_never_stands_in_for_the_other() {
    for (build, command) in [
        ("cc -O2 main.c -o $OUT/installed", "installed"),
        ("cc -O2 main.c -o $OUT/installed && touch -d 2001-01-01 $OUT/installed", "installed"),
        ("test -f $OUT/main.o || cc -O2 -c main.c -o $OUT/main.o; cc $OUT/main.o -o app", "./app"),
        ("touch -d 2001-01-01 main.c; make && cc $OUT/main.o -o app", "./app"),
        ("touch -d 2001-01-01 main.c; git status; make && cc $OUT/main.o -o app", "./app"),
        ("wc main.c; test -f $OUT/installed || cc -O2 main.c -o $OUT/installed", "installed"),
    ] {
        let repo = project(build, command);
        repo.slow_down();
        let outcome = repo.check(&UNTIMED);
        assert_eq!(outcome.code, 2, "{build}: {}", outcome.stdout);
        outcome.says(&["shared/"]);
    }
}

#[test]
fn a_dependency_that_head_installed_for_both_sides_is_named() {
    let repo =
        project("grep -qsf requirements.txt $OUT/dep || cp requirements.txt $OUT/dep", "true");
    repo.edit(
        "perfgate.toml",
        "'true'",
        &format!("['cat', '{}']", repo.outside("shared/dep").display()),
    );
    repo.write("requirements.txt", "dep>=1\n");
    repo.sh("git add -A; git commit -qm dependency; git branch -f main");
    repo.write("requirements.txt", "dep>=1,<2\n");
    repo.check(&UNTIMED).exits(2).says(&["moves `dep` in `requirements.txt`"]);
}

#[test]
fn a_moved_pin_is_unmet_only_if_a_benchmark_uses_the_shared_copy() {
    let config = "link = ['site']\n[[bench]]\nname = 'work'\nenv.PYTHONPATH = 'site'\ncommand = ['/usr/bin/python3', '-c', 'import dep']";
    let pins = ("requirements.txt", "dep==1\nlint==1\n");
    let repo = Repo::with(&[pins, (".gitignore", "site\n"), ("perfgate.toml", config)]);
    repo.sh("mkdir site; echo 'x = 1' > site/dep.py; echo 'x = 2' > site/lint.py");
    repo.edit("requirements.txt", "lint==1", "lint==2");
    repo.check(&UNTIMED).exits(0);
    repo.edit("requirements.txt", "dep==1", "dep==2");
    repo.check(&UNTIMED).exits(2).says(&["moves `dep` in `requirements.txt`"]);
    repo.check(&["--accept", "work"]).exits(0).has("work", "accepted");

    // As PowerShell saves the output of `pip freeze`.
    let pin =
        |version| repo.sh(&format!("echo dep=={version} | iconv -t UTF-16 > requirements.txt"));
    pin(1);
    repo.sh("git commit -qam wide; git branch -f main");
    pin(2);
    repo.check(&UNTIMED).exits(2).says(&["moves `dep` in `requirements.txt`"]);
}

#[test]
#[ignore = "slow"]
fn a_stray_file_does_not_hide_that_the_commits_are_the_same() {
    let repo = Repo::c("", "");
    repo.edit("perfgate.toml", "[\"./app\"]", "'test -e ci.log; ./app'");
    repo.sh("git commit -qam look && git branch -f main");
    repo.write("ci.log", "words");
    repo.check(&UNTIMED).warns("same-commit");
    repo.write("new.c", "int new;");
    repo.check(&UNTIMED).omits("same commit");

    let repo = project("true", "cat *.txt");
    repo.sh("echo old > old.txt; git add -A; git commit -qm input; git branch -f main; echo new > new.txt");
    repo.check(&UNTIMED).omits("same commit");
}

#[test]
fn a_download_is_shared_even_if_its_script_is_edited() {
    let repo = project("sh fetch.sh; cc -O2 main.c -o app", "tool");
    repo.write("fetch.sh", "test -f $OUT/tool || cat /bin/true > $OUT/tool; chmod +x $OUT/tool\n");
    repo.sh("git add -A; git commit -qm fetch; git branch -f main; echo '# a comment' >> fetch.sh");
    repo.check(&UNTIMED).exits(0);
}

#[test]
fn a_build_that_reads_the_change_from_the_checkout_is_refused() {
    let repo = project("cc -O2 \"$(cat $OUT/where)/main.c\" -o app", "./app");
    repo.sh("echo \"$PWD\" > ../shared/where");
    repo.slow_down();
    repo.check(&UNTIMED).exits(2).says(&["main.c` in your checkout"]);
}

#[test]
#[ignore = "slow"]
fn a_flag_that_names_the_checkout_names_each_side() {
    let mut repo = project("cc -O2 -g \"$CFLAGS\" outer.c -o app", "./app");
    repo.write("outer.c", "#include <main.c>\n");
    repo.sh("git add -A; git commit -qm outer; git branch -f main");
    repo.set("CFLAGS", format!("-I{}", repo.folder.display()));
    repo.slow_down();
    repo.check(&UNTIMED).blames("instructions", "fold");
}

#[test]
#[ignore = "slow"]
fn a_library_path_reaches_the_benchmark() {
    let mut repo = project("cc -O2 -g main.c -o app -Wl,--no-as-needed -L$OUT -lown", "./app");
    repo.sh("echo 'int own;' | cc -shared -xc - -o ../shared/libown.so");
    repo.set("LD_LIBRARY_PATH", repo.outside("shared"));
    repo.slow_down();
    repo.check(&UNTIMED).blames("instructions", "fold");
}

#[test]
#[ignore = "slow"]
fn a_cached_build_is_keyed_by_the_files_and_variables_that_it_read() {
    let mut repo = project("cc -O2 -g $(cat $OUT/flags) $CI_LEVEL main.c -o app", "./app");
    repo.reword();
    let base_count = |repo: &Repo| {
        repo.check(&UNTIMED).exits(0).metric("instructions")["base"].as_f64().unwrap()
    };
    repo.sh(": > ../shared/flags");
    let optimised = base_count(&repo);
    repo.sh("echo -O0 > ../shared/flags");
    assert!(base_count(&repo) > 1.2 * optimised);
    repo.set("CI_LEVEL", "-O2");
    assert!(base_count(&repo) < 1.01 * optimised);
}

#[test]
fn a_nested_repository_survives_the_cache_and_every_run() {
    let build = "git init -q fixture && echo 0 > fixture/.git/state";
    let repo =
        project(build, "read n < fixture/.git/state && test $n = 0 && echo 1 > fixture/.git/state");
    // The counts need not be equal: a shell spells out its parent's id, whose digits vary.
    for _ in 0..2 {
        repo.check(&["--measure-all", UNTIMED[0], UNTIMED[1]]).exits(0).has("work", "unchanged");
    }
}

#[test]
#[ignore = "slow"]
fn a_build_that_cannot_be_traced_runs_and_is_named() {
    let repo = project("cc traced.c -o traced && ./traced && cc -O2 -g main.c -o app", "./app");
    repo.write("traced.c", "#include <sys/ptrace.h>\nint main(void) { return ptrace(PTRACE_TRACEME, 0, 0, 0) != 0; }\n");
    repo.sh("git add -A; git commit -qm traced; git branch -f main");
    repo.slow_down();
    repo.check(&UNTIMED).blames("instructions", "fold").warns("unwatched");
}

#[test]
#[ignore = "slow"]
fn a_build_that_fails_only_under_the_trace_is_tried_without_it() {
    let repo =
        project("grep -q \"TracerPid:.0\" /proc/self/status && cc -O2 -g main.c -o app", "./app");
    repo.slow_down();
    repo.check(&UNTIMED).blames("instructions", "fold").warns("unwatched");
}

#[test]
#[ignore = "slow"]
fn each_side_prepares_for_itself_once_the_change_edits_what_that_reads() {
    let repo = Repo::with(&[
        ("vendor/1.c", MAIN_C),
        ("vendor/2.c", &MAIN_C.replace("100000", "900000")),
        ("version", "1"),
        (".gitignore", "app\n"),
        (
            "perfgate.toml",
            "prepare = 'cc -O2 -g vendor/$(cat version).c -o app'\n[[bench]]\nname = 'work'\ncommand = ['./app']",
        ),
    ]);
    repo.write("other.py", "print(1)\n");
    repo.check(&UNTIMED).exits(0).warns("unread-change").says(&["other.py"]);
    repo.write("version", "2");
    repo.check(&UNTIMED).blames("instructions", "fold");
}

#[test]
fn work_that_leaves_its_function_is_no_improvement() {
    let source =
        MAIN_C.replace("  x = fold(x, 100000);", "  x = fold(x, argc);\n  x = fold(x, 100000);");
    let repo = Repo::program(&source, "", "function = 'fold'");
    repo.edit(
        "main.c",
        "  x = fold(x, 100000);",
        "  for (int i = 0; i < 1000000; i++) x = x * 41 + (x >> 3) + i;",
    );
    repo.check(&[]).exits(2).says(&["moved out of what `function` matches"]);
}

#[test]
fn work_that_may_be_hoisted_out_of_its_function_is_unmet() {
    let source = "#define SPIN(n) for (volatile int i = 0; i < (n); i++)
        __attribute__((noinline)) void parse(void) { SPIN(100000); }
        int main(void) { SPIN(1); parse(); }";
    let repo = Repo::program(source, "", "function = 'parse'");
    repo.edit("main.c", "SPIN(100000)", "SPIN(1000)");
    repo.check(&[]).exits(0).has("work", "improved");
    repo.edit("main.c", "SPIN(1);", "SPIN(800000);");
    repo.check(&[]).exits(2).says(&["`parse` does less and the whole program does more"]);
}

#[test]
#[ignore = "slow"]
fn a_prebuilt_folder_serves_only_its_own_recipe() {
    let mut repo = Repo::c("", "");
    repo.slow_down();
    let folder = repo.outside("built").display().to_string();
    let slow = "cc -O0 -g main.c -o app";
    repo.run(&["build", "--baseline", "main", "--build", slow, "--out", &folder]).exits(0);
    repo.check(&["--prebuilt", &folder, "--threshold", "time=off"]).exits(1).says(&["fold"]);
    repo.check(&["--prebuilt", &folder, "--build", "cc -O2 main.c -o app"])
        .exits(2)
        .says(&["--build"]);
    repo.set("PERFGATE_CACHE_DIR", repo.outside("elsewhere"));
    repo.check(&["--prebuilt", &folder, "--threshold", "time=off"]).exits(1);
}

#[test]
fn a_prebuilt_program_that_looks_where_it_was_built_is_refused() {
    let source = "#include <stdio.h>\nint main(void) { fopen(INPUT, \"r\"); }";
    let mut repo = project(r#"cc "-DINPUT=\"$PWD/Makefile\"" other.c -o app"#, "./app");
    repo.write("other.c", source);
    repo.sh("git add -A; git commit -qm other; git branch -f main");
    let folder = repo.outside("built").display().to_string();
    repo.run(&["build", "--baseline", "main", "--out", &folder]).exits(0);
    repo.check(&["--prebuilt", &folder]).exits(0);
    repo.set("PERFGATE_CACHE_DIR", repo.outside("elsewhere"));
    repo.check(&["--prebuilt", &folder]).exits(2).says(&["where its side was built"]);
}

#[test]
fn what_one_sides_run_leaves_outside_spares_the_other_no_work() {
    let repo = project("cc -O2 main.c -o app", "cat $OUT/answer || ./app > $OUT/answer");
    repo.edit("perfgate.toml", "name = ", "pass_env = ['OUT']\nname = ");
    repo.sh("git commit -qam cached; git branch -f main");
    repo.slow_down();
    // The second check has base's build from the cache.
    for _ in 0..2 {
        repo.check(&UNTIMED).exits(2).says(&["which a run of the other side left"]);
        repo.sh("rm ../shared/answer");
    }
}

#[test]
fn a_build_that_fails_once_is_still_traced() {
    let repo = project(
        "test -d $OUT/tried || ! mkdir $OUT/tried && cc \"$(cat $OUT/where)/main.c\" -o app",
        "./app",
    );
    repo.sh("echo \"$PWD\" > ../shared/where");
    repo.slow_down();
    repo.check(&UNTIMED).exits(2).says(&["main.c` in your checkout"]);
}

#[test]
fn an_earlier_install_that_runs_in_place_of_the_build_is_refused() {
    let repo = project("cc -O2 main.c -o app", "app");
    repo.sh("cc -O2 main.c -o ../shared/app");
    repo.slow_down();
    repo.check(&UNTIMED).exits(2).says(&["shared/app` and not its own side's `app`"]);
}

#[test]
fn a_marker_that_a_cache_leaves_is_nobodys_code() {
    let repo = project(
        "test -f extra.h; test -f $OUT/marker || cat main.c extra.h > $OUT/marker; cc -O2 main.c -o app",
        "./app",
    );
    repo.write("extra.h", "");
    repo.sh("git add -A; git commit -qm extra; git branch -f main");
    repo.write("extra.h", "// Words.");
    repo.check(&UNTIMED).exits(0);
}
