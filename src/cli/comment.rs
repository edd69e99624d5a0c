//! `perfgate comment`

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::console::Console;
use super::{Finish, job, outlet};
use crate::config;
use crate::diagnostic::{Diagnostic, Result};
use crate::forge::event::{Event, variable};
use crate::forge::sticky::{self, Marker, Posted};
use crate::forge::{Api, Failure, Thread, github, gitlab};
use crate::model::Report;
use crate::report::markdown::{self, Links};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Forge {
    Github,
    Gitea,
    Gitlab,
}

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// What `check --json` wrote: one report, or those of all shards
    #[arg(value_name = "REPORT", required = true)]
    reports: Vec<PathBuf>,
    #[command(flatten)]
    target: Target,
    /// Print the comment, and contact no server
    #[arg(long)]
    dry_run: bool,
}

const EXAMPLES: &str = "\
The token comes from PERFGATE_TOKEN, or else GITHUB_TOKEN, GH_TOKEN, GITEA_TOKEN or GITLAB_TOKEN.
In GitHub Actions and GitLab CI, everything else is known from the job.

Examples:
  perfgate comment report.json
  perfgate comment report.json --repo owner/name --pr 12
  perfgate comment report.json --dry-run";

/// Where a comment goes.
#[derive(clap::Args)]
pub struct Target {
    /// Tells this job's comment from others on the same pull request
    #[arg(long, default_value = "default", value_parser = parse_key)]
    pub key: String,
    /// The kind of server [default: from the CI job, else github]
    #[arg(long, ignore_case = true)]
    forge: Option<Forge>,
    /// The API's root, such as https://example.com/api/v3
    #[arg(long, value_name = "URL")]
    api_url: Option<String>,
    /// The repository, as OWNER/NAME
    #[arg(long, value_name = "NAME")]
    repo: Option<String>,
    /// The pull request or merge request
    #[arg(long, value_name = "NUMBER")]
    pr: Option<u64>,
    /// The login that the token posts as [default: ask the server]
    #[arg(long, value_name = "LOGIN")]
    author: Option<String>,
    /// For one request to the server
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = config::parse_duration)]
    timeout: Duration,
}

pub fn parse_key(text: &str) -> std::result::Result<String, String> {
    let is_valid = (1..=100).contains(&text.len())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        && !text.contains("--");
    if is_valid {
        Ok(text.into())
    } else {
        Err("use letters, digits, `_` and single `-`, 100 at most".into())
    }
}

pub fn run(arguments: &Arguments, console: &Console) -> Result<Finish> {
    let report = super::report::load_merged(&arguments.reports)?;
    if arguments.dry_run {
        console.print(&markdown::comment(
            &report,
            markdown::COMMENT_BYTES,
            &arguments.target.links(&report),
        ))?;
    } else if !arguments.target.post(&report, &Event::current()?, console)? {
        job::add_to_summary(&report, &arguments.target.links(&report))?;
    }
    Ok(Finish::Passed)
}

impl Target {
    pub fn forge(&self) -> Forge {
        let url = self.api_url.clone().or_else(|| variable("GITHUB_API_URL"));
        let is_gitea = variable("GITEA_ACTIONS").is_some()
            || url.is_some_and(|url| url.trim_end_matches('/').ends_with("/api/v1"));
        self.forge.unwrap_or(if variable("GITLAB_CI").is_some() {
            Forge::Gitlab
        } else if is_gitea {
            Forge::Gitea
        } else {
            Forge::Github
        })
    }

    /// Only this forge's own variable is read, so that its token never goes to the other's server.
    fn job_variable(&self, github: &str, gitlab: &str) -> Option<String> {
        variable(if self.forge() == Forge::Gitlab { gitlab } else { github })
    }

    fn api_url(&self) -> Result<String> {
        // GitHub's address is no default for another forge: that would hand it the other's token.
        let default = (self.forge() == Forge::Github).then(|| "https://api.github.com".into());
        self.api_url
            .clone()
            .or_else(|| self.job_variable("GITHUB_API_URL", "CI_API_V4_URL"))
            .or(default)
            .ok_or_else(|| Diagnostic::new("the server is not known").help("pass `--api-url`"))
    }

    pub fn repository(&self) -> Result<String> {
        // A fork's pipeline runs in the fork, and its merge request is in the project that it targets.
        let of_job = ["CI_MERGE_REQUEST_PROJECT_PATH", "CI_PROJECT_PATH"]
            .into_iter()
            .find_map(|gitlab| self.job_variable("GITHUB_REPOSITORY", gitlab));
        let known = self.repo.clone().or(of_job);
        known.ok_or_else(|| {
            Diagnostic::new("the repository is not known").help("pass `--repo OWNER/NAME`")
        })
    }

    pub fn api(&self) -> Result<Api> {
        let names: &[&str] = match self.forge() {
            Forge::Github => &["PERFGATE_TOKEN", "GITHUB_TOKEN", "GH_TOKEN"],
            Forge::Gitea => &["PERFGATE_TOKEN", "GITEA_TOKEN", "GITHUB_TOKEN"],
            Forge::Gitlab => &["PERFGATE_TOKEN", "GITLAB_TOKEN"],
        };
        let missing = || {
            let gitlab = "; a protected variable does not reach a merge request's pipeline, and CI_JOB_TOKEN cannot write notes";
            let traps = if self.forge() == Forge::Gitlab { gitlab } else { "" };
            Diagnostic::new("there is no token to post with")
                .help(format!("set {}, or use `--dry-run`{traps}", names[1]))
        };
        Api::new(
            &self.api_url()?,
            &names.iter().find_map(|name| variable(name)).ok_or_else(missing)?,
            self.timeout,
        )
    }

