//! Cachegrind clears what did not move, and Callgrind takes the rest.

use crate::support::{MAIN_C, Repo};

const QUICK: [&str; 4] = ["--threshold", "time=off", "--threshold", "cycles=off"];

/// Long enough natively to be worth the screen, with few instructions: each waits for a division.
fn long(before: &str, top: &str) -> Repo {
    let source = MAIN_C.replace("x * 17 + (x >> 5) + i", "(~x | 1u << 31) / (rounds >> 20 | 3) / (i | 1) / (rounds >> 19) / (rounds >> 18) / (rounds >> 17) + i").replace("300000", "4000000").replace("100000", "1000000").replace("  unsigned x = scramble", &format!("  {before}; unsigned x = scramble"));
    Repo::program(
        &format!("#include <sys/wait.h>\n{source}"),
        &format!("simulation = {{ cache = false{top} }}"),
        "",
    )
}

#[test]
#[ignore = "slow"]
fn the_screen_clears_with_callgrinds_count() {
    let counts = ["", ", screen = false"].map(|setting| {
        let repo = long("", setting);
        repo.reword();
        let count = repo.check(&QUICK).is_exact().metric("instructions").clone();
        (count["instrument"].as_str().unwrap().to_owned(), count["head"].as_f64().unwrap())
    });
    assert_eq!([&counts[0].0, &counts[1].0], ["cachegrind", "callgrind"]);
    assert!((counts[0].1 / counts[1].1 - 1.0).abs() < 1e-4, "{counts:?}");
}

#[test]
#[ignore = "slow"]
fn callgrind_measures_and_explains_what_moved() {
    for (rounds, status) in [("3000000", "regressed"), ("9", "improved")] {
        let repo = long("", "");
        repo.edit("main.c", "1000000", rounds);
        let outcome = repo.check(&QUICK);
        let count = outcome.has("work", status).says(&["`fold`"]).metric("instructions");
        assert_eq!([&count["instrument"], &count["confirmed_by"]], ["callgrind", "cachegrind"]);
        assert_eq!(
            count["functions"]
                .as_array()
                .unwrap()
                .iter()
                .find(|row| row["name"] == "fold")
                .unwrap()["calls"]["head"],
            1
        );
    }
}

#[test]
#[ignore = "slow"]
fn callgrind_takes_over_where_the_screen_cannot_see() {
    let forks = "if (fork()) return wait(0) < 0";
    let forks_only_when_simulated = "if (getenv(\"GODEBUG\") && fork()) return wait(0) < 0";
    for before in [forks, forks_only_when_simulated] {
        let repo = long(before, "");
        repo.reword();
        assert_eq!(
            repo.check(&QUICK).exits(0).metric("instructions")["instrument"],
            "callgrind",
            "{before}"
        );
    }
}
