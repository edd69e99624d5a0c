//! The anchor.

use serde_json::Value;

use crate::project::{assert_near, project, publish, shallow_clone, slow_down, touch};
use crate::support::{Outcome, Repo};

const ANCHOR: &str = "anchor = { ref = \"v*\", limit = \"5.5%\" }";

fn tagged(top: &str) -> Repo {
    let repo = project(top);
    repo.sh("git tag -a -m release v1");
    repo
}

fn last_commit(repo: &Repo, flags: &[&str]) -> Outcome {
    repo.check(&[&["--baseline", "HEAD^"], flags].concat())
}

#[track_caller]
fn drift<'a>(outcome: &'a Outcome, status: &str) -> &'a Value {
    let drift = &outcome.bench("work")["drift"];
    assert_eq!(drift["status"], status, "{}{}", outcome.stderr, outcome.stdout);
    drift
}

fn comment(repo: &Repo) -> String {
    repo.run(&["comment", &repo.report_path(), "--dry-run"]).exits(0).stdout.clone()
}

#[test]
#[ignore = "slow"]
fn ten_commits_of_one_percent_pass_their_own_limit_and_are_caught_at_the_anchor() {
    let repo = tagged(ANCHOR);
    for number in 1..=10 {
        slow_down(&repo, 1, "a little more");
        if ![1, 5, 6, 10].contains(&number) {
            continue;
        }
        let outcome = last_commit(&repo, &[]);
        assert_eq!(outcome.metric("instructions")["status"], "unchanged");
        let is_over = number > 5;
        let drift =
            drift(outcome.exits(is_over.into()), if is_over { "regressed" } else { "within" });
        assert_near(&drift["own"], 0.01);
        assert_near(&drift["inherited"], 0.01 * f64::from(number - 1));
        if number == 5 {
            let comment = comment(&repo);
            assert!(comment.lines().count() <= 3 && comment.contains("5.5% allowed"), "{comment}");
        }
    }
    let comment = comment(&repo);
    let opening: String = comment.lines().take(5).collect();
    for words in ["than at the anchor (limit 5.5%)", "% inherited", "`fold`", "main.c:14"] {
        assert!(opening.contains(words), "{words} is missing from:\n{comment}");
    }
    assert!(comment.contains("`perfgate bisect work --good "), "{comment}");

    touch(&repo, "a comment");
    let innocent = last_commit(&repo, &["--strict"]);
    innocent.exits(0).has("work", "unchanged").says(&["too far from the anchor", "adds nothing"]);
    assert_near(&drift(&innocent, "inherited")["inherited"], 0.1);

    slow_down(&repo, 1, "exempt");
    repo.write("perfgate.toml", &(repo.read("perfgate.toml") + "thresholds.instructions = 'off'"));
    assert!(last_commit(&repo, &["--allow-empty"]).exits(0).bench("work")["drift"].is_null());
    repo.sh("git checkout -q .");

    // A change cannot move its own anchor, but the next one starts from the new tag.
    slow_down(&repo, 1, "release");
    repo.sh("git tag v2");
    last_commit(&repo, &[]).exits(1);
    slow_down(&repo, 1, "after the release");
    assert_eq!(last_commit(&repo, &[]).exits(0).report["anchor"]["name"], "v2");
}

