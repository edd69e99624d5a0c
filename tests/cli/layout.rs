//! A module imports only from lower rows, and the pure ones touch no process, file or clock.

use crate::support::project_root;

const ROWS: [&[&str]; 9] = [
    &["cli"],
    &["pipeline"],
    &["gather"],
    &["judge"],
    &["plan", "history"],
    &["workspace", "instrument", "harness", "compare", "report", "forge"],
    &["config", "sys"],
    &["model"],
    &["stats", "diagnostic"],
];
const PURE: [&str; 6] = ["stats", "model", "compare", "report", "plan", "judge"];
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
    for file in files
        .filter(|file| !["lib.rs", "main.rs"].iter().any(|name| file.path() == source.join(name)))
    {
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
