//! The totals that Cachegrind prints when a program ends. They name no function.

use std::io::BufRead;

use super::lines::{LineResult, each_line};
use crate::diagnostic::Result;
use crate::model::{Profile, ProfileBuilder};

/// Each row, with the event of its total or the events of its two parts.
const ROWS: [(&str, &[&str]); 8] = [
    ("I refs", &["Ir"]),
    ("I1 misses", &["I1mr"]),
    ("LLi misses", &["ILmr"]),
    ("D refs", &["Dr", "Dw"]),
    ("D1 misses", &["D1mr", "D1mw"]),
    ("LLd misses", &["DLmr", "DLmw"]),
    ("Branches", &["Bc", "Bi"]),
    ("Mispredicts", &["Bcm", "Bim"]),
];

/// Other lines are Valgrind's banner, rates that follow from the rows, or the program's own output.
fn row(line: &str) -> Option<(&'static [&'static str], &str)> {
    let line = line
        .trim_start()
        .strip_prefix("==")
        .and_then(|rest| rest.split_once("=="))
        .map_or(line, |(_, rest)| rest);
    let (label, figures) = line.split_once(':')?;
    let label = label.split_whitespace().collect::<Vec<_>>().join(" ").replace("L2", "LL");
    ROWS.iter().find(|(known, _)| *known == label).map(|(_, events)| (*events, figures))
}

pub fn is_first_row(line: &str) -> bool {
    row(line).is_some_and(|(events, _)| events == ["Ir"])
}

fn numbers(figures: &str) -> LineResult<Vec<i64>> {
    let words = figures
        .split([' ', '\t', '(', ')', '+'])
        .filter(|word| !["", "rd", "wr", "cond", "ind"].contains(word));
    words
        .map(|word| {
            word.replace(',', "")
                .parse::<i64>()
                .ok()
                .filter(|&count| count >= 0)
                .ok_or_else(|| format!("`{word}` is not a count"))
        })
        .collect()
}

pub fn parse(input: impl BufRead) -> Result<Profile> {
    let mut builder = ProfileBuilder::default();
    let whole = builder.function("(whole program)");
    each_line(input, |line| {
        let line = String::from_utf8_lossy(line);
        let Some((events, figures)) = row(&line) else { return Ok(()) };
        let counts = match (&numbers(figures)?[..], events.len()) {
            (&[total], 1) => vec![total],
            (&[total, first, second], 2) if first.checked_add(second) == Some(total) => vec![first, second],
            _ => return Err("a total was expected, with two parts that add up to it where Cachegrind gives them".into()),
        };
        for (event, count) in events.iter().zip(counts) {
            let index = builder.event(event);
            let mut costs = vec![0; builder.event_count()];
            costs[index] = count;
            builder.add_self(whole, &costs);
        }
        Ok(())
    })?;
    Ok(builder.finish())
}
