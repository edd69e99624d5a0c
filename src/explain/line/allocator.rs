//! Knows an allocator's functions by their names.

use crate::explain::functions::last_segment;

const ALLOCATE: [&str; 6] = ["malloc", "calloc", "realloc", "memalign", "aligned_alloc", "mallocx"];

/// Allocators put a prefix on these names, as in `mi_malloc`.
pub fn is_named(name: &str, names: &[&str]) -> bool {
    let name = last_segment(name);
    names
        .iter()
        .any(|it| name.strip_suffix(it).is_some_and(|it| it.is_empty() || it.ends_with('_')))
}

pub fn is_allocation(name: &str) -> bool {
    is_named(name, &ALLOCATE)
}

pub fn is_free(name: &str) -> bool {
    !name.contains("::") && is_named(name, &["free", "sdallocx"])
}
