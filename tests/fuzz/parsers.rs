//! A libFuzzer target for each profile format; `tests/fuzz/run` builds and runs them. The parsers
//! are compiled in here, because they are not public.
#![cfg_attr(fuzzing, no_main)]
#![allow(dead_code, unused_imports, reason = "only the parsers are used")]

#[cfg(fuzzing)]
#[path = "../../src/diagnostic.rs"]
mod diagnostic;
#[cfg(fuzzing)]
#[path = "../../src/instrument/formats/mod.rs"]
mod formats;
#[cfg(fuzzing)]
#[path = "../../src/model/mod.rs"]
mod model;
#[cfg(fuzzing)]
#[path = "../../src/stats/mod.rs"]
mod stats;

#[cfg(fuzzing)]
#[unsafe(export_name = "LLVMFuzzerTestOneInput")]
unsafe extern "C" fn fuzz(data: *const u8, length: usize) -> i32 {
    use formats::Format;
    use formats::exercise::{FORMATS, exercise};
    static CHOSEN: std::sync::LazyLock<Format> = std::sync::LazyLock::new(|| {
        FORMATS.iter().find(|(name, _)| std::env::var("FORMAT").unwrap() == *name).unwrap().1
    });
    // SAFETY: libFuzzer passes a buffer of that length.
    exercise(*CHOSEN, unsafe { std::slice::from_raw_parts(data, length) });
    0
}

#[cfg(not(fuzzing))]
fn main() {
    eprintln!("use tests/fuzz/run");
}
