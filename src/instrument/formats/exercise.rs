//! What the property tests and the fuzzers both ask of a parser.

use super::{Format, callgrind};
use crate::model::{Profile, ProfileBuilder};

/// Each format, with the name of its seed file.
pub const FORMATS: [(&str, Format); 5] = [
    ("callgrind", Format::Callgrind),
    ("summary", Format::CachegrindSummary),
    ("perf-script", Format::PerfScript),
    ("gprof", Format::Gprof),
    ("folded", Format::Folded),
];

/// Any input gives an error or a profile that holds together, and never a panic.
pub fn exercise(format: Format, bytes: &[u8]) {
    Format::detect(&String::from_utf8_lossy(bytes)).ok();
    let input = || std::io::BufReader::with_capacity(64, bytes);
    format.parse(input()).iter().for_each(assert_whole);
    // A run's own files are also read with their lines.
    let mut builder = ProfileBuilder::default();
    if format == Format::Callgrind && callgrind::parse_into(input(), &mut builder, None).is_ok() {
        assert_whole(&builder.finish());
    }
}

fn assert_whole(profile: &Profile) {
    let (width, count) = (profile.events.len(), profile.functions.len());
    assert!(profile.functions.iter().all(|function| function.costs.len() == width));
    assert!(profile.calls.iter().all(|call| call.costs.len() == width
        && call.site.caller < count
        && call.site.callee < count));
    assert!(
        profile
            .lines
            .iter()
            .all(|line| line.costs.len() == width && line.position.file < profile.files.len())
    );
    assert!(
        profile
            .stacks
            .iter()
            .all(|stack| stack.costs.len() == width
                && stack.frames.iter().all(|&frame| frame < count))
    );
}
