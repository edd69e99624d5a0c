//! Stored results over time.
