//! Whether what two instructions name is the same, with all that it points to.
//!
//! Nothing in a program says where a constant without a symbol ends, or from which object an address
//! was worked out. So an address also answers for the data around it that lies alike in both builds.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::code::{Reader, Reference};
use super::image::{Pointer, Role};
use super::pieces::{Kind, Piece};
use super::program::Program;
use super::twins::{Pair, Twins};

/// How far before an object, and past its end, a compiler's address for it may lie. For
/// `table[c - 'a']` it may name the address that `table[-'a']` would have.
const NEAR: Bias = Bias { before: 32 << 10, past: 256 };
const FAR: Bias = Bias { before: 64 << 10, past: 4 << 10 };
const ANY: Bias = Bias { before: u32::MAX, past: u32::MAX };
/// A pointer that a program keeps is in its object, or just past it.
const NONE: Bias = Bias { before: 0, past: 0 };
const MOST_PADDING: u64 = 63;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Bias {
    before: u32,
    past: u32,
}

/// Something of which each build has one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Thing {
    /// So many bytes.
    Bytes(Pair, u64),
    /// By their starts.
    Piece(Pair),
    Address(Pair, Bias),
    /// It counts as the same here. The walk doubts its instructions instead.
    Code(Pair),
}

pub struct Data<'a> {
    pub twins: Twins<'a>,
    /// The code that the same data leads to, and that is yet to be walked.
    pub reached: Vec<Pair>,
    readers: [Reader<'a>; 2],
    /// Of each build's pieces.
    contents: [FxHashSet<&'a [u8]>; 2],
    known: FxHashMap<Thing, bool>,
}

impl<'a> Data<'a> {
    pub fn of(twins: Twins<'a>) -> Self {
        let readers = [twins.own, twins.other].map(|it| Reader::of(&it.image));
        let contents = [twins.own, twins.other].map(|program| {
            program.pieces.all().iter().filter_map(|it| content(program, it)).collect()
        });
        Self { twins, reached: Vec::new(), readers, contents, known: FxHashMap::default() }
    }

    pub fn is_same(&mut self, own: Reference, other: Reference) -> bool {
        let pair = (own.target(), other.target());
        let roles = [self.twins.own.image.role(pair.0), self.twins.other.image.role(pair.1)];
        let thing = match (own, other, roles[0]) {
            _ if roles[0] != roles[1] => return false,
            (Reference::Branch(_), Reference::Branch(_), Some(Role::Code)) => {
                let is_same = self.twins.may_be(pair);
                self.reached.extend(is_same.then_some(pair));
                return is_same;
            }
            (Reference::Branch(_), Reference::Branch(_), Some(Role::Stubs)) => {
                Thing::Address(pair, NONE)
            }
            // Some hand-written code keeps its tables among its instructions.
            (Reference::Address(_), Reference::Address(_), Some(Role::Code))
                if self.twins.own.code.is_entry(pair.0) =>
            {
                Thing::Address(pair, NONE)
            }
            (_, _, Some(Role::Code)) => return false,
            (
                Reference::Access(_, size),
                Reference::Access(..),
                Some(Role::Constants | Role::Slots),
            ) => Thing::Bytes(pair, size),
            (Reference::Access(..), Reference::Access(..), _) => Thing::Address(pair, NONE),
            (Reference::Address(_), Reference::Address(_), _) => Thing::Address(pair, NEAR),
            (Reference::Indexed(_), Reference::Indexed(_), _)
                if self.twins.own.image.spans(pair.0) =>
            {
                Thing::Address(pair, FAR)
            }
            // It may be a plain number, or be meant for any data at all.
            (Reference::Indexed(_), Reference::Indexed(_), _) if pair.0 == pair.1 => {
                Thing::Address(pair, ANY)
            }
            _ => return false,
        };
        self.settle(thing)
    }

    pub fn is_same_export(&mut self, pair: Pair) -> bool {
        self.settle(Thing::Address(pair, NONE))
    }

    pub fn are_same_bytes(&mut self, pair: Pair, length: u64) -> bool {
        self.settle(Thing::Bytes(pair, length))
    }

    /// Data may point in circles, so a thing is the same unless a difference can be reached from it.
    fn settle(&mut self, first: Thing) -> bool {
        if let Some(&is_same) = self.known.get(&first) {
            return is_same;
        }
        let mut users: FxHashMap<Thing, Vec<Thing>> = FxHashMap::default();
        let (mut pending, mut different) = (vec![first], Vec::new());
        self.known.insert(first, true);
        while let Some(thing) = pending.pop() {
            let parts = self.parts_of(thing);
            let is_different = |it: &Thing| self.known.get(it) == Some(&false);
            let Some(parts) = parts.filter(|parts| !parts.iter().any(is_different)) else {
                different.push(thing);
                continue;
            };
            for part in parts {
                users.entry(part).or_default().push(thing);
                if self.known.insert(part, true).is_none() {
                    pending.push(part);
                }
            }
        }
        while let Some(thing) = different.pop() {
            self.known.insert(thing, false);
            different.extend(users.remove(&thing).unwrap_or_default());
        }
        for (part, users) in users {
            if let (Thing::Code(pair), true) = (part, users.iter().any(|it| self.known[it])) {
                self.reached.push(pair);
            }
        }
        self.known[&first]
    }

    /// What must be the same for it to be. `None` if it differs by itself.
    fn parts_of(&mut self, thing: Thing) -> Option<Vec<Thing>> {
        match thing {
            Thing::Code(_) => Some(Vec::new()),
            Thing::Bytes(pair, length) => self.pointers_in(pair, length),
            Thing::Piece(pair) => self.parts_of_piece(pair),
            Thing::Address(pair, bias) => self.parts_of_address(pair, bias),
        }
    }

    fn pointers_in(&self, (own, other): Pair, length: u64) -> Option<Vec<Thing>> {
        let images = [&self.twins.own.image, &self.twins.other.image];
        let bytes = [images[0].bytes(own, length)?, images[1].bytes(other, length)?];
        let [pointers, others] = [(images[0], own), (images[1], other)].map(|(image, start)| {
            let inside = image
                .pointers
                .range(start.saturating_sub(7)..start + length)
                .filter(|(at, it)| **at + it.size() > start);
            Vec::from_iter(inside.map(|(&at, it)| (at as i64 - start as i64, *it)))
        });
        let is_equal = |from: i64, to: i64| {
            let [own, other] =
                bytes.map(|it| it.get(from as usize..to.max(from) as usize).unwrap_or_default());
            own == other
        };
        (pointers.len() == others.len() && bytes[0].len() == bytes[1].len()).then_some(())?;
        let (mut parts, mut from) = (Vec::new(), 0);
        for ((at, own), (other_at, other)) in pointers.into_iter().zip(others) {
            (at == other_at && is_equal(from, at)).then_some(())?;
            from = at + own.size() as i64;
            match (own, other) {
                (Pointer::Own(own), Pointer::Own(other))
                | (Pointer::Chosen(own), Pointer::Chosen(other)) => {
                    parts.push(Thing::Address((own, other), NONE))
                }
                (Pointer::Relative(own), Pointer::Relative(other)) => {
                    parts.push(match images[0].role(own) {
                        Some(Role::Code) => Thing::Code((own, other)),
                        _ => Thing::Address((own, other), NONE),
                    })
                }
                (Pointer::Bound(own, here), Pointer::Bound(other, there))
                    if own == other && here.is_some() == there.is_some() =>
                {
                    parts.extend(here.zip(there).map(|pair| Thing::Address(pair, NONE)))
                }
                _ => return None,
            }
        }
        is_equal(from, length as i64).then_some(parts)
    }

    fn parts_of_piece(&self, pair: Pair) -> Option<Vec<Thing>> {
        let Twins { own, other, .. } = self.twins;
        let (piece, twin) = (own.pieces.at(pair.0)?, other.pieces.at(pair.1)?);
        let (length, other_length) = (length_of(&piece.range), length_of(&twin.range));
        let (shorter, longer) = (length.min(other_length), length.max(other_length));
        let filled = filled_length(own, piece).max(filled_length(other, twin));
        let compared =
            if filled <= shorter && longer - shorter <= MOST_PADDING { shorter } else { longer };
        match (&piece.kind, &twin.kind) {
            (Kind::SourceLocation, Kind::SourceLocation) => {
                let [Thing::Address(name, _)] = self.pointers_in(pair, length)?[..] else {
                    return None;
                };
                Some(vec![Thing::Bytes(name, own.image.word(pair.0 + 8)?)])
            }
            (Kind::Description, Kind::Description) => Some(Vec::new()),
            (Kind::Named | Kind::Record | Kind::JumpTable, _)
                if piece.kind == twin.kind && length == other_length =>
            {
                self.pointers_in(pair, length)
            }
            (Kind::Undivided, Kind::Undivided)
                if length == other_length || own.image.role(pair.0) == Some(Role::Variables) =>
            {
                self.pointers_in(pair, compared)
            }
            (Kind::Unnamed { is_terminated }, Kind::Unnamed { .. }) => {
                let mut parts = self.pointers_in(pair, compared)?;
                parts.extend(
                    self.continuation((pair.0 + compared, pair.1 + compared), *is_terminated),
                );
                Some(parts)
            }
            _ => None,
        }
    }

    /// What comes at `end`, if it may be more of the constant before. That is so for a string that
    /// has yet to end, and for all that could be one size in both builds. Otherwise the linker has put
    /// another object there, or the code that uses the whole has another length in it.
    fn continuation(&self, end: Pair, is_terminated: bool) -> Option<Thing> {
        let Twins { own, other, .. } = self.twins;
        let (piece, twin) = (own.pieces.at(end.0)?, other.pieces.at(end.1)?);
        matches!((piece.kind, twin.kind), (Kind::Unnamed { .. }, Kind::Unnamed { .. }))
            .then_some(())?;
        let rests = (piece.range.end - end.0, twin.range.end - end.1);
        if is_terminated
            && let (Some(length), Some(other_length)) =
                (rest_of_string(own, end.0), rest_of_string(other, end.1))
        {
            let is_same_rest =
                own.image.bytes(end.0, length) == other.image.bytes(end.1, other_length);
            if !is_same_rest {
                return Some(Thing::Bytes(end, length.max(other_length)));
            }
        }
        if (piece.range.start, twin.range.start) != end {
            // Only one build takes an address here.
            return self.is_cut_short(end).then_some(Thing::Bytes(end, rests.0.min(rests.1)));
        }
        let filled = filled_length(own, piece).max(filled_length(other, twin));
        (filled <= rests.0.min(rests.1) && !self.is_replaced(piece, twin))
            .then_some(Thing::Piece(end))
    }

    /// They differ, and the other build has one of them elsewhere. So neither is an edit of the other.
    fn is_replaced(&self, piece: &Piece, twin: &Piece) -> bool {
        let (own, other) = (content(self.twins.own, piece), content(self.twins.other, twin));
        own != other
            && (own.is_some_and(|it| self.contents[1].contains(it))
                || other.is_some_and(|it| self.contents[0].contains(it)))
    }

    /// One build's piece goes on through `end` with more than padding.
    fn is_cut_short(&self, end: Pair) -> bool {
        [(self.twins.own, end.0), (self.twins.other, end.1)].into_iter().any(|(program, end)| {
            let piece = program.pieces.at(end).filter(|it| it.range.start < end);
            piece.is_some_and(|it| it.range.start + filled_length(program, it) > end)
        })
    }

    fn parts_of_address(&mut self, pair: Pair, bias: Bias) -> Option<Vec<Thing>> {
        let Twins { own, other, .. } = self.twins;
        let sections = [own.image.section(pair.0), other.image.section(pair.1)];
        (sections[0].map(|it| it.name) == sections[1].map(|it| it.name)
            || sections.iter().all(|it| it.is_some_and(|it| it.role == Role::Stubs)))
        .then_some(())?;
        match sections[0].map(|it| it.role) {
            Some(Role::Stubs) => {
                let slots = (self.readers[0].slot_of(pair.0)?, self.readers[1].slot_of(pair.1)?);
                return Some(vec![Thing::Bytes(slots, 8)]);
            }
            Some(Role::Code) if own.code.is_entry(pair.0) && !self.twins.claim(pair) => {
                return None;
            }
            Some(Role::Code) => return Some(vec![Thing::Code(pair)]),
            _ => {}
        }
        let (mut parts, mut is_plain) = (Vec::new(), false);
        if let Some((piece, twin)) = own.pieces.at(pair.0).zip(other.pieces.at(pair.1)) {
            let starts = (piece.range.start, twin.range.start);
            let has_identity = matches!(piece.kind, Kind::Named | Kind::Undivided);
            let is_alike =
                pair.0 - starts.0 == pair.1 - starts.1 || piece.kind == Kind::Description;
            (is_alike && (!has_identity || self.twins.claim(starts))).then_some(())?;
            parts.push(Thing::Piece(starts));
            is_plain = pair.0 == starts.0 && bias != FAR;
            if is_plain && piece.kind == Kind::JumpTable {
                return Some(parts);
            }
        }
        let near = pair.0.saturating_sub(1 + u64::from(bias.past))
            ..pair.0.saturating_add(1 + u64::from(bias.before));
        let shifted = |address: u64| address.wrapping_sub(pair.0).wrapping_add(pair.1);
        for piece in own.pieces.around(if bias == ANY { 0..u64::MAX } else { near }) {
            let Range { start, end } = piece.range;
            let is_candidate = match piece.kind {
                Kind::Named => true,
                Kind::Unnamed { .. } | Kind::Undivided => !is_plain || end == pair.0,
                Kind::Record | Kind::SourceLocation | Kind::JumpTable | Kind::Description => false,
            };
            // Through the address just past it, an object is read from its end.
            let by_end = (end == pair.0 && piece.kind == Kind::Named)
                .then(|| other.pieces.at(pair.1.wrapping_sub(1)));
            let by_start =
                || other.pieces.at(shifted(start)).filter(|it| it.range.start == shifted(start));
            let Some(twin) = is_candidate.then(|| by_end.flatten().or_else(by_start)).flatten()
            else {
                continue;
            };
            let starts = (start, twin.range.start);
            let is_alike = piece.kind == Kind::Named || twin.range.end == shifted(end);
            if std::mem::discriminant(&twin.kind) == std::mem::discriminant(&piece.kind)
                && is_alike
                && self.twins.may_be(starts)
                && (piece.kind == Kind::Named || !self.is_replaced(piece, twin))
            {
                parts.push(Thing::Piece(starts));
            }
        }
        (!parts.is_empty()).then_some(())?;
        parts.extend(self.recut_before(pair));
        Some(parts)
    }

    /// The constants that end at an address, if the builds cut them differently but give them one size.
    /// They may then be one object, which is read from its end.
    fn recut_before(&self, end: Pair) -> Option<Thing> {
        let sizes = |program: &Program<'_>, end: u64| {
            let before = |end: u64| {
                let piece = program.pieces.at(end.checked_sub(1)?)?;
                matches!(piece.kind, Kind::Unnamed { .. }).then_some(piece.range.start)
            };
            let starts = std::iter::successors(before(end), |&start| before(start));
            Vec::from_iter(starts.take(2).map(|start| end - start))
        };
        let (own, others) = (sizes(self.twins.own, end.0), sizes(self.twins.other, end.1));
        let size = *own.iter().find(|it| others.contains(it) && own.first() != others.first())?;
        Some(Thing::Bytes((end.0 - size, end.1 - size), size))
    }
}

