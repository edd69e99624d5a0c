//! Every output, made from a [`crate::model::Report`] alone.
//!
//! A report may come from a fork, so every string in it is treated as hostile text.

pub mod annotations;
mod bisection;
mod detail;
pub mod document;
mod drift;
pub mod history;
pub mod html;
pub mod json;
pub mod junit;
pub mod markdown;
pub mod plan;
pub mod profile;
mod summary;
mod tables;
pub mod terminal;
