//! Reads the text that `perf script` prints.

use std::io::BufRead;

use super::extent::{self, Stacks};
use super::lines::{LineResult, each_line};
use super::symbol::{self, Spellings};
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{FunctionId, Profile, ProfileBuilder};

const MAX_EVENTS: usize = 64;

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Drops the samples of the process with this name.
    pub without_command: Option<&'static str>,
    /// Keeps only the samples of the processes with this name.
    pub only_command: Option<&'static str>,
    /// Makes the whole kernel one function.
    pub merge_kernel: bool,
}

/// The profile's first event is `samples`, of the first event recorded. Then come the summed
/// periods of each recorded event. One that was printed without periods has only its number of
/// samples, and is named so, as in `cpu-clock samples`.
pub fn parse(input: impl BufRead, options: Options) -> Result<Profile> {
    let mut reader = Reader {
        builder: ProfileBuilder::with_events(&["samples"]),
        options,
        sample: None,
        known: Spellings::default(),
        stacks: Stacks::default(),
        has_periods: Vec::new(),
    };
    each_line(input, |line| reader.accept(&String::from_utf8_lossy(line)))?;
    reader.flush().map_err(Diagnostic::new)?;
    drop((reader.stacks, reader.known));
    Ok(reader.builder.finish())
}

pub fn is_sample_header(line: &str) -> bool {
    header(line).is_some()
}

struct Sample {
    event: usize,
    period: i64,
    wanted: bool,
    /// The frame on the header's own line, used when no call chain follows.
    own_frame: Option<FunctionId>,
    /// Innermost first.
    frames: Vec<FunctionId>,
}

struct Reader {
    builder: ProfileBuilder,
    options: Options,
    sample: Option<Sample>,
    known: Spellings,
    stacks: Stacks,
    /// For each event, as perf names it.
    has_periods: Vec<(String, bool)>,
}

impl Reader {
    fn accept(&mut self, line: &str) -> LineResult {
        if line.is_empty() || line.starts_with('#') {
            self.flush()?;
        } else if let Some(header) = header(line) {
            self.flush()?;
            let wanted = Some(header.command) != self.options.without_command
                && self.options.only_command.is_none_or(|only| only == header.command);
            let event = self.event(&header)?;
            let own_frame = match split_frame(header.rest) {
                Some(frame) => wanted.then(|| self.function(frame)),
                // A tracepoint prints its own fields here.
                None if header.rest.is_empty() || header.event.contains(':') => None,
                None => {
                    return Err(
                        "an address, a symbol and an object were expected after the event".into()
                    );
                }
            };
            self.sample = Some(Sample {
                event,
                period: header.period.unwrap_or(1),
                wanted,
                own_frame,
                frames: Vec::new(),
            });
        } else {
            let frame =
                split_frame(line).ok_or("this is neither a sample's header nor a stack frame")?;
            let mut sample =
                self.sample.take().ok_or("a stack frame comes before any sample's header")?;
            if sample.wanted {
                sample.frames.push(self.function(frame));
            }
            extent::check(&self.builder, sample.frames.len())?;
            self.sample = Some(sample);
        }
        Ok(())
    }

    fn event(&mut self, header: &Header<'_>) -> LineResult<usize> {
        let (name, has_period) = (header.event, header.period.is_some());
        match self.has_periods.iter().find(|(known, _)| known == name) {
            Some((_, had)) if *had != has_period => {
                return Err(format!("only some samples of `{name}` have a period"));
            }
            Some(_) => {}
            None if self.has_periods.len() + 1 == MAX_EVENTS => {
                return Err(format!("there are more events than the limit of {MAX_EVENTS}"));
            }
            None => self.has_periods.push((name.into(), has_period)),
        }
        Ok(match has_period {
            true => self.builder.event(name),
            false => self.builder.event(&format!("{name} samples")),
        })
    }