fn length_of(range: &Range<u64>) -> u64 {
    range.end - range.start
}

/// Without the zeros at its end, which may be padding.
fn filled_length(program: &Program<'_>, Piece { range, .. }: &Piece) -> u64 {
    let bytes = program.image.bytes(range.start, length_of(range)).unwrap_or_default();
    let pointer = program.image.pointers.range(range.clone()).next_back();
    let filled = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last as u64 + 1);
    filled.max(pointer.map_or(0, |(at, it)| at + it.size() - range.start))
}

/// That of a constant without a name or a pointer, if it is too long to be like another's by chance.
fn content<'a>(program: &Program<'a>, piece: &Piece) -> Option<&'a [u8]> {
    const TELLING_BYTES: usize = 8;
    let is_plain = matches!(piece.kind, Kind::Unnamed { .. })
        && program.image.pointers.range(piece.range.clone()).next().is_none();
    let bytes = is_plain
        .then(|| program.image.bytes(piece.range.start, filled_length(program, piece)))??;
    (bytes.iter().filter(|&&byte| byte != 0).count() >= TELLING_BYTES).then_some(bytes)
}

/// If `address` is in the middle of a C string, the bytes from there to its end.
fn rest_of_string(program: &Program<'_>, address: u64) -> Option<u64> {
    let section = program.image.section(address - 1)?;
    let bytes = section.bytes.get((address - 1 - section.range.start) as usize..)?;
    let end = memchr::memchr(0, bytes).filter(|&end| end > 0)?;
    Some(end as u64)
}
