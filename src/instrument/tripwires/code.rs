//! A program's functions and instructions, and the addresses that those name.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};

use super::image::{Image, Role, Symbol};

const INSTRUCTION: u8 = 1;
/// Control may come to it other than from the instruction before.
const LEADER: u8 = 2;
const ENTRY: u8 = 4;

pub struct Code {
    /// In order, and apart.
    pub functions: Vec<Range<u64>>,
    /// The data that each function names, by that function's index.
    pub references: Vec<(usize, Reference)>,
    /// For each function: it reads a table in the way that a table of distances is read.
    pub reads_distances: Vec<bool>,
    address: u64,
    marks: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reference {
    Branch(u64),
    /// It uses just so many bytes there.
    Access(u64, u64),
    /// It takes the address, from which anything near may be reached.
    Address(u64),
    /// It adds a register to the address, which may thus lie far from its data.
    Indexed(u64),
}

impl Reference {
    pub fn target(self) -> u64 {
        match self {
            Self::Branch(at) | Self::Access(at, _) | Self::Address(at) | Self::Indexed(at) => at,
        }
    }
}

pub struct Reader<'a> {
    decoder: Decoder<'a>,
    address: u64,
}

impl<'a> Reader<'a> {
    pub fn of(image: &Image<'a>) -> Self {
        let (text, options) = (&image.text, DecoderOptions::NONE);
        Self { decoder: Decoder::new(64, text.bytes, options), address: text.address }
    }

    pub fn at(&mut self, address: u64) -> Option<Instruction> {
        self.decoder.set_position(address.checked_sub(self.address)? as usize).ok()?;
        self.decoder.set_ip(address);
        Some(self.decoder.decode()).filter(|it| !it.is_invalid())
    }

    /// Up to the first that cannot be read.
    pub fn within(&mut self, range: Range<u64>) -> impl Iterator<Item = Instruction> {
        let mut next = range.start;
        std::iter::from_fn(move || {
            let instruction = (next < range.end).then(|| self.at(next))??;
            next = instruction.next_ip();
            Some(instruction)
        })
    }

    /// The slot through which a stub jumps.
    pub fn slot_of(&mut self, stub: u64) -> Option<u64> {
        let jump =
            self.within(stub..stub + 16).find(|it| it.flow_control() != FlowControl::Next)?;
        jump.is_ip_rel_memory_operand().then(|| jump.ip_rel_memory_address())
    }
}

impl Code {
    pub fn of(image: &Image<'_>) -> Self {
        let functions = functions(image);
        let mut code = Self {
            references: Vec::new(),
            reads_distances: vec![false; functions.len()],
            functions: Vec::new(),
            address: image.text.address,
            marks: vec![0; image.text.bytes.len()],
        };
        let named = image.symbols.iter().map(|it| it.range.start);
        let starts =
            named.chain(functions.iter().map(|it| it.start)).chain(image.exports.values().copied());
        for start in starts.filter(|&it| image.role(it) == Some(Role::Code)) {
            code.mark(start, ENTRY | LEADER);
        }
        let mut reader = Reader::of(image);
        for (index, function) in functions.iter().enumerate() {
            for instruction in reader.within(function.clone()) {
                code.mark(instruction.ip(), INSTRUCTION);
                if instruction.flow_control() != FlowControl::Next {
                    code.mark(instruction.next_ip(), LEADER);
                }
                code.reads_distances[index] |= reads_distance(&instruction);
                for reference in code.split(image, instruction).1.into_iter().flatten() {
                    match reference {
                        Reference::Branch(target) => code.lead(target),
                        data => code.references.push((index, data)),
                    }
                }
            }
        }
        Self { functions, ..code }
    }

    fn mark(&mut self, address: u64, mark: u8) {
        if let Some(marks) = self.marks.get_mut(address.wrapping_sub(self.address) as usize) {
            *marks |= mark;
        }
    }

    fn has(&self, address: u64, mark: u8) -> bool {
        self.marks.get(address.wrapping_sub(self.address) as usize).is_some_and(|it| it & mark != 0)
    }

