//! Whether a benchmark's processes ended as they should, where its own exit code does not tell.

use super::subject::{Fault, Subject};
use crate::diagnostic::Diagnostic;
use crate::model::{
    Caveat, CaveatKind, Ending, Lack, MissingInput, Side, Sides, TracedRun, WarmUp,
};

/// A way in which one of `side`'s processes ended in each of its runs, and none of the other's did.
pub fn unlike<'a>(runs: &Sides<Vec<&'a WarmUp>>, side: Side) -> Option<&'a Ending> {
    let traces = |side: Side| runs[side].iter().map(|run| &*run.traced);
    let (own, other): (&TracedRun, &TracedRun) =
        (traces(side).next()?, traces(side.other()).next()?);
    let is_alike = |ending: &Ending| {
        let is_new_program = !other.ran.contains(&ending.program);
        let is_renamed = |it: &Ending| {
            is_new_program && it.status == ending.status && !own.ran.contains(&it.program)
        };
        // A further helper that answers "no", as `grep` does, takes no work away.
        let adds_an_answer = (is_new_program || ending.is_probe) && own.ran.is_superset(&other.ran);
        let is_answer = if side == Side::Base {
            !ending.is_crash()
        } else {
            ending.status > 0 && adds_an_answer
        };
        is_answer
            || traces(side.other())
                .flat_map(|it| &it.endings)
                .any(|it| it == ending || is_renamed(it))
    };
    let lasting =
        own.endings.iter().filter(|ending| traces(side).all(|it| it.endings.contains(*ending)));
    // A crash says more than the exit code with which a shell passes it on.
    lasting.filter(|ending| other.is_traced && !is_alike(ending)).min_by_key(|ending| ending.status)
}

/// A pipe or a script can hide that the program which matters never does its work.
fn failed_on_both(subject: Subject<'_>) -> Option<(&Ending, &TracedRun)> {
    const ANSWERING: [&str; 10] =
        ["grep", "egrep", "test", "[", "cmp", "diff", "which", "false", "expr", "git"];
    let Sides { base, head } =
        Sides::from_fn(|side| Some(&*subject.log.warm_up(side)?.traced)).both()?;
    let is_failure = |it: &&Ending| {
        let is_answer = it.is_probe || ANSWERING.contains(&&*it.program);
        it.is_crash() || (it.status > 0 && !is_answer && it.status != subject.benchmark().exit_code)
    };
    let failures = base.endings.intersection(&head.endings).filter(is_failure);
    Some((failures.min_by_key(|it| (!is_own(it, head), it.status))?, head))
}

/// The kernel cuts a program's name short.
fn is_own(ending: &Ending, run: &TracedRun) -> bool {
    let mut names = run.programs.iter().filter_map(|path| path.file_name()?.to_str());
    names.any(|name| name.get(..15).unwrap_or(name) == ending.program)
}

fn in_words(Ending { program, told, .. }: &Ending) -> String {
    format!(
        "its process `{program}` {told} on both sides, so it may not do the work that it is meant to"
    )
}

/// A crash, a failure of the project's own program, or one for want of a file.
pub fn hidden_failure(subject: Subject<'_>) -> Option<Fault> {
    let (ending, run) = failed_on_both(subject)?;
    let ignored = run.missing_inputs.iter().find(|(_, why)| *why == MissingInput::Ignored);
    let help = match ignored {
        // A harness starts helpers and looks for files of its own.
        _ if subject.benchmark().region.harness().is_some() && !ending.is_crash() => return None,
        Some((path, _)) => format!("it looks for `{}`, which git ignores; name that in `link`", path.display()),
        None if ending.is_crash() => "run it by hand".into(),
        None if is_own(ending, run) => {
            "run it by hand; if that code is normal, have the command end with it, and set `exit_code`".into()
        }
        None => return None,
    };
    Some(Fault { lack: Lack::HeadFailed, problem: Diagnostic::new(in_words(ending)).help(help) })
}

/// For any other program, whose exit code may be only its answer to a question.
pub fn caveat(subject: Subject<'_>) -> Option<Caveat> {
    Some(
        Caveat::new(CaveatKind::FailedProcess, in_words(failed_on_both(subject)?.0))
            .remedy("run it by hand"),
    )
}
