//! Whether a benchmark works on both sides, and whether base has an excuse if it does not.

use super::provenance;
use super::subject::{Fault, Subject};
use crate::diagnostic::{Diagnostic, ErrorKind};
use crate::model::{
    Caveat, CaveatKind, Ending, Excuse, Lack, Method, Observation, Printed, Request, Role, Side,
    Sides, Task,
};
use crate::plan::LABEL;

/// How processes end can be a race, so a difference must show in this many runs a side.
const RUNS_FOR_ENDINGS: usize = 3;

/// Base takes no part, and head goes on alone.
pub struct Absence {
    pub excuse: Excuse,
    pub reason: &'static str,
    pub caveat: Option<Caveat>,
}

pub fn broken_base(problem: &Diagnostic) -> Caveat {
    Caveat::new(CaveatKind::BrokenBase, format!("nothing could be compared, because {problem}"))
        .remedy("mend base; until then only head is checked")
}

pub fn absence(subject: Subject<'_>) -> Option<Absence> {
    let Subject { plan, planned, builds, .. } = subject;
    let new = |reason| Some(Absence { excuse: Excuse::New, reason, caveat: None });
    let broken = |reason, caveat| {
        plan.forgives_base.then_some(Absence { excuse: Excuse::BrokenBase, reason, caveat })
    };
    match planned.role {
        Role::Alone => new("it was measured by itself"),
        _ if builds.base_failure.is_some() => broken("base did not build", None),
        Role::New => new("only head has it"),
        role => match never_worked_on_base(subject)? {
            problem if problem.kind == ErrorKind::MissingProgram => {
                new("its program does not exist on base")
            }
            _ if role == Role::Added => new("base does not list it and cannot run it"),
            problem => broken("base could not run it", Some(broken_base(&problem))),
        },
    }
}

fn on_side(subject: Subject<'_>, side: Side, problem: &Diagnostic) -> Diagnostic {
    problem.clone().during(format_args!("`{}` failed on {side}", subject.benchmark().name))
}

/// A base that has worked once is not broken: excusing a later failure would lose what it showed.
fn never_worked_on_base(subject: Subject<'_>) -> Option<Diagnostic> {
    let Subject { plan, log, .. } = subject;
    let failure =
        |task, number| log.find(Request { task, number, side: Side::Base })?.outcome.as_ref().err();
    let has_worked = |is_later: &dyn Fn(Task) -> bool| {
        let is_success = |it: &Observation| {
            it.request.side == Side::Base && it.outcome.is_ok() && is_later(it.request.task)
        };
        log.observations().iter().any(is_success)
    };
    let routine = || {
        plan.instruments
            .iter()
            .filter(|it| it.is_routine && matches!(it.method, Method::Draws | Method::Screen(_)))
    };
    let is_measurement = |task| match task {
        Task::WarmUp | Task::Prove | Task::Survey(_) => false,
        Task::TimeResident(_) => true,
        Task::Count { instrument, .. } => routine().any(|it| it.name == instrument),
        Task::Recount { .. } | Task::Repeat { .. } | Task::Time(_) | Task::Sample(_) => true,
    };
    let under_counter = |instrument| {
        let draw = |number| failure(Task::Count { instrument, detailed: false }, number);
        let of_draws = (0..subject.first_draws()).map(draw).collect::<Option<Vec<_>>>();
        failure(Task::Survey(instrument), 0).or(of_draws.map(|problems| problems[0]))
    };
    let problem = match failure(Task::WarmUp, 0) {
        Some(problem) => (!has_worked(&|_| true)).then(|| problem.clone()),
        None if has_worked(&is_measurement) => None,
        None => routine()
            .find_map(|it| under_counter(it.name))
            .cloned()
            .or_else(|| unlike_ending(subject, Side::Base).map(|it| it.problem)),
    };
    Some(on_side(subject, Side::Base, &problem?))
}

/// The native runs that must come before anything is measured.
pub fn needs(subject: Subject<'_>) -> Vec<Request> {
    let first = subject.missing(Task::WarmUp, [0]);
    if !first.is_empty() {
        // Base first, so that a benchmark which hangs on both sides is waited for once.
        return first[..1].to_vec();
    }
    let runs = Sides::from_fn(|side| subject.log.warm_up(side).into_iter().collect());
    let is_unlike =
        Side::BOTH.into_iter().any(|side| provenance::unlike_ending(&runs, side).is_some());
    subject.missing(Task::WarmUp, (1..RUNS_FOR_ENDINGS).filter(|_| is_unlike && subject.is_paired))
}

