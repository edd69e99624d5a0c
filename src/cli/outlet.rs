//! The one way out for what we print, write or post. It loses its secrets here.

use std::borrow::Cow;
use std::io::Write;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::diagnostic::{Context, Result};
use crate::report::terminal;
use crate::sys::{files, secrets};

/// For data that is about to be rendered. That escapes text and cuts it short, after which a token
/// would not be recognised.
pub fn masked<T: Clone + Serialize + DeserializeOwned>(data: &T) -> Cow<'_, T> {
    secrets::redact_all(data).map_or(Cow::Borrowed(data), Cow::Owned)
}

/// For a comment, or for commands to a CI runner.
pub fn text(text: &str) -> String {
    secrets::redact(text)
}

/// For a terminal or a log, where it must not pass for a command.
pub fn for_log(text: &str) -> String {
    terminal::disarm(&secrets::redact_output(text))
}

pub fn write(path: &Path, text: &str) -> Result<()> {
    files::write(path, secrets::redact_output(text))
}

pub fn append(path: &Path, text: &str) -> Result<()> {
    let file = std::fs::File::options().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(secrets::redact(text).as_bytes())).cannot("write", path)
}
