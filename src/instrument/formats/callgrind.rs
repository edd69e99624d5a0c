//! A streaming reader for the Callgrind format, and for Cachegrind's, which is a subset of it.

use std::io::BufRead;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::fields::Fields;
use super::lines::{LineResult, each_line};
use super::{extent, symbol};
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{CallSite, FileId, FunctionId, Position, Profile, ProfileBuilder, add_costs};

const MAX_EVENTS: usize = 64;
const TOO_MANY_COSTS: &str = "there are more costs than events";

/// The line that an instruction should be charged to.
pub struct Origin {
    pub file: String,
    pub line: u32,
}

/// Given an object and an address in it. It overrules the file's own lines.
pub type Locator<'a> = &'a mut dyn FnMut(&str, u64) -> Option<Origin>;

/// One instruction's self costs, which a [`Weigher`] may change.
pub struct Instruction<'a> {
    pub object: &'a str,
    pub address: u64,
    pub function: FunctionId,
    pub events: &'a [String],
    pub costs: &'a mut [i64],
}

/// `instr`, `bb` and `line`.
const MOST_POSITIONS: usize = 3;

pub type Weigher<'a> = &'a mut dyn FnMut(Instruction<'_>);

/// Adds a file's costs to `builder`, and returns what triggered each of its parts.
pub fn parse_into(
    input: impl BufRead,
    builder: &mut ProfileBuilder,
    locate: Option<Locator<'_>>,
) -> Result<Vec<String>> {
    parse_weighed(input, builder, locate, None)
}

pub fn parse_weighed(
    input: impl BufRead,
    builder: &mut ProfileBuilder,
    locate: Option<Locator<'_>>,
    weigh: Option<Weigher<'_>>,
) -> Result<Vec<String>> {
    let mut reader = Reader::new(builder, locate, weigh);
    each_line(input, |line| reader.accept(line))?;
    reader.finish().map_err(|cause| {
        Diagnostic::new(cause).help("the file is incomplete; record the profile again")
    })
}

#[derive(Clone, Copy)]
enum Symbol {
    Named {
        id: FunctionId,
        recursive: bool,
    },
    /// Its name depends on the object that it turns out to be in.
    Nameless,
}

/// What the next cost line means.
#[derive(Clone, Copy, PartialEq)]
enum Expecting {
    SelfCost,
    CallCost(u64),
}

/// Which program wrote the file. Cachegrind gives a `cmd:` with no version or creator before it.
#[derive(Clone, Copy, PartialEq)]
enum Writer {
    Unknown,
    Callgrind,
    Cachegrind,
    Other,
}

#[derive(Default)]
struct Callee {
    symbol: Option<Symbol>,
    object: Option<Option<Arc<str>>>,
}

struct Reader<'a, 'b, 'c> {
    builder: &'a mut ProfileBuilder,
    locate: Option<Locator<'b>>,
    weigh: Option<Weigher<'c>>,
    files: FxHashMap<u64, Option<FileId>>,
    symbols: FxHashMap<u64, Symbol>,
    objects: FxHashMap<u64, Option<Arc<str>>>,
    /// For each column of a cost line, its event in the profile.
    columns: Vec<usize>,
    positions: Vec<i64>,
    line_column: Option<usize>,
    has_addresses: bool,
    object: Option<Arc<str>>,
    function_file: Option<FileId>,
    file: Option<FileId>,
    function: Option<FunctionId>,
    callee: Callee,
    expecting: Expecting,
    costs: Vec<i64>,
    /// Self cost since the last `fn=`.
    pending: Vec<i64>,
    /// The self costs of the part that is being read.
    sum: Vec<i64>,
    closed: bool,
    writer: Writer,
    triggers: Vec<String>,
}

impl<'a, 'b, 'c> Reader<'a, 'b, 'c> {
    fn new(
        builder: &'a mut ProfileBuilder,
        locate: Option<Locator<'b>>,
        weigh: Option<Weigher<'c>>,
    ) -> Self {
        Self {
            line_column: builder.keeps_lines().then_some(0),
            builder,
            locate,
            weigh,
            has_addresses: false,
            files: FxHashMap::default(),
            symbols: FxHashMap::default(),
            objects: FxHashMap::default(),
            columns: Vec::new(),
            positions: vec![0],
            object: None,
            function_file: None,
            file: None,
            function: None,
            callee: Callee::default(),
            expecting: Expecting::SelfCost,
            costs: Vec::new(),
            pending: Vec::new(),
            sum: Vec::new(),
            closed: false,
            writer: Writer::Unknown,
            triggers: Vec::new(),
        }
    }

