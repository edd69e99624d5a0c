//! Which files say what work a benchmark does, by the look of them.

use std::path::Path;

use super::file_kinds::{Read, is_bare_script};
use crate::model::{Sides, WorkloadFile, is_source, source};

const FOR_BENCHMARKS: &str = "bench benches benchmark benchmarks benchmarking";
/// A source or a manifest in one of these may be read as text, as by a parser.
const FOR_DATA: [&str; 6] = ["data", "testdata", "fixtures", "samples", "corpus", "inputs"];
/// A build that reads one of these puts it into a program, or makes an input of it.
const DATA_ENDINGS: &str = "txt json jsonl csv tsv dat bin xml html sql gz zip";
/// They say how the code is built and loaded, so each side needs its own.
const MANIFESTS: &str = "Cargo.toml build.rs CMakeLists.txt Makefile meson.build go.mod package.json \
    pyproject.toml setup.py setup.cfg tox.ini pytest.ini perfgate.toml";
/// Code that is no source.
const COMPILED: [&str; 8] = ["so", "a", "o", "class", "jar", "wasm", "pyc", "node"];

/// `None` for code, and for what says how that is built.
pub fn kind_of(path: &Path, read: Read<'_>) -> Option<WorkloadFile> {
    let name = path.file_name()?.to_string_lossy();
    let is_setting = MANIFESTS.split_whitespace().any(|it| it.eq_ignore_ascii_case(&name))
        || name.starts_with("tsconfig")
        || path.iter().any(|part| part.as_encoded_bytes().starts_with(b"."))
        || super::pins::is_list(path);
    let is_named = |part: &std::ffi::OsStr| {
        let part = part.to_string_lossy().to_lowercase();
        part.split(['_', '-', '.']).any(|word| FOR_BENCHMARKS.split(' ').any(|it| it == word))
    };
    let is_among_data = path.parent()?.iter().any(|part| FOR_DATA.iter().any(|it| part == *it));
    let has_ending =
        path.extension().is_some_and(|own| DATA_ENDINGS.split(' ').any(|it| own == it));
    if is_setting {
        is_among_data.then_some(WorkloadFile::Data)
    } else if super::ALL.iter().any(|harness| harness.is_source(path, read)) {
        Some(WorkloadFile::HarnessSource)
    } else if path.iter().any(is_named) || has_ending || (is_among_data && is_data(path)) {
        Some(WorkloadFile::Driver)
    } else if is_source(path) {
        (is_among_data || path.iter().any(|part| part == "examples")).then_some(WorkloadFile::Data)
    } else {
        (is_data(path) && !is_bare_script(path, read)).then_some(WorkloadFile::Data)
    }
}

pub fn is_data(path: &Path) -> bool {
    !is_source(path) && !path.extension().is_some_and(|own| COMPILED.iter().any(|it| own == *it))
}

/// Whether two versions of a harness's source differ only in comments and plain tests.
/// Most changes edit those, and should not be measured twice for it.
pub fn do_the_same(path: &Path, texts: Sides<String>) -> bool {
    let file = path.to_string_lossy();
    let telling = texts.map(|text| {
        let mut lines = Vec::from_iter(text.lines());
        for it in source::definitions(&file, text) {
            let span = it.lines.start as usize - 1..(it.lines.end as usize - 1).min(lines.len());
            let is_test =
                ["Test", "test_", "Fuzz", "Example"].iter().any(|start| it.name.starts_with(start))
                    && (file.ends_with(".py") || file.ends_with(".go"))
                    && it.name != "TestMain"
                    && !lines[span.clone()].iter().any(|line| line.contains("benchmark"));
            if is_test {
                lines[span].fill("");
            }
        }
        let comment = if file.ends_with(".py") { "#" } else { "//" };
        lines.retain(|line| !line.trim().is_empty() && !line.trim_start().starts_with(comment));
        lines
    });
    telling.base == telling.head
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sources_inputs_and_code_are_told_apart() {
        let read = |path: &Path| match path.to_str()? {
            "Cargo.toml" | "tests/test_plain.py" => Some(String::new()),
            "test_speed.py" => Some("def test_a(\n    benchmark,\n): pass".into()),
            "speed.cc" => Some("#include \"benchmark/benchmark.h\"".into()),
            "bin/tool" => Some("#!/bin/sh".into()),
            _ => None,
        };
        let kinds = [
            (
                Some(WorkloadFile::HarnessSource),
                "benches/a/b.rs a_test.go test_speed.py conftest.py speed.cc a.bench.ts",
            ),
            (
                Some(WorkloadFile::Driver),
                "bench/main.c bench.py benches/big.yaml rounds.txt data/words",
            ),
            (
                Some(WorkloadFile::Data),
                "words tests/data/big.js src/inputs/load.c fixtures/package.json",
            ),
            (
                None,
                "src/lib.rs tests/test_plain.py bin/tool bench/Cargo.toml requirements.txt App.class .github/bench.yml",
            ),
        ];
        for (kind, paths) in kinds {
            paths.split(' ').for_each(|it| assert_eq!(kind_of(it.as_ref(), &read), kind, "{it}"));
        }
    }

    #[test]
    fn a_new_test_beside_a_benchmark_changes_no_work() {
        let base = "func BenchmarkA(b *testing.B) {\n\trun(10)\n}\n";
        let is_same =
            |head: String| do_the_same("a_test.go".as_ref(), Sides { base: base.into(), head });
        assert!(is_same(format!("{base}\n// New.\nfunc TestA(t *testing.T) {{\n\trun(1)\n}}\n")));
        assert!(!is_same(base.replace("10", "5")));
    }
}
