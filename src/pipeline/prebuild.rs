//! `build --out`: one build for many shards.

use std::path::Path;

use super::sides;
use crate::build::checkouts::Checkouts;
use crate::build::prebuilt;
use crate::build::setup::Setup;
use crate::diagnostic::{Context, Result};
use crate::model::{Progress, Sides};
use crate::plan::Options;

pub fn run(options: &Options, out: &Path, progress: Progress<'_>) -> Result<()> {
    let out = std::path::absolute(out).cannot("find", out)?;
    sides::with_restarts(
        &Options { prebuilt: Some(out.clone()), ..options.clone() },
        progress,
        |options| {
            let setup = Setup::open(options, None)?;
            prebuilt::forget(&out)?;
            let head = setup.head(options)?;
            let revisions =
                Sides { base: setup.base(options, &head, progress)?.unwrap_or_default(), head };
            let checkouts =
                Checkouts::make(&setup, &setup.start.project, options, revisions, progress)?;
            let (checkouts, products, base_by_itself) =
                sides::build(&setup, checkouts, options, progress)?;
            sides::ensure_usable(&checkouts, &products, options)?;
            prebuilt::save(&checkouts, options, (products, base_by_itself), &out)
        },
    )
}
