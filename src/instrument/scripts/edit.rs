//! Which functions of a script differ from its other version's, where nothing else does.

use std::collections::BTreeSet;
use std::path::Path;

use tree_sitter::Node;

use super::coverage::{Noted, Place};
use super::outline::{self, FUNCTIONS, Outline};
use crate::model::Language;
use crate::sys::trace::Tripped;

pub struct ScriptEdit {
    /// Their indices in the outline. A function inside another counts as a part of that one.
    pub changed: BTreeSet<usize>,
    language: Language,
    outline: Outline,
    extra_bytes: f64,
}

/// A syntax tree, written out without comments and spaces.
type Tokens<'a> = Vec<(u16, &'a str)>;

#[derive(Default)]
struct Parts<'a> {
    /// What runs when the file is loaded, or can be learnt of a function without running it.
    outside: Tokens<'a>,
    /// Those of the outermost functions.
    bodies: Vec<Tokens<'a>>,
}

impl ScriptEdit {
    /// `None` if they differ outside of functions, or one of them cannot be read.
    pub fn between(own: String, other: String, path: &Path, language: Language) -> Option<Self> {
        let (parts, others) = (parts_of(&own, path, language)?, parts_of(&other, path, language)?);
        (parts.outside == others.outside).then_some(())?;
        let differs = Vec::from_iter(
            parts.bodies.iter().zip(&others.bodies).map(|(own, other)| own != other),
        );
        let extra_bytes = own.len() as f64 - other.len() as f64;
        let outline = Outline::of(own, path, language)?;
        let outermost = Vec::from_iter(outline.outermost());
        (outermost.len() == differs.len()).then_some(())?;
        let changed = outermost.into_iter().zip(differs).filter(|it| it.1).map(|it| it.0).collect();
        Some(Self { changed, language, outline, extra_bytes })
    }

    /// In instructions, roughly and on the high side.
    pub fn extra_loading(&self, is_compiled: bool) -> f64 {
        self.extra_bytes
            * if is_compiled && self.language == Language::Python { 400.0 } else { 50.0 }
    }

    pub fn is_loaded(&self, noted: &Noted, file: &Path) -> bool {
        noted.get(&self.language).is_some_and(|it| it.files.contains_key(file))
    }

    /// The outermost functions that ran, or whose code was looked at. `None` if the file may have had
    /// a part in a run in some other way, by what its trace shows.
    pub fn entered(
        &self,
        noted: &Noted,
        file: &Path,
        tripped: &Tripped,
    ) -> Option<BTreeSet<usize>> {
        let coverage = noted.get(&self.language)?;
        let openings = tripped.openings.get(file).copied().unwrap_or(0);
        coverage.watched_threads.is_none_or(|it| it >= tripped.threads).then_some(())?;
        let interpreters =
            tripped.started.iter().filter(|it| Language::of_interpreter(it) == Some(self.language));
        let loads = coverage.loads.get(file).copied().unwrap_or(0);
        (interpreters.count() <= coverage.interpreters && openings <= loads).then_some(())?;
        // One that has a source map is told of by its sources' names alone.
        let Some(covered) = coverage.files.get(file) else {
            return (loads == 0).then(BTreeSet::new);
        };
        let ran = covered.by_function(&self.outline);
        let is_entered = |&index: &usize| {
            let lines = &self.outline.functions[index].lines;
            let is_inside = |place: &Place| matches!(place, Place::Named { line, name } if lines.contains(line) && name != "<module>");
            ran[index] != Some(false)
                || covered.is_quoted
                || covered.ran.iter().chain(&covered.inspected).any(is_inside)
        };
        (!covered.is_unclear).then(|| self.outline.outermost().filter(is_entered).collect())
    }
}

