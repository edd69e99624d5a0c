//! Times a region of a traced run, from the breakpoints at its edges.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::kernel::{BREAKPOINT, RESULT, STACK, jump, ptrace, register, replace_byte, word_at};

/// Each stop takes some microseconds, which would soon be most of a region's time.
const MOST_STOPS: u32 = 4000;
/// Of the instructions that make one of Valgrind's client requests.
const REQUEST_BYTES: u64 = 19;

/// What the breakpoints stand at.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Timed {
    /// The starts of functions. A region lasts until the outermost returns.
    Functions,
    /// Callgrind's client requests, which mean here what they mean to it.
    Requests { instruments: bool, collects: bool },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Spans {
    pub entries: u32,
    pub whole: Duration,
    /// The parts of that which were dumped under a label.
    pub labelled: BTreeMap<String, Duration>,
}

/// One process's clock.
#[derive(Default)]
struct Clock {
    since: Option<Instant>,
    undumped: Duration,
    /// Where the open call returns to, and where that address lies on the stack.
    call: Option<(u64, u64)>,
    /// The breakpoints that are out until then.
    lifted: Vec<u64>,
    instruments: bool,
    collects: bool,
}

impl Clock {
    fn stop(&mut self) {
        self.undumped += self.since.take().map_or(Duration::ZERO, |it| it.elapsed());
    }
}

pub struct Stopwatch {
    timed: Timed,
    clocks: BTreeMap<i32, Clock>,
    /// The bytes under the breakpoints at which calls return. A fork inherits those.
    returns: BTreeMap<u64, u8>,
    spans: Spans,
    stops: u32,
    is_void: bool,
}

impl Stopwatch {
    pub fn new(timed: Timed) -> Self {
        let (clocks, returns, spans) = Default::default();
        Self { timed, clocks, returns, spans, stops: 0, is_void: false }
    }

    /// For a process that has just started one of the wired programs.
    pub fn started(&mut self, id: i32) {
        if let Timed::Requests { instruments, collects } = self.timed {
            let since = (instruments && collects).then(Instant::now);
            self.clocks.entry(id).or_insert(Clock {
                since,
                instruments,
                collects,
                ..Clock::default()
            });
        }
    }

    /// For a task at a wired breakpoint, which has `own` under it.
    pub fn reached(&mut self, id: i32, address: u64, own: u8, has_threads: bool) -> Option<()> {
        self.stops += 1;
        // Callgrind follows each thread by itself, and a breakpoint is there for all of them.
        self.is_void |= has_threads || self.stops > MOST_STOPS;
        if matches!(self.timed, Timed::Requests { .. }) && !self.is_void {
            self.is_void = self.follow_request(id).is_none();
            return jump(id, address + REQUEST_BYTES);
        }
        replace_byte(id, address, own)?;
        if !self.is_void {
            self.is_void = self.enter(id, address).is_none();
        }
        jump(id, address)
    }

    fn enter(&mut self, id: i32, address: u64) -> Option<()> {
        let clock = self.clocks.entry(id).or_default();
        clock.lifted.push(address);
        if clock.call.is_none() {
            let stack = register(id, STACK)?;
            let back = word_at(id, stack)?;
            let own = replace_byte(id, back, BREAKPOINT)?;
            self.returns.extend((own != BREAKPOINT).then_some((back, own)));
            self.spans.entries += 1;
            (clock.call, clock.since) = (Some((back, stack)), Some(Instant::now()));
        }
        Some(())
    }

    /// Whether a task has stopped where a call returns to. It can then go on.
    pub fn returned(&mut self, id: i32, address: u64) -> bool {
        let Some(&own) = self.returns.get(&address) else { return false };
        self.stops += 1;
        self.is_void |= self.leave(id, address, own).is_none() || self.stops > MOST_STOPS;
        true
    }

    fn leave(&mut self, id: i32, address: u64, own: u8) -> Option<()> {
        let clock = self.clocks.entry(id).or_default();
        clock.stop();
        replace_byte(id, address, own)?;
        jump(id, address)?;
        let Some((back, stack)) = clock.call.filter(|_| !self.is_void) else { return Some(()) };
        if back == address && register(id, STACK)? > stack {
            clock.call = None;
            return clock
                .lifted
                .drain(..)
                .try_for_each(|it| replace_byte(id, it, BREAKPOINT).map(drop));
        }
        // An inner call was made from the same place.
        ptrace(libc::PTRACE_SINGLESTEP as _, id, 0, 0).ok()?;
        // SAFETY: no status is asked for.
        unsafe { libc::waitpid(id, std::ptr::null_mut(), libc::__WALL) };
        clock.since = Some(Instant::now());
        replace_byte(id, address, BREAKPOINT).map(drop)
    }

    fn follow_request(&mut self, id: i32) -> Option<()> {
        const FIRST: u64 = 0x4354_0000;
        self.started(id);
        let (clock, words) = (self.clocks.get_mut(&id)?, register(id, RESULT)?);
        let was_on = clock.since.is_some();
        clock.stop();
        match word_at(id, words)?.wrapping_sub(FIRST) {
            0 => self.spans.whole += std::mem::take(&mut clock.undumped),
            1 => clock.undumped = Duration::ZERO,
            2 => clock.collects = !clock.collects,
            3 => {
                let span = std::mem::take(&mut clock.undumped);
                self.spans.whole += span;
                *self.spans.labelled.entry(text_at(id, word_at(id, words + 8)?)).or_default() +=
                    span;
            }
            4 => clock.instruments = true,
            5 => clock.instruments = false,
            _ => {}
        }
        clock.since = (clock.instruments && clock.collects).then(Instant::now);
        self.spans.entries += u32::from(was_on);
        Some(())
    }

    pub fn ended(&mut self, id: i32) {
        let Some(mut clock) = self.clocks.remove(&id) else { return };
        // An exception or a long jump has left it, at a moment that is not known.
        self.is_void |= clock.call.is_some();
        clock.stop();
        self.spans.whole += clock.undumped;
    }

    pub fn finish(mut self) -> Option<Spans> {
        Vec::from_iter(self.clocks.keys().copied()).into_iter().for_each(|id| self.ended(id));
        (!self.is_void && self.stops > 0).then_some(self.spans)
    }
}

fn text_at(id: i32, address: u64) -> String {
    let words = (0..128).map_while(|at| word_at(id, address + 8 * at));
    let bytes = words.flat_map(u64::to_ne_bytes).take_while(|&byte| byte != 0);
    String::from_utf8_lossy(&Vec::from_iter(bytes)).trim().to_owned()
}
