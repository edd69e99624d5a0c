//! One readable name for a function, whichever build and tool it comes from.

use std::fmt::{self, Write};

use rustc_hash::FxHashMap;

use crate::model::{FunctionId, UNNAMED};

pub const KERNEL: &str = "(kernel)";

/// The functions that some spellings stand for, since making a name readable is slow.
#[derive(Default)]
pub struct Spellings(FxHashMap<Box<str>, FunctionId>);

impl Spellings {
    pub fn function(&mut self, raw: &str, resolve: impl FnOnce() -> FunctionId) -> FunctionId {
        const MOST_KEPT: usize = 200_000;
        self.0.get(raw).copied().unwrap_or_else(|| {
            if self.0.len() == MOST_KEPT {
                self.0.clear();
            }
            *self.0.entry(raw.into()).or_insert(resolve())
        })
    }
}

/// Splits off Callgrind's `'2`, which marks a function that is already on the stack, and the
/// `'caller` chain of `--separate-callers`.
pub fn without_context(raw: &str) -> (&str, bool) {
    // A quote inside a Rust lifetime or a C++ literal does not follow the end of a name.
    let ends_name =
        |before: &str| before.ends_with(|c: char| c.is_alphanumeric() || "_)>}]".contains(c));
    if !raw.contains('\'') {
        return (raw, false);
    }
    let (operator, mut depth) = (raw.find("operator<").unwrap_or(raw.len()), 0_isize);
    let quote = raw.bytes().enumerate().position(|(at, byte)| {
        depth += isize::from(b"<(".contains(&byte)) - isize::from(b">)".contains(&byte));
        byte == b'\'' && ends_name(&raw[..at]) && (depth <= 0 || operator < at)
    });
    match quote.map(|at| raw.split_at(at)) {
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
    let as_rust = if is_rust(symbol) { rustc_demangle::try_demangle(symbol).ok() } else { None };
    let demangled =
        as_rust.and_then(|name| spelt_out(|text| write!(text, "{name:#}"))).or_else(|| {
            let parsed =
                symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok())??;
            spelt_out(|text| parsed.structured_demangle(text, &Default::default()))
        });
    let name = demangled.as_deref().unwrap_or(symbol);
    without_hashes(unescaped(name).as_deref().unwrap_or(name))
}

/// A mangled name can refer to its own parts, so a short one may stand for gigabytes.
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        const MOST_BYTES: usize = 64 << 10;
        self.0.push_str(piece);
        if self.0.len() > MOST_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}

fn spelt_out(demangle: impl FnOnce(&mut Bounded) -> fmt::Result) -> Option<String> {
    let mut text = Bounded(String::new());
    demangle(&mut text).ok().map(|()| text.0)
}

/// A C++ demangler takes a legacy Rust name apart, but leaves its `$LT$` and `..`. Put together
/// again, it is one that Rust's demangler reads.
fn unescaped(name: &str) -> Option<String> {
    // Every other escape stands between one of these and its closing one.
    let is_escaped = name.contains('$') && ["$LT$", "$u7b$"].iter().any(|it| name.contains(it));
    (is_escaped && !name.starts_with("_Z")).then_some(())?;
    let with_length = |segment: &str| {
        segment
            .starts_with(|c: char| !c.is_ascii_digit())
            .then(|| format!("{}{segment}", segment.len()))
    };
    let mangled = format!("_ZN{}E", name.split("::").map(with_length).collect::<Option<String>>()?);
    Some(rustc_demangle::try_demangle(&mangled).ok()?.to_string())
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
            (
                "_$LT$alloc..vec..Vec$LT$T$GT$$u20$as$u20$core..ops..Drop$GT$::drop::h0123456789abcdef",
                "<alloc::vec::Vec<T> as core::ops::Drop>::drop",
            ),
            ("app::main::_$u7b$$u7b$closure$u7d$$u7d$", "app::main::{{closure}}"),
            ("_ZN3app13Pair$LT$T$GT$3newE", "app::Pair<T>::new"),
            ("java/util/Map$Entry$1::run", "java/util/Map$Entry$1::run"),
            ("com/app/Outer$C$Inner::run", "com/app/Outer$C$Inner::run"),
        ] {
            assert_eq!(readable(raw), name);
        }
    }

    #[test]
    fn a_name_that_would_be_huge_stays_mangled() {
        // Each parameter is a pair of the one before it.
        let nested = |levels: u32| {
            let pair = |id| format!("S_IS{0}_S{0}_E", char::from_digit(id, 36).unwrap());
            format!("_Z1f1PIiiE{}", (0..levels).map(pair).collect::<String>().to_uppercase())
        };
        assert_eq!(readable(&nested(1)), "f(P<int, int>, P<P<int, int>, P<int, int> >)");
        assert_eq!(readable(&nested(35)), nested(35));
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
