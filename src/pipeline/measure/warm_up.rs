//! The first native run of each benchmark: does it work, what does it use, print and write?

use std::sync::Arc;

use super::case::Case;
use super::lab::Lab;
use super::party::{self, Share};
use crate::diagnostic::{Diagnostic, Result};
use crate::harness::Task;
use crate::instrument::Run;
use crate::instrument::native::{self, NativeRun};
use crate::model::{Metric, Side, Status};
use crate::pipeline::Event;
use crate::sys::process::{self, Output, Process};

/// Enough to quote the first difference in most outputs. The digest covers all of it.
const COMPARED_BYTES: usize = 256 << 10;

type Shares = Vec<Result<Share<NativeRun>>>;

pub fn run(lab: &Lab<'_>, cases: &mut [Case]) -> Result<()> {
    let mut on_base: Vec<Option<Arc<NativeRun>>> = vec![None; cases.len()];
    for side in Side::BOTH {
        let parties = party::form(
            lab,
            cases,
            (0..cases.len()).filter(|&index| cases[index].runs_on(side)),
            <[usize]>::len,
        );
        if !parties.is_empty() {
            (lab.progress)(Event::WarmingUp { side });
            lab.show(side)?;
        }
        for (done, party) in parties.iter().enumerate() {
            (lab.progress)(Event::Advanced { done, of: parties.len() });
            let (shares, writes) = first_run(lab, &party::members(cases, party), side)
                .unwrap_or_else(|problem| {
                    (party.iter().map(|_| Err(problem.clone())).collect(), false)
                });
            let trace = shares
                .iter()
                .flatten()
                .map(|share| share.whole.trace.clone())
                .reduce(|all, more| Some(all?.with(more?)))
                .flatten()
                .map(Arc::new);
            for (&index, share) in party.iter().zip(shares) {
                let case = &mut cases[index];
                let Share { whole, batch, .. } =
                    match (share, why_new(lab, case).filter(|_| side == Side::Base)) {
                        (Ok(share), _) => share,
                        (Err(_), Some(reason)) => {
                            case.go_on_without_base(Status::New, reason);
                            continue;
                        }
                        (Err(problem), None) => {
                            lab.blame(case, side, problem)?;
                            continue;
                        }
                    };
                case.exclusive |= writes;
                (case.warm_up[side], case.pace[side], case.traces[side]) =
                    (Some(whole.measurement.clone()), batch, trace.clone());
                case.length_ns = (case.native(Metric::USER_TIME) as u64).into();
                if let Some(base) = on_base[index].take() {
                    case.result.error = difference(
                        &case.benchmark.name,
                        &base.finished.stdout,
                        &whole.finished.stdout,
                    );
                } else if case.benchmark.same_output && side == Side::Base {
                    on_base[index] = Some(whole);
                }
            }
        }
    }
    Ok(())
}

/// The only two excuses for a failure on base.
fn why_new(lab: &Lab<'_>, case: &Case) -> Option<&'static str> {
    let absent =
        case.benchmark.region.harness().is_none() && lab.workspace.lacks_program(&case.benchmark);
    [(absent, "its program does not exist on base"), (case.is_unlisted_on_base, UNLISTED)]
        .into_iter()
        .find(|(applies, _)| *applies)
        .map(|(_, reason)| reason)
}

pub const UNLISTED: &str = "base does not list it and cannot run it";

/// Also says whether the party writes files.
fn first_run(lab: &Lab<'_>, party: &[&Case], side: Side) -> Result<(Shares, bool)> {
    let benchmark = &party[0].benchmark;
    if benchmark.region.harness().is_none() {
        if side == Side::Head {
            lab.workspace.ensure_own_arguments(benchmark)?;
        }
        lab.workspace
            .program_of(benchmark)
            .map_or(Ok(()), |program| lab.workspace.ensure_own_code(&program, &lab.stage.builds))?;
    }
    let (mut shares, mut wrote) = once(lab, party, side, true)?;
    // A first run may only be filling a cache that is allowed to stay, such as Python's bytecode.
    if wrote && !party[0].exclusive && shares.iter().any(Result::is_ok) {
        (shares, wrote) = once(lab, party, side, true)?;
    }
    // The host or the program may refuse to be traced.
    if shares.iter().any(|share| {
        share.as_ref().is_err_and(|problem| !problem.message.contains("hit its timeout"))
    }) {
        (shares, wrote) = once(lab, party, side, false)?;
    }
    Ok((shares, wrote))
}

fn once(lab: &Lab<'_>, party: &[&Case], side: Side, is_traced: bool) -> Result<(Shares, bool)> {
    let compared = party.iter().any(|case| case.benchmark.same_output);
    let shares = party::run(lab, party, Task::Pace, 1, |run| {
        let process = Process {
            hash_output: compared,
            keep_bytes: if compared { COMPARED_BYTES } else { 0 },
            ..run.process.clone()
        };
        let run = Run { process, ..*run };
        if is_traced {
            native::trace(lab.toolbox, &run)
        } else {
            native::execute(lab.toolbox, &run, &[], 1)
        }
    });
    Ok((shares, lab.reset(side)?))
}

fn difference(name: &str, base: &Output, head: &Output) -> Option<Diagnostic> {
    if base.digest() == head.digest() {
        return None;
    }
    let same = base.start.iter().zip(&head.start).take_while(|(base, head)| base == head).count();
    let line_start = memchr::memrchr(b'\n', &base.start[..same]).map_or(0, |at| at + 1);
    let line = |side: Side, output: &Output| {
        let text = String::from_utf8_lossy(
            output.start[line_start..].split(|&byte| byte == b'\n').next().unwrap_or_default(),
        );
        let number = memchr::memchr_iter(b'\n', &base.start[..same]).count() + 1;
        format!("{side}, line {number}: {}", process::last_lines(&text, 1).concat())
    };
    let evidence = match same {
        COMPARED_BYTES => vec![format!(
            "base printed {} bytes and head {}; they differ after the first 256 KiB",
            base.length, head.length
        )],
        _ => vec![line(Side::Base, base), line(Side::Head, head)],
    };
    let problem = Diagnostic::new(format!(
        "`{name}` prints different output on head than on base, so the two may not do the same work"
    ));
    Some(
        problem.evidence(evidence).help(
            "if the difference is intended, or the output holds times, turn `same_output` off",
        ),
    )
}
