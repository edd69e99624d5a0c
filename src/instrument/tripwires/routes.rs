//! The ways by which a program's doubted code can be reached, other than in a panic.

use std::collections::BTreeSet;
use std::ops::Range;

use iced_x86::{FlowControl, Instruction, Mnemonic};
use rustc_hash::{FxHashMap, FxHashSet};

use super::code::{Reader, Reference};
use super::image::{Pointer, Role};
use super::program::Program;
use super::walk::Comparison;

/// How the names begin of the libraries' functions that end a program, or throw.
const NEVER_RETURNING: &str = "abort exit _exit __assert_fail __stack_chk_fail __cxa_throw __cxa_rethrow _Unwind_Resume _ZSt9terminate";

/// Instructions that run one after another, and are all doubted or all the same.
#[derive(Default)]
pub struct Block {
    pub range: Range<u64>,
    pub is_doubted: bool,
    /// It starts or ends the unwinding of the stack, whose way is in tables that are not compared.
    pub unwinds: bool,
    function: Option<usize>,
    /// Where it may go on in its own function.
    next: Vec<u64>,
    /// The other functions and the data that it names.
    uses: Vec<u64>,
    /// What it calls last: a function or a slot.
    callee: Option<u64>,
    leaves: bool,
}

pub fn blocks(program: &Program<'_>, comparison: &Comparison) -> Vec<Block> {
    let (mut reader, mut stubs, mut blocks) =
        (Reader::of(&program.image), Reader::of(&program.image), Vec::new());
    for (index, function) in program.code.functions.iter().enumerate() {
        let (first, mut is_padding) = (blocks.len(), false);
        for instruction in reader.within(function.clone()) {
            let (start, was_padding) = (instruction.ip(), is_padding);
            is_padding = matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3);
            let is_doubted = !is_padding && !comparison.is_same(start);
            let goes_on = |last: &Block| {
                !program.code.is_leader(start)
                    && (last.is_doubted == is_doubted || (is_padding && !was_padding))
            };
            if !blocks[first..].last().is_some_and(goes_on) {
                blocks.push(Block {
                    range: start..start,
                    is_doubted,
                    function: Some(index),
                    ..Block::default()
                });
            }
            if let Some(block) = blocks.last_mut() {
                block.add(program, instruction, function, &mut stubs);
            }
        }
    }
    // Code that is in no known function, or that cannot be read, has its breakpoint all the same.
    let starts: FxHashSet<u64> = blocks.iter().map(|it| it.range.start).collect();
    let stray: BTreeSet<&u64> =
        comparison.differences.iter().filter(|it| !starts.contains(it)).collect();
    let is_inside = |address: u64| {
        program.code.function_at(address).is_some()
            && program.code.is_instruction(address)
            && !program.code.is_entry(address)
    };
    let stray = stray.into_iter().filter(|&&it| !is_inside(it));
    blocks.extend(stray.map(|&at| Block {
        range: at..at + 1,
        is_doubted: true,
        ..Block::default()
    }));
    blocks
}

impl Block {
    fn add(
        &mut self,
        program: &Program<'_>,
        it: Instruction,
        function: &Range<u64>,
        stubs: &mut Reader<'_>,
    ) {
        let flow = it.flow_control();
        self.next.retain(|&next| next != it.ip());
        self.range.end = it.next_ip();
        for reference in program.code.split(&program.image, it).1.into_iter().flatten() {
            let target = match program.image.role(reference.target()) {
                Some(Role::Stubs) => stubs.slot_of(reference.target()).unwrap_or_default(),
                _ => reference.target(),
            };
            self.unwinds |= is_unwinder(program, target);
            match (reference, flow) {
                (_, FlowControl::Call | FlowControl::IndirectCall) => self.callee = Some(target),
                (Reference::Branch(_), _) if function.contains(&target) => {
                    self.next.push(target);
                    continue;
                }
                (Reference::Branch(_), _) => self.leaves = true,
                _ => {}
            }
            self.uses.push(program.pieces.at(target).map_or(target, |it| it.range.start));
        }
        match flow {
            FlowControl::Return | FlowControl::IndirectBranch => self.leaves = true,
            FlowControl::UnconditionalBranch | FlowControl::Exception | FlowControl::Interrupt => {}
            _ => self.next.extend(Some(it.next_ip()).filter(|next| function.contains(next))),
        }
    }
}

