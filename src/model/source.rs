//! Finds the functions in a source file, by the look of it.

use std::ops::Range;

#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub name: String,
    pub lines: Range<u32>,
    /// It is a Rust test, or part of a module of them.
    pub is_test: bool,
}

/// Words that come before a bracket, and name no function.
const KEYWORDS: &str = "if else for while switch return catch do with sizeof defined func function \
    async typeof select go defer __attribute__ __declspec alignas decltype static_assert";

fn is_name_part(character: char) -> bool {
    character.is_alphanumeric() || "_$".contains(character)
}

pub fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c| !is_name_part(c)).filter(|word| !word.is_empty())
}

/// In the order in which they start, so one that holds another comes before it.
pub fn definitions(file: &str, text: &str) -> Vec<Definition> {
    let lines: Vec<&str> = text.lines().collect();
    let (mut found, mut tests) = (Vec::new(), 0..0);
    for (index, line) in lines.iter().enumerate().filter(|(_, line)| is_significant(line)) {
        let attributes = lines[..index].iter().rev().map(|it| it.trim());
        let is_marked = attributes
            .take_while(|it| it.starts_with("#["))
            .any(|it| it.ends_with("test]") || it.ends_with("(test)]"));
        if is_marked && !tests.contains(&index) {
            tests = index..end_of(&lines, index);
        }
        let Some(name) = name_in(file, line.trim()) else { continue };
        let end = end_of(&lines, index);
        let opener = lines[index..end].iter().flat_map(|it| it.chars()).find(|c| "{;".contains(*c));
        let is_declaration = match file.rsplit('.').next() {
            Some("py") => false,
            // A signature may hold the `;` of an array's type.
            Some("rs") => lines[end - 1].trim_end().ends_with(';'),
            _ => opener != Some('{') && !line.contains("=>"),
        };
        if !is_declaration {
            let lines = index as u32 + 1..end as u32 + 1;
            found.push(Definition { name: name.into(), lines, is_test: tests.contains(&index) });
        }
    }
    found
}

/// Neither blank, nor a comment, a directive or an attribute.
fn is_significant(line: &str) -> bool {
    let line = line.trim();
    !["", "*"].contains(&line)
        && !["//", "/*", "* ", "*/", "#"].iter().any(|start| line.starts_with(start))
}

/// The index after the last line of the block that starts at `first`.
fn end_of(lines: &[&str], first: usize) -> usize {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut end = first + 1;
    for (index, line) in lines.iter().enumerate().skip(end).filter(|(_, it)| is_significant(it)) {
        let code = line.trim();
        let is_label = code.strip_suffix(':').is_some_and(|it| it.chars().all(is_name_part));
        let goes_on = code.starts_with([')', '{', ':', '>']) || code.starts_with("where");
        if indent(line) <= indent(lines[first]) && !goes_on && !is_label {
            let closes = code.starts_with('}') && indent(line) == indent(lines[first]);
            return if closes { index + 1 } else { end };
        }
        end = index + 1;
    }
    end
}

fn name_in<'a>(file: &str, line: &'a str) -> Option<&'a str> {
    let after = |keyword: &str| {
        let (before, rest) = line.split_once(keyword)?;
        let is_word = !before.ends_with(is_name_part) && !before.contains(['=', '\'', '{']);
        words(rest).next().filter(|name| is_word && rest.trim_start().starts_with(name))
    };
    match file.rsplit('.').next() {
        Some("rs") => after("fn "),
        Some("py") => after("def "),
        _ => after("function ").or_else(|| assigned_name(line)).or_else(|| called_name(line)),
    }
}

/// `name` of `const name = (a) =>` or `name: function (`.
fn assigned_name(line: &str) -> Option<&str> {
    let (before, value) = line.split_once(['=', ':']).filter(|(it, _)| !it.contains('('))?;
    let value = value.trim_start().trim_start_matches("async ");
    let is_arrow = value.split_once("=>").is_some_and(|(parameters, _)| {
        parameters.starts_with('(') || parameters.trim().chars().all(is_name_part)
    });
    if is_arrow || value.starts_with("function") { words(before).last() } else { None }
}

/// The first name before an outermost bracket, as C and its kin define a function.
fn called_name(line: &str) -> Option<&str> {
    let mut depth = 0_i32;
    for (at, character) in line.char_indices() {
        match character {
            '(' if depth == 0 => {
                let name = line[..at].trim_end().rsplit(|c| !is_name_part(c)).next()?;
                match KEYWORDS.split_whitespace().find(|keyword| *keyword == name) {
                    Some("func" | "__attribute__" | "__declspec" | "alignas") => depth += 1,
                    Some(_) => return None,
                    None => {
                        // A macro may wrap the type, as in `API(int) name(`.
                        let is_macro = !name.contains(char::is_lowercase);
                        let rest = if is_macro { line[at..].split_once(')') } else { None };
                        let later = rest.and_then(|(_, rest)| called_name(rest));
                        return later.or(Some(name)).filter(|name| !name.is_empty());
                    }
                }
            }
            '(' => depth += 1,
            ')' => depth -= 1,
            '=' | '.' | '"' | '{' | '}' | ';' if depth <= 0 => return None,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(file: &str, text: &str) -> String {
        let describe = |it: Definition| {
            format!("{}{} {:?}", it.name, if it.is_test { "?" } else { "" }, it.lines)
        };
        definitions(file, text).into_iter().map(describe).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn functions_are_found_in_each_style() {
        let c = "int told(int);\n__attribute__((cold)) void a(void) { b(); }\nstatic int\nb (int x,\n   int y)\n{\n  if (x) {\n#if X\n    c(y);\n#endif\n  }\nfail:\n  return 0;\n}\nint table[] = { f(1) };\n";
        assert_eq!(found("x.c", c), "a 2..3, b 4..15");
        assert_eq!(
            found("x.c", "API(char *) a(int x) {}\nTEST(b) { c(); }\n"),
            "a 1..2, TEST 2..3"
        );
        let rust = "impl A {\n    pub(crate) fn a<T>(\n        x: [u8; 2],\n    ) -> T\n    where\n        T: B,\n    {\n    }\n    fn told();\n    fn b() {}\n}\n#[cfg(test)]\nmod tests {\n    fn c() {}\n}\nfn d() {}\n";
        assert_eq!(found("x.rs", rust), "a 2..9, b 10..11, c? 14..15, d 16..17");
        let python = "def a(x):\n    def b():\n        pass\n\n    return b\n\n\nprint(a(1))\n";
        assert_eq!(found("x.py", python), "a 1..6, b 2..4");
        let script = "const a = (x) => x;\nclass K {\n  b(x) {\n    list.map((y) => y);\n  }\n}\nasync function c() {\n}\n";
        assert_eq!(found("x.js", script), "a 1..2, b 3..6, c 7..9");
        assert_eq!(found("x.go", "func (t *T) Name(x int) int {\n\treturn x\n}\n"), "Name 1..4");
    }
}
