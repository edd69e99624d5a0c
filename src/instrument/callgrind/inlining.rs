//! Reads a profile as the source is written, and not as it was compiled.
//!
//! Callgrind gives the innermost inlined line, which in Rust and C++ is usually the standard
//! library's. The debug information has the whole chain. Each of the project's own inlined
//! functions becomes a function again, whose calls have a cost but no count.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::totals::add_up;
use crate::diagnostic::Result;
use crate::instrument::formats::callgrind::Origin;
use crate::instrument::formats::symbol;
use crate::model::{CallSite, FunctionId, Position, Profile, ProfileBuilder, add_costs};
use crate::sys::dwarf::DebugInfo;

pub struct Inlining<'a> {
    /// Where the side was when it ran, and where it is now.
    ran_at: &'a Path,
    is_at: &'a Path,
    is_own_source: &'a dyn Fn(&str) -> bool,
    programs: FxHashMap<String, Option<DebugInfo>>,
    /// The project's own frames behind each instruction that has any, outermost first.
    chains: Vec<Vec<OwnFrame>>,
}

struct OwnFrame {
    /// `None` for the function that was compiled.
    inlined: Option<String>,
    file: String,
    line: u32,
}

/// While a profile is read, each line of this file stands for one of the chains.
const CHAINS: &str = "\0";

impl<'a> Inlining<'a> {
    pub fn new(ran_at: &'a Path, is_at: &'a Path, is_own_source: &'a dyn Fn(&str) -> bool) -> Self {
        Self { ran_at, is_at, is_own_source, programs: FxHashMap::default(), chains: Vec::new() }
    }

    fn locate(&mut self, object: &str, address: u64) -> Option<Origin> {
        if !self.programs.contains_key(object) {
            let own = Path::new(object).strip_prefix(self.ran_at).ok();
            let info = own.and_then(|inner| DebugInfo::of(&self.is_at.join(inner)));
            self.programs.insert(object.to_owned(), info);
        }
        let frames = self.programs.get(object)?.as_ref()?.frames(address).into_iter();
        let own = frames.filter(|frame| (self.is_own_source)(frame.file)).map(|frame| OwnFrame {
            inlined: if frame.is_inlined {
                frame.function.map(|it| symbol::readable(&it))
            } else {
                None
            },
            file: frame.file.into(),
            line: frame.line,
        });
        let chain = Some(own.collect::<Vec<_>>()).filter(|chain| !chain.is_empty())?;
        self.chains.push(chain);
        Some(Origin { file: CHAINS.into(), line: self.chains.len() as u32 - 1 })
    }

    /// Adds `costs` to the calls that lead from `compiled` to the innermost frame, which it gives.
    fn descend(
        &self,
        builder: &mut ProfileBuilder,
        (profile, compiled, position): (&Profile, FunctionId, Option<Position>),
        costs: &[i64],
    ) -> (FunctionId, Option<Position>) {
        let Some(chain) = position.filter(|it| &*profile.files[it.file] == CHAINS) else {
            return (compiled, position);
        };
        let (mut open, mut position) = (vec![compiled], None);
        for frame in &self.chains[chain.line as usize] {
            let file = builder.file(&frame.file);
            if let Some(name) = &frame.inlined {
                let (caller, callee) = (open[open.len() - 1], builder.function(name));
                builder.locate(callee, profile.functions[compiled].object.as_ref(), Some(file));
                let recursive = open.contains(&callee);
                builder.add_call(CallSite { caller, callee, position, recursive }, 0, costs);
                open.push(callee);
            }
            position = Some(Position { file, line: frame.line });
        }
        (open[open.len() - 1], position)
    }

    fn unfold(&self, profile: &Profile) -> Profile {
        let events: Vec<&str> = profile.events.iter().map(String::as_str).collect();
        let (mut builder, nothing) = (ProfileBuilder::with_events(&events), vec![0; events.len()]);
        for path in &profile.files {
            builder.file(path);
        }
        for function in &profile.functions {
            let id = builder.function(&function.name);
            builder.locate(id, function.object.as_ref(), function.file);
            builder.add_self(id, &function.costs);
        }
        for line in &profile.lines {
            let place = (profile, line.function, Some(line.position));
            let (function, position) = self.descend(&mut builder, place, &line.costs);
            builder.add_self(line.function, &Vec::from_iter(line.costs.iter().map(|cost| -cost)));
            builder.add_self(function, &line.costs);
            add_costs(builder.line_costs(function, position.unwrap_or(line.position)), &line.costs);
        }
        for call in &profile.calls {
            let (site, place) = (call.site, (profile, call.site.caller, call.site.position));
            let passed_on = if site.recursive { &nothing } else { &call.costs };
            let (caller, position) = self.descend(&mut builder, place, passed_on);
            builder.add_call(CallSite { caller, position, ..site }, call.count, &call.costs);
        }
        let mut own_files = FxHashMap::default();
        let rows = self.programs.values().flatten().flat_map(|info| info.rows(1..u64::MAX));
        let compiled = rows.filter_map(|(_, path, line)| {
            let own = || (self.is_own_source)(path).then(|| builder.file(path));
            Some(Position { file: (*own_files.entry(path).or_insert_with(own))?, line })
        });
        let lines_with_code = compiled.collect();
        Profile { objects: profile.objects.clone(), lines_with_code, ..builder.finish() }
    }
}

/// One draw's profile, with every cost on the nearest of the project's own lines.
pub fn profile_with_origins(files: &[PathBuf], inlining: &mut Inlining<'_>) -> Result<Profile> {
    let mut locate = |object: &str, address: u64| inlining.locate(object, address);
    let (profile, _) = add_up(files, ProfileBuilder::default(), Some(&mut locate))?;
    Ok(inlining.unfold(&profile))
}