    fn function(&mut self, (raw, object): (&str, &str)) -> FunctionId {
        self.known.function(&format!("{raw} {object}"), || {
            let is_kernel = object.starts_with("[kernel")
                || object.contains("vmlinux")
                || object.ends_with(".ko")
                || object.starts_with("/lib/modules/");
            let object = Some(object.trim_end_matches(" (deleted)"))
                .filter(|object| !["", "[unknown]", "inlined"].contains(object));
            let name = match raw {
                _ if is_kernel && self.options.merge_kernel => symbol::KERNEL.to_owned(),
                raw if symbol::is_nameless(raw) => symbol::unnamed(object),
                raw => symbol::readable(raw),
            };
            let (id, object) =
                (self.builder.function(&name), object.map(|path| self.builder.object(path)));
            self.builder.locate(id, object.as_ref(), None);
            id
        })
    }

    fn flush(&mut self) -> LineResult {
        let Some(mut sample) = self.sample.take().filter(|sample| sample.wanted) else {
            return Ok(());
        };
        if sample.frames.is_empty() {
            sample.frames.push(
                sample.own_frame.unwrap_or_else(|| self.builder.function(&symbol::unnamed(None))),
            );
        }
        sample.frames.reverse();
        if self.options.merge_kernel {
            let kernel = self.builder.function(symbol::KERNEL);
            sample.frames.dedup_by(|one, other| one == other && *one == kernel);
        }
        let mut costs = vec![0; self.builder.event_count()];
        costs[0] = i64::from(sample.event == 1);
        costs[sample.event] = sample.period;
        self.stacks.add(&mut self.builder, &sample.frames, &costs)
    }
}

struct Header<'a> {
    command: &'a str,
    period: Option<i64>,
    event: &'a str,
    rest: &'a str,
}

/// `command [pid/]tid [[cpu]] [time:] [period] event: rest`, where the command may hold spaces.
fn header(line: &str) -> Option<Header<'_>> {
    let made_of = |word: &str, extra: &str| {
        word.contains(|c: char| c.is_ascii_digit())
            && word.chars().all(|c| c.is_ascii_digit() || extra.contains(c))
    };
    let is_time = |word: &str| word.ends_with(':') && made_of(word, ".:");
    let is_cpu = |word: &str| word.starts_with('[') && made_of(word, "[]-");
    let is_thread = |word: &str| made_of(word, "/-");
    if line.starts_with('\t') {
        return None;
    }
    let words: Vec<&str> = line.split_whitespace().take(24).collect();
    let offset = |word: &str| word.as_ptr() as usize - line.as_ptr() as usize;
    (2..words.len()).filter(|&at| words[at].ends_with(':') && !is_time(words[at])).find_map(|at| {
        let mut before = &words[..at];
        let mut period = None;
        if let [_, .., earlier, last] = before
            && let Ok(number) = last.parse()
            && (is_time(earlier) || is_cpu(earlier) || is_thread(earlier))
        {
            (period, before) = (Some(number), &before[..before.len() - 1]);
        }
        for optional in [&is_time as &dyn Fn(&str) -> bool, &is_cpu] {
            before = before
                .split_last()
                .filter(|(last, _)| optional(last))
                .map_or(before, |(_, rest)| rest);
        }
        let [_, .., thread] = before else { return None };
        let event = words[at].trim_end_matches(':');
        let is_modifier = |text: &str| text.chars().all(|c| "ukhIGHpPSDWeb".contains(c));
        let event = event
            .rsplit_once(':')
            .filter(|(_, modifier)| is_modifier(modifier))
            .map_or(event, |(name, _)| name);
        is_thread(thread).then(|| Header {
            command: line[..offset(thread)].trim(),
            period,
            event,
            rest: line[offset(words[at]) + words[at].len()..].trim(),
        })
    })
}

/// `address symbol+0xoffset (object)`, where the symbol and the object may hold brackets.
fn split_frame(text: &str) -> Option<(&str, &str)> {
    let (address, rest) = text.trim_start().split_once(' ')?;
    if !address.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return None;
    }
    let mut depth = 0;
    let opening = rest.strip_suffix(')')?.rfind(|c| {
        depth += i32::from(c == ')') - i32::from(c == '(');
        depth < 0
    })?;
    let name = rest[..opening].trim();
    Some((
        name.rsplit_once("+0x").map_or(name, |(name, _)| name),
        &rest[opening + 1..rest.len() - 1],
    ))
}
