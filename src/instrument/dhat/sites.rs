//! Reads where a run allocated, from DHAT's format.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::diagnostic::{Context, Result};
use crate::instrument::formats::symbol;
use crate::model::{Position, ProfileBuilder, function_matches};
use crate::sys::files;

/// The library that reports allocations, and its function for those that are outside the region.
pub const LIBRARY: &str = "allocations.so";
const OUTSIDE: &str = "perfgate_outside";

#[derive(Deserialize, Serialize)]
pub struct Sites {
    #[serde(rename = "pps")]
    sites: Vec<Site>,
    #[serde(rename = "ftbl")]
    frames: Vec<String>,
}

#[derive(Deserialize, Serialize)]
struct Site {
    #[serde(rename = "tb")]
    bytes: i64,
    #[serde(rename = "tbk")]
    blocks: i64,
    /// Innermost first.
    #[serde(rename = "fs")]
    frames: Vec<usize>,
}

struct Frame<'a> {
    name: String,
    /// A source file, or else the object.
    path: &'a str,
    line: Option<u32>,
}

impl Sites {
    pub fn read(path: &Path) -> Result<Self> {
        let file = BufReader::new(File::open(path).cannot("read", path)?);
        serde_json::from_reader(file).context("the profile of its allocations is damaged")
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        files::write(path, serde_json::to_vec(self).cannot("write", path)?)
    }

    pub fn is_empty(&self) -> bool {
        self.sites.is_empty()
    }

    /// Whether Rust code in `program` was ever seen to allocate, in the region or outside it.
    pub fn shows_rust_in(&self, program: &Path) -> bool {
        let frames = Vec::from_iter(self.frames.iter().map(|it| Frame::of(it)));
        let is_rust = |it: &Frame<'_>| it.path.ends_with(".rs") || Path::new(it.path) == program;
        self.sites.iter().any(|site| site.stack(&frames).first().is_some_and(|it| is_rust(it)))
    }

    /// Keeps only those in the region, and under a function that `pattern` matches.
    pub fn confine(&mut self, pattern: Option<&str>) {
        let frames = Vec::from_iter(self.frames.iter().map(|it| Frame::of(it)));
        self.sites.retain(|site| {
            let mut stack = site.frames.iter().filter_map(|&it| frames.get(it));
            !stack.clone().any(|it| [OUTSIDE, "perfgate_start"].contains(&&*it.name))
                && pattern.is_none_or(|pattern| stack.any(|it| function_matches(pattern, &it.name)))
        });
    }

    /// Charges each to the function and the line that asked for it.
    pub fn add_to(&self, builder: &mut ProfileBuilder) {
        let frames = Vec::from_iter(self.frames.iter().map(|it| Frame::of(it)));
        for site in &self.sites {
            let stack = site.stack(&frames);
            let asking = stack.iter().position(|it| !it.is_allocator()).unwrap_or(0);
            let place = |frame: &&Frame<'_>| {
                let function = builder.function(&frame.name);
                let position =
                    frame.line.map(|line| Position { file: builder.file(frame.path), line });
                builder.locate(function, None, position.map(|it| it.file));
                (function, position)
            };
            let mut placed = Vec::from_iter(stack[asking..].iter().rev().map(place));
            if placed.is_empty() {
                placed.push((builder.function(&symbol::unnamed(None)), None));
            }
            builder.add_located_stack(&placed, &[site.blocks, site.bytes]);
        }
    }
}

impl Site {
    /// From the caller of the allocator outwards.
    fn stack<'a>(&self, frames: &'a [Frame<'a>]) -> Vec<&'a Frame<'a>> {
        let all = self.frames.iter().filter_map(|&it| frames.get(it));
        all.filter(|it| !it.path.ends_with(LIBRARY)).collect()
    }
}

impl<'a> Frame<'a> {
    /// `0x4005F3: name (/src/file.c:12)` or `0x4005F3: name (in /lib/object.so)`.
    fn of(frame: &'a str) -> Self {
        let text = frame.split_once(": ").map_or(frame, |(_, text)| text);
        let split = |mark: &str| text.strip_suffix(')')?.rsplit_once(mark);
        let (name, path, line) = match (split(" (in "), split(" (")) {
            (Some((name, object)), _) => (name, object, None),
            (None, Some((name, place))) => {
                let (path, line) = place.rsplit_once(':').unwrap_or((place, ""));
                (name, path, line.parse().ok())
            }
            (None, None) => (text, "", None),
        };
        let name = match symbol::is_nameless(name) {
            true => symbol::unnamed(Some(path).filter(|it| !it.is_empty() && line.is_none())),
            false => symbol::readable(name),
        };
        Self { name, path, line }
    }

    /// One of the layers between a request for memory and the allocator.
    fn is_allocator(&self) -> bool {
        const NAMES: [&str; 14] = [
            "alloc::",
            "core::",
            "std::",
            "hashbrown::",
            "__rust",
            "__rdl",
            "__gnu_cxx::",
            "operator new",
            "strdup",
            "strndup",
            "reallocarray",
            "_PyMem_",
            "PyMem_",
            "runtime.",
        ];
        // Inlined frames have bare names, so their files tell.
        const FOLDERS: [&str; 6] =
            ["/rustc/", "/rust/deps/", "/rustlib/", "/include/c++/", "malloc-", "mallocator-"];
        let path = self.name.trim_start_matches('<');
        NAMES.iter().any(|prefix| path.starts_with(prefix))
            || self.name.contains(" as alloc::")
            || self.name.contains("GlobalAlloc>")
            || (self.line.is_some() && FOLDERS.iter().any(|it| self.path.contains(it)))
    }
}
