//! Budgets on self time.

use crate::support::{Repo, require_sampling};

const LOOSE: &str = "thresholds = { instructions = 'off', cycles = 'off', time = 'off' }\n";

fn budgeted(budget: &str) -> Repo {
    let repo = Repo::c("", &format!("{LOOSE}budgets = {{ {budget} }}"));
    repo.sh("sed -i 's/300000/9000000/' main.c && git commit -qam longer && git branch -f main");
    repo
}

#[test]
#[ignore = "slow"]
fn a_function_that_outgrows_its_budget_fails() {
    require_sampling();
    let repo = budgeted("'fo*' = '10%'");
    repo.reword();
    repo.check(&["--verbose"]).exits(0).says(&["within budget"]);
    repo.edit("main.c", "100000", "9000000");
    let run = repo.check(&[]);
    run.exits(1).says(&["fo*", "(2σ)"]);
    assert!(run.bench("work")["budgets"][0]["interval"]["low"].as_f64().unwrap() > 0.1);
}

#[test]
#[ignore = "slow"]
fn instructions_stand_in_without_perf_and_base_may_already_be_over() {
    let mut repo = budgeted("scramble = '10%'");
    repo.set("PERFGATE_PERF", "/bin/false");
    repo.reword();
    repo.check(&[]).exits(0).says(&["over on base too"]);
    repo.edit("main.c", "9000000", "12000000");
    repo.check(&[]).exits(1).says(&["standing in for self time"]);
}

#[test]
fn a_glob_that_matches_nothing_is_an_error() {
    Repo::c("", "budgets = { scrambel = '5%' }")
        .check(&[])
        .exits(2)
        .says(&["scrambel", "`scramble`"]);
}