fn parts_of<'a>(text: &'a str, path: &Path, language: Language) -> Option<Parts<'a>> {
    let tree = outline::parse(text, path, language).filter(|it| !it.root_node().has_error())?;
    let mut parts = Parts::default();
    let mut bodies = Vec::new();
    parts.outside = tokens(tree.root_node(), text, &mut |node| {
        let is_body = node.parent().is_some_and(|it| {
            FUNCTIONS.contains(&it.kind()) && it.child_by_field_name("body") == Some(node)
        });
        bodies.extend(is_body.then_some(node));
        is_body
    });
    // These comments choose the interpreter, its flags, and how the rest is read.
    let settings = text.lines().take(2).filter(|it| it.starts_with("#!") || it.contains("coding"));
    parts.outside.extend(settings.map(|it| (0, it)));
    for body in bodies {
        let own = tokens(body, text, &mut |_| false);
        if language == Language::Python {
            // Calling a generator runs none of it, and a docstring can be read from outside.
            parts.outside.extend(own.iter().filter(|it| it.1 == "yield"));
            let first =
                body.named_child(0).map(|it| tokens(it, text, &mut |_| false)).unwrap_or_default();
            let is_docstring = body
                .named_child(0)
                .is_some_and(|it| text[it.byte_range()].trim_end().ends_with(['"', '\'']));
            parts.outside.extend(first.into_iter().filter(|_| is_docstring && is_only_text(body)));
            parts.outside.push((0, ""));
        }
        parts.bodies.push(own);
    }
    Some(parts)
}

/// Whether a body's first statement is nothing but a string.
fn is_only_text(body: Node<'_>) -> bool {
    let statement = body.named_child(0).filter(|it| it.kind() == "expression_statement");
    statement.and_then(|it| it.named_child(0)).is_some_and(|it| it.kind().contains("string"))
}

fn tokens<'a, 't>(
    root: Node<'t>,
    text: &'a str,
    is_left_out: &mut dyn FnMut(Node<'t>) -> bool,
) -> Tokens<'a> {
    let (mut pending, mut found) = (vec![Some(root)], Vec::new());
    while let Some(next) = pending.pop() {
        match next {
            None => found.push((0, "")),
            Some(node) if node.kind() == "comment" || is_left_out(node) => {}
            // A string's children leave some of its text out.
            Some(node) if node.child_count() == 0 || node.kind() == "string_content" => {
                found.push((node.kind_id(), &text[node.byte_range()]))
            }
            Some(node) => {
                found.push((node.kind_id(), ""));
                pending.push(None);
                let children = Vec::from_iter(node.children(&mut node.walk()));
                pending.extend(children.into_iter().rev().map(Some));
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changed(file: &str, text: &str, from: &str, to: &str) -> Option<Vec<usize>> {
        assert!(text.contains(from));
        let language = Language::of_source(file).unwrap();
        let edit =
            ScriptEdit::between(text.replace(from, to), text.into(), Path::new(file), language);
        edit.map(|it| Vec::from_iter(it.changed))
    }

    #[test]
    fn only_an_edit_inside_a_python_function_belongs_to_it() {
        let text = "N = 'a\\n b'\n@wrap\ndef f(x=1):\n    'rule'\n    def g(): return 2\n    return g\nclass A:\n    def h(self):\n        if self:\n            a()\n        b()\n";
        for (from, to, functions) in [
            ("return 2", "return 3", Some(vec![0])),
            ("        b()", "            b()", Some(vec![2])),
            ("class A", "# A remark.\n\nclass A", Some(vec![])),
            ("n b", "n  b", None),
            ("N =", "#!/usr/bin/python3 -O\nN =", None),
            ("x=1", "x=2", None),
            ("@wrap", "@other", None),
            ("'rule'", "'other rule'", None),
            ("b()\n", "yield b()\n", None),
            ("if self:", "if self", None),
        ] {
            assert_eq!(changed("a.py", text, from, to), functions, "{to}");
        }
    }

    #[test]
    fn only_an_edit_inside_a_javascript_function_belongs_to_it() {
        let text = "const n = `a ${1} b`, f = (x) => x + 2;\nclass A { size = 3; g() { return /c d/; } }\n";
        for (from, to, functions) in [
            ("x + 2", "x + 4", Some(vec![0])),
            ("c d", "c  d", Some(vec![1])),
            ("} b", "}  b", None),
            ("size = 3", "size = 4", None),
            (" g()", " *g()", None),
        ] {
            assert_eq!(changed("a.js", text, from, to), functions, "{to}");
        }
    }
}
