//! Folded stacks: `outer;inner 123`.

use std::io::BufRead;

use super::extent::Stacks;
use super::lines::each_line;
use super::symbol::{self, Spellings};
use crate::diagnostic::Result;
use crate::model::{Profile, ProfileBuilder};

pub fn split(line: &str) -> Option<(&str, i64)> {
    let (stack, count) = line.trim().rsplit_once([' ', '\t'])?;
    let count = count.parse::<f64>().ok().filter(|count| (0.0..9e18).contains(count))?;
    Some((stack.trim_end(), count.round() as i64))
}

pub fn parse(input: impl BufRead) -> Result<Profile> {
    let mut builder = ProfileBuilder::with_events(&["samples"]);
    let (mut stacks, mut known) = (Stacks::default(), Spellings::default());
    each_line(input, |line| {
        let line = String::from_utf8_lossy(line);
        if line.is_empty() || line.starts_with("# ") {
            return Ok(());
        }
        let (stack, count) = split(&line).ok_or("a stack and a count were expected")?;
        let name = |raw: &str| {
            if symbol::is_nameless(raw) { symbol::unnamed(None) } else { symbol::readable(raw) }
        };
        let function = |raw| known.function(raw, || builder.function(&name(raw)));
        let frames: Vec<usize> = stack.split(';').map(function).collect();
        stacks.add(&mut builder, &frames, &[count])
    })?;
    drop((stacks, known));
    Ok(builder.finish())
}
