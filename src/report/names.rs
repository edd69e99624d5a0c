//! Benchmarks' names, as short as tells them apart.

use crate::model::{BenchmarkResult, Report};

/// Drops the leading folders, packages and targets that all of a report's benchmarks share.
pub struct Names<'a> {
    shared: &'a str,
}

impl<'a> Names<'a> {
    pub fn of(report: &'a Report) -> Self {
        let names = report.benchmarks.iter().map(without_unit);
        let mut stems = names.map(|name| family(name).map_or(name, |it| it.0));
        let first = stems.next().unwrap_or_default();
        let shared = stems.fold(parent(first), |mut shared, stem| {
            while !parent(stem).starts_with(shared) {
                shared = parent(shared.trim_end_matches(['/', ':']));
            }
            shared
        });
        Self { shared }
    }

    pub fn short<'n>(&self, name: &'n str) -> &'n str {
        name.strip_prefix(self.shared).unwrap_or(name)
    }
}

/// A figure's name ends in its unit, whose `/` parts no folders.
fn without_unit(benchmark: &BenchmarkResult) -> &str {
    let mut figures = benchmark.with_figures([].into_iter());
    let cut = figures.find_map(|(it, _)| benchmark.name.strip_suffix(it.label)?.strip_suffix(':'));
    cut.unwrap_or(&benchmark.name)
}

/// Up to and with the last `/` or `::` that something follows. A command's words stay whole.
fn parent(name: &str) -> &str {
    let path =
        name.split([' ', '<', '(', '[']).next().unwrap_or_default().trim_end_matches(['/', ':']);
    let end = path.rfind('/').map(|at| at + 1).max(path.rfind("::").map(|at| at + 2));
    &name[..end.unwrap_or(0)]
}

/// The name without its parameters, and what stands for them: `sort` and `/*` for `sort/1024`.
pub fn family(name: &str) -> Option<(&str, &'static str)> {
    if let Some((stem, _)) = name.strip_suffix(']').and_then(|it| it.split_once('[')) {
        return Some((stem, "[*]"));
    }
    let is_parameter = |it: &str| it.starts_with(char::is_numeric) || it.contains('=');
    let (stem, _) = name.rsplit_once('/').filter(|(_, last)| is_parameter(last))?;
    Some((family(stem).map_or(stem, |it| it.0), "/*"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shortened(names: &[&str]) -> Vec<String> {
        let benchmarks =
            names.iter().map(|it| BenchmarkResult { name: (*it).into(), ..Default::default() });
        let report = Report { benchmarks: benchmarks.collect(), ..Report::default() };
        names.iter().map(|name| Names::of(&report).short(name).into()).collect()
    }

    #[test]
    fn only_what_all_share_is_dropped_and_a_family_keeps_its_stem() {
        assert_eq!(shortened(&["p/t/sort/8", "p/t/sort/64/2"]), ["sort/8", "sort/64/2"]);
        assert_eq!(shortened(&["p/t/a", "p/u/a"]), ["t/a", "u/a"]);
        assert_eq!(shortened(&["t/x.py::a[1/2]", "t/x.py::b"]), ["a[1/2]", "b"]);
        assert_eq!(shortened(&["gzip data/big", "/", "é/"]), ["gzip data/big", "/", "é/"]);
    }
}
