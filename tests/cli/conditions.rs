//! Randomness, addresses and noise.

use crate::support::Repo;

const RANDOM: &str = r#"#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(void) {
  unsigned short words[6];
  if (getrandom(words, 2, 0) != 2 || getentropy(words + 1, 2) || syscall(SYS_getrandom, words + 2, 2, 0) != 2) return 1;
  if (read(open("/dev/urandom", O_RDONLY), words + 3, 2) != 2 || fread(words + 4, 2, 1, fopen("/dev/urandom", "r")) != 1) return 1;
  words[5] = (long)malloc(1) >> 8 ^ (long)words >> 8;
  for (int word = 0; word < 6; word++) for (volatile int i = 0; i < words[word]; i++) {}
  puts("first");
}
"#;

/// Seeds follow from the commit, so a fixed date makes every run draw the same ones.
fn seeded(top: &str) -> Repo {
    let repo = Repo::program(RANDOM, top, "");
    let amend = "git commit -q --amend --no-edit --date=\"$GIT_COMMITTER_DATE\"";
    repo.sh(&format!("export GIT_COMMITTER_DATE='2020-01-01T00:00Z'; {amend}; git branch -f main"));
    repo
}

#[test]
fn every_source_of_randomness_is_the_same_on_both_sides() {
    let mut repo = seeded("");
    repo.set("PERFGATE_CACHE_DIR", repo.outside("a cache: 100%"));
    repo.edit("main.c", "first", "other");
    assert!(
        repo.check(&["--measure-all"]).is_exact().metric("instructions")["spread"]
            .as_f64()
            .unwrap()
            > 0.001,
        "draws must differ"
    );
}

#[test]
#[ignore = "slow"]
fn unseeded_noise_is_explained_and_does_not_fail() {
    let repo = Repo::program(RANDOM, "count_budget = '1s'", "[conditions]\nseeded_random = false");
    repo.edit("main.c", "first", "other");
    repo.check(&["--verbose"]).exits(0).warns("noisy").says(&["varies by", "`main`"]);
}

#[test]
#[ignore = "slow"]
fn shifting_every_later_seed_is_not_a_regression() {
    let repo = seeded("count_budget = '1s'");
    repo.edit(
        "main.c",
        "  if (getrandom",
        "  if (getentropy(words, 2)) return 1;\n  if (getrandom",
    );
    repo.check(&["--verbose"]).exits(0).warns("noisy").says(&["hashing with a random seed"]);
}

#[test]
#[ignore = "slow"]
fn a_real_slowdown_is_found_under_noise() {
    let repo = Repo::program(
        &RANDOM.replace("i < words[word]", "i < 100000 + words[word] / 8"),
        "",
        "[conditions]\nseeded_random = false",
    );
    repo.edit("main.c", "100000", "112000");
    assert!(
        repo.check(&[]).blames("instructions", "main").metric("instructions")["runs"]
            .as_u64()
            .unwrap()
            >= 8
    );
}

#[test]
fn pins_apply_under_simulation_and_yield_to_the_config() {
    let probe = "test \"$OMP_NUM_THREADS\" = 3 && test \"${RAYON_NUM_THREADS:-1}\" = 1 && test -n \"$PYTHONHASHSEED\" && test -z \"$GLIBC_TUNABLES\"";
    let config = format!(
        "env = {{ OMP_NUM_THREADS = '3' }}\n[conditions]\npinned_dispatch = false\n[[bench]]\nname = 'x'\ncommand = '{probe}'\n"
    );
    Repo::with(&[("perfgate.toml", &config)])
        .check(&["--measure-all"])
        .is_exact()
        .warns("start-up");
}

#[test]
#[ignore = "slow"]
fn only_a_sequential_benchmark_is_timed_on_one_processor() {
    crate::support::require("a second processor", "test $(nproc) -gt 1");
    let source = "#define _GNU_SOURCE\n#include <sched.h>\n#include <unistd.h>\nint main(void) { cpu_set_t all; sched_getaffinity(0, sizeof all, &all); return CPU_COUNT(&all) == 1; }";
    let repo = Repo::program(source, "", "[[bench]]\nname = 'piped'\ncommand = 'true | ./app'");
    repo.check(&["--measure-all", "--threshold", "time=off"])
        .has("work", "failed")
        .has("piped", "unchanged");
    repo.edit("perfgate.toml", "build =", "conditions.one_processor = false\nbuild =");
    repo.check(&["--measure-all", "work"]).exits(0);
}
