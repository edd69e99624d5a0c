//! The code that an explanation may quote.

use crate::model::{Change, EditedCode};

/// The sources behind a comparison. `read` gives a file's text on head.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub change: &'a Change,
    pub read: &'a dyn Fn(&str) -> Option<String>,
    pub read_base: &'a dyn Fn(&str) -> Option<String>,
    /// What ran of the edited code, in any benchmark.
    pub edits: &'a [EditedCode],
}
