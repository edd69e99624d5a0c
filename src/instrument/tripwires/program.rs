//! All that is read of one build before it is compared with another.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::code::{Code, Reference};
use super::image::{Image, Pointer, Role};
use super::pieces::Pieces;

pub struct Program<'a> {
    pub image: Image<'a>,
    pub code: Code,
    pub pieces: Pieces,
    names: FxHashMap<u64, Vec<&'a [u8]>>,
    /// `None` for a name that several have.
    pub addresses: FxHashMap<&'a [u8], Option<u64>>,
}

impl<'a> Program<'a> {
    pub fn read(bytes: &'a [u8]) -> Option<Self> {
        let mut image = Image::read(bytes)?;
        let mut code = Code::of(&image);
        for (place, pointer) in
            unmarked_pointers(&image, &code).into_iter().chain(distances(&image, &code))
        {
            image.pointers.entry(place).or_insert(pointer);
        }
        image.pointers.values().filter_map(|it| it.target()).for_each(|target| code.lead(target));
        let pieces = Pieces::of(&image, &code);
        let (mut names, mut addresses) = (FxHashMap::<_, Vec<_>>::default(), FxHashMap::default());
        for symbol in &image.symbols {
            let start = symbol.range.start;
            names.entry(start).or_default().push(symbol.name);
            let known = addresses.entry(symbol.name).or_insert(Some(start));
            *known = known.filter(|&it| it == start);
        }
        Some(Self { image, code, pieces, names, addresses })
    }

    pub fn names_at(&self, address: u64) -> &[&'a [u8]] {
        self.names.get(&address).map_or(&[], Vec::as_slice)
    }
}

/// With fixed addresses, the loader is told of no pointer. So every word that could be one is.
fn unmarked_pointers<'a>(image: &Image<'a>, code: &Code) -> Vec<(u64, Pointer<'a>)> {
    let is_data = |role| !matches!(role, Role::Code | Role::Stubs | Role::Description);
    let sections = image
        .sections
        .iter()
        .filter(|it| image.is_fixed && is_data(it.role) && !it.bytes.is_empty());
    let mut found = Vec::new();
    for section in sections {
        let words = section.bytes.windows(8).zip(section.range.start..);
        let words = words
            .filter_map(|(bytes, place)| Some((place, u64::from_le_bytes(bytes.try_into().ok()?))));
        let is_pointer = |&(_, word): &(u64, u64)| {
            // A stripped program's constructors are in no table of functions.
            let is_constructor = || section.role == Role::Preset && image.role(word).is_some();
            image.spans(word)
                && (code.is_instruction(word)
                    || code.may_be_address(image, word)
                    || is_constructor())
        };
        // Those of a packed structure are not aligned.
        let (aligned, others): (BTreeMap<u64, u64>, BTreeMap<u64, u64>) =
            words.filter(is_pointer).partition(|it| it.0 % 8 == 0);
        let is_apart = |(place, _): &(&u64, &u64)| {
            aligned.range(place.saturating_sub(7)..**place + 8).next().is_none()
        };
        found.extend(
            aligned
                .iter()
                .chain(others.iter().filter(is_apart))
                .map(|(&place, &word)| (place, Pointer::Own(word))),
        );
    }
    found
}

/// Nor is it told of the tables for a `switch`, whose entries are distances to code or to constants.
/// Numbers that only look like distances make more data count, and never less.
fn distances<'a>(image: &Image<'a>, code: &Code) -> Vec<(u64, Pointer<'a>)> {
    let named: BTreeSet<u64> = code.references.iter().map(|it| it.1.target()).collect();
    let table = |&(function, reference): &(usize, Reference)| {
        let (Reference::Address(start), true) = (reference, code.reads_distances[function]) else {
            return None;
        };
        (image.role(start) == Some(Role::Constants)).then_some(())?;
        let (own, end) =
            (&code.functions[function], *named.range(start + 1..).next().unwrap_or(&u64::MAX));
        let entries = || {
            (start..end).step_by(4).map_while(|entry| {
                let distance = i32::from_le_bytes(image.bytes(entry, 4)?.try_into().ok()?);
                (distance != 0).then_some((entry, start.wrapping_add_signed(distance.into())))
            })
        };
        // A case that cannot occur leads to the function's end.
        let jumps =
            entries().map(|(entry, to)| (entry, if to == own.end { own.start } else { to }));
        let mut found = Vec::from_iter(jumps.take_while(|it| code.is_instruction(it.1)));
        if !found.iter().any(|it| own.start < it.1 && it.1 < own.end) {
            found = entries().take_while(|it| image.role(it.1) == Some(Role::Constants)).collect();
            // A table has more than one entry, and any short string may look like one.
            (found.len() > 1).then_some(())?;
        }
        Some(found.into_iter().map(|(entry, to)| (entry, Pointer::Relative(to))))
    };
    code.references.iter().filter_map(table).flatten().collect()
}
