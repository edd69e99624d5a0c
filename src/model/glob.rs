//! Which benchmarks and functions a pattern means.

/// Whether `text` fits `pattern`, where `*` is any run of characters and `?` is any one.
pub fn glob_matches(pattern: &str, text: &str) -> bool {
    pattern == text || wildmatch::WildMatch::new(pattern).matches(text)
}

/// Configs, labels and trailers drop the spaces that a harness may leave at the end of a name.
pub fn name_matches(pattern: &str, name: &str) -> bool {
    let trimmed = name.trim_end();
    glob_matches(pattern, name) || (trimmed != name && glob_matches(pattern, trimmed))
}

/// A function matches by its whole name, without its parameters, by the path that its source gives
/// it, or by the last segments of either.
pub fn function_matches(pattern: &str, name: &str) -> bool {
    let bare = name
        .split_once('(')
        .map(|(bare, _)| bare)
        .filter(|bare| !bare.is_empty() && !bare.ends_with(['.', ':']))
        .unwrap_or(name);
    let fits = |path: &str| {
        // The types that a generic function was given are no part of its own path.
        let own = path.find("::<").filter(|&at| !path[at..].starts_with("::<impl "));
        let tails = path[..own.unwrap_or(path.len())].match_indices("::");
        glob_matches(pattern, path)
            || tails.into_iter().any(|(at, _)| glob_matches(pattern, &path[at + 2..]))
    };
    glob_matches(pattern, name) || fits(bare) || (name.contains('<') && fits(&source_path(name)))
}

/// `<a::Lexer<u8> as Iterator>::next::<T>` is `a::Lexer::next`, and `int a::f<int>(int)` is `a::f`.
fn source_path(name: &str) -> String {
    let (mut path, mut depth) = (String::new(), 0_usize);
    let (mut is_in_owner, mut is_in_trait) = (name.starts_with('<'), false);
    let text = name[usize::from(is_in_owner)..].replace("->", "");
    for (at, character) in text.char_indices() {
        match character {
            '(' if depth == 0 && !is_in_owner && path.ends_with(char::is_alphanumeric) => break,
            '<' => depth += 1,
            '>' if depth > 0 => depth -= 1,
            '>' if is_in_owner => (is_in_owner, is_in_trait) = (false, false),
            _ if depth > 0 || is_in_trait => {}
            ' ' if is_in_owner && text[at..].starts_with(" as ") => is_in_trait = true,
            // What came before was a return type, or a word such as `mut`.
            ' ' | '&' => path.clear(),
            _ => path.push(character),
        }
    }
    path.replace("::::", "::").trim_end_matches(':').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_covers_methods_and_generics_however_they_are_mangled() {
        for name in [
            "app::lexer::Lexer::next",
            "<app::lexer::Lexer>::next",
            "<app::lexer::Lexer<u8>>::next::<fn(u8) -> u8>",
            "<app::lexer::Lexer as core::iter::Iterator>::next",
            "<&mut app::lexer::Lexer<T> as core::ops::Add<(u8, u8)>>::next",
            "bool app::lexer::Lexer<char>::next<int>(int, std::pair<int, int>)",
        ] {
            for pattern in ["app::lexer::*", "lexer::*", "Lexer::next", "next"] {
                assert!(function_matches(pattern, name), "{pattern} misses {name}");
            }
        }
        assert!(function_matches("open", "app::lexer::open::<u8>"));
        assert!(function_matches("app::open::{closure#0}", "app::open::<u8>::{closure#0}"));
    }

    #[test]
    fn a_type_that_a_function_is_given_does_not_put_it_in_that_module() {
        for name in ["app::run::<app::lexer::Lexer>", "<app::Parser>::run::<app::lexer::Lexer>"] {
            assert!(!function_matches("lexer::*", name), "{name}");
        }
    }
}
