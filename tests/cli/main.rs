//! The binary against real git, Valgrind and perf.

#[path = "../support/mod.rs"]
mod support;

mod bad_input;
mod budgets;
mod conditions;
mod examples;
mod fairness;
mod layout;
mod outputs;
mod processes;
mod sides;
mod traps;
mod verdict;
