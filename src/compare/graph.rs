//! Total costs and call trees, from whole stacks where a tool recorded them and from calls where not.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{FunctionId, Profile, ProfileBuilder, Side, Sides, TreeNode, Weights};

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
    pub callees: Vec<BTreeMap<FunctionId, Edge>>,
    pub callers: Vec<BTreeMap<FunctionId, Edge>>,
    /// By caller and callee: the part of a call's cost that only passes through on its way round a cycle.
    round_trips: BTreeMap<(FunctionId, FunctionId), f64>,
}

impl<'a> Graph<'a> {
    pub fn new(profile: &'a Profile, weights: Weights) -> Self {
        let own: Vec<f64> =
            profile.functions.iter().map(|function| weights.of(&function.costs) as f64).collect();
        let (mut callees, mut callers) = (
            vec![BTreeMap::<_, Edge>::new(); own.len()],
            vec![BTreeMap::<_, Edge>::new(); own.len()],
        );
        for call in &profile.calls {
            let site = call.site;
            for edge in [
                callees[site.caller].entry(site.callee).or_default(),
                callers[site.callee].entry(site.caller).or_default(),
            ] {
                edge.calls = edge.calls.saturating_add(call.count);
                edge.cost += if site.recursive { 0.0 } else { weights.of(&call.costs) as f64 };
            }
        }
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
            graph.callees[site.caller].entry(site.callee).or_default().cost += cost;
            graph.callers[site.callee].entry(site.caller).or_default().cost += cost;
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
        let entering = |function: FunctionId| {
            self.callers[function].values().map(|edge| edge.cost).sum::<f64>()
        };
        let mut excess: Vec<f64> =
            (0..self.own.len()).map(|function| entering(function) - self.total[function]).collect();
        let mut roots: Vec<FunctionId> = (0..self.own.len()).collect();
        roots.sort_by(|&a, &b| {
            (entering(a) > 0.0)
                .cmp(&(entering(b) > 0.0))
                .then(self.total[b].total_cmp(&self.total[a]))
        });
        let (mut trips, mut visited) = (BTreeMap::new(), vec![false; self.own.len()]);
        let mut pending: Vec<(FunctionId, usize)> =
            roots.into_iter().rev().map(|root| (root, 0)).collect();
        let mut path: Vec<FunctionId> = Vec::new();
        while let Some((function, depth)) = pending.pop() {
            path.truncate(depth);
            if !std::mem::replace(&mut visited[function], true) {
                path.push(function);
                let mut onward: Vec<(&FunctionId, &Edge)> =
                    self.callees[function].iter().filter(|(_, edge)| edge.cost > 0.0).collect();
                onward.sort_by(|a, b| a.1.cost.total_cmp(&b.1.cost));
                pending.extend(onward.into_iter().map(|(&callee, _)| (callee, depth + 1)));
            } else if let Some(start) =
                path.iter().position(|&open| open == function).filter(|_| excess[function] > 0.0)
            {
                let cycle: Vec<(FunctionId, FunctionId)> = path[start..]
                    .iter()
                    .copied()
                    .zip(path[start + 1..].iter().copied().chain([function]))
                    .collect();
                let left = |call: &(FunctionId, FunctionId)| {
                    self.callees[call.0][&call.1].cost - trips.get(call).unwrap_or(&0.0)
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
        let mut totals = vec![0.0; self.own.len()];
        for stack in &self.profile.stacks {
            for &function in stack.frames.iter().collect::<BTreeSet<_>>() {
                totals[function] += self.weights.of(&stack.costs) as f64;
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

#[derive(Default)]
struct Branch<'a> {
    costs: Sides<f64>,
    children: BTreeMap<&'a str, Branch<'a>>,
}

/// One tree of both sides, costliest first, without nodes under the share `detail` on both.
/// `renamed` takes base's names to head's.
pub fn tree(
    graphs: Sides<Option<&Graph<'_>>>,
    direction: Direction,
    detail: f64,
    renamed: &BTreeMap<&str, &str>,
) -> Vec<TreeNode> {
    let mut root = Branch::default();
    for (side, graph) in Side::BOTH.into_iter().filter_map(|side| Some((side, graphs[side]?))) {
        for (path, cost) in graph.paths(direction, detail / 20.0) {
            root.costs[side] += cost;
            let mut branch = &mut root;
            for name in path.into_iter().take(DEEPEST).map(|function| graph.name(function)) {
                branch = branch
                    .children
                    .entry(renamed.get(name).filter(|_| side == Side::Base).unwrap_or(&name))
                    .or_default();
                branch.costs[side] += cost;
            }
        }
    }
    let mut nodes = Vec::new();
    flatten(&root, 0, detail * root.costs.base.max(root.costs.head), &mut nodes);
    nodes
}

fn flatten(branch: &Branch<'_>, depth: u32, least: f64, nodes: &mut Vec<TreeNode>) {
    let mut children: Vec<(&&str, &Branch<'_>)> = branch
        .children
        .iter()
        .filter(|(_, child)| child.costs.base.max(child.costs.head) >= least)
        .collect();
    children.sort_by(|a, b| b.1.costs.head.total_cmp(&a.1.costs.head));
    for (name, child) in children {
        nodes.push(TreeNode {
            name: (*name).into(),
            depth,
            base: child.costs.base.round(),
            head: child.costs.head.round(),
            is_own: false,
        });
        flatten(child, depth + 1, least, nodes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compare::functions::tests::profile;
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
