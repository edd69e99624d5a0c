//! What a program's debug information says of its addresses.

use std::ops::Range;
use std::path::Path;

pub struct DebugInfo(addr2line::Loader);

pub struct Frame<'a> {
    /// As the linker spells it.
    pub function: Option<String>,
    pub file: &'a str,
    pub line: u32,
    pub is_inlined: bool,
}

impl DebugInfo {
    pub fn of(program: &Path) -> Option<Self> {
        addr2line::Loader::new(program).ok().map(Self)
    }

    /// The functions that one instruction is written in, outermost first.
    pub fn frames(&self, address: u64) -> Vec<Frame<'_>> {
        let Ok(mut found) = self.0.find_frames(address) else { return Vec::new() };
        let mut frames = Vec::from_iter(std::iter::from_fn(|| found.next().ok()?));
        frames.reverse();
        let located = frames.into_iter().enumerate().filter_map(|(depth, frame)| {
            let location = frame.location?;
            Some(Frame {
                function: frame.function.and_then(|name| Some(name.raw_name().ok()?.into_owned())),
                file: location.file?,
                line: location.line.unwrap_or(0),
                is_inlined: depth > 0,
            })
        });
        located.collect()
    }

    /// Each stretch of code among `addresses`: where it is, and its innermost file and line.
    pub fn rows(&self, addresses: Range<u64>) -> impl Iterator<Item = (Range<u64>, &str, u32)> {
        let rows = self.0.find_location_range(addresses.start, addresses.end).into_iter().flatten();
        rows.filter_map(|(address, length, place)| {
            Some((address..address + length, place.file?, place.line?))
        })
    }
}
