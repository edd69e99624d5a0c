//! Builds both sides on equal terms: what they share, what each gets for itself, and in which order.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::builder::Builder;
pub use super::builder::{Without, of_its_own};
use super::checkouts::Checkouts;
use crate::build::workspace;
use crate::diagnostic::{Diagnostic, Result, some_of};
use crate::lang::{self as harness, Pins, Target};
use crate::model::{
    Builds, Built, CommandLine, Event, Footprint, Progress, Side, Sides, Use, WorkloadFile,
};
use crate::sys::files;

#[derive(Clone, Serialize, Deserialize)]
pub struct Products {
    pub targets: Sides<Vec<Target>>,
    pub builds: Builds,
    /// When the first build began.
    #[serde(skip, default = "SystemTime::now")]
    pub started: SystemTime,
}

/// A failure of base is part of the result, and one of head is an error. `check_head` is given head's
/// products before base is built, unless the cache makes that quick.
pub fn both(
    checkouts: &Checkouts,
    without: Without,
    progress: Progress<'_>,
    check_head: &dyn Fn(&Products) -> Result<()>,
) -> Result<Products> {
    let Checkouts { workspace, rules, versions, .. } = checkouts;
    let pins = if versions.pair.base.is_some() { workspace.changed_pins() } else { Pins::new() };
    let in_repository = |path: &PathBuf| files::normalize(&workspace.project.join(path));
    let links = Vec::from_iter(rules.recipe.links.base.iter().map(in_repository));
    let builder =
        Builder { checkouts, workspace, pair: &versions.pair, links: &links, without, progress };
    let mut builds = Builds {
        changed: versions.changed.clone(),
        auxiliary: versions
            .changed
            .keys()
            .filter(|it| workspace.is_auxiliary(it, false))
            .cloned()
            .collect(),
        workload: versions.workload.clone(),
        moved_packages: workspace::moved_packages(&pins),
        pins: pins.keys().cloned().collect(),
        links: links.clone(),
        ..Builds::default()
    };
    builder.link()?;
    builder.install_pins(&pins, &mut builds)?;
    let (head_prepared, base_prepare) = builder.prepare_shared(&mut builds)?;
    let mut products = Products { targets: Sides::default(), builds, started: SystemTime::now() };
    // Head first: it is the likelier to be broken, and it resolves ignored lock files for both.
    let (built, head) = builder.side(Side::Head, &mut || Ok(()))?;
    products.targets.head = built;
    products.builds.sides.head =
        Some(Built { footprint: head_prepared.then(head.footprint), ..head });
    if versions.pair.base.is_some() && products.builds.base_failure.is_none() {
        builder.add_base(&mut products, base_prepare, check_head)?;
    }
    harness::tell_apart(&mut products.targets);
    harness::put_on_equal_terms(&mut products.targets);
    builder.note_compilers(&products.targets, &mut products.builds.sides)?;
    Ok(products)
}

fn blame_copies(problem: Diagnostic, copied: &[PathBuf]) -> Diagnostic {
    if copied.is_empty() {
        return problem;
    }
    problem
        .during(format_args!("the benchmark changed ({}), and with head's version", some_of(copied.iter().map(|it| it.display()))))
        .help("change the benchmark so that it builds on both sides, or land the code that it needs first")
}

/// Whether the change touches anything that a command with this footprint may have read.
fn reads_change(footprint: &Footprint, builds: &Builds) -> bool {
    builds.changed.iter().any(|(path, is_on)| {
        let used = |path: &Path| footprint.own.get(path).copied();
        // That a file is there at all can matter.
        let is_noticed = used(path).is_some() || path.parent().and_then(used) == Some(Use::Listed);
        footprint.is_unwatched
            || used(path) > Some(Use::LookedAt)
            || (is_on.base != is_on.head && is_noticed)
    })
}

