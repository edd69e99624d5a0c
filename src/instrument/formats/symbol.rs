//! One readable name for a function, whichever build and tool it comes from.

use crate::model::UNNAMED;

pub const KERNEL: &str = "(kernel)";

/// Splits off Callgrind's `'2`, which marks a function that is already on the stack, and the
/// `'caller` chain of `--separate-callers`.
pub fn without_context(raw: &str) -> (&str, bool) {
    // A quote inside a Rust lifetime or a C++ literal does not follow the end of a name.
    let ends_name =
        |before: &str| before.ends_with(|c: char| c.is_alphanumeric() || "_)>}]".contains(c));
    let outside_brackets = |before: &str| {
        before.matches(['<', '(']).count() <= before.matches(['>', ')']).count()
            || before.contains("operator<")
    };
    match raw
        .match_indices('\'')
        .map(|(at, _)| raw.split_at(at))
        .find(|(before, _)| ends_name(before) && outside_brackets(before))
    {
        Some((name, context)) => (
            name,
            context[1..].split('\'').next().is_some_and(|level| level.parse::<u32>().is_ok()),
        ),
        None => (raw, false),
    }
}

pub fn is_nameless(raw: &str) -> bool {
    matches!(raw, "" | "???" | "[unknown]")
        || raw
            .strip_prefix("0x")
            .is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// Addresses differ between builds, so all nameless code in an object is one function.
pub fn unnamed(object: Option<&str>) -> String {
    match object.and_then(|path| path.rsplit('/').next()) {
        Some(name) => format!("{UNNAMED} in {name})"),
        None => format!("{UNNAMED})"),
    }
}

/// Demangles, and drops the parts of a name that change from build to build.
pub fn readable(raw: &str) -> String {
    let symbol = without_clone_suffixes(raw.split_once('@').map_or(raw, |(name, version)| {
        if name.is_empty() || version.contains([' ', '/', ':']) { raw } else { name }
    }));
    let demangled = rustc_demangle::try_demangle(symbol)
        .ok()
        .filter(|_| is_rust(symbol))
        .map(|name| format!("{name:#}"))
        .or_else(|| {
            let parsed =
                symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok())??;
            parsed.demangle().ok()
        });
    without_hashes(demangled.as_deref().unwrap_or(symbol))
}

/// Rust's legacy mangling is valid C++ too; the hash tells them apart.
fn is_rust(symbol: &str) -> bool {
    symbol.starts_with("_R")
        || symbol
            .len()
            .checked_sub(20)
            .and_then(|at| symbol.get(at..))
            .is_some_and(|end| end.starts_with("17h") && end.ends_with('E'))
}

/// Compilers number the copies that they make of a function: `.llvm.123`, `.isra.0`, `.cold`.
fn without_clone_suffixes(name: &str) -> &str {
    const MARKS: [&str; 8] = [
        " [clone .",
        ".llvm.",
        ".isra.",
        ".constprop.",
        ".part.",
        ".lto_priv.",
        ".__uniq.",
        ".localalias",
    ];
    let cut = MARKS.iter().filter_map(|mark| name.find(mark)).filter(|&at| at > 0).min();
    let name = &name[..cut.unwrap_or(name.len())];
    let name = match name.rsplit_once('.') {
        Some((stem, number)) if name.starts_with('_') && number.parse::<u64>().is_ok() => stem,
        _ => name,
    };
    name.strip_suffix(".cold").filter(|stem| !stem.is_empty()).unwrap_or(name)
}

fn without_hashes(name: &str) -> String {
    let is_hash = |text: &str| {
        (15..=16).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let name =
        name.rsplit_once("::h").filter(|(_, hash)| is_hash(hash)).map_or(name, |(stem, _)| stem);
    let mut pieces = name.split('[');
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once(']') {
            Some((hash, rest)) if is_hash(hash) => result.push_str(rest),
            _ => result.extend(["[", piece]),
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_what_differs_between_builds() {
        for (raw, name) in [
            ("_ZN5lexer11scan_string17h0123456789abcdefE.llvm.4821", "lexer::scan_string"),
            ("lexer::scan_string::h0123456789abcdef", "lexer::scan_string"),
            ("_RNvCs1234_7mycrate3foo", "mycrate::foo"),
            ("core[0123456789abcdef]::slice::<impl [T]>::sort", "core::slice::<impl [T]>::sort"),
            ("_ZN2ns3addEii", "ns::add(int, int)"),
            ("ns::add(int, int) [clone .cold]", "ns::add(int, int)"),
            ("decode.constprop.0.isra.0", "decode"),
            ("memcpy@@GLIBC_2.14", "memcpy"),
            ("text/template.init.0", "text/template.init.0"),
            ("(below main)", "(below main)"),
        ] {
            assert_eq!(readable(raw), name);
        }
    }

    #[test]
    fn recursion_marks_go_and_lifetimes_stay() {
        assert_eq!(without_context("walk'2"), ("walk", true));
        assert_eq!(without_context("walk'2'main"), ("walk", true));
        assert_eq!(without_context("walk'main"), ("walk", false));
        assert_eq!(
            without_context("<T as Fn<for<'a> fn(&'a u8)>>::call"),
            ("<T as Fn<for<'a> fn(&'a u8)>>::call", false)
        );
    }
}
