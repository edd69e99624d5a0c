//! Limits, and the metrics behind them.

use crate::support::{MAIN_C, Repo, require_sampling};

#[test]
#[ignore = "slow"]
fn extra_work_fails_and_is_named() {
    let repo = Repo::c("", "");
    repo.slow_down();
    let run = repo.check(&[]);
    run.blames("instructions", "fold").says(&[
        "FAILED",
        "more instructions (limit 2%)",
        "perfgate check --baseline",
    ]);
    let count = run.metric("instructions");
    let listed: f64 = count["functions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["delta"].as_f64().unwrap())
        .sum();
    let total = count["head"].as_f64().unwrap() - count["base"].as_f64().unwrap();
    assert_eq!(listed + count["remainder"]["delta"].as_f64().unwrap_or(0.0), total);
    assert_eq!(
        (&count["runs"], &run.report["dirty"], &run.report["verdict"]),
        (&3.into(), &true.into(), &"fail".into())
    );
    for key in [
        "time",
        "user_time",
        "system_time",
        "peak_memory",
        "page_faults",
        "context_switches",
        "d1_read_misses",
        "ll_write_misses",
    ] {
        assert!(run.metric(key)["head"].is_number(), "{key}");
    }
    require_sampling();
    let share = &run.metric("time")["functions"]
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row["name"] == "scramble")
        .unwrap()["samples"]["head"];
    let [n, total, q, sigma] = ["n", "N", "q", "sigma"].map(|key| share[key].as_f64().unwrap());
    assert!(q == n / total && (sigma - (q * (1.0 - q) / total).sqrt()).abs() < 1e-12);
}

#[test]
#[ignore = "slow"]
fn limits_come_from_the_file_the_benchmark_and_flags() {
    let repo =
        Repo::c("", "thresholds = { instructions = '0.5%' }\n[thresholds]\ninstructions = '50%'");
    repo.edit("main.c", "100000", "104000");
    repo.check(&[]).blames("instructions", "fold");
    repo.check(&["--threshold", "2%", "--threshold", "time=15%"]).exits(0).has("work", "unchanged");
    assert!(
        repo.check(&["--threshold", "off"]).exits(0).metric("instructions")["change"]
            .as_f64()
            .unwrap()
            > 0.007
    );
}

#[test]
fn less_work_is_an_improvement() {
    let repo = Repo::c("", "");
    repo.edit("main.c", "300000", "200000");
    repo.check(&[]).exits(0).has("work", "improved");
}

#[test]
#[ignore = "slow"]
fn a_sleep_fails_on_time_alone() {
    let repo = Repo::c("", "");
    repo.edit("main.c", "  printf", "  usleep(60000);\n  printf");
    let run = repo.check(&[]);
    run.exits(1).says(&["longer", "Waiting", "system calls"]);
    assert_eq!(
        (&run.metric("time")["status"], &run.metric("instructions")["status"]),
        (&"regressed".into(), &"unchanged".into())
    );
}

#[test]
#[ignore = "slow"]
fn cache_misses_fail_on_cycles() {
    let source = "#include <stdio.h>\nstatic int grid[1024][1024];\n__attribute__((noinline)) long walk(void) {\n  long sum = 0;\n  for (int i = 0; i < 1024; i++) for (int j = 0; j < 1024; j++) sum += ((volatile int *)grid[i])[j];\n  return sum;\n}\nint main(void) { grid[1][1] = getchar(); printf(\"%ld\\n\", walk()); }\n";
    let repo = Repo::program(source, "", "thresholds = { instructions = '50%' }");
    repo.edit("main.c", "grid[i])[j]", "grid[j])[i]");
    repo.check(&[]).blames("cycles", "walk").says(&["Memory-bound", "D1 read misses"]);
}

#[test]
#[ignore = "slow"]
fn mispredictions_fail_when_given_a_limit() {
    let source = "volatile int sink;\n__attribute__((noinline)) void choose(unsigned bit) {\n  unsigned x = 1;\n  for (int i = 0; i < 200000; i++) if ((x = x * 1664525 + 1013904223) & bit) sink++; else sink--, sink++;\n}\nint main(int argc, char **argv) { choose(argc << 0); }\n";
    let repo = Repo::program(source, "", "thresholds = { branch_misses = '10%' }");
    repo.edit("main.c", "<< 0", "<< 28");
    repo.check(&[]).blames("branch_misses", "choose").says(&["Branch-bound"]);
}

#[test]
#[ignore = "slow"]
fn memory_limits_name_the_allocating_function() {
    let source = MAIN_C.replace("int main", "__attribute__((noinline)) void hoard(int blocks) {\n  for (int i = 0; i < blocks; i++) {\n    volatile char *block = malloc(1 << 20);\n    for (int at = 0; at < 1 << 20; at += 4096) block[at] = 1;\n  }\n}\nint main").replace("  printf", "  hoard(4);\n  printf");
    let repo = Repo::program(
        &source,
        "",
        "thresholds = { instructions = 'off', cycles = 'off', time = 'off', peak_memory = '20%', allocations = '5%', allocated_bytes = '5%' }",
    );
    repo.edit("main.c", "hoard(4)", "hoard(20)");
    let run = repo.check(&[]);
    run.blames("allocations", "hoard").blames("allocated_bytes", "hoard");
    assert_eq!(
        (&run.metric("allocations")["functions"][0]["delta"], &run.metric("peak_memory")["status"]),
        (&16.into(), &"regressed".into())
    );
}

#[test]
fn without_perf_it_still_times_and_says_so() {
    let mut repo = Repo::c("", "");
    repo.set("PERFGATE_PERF", "/bin/false");
    repo.slow_down();
    let run = repo.check(&[]);
    run.blames("instructions", "fold").warns("no-perf");
    assert_eq!(run.metric("time")["instrument"], "getrusage");
    assert!(run.metric("time")["head"].as_f64().unwrap() > 0.0 && run.metric("ipc").is_null());
}

#[test]
fn an_unclear_result_passes_with_a_warning_unless_strict() {
    let repo = Repo::c("time_budget = '1ms'", "");
    repo.reword();
    repo.check(&[]).exits(0).has("work", "inconclusive").says(&["either side of the limit"]);
    repo.check(&["--strict"]).exits(2);
}
