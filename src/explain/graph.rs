//! Total costs and call trees, from whole stacks where a tool recorded them and from calls where not.

use std::borrow::Cow;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::model::{
    Call, FunctionId, Profile, ProfileBuilder, Side, Sides, SmallMap, TreeNode, Weights,
};

/// A path through the graph, and the cost that ends there.
pub type Path = (Vec<FunctionId>, f64);

const DEEPEST: usize = 200;
const MOST_PATHS: usize = 200_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    TopDown,
    BottomUp,
}

#[derive(Clone, Copy, Default)]
pub struct Edge {
    pub calls: u64,
    /// Leaves out recursive calls, whose cost an outer call already has.
    pub cost: f64,
}

pub struct Graph<'a> {
    pub profile: &'a Profile,
    weights: Weights,
    pub whole: f64,
    pub own: Vec<f64>,
    /// Each function's cost with all that it calls, counted once however it recurses.
    pub total: Vec<f64>,
    pub callees: Vec<SmallMap<FunctionId, Edge>>,
    pub callers: Vec<SmallMap<FunctionId, Edge>>,
    /// By caller and callee: the part of a call's cost that only passes through on its way round a cycle.
    round_trips: BTreeMap<(FunctionId, FunctionId), f64>,
}

impl<'a> Graph<'a> {
    pub fn new(profile: &'a Profile, weights: Weights) -> Self {
        let own: Vec<f64> =
            profile.functions.iter().map(|function| weights.of(&function.costs) as f64).collect();
        let edges = |ends: fn(&Call) -> (FunctionId, FunctionId)| {
            let mut sizes = vec![0; own.len()];
            profile.calls.iter().for_each(|call| sizes[ends(call).0] += 1);
            let mut lists: Vec<Vec<_>> = sizes.into_iter().map(Vec::with_capacity).collect();
            for call in &profile.calls {
                let cost = if call.site.recursive { 0.0 } else { weights.of(&call.costs) as f64 };
                lists[ends(call).0].push((ends(call).1, Edge { calls: call.count, cost }));
            }
            let add = |sum: &mut Edge, more: &mut Edge| {
                (sum.calls, sum.cost) = (sum.calls.saturating_add(more.calls), sum.cost + more.cost)
            };
            lists.into_iter().map(|list| SmallMap::merging(list, add)).collect()
        };
        let callees = edges(|call| (call.site.caller, call.site.callee));
        let callers = edges(|call| (call.site.callee, call.site.caller));
        let mut graph = Self {
            profile,
            weights,
            whole: own.iter().sum(),
            total: Vec::new(),
            own,
            callees,
            callers,
            round_trips: BTreeMap::new(),
        };
        let cycle = graph.cycles();
        // Callgrind also marks a call as recursive after losing track of the stack. Outside a cycle it is not.
        for call in profile.calls.iter().filter(|call| {
            call.site.recursive && cycle[call.site.caller] != cycle[call.site.callee]
        }) {
            let (site, cost) = (call.site, graph.weights.of(&call.costs) as f64);
            let edges = [
                graph.callees[site.caller].get_mut(&site.callee),
                graph.callers[site.callee].get_mut(&site.caller),
            ];
            edges.into_iter().flatten().for_each(|edge| edge.cost += cost);
        }
        graph.total = if graph.is_inferred() {
            graph.totals_from_calls(&cycle)
        } else {
            graph.totals_from_stacks()
        };
        if graph.is_inferred() {
            graph.round_trips = graph.find_round_trips();
        }
        graph
    }

    /// More cost enters a function than it has when recursion is unmarked, or when two functions
    /// share a name, as Valgrind's two `(below main)` do. That excess went round a cycle.
    fn find_round_trips(&self) -> BTreeMap<(FunctionId, FunctionId), f64> {
        let entering: Vec<f64> =
            self.callers.iter().map(|edges| edges.values().map(|edge| edge.cost).sum()).collect();
        let mut excess: Vec<f64> =
            (0..self.own.len()).map(|function| entering[function] - self.total[function]).collect();
        let mut roots: Vec<FunctionId> = (0..self.own.len()).collect();
        roots.sort_by(|&a, &b| {
            (entering[a] > 0.0)
                .cmp(&(entering[b] > 0.0))
                .then(self.total[b].total_cmp(&self.total[a]))
        });
        let (mut trips, mut visited_at) = (BTreeMap::new(), vec![None; self.own.len()]);
        let mut pending: Vec<(FunctionId, usize)> =
            roots.into_iter().rev().map(|root| (root, 0)).collect();
        let mut path: Vec<FunctionId> = Vec::new();
        while let Some((function, depth)) = pending.pop() {
            path.truncate(depth);
            if visited_at[function].is_none() {
                visited_at[function] = Some(depth);
                path.push(function);
                let mut onward: Vec<(&FunctionId, &Edge)> =
                    self.callees[function].iter().filter(|(_, edge)| edge.cost > 0.0).collect();
                onward.sort_by(|a, b| a.1.cost.total_cmp(&b.1.cost));
                pending.extend(onward.into_iter().map(|(&callee, _)| (callee, depth + 1)));
            } else if let Some(start) = visited_at[function]
                && path.get(start) == Some(&function)
                && depth - start <= DEEPEST
                && excess[function] > 0.0
            {
                let cycle: Vec<(FunctionId, FunctionId)> = path[start..]
                    .iter()
                    .copied()
                    .zip(path[start + 1..].iter().copied().chain([function]))
                    .collect();
                let left = |call: &(FunctionId, FunctionId)| {
                    self.callees[call.0].get(&call.1).map_or(0.0, |edge| edge.cost)
                        - trips.get(call).unwrap_or(&0.0)
                };
                let cost = cycle.iter().map(left).fold(excess[function], f64::min);
                excess[function] -= cost;
                cycle.into_iter().for_each(|call| *trips.entry(call).or_default() += cost);
            }
        }
        trips
    }

