//! Builds both sides on equal terms.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Stage, broken_base, some_of};
use crate::config::Toolchain;
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{Caveat, Report, Side};
use crate::pipeline::policy::Definitions;
use crate::pipeline::{Event, Progress, Request};
use crate::sys::descendants;

impl Stage {
    pub fn build(
        &mut self,
        request: &Request,
        report: &mut Report,
        progress: Progress<'_>,
    ) -> Result<()> {
        if request.head_only {
            self.share_inputs(&[], progress)?;
            self.targets.head =
                self.build_side(Side::Head, &self.head_config, request, progress)?;
            return self.note_compilers(report);
        }
        let copied = self.share_sources()?;
        if !copied.is_empty() {
            report.caveats.push(Caveat::new(
                "bench-files",
                format!(
                    "the benchmark changed ({}), so both sides ran head's version",
                    some_of(&copied)
                ),
            ));
        }
        self.share_inputs(&[Side::Base], progress)?;
        let base_config = self
            .base_config
            .as_ref()
            .filter(|_| self.rules().toolchain == Toolchain::Own && request.build.is_none());
        let started = SystemTime::now();
        // Head first: it is the likelier to be broken, and it resolves ignored lock files for both.
        self.targets.head = self.build_side(Side::Head, &self.head_config, request, progress)?;
        self.workspace.share_lock_files(&self.workspace.root_of(Side::Head), Side::Base)?;
        let base = self
            .build_side(Side::Base, base_config.unwrap_or(&self.head_config), request, progress)
            .map_err(|problem| blame_copies(problem, &copied));
        descendants::ensure_not_interrupted()?;
        self.builds = started..SystemTime::now();
        match base {
            Ok(targets) => (self.base_is_built, self.targets.base) = (true, targets),
            Err(problem) if self.forgives_base => report.caveats.push(broken_base(&problem)),
            Err(problem) => {
                let remedy = if self.definitions == Definitions::Base {
                    "add the label `perfgate-accept`"
                } else {
                    "set `broken_base = \"warn\"`"
                };
                let help = format!(
                    "{}. To let this merge without a comparison, {remedy}",
                    problem.help.as_deref().unwrap_or("mend base")
                );
                return Err(problem.help(help));
            }
        }
        self.note_compilers(report)
    }

    /// Gives base the sources that it takes from head, and returns those that define benchmarks.
    pub fn share_sources(&mut self) -> Result<Vec<PathBuf>> {
        let patterns: Vec<&Path> =
            self.rules().bench_files.iter().map(|path| path.0.as_path()).collect();
        let copied = self.workspace.changed_bench_files(&patterns)?;
        self.workspace.copy_onto_base(&copied)?;
        if self.rules().toolchain == Toolchain::Head {
            self.workspace.copy_onto_base(&self.workspace.changed_toolchain_files())?;
        }
        Ok(copied)
    }

    /// `others` are the sides beside head.
    fn share_inputs(&self, others: &[Side], progress: Progress<'_>) -> Result<()> {
        let workspace = &self.workspace;
        // Head's new benchmarks may need new inputs. The rules come last, so that theirs win.
        let configs = [&self.head_config, self.rules()];
        for path in configs
            .iter()
            .flat_map(|config| &config.link)
            .map(|path| &path.0)
            .collect::<BTreeSet<_>>()
        {
            others.iter().chain(&[Side::Head]).try_for_each(|&side| workspace.link(side, path))?;
        }
        workspace.share_lock_files(&workspace.repository.root, Side::Head)?;
        let mut commands: Vec<_> =
            configs.iter().filter_map(|config| config.prepare.as_ref()).collect();
        commands.dedup();
        for (index, command) in commands.into_iter().enumerate() {
            progress(Event::Preparing);
            // Head may have replaced a script that base's `prepare` runs. What then lacks its input fails by itself.
            workspace
                .prepare(&command.0, self.head_config.build_timeout(), others)
                .or_else(|problem| if index == 0 { Err(problem) } else { Ok(()) })?;
        }
        Ok(())
    }
}

fn blame_copies(problem: Diagnostic, copied: &[PathBuf]) -> Diagnostic {
    if copied.is_empty() {
        return problem;
    }
    problem
        .during(format_args!("the benchmark changed ({}), and with head's version", some_of(copied)))
        .help("change the benchmark so that it builds on both sides, or land the code that it needs first")
}
