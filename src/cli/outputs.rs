//! The flags that say where a report goes.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::console::{Console, is_stdout, style_for};
use super::{Finish, outlet};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::judge;
use crate::model::{PlanView, Report, Verdict};
use crate::pipeline::blank_report;
use crate::report::markdown::COMMENT_BYTES;
use crate::report::terminal::{self, Style};
use crate::report::{self, html, json, junit, markdown};
use crate::sys::files;

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Outputs {
    /// Write the report as JSON (`-` for stdout)
    #[arg(long, value_name = "PATH")]
    json: Option<PathBuf>,
    /// Write the report as Markdown (`-` for stdout)
    #[arg(long, value_name = "PATH")]
    markdown: Option<PathBuf>,
    /// Write the report as one HTML page (`-` for stdout)
    #[arg(long, value_name = "PATH")]
    html: Option<PathBuf>,
    /// Write the report as JUnit XML (`-` for stdout)
    #[arg(long, value_name = "PATH")]
    junit: Option<PathBuf>,
    /// Show every metric of every benchmark, and not only what moved
    #[arg(short, long)]
    verbose: bool,
}

type Render = fn(&Report) -> Result<String>;

impl Outputs {
    fn requested(&self) -> Vec<(&Path, Render)> {
        let brief: Render = |it| Ok(markdown::comment(it, COMMENT_BYTES, &Default::default()));
        let whole: Render = |it| Ok(markdown::render(it, COMMENT_BYTES, &Default::default()));
        let formats: [(&Option<PathBuf>, Render); 4] = [
            (&self.json, json::render),
            (&self.markdown, if self.verbose { whole } else { brief }),
            (&self.html, |report| Ok(html::render(report))),
            (&self.junit, |report| Ok(junit::render(report))),
        ];
        formats.into_iter().filter_map(|(path, render)| Some((path.as_deref()?, render))).collect()
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.requested().into_iter().map(|(path, _)| path.to_owned()).collect()
    }

    /// For the start of a command, after which no earlier verdict is left in an output.
    pub fn begin(&self) -> Result<()> {
        self.withdraw_all_but(&[]);
        self.check()
    }

    /// Puts an error in place of earlier reports, so that a run which is killed leaves no pass behind.
    pub fn withdraw_all_but(&self, kept: &[PathBuf]) {
        let problem = Diagnostic::new("the run has not finished")
            .help("see its log, and run it again if it was killed");
        let unfinished = judge::unplanned(blank_report(), problem);
        let is_kept = |path: &Path| {
            kept.iter().any(|other| other.canonicalize().ok() == path.canonicalize().ok())
        };
        // A link such as /dev/stdout may lead to a log.
        let is_report =
            |path: &Path| path.is_file() && !is_stdout(path) && !files::is_kernels(path);
        for (path, render) in
            self.requested().into_iter().filter(|(path, _)| is_report(path) && !is_kept(path))
        {
            // One that cannot be written is reported by `check`.
            render(&unfinished).and_then(|text| outlet::write(path, &text)).ok();
        }
    }

    /// Those that a command line names, however wrong the rest of it is.
    pub fn named_in(words: &[OsString]) -> Self {
        let words: Vec<&str> = words
            .iter()
            .filter_map(|word| word.to_str())
            .take_while(|word| *word != "--")
            .collect();
        let value = |flag: &str| {
            let apart = words.windows(2).find(|pair| pair[0] == flag).map(|pair| pair[1]);
            apart
                .or_else(|| {
                    words.iter().find_map(|word| word.strip_prefix(flag)?.strip_prefix('='))
                })
                .map(PathBuf::from)
        };
        let [json, markdown, html, junit] =
            ["--json", "--markdown", "--html", "--junit"].map(value);
        Self { json, markdown, html, junit, verbose: false }
    }

    pub fn deliver_plan(&self, plan: &PlanView, console: &Console) -> Result<()> {
        let text = |style| terminal::blocks(&report::plan::blocks(plan), style);
        match &self.json {
            Some(path) if is_stdout(path) => return console.print(&json::plan(plan)?),
            Some(path) => outlet::write(path, &json::plan(plan)?)?,
            None => {}
        }
        console.print(&text(style_for(&std::io::stdout())))
    }

    /// Finds a bad path before the slow work, and without leaving a file in the checkout.
    pub fn check(&self) -> Result<()> {
        let paths: Vec<&Path> = self.requested().into_iter().map(|(path, _)| path).collect();
        for (index, &path) in paths.iter().enumerate() {
            if paths[..index].contains(&path) {
                return Err(Diagnostic::new(format!(
                    "two reports would be written to `{}`",
                    path.display()
                ))
                .help("give each its own path"));
            } else if path.is_file() || path.is_dir() {
                std::fs::File::options().append(true).open(path).cannot("write", path)?;
            } else if !is_stdout(path) && !path.exists() {
                let folder = path
                    .ancestors()
                    .skip(1)
                    .find(|folder| folder.exists())
                    .unwrap_or(Path::new("."));
                tempfile::tempfile_in(folder).cannot("write", path)?;
            }
        }
        Ok(())
    }

    /// Writes the report and gives its verdict. A regression stands even if an output fails.
    pub fn deliver(&self, report: &Report, console: &Console) -> Result<Finish> {
        match self.write(report, console) {
            Err(problem) if report.verdict == Verdict::Fail => console.error(&problem),
            outcome => outcome?,
        }
        Ok(Finish::of(report))
    }

    /// Tries every output, so that one bad path loses no other.
    fn write(&self, report: &Report, console: &Console) -> Result<()> {
        let (requested, report) = (self.requested(), &*outlet::masked(report));
        let text =
            |style: Style| terminal::render(report, Style { verbose: self.verbose, ..style });
        let mut outcome = Ok(());
        if requested.iter().any(|(path, _)| is_stdout(path)) {
            console.aside(&text(style_for(&std::io::stderr())));
        } else {
            outcome = console.print(&text(style_for(&std::io::stdout())));
        }
        for (path, render) in requested {
            outcome = outcome.and(render(report).and_then(|text| console.deliver(path, &text)));
        }
        outcome
    }
}
