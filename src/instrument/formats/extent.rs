//! The limits on how much a profile may hold, since its memory follows that and not its file's size.

use rustc_hash::FxHashSet;

use super::lines::LineResult;
use crate::model::{FunctionId, ProfileBuilder};

const MOST_ENTRIES: usize = 3_000_000;
const MOST_FRAMES: usize = 25_000_000;
const MOST_OBJECTS: usize = 10_000;

/// `more` are entries that the builder does not have.
pub fn check(builder: &ProfileBuilder, more: usize) -> LineResult {
    let profile = builder.so_far();
    let named = profile.functions.len() + profile.files.len();
    if named + profile.calls.len() + profile.stacks.len() + more > MOST_ENTRIES {
        Err(too_many("3 million distinct functions, files, calls and stacks"))
    } else if profile.objects.len() > MOST_OBJECTS {
        Err(too_many("10,000 programs and libraries"))
    } else {
        Ok(())
    }
}

#[cold]
fn too_many(limit: &str) -> String {
    format!("the profile has more than the limit of {limit}, so profile a smaller part of the run")
}

/// Adds stacks to a builder, for as long as they and the calls that they imply are within the limits.
#[derive(Default)]
pub struct Stacks {
    frames: usize,
    calls: FxHashSet<(u32, u32)>,
}

impl Stacks {
    pub fn add(
        &mut self,
        builder: &mut ProfileBuilder,
        frames: &[FunctionId],
        costs: &[i64],
    ) -> LineResult {
        let known = builder.so_far().stacks.len();
        builder.add_stack(frames, costs);
        if builder.so_far().stacks.len() > known {
            self.frames += frames.len();
            self.calls.extend(frames.windows(2).map(|pair| (pair[0] as u32, pair[1] as u32)));
        }
        if self.frames > MOST_FRAMES {
            return Err(too_many("25 million frames in its distinct stacks"));
        }
        check(builder, self.calls.len())
    }
}
