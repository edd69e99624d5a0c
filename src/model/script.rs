//! How an interpreted language's functions are named.
//!
//! A recording names each function with its file, as in `src/lexer.py::Lexer.next`.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Language, Log, Profile, Region, Side, glob_matches};

impl Log {
    /// Those whose functions can be sampled. Samples cannot tell a native region from the rest.
    pub fn languages(&self, region: &Region) -> &[Language] {
        match (region, self.warm_up(Side::Head)) {
            (Region::Whole | Region::Harness { .. }, Some(it)) => &it.traced.languages,
            _ => &[],
        }
    }
}

/// What follows the folder that a package is installed in, or `None` for a project's own file.
pub fn library_path(file: &str) -> Option<&str> {
    let after = |folder: &str| Some(file.rsplit_once(folder)?.1);
    let installed = ["/site-packages/", "/dist-packages/", "/node_modules/"];
    let standard = || Some(after("/lib/python3.").or(after("/lib64/python3."))?.split_once('/')?.1);
    let built_in = || (!file.starts_with('/')).then_some(file);
    installed.into_iter().find_map(after).or_else(standard).or_else(built_in)
}

/// `function` is `None` for the code outside all functions.
pub fn full_name(file: &str, function: Option<&str>) -> String {
    match function {
        Some(function) => format!("{file}::{function}"),
        None => format!("{file} (top level)"),
    }
}

/// A pattern need not name the file, the class or the enclosing function.
pub fn script_matches(pattern: &str, name: &str) -> bool {
    let own = name.split_once("::").map(|(_, own)| own);
    match own {
        Some(own) if !pattern.contains("::") => {
            let mut tails = own.match_indices('.').map(|(at, _)| &own[at + 1..]).chain([own]);
            tails.any(|tail| glob_matches(pattern, tail))
        }
        _ => pattern == name || (own.is_some() && glob_matches(pattern, name)),
    }
}

/// Drops the file from the name of each of the project's functions that has no namesake.
pub fn shorten_names(profiles: Vec<&mut Profile>) {
    let mut owners: BTreeMap<String, Option<Arc<str>>> = BTreeMap::new();
    for profile in &profiles {
        let is_own = |file: usize| library_path(&profile.files[file]).is_none();
        for function in profile.functions.iter().filter(|it| it.file.is_some_and(is_own)) {
            let Some((_, short)) = function.name.split_once("::") else { continue };
            let owner = owners.entry(short.into()).or_insert_with(|| Some(function.name.clone()));
            owner.take_if(|known| *known != function.name);
        }
    }
    let short: BTreeMap<Arc<str>, Arc<str>> =
        owners.into_iter().filter_map(|(short, full)| Some((full?, short.into()))).collect();
    for function in profiles.into_iter().flat_map(|profile| &mut profile.functions) {
        function.name = short.get(&function.name).unwrap_or(&function.name).clone();
    }
}

/// The one of `languages` that has the most samples.
pub fn main_language(languages: &[Language], profile: &Profile) -> Option<Language> {
    let samples = |language: &Language| -> i64 {
        let is_in_it = |file: usize| Language::of_source(&*profile.files[file]) == Some(*language);
        let own = profile.functions.iter().filter(|it| it.file.is_some_and(is_in_it));
        own.map(|it| it.costs[0]).sum()
    };
    if profile.functions.is_empty() { None } else { languages.iter().copied().max_by_key(samples) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ProfileBuilder;

    #[test]
    fn a_pattern_matches_a_file_only_where_it_names_one() {
        let name = "log_utils.py::Parser.parse";
        for pattern in ["parse", "Parser.*", "*.parse", "log_*.py::*", name] {
            assert!(script_matches(pattern, name), "{pattern}");
        }
        for pattern in ["log_*", "Parser", "other.py::*"] {
            assert!(!script_matches(pattern, name), "{pattern}");
        }
        assert!(!script_matches("log_*", "log_utils.py (top level)"));
    }

    #[test]
    fn namesakes_keep_their_files() {
        let profile = |names: &[&str]| {
            let mut builder = ProfileBuilder::with_events(&["samples"]);
            for name in names {
                let file = builder.file(&format!("/{}", name.split("::").next().unwrap()));
                let function = builder.function(name);
                builder.locate(function, None, Some(file));
            }
            builder.finish()
        };
        let mut base = profile(&["a.py::load", "a.py::dump"]);
        let mut head = profile(&["b.py::load", "a.py::dump", "site-packages/c.py::dump"]);
        shorten_names(vec![&mut base, &mut head]);
        let names: Vec<&str> = head.functions.iter().map(|it| &*it.name).collect();
        assert_eq!(names, ["b.py::load", "dump", "site-packages/c.py::dump"]);
    }
}