impl<'a> Builder<'a> {
    fn link(&self) -> Result<()> {
        let (recipe, workspace) = (&self.checkouts.rules.recipe, self.workspace);
        if self.pair.base.is_some() {
            let folder = workspace.repository.root.join(&workspace.project);
            let former = recipe.former_links.iter().filter(|path| folder.join(path).exists());
            recipe
                .links
                .base
                .iter()
                .chain(former)
                .try_for_each(|path| workspace.link(Side::Base, path))?;
            workspace.share_lock_files(&workspace.repository.root, Side::Base)?;
        }
        recipe.links.head.iter().try_for_each(|path| workspace.link(Side::Head, path))?;
        workspace.share_lock_files(&workspace.repository.root, Side::Head)
    }

    fn install_pins(&self, pins: &Pins, builds: &mut Builds) -> Result<()> {
        if builds.moved_packages.is_empty() {
            return Ok(());
        }
        (self.progress)(Event::Step { verb: "Installing", subject: "what each side pins" });
        for side in Side::BOTH {
            self.workspace.slot.activate(side)?;
            self.furnisher(side, &self.site(side, None, &[])?).install_pins(pins, builds)?;
        }
        Ok(())
    }

    fn add_base(
        &self,
        products: &mut Products,
        prepare: Option<&CommandLine>,
        check_head: &dyn Fn(&Products) -> Result<()>,
    ) -> Result<()> {
        let (workspace, mut of_head) = (self.workspace, Ok(()));
        workspace.share_lock_files(&workspace.root_of(Side::Head), Side::Base)?;
        let mut check_head = || {
            let mut head = products.clone();
            harness::tell_apart(&mut head.targets);
            harness::put_on_equal_terms(&mut head.targets);
            of_head = check_head(&head);
            of_head.clone()
        };
        let prepared = prepare.map(|it| self.prepare(Side::Base, it)).transpose();
        let built = prepared.and_then(|own| Ok((own, self.side(Side::Base, &mut check_head)?)));
        of_head?;
        let builds = &mut products.builds;
        match built {
            Ok((own, (targets, base))) => {
                let (made, prepared) = own.unwrap_or_default();
                let unlike = workspace.unlike_data(made).into_iter();
                builds.workload.extend(unlike.map(|path| (path, WorkloadFile::Data)));
                builds.sides.base =
                    Some(Built { footprint: prepared.then(base.footprint), ..base });
                products.targets.base = targets;
            }
            Err(problem) => {
                builds.base_failure =
                    Some(blame_copies(of_its_own(problem)?, &self.checkouts.copied))
            }
        }
        let Some(loan) = self.pair.loan else { return Ok(()) };
        self.checkouts.lent_once_made.iter().try_for_each(|path| {
            let [to, from] =
                [loan.to, loan.to.other()].map(|side| workspace.root_of(side).join(path));
            if from.exists() { files::copy_entry(&from, &to) } else { files::remove(&to) }
        })
    }

    /// Gives both sides the files of one `prepare`, unless the change edits what that reads. Returns
    /// what head has prepared for itself alone, and the command with which base is to do the same.
    fn prepare_shared(&self, builds: &mut Builds) -> Result<(Footprint, Option<&'a CommandLine>)> {
        let recipe = &self.checkouts.rules.recipe;
        let Sides { base: of_base, head: of_head } = recipe.own_prepare.map(Option::as_ref);
        let own = of_head.map(|it| self.prepare(Side::Head, it)).transpose()?.unwrap_or_default().1;
        let Some((side, command)) = &recipe.shared_prepare else { return Ok((own, of_base)) };
        let of_other = if *side == Side::Head { recipe.base_prepare.as_ref() } else { of_head };
        match self.prepare(*side, command) {
            Ok((_, footprint)) if self.pair.base.is_none() => builds.prepared = Some(footprint),
            Ok((_, footprint)) if of_other.is_some() && reads_change(&footprint, builds) => {
                if *side == Side::Head {
                    return Ok((own.then(footprint), of_other));
                }
                builds.prepared = Some(footprint);
            }
            Ok((made, footprint)) => {
                self.workspace.share_prepared(*side, &made)?;
                builds.prepared = Some(footprint);
            }
            Err(problem) if *side == Side::Base => builds.base_failure = Some(of_its_own(problem)?),
            // Head has replaced it, and perhaps its script. What then lacks its input fails by itself.
            Err(problem) if of_head.is_some() => drop(of_its_own(problem)?),
            Err(problem) => return Err(problem),
        }
        Ok((own, of_base))
    }
}
