//! The functions that a source file defines, by the names that its readers know them by.
//!
//! Runtimes say too little: Node gives a method no class, and Python's stacks give none either.

use std::ops::Range;
use std::path::Path;

use tree_sitter::{Node, Parser, Tree};

use crate::model::Language;

pub const FUNCTIONS: [&str; 7] = [
    "function_definition",
    "function_declaration",
    "generator_function_declaration",
    "function_expression",
    "generator_function",
    "arrow_function",
    "method_definition",
];
const CLASSES: [&str; 6] = [
    "class_definition",
    "class_declaration",
    "abstract_class_declaration",
    "class",
    "internal_module",
    "object",
];
/// What gives its value a name, and the field that holds the name.
const BINDINGS: [(&str, &str); 4] = [
    ("variable_declarator", "name"),
    ("public_field_definition", "name"),
    ("pair", "key"),
    ("assignment_expression", "left"),
];
/// These leave a value what it is.
const WRAPPERS: [&str; 3] = ["parenthesized_expression", "as_expression", "satisfies_expression"];

pub struct Outline {
    /// In the order in which they start, so each comes after those around it.
    pub functions: Vec<Defined>,
    text: String,
    line_starts: Vec<usize>,
}

pub struct Defined {
    /// With its class and the functions around it. A callback has that of the function that it is
    /// written in, if there is one.
    pub name: Option<String>,
    pub is_callback: bool,
    pub lines: Range<u32>,
    /// The index of the function around it.
    pub parent: Option<usize>,
    bytes: Range<usize>,
}

#[derive(Clone, Default)]
struct Scope {
    path: Option<String>,
    function: Option<usize>,
}

impl Outline {
    pub fn read(path: &Path, language: Language) -> Option<Self> {
        let text = String::from_utf8_lossy(&std::fs::read(path).ok()?).into_owned();
        Self::of(text, path, language)
    }

    pub fn of(text: String, path: &Path, language: Language) -> Option<Self> {
        let tree = parse(&text, path, language)?;
        let ends = text.match_indices('\n').map(|(at, _)| at + 1);
        let line_starts = [0].into_iter().chain(ends).collect();
        let mut outline = Self { functions: Vec::new(), text, line_starts };
        let mut pending = vec![(tree.root_node(), Scope::default())];
        while let Some((node, scope)) = pending.pop() {
            let (scope, first) = (outline.enter(node, scope), pending.len());
            pending.extend(node.named_children(&mut node.walk()).map(|it| (it, scope.clone())));
            pending[first..].reverse();
        }
        Some(outline)
    }

    fn enter(&mut self, node: Node<'_>, scope: Scope) -> Scope {
        let is_function = FUNCTIONS.contains(&node.kind());
        if !is_function && !CLASSES.contains(&node.kind()) {
            return scope;
        }
        let holder = ancestors(node).find(|it| !WRAPPERS.contains(&it.kind()));
        let outer = scope.function.and_then(|index| self.functions[index].name.clone());
        let own = holder
            .and_then(|holder| self.bound_name(holder))
            .or_else(|| Some(self.name_in(node.child_by_field_name("name")?)))
            .filter(|name| !name.is_empty())
            .or_else(|| (is_function && outer.is_none()).then(|| self.wrapped_name(node))?);
        let path = match (&scope.path, &own) {
            // An older compiler makes a class a function in a function of the same name.
            (Some(path), Some(own)) if own.split('.').next() != Some(path) => {
                Some(format!("{path}.{own}"))
            }
            _ => own.clone().or(scope.path),
        };
        if !is_function {
            return Scope { path, ..scope };
        }
        // Decorators run with it, and a source map may lead to the words before it.
        let is_lead = |it: &Node<'_>| {
            ["decorated_definition", "export_statement"].contains(&it.kind())
                || self.bound_name(*it).is_some()
        };
        let start = holder.filter(is_lead).unwrap_or(node);
        self.functions.push(Defined {
            name: if own.is_some() { path.clone() } else { outer },
            is_callback: own.is_none(),
            lines: start.start_position().row as u32 + 1..node.end_position().row as u32 + 2,
            parent: scope.function,
            bytes: start.start_byte()..node.end_byte(),
        });
        Scope { path, function: Some(self.functions.len() - 1) }
    }

    fn bound_name(&self, holder: Node<'_>) -> Option<String> {
        let (_, field) = BINDINGS.iter().find(|(kind, _)| *kind == holder.kind())?;
        Some(self.name_in(holder.child_by_field_name(field)?)).filter(|name| !name.is_empty())
    }

    /// For `const parse = memoize(() => …)`, and for what a module exports without a name.
    fn wrapped_name(&self, node: Node<'_>) -> Option<String> {
        let is_passed = |it: &Node<'_>| {
            WRAPPERS.contains(&it.kind()) || ["arguments", "call_expression"].contains(&it.kind())
        };
        let holder = ancestors(node).find(|it| !is_passed(it))?;
        let is_export = ["export_statement", "assignment_expression"].contains(&holder.kind());
        self.bound_name(holder).or_else(|| is_export.then(|| "default".into()))
    }

    /// `Lexer.next` of `exports.Lexer.prototype.next`. Empty for a pattern, or for `module.exports`.
    fn name_in(&self, node: Node<'_>) -> String {
        let text = self.text[node.byte_range()].trim_matches(['"', '\'']);
        let is_name = !node.kind().ends_with("_pattern") && !text.contains('\n');
        let parts = text.split('.').skip_while(|it| ["module", "exports", "this"].contains(it));
        match text.contains('.') || text == "exports" {
            _ if !is_name => String::new(),
            true => parts.filter(|part| *part != "prototype").collect::<Vec<_>>().join("."),
            false => text.into(),
        }
    }

    fn line(&self, number: u32) -> Option<&str> {
        let start = *self.line_starts.get((number as usize).checked_sub(1)?)?;
        let end = self.line_starts.get(number as usize).copied().unwrap_or(self.text.len());
        Some(&self.text[start..end])
    }

    /// The innermost function at a column, which counts UTF-16 units from 0. A source map that
    /// knows only lines points at the indentation, so spaces belong to what follows them.
    pub fn at_column(&self, line: u32, column: u32) -> Option<usize> {
        let mut units = 0;
        let (offset, _) = self.line(line)?.char_indices().find(|(_, character)| {
            units += character.len_utf16() as u32;
            units > column && !character.is_whitespace()
        })?;
        let byte = self.line_starts[line as usize - 1] + offset;
        self.functions.iter().rposition(|it| it.bytes.contains(&byte))
    }

    /// The innermost function of that bare name around a line.
    pub fn named_at(&self, line: u32, name: &str) -> Option<usize> {
        self.functions.iter().rposition(|it| {
            it.lines.contains(&line)
                && it.name.as_ref().is_some_and(|own| own.rsplit('.').next() == Some(name))
        })
    }

    /// The indices of the functions that are in no other.
    pub fn outermost(&self) -> impl Iterator<Item = usize> {
        (0..self.functions.len()).filter(|&it| self.functions[it].parent.is_none())
    }

    pub fn at_line(&self, line: u32) -> Option<usize> {
        self.functions.iter().rposition(|it| it.lines.contains(&line))
    }

    /// The lines of a function, or of the top level, that have one of these words. Those of the
    /// functions inside it are left out.
    pub fn lines_with(&self, function: Option<usize>, words: &[&str]) -> Vec<u32> {
        let all = 1..self.line_starts.len() as u32 + 1;
        let is_part = |c: char| c.is_alphanumeric() || "_$".contains(c);
        let has_word = |number: &u32| {
            let code = self.line(*number).unwrap_or_default().trim_start();
            !code.starts_with(['/', '*'])
                && code.split(|c| !is_part(c)).any(|it| words.contains(&it))
        };
        let is_inner = |number: &u32| {
            let inner = self.functions.iter().filter(|it| it.parent == function);
            inner.into_iter().any(|it| {
                it.lines.contains(number) && !(it.is_callback && it.lines.start == *number)
            })
        };
        let lines = function.map_or(all, |index| self.functions[index].lines.clone());
        lines.filter(has_word).filter(|number| !is_inner(number)).collect()
    }
}

