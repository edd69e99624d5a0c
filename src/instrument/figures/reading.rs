//! What the readers share.

use crate::diagnostic::{Diagnostic, Result};

/// Of one run.
pub const MOST_FIGURES: usize = 1000;

pub fn number(text: &str) -> Result<f64> {
    let start = || String::from_iter(text.chars().take(40));
    text.trim().parse().map_err(|_| Diagnostic::new(format!("`{}` is not a number", start())))
}