    pub fn is_inferred(&self) -> bool {
        self.profile.stacks.is_empty()
    }

    pub fn name(&self, function: FunctionId) -> &'a str {
        &self.profile.functions[function].name
    }

    fn totals_from_stacks(&self) -> Vec<f64> {
        let (mut totals, mut last_in) = (vec![0.0; self.own.len()], vec![None; self.own.len()]);
        for (index, stack) in self.profile.stacks.iter().enumerate() {
            let cost = self.weights.of(&stack.costs) as f64;
            for &function in &stack.frames {
                if last_in[function].replace(index) != Some(index) {
                    totals[function] += cost;
                }
            }
        }
        totals
    }

    /// A cycle costs what its members do, plus the calls that leave it. No member costs more.
    fn totals_from_calls(&self, cycle: &[FunctionId]) -> Vec<f64> {
        let (mut costs, mut sizes) = (vec![0.0; cycle.len()], vec![0; cycle.len()]);
        for (function, &own) in self.own.iter().enumerate() {
            let leaving = self.callees[function]
                .iter()
                .filter(|(callee, _)| cycle[**callee] != cycle[function]);
            costs[cycle[function]] += own + leaving.map(|(_, edge)| edge.cost).sum::<f64>();
            sizes[cycle[function]] += 1;
        }
        let total = |function: usize| {
            let entering: f64 = self.callers[function].values().map(|edge| edge.cost).sum();
            let leaving: f64 = self.callees[function].values().map(|edge| edge.cost).sum();
            let estimate = if sizes[cycle[function]] > 1 && entering > 0.0 {
                entering
            } else {
                self.own[function] + leaving
            };
            estimate.min(costs[cycle[function]]).min(self.whole).max(self.own[function])
        };
        (0..cycle.len()).map(total).collect()
    }

    /// For each function, one member of its cycle. Kosaraju's algorithm, without recursion.
    fn cycles(&self) -> Vec<FunctionId> {
        let (mut finished, mut visited) = (Vec::new(), vec![false; self.own.len()]);
        let mut pending: Vec<(FunctionId, bool)> =
            (0..self.own.len()).map(|function| (function, false)).collect();
        while let Some((function, is_done)) = pending.pop() {
            if is_done {
                finished.push(function);
            } else if !std::mem::replace(&mut visited[function], true) {
                pending.push((function, true));
                pending.extend(self.callees[function].keys().map(|&callee| (callee, false)));
            }
        }
        let mut cycle = vec![usize::MAX; self.own.len()];
        for leader in finished.into_iter().rev() {
            let mut members = vec![leader];
            while let Some(member) = members.pop() {
                if cycle[member] == usize::MAX {
                    cycle[member] = leader;
                    members.extend(self.callers[member].keys());
                }
            }
        }
        cycle
    }

    /// Paths that add up to the whole. An inferred one ends where its share falls below `detail`.
    pub fn paths(&self, direction: Direction, detail: f64) -> Vec<Path> {
        if !self.is_inferred() {
            let ordered = |frames: &[FunctionId]| {
                if direction == Direction::TopDown {
                    frames.to_vec()
                } else {
                    frames.iter().rev().copied().collect()
                }
            };
            return self
                .profile
                .stacks
                .iter()
                .map(|stack| (ordered(&stack.frames), self.weights.of(&stack.costs) as f64))
                .collect();
        }
        let start = |function: FunctionId| match direction {
            Direction::TopDown => {
                self.total[function]
                    - self.callers[function].values().map(|edge| edge.cost).sum::<f64>()
            }
            Direction::BottomUp => self.own[function],
        };
        let starts: Vec<(FunctionId, f64)> = (0..self.own.len())
            .map(|function| (function, start(function)))
            .filter(|(_, cost)| *cost > 0.0)
            .collect();
        let scale = self.whole / starts.iter().map(|(_, cost)| cost).sum::<f64>();
        let mut paths = Vec::new();
        for (function, cost) in starts {
            self.descend(
                &mut vec![function],
                cost * scale,
                direction,
                detail * self.whole,
                &mut paths,
            );
        }
        paths
    }

    fn descend(
        &self,
        path: &mut Vec<FunctionId>,
        cost: f64,
        direction: Direction,
        least: f64,
        paths: &mut Vec<Path>,
    ) {
        let function = path[path.len() - 1];
        let (edges, kept) = if direction == Direction::TopDown {
            (&self.callees[function], self.own[function])
        } else {
            (&self.callers[function], 0.0)
        };
        let net = |next: FunctionId, edge: &Edge| {
            let call =
                if direction == Direction::TopDown { (function, next) } else { (next, function) };
            edge.cost - self.round_trips.get(&call).unwrap_or(&0.0)
        };
        let onward: Vec<(FunctionId, f64)> = edges
            .iter()
            .map(|(&next, edge)| (next, net(next, edge)))
            .filter(|(next, cost)| *cost > 0.0 && !path.contains(next))
            .collect();
        let sum = kept + onward.iter().map(|(_, cost)| cost).sum::<f64>();
        let mut rest = cost;
        for (next, share) in onward.into_iter().map(|(next, edge)| (next, cost * edge / sum)) {
            if share >= least && path.len() < DEEPEST && paths.len() < MOST_PATHS {
                path.push(next);
                self.descend(path, share, direction, least, paths);
                path.pop();
                rest -= share;
            }
        }
        if rest >= 0.5 {
            paths.push((path.clone(), rest));
        }
    }

    /// The profile of only those stacks that `keep` lets through. Its one event is `event`.
    pub fn filtered(&self, event: &str, keep: impl Fn(&[FunctionId]) -> bool) -> Profile {
        let mut builder = ProfileBuilder::with_events(&[event]);
        for (path, cost) in
            self.paths(Direction::TopDown, 1e-6).into_iter().filter(|(path, _)| keep(path))
        {
            let frames: Vec<FunctionId> =
                path.iter().map(|&function| builder.function(self.name(function))).collect();
            builder.add_stack(&frames, &[cost.round() as i64]);
        }
        builder.finish()
    }

    /// `outer;inner 123`, as flame-graph tools read it.
    pub fn folded(&self) -> String {
        let line = |(path, cost): Path| {
            format!(
                "{} {}\n",
                path.iter()
                    .map(|&function| self.name(function).replace(';', ","))
                    .collect::<Vec<_>>()
                    .join(";"),
                cost.round()
            )
        };
        let mut lines: Vec<String> =
            self.paths(Direction::TopDown, 1e-5).into_iter().map(line).collect();
        lines.sort();
        lines.concat()
    }
}

