//! CMake projects.

pub mod google;
mod starter;

use super::LanguageSupport;

pub fn support() -> LanguageSupport {
    LanguageSupport { starter: Some(starter::find), ..LanguageSupport::default() }
}
