//! What a pass does not cover.
