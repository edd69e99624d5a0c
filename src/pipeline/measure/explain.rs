//! Gathers what an explanation needs, and keeps profiles for those who want to look themselves.

use std::path::Path;

use super::case::Case;
use super::lab::Lab;
use crate::compare::explain::{self, Sources};
use crate::compare::graph::Graph;
use crate::diagnostic::Result;
use crate::instrument::cachegrind;
use crate::instrument::callgrind::{self, Inlining};
use crate::model::{Metric, Side, Sides, Status};
use crate::sys::files;

pub fn run(lab: &Lab<'_>, case: &mut Case) -> Result<()> {
    if !case.is_paired() || !(case.has_moved() || case.has_regressed()) {
        return Ok(());
    }
    let (workspace, change) = (lab.workspace, lab.change());
    let is_own_source = |path: &str| change.own_file(path).is_some();
    let draw = case.telling_draw();
    let profiles = Sides::try_from_fn(|side| {
        let (ran_at, is_at) = (workspace.live_root(), workspace.root_of(side));
        callgrind::profile_with_origins(
            case.with_calls(side, draw),
            &mut Inlining::new(&ran_at, &is_at, &is_own_source),
        )
    })?;
    let read = |file: &str| workspace.source(Side::Head, Path::new(file));
    case.result.explanation =
        explain::explain(&case.result, profiles.as_ref(), Some(Sources { change, read: &read }));
    Ok(())
}

impl Case {
    /// Of the draws with the most detail, the one whose change is nearest to the verdict's.
    pub fn telling_draw(&self) -> usize {
        let leading = self.result.leading().filter(|(metric, result)| {
            !metric.events.is_empty() && result.status != Some(Status::Unchanged)
        });
        let (metric, change) = leading.map_or((Metric::INSTRUCTIONS, 0.0), |(metric, result)| {
            (metric, result.change.unwrap_or(0.0))
        });
        let distance = |draw: usize| {
            let totals =
                Sides::from_fn(|side| self.counts[side][draw].totals.get(metric)).both()?;
            Some(((crate::stats::change(totals.base, totals.head) - change).abs(), draw))
        };
        (0..self.counts.base.len().min(self.counts.head.len()))
            .filter_map(distance)
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .map_or(0, |(_, draw)| draw)
    }
}

/// Leaves each side's Callgrind files and folded stacks in a folder named after the benchmark.
pub fn keep_profiles(case: &Case, folder: &Path) -> Result<()> {
    let name = &case.benchmark.name;
    let safe: String = name
        .chars()
        .take(100)
        .map(|c| if c.is_ascii_alphanumeric() || "-_".contains(c) { c } else { '_' })
        .collect();
    let folder = folder.join(if safe == *name {
        safe
    } else {
        format!("{safe}-{}", &files::digest(name)[..6])
    });
    for side in Side::BOTH.into_iter().filter(|&side| !case.counts[side].is_empty()) {
        let (count, is_screens) =
            (case.with_calls(side, 0), case.is_screened && case.profiled[side].is_none());
        callgrind::keep(
            count,
            if is_screens { cachegrind::NAME } else { callgrind::NAME },
            &folder.join(side.name()),
        )?;
        let profile = callgrind::profile(std::slice::from_ref(count))?;
        if let Some(weights) = profile.weights(Metric::INSTRUCTIONS) {
            files::write(
                &folder.join(format!("{side}.folded")),
                Graph::new(&profile, weights).folded(),
            )?;
        }
    }
    Ok(())
}
