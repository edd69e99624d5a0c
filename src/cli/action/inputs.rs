//! The Action's inputs, which `action.yml` passes as variables.

use crate::diagnostic::{Diagnostic, Result};
use crate::forge::event::variable;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Check,
    Build,
    Report,
}

pub fn input(name: &str) -> Option<String> {
    variable(&format!("PERFGATE_INPUT_{}", name.to_uppercase().replace('-', "_")))
}

pub fn switch(name: &str) -> Result<bool> {
    match input(name).unwrap_or_default().to_lowercase().as_str() {
        "true" => Ok(true),
        "false" | "" => Ok(false),
        other => Err(Diagnostic::new(format!("the input `{name}` is `{other}`"))
            .help("write `true` or `false`")),
    }
}

pub fn mode() -> Result<Mode> {
    match input("mode").unwrap_or_default().to_lowercase().as_str() {
        "check" | "" => Ok(Mode::Check),
        "build" => Ok(Mode::Build),
        "report" => Ok(Mode::Report),
        other => Err(Diagnostic::new(format!("the input `mode` is `{other}`"))
            .help("write `check`, `build` or `report`")),
    }
}