/// One side's path. A recorded stack is not copied, so it may have to be read from its end.
struct Trail<'a> {
    side: Side,
    frames: Cow<'a, [FunctionId]>,
    is_backwards: bool,
    cost: f64,
}

impl Trail<'_> {
    fn at(&self, depth: usize) -> Option<FunctionId> {
        let from_end = self.frames.len().checked_sub(depth + 1)?;
        (depth < DEEPEST).then(|| self.frames[if self.is_backwards { from_end } else { depth }])
    }
}

/// One tree of both sides, costliest first, without nodes under the share `detail` on both.
/// `renamed` takes base's names to head's.
pub fn tree(
    graphs: Sides<Option<&Graph<'_>>>,
    direction: Direction,
    detail: f64,
    renamed: &BTreeMap<&str, &str>,
) -> Vec<TreeNode> {
    let (mut trails, mut wholes) = (Vec::new(), Sides::<f64>::default());
    for (side, graph) in Side::BOTH.into_iter().filter_map(|side| Some((side, graphs[side]?))) {
        let is_backwards = !graph.is_inferred() && direction == Direction::BottomUp;
        let inferred = graph.is_inferred().then(|| graph.paths(direction, detail / 20.0));
        let inferred = inferred.into_iter().flatten().map(|(path, cost)| (Cow::Owned(path), cost));
        let recorded =
            graph.profile.stacks.iter().map(|stack| {
                (Cow::Borrowed(&stack.frames[..]), graph.weights.of(&stack.costs) as f64)
            });
        trails.extend(inferred.chain(recorded).map(|(frames, cost)| {
            wholes[side] += cost;
            Trail { side, frames, is_backwards, cost }
        }));
    }
    let name = |trail: &Trail<'_>, depth: usize| {
        let name = graphs[trail.side]?.name(trail.at(depth)?);
        Some(if trail.side == Side::Base { *renamed.get(name).unwrap_or(&name) } else { name })
    };
    let mut nodes = Vec::new();
    let least = detail * wholes.base.max(wholes.head);
    branch(trails.iter().collect(), 0, (&name, least), &mut nodes);
    nodes
}

