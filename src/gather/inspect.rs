//! Takes from a count's profile all that a verdict needs, so that the judge reads no file.

use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use super::host_runner::HostRunner;
use super::launcher::Member;
use crate::diagnostic::nearest;
use crate::explain::traps;
use crate::instrument::Count;
use crate::instrument::formats::symbol;
use crate::instrument::valgrind::UNREADABLE;
use crate::model::{
    BudgetedCost, Caveat, Draw, Function, Gap, GapKind, Marks, Metric, Profile, Region, Request,
    Side, Use, function_matches,
};
use crate::sys::elf;

/// The request's side must be active.
pub struct Inspection<'a, 'b> {
    pub runner: &'a HostRunner<'b>,
    pub member: Member<'a>,
    pub request: Request,
}

impl Inspection<'_, '_> {
    pub fn draw(&self, count: Count, iterations: u64) -> Draw {
        let Count { totals, profile, files, mut gaps } = count;
        let (benchmark, side) = (self.member.benchmark, self.request.side);
        let totals = totals.divided(iterations);
        if totals.get(Metric::INSTRUCTIONS).is_none() {
            return Draw { totals, iterations, files, gaps, ..Draw::default() };
        }
        let marks = self.runner.launcher.protocol(benchmark).map(|it| it.facts().marks);
        // A driver's region takes in the processes that it starts.
        if !matches!(marks, Some(Marks::Driver)) {
            gaps.extend(gaps_in_region(&profile, &benchmark.region));
        }
        let is_first = self.request.number == 0 && side == Side::Head;
        // Without a trace, these are all that shows which code a wrapper script reached.
        let is_traced = self.member.log.warm_up(side).is_some_and(|it| it.traced.is_watched());
        let objects = if is_traced { &[] } else { &profile.objects[..] }.iter();
        let budgeted = |pattern: &String| {
            (pattern.clone(), self.budgeted(pattern, &profile, iterations, is_first))
        };
        Draw {
            caveats: if is_first { self.traps(&profile) } else { Vec::new() },
            own_instructions: self.own_instructions(&profile),
            clock: profile.clock_use(),
            time_in_calls: profile.time_in_calls() / iterations as f64,
            budgets: benchmark.budgets.keys().map(budgeted).collect(),
            foreign: objects
                .filter_map(|path| self.runner.outside.describe(Path::new(&**path), Use::Executed))
                .collect(),
            totals,
            iterations,
            files,
            gaps,
            ..Draw::default()
        }
    }

    /// The project's own. A screen's profile names none, but the trace does.
    fn programs(&self, profile: &Profile) -> Vec<PathBuf> {
        let own = profile.objects.iter().filter(|path| self.runner.launcher.is_own(&***path));
        match profile.objects.is_empty() {
            true => self.member.programs(self.request.side).to_vec(),
            false => own.map(|path| PathBuf::from(&**path)).collect(),
        }
    }

    fn own_instructions(&self, profile: &Profile) -> i64 {
        let (Some(weights), side) = (profile.weights(Metric::INSTRUCTIONS), self.request.side)
        else {
            return 0;
        };
        let mut known = self.runner.defined.lock().unwrap_or_else(PoisonError::into_inner);
        let unnamed =
            if profile.objects.is_empty() { self.member.programs(side) } else { &[] }.iter();
        for program in unnamed.clone() {
            let names =
                || elf::functions(program).iter().map(|raw| symbol::readable(raw)).collect();
            known.entry((side, program.clone())).or_insert_with(names);
        }
        let defined: Vec<_> = unnamed.map(|program| &known[&(side, program.clone())]).collect();
        let is_own = |function: &&Function| match &function.object {
            Some(object) => self.runner.launcher.is_own(&**object),
            None => defined.iter().any(|names| names.contains(&*function.name)),
        };
        profile.functions.iter().filter(is_own).map(|function| weights.of(&function.costs)).sum()
    }

