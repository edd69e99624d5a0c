//! Says which compilers built each side.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::Stage;
use crate::diagnostic::{Result, quoted};
use crate::model::{Caveat, Report, Side, Sides};

impl Stage {
    pub(super) fn note_compilers(&self, report: &mut Report) -> Result<()> {
        let (workspace, benchmarks) =
            (&self.workspace, self.head_config.benchmarks(&Default::default()));
        let mut programs: Vec<PathBuf> = Vec::new();
        for side in Side::BOTH.into_iter().filter(|&side| side == Side::Head || self.base_is_built)
        {
            workspace.slot.show(side)?;
            // A program that only head has says nothing about a difference between the sides.
            if side == Side::Base || !self.base_is_built {
                programs = benchmarks
                    .iter()
                    .filter_map(|benchmark| workspace.program_of(benchmark))
                    .chain(
                        self.targets[side]
                            .iter()
                            .filter_map(|target| target.command.first().map(PathBuf::from)),
                    )
                    .collect::<BTreeSet<_>>()
                    .into_iter()
                    .collect();
            }
            report.compilers[side] = workspace.compilers(side, &programs);
        }
        let Sides { base, head } = &report.compilers;
        if !base.is_empty() && !head.is_empty() && base != head {
            let only = |own: &[String], other: &[String]| {
                Some(quoted(own.iter().filter(|each| !other.contains(each))))
                    .filter(|list| !list.is_empty())
                    .unwrap_or("nothing else".into())
            };
            let message = format!(
                "the two sides use different compilers: {} on base, {} on head",
                only(base, head),
                only(head, base)
            );
            report.caveats.insert(
                0,
                Caveat::new("different-compilers", message)
                    .remedy("to compare the code alone, set `toolchain = \"head\"`"),
            );
        }
        Ok(())
    }
}
