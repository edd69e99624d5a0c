//! Added to a copy of gungraun, in place of its runner. It offers each benchmark to the driver.

use std::borrow::Borrow;
use std::ffi::OsString;
use std::mem::transmute;
use std::os::raw::{c_char, c_int};
use std::path::PathBuf;
use std::{env, process};

use RUNNER_API;

use crate::perfgate_commands::{Sandbox, apart, finish, launch};
use crate::perfgate_shim::{find, offer, text};

/// A set-up and a teardown. Each says whether it exists, and runs if it is told to.
pub type Assistants = (fn(bool) -> bool, fn(bool) -> bool);
pub type Group = (Assistants, Entry);
pub type Entry = fn(Step, Place);

#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    SetUp,
    Call,
    TearDown,
}

/// In a group: the function, its case, and the item of a case that iterates.
#[derive(Clone, Copy)]
pub struct Place(usize, usize, Option<usize>);

#[cfg(not(has_iterators))]
type Indexed = fn(usize, usize);
#[cfg(has_iterators)]
type Indexed = fn(usize, usize, Option<usize>);

fn call(function: Indexed, at: Place) {
    #[cfg(not(has_iterators))]
    function(at.0, at.1);
    #[cfg(has_iterators)]
    function(at.0, at.1, at.2);
}

#[cfg(not(has_modes))]
pub fn call_library(function: Indexed, at: Place) {
    call(function, at)
}

#[cfg(has_modes)]
pub fn call_library(function: fn(api::BenchRunMode, usize, usize, Option<usize>), at: Place) {
    function(api::BenchRunMode::Default, at.0, at.1, at.2)
}

pub fn assist(step: Step, set_up: Indexed, tear_down: Indexed, at: Place) {
    call(if step == Step::SetUp { set_up } else { tear_down }, at)
}

/// What the configs around a benchmark say of where it runs. The nearest outranks the others.
#[derive(Clone, Default)]
pub struct Settings {
    pub variables: Vec<(OsString, OsString)>,
    pub folder: Option<PathBuf>,
    pub sandbox: Option<api::Sandbox>,
    pub exit_with: Option<api::ExitWith>,
    pub sets_up_beside: bool,
}

impl Settings {
    /// One without a value is to be passed on, which is for `pass_env` to allow.
    fn set(&mut self, variables: &[(OsString, Option<OsString>)]) {
        let given = variables.iter().filter_map(|it| Some((it.0.clone(), it.1.clone()?)));
        self.variables.extend(given);
    }

    fn of_library(mut self, config: &api::LibraryBenchmarkConfig) -> Self {
        self.set(&config.envs);
        #[cfg(has_library_sandbox)]
        {
            self.folder = config.current_dir.clone().or(self.folder);
            self.sandbox = config.sandbox.clone().or(self.sandbox);
        }
        self
    }

    fn of_binary(mut self, config: &api::BinaryBenchmarkConfig) -> Self {
        self.set(&config.envs);
        self.folder = config.current_dir.clone().or(self.folder);
        self.sandbox = config.sandbox.clone().or(self.sandbox);
        self.exit_with = config.exit_with.clone().or(self.exit_with);
        #[cfg(has_parallel_set_up)]
        {
            self.sets_up_beside = config.setup_parallel.unwrap_or(self.sets_up_beside);
        }
        self
    }
}

pub struct Case {
    id: String,
    pub place: Place,
    pub settings: Settings,
    /// For a binary benchmark.
    pub command: Option<api::Command>,
    pub has_set_up: bool,
    pub has_teardown: bool,
}

impl Case {
    /// It is named as gungraun's own filter names it.
    fn new(names: [&str; 2], id: &Option<String>, place: Place, settings: Settings) -> Self {
        let mut id = names.into_iter().chain(id.as_deref()).collect::<Vec<_>>().join("::");
        id.extend(place.2.map(|item| format!("_{}", item)));
        Self { id, place, settings, command: None, has_set_up: false, has_teardown: false }
    }
}

pub trait Described {
    /// For each group.
    fn cases(&self) -> Vec<Vec<Case>>;
}

impl<T: Described> Described for &T {
    fn cases(&self) -> Vec<Vec<Case>> {
        T::cases(self)
    }
}

impl Described for api::LibraryBenchmarkGroups {
    fn cases(&self) -> Vec<Vec<Case>> {
        let of_group = |group: &api::LibraryBenchmarkGroup| {
            let mut cases = Vec::new();
            for (outer, function) in group.library_benchmarks.iter().enumerate() {
                for (inner, case) in function.benches.iter().enumerate() {
                    let nearer = [&group.config, &function.config, &case.config];
                    let configs = [&self.config].into_iter().chain(nearer.into_iter().flatten());
                    let settings = configs.fold(Settings::default(), Settings::of_library);
                    let mut items = vec![None];
                    #[cfg(has_iterators)]
                    if let Some(count) = case.iter_count {
                        items = (0..count).map(Some).collect();
                    }
                    cases.extend(items.into_iter().map(|item| {
                        let place = Place(outer, inner, item);
                        Case::new(
                            [&group.id, &case.function_name],
                            &case.id,
                            place,
                            settings.clone(),
                        )
                    }));
                }
            }
            cases
        };
        self.groups.iter().map(of_group).collect()
    }
}

