//! Reasons to read a result with care.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::diagnostic::Diagnostic;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CaveatKind {
    // What a verdict may not cover.
    UnreadChange,
    Unwatched,
    BenchFiles,
    BenchmarkChanged,
    DefinitionChanged,
    ConfigChanged,
    ConfigMoved,
    BaseConfig,
    SameCommit,
    SubmoduleMissing,
    LfsMissing,
    FailedProcess,
    ThreadsOutside,
    CpuDispatch,
    ShortBatch,
    UnderFloor,
    // Why an obligation was not judged.
    BrokenBase,
    UndrivenTarget,
    NotMeasurable,
    NoAnchor,
    // The host, and the benchmark's design.
    NoPerf,
    Aslr,
    NoPreload,
    CallEdges,
    StartUp,
    Noisy,
    NoSampling,
    NoSymbols,
    DebugBuild,
    // The rest.
    DifferentCompilers,
    MovedCode,
    IdleAcceptance,
    IdleOverride,
    LocalAcceptances,
    NoExplanation,
    SingleRun,
    GoodNotAncestor,
    BisectCutShort,
    NothingToBisect,
    LowerLimit,
    DamagedRecord,
    NotFetched,
    Shallow,
    /// From another version's report.
    #[serde(untagged)]
    Other(String),
}

impl Default for CaveatKind {
    fn default() -> Self {
        Self::Other(String::new())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Caveat {
    /// A stable name for scripts, such as `debug-build`.
    #[schemars(with = "String")]
    pub kind: CaveatKind,
    pub message: String,
    pub remedy: Option<String>,
    /// The files or keys that it is about.
    pub subjects: Vec<String>,
}

impl Caveat {
    pub fn new(kind: CaveatKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), ..Self::default() }
    }

    pub fn of_problem(kind: CaveatKind, problem: &Diagnostic) -> Self {
        Self { remedy: problem.help.clone(), ..Self::new(kind, &problem.message) }
    }

    pub fn remedy(mut self, remedy: impl Into<String>) -> Self {
        self.remedy = Some(remedy.into());
        self
    }

    pub fn about<T: ToString>(mut self, subjects: impl IntoIterator<Item = T>) -> Self {
        self.subjects.extend(subjects.into_iter().map(|subject| subject.to_string()));
        self
    }
}