    pub fn lead(&mut self, address: u64) {
        self.mark(address, LEADER);
    }

    pub fn is_leader(&self, address: u64) -> bool {
        self.has(address, LEADER)
    }

    pub fn is_entry(&self, address: u64) -> bool {
        self.has(address, ENTRY)
    }

    pub fn is_instruction(&self, address: u64) -> bool {
        self.has(address, INSTRUCTION | ENTRY)
    }

    pub fn function_at(&self, address: u64) -> Option<usize> {
        let after = self.functions.partition_point(|it| it.end <= address);
        self.functions.get(after).filter(|it| it.contains(&address)).map(|_| after)
    }

    /// Whether a number in a program with fixed addresses may be one.
    pub fn may_be_address(&self, image: &Image<'_>, number: u64) -> bool {
        match image.role(number) {
            _ if !image.is_fixed => false,
            Some(Role::Code) => self.is_entry(number),
            Some(_) => true,
            None => image.role(number.wrapping_sub(1)).is_some_and(|it| it != Role::Code),
        }
    }

    /// The instruction without its addresses, and those.
    pub fn split(
        &self,
        image: &Image<'_>,
        mut it: Instruction,
    ) -> (Instruction, [Option<Reference>; 2]) {
        let mut found = [None; 2];
        for operand in 0..it.op_count() {
            match it.op_kind(operand) {
                OpKind::NearBranch64 => {
                    found[0] = Some(Reference::Branch(it.near_branch64()));
                    it.set_near_branch64(0);
                    // A jump's encoding depends on how far it goes.
                    it.as_near_branch();
                }
                OpKind::Memory => {
                    found[0] = in_memory_operand(image, &it);
                    if found[0].is_some() {
                        it.set_memory_displacement64(0);
                    }
                }
                OpKind::Immediate32 | OpKind::Immediate32to64 | OpKind::Immediate64
                    if self.may_be_address(image, it.immediate(operand)) =>
                {
                    found[1] = Some(Reference::Address(it.immediate(operand)));
                    it.set_immediate_u64(operand, 0);
                }
                _ => {}
            }
        }
        (it, found)
    }
}

pub fn reads_distance(instruction: &Instruction) -> bool {
    match instruction.mnemonic() {
        Mnemonic::Movsxd => instruction.memory_index_scale() == 4,
        // Without optimisation, the widening is an instruction of its own.
        mnemonic => mnemonic == Mnemonic::Jmp && instruction.op0_kind() == OpKind::Register,
    }
}

fn in_memory_operand(image: &Image<'_>, it: &Instruction) -> Option<Reference> {
    let (address, size) = (it.memory_displacement64(), it.memory_size().size() as u64);
    if !it.is_ip_rel_memory_operand() {
        // No field lies so far into its structure, but a table's address less a large index may.
        const LARGE: u64 = 1 << 16;
        let has_register =
            (it.memory_base(), it.memory_index()) != (Register::None, Register::None);
        let is_large = has_register && (address as i64).unsigned_abs() >= LARGE;
        (image.is_fixed && (is_large || image.spans(address))).then_some(())?;
        if has_register {
            return Some(Reference::Indexed(address));
        }
    }
    let is_exact = it.mnemonic() != Mnemonic::Lea && size > 0;
    Some(if is_exact { Reference::Access(address, size) } else { Reference::Address(address) })
}

fn functions(image: &Image<'_>) -> Vec<Range<u64>> {
    let is_code = |range: &Range<u64>| {
        let section = image.section(range.start);
        !range.is_empty()
            && section.is_some_and(|it| it.role == Role::Code && range.end <= it.range.end)
    };
    let named = image.symbols.iter().map(|Symbol { range, .. }| range);
    joined(named.chain(&image.unwound).filter(|it| is_code(it)).cloned())
}

/// In order, with those that overlap made one.
pub fn joined(ranges: impl Iterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let mut all = Vec::from_iter(ranges);
    all.sort_unstable_by_key(|it| it.start);
    all.dedup_by(|later, kept| {
        let overlaps = later.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(later.end);
        }
        overlaps
    });
    all
}
