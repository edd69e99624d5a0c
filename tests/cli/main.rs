//! The binary against real git, Valgrind and perf.

#[path = "../support/mod.rs"]
mod support;

mod bad_input;
mod baseline;
mod bounds;
mod budgets;
mod caching;
mod conditions;
mod dependencies;
mod examples;
mod explain;
mod extensions;
mod fairness;
mod go_bench;
mod harnesses;
mod html;
mod imports;
mod init;
mod intended;
mod interruptions;
mod javascript_bench;
mod layout;
mod manual;
mod many;
mod moved_code;
mod outputs;
mod owners;
mod planning;
mod processes;
mod profile;
mod provenance;
mod reach;
mod regions;
mod residents;
mod runtimes;
mod screen;
mod scripts;
mod set_up;
mod sides;
mod skipping;
mod toolchains;
mod traps;
mod verdict;
mod workloads;
