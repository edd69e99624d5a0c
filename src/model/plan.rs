//! What a run sets out to show. All of it is settled before anything is measured.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Benchmark, Caveat, Claim, InstrumentFacts, Loan, Pair, PairId, Revision, Side, Sides};
use crate::diagnostic::Diagnostic;

/// Every benchmark gets so many draws, under the same seeds in every run. They never fail it.
pub const SCREENING_DRAWS: usize = 2;

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub stamp: PlanStamp,
    /// Head's files that git does not know.
    pub untracked: BTreeSet<PathBuf>,
    /// Every pair that may have to be built. The first is the change's.
    pub pairs: Vec<Pair>,
    /// `None` without a limit on drift, and a caveat where there is no commit to hold it to.
    pub anchor: Option<Result<AnchorPlan, Caveat>>,
    /// It is to tell which of the edited code ran.
    pub tells_edits: bool,
    /// The changed files whose edits must run.
    pub must_cover: Vec<String>,
    /// An acceptance covers the whole change.
    pub accepts_all: bool,
    /// Those of all shards.
    pub benchmarks: Vec<Planned>,
    pub targets: Vec<IdleTarget>,
    pub errors: Vec<Diagnostic>,
    pub caveats: Vec<Caveat>,
    pub policy: Policy,
    pub shard: Option<Shard>,
    /// Each claim's part of the false-alarm rate.
    pub risk: f64,
    /// A base that does not build or run is excused.
    pub forgives_base: bool,
    /// Base's config is in charge.
    pub holds_to_base: bool,
    /// What is provably the same is not measured.
    pub skips: bool,
    /// Those that this host has.
    pub instruments: Vec<InstrumentFacts>,
}

/// A bench target that gives no benchmarks, on one side or both.
#[derive(Clone, Debug)]
pub struct IdleTarget {
    pub name: String,
    /// It runs on base alone, or dies on head when it is asked for its benchmarks.
    pub is_broken: bool,
}

#[derive(Clone, Debug)]
pub struct AnchorPlan {
    /// From the anchor to head.
    pub pair: PairId,
    /// The regressions that were accepted since, or why they are not known.
    pub accepted: Result<Vec<AcceptedSpan>, Diagnostic>,
    /// Why the remote may know of more.
    pub unreached: Option<Diagnostic>,
}

/// One or more accepted landings in a row.
#[derive(Clone, Debug)]
pub struct AcceptedSpan {
    pub benchmarks: BTreeSet<String>,
    /// From the commit before them to their last. Each later pair starts one commit earlier, because
    /// an acceptance is also how a broken commit gets mended.
    pub pairs: Vec<PairId>,
}

/// Tells one run's plan from another's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PlanStamp {
    /// A digest of the project, its rules, and the definitions and limits of all shards' benchmarks.
    pub id: String,
    /// A digest of each side's tracked files.
    pub trees: Sides<String>,
    /// For a shard: head's untracked files.
    pub untracked: BTreeMap<String, UntrackedFile>,
    /// Follows from the commits and trees. The seeds of all but the screening draws follow from it.
    pub seed: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct UntrackedFile {
    pub content: String,
    /// A build or a benchmark may have read it.
    pub is_used: bool,
}

/// An untracked file that one run used and the other did not have, or had with another content.
pub fn untracked_difference(runs: [&BTreeMap<String, UntrackedFile>; 2]) -> Option<&String> {
    let content = |run: usize, path: &String| runs[run].get(path).map(|file| &file.content);
    let used = runs.into_iter().flatten().filter(|(_, file)| file.is_used);
    used.map(|(path, _)| path).find(|path| content(0, path) != content(1, path))
}

impl Plan {
    /// The commits of `pair` with this loan and in this layout, if the plan has that.
    pub fn rebuilt(&self, pair: PairId, loan: Option<Loan>, layout: Option<u32>) -> Option<PairId> {
        let wanted = (Some(self.pairs[pair].origin.unwrap_or(pair)), loan, layout);
        self.pairs.iter().position(|it| (it.origin, it.loan, it.head.layout) == wanted)
    }

    pub fn anchor_plan(&self) -> Option<&AnchorPlan> {
        self.anchor.as_ref()?.as_ref().ok()
    }

    pub fn anchor_revision(&self) -> Option<&Revision> {
        self.pairs[self.anchor_plan()?.pair].base_revision()
    }

    /// Fixed for the screen, whose counts are cached and recorded.
    pub fn seed_of_draw(&self, number: usize) -> u32 {
        if number < SCREENING_DRAWS { number as u32 + 1 } else { self.seed_of_pair(number) }
    }

    /// Node takes no seed past 31 bits.
    pub fn seed_of_pair(&self, number: usize) -> u32 {
        let mut random =
            fastrand::Rng::with_seed((u64::from(self.stamp.seed) << 32) | number as u64);
        random.u32(SCREENING_DRAWS as u32 + 1..1 << 31)
    }
}

/// One benchmark's part in a plan.
#[derive(Clone, Debug)]
pub struct Planned {
    /// The definition in force, under head's name. It has no limit that its region cannot have.
    pub benchmark: Benchmark,
    /// What base runs instead, where a file was renamed or base cannot run head's definition.
    pub on_base: Option<Benchmark>,
    /// The side whose own definition is not in force, and that definition, if it may fall back on it.
    pub fallback: Option<(Side, Benchmark)>,
    pub renamed_from: Option<String>,
    pub role: Role,
    pub claims: Vec<Claim>,
    /// Who or what gave it leave to regress or to go, and why.
    pub accepted: Option<String>,
    /// It runs by base's definition, which head edits or drops.
    pub is_outdated: bool,
    /// Its harness has several of this name, and can be asked for only one.
    pub is_ambiguous: bool,
    pub reproduce: Option<String>,
    pub caveats: Vec<Caveat>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Compared,
    /// Base's config does not list it. It is compared if base can run it.
    Added,
    /// Only head's harness, `list` or labels give its name.
    New,
    /// There is no base.
    Alone,
    /// Head's config drops it, but base's is in force.
    Dropped,
    /// Base has it, but not once it is given head's `bench_files`.
    BrokenByCopies,
    /// Only base has it, and it is not run.
    Removed,
    /// Likewise, but base's config is in force, so that must be accepted.
    RemovedWithoutLeave,
    Skipped,
    OtherShard,
}

impl Role {
    pub fn is_run(self) -> bool {
        !matches!(
            self,
            Self::Removed | Self::RemovedWithoutLeave | Self::Skipped | Self::OtherShard
        )
    }

    /// It has a row in this run's report.
    pub fn is_reported(self) -> bool {
        !matches!(self, Self::Skipped | Self::OtherShard)
    }
}

impl Planned {
    pub fn on(&self, side: Side) -> &Benchmark {
        if let (Side::Base, Some(own)) = (side, &self.on_base) { own } else { &self.benchmark }
    }
}

/// Part `index` of `count`, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Shard {
    pub index: u32,
    pub count: u32,
    /// The number of benchmarks in all shards together.
    #[serde(default)]
    pub benchmarks: Option<usize>,
}

/// How statuses become a verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Policy {
    /// An inconclusive benchmark is an error.
    pub strict: bool,
    /// Comparing nothing is not an error.
    pub allow_empty: bool,
    /// The exit code is 0 whatever the verdict.
    pub report_only: bool,
}
