//! Instruments whose readings a test writes down.

use std::sync::Arc;

use crate::model::*;
use crate::stats::gaussian;

/// How one benchmark behaves on one side.
#[derive(Clone)]
pub struct Program {
    pub instructions: f64,
    /// The part by which its count varies between seeds.
    pub noise: f64,
    /// The part of its count that is in the project's own code.
    pub own_share: f64,
    /// The chance that a seed raises its count by a tenth.
    pub bad_seeds: f64,
    pub seconds: f64,
    /// The part by which its time varies between processes.
    pub jitter: f64,
    /// The chance that a neighbour makes a process take up to twice as long.
    pub bursts: f64,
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
    /// The amount by which that share varies between runs.
    pub hot_noise: f64,
    /// What the sampler calls that function.
    pub sampled_as: &'static str,
    pub allocations: Option<f64>,
    pub gaps: Vec<Gap>,
    pub traced: TracedRun,
    /// Its screening draws come from the cache, with this count.
    pub cached: Option<f64>,
    /// What the screen counts, as a multiple of the truth.
    pub screened_as: f64,
    /// How often it reads the clock at full speed, and under simulation, given its count.
    pub native_reads: u64,
    pub simulated_reads: fn(f64) -> f64,
    /// A digest of its machine code, if that can be read.
    pub code: Option<u64>,
    pub region: Option<(f64, RegionShape)>,
    pub fails: fn(Request) -> bool,
}

impl Default for Program {
    fn default() -> Self {
        Self {
            instructions: 1e7,
            noise: 0.0,
            own_share: 0.0,
            bad_seeds: 0.0,
            seconds: 0.1,
            jitter: 0.01,
            bursts: 0.0,
            can_stay: false,
            routine: Routine::default(),
            resident_luck: 1.0,
            lucky_rounds: usize::MAX,
            rare_seconds: 0.0,
            late_seconds: 0.0,
            hot: 0.1,
            hot_noise: 0.0,
            sampled_as: "hot",
            allocations: Some(100.0),
            gaps: Vec::new(),
            traced: TracedRun { is_traced: true, ..TracedRun::default() },
            cached: None,
            screened_as: 1.0,
            native_reads: 0,
            simulated_reads: |_| 0.0,
            code: None,
            region: None,
            fails: |_| false,
        }
    }
}

impl Program {
    /// `seed` stands for all chance in this one run, and `place` for where its code was linked.
    pub fn finding(
        &self,
        benchmark: &Benchmark,
        request: Request,
        seed: u64,
        place: u64,
    ) -> Finding {
        let random = &mut fastrand::Rng::with_seed(seed);
        let burst = if random.f64() < self.bursts { 1.0 + random.f64() } else { 1.0 };
        let luck = burst * (self.jitter * gaussian(random)).exp();
        let hot = self.hot + self.hot_noise * gaussian(random);
        match request.task {
            Task::WarmUp | Task::Untraced => self.warm_up(request.task == Task::WarmUp),
            Task::Prove | Task::Search => Finding::Reach(Arc::default()),
            Task::CountClockReads => {
                let iterations = request.number as u64 + 1;
                Finding::ClockReads(NativeClockUse {
                    reads: self.native_reads * iterations,
                    iterations,
                })
            }
            Task::ReadMachineCode => Finding::MachineCode(self.code.map(|content| ExecutedCode {
                content,
                places: place,
                own: self.instructions,
                elsewhere: 0.0,
            })),
            Task::TimeInRound { with_medium_batch, .. } => {
                let is_lucky = request.number < self.lucky_rounds;
                let seconds = self.seconds * luck * if is_lucky { self.resident_luck } else { 1.0 };
                let time =
                    |turn| 1e9 * (seconds + if turn == 0 { 5.0 * self.rare_seconds } else { 0.0 });
                let medium = with_medium_batch.then_some(1e9 * (seconds + self.late_seconds));
                Finding::Round(Round { short: (0..5).map(time).collect(), medium })
            }
            Task::Time(_) => Finding::Timed(native(
                (self.seconds + self.rare_seconds + self.late_seconds) * luck,
            )),
            Task::Sample(_) => {
                let (mut builder, error) =
                    (ProfileBuilder::with_events(&["samples"]), gaussian(random));
                for (name, share) in [(self.sampled_as, hot), ("rest", 1.0 - hot)] {
                    let function = builder.function(name);
                    builder.add_stack(&[function], &[(share * 400.0 + error) as i64]);
                }
                Finding::Sampled(
                    Recording { profile: builder.finish(), period_ns: 25e4, repeats: 1 }.into(),
                )
            }
            Task::Count { instrument: "dhat", .. } | Task::Recount { instrument: "dhat", .. } => {
                let mut draw = Draw { iterations: 1, ..Draw::default() };
                draw.totals.set(Metric::ALLOCATIONS, self.allocations);
                draw.gaps.extend(
                    self.allocations
                        .is_none()
                        .then(|| Gap::new(GapKind::OutOfReach, "it is static", "")),
                );
                Finding::Counted(draw.into())
            }
            Task::Survey(_) | Task::Count { .. } | Task::Recount { .. } | Task::Repeat { .. } => {
                let level = if random.f64() < self.bad_seeds { 1.1 } else { 1.0 };
                let count = self.instructions * level * (self.noise * gaussian(random)).exp();
                Finding::Counted(self.draw(benchmark, request, count, hot).into())
            }
        }
    }