fn is_unwinder(program: &Program<'_>, function_or_slot: u64) -> bool {
    let names = match program.image.pointers.get(&function_or_slot) {
        Some(Pointer::Bound(binding, _)) => std::slice::from_ref(&binding.name),
        pointer => program.names_at(pointer.and_then(|it| it.target()).unwrap_or(function_or_slot)),
    };
    names.iter().any(|name| {
        name.starts_with(b"_Unwind_") || [&b"__cxa_throw"[..], b"__cxa_begin_catch"].contains(name)
    })
}

/// For each block or piece of data that is on such a way, those that come next on it.
pub struct Routes {
    next: FxHashMap<u64, Vec<u64>>,
    pieces: FxHashSet<u64>,
    /// Those that other programs can call.
    exports: Vec<u64>,
}

impl Routes {
    pub fn among(program: &Program<'_>, blocks: &[Block]) -> Self {
        let useful = useful(program, blocks);
        let useful = || blocks.iter().filter(|it| useful.contains(&it.range.start));
        let mut steps = Vec::from_iter(
            useful().flat_map(|it| it.next.iter().chain(&it.uses).map(|&to| (it.range.start, to))),
        );
        let start_of = |address| program.pieces.at(address).map_or(address, |it| it.range.start);
        let pointers = program.image.pointers.iter();
        steps.extend(
            pointers.filter_map(|(&place, it)| Some((start_of(place), start_of(it.target()?)))),
        );
        let leading =
            leading_to(useful().filter(|it| it.is_doubted).map(|it| it.range.start), &mut steps);
        let mut next: FxHashMap<u64, Vec<u64>> =
            leading.iter().map(|&it| (it, Vec::new())).collect();
        for (from, to) in steps.into_iter().filter(|it| leading.contains(&it.1)) {
            next.entry(from).or_default().push(to);
        }
        Self {
            pieces: leading.iter().copied().filter(|&it| program.pieces.at(it).is_some()).collect(),
            exports: program
                .image
                .exports
                .values()
                .copied()
                .filter(|it| leading.contains(it))
                .collect(),
            next,
        }
    }

    pub fn has(&self, address: u64) -> bool {
        self.next.contains_key(&address)
    }

    /// The blocks that were not `met`, but come next after one that was.
    pub fn turnings(&self, met: &BTreeSet<u64>) -> BTreeSet<u64> {
        let after = |from: &u64| self.next.get(from).into_iter().flatten().copied();
        let mut pending =
            Vec::from_iter(met.iter().flat_map(after).chain(self.exports.iter().copied()));
        let mut seen = BTreeSet::new();
        while let Some(next) = pending.pop() {
            if !met.contains(&next) && seen.insert(next) && self.pieces.contains(&next) {
                pending.extend(after(&next));
            }
        }
        seen.retain(|it| !self.pieces.contains(it));
        seen
    }
}

/// The `ends`, and all from which some `steps` lead to one.
fn leading_to(ends: impl Iterator<Item = u64>, steps: &mut [(u64, u64)]) -> FxHashSet<u64> {
    steps.sort_unstable_by_key(|it| it.1);
    let (mut pending, mut found) = (Vec::from_iter(ends), FxHashSet::default());
    while let Some(to) = pending.pop() {
        if found.insert(to) {
            let into =
                steps[steps.partition_point(|it| it.1 < to)..].iter().take_while(|it| it.1 == to);
            pending.extend(into.map(|it| it.0));
        }
    }
    found
}

/// The blocks that do not end in a panic. In a function that never returns, as `main` may not, all count.
fn useful(program: &Program<'_>, blocks: &[Block]) -> FxHashSet<u64> {
    let returning: FxHashSet<usize> =
        blocks.iter().filter(|it| it.leaves).filter_map(|it| it.function).collect();
    let is_own_end =
        |address| program.code.function_at(address).is_some_and(|it| !returning.contains(&it));
    let never_returns = |callee: u64| match program.image.pointers.get(&callee) {
        Some(&Pointer::Own(own) | &Pointer::Bound(_, Some(own))) => is_own_end(own),
        Some(Pointer::Bound(binding, None)) => {
            NEVER_RETURNING.split(' ').any(|it| binding.name.starts_with(it.as_bytes()))
                || memchr::memmem::find(binding.name, b"__throw_").is_some()
        }
        Some(Pointer::Chosen(_) | Pointer::Relative(_)) | None => is_own_end(callee),
    };
    let going_on = blocks.iter().filter(|it| !it.callee.is_some_and(never_returns));
    let mut steps =
        Vec::from_iter(going_on.flat_map(|it| it.next.iter().map(|&to| (it.range.start, to))));
    let ends = blocks
        .iter()
        .filter(|it| it.leaves || it.function.is_none_or(|it| !returning.contains(&it)));
    leading_to(ends.map(|it| it.range.start), &mut steps)
}
