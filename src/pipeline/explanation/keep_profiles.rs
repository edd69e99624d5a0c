//! Leaves each side's files and folded stacks in a folder named after the benchmark.

use std::path::Path;

use super::profiles::{profile_of, with_calls};
use crate::diagnostic::Result;
use crate::explain::graph::Graph;
use crate::instrument::callgrind;
use crate::judge::Figure;
use crate::model::{BenchmarkResult, Log, Metric, Profile, Request, Side, Sides, Task};
use crate::sys::files;

pub fn keep(
    folder: &Path,
    result: &BenchmarkResult,
    log: &Log,
    figures: &[Figure<'_>],
    interpreted: Option<&Sides<Profile>>,
) -> Result<()> {
    let name = &result.name;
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
    let Some(counts) = figures.iter().find(|it| it.metric == Metric::INSTRUCTIONS) else {
        return Ok(());
    };
    let fold = |profile: &Profile, metric, name: String| match profile.weights(metric) {
        Some(weights) => files::write(&folder.join(name), Graph::new(profile, weights).folded()),
        None => Ok(()),
    };
    let is_repeated =
        log.observations().iter().any(|it| matches!(it.request.task, Task::Repeat { .. }));
    for side in Side::BOTH {
        // The first has the most detail.
        let first =
            log.draw(Request { task: Task::count(counts.instrument, true), number: 0, side });
        let (tool, draw) = if is_repeated {
            (callgrind::NAME, with_calls(log, figures, result)[side])
        } else {
            (counts.instrument, first)
        };
        let Some(draw) = draw else { continue };
        callgrind::keep(&draw.files, tool, &folder.join(side.name()))?;
        fold(&profile_of(tool, &[draw])?, Metric::INSTRUCTIONS, format!("{side}.folded"))?;
        if let Some(profiles) = interpreted {
            fold(&profiles[side], Metric::SAMPLES, format!("{side}.scripts.folded"))?;
        }
    }
    Ok(())
}
