//! Runs that sample a benchmark's Python and JavaScript.

pub mod explain;
pub mod record;
