//! Older and newer versions of the tools that a project brings.

use crate::support::{Repo, require, tools};

const UNTIMED: [&str; 2] = ["--threshold", "time=off"];

fn put_first(repo: &mut Repo, folder: std::path::PathBuf) {
    repo.set("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
}

#[test]
fn a_git_or_rust_that_is_too_old_is_named() {
    let mut repo = Repo::with(&[("Cargo.toml", "[package]\nname = 'a'"), ("src/lib.rs", "")]);
    let folder = repo.outside("bin");
    put_first(&mut repo, folder);
    repo.write("../bin/rustc", "#!/bin/sh\necho 'rustc 1.76.0 (07dca489a 2024-02-04)'\n");
    repo.check(&[]).exits(2).says(&["Rust 1.76 is too old", "1.77"]);
    repo.write("../bin/git", "#!/bin/sh\necho git version 2.25.1\n");
    repo.run(&["check"]).exits(2).says(&["git 2.25 is too old", "2.30"]);
    repo.run(&["doctor"]).exits(2).says(&["git 2.25 is too old"]);
}

#[test]
#[ignore = "needs git 2.30"]
fn the_oldest_git_compares_a_shallow_clone_and_records_it() {
    let folder = tools().join("old-git/bin");
    require("git 2.30", &format!("'{}/git' --version", folder.display()));
    let mut repo = Repo::c("thresholds.time = 'off'", "");
    repo.slow_down();
    repo.commit("slower");
    repo.sh(&format!(
        "git clone -q --depth 1 \"file://$PWD\" ../clone; mkdir ../bin; ln -s '{}/git' ../bin",
        folder.display()
    ));
    repo.folder = repo.outside("clone");
    let links = repo.outside("bin");
    put_first(&mut repo, links);
    repo.write("untracked", "");
    repo.check(&[]).blames("instructions", "fold");
    repo.run(&["record", "HEAD"]).exits(0);
    repo.sh("git config core.sparseCheckout true");
    repo.check(&[]).exits(2).says(&["sparse", "2.34"]);
}

#[test]
#[ignore = "needs glibc 2.17"]
#[cfg(target_arch = "x86_64")]
fn a_program_on_an_old_c_library_is_seeded_and_counted() {
    let root = tools().join("old-libc/x86_64-conda-linux-gnu/sysroot").display().to_string();
    require("glibc 2.17", &format!("test -d '{root}'"));
    let source = "#include <stdio.h>
        int main(void) {
            unsigned short rounds = 0;
            fread(&rounds, sizeof rounds, 1, fopen(\"/dev/urandom\", \"r\"));
            for (volatile int i = 0; i < rounds; i++);
        }";
    let build = format!(
        "cc -O2 -g -no-pie main.c -o app --sysroot={root} -B{root}/usr/lib64 -L{root}/usr/lib64 \
        -Wl,-rpath,{root}/lib64,--dynamic-linker={root}/lib64/ld-linux-x86-64.so.2"
    );
    let flags = ["--measure-all", UNTIMED[0], UNTIMED[1], "--build", &build, "--", "./app"];
    Repo::with(&[("main.c", source)]).check(&flags).is_exact();
}

#[test]
#[ignore = "slow"]
fn a_modules_glob_takes_in_its_methods_under_either_mangling() {
    let source = "mod lexer {
        pub struct Lexer;
        fn spin(rounds: u32) { for round in 0..rounds { std::hint::black_box(round); } }
        #[inline(never)] pub fn start() { spin(10_000) }
        impl Lexer { #[inline(never)] pub fn peek(&self) { spin(20_000) } }
        impl Drop for Lexer { #[inline(never)] fn drop(&mut self) { spin(30_000) } }
    }
    fn main() { lexer::start(); lexer::Lexer.peek(); }";
    let config = |mangling: &str| {
        format!(
            "build = 'RUSTC_BOOTSTRAP=1 rustc -O -g -Zunstable-options -Csymbol-mangling-version={mangling} app.rs'
            [[bench]]\nname = 'work'\ncommand = ['./app']\nfunction = 'app::lexer::*'"
        )
    };
    let counts = ["legacy", "v0"].map(|mangling| {
        let repo = Repo::with(&[("app.rs", source), ("perfgate.toml", &config(mangling))]);
        repo.edit("app.rs", "20_000", "40_000");
        let outcome = repo.check(&UNTIMED);
        outcome.blames("instructions", "peek").metric("instructions")["change"].as_f64().unwrap()
    });
    assert!(counts.iter().all(|change| (change - 1.0 / 3.0).abs() < 0.01), "{counts:?}");
}

#[test]
#[ignore = "needs mold"]
fn a_program_that_mold_linked_is_read_or_the_linker_is_named() {
    require("mold", "mold --version");
    let repo = Repo::c("", "");
    repo.sh("sed -i 's/cc -O2/cc -fuse-ld=mold -O2/' perfgate.toml; git commit -qam mold; git branch -f main");
    repo.slow_down();
    let outcome = repo.check(&UNTIMED);
    if outcome.exits(1).metric("instructions")["functions"][0]["name"] != "fold" {
        outcome.warns("no-symbols").says(&["link without mold"]).omits("without `-s`");
    }
}

#[test]
#[ignore = "needs a current Google Benchmark"]
fn google_benchmark_does_not_start_itself_again() {
    let library = tools().join("benchmark");
    require("Google Benchmark", &format!("test -d '{}'", library.display()));
    let source = "#include <benchmark/benchmark.h>
        static void Spin(benchmark::State &state) {
            for (auto _ : state) for (int i = 0; i < 1000; i++) benchmark::DoNotOptimize(i);
        }
        BENCHMARK(Spin);
        #include <sys/personality.h>
        int main(int argc, char **argv) {
            int before = personality(0xffffffff);
            char failure[] = \"/bin/false\", *again[] = {failure, nullptr};
            benchmark::MaybeReenterWithoutASLR(1, again);
            if (personality(0xffffffff) != before) return 1;
            benchmark::Initialize(&argc, argv);
            benchmark::RunSpecifiedBenchmarks();
        }";
    let config = format!(
        "[[suite]]\nharness = 'google-benchmark'\ntargets = ['spin']
        build = 'c++ -O2 -g spin.cc -o spin -I{0}/include -L{0}/lib -Wl,-rpath,{0}/lib -lbenchmark'",
        library.display()
    );
    let repo = Repo::with(&[("spin.cc", source), ("perfgate.toml", &config)]);
    repo.write("README", "Nothing reads this.");
    assert_eq!(repo.check(&[]).exits(0).bench("Spin")["measured"], false);
    repo.edit("spin.cc", "1000", "2000");
    let outcome = repo.check(&[]);
    assert!(outcome.exits(1).metric("time")["head"].is_number(), "{}", outcome.stdout);
}

#[test]
fn a_google_benchmark_that_would_ignore_its_settings_is_named() {
    // The words by which a program with version 1.5.1 is known.
    let source = "const char words[] = \"benchmark_list_tests\\0BENCHMARK_\";\nint main(void) {}";
    let config =
        "[[suite]]\nharness = 'google-benchmark'\ntargets = ['old']\nbuild = 'cc old.c -o old'";
    let repo = Repo::with(&[("old.c", source), ("perfgate.toml", config)]);
    repo.check(&[]).exits(2).says(&["Google Benchmark is too old", "1.5.2"]);
}

#[test]
#[ignore = "slow"]
fn a_shim_is_measured_only_where_the_sides_choose_different_versions() {
    let config = "[[bench]]\nname = 'work'\ncommand = 'python3 work.py'";
    let mut repo =
        Repo::with(&[("perfgate.toml", config), ("work.py", ""), (".python-version", "old")]);
    // Each stands for an interpreter, which says where it is when asked.
    for (version, work) in [("old", "true"), ("new", "sleep 0.05")] {
        let text = format!("#!/bin/sh\nif [ $# = 2 ]; then echo $0; else {work}; fi\n");
        repo.write(&format!("../versions/{version}/python3"), &text);
    }
    let (versions, log) = (repo.outside("versions"), repo.outside("log"));
    let shim = format!(
        "#!/bin/sh\n[ $1 != work.py ] || echo >>'{}'\nexec '{}'/$(cat .python-version)/python3 \"$@\"\n",
        log.display(),
        versions.display()
    );
    repo.write("../shims/python3", &shim);
    repo.sh("chmod +x ../shims/python3 ../versions/*/python3");
    repo.set("PATH", format!("{}:/usr/bin:/bin", repo.outside("shims").display()));
    let flags = ["--measure-all", "--threshold=off", "--threshold=cycles=off"];
    repo.check(&flags).exits(0);
    assert!(!log.exists());
    repo.sh("sed -i /echo/d ../shims/python3");
    repo.write(".python-version", "new");
    repo.check(&flags).exits(1).has("work", "regressed");
}
