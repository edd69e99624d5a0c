//! `profile` and `diff`.

use crate::support::{MAIN_C, Repo, project_root, require_sampling};

fn seeds() -> Repo {
    let repo = Repo::empty();
    repo.sh(&format!("cp '{}'/tests/fuzz/seeds/* .", project_root().display()));
    repo
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn worked_values() {
    let repo = seeds();
    repo.run(&["profile", "folded", "--what-if", "scan=4"]).exits(0).says(&[
        "3.57×",
        "2.17× as fast",
        "72.0% ± 9.0%",
    ]);
    repo.run(&["profile", "gprof"]).exits(0).says(&["3.60 µs", "1.00M"]);
    repo.run(&["profile", "summary"])
        .exits(0)
        .says(&["3,000,000,000 instructions", "D1 miss rate 4.7%"]);
}

#[test]
fn trees_neighbours_and_filters() {
    let repo = seeds();
    let show = |args: &[&str]| squeezed(&repo.run(&[&["profile"], args].concat()).exits(0).stdout);
    assert!(
        show(&["folded", "--tree", "top-down"])
            .contains("100 100% * main 72 72.0% * parse 72 72.0% * scan 20 20.0% render")
    );
    assert!(show(&["folded", "--tree", "bottom-up"]).contains("* scan 72 72.0% * parse"));
    assert!(
        show(&["folded", "--function", "walk"]).contains("8 8.0% ± 5.4% 8 1.09× walk"),
        "recursion counts once"
    );
    assert!(
        show(&["folded", "--exclude", "parse"]).contains("leave 28.0%")
            && !show(&["folded", "--focus", "walk"]).contains("render")
    );
    assert!(show(&["callgrind", "--function", "scan"]).contains(
        "caller 1,000 90.9% 4 main cost share calls callee 300 27.3% 8 ns::add(int, int)"
    ));
    assert!(show(&["callgrind", "--tree", "top-down"]).contains("records calls and not stacks"));
    assert_eq!(show(&["folded", "--folded", "-"]), squeezed(&repo.read("folded")));
    repo.run(&["profile", "folded", "--focus", "prase"]).exits(2).says(&["`parse`"]);
}

#[test]
fn compressed_and_windows_files_read_like_clean_ones() {
    let repo = seeds();
    for name in ["callgrind", "summary", "perf-script", "gprof", "folded"] {
        repo.sh(&format!(
            "gzip -c {name} > packed; sed 's/$/\\r/' {name} | iconv -t UTF-16 > wide"
        ));
        let clean = repo.run(&["profile", name]).exits(0).stdout.clone();
        assert_eq!(
            [&repo.run(&["profile", "packed"]).stdout, &repo.run(&["profile", "wide"]).stdout],
            [&clean; 2]
        );
    }
}

#[test]
fn a_file_of_many_chunks_is_read_whole() {
    let repo = Repo::empty();
    repo.write("large", &"main;parse 7\n".repeat(300_000));
    repo.run(&["profile", "large"]).exits(0).says(&["2,100,000 samples"]);
}

#[test]
fn bad_files_are_refused_with_their_cause() {
    let repo = seeds();
    repo.sh(": > empty; gzip -c callgrind | head -c 200 > cut; truncate -s 17G huge; head -c 2000000 /dev/zero | tr '\\0' a | cat folded - > long; tr '\\n' '\\r' < folded > mac");
    repo.edit("gprof", "1/1           walk [2]", "walk");
    repo.edit("folded", " 20", " many");
    for (name, says) in [
        ("empty", "empty"),
        ("mac", "carriage return"),
        ("cut", "cannot read"),
        ("huge", "16 GiB"),
        ("long", "line 4"),
        ("gprof", "line 13"),
        ("folded", "line 2"),
    ] {
        repo.run(&["profile", name]).exits(2).says(&[says]);
    }
}

#[test]
fn runs_that_xdebug_appended_add_up_although_their_ids_differ() {
    let run = |costs: &str| {
        format!(
            "\n==== NEW PROFILING FILE ====\nversion: 1\ncreator: xdebug 3.2.0 (PHP 8.2.1)\ncmd: a.php\npart: 1\npositions: line\n\nevents: Time_(10ns) Memory_(bytes)\n\nfl=(1) a.php\n{costs}\nsummary: 9 9\n"
        )
    };
    let repo = Repo::empty();
    let second = run("fn=(1) greet\n3 100 8\nfn=(2) tally\n2 400 0\n");
    repo.write("both", &(run("fn=(1) tally\n2 500 0\n") + &second));
    let text = squeezed(&repo.run(&["profile", "both"]).exits(0).stdout);
    for words in ["10.00 µs of time", "9.00 µs 90.0% 10.00× tally", "1.00 µs 10.0% 1.11× greet"]
    {
        assert!(text.contains(words), "{words} is missing from {text}");
    }
}

#[test]
fn an_event_that_names_a_unit_of_time_is_shown_as_time() {
    let repo = Repo::empty();
    for (event, cost) in [("ns", 4_000_000), ("Time_(10ns)", 400_000), ("cpu(ms)", 4)] {
        for (name, cost) in [("old", cost), ("new", cost * 3 / 2)] {
            repo.write(name, &format!("events: {event}\nfl=a.py\nfn=work\n1 {cost}\n"));
        }
        repo.run(&["profile", "old"]).exits(0).says(&["4.00 ms of time"]);
        repo.run(&["profile", "old", "--metric", event]).exits(0).says(&["4.00 ms of time"]);
        let diff = repo.run(&["diff", "old", "new", "--json", "-"]);
        diff.blames("cost", "work").says(&["takes 50.0% longer", "4.00 ms → 6.00 ms"]);
        assert_eq!(diff.metric("cost")["unit"], "nanoseconds");
    }
}

#[test]
fn diff_judges_like_check() {
    let repo = seeds();
    repo.sh("sed 's/^0x40 9 600/0x40 9 700/; s/totals: 1100/totals: 1200/' callgrind > slower; sed 's/$/00/' folded > many; sed 's/ 7200/ 10000/' many > more");
    repo.run(&["diff", "callgrind", "slower", "--json", "-"]).blames("instructions", "lexer::scan");
    repo.run(&["diff", "callgrind", "slower", "--threshold", "10%"]).exits(0);
    repo.run(&["diff", "many", "more", "--json", "-"]).blames("samples", "scan");
    repo.run(&["diff", "folded", "folded", "--strict"]).exits(2).says(&["inconclusive"]);
    assert_eq!(
        repo.run(&["diff", "callgrind", "folded", "--json", "-"]).exits(2).report["verdict"],
        "error"
    );
}

#[test]
fn a_benchmark_and_a_bare_command_are_profiled() {
    let repo = Repo::c("", "");
    repo.run(&["profile", "work"]).exits(0).says(&["instructions (callgrind)", "scramble"]);
    repo.sh("cc -O2 -g main.c -o app; valgrind -q --tool=cachegrind --cachegrind-out-file=saved ./app 2>&1");
    repo.run(&["profile", "--metric", "cycles", "--", "./app"])
        .exits(0)
        .says(&["estimated cycles", "fold"]);
    repo.run(&["profile", "saved"]).exits(0).says(&["(cachegrind)", "scramble"]);
}

#[test]
fn sampled_stacks_use_frame_pointers_or_dwarf() {
    require_sampling();
    let repo = Repo::program(&MAIN_C.replace("300000", "30000000"), "", "");
    for (flags, method) in [
        ("-O0", "frame pointers"),
        (
            "-O2 -fomit-frame-pointer",
            if cfg!(target_arch = "x86_64") { "DWARF" } else { "frame pointers" },
        ),
    ] {
        repo.sh(&format!("cc -g {flags} main.c -o app"));
        repo.run(&[
            "profile",
            "--instrument",
            "perf",
            "--profiles",
            "../kept",
            "--folded",
            "../folded",
            "--",
            "./app",
        ])
        .exits(0)
        .says(&[method, "±"]);
        assert!(repo.read("../folded").contains("main;scramble "));
    }
    repo.run(&["profile", "../kept/perf.data"]).exits(0).says(&["CPU time", "scramble"]);
}

#[test]
#[ignore = "slow"]
fn gprof_survives_chdir_and_explains_a_missing_file() {
    let source = MAIN_C.replace(
        "  x = fold(x, 100000);",
        "  if (chdir(\"/\")) return 1;\n  for (int i = 0; i < 100; i++) x = fold(x, 100000);",
    );
    let repo = Repo::program(&source, "", "sampler = 'gprof'\nthresholds = { cycles = 'off' }");
    let build = ["--build", "cc -O1 -g -pg main.c -o app"];
    repo.edit("main.c", "i < 100;", "i < 200;");
    let run = repo.check(&build);
    let sampled = &run.blames("instructions", "fold").metric("time")["functions"][0];
    assert_eq!((&sampled["calls"]["base"], &sampled["calls"]["head"]), (&100.into(), &200.into()));
    assert!(sampled["samples"]["head"]["sigma"].is_number());
    repo.run(&["profile", "work", "--instrument", "gprof"]).exits(2).says(&["gmon.out", "-pg"]);
    repo.edit("main.c", "  printf", "  _exit(0);\n  printf");
    repo.run(&["profile", "work", "--instrument", "gprof", build[0], build[1]])
        .exits(2)
        .says(&["no `gmon.out`", "_exit"]);
}
