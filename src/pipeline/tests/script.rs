//! Instruments whose readings a test writes down.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::config;
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::gather::{self, Runner, Wanted};
use crate::instrument;
use crate::judge;
use crate::model::*;
use crate::plan::{
    self, Acceptance, Definitions, Inputs, Listing, Options, Project, Rules, Versions,
};
use crate::stats::gaussian;

/// How one benchmark behaves on one side.
#[derive(Clone)]
pub struct Program {
    pub instructions: f64,
    /// The part by which its count varies between seeds.
    pub noise: f64,
    /// The part of its count that is in the project's own code.
    pub own_share: f64,
    pub seconds: f64,
    pub jitter: f64,
    /// It is a harness's routine.
    pub can_stay: bool,
    pub routine: Routine,
    /// Its time in a resident process, as a multiple of the truth.
    pub resident_luck: f64,
    /// The number of rounds for which that lasts.
    pub lucky_rounds: usize,
    /// The mean cost of something that few iterations do.
    pub rare_seconds: f64,
    /// The mean cost of something that no short batch gets to.
    pub late_seconds: f64,
    /// The share of its cost that is in the function `hot`.
    pub hot: f64,
    /// What the sampler calls that function.
    pub sampled_as: &'static str,
    pub allocations: Option<f64>,
    pub gaps: Vec<Gap>,
    pub conduct: Conduct,
    /// Its screening draws come from the cache, with this count.
    pub cached: Option<f64>,
    /// What the screen counts, as a multiple of the truth.
    pub screened_as: f64,
    /// What reading the clock costs it, given its count.
    pub reading_clock: fn(f64) -> f64,
    pub region: Option<(f64, RegionShape)>,
    pub fails: fn(Request) -> bool,
}

impl Default for Program {
    fn default() -> Self {
        Self {
            instructions: 1e7,
            noise: 0.0,
            own_share: 0.0,
            seconds: 0.1,
            jitter: 0.01,
            can_stay: false,
            routine: Routine::default(),
            resident_luck: 1.0,
            lucky_rounds: usize::MAX,
            rare_seconds: 0.0,
            late_seconds: 0.0,
            hot: 0.1,
            sampled_as: "hot",
            allocations: Some(100.0),
            gaps: Vec::new(),
            conduct: Conduct { is_traced: true, ..Conduct::default() },
            cached: None,
            screened_as: 1.0,
            reading_clock: |_| 0.0,
            region: None,
            fails: |_| false,
        }
    }
}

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
}

pub struct Outcome {
    pub plan: Plan,
    pub evidence: Evidence,
    pub report: Report,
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
        Self { configs: Sides { base: base.into(), head: head.into() }, ..Self::default() }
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
        Rules::settle(parse(&self.configs.head), base, &self.options)
    }

    pub fn plan(&self) -> Result<Plan> {
        let (rules, options) = (&self.rules(), &self.options);
        let mut listing = Listing {
            benchmarks: Listing::of_configs(rules, &options.limits).benchmarks,
            ..self.listing.clone()
        };
        for side in Side::BOTH {
            let found = self.found[side].iter().map(|name| {
                let entry = &config::parse(bench(name, "").as_bytes(), "").unwrap().bench[0];
                let region = Region::Harness {
                    target: name.split('/').next().unwrap().into(),
                    id: (*name).into(),
                };
                Benchmark {
                    is_found: true,
                    region,
                    ..rules.configs[side].benchmark(entry, &options.limits)
                }
            });
            listing.benchmarks[side].extend(found);
        }
        let instruments = instrument::ALL.iter().map(|each| each.tool().facts()).collect();
        let (project, versions) = (&Project::default(), &self.versions);
        plan::make(Inputs { options, project, rules, versions, listing: &listing, instruments })
    }

    pub fn run(&self) -> Outcome {
        let plan = self.plan().unwrap();
        let builds = self.builds.clone().unwrap_or_else(built);
        let evidence = gather::gather(&plan, builds, &mut Playing { script: self, plan: &plan });
        Outcome { report: judge::judge(&plan, &evidence), plan, evidence }
    }
}

