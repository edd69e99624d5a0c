//! Each side gets the packages that it pins, and the user's own stay as they are.

use crate::support::{Repo, require, tools};

const UNTIMED: [&str; 2] = ["--threshold", "time=off"];

/// Version 2 of `helper` is slower, and each version needs its own of `inner`.
const WHEELS: &str = r#"
import os, zipfile
os.mkdir("wheels")
for version in 1, 2:
    for name, code, needs in [
        ("helper", f"import inner\nassert inner.VERSION == {version}\nsum(range({version} * 200000))", f"Requires-Dist: inner=={version}\n"),
        ("inner", f"VERSION = {version}", ""),
    ]:
        info = f"{name}-{version}.dist-info"
        with zipfile.ZipFile(f"wheels/{name}-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{name}.py", code)
            wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{info}/RECORD", f"{name}.py,,\n{info}/METADATA,,\n{info}/WHEEL,,\n{info}/RECORD,,\n")
"#;

/// `pins` has `helper==1`. Its virtualenv has version 2, a linter and no pip, as one that uv made.
fn python_project(pins: (&str, &str), lock: &str) -> Repo {
    require("Python's venv module", "/usr/bin/python3 -c 'import ensurepip'");
    let mut repo = Repo::empty();
    repo.set("PATH", format!("/usr/bin:/bin:{}", tools().join("installers/bin").display()));
    repo.write("perfgate.toml", "[[bench]]\nname = 'work'\ncommand = ['python3', 'app.py']");
    repo.write("app.py", "import helper");
    repo.write(".gitignore", ".venv\n__pycache__");
    repo.write(pins.0, pins.1);
    repo.write("../wheels.py", WHEELS);
    repo.sh(&format!(
        "python3 ../wheels.py; python3 -m venv --without-pip .venv; site=$(echo .venv/lib/*/site-packages)
        for wheel in wheels/*-2-*; do python3 -m zipfile -e $wheel $site; done
        mkdir $site/lint-2.dist-info; printf 'Metadata-Version: 2.1\nName: lint\nVersion: 2\n' > $site/lint-2.dist-info/METADATA
        {lock}"
    ));
    repo.branch_off();
    repo
}

#[track_caller]
fn assert_upgrade_fails(repo: &Repo) {
    let users = || repo.sh("find .venv -type f | sort | xargs cksum");
    let before = users();
    repo.check(&UNTIMED).exits(1).omits("no build or benchmark read");
    assert_eq!(users(), before);
}

#[test]
#[ignore = "needs Python's venv module"]
fn pip_gives_base_what_it_pins_and_only_a_package_that_is_used_must_be_had() {
    let pins = "--no-index\n--find-links wheels\nhelper==1\nlint==1\n";
    let repo = python_project(("requirements.txt", pins), "");
    repo.edit("requirements.txt", "lint==1", "lint==2");
    repo.check(&UNTIMED).exits(0);
    repo.edit("requirements.txt", "helper==1", "helper==2");
    assert_upgrade_fails(&repo);
    // What is installed need not be head's either.
    repo.edit("requirements.txt", "helper==2", "helper<2");
    repo.check(&UNTIMED).exits(0);
    repo.edit("requirements.txt", "helper<2", "helper==3");
    repo.check(&UNTIMED).exits(2).says(&["head's version could not be installed", "helper==3"]);
}

#[test]
#[ignore = "needs Python's venv module"]
fn a_list_that_the_benchmarks_do_not_run_on_moves_nothing() {
    let repo = python_project(
        ("requirements.txt", "helper==2"),
        "mkdir docs; echo helper==1 | tee docs/requirements.txt > requirements-old.txt",
    );
    repo.write("docs/requirements.txt", "helper==2");
    repo.write("requirements-old.txt", "helper==0.9");
    repo.check(&UNTIMED).exits(0).has("work", "unchanged");
}

#[test]
#[ignore = "needs Python's venv module"]
fn a_pin_that_moves_to_another_list_is_still_followed() {
    let repo =
        python_project(("requirements.txt", "--no-index\n--find-links wheels\nhelper==1"), "");
    repo.sh("rm requirements.txt; echo helper==2 > constraints.txt");
    repo.check(&UNTIMED).exits(1);
}

#[test]
#[ignore = "needs Python's venv module"]
fn a_pin_in_a_manifest_moves_a_package_too() {
    let mut repo =
        python_project(("setup.cfg", "[options]\ninstall_requires =\n  helper==1\n"), "");
    repo.sh("cp -R wheels ..");
    repo.set("PIP_FIND_LINKS", repo.outside("wheels"));
    repo.set("PIP_NO_INDEX", "1");
    repo.set("PIP_TARGET", repo.folder.join(".venv/elsewhere"));
    repo.edit("setup.cfg", "==1", "==2");
    assert_upgrade_fails(&repo);
    // Base's version now comes from the cache.
    repo.sh("rm -r ../wheels");
    assert_upgrade_fails(&repo);
}

#[test]
#[ignore = "needs uv and Poetry"]
fn a_lock_file_is_installed_by_the_tool_that_wrote_it() {
    let folder = tools().join("installers/bin");
    require("uv and Poetry", &format!("cd '{}' && test -x uv -a -x poetry", folder.display()));
    let project = "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.9'\n";
    let for_uv = format!(
        "{project}dependencies = ['helper==1']\n[tool.uv]\nno-index = true\nfind-links = ['wheels']"
    );
    let wheel = |name: &str| format!("{name} = {{ path = 'wheels/{name}-1-py3-none-any.whl' }}\n");
    let for_poetry =
        format!("{project}[tool.poetry.dependencies]\n{}{}", wheel("helper"), wheel("inner"));
    for (manifest, lock) in [(for_uv, "uv lock -q"), (for_poetry, "poetry lock -q")] {
        let repo = python_project(("pyproject.toml", &manifest), lock);
        repo.sh(&format!("sed -i 's/==1/==2/; s/-1-py3/-2-py3/' pyproject.toml; {lock}"));
        assert_upgrade_fails(&repo);
    }
}

#[test]
#[ignore = "needs npm, pnpm and Yarn"]
fn a_linked_node_modules_gives_way_to_each_sides_own() {
    let (node, managers) = (tools().join("node/bin"), tools().join("node_modules/.bin"));
    require("pnpm and Yarn", &format!("cd '{}' && test -x pnpm -a -x yarn", managers.display()));
    for manager in ["npm", "pnpm", "yarn"] {
        let mut repo = Repo::empty();
        repo.set("PATH", format!("{}:{}:/usr/bin:/bin", node.display(), managers.display()));
        repo.set("YARN_CACHE_FOLDER", repo.outside("yarn"));
        // `sort` stands in for Node, which takes seconds to simulate.
        repo.write("perfgate.toml", "link = ['node_modules']\n[[bench]]\nname = 'work'\ncommand = ['sort', 'node_modules/helper/rows']");
        repo.write(".gitignore", "node_modules");
        repo.write(
            "package.json",
            r#"{ "name": "app", "dependencies": { "helper": "file:helper-1.tgz" } }"#,
        );
        repo.sh(&format!(
            r#"mkdir package; for v in 1 2; do
                echo "{{ \"name\": \"helper\", \"version\": \"$v.0.0\" }}" > package/package.json
                seq ${{v}}000 > package/rows; tar czf helper-$v.tgz package
            done; rm -r package; {manager} install"#
        ));
        repo.branch_off();
        repo.sh(&format!("{manager} add file:helper-2.tgz"));
        repo.check(&UNTIMED).exits(1);
        assert_eq!(repo.sh("wc -l < node_modules/helper/rows"), "2000", "{manager}");
    }
}
