//! Counts heap allocations. `allocations.c` sees each, and DHAT notes the stack that asked for it.

mod sites;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Count, Counter, Counting, Run, Tool, Toolbox, valgrind};
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{
    Catalogue, Gap, GapKind, InstrumentFacts, Measurement, Method, Metric, OPEN_REGION_FILE,
    Profile, ProfileBuilder,
};
use crate::sys::process::Process;
use crate::sys::{elf, files, version};
use sites::Sites;

pub const NAME: &str = "dhat";
const WITHOUT_LIMITS: &str =
    "give it `thresholds = { allocations = \"off\", allocated_bytes = \"off\" }`";

pub struct Dhat;

impl Tool for Dhat {
    fn facts(&self) -> InstrumentFacts {
        InstrumentFacts {
            name: NAME,
            label: NAME,
            method: Method::Draws,
            gates: &[Metric::ALLOCATIONS, Metric::ALLOCATED_BYTES],
            details: &[],
            is_routine: false,
        }
    }
}

impl Counter for Dhat {
    fn count(&self, toolbox: &Toolbox, run: &Run<'_>, settings: Counting<'_>) -> Result<Count> {
        let programs =
            BTreeSet::from_iter([&run.process.program].into_iter().chain(settings.programs));
        let only = |gap| Ok(Count { gaps: vec![gap], ..Count::default() });
        if let Some(gap) = hidden_heap(run).or(programs.iter().find_map(|it| unlinked(toolbox, it)))
        {
            return only(gap);
        }
        let mut gaps = simulate(toolbox, run)?;
        let served = valgrind::images_of_servers(run.folder)?;
        let (mut files, mut families) = (Vec::new(), BTreeSet::new());
        let mut unseen = Vec::from_iter(programs.into_iter().filter(|it| is_rust_program(it)));
        let images = valgrind::images(run.folder)?;
        if images.is_empty() {
            return Err(Diagnostic::new("DHAT wrote no profile")
                .help("check that the benchmark runs under `valgrind --tool=dhat`"));
        }
        for image in images.into_iter().chain(served) {
            let mut sites = Sites::read(&image.path)?;
            unseen.retain(|it| !sites.shows_rust_in(it));
            sites.confine(run.benchmark.region.function());
            sites.write(&image.path)?;
            if sites.is_empty() || families.insert((image.depth, image.started_by)) {
                files.push(image.path);
            } else {
                let message = "a forked child's allocations cannot be counted, because DHAT mixes them with its parent's";
                gaps.push(Gap::new(
                    GapKind::OutOfReach,
                    message,
                    "measure the child's work as its own benchmark",
                ));
            }
        }
        if let Some(program) = unseen.first() {
            let help = "use the system's allocator, jemalloc, mimalloc or snmalloc, and do not strip the program";
            return only(cannot_see(program, "has an allocator that is not known", help));
        }
        let profile = self.read(&files)?;
        Ok(Count { totals: Measurement::of_profile(&profile), profile, files, gaps })
    }

    fn read(&self, files: &[PathBuf]) -> Result<Profile> {
        let mut builder = ProfileBuilder::with_events(&["blocks", "bytes"]);
        for path in files {
            Sites::read(path)?.add_to(&mut builder);
        }
        Ok(builder.finish())
    }
}

fn simulate(toolbox: &Toolbox, run: &Run<'_>) -> Result<Vec<Gap>> {
    version::ensure("Valgrind", &toolbox.valgrind()?.version, (3, 17))
        .map_err(|problem| problem.help(format!("install a newer one, or {WITHOUT_LIMITS}")))?;
    if run.benchmark.region.harness().is_some() {
        files::write(&run.folder.join(OPEN_REGION_FILE), 0_u32.to_ne_bytes())?;
    }
    let prepare = |process: &mut Process, open_region: &Path| {
        toolbox.preload(sites::LIBRARY, process);
        process.env.insert("PERFGATE_OPEN_REGION".into(), open_region.into());
        for (name, value) in Catalogue::of_runtimes(|it| it.allocation_variables) {
            process.env.insert(name.into(), value.into());
        }
    };
    // A `function` must be found in the stack, however deep.
    let depth = if run.benchmark.region.function().is_some() { 500 } else { 40 };
    let options = [
        "--mode=ad-hoc",
        "--soname-synonyms=somalloc=nouserintercepts",
        "--read-inline-info=yes",
        "--fullpath-after=",
        &format!("--num-callers={depth}"),
    ];
    let tool = valgrind::Tool {
        name: NAME,
        options: options.map(String::from).into(),
        prepare: Some(&prepare),
    };
    let mut gaps = valgrind::simulate(toolbox, run, &tool)?;
    gaps.retain(|it| it.kind != GapKind::Arithmetic);
    Ok(gaps)
}

fn hidden_heap(run: &Run<'_>) -> Option<Gap> {
    let runtime = Catalogue::of_runtimes(|it| it.hidden_heaps)
        .find(|&&name| run.native.is_some_and(|it| it.ran.contains(name)))?;
    let message = format!("the allocations in the heap of `{runtime}` cannot be counted");
    Some(Gap::new(GapKind::OutOfReach, message, "limit the `peak_memory` of a whole command"))
}

/// It would seem to make no allocation, however many it makes.
fn unlinked(toolbox: &Toolbox, program: &Path) -> Option<Gap> {
    if elf::is_go(program) {
        Some(cannot_see(program, "is a Go program", "write it as a benchmark for a `go` suite"))
    } else if !is_library(program) && (elf::is_static(program) || !toolbox.can_preload) {
        Some(cannot_see(program, "loads no library", "link it dynamically"))
    } else {
        None
    }
}

fn is_library(program: &Path) -> bool {
    program.file_name().is_some_and(|it| it.to_string_lossy().contains(".so"))
}

/// Its runtime allocates as it starts, so one that is never seen to has an allocator of its own.
fn is_rust_program(program: &Path) -> bool {
    !is_library(program) && elf::compilers(program).iter().any(|it| it.starts_with("rustc"))
}

fn cannot_see(program: &Path, why: &str, help: &str) -> Gap {
    let name = program.file_name().unwrap_or_default().display();
    let message = format!("DHAT cannot see the allocations of `{name}`, which {why}");
    Gap::new(GapKind::Lost, message, &format!("{help}, or {WITHOUT_LIMITS}"))
}
