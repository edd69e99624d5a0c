//! Walks two builds' code in step, along both ways of every branch and into every call.

use iced_x86::{FlowControl, Instruction, Mnemonic};
use rustc_hash::FxHashSet;

use super::code::{Reader, Reference, reads_distance};
use super::data::Data;
use super::image::{Export, Role, Section};
use super::program::Program;
use super::twins::{Pair, Twins};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Finding {
    NotReached,
    Same,
    /// From one of its twins, at least.
    Different,
}

pub struct Comparison {
    pub starts_alike: bool,
    /// The instructions that differ, and the ways in that only this build has.
    pub differences: Vec<u64>,
    address: u64,
    findings: Vec<Finding>,
}

impl Comparison {
    pub fn is_same(&self, address: u64) -> bool {
        self.findings[(address - self.address) as usize] == Finding::Same
    }

    fn note(&mut self, address: u64, finding: Finding) {
        if let Some(known) = self.findings.get_mut(address.wrapping_sub(self.address) as usize) {
            self.differences.extend((finding == Finding::Different).then_some(address));
            *known = finding.max(*known);
        }
    }
}

pub fn compare<'a>(own: &'a Program<'a>, other: &'a Program<'a>) -> Comparison {
    let text = &own.image.text;
    let findings = vec![Finding::NotReached; text.bytes.len()];
    let mut walk = Walk {
        own,
        other,
        readers: [own, other].map(|it| Reader::of(&it.image)),
        data: Data::of(Twins::of(own, other)),
        comparison: Comparison {
            starts_alike: false,
            differences: Vec::new(),
            address: text.address,
            findings,
        },
    };
    // Only the ways in are needed for a proof. The others tell what is the same behind a difference.
    walk.data.reached = walk.data.twins.namesakes();
    let alike = [
        walk.has_same_exports(),
        walk.has_same_presets(),
        own.image.settings == other.image.settings,
    ];
    let mut walked = FxHashSet::default();
    while let Some(pair) = walk.data.reached.pop() {
        if walked.insert(pair) {
            walk.follow(pair);
        }
    }
    let starts_alike = alike == [true; 3] && own.image.is_fixed == other.image.is_fixed;
    Comparison { starts_alike, ..walk.comparison }
}

struct Walk<'a> {
    own: &'a Program<'a>,
    other: &'a Program<'a>,
    readers: [Reader<'a>; 2],
    data: Data<'a>,
    comparison: Comparison,
}

impl Walk<'_> {
    /// Where one is gone, another library's of that name may run instead, and that has no breakpoint.
    fn has_same_exports(&mut self) -> bool {
        let (own, others) = (&self.own.image, &self.other.image.exports);
        let mut is_alike = others.keys().all(|export| own.exports.contains_key(export));
        for (export, &address) in &own.exports {
            let twin = others.get(export);
            if !twin.is_some_and(|&twin| self.data.is_same_export((address, twin))) {
                let is_code = own.role(address) == Some(Role::Code);
                is_alike &= is_code && matches!(export, Export::Named(..));
                if is_code {
                    self.comparison.note(address, Finding::Different);
                }
            }
        }
        is_alike
    }

    fn has_same_presets(&mut self) -> bool {
        let [own, others] = [self.own, self.other].map(|it| {
            Vec::from_iter(it.image.sections.iter().filter(|it| it.role == Role::Preset))
        });
        let same = own.iter().zip(&others).filter(|(own, other)| {
            let length = own.range.end - own.range.start;
            (own.name, length) == (other.name, other.range.end - other.range.start)
                && self.data.are_same_bytes((own.range.start, other.range.start), length)
        });
        same.count() == own.len().max(others.len())
    }

    /// The first instruction from `address` on that is no padding.
    fn past_padding(&mut self, side: usize, mut address: u64) -> Result<Instruction, u64> {
        loop {
            match self.readers[side].at(address).ok_or(address)? {
                padding if padding.mnemonic() == Mnemonic::Nop => address = padding.next_ip(),
                instruction => return Ok(instruction),
            }
        }
    }

    /// To the next branch, or to the first difference.
    fn follow(&mut self, mut at: Pair) {
        loop {
            let (instruction, twin) = match (self.past_padding(0, at.0), self.past_padding(1, at.1))
            {
                (Ok(instruction), Ok(twin)) if self.is_same(instruction, twin) => {
                    (instruction, twin)
                }
                (instruction, _) => {
                    let address = instruction.map_or_else(|unreadable| unreadable, |it| it.ip());
                    return self.comparison.note(address, Finding::Different);
                }
            };
            self.comparison.note(instruction.ip(), Finding::Same);
            at = (instruction.next_ip(), twin.next_ip());
            match instruction.flow_control() {
                FlowControl::UnconditionalBranch
                | FlowControl::IndirectBranch
                | FlowControl::Return
                | FlowControl::Exception => return,
                _ if matches!(instruction.mnemonic(), Mnemonic::Hlt | Mnemonic::Int3) => return,
                FlowControl::Call | FlowControl::IndirectCall
                    if self.ends_its_function(&instruction) =>
                {
                    return;
                }
                _ if instruction.flow_control() != FlowControl::Next
                    || self.own.code.is_leader(at.0) =>
                {
                    return self.data.reached.push(at);
                }
                _ => {}
            }
        }
    }

    /// Such a call never returns, and what follows it is a matter of layout.
    fn ends_its_function(&mut self, call: &Instruction) -> bool {
        let code = &self.own.code;
        let Some(end) = code.function_at(call.ip()).map(|it| code.functions[it].end) else {
            return false;
        };
        self.readers[0].within(call.next_ip()..end).all(|it| it.mnemonic() == Mnemonic::Nop)
            && (call.next_ip() >= end || self.readers[0].at(call.next_ip()).is_some())
    }

    /// C's start-up code compares the two ends of a table that is empty, and that lies where the
    /// variables with first values end. That code is in no known function, and reads nothing there.
    fn names_empty_table(program: &Program<'_>, instruction: u64, reference: Reference) -> bool {
        let is_at_end = |it: &Section<'_>| {
            it.name == ".data" && it.range.end.next_multiple_of(8) == reference.target()
        };
        matches!(reference, Reference::Address(_))
            && program.code.function_at(instruction).is_none()
            && program.image.sections.iter().any(is_at_end)
    }

    fn is_same(&mut self, instruction: Instruction, twin: Instruction) -> bool {
        let at = (instruction.ip(), twin.ip());
        // Tables are looked for only in known functions.
        let is_computed = instruction.flow_control() == FlowControl::IndirectBranch
            && !instruction.is_ip_rel_memory_operand();
        if (is_computed || reads_distance(&instruction))
            && self.own.code.function_at(at.0).is_none()
        {
            return false;
        }
        let (instruction, references) = self.own.code.split(&self.own.image, instruction);
        let (twin, others) = self.other.code.split(&self.other.image, twin);
        instruction == twin
            && references.into_iter().zip(others).all(|pair| match pair {
                (Some(own), Some(other)) => {
                    (Self::names_empty_table(self.own, at.0, own)
                        && Self::names_empty_table(self.other, at.1, other))
                        || self.data.is_same(own, other)
                }
                (own, other) => own == other,
            })
    }
}
