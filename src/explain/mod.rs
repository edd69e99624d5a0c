//! From profiles to the causes of a change. Nothing here sets a status, or touches a process or a clock.

pub mod diagnosis;
pub mod functions;
pub mod graph;
pub mod line;
pub mod self_time;
pub mod traps;
pub mod view;
