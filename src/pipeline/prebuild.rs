//! `build --out`: one build for many shards.

use std::path::Path;

use super::sides;
use crate::build::checkouts::Checkouts;
use crate::build::prebuilt;
use crate::build::setup::Setup;
use crate::diagnostic::{Context, Result};
use crate::model::Progress;
use crate::plan::{Options, Target};

pub fn run(options: &Options, target: &Target, out: &Path, progress: Progress<'_>) -> Result<()> {
    let out = std::path::absolute(out).cannot("find", out)?;
    let options = &Options { prebuilt: Some(out.clone()), ..options.clone() };
    sides::with_restarts(progress, |without| {
        let setup = Setup::open(options, None)?;
        prebuilt::forget(&out)?;
        let pair = setup.pair(target, setup.head(target)?, progress)?;
        let checkouts = Checkouts::of_change(&setup, options, &pair, progress)?;
        let built = sides::build(&setup, &checkouts, options, without, progress)?;
        sides::ensure_usable(&built.0, checkouts.rules.forgives_base, options)?;
        prebuilt::save(&checkouts, options, built, &out)
    })
}
