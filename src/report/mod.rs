//! Every output, made from a [`crate::model::Report`] alone.
//!
//! A report may come from a fork, so every string in it is treated as hostile text.

pub mod annotations;
mod bisection;
mod brief;
mod causes;
mod columns;
mod detail;
mod digest;
pub mod document;
mod drift;
mod drift_figures;
mod groups;
pub mod history;
pub mod html;
pub mod json;
pub mod junit;
pub mod markdown;
mod names;
mod opening_line;
pub mod plan;
pub mod profile;
mod status;
mod summary;
mod tables;
pub mod terminal;
