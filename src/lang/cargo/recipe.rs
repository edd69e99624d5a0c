//! The changes that make a copy of a crate call the driver.

pub const SHIM: &str = include_str!("shim.rs");
pub const SHIM_MODULE: (&str, &str) = ("perfgate_shim", SHIM);

/// How one crate's copy differs from it.
pub struct Recipe {
    pub edits: Vec<&'static Edit>,
    /// Those that are added, by name.
    pub modules: Vec<(&'static str, String)>,
    /// What stands before each one's name in the crate's root.
    pub declaration: &'static str,
}

/// In a replacement, `@` is the text that was found and `SHIM` is the added module.
pub struct Edit {
    pub find: &'static str,
    pub replace: &'static str,
    pub is_needed: bool,
}

pub const fn needed(find: &'static str, replace: &'static str) -> Edit {
    Edit { find, replace, is_needed: true }
}

pub const fn optional(find: &'static str, replace: &'static str) -> Edit {
    Edit { find, replace, is_needed: false }
}
