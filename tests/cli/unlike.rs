//! Runs that do otherwise under Valgrind than natively.

use crate::support::{MAIN_C, Repo};

const TIME_ALONE: [&str; 2] = ["--threshold=instructions=off", "--threshold=cycles=off"];

#[test]
#[ignore = "slow"]
fn a_helper_that_fails_only_in_simulation_voids_the_counts() {
    let feed =
        "#include <valgrind/valgrind.h>\nint main(void) { return RUNNING_ON_VALGRIND ? 3 : 0; }";
    let config = "build = 'cc -O2 -g main.c -o app && cc feed.c -o feed'\n[[bench]]\nname = 'work'\ncommand = 'grep -q x /dev/null; ./feed | ./app'";
    let repo = Repo::with(&[("main.c", MAIN_C), ("feed.c", feed), ("perfgate.toml", config)]);
    repo.reword();
    repo.check(&[]).exits(2).says(&["`feed` exited with status 3 under Valgrind but not natively"]);
    repo.check(&TIME_ALONE).exits(0);
}

#[test]
#[ignore = "slow"]
fn a_vast_reservation_is_named_and_its_remedy_works() {
    let reserve = "  if (mmap(0, 1UL << 40, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED) return 1;\n  x = fold";
    let repo = Repo::program(
        &format!("#include <sys/mman.h>\n{}", MAIN_C.replace("  x = fold", reserve)),
        "",
        "",
    );
    repo.edit("main.c", "  printf", "  usleep(30000);\n  printf");
    repo.check(&[]).exits(2).says(&["of address space", "time alone"]).omits("watchdog");
    assert_eq!(repo.check(&TIME_ALONE).exits(1).metric("time")["status"], "regressed");
}

#[test]
#[ignore = "slow"]
fn long_doubles_excuse_no_rise_that_they_have_no_part_in() {
    let source = "#include <unistd.h>\nvolatile long double one = 1;\nint main(void) { for (volatile int i = 0; i < 100000; i++); usleep(30000); return one > 2; }";
    let repo = Repo::program(source, "", "");
    repo.edit("main.c", "100000", "200000");
    repo.check(&[]).blames("instructions", "main");
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "slow"]
fn a_loop_that_only_valgrinds_arithmetic_prolongs_is_judged_by_time() {
    let extended = "volatile long double step = 1; for (int i = 0; i < 70 || (i < CAP && 1 + tiny == 1); i++) step /= 2;";
    let flushed = "_mm_setcsr(_mm_getcsr() | 0x8040); for (int i = 0; i < 70 || (i < CAP && small / 1e9 > 0); i++) sink++;";
    for (work, cause) in [(extended, "`long double`"), (flushed, "flush tiny numbers")] {
        let source = format!(
            "#include <xmmintrin.h>\n#define CAP 100\nvolatile long double tiny = 1e-18L; volatile double small = 1e-305, sink;\nint main(void) {{ for (int round = 0; round < 2000; round++) {{ {work} }} }}"
        );
        let repo = Repo::program(&source, "", "");
        repo.edit("main.c", "CAP 100", "CAP 400");
        repo.check(&[]).exits(0).warns("not-measurable").says(&[cause]);
        repo.edit("main.c", "round < 2000", "round < 20000");
        repo.check(&[]).exits(1);
    }
}

/// Fails unless the kernel's vector, or else the file of it, gives the name that it was started by.
const ASKS_ITS_NAME: &str = r#"#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>
static unsigned long vector[128];
int main(int argc, char **argv) {
  if (prctl(0x41555856, vector, sizeof vector, 0L, 0L) < 0)
    if (read(open("/proc/self/auxv", O_RDONLY), vector, sizeof vector) < 0) return 3;
  for (unsigned long *at = vector; *at; at += 2)
    if (*at == AT_EXECFN && !strstr((char *)at[1], "/cat")) return 4;
  for (volatile int i = 0; i < 500000; i++);
}"#;

#[test]
#[ignore = "slow"]
fn a_program_that_asks_for_its_own_name_is_counted_alone_and_as_a_child() {
    let config = "build = 'cc -O2 -g main.c -o cat'\nthresholds.time = 'off'
        [[bench]]\nname = 'alone'\ncommand = ['./cat']
        [[bench]]\nname = 'child'\ncommand = './cat && ./cat'";
    let repo = Repo::with(&[("main.c", ASKS_ITS_NAME), ("perfgate.toml", config)]);
    repo.edit("main.c", "500000", "600000");
    repo.check(&[]).exits(1).has("alone", "regressed").has("child", "regressed");
}

#[test]
fn doctor_tells_whether_cat_can_be_counted() {
    let mut repo = Repo::empty();
    repo.set("PATH", format!("{}:{}", repo.folder.display(), std::env::var("PATH").unwrap()));
    let doctor_with = |source: &str| {
        repo.write("cat.c", source);
        repo.sh("cc cat.c -o cat");
        repo.run(&["doctor"])
    };
    doctor_with(ASKS_ITS_NAME).exits(0).says(&["runs under Valgrind"]);
    doctor_with("#include <valgrind/valgrind.h>\nint main(void) { return RUNNING_ON_VALGRIND; }")
        .exits(0)
        .says(&["cannot be counted", "seccomp"]);
}
