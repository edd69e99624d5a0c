//! Many benchmarks from few lines, and the settings that a large project needs.

use crate::support::Repo;

#[test]
fn a_matrix_multiplies_and_its_values_stay_text() {
    let config = "[[bench]]\nname = 'say-{size}'\ncommand = 'test {word} = \"$WORD\" && test {size} -gt 0'\nenv = { WORD = '{word}' }\nmatrix = { size = [1, 20], word = ['a', 'b c; exit 3'] }";
    let repo = Repo::with(&[("perfgate.toml", config)]);
    assert_eq!(
        repo.run(&["check", "--list"]).exits(0).stdout,
        "say-1/word=a\nsay-1/word=b c; exit 3\nsay-20/word=a\nsay-20/word=b c; exit 3\n"
    );
    repo.check(&[]).exits(0).says(&["4 of 4"]);
    repo.edit("perfgate.toml", "[1, 20]", &format!("{:?}", [1; 501]));
    repo.check(&[]).exits(2).says(&["limit of 1,000"]);
}

#[test]
fn each_side_lists_its_own_names() {
    let config = "[[bench]]\nname = 'file'\nlist = 'cat names'\ncommand = ['echo', '{item}']";
    let repo = Repo::with(&[("perfgate.toml", config), ("names", "\u{feff}kept \r\n\r\nold\r\n")]);
    repo.write("names", "kept\nyoung\n");
    repo.check(&[])
        .exits(0)
        .has("file/kept", "unchanged")
        .has("file/old", "removed")
        .has("file/young", "new");
    repo.write("names", "");
    repo.check(&[]).exits(2).says(&["printed no name"]);
}

#[test]
#[ignore = "slow"]
fn overrides_apply_by_glob_and_later_ones_win() {
    let overrides = "matrix = { n = ['loose', 'told', 'skipped', 'slow'] }
        [[override]]\nname = 'work/*'\nthresholds = { instructions = '1%', cycles = 'off', time = 'off' }
        [[override]]\nname = '*loose'\nthresholds = { instructions = '50%' }
        [[override]]\nname = '*told'\nreport_only = true
        [[override]]\nname = '*skipped'\nskip = true
        [[override]]\nname = '*slow'\ntimeout = '1ms'
        
        [[override]]\nname = 'typo'";
    let repo = Repo::c("", overrides);
    repo.slow_down();
    repo.check(&[])
        .exits(2)
        .has("loose", "unchanged")
        .has("told", "accepted")
        .has("slow", "failed")
        .says(&["2 skipped", "skipped: `work/n=skipped`"])
        .warns("idle-override");
    repo.check(&["told"]).exits(0).says(&["`fold`"]);
}

#[test]
fn an_overrides_variables_reach_the_benchmark() {
    let config = "[[bench]]\nname = 'a'\ncommand = 'test $MODE = fast'\nenv = { MODE = 'slow' }\n[[override]]\nname = '?'\nenv = { MODE = 'fast' }";
    Repo::with(&[("perfgate.toml", config)]).check(&[]).exits(0);
}

#[test]
fn a_deadline_reports_what_was_left() {
    let config = "deadline = '1h'\n[[bench]]\nname = 'endless'\ncommand = ['sleep', '1000']";
    let outcome = Repo::with(&[("perfgate.toml", config)]).check(&["--deadline", "3s"]);
    outcome.exits(2).says(&["hit its deadline, with 1 benchmark left unmeasured"]);
    assert_eq!(outcome.bench("endless")["measured"], false);
}

#[test]
#[ignore = "slow"]
fn mistakes_in_a_suite_are_named() {
    for (config, says) in [
        ("[[suite]]\nharness = 'pytset'", "did you mean `pytest`"),
        ("[[suite]]\nharness = 'pytest'\nfeatures = ['a']", "only for Cargo"),
        ("[[suite]]\nharness = 'google-benchmark'", "has no `targets`"),
        ("[[suite]]\n[[suite]]", "its own `name`"),
        ("[[suite]]\nfolder = 'nowhere'", "`nowhere/Cargo.toml`, which does not exist"),
        ("[[suite]]\ntargets = ['sped']", "the nearest are `speed`"),
        ("", "`a/speed` does not run on head: it has no benchmark"),
    ] {
        let manifest = "[package]\nname = 'a'\n[[bench]]\nname = 'speed'\npath = 'src/lib.rs'";
        let repo =
            Repo::with(&[("perfgate.toml", config), ("Cargo.toml", manifest), ("src/lib.rs", "")]);
        let outcome = repo.check(&[]);

        outcome.exits(2).says(&[says]);
    }
}
