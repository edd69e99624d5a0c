//! What the filters select.

use crate::diagnostic::{Diagnostic, Result, nearest, quoted};
use crate::model::glob_matches;

/// A whole name selects just that benchmark; anything else is a glob or a part of a name.
pub struct Selection<'a> {
    filters: Vec<(&'a str, bool)>,
}

impl<'a> Selection<'a> {
    pub fn new(filters: &'a [String], names: &[&str]) -> Self {
        let describe = |filter: &'a String| (filter.as_str(), names.contains(&filter.as_str()));
        Self { filters: filters.iter().map(describe).collect() }
    }

    /// Each filter must match something: a misspelt one would quietly gate less.
    pub fn checked(filters: &'a [String], names: &[&str], allow_empty: bool) -> Result<Self> {
        if names.is_empty() && filters.is_empty() && !allow_empty {
            return Err(Diagnostic::new("there is no benchmark to run")
                .help("add a `[[bench]]` table with a `name` and a `command`, or a `[[suite]]`; `perfgate init` starts one"));
        }
        let selection = Self::new(filters, names);
        let is_idle =
            |&&filter: &&(&str, bool)| !names.iter().any(|name| Self::matches(filter, name));
        let Some((filter, _)) = selection.filters.iter().find(is_idle) else {
            return Ok(selection);
        };
        let help = match quoted(nearest(filter, names.iter().copied(), 5)) {
            near if near.is_empty() => "`perfgate check --list` shows the names".into(),
            near => format!("the nearest names are {near}"),
        };
        Err(Diagnostic::new(format!("no benchmark matches `{filter}`")).help(help))
    }

    fn matches((filter, is_whole): (&str, bool), name: &str) -> bool {
        if is_whole { name == filter } else { name.contains(filter) || glob_matches(filter, name) }
    }

    pub fn includes(&self, name: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|&filter| Self::matches(filter, name))
    }
}

/// The filters, where they say which packages, suites and targets need not be built.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Narrowing(Vec<String>);

impl Narrowing {
    /// Each filter must be one of the `names`, or start with one of the `roots` and a slash.
    pub fn new(filters: &[String], roots: &[String], names: &[String]) -> Self {
        let is_anchored = |filter: &String| {
            names.contains(filter)
                || roots.iter().any(|root| filter.starts_with(&format!("{root}/")))
        };
        Self(if filters.iter().all(is_anchored) { filters.to_vec() } else { Vec::new() })
    }

    pub fn is_whole(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a benchmark whose name starts with `stem` and a slash may be selected.
    pub fn may_select(&self, stem: &str) -> bool {
        let stem = format!("{stem}/");
        let overlaps = |filter: &String| {
            let literal = filter.split(['*', '?']).next().unwrap_or_default();
            literal.starts_with(&stem) || stem.starts_with(literal)
        };
        self.is_whole() || self.0.iter().any(overlaps)
    }
}
