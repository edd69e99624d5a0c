//! Where a program gets its breakpoints, and what each of them tells.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::program::Program;
use super::routes::{self, Routes};
use super::walk;
use crate::sys::trace::BREAKPOINT;

pub struct Wiring {
    /// The program's code with the breakpoints in it, and that code's offset in its file.
    pub code: Vec<u8>,
    pub offset: u64,
    /// The loader gives both programs the same libraries, constructors, exports and thread-locals.
    pub starts_alike: bool,
    /// About how many more instructions the loader spends on this one.
    pub extra_loading: f64,
    /// That of the first byte of `code`.
    pub address: u64,
    wires: BTreeMap<u64, Wire>,
    routes: Routes,
}

struct Wire {
    /// Of its straight stretch of code.
    end: u64,
    is_doubted: bool,
}

impl Wiring {
    /// `None` unless both are x86-64 programs or libraries that can be read.
    pub fn of(own: &[u8], other: &[u8]) -> Option<Self> {
        let (own, other) = std::thread::scope(|scope| {
            let other = scope.spawn(|| Program::read(other));
            Program::read(own).zip(other.join().ok()?)
        })?;
        let comparison = walk::compare(&own, &other);
        let blocks = routes::blocks(&own, &comparison);
        let routes = Routes::among(&own, &blocks);
        let text = &own.image.text;
        let (mut code, mut wires) = (text.bytes.to_vec(), BTreeMap::new());
        for block in &blocks {
            let (Range { start, end }, is_doubted) =
                (block.range.clone(), block.is_doubted || block.unwinds);
            let is_wanted = is_doubted || routes.has(start) || own.code.is_entry(start);
            let first = &mut code[(start - text.address) as usize];
            if is_wanted && std::mem::replace(first, BREAKPOINT) != BREAKPOINT {
                wires.insert(start, Wire { end, is_doubted });
            }
        }
        Some(Self {
            code,
            offset: text.offset,
            starts_alike: comparison.starts_alike,
            extra_loading: own.image.loading_cost() - other.image.loading_cost(),
            address: text.address,
            wires,
            routes,
        })
    }

    /// For a breakpoint at this offset in the file.
    pub fn address_of(&self, offset: u64) -> u64 {
        offset - self.offset + self.address
    }

    pub fn is_doubted(&self, address: u64) -> bool {
        self.wires.get(&address).is_some_and(|it| it.is_doubted)
    }

    /// The ways to doubted code that a run passed by after meeting these breakpoints.
    pub fn turnings(&self, met: &BTreeSet<u64>) -> BTreeSet<u64> {
        self.routes.turnings(met)
    }

    /// The stretches of code that have a breakpoint, other than those that were `met`.
    pub fn unmet<'a>(&'a self, met: &'a BTreeSet<u64>) -> impl Iterator<Item = Range<u64>> + 'a {
        self.wires.iter().filter(|(start, _)| !met.contains(start)).map(|(&at, it)| at..it.end)
    }
}
