//! Which functions and objects of two builds may stand for each other.

use rustc_hash::FxHashMap;

use super::image::Role;
use super::program::Program;

/// An address in the program that gets the breakpoints, and one in the other.
pub type Pair = (u64, u64);

pub struct Twins<'a> {
    pub own: &'a Program<'a>,
    pub other: &'a Program<'a>,
    /// In both directions.
    claimed: [FxHashMap<u64, u64>; 2],
}

impl<'a> Twins<'a> {
    pub fn of(own: &'a Program<'a>, other: &'a Program<'a>) -> Self {
        Self { own, other, claimed: Default::default() }
    }

    /// The functions that have one name, which nothing else has.
    pub fn namesakes(&self) -> Vec<Pair> {
        let pair =
            |(name, address): (&&[u8], &Option<u64>)| address.zip(*self.other.addresses.get(name)?);
        let is_code = |&(own, other): &Pair| {
            [self.own.image.role(own), self.other.image.role(other)] == [Some(Role::Code); 2]
        };
        let mut pairs = Vec::from_iter(self.own.addresses.iter().filter_map(pair).filter(is_code));
        pairs.sort_unstable();
        pairs
    }

    /// They share a name, or neither has a namesake elsewhere in the other build.
    pub fn may_be(&self, (own, other): Pair) -> bool {
        let (names, others) = (self.own.names_at(own), self.other.names_at(other));
        let is_new = |names: &[&[u8]], program: &Program<'_>| {
            !names.iter().any(|name| program.addresses.contains_key(name))
        };
        names.iter().any(|name| others.contains(name))
            || (is_new(names, self.other) && is_new(others, self.own))
    }

    /// For what a program can tell apart by its address, or write to. Each then has only one twin.
    pub fn claim(&mut self, (own, other): Pair) -> bool {
        let is_free = self.may_be((own, other))
            && self.claimed[0].get(&own).is_none_or(|&it| it == other)
            && self.claimed[1].get(&other).is_none_or(|&it| it == own);
        if is_free {
            self.claimed[0].insert(own, other);
            self.claimed[1].insert(other, own);
        }
        is_free
    }
}
