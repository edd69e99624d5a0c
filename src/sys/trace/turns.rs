//! Decides which thread of a simulated process runs next, so that its count does not hang on chance.
//!
//! Valgrind runs one thread at a time. Each takes its lock by reading a pipe, after every call that may
//! block and every time slice. It is held at that read until all others are asleep or held too.
//!
//! The thread that was woken last goes first. So work is done as soon as it is handed over, and
//! whoever waits for it finds it done, and has no reason to spin.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::kernel::ptrace;
use crate::sys::{files, host};

/// A thread that does not block goes to the back after between so many turns in a row, by the seed. It may be
/// spinning, and a count that depends on this should vary between draws.
const LONGEST_RUN: std::ops::Range<u32> = 12..24;
const FIRST_PAUSE: Duration = Duration::from_micros(20);
const LONGEST_PAUSE: Duration = Duration::from_micros(500);

#[derive(Default)]
struct Queue {
    /// The last is next.
    held: Vec<i32>,
    /// Since the last turn was given.
    arrived: BTreeSet<i32>,
    running: Option<i32>,
    turns_in_a_row: u32,
}

pub struct Turns {
    /// By process.
    queues: BTreeMap<i32, Queue>,
    processes: BTreeMap<i32, i32>,
    longest_run: u32,
    pause: Duration,
}

impl Turns {
    pub fn new(seed: u32) -> Self {
        let longest_run = fastrand::Rng::with_seed(seed.into()).u32(LONGEST_RUN);
        Self {
            queues: BTreeMap::new(),
            processes: BTreeMap::new(),
            longest_run,
            pause: FIRST_PAUSE,
        }
    }

    /// For a thread that has stopped to ask for the lock.
    pub fn hold(&mut self, id: i32) {
        let find = || host::field(&format!("/proc/{id}/status"), "Tgid", ':')?.parse().ok();
        let process = *self.processes.entry(id).or_insert_with(|| find().unwrap_or(id));
        self.queues.entry(process).or_default().arrived.insert(id);
        self.pause = FIRST_PAUSE;
    }

    pub fn ended(&mut self, id: i32) {
        if let Some(queue) = self.processes.remove(&id).and_then(|it| self.queues.get_mut(&it)) {
            queue.arrived.remove(&id);
            queue.held.retain(|&it| it != id);
        }
    }

    /// Gives out the turns that are due. A thread that falls asleep tells nobody, so while any is
    /// still held, this says when to look again.
    pub fn advance(&mut self) -> Option<Duration> {
        for (&process, queue) in &mut self.queues {
            if queue.is_waiting() && queue.is_at_rest(process) {
                queue.give_turn(self.longest_run);
                self.pause = FIRST_PAUSE / 2;
            }
        }
        self.pause = (2 * self.pause).min(LONGEST_PAUSE);
        self.queues.values().any(Queue::is_waiting).then_some(self.pause)
    }
}

impl Queue {
    fn is_waiting(&self) -> bool {
        !self.held.is_empty() || !self.arrived.is_empty()
    }

    fn is_at_rest(&self, process: i32) -> bool {
        let rests = |id: i32| {
            let is_asleep = || {
                let stat =
                    std::fs::read(format!("/proc/{process}/task/{id}/stat")).unwrap_or_default();
                let state = memchr::memrchr(b')', &stat).and_then(|at| stat.get(at + 2));
                state.is_none_or(|it| b"SZX".contains(it))
            };
            self.held.contains(&id) || self.arrived.contains(&id) || is_asleep()
        };
        let all = || {
            let entries = files::entries(format!("/proc/{process}/task").as_ref());
            entries.filter_map(|it| it.file_name().to_str()?.parse().ok()).all(rests)
        };
        // The one that runs comes first, since it may yet wake the others.
        self.running.is_none_or(rests) && all()
    }

    fn give_turn(&mut self, longest_run: u32) {
        if let Some(last) = self.running.filter(|it| self.arrived.remove(it)) {
            let place = if self.turns_in_a_row < longest_run { self.held.len() } else { 0 };
            self.held.insert(place, last);
        }
        self.held.extend(std::mem::take(&mut self.arrived));
        let next = self.held.pop();
        self.turns_in_a_row =
            if next == self.running && !self.held.is_empty() { self.turns_in_a_row + 1 } else { 0 };
        self.running = next;
        // It may have been killed meanwhile.
        next.into_iter().for_each(|id| drop(ptrace(libc::PTRACE_CONT as _, id, 0, 0)));
    }
}
