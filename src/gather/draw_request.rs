//! What a request asks of its instrument.

use super::launcher::Member;
use crate::model::{RegionShape, Request, Task};

/// The counter's name, and whether it is to simulate in detail.
pub fn instrument_of(task: Task) -> (&'static str, bool) {
    match task {
        Task::Count { instrument, detailed, .. }
        | Task::Recount { instrument, detailed, .. }
        | Task::Repeat { instrument, detailed } => (instrument, detailed),
        Task::Survey(instrument)
        | Task::TimeInRound { instrument, .. }
        | Task::Time(instrument)
        | Task::Sample(instrument) => (instrument, false),
        Task::WarmUp
        | Task::Untraced
        | Task::Prove
        | Task::Search
        | Task::CountClockReads
        | Task::ReadMachineCode => ("", false),
    }
}

/// The ways into a member's `function`, unless this is the request that looks for them.
pub fn shape_for<'a>(member: Member<'a>, request: Request) -> Option<&'a RegionShape> {
    member.log.survey(request.side)?.region.as_ref()
}
