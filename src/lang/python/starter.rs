//! Recognises a Python project, and what its tests need installed.

use std::path::Path;

use serde_json::Value;

use super::virtualenv::USUAL_NAMES;
use super::{extensions, pytest};
use crate::lang::starter::{Starter, Step, Tree, Work, list};
use crate::model::shell_words;

/// Has git ignore the virtualenv, which would otherwise count among head's untracked files.
const MAKE_VIRTUALENV: &str = "python3 -m venv .venv && echo '*' > .venv/.gitignore";
const PACKAGE_FILES: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];
/// How projects name the extras, groups and files that list what their tests need.
const FOR_TESTS: [&str; 7] =
    ["test", "tests", "testing", "bench", "benchmark", "benchmarks", "perf"];
/// These hold much more, so they are taken only if there is nothing closer.
const FOR_DEVELOPERS: [&str; 3] = ["dev", "develop", "development"];

pub fn find(tree: &Tree) -> Option<Starter> {
    let modules =
        tree.holding(".py", &["benchmark"]).filter(|it| pytest::has_benchmark(&tree.read(it)));
    let modules = Vec::from_iter(modules);
    let is_marked = tree.first_of(&PACKAGE_FILES).is_some() || tree.has("requirements.txt");
    // A folder of scripts has neither, so its benchmarks must show what it is.
    if !is_marked && modules.iter().all(|it| is_in_inner_project(tree, it)) {
        return None;
    }
    let (manifest, has_suite) = (tree.toml("pyproject.toml"), !modules.is_empty());
    let (kind, work) = if has_suite {
        (
            "a Python project with pytest benchmarks",
            Work::Suite("pytest", targets(tree, &manifest, &modules)),
        )
    } else {
        ("a Python project", Work::script("python3", tree.bench_script(&["py"])))
    };
    let stated = manifest["project"]["requires-python"]
        .as_str()
        .or(manifest["tool"]["poetry"]["dependencies"]["python"].as_str())
        .and(tree.nearest(&["pyproject.toml"]));
    // With pyenv, the file may name someone's virtualenv instead.
    let names_version = |file: &String| {
        let text = tree.read(&tree.root.join(file).to_string_lossy());
        text.trim_start().trim_start_matches("pypy").starts_with(|c: char| c.is_ascii_digit())
    };
    let pinned = tree.nearest(&[".python-version"]).filter(names_version);
    let (input, version) = match pinned.or(stated) {
        Some(file) => ("python-version-file", file),
        None => ("python-version", "3.x".into()),
    };
    let mut set_up = vec![Step::Uses("actions/setup-python@v7", vec![(input, version)])];
    let commands = installation(tree, &manifest, has_suite);
    let note = advice(tree, &commands);
    set_up.extend(commands.into_iter().map(Step::Run));
    let starter = match extensions::has_extensions(tree.files().map(Path::new), &|it| tree.read(it))
    {
        true => Starter::new(
            &format!("{kind}, and extensions that each side will build"),
            &["python3", "cc"],
        ),
        false => Starter::new(kind, &["python3"]),
    };
    Some(Starter { work, set_up, note, ..starter })
}

/// Such as the bindings of a library in another language. A list of requirements makes no project.
fn is_in_inner_project(tree: &Tree, module: &str) -> bool {
    let mut folders = module.match_indices('/').map(|(at, _)| &module[..=at]);
    folders.any(|folder| PACKAGE_FILES.iter().any(|name| tree.has(&format!("{folder}{name}"))))
}

/// A suite's line that says where these `modules` are, if a bare `pytest` may not collect them.
fn targets(tree: &Tree, manifest: &Value, modules: &[&str]) -> String {
    let settings = ["pytest.ini", "setup.cfg", "tox.ini"].map(|name| tree.read(name)).concat();
    let is_narrowed = (settings + &manifest["tool"]["pytest"].to_string()).contains("testpaths");
    let is_usual = |module: &str| {
        module
            .rsplit('/')
            .next()
            .is_some_and(|it| it.starts_with("test_") || it.ends_with("_test.py"))
    };
    if !is_narrowed && modules.iter().all(|it| is_usual(it)) {
        return String::new();
    }
    // A folder also takes in the benchmarks that are written later.
    let place = |module: &&str| match module.rsplit_once('/') {
        Some((folder, _)) if is_usual(module) => folder.to_owned(),
        _ => (*module).to_owned(),
    };
    let places = std::collections::BTreeSet::from_iter(modules.iter().map(place));
    format!("targets = {}\n", list(&Vec::from_iter(places)))
}

fn advice(tree: &Tree, commands: &[String]) -> Option<String> {
    let has_one = std::env::var_os("VIRTUAL_ENV").is_some()
        || USUAL_NAMES.iter().any(|name| tree.root.join(&tree.folder).join(name).exists());
    // A runner has pipx, and a developer has the tool itself.
    let line =
        Vec::from_iter(commands.iter().map(|it| it.trim_start_matches("pipx run "))).join(" && ");
    (commands.len() > 1 && !has_one).then(|| {
        format!("there is no virtualenv here; to make one as the workflow does, run `{line}`")
    })
}

