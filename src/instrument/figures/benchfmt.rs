//! Go's benchmark format: `BenchmarkNAME ITERATIONS VALUE UNIT…` among any other lines.

use std::collections::{BTreeMap, BTreeSet};

use super::reading::{MOST_FIGURES, number};
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{Better, FigureKind, Reported};
use crate::stats;

pub const HELP: &str = "have it print lines such as `BenchmarkServe 1 5200 ops/s`: a name, a count, then values and units";

#[derive(Default)]
struct Reader<'a> {
    package: &'a str,
    is_from_go: bool,
    kinds: BTreeMap<&'a str, FigureKind>,
    /// By name, package and unit.
    values: BTreeMap<(&'a str, &'a str, &'a str), Vec<f64>>,
}

pub fn read(text: &str) -> Result<Vec<Reported>> {
    let mut reader = Reader::default();
    for (number, line) in (1..).zip(text.lines()) {
        reader.accept(line).map_err(|problem| {
            let start = String::from_iter(line.chars().take(200));
            problem.during(format_args!("line {number}")).evidence([start])
        })?;
        if reader.values.len() > MOST_FIGURES {
            break;
        }
    }
    Ok(reader.finish())
}

impl<'a> Reader<'a> {
    fn accept(&mut self, line: &'a str) -> Result<()> {
        match Vec::from_iter(line.split_whitespace())[..] {
            ["goos:", _] => self.is_from_go = true,
            ["pkg:", package] => self.package = package,
            ["Unit", unit, ref settings @ ..] => {
                settings.iter().try_for_each(|setting| self.set(unit, setting))?
            }
            [first, ref rest @ ..] => {
                let name = first.strip_prefix("Benchmark");
                if let Some(name) = name.filter(|it| !it.starts_with(char::is_lowercase)) {
                    self.add(name, rest)?;
                }
            }
            [] => {}
        }
        Ok(())
    }

    fn set(&mut self, unit: &'a str, setting: &str) -> Result<()> {
        let kind = self.kinds.entry(unit).or_insert(FigureKind::of_unit(unit));
        match setting.to_lowercase().split_once('=') {
            Some(("better", "higher")) => kind.better = Better::Higher,
            Some(("better", "lower")) => kind.better = Better::Lower,
            Some(("assume", way @ ("exact" | "nothing"))) => kind.exact = way == "exact",
            Some(("better" | "assume", _)) => {
                return Err(Diagnostic::new("a `Unit` line has an unknown setting")
                    .help("write `better=higher`, `better=lower` or `assume=exact`"));
            }
            _ => {}
        }
        Ok(())
    }

    /// A line with no number on it is a name that `go test -v` announces, or prose. One that has a
    /// number and is not whole must not be passed over, since its figure would go unjudged.
    fn add(&mut self, name: &'a str, words: &[&'a str]) -> Result<()> {
        let is_number = |word: &&str| word.parse::<f64>().is_ok();
        let is_prose = name.is_empty() && !words.first().is_some_and(is_number);
        let ([count, pairs @ ..], false) = (words, is_prose || !words.iter().any(is_number)) else {
            return Ok(());
        };
        if count.parse::<u64>().is_err() || pairs.is_empty() || pairs.len() % 2 != 0 {
            return Err(Diagnostic::new("it is not a name, a count, and values with their units"));
        }
        for pair in pairs.chunks(2) {
            let value = number(pair[0])?;
            self.values.entry((name, self.package, pair[1])).or_default().push(value);
        }
        Ok(())
    }

    fn finish(self) -> Vec<Reported> {
        // Go ends each name with the number of processors, which would make it another on each host.
        let ending = |name: &'a str| name.rsplit_once('-').filter(|it| it.1.parse::<u32>().is_ok());
        let endings = BTreeSet::from_iter(self.values.keys().map(|it| ending(it.0).map(|it| it.1)));
        let has_processors = self.is_from_go && endings.len() == 1;
        let figure =
            |(&(name, package, unit), values): (&(&'a str, &'a str, &'a str), &Vec<f64>)| {
                let mut namesakes = self.values.keys().filter(|it| it.0 == name);
                let is_shared = namesakes.any(|it| it.1 != package);
                let own = ending(name).filter(|_| has_processors).map_or(name, |it| it.0);
                // Lines of one run share its luck, so together they are one observation.
                let unreadable = values.iter().copied().find(|it| !it.is_finite());
                Reported {
                    name: if is_shared { format!("{package}/{own}") } else { own.into() },
                    unit: unit.into(),
                    value: unreadable.unwrap_or(stats::median(values)),
                    kind: self.kinds.get(unit).copied().unwrap_or(FigureKind::of_unit(unit)),
                }
            };
        self.values.iter().take(MOST_FIGURES + 1).map(figure).collect()
    }
}
