//! Puts a profile together as a parser reads it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Call, CallSite, FileId, Function, FunctionId, LineCost, Position, Profile, Stack};

/// Builds a [`Profile`], adding up repeats, so that memory follows what is distinct.
#[derive(Default)]
pub struct ProfileBuilder {
    profile: Profile,
    functions: FxHashMap<Arc<str>, FunctionId>,
    files: FxHashMap<Arc<str>, FileId>,
    calls: FxHashMap<CallSite, usize>,
    lines: FxHashMap<(FunctionId, Position), usize>,
    stacks: FxHashMap<Vec<FunctionId>, usize>,
    last_line: usize,
    last_call: usize,
    skips_lines: bool,
    /// Its stacks came with their calls.
    has_call_sites: bool,
}

#[inline]
pub fn add_costs(sum: &mut [i64], costs: &[i64]) {
    for (sum, cost) in sum.iter_mut().zip(costs) {
        *sum = sum.saturating_add(*cost);
    }
}

impl ProfileBuilder {
    pub fn with_events(events: &[&str]) -> Self {
        let mut builder = Self::default();
        for event in events {
            builder.event(event);
        }
        builder
    }

    /// Lines are most of the work, and only an explanation reads them.
    pub fn without_lines() -> Self {
        Self { skips_lines: true, ..Self::default() }
    }

    pub fn keeps_lines(&self) -> bool {
        !self.skips_lines
    }

    /// Without the calls that its stacks imply.
    pub fn so_far(&self) -> &Profile {
        &self.profile
    }

    pub fn event_count(&self) -> usize {
        self.profile.events.len()
    }

    /// The index of an event, which is added if it is new.
    pub fn event(&mut self, name: &str) -> usize {
        let profile = &mut self.profile;
        profile.events.iter().position(|event| event == name).unwrap_or_else(|| {
            profile.events.push(name.to_owned());
            profile.functions.iter_mut().for_each(|each| each.costs.push(0));
            profile.calls.iter_mut().for_each(|each| each.costs.push(0));
            profile.lines.iter_mut().for_each(|each| each.costs.push(0));
            profile.stacks.iter_mut().for_each(|each| each.costs.push(0));
            profile.events.len() - 1
        })
    }

    pub fn function(&mut self, name: &str) -> FunctionId {
        self.functions.get(name).copied().unwrap_or_else(|| {
            let (name, id): (Arc<str>, _) = (name.into(), self.profile.functions.len());
            let costs = vec![0; self.event_count()];
            self.profile.functions.push(Function {
                name: name.clone(),
                object: None,
                file: None,
                costs,
                entries: 0,
            });
            self.functions.insert(name, id);
            id
        })
    }

    pub fn file(&mut self, path: &str) -> FileId {
        self.files.get(path).copied().unwrap_or_else(|| {
            let (path, id): (Arc<str>, _) = (path.into(), self.profile.files.len());
            self.profile.files.push(path.clone());
            self.files.insert(path, id);
            id
        })
    }

    pub fn object(&mut self, path: &str) -> Arc<str> {
        let objects = &mut self.profile.objects;
        objects.iter().find(|known| &***known == path).cloned().unwrap_or_else(|| {
            let path: Arc<str> = path.into();
            objects.push(path.clone());
            path
        })
    }

    /// Says where a function lives. The first answer with a source file stands.
    pub fn locate(&mut self, id: FunctionId, object: Option<&Arc<str>>, file: Option<FileId>) {
        let function = &mut self.profile.functions[id];
        if function.file.is_none() && (file.is_some() || function.object.is_none()) {
            function.object = object.cloned();
            function.file = file;
        }
    }

    pub fn add_self(&mut self, function: FunctionId, costs: &[i64]) {
        add_costs(&mut self.profile.functions[function].costs, costs);
    }

    /// The costs of one line, to add to. They are not added to its function's.
    #[inline]
    pub fn line_costs(&mut self, function: FunctionId, position: Position) -> &mut [i64] {
        // One line's instructions come together, and later dumps repeat the order of earlier ones.
        let is_it = |index: usize| {
            self.profile
                .lines
                .get(index)
                .is_some_and(|line| line.position == position && line.function == function)
        };
        if !is_it(self.last_line) {
            self.last_line = if is_it(self.last_line + 1) {
                self.last_line + 1
            } else {
                self.find_line(function, position)
            };
        }
        &mut self.profile.lines[self.last_line].costs
    }