struct Playing<'a> {
    script: &'a Script,
    plan: &'a Plan,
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
        for &(index, request) in wanted {
            let benchmark = &self.plan.benchmarks[index].benchmark;
            let program = self
                .script
                .programs
                .get(&benchmark.name)
                .map(|it| it[request.side].clone())
                .unwrap_or_default();
            let outcome = match (program.fails)(request) {
                true => Err(Diagnostic::new("it crashed")),
                false => Ok(self.finding(benchmark, &program, request)),
            };
            found.push((
                index,
                Observation { request, outcome, took: Duration::from_secs_f64(program.seconds) },
            ));
        }
        Ok(())
    }
}

impl Playing<'_> {
    fn finding(&self, benchmark: &Benchmark, program: &Program, request: Request) -> Finding {
        let seed = (u64::from(self.plan.seed_of_draw(request.number)) << 1) | request.side as u64;
        let chance = gaussian(&mut fastrand::Rng::with_seed(seed));
        let native = |nanoseconds: f64| {
            [Metric::TIME, Metric::USER_TIME]
                .map(|it| (it, nanoseconds))
                .into_iter()
                .chain([(Metric::PEAK_MEMORY, 1e7)])
                .collect()
        };
        let mut count = program.instructions * (program.noise * chance).exp();
        let mut draw = Draw { iterations: 1, gaps: program.gaps.clone(), ..Draw::default() };
        let detailed = match request.task {
            Task::WarmUp => {
                let inputs = Some(String::new());
                let conduct = Arc::new(Conduct { inputs, ..program.conduct.clone() });
                let nanoseconds = program.seconds * 1e9;
                let pace = Batch {
                    iterations: 1,
                    nanoseconds,
                    whole_nanoseconds: nanoseconds,
                    routine: program.routine,
                };
                return Finding::WarmedUp(
                    WarmUp {
                        measurement: native(program.seconds * 1e9),
                        pace: program.can_stay.then_some(pace),
                        can_stay: program.can_stay,
                        conduct,
                        ..WarmUp::default()
                    }
                    .into(),
                );
            }
            Task::Prove => {
                let is_same = self.script.same.contains(&benchmark.name);
                return Finding::Proof(
                    is_same.then_some(Proof { rule: "scripted", reason: "the script says so" }),
                );
            }
            Task::TimeResident(_) => {
                let random = &mut fastrand::Rng::with_seed(seed);
                let is_lucky = request.number < program.lucky_rounds;
                let seconds = program.seconds * if is_lucky { program.resident_luck } else { 1.0 };
                let time = |turn| {
                    let rare = if turn % 8 == 0 { 8.0 * program.rare_seconds } else { 0.0 };
                    1e9 * (seconds * (program.jitter * gaussian(random)).exp() + rare)
                };
                let nanoseconds = (0..24).map(time).collect();
                let late = 1e9 * (seconds + program.late_seconds);
                let longer = (0..32).map(|_| late * (program.jitter * gaussian(random)).exp());
                let batches = ShortBatches { iterations: 1, nanoseconds, longer: longer.collect() };
                return Finding::ShortBatches(batches);
            }
            Task::Time(_) => {
                return Finding::Timed(native(
                    (program.seconds + program.rare_seconds + program.late_seconds)
                        * 1e9
                        * (program.jitter * chance).exp(),
                ));
            }
            Task::Sample(_) => {
                let mut builder = ProfileBuilder::with_events(&["samples"]);
                for (name, share) in
                    [(program.sampled_as, program.hot), ("rest", 1.0 - program.hot)]
                {
                    let function = builder.function(name);
                    builder.add_stack(&[function], &[(share * 400.0 + chance) as i64]);
                }
                return Finding::Sampled(
                    Recording { profile: builder.finish(), period_ns: 25e4, repeats: 1 }.into(),
                );
            }
            Task::Survey(_) => {
                let (outside, shape) = program.region.clone().unwrap_or_default();
                (count, draw.region) = (count + outside, Some(shape));
                false
            }
            Task::Count { instrument: "dhat", .. } | Task::Recount { instrument: "dhat", .. } => {
                draw.totals.set(Metric::ALLOCATIONS, program.allocations);
                draw.gaps = Vec::from_iter(program.allocations.is_none().then(|| {
                    Caveat::new(CaveatKind::UnseenAllocations, "it is static").blinding()
                }));
                return Finding::Counted(draw.into());
            }
            Task::Count { instrument, detailed } => {
                let cached = program.cached.filter(|_| request.number < SCREENING_DRAWS);
                draw.is_cached = cached.is_some();
                count = cached.unwrap_or(count)
                    * if instrument == "cachegrind" { program.screened_as } else { 1.0 };
                detailed
            }
            Task::Recount { detailed, .. } | Task::Repeat { detailed, .. } => detailed,
        };
        draw.clock.instructions = (program.reading_clock)(count) as i64;
        draw.clock.reads = match request.task {
            Task::Count { instrument: "cachegrind", .. } => draw.clock.instructions.min(1),
            _ => draw.clock.instructions / 20,
        } as u64;
        draw.own_instructions = (program.own_share * count) as i64;
        draw.totals.set(Metric::INSTRUCTIONS, count);
        draw.totals.set(Metric::CYCLES, detailed.then_some(1.4 * count));
        let budgeted = |pattern: &String| {
            (
                pattern.clone(),
                BudgetedCost {
                    functions: vec![("hot".into(), program.hot * count)],
                    nearest: None,
                },
            )
        };
        draw.budgets = benchmark.budgets.keys().map(budgeted).collect();
        Finding::Counted(draw.into())
    }
}

