//! Whether a benchmark works on both sides, and whether base has an excuse if it does not.

use super::subject::{Fault, Subject};
use super::{endings, provenance};
use crate::diagnostic::{Diagnostic, ErrorKind};
use crate::model::{
    Caveat, CaveatKind, Claim, Ending, Excuse, Lack, Method, Observation, Phase, Printed, Request,
    Role, Side, Sides, Task,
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

/// Fails with the runs that it takes to tell.
pub fn absence(subject: Subject<'_>) -> Result<Option<Absence>, Vec<Request>> {
    let new = |reason| Some(Absence { excuse: Excuse::New, reason, caveat: None });
    let broken = |reason, caveat| {
        subject.forgives_base().then_some(Absence { excuse: Excuse::BrokenBase, reason, caveat })
    };
    Ok(match subject.planned.role {
        Role::Alone => new("it was measured by itself"),
        _ if subject.builds.base_failure.is_some() => broken("base did not build", None),
        Role::New => new("only head has it"),
        role => match never_worked_on_base(subject)?.map(|it| on_side(subject, Side::Base, &it)) {
            None => None,
            Some(problem) if problem.kind == ErrorKind::MissingProgram => {
                new("its program does not exist on base")
            }
            Some(_) if role == Role::Added => new("base does not list it and cannot run it"),
            Some(problem) => broken("base could not run it", Some(broken_base(&problem))),
        },
    })
}

fn on_side(subject: Subject<'_>, side: Side, problem: &Diagnostic) -> Diagnostic {
    problem.clone().during(format_args!("`{}` failed on {side}", subject.benchmark().name))
}

fn may_excuse_base(subject: Subject<'_>) -> bool {
    subject.forgives_base() || subject.planned.role == Role::Added
}

/// What a side's first native runs show.
enum FirstRun<'a> {
    Needs(Request),
    Worked,
    /// It failed twice under the trace, and worked without.
    WorksUntraced,
    NeverWorked(&'a Diagnostic),
    /// It failed once, and not for the trace's sake.
    Failed,
}

fn first_run(subject: Subject<'_>, side: Side) -> FirstRun<'_> {
    let attempts = [(Task::WarmUp, 0), (Task::Untraced, 0), (Task::WarmUp, 1)];
    let attempts = attempts.map(|(task, number)| Request { task, number, side });
    // A hang is waited for twice only where base would be excused for it.
    let is_final = |problem: &Diagnostic| {
        problem.kind == ErrorKind::TimedOut && !(side == Side::Base && may_excuse_base(subject))
    };
    match attempts.map(|request| subject.log.find(request).map(|it| &it.outcome)) {
        [None, ..] => FirstRun::Needs(attempts[0]),
        [Some(Ok(_)), ..] => FirstRun::Worked,
        [Some(Err(problem)), None, _] if is_final(problem) => FirstRun::Failed,
        [_, None, _] => FirstRun::Needs(attempts[1]),
        [_, Some(Err(problem)), _] => FirstRun::NeverWorked(problem),
        [_, _, None] => FirstRun::Needs(attempts[2]),
        [_, _, Some(Ok(_))] => FirstRun::Failed,
        [_, _, Some(Err(_))] => FirstRun::WorksUntraced,
    }
}

/// One failure may be chance, so it takes two. And a base that has worked once is not broken:
/// excusing a later failure would lose what it showed.
fn never_worked_on_base(subject: Subject<'_>) -> Result<Option<Diagnostic>, Vec<Request>> {
    let Subject { plan, log, .. } = subject;
    let counters = plan
        .instruments
        .iter()
        .filter(|it| it.is_routine && matches!(it.method, Method::Draws | Method::Screen(_)));
    let is_measurement = |it: &Observation| match it.request.task {
        Task::WarmUp | Task::Untraced | Task::Prove | Task::Search | Task::Survey(_) => false,
        Task::Count { instrument, .. } => counters.clone().any(|it| it.name == instrument),
        _ => true,
    };
    let mut successes =
        log.observations().iter().filter(|it| it.request.side == Side::Base && it.outcome.is_ok());
    if let FirstRun::NeverWorked(problem) = first_run(subject, Side::Base) {
        return Ok(successes.next().is_none().then(|| problem.clone()));
    } else if successes.any(is_measurement) || !may_excuse_base(subject) {
        return Ok(None);
    }
    let tasks = counters.flat_map(|it| [Task::Survey(it.name), Task::count(it.name, false)]);
    for task in tasks {
        let tries = [0, 1].map(|number| Request { task, number, side: Side::Base });
        match tries.map(|request| log.find(request).map(|it| &it.outcome)) {
            [Some(Err(problem)), Some(Err(_))] => return Ok(Some(problem.clone())),
            [Some(Err(_)), None] => return Err(vec![tries[1]]),
            _ => {}
        }
    }
    Ok(unlike_ending(subject, Side::Base).map(|it| it.problem))
}

/// The native runs that must come before anything is measured.
pub fn needs(subject: Subject<'_>) -> Vec<Request> {
    // Base first, so that a benchmark which hangs on both sides is waited for once.
    for &side in subject.sides() {
        if let FirstRun::Needs(request) = first_run(subject, side) {
            return vec![request];
        }
    }
    let runs = Sides::from_fn(|side| subject.log.warm_up(side).into_iter().collect());
    let is_unlike = Side::BOTH.into_iter().any(|side| endings::unlike(&runs, side).is_some());
    if is_unlike && subject.is_paired {
        subject.missing(Task::WarmUp, 1..RUNS_FOR_ENDINGS)
    } else {
        Vec::new()
    }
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
    if !is_enough {
        return None;
    }
    let ending @ Ending { program, told, .. } = endings::unlike(&runs, side)?;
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
    let cannot_be_compared = |fault: Fault| Fault {
        problem: fault.problem.during(format_args!("`{name}` cannot be compared")),
        ..fault
    };
    let unlike = |side| {
        unlike_ending(subject, side)
            .map(|it| Fault { problem: on_side(subject, side, &it.problem), ..it })
    };
    let output = || {
        let printed = Sides::from_fn(|side| subject.log.warm_up(side)?.printed.as_ref()).both()?;
        Some(Fault { lack: Lack::HeadFailed, problem: difference(name, printed)? })
    };
    let foreign = provenance::of_runs(subject.builds, subject.log).map(cannot_be_compared);
    if !subject.is_paired {
        return foreign;
    }
    let hidden = || provenance::of_inputs(subject).or_else(|| endings::hidden_failure(subject));
    foreign
        .or_else(|| unlike(Side::Head))
        .or_else(output)
        .or_else(|| unlike(Side::Base))
        .or_else(|| hidden().map(cannot_be_compared))
}

/// The first run that failed, head's before base's.
pub fn failure(subject: Subject<'_>) -> Option<Fault> {
    let of_side = |&side: &Side| {
        let first_run = first_run(subject, side);
        let counts = |it: &&Observation| match (it.request.task.phase(), &first_run) {
            (Phase::WarmUp, FirstRun::Needs(_) | FirstRun::WorksUntraced) => false,
            _ => !it.may_have_collided && !has_stand_in(subject, it.request),
        };
        let own = subject.log.observations().iter().filter(|it| it.request.side == side);
        let problem = match first_run {
            // Its words are not those of a trace that was refused.
            FirstRun::NeverWorked(problem) => problem,
            _ => own.filter(counts).find_map(|it| it.outcome.as_ref().err())?,
        };
        let lack = if side == Side::Base { Lack::BaseFailed } else { Lack::HeadFailed };
        Some(Fault { lack, problem: on_side(subject, side, problem) })
    };
    subject.sides().iter().rev().find_map(of_side)
}

/// Fresh processes stand in for resident ones. Counts stand in for a sampler that never works,
/// unless it was asked for by name. Time stands in for counts that nothing limits.
pub fn has_stand_in(subject: Subject<'_>, request: Request) -> bool {
    if request.task.phase() == Phase::Count {
        let claims = &subject.planned.claims;
        let is_native = |it: &Claim| it.metric().is_some_and(|metric| metric.events.is_empty());
        return !claims.is_empty() && claims.iter().all(is_native);
    }
    let Task::Sample(name) = request.task else {
        return request.task.phase() == Phase::TimeInRound;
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
