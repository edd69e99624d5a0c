//! `build --out` and `check --prebuilt`: one build for many shards.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Progress;
use super::plan::{Project, Request};
use super::stage::Stage;
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::harness::Target;
use crate::model::{Caveat, Host, Report, Sides, short_commit};
use crate::sys::{files, host};
use crate::workspace::Slot;

const STAMP: &str = "stamp.json";
const ARCHIVE: &str = "sides.tar";

#[derive(Serialize, Deserialize)]
struct Stamp {
    perfgate: String,
    commits: Sides<String>,
    /// Covers uncommitted files, which the commits do not.
    sources: Sides<String>,
    project: PathBuf,
    compilers: Sides<Vec<String>>,
    host: Host,
    /// Where the sides were when they were built.
    path: PathBuf,
    base_is_built: bool,
    caveats: Vec<Caveat>,
    targets: Sides<Vec<Target>>,
    suites: String,
}

pub fn build(request: &Request, out: &Path, progress: Progress<'_>) -> Result<()> {
    let out = std::path::absolute(out).cannot("find", out)?;
    let project = Project::find(request)?;
    files::create_folder(&out)?;
    files::remove(&out.join(STAMP))?;
    let (mut report, request) =
        (Report::default(), Request { prebuilt: Some(out.clone()), ..request.clone() });
    let mut stage = Stage::check_out(
        &project,
        &request,
        Slot::take(&project.repository)?,
        &mut report,
        progress,
    )?;
    let sources = Sides::from_fn(|side| stage.workspace.source_digest(side));
    report.caveats.clear();
    stage.build(&request, &mut report, progress)?;
    stage.workspace.pack(&out.join(ARCHIVE))?;
    let stamp = Stamp {
        perfgate: env!("CARGO_PKG_VERSION").into(),
        commits: stage.revisions.map(|revision| revision.commit.clone()),
        sources,
        project: project.folder,
        compilers: report.compilers,
        host: host::describe(),
        path: stage.workspace.live_root(),
        base_is_built: stage.base_is_built,
        caveats: report.caveats,
        targets: stage.targets.clone(),
        suites: format!("{:?}", stage.suites),
    };
    // Last, so that a stamp always means a whole archive.
    files::write(
        &out.join(STAMP),
        serde_json::to_vec_pretty(&stamp).context("cannot write the stamp")?,
    )
}

/// Stands in for [`Stage::build`].
pub fn load(stage: &mut Stage, folder: &Path, report: &mut Report) -> Result<()> {
    let again = |problem: Diagnostic| {
        problem.help(
            "run `perfgate build --out` again, from the same commit and with the same baseline",
        )
    };
    let path = std::path::absolute(folder).cannot("find", folder)?.join(STAMP);
    let stamp: Stamp =
        serde_json::from_slice(&std::fs::read(&path).cannot("read", &path).map_err(again)?)
            .cannot("read", &path)
            .map_err(again)?;
    let (workspace, host) = (&stage.workspace, host::describe());
    let commits = stage.revisions.map(|revision| revision.commit.clone());
    let span = |commits: &Sides<String>| {
        format!("{} → {}", short_commit(&commits.base), short_commit(&commits.head))
    };
    let mismatches = [
        (stamp.perfgate != env!("CARGO_PKG_VERSION"), format!("by perfgate {}", stamp.perfgate)),
        (
            stamp.commits != commits,
            format!("from {}, but this run compares {}", span(&stamp.commits), span(&commits)),
        ),
        (
            stamp.sources != Sides::from_fn(|side| workspace.source_digest(side)),
            "from other uncommitted files".into(),
        ),
        (
            stamp.project != workspace.project,
            format!("for the project in `{}`", stamp.project.display()),
        ),
        (stamp.suites != format!("{:?}", stage.suites), "with other suites".into()),
        (stamp.host.arch != host.arch, format!("for {}", stamp.host.arch)),
    ];
    if let Some((_, how)) = mismatches.into_iter().find(|(differs, _)| *differs) {
        return Err(again(Diagnostic::new(format!("the prebuilt sides were built {how}"))));
    }
    if stamp.path != workspace.live_root() || stamp.host.os != host.os {
        let message = format!(
            "the sides were built on {} at `{}`, so paths and libraries compiled into them may not match this runner's",
            stamp.host.os,
            stamp.path.display()
        );
        report.caveats.push(
            Caveat::new("prebuilt-elsewhere", message)
                .remedy("build and check on one kind of runner"),
        );
    }
    let (old, new) =
        (stamp.path.to_string_lossy(), workspace.live_root().to_string_lossy().into_owned());
    stage.targets = stamp
        .targets
        .map(|targets| targets.iter().map(|target| target.moved(&old, &new)).collect());
    stage.share_sources()?;
    stage.workspace.unpack(&path.with_file_name(ARCHIVE))?;
    (stage.base_is_built, report.compilers) = (stamp.base_is_built, stamp.compilers);
    report.caveats.splice(0..0, stamp.caveats);
    Ok(())
}