    fn traps(&self, profile: &Profile) -> Vec<Caveat> {
        let programs = self.programs(profile);
        let is_stripped =
            profile.objects.is_empty() && programs.iter().any(|program| elf::is_stripped(program));
        let is_own = |object: Option<&str>| {
            object.map_or(is_stripped, |path| self.runner.launcher.is_own(path))
        };
        let mut known = self.runner.unoptimised.lock().unwrap_or_else(PoisonError::into_inner);
        let is_unoptimised = |path: &PathBuf| {
            path.to_string_lossy().contains("/target/debug/")
                || *known.entry(path.clone()).or_insert_with(|| elf::is_unoptimised_c(path))
        };
        let traps = [
            (programs.iter().any(is_unoptimised) || traps::looks_unoptimised(profile))
                .then(traps::debug_build),
            traps::no_symbols(profile, is_own).map(|caveat| {
                if programs.is_empty() || programs.iter().any(|program| elf::is_stripped(program)) {
                    return caveat;
                }
                caveat.remedy(format!("this Valgrind cannot read its symbols: {UNREADABLE}"))
            }),
            if self.member.benchmark.region == Region::Whole {
                traps::heavy_start_up(profile)
            } else {
                None
            },
        ];
        traps.into_iter().flatten().collect()
    }

    fn budgeted(
        &self,
        pattern: &str,
        profile: &Profile,
        iterations: u64,
        checks_glob: bool,
    ) -> BudgetedCost {
        let weights = profile.weights(Metric::INSTRUCTIONS);
        let matched =
            profile.functions.iter().filter(|function| function_matches(pattern, &function.name));
        let cost = |costs: &[i64]| {
            weights.as_ref().map_or(0, |weights| weights.of(costs)) as f64 / iterations as f64
        };
        let functions: Vec<(String, f64)> =
            matched.map(|function| (function.name.to_string(), cost(&function.costs))).collect();
        let is_in_doubt = checks_glob && functions.is_empty() && pattern != symbol::KERNEL;
        let nearest = is_in_doubt.then(|| {
            let defined = self
                .programs(profile)
                .into_iter()
                .flat_map(|path| elf::functions(&path))
                .map(|raw| symbol::readable(&raw));
            let names: Vec<String> = profile
                .functions
                .iter()
                .map(|function| function.name.to_string())
                .chain(defined)
                .collect();
            let nearest = || {
                nearest(pattern, names.iter().map(String::as_str), 3)
                    .into_iter()
                    .map(String::from)
                    .collect()
            };
            (!names.iter().any(|name| function_matches(pattern, name))).then(nearest)
        });
        BudgetedCost { functions, nearest: nearest.flatten() }
    }
}

/// Work that a region hands to others, where its count does not follow.
fn gaps_in_region(profile: &Profile, region: &Region) -> Vec<Gap> {
    const SPAWNS: [&str; 2] = ["posix_spawn", "posix_spawnp"];
    let ran = |names: &[&str]| {
        let is_named = |name: &str| names.contains(&name.trim_start_matches("__libc_"));
        profile.functions.iter().any(|function| is_named(&function.name))
    };
    let process = || {
        let message = "it starts another process, whose work is not counted as part of a region";
        Gap::new(GapKind::OutOfReach, message, "measure that program as a command in a `[[bench]]`")
    };
    let threads = || {
        let message = "its region starts threads, whose work counts only while they are in a region themselves";
        Gap::new(GapKind::Threads, message, "use a glob that matches their functions too")
    };
    let (is_labelled, is_toggled) = match region {
        Region::Whole | Region::Figure { .. } => (false, false),
        Region::Function(_) => (false, true),
        Region::Requests(requests, label) => {
            (label.is_some(), !requests.collect_at_start || !requests.instrument_at_start)
        }
        Region::Harness { .. } => (true, false),
    };
    // A toggle lasts through a fork, but not into another program.
    let others = if is_labelled {
        (ran(&SPAWNS) || ran(&["fork", "_Fork", "vfork"])).then(process)
    } else {
        (is_toggled && (ran(&SPAWNS) || ran(&["execve"]))).then(process)
    };
    let has_own_toggles = region.requests().is_none_or(|requests| !requests.collect_at_start);
    let threads =
        (is_toggled && has_own_toggles && profile.calls_of(&["pthread_create"]) > 0).then(threads);
    others.into_iter().chain(threads).collect()
}
