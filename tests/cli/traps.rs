//! Known traps get their own message.

use crate::support::{MAIN_C, Repo, require, require_sampling};

fn under_valgrind_only(statement: &str) -> Repo {
    let source = MAIN_C.replace("<stdio.h>", "<stdio.h>\n#include <valgrind/valgrind.h>");
    Repo::program(
        &source.replace(
            "  printf",
            &format!("  if (RUNNING_ON_VALGRIND) {{ {statement} }}\n  printf"),
        ),
        "",
        "",
    )
}

#[test]
#[cfg(target_arch = "x86_64")]
fn avx_512() {
    under_valgrind_only("__asm__ volatile(\"vpxord %zmm0, %zmm0, %zmm0\");")
        .check(&["--measure-all"])
        .exits(2)
        .says(&["AVX-512", "target-cpu=native"]);
}

#[test]
fn too_many_threads() {
    let source = "#include <pthread.h>\n#include <unistd.h>\nvoid *idle(void *x) { pause(); return x; }\nint main(void) { pthread_t t; for (int i = 0; i < 20; i++) pthread_create(&t, 0, idle, 0); }\n";
    Repo::program(source, "", "[simulation]\nmax_threads = 8")
        .check(&["--measure-all"])
        .exits(2)
        .says(&["more threads", "max_threads"]);
}

#[test]
#[ignore = "needs clang"]
fn dwarf_5_works_or_is_explained() {
    require("clang", "clang --version");
    let repo =
        Repo::with(&[("main.c", MAIN_C), ("other.c", "int other(int x) { return x + 1; }\n")]);
    let run = repo.check(&[
        "--measure-all",
        "--build",
        "clang -O2 -gdwarf-5 main.c other.c -o app",
        "--",
        "./app",
    ]);
    if run.report["tools"]["valgrind"].as_str().unwrap() < "3.20" {
        run.exits(2).says(&["DWARF 5", "-gdwarf-4"]);
    } else {
        run.is_exact();
    }
}

#[test]
fn a_loop_bounded_by_the_clock_is_unmet() {
    let deadline = "  struct timespec now, end;\n  clock_gettime(CLOCK_MONOTONIC, &end);\n  do { x = fold(x, 2000); clock_gettime(CLOCK_MONOTONIC, &now); }\n  while ((now.tv_sec - end.tv_sec) * 1000 + (now.tv_nsec - end.tv_nsec) / 1000000 < 100);\n  printf";
    let repo = Repo::program(
        &MAIN_C.replace("<stdio.h>", "<stdio.h>\n#include <time.h>").replace("  printf", deadline),
        "",
        "",
    );
    repo.edit("main.c", "2000", "4000");
    repo.check(&["--measure-all"]).exits(2).says(&["until a deadline"]);
}

#[test]
#[ignore = "slow"]
fn fixed_work_that_reads_the_clock_is_no_such_loop() {
    let reading = "  struct timespec now;\n  for (int i = 0; i < 5000; i++) x = fold(x, 2000), clock_gettime(CLOCK_MONOTONIC, &now);\n  printf";
    let repo = Repo::program(
        &MAIN_C.replace("<stdio.h>", "<stdio.h>\n#include <time.h>").replace("  printf", reading),
        "",
        "",
    );
    repo.edit("main.c", "2000", "4000");
    repo.check(&["--threshold", "time=off"]).blames("instructions", "fold");
}

#[test]
#[ignore = "slow"]
fn code_that_only_runs_natively_is_pointed_out() {
    require_sampling();
    let repo = under_valgrind_only("} else { x = native_path(x, 3000000);");
    repo.sh("sed -i 's/^int main/__attribute__((noinline)) unsigned native_path(unsigned x, int n) { while (n--) x = x * 7 + (x >> 2); return x; }\\nint main/' main.c; git commit -qam path; git branch -f main");
    repo.edit("main.c", "3000000", "40000000");
    repo.check(&["--measure-all"]).blames("time", "native_path").warns("cpu-dispatch");
}
