//! The builds that a run may need, and the pairs in which they are compared.

use super::{Loan, Revision};

/// One way to build one version of the project.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Variant {
    pub revision: Revision,
    /// With the uncommitted and untracked files.
    pub is_working_tree: bool,
    pub workload: Workload,
    /// Its code is linked in another order, of this number.
    pub layout: Option<u32>,
}

/// Whose `bench_files` a variant has.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Workload {
    #[default]
    Own,
    Head,
}

impl Variant {
    pub fn of_commit(commit: &str) -> Self {
        Self { revision: Revision { name: None, commit: commit.into() }, ..Self::default() }
    }
}

/// Two variants that are built on equal terms and run by turns. Head may be measured by itself.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pair {
    pub base: Option<Variant>,
    pub head: Variant,
    /// The pair that this one builds again, on one workload or in another layout.
    pub origin: Option<PairId>,
    pub loan: Option<Loan>,
}

impl Pair {
    /// Base runs head's workload.
    pub fn new(base: Variant, head: Variant) -> Self {
        Self { base: Some(Variant { workload: Workload::Head, ..base }), ..Self::alone(head) }
    }

    pub fn alone(head: Variant) -> Self {
        Self { head, ..Self::default() }
    }

    /// Gives its place among `pairs`, which may have it already.
    pub fn add_to(self, pairs: &mut Vec<Pair>) -> PairId {
        pairs.iter().position(|known| *known == self).unwrap_or_else(|| {
            pairs.push(self);
            pairs.len() - 1
        })
    }

    /// The working tree against a base, and no piece of history.
    pub fn is_a_change(&self) -> bool {
        self.base.is_some() && self.head.is_working_tree
    }

    pub fn base_revision(&self) -> Option<&Revision> {
        self.base.as_ref().map(|base| &base.revision)
    }
}

/// A pair's place among the plan's.
pub type PairId = usize;

/// Base and head as they were asked for.
pub const CHANGE: PairId = 0;

/// The numbers of the layouts in which code that only moved is linked again.
pub const OTHER_LAYOUTS: [u32; 3] = [1, 2, 3];
