//! Finds the machine code of one build that may not do what another build's does.
//!
//! The two programs are walked in step. An instruction is *the same* if each of its twins is equal but
//! for addresses, and so is all the data that it names. Every other instruction is *doubted*, which
//! includes all that the walk did not reach or understand. A run that meets no doubted instruction
//! would have run the same ones in the other build.
//!
//! A wrong proof passes a slowdown in silence. So give each new rule a place for an edit in
//! `tests/fixtures/edits`, and run the long test in `soundness.rs`.

mod code;
mod data;
mod image;
mod pieces;
mod program;
mod routes;
#[cfg(all(test, target_arch = "x86_64"))]
mod soundness;
mod twins;
mod walk;
mod wiring;

pub use wiring::Wiring;
