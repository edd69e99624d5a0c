//! What a run tells of its progress. Only the console prints it.

use super::{Revision, Side};

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    Resolving {
        baseline: &'a str,
    },
    /// Any other step, as a verb and its object.
    Step {
        verb: &'a str,
        subject: &'a str,
    },
    /// A stage that no other event begins. It is not shown.
    Began(Stage),
    CheckingOut,
    Preparing,
    Building {
        side: Side,
        revision: &'a Revision,
    },
    WarmingUp {
        side: Side,
    },
    Counting {
        benchmarks: usize,
        runs: usize,
        again: bool,
    },
    /// In resident processes.
    TimingBriefly {
        benchmarks: usize,
        /// Such a round only goes on with the step.
        again: bool,
    },
    Timing {
        benchmarks: usize,
    },
    Sampling {
        benchmark: &'a str,
    },
    /// Part of the step that the last other event began.
    Advanced {
        done: usize,
        of: usize,
    },
}

/// What a report gives the seconds of.
#[derive(Clone, Copy, Debug)]
pub enum Stage {
    Start,
    Checkout,
    Build,
    List,
    WarmUp,
    Scout,
    Count,
    Time,
    Coverage,
    Explain,
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Checkout => "checkout",
            Self::Build => "build",
            Self::List => "list",
            Self::WarmUp => "warm_up",
            Self::Scout => "scout",
            Self::Count => "count",
            Self::Time => "time",
            Self::Coverage => "coverage",
            Self::Explain => "explain",
        }
    }
}

impl Event<'_> {
    /// The one that it begins.
    pub fn stage(self) -> Option<Stage> {
        match self {
            Self::Began(stage) => Some(stage),
            Self::Resolving { .. } => Some(Stage::Start),
            Self::CheckingOut => Some(Stage::Checkout),
            Self::Preparing | Self::Building { .. } => Some(Stage::Build),
            Self::WarmingUp { .. } => Some(Stage::WarmUp),
            Self::Counting { .. } => Some(Stage::Count),
            Self::TimingBriefly { .. } | Self::Timing { .. } => Some(Stage::Time),
            Self::Step { .. } | Self::Sampling { .. } | Self::Advanced { .. } => None,
        }
    }
}

pub type Progress<'a> = &'a (dyn Fn(Event<'_>) + Sync);
