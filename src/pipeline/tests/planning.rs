//! Which config governs, renames, filters, shards and acceptances.

use super::script::{Script, bench};
use crate::judge;
use crate::model::*;
use crate::plan::{Listed, Options, Project, folder_on_base};

fn filtered(mut script: Script, filters: &[&str]) -> Script {
    script.options.filters = filters.iter().map(|&filter| filter.into()).collect();
    script
}

#[test]
fn a_change_cannot_weaken_its_own_gate() {
    let base = ["a", "b", "c", "d"].map(|name| bench(name, "")).concat();
    let head = [
        bench("a", "thresholds = { instructions = '90%', cycles = 'off' }"),
        bench("b", ""),
        bench("renamed", "renamed_from = 'c'"),
        "[[override]]\nname = 'b'\nskip = true".into(),
    ];
    let script =
        || Script::changing(&base, &head.concat()).slower("a").slower("b").slower("renamed");
    let outcome = script().by_base().run();
    for name in ["a", "b", "renamed"] {
        outcome.has(name, Status::Regressed);
    }
    outcome.has("d", Status::Removed).ends("d", "time", Lack::RemovedWithoutLeave);
    let outcome = filtered(script(), &["a", "b", "d"]).run();
    outcome.is(Verdict::Pass).ends("b", "time", Excuse::Skipped).ends("d", "time", Excuse::Removed);
    outcome.opens("8 of 11 checks not judged (4 skipped, 4 removed)").opens("`thresholds`");
}

#[test]
fn a_filter_follows_a_rename() {
    let script = Script::changing(&bench("work", ""), &bench("job", "renamed_from = 'work'"));
    filtered(script, &["work"]).slower("job").run().has("job", Status::Regressed);
}

#[test]
fn a_misspelt_filter_is_an_error_even_where_nothing_need_be_compared() {
    let mut script = filtered(Script::new(&bench("work", "")), &["wrok"]);
    script.options.policy.allow_empty = true;
    assert!(script.plan().unwrap_err().help.unwrap().contains("`work`"));
}

#[test]
fn names_that_differ_by_a_renamed_files_stem_are_one_benchmark() {
    let mut script = Script::new("# none").slower("queue/run");
    script.found =
        Sides { base: vec!["jobs/run", "jobs/gone"], head: vec!["queue/run", "queue/fresh"] };
    script.versions.renamed.push(Sides { base: "src/jobs.cc".into(), head: "src/queue.cc".into() });
    let outcome = script.run();
    outcome
        .has("queue/run", Status::Regressed)
        .has("jobs/gone", Status::Removed)
        .has("queue/fresh", Status::New);
    let paired = outcome.plan.benchmarks.iter().find(|each| each.role == Role::Compared).unwrap();
    assert_eq!(
        Side::BOTH.map(|side| paired.on(side).region.harness().unwrap().0),
        ["jobs", "queue"]
    );
}

#[test]
fn what_heads_bench_files_drop_or_break_on_base_needs_leave() {
    let script = || {
        let mut script = Script::new("# none").by_base();
        script.found = Sides { base: vec!["t/kept"], head: vec!["t/kept", "t/broken"] };
        let listed = |name: &str| Listed { name: name.into(), target: Some("t".into()) };
        script.listing.base_by_itself = ["t/kept", "t/broken", "t/dropped"].map(listed).into();
        script
    };
    let outcome = script().run();
    outcome.is(Verdict::Error).ends("t/broken", "time", Lack::MeansLost).ends(
        "t/dropped",
        "time",
        Lack::RemovedWithoutLeave,
    );
    script().accepting("t/*").run().is(Verdict::Pass).has("t/broken", Status::Accepted);
}

#[test]
fn a_whole_name_accepts_only_itself() {
    let script = |pattern| {
        Script::new(&(bench("op=*", "") + &bench("op=+", "")))
            .slower("op=*")
            .slower("op=+")
            .accepting(pattern)
    };
    script("op=*").run().has("op=*", Status::Accepted).has("op=+", Status::Regressed);
    script("op*").run().is(Verdict::Pass);
}

