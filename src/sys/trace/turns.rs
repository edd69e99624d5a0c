//! Decides which thread of a simulated process runs next, so that its count does not hang on chance.
//!
//! Valgrind runs one thread at a time. Each takes its lock by reading a pipe, after every call that may
//! block and every time slice. It is held at that read until all others are asleep or held too.
//!
//! The thread that was woken last goes first. So work is done as soon as it is handed over, and
//! whoever waits for it finds it done, and has no reason to spin.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt};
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
    /// Each thread's `stat`, kept open because it is read at every turn.
    states: BTreeMap<i32, File>,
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
            queue.states.clear();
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

    fn is_at_rest(&mut self, process: i32) -> bool {
        // The one that runs comes first, since it may yet wake the others, or start one.
        if self.running.is_some_and(|id| !self.rests(id)) {
            return false;
        }
        let folder = format!("/proc/{process}/task");
        let threads = std::fs::metadata(&folder).map_or(0, |it| it.nlink().saturating_sub(2));
        if threads != self.states.len() as u64 {
            let open = |path: std::path::PathBuf| {
                let id = path.file_name()?.to_str()?.parse().ok()?;
                Some((id, File::open(path.join("stat")).ok()?))
            };
            self.states =
                files::entries(folder.as_ref()).filter_map(|it| open(it.path())).collect();
            return self.running.iter().chain(self.states.keys()).all(|&id| self.rests(id));
        }
        self.states.keys().filter(|&&id| Some(id) != self.running).all(|&id| self.rests(id))
    }

    fn rests(&self, id: i32) -> bool {
        let is_asleep = |file: &File| {
            // The state follows an id and a name of 15 bytes at most.
            let mut start = [0; 48];
            file.read_at(&mut start, 0).ok();
            let state = memchr::memrchr(b')', &start).and_then(|at| start.get(at + 2));
            state.is_none_or(|it| b"SZX".contains(it))
        };
        self.held.contains(&id)
            || self.arrived.contains(&id)
            || self.states.get(&id).is_none_or(is_asleep)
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