    /// From the job and the flags. Only the commit comes from the report, and only if it is one.
    pub fn links(&self, report: &Report) -> Links {
        let from_api = || {
            Some(
                self.api_url()
                    .ok()?
                    .split("/api/v")
                    .next()?
                    .replace("//api.github.com", "//github.com"),
            )
        };
        let server = if self.api_url.is_some() {
            from_api()
        } else {
            self.job_variable("GITHUB_SERVER_URL", "CI_SERVER_URL").or_else(from_api)
        };
        let home = server
            .zip(self.repository().ok())
            .map(|(server, name)| format!("{}/{name}", server.trim_end_matches('/')));
        let browse = match self.forge() {
            Forge::Github => "blob",
            Forge::Gitea => "src/commit",
            Forge::Gitlab => "-/blob",
        };
        let commit =
            report.head.as_ref().map(|head| &head.commit).filter(|commit| {
                !report.dirty && commit.bytes().all(|byte| byte.is_ascii_hexdigit())
            });
        Links { source: home.zip(commit).map(|(home, commit)| format!("{home}/{browse}/{commit}")) }
    }

    /// False if the token may not write.
    pub fn post(&self, report: &Report, event: &Event, console: &Console) -> Result<bool> {
        let (api, repository) = (self.api()?, self.repository()?);
        let mut commits: Vec<&str> = report
            .head
            .iter()
            .map(|head| head.commit.as_str())
            .chain(report.proposed.as_deref())
            .collect();
        let number = match (&event.workflow_run, self.pr) {
            (Some(run), None) => {
                if !commits.is_empty() && !commits.contains(&run.head_sha.as_str()) {
                    return Err(Diagnostic::new("the report is not about the commit that its workflow ran on, so it was not posted").help("run the measuring workflow again"));
                }
                commits = vec![&run.head_sha];
                let open = if run.event == "pull_request" {
                    github::Repository::new(&api, &repository).pull_requests_of(run)?
                } else {
                    Vec::new()
                };
                let base_name = report.base.as_ref().and_then(|base| base.name.as_ref());
                let Some(request) = open
                    .iter()
                    .find(|request| Some(&request.base.name) == base_name)
                    .or(open.first())
                else {
                    console.step("Skipped", "no open pull request has that commit as its head");
                    return Ok(true);
                };
                request.number
            }
            _ => {
                let of_job = || {
                    event
                        .pull_request
                        .as_ref()
                        .map(|request| request.number)
                        .or_else(|| variable("CI_MERGE_REQUEST_IID")?.parse().ok())
                };
                if commits.is_empty() {
                    commits
                        .extend(event.pull_request.iter().map(|request| request.head.sha.as_str()));
                }
                self.pr.or_else(of_job).ok_or_else(|| {
                    Diagnostic::new("the pull request is not known").help("pass `--pr NUMBER`")
                })?
            }
        };
        let thread: Box<dyn Thread> = match self.forge() {
            Forge::Gitlab => Box::new(gitlab::MergeRequest::new(&api, &repository, number)),
            _ => Box::new(github::Repository::new(&api, &repository).thread(number)),
        };
        // A report from the future would otherwise shut out every later run.
        let started = report
            .started
            .as_deref()
            .and_then(|time| humantime::parse_rfc3339(time).ok())
            .unwrap_or(SystemTime::UNIX_EPOCH)
            .min(SystemTime::now());
        let marker = Marker {
            key: &self.key,
            commits,
            started: started.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs(),
        };
        let (links, report) = (self.links(report), &*outlet::masked(report));
        let render = |bytes: usize| outlet::text(&markdown::comment(report, bytes, &links));
        match sticky::post(
            &*thread,
            &marker,
            self.author.as_deref(),
            markdown::COMMENT_BYTES,
            render,
        ) {
            Ok(Posted::Created) => {
                console.step("Created", &format!("a comment on {repository} {number}"))
            }
            Ok(Posted::Updated) => {
                console.step("Updated", &format!("the comment on {repository} {number}"))
            }
            Ok(Posted::Stale) => {
                console.step("Skipped", "the pull request has a newer commit or a newer report")
            }
            Err(Failure::Forbidden(_)) => {
                let remedy = match self.forge() {
                    Forge::Gitlab => "give it the `api` scope",
                    _ => {
                        "give the job `pull-requests: write`, or for forks use the two workflows in docs/action.md"
                    }
                };
                let summary =
                    if job::is_running() { "the report is in the job summary, and " } else { "" };
                job::warn(
                    console,
                    &format!(
                        "no comment was posted, because the token is read-only; {summary}the verdict stands. To get one, {remedy}"
                    ),
                );
                return Ok(false);
            }
            Err(failure) => return Err(failure.into()),
        }
        Ok(true)
    }
}
