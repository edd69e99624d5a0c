//! Turns bytes into text, without the byte order mark that some editors put first.

use std::borrow::Cow;
use std::io::Read;

/// From UTF-8. What is not valid is replaced.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode_with_bom_removal(bytes).0
}

/// Gives UTF-8 for UTF-16 that has its mark, and any other bytes as they are.
pub fn reader<R: Read>(bytes: R) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_leading_mark_is_dropped() {
        assert_eq!(decode("\u{feff}a\u{feff}".as_bytes()), "a\u{feff}");
        assert_eq!(decode(b"\xff\xfea"), "\u{fffd}\u{fffd}a");
    }
}
