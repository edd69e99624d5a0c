//! The limits on how much a config may multiply out to.

use super::entry::BenchEntry;
use super::file::Config;
use crate::diagnostic::{Diagnostic, Result};

const MOST_FROM_MATRICES: usize = 10_000;
const MOST_BYTES: usize = 16 << 20;

/// What is left for one side's definitions. Each is charged before it is made.
pub struct Room {
    bytes: usize,
    /// Of the settings that every benchmark has a copy of, or is matched with.
    shared: usize,
}

impl Room {
    /// What a config's own entries leave for the benchmarks that are listed later.
    pub fn after(config: &Config) -> Result<Self> {
        let overrides: Vec<_> = config.overrides.iter().map(|it| (&it.name.0, &it.env)).collect();
        let shared = format!("{:?}", (&config.env, &config.pass_env, overrides)).len();
        let mut room = Self { bytes: MOST_BYTES, shared };
        if config.bench.iter().map(BenchEntry::size).sum::<usize>() > MOST_FROM_MATRICES {
            return Err(Diagnostic::new("it has more than the limit of 10,000 benchmarks")
                .help("use smaller matrices, or split the project into several configs"));
        }
        for entry in &config.bench {
            room.take(entry, entry.size(), &entry.longest_values())?;
        }
        Ok(room)
    }

    /// For `count` copies of `entry`, in which each key stands for a value of this length.
    pub fn take(
        &mut self,
        entry: &BenchEntry,
        count: usize,
        values: &[(&str, usize)],
    ) -> Result<()> {
        let text = format!("{:?}", BenchEntry { matrix: Default::default(), ..entry.clone() });
        // A value that has no placeholder ends the name.
        let filled = |&(key, length): &(&str, usize)| {
            (text.matches(&format!("{{{key}}}")).count() + 1) * (key.len() + length)
        };
        let each = self.shared + text.len() + values.iter().map(filled).sum::<usize>();
        self.bytes = self.bytes.checked_sub(each.saturating_mul(count)).ok_or_else(|| {
            Diagnostic::new(
                "written out one by one, the benchmarks' definitions are over the limit of 16 MiB",
            )
            .help("have fewer benchmarks, or move long commands and values into scripts")
        })?;
        Ok(())
    }
}
