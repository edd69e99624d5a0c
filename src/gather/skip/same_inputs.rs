//! Two sides that are started alike, and find the same in every file, do the same.

use super::rule::{FirstRun, SkipRule};
use crate::build::workspace::Fingerprints;
use crate::model::{Proof, Side, Sides, Use};

pub struct SameInputs;

impl SkipRule for SameInputs {
    fn prove(
        &self,
        runs: &Sides<FirstRun<'_>>,
        fingerprints: &mut Sides<Fingerprints>,
    ) -> Option<Proof> {
        // `setup` is not traced, and may hand the benchmark anything.
        let traces = runs
            .map(|run| {
                run.trace
                    .as_deref()
                    .filter(|it| it.blind_spot.is_none() && run.benchmark.setup.is_none())
            })
            .both()?;
        let starts = runs
            .map(|run| {
                run.process.as_ref().map(|it| {
                    (&it.program, &it.args, &it.env, &it.cwd, &it.stdin, &run.benchmark.region)
                })
            })
            .both()?;
        let mut used = Side::BOTH.into_iter().flat_map(|side| {
            let traced = traces[side].paths.iter().map(|(path, how)| (path, *how == Use::Listed));
            traced.chain(runs[side].given.iter().map(|path| (path, false)))
        });
        let is_same = starts.base == starts.head
            && used.all(|(path, is_listed)| {
                fingerprints.base.of(path, is_listed) == fingerprints.head.of(path, is_listed)
            });
        is_same.then_some(Proof {
            rule: "same-inputs",
            reason: "everything that is run, read or looked for is the same on both sides",
        })
    }
}
