//! Base's build and counts are kept, and never stand in for anything else.

use crate::support::{MAIN_C, Outcome, Repo, binary, require, tools};

const BUILD: &str = "Reusing the build of base";
const COUNTS: &str = "of base from the cache";

fn check(repo: &Repo, args: &[&str]) -> Outcome {
    repo.check(&[&["--threshold", "time=off"], args].concat())
}

#[test]
#[ignore = "slow"]
fn the_next_push_reuses_base_until_it_is_damaged_cleared_or_turned_off() {
    let repo = Repo::c("", "");
    repo.reword();
    let first = check(&repo, &[]);
    first.is_exact().omits(BUILD).omits(COUNTS);
    repo.slow_down();
    let second = check(&repo, &[]);
    second.blames("instructions", "fold").says(&[BUILD, COUNTS, "main.c:14"]);
    assert_ne!(first.metric("time")["pairs"][0]["base"], second.metric("time")["pairs"][0]["base"]);

    repo.sh("git checkout -q main.c");
    repo.reword();
    check(&repo, &["--no-cache"]).is_exact().omits(BUILD).omits(COUNTS);
    for damage in [
        "for file in */files/*; do printf 9 | dd of=$file bs=1 seek=300 conv=notrunc 2>/dev/null; done",
        "sed -i '2s/1/2/g' */manifest",
        "rm -r */files",
    ] {
        repo.sh(&format!("cd ../cache/store; {damage}"));
        check(&repo, &[]).is_exact().omits(BUILD).omits(COUNTS);
    }
    check(&repo, &[]).is_exact().says(&[BUILD, COUNTS]);
    repo.write("../cache/store/mine/notes", "not perfgate's");
    repo.run(&["cache", "clear"]).exits(0).says(&["holds 0 B"]);
    assert_eq!(repo.sh("ls ../cache/store"), "mine");
}

#[test]
#[ignore = "slow"]
fn whatever_affects_a_build_or_a_count_is_in_its_key() {
    let source = "#include <stdio.h>\n#include <stdlib.h>\nint main(void) { int n = ROUNDS + LINKED + OUTSIDE, read; fscanf(fopen(getenv(\"INPUT\"), \"r\"), \"%d\", &read);\nfor (volatile int i = 0; i < n + read; i++); return puts(\"%u\\n\") < 0; }";
    let mut repo = Repo::program(source, "link = ['data']", "pass_env = ['INPUT']");
    repo.edit(
        "perfgate.toml",
        "cc -O2",
        &format!(
            "cc -O2 -DROUNDS=$ROUNDS -include data -include {}",
            repo.outside("outside.h").display()
        ),
    );
    repo.commit("flags");
    repo.sh("git branch -f main; echo '#define LINKED 1000' > data; echo '#define OUTSIDE 1000' > ../outside.h; echo 1000 > ../input");
    repo.set("ROUNDS", "1000");
    repo.set("INPUT", repo.outside("input"));
    repo.reword();
    // A stale base would have another count than head.
    let exact = |repo: &Repo| {
        check(repo, &["--threshold", "cycles=off"]).is_exact();
    };
    repo.edit("main.c", "%u.", "%u!");
    exact(&repo);
    for change in
        ["sed -i s/1000/2000/ data", "sed -i s/1000/2000/ ../outside.h", "echo 2000 > ../input"]
    {
        repo.sh(change);
        exact(&repo);
    }
    repo.set("ROUNDS", "2000");
    exact(&repo);
}

#[test]
#[ignore = "slow"]
fn a_folder_of_logs_is_no_input_unless_the_build_reads_from_it() {
    for (reader, is_reused) in [("ls -l", true), ("grep -r built", false)] {
        let mut repo = Repo::c("", "");
        let logging = format!("{reader} $LOGS; echo built > $(mktemp -p $LOGS); cc -O2");
        repo.edit("perfgate.toml", "cc -O2", &logging);
        repo.commit("logs");
        repo.sh("git branch -f main; mkdir ../logs; echo built > ../logs/old");
        repo.set("LOGS", repo.outside("logs"));
        repo.reword();
        check(&repo, &[]).is_exact();
        assert_eq!(check(&repo, &[]).is_exact().stderr.contains(BUILD), is_reused, "{reader}");
    }
}

#[test]
fn the_cache_keeps_to_its_cap() {
    let mut repo = Repo::c("", "");
    repo.reword();
    check(&repo, &[]).exits(0);
    assert_ne!(repo.sh("ls ../cache/store"), "");
    repo.set("PERFGATE_CACHE_SIZE", "1 KiB");
    check(&repo, &[]).is_exact();
    assert_eq!(repo.sh("ls ../cache/store"), "");
    repo.set("PERFGATE_CACHE_SIZE", "lots");
    check(&repo, &[]).exits(2).says(&["not a size"]);
}

#[test]
fn cargo_rebuilds_what_changed_and_nothing_else() {
    rebuild_with_cargo(&[]);
}