pub fn parse(text: &str, path: &Path, language: Language) -> Option<Tree> {
    let is_typed = path.extension().is_some_and(|it| it.as_encoded_bytes().ends_with(b"ts"));
    let grammar = match language {
        Language::Python => tree_sitter_python::LANGUAGE,
        Language::JavaScript if is_typed => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        Language::JavaScript => tree_sitter_typescript::LANGUAGE_TSX,
    };
    let mut parser = Parser::new();
    parser.set_language(&grammar.into()).ok()?;
    parser.parse(text, None)
}

fn ancestors(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(node.parent(), Node::parent)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(file: &str, text: &str) -> Outline {
        Outline::of(text.into(), Path::new(file), Language::of_source(file).unwrap()).unwrap()
    }

    fn names(outline: &Outline) -> Vec<&str> {
        outline.functions.iter().map(|it| it.name.as_deref().unwrap_or("-")).collect()
    }

    #[test]
    fn python_functions_have_their_classes_and_decorators() {
        let text = "class A:\n  @cache\n  async def f(self):\n    def g(): pass\n    return g\n\ndef h(): pass\n";
        let outline = outline("a.py", text);
        assert_eq!(names(&outline), ["A.f", "A.f.g", "h"]);
        assert_eq!(outline.functions[0].lines, 2..6);
        assert_eq!([outline.named_at(4, "f"), outline.named_at(4, "g")], [Some(0), Some(1)]);
    }

    #[test]
    fn javascript_functions_are_named_by_what_holds_them() {
        let text = "class A { f() { x.map((y) => y); } g = () => 1; }
            B.prototype.h = function inner() {};
            module.exports = { i() {}, 'j': function () {} };
            const api = { k: async () => {} }, l = memoize(() => 2);
            (function () { function* m() {} })();
            export default function () {}";
        assert_eq!(
            names(&outline("a.js", text)),
            ["A.f", "A.f", "A.g", "B.h", "i", "j", "api.k", "l", "-", "m", "default"]
        );
    }

    #[test]
    fn typescript_is_found_by_utf16_column() {
        let outline = outline("a.ts", "const s = <string>'😀😀', f = <T>(x: T): T => x; f(s);");
        assert_eq!(names(&outline), ["f"]);
        assert_eq!([24, 26, 47].map(|at| outline.at_column(1, at)), [None, Some(0), None]);
    }

    #[test]
    fn the_start_of_a_line_leads_to_the_method_there() {
        let outline = outline("a.ts", "class A {\n  f() {}\n\n}");
        assert_eq!([outline.at_column(2, 0), outline.at_column(3, 0)], [Some(0), None]);
    }
}
