//! A plan: one row for each obligation.

use super::document::{self, Block, Line, Table, Tone, code, prose, text};
use crate::model::units::{self, counted};
use crate::model::{Metric, ObligationView, PlanView, Role};

pub fn blocks(plan: &PlanView) -> Vec<Block> {
    let mut table = Table::new(&["benchmark", "check", ">limit", "plan"]);
    let mut last = None;
    for obligation in &plan.obligations {
        let is_first = last.replace(&obligation.benchmark) != Some(&obligation.benchmark);
        let cells = vec![
            if is_first { code(&obligation.benchmark) } else { Line::default() },
            subject(obligation),
            text(obligation.limit.map(units::limit).unwrap_or_default()),
            intent(obligation),
        ];
        table.rows.push((Tone::Plain, cells));
    }
    let labels =
        [&plan.base, &plan.head].map(|side| side.as_ref().map(|it| it.label()).unwrap_or_default());
    let heading = text("Plan ")
        .code(&plan.plan.id)
        .text(format!(": {} of ", counted(plan.obligations.len(), "check")))
        .code(&labels[0])
        .text(" → ")
        .code(&labels[1]);
    let anchor = plan
        .anchor
        .iter()
        .map(|anchor| Block::Paragraph(text("The anchor is ").code(&anchor.label()).text(".")));
    let caveats = plan.caveats.iter().map(|caveat| document::caveat(Line::default(), caveat));
    let errors = plan.errors.iter().flat_map(document::diagnostic);
    [Block::Heading(heading), Block::Table(table)]
        .into_iter()
        .chain(anchor)
        .chain(caveats)
        .chain(errors)
        .collect()
}

fn subject(obligation: &ObligationView) -> Line {
    let own = match (obligation.metric.and_then(Metric::named), &obligation.budget) {
        (Some(metric), _) => text(metric.label),
        (None, Some(pattern)) => text("share of ").code(pattern),
        (None, None) => Line::default(),
    };
    own.text(if obligation.since_anchor { " since the anchor" } else { "" })
}

fn intent(obligation: &ObligationView) -> Line {
    let what = match obligation.role {
        Role::OtherShard => "left to another shard",
        Role::Skipped => "skipped by an `[[override]]`",
        Role::Removed => "removed",
        Role::RemovedWithoutLeave | Role::Dropped => "removed, which must be accepted",
        Role::BrokenByCopies => "broken on base by `bench_files`, which must be accepted",
        _ if !obligation.is_measurable => "cannot be measured in a region",
        _ if obligation.limit.is_none() => "not gated",
        Role::New | Role::Alone if obligation.budget.is_none() => "new: measured on head alone",
        Role::New | Role::Alone => "judged on head alone",
        Role::Added => "compared, if base can run it",
        Role::Compared => "compared",
    };
    let renamed = obligation.renamed_from.as_ref().map(|name| text("; was ").code(name));
    let accepted = obligation.accepted.as_ref().map(|source| text("; accepted ").prose(source));
    prose(what).then(renamed.unwrap_or_default()).then(accepted.unwrap_or_default())
}
