//! How the cost of each of head's functions and calls has changed.

use std::collections::BTreeMap;

use super::costs::Costs;
use crate::explain::graph::{Edge, Graph};
use crate::model::{FunctionId, Metric, Side, Sides};

/// The most functions whose rise is followed to its cause.
const FOLLOWED: usize = 40;

pub struct Rise<'a> {
    pub costs: &'a Sides<Costs<'a>>,
    pub head: &'a Graph<'a>,
    /// From base's names to head's.
    pub renamed: &'a BTreeMap<&'a str, &'a str>,
    on_base: Vec<Option<FunctionId>>,
    /// The rise of the whole, or a hundredth of the whole if that is more.
    pub size: f64,
}

pub fn gain(costs: Sides<f64>) -> f64 {
    costs.head - costs.base
}

impl<'a> Rise<'a> {
    pub fn new(costs: &'a Sides<Costs<'a>>, renamed: &'a BTreeMap<&'a str, &'a str>) -> Self {
        let (base, head) = (costs.base.graph, costs.head.graph);
        let name = |id| renamed.get(base.name(id)).copied().unwrap_or(base.name(id));
        let ids: BTreeMap<&str, FunctionId> =
            (0..base.own.len()).map(|id| (name(id), id)).collect();
        Self {
            costs,
            head,
            renamed,
            on_base: (0..head.own.len()).map(|id| ids.get(head.name(id)).copied()).collect(),
            size: (head.whole - base.whole).max(0.01 * head.whole),
        }
    }

    /// Lines and calls that are absent from samples may still have run.
    pub fn is_sampled(&self) -> bool {
        !self.head.is_inferred()
    }

    pub fn named(&self, name: &str) -> Option<FunctionId> {
        (0..self.head.own.len()).find(|&function| self.head.name(function) == name)
    }

    pub fn is_own(&self, function: FunctionId) -> bool {
        self.costs.head.is_own[function]
    }

    pub fn ids(&self, function: FunctionId) -> Sides<Option<FunctionId>> {
        Sides { base: self.on_base[function], head: Some(function) }
    }

    fn on_both(&self, id: FunctionId, cost: impl Fn(&Costs<'a>, FunctionId) -> f64) -> Sides<f64> {
        Sides::from_fn(|side| self.ids(id)[side].map_or(0.0, |id| cost(&self.costs[side], id)))
    }

    pub fn owned(&self, function: FunctionId) -> Sides<f64> {
        self.on_both(function, Costs::owned)
    }

    pub fn total(&self, function: FunctionId) -> Sides<f64> {
        self.on_both(function, |costs, id| costs.graph.total[id])
    }

    pub fn own(&self, function: FunctionId) -> Sides<f64> {
        self.on_both(function, |costs, id| costs.graph.own[id])
    }

    pub fn edge(&self, caller: FunctionId, callee: FunctionId) -> Sides<Edge> {
        let edge = |side: Side| {
            let callees = &self.costs[side].graph.callees[self.ids(caller)[side]?];
            callees.get(&self.ids(callee)[side]?).copied()
        };
        Sides::from_fn(|side| edge(side).unwrap_or_default())
    }

    pub fn edge_gain(&self, caller: FunctionId, callee: FunctionId) -> f64 {
        gain(self.edge(caller, callee).map(|edge| edge.cost))
    }

    /// How many times as often it is called, if nearly all of its calls are counted.
    pub fn call_factor(&self, function: FunctionId) -> Option<f64> {
        let calls = |side: Side| {
            let id = self.ids(function)[side]?;
            let callers = self.costs[side].graph.callers[id].iter();
            let edges = callers.filter(|(caller, _)| **caller != id).map(|(_, edge)| edge);
            let inlined: f64 = edges.clone().filter(|it| it.calls == 0).map(|it| it.cost).sum();
            let calls: u64 = edges.map(|edge| edge.calls).sum();
            (calls > 0 && inlined <= self.total(function)[side] / 10.0).then_some(calls as f64)
        };
        Sides::from_fn(calls).both().map(|calls| calls.head / calls.base)
    }

    /// The function, then at each step the caller through which most of the extra cost came.
    pub fn chain(&self, function: FunctionId) -> Vec<FunctionId> {
        let mut chain = vec![function];
        while chain.len() < 100 {
            let callee = chain[chain.len() - 1];
            let callers = self.head.callers[callee].iter().filter(|(it, _)| !chain.contains(it));
            let best = callers
                .map(|(&caller, edge)| (self.edge_gain(caller, callee), edge.cost, caller))
                .max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
            let Some((.., caller)) = best else { break };
            chain.push(caller);
        }
        chain
    }

    /// The function, and all that is inlined into it.
    pub fn with_inlined(&self, function: FunctionId) -> Vec<FunctionId> {
        let mut all = vec![function];
        let mut next = 0;
        while !self.is_sampled()
            && let Some(&host) = all.get(next)
        {
            let inlined = self.head.callees[host].iter().filter(|(callee, edge)| {
                edge.calls == 0 && self.is_own(**callee) && !all.contains(callee)
            });
            all.extend(inlined.map(|(&callee, _)| callee).collect::<Vec<_>>());
            next += 1;
        }
        all
    }

    /// The project's functions in which the extra cost is spent, largest first, with their parts.
    pub fn spenders(&self) -> Vec<(FunctionId, f64)> {
        let part = |function| {
            let owned = self.owned(function);
            (function, (gain(owned) - self.chance(owned)) * self.new_share(function))
        };
        let own = (0..self.head.own.len()).filter(|&function| self.is_own(function));
        let mut parts: Vec<_> = own.map(part).filter(|(_, part)| *part > 0.0).collect();
        parts.sort_by(|a, b| b.1.total_cmp(&a.1));
        parts.truncate(FOLLOWED);
        parts
    }

    /// Two standard errors of the difference between two sampled costs.
    fn chance(&self, costs: Sides<f64>) -> f64 {
        let variance = |side: Side| {
            let graph = self.costs[side].graph;
            let samples = graph.profile.total(&graph.profile.weights(Metric::SAMPLES)?);
            Some(costs[side] * graph.whole / samples.max(1) as f64)
        };
        2.0 * Side::BOTH.into_iter().filter_map(variance).sum::<f64>().sqrt()
    }

    /// The share of a function's cost that was not merely split out of its callers.
    pub fn new_share(&self, function: FunctionId) -> f64 {
        if self.on_base[function].is_some() {
            return 1.0;
        }
        let lost = |&caller: &FunctionId| {
            let callees = self.head.callees[caller].keys().filter(|it| self.is_own(**it));
            let passed_on: f64 = callees.map(|&it| self.edge_gain(caller, it).max(0.0)).sum();
            (passed_on + gain(self.owned(caller)).max(0.0) - gain(self.total(caller))).max(0.0)
        };
        let callers = self.head.callers[function].keys().filter(|it| self.is_own(**it));
        (1.0 - callers.map(lost).sum::<f64>() / self.head.total[function].max(1.0)).max(0.0)
    }
}
