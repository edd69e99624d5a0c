//! `perfgate record`, and what `history` then shows.

use crate::project::{
    assert_near, each, history, project, publish, shallow_clone, slow_down, state, touch,
};

#[test]
fn a_backfill_skips_broken_commits_resumes_and_shows_each_step() {
    let repo = project("");
    let first = touch(&repo, "first");
    let slower = slow_down(&repo, 5, "Fold more");
    repo.edit("main.c", "int main", "nonsense int main");
    let broken = repo.commit("broken");
    repo.edit("main.c", "nonsense ", "");
    repo.edit("main.c", "300000", "200000");
    repo.sh("git checkout -qb side");
    repo.commit("Scramble less");
    repo.sh("git checkout -q main && git merge -q --no-ff -m 'Merge side' side");
    let merge = repo.sh("git rev-parse HEAD");
    repo.edit("main.c", "200000", "900000");

    let before = state(&repo);
    repo.run(&["record", "HEAD~4.."]).exits(2).says(&[
        "Recorded 3 commits",
        &broken[..7],
        "did not build",
    ]);
    assert_eq!(state(&repo), before);
    repo.run(&["record", "HEAD~4..HEAD~2"])
        .exits(0)
        .says(&["2 already recorded"])
        .omits("Building");

    let shown = history(&repo, &[]);
    shown.says(&[
        "3 recorded commits",
        "Fold more",
        "Merge side (or one of the 1 before)",
        "fold +",
    ]);
    assert_eq!(each(&shown.report["commits"], "commit"), [first.as_str(), &slower, &merge]);
    let steps = &shown.metric("instructions")["steps"];
    assert_eq!(each(steps, "commit"), [slower.as_str(), &merge]);
    assert_near(&steps[0]["change"], 0.05);
    assert_eq!([0, 1].map(|step| &steps[step]["functions"][0]["name"]), ["fold", "scramble"]);
    let environment = &shown.report["environments"][0];
    assert!(
        environment["tools"]["valgrind"].is_string() && environment["compilers"][0].is_string()
    );
    assert_eq!(environment["host"]["arch"], std::env::consts::ARCH);

    // Another clone needs neither the older commits nor a fetch of its own.
    let url = publish(&repo);
    repo.run(&["record", "--push"]).exits(0).says(&["Pushed"]);
    assert_eq!(history(&shallow_clone(&url, "main"), &[]).report, shown.report);

    repo.edit("perfgate.toml", "\"./app\"", "\"./app\", \"again\"");
    repo.run(&["record", "--force"]).exits(0).says(&["Recorded 1 commit"]);
    let again = history(&repo, &[]);
    assert_eq!(each(&again.metric("instructions")["steps"], "redefined"), [false, true]);
    repo.edit("perfgate.toml", ", \"again\"]", "]\nenv.MODE = 'other'");
    repo.run(&["record", "--force"]).exits(0);
    assert_eq!(
        each(&history(&repo, &[]).metric("instructions")["steps"], "redefined"),
        [false, true]
    );
}

#[test]
fn a_benchmark_that_fails_is_left_out_and_tried_again() {
    let repo = project("");
    repo.write(
        "perfgate.toml",
        &(repo.read("perfgate.toml") + "[[bench]]\nname = 'bad'\ncommand = ['false']\n"),
    );
    for _ in 0..2 {
        repo.run(&["record", "--key", "arm"])
            .exits(2)
            .says(&["Stored 1 benchmark", "`bad` failed"]);
    }
    assert_eq!(each(&history(&repo, &["--key", "arm"]).report["benchmarks"], "name"), ["work"]);
    repo.run(&["history"]).exits(2).says(&["nothing is recorded", "--key"]);
}

#[test]
fn bad_requests_are_refused_before_any_build() {
    let repo = project("");
    touch(&repo, "second");
    for (arguments, words) in [
        (&["HEAD..HEAD^"][..], "older one first"),
        (&["HEAD^...HEAD"], "two dots"),
        (&["mian"], "`main`"),
        (&["--push"], "no remote"),
        (&["--push", "--remote", "nowhere"], "cannot fetch"),
        (&["--key", "../x"], "letters, digits"),
        (&["--bench", "wrok"], "`work`"),
        (&["--config", "absent.toml"], "absent.toml"),
    ] {
        repo.run(&[&["record"], arguments].concat()).exits(2).says(&[words]).omits("Building");
    }
    assert_eq!(repo.sh("git for-each-ref refs/perfgate"), "");
}

#[test]
fn an_old_commit_builds_its_suite_by_its_own_command() {
    let repo = project("");
    let suite = |word: &str| {
        format!(
            "[[suite]]\nharness = 'google-benchmark'\ntargets = ['none']\nbuild = 'echo built as {word}; false'"
        )
    };
    repo.write("perfgate.toml", &suite("then"));
    repo.commit("a suite");
    repo.write("perfgate.toml", &suite("now"));
    repo.run(&["record"]).exits(2).says(&["built as then"]).omits("built as now");
}