impl Outcome {
    #[track_caller]
    pub fn is(&self, verdict: Verdict) -> &Self {
        assert_eq!(self.report.verdict, verdict, "{}", self.text());
        self
    }

    #[track_caller]
    pub fn has(&self, name: &str, status: Status) -> &Self {
        assert_eq!(
            self.report.benchmark(name).map(|it| it.status),
            Some(status),
            "{}",
            self.text()
        );
        self
    }

    /// `gauge` is a metric's key or a budget's glob, or empty for the whole benchmark.
    #[track_caller]
    pub fn ends(&self, name: &str, gauge: &str, end: impl Into<End>) -> &Self {
        let is_meant = |it: &&ObligationResult| {
            it.benchmark == name
                && it.metric.as_deref().or(it.budget.as_deref()).unwrap_or("") == gauge
        };
        assert_eq!(
            self.report.obligations.iter().rfind(is_meant).map(|it| &it.end),
            Some(&end.into()),
            "{}",
            self.text()
        );
        self
    }

    fn text(&self) -> String {
        crate::report::markdown::render(&self.report, 60_000, &Default::default())
    }

    /// In the first five lines of the comment.
    #[track_caller]
    pub fn opens(&self, words: &str) -> &Self {
        let opening = self
            .text()
            .replace('\\', "")
            .lines()
            .filter(|line| !line.is_empty())
            .take(5)
            .collect::<String>();
        assert!(opening.contains(words), "{words:?} is missing from {opening}");
        self
    }

    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        assert!(
            self.text().replace('\\', "").contains(words),
            "{words:?} is missing from {}",
            self.text()
        );
        self
    }

    /// How many runs like this were made, of all benchmarks together.
    pub fn runs(&self, is_meant: impl Fn(Request) -> bool) -> usize {
        self.evidence
            .logs
            .iter()
            .flat_map(Log::observations)
            .filter(|it| is_meant(it.request))
            .count()
    }
}
