//! The source that a report shows.

use std::collections::BTreeSet;

use super::Sources;
use super::costs::{self, Costs};
use crate::model::{Excerpt, ExcerptLine, Explanation, Sides};

const EXCERPTS: usize = 4;
const CONTEXT_LINES: u32 = 5;

pub fn clipped(line: &str) -> String {
    line.trim_end().replace('\t', "    ").chars().take(200).collect()
}

/// The source around the blamed lines, and around those whose cost moved most.
pub fn excerpts(
    costs: &Sides<Costs<'_>>,
    explanation: &Explanation,
    sources: Sources<'_>,
) -> Vec<Excerpt> {
    let lines = costs::aligned(costs, sources.change, None);
    let mut moved: Vec<(f64, (&str, u32))> =
        lines.iter().map(|(&place, costs)| ((costs.head - costs.base).abs(), place)).collect();
    moved.sort_by(|a, b| b.0.total_cmp(&a.0));
    let largest = moved.first().map_or(0.0, |first| first.0);
    let centres = moved
        .into_iter()
        .take(EXCERPTS)
        .filter(|(size, _)| *size > largest / 20.0)
        .map(|(_, place)| place);
    let mut shown: Vec<(&str, BTreeSet<u32>)> = Vec::new();
    let blamed =
        explanation.line.iter().chain(&explanation.shows_at).chain(&explanation.other_lines);
    for (file, line) in blamed.map(|line| (line.file.as_str(), line.line)).chain(centres) {
        let around = line.saturating_sub(CONTEXT_LINES).max(1)..=line.saturating_add(CONTEXT_LINES);
        match shown.iter_mut().find(|(each, _)| *each == file) {
            Some((_, numbers)) => numbers.extend(around),
            None => shown.push((file, around.collect())),
        }
    }
    let excerpt = |(file, numbers): (&str, BTreeSet<u32>)| {
        let text = (sources.read)(file)?;
        let line = |(line, text): (u32, &str)| {
            let Sides { base, head } = lines.get(&(file, line)).copied().unwrap_or_default();
            let changed = sources
                .change
                .hunks
                .get(file)
                .is_some_and(|hunks| hunks.iter().any(|hunk| hunk.lines.head.contains(&line)));
            ExcerptLine { line, text: clipped(text), changed, base, head }
        };
        Some(Excerpt {
            file: file.into(),
            lines: (1..)
                .zip(text.lines())
                .filter(|(number, _)| numbers.contains(number))
                .map(line)
                .collect(),
        })
    };
    shown.into_iter().filter_map(excerpt).collect()
}
