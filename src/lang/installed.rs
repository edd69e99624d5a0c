//! Which installed package a file is part of, and which packages a change to a list of pins moves.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::sys::files;

/// They run a benchmark or start its interpreter, and are no part of what it measures.
const TOOLS: &str = "pytest pluggy iniconfig coverage setuptools pip vitest @vitest vite tinybench";

/// As every tool's spelling of a package's name can be compared.
pub(super) fn normal(name: &str) -> String {
    name.to_lowercase().replace(['-', '.'], "_")
}

pub(super) fn is_tool(name: &str) -> bool {
    TOOLS.split(' ').any(|tool| name.split(['_', '/']).next() == Some(tool))
}

#[derive(Default)]
pub struct Packages {
    /// For each folder of Python's packages: the distribution that installed each entry.
    owners: BTreeMap<PathBuf, BTreeMap<String, String>>,
}

impl Packages {
    /// `None` for a file in no package manager's folder, for a package's metadata, and for a tool.
    pub fn of(&mut self, path: &Path) -> Option<String> {
        let text = path.to_str()?;
        let name = if let Some((_, inner)) = text.rsplit_once("/node_modules/") {
            let depth = if inner.starts_with('@') { 2 } else { 1 };
            Vec::from_iter(inner.split('/').take(depth)).join("/")
        } else if let Some((_, inner)) = text.rsplit_once("/gems/") {
            inner.split('/').next()?.rsplit_once('-')?.0.into()
        } else {
            let (_, inner) =
                text.rsplit_once("/site-packages/").or(text.rsplit_once("/dist-packages/"))?;
            let folder = Path::new(&text[..text.len() - inner.len()]);
            let owners = self.owners.entry(folder.into()).or_insert_with(|| owners_in(folder));
            let top = inner.split('/').next().filter(|it| {
                !["-info", ".pth", "__pycache__"].iter().any(|end| it.ends_with(end))
                    && !it.starts_with("__editable__")
            })?;
            owners.get(top).cloned().unwrap_or(top.split('.').next()?.into())
        };
        Some(normal(&name)).filter(|name| !is_tool(name))
    }

    /// Whether it is in a package manager's folder.
    pub fn is_managed(path: &Path) -> bool {
        path.iter().any(|part| {
            ["node_modules", "gems", "site-packages", "dist-packages"].iter().any(|it| part == *it)
        })
    }

    /// For a file that was installed by hand: its own name, and those of the folders around it.
    pub fn guesses(path: &Path) -> impl Iterator<Item = String> {
        path.iter().filter_map(|part| Some(normal(part.to_str()?.split('.').next()?)))
    }
}

/// The distribution that installed each entry of a folder of Python's packages.
pub(super) fn owners_in(folder: &Path) -> BTreeMap<String, String> {
    let mut owners = BTreeMap::new();
    for entry in files::entries(folder) {
        let name = entry.file_name().to_string_lossy().into_owned();
        let Some((distribution, _)) = name.split_once('-') else { continue };
        let record = files::read_text(&entry.path().join("RECORD"));
        let tops = record.lines().filter_map(|line| line.split(['/', ',']).next());
        owners.extend(tops.map(|top| (top.to_owned(), distribution.to_owned())));
    }
    owners
}

/// The words in each entry that only one of two lists of pins has. That names what moved in any lock
/// file's format, and a few words more.
pub fn moved(texts: [&str; 2]) -> BTreeSet<String> {
    let [one, other] = texts.map(entries);
    let lines = one.symmetric_difference(&other).flat_map(|(names, _)| names);
    let words =
        lines.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"_-.@/".contains(c)));
    let name = |word: &str| {
        let word = word.rsplit("node_modules/").next()?.trim_start_matches('/');
        let version = word.rfind('@').filter(|&at| at > 0).unwrap_or(word.len());
        Some(normal(&word[..version])).filter(|name| name.contains(char::is_alphabetic))
    };
    words.filter_map(name).collect()
}

/// Each line, after those that name its package: its TOML table's `name`, or else itself and the less
/// indented lines above it. What a package asks of others moves only that package.
fn entries(text: &str) -> BTreeSet<(Vec<&str>, &str)> {
    let (mut entries, mut name, mut above) = (BTreeSet::new(), None, Vec::<&str>::new());
    let indent = |line: &str| line.len() - line.trim_start().len();
    let asks = |line: &&str| line.contains("ependencies") || line.contains("\"requires\"");
    let lines = text
        .lines()
        .filter_map(|line| line.split(" #").next())
        .map(|it| it.trim_end().trim_end_matches(','));
    for line in lines.filter(|line| !["", "{"].contains(line) && !line.starts_with('#')) {
        if line.starts_with("[[") || line.starts_with("[metadata") {
            name = None;
        }
        name = line.strip_prefix("name = ").or(name);
        above.retain(|outer| indent(outer) < indent(line));
        above.push(line);
        let own = 1 + above[1..].iter().take_while(|line| !asks(line)).count();
        entries.insert((name.map_or(above[..own].to_vec(), |name| vec![name]), line));
    }
    entries
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_entry_that_moved_is_named() {
        for text in [
            "Lint==1\nFast.Json==VERSION  # via lint\n",
            "[[package]]\nname = \"fast-json\"\nversion = \"VERSION\"\n\n[[package]]\nname = \"lint\"\nversion = \"1\"\n",
            "{\n \"packages\": {\n  \"node_modules/fast-json\": {\n   \"version\": \"VERSION\"\n  },\n  \"node_modules/lint\": {\n   \"version\": \"1\"\n  }\n }\n}",
            "fast-json@^1:\n  version \"VERSION\"\n\nlint@^1:\n  version \"1\"\n",
        ] {
            let names = moved([&text.replace("VERSION", "1"), &text.replace("VERSION", "2")]);
            assert!(names.contains("fast_json") && !names.contains("lint"), "{names:?}");
        }
    }

    #[test]
    fn a_new_package_does_not_move_what_it_needs_and_a_commit_does() {
        for added in [
            "[[package]]\nname = \"lint\"\ndependencies = [\n    { name = \"click\" },\n]\n",
            "lint@^1:\n  dependencies:\n    click \"^8\"\n",
        ] {
            let names = moved(["", added]);
            assert!(names.contains("lint") && !names.contains("click"), "{names:?}");
        }
        assert!(moved(["dep @ git+a.git#aaaa", "dep @ git+a.git#bbbb"]).contains("dep"));
    }

    #[test]
    fn a_file_goes_by_the_name_that_it_was_installed_under() {
        let folder = tempfile::tempdir().unwrap();
        let site = folder.path().join("site-packages");
        files::write(&site.join("PyYAML-6.dist-info/RECORD"), "yaml/a.py,,\n").unwrap();
        let of = |path: &Path| Packages::default().of(path);
        assert_eq!(of(&site.join("yaml/a.py")).as_deref(), Some("pyyaml"));
        assert_eq!(of(&site.join("six.py")).as_deref(), Some("six"));
        assert_eq!(of(&site.join("pytest_cov/a.py")), None);
        assert_eq!(
            of("/a/node_modules/b/node_modules/@c/d/e.js".as_ref()).as_deref(),
            Some("@c/d")
        );
    }
}