#[test]
#[ignore = "slow"]
fn accepted_regressions_move_the_allowance_by_their_own_size() {
    let repo = tagged(&format!("{ANCHOR}\naccept_trailers = true"));
    repo.sh("git checkout -qb feature");
    slow_down(&repo, 10, "a feature\n\nPerfgate-Accept: work worth it");
    touch(&repo, "tidy");
    repo.sh("git checkout -q main && git merge -q --no-ff -m merge feature");
    slow_down(&repo, 4, "unnoticed");
    let labelled = slow_down(&repo, 20, "another feature\n\nPerfgate-Accept: other");
    slow_down(&repo, 1, "a little more");
    last_commit(&repo, &[]).exits(1);

    // The merge is now accepted twice, and must count once.
    repo.run(&["record", &labelled, "--accept", "w*"]).exits(0);
    repo.run(&["record", "HEAD~3", "--accept", "work"]).exits(0);
    let within = last_commit(&repo, &[]);
    let accepted =
        &drift(within.exits(0).says(&["includes what was accepted"]), "within")["accepted"];
    assert_eq!(accepted.as_array().unwrap().len(), 2, "{accepted}");

    slow_down(&repo, 2, "too much");
    assert_near(&drift(last_commit(&repo, &[]).exits(1), "regressed")["allowance"], 0.363);
    let accepted = last_commit(&repo, &["--accept", "work"]);
    drift(accepted.exits(0).has("work", "accepted").says(&["accepted by `--accept`"]), "accepted");
}

#[test]
#[ignore = "slow"]
fn a_change_cannot_weaken_its_drift_gate() {
    let repo = tagged(ANCHOR);
    slow_down(&repo, 6, "earlier");
    slow_down(&repo, 1, "now");
    let config = repo.read("perfgate.toml");
    for weaker in [
        format!("{config}[[override]]\nname = 'work'\nskip = true"),
        config.replace("./app", "true"),
    ] {
        repo.write("perfgate.toml", &weaker);
        drift(last_commit(&repo, &["--definitions", "base"]).exits(1), "regressed");
    }
}

