//! An edited function of compiled code, which may or may not have run.

use crate::model::source::Definition;

/// A function in one of head's files.
pub struct Candidate<'a> {
    pub file: &'a str,
    pub definition: Definition,
}
