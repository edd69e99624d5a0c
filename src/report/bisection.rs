//! What `bisect` found. The rest of its report is that of the largest rise.

use super::document::{Block, Line, Table, Tone, code, text};
use crate::model::units::{self, counted};
use crate::model::{Bisection, Commit, Metric, Rise, short_commit};

const MOST_LISTED: usize = 10;

fn commit(commit: &Commit) -> Line {
    code(short_commit(&commit.commit))
        .text(format!(" ({})", super::document::tidy(&commit.subject, 72)))
}

fn suspects(rise: &Rise) -> Line {
    match &rise.suspects[..] {
        [only] => commit(only),
        several => {
            let last = several.last().map_or("", |last| short_commit(&last.commit));
            text(format!("the {} of ", counted(several.len(), "commit")))
                .code(&format!("{}..{last}", short_commit(&rise.since)))
        }
    }
}

/// Takes the place of the headline, which becomes a fact about the largest rise.
pub fn headline(found: &Bisection, benchmark: &str) -> Option<Line> {
    let largest = suspects(found.rises.first()?);
    let subject = text("the regression in ").code(benchmark);
    Some(if found.is_spread {
        subject.text(" is spread over several commits; the largest part is from ").then(largest)
    } else {
        subject.text(" comes from ").then(largest)
    })
}

/// "v1@3f9c2ab → HEAD@8d41e07 is +12.4% in instructions; 6 of 64 commits were tried"
pub fn search(found: &Bisection) -> Line {
    let label = found.metric.as_deref().and_then(Metric::named).map(|metric| metric.label);
    let size = found.change.zip(label).map_or(" breaks a budget".into(), |(change, label)| {
        format!(" is {} in {label}", units::change(change))
    });
    let skipped = match found.skipped.len() {
        0 => String::new(),
        count => format!(", and skipped {count} of those"),
    };
    let tried =
        format!("; tried {} of {}{skipped}.", found.tried, counted(found.commits, "commit"));
    code(&found.good.label()).text(" → ").code(&found.bad.label()).text(size + &tried)
}

pub fn section(found: &Bisection) -> Vec<Block> {
    let mut blocks = Vec::new();
    if found.rises.len() > 1 {
        let mut table = Table::new(&["the largest rises", ">change", ">share"]);
        let share = |share: f64| text(format!("{:.0}%", 100.0 * share));
        for rise in found.rises.iter().take(MOST_LISTED) {
            let change = text(rise.change.map(units::change).unwrap_or_default());
            table.rows.push((Tone::Plain, vec![suspects(rise), change, share(rise.share)]));
        }
        let rest = 1.0 - found.rises.iter().take(MOST_LISTED).map(|rise| rise.share).sum::<f64>();
        let others = vec![text("all other commits"), Line::default(), share(rest)];
        table.rows.extend((rest >= 0.005).then_some((Tone::Faint, others)));
        blocks.push(Block::Table(table));
    }
    let several = found.rises.first().map(|rise| &rise.suspects).filter(|all| all.len() > 1);
    if let Some(suspects) = several {
        let mut table = Table::new(&["could not be told apart", "why"]);
        for suspect in suspects.iter().take(MOST_LISTED) {
            let skipped = found.skipped.iter().find(|skipped| skipped.commit == suspect.commit);
            let why =
                skipped.map(|skipped| text("skipped: ").prose(&skipped.reason)).unwrap_or_default();
            table.rows.push((Tone::Plain, vec![commit(suspect), why]));
        }
        let more = suspects.len().saturating_sub(MOST_LISTED);
        let others = vec![text(counted(more, "other")), Line::default()];
        table.rows.extend((more > 0).then_some((Tone::Faint, others)));
        blocks.push(Block::Table(table.without_empty_columns()));
    }
    blocks
}