#[test]
fn a_fix_to_an_old_release_does_not_move_the_anchor_back() {
    let repo = tagged(ANCHOR);
    slow_down(&repo, 10, "a feature");
    touch(&repo, "release");
    repo.sh("git tag v2 && git checkout -qb fixes v1 && GIT_COMMITTER_DATE=2090-01-01T00:00:00 git commit -q --allow-empty -m fix
        git tag v1.1 && git checkout -q main && git merge -q --no-ff -m merge fixes");
    slow_down(&repo, 1, "now");
    assert_eq!(last_commit(&repo, &[]).exits(0).report["anchor"]["name"], "v2");
}

#[test]
#[ignore = "slow"]
fn an_acceptance_outlasts_a_broken_parent_and_a_rename_until_it_is_withdrawn() {
    let repo = tagged(ANCHOR);
    repo.edit("main.c", "int main", "nonsense int main");
    repo.commit("broken");
    repo.edit("main.c", "nonsense ", "");
    let mended = slow_down(&repo, 10, "mend it");
    repo.run(&["record", "--accept", "wrok"]).exits(2).says(&["not accepted", "`work`"]);
    repo.run(&["record", "--accept", "work"]).exits(0);
    repo.edit("perfgate.toml", "name = \"work\"", "name = 'job'\nrenamed_from = 'work'");
    repo.commit("rename");
    slow_down(&repo, 1, "now");
    assert_near(
        &last_commit(&repo, &["--strict"]).exits(0).bench("job")["drift"]["allowance"],
        0.16,
    );

    repo.run(&["record", &mended, "--withdraw", "job"]).exits(2).says(&["`work`"]);
    repo.run(&["record", &mended, "--withdraw", "work"]).exits(0);
    repo.sh("git remote add origin ../gone.git");
    last_commit(&repo, &[]).exits(1).has("job", "regressed").warns("local-acceptances");
}

#[test]
#[ignore = "slow"]
fn shards_of_a_shallow_clone_find_the_tag_and_keep_base_s_anchor() {
    let repo = tagged(ANCHOR);
    repo.write(
        "perfgate.toml",
        &(repo.read("perfgate.toml") + "[[bench]]\nname = 'idle'\ncommand = ['true']\n"),
    );
    slow_down(&repo, 6, "earlier");
    repo.sh(
        "for n in $(seq 40); do git commit -q --allow-empty -m $n; done; git checkout -qb topic",
    );
    repo.edit("perfgate.toml", "5.5%", "50%");
    slow_down(&repo, 1, "and loosen the limit");
    let job = shallow_clone(&publish(&repo), "topic");
    let flags = ["--baseline", "main", "--definitions", "base"];
    job.run(&[&["build", "--out", "built"], &flags[..]].concat()).exits(0);
    for (shard, code) in [("1", 0), ("2", 1)] {
        job.check(
            &[&flags[..], &["--prebuilt", "built", "--shard", &format!("{shard}/2")]].concat(),
        )
        .exits(code);
        job.sh(&format!("cp ../report.json ../{shard}.json"));
    }
    let merged = job.run(&["report", "../1.json", "../2.json", "--json", "-"]);
    merged.exits(1).has("work", "regressed").has("idle", "unchanged").warns("config-changed");
    assert_eq!(merged.report["anchor"]["commit"], repo.sh("git rev-parse v1^{}"));
    assert_eq!(merged.bench("idle")["drift"]["status"], "within");
}

#[test]
#[ignore = "slow"]
fn what_cannot_be_compared_with_the_anchor_is_never_red_and_never_silent() {
    let repo = project(ANCHOR);
    slow_down(&repo, 6, "earlier");
    slow_down(&repo, 1, "now");
    last_commit(&repo, &[]).exits(0).warns("no-anchor").says(&["no tag", "`v*`"]);

    // The remote might know of an accepted regression.
    repo.sh("git tag v1 HEAD~2 && git remote add origin ../gone.git");
    last_commit(&repo, &[]).exits(2).says(&["is not known"]);
    repo.sh("git remote remove origin");

    repo.edit("perfgate.toml", "-O2", "-O2 -fno-ident -include ident.h");
    repo.write("ident.h", "__asm__(\".ident \\\"GCC: (other) 99.0\\\"\");\n");
    repo.commit("another compiler");
    slow_down(&repo, 1, "later");
    last_commit(&repo, &[]).exits(0).warns("no-anchor").says(&["different compilers"]);

    repo.edit("perfgate.toml", "v*", "v11");
    last_commit(&repo, &[]).exits(2).says(&["anchor cannot be found", "`v1`"]).omits("Building");
    repo.edit("perfgate.toml", ANCHOR.replace("v*", "v11").as_str(), "anchor = \"v1\"");
    last_commit(&repo, &[]).exits(2).says(&["perfgate.toml:1", "ref = "]);
}

#[test]
fn an_anchor_that_does_not_build_is_an_error_that_can_be_accepted() {
    let repo = project("anchor.ref = \"old\"");
    repo.edit("main.c", "int main", "nonsense int main");
    repo.commit("broken");
    repo.sh("git tag old && git revert --no-edit HEAD");
    touch(&repo, "now");
    last_commit(&repo, &[]).exits(2).says(&[
        "with the anchor (old@",
        "did not build",
        "`anchor.ref`",
    ]);
    last_commit(&repo, &["--accept", "*"]).exits(0).warns("no-anchor");
}

#[test]
fn output_that_changed_since_the_anchor_blocks_no_later_change() {
    let repo = project(ANCHOR);
    repo.edit("perfgate.toml", "name = ", "same_output = true\nname = ");
    repo.sh("git commit -qam same; git tag v1");
    slow_down(&repo, 1, "another result");
    touch(&repo, "a comment");
    drift(last_commit(&repo, &[]).exits(0).says(&["different output"]), "inconclusive");
}

#[test]
fn the_anchor_prepares_for_itself_once_what_that_reads_has_changed() {
    let repo = project(&format!("prepare = 'cp seed made'\n{ANCHOR}"));
    repo.sh("echo 1 > seed; git add seed; git commit -qm seed; git tag v1");
    repo.sh("echo 2 > seed; git commit -qam grown");
    touch(&repo, "a comment");
    drift(last_commit(&repo, &[]).exits(0), "within");
    assert_eq!(repo.sh("find ../cache -name made | xargs cat | sort -u").trim(), "1\n2");
}
