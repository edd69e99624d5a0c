//! `perfgate doctor`

use super::Finish;
use super::console::{Console, style_for};
use crate::diagnostic::Result;
use crate::pipeline::doctor::{self, Ability};
use crate::report::document::{Block, Table, Tone, prose, text};
use crate::report::terminal;
use crate::sys::descendants;

pub fn run(console: &Console) -> Result<Finish> {
    descendants::supervise()?;
    let (findings, mut table, mut fixes) =
        (doctor::run()?, Table::new(&["", "for", "how"]), Vec::new());
    for Ability { name: ability, is_needed, outcome } in &findings {
        table.rows.push(match outcome {
            Ok(provider) => (Tone::Plain, vec![text("yes"), text(ability), text(provider)]),
            Err(problem) => (
                if *is_needed { Tone::Bad } else { Tone::Warning },
                vec![text("no"), text(ability), prose(&problem.message)],
            ),
        });
        let fix = outcome.as_ref().err().and_then(|problem| problem.help.as_deref());
        fixes.extend(
            fix.filter(|fix| !fixes.iter().any(|(_, known)| known == fix))
                .map(|fix| (*ability, fix)),
        );
    }
    let can_check = findings.iter().all(|finding| !finding.is_needed || finding.outcome.is_ok());
    let verdict = text(if can_check {
        "This host can run the gate."
    } else {
        "This host cannot run the gate yet."
    });
    let fixes = fixes.into_iter().map(|(ability, fix)| {
        Block::Labelled("fix", Tone::Warning, text(format!("for {ability}, ")).prose(fix))
    });
    let blocks: Vec<Block> =
        [Block::Table(table)].into_iter().chain(fixes).chain([Block::Paragraph(verdict)]).collect();
    console.print(&terminal::blocks(&blocks, style_for(&std::io::stdout())))?;
    Ok(if can_check { Finish::Passed } else { Finish::CouldNotJudge })
}
