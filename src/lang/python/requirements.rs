//! Reads which packages a Python project's files ask for.

use std::collections::BTreeMap;
use std::path::Path;

use crate::lang::installed::normal;

/// In the order in which they are believed.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub enum Installer {
    Uv,
    Poetry,
    Pip,
}

#[derive(Debug, Default, PartialEq)]
pub struct Requirements {
    /// What the file says of each package.
    pub packages: BTreeMap<String, Vec<Requirement>>,
    /// The lines that tell pip where to look.
    pub options: Vec<String>,
}

#[derive(Debug, Hash, PartialEq)]
pub struct Requirement {
    pub text: String,
    /// Where it asks for exactly one version, from an index.
    pub version: Option<String>,
}

pub fn installer_of(path: &Path) -> Option<Installer> {
    match path.file_name()?.to_str()? {
        "uv.lock" => Some(Installer::Uv),
        "poetry.lock" => Some(Installer::Poetry),
        "pyproject.toml" | "setup.py" | "setup.cfg" => Some(Installer::Pip),
        "conanfile.txt" => None,
        name => (name.ends_with(".txt") || name.ends_with(".in")).then_some(Installer::Pip),
    }
}

/// `text` is the part of the file that is about versions.
pub fn read(installer: Installer, path: &Path, text: &str) -> Requirements {
    let mut found = Requirements::default();
    let mut add =
        |name: &str, requirement| found.packages.entry(normal(name)).or_default().push(requirement);
    if installer != Installer::Pip {
        let lock: serde_json::Value = toml::from_str(text).unwrap_or_default();
        for package in lock["package"].as_array().into_iter().flatten() {
            let (source, version) = (&package["source"], package["version"].as_str());
            // The project's own packages are in the checkout.
            if ["editable", "virtual"].iter().all(|key| source[key].is_null()) {
                let is_from_index = source.is_null() || source["registry"].is_string();
                let text = format!("{} {source}", package["version"]);
                let version = version.filter(|_| is_from_index).map(String::from);
                add(package["name"].as_str().unwrap_or_default(), Requirement { text, version });
            }
        }
        return found;
    }
    let text = text.replace("\\\r\n", " ").replace("\\\n", " ");
    let line_of = |line: &str| match path.ends_with("pyproject.toml") {
        true => serde_json::from_str(line.trim().trim_end_matches(',')).unwrap_or_default(),
        false => line.split(" #").next().unwrap_or_default().trim().to_owned(),
    };
    let (options, lines): (Vec<String>, Vec<String>) =
        text.lines().map(line_of).partition(|it| it.starts_with('-'));
    for text in lines {
        let Some((name, rest)) = split(&text) else { continue };
        let version = rest.strip_prefix("==").and_then(|it| it.split_whitespace().next());
        let version = version.map(|it| it.trim_end_matches(';').to_owned());
        add(name, Requirement { version, text: text.clone() });
    }
    // These would install more than what has moved.
    let installs = |it: &String| {
        ["-r", "--requirement", "-e", "--editable"].iter().any(|flag| it.starts_with(flag))
    };
    Requirements { options: options.into_iter().filter(|it| !installs(it)).collect(), ..found }
}

/// The name, and what follows it and its extras.
fn split(requirement: &str) -> Option<(&str, &str)> {
    let end = requirement.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c));
    let (name, rest) = requirement.split_at(end.unwrap_or(requirement.len()));
    let rest = rest.trim_start();
    let rest = if rest.starts_with('[') { rest.split_once(']')?.1.trim_start() } else { rest };
    let goes_on = ["==", ">", "<", "~=", "!=", ";", "@", "("].iter().any(|it| rest.starts_with(it));
    (name.starts_with(|c: char| c.is_ascii_alphanumeric()) && (rest.is_empty() || goes_on))
        .then_some((name, rest))
}

/// The requirements with a version among the strings and lines of setuptools' files, which are not run.
pub fn among(text: &str) -> Vec<&str> {
    let has_version = |piece: &&str| {
        let version =
            split(piece).map(|(_, rest)| rest.trim_start_matches(['=', '<', '>', '~', '!', ' ']));
        piece.contains(['=', '<', '>'])
            && version.is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()))
    };
    let pieces = text.lines().flat_map(|line| {
        let value = line.split_once(" = ").map_or(line, |it| it.1);
        [value].into_iter().chain(line.split(['"', '\'']).skip(1).step_by(2))
    });
    pieces.map(str::trim).filter(has_version).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lang::pins;

    fn versions(name: &str, text: &str) -> Vec<(String, Option<String>)> {
        let (path, text) = (Path::new(name), || text.to_owned());
        let found = read(installer_of(path).unwrap(), path, &pins::part_of(path, &text).unwrap());
        found.packages.into_iter().map(|(name, all)| (name, all[0].version.clone())).collect()
    }

    #[test]
    fn every_kind_of_file_gives_its_pins() {
        for (name, text) in [
            (
                "requirements.txt",
                "-r more.txt\r\n# a==1\r\nFast.Json[c]==1.2 \\\r\n  --hash=sha256:0  # via a\r\nsix>=1\r\n./local\r\n",
            ),
            (
                "pyproject.toml",
                "[project]\nname = 'a'\ndependencies = ['fast-json==1.2; os_name == \"posix\"']\n[dependency-groups]\ndev = ['six']",
            ),
            (
                "setup.py",
                "import numpy\nsetup(python_requires='>=3', install_requires=['fast_json==1.2', \"six>=1\"])",
            ),
            (
                "setup.cfg",
                "[options]\npython_requires = >=3\ninstall_requires =\n  fast-json == 1.2\ntests_require = six>=1",
            ),
            (
                "poetry.lock",
                "[[package]]\nname = 'fast-json'\nversion = '1.2'\n[[package]]\nname = 'six'\nversion = '1'\nsource.type = 'git'",
            ),
            (
                "uv.lock",
                "[[package]]\nname = 'a'\nsource.editable = '.'\n[[package]]\nname = 'fast-json'\nversion = '1.2'\nsource.registry = 'x'\n[[package]]\nname = 'six'\nsource.git = 'x'",
            ),
        ] {
            let expected = [("fast_json".into(), Some("1.2".into())), ("six".into(), None)];
            assert_eq!(versions(name, text), expected, "{name}");
        }
    }
}