/// Commands that fill `.venv`, which benchmarks then run in.
fn installation(tree: &Tree, manifest: &Value, has_suite: bool) -> Vec<String> {
    let poetry = &manifest["tool"]["poetry"];
    let extras = wanted(extras(tree, manifest));
    let groups = wanted(lists(&manifest["dependency-groups"]).chain(lists(&poetry["group"])));
    let each = |flag: &str, names: &[String]| -> String {
        names.iter().map(|name| format!(" {flag} {}", shell_words([name]))).collect()
    };
    let (mut commands, mut packages) = (vec![MAKE_VIRTUALENV.to_owned()], String::new());
    if tree.has("poetry.lock") || (poetry.is_object() && manifest["project"].is_null()) {
        let flags = each("--extras", &extras) + &each("--with", &groups);
        commands.push(format!("pipx run poetry install{flags}"));
    } else if tree.has("uv.lock") {
        let flags = each("--extra", &extras) + &each("--group", &groups);
        // Without `--inexact`, uv would remove pip.
        commands.push(format!("pipx run uv sync --frozen --inexact{flags}"));
    } else {
        let describes_package =
            ["project", "build-system"].iter().any(|key| manifest[key].is_object());
        if describes_package || tree.has("setup.py") {
            let own =
                if extras.is_empty() { ".".into() } else { format!(".[{}]", extras.join(",")) };
            packages += &each("--editable", &[own]);
        }
        if !groups.is_empty() {
            commands.push(".venv/bin/pip install 'pip>=25.1'".into());
        }
        packages += &(each("--group", &groups) + &each("--requirement", &requirement_files(tree)));
    }
    packages += if has_suite { " pytest pytest-benchmark" } else { "" };
    // Its tests may import it, though no list of requirements that is taken names it.
    let is_imported = has_suite
        && tree
            .holding(
                ".py",
                &["import pytest_codspeed", "from pytest_codspeed", "codspeed_benchmark"],
            )
            .next()
            .is_some();
    packages += if is_imported { " pytest-codspeed" } else { "" };
    commands.extend((!packages.is_empty()).then(|| format!(".venv/bin/pip install{packages}")));
    commands
}

/// A name, and the text of what it lists.
type List = (String, String);

fn lists(table: &Value) -> impl Iterator<Item = List> {
    table.as_object().into_iter().flatten().map(|(name, list)| (name.clone(), list.to_string()))
}

fn wanted(lists: impl IntoIterator<Item = List>) -> Vec<String> {
    let (broad, narrow): (Vec<List>, Vec<List>) = lists
        .into_iter()
        .partition(|(name, _)| FOR_DEVELOPERS.contains(&name.as_str()) || name == "all");
    let is_for_tests =
        |(name, text): &List| FOR_TESTS.contains(&name.as_str()) || text.contains("pytest");
    let mut chosen: Vec<List> = narrow.into_iter().filter(is_for_tests).collect();
    if !chosen.iter().any(|(_, text)| text.contains("pytest")) {
        let helps = |list: &List| is_for_tests(list) || (chosen.is_empty() && list.0 != "all");
        let more = broad.into_iter().find(helps);
        chosen.extend(more);
    }
    chosen.into_iter().map(|(name, _)| name).collect()
}

fn extras(tree: &Tree, manifest: &Value) -> Vec<List> {
    let declared = lists(&manifest["project"]["optional-dependencies"])
        .chain(lists(&manifest["tool"]["poetry"]["extras"]));
    // setuptools' own files are not evaluated, so only the usual names are looked for there.
    let (script, settings) = (tree.read("setup.py"), tree.read("setup.cfg"));
    let script = script.split_once("extras_require").unwrap_or_default().1;
    let section = settings.split_once("[options.extras_require]").unwrap_or_default().1;
    let section = section.split("\n[").next().unwrap_or_default().replace(' ', "");
    let usual = FOR_TESTS.into_iter().chain(FOR_DEVELOPERS).filter(|name| {
        ["'", "\""].iter().any(|quote| script.contains(&format!("{quote}{name}{quote}:")))
            || section.contains(&format!("\n{name}="))
    });
    declared.chain(usual.map(|name| (name.to_owned(), String::new()))).collect()
}

/// Such as `requirements.txt`, `requirements-dev.txt`, `requirements/test.txt` and `tests/requirements.txt`.
fn requirement_files(tree: &Tree) -> Vec<String> {
    let purpose = |path: &str| {
        let words = path.strip_suffix(".txt")?.split(['/', '-', '_', '.']);
        let (own, others): (Vec<&str>, Vec<&str>) = words.partition(|word| *word == "requirements");
        (!own.is_empty() && others.len() <= 1).then(|| others.concat())
    };
    let files: Vec<(&str, String)> =
        tree.files().filter_map(|path| Some((path, purpose(path)?))).collect();
    let chosen = wanted(files.iter().map(|(path, purpose)| (purpose.clone(), tree.read(path))));
    let is_needed =
        |purpose: &String| ["", "base"].contains(&purpose.as_str()) || chosen.contains(purpose);
    files.iter().filter(|(_, purpose)| is_needed(purpose)).map(|(path, _)| (*path).into()).collect()
}
