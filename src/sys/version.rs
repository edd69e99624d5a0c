//! The oldest versions of other people's tools that work.

use crate::diagnostic::{Diagnostic, Result};

/// `told` is what the tool says of its version. One that names no number passes.
pub fn ensure(tool: &str, told: &str, (major, minor): (u32, u32)) -> Result<()> {
    match first_in(told) {
        Some(found) if found < (major, minor) => Err(Diagnostic::new(format!(
            "{tool} {}.{} is too old: perfgate needs {major}.{minor} or later",
            found.0, found.1
        ))),
        _ => Ok(()),
    }
}

fn first_in(text: &str) -> Option<(u32, u32)> {
    text.split_whitespace().find_map(|word| {
        let mut numbers = word.split(['.', '-']).map(|number| number.parse().ok());
        Some((numbers.next()??, numbers.next()??))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_compared_as_numbers() {
        for told in ["cargo 1.77.0 (3fe68eabf 2024-02-29)", "cargo 1.100.0-nightly", "a wrapper"] {
            assert!(ensure("Cargo", told, (1, 77)).is_ok(), "{told}");
        }
        let old = ensure("git", "git version 2.9.5 (Vendor-1)", (2, 30)).unwrap_err();
        assert_eq!(old.message, "git 2.9 is too old: perfgate needs 2.30 or later");
    }
}
