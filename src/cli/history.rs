//! `perfgate history`

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use super::Finish;
use super::comment::parse_key;
use super::console::{Console, is_stdout, style_for};
use crate::config;
use crate::diagnostic::{Diagnostic, Result, nearest, quoted};
use crate::forge::commit_url;
use crate::history::Store;
use crate::history::records::Records;
use crate::history::timeline::{self, View};
use crate::model::{Caveat, CaveatKind, Commit, History, Metric, glob_matches};
use crate::report::terminal::Style;
use crate::report::{history, html, json};
use crate::sys::git::{Remote, Repository};
use crate::sys::secrets;

/// Which history, and where its other copy is.
#[derive(clap::Args)]
pub struct StoreFlags {
    /// Tells this history from others in the repository
    #[arg(long, default_value = "default", value_parser = parse_key)]
    key: String,
    /// The remote that keeps the history [default: origin]
    #[arg(long, value_name = "NAME")]
    remote: Option<String>,
}

impl StoreFlags {
    pub fn open(&self, repository: &Repository) -> Store {
        Store::of_results(repository, &self.key)
    }

    pub fn remote(&self, repository: &Repository) -> Option<Remote> {
        let named = self.remote.clone().map(|name| Remote { name, token_server: None });
        named.or_else(|| repository.default_remote())
    }
}

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Show only these benchmarks: whole names, parts of names, or globs
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// Follow the first parents of this branch, tag or commit
    #[arg(long = "ref", value_name = "REF", default_value = "HEAD")]
    tip: String,
    /// Show only the last N recorded commits
    #[arg(long, value_name = "N")]
    last: Option<NonZeroUsize>,
    /// Show only this metric; it can be repeated
    #[arg(long, value_name = "METRIC", value_parser = parse_metric)]
    metric: Vec<Metric>,
    /// The smallest change that is a step [default: 0.5% for counts, 5% for time and memory]
    #[arg(long, value_name = "PERCENT", value_parser = parse_step)]
    min_step: Option<f64>,
    /// Fetch nothing
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    store: StoreFlags,
    /// Write the history as JSON (`-` for stdout)
    #[arg(long, value_name = "PATH", help_heading = "Output")]
    json: Option<PathBuf>,
    /// Write the history as one HTML page (`-` for stdout)
    #[arg(long, value_name = "PATH", help_heading = "Output")]
    html: Option<PathBuf>,
    /// What a commit's id is added to, to link to it [default: from the remote]
    #[arg(long, value_name = "URL", help_heading = "Output", value_parser = parse_url)]
    commit_url: Option<String>,
    /// Show every metric and every step
    #[arg(short, long, help_heading = "Output")]
    verbose: bool,
}

const EXAMPLES: &str = "\
Examples:
  perfgate history
  perfgate history 'parse*' --ref main --last 200 --metric time
  perfgate history --html site/index.html";

fn parse_metric(text: &str) -> std::result::Result<Metric, String> {
    config::parse_threshold_flag(&format!("{text}=off")).map(|(metric, _)| metric)
}

fn parse_step(text: &str) -> std::result::Result<f64, String> {
    let (_, step) = config::parse_threshold_flag(&format!("instructions={text}"))?;
    step.ok_or_else(|| "write it like 2%".into())
}

fn parse_url(text: &str) -> std::result::Result<String, String> {
    if text.starts_with("https://") || text.starts_with("http://") {
        Ok(secrets::without_url_credentials(text))
    } else {
        Err("write it like https://example.com/owner/name/commit/".into())
    }
}

pub fn run(arguments: Arguments, console: &Console) -> Result<Finish> {
    if arguments.json == arguments.html
        && let Some(path) = &arguments.json
    {
        return Err(Diagnostic::new(format!(
            "two outputs would be written to `{}`",
            path.display()
        ))
        .help("give each its own path"));
    }
    let repository = Repository::current()?;
    let store = arguments.store.open(&repository);
    let remote = arguments.store.remote(&repository);
    let mut caveats = Vec::new();
    if !arguments.offline
        && let Some(Err(problem)) = remote.as_ref().map(|it| store.pull(it))
    {
        if store.tip()?.is_none() {
            return Err(problem);
        }
        let message = format!("only the local copy is shown: {problem}");
        caveats
            .push(Caveat { remedy: problem.help, ..Caveat::new(CaveatKind::NotFetched, message) });
    }
    let records = Records::open(&store)?;
    let tip = if arguments.tip == "HEAD" {
        repository.head()?
    } else {
        repository.find(&arguments.tip)?
    };
    let mut line = line(&repository, &records, &tip, arguments.offline, &mut caveats)?;
    if let Some(last) = arguments.last {
        let recorded: BTreeSet<&str> = records.commits().collect();
        let places = (0..line.len()).filter(|&place| recorded.contains(&*line[place].commit));
        line.drain(..places.rev().nth(last.get() - 1).unwrap_or(0));
    }

    let mut history = select(&records, line, &arguments)?;
    if history.commits.is_empty() {
        return Err(nothing_recorded(&store, &records, &arguments.tip));
    }
    history.caveats.extend(caveats);
    history.commit_url = arguments
        .commit_url
        .clone()
        .or_else(|| commit_url(&repository.setting(&format!("remote.{}.url", remote?.name))?));
    deliver(&history, &arguments, console).map(|()| Finish::Passed)
}

