//! `perfgate action`: the decisions behind `action.yml`. Not for use by hand.
//!
//! Planning, publishing and pushing need the token and run none of the project's code. Measuring
//! and recording run that code, in steps of their own that have no token.

mod cache;
mod history;
mod inputs;
mod labels;
mod plan;

use std::path::{Path, PathBuf};

use clap::Parser;

use super::check::Comparison;
use super::comment::Target;
use super::console::{Console, style_for};
use super::{Finish, job, last_word, outlet};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::forge::baseline;
use crate::forge::event::{Event, variable};
use crate::judge;
use crate::model::{Report, Status};
use crate::pipeline::{blank_report, prebuild};
use crate::plan::{Definitions, Options};
use crate::report::{annotations, html, json, junit, markdown, terminal};
use crate::sys::git::Repository;
use crate::sys::{descendants, files};
use inputs::{Mode, input, mode, switch};
use plan::Plan;

#[derive(clap::Args)]
pub struct Arguments {
    step: Step,
    #[command(flatten)]
    target: Target,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Step {
    Plan,
    Measure,
    Record,
    Publish,
    Push,
}

#[derive(Parser)]
#[command(name = "the `args` input", no_binary_name = true)]
struct ExtraArguments {
    #[command(flatten)]
    comparison: Comparison,
}

pub fn run(arguments: &Arguments, console: &Console) -> Result<Finish> {
    let (event, target) = (Event::current()?, &arguments.target);
    let folder = variable("RUNNER_TEMP")
        .map_or_else(std::env::temp_dir, PathBuf::from)
        .join("perfgate")
        .join(&target.key);
    match arguments.step {
        Step::Plan => plan(&event, target, &folder, console),
        Step::Measure => measure(&folder, console),
        Step::Publish => publish(&event, target, &folder, console),
        Step::Record | Step::Push if !Plan::load(&folder)?.records => Ok(()),
        Step::Record => history::record(options(&folder)?, &target.key, console),
        Step::Push => history::push(&target.key, &folder, console),
    }
    .map(|()| Finish::Passed)
}

fn plan(event: &Event, target: &Target, folder: &Path, console: &Console) -> Result<()> {
    let mode = mode()?;
    // Checked now, so that a typing error does not surface after the slow part.
    ["comment", "report-only", "prebuilt", "upload", "cache", "record", "history-page"]
        .into_iter()
        .try_for_each(|name| switch(name).map(drop))?;
    if let Some(days) = input("retention-days").filter(|days| days.parse::<u16>().is_err()) {
        return Err(Diagnostic::new(format!("the input `retention-days` is `{days}`"))
            .help("write a number of days, or 0 for the repository's own setting"));
    }
    let shard = options(folder)?.shard.map_or("all".into(), |shard| shard.index.to_string());
    files::empty_folder(folder)?;
    job::set_output("folder", folder.display())?;
    job::set_output("artifact", format_args!("perfgate.{}.{shard}", target.key))?;
    if mode == Mode::Report {
        return Ok(());
    }
    cache::plan(event, &format!("{}.{shard}", target.key))?;
    if ["pull_request_target", "workflow_run"].contains(&event.name.as_str()) {
        let message = format!(
            "perfgate does not build code on `{}`, where that code could reach a token that can write",
            event.name
        );
        return Err(Diagnostic::new(message)
            .help("measure on `pull_request`, and post with `mode: report`; see docs/action.md"));
    }
    let repository = Repository::current()?;
    let (baseline, baseline_name) = match input("baseline") {
        Some(given) => (given, None),
        None => baseline::of_event(event, &repository)?,
    };
    let grants = labels::read(event, target, &repository, console);
    let plan = Plan {
        baseline,
        baseline_name,
        acceptances: grants.iter().flat_map(|grant| grant.acceptances.clone()).collect(),
        records: mode == Mode::Check && switch("record")? && event.is_push_to_default_branch(),
    };
    job::set_output("records", plan.records)?;
    history::share_acceptances(&repository, event, &plan, &grants, console);
    files::write(
        &folder.join("plan.json"),
        serde_json::to_vec(&plan).context("cannot save the plan")?,
    )
}

fn options(folder: &Path) -> Result<Options> {
    let unquoted = || {
        Diagnostic::new("the input `args` has an unclosed quote").help("quote it as for a shell")
    };
    let mut words: Vec<String> = ["config", "shard"]
        .into_iter()
        .filter_map(|name| Some(format!("--{name}={}", input(name)?)))
        .collect();
    words.extend(shlex::split(&input("args").unwrap_or_default()).ok_or_else(unquoted)?);
    let parsed = ExtraArguments::try_parse_from(words).map_err(|error| {
        Diagnostic::new("the Action's inputs cannot be read")
            .evidence(error.to_string().lines().take(3).map(String::from))
            .help("`args` takes the flags of `perfgate check`, less `--baseline` and the outputs")
    })?;
    let mut options = parsed.comparison.options();
    options.definitions.get_or_insert(Definitions::Base);
    options.policy.report_only |= switch("report-only")?;
    options.prebuilt = options.prebuilt.or(switch("prebuilt")?.then(|| folder.join("built")));
    Ok(options)
}

fn measure(folder: &Path, console: &Console) -> Result<()> {
    let plan = Plan::load(folder)?;
    let mut options = options(folder)?;
    let target = crate::plan::Target::Change { baseline: plan.baseline, name: plan.baseline_name };
    options.acceptances.extend(plan.acceptances);
    options.profiles.get_or_insert_with(|| folder.join("reports/profiles"));
    descendants::supervise()?;
    let progress = |event: crate::model::Event<'_>| console.progress(event);
    if mode()? == Mode::Build {
        return prebuild::run(&options, &target, &folder.join("built"), &progress);
    }
    let deliver = |report: &Report| save(report, folder).map(|()| Finish::Passed);
    last_word::check_and_deliver(&options, &target, console, &deliver).map(drop)
}

fn save(report: &Report, folder: &Path) -> Result<()> {
    let report = &*outlet::masked(report);
    let outputs = [
        ("report.json", json::render(report)?),
        ("report.md", markdown::render(report, markdown::COMMENT_BYTES, &Default::default())),
        ("report.html", html::render(report)),
        ("junit.xml", junit::render(report)),
    ];
    outputs
        .iter()
        .try_for_each(|(name, text)| outlet::write(&folder.join("reports").join(name), text))
}

/// The reports that other jobs uploaded. A run that left none is an error, not a pass.
fn downloaded(folder: &Path) -> Result<Report> {
    let folder = folder.join("downloads");
    files::create_folder(&folder)?;
    let found = files::walk(&folder, |path| path.components().count() <= 2)?;
    let paths: Vec<PathBuf> = found
        .into_iter()
        .filter(|(path, metadata)| path.ends_with("report.json") && metadata.is_file())
        .map(|(path, _)| folder.join(path))
        .collect();
    if paths.is_empty() {
        return Err(Diagnostic::new("the measuring jobs left no report")
            .help("see their logs, and check that they use the same `key` and leave `upload` on"));
    }
    super::report::load_merged(&paths)
}

fn publish(event: &Event, target: &Target, folder: &Path, console: &Console) -> Result<()> {
    let (path, mut room) = (folder.join("reports/report.json"), json::MAX_BYTES);
    let loaded = if mode()? == Mode::Report {
        downloaded(folder)
    } else {
        super::report::load(&path, &mut room)
    };
    let mut report = loaded.unwrap_or_else(|problem| judge::unplanned(blank_report(), problem));
    report.policy.report_only |= switch("report-only")?;
    save(&report, folder)?;

    console.print(&terminal::render(&report, style_for(&std::io::stdout())))?;
    console.command(&annotations::render(&report));
    job::add_to_summary(&report, &target.links(&report))?;
    job::set_output("verdict", report.verdict.name())?;
    job::set_output("report", path.display())?;
    job::set_output("benchmarks", report.benchmarks.len())?;
    Status::ALL
        .into_iter()
        .try_for_each(|status| job::set_output(status.name(), report.count(status)))?;
    // The measuring workflow already carries the verdict; this one only tells it.
    let only_tells = event.workflow_run.is_some();
    job::set_output("exit-code", if only_tells { 0 } else { Finish::of(&report) as u8 })?;

    if switch("comment")? && report.shard.is_none() && (only_tells || event.pull_request.is_some())
    {
        match target.post(&report, event, console) {
            Err(problem) if !only_tells => {
                job::warn(console, &format!("no comment was posted: {problem}"))
            }
            outcome => drop(outcome?),
        }
    }
    Ok(())
}
