//! The languages, of which the interpreted ones are told apart.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Language {
    Python,
    /// With TypeScript.
    JavaScript,
}

impl Language {
    pub fn name(self) -> &'static str {
        match self {
            Self::Python => "Python",
            Self::JavaScript => "JavaScript",
        }
    }

    pub fn of_source(path: impl AsRef<Path>) -> Option<Self> {
        match path.as_ref().extension()?.to_str()? {
            "py" => Some(Self::Python),
            "js" | "cjs" | "mjs" | "jsx" | "ts" | "cts" | "mts" | "tsx" => Some(Self::JavaScript),
            _ => None,
        }
    }

    pub fn of_interpreter(path: impl AsRef<Path>) -> Option<Self> {
        let name = path.as_ref().file_name()?.to_str()?;
        // After the version come a build's letters, as in `python3.13t`.
        match name.split(|c: char| c.is_ascii_digit()).next()? {
            "python" | "platform-python" => Some(Self::Python),
            "node" | "node-" | "nodejs" => Some(Self::JavaScript),
            _ => None,
        }
    }
}

pub fn is_compiled(path: impl AsRef<Path>) -> bool {
    const ENDINGS: &str = "c h cc cpp cxx hh hpp hxx rs go zig m mm";
    path.as_ref().extension().is_some_and(|own| ENDINGS.split(' ').any(|it| own == it))
}

pub fn is_source(path: &Path) -> bool {
    const ENDINGS: &str = "c h cc cpp cxx hh hpp hxx inc s asm rs go py pyx js mjs cjs jsx ts mts cts tsx rb pl pm php lua \
        java kt scala clj cs fs swift zig nim d ml hs ex exs erl jl r f f90 cu m mm dart v wat sh y l proto";
    path.extension().is_some_and(|own| {
        ENDINGS.split_whitespace().any(|ending| own.eq_ignore_ascii_case(ending))
    })
}
