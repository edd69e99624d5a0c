//! Text made safe for another language.

/// In quotes, as JSON, TOML and YAML all read it.
pub fn string_literal(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// For a URL. Letters, digits and the bytes in `kept` stay as they are.
pub fn percent_encoded(text: &str, kept: &[u8]) -> String {
    let encode = |byte: u8| {
        if byte.is_ascii_alphanumeric() || kept.contains(&byte) {
            char::from(byte).to_string()
        } else {
            format!("%{byte:02X}")
        }
    };
    text.bytes().map(encode).collect()
}
