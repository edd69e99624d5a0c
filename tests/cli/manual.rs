//! The manual is whole: it lists every kind of caveat and error, and its links lead somewhere.

use std::path::Path;

use pulldown_cmark::{Event, Parser, Tag};

use crate::support::project_root;

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(project_root().join(path)).unwrap()
}

/// An enum's plain variants, as the JSON spells them.
fn kinds(file: &str, name: &str) -> Vec<String> {
    let source = read(file);
    let body = source.split_once(&format!("pub enum {name} {{")).unwrap().1;
    let variants = body.lines().take_while(|it| *it != "}");
    let variants = variants.filter_map(|it| it.trim().strip_suffix(','));
    let spell = |c: char| if c.is_uppercase() { format!("-{c}") } else { c.into() };
    variants
        .filter(|it| it.chars().all(char::is_alphanumeric))
        .map(|it| it.chars().map(spell).collect::<String>()[1..].to_lowercase())
        .collect()
}

#[test]
fn every_caveat_and_error_is_listed_with_a_remedy() {
    let mut known = kinds("src/model/caveat.rs", "CaveatKind");
    known.extend(kinds("src/diagnostic.rs", "ErrorKind"));
    let page = read("docs/caveats.md");
    let rows = page.lines().map(|row| Vec::from_iter(row.split('|').map(str::trim)));
    let rows = rows.filter(|cells| cells.len() == 5 && !cells[3].is_empty());
    let mut listed: Vec<&str> = rows
        .flat_map(|cells| cells[1].split('`').skip(1).step_by(2))
        .filter(|kind| *kind != "kind")
        .collect();
    known.sort();
    listed.sort();
    assert_eq!(listed, known);
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |line: &str| {
        let title = line.strip_prefix('#')?.trim_start_matches('#').trim().to_lowercase();
        Some(
            title
                .replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "")
                .replace(' ', "-"),
        )
    };
    let pages = project_root().join("docs").read_dir().unwrap().map(|it| it.unwrap().path());
    let pages = pages.filter(|it| it.extension().is_some_and(|it| it == "md"));
    let mut broken = Vec::new();
    for page in pages.chain([project_root().join("README.md")]) {
        for event in Parser::new(&read(&page)) {
            let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
            else {
                continue;
            };
            let (file, heading) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || read(&target).lines().filter_map(anchor).any(|it| it == heading);
            if !file.contains("://") && !(target.exists() && (heading.is_empty() || has_heading()))
            {
                broken.push(format!("{}: {dest_url}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