    fn warm_up(&self, is_traced: bool) -> Finding {
        let traced = TracedRun { inputs: Some(String::new()), ..self.traced.clone() };
        let nanoseconds = self.seconds * 1e9;
        let pace = Batch {
            iterations: 1,
            nanoseconds,
            whole_nanoseconds: nanoseconds,
            routine: self.routine,
        };
        Finding::WarmedUp(Arc::new(WarmUp {
            measurement: native(self.seconds),
            pace: self.can_stay.then_some(pace),
            can_stay: self.can_stay,
            traced: Arc::new(if is_traced { traced } else { TracedRun::default() }),
            ..WarmUp::default()
        }))
    }

    fn draw(&self, benchmark: &Benchmark, request: Request, mut count: f64, hot: f64) -> Draw {
        let mut draw = Draw { iterations: 1, gaps: self.gaps.clone(), ..Draw::default() };
        let is_screen = matches!(request.task, Task::Count { instrument: "cachegrind", .. });
        let detailed = match request.task {
            Task::Count { detailed, .. } => {
                let cached = if request.number < SCREENING_DRAWS { self.cached } else { None };
                draw.is_cached = cached.is_some();
                count = cached.unwrap_or(count) * if is_screen { self.screened_as } else { 1.0 };
                detailed
            }
            Task::Recount { detailed, .. } | Task::Repeat { detailed, .. } => detailed,
            _ => {
                let (outside, shape) = self.region.clone().unwrap_or_default();
                (count, draw.region) = (count + outside, Some(shape));
                false
            }
        };
        let reads = (self.simulated_reads)(count) as u64;
        draw.clock = ClockUse {
            reads: if is_screen { reads.min(1) } else { reads },
            instructions: 20 * reads as i64,
            timers: 0,
        };
        draw.own_instructions = (self.own_share * count) as i64;
        draw.totals.set(Metric::INSTRUCTIONS, count);
        draw.totals.set(Metric::CYCLES, detailed.then_some(1.4 * count));
        let cost = BudgetedCost { functions: vec![("hot".into(), hot * count)], nearest: None };
        draw.budgets =
            benchmark.budgets.keys().map(|pattern| (pattern.clone(), cost.clone())).collect();
        draw
    }
}

fn native(seconds: f64) -> Measurement {
    let times = [Metric::TIME, Metric::USER_TIME].map(|it| (it, seconds * 1e9));
    times.into_iter().chain([(Metric::PEAK_MEMORY, 1e7)]).collect()
}
