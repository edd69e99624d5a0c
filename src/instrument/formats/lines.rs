//! Streams text line by line, so that every parser fails with a position.

use std::io::{BufRead, Read};

use crate::diagnostic::{Diagnostic, Result};

pub const MAX_LINE_BYTES: usize = 1 << 20;
pub const TOO_LONG: &str = "the line is longer than the limit of 1 MiB";

/// Why one line cannot be read. The reader adds the position.
pub type LineResult<T = ()> = std::result::Result<T, String>;

/// Calls `accept` with each line, without its ending or trailing spaces.
pub fn each_line(
    mut input: impl BufRead,
    mut accept: impl FnMut(&[u8]) -> LineResult,
) -> Result<()> {
    let mut number: u64 = 0;
    let mut deliver = |line: &[u8]| {
        number += 1;
        if line.len() > MAX_LINE_BYTES {
            return Err(located(number, line, TOO_LONG));
        }
        accept(line.trim_ascii_end()).map_err(|cause| located(number, line, &cause))
    };
    let unreadable = |error: std::io::Error| Diagnostic::new(format!("cannot read it: {error}"));
    let mut straddling = Vec::new();
    loop {
        let buffer = input.fill_buf().map_err(unreadable)?;
        if buffer.is_empty() {
            return Ok(());
        }
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', buffer) {
            deliver(&buffer[start..end])?;
            start = end + 1;
        }
        let partial = start < buffer.len();
        input.consume(start);
        if partial {
            straddling.clear();
            input
                .by_ref()
                .take(MAX_LINE_BYTES as u64 + 1)
                .read_until(b'\n', &mut straddling)
                .map_err(unreadable)?;
            deliver(straddling.strip_suffix(b"\n").unwrap_or(&straddling))?;
        }
    }
}

#[cold]
fn located(number: u64, line: &[u8], cause: &str) -> Diagnostic {
    let quote = String::from_utf8_lossy(&line[..line.len().min(200)]).trim_end().to_owned();
    Diagnostic::new(format!("line {number}: {cause}")).evidence([quote])
}
