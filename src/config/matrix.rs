//! Makes several benchmarks of one entry.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::entry::{BenchEntry, Matrix, Value};
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{CommandLine, shell_words};

const MOST_COMBINATIONS: usize = 1000;
const MOST_KEYS: usize = 64;
/// What a line of `list` stands for.
pub const ITEM: &str = "item";

/// Replaces `{key}` in one pass, so that a value is never read as a placeholder. `${key}` is the shell's.
fn fill(text: &str, values: &[(&str, String)]) -> String {
    let mut pieces = text.split('{');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    let mut follows_dollar = filled.ends_with('$');
    for piece in pieces {
        let known = piece
            .split_once('}')
            .and_then(|(key, rest)| Some((&values.iter().find(|(each, _)| *each == key)?.1, rest)));
        match known {
            Some((value, rest)) if !follows_dollar => filled.extend([value.as_str(), rest]),
            _ => filled.extend(["{", piece]),
        }
        follows_dollar = piece.ends_with('$');
    }
    filled
}

impl BenchEntry {
    pub fn combinations(&self) -> Vec<Self> {
        let mut rows: Vec<Vec<(&str, String)>> = vec![Vec::new()];
        for (key, values) in &self.matrix {
            let extend = |row: Vec<_>| {
                values
                    .iter()
                    .map(move |value| [row.clone(), vec![(key.as_str(), value.text())]].concat())
            };
            rows = rows.into_iter().flat_map(extend).collect();
        }
        let plain = Self { matrix: Matrix::new(), ..self.clone() };
        rows.iter().map(|row| plain.with(row, |key, value| format!("{key}={value}"))).collect()
    }

    /// The entry for one line of its `list`.
    pub fn with_item(&self, item: &str) -> Self {
        Self { list: None, ..self.with(&[(ITEM, item.into())], |_, item| item.into()) }
    }

    /// `label` spells a value that the name does not place itself.
    fn with(&self, values: &[(&str, String)], label: impl Fn(&str, &str) -> String) -> Self {
        let mut entry = self.clone();
        for name in [&mut entry.name].into_iter().chain(&mut entry.renamed_from) {
            let unplaced = values.iter().filter(|(key, _)| !name.0.contains(&format!("{{{key}}}")));
            let ending: Vec<String> = unplaced.map(|(key, value)| label(key, value)).collect();
            name.0 = fill(&name.0, values)
                + if ending.is_empty() { "" } else { "/" }
                + &ending.join(",");
        }
        for text in entry.env.values_mut().chain(entry.function.iter_mut().map(|name| &mut name.0))
        {
            *text = fill(text, values);
        }
        for path in entry.cwd.iter_mut().chain(&mut entry.stdin).chain(&mut entry.results_file) {
            path.0 = PathBuf::from(fill(&path.0.to_string_lossy(), values));
        }
        for command in
            [&mut entry.command].into_iter().chain(&mut entry.setup).chain(&mut entry.list)
        {
            match &mut command.0 {
                CommandLine::Direct(words) => {
                    words.iter_mut().for_each(|word| *word = fill(word, values))
                }
                CommandLine::Shell(script) => *script = fill_script(script, values, &mut entry.env),
            }
        }
        entry
    }

    /// The number of its combinations.
    pub(super) fn size(&self) -> usize {
        self.matrix.values().fold(1_usize, |size, values| size.saturating_mul(values.len()))
    }

    pub(super) fn longest_values(&self) -> Vec<(&str, usize)> {
        let longest = |values: &[Value]| values.iter().map(|it| it.text().len()).max().unwrap_or(0);
        self.matrix.iter().map(|(key, values)| (key.as_str(), longest(values))).collect()
    }

    pub(super) fn check(&self) -> Result<()> {
        let size = self.size();
        let is_word = |key: &String| {
            !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let (cause, help) = if size == 0 {
            ("its matrix has an empty list", "give each key a value")
        } else if size > MOST_COMBINATIONS {
            ("its matrix has more than the limit of 1,000 combinations", "use fewer values")
        } else if self.matrix.len() > MOST_KEYS {
            ("its matrix has more than the limit of 64 keys", "use fewer keys")
        } else if !self.matrix.keys().all(is_word) {
            ("its matrix has a key that is not one word", "use letters, digits and `_`")
        } else if self
            .matrix
            .values()
            .flatten()
            .any(|value| value.text().contains(char::is_control))
        {
            ("its matrix has a value with control characters", "keep each value to one line")
        } else if self.function.is_some() && self.requests.is_some() {
            ("it has both `function` and `requests`", "keep one")
        } else if self.results.is_some() && (self.function.is_some() || self.requests.is_some()) {
            ("it has both `results` and a region", "give the region a `[[bench]]` of its own")
        } else if self.results.is_none()
            && (self.results_file.is_some() || self.figures != Default::default())
        {
            (
                "nothing says how its figures are written",
                "add `results = \"benchfmt\"`, or another format",
            )
        } else {
            return Ok(());
        };
        Err(Diagnostic::new(format!("the benchmark `{}`: {cause}", self.name.0)).help(help))
    }
}

/// A value that the shell could take for code goes in through a variable.
fn fill_script(
    script: &str,
    values: &[(&str, String)],
    env: &mut BTreeMap<String, String>,
) -> String {
    let spell = |(key, value): &(&str, String)| {
        if shell_words([value]) == *value {
            return value.clone();
        }
        env.insert(format!("PERFGATE_{key}"), value.clone());
        format!("\"$PERFGATE_{key}\"")
    };
    let spelt: Vec<(&str, String)> =
        values.iter().map(|(key, _)| *key).zip(values.iter().map(spell)).collect();
    fill(script, &spelt)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_not_filled_again_and_the_shell_keeps_its_own_braces() {
        let values = [("a", "{b}".to_owned()), ("b", "2".to_owned())];
        assert_eq!(fill("{a} {b} ${b} {c} {{b}}", &values), "{b} 2 ${b} {c} {2}");
    }
}
