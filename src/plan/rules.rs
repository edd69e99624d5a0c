//! Which config governs what. It is settled before anything is built.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::Options;
use crate::config::{BrokenBase, Config, Suite, Toolchain};
use crate::diagnostic::quoted;
use crate::model::{Caveat, CaveatKind, CommandLine, Side, Sides};

pub struct Rules {
    /// Head's stands in where base has none.
    pub configs: Sides<Config>,
    pub has_base_config: bool,
    /// Decides how the two sides are compared.
    pub governing: Config,
    pub recipe: Recipe,
    /// A base that does not build or run is excused.
    pub forgives_base: bool,
    pub caveats: Vec<Caveat>,
}

/// All that the configs and the arguments say about how the sides are built.
#[derive(Debug, serde::Serialize)]
pub struct Recipe {
    pub builds: Sides<Option<CommandLine>>,
    /// The same suites in the same order, each with that side's own `build`.
    pub suites: Sides<Vec<Suite>>,
    pub links: Sides<BTreeSet<PathBuf>>,
    /// Those that only base's config names. Base gets them, if they are still there.
    pub former_links: BTreeSet<PathBuf>,
    /// One that the change adds, edits or removes. The other side gets nothing of it.
    pub own_prepare: Sides<Option<CommandLine>>,
    /// Comes second, so that its files win on both sides.
    pub shared_prepare: Option<(Side, CommandLine)>,
    /// Base runs this instead of taking head's files, if the change edits what the shared one reads.
    pub base_prepare: Option<CommandLine>,
    pub bench_files: Vec<PathBuf>,
    pub shares_toolchain: bool,
    pub builds_extensions: bool,
}

impl Rules {
    /// `base` is base's own config, if it has one that can be read.
    /// Older commits are compared by the config that is `in_force` for the change.
    pub fn settle(
        head: Config,
        base: Option<Config>,
        in_force: Option<&Config>,
        options: &Options,
    ) -> Self {
        let governing = match (in_force, &base) {
            (Some(in_force), _) => in_force.clone(),
            (None, Some(base)) if options.holds_to_base() => base.clone(),
            (None, _) => head.clone(),
        };
        let caveats = base
            .iter()
            .filter_map(|base| changed_rules(base, &head, &governing, options))
            .collect();
        let has_base_config = base.is_some();
        let configs = Sides { base: base.unwrap_or_else(|| head.clone()), head };
        Self {
            recipe: Recipe::of(&configs, has_base_config, &governing, in_force.is_some(), options),
            // Accepting everything is also how a fix gets past a broken base whose config is in charge.
            forgives_base: governing.broken_base == BrokenBase::Warn
                || options.acceptances.iter().any(|acceptance| acceptance.pattern == "*"),
            configs,
            has_base_config,
            governing,
            caveats,
        }
    }

    /// Some names are known only once the sides are built.
    pub fn lists_late(&self) -> bool {
        !self.recipe.suites.head.is_empty()
            || Side::BOTH
                .iter()
                .any(|&side| self.configs[side].bench.iter().any(|it| it.is_listed_late()))
    }
}

impl Recipe {
    fn of(
        configs: &Sides<Config>,
        has_base_config: bool,
        governing: &Config,
        is_history: bool,
        options: &Options,
    ) -> Self {
        let head = &configs.head;
        let builds_as_head = governing.toolchain == Toolchain::Head || options.build.is_some();
        let builders = Sides { base: if builds_as_head { head } else { &configs.base }, head };
        let added =
            head.suite.iter().filter(|own| !governing.suite.iter().any(|it| it.is_same_as(own)));
        let suites: Vec<&Suite> = governing.suite.iter().chain(added).collect();
        let as_built_by = |config: &Config, suite: &Suite| {
            let own = config.suite.iter().find(|own| own.is_same_as(suite)).unwrap_or(suite);
            Suite { build: own.build.clone(), ..suite.clone() }
        };
        let links = |config: &Config| {
            config.link.iter().map(|path| path.0.clone()).collect::<BTreeSet<_>>()
        };
        let prepare = |config: &Config| config.prepare.clone().map(|command| command.0);
        let is_edited = governing.prepare != head.prepare;
        // Base's own command may need base's own scripts. An anchor is too old for either.
        let preparer = if is_edited && !is_history { Side::Base } else { Side::Head };
        Self {
            builds: builders.map(|config| config.build.clone().map(|command| command.0)),
            suites: builders
                .map(|config| suites.iter().map(|suite| as_built_by(config, suite)).collect()),
            links: Sides { base: links(governing), head: &links(governing) | &links(head) },
            former_links: &links(&configs.base) - &links(governing),
            own_prepare: Sides {
                base: if governing.prepare.is_none() { prepare(&configs.base) } else { None },
                head: if is_edited { prepare(head) } else { None },
            },
            shared_prepare: prepare(governing).map(|command| (preparer, command)),
            base_prepare: if has_base_config { prepare(&configs.base) } else { None },
            bench_files: governing.bench_files.iter().map(|path| path.0.clone()).collect(),
            builds_extensions: governing.build_extensions != Some(false),
            shares_toolchain: governing.toolchain == Toolchain::Head,
        }
    }
}

fn changed_rules(
    base: &Config,
    head: &Config,
    governing: &Config,
    options: &Options,
) -> Option<Caveat> {
    let mut changes = base.differences(head);
    changes.retain(|key| *key != "build" || options.build.is_none());
    let builds_as_head = governing.toolchain == Toolchain::Head;
    let whose = match (options.holds_to_base(), builds_as_head) {
        (true, true) => "; base's rules were used, and head's `build` on both sides",
        (true, false) => "; base's rules were used, and each side's own `build`",
        (false, true) => "; head's `build` was used on both sides",
        (false, false) => "",
    };
    let message = format!("this change edits {} in the config{whose}", quoted(&changes));
    let unmeasured = changes.iter().filter(|key| **key != "build" || builds_as_head);
    (!changes.is_empty()).then(|| Caveat::new(CaveatKind::ConfigChanged, message).about(unmeasured))
}
