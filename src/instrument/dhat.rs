//! Counts heap allocations with DHAT, and charges each to the function that asked for it.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use serde::Deserialize;

use super::formats::symbol;
use super::{Count, Run, Toolbox, valgrind};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::model::{Caveat, Measurement, Profile, ProfileBuilder};
use crate::sys::elf;

pub const NAME: &str = "dhat";

#[derive(Deserialize)]
struct Output {
    #[serde(rename = "pps")]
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

pub fn count(toolbox: &Toolbox, run: &Run<'_>) -> Result<Count> {
    if elf::is_static(&run.process.program) {
        return Err(Diagnostic::new(
            "DHAT cannot see the allocations of a statically linked program",
        )
        .help("link it dynamically, or remove the limits on `allocations` and `allocated_bytes`"));
    }
    valgrind::simulate(
        toolbox,
        run,
        NAME,
        vec!["--num-callers=30".into(), "--read-inline-info=yes".into()],
    )?;
    let images = valgrind::images(run.folder)?;
    if images.is_empty() {
        return Err(Diagnostic::new("DHAT wrote no profile")
            .help("check that the benchmark runs under `valgrind --tool=dhat`"));
    }
    let doubt = images.iter().any(|image| image.process != image.started_by).then(|| {
        Caveat::new("heap-after-fork", "a forked child's allocations were not counted, because DHAT mixes them with its parent's").remedy("measure the child's work as its own benchmark")
    });
    let files = images
        .into_iter()
        .filter(|image| image.process == image.started_by)
        .map(|image| image.path)
        .collect();
    let mut count = Count { totals: Measurement::default(), files, iterations: 1, doubt };
    count.totals = Measurement::of_profile(&profile(std::slice::from_ref(&count))?);
    Ok(count)
}

/// The sum of the profiles of `counts`.
pub fn profile(counts: &[Count]) -> Result<Profile> {
    let mut builder = ProfileBuilder::with_events(&["blocks", "bytes"]);
    counts
        .iter()
        .flat_map(|count| &count.files)
        .try_for_each(|path| read_into(path, &mut builder))?;
    Ok(builder.finish())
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
