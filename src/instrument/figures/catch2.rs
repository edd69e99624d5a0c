//! What the XML reporter of Catch2 2 and 3 writes.

use std::collections::BTreeMap;

use roxmltree::{Document, Node};

use super::reading::number;
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::model::{FigureKind, Reported};

pub const HELP: &str =
    "run it with `--reporter xml`, and name its benchmarks' test cases, as with `[!benchmark]`";
/// The parser takes a frame of the stack for each level.
const DEEPEST: usize = 100;

pub fn read(text: &str) -> Result<Vec<Reported>> {
    // The program's own `main` may print before and after.
    let ends = ["</Catch2TestRun>", "</Catch>"];
    let end = ends.iter().find_map(|end| Some(text.rfind(end)? + end.len())).unwrap_or(text.len());
    let Some(start) = text[..end].find("<?xml") else { return Ok(Vec::new()) };
    let xml = &text[start..end];
    if depth(xml) > DEEPEST {
        return Err(Diagnostic::new("its XML is nested too deeply"));
    }
    let document = Document::parse(xml).context("it is not XML")?;
    let mut seen: BTreeMap<String, usize> = BTreeMap::new();
    let figure = |node: Node<'_, '_>| {
        let is_named = |it: &Node<'_, '_>| {
            ["BenchmarkResults", "Section", "TestCase"].contains(&it.tag_name().name())
        };
        let names = node.ancestors().filter(is_named).filter_map(|it| it.attribute("name"));
        let mut names = Vec::from_iter(names.map(str::trim));
        names.reverse();
        let name = names.join("/");
        let child = |tag: &str| node.children().find(|it| it.has_tag_name(tag));
        let Some(mean) = child("mean").and_then(|it| it.attribute("value")) else {
            let why = child("failed").and_then(|it| it.attribute("message")).map(String::from);
            return Err(Diagnostic::new(format!("`{name}` failed")).evidence(why).help("mend it"));
        };
        // A generator runs one benchmark on several inputs.
        let turn = seen.entry(name.clone()).and_modify(|turn| *turn += 1).or_insert(1);
        let name = if *turn > 1 { format!("{name}#{turn}") } else { name };
        Ok(Reported { name, unit: "ns".into(), value: number(mean)?, kind: FigureKind::default() })
    };
    document.descendants().filter(|it| it.has_tag_name("BenchmarkResults")).map(figure).collect()
}

fn depth(xml: &str) -> usize {
    let step = |open: &mut usize, tag: &str| {
        let is_empty = tag.rsplit_once('>').is_some_and(|(inside, _)| inside.ends_with('/'));
        *open = match tag.chars().next() {
            Some('/') => open.saturating_sub(1),
            Some('!' | '?') => *open,
            _ => *open + usize::from(!is_empty),
        };
        Some(*open)
    };
    xml.split('<').skip(1).scan(0, step).max().unwrap_or(0)
}
