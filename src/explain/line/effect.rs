//! What happened in the function that is to blame.

use super::allocator::{is_allocation, is_free, is_named};
use super::edits::Edits;
use super::rise::{Rise, gain};
use crate::explain::diagnosis;
use crate::explain::graph::Edge;
use crate::model::{BenchmarkResult, Effect, EffectKind, FunctionId, Metric, Sides};

/// What a call can cost beside its body: saving registers, and what inlining let the compiler drop.
const MOST_PER_CALL: f64 = 60.0;

/// `chain` leads up from the function whose self cost rose most.
pub fn of(
    result: &BenchmarkResult,
    rise: &Rise<'_>,
    (owner, chain): (FunctionId, &[FunctionId]),
    uninlined: Option<FunctionId>,
) -> Effect {
    let effect = |kind, callee: Option<FunctionId>, calls: Sides<u64>| Effect {
        kind,
        callee: callee.map(|callee| rise.head.name(callee).into()),
        calls: Some(calls).filter(|calls| calls.head > 0),
    };
    if let Some(callee) = uninlined {
        return effect(
            EffectKind::NotInlined,
            uninlined,
            rise.edge(owner, callee).map(|it| it.calls),
        );
    }
    let kind = diagnosis::kind(result).unwrap_or_default();
    let system_calls = result.metric(Metric::SYSTEM_CALLS).map(|it| Sides {
        base: it.base.unwrap_or(0.0) as u64,
        head: it.head.unwrap_or(0.0) as u64,
    });
    let (allocations, frees) = (entering(rise, is_allocation), entering(rise, is_free));
    let spent = gain(allocations.map(|it| it.cost)) + gain(frees.map(|it| it.cost));
    let allocates = allocations.head.calls > allocations.base.calls && spent > rise.size / 4.0;
    match kind {
        EffectKind::Kernel => effect(kind, None, system_calls.unwrap_or_default()),
        EffectKind::MoreMemory if result.leading().is_some_and(|it| !it.0.events.is_empty()) => {
            let calls = result.metric(Metric::ALLOCATIONS).map(|it| Sides {
                base: it.base.unwrap_or(0.0).round() as u64,
                head: it.head.unwrap_or(0.0).round() as u64,
            });
            let more = calls.filter(|it| it.head > it.base);
            effect(more.map_or(kind, |_| EffectKind::Allocates), None, more.unwrap_or_default())
        }
        EffectKind::Waits => effect(kind, None, Sides::default()),
        _ if realloc_copies(rise, chain) => {
            effect(EffectKind::ReallocCopies, None, Sides::default())
        }
        _ if allocates => effect(EffectKind::Allocates, None, allocations.map(|it| it.calls)),
        EffectKind::MoreWork => match costliest_call(rise, owner) {
            Some((callee, edge)) => effect(growth(edge), Some(callee), edge.map(|it| it.calls)),
            None => effect(kind, None, Sides::default()),
        },
        _ => effect(kind, None, Sides::default()),
    }
}

/// All calls into a set of library functions, from outside the allocator.
fn entering(rise: &Rise<'_>, is_in_set: fn(&str) -> bool) -> Sides<Edge> {
    rise.costs.map(|costs| {
        let graph = costs.graph;
        let is_inside = |function: FunctionId| {
            let name = graph.name(function);
            !costs.is_own[function] && (is_allocation(name) || is_free(name))
        };
        let members = (0..graph.own.len()).filter(|&it| is_inside(it) && is_in_set(graph.name(it)));
        let edges =
            members.flat_map(|it| graph.callers[it].iter()).filter(|(it, _)| !is_inside(**it));
        edges.fold(Edge::default(), |sum, (_, edge)| Edge {
            calls: sum.calls + edge.calls,
            cost: sum.cost + edge.cost,
        })
    })
}

/// It is called as often as before, and can no longer grow its block in place.
fn realloc_copies(rise: &Rise<'_>, chain: &[FunctionId]) -> bool {
    let is_realloc = |name: &str| is_named(name, &["realloc"]);
    let mut names = chain.iter().take_while(|&&it| !rise.is_own(it)).map(|&it| rise.head.name(it));
    let calls = entering(rise, |name| is_named(name, &["realloc"])).map(|it| it.calls as f64);
    names.next().is_some_and(|top| top.contains("memcpy") || top.contains("memmove"))
        && names.any(is_realloc)
        && calls.head <= 1.1 * calls.base
}

/// The call that has most of a function's rise, if one does.
fn costliest_call(rise: &Rise<'_>, function: FunctionId) -> Option<(FunctionId, Sides<Edge>)> {
    // A callee that calls it back only seems to have grown.
    let is_its_own_doing = gain(rise.owned(function)) > rise.size / 2.0;
    let callees = rise.head.callees[function].keys();
    let callees = callees.filter(|&&it| !(is_its_own_doing && rise.is_own(it)));
    let gains = callees.map(|&it| (it, rise.edge_gain(function, it)));
    let (callee, most) = gains.max_by(|a, b| a.1.total_cmp(&b.1))?;
    (most > gain(rise.total(function)).max(rise.size / 2.0) / 2.0)
        .then(|| (callee, rise.edge(function, callee)))
}

/// Cost is calls times cost per call. Whichever factor grew more is the reason.
fn growth(edge: Sides<Edge>) -> EffectKind {
    let factor = edge.head.calls as f64 / edge.base.calls as f64;
    match edge.base {
        Edge { cost: 0.0, .. } => EffectKind::NewCalls,
        Edge { calls: 1.., cost } if factor.powi(2) >= edge.head.cost / cost => {
            EffectKind::MoreCalls
        }
        _ => EffectKind::CostlierCalls,
    }
}

/// A caller and its callee, where the calls that replace inlined code explain the increase.
pub fn lost_inlining(rise: &Rise<'_>, edits: &Edits<'_>) -> Option<(FunctionId, FunctionId)> {
    let object = |function: FunctionId| &rise.head.profile.functions[function].object;
    let overhead = |caller: FunctionId, callee: FunctionId| {
        let Sides { base, head } = rise.edge(caller, callee);
        let was_inlined = match rise.is_own(callee) {
            true => base.cost > 0.0,
            // Inlined library code counts as its caller's, so it has no call on base.
            false => object(callee) == object(caller) && edits.of(caller).is_empty(),
        };
        let own = if rise.is_own(callee) { gain(rise.owned(callee)) } else { 0.0 };
        let added = gain(rise.owned(caller)) + own;
        let fits = added > rise.size / 2.0 && added < MOST_PER_CALL * head.calls as f64;
        (base.calls == 0 && fits && was_inlined && !edits.is_only_run_more(caller))
            .then_some((head.calls, caller, callee))
    };
    let callers = (0..rise.head.own.len()).filter(|&it| rise.is_own(it));
    let edges = callers.flat_map(|caller| {
        let counted = rise.head.callees[caller].iter().filter(|(_, edge)| edge.calls > 0);
        counted.map(move |(&callee, _)| (caller, callee))
    });
    edges.filter_map(|(caller, callee)| overhead(caller, callee)).max().map(|it| (it.1, it.2))
}