fn commands(case: &api::BinaryBenchmarkBench) -> Vec<(Option<usize>, &api::Command)> {
    #[cfg(not(has_iterators))]
    return vec![(None, &case.command)];
    #[cfg(has_iterators)]
    match &case.command {
        api::CommandKind::Default(only) => vec![(None, only.borrow())],
        api::CommandKind::Iter(all) => (0..).map(Some).zip(all).collect(),
    }
}

impl Described for api::BinaryBenchmarkGroups {
    fn cases(&self) -> Vec<Vec<Case>> {
        let of_group = |group: &api::BinaryBenchmarkGroup| {
            let mut cases = Vec::new();
            for (outer, function) in group.binary_benchmarks.iter().enumerate() {
                for (inner, case) in function.benches.iter().enumerate() {
                    for (item, command) in commands(case) {
                        let nearer = [&group.config, &function.config, &case.config];
                        let configs =
                            [&self.config].into_iter().chain(nearer.into_iter().flatten());
                        let settings = configs
                            .chain([&command.config])
                            .fold(Settings::default(), Settings::of_binary);
                        let place = Place(outer, inner, item);
                        cases.push(Case {
                            command: Some(command.clone()),
                            has_set_up: case.has_setup,
                            has_teardown: case.has_teardown,
                            ..Case::new([&group.id, &case.function_name], &case.id, place, settings)
                        });
                    }
                }
            }
            cases
        };
        self.groups.iter().map(of_group).collect()
    }
}

/// It never returns. Its type is that of the encoder whose place it takes.
pub fn run(main: Assistants, groups: &[Group], all: impl Described) -> Result<Vec<u8>, ()> {
    // SAFETY: these are the driver's own signatures.
    let (runs_on, is_listing, wants) = unsafe {
        (
            transmute::<usize, extern "C" fn()>(find("perfgate_runs_on")),
            transmute::<usize, extern "C" fn() -> c_int>(find("perfgate_is_listing")),
            transmute::<usize, extern "C" fn(*const c_char) -> c_int>(find("perfgate_wants")),
        )
    };
    runs_on();
    let assist = |assistant: fn(bool) -> bool| {
        if is_listing() == 0 && assistant(false) {
            finish(apart(None, || drop(assistant(true))));
        }
    };
    assist(main.0);
    for (mut cases, &((set_up, tear_down), entry)) in all.cases().into_iter().zip(groups) {
        cases.retain(|case| wants(text(&case.id).as_ptr()) != 0);
        if !cases.is_empty() {
            assist(set_up);
            cases.iter().for_each(|case| measure(case, entry));
            assist(tear_down);
        }
    }
    assist(main.1);
    process::exit(0)
}

pub fn run_configured<C>(
    main: Assistants,
    groups: &[Group],
    all: impl Described,
    _: C,
) -> Result<Vec<u8>, ()> {
    run(main, groups, all)
}

fn measure(case: &Case, entry: Entry) {
    const MEASURED_HERE: c_int = 2;
    // SAFETY: these are the driver's own signatures.
    let (counts_first_call, end) = unsafe {
        (
            transmute::<usize, extern "C" fn()>(find("perfgate_counts_first_call")),
            transmute::<usize, extern "C" fn(c_int)>(find("perfgate_finish")),
        )
    };
    let once = || {
        let _sandbox = case.settings.sandbox.as_ref().and_then(Sandbox::enter);
        if let Some(command) = &case.command {
            return launch(case, command, entry);
        }
        let before = case.settings.folder.as_ref().map(|folder| {
            let before = env::current_dir().unwrap();
            env::set_current_dir(folder).expect("its `current_dir` cannot be entered");
            before
        });
        entry(Step::Call, case.place);
        before.map(env::set_current_dir);
    };
    let mut is_first = true;
    let routine = &mut |calls: u64| {
        if std::mem::take(&mut is_first) && case.command.is_none() {
            // SAFETY: the benchmark has not started any thread yet.
            case.settings
                .variables
                .iter()
                .for_each(|(name, value)| unsafe { env::set_var(name, value) });
        }
        (0..calls).for_each(|_| once())
    };
    counts_first_call();
    if offer(&case.id, routine) == MEASURED_HERE {
        end(0);
    }
}
