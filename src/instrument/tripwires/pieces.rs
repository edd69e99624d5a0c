//! Cuts a program's data into pieces, and says how sure each cut is.

use std::collections::BTreeSet;
use std::ops::Range;

use super::code::{Code, Reference, joined};
use super::image::{Image, Pointer, Role, Section};

pub struct Piece {
    pub range: Range<u64>,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A symbol gives its bounds.
    Named,
    /// A constant, from one address that something takes to the next. That may be inside one object.
    Unnamed {
        /// It may be a string that only a zero ends.
        is_terminated: bool,
    },
    /// A slot, or a table of a type's methods. Its form gives its bounds.
    Record,
    /// Likewise, the place that a panic names.
    SourceLocation,
    JumpTable,
    /// It may hold many objects, and nothing tells them apart.
    Undivided,
    Description,
}

/// In order, and apart.
pub struct Pieces(Vec<Piece>);

impl Pieces {
    pub fn of(image: &Image<'_>, code: &Code) -> Self {
        let taken = code.references.iter().filter(|it| !matches!(it.1, Reference::Access(..)));
        let pointed = image.pointers.values().filter_map(|it| match it {
            Pointer::Own(target) | Pointer::Bound(_, Some(target)) => Some(*target),
            _ => None,
        });
        let taken: BTreeSet<u64> = taken.map(|it| it.1.target()).chain(pointed).collect();
        let (terminated, mut pieces) = (terminated(image, code), Vec::new());
        for section in &image.sections {
            let mut push = |range: Range<u64>, kind| {
                pieces.extend((!range.is_empty()).then_some(Piece { range, kind }))
            };
            let (whole, mut start) = (section.range.clone(), section.range.start);
            match section.role {
                Role::Code | Role::Stubs => {}
                Role::Description => push(whole, Kind::Description),
                Role::Preset | Role::Other => push(whole, Kind::Undivided),
                Role::Slots => {
                    while start < whole.end {
                        let is_pair =
                            image.pointers.get(&start).is_some_and(|it| it.is_half_of_a_slot());
                        let end = whole.end.min(start + if is_pair { 16 } else { 8 });
                        push(std::mem::replace(&mut start, end)..end, Kind::Record);
                    }
                }
                Role::Variables | Role::Constants => {
                    for named in
                        objects(image, section).into_iter().chain(Some(whole.end..whole.end))
                    {
                        if section.role == Role::Variables {
                            push(start..named.start, Kind::Undivided);
                            start = named.start;
                        }
                        while start < named.start {
                            let next = taken
                                .range(start + 1..)
                                .next()
                                .map_or(named.start, |&it| it.min(named.start));
                            let is_terminated =
                                terminated.contains(&start) || !taken.contains(&start);
                            let (end, kind) = constant(image, start..next, is_terminated);
                            push(std::mem::replace(&mut start, end)..end, kind);
                        }
                        start = named.end;
                        push(named, Kind::Named);
                    }
                }
            }
        }
        Self(pieces)
    }

    pub fn all(&self) -> &[Piece] {
        &self.0
    }

    pub fn at(&self, address: u64) -> Option<&Piece> {
        self.around(address..address.saturating_add(1)).first()
    }

    /// Those that have a byte in `range`.
    pub fn around(&self, range: Range<u64>) -> &[Piece] {
        let rest = &self.0[self.0.partition_point(|it| it.range.end <= range.start)..];
        &rest[..rest.partition_point(|it| it.range.start < range.end)]
    }
}

fn objects(image: &Image<'_>, section: &Section<'_>) -> Vec<Range<u64>> {
    let inside = |it: &Range<u64>| section.range.contains(&it.start) && it.end <= section.range.end;
    joined(
        image.symbols.iter().map(|it| it.range.clone()).filter(|it| !it.is_empty() && inside(it)),
    )
}

/// Where the first piece in `range` ends, and what it is.
fn constant(image: &Image<'_>, range: Range<u64>, is_terminated: bool) -> (u64, Kind) {
    let is_jump = |entry: &u64| match image.pointers.get(entry) {
        Some(Pointer::Relative(target)) => {
            image.role(*target) == Some(Role::Code) && entry + 4 <= range.end
        }
        _ => false,
    };
    match range.clone().step_by(4).take_while(is_jump).last() {
        Some(last) => (last + 4, Kind::JumpTable),
        None if is_source_location(image, &range) => (range.end, Kind::SourceLocation),
        None if is_method_table(image, &range) => (range.end, Kind::Record),
        None => (range.end, Kind::Unnamed { is_terminated }),
    }
}

/// The addresses that may be those of C strings. Rust keeps a length beside each of its own, and
/// lays them end to end.
fn terminated(image: &Image<'_>, code: &Code) -> BTreeSet<u64> {
    let is_rusts = |name: &[u8]| {
        let hash = name.len().checked_sub(20).map(|start| &name[start..]);
        name.starts_with(b"_R")
            || hash.is_some_and(|it| it.starts_with(b"17h") && it.ends_with(b"E"))
    };
    let rusts = BTreeSet::from_iter(
        image.symbols.iter().filter(|it| is_rusts(it.name)).map(|it| it.range.start),
    );
    let from_code =
        code.references.iter().filter(|it| !rusts.contains(&code.functions[it.0].start));
    let has_length =
        |place: u64| image.word(place + 8).is_some_and(|it| (1..1 << 16).contains(&it));
    let from_data =
        image.pointers.iter().filter(|(place, _)| rusts.is_empty() || !has_length(**place));
    let from_data = from_data.filter(|it| rusts.is_empty() || matches!(it.1, Pointer::Own(_)));
    from_code.map(|it| it.1.target()).chain(from_data.filter_map(|it| it.1.target())).collect()
}

/// Rust's `Location`: the name of a source file and its length, then a line and a column.
fn is_source_location(image: &Image<'_>, range: &Range<u64>) -> bool {
    let name = || match image.pointers.get(&range.start)? {
        Pointer::Own(name) => image.bytes(*name, image.word(range.start + 8)?),
        _ => None,
    };
    range.end - range.start == 24 && name().is_some_and(|it| it.ends_with(b".rs"))
}

/// Rust's: how to drop a value, its size and its alignment, and then the methods.
fn is_method_table(image: &Image<'_>, range: &Range<u64>) -> bool {
    let is_pointer = |place: u64| image.pointers.contains_key(&place);
    let number = |place: u64| image.word(place).filter(|_| !is_pointer(place));
    let layout = number(range.start + 8).zip(number(range.start + 16));
    range.end - range.start >= 32
        && layout
            .is_some_and(|(size, alignment)| alignment.is_power_of_two() && size % alignment == 0)
        && (range.start + 24..range.end).step_by(8).all(is_pointer)
}
