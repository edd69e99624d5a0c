//! Which functions a run entered.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::outline::Outline;
use crate::model::Language;

/// A language of which a run cannot tell is left out.
pub type Noted = BTreeMap<Language, Coverage>;

#[derive(Clone, Default)]
pub struct Coverage {
    /// Every source that was loaded, by itself or as a part of something that maps back to it.
    pub files: BTreeMap<PathBuf, Covered>,
    /// How often each source was opened in order to be loaded.
    pub loads: BTreeMap<PathBuf, usize>,
    /// Those that took part.
    pub interpreters: usize,
    /// For one that watches only the threads that it starts itself, how many it did.
    pub watched_threads: Option<usize>,
}

#[derive(Clone, Default)]
pub struct Covered {
    pub ran: BTreeSet<Place>,
    /// For a runtime that lists what did not run. A bundler may have left out other functions.
    pub unrun: Option<BTreeSet<Place>>,
    /// What ran under its name was not its text, and has no map.
    pub is_unclear: bool,
    /// Their code was looked at, as a compiler does that runs it in another form.
    pub inspected: BTreeSet<Place>,
    /// Likewise, for a runtime that does not say of which function.
    pub is_quoted: bool,
}

/// Where a runtime says that a function is.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Named { line: u32, name: String },
    At { line: u32, column: u32 },
}

impl Coverage {
    pub fn add(&mut self, file: PathBuf, more: Covered) {
        let known = self.files.entry(file).or_default();
        known.ran.extend(more.ran);
        known.inspected.extend(more.inspected);
        known.is_unclear |= more.is_unclear;
        known.is_quoted |= more.is_quoted;
        if let Some(unrun) = more.unrun {
            known.unrun.get_or_insert_default().extend(unrun);
        }
    }
}

impl Covered {
    /// Whether each of the outline's functions ran, where that can be told.
    pub fn by_function(&self, outline: &Outline) -> Vec<Option<bool>> {
        let functions = |places: &BTreeSet<Place>| -> BTreeSet<usize> {
            let find = |place: &Place| match place {
                Place::Named { line, name } => outline.named_at(*line, name),
                Place::At { line, column } => outline.at_column(*line, *column),
            };
            places.iter().filter_map(find).collect()
        };
        let around =
            |index: usize| std::iter::successors(Some(index), |&it| outline.functions[it].parent);
        let ran: BTreeSet<usize> = functions(&self.ran).into_iter().flat_map(around).collect();
        let unrun = self.unrun.as_ref().map(|places| &functions(places) - &ran);
        let is_unrun =
            |index| unrun.as_ref().is_none_or(|unrun| around(index).any(|it| unrun.contains(&it)));
        let tell = |index| match ran.contains(&index) {
            true => Some(true),
            false => (!self.is_unclear && is_unrun(index)).then_some(false),
        };
        (0..outline.functions.len()).map(tell).collect()
    }
}
