//! Times a `function`, or what a program marks with requests, at native speed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::formats::symbol;
use super::{Run, Toolbox, native};
use crate::diagnostic::Result;
use crate::model::{Region, function_matches};
use crate::sys::trace::{BREAKPOINT, Spans, Timed, WiredProgram, Wires};
use crate::sys::{elf, files};

/// The instructions of a client request, which do nothing on a real processor.
const REQUEST: &[u8] =
    b"\x48\xc1\xc7\x03\x48\xc1\xc7\x0d\x48\xc1\xc7\x3d\x48\xc1\xc7\x33\x48\x87\xdb";

/// `None` where the region cannot be told from the rest. The `programs` must hold all of its `entries`.
pub fn time(
    toolbox: &Toolbox,
    run: &Run<'_>,
    programs: &[PathBuf],
    mut entries: BTreeSet<String>,
) -> Result<Option<Spans>> {
    let region = &run.benchmark.region;
    let timed = region.requests().map_or(Timed::Functions, |it| Timed::Requests {
        instruments: it.instrument_at_start,
        collects: it.collect_at_start,
    });
    let mut wires = Wires { timed: Some(timed), ..Wires::default() };
    for program in programs.iter().filter(|_| cfg!(target_arch = "x86_64")) {
        let Some((offset, code)) = marked(program, region, &mut entries) else { continue };
        let path = run.folder.join(format!("marked-{}", wires.programs.len()));
        files::write(&path, code)?;
        wires.watched.insert(program.clone());
        wires.programs.push(WiredProgram { path: program.clone(), code: path, offset });
    }
    if wires.programs.is_empty() || !entries.is_empty() {
        return Ok(None);
    }
    Ok(native::trace(toolbox, run, wires)?.trace.and_then(|it| it.tripped.spans))
}

/// A program's code with a breakpoint at each edge of the region, and that code's offset in its file.
fn marked(
    program: &Path,
    region: &Region,
    lacking: &mut BTreeSet<String>,
) -> Option<(u64, Vec<u8>)> {
    let (address, place) = elf::code_address(program).zip(elf::code_in_file(program))?;
    let mut code = elf::mapped(program)?.get(place.start as usize..place.end as usize)?.to_vec();
    let places: Vec<usize> = match region.function() {
        Some(pattern) => {
            let named = elf::placed_functions(program).into_iter();
            // The compiler's `.cold` parts are jumped to, and never called.
            let called = named.filter(|(raw, _)| !raw.contains(".cold"));
            let readable = called.map(|(raw, range)| (symbol::readable(&raw), range.start));
            let matching = readable.filter(|(name, _)| function_matches(pattern, name));
            let found = matching.inspect(|(name, _)| lacking.retain(|it| it != name));
            found.filter_map(|(_, start)| Some(start.checked_sub(address)? as usize)).collect()
        }
        None => memchr::memmem::find_iter(&code, REQUEST).collect(),
    };
    places.iter().try_for_each(|&at| code.get_mut(at).map(|it| *it = BREAKPOINT))?;
    (!places.is_empty()).then_some((place.start, code))
}
