//! Counts the tokens of a generated JSON document.

/// The length of the string literal that `text` starts with.
#[inline(never)]
fn scan_string(text: &[u8]) -> usize {
    let mut at = 1;
    while text[at] != b'"' {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    at + 1
}

#[inline(never)]
fn scan_number(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_digit() || **byte == b'.').count()
}

fn count_tokens(mut text: &[u8]) -> usize {
    let mut tokens = 0;
    while let Some(&first) = text.first() {
        let length = match first {
            b'"' => scan_string(text),
            b'0'..=b'9' => scan_number(text),
            _ => 1,
        };
        tokens += usize::from(!first.is_ascii_whitespace());
        text = &text[length..];
    }
    tokens
}

fn main() {
    let record = r#"{"name": "a \"quoted\" title of some length", "price": 1234.56}, "#;
    println!("{}", count_tokens(std::hint::black_box(record.repeat(40_000).as_bytes())));
}