#[test]
fn cargo_does_so_in_its_newer_build_layout_too() {
    let repo = rebuild_with_cargo(&[
        ("RUSTC_BOOTSTRAP", "1"),
        ("CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT", "true"),
    ]);
    repo.sh("ls -d ../cache/work/*/0/head/checkout/target/release/build/steady/*/fingerprint");
}

fn rebuild_with_cargo(variables: &[(&str, &str)]) -> Repo {
    let config = "build = 'cargo build --release 2>&1 | grep Compiling >> $LOG'\n[[bench]]\nname = 'work'\ncommand = ['target/release/app']\nsame_output = true";
    let mut repo = Repo::with(&[
        ("perfgate.toml", config),
        (".gitignore", "target\nCargo.lock\nmade.txt\n"),
        ("Cargo.toml", "[workspace]\nmembers = ['app']\nresolver = '2'"),
        (
            "app/Cargo.toml",
            "[package]\nname = 'app'\nedition = '2021'\n[dependencies]\nsteady = { path = '../steady' }\nreader = { path = '../reader' }",
        ),
        (
            "app/build.rs",
            "fn main() { std::fs::write(\"made.txt\", \"made\").unwrap(); println!(\"cargo::rerun-if-changed=build.rs\") }",
        ),
        (
            "app/src/main.rs",
            "fn main() { println!(\"{} {} {}\", steady::WORD, reader::WORD, include_str!(\"../made.txt\")) }",
        ),
        ("steady/Cargo.toml", "[package]\nname = 'steady'"),
        ("steady/src/lib.rs", "pub const WORD: &str = \"same\";"),
        ("reader/Cargo.toml", "[package]\nname = 'reader'"),
        ("reader/src/lib.rs", "pub const WORD: &str = include_str!(\"../../word.md\");"),
        ("word.md", "old"),
    ]);
    repo.set("LOG", repo.outside("log"));
    variables.iter().for_each(|(name, value)| repo.set(name, value));
    for word in ["new", "now"] {
        repo.write("word.md", word);
        repo.check(&[])
            .exits(2)
            .says(&["base, line 1: same old made", &format!("head, line 1: same {word} made")]);
    }
    assert_eq!(repo.read("../log").matches("Compiling steady").count(), 1);
    repo
}

#[test]
#[ignore = "slow"]
fn a_cached_count_that_no_longer_holds_neither_raises_nor_hides_an_alarm() {
    // Its work follows something that no trace shows, as it might follow the date.
    let source = "#include <sys/resource.h>\nint main(void) { struct rlimit it; getrlimit(RLIMIT_MSGQUEUE, &it); for (volatile long i = 0; i < it.rlim_cur * 1000 * 10; i++); return 0; }\n";
    let repo = Repo::program(source, "", "");
    let check = |limit: u32| {
        let script = format!(
            "prlimit --msgqueue={limit} '{}' check --baseline main --threshold time=off || true",
            binary().display()
        );
        repo.sh(&script).lines().next().unwrap().to_owned()
    };
    repo.edit("main.c", "* 10;", "* 20;");
    assert!(check(20).starts_with("FAILED"));
    repo.edit("main.c", "* 20; i++); return 0;", "* 10; i++); return it.rlim_cur == 7;");
    assert!(check(40).contains("1 of 1 benchmark unchanged"));
    repo.edit("main.c", "* 10;", "* 15;");
    assert!(check(20).starts_with("FAILED"));
}

#[test]
fn a_cached_build_that_lacks_what_it_fetched_is_built_again() {
    let config = "build = 'touch $FETCHED/$(cat version); echo $FETCHED/$(cat version) > uses'\n[[bench]]\nname = 'work'\ncommand = 'read path < uses; test -e $path'";
    let mut repo = Repo::with(&[("perfgate.toml", config), ("version", "1")]);
    repo.set("FETCHED", repo.outside("fetched"));
    repo.write("version", "2");
    repo.sh("mkdir $FETCHED");
    check(&repo, &[]).exits(0);
    repo.sh("rm $FETCHED/*");
    check(&repo, &[]).exits(0).says(&[BUILD, "Restarting", "Building base"]);
}

#[test]
#[ignore = "slow"]
fn a_cache_in_shared_memory_hides_no_change() {
    let (mut repo, folder) = (Repo::c("", ""), tempfile::tempdir_in("/dev/shm").unwrap());
    repo.set("PERFGATE_CACHE_DIR", folder.path());
    repo.slow_down();
    let outcome = check(&repo, &[]);
    // Some containers run no program from there, which is an error and no pass.
    assert_ne!(outcome.code, 0, "{}", outcome.stdout);
}