type Namer<'a, 'n> = &'a dyn Fn(&Trail<'_>, usize) -> Option<&'n str>;

/// Adds the nodes below the one that `trails` share. What is too small to show is never built.
fn branch(
    trails: Vec<&Trail<'_>>,
    depth: usize,
    (name, least): (Namer<'_, '_>, f64),
    nodes: &mut Vec<TreeNode>,
) {
    let named = || trails.iter().filter_map(|&trail| Some((name(trail, depth)?, trail)));
    let mut costs: FxHashMap<&str, Sides<f64>> = FxHashMap::default();
    named().for_each(|(name, trail)| costs.entry(name).or_default()[trail.side] += trail.cost);
    let mut shown: Vec<_> =
        costs.into_iter().filter(|(_, costs)| costs.base.max(costs.head) >= least).collect();
    shown.sort_by(|a, b| b.1.head.total_cmp(&a.1.head).then(a.0.cmp(b.0)));
    let mut onward: FxHashMap<&str, Vec<&Trail<'_>>> =
        shown.iter().map(|(name, _)| (*name, Vec::new())).collect();
    named()
        .for_each(|(name, trail)| onward.get_mut(name).into_iter().for_each(|it| it.push(trail)));
    drop(trails);
    for (child, Sides { base, head }) in shown {
        let (base, head) = (base.round(), head.round());
        nodes.push(TreeNode { name: child.into(), depth: depth as u32, base, head, is_own: false });
        branch(onward.remove(child).unwrap_or_default(), depth + 1, (name, least), nodes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::explain::functions::tests::profile;
    use crate::model::Metric;

    fn graph(profile: &Profile) -> Graph<'_> {
        Graph::new(profile, profile.weights(Metric::INSTRUCTIONS).unwrap())
    }

    #[test]
    fn recursion_and_cycles_are_counted_once() {
        // The calls between `even` and `odd` hold each other's cost many times over.
        let calls = [
            ("main", 10, "", 0, 0),
            ("even", 40, "main", 1, 90),
            ("odd", 30, "even", 50, 2000),
            ("even", 0, "odd", 49, 1900),
            ("leaf", 20, "odd", 5, 20),
            ("leaf", 0, "leaf", 9, 70),
        ];
        let profile = profile(&calls);
        let graph = graph(&profile);
        assert_eq!(graph.total, [100.0, 90.0, 90.0, 20.0]);
        for direction in [Direction::TopDown, Direction::BottomUp] {
            assert!(
                (graph.paths(direction, 0.0).iter().map(|path| path.1).sum::<f64>() - 100.0).abs()
                    < 1.0
            );
        }
    }

    #[test]
    fn two_functions_of_one_name_do_not_split_the_tree() {
        let calls = [
            ("entry", 1, "", 0, 0),
            ("glue", 2, "entry", 1, 109),
            ("libc", 7, "glue", 1, 108),
            ("glue", 0, "libc", 1, 101),
            ("main", 100, "glue", 1, 100),
        ];
        assert_eq!(
            graph(&profile(&calls)).folded(),
            "entry 1\nentry;glue 2\nentry;glue;libc 7\nentry;glue;main 100\n"
        );
    }

    #[test]
    fn a_shared_callee_is_split_by_its_callers() {
        let profile = profile(&[
            ("main", 0, "", 0, 0),
            ("a", 5, "main", 1, 35),
            ("b", 5, "main", 1, 15),
            ("copy", 40, "a", 3, 30),
            ("copy", 0, "b", 1, 10),
        ]);
        assert_eq!(
            graph(&profile).folded(),
            "main;a 5\nmain;a;copy 30\nmain;b 5\nmain;b;copy 10\n"
        );
        let nodes = tree(
            Sides { base: None, head: Some(&graph(&profile)) },
            Direction::BottomUp,
            0.15,
            &BTreeMap::new(),
        );
        let nodes: Vec<(&str, u32, f64)> =
            nodes.iter().map(|node| (node.name.as_str(), node.depth, node.head)).collect();
        assert_eq!(
            nodes,
            [
                ("copy", 0, 40.0),
                ("a", 1, 30.0),
                ("main", 2, 30.0),
                ("b", 1, 10.0),
                ("main", 2, 10.0)
            ]
        );
    }
}
