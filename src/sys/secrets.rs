//! Keeps tokens out of builds, benchmarks, logs and reports.

use std::ffi::OsStr;
use std::sync::LazyLock;

use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::model::text::string_literal;

const SECRET_WORDS: [&str; 10] = [
    "TOKEN",
    "SECRET",
    "SECRETS",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "CREDENTIALS",
    "APIKEY",
    "JWT",
    "PAT",
];
const SECRET_PHRASES: [&str; 5] =
    ["API_KEY", "ACCESS_KEY", "PRIVATE_KEY", "AUTHTOKEN", "AUTH_CONFIG"];
/// Shorter values, such as `true`, would match innocent text.
const SHORTEST_SECRET: usize = 8;
/// A longer run of letters is no ordinary word.
const LONGEST_WORD: usize = 14;

static VALUES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let secrets = std::env::vars_os().filter(|(name, _)| is_secret_name(&name.to_string_lossy()));
    secrets
        .filter_map(|(_, value)| value.into_string().ok())
        .filter(|value| value.len() >= SHORTEST_SECRET)
        .collect()
});

pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    name.split(['_', '-']).any(|word| SECRET_WORDS.contains(&word))
        || SECRET_PHRASES.iter().any(|phrase| name.contains(phrase))
}

/// A token by its name, or a variable that carries one inside its value.
pub fn is_secret(name: &OsStr, value: &OsStr) -> bool {
    let value = value.to_string_lossy();
    is_secret_name(&name.to_string_lossy()) || VALUES.iter().any(|secret| carries(&value, secret))
}

/// A password such as `postgres` also turns up by chance, in a search path or among flags.
fn carries(value: &str, secret: &str) -> bool {
    let is_word = secret.len() <= LONGEST_WORD && secret.chars().all(|c| c.is_ascii_lowercase());
    value.match_indices(secret).any(|(start, _)| {
        let (before, after) = (&value[..start], &value[start + secret.len()..]);
        let name = before.strip_suffix('=').and_then(|key| key.rsplit([' ', ';', '&', '?']).next());
        let is_credential =
            value == secret || after.starts_with('@') || name.is_some_and(is_secret_name);
        is_credential || !(is_word || is_in_path(before, secret, after))
    })
}

/// Whether the text between `before` and `after` is part of the name of a file or folder that exists.
fn is_in_path(before: &str, text: &str, after: &str) -> bool {
    let lead = before.rsplit([':', ' ']).next().unwrap_or_default();
    let rest = after.split([':', ' ', '/']).next().unwrap_or_default();
    let word = format!("{lead}{text}{rest}");
    word.find('/').is_some_and(|start| std::path::Path::new(&word[start..]).exists())
}

/// Masks the environment's tokens, and any credentials inside a URL.
pub fn redact(text: &str) -> String {
    let masked = VALUES.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"));
    replace_url_credentials(&masked, "***@")
}

/// `data` with every string in it masked, or `None` if none needs that.
pub fn redact_all<T: Serialize + DeserializeOwned>(data: &T) -> Option<T> {
    let mut search = Search(false);
    serde_json::to_writer(&mut search, data).ok()?;
    let plain = search.0.then(|| serde_json::to_string(data))?.ok()?;
    serde_json::from_str(&Some(redact_values(&plain)).filter(|masked| *masked != plain)?).ok()
}

/// Notes whether JSON may need masking, without holding it. A string arrives whole, but for escapes.
struct Search(bool);

impl std::io::Write for Search {
    fn write(&mut self, piece: &[u8]) -> std::io::Result<usize> {
        let starts_here = |secret: &String| {
            let start =
                secret.split(|c| c < ' ' || c == '"' || c == '\\').next().unwrap_or_default();
            piece.len() >= start.len() && memchr::memmem::find(piece, start.as_bytes()).is_some()
        };
        self.0 = self.0
            || VALUES.iter().any(starts_here)
            || (piece.contains(&b'@') && piece.contains(&b'/'));
        Ok(piece.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// For a whole output of ours. JSON keeps its field names, even if a password is one of them.
pub fn redact_output(text: &str) -> String {
    let masked = redact(text);
    if masked != text && serde_json::from_str::<IgnoredAny>(text).is_ok() {
        redact_values(text)
    } else {
        masked
    }
}

fn redact_values(json: &str) -> String {
    let (mut rest, mut masked) = (json, String::new());
    while let Some(start) = rest.find('"') {
        let mut strings = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<String>();
        let Some(Ok(text)) = strings.next() else { break };
        let end = start + strings.byte_offset();
        let is_name = rest[end..].trim_start().starts_with(':');
        masked += &rest[..start];
        masked += &string_literal(&if is_name { text } else { redact(&text) });
        rest = &rest[end..];
    }
    masked + &redact(rest)
}

pub fn without_url_credentials(url: &str) -> String {
    if url.starts_with("http") { replace_url_credentials(url, "") } else { url.to_owned() }
}

fn replace_url_credentials(text: &str, replacement: &str) -> String {
    let mut pieces = text.split("://");
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        // This also runs on finished reports, whose quotes, tags and fences it must never swallow.
        let authority = piece
            .split(|c: char| "/\"'`<>|\\".contains(c) || c.is_whitespace())
            .next()
            .unwrap_or_default();
        result.push_str("://");
        match authority.rfind('@') {
            Some(at) => result.extend([replacement, &piece[at + 1..]]),
            None => result.push_str(piece),
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_are_known_by_whole_words() {
        assert!(
            [
                "GITHUB_TOKEN",
                "INPUT_GITHUB-TOKEN",
                "AWS_SECRET_ACCESS_KEY",
                "npm_config__authToken"
            ]
            .map(is_secret_name)
                == [true; 4]
        );
        assert!(["TOKENIZERS_PARALLELISM", "PATH", "CFLAGS"].map(is_secret_name) == [false; 3]);
    }

    #[test]
    fn an_ordinary_word_is_carried_only_where_a_password_goes() {
        for value in ["postgres", "pg://app:postgres@db/x", "host=db password=postgres"] {
            assert!(carries(value, "postgres"), "{value}");
        }
        for value in ["/opt/postgres/bin:/bin", "-I/usr/include/postgresql", "tls,postgres"] {
            assert!(!carries(value, "postgres"), "{value}");
        }
        assert!(carries("Bearer s3cr3t-t0ken", "s3cr3t-t0ken"));
        assert!(carries("https://host/s3cr3t-t0ken/simple", "s3cr3t-t0ken"));
        assert!(!carries("/bin:/proc/self/status", "self/status"));
    }

    #[test]
    fn credentials_in_urls_are_masked() {
        assert_eq!(redact("at https://x:p@ss@host/a@b failed"), "at https://***@host/a@b failed");
        for markup in ["<td title=\"a://\">b@c", "`a://`b@c", "a://<br>b@c"] {
            assert_eq!(redact(markup), markup);
        }
    }
}