fn unlike_ending(subject: Subject<'_>, side: Side) -> Option<Fault> {
    let tried = |side: Side| {
        let is_own =
            move |it: &&Observation| (it.request.task, it.request.side) == (Task::WarmUp, side);
        subject.log.observations().iter().filter(is_own).map(|it| &it.outcome)
    };
    let runs: Sides<Vec<_>> =
        Sides::from_fn(|side| tried(side).filter_map(|it| it.as_ref().ok()?.warm_up()).collect());
    // A base that fails cannot show that it ends alike, and must not hide head's crash.
    let is_enough = runs.base.len().min(runs.head.len()) >= RUNS_FOR_ENDINGS
        || (side == Side::Head && tried(Side::Base).any(Result::is_err));
    let ending @ Ending { program, told, .. } =
        provenance::unlike_ending(&runs, side).filter(|_| is_enough)?;
    let problem = Diagnostic::new(format!(
        "its process `{program}` {told}, as none does on {}, so the two sides may not have done the same work",
        side.other()
    ));
    let (lack, help) = match side {
        Side::Base => (
            Lack::BaseFailed,
            format!("to let a fix merge, set `broken_base = \"warn\"` or add the label `{LABEL}`"),
        ),
        Side::Head if ending.is_crash() => (Lack::HeadFailed, "run that program by hand".into()),
        Side::Head => (Lack::MeansLost, "run that program by hand".into()),
    };
    Some(Fault { lack, problem: problem.help(help) })
}

/// Why nothing that was measured can count, if that is so.
pub fn objection(subject: Subject<'_>) -> Option<Fault> {
    let name = &subject.benchmark().name;
    if subject.planned.role == Role::BrokenByCopies {
        let problem = Diagnostic::new(format!("base has `{name}`, but not once it is given head's `bench_files`"))
            .help("change the benchmark so that it works on both sides, or land the code that it needs first");
        return Some(Fault { lack: Lack::MeansLost, problem });
    }
    let shared = provenance::of_runs(subject.builds, subject.log);
    let shared = shared.map(|problem| Fault {
        lack: Lack::SharedCode,
        problem: problem.during(format_args!("`{name}` cannot be compared")),
    });
    let unlike = |side| {
        unlike_ending(subject, side)
            .map(|it| Fault { problem: on_side(subject, side, &it.problem), ..it })
    };
    let of_pair = || {
        let printed = Sides::from_fn(|side| subject.log.warm_up(side)?.printed.as_ref()).both();
        let output =
            || Some(Fault { lack: Lack::HeadFailed, problem: difference(name, printed?)? });
        unlike(Side::Head).or_else(output).or_else(|| unlike(Side::Base))
    };
    shared.or_else(|| of_pair().filter(|_| subject.is_paired))
}

/// The first run that failed, head's before base's.
pub fn failure(subject: Subject<'_>) -> Option<Fault> {
    let of_side = |&side: &Side| {
        let mut own = subject
            .log
            .observations()
            .iter()
            .filter(|it| it.request.side == side && !has_stand_in(subject, it.request));
        let problem = own.find_map(|it| it.outcome.as_ref().err())?;
        let lack = if side == Side::Base { Lack::BaseFailed } else { Lack::HeadFailed };
        Some(Fault { lack, problem: on_side(subject, side, problem) })
    };
    subject.sides().iter().rev().find_map(of_side)
}

/// Fresh processes stand in for resident ones. Counts stand in for a sampler that never works,
/// unless it was asked for by name.
pub fn has_stand_in(subject: Subject<'_>, request: Request) -> bool {
    let Task::Sample(name) = request.task else {
        return matches!(request.task, Task::TimeResident(_));
    };
    let is_success = |it: &Observation| {
        (it.request.task, it.request.side) == (request.task, request.side) && it.outcome.is_ok()
    };
    subject.plan.instruments.iter().any(|it| it.name == name && !it.is_routine)
        && request.number == 0
        && !subject.log.observations().iter().any(is_success)
}

fn difference(name: &str, Sides { base, head }: Sides<&Printed>) -> Option<Diagnostic> {
    if base.digest == head.digest {
        return None;
    }
    let same = base.start.iter().zip(&head.start).take_while(|(base, head)| base == head).count();
    let line_start = memchr::memrchr(b'\n', &base.start[..same]).map_or(0, |at| at + 1);
    let number = memchr::memchr_iter(b'\n', &base.start[..same]).count() + 1;
    let line = |side: Side, printed: &Printed| {
        let text = String::from_utf8_lossy(
            printed.start[line_start..].split(|&byte| byte == b'\n').next().unwrap_or_default(),
        );
        format!("{side}, line {number}: {}", text.trim_end().chars().take(300).collect::<String>())
    };
    let evidence = if base.start == head.start {
        vec![format!(
            "base printed {} bytes and head {}; they differ after the first {}",
            base.length, head.length, same
        )]
    } else {
        vec![line(Side::Base, base), line(Side::Head, head)]
    };
    let message = format!(
        "`{name}` prints different output on head than on base, so the two may not do the same work"
    );
    Some(
        Diagnostic::new(message).kind(ErrorKind::DifferentOutput).evidence(evidence).help(
            "if the difference is intended, or the output holds times, turn `same_output` off",
        ),
    )
}
