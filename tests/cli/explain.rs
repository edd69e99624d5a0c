//! From the verdict to the line.

use crate::support::{MAIN_C, Outcome, Repo};

#[track_caller]
fn blamed(run: &Outcome) -> (String, u64) {
    let line = &run.exits(1).report["benchmarks"][0]["explanation"]["line"];
    assert_eq!(line["changed"], true, "{}", run.stdout);
    (line["file"].as_str().unwrap().into(), line["line"].as_u64().unwrap())
}

#[test]
#[ignore = "slow"]
fn a_rename_and_an_inlining_are_not_the_story() {
    for (from, to) in [
        ("scramble", "stir"),
        ("__attribute__((noinline)) unsigned scramble", "static inline unsigned scramble"),
    ] {
        let repo = Repo::c("", "");
        repo.edit("main.c", from, to);
        repo.slow_down();
        let run = repo.check(&[]);
        assert_eq!(
            blamed(run.blames("instructions", "fold").says(&["costs more per call"])),
            ("main.c".into(), 14)
        );
    }
}

#[test]
fn library_cost_leads_up_to_the_projects_own_line() {
    let helper = "#include <string.h>\n__attribute__((noinline)) void tidy(char *text) {\n  size_t size = strlen(text);\n  for (size_t i = 0; i < size; i++) text[i] ^= 1;\n}\nint main";
    let repo = Repo::program(
        &MAIN_C
            .replace("int main", helper)
            .replace("  printf", "  tidy(memset(calloc(5000, 1), 'a', 4999));\n  printf"),
        "",
        "",
    );
    repo.edit("main.c", "i < size", "i < strlen(text)");
    let run = repo.check(&["--markdown", "../comment.md", "--profiles", "../profiles"]);
    assert_eq!(
        blamed(
            run.blames("instructions", "strlen")
                .says(&["called more often", "reached from `tidy`"])
        ),
        ("main.c".into(), 15)
    );
    assert!(repo.read("../comment.md").lines().nth(2).unwrap().contains("main.c:15"));
    assert!(repo.read("../profiles/work/head.folded").contains(";main;tidy;"));
    repo.run(&[
        "diff",
        "../profiles/work/base/callgrind.out.1",
        "../profiles/work/head/callgrind.out.1",
    ])
    .exits(1)
    .says(&["strlen"]);
}

#[test]
#[ignore = "slow"]
fn a_line_is_found_inside_inlined_rust() {
    let repo = Repo::example("rust");
    repo.edit(
        "src/main.rs",
        "usize::from(!first.is_ascii_whitespace())",
        "first.to_string().trim().len().min(1)",
    );
    let run = repo.check(&[]);
    assert_eq!(blamed(run.says(&["count_tokens"])), ("src/main.rs".into(), 26));
}

#[test]
fn cost_from_a_changed_input_is_outside_the_diff() {
    let source = MAIN_C.replace("  x = fold(x, 100000);", "  int rounds;\n  if (fscanf(fopen(\"rounds\", \"r\"), \"%d\", &rounds) == 1) x = fold(x, rounds);");
    let repo = Repo::with(&[
        ("main.c", &source),
        ("rounds", "100000"),
        ("perfgate.toml", crate::support::CONFIG),
    ]);
    repo.write("rounds", "200000");
    repo.edit("main.c", "int main", "// Only a comment.\nint main");
    repo.check(&[]).blames("instructions", "fold").says(&["outside the diff", "`rounds`"]);
}

#[test]
fn a_dependency_that_the_lock_file_moved_is_named() {
    let repo = Repo::empty();
    for (version, rounds) in [("1.0.0", 200_000), ("1.1.0", 300_000)] {
        repo.write(
            &format!("../{version}/Cargo.toml"),
            &format!("[package]\nname = 'dep'\nversion = '{version}'\nedition = '2021'\n"),
        );
        repo.write(&format!("../{version}/src/lib.rs"), &format!("#[inline(never)]\npub fn spin() {{ for i in 0..{rounds} {{ std::hint::black_box(i); }} }}\n"));
    }
    repo.write("Cargo.toml", &format!("[package]\nname = 'app'\nversion = '0.1.0'\nedition = '2021'\n[dependencies]\ndep.path = '{}'\n", repo.outside("1.0.0").display()));
    repo.write("src/main.rs", "fn main() {\n    dep::spin();\n    println!();\n}\n");
    repo.sh("cargo generate-lockfile -q");
    repo.branch_off();
    repo.edit("Cargo.toml", "1.0.0", "1.1.0");
    repo.sh("cargo generate-lockfile -q");
    repo.check(&["--build", "cargo build --release", "--", "target/release/app"])
        .blames("instructions", "dep::spin")
        .says(&["`Cargo.lock` moves `dep` from 1.0.0 to 1.1.0"]);
}

#[test]
fn an_improvement_is_set_against_amdahls_law() {
    let repo = Repo::c("", "");
    repo.edit("main.c", "300000", "75000");
    let run = repo.check(&[]);
    let gain = &run.exits(0).says(&["`scramble`", "4.00× as fast", "Amdahl"]).bench("work")["explanation"]
        ["speed_up"];
    assert!(
        (gain["predicted"].as_f64().unwrap() - gain["measured"].as_f64().unwrap()).abs() < 0.01
    );
}
