//! Text made safe for another language.

/// In quotes, as JSON, TOML and YAML all read it.
pub fn string_literal(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
