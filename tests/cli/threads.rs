//! Pools of threads, and runtimes that have their own.

use crate::support::{Repo, require};

const POOL: &str = include_str!("../benchmarks/programs/pool.c");

#[test]
#[ignore = "slow"]
fn a_pool_whose_workers_spin_has_steady_counts() {
    let repo = Repo::program(&POOL.replace("ROUNDS", "300"), "", "");
    repo.edit("main.c", "i < 2000", "i < 2100");
    let outcome = repo.check(&["--threshold=time=off"]);
    let count = outcome.blames("instructions", "work").metric("instructions");
    assert!(count["spread"].as_f64().unwrap() < 0.002, "{count}");
}

#[test]
#[ignore = "slow"]
fn the_jvm_is_steady_enough_to_pass_and_to_fail() {
    require("a JDK", "command -v javac");
    let source = "public class Sum {\n  public static void main(String[] words) {\n    long sum = 0;\n    for (int i = 0; i < 3000000; i++) sum += Integer.bitCount(i) % 7;\n    System.out.println(\"sum \" + sum);\n  }\n}\n";
    let config = "build = 'javac -XDstringConcat=inline Sum.java'\n[[bench]]\nname = 'sum'\ncommand = ['java', 'Sum']";
    let repo = Repo::with(&[("Sum.java", source), ("perfgate.toml", config)]);
    repo.edit("Sum.java", "sum \"", "all \"");
    repo.check(&["--threshold=time=off"]).exits(0).has("sum", "unchanged");
    repo.sh("git checkout -q .");
    repo.edit("Sum.java", "3000000", "4000000");
    repo.check(&["--threshold=time=off"]).exits(1).says(&["Sum.java:4"]).omits("until a deadline");
}

#[test]
#[ignore = "slow"]
fn a_collector_that_reads_the_clock_is_no_loop_until_a_deadline() {
    require("a JDK", "command -v javac");
    let source = "public class Heap {\n  public static void main(String[] words) {\n    byte[][] kept = new byte[1500][];\n    for (int i = 0; i < 30000; i++) kept[i % kept.length] = new byte[4096];\n  }\n}\n";
    let config = "build = 'javac Heap.java'\n[[bench]]\nname = 'heap'\ncommand = ['java', 'Heap']\nthresholds = { instructions = 'off', cycles = 'off', time = 'off', peak_memory = '25%' }";
    let repo = Repo::with(&[("Heap.java", source), ("perfgate.toml", config)]);
    repo.edit("Heap.java", "30000", "30500");
    repo.check(&[]).exits(0).omits("until a deadline");
}