/// The first-parent commits up to `tip`, reaching back to the oldest record if they can.
pub fn line(
    repository: &Repository,
    records: &Records<'_>,
    tip: &str,
    offline: bool,
    caveats: &mut Vec<Caveat>,
) -> Result<Vec<Commit>> {
    let has_all = || {
        let line = repository.first_parents(None, tip).unwrap_or_default();
        let here: BTreeSet<&str> = line.iter().map(|each| each.commit.as_str()).collect();
        records.commits().all(|commit| here.contains(commit))
    };
    if let Some(problem) = (!offline).then(|| repository.deepen_until(has_all).err()).flatten() {
        caveats.push(Caveat {
            remedy: problem.help,
            ..Caveat::new(CaveatKind::Shallow, problem.message)
        });
    }
    repository.first_parents(None, tip)
}

fn select(records: &Records<'_>, line: Vec<Commit>, arguments: &Arguments) -> Result<History> {
    let matches = |filter: &String, name: &str| name.contains(filter) || glob_matches(filter, name);
    let (filters, names) = (&arguments.filters, std::cell::RefCell::new(Vec::new()));
    let includes = |name: &str| {
        names.borrow_mut().push(name.to_owned());
        filters.is_empty() || filters.iter().any(|filter| matches(filter, name))
    };
    let metrics = &arguments.metric;
    let view = View { includes: &includes, metrics, smallest_step: arguments.min_step };
    let mut history = timeline::assemble(records, line, &view)?;
    let names = names.into_inner();
    let is_idle = |filter: &&String| !names.iter().any(|name| matches(filter, name));
    if !names.is_empty()
        && let Some(filter) = filters.iter().find(is_idle)
    {
        let near = quoted(nearest(filter, names.iter().map(String::as_str), 5));
        return Err(Diagnostic::new(format!("no recorded benchmark matches `{filter}`"))
            .help(format!("the nearest names are {near}")));
    }
    // As in `check`, a whole name selects just that benchmark.
    let selects = |filter: &String, name: &str| {
        filter == name || (!names.contains(filter) && matches(filter, name))
    };
    history.benchmarks.retain(|each| {
        filters.is_empty() || filters.iter().any(|filter| selects(filter, &each.name))
    });
    if history.benchmarks.is_empty() && !names.is_empty() {
        let keys = quoted(metrics.iter().map(|metric| metric.key));
        return Err(Diagnostic::new(format!("{keys} was not recorded for these benchmarks"))
            .help("give it a limit under `thresholds`, and record again"));
    }
    Ok(history)
}

fn nothing_recorded(store: &Store, records: &Records<'_>, tip: &str) -> Diagnostic {
    if records.commits().next().is_none() {
        return Diagnostic::new(format!("nothing is recorded in `{}`", store.reference()))
            .help("run `perfgate record`, or name another history with `--key`");
    }
    Diagnostic::new(format!("no first parent of `{tip}` has a record"))
        .help("name the branch that is recorded with `--ref`")
}

fn deliver(history: &History, arguments: &Arguments, console: &Console) -> Result<()> {
    let text = |style: Style| {
        history::render(history, Style { verbose: arguments.verbose, ..style }, &arguments.metric)
    };
    if [&arguments.json, &arguments.html].into_iter().flatten().any(|path| is_stdout(path)) {
        console.aside(&text(style_for(&std::io::stderr())));
    } else {
        console.print(&text(style_for(&std::io::stdout())))?;
    }
    let write = |path: &Path, text: String| console.deliver(path, &text);
    let json = arguments.json.iter().try_for_each(|path| write(path, json::history(history)?));
    json.and(arguments.html.iter().try_for_each(|path| write(path, html::history::render(history))))
}
