//! The files of a project that a runner's checkout will have too.

use std::path::{Path, PathBuf};

pub struct Tree {
    /// The repository's.
    pub root: PathBuf,
    /// The project's, from the root.
    pub folder: PathBuf,
    /// All that git does not ignore, from the root.
    pub paths: Vec<PathBuf>,
}

impl Tree {
    /// From the project's folder, like every name that the methods below take.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        let inside = self.paths.iter().filter(|path| self.root.join(path).is_file());
        inside.filter_map(|path| path.strip_prefix(&self.folder).ok()?.to_str())
    }

    pub fn has(&self, name: &str) -> bool {
        self.is_listed(&self.folder.join(name))
    }

    fn is_listed(&self, path: &Path) -> bool {
        self.paths.iter().any(|each| each == path) && self.root.join(path).is_file()
    }

    pub fn first_of<'a>(&self, names: &[&'a str]) -> Option<&'a str> {
        names.iter().copied().find(|name| self.has(name))
    }

    /// The nearest of these, in the project's folder or above it, as a path from the root.
    pub fn nearest(&self, names: &[&str]) -> Option<String> {
        let mut places =
            self.folder.ancestors().flat_map(|folder| names.iter().map(|name| folder.join(name)));
        places.find(|path| self.is_listed(path)).map(|path| path.to_string_lossy().into_owned())
    }

    /// Empty if it is not there.
    pub fn read(&self, name: &str) -> String {
        crate::sys::files::read_text(&self.root.join(&self.folder).join(name))
    }

    pub fn toml(&self, name: &str) -> serde_json::Value {
        toml::from_str(&self.read(name)).unwrap_or_default()
    }

    /// The files with this ending that hold any of `signs`.
    pub fn holding(&self, ending: &str, signs: &[&str]) -> impl Iterator<Item = &str> {
        self.files().filter(move |name| {
            name.ends_with(ending) && {
                let text = self.read(name);
                signs.iter().any(|sign| text.contains(sign))
            }
        })
    }

    /// False for the source of a test runner, whose work grows with every test, and for one that
    /// times itself, which runs for as long as it likes.
    pub fn does_fixed_work(&self, name: &str) -> bool {
        const SIGNS: &str = "timeit perf_counter time.time( monotonic pyperf unittest pytest \
            performance.now hrtime Date.now console.time Benchmark.Suite benchmark' benchmark\" mitata tinybench benny \
            chrono:: clock_gettime gettimeofday clock() Instant::now time.Now( benchmark/benchmark.h nanobench \
            gtest catch2/ catch.hpp doctest cmocka unity.h";
        let (text, lower) = (self.read(name), name.to_lowercase());
        let is_test = |word: &str| {
            word.starts_with("test")
                || word.ends_with("test")
                || word.ends_with("tests")
                || word == "check"
        };
        !SIGNS.split_whitespace().any(|sign| text.contains(sign))
            && !lower.split(['/', '_', '-', '.']).any(is_test)
    }

    /// A script that is named as a benchmark, with one of these extensions.
    pub fn bench_script(&self, extensions: &[&str]) -> Option<String> {
        let is_one = |name: &&str| {
            let Some((stem, extension)) = name.rsplit_once('.') else { return false };
            let stem = stem.strip_suffix("/index").or(stem.strip_suffix("/run")).unwrap_or(stem);
            let last = stem.rsplit('/').next().unwrap_or(stem);
            extensions.contains(&extension)
                && ["bench", "benchmark", "benchmarks"].contains(&last)
                && self.does_fixed_work(name)
        };
        self.files().filter(is_one).min_by_key(|name| name.len()).map(String::from)
    }
}
