//! Characters that come with pasted text, and that the eye takes for plain ones or misses.

/// Names the first in `text`, and says what to do about it. It goes on from a sentence's subject.
pub fn advice(text: &str) -> Option<String> {
    text.chars().find_map(|character| {
        let (name, remedy) = describe(character)?;
        Some(format!("holds {name} (U+{:04X}); {remedy}", u32::from(character)))
    })
}

fn describe(character: char) -> Option<(&'static str, &'static str)> {
    const SPACE: &str = "type a plain space in its place";
    const DELETE: &str = "delete it";
    Some(match character {
        '\t' | '\n' | ' '..='~' => return None,
        '\u{a0}' | '\u{2007}' | '\u{202f}' => ("a no-break space", SPACE),
        '\r' | '\u{85}' | '\u{2028}' | '\u{2029}' => {
            ("an unusual line break", "type a plain one in its place")
        }
        _ if character.is_control() => ("a control character", DELETE),
        _ if character.is_whitespace() => ("a typographic space", SPACE),
        '\u{200b}'..='\u{200d}' | '\u{2060}'..='\u{2064}' => ("a zero-width character", DELETE),
        '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
            ("an invisible mark of writing direction", DELETE)
        }
        '\u{ad}' => ("a soft hyphen", DELETE),
        '\u{feff}' => ("a byte-order mark", DELETE),
        '\u{201c}'..='\u{201f}' | '\u{2033}' | '\u{ab}' | '\u{bb}' => {
            ("a curly quote", "type `\"` in its place")
        }
        '\u{2018}'..='\u{201b}' | '\u{2032}' | '\u{b4}' => {
            ("a curly quote", "type `'` in its place")
        }
        '\u{2010}'..='\u{2015}' | '\u{2212}' => {
            ("a typographic dash", "type `-` or `--` in its place")
        }
        '\u{ff01}'..='\u{ff5e}' => ("a full-width character", "type the plain one in its place"),
        _ => return None,
    })
}
