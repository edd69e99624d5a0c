//! Runs that watch a benchmark's Python and JavaScript.

pub mod explain;
pub mod reach;
pub mod record;