    #[inline(never)]
    fn find_line(&mut self, function: FunctionId, position: Position) -> usize {
        let (width, lines) = (self.event_count(), &mut self.profile.lines);
        *self.lines.entry((function, position)).or_insert_with(|| {
            lines.push(LineCost { function, position, costs: vec![0; width] });
            lines.len() - 1
        })
    }

    pub fn add_entries(&mut self, function: FunctionId, count: u64) {
        let entries = &mut self.profile.functions[function].entries;
        *entries = entries.saturating_add(count);
    }

    pub fn add_call(&mut self, site: CallSite, count: u64, costs: &[i64]) {
        let (width, calls) = (self.event_count(), &mut self.profile.calls);
        self.last_call += 1;
        if calls.get(self.last_call).is_none_or(|call| call.site != site) {
            self.last_call = *self.calls.entry(site).or_insert_with(|| {
                calls.push(Call { site, count: 0, costs: vec![0; width] });
                calls.len() - 1
            });
        }
        let call = &mut calls[self.last_call];
        call.count = call.count.saturating_add(count);
        add_costs(&mut call.costs, costs);
    }

    /// Adds a whole stack, outermost frame first, with the self cost and the calls that it implies.
    pub fn add_stack(&mut self, frames: &[FunctionId], costs: &[i64]) {
        let Some(&leaf) = frames.last() else { return };
        self.add_self(leaf, costs);
        let index = self.stacks.get(frames).copied().unwrap_or_else(|| {
            self.profile
                .stacks
                .push(Stack { frames: frames.to_vec(), costs: vec![0; self.profile.events.len()] });
            self.stacks.insert(frames.to_vec(), self.profile.stacks.len() - 1);
            self.profile.stacks.len() - 1
        });
        add_costs(&mut self.profile.stacks[index].costs, costs);
    }

    /// Likewise, where each frame may have the line that it was at.
    pub fn add_located_stack(&mut self, frames: &[(FunctionId, Option<Position>)], costs: &[i64]) {
        self.has_call_sites = true;
        self.add_stack(&frames.iter().map(|frame| frame.0).collect::<Vec<_>>(), costs);
        self.add_calls_in(frames.iter().copied(), costs);
        if let Some(&(leaf, Some(position))) = frames.last() {
            add_costs(self.line_costs(leaf, position), costs);
        }
    }

    fn add_calls_in(
        &mut self,
        mut frames: impl Iterator<Item = (FunctionId, Option<Position>)>,
        costs: &[i64],
    ) {
        let Some((mut caller, mut position)) = frames.next() else { return };
        let mut open = rustc_hash::FxHashSet::from_iter([caller]);
        for (callee, next) in frames {
            let recursive = !open.insert(callee);
            self.add_call(CallSite { caller, callee, position, recursive }, 0, costs);
            (caller, position) = (callee, next);
        }
    }

    /// Adds a profile of the same events, all of whose cost is in its stacks.
    pub fn add_profile(&mut self, other: &Profile) {
        self.has_call_sites = true;
        let files: Vec<FileId> = other.files.iter().map(|path| self.file(path)).collect();
        let mut own_id = |function: &Function| {
            let id = self.function(&function.name);
            self.locate(id, None, function.file.map(|file| files[file]));
            id
        };
        let ids: Vec<FunctionId> = other.functions.iter().map(&mut own_id).collect();
        let moved = |position: Position| Position { file: files[position.file], ..position };
        for Stack { frames, costs } in &other.stacks {
            self.add_stack(&frames.iter().map(|&frame| ids[frame]).collect::<Vec<_>>(), costs);
        }
        for LineCost { function, position, costs } in &other.lines {
            add_costs(self.line_costs(ids[*function], moved(*position)), costs);
        }
        for Call { site, count, costs } in &other.calls {
            let (caller, callee) = (ids[site.caller], ids[site.callee]);
            let position = site.position.map(moved);
            self.add_call(CallSite { caller, callee, position, ..*site }, *count, costs);
        }
    }

    pub fn finish(mut self) -> Profile {
        let stacks = std::mem::take(&mut self.profile.stacks);
        if !self.has_call_sites {
            for stack in &stacks {
                self.add_calls_in(stack.frames.iter().map(|&frame| (frame, None)), &stack.costs);
            }
        }
        Profile { stacks, ..self.profile }
    }
}
