//! perfgate's side of the files through which it talks to `driver.c`.

use std::fmt::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use super::{Batch, Item, Task};
use crate::diagnostic::{Diagnostic, Result};
use crate::sys::files;
use crate::sys::process::{Exit, Process};

/// As many as fit in the driver's buffer, whatever their ids.
pub const MOST_ITEMS: usize = 64;
/// The name of a process while it runs a timed batch.
pub const TIMED: &str = "perfgate-timed";

/// The label of the dumps of the item at `index`.
pub fn label(index: usize) -> String {
    format!("perfgate {index}")
}

pub fn instruct(
    process: &mut Process,
    task: Task,
    items: &[Item<'_>],
    folder: &Path,
    library: &Path,
) -> Result<()> {
    let mut order = format!("{task:?}\n").to_lowercase();
    for Item { id, iterations, timeout } in items {
        writeln!(order, "{iterations} {} {id}", timeout.as_secs_f64().ceil()).ok();
    }
    process.env.insert("PERFGATE_ORDER".into(), folder.into());
    process.env.insert("PERFGATE_DRIVER".into(), library.into());
    files::write(&folder.join("order"), order)
}

fn results(folder: &Path) -> String {
    String::from_utf8_lossy(&std::fs::read(folder.join("results")).unwrap_or_default()).into_owned()
}

pub fn names(folder: &Path) -> Vec<String> {
    results(folder)
        .lines()
        .filter_map(|line| line.strip_prefix("name "))
        .map(str::to_owned)
        .collect()
}

pub enum Outcome {
    NotReached,
    /// The whole process ended while it ran.
    Unfinished,
    Failed(Diagnostic),
    Done(Batch),
}

pub fn outcomes(items: &[Item<'_>], folder: &Path) -> Vec<Outcome> {
    let mut outcomes: Vec<Outcome> = items.iter().map(|_| Outcome::NotReached).collect();
    for line in results(folder).lines() {
        let (word, rest) = line.split_once(' ').unwrap_or_default();
        let numbers: Vec<u64> = rest.split(' ').map_while(|number| number.parse().ok()).collect();
        let Some(index) =
            numbers.first().map(|&index| index as usize).filter(|&index| index < items.len())
        else {
            continue;
        };
        outcomes[index] = match (word, &numbers[1..]) {
            ("began", _) => Outcome::Unfinished,
            ("done", &[iterations, inside, whole]) => Outcome::Done(Batch {
                iterations,
                nanoseconds: inside.max(1) as f64,
                whole_nanoseconds: whole.max(inside) as f64,
            }),
            ("empty", _) => {
                Outcome::Failed(Diagnostic::new("it gave its harness no routine to measure").help(
                    "call the harness's `iter` or `bench` in it, or skip it with an `[[override]]`",
                ))
            }
            ("ended", &[status]) if status != 0 => {
                let exit = match std::process::ExitStatus::from_raw(status as i32).into() {
                    Exit::Signal(libc::SIGALRM) => Exit::TimedOut(items[index].timeout),
                    exit => exit,
                };
                Outcome::Failed(Diagnostic::new(format!("it {exit}")))
            }
            _ => continue,
        };
    }
    outcomes
}
