//! Decides this run's part of the work.

use super::measure::Case;
use super::plan::{Request, Selection};
use super::policy::{self, Acceptance, Definitions};
use super::stage::Stage;
use crate::compare;
use crate::diagnostic::Result;
use crate::model::{Benchmark, BenchmarkResult, Caveat, Sides, glob_matches};

/// The benchmarks of this shard, under the policy in force.
pub struct Assignment {
    pub cases: Vec<Case>,
    pub removed: Vec<BenchmarkResult>,
    /// The number of results in all shards together.
    pub total: usize,
    pub risk: f64,
    pub acceptances: Vec<Acceptance>,
    pub caveats: Vec<Caveat>,
}

impl Assignment {
    pub fn make(
        stage: &Stage,
        listed: &Sides<Vec<Benchmark>>,
        request: &Request,
        may_be_empty: bool,
    ) -> Result<Self> {
        let settled = request
            .terms
            .as_ref()
            .map(|terms| terms.benchmarks_among(&listed.head, &request.limits));
        let (mut cases, mut removed) = policy::cases(
            &listed.base,
            settled.as_ref().unwrap_or(&listed.head),
            request.definitions,
        );
        let results = cases.iter().map(|case| &case.result).chain(&removed);
        let names: Vec<String> = results
            .flat_map(|result| [&result.name].into_iter().chain(&result.renamed_from))
            .cloned()
            .collect();
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        let selection = Selection::new(&request.filters, &names, may_be_empty)?;
        cases.retain(|case| selection.includes(&case.benchmark.name) && !case.benchmark.skip);
        removed.retain(|result| selection.includes(&result.name));

        let mut acceptances = request.acceptances.clone();
        if stage.rules().accept_trailers {
            let trailers = stage.workspace.repository.trailers(
                policy::TRAILER,
                &stage.revisions.base.commit,
                &stage.revisions.head.commit,
            )?;
            acceptances
                .extend(trailers.iter().map(|value| Acceptance::from_trailer(value, &names)));
        }
        let idle = acceptances
            .iter()
            .filter(|acceptance| !names.iter().any(|name| glob_matches(&acceptance.pattern, name)));
        let mut caveats: Vec<Caveat> = idle
            .map(|idle| {
                Caveat::new(
                    "idle-acceptance",
                    format!(
                        "`{}` was accepted {}, but no benchmark has that name",
                        idle.pattern, idle.source
                    ),
                )
            })
            .collect();

        let is_idle = |glob: &&String| {
            request.filters.is_empty() && !names.iter().any(|name| glob_matches(glob, name))
        };
        caveats.extend(
            stage.head_config.overrides.iter().map(|each| &each.name.0).filter(is_idle).map(
                |glob| {
                    Caveat::new(
                        "idle-override",
                        format!("the override `{glob}` matches no benchmark"),
                    )
                    .remedy("`perfgate check --list` shows the names")
                },
            ),
        );

        // The shards share one false-alarm rate, so it is divided before they are.
        let (total, risk) = (
            cases.len() + removed.len(),
            compare::risk_for(cases.iter().map(|case| &case.benchmark)),
        );
        if let Some(shard) = request.shard {
            cases.sort_by(|a, b| a.benchmark.name.cmp(&b.benchmark.name));
            cases = cases
                .into_iter()
                .skip(shard.index as usize - 1)
                .step_by(shard.count as usize)
                .collect();
            removed.retain(|_| shard.index == 1);
        }
        removed.iter_mut().for_each(|result| {
            policy::apply(result, request.definitions == Definitions::Base, false, &acceptances)
        });
        Ok(Self { cases, removed, total, risk, acceptances, caveats })
    }
}
