//! The first native run of each benchmark: does it work, what does it print, does it write?

use super::Event;
use super::case::Case;
use super::lab::Lab;
use crate::diagnostic::{Diagnostic, Result};
use crate::instrument::Run;
use crate::instrument::native::{self, NativeRun};
use crate::model::{Side, Status};
use crate::sys::process::{self, Output, Process};

/// Enough to quote the first difference in most outputs. The digest covers all of it.
const COMPARED_BYTES: usize = 256 << 10;

pub fn run(lab: &Lab<'_>, cases: &mut [Case]) -> Result<()> {
    let mut base_outputs: Vec<Option<Output>> = cases.iter().map(|_| None).collect();
    let total = cases.len();
    for side in Side::BOTH {
        if !cases.iter().any(|case| case.runs_on(side)) {
            continue;
        }
        (lab.progress)(Event::WarmingUp { side });
        lab.show(side)?;
        for (index, case) in cases.iter_mut().enumerate().filter(|(_, case)| case.runs_on(side)) {
            (lab.progress)(Event::Advanced { done: index, of: total });
            match first_run(lab, case, side) {
                Ok(output) if !case.benchmark.same_output => drop(output),
                Ok(output) if side == Side::Base => base_outputs[index] = Some(output),
                Ok(output) => {
                    case.result.error = base_outputs[index]
                        .take()
                        .and_then(|base| difference(&case.benchmark.name, &base, &output))
                }
                Err(problem) => match why_new(lab, case).filter(|_| side == Side::Base) {
                    Some(reason) => case.go_on_without_base(Status::New, reason),
                    None => lab.blame(case, side, problem)?,
                },
            }
        }
    }
    Ok(())
}

/// The only two excuses for a failure on base.
fn why_new(lab: &Lab<'_>, case: &Case) -> Option<&'static str> {
    let unlisted = case.is_unlisted_on_base;
    let absent = lab.workspace.lacks_program(&case.benchmark);
    [
        (absent, "its program does not exist on base"),
        (unlisted, "base does not list it and cannot run it"),
    ]
    .into_iter()
    .find(|(applies, _)| *applies)
    .map(|(_, reason)| reason)
}

fn first_run(lab: &Lab<'_>, case: &mut Case, side: Side) -> Result<Output> {
    if side == Side::Head {
        lab.workspace.ensure_own_arguments(&case.benchmark)?;
    }
    if let Some(program) = lab.workspace.program_of(&case.benchmark) {
        lab.workspace.ensure_own_code(&program, &lab.stage.builds)?;
    }
    let (mut native, wrote) = once(lab, case, side)?;
    // A first run may only be filling a cache that is allowed to stay, such as Python's bytecode.
    if wrote && !case.exclusive {
        (native, case.exclusive) = once(lab, case, side)?;
    }
    case.warm_up[side] = Some(native.measurement);
    Ok(native.finished.stdout)
}

fn once(lab: &Lab<'_>, case: &Case, side: Side) -> Result<(NativeRun, bool)> {
    let compared = case.benchmark.same_output;
    let outcome = lab.run(case, 1, false, |run| {
        let process = Process {
            hash_output: compared,
            keep_bytes: if compared { COMPARED_BYTES } else { 0 },
            ..run.process.clone()
        };
        native::execute(lab.toolbox, &Run { process, ..*run }, &[], 1)
    });
    let wrote = lab.reset(side)?;
    Ok((outcome?, wrote))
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
