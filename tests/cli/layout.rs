//! A module imports only from lower rows, and the pure ones touch no process, file or clock.
//! No files import each other.

use std::path::Path;

use crate::imports::Imports;
use crate::support::project_root;

const ROWS: [&[&str]; 11] = [
    &["cli"],
    &["pipeline"],
    &["gather"],
    &["build"],
    &["judge", "explain"],
    &["plan"],
    &["lang"],
    &["history", "instrument", "report", "forge"],
    &["config", "sys"],
    &["model"],
    &["stats", "diagnostic"],
];
const PURE: [&str; 6] = ["stats", "model", "explain", "report", "plan", "judge"];
const IMPURE: [&str; 8] = [
    "crate::sys",
    "std::process",
    "std::fs",
    "std::net",
    "std::env",
    "Instant",
    "SystemTime",
    "println!",
];

#[test]
fn modules_keep_to_their_rows() {
    let source = project_root().join("src");
    let row_of = |module: &str| ROWS.iter().position(|row| row.contains(&module));
    let files = walkdir::WalkDir::new(&source)
        .into_iter()
        .flatten()
        .filter(|entry| entry.path().extension().is_some_and(|extension| extension == "rs"));
    // Those in `lang` are compiled in users' projects, as parts of other crates.
    let roots = [
        "lib.rs",
        "main.rs",
        "lang/cargo/libtest_stand_in.rs",
        "lang/cargo/gungraun/commands.rs",
        "lang/cargo/gungraun/runner.rs",
    ];
    for file in files.filter(|file| !roots.iter().any(|name| file.path() == source.join(name))) {
        let module = file
            .path()
            .strip_prefix(&source)
            .unwrap()
            .iter()
            .next()
            .unwrap()
            .to_str()
            .unwrap()
            .trim_end_matches(".rs");
        let row = row_of(module).unwrap_or_else(|| panic!("{module} has no row"));
        let text = std::fs::read_to_string(file.path()).unwrap();
        assert!(!text.contains("use crate::{"), "{:?}: name one module in each `use`", file.path());
        for import in text.split(" crate::").chain(text.split("(crate::").skip(1)).skip(1) {
            let imported = import.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
            assert!(
                [module, "install_catalogue"].contains(&imported) || row_of(imported) > Some(row),
                "{:?} imports {imported}",
                file.path()
            );
        }
        let impurity = IMPURE.iter().find(|name| PURE.contains(&module) && text.contains(**name));
        assert_eq!(impurity, None, "in {:?}", file.path());
    }
}

#[test]
fn no_files_import_each_other() {
    let imports = Imports::read(&project_root().join("src"));
    let cycles = imports.cycles();
    assert!(cycles.is_empty(), "each of these sets of files is a cycle: {cycles:#?}");
}

#[test]
fn a_cycle_is_seen_through_exports_but_not_in_tests() {
    let cycles = |second: &str| {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in [
            ("lib.rs", "mod a; mod b; pub use a::*; pub use b::B as Other;"),
            ("a.rs", "use crate::{Other, b}; pub struct A(Other);"),
            ("b.rs", &format!("pub struct B; {second}")),
        ] {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let imports = Imports::read(folder.path());
        let cycles = Vec::from_iter(imports.cycles());
        assert!(cycles.iter().all(|files| *files == ["a.rs", "b.rs"].map(Path::new)));
        cycles.len()
    };
    for cyclic in ["use super::A;", "use crate::a::{self}; fn f() { dbg!(a::A(B)); }"] {
        assert_eq!(cycles(cyclic), 1, "{cyclic}");
    }
    for plain in ["", "// crate::A", "pub use crate::A;", "#[cfg(test)] mod t { use crate::A; }"] {
        assert_eq!(cycles(plain), 0, "{plain}");
    }
}
