//! Puts breakpoints into chosen programs as they are loaded, and notes which of them a run meets.
//!
//! Only a process's memory is changed. Each breakpoint is taken out when it is first met.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::kernel::{
    BREAKPOINT, NEXT_INSTRUCTION, RESULT, call_of, jump, link, register, replace_byte,
};
use super::stopwatch::{Spans, Stopwatch, Timed};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Wires {
    pub programs: Vec<WiredProgram>,
    /// Each time that one of these is opened, other than to be loaded as a wired program, is counted.
    pub watched: BTreeSet<PathBuf>,
    /// A file to which the run adds as it goes. Its length tells when something happened.
    pub journal: PathBuf,
    /// The breakpoints mark a region, which is timed.
    pub timed: Option<Timed>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct WiredProgram {
    pub path: PathBuf,
    /// A file with its code and the breakpoints, and that code's offset in the program.
    pub code: PathBuf,
    pub offset: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tripped {
    pub hits: Vec<Hit>,
    /// The indices of the programs that were loaded.
    pub loaded: BTreeSet<usize>,
    pub openings: BTreeMap<PathBuf, usize>,
    /// Every program that was started, as often as it was.
    pub started: Vec<PathBuf>,
    pub threads: usize,
    /// Some code may have run without its breakpoints.
    pub has_gaps: bool,
    /// `None` unless a region was timed from end to end.
    pub spans: Option<Spans>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Hit {
    pub program: usize,
    pub offset: u64,
    /// The journal's length.
    pub moment: u64,
}

/// A part of a wired program in a process.
#[derive(Clone)]
struct Mapping {
    program: usize,
    addresses: Range<u64>,
    offset: u64,
}

#[derive(Default)]
pub struct Layer {
    wires: Wires,
    pub tripped: Tripped,
    /// For each program: its own file, and its wired code.
    sources: Vec<(File, Vec<u8>)>,
    mappings: BTreeMap<i32, Vec<Mapping>>,
    /// By task, what it has asked to map. The addresses start at zero.
    requested: BTreeMap<i32, Mapping>,
    stopwatch: Option<Stopwatch>,
}

impl Layer {
    pub fn of(wires: Wires) -> std::io::Result<Self> {
        let open = |it: &WiredProgram| Ok((File::open(&it.path)?, std::fs::read(&it.code)?));
        let sources = wires.programs.iter().map(open).collect::<std::io::Result<_>>()?;
        Ok(Self { stopwatch: wires.timed.map(Stopwatch::new), wires, sources, ..Self::default() })
    }

    pub fn has_programs(&self) -> bool {
        !self.sources.is_empty()
    }

    pub fn opened(&mut self, path: &Path) {
        if self.wires.watched.contains(path) {
            *self.tripped.openings.entry(path.to_owned()).or_default() += 1;
        }
    }

    pub fn new_program(&mut self, id: i32) {
        if self.wires.watched.is_empty() {
            return;
        }
        self.mappings.remove(&id);
        self.tripped.started.extend(link(id, "exe"));
        match self.mappings_of(id) {
            Some(mappings) => mappings.iter().for_each(|it| self.lay(id, it)),
            None => self.tripped.has_gaps = true,
        }
    }

    pub fn finish(self) -> Tripped {
        let spans = self.stopwatch.and_then(Stopwatch::finish).filter(|_| !self.tripped.has_gaps);
        Tripped { spans, ..self.tripped }
    }

    pub fn ended(&mut self, id: i32) {
        self.stopwatch.iter_mut().for_each(|it| it.ended(id));
        self.mappings.remove(&id);
    }

    /// For a call that is about to be made. If it maps a wired program, its end must be seen too.
    pub fn awaits_call(&mut self, id: i32) -> bool {
        let Some(call) = self.has_programs().then(|| call_of(id)).flatten() else { return false };
        let [_, length, _, _, file, offset] = call.arguments;
        let path = (call.number == libc::SYS_mmap as u64)
            .then(|| link(id, &format!("fd/{}", file as i32)));
        let Some(program) = path.flatten().and_then(|it| self.index_of(&it)) else { return false };
        self.requested.insert(id, Mapping { program, addresses: 0..length, offset });
        true
    }

    pub fn call_ended(&mut self, id: i32) {
        let (Some(asked), Some(start)) = (self.requested.remove(&id), register(id, RESULT)) else {
            return self.tripped.has_gaps = true;
        };
        let path = &self.wires.programs[asked.program].path;
        self.tripped.openings.entry(path.clone()).and_modify(|it| *it = it.saturating_sub(1));
        self.mappings.clear();
        self.lay(
            id,
            &Mapping { addresses: start..start.saturating_add(asked.addresses.end), ..asked },
        );
    }

    /// For a task that a breakpoint has stopped. If that is one of these, the task can go on.
    pub fn lifts(&mut self, id: i32) -> bool {
        self.has_programs() && self.lift(id).is_some()
    }

    fn lift(&mut self, id: i32) -> Option<()> {
        let address = register(id, NEXT_INSTRUCTION)?.checked_sub(1)?;
        if self.stopwatch.as_mut().is_some_and(|it| it.returned(id, address)) {
            return Some(());
        }
        let find =
            |all: &Vec<Mapping>| all.iter().find(|it| it.addresses.contains(&address)).cloned();
        let Mapping { program, addresses, offset } =
            self.mappings.get(&id).and_then(find).or_else(|| {
                let fresh = self.mappings_of(id)?;
                self.mappings.insert(id, fresh);
                find(&self.mappings[&id])
            })?;
        let (offset, (file, code), mut own) =
            (offset + address - addresses.start, &self.sources[program], [0]);
        file.read_exact_at(&mut own, offset).ok()?;
        let wired = code.get(offset.checked_sub(self.wires.programs[program].offset)? as usize)?;
        (*wired == BREAKPOINT && own != [BREAKPOINT]).then_some(())?;
        if let Some(stopwatch) = &mut self.stopwatch {
            return stopwatch.reached(id, address, own[0], self.tripped.threads > 0);
        }
        let moment = self.wires.journal.metadata().map_or(0, |it| it.len());
        self.tripped.hits.push(Hit { program, offset, moment });
        replace_byte(id, address, own[0])?;
        jump(id, address)
    }

    fn index_of(&self, path: &Path) -> Option<usize> {
        self.wires.programs.iter().position(|it| it.path == path)
    }

    fn mappings_of(&self, id: i32) -> Option<Vec<Mapping>> {
        let maps = std::fs::read(format!("/proc/{id}/maps")).ok()?;
        let mapping = |line: &str| {
            let program = self.index_of(line[line.find('/')?..].as_ref())?;
            let [start, end, rights, offset] =
                Vec::from_iter(line.splitn(2, '-').flat_map(|it| it.split(' ')).take(4))[..]
            else {
                return None;
            };
            let number = |text| u64::from_str_radix(text, 16).ok();
            rights.contains('x').then_some(Mapping {
                program,
                addresses: number(start)?..number(end)?,
                offset: number(offset)?,
            })
        };
        Some(String::from_utf8_lossy(&maps).lines().filter_map(mapping).collect())
    }

    fn lay(&mut self, id: i32, &Mapping { program, ref addresses, offset }: &Mapping) {
        let (code, first) = (&self.sources[program].1, self.wires.programs[program].offset);
        let start = offset.max(first);
        let end = (offset + (addresses.end - addresses.start)).min(first + code.len() as u64);
        let write = || {
            let memory = File::options().write(true).open(format!("/proc/{id}/mem")).ok()?;
            let part = code.get((start - first) as usize..end.checked_sub(first)? as usize)?;
            memory.write_all_at(part, addresses.start + (start - offset)).ok()
        };
        self.tripped.has_gaps |= write().is_none();
        self.tripped.loaded.insert(program);
        self.stopwatch.iter_mut().for_each(|it| it.started(id));
    }
}
