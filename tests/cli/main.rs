//! The binary against real git, Valgrind and perf.

#[path = "../support/mod.rs"]
mod support;

mod bad_input;
mod budgets;
mod conditions;
mod examples;
mod explain;
mod fairness;
mod html;
mod layout;
mod outputs;
mod processes;
mod profile;
mod sides;
mod traps;
mod verdict;
