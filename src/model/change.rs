//! The diff between the two sides, as far as an explanation needs it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::Sides;

#[derive(Clone, Debug, Default)]
pub struct Change {
    /// The path at which the sides were built, and the project's folder inside it.
    pub root: String,
    pub project: String,
    /// Every file that git knows on either side.
    pub known: BTreeSet<String>,
    /// Every changed file. One that is binary or very large has no hunks.
    pub hunks: BTreeMap<String, Vec<Hunk>>,
    /// Packages whose version a lock file moved.
    pub dependencies: Vec<MovedDependency>,
}

/// Lines count from 1. An empty range sits just before its start.
#[derive(Clone, Debug, PartialEq)]
pub struct Hunk {
    pub lines: Sides<Range<u32>>,
    /// The first of head's lines that is more than a comment, or where code was removed.
    /// `None` if only comments and spacing differ.
    pub first_code: Option<u32>,
    /// The lines without their comments.
    pub code: Sides<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MovedDependency {
    pub lock_file: String,
    pub name: String,
    pub versions: Sides<Option<String>>,
}

impl Change {
    /// The repository's own name for a path from debug information, if it is one of its files.
    pub fn own_file(&self, path: &str) -> Option<&str> {
        let known = |folder: &str, inner: &str| {
            let mut parts: Vec<&str> = Vec::new();
            for part in
                folder.split('/').chain(inner.split('/')).filter(|part| !["", "."].contains(part))
            {
                if part == ".." { parts.pop().map(drop)? } else { parts.push(part) }
            }
            self.known.get(&parts.join("/")).map(String::as_str)
        };
        match path.strip_prefix(&self.root) {
            Some(inner) => known("", inner),
            None if path.starts_with('/') => None,
            None => known(&self.project, path).or_else(|| known("", path)),
        }
    }

    /// Where one of base's lines is on head. An edited line keeps its place in its hunk.
    pub fn line_on_head(&self, file: &str, line: u32) -> u32 {
        let last_before = self
            .hunks
            .get(file)
            .and_then(|hunks| hunks.iter().rfind(|hunk| hunk.lines.base.start <= line));
        match last_before.map(|hunk| &hunk.lines) {
            None => line,
            Some(Sides { base, head }) if line < base.end => {
                (head.start + line - base.start).min(head.end.saturating_sub(1)).max(head.start)
            }
            Some(Sides { base, head }) => head.end + line - base.end,
        }
    }
}
