//! Counts heap allocations with DHAT, and charges each to the function that asked for it.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::formats::symbol;
use super::{Count, Counter, Counting, Run, Tool, Toolbox, valgrind};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::model::{
    Gap, GapKind, InstrumentFacts, Measurement, Method, Metric, Profile, ProfileBuilder,
};
use crate::sys::elf;

const NAME: &str = "dhat";
/// These get their memory from the kernel, under names that DHAT does not replace.
const OWN_ALLOCATORS: [&str; 6] = [
    "_rjem_malloc",
    "_rjem_mallocx",
    "je_malloc",
    "mi_malloc_aligned",
    "mi_malloc",
    "runtime.mallocgc",
];

#[derive(Deserialize)]
struct Output {
    /// Valgrind 3.16 has the other name.
    #[serde(rename = "pps", alias = "aps")]
    sites: Vec<Site>,
    #[serde(rename = "ftbl")]
    frames: Vec<String>,
}

#[derive(Deserialize)]
struct Site {
    #[serde(rename = "tb")]
    bytes: i64,
    #[serde(rename = "tbk")]
    blocks: i64,
    /// Innermost first.
    #[serde(rename = "fs")]
    frames: Vec<usize>,
}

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
        let mut programs = [&run.process.program].into_iter().chain(settings.programs);
        if let Some(gap) = programs.find_map(|program| unseen(program)) {
            return Ok(Count { gaps: vec![gap], ..Count::default() });
        }
        let options = vec!["--num-callers=30".into(), "--read-inline-info=yes".into()];
        let mut gaps = valgrind::simulate(toolbox, run, NAME, options)?;
        let (own, forked): (Vec<_>, Vec<_>) = valgrind::images(run.folder)?
            .into_iter()
            .partition(|image| image.process == image.started_by);
        if own.is_empty() {
            return Err(Diagnostic::new("DHAT wrote no profile")
                .help("check that the benchmark runs under `valgrind --tool=dhat`"));
        }
        gaps.extend(forked.first().map(|_| {
            let message = "a forked child's allocations cannot be counted, because DHAT mixes them with its parent's";
            Gap::new(GapKind::OutOfReach, message, "measure the child's work as its own benchmark")
        }));
        let files: Vec<PathBuf> = own.into_iter().map(|image| image.path).collect();
        let profile = self.read(&files)?;
        Ok(Count { totals: Measurement::of_profile(&profile), profile, files, gaps })
    }

    fn read(&self, files: &[PathBuf]) -> Result<Profile> {
        let mut builder = ProfileBuilder::with_events(&["blocks", "bytes"]);
        files.iter().try_for_each(|path| read_into(path, &mut builder))?;
        Ok(builder.finish())
    }
}

/// DHAT would report no allocation for such a program, however many it makes.
fn unseen(program: &Path) -> Option<Gap> {
    let is_library = program.file_name()?.to_string_lossy().contains(".so");
    let why = if !is_library && elf::is_static(program) {
        "is statically linked"
    } else if elf::functions(program).iter().any(|name| OWN_ALLOCATORS.contains(&name.as_str())) {
        "has an allocator of its own"
    } else {
        return None;
    };
    let message = format!(
        "DHAT cannot see the allocations of `{}`, which {why}",
        program.file_name()?.display()
    );
    let help = "link it dynamically to the system's `malloc`, or remove the limits on `allocations` and `allocated_bytes`";
    Some(Gap::new(GapKind::OutOfReach, message, help))
}

fn read_into(path: &Path, builder: &mut ProfileBuilder) -> Result<()> {
    let file = BufReader::new(File::open(path).cannot("read", path)?);
    let output: Output = serde_json::from_reader(file).context("DHAT's profile is damaged")?;
    let frames: Vec<(String, &str)> =
        output.frames.iter().map(|frame| split_frame(frame)).collect();
    for site in output.sites {
        let stack: Vec<&(String, &str)> =
            site.frames.iter().filter_map(|&index| frames.get(index)).collect();
        if stack.iter().any(|(name, _)| name == "perfgate_start") {
            continue;
        }
        let asking = stack.iter().position(|(name, place)| !is_allocator(name, place)).unwrap_or(0);
        let mut ids: Vec<usize> =
            stack[asking..].iter().rev().map(|(name, _)| builder.function(name)).collect();
        if ids.is_empty() {
            ids.push(builder.function(&symbol::unnamed(None)));
        }
        builder.add_stack(&ids, &[site.blocks, site.bytes]);
    }
    Ok(())
}

/// `0x4005F3: name (file.c:12)` or `0x4005F3: name (in /lib/object.so)`.
fn split_frame(frame: &str) -> (String, &str) {
    let text = frame.split_once(": ").map_or(frame, |(_, text)| text);
    let (name, place) = text
        .rsplit_once(" (")
        .map_or((text, ""), |(name, place)| (name, place.trim_end_matches(')')));
    (
        if symbol::is_nameless(name) {
            symbol::unnamed(place.strip_prefix("in "))
        } else {
            symbol::readable(name)
        },
        place,
    )
}

/// The layers between a request for memory and `malloc`.
fn is_allocator(name: &str, place: &str) -> bool {
    const NAMES: [&str; 13] = [
        "alloc::",
        "core::",
        "std::",
        "hashbrown::",
        "__rust",
        "__rdl",
        "__gnu_cxx::",
        "operator new",
        "strdup",
        "strndup",
        "reallocarray",
        "_PyMem_",
        "PyMem_",
    ];
    // Inlined frames have bare names, so their files tell.
    const FILES: [&str; 19] = [
        "vg_replace_",
        "alloc.rs",
        "unix.rs",
        "raw_vec",
        "mod.rs",
        "boxed.rs",
        "string.rs",
        "slice.rs",
        "str.rs",
        "spec_",
        "iterator.rs",
        "function.rs",
        "new_allocator.h",
        "allocator.h",
        "alloc_traits.h",
        "stl_",
        "basic_string",
        "vector.tcc",
        "unique_ptr.h",
    ];
    let path = name.trim_start_matches('<');
    let is_bare =
        !name.split('<').next().unwrap_or_default().contains("::") && !name.starts_with('<');
    place.contains("vgpreload")
        || NAMES.iter().any(|prefix| path.starts_with(prefix))
        || name.contains(" as alloc::")
        || (is_bare && FILES.iter().any(|file| place.starts_with(file)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_valgrinds_file_is_read() {
        let text = r#"{"dhatFileVersion":1,"aps":[{"tb":472,"tbk":1,"fs":[0]}],"ftbl":["[root]"]}"#;
        assert_eq!(serde_json::from_str::<Output>(text).unwrap().sites[0].bytes, 472);
    }
}
