//! The files that say what work a benchmark does, as against the code that does it.

use serde::{Deserialize, Serialize};

use super::Side;

/// What a changed file is to the benchmarks that use it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum WorkloadFile {
    /// It defines a harness's benchmarks, and is no part of the product.
    HarnessSource,
    /// It is named like a benchmark or like data, and counts where a build reads it too.
    Driver,
    /// Anything else that may be an input. It counts where a run opens it, and does not run it.
    Data,
}

/// Each covers the one before it.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Part {
    HarnessSources,
    Inputs,
}

/// One side runs the other's version of a part of the workload.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Loan {
    pub to: Side,
    pub part: Part,
}