    #[inline]
    fn accept(&mut self, line: &[u8]) -> LineResult {
        match line.first() {
            Some(b'0'..=b'9' | b'+' | b'-' | b'*') => match self.expecting {
                Expecting::CallCost(_) if self.writer != Writer::Other => self.call_line(line),
                _ => self.cost_line(line),
            },
            _ => self.other_line(line),
        }
    }

    /// Callgrind goes on from the last line of self cost. That shows where a call has none, as when
    /// counting began inside it.
    #[inline(never)]
    fn call_line(&mut self, line: &[u8]) -> LineResult {
        let (mut before, columns) = ([0; MOST_POSITIONS], self.positions.len());
        before[..columns].copy_from_slice(&self.positions);
        self.cost_line(line)?;
        self.positions.copy_from_slice(&before[..columns]);
        Ok(())
    }

    #[inline(never)]
    fn other_line(&mut self, line: &[u8]) -> LineResult {
        match line.first() {
            None | Some(b'#') => Ok(()),
            Some(b' ' | b'\t') => self.accept(line.trim_ascii_start()),
            _ if matches!(self.expecting, Expecting::CallCost(_)) => {
                Err("a cost line must follow `calls=`".into())
            }
            // Xdebug puts it before each run that it appends. The runs add up, as parts do.
            _ if line.starts_with(b"==== NEW PROFILING FILE") => Ok(()),
            _ => match line
                .iter()
                .position(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_')
                .map(|at| (&line[..at], line[at], &line[at + 1..]))
            {
                Some((key, b'=', value)) => {
                    self.specification(key, value)?;
                    self.check_extent()
                }
                Some((key, b':', value)) => self.header(key, value.trim_ascii_start()),
                _ => Err("this is not a line of the Callgrind format".into()),
            },
        }
    }

    fn check_extent(&self) -> LineResult {
        // Many ids may stand for one name.
        let ids = self.symbols.len() + self.files.len() + self.objects.len();
        let Profile { functions, files, .. } = self.builder.so_far();
        extent::check(self.builder, ids.saturating_sub(functions.len() + files.len()))
    }

    fn header(&mut self, key: &[u8], value: &[u8]) -> LineResult {
        let text = String::from_utf8_lossy(value);
        match key {
            b"events" => self.start_part(&text)?,
            b"positions" => {
                let kinds: Vec<&str> = text.split_whitespace().collect();
                if kinds.is_empty()
                    || kinds.len() > MOST_POSITIONS
                    || kinds.iter().any(|kind| !["instr", "bb", "line"].contains(kind))
                {
                    return Err("positions must be `instr`, `bb` or `line`".into());
                }
                self.has_addresses = kinds[0] == "instr";
                self.positions = vec![0; kinds.len()];
                let column = kinds.iter().position(|kind| *kind == "line");
                self.line_column = if self.builder.keeps_lines() { column } else { None };
            }
            b"version" if !matches!(value, b"0" | b"1" | b"0.9.6") => {
                return Err(format!("format version {text} is not supported"));
            }
            b"creator" if text.starts_with("callgrind") => self.writer = Writer::Callgrind,
            b"creator" | b"version" if self.writer != Writer::Callgrind => {
                self.writer = Writer::Other
            }
            b"cmd" if self.writer == Writer::Unknown => self.writer = Writer::Cachegrind,
            b"desc" => self
                .triggers
                .extend(text.strip_prefix("Trigger:").map(|trigger| trigger.trim().to_owned())),
            // Callgrind's summary is an estimate, and often off. Cachegrind's is its total.
            b"summary" if self.writer != Writer::Cachegrind => {}
            b"totals" | b"summary" => self.close_part(value)?,
            _ => {}
        }
        Ok(())
    }

    fn start_part(&mut self, events: &str) -> LineResult {
        if !self.columns.is_empty() && self.is_cut_short() {
            return Err("the part before this one has no `totals:` line".into());
        }
        self.settle();
        self.columns.clear();
        for event in events.split_whitespace() {
            // Before Valgrind 3.6 the last-level cache was called L2.
            let event = match event {
                "I2mr" => "ILmr",
                "D2mr" => "DLmr",
                "D2mw" => "DLmw",
                other => other,
            };
            let column = self.builder.event(event);
            if column >= MAX_EVENTS || self.columns.contains(&column) {
                return Err(format!(
                    "an event is repeated, or there are more than the limit of {MAX_EVENTS}"
                ));
            }
            self.columns.push(column);
        }
        self.sum = vec![0; self.builder.event_count()];
        (self.costs, self.pending) = (self.sum.clone(), self.sum.clone());
        self.positions.fill(0);
        self.closed = false;
        if self.columns.is_empty() { Err("`events:` names no event".into()) } else { Ok(()) }
    }

    fn close_part(&mut self, totals: &[u8]) -> LineResult {
        self.settle();
        self.read_costs(Fields::new(totals))?;
        self.closed = true;
        match self.columns.iter().find(|&&event| self.costs[event] != self.sum[event]) {
            Some(&event) => Err(format!(
                "the costs add up to {}, but the total says {}",
                self.sum[event], self.costs[event]
            )),
            None => Ok(()),
        }
    }

    fn specification(&mut self, key: &[u8], value: &[u8]) -> LineResult {
        match key {
            b"fn" => {
                self.settle();
                let (symbol, object) = (self.symbol(value)?, self.object.clone());
                let (id, _) = self.resolve(symbol, object.as_deref());
                self.builder.locate(id, object.as_ref(), self.function_file);
                (self.function, self.file) = (Some(id), self.function_file);
            }
            b"fl" => {
                self.function_file = self.file_named(value)?;
                self.file = self.function_file;
            }
            b"fi" | b"fe" => self.file = self.file_named(value)?,
            b"ob" => self.object = self.object_named(value)?,
            b"cob" => self.callee.object = Some(self.object_named(value)?),
            b"cfn" => self.callee.symbol = Some(self.symbol(value)?),
            // Only their names matter, since later lines may refer to them.
            b"cfi" | b"cfl" | b"jfi" => drop(self.file_named(value)?),
            b"jfn" | b"frfn" => drop(self.symbol(value)?),
            b"calls" => {
                let count = Fields::new(value.trim_ascii_start())
                    .number()?
                    .and_then(|count| u64::try_from(count).ok());
                self.expecting = Expecting::CallCost(count.ok_or("`calls=` needs a count")?);
            }
            // The line after a jump has a position and no cost, so it needs no special care.
            b"jump" | b"jcnd" | b"rec" => {}
            _ => {
                return Err(format!(
                    "`{}=` is not part of the Callgrind format",
                    String::from_utf8_lossy(key)
                ));
            }
        }
        Ok(())
    }

    fn symbol(&mut self, value: &[u8]) -> LineResult<Symbol> {
        look_up(&mut self.symbols, value, |raw| match symbol::without_context(raw) {
            (name, _) if symbol::is_nameless(name) => Symbol::Nameless,
            (name, recursive) => {
                Symbol::Named { id: self.builder.function(&symbol::readable(name)), recursive }
            }
        })
    }

    fn file_named(&mut self, value: &[u8]) -> LineResult<Option<FileId>> {
        look_up(&mut self.files, value, |path| (path != "???").then(|| self.builder.file(path)))
    }

    fn object_named(&mut self, value: &[u8]) -> LineResult<Option<Arc<str>>> {
        // Early versions refer to the unknown object by an id that they never define.
        if let Some(id) = value
            .strip_prefix(b"(")
            .and_then(|rest| std::str::from_utf8(rest.strip_suffix(b")")?).ok()?.parse().ok())
        {
            self.objects.entry(id).or_default();
        }
        look_up(&mut self.objects, value, |path| (path != "???").then(|| self.builder.object(path)))
    }

    fn resolve(&mut self, symbol: Symbol, object: Option<&str>) -> (FunctionId, bool) {
        match symbol {
            Symbol::Named { id, recursive } => (id, recursive),
            Symbol::Nameless => (self.builder.function(&symbol::unnamed(object)), false),
        }
    }

    #[inline]
    fn cost_line(&mut self, line: &[u8]) -> LineResult {
        let mut fields = Fields::new(line);
        for position in &mut self.positions {
            *position = fields.position(*position)?;
        }
        let function = if self.columns.is_empty() { None } else { self.function };
        let function = function.ok_or("a cost comes before the `events:` or any `fn=` line")?;
        let line = self.line_column.and_then(|column| u32::try_from(self.positions[column]).ok());
        let position = self
            .file
            .zip(line.filter(|&line| line > 0))
            .map(|(file, line)| Position { file, line });
        self.closed = false;
        if self.expecting != Expecting::SelfCost || self.locate.is_some() || self.weigh.is_some() {
            return self.uncommon_cost(fields, function, position);
        }
        // Most lines leave most events out, so only those that are there are touched.
        let mut on_line = position.map(|position| self.builder.line_costs(function, position));
        for &event in &self.columns {
            let Some(cost) = fields.number()? else { return Ok(()) };
            self.pending[event] = self.pending[event].saturating_add(cost);
            if let Some(costs) = &mut on_line {
                costs[event] = costs[event].saturating_add(cost);
            }
        }
        fields.number()?.map_or(Ok(()), |_| Err(TOO_MANY_COSTS.into()))
    }

    /// The cost of a call, or one that is to be weighed or to have its line looked up.
    #[inline(never)]
    fn uncommon_cost(
        &mut self,
        fields: Fields<'_>,
        function: FunctionId,
        position: Option<Position>,
    ) -> LineResult {
        self.read_costs(fields)?;
        let position = self.origin().or(position);
        if let Expecting::CallCost(count) =
            std::mem::replace(&mut self.expecting, Expecting::SelfCost)
        {
            // The callee's object holds for one call only; its name holds until the next `cfn=`.
            let object = self.callee.object.take();
            let (callee, recursive) =
                match self.callee.symbol.ok_or("`calls=` comes before any `cfn=` line")? {
                    Symbol::Named { id, recursive } => (id, recursive),
                    nameless => self.resolve(
                        nameless,
                        object.unwrap_or_else(|| self.object.clone()).as_deref(),
                    ),
                };
            let site = CallSite {
                caller: function,
                callee,
                position,
                recursive: recursive || callee == function,
            };
            self.builder.add_call(site, count, &self.costs);
        } else {
            self.reweigh(function);
            add_costs(&mut self.pending, &self.costs);
            position.into_iter().for_each(|position| {
                add_costs(self.builder.line_costs(function, position), &self.costs)
            });
        }
        Ok(())
    }

    fn reweigh(&mut self, function: FunctionId) {
        let weigh = if self.has_addresses { self.weigh.as_mut() } else { None };
        let Some((weigh, object)) = weigh.zip(self.object.as_deref()) else { return };
        // The file's total is of the costs as they were written.
        add_costs(&mut self.sum, &self.costs);
        let (address, events) = (self.positions[0] as u64, &self.builder.so_far().events);
        weigh(Instruction { object, address, function, events, costs: &mut self.costs });
        for (sum, cost) in self.sum.iter_mut().zip(&self.costs) {
            *sum = sum.saturating_sub(*cost);
        }
    }

    /// Books the self cost that has been read since the last `fn=`.
    fn settle(&mut self) {
        if let Some(function) = self.function {
            self.builder.add_self(function, &self.pending);
            add_costs(&mut self.sum, &self.pending);
            self.pending.fill(0);
        }
    }

    #[inline]
    fn origin(&mut self) -> Option<Position> {
        let locate = if self.has_addresses { self.locate.as_mut()? } else { return None };
        let origin = locate(self.object.as_deref()?, self.positions[0] as u64)?;
        Some(Position { file: self.builder.file(&origin.file), line: origin.line })
    }

    fn read_costs(&mut self, mut fields: Fields<'_>) -> LineResult {
        if self.columns.is_empty() {
            return Err("costs come before the `events:` line".into());
        }
        self.costs.fill(0);
        let mut columns = self.columns.iter();
        while let Some(cost) = fields.number()? {
            self.costs[*columns.next().ok_or(TOO_MANY_COSTS)?] = cost;
        }
        Ok(())
    }

    /// Valgrind's own tools always end a part with its total.
    fn is_cut_short(&self) -> bool {
        matches!(self.writer, Writer::Callgrind | Writer::Cachegrind) && !self.closed
    }

    fn finish(mut self) -> LineResult<Vec<String>> {
        self.settle();
        if self.columns.is_empty() {
            Err("it has no `events:` line".into())
        } else if matches!(self.expecting, Expecting::CallCost(_)) || self.is_cut_short() {
            Err("it is truncated: the closing total is missing".into())
        } else {
            Ok(self.triggers)
        }
    }
}

/// `(id) text` defines a name, `(id)` refers to one, and anything else is a plain name.
fn look_up<T: Clone>(
    table: &mut FxHashMap<u64, T>,
    value: &[u8],
    define: impl FnOnce(&str) -> T,
) -> LineResult<T> {
    let value = value.trim_ascii_start();
    let [b'(', b'0'..=b'9', ..] = value else { return Ok(define(&String::from_utf8_lossy(value))) };
    let end = memchr::memchr(b')', value).ok_or("a name's id has no closing bracket")?;
    let id = Fields::new(&value[1..end]).number()?.unwrap_or_default() as u64;
    match value[end + 1..].trim_ascii_start() {
        [] => table.get(&id).cloned().ok_or_else(|| format!("the name ({id}) was never defined")),
        text => {
            let defined = define(&String::from_utf8_lossy(text));
            table.insert(id, defined.clone());
            Ok(defined)
        }
    }
}
