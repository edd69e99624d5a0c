//! Finds the project's own line behind an instruction.
//!
//! Callgrind gives the innermost inlined line, which in Rust and C++ is usually the standard
//! library's. The debug information has the whole chain.

use std::path::Path;

use rustc_hash::FxHashMap;

use crate::instrument::formats::callgrind::Origin;
use crate::instrument::formats::symbol;

pub struct Inlining<'a> {
    /// Where the side was when it ran, and where it is now.
    ran_at: &'a Path,
    is_at: &'a Path,
    is_own_source: &'a dyn Fn(&str) -> bool,
    loaders: FxHashMap<String, Option<addr2line::Loader>>,
}

impl<'a> Inlining<'a> {
    pub fn new(ran_at: &'a Path, is_at: &'a Path, is_own_source: &'a dyn Fn(&str) -> bool) -> Self {
        Self { ran_at, is_at, is_own_source, loaders: FxHashMap::default() }
    }

    pub fn origin(&mut self, object: &str, address: u64) -> Option<Origin> {
        if !self.loaders.contains_key(object) {
            let own = Path::new(object).strip_prefix(self.ran_at).ok();
            self.loaders.insert(
                object.to_owned(),
                own.and_then(|inner| addr2line::Loader::new(self.is_at.join(inner)).ok()),
            );
        }
        let mut frames = self.loaders.get(object)?.as_ref()?.find_frames(address).ok()?;
        while let Some(frame) = frames.next().ok()? {
            let place = frame.location.and_then(|location| location.file.zip(location.line));
            if let Some((file, line)) =
                place.filter(|&(file, line)| line > 0 && (self.is_own_source)(file))
            {
                let function =
                    frame.function.and_then(|name| Some(symbol::readable(&name.raw_name().ok()?)));
                return Some(Origin { file: file.to_owned(), line, function });
            }
        }
        None
    }
}
