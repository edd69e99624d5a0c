//! What a file is to its language's own tools.

use std::path::Path;

/// Gives one of the repository's files.
pub type Read<'a> = &'a dyn Fn(&Path) -> Option<String>;

pub fn holds(path: &Path, read: Read<'_>, signs: &[&str]) -> bool {
    read(path).is_some_and(|text| signs.iter().any(|sign| text.contains(sign)))
}

/// Whether those tools treat it as a test, a benchmark, an example or a build script.
pub fn is_auxiliary(path: &Path, read: Read<'_>) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let holds = |signs: &[&str]| holds(path, read, signs);
    let is_under = |folder: &str| path.iter().any(|part| part == folder);
    match name.rsplit_once('.').unwrap_or_default() {
        (_, "rs") => {
            path.ancestors().any(|part| is_cargos_extra(part, read) || is_test_module(part, read))
        }
        (stem, "go") => stem.ends_with("_test") || is_under("testdata"),
        ("conftest", "py") => true,
        ("setup", "py") => holds(&["setuptools", "distutils"]),
        (stem, "py") => {
            (stem.starts_with("test") || stem.ends_with("_test"))
                && holds(&["def test", "class Test", "TestCase"])
        }
        (stem, "js" | "cjs" | "mjs" | "jsx" | "ts" | "cts" | "mts" | "tsx") => {
            is_under("__tests__")
                || [".test", ".spec", ".bench"].iter().any(|end| stem.ends_with(end))
        }
        _ => false,
    }
}

fn is_cargos_extra(part: &Path, read: Read<'_>) -> bool {
    ["tests", "benches", "examples", "build.rs"].iter().any(|name| is_cargos(name, part, read))
}

/// Whether `part` has that name and stands beside a manifest, where Cargo looks for it.
pub fn is_cargos(name: &str, part: &Path, read: Read<'_>) -> bool {
    part.ends_with(name) && read(&part.with_file_name("Cargo.toml")).is_some()
}

/// Unless `must_cover` holds it, nobody expects a benchmark to run what has such a name.
pub fn is_named_auxiliary(path: &Path) -> bool {
    const AUXILIARY: &str = "test tests testing testdata spec example examples bench benches benchmark benchmarks doc docs fuzz";
    let is_listed = |word: &str| AUXILIARY.split(' ').any(|it| it.eq_ignore_ascii_case(word));
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let mut folders = path.parent().into_iter().flatten();
    folders.any(|folder| is_listed(&folder.to_string_lossy()))
        || stem.split(['_', '.', '-']).any(is_listed)
}

/// A file or a folder whose parent declares it under `#[cfg(test)]`.
fn is_test_module(part: &Path, read: Read<'_>) -> bool {
    let (Some(stem), Some(folder)) = (part.file_stem(), part.parent()) else { return false };
    let declaration = format!("#[cfg(test)]mod{};", stem.display());
    let parents = ["mod.rs", "lib.rs", "main.rs"].map(|name| folder.join(name));
    let mut texts =
        parents.into_iter().chain([folder.with_extension("rs")]).filter_map(|it| read(&it));
    texts.any(|text| String::from_iter(text.split_whitespace()).contains(&declaration))
}

/// The lines of the module of tests inside a file, if it has one.
pub fn inline_tests(text: &str) -> Option<std::ops::Range<u32>> {
    let lines = Vec::from_iter(text.lines());
    let opens = |pair: &[&str]| {
        pair[0] == "#[cfg(test)]" && pair[1].contains("mod ") && pair[1].ends_with('{')
    };
    let start = lines.windows(2).position(opens)?;
    let length = lines[start..].iter().position(|line| *line == "}")?;
    Some(start as u32 + 1..(start + length) as u32 + 2)
}

/// Anything but prose, pictures, data and settings may be a program, in a language that perfgate does not know.
pub fn may_be_code(path: &Path, read: Read<'_>) -> bool {
    const OTHERS: &str = "md mdx txt rst adoc pdf png jpg jpeg gif webp ico svg html css json jsonl yml yaml toml xml \
        csv tsv dat bin gz zip snap golden pyi typed ini cfg lock mod sum cmake mk bazel";
    match path.extension() {
        Some(own) => !OTHERS.split(' ').any(|ending| own.eq_ignore_ascii_case(ending)),
        None => is_bare_script(path, read),
    }
}

/// A file with no ending that names its interpreter.
pub fn is_bare_script(path: &Path, read: Read<'_>) -> bool {
    path.extension().is_none() && read(path).is_some_and(|text| text.starts_with("#!"))
}

/// Cargo only looks at the sources of a library that it has from an earlier build.
pub fn is_reused_unread(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "rs")
}

/// Python only looks at a module whose bytecode it has.
pub fn is_run_unread(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "py")
}

/// A list of pins that the build itself resolves, so that no installed copy can stand in.
pub fn is_resolved_by_build(path: &Path) -> bool {
    ["Cargo.lock", "go.mod", "go.sum"].iter().any(|name| path.ends_with(name))
}

/// The end of the path at which an installer would put a copy of this module.
pub fn installed_path<'a>(path: &'a Path, root: &Path) -> Option<&'a Path> {
    path.extension().filter(|it| *it == "py")?;
    let outside =
        path.ancestors().skip(1).find(|it| !root.join(it).join("__init__.py").exists())?;
    path.strip_prefix(outside).ok().filter(|inner| inner.iter().count() > 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_alone_makes_no_test() {
        let read = |path: &Path| match path.to_str()? {
            "Cargo.toml" | "engine/hit_test.py" => Some(String::new()),
            "src/lib.rs" => Some("#[cfg(test)]\nmod checks;\nmod test;".into()),
            "engine/ray_test.py" => Some("def test_ray(): pass".into()),
            _ => None,
        };
        for path in
            ["tests/a.rs", "src/checks/a.rs", "a/hit_test.go", "engine/ray_test.py", "a.spec.ts"]
        {
            assert!(is_auxiliary(path.as_ref(), &read), "{path}");
        }
        for path in [
            "src/tests/a.rs",
            "src/test.rs",
            "src/build.rs",
            "tests/hit_test.c",
            "engine/hit_test.py",
            "spec.ts",
        ] {
            assert!(!is_auxiliary(path.as_ref(), &read), "{path}");
        }
    }
}
