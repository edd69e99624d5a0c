//! A change, its configs and its history, as a test writes them down.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::time::Duration;

use super::outcome::{Outcome, report};
use super::program::Program;
use crate::config;
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::gather::{self, Measure, PairBuilder, Runner, Wanted};
use crate::instrument;
use crate::judge::Inheritance;
use crate::model::*;
use crate::plan::{
    self, Acceptance, Anchor, Definitions, Inputs, Landings, Listing, Options, Project, Rules,
    Versions,
};

/// Changes every benchmark's program, given the pair and the side that it runs on.
type Variation = Box<dyn Fn(&Pair, Side, &mut Program)>;

#[derive(Default)]
pub struct Script {
    /// Base has none if its text is empty.
    pub configs: Sides<String>,
    pub options: Options,
    pub versions: Versions,
    /// Benchmarks that only a built side can list.
    pub found: Sides<Vec<&'static str>>,
    pub listing: Listing,
    pub builds: Option<Builds>,
    pub programs: BTreeMap<String, Sides<Program>>,
    /// The benchmarks that are proved the same.
    pub same: Vec<String>,
    /// The deadline comes in this phase.
    pub stops_in: Option<Phase>,
    pub anchor: Option<std::result::Result<Anchor, Caveat>>,
    pub variations: Vec<Variation>,
    /// Tells the pairs, other than the change's, that do not build.
    pub unbuildable: Option<fn(&Pair) -> bool>,
    /// `must_cover` holds the files of all of them.
    pub edits: Vec<EditedCode>,
}

/// One `[[bench]]` table.
pub fn bench(name: &str, more: &str) -> String {
    format!("[[bench]]\nname = '{name}'\ncommand = ['./app']\n{more}\n")
}

pub fn built() -> Builds {
    Builds { sides: Sides::from_fn(|_| Some(Built::default())), ..Builds::default() }
}

impl Script {
    pub fn new(config: &str) -> Self {
        Self::changing(config, config)
    }

    pub fn changing(base: &str, head: &str) -> Self {
        let pair = Pair::new(
            Variant::of_commit("base"),
            Variant { is_working_tree: true, ..Variant::of_commit("head") },
        );
        let versions = Versions { pair, ..Versions::default() };
        Self {
            configs: Sides { base: base.into(), head: head.into() },
            versions,
            ..Self::default()
        }
    }

    /// All chance follows from the commits.
    pub fn seeded(mut self, seed: u64) -> Self {
        self.versions.pair.head.revision.commit = seed.to_string();
        self
    }

    /// The commit `anchor` is the anchor. Of those that `landed` since, the ones named `accepted` were.
    pub fn anchored(mut self, landed: &[&str]) -> Self {
        let accepted = (0..landed.len()).filter(|&at| landed[at] == "accepted");
        let since = Landings {
            commits: landed.iter().map(|&it| it.into()).collect(),
            grants: accepted.map(|at| ("*".into(), at..at + 1)).collect(),
            ..Landings::default()
        };
        self.configs = self.configs.map(|text| format!("anchor.ref = 'anchor'\n{text}"));
        self.anchor =
            Some(Ok(Anchor { revision: Variant::of_commit("anchor").revision, since: Ok(since) }));
        self
    }

    pub fn varying(mut self, variation: impl Fn(&Pair, Side, &mut Program) + 'static) -> Self {
        self.variations.push(Box::new(variation));
        self
    }

    pub fn at_commit(self, commit: &'static str, change: impl Fn(&mut Program) + 'static) -> Self {
        self.varying(move |pair, side, program| {
            let variant = if side == Side::Base { pair.base.as_ref() } else { Some(&pair.head) };
            if variant.is_some_and(|it| it.revision.commit == commit) {
                change(program);
            }
        })
    }

    pub fn in_layout(
        self,
        layout: u32,
        own: Side,
        change: impl Fn(&mut Program) + 'static,
    ) -> Self {
        self.varying(move |pair, side, program| {
            if (pair.head.layout, side) == (Some(layout), own) {
                change(program);
            }
        })
    }

    /// The change edits code, and a file of this kind that every benchmark reads.
    pub fn reading(mut self, file: &str, kind: WorkloadFile) -> Self {
        let (builds, path) = (self.builds.get_or_insert_with(built), PathBuf::from(file));
        builds
            .changed
            .extend([path.clone(), "code.c".into()].map(|it| (it, Sides::from_fn(|_| true))));
        builds.workload.insert(path.clone(), kind);
        self.varying(move |_, _, program| program.traced.opened.extend([path.clone()]))
    }

    /// Head's version of this part of the workload costs so many times as much as base's.
    pub fn with_work(self, part: Part, factor: f64) -> Self {
        self.varying(move |pair, side, program| {
            let is_lent = pair.loan.is_some_and(|loan| loan.to == side && part <= loan.part);
            if (side == Side::Head) != is_lent {
                program.instructions *= factor;
                program.seconds *= factor;
            }
        })
    }

    pub fn editing(mut self, file: &str, basis: Sighting) -> Self {
        let (function, ran) = (Some("f".into()), basis.ran());
        self.edits.push(EditedCode {
            file: file.into(),
            line: 1,
            function,
            ran,
            basis,
            must_run: false,
        });
        self
    }

    pub fn by_base(mut self) -> Self {
        self.options.definitions = Some(Definitions::Base);
        self
    }

    pub fn accepting(mut self, pattern: &str) -> Self {
        self.options
            .acceptances
            .push(Acceptance { pattern: pattern.into(), source: "by a test".into() });
        self
    }