#[test]
fn what_a_change_adds_to_the_shared_inputs_never_reaches_base() {
    let script = Script::changing("prepare = 'old'\nlink = ['a']", "prepare = 'new'\nlink = ['b']");
    let shell = |text: &str| CommandLine::Shell(text.into());
    assert_eq!(script.rules().recipe.shared_prepare, Some((Side::Head, shell("new"))));
    let recipe = script.by_base().rules().recipe;
    assert_eq!(
        (recipe.own_prepare.head, recipe.shared_prepare),
        (Some(shell("new")), Some((Side::Base, shell("old"))))
    );
    assert_eq!(recipe.links.map(|links| links.len()), Sides { base: 1, head: 2 });
}

#[test]
fn the_project_is_where_base_would_find_it() {
    let found = |heads: &str, files: &[&str], has_bare_gate| {
        let files = files.iter().map(|path| (path.into(), ())).collect();
        let project = Project { folder: heads.into(), ..Project::default() };
        folder_on_base(&project, "sub".as_ref(), &Options::default(), &files, has_bare_gate)
            .map(|it| it.display().to_string())
    };
    assert_eq!(found("sub", &["perfgate.toml", "sub/a"], false), Some(String::new()));
    assert_eq!(found("", &["perfgate.toml", "sub/Perfgate.toml"], false), Some("sub".into()));
    assert_eq!(found("sub", &["Cargo.toml", "sub/a"], true), Some(String::new()));
    assert_eq!(found("sub", &["Cargo.toml", "sub/a"], false), None);
    assert_eq!(found("sub", &["perfgate.toml"], false), None);
}

fn shard(index: u32, count: u32, config: &str) -> Script {
    let mut script = Script::new(config);
    script.options.shard = Some(Shard { index, count, benchmarks: None });
    script
}

#[test]
fn shards_merge_only_if_they_come_from_one_plan_and_one_pair_of_trees() {
    let config = bench("a", "") + &bench("b", "");
    let report = |script: Script| Report { base: Some(Revision::default()), ..script.run().report };
    let merged = |second: Script| judge::merge(vec![report(shard(1, 2, &config)), report(second)]);
    let whole = merged(shard(2, 2, &config).accepting("b"));
    assert_eq!((whole.verdict, whole.obligations.len()), (Verdict::Pass, 8));

    let untracked =
        |is_used| [("1.json".into(), UntrackedFile { content: "x".into(), is_used })].into();
    let with_report = |is_used| {
        let mut second = Report { dirty: true, ..report(shard(2, 2, &config)) };
        second.plan.as_mut().unwrap().untracked = untracked(is_used);
        judge::merge(vec![report(shard(1, 2, &config)), second]).verdict
    };
    assert_eq!([false, true].map(with_report), [Verdict::Pass, Verdict::Error]);

    let (mut looser, mut edited) = (shard(2, 2, &config), shard(2, 2, &config));
    looser.options.limits.0.insert(Metric::INSTRUCTIONS, Some(0.5));
    edited.versions.trees.head = "other".into();
    for (second, words) in [
        (looser, "different plans"),
        (shard(2, 2, &(bench("c", "") + &bench("d", ""))), "different plans"),
        (shard(2, 2, &format!("build = 'other'\n{config}")), "different plans"),
        (edited, "uncommitted changes"),
    ] {
        let report = merged(second);
        assert!(
            report.verdict == Verdict::Error && report.errors[0].message.contains(words),
            "{:?}",
            report.errors
        );
    }
    let alone = judge::merge(vec![report(shard(1, 2, &config))]);
    assert_eq!(alone.obligations.iter().filter(|each| each.end.is_unmet()).count(), 4);
}

#[test]
fn only_one_shard_of_several_may_compare_nothing() {
    let verdict = |count| {
        let mut script = shard(1, count, "# none");
        script.found.head.push("t/new");
        script.run().report.verdict
    };
    assert_eq!([1, 2].map(verdict), [Verdict::Error, Verdict::Pass]);
}

#[test]
fn only_the_screens_seeds_are_the_same_for_every_change() {
    let seeds = |commit| {
        let outcome = Script::new(&bench("a", "")).slower("a").seeded(commit).run();
        (
            [0, 1].map(|number| outcome.plan.seed_of_draw(number)),
            outcome.report.benchmarks[0].metrics["instructions"].seeds.clone(),
        )
    };
    let (one, other) = (seeds(1), seeds(2));
    assert_eq!((one.0, other.0, one.1.len()), ([1, 2], [1, 2], 3));
    assert!(one == seeds(1) && one.1.iter().all(|seed| !other.1.contains(seed)));
}
