//! perfgate's side of the files through which it talks to `driver.c`.

use std::fmt::Write;
use std::fs::File;
use std::io::{Read, Write as _};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};

use super::protocol::{Counter, Fork, Ids, Item, Lister, Order, Outcome, Protocol, ProtocolFacts};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::model::{Batch, Marks, OPEN_REGION_FILE, Routine, Timekeeper, driven_label};
use crate::sys::files;
use crate::sys::process::{Exit, Process};

const RESULTS: &str = "results";

/// `driver.c`, or one that follows the same orders in a harness's own language.
pub struct Driver(pub ProtocolFacts);

impl Driver {
    pub const IN_C: Self = Self(ProtocolFacts {
        // As many as fit in the driver's buffer, whatever their ids.
        most_items: 64,
        can_stay: true,
        marks: Marks::Driver,
        counted: None,
        own_allocations: None,
        timed_name: Some("perfgate-timed"),
        if_uncounted: ("Callgrind wrote nothing for it", "check that the disk has space"),
    });
}

impl Protocol for Driver {
    fn facts(&self) -> ProtocolFacts {
        self.0
    }

    fn instruct(
        &self,
        process: &mut Process,
        order: Order,
        items: &[Item<'_>],
        folder: &Path,
        library: &Path,
    ) -> Result<()> {
        let mut text = String::from(match order {
            Order::List => "list\n",
            Order::Pace => "pace\n",
            Order::CountAllocations if self.0.own_allocations.is_some() => "allocations\n",
            Order::Count | Order::CountAllocations => "count\n",
            Order::Time => "time\n",
            Order::Stay => "stay\n",
        });
        for Item { id, iterations, warm_up, timeout } in items {
            writeln!(text, "{iterations} {},{warm_up} {id}", timeout.as_secs_f64().ceil()).ok();
        }
        // The driver holds each to its own timeout, which leaves the process's for set-up.
        process.timeout += items.iter().map(|item| item.timeout).sum();
        process.env.insert("PERFGATE_ORDER".into(), folder.into());
        process.env.insert("PERFGATE_DRIVER".into(), library.into());
        if order.is_simulated() {
            files::write(&folder.join(OPEN_REGION_FILE), 0_u32.to_ne_bytes())?;
        }
        files::write(&folder.join("order"), text)
    }

    fn ids(&self, list: Lister<'_>) -> Result<Ids> {
        let text = files::read_text(&list(&[])?.0.join(RESULTS));
        let after =
            |word| text.lines().filter_map(|it| it.strip_prefix(word)).map(str::to_owned).collect();
        Ok(Ids { runnable: after("name "), skipped: after("skip ") })
    }

    fn outcomes(&self, items: &[Item<'_>], folder: &Path) -> Vec<Outcome> {
        let mut outcomes: Vec<Outcome> = items.iter().map(|_| Outcome::NotReached).collect();
        for line in files::read_text(&folder.join(RESULTS)).lines() {
            let (word, rest) = line.split_once(' ').unwrap_or_default();
            let numbers: Vec<u64> =
                rest.split(' ').map_while(|number| number.parse().ok()).collect();
            let Some(index) =
                numbers.first().map(|&index| index as usize).filter(|&index| index < items.len())
            else {
                continue;
            };
            outcomes[index] = match (word, &numbers[1..]) {
            ("began", _) => Outcome::Unfinished,
            ("done", &[iterations, inside, whole, most, traits]) => Outcome::Done(Batch {
                iterations,
                nanoseconds: inside.max(1) as f64,
                whole_nanoseconds: whole.max(inside) as f64,
                routine: routine(iterations, most, traits),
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
                Outcome::Failed(Diagnostic::new(format!("it {exit}")).kind(exit.error_kind()))
            }
            _ => continue,
        };
        }
        outcomes
    }

    fn figures(&self, folder: &Path) -> Vec<Counter> {
        let counter = |line: &str| match Vec::from_iter(line.split(' '))[..] {
            ["figure", place, value, unit] => Some(Counter {
                place: place.parse().ok()?,
                unit: unit.into(),
                value: value.parse().ok()?,
            }),
            _ => None,
        };
        files::read_text(&folder.join(RESULTS)).lines().filter_map(counter).collect()
    }

    fn journal(&self, folder: &Path) -> Option<PathBuf> {
        Some(folder.join(RESULTS))
    }

    fn forks(&self, folder: &Path) -> Vec<Option<Fork>> {
        let (mut forks, mut length, [mut began, mut opened, mut closed]) =
            (vec![None; self.0.most_items], 0, [0; 3]);
        for line in files::read_text(&folder.join(RESULTS)).split_inclusive('\n') {
            let (mut words, after) = (line.split_whitespace(), length + line.len() as u64);
            match (
                words.next(),
                words.next().and_then(|it| forks.get_mut(it.parse::<usize>().ok()?)),
            ) {
                (Some("began"), _) => began = after,
                (Some("opened"), _) => opened = after,
                (Some("closed"), _) => closed = length,
                (Some("ended"), Some(fork)) => {
                    *fork = Some(Fork { whole: began..=length, routine: opened..=closed })
                }
                _ => {}
            }
            length = after;
        }
        forks
    }

    fn label(&self, index: usize) -> String {
        driven_label(index)
    }
}

/// `driver.c` defines the bits of `traits`.
fn routine(iterations: u64, most_iterations: u64, traits: u64) -> Routine {
    let [own_timer, untimed_work, defers_work, times_set_up, counts_first_call, has_figures] =
        [1, 2, 4, 8, 16, 32].map(|bit| traits & bit != 0);
    let timer = match (own_timer, untimed_work) {
        (false, _) => Timekeeper::Harness,
        (true, false) => Timekeeper::OwnForAll,
        (true, true) => Timekeeper::OwnForPart,
    };
    Routine {
        most_iterations: Some(most_iterations).filter(|&most| most > 0),
        fewest_iterations: if times_set_up { iterations } else { 0 },
        timer,
        defers_work,
        counts_first_call,
        has_figures,
    }
}

/// The pipes to a driver that was told to [stay](Order::Stay).
pub struct Conversation {
    questions: Option<File>,
    answers: File,
}

/// Stands for the end of the process, since the driver never answers with this number.
const ENDED: u64 = u64::MAX;

impl Conversation {
    /// For before its process starts.
    pub fn open(folder: &Path) -> Result<Self> {
        let pipe = |name: &str| files::named_pipe(&folder.join(name));
        Ok(Self { questions: Some(pipe("questions")?), answers: pipe("answers")? })
    }

    /// What to call once the process has ended, so that nobody waits for it.
    pub fn farewell(&self) -> Result<impl FnOnce() + use<>> {
        let mut answers = self.answers.try_clone().context("cannot copy a pipe")?;
        Ok(move || drop(answers.write_all(&ENDED.to_ne_bytes())))
    }

    /// Asks for a batch of so many iterations. With none, the driver goes on to its next benchmark.
    pub fn say(&mut self, iterations: u64) -> Result<()> {
        let say = |pipe: &mut File| pipe.write_all(&iterations.to_ne_bytes());
        self.questions.iter_mut().try_for_each(say).context("cannot write to a harness")
    }

    /// A batch's nanoseconds, or the place of the next benchmark. `None` once the process has ended.
    pub fn hear(&mut self) -> Result<Option<u64>> {
        let mut bytes = ENDED.to_ne_bytes();
        if self.questions.is_some() {
            self.answers.read_exact(&mut bytes).context("cannot read from a harness")?;
        }
        let answer = Some(u64::from_ne_bytes(bytes)).filter(|&answer| answer != ENDED);
        if answer.is_none() {
            self.hang_up();
        }
        Ok(answer)
    }

    /// The process then ends.
    pub fn hang_up(&mut self) {
        self.questions = None;
    }
}