#[test]
#[ignore = "needs ccache"]
fn ccache_serves_both_sides() {
    require("ccache", "ccache --version");
    let mut repo = Repo::c("", "");
    repo.edit(
        "perfgate.toml",
        "cc -O2 -g -pthread main.c -o app",
        "ccache cc -O2 -g -c main.c && cc main.o -o app",
    );
    repo.commit("ccache");
    repo.sh("git branch -f main");
    repo.set("CCACHE_DIR", repo.outside("ccache"));
    repo.slow_down();
    for _ in 0..2 {
        check(&repo, &["--no-cache"]).blames("instructions", "fold");
    }
    assert_eq!(
        repo.sh("ccache --print-stats | awk '/_cache_hit/ { hits += $2 } END { print hits }'"),
        "2"
    );
}

#[test]
#[ignore = "needs sccache"]
fn sccache_serves_both_sides_and_no_server_outlives_its_side() {
    let sccache = tools().join("sccache/bin/sccache");
    require("sccache", &format!("'{}' --version", sccache.display()));
    let config = "build = 'cargo build --release && $RUSTC_WRAPPER --show-stats >> $LOG'\n[[bench]]\nname = 'work'\ncommand = ['target/release/app']";
    let mut repo = Repo::with(&[
        ("perfgate.toml", config),
        (".gitignore", "target\nCargo.lock\n"),
        ("Cargo.toml", "[package]\nname = 'app'\nedition = '2021'"),
        ("src/main.rs", "fn main() { app::spin() }"),
        (
            "src/lib.rs",
            "#[inline(never)]\npub fn spin() { for i in 0..100_000 { std::hint::black_box(i); } }",
        ),
    ]);
    repo.set("RUSTC_WRAPPER", &sccache);
    for name in ["SCCACHE_DIR", "SCCACHE_SERVER_UDS", "LOG"] {
        repo.set(name, repo.outside(&name.to_lowercase()));
    }
    repo.edit("src/lib.rs", "100_000", "200_000");
    for _ in 0..2 {
        check(&repo, &["--no-cache"]).blames("instructions", "spin");
    }
    // Each side starts its own server, which counts from zero.
    assert_eq!(repo.sh("awk '/^Cache hits +[0-9]/ { printf $3 }' $LOG"), "0011");
}

/// `build` runs before the program is compiled, and the benchmark is `command`.
fn building(build: &str, command: &str) -> Repo {
    let config = format!(
        "build = '''{build}\ncc -O2 -g main.c -o app'''\n[[bench]]\nname = 'work'\ncommand = '''{command}'''"
    );
    let files =
        [("main.c", MAIN_C), ("perfgate.toml", &config), ("a", "old"), ("b", ""), ("gone/c", "")];
    Repo::with(&files)
}

#[test]
#[ignore = "slow"]
fn a_cached_side_has_whatever_its_build_made() {
    let build =
        "mkfifo pipe; mkdir empty; chmod 700 empty; echo 1 > one; ln one two; rm -r gone b; mkdir b
        cp -p a was; echo new > a; touch -r was a; mkdir __pycache__; echo 1 > __pycache__/input";
    let is_whole = "test -p pipe -a one -ef two -a ! -e gone -a -d b -a -s __pycache__/input && grep -q new a && ls -ld empty | grep -q drwx------";
    let repo = building(build, &format!("{is_whole} || ./app"));
    check(&repo, &["--measure-all"]).has("work", "unchanged");
    check(&repo, &["--measure-all"]).has("work", "unchanged").says(&[BUILD]).omits("Restarting");
}

#[test]
fn restoring_a_side_removes_nothing_through_a_link() {
    let mut repo = building("rm -r gone; ln -s \"$SHARED\" gone", "./app");
    repo.write("../shared/c", "mine");
    repo.set("SHARED", repo.outside("shared"));
    check(&repo, &[]).exits(0);
    check(&repo, &[]).exits(0).says(&[BUILD]);
    assert_eq!(repo.read("../shared/c"), "mine");
}

#[test]
#[ignore = "slow"]
fn an_input_in_a_folder_that_is_named_like_a_cache_is_not_the_same() {
    for path in ["__pycache__/rows", "node_modules/.vite-temp/rows"] {
        let repo = building(
            &format!("mkdir -p $(dirname {path}); seq $(wc -c < a)000 > {path}"),
            &format!("sort {path}"),
        );
        repo.write("a", "longer");
        check(&repo, &[]).exits(1);
    }
}

#[test]
#[ignore = "slow"]
fn a_rise_in_no_edited_code_is_measured_again_on_a_fresh_base() {
    // No trace shows that a build asked whether a process is there.
    let mut helper = std::process::Command::new("sleep").arg("600").spawn().unwrap();
    let repo =
        building(&format!("kill -0 {} || touch slow", helper.id()), "test ! -e slow || ./app");
    repo.write("README.md", "words");
    check(&repo, &[]).exits(0);
    helper.kill().and_then(|()| helper.wait()).unwrap();
    check(&repo, &[]).exits(0).says(&[BUILD, "Restarting"]);
}
