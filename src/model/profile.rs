//! The one shape that every tool's output is given at the edge.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Metric;

pub type FunctionId = usize;
pub type FileId = usize;
/// One count for each of the profile's events.
pub type Costs = Vec<i64>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    pub events: Vec<String>,
    pub functions: Vec<Function>,
    pub files: Vec<Arc<str>>,
    /// Every executable and library that ran.
    pub objects: Vec<Arc<str>>,
    pub calls: Vec<Call>,
    pub lines: Vec<LineCost>,
    /// Empty unless the tool recorded whole stacks.
    pub stacks: Vec<Stack>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    pub name: Arc<str>,
    pub object: Option<Arc<str>>,
    pub file: Option<FileId>,
    /// Self cost.
    pub costs: Costs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    pub file: FileId,
    pub line: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CallSite {
    pub caller: FunctionId,
    pub callee: FunctionId,
    pub position: Option<Position>,
    /// The callee was already on the stack, so this cost is part of an outer call's.
    pub recursive: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub site: CallSite,
    /// Zero when the tool does not count calls.
    pub count: u64,
    /// The cost of the callee and of all that it called.
    pub costs: Costs,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LineCost {
    pub function: FunctionId,
    pub position: Position,
    pub costs: Costs,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stack {
    /// Outermost first.
    pub frames: Vec<FunctionId>,
    pub costs: Costs,
}

/// How to read one metric out of a profile's costs.
#[derive(Clone, Debug)]
pub struct Weights(Vec<(usize, i64)>);

impl Weights {
    pub fn of(&self, costs: &[i64]) -> i64 {
        self.0.iter().fold(0, |sum, &(event, weight)| {
            sum.saturating_add(costs[event].saturating_mul(weight))
        })
    }
}

/// How the name of code without a symbol starts.
pub const UNNAMED: &str = "(unnamed code";

impl Profile {
    /// `None` if an event that `metric` needs was not recorded.
    pub fn weights(&self, metric: Metric) -> Option<Weights> {
        let term = |&(name, weight): &(&str, i64)| {
            Some((self.events.iter().position(|event| event == name)?, weight))
        };
        let terms: Vec<(usize, i64)> = metric.events.iter().map(term).collect::<Option<_>>()?;
        (!terms.is_empty()).then_some(Weights(terms))
    }

    pub fn total(&self, weights: &Weights) -> i64 {
        self.self_cost(weights, |_| true)
    }

    pub fn self_cost(&self, weights: &Weights, include: impl Fn(&Function) -> bool) -> i64 {
        let included = self.functions.iter().filter(|function| include(function));
        included.fold(0, |sum, function| sum.saturating_add(weights.of(&function.costs)))
    }

    pub fn calls_to(&self, include: impl Fn(&str) -> bool) -> impl Iterator<Item = &Call> {
        self.calls.iter().filter(move |call| include(&self.functions[call.site.callee].name))
    }
}

/// Builds a [`Profile`], adding up repeats, so that memory follows what is distinct.
#[derive(Default)]
pub struct ProfileBuilder {
    profile: Profile,
    functions: FxHashMap<Arc<str>, FunctionId>,
    files: FxHashMap<Arc<str>, FileId>,
    calls: FxHashMap<CallSite, usize>,
    lines: FxHashMap<(FunctionId, Position), usize>,
    stacks: FxHashMap<Vec<FunctionId>, usize>,
}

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

    pub fn add_self(&mut self, function: FunctionId, position: Option<Position>, costs: &[i64]) {
        add_costs(&mut self.profile.functions[function].costs, costs);
        if let Some(position) = position {
            let (width, lines) = (self.event_count(), &mut self.profile.lines);
            let index = *self.lines.entry((function, position)).or_insert_with(|| {
                lines.push(LineCost { function, position, costs: vec![0; width] });
                lines.len() - 1
            });
            add_costs(&mut lines[index].costs, costs);
        }
    }

    pub fn add_call(&mut self, site: CallSite, count: u64, costs: &[i64]) {
        let (width, calls) = (self.event_count(), &mut self.profile.calls);
        let index = *self.calls.entry(site).or_insert_with(|| {
            calls.push(Call { site, count: 0, costs: vec![0; width] });
            calls.len() - 1
        });
        calls[index].count = calls[index].count.saturating_add(count);
        add_costs(&mut calls[index].costs, costs);
    }

    /// Adds a whole stack, outermost frame first, with the self cost and the calls that it implies.
    pub fn add_stack(&mut self, frames: &[FunctionId], costs: &[i64]) {
        let Some(&leaf) = frames.last() else { return };
        self.add_self(leaf, None, costs);
        let index = self.stacks.get(frames).copied().unwrap_or_else(|| {
            self.profile
                .stacks
                .push(Stack { frames: frames.to_vec(), costs: vec![0; self.profile.events.len()] });
            self.stacks.insert(frames.to_vec(), self.profile.stacks.len() - 1);
            self.profile.stacks.len() - 1
        });
        add_costs(&mut self.profile.stacks[index].costs, costs);
    }

    pub fn finish(mut self) -> Profile {
        let stacks = std::mem::take(&mut self.profile.stacks);
        for stack in &stacks {
            let mut open = rustc_hash::FxHashSet::from_iter(stack.frames.first().copied());
            for pair in stack.frames.windows(2) {
                let recursive = !open.insert(pair[1]);
                self.add_call(
                    CallSite { caller: pair[0], callee: pair[1], position: None, recursive },
                    0,
                    &stack.costs,
                );
            }
        }
        Profile { stacks, ..self.profile }
    }
}
