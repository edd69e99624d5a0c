//! `check --list`: the benchmarks that head has, without measuring them.

use super::measure::Lab;
use super::plan::{Project, Request, Selection};
use super::stage::Stage;
use super::{Progress, discover};
use crate::diagnostic::Result;
use crate::instrument::Toolbox;
use crate::model::{Benchmark, Caveat, Report};
use crate::sys::descendants;
use crate::workspace::Slot;

/// Head is built only if some names depend on the build.
pub fn run(request: &Request, progress: Progress<'_>) -> Result<(Vec<String>, Vec<Caveat>)> {
    let request = &Request { head_only: true, ..request.clone() };
    let (project, mut report) = (Project::find(request)?, Report::default());
    let mut benchmarks = project.config.benchmarks(&request.limits);
    if project.config.lists_late() {
        let slot = Slot::take(&project.repository)?;
        let toolbox = Toolbox::open(&slot.keeping("tools"))?;
        let mut stage = Stage::check_out(&project, request, slot, &mut report, progress)?;
        stage.build(request, &mut report, progress)?;
        benchmarks = discover::benchmarks(
            &Lab::open(&stage, &toolbox, request, progress)?,
            request,
            &mut report,
        )?
        .head;
        descendants::end_strays();
    }
    Ok((
        selected(benchmarks, request)?
            .into_iter()
            .filter(|benchmark| !benchmark.skip)
            .map(|benchmark| benchmark.name)
            .collect(),
        report.caveats,
    ))
}

pub(super) fn selected(
    mut benchmarks: Vec<Benchmark>,
    request: &Request,
) -> Result<Vec<Benchmark>> {
    let names: Vec<String> = benchmarks.iter().map(|benchmark| benchmark.name.clone()).collect();
    let selection = Selection::new(
        &request.filters,
        &names.iter().map(String::as_str).collect::<Vec<_>>(),
        request.policy.allow_empty,
    )?;
    benchmarks.retain(|benchmark| selection.includes(&benchmark.name));
    Ok(benchmarks)
}
