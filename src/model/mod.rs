//! The data that flows from the config to the report. Nothing here touches a process or a clock.

mod benchmark;
mod bisection;
mod builder;
mod change;
mod drift;
mod explanation;
mod glob;
mod history;
mod measurement;
mod metric;
mod profile;
mod report;
mod result;
mod side;
pub mod text;
pub mod units;
mod view;

pub use benchmark::*;
pub use bisection::*;
pub use builder::*;
pub use change::*;
pub use drift::*;
pub use explanation::*;
pub use glob::*;
pub use history::*;
pub use measurement::*;
pub use metric::*;
pub use profile::*;
pub use report::*;
pub use result::*;
pub use side::*;
pub use view::*;
