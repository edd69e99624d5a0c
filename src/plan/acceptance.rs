//! Leave for some benchmarks to regress or to go.

use crate::model::name_matches;

pub const LABEL: &str = "perfgate-accept";
pub const TRAILER: &str = "Perfgate-Accept";

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Acceptance {
    /// A name or a glob.
    pub pattern: String,
    /// Who or what gave it, and why.
    pub source: String,
}

impl Acceptance {
    /// `perfgate-accept` covers every benchmark, and `perfgate-accept:NAME` one.
    pub fn from_label(label: &str) -> Option<Self> {
        let (word, pattern) = label.split_once(':').unwrap_or((label, "*"));
        word.trim().eq_ignore_ascii_case(LABEL).then(|| Self {
            pattern: pattern.trim().into(),
            source: format!("by the label `{label}`"),
        })
    }

    /// `BENCH reason`, where the benchmark's name may itself hold spaces.
    pub fn from_trailer(value: &str, names: &[&str]) -> Self {
        let leads = |name: &&str| {
            value
                .strip_prefix(*name)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace))
        };
        let pattern = names
            .iter()
            .map(|name| name.trim_end())
            .filter(leads)
            .max_by_key(|name| name.len())
            .or_else(|| value.split(char::is_whitespace).next())
            .unwrap_or_default();
        let reason = Some(value[pattern.len()..].trim())
            .filter(|reason| !reason.is_empty())
            .map(|reason| format!(": {reason}"));
        Self {
            pattern: pattern.into(),
            source: format!("by a commit trailer{}", reason.unwrap_or_default()),
        }
    }
}

/// A pattern that is itself one of all the `names` means that benchmark, even if it holds a `*`.
pub fn pattern_covers(pattern: &str, name: &str, names: &[&str]) -> bool {
    pattern == name
        || (name_matches(pattern, name) && (pattern == "*" || !names.contains(&pattern)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trailer_finds_its_name_whatever_space_follows_it() {
        let names = ["sort", "sort big", "sum all "];
        for (value, name) in [
            ("sort\tbigger inputs", "sort"),
            ("sort big\tfor now", "sort big"),
            ("sum all", "sum all "),
            ("sum all\tfor now", "sum all "),
        ] {
            let pattern = Acceptance::from_trailer(value, &names).pattern;
            let covered = names.iter().filter(|it| pattern_covers(&pattern, it, &names));
            assert_eq!(covered.collect::<Vec<_>>(), [&name], "{value}");
        }
    }
}