    pub fn with(mut self, name: &str, sides: &[Side], change: impl Fn(&mut Program)) -> Self {
        let programs = self.programs.entry(name.into()).or_default();
        sides.iter().for_each(|&side| change(&mut programs[side]));
        self
    }

    pub fn slower(self, name: &str) -> Self {
        self.with(name, &[Side::Head], |it| it.instructions *= 1.5)
    }

    pub fn rules(&self) -> Rules {
        crate::install_catalogue();
        let parse = |text: &String| config::parse(text.as_bytes(), "perfgate.toml").unwrap();
        let base = Some(&self.configs.base).filter(|text| !text.is_empty()).map(parse);
        Rules::settle(parse(&self.configs.head), base, None, &self.options)
    }

    fn listing(&self, rules: &Rules) -> Listing {
        let limits = &self.options.limits;
        let mut listing = Listing {
            benchmarks: Listing::of_configs(rules, limits).benchmarks,
            ..self.listing.clone()
        };
        for side in Side::BOTH {
            let found = self.found[side].iter().map(|name| {
                let entry = &config::parse(bench(name, "").as_bytes(), "").unwrap().bench[0];
                let region = Region::Harness {
                    target: name.split('/').next().unwrap().into(),
                    id: (*name).into(),
                };
                Benchmark { is_found: true, region, ..rules.configs[side].benchmark(entry, limits) }
            });
            listing.benchmarks[side].extend(found);
            // A program that can stay stands for a routine, which has no peak of its own.
            for benchmark in &mut listing.benchmarks[side] {
                if self.programs.get(&benchmark.name).is_some_and(|it| it[side].can_stay) {
                    benchmark.limits.0.remove(&Metric::PEAK_MEMORY);
                }
            }
        }
        listing
    }

    pub fn plan(&self) -> Result<Plan> {
        let rules = &self.rules();
        plan::make(Inputs {
            options: &self.options,
            project: &Project::default(),
            rules,
            versions: &self.versions,
            listing: &self.listing(rules),
            instruments: instrument::ALL.iter().map(|each| each.tool().facts()).collect(),
            anchor: self.anchor.as_ref(),
            must_cover: &Vec::from_iter(self.edits.iter().map(|it| PathBuf::from(&it.file))),
        })
    }

    pub fn run(&self) -> Outcome {
        let plan = self.plan().unwrap();
        let builds = self.builds.clone().unwrap_or_else(built);
        let playing = || Playing { script: self, plan: &plan, pair: CHANGE };
        let evidence = gather::gather(&plan, builds, &mut playing(), &mut playing(), &|_| {});
        Outcome { report: report(&plan, &evidence), plan, evidence }
    }
}

struct Playing<'a> {
    script: &'a Script,
    plan: &'a Plan,
    pair: PairId,
}

impl PairBuilder for Playing<'_> {
    fn build(
        &mut self,
        pair: PairId,
        wanted: &[usize],
        inherited: Option<Inheritance>,
        measure: Measure<'_>,
    ) -> Result<()> {
        let Self { script, plan, .. } = *self;
        if script.unbuildable.is_some_and(|is_meant| is_meant(&plan.pairs[pair])) {
            return Err(Diagnostic::new("it did not build"));
        }
        let rules = &script.rules();
        let counterparts = match inherited {
            Some(inherited) => inherited.counterparts,
            None => {
                plan::counterparts(plan, wanted, (rules, &script.versions, &script.listing(rules)))
            }
        };
        measure(built(), counterparts, &mut Playing { pair, ..*self })
    }
}

impl Runner for Playing<'_> {
    fn run(
        &mut self,
        _: &[Log],
        wanted: &[Wanted],
        found: &mut Vec<(usize, Observation)>,
    ) -> Result<()> {
        if self.script.stops_in == Some(wanted[0].1.task.phase()) {
            return Err(Diagnostic::new("the run hit its deadline").kind(ErrorKind::Deadline));
        }
        found.extend(wanted.iter().map(|&(index, request)| (index, self.observe(index, request))));
        Ok(())
    }

    fn edits(&mut self, _: &PairEvidence) -> Vec<EditedCode> {
        let held = |it: &EditedCode| EditedCode { must_run: !self.plan.accepts_all, ..it.clone() };
        self.script.edits.iter().map(held).collect()
    }
}

impl Playing<'_> {
    fn observe(&self, index: usize, request: Request) -> Observation {
        let (benchmark, pair) =
            (&self.plan.benchmarks[index].benchmark, &self.plan.pairs[self.pair]);
        let programs = self.script.programs.get(&benchmark.name);
        let mut program = programs.map(|it| it[request.side].clone()).unwrap_or_default();
        self.script.variations.iter().for_each(|vary| vary(pair, request.side, &mut program));
        // A count is the same under one seed, whoever takes it.
        let (place, mut seed) = (2 * self.pair as u64 + request.side as u64, DefaultHasher::new());
        (self.plan.stamp.seed, place, index, request.task.phase() as u8, request.number)
            .hash(&mut seed);
        let is_same = self.script.same.contains(&benchmark.name) && self.pair == CHANGE;
        let outcome = match request.task {
            _ if (program.fails)(request) => Err(Diagnostic::new("it crashed")),
            Task::Prove if is_same => {
                let proof = Some(Proof { rule: "scripted", reason: "the script says so" });
                Ok(Finding::Reach(Reach { proof, ..Reach::default() }.into()))
            }
            _ => Ok(program.finding(benchmark, request, seed.finish(), place)),
        };
        Observation::new(request, outcome, Duration::from_secs_f64(program.seconds))
    }
}
