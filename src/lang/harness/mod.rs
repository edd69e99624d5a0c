//! What all harnesses share: finding their benchmarks, and running one at a time.

pub mod adapter;
pub mod driver;
pub mod protocol;
pub mod target;
