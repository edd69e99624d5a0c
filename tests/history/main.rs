//! `record`, `history`, the anchor and `bisect`, against real git and Valgrind.

#[path = "../support/mod.rs"]
mod support;

mod project;
mod synthetic;

mod action;
mod bisect;
mod drift;
mod figures;
mod page;
mod record;
mod store;
mod view;
