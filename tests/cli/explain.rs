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
#[ignore = "slow"]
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
#[ignore = "slow"]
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

/// The opening's line on where to look, once the edits are made to `source`.
fn place(source: &str, bench: &str, edits: &[(&str, &str)]) -> String {
    let repo = Repo::program(source, "thresholds.time = 'off'", bench);
    edits.iter().for_each(|(from, to)| repo.edit("main.c", from, to));
    let run = repo.check(&[]);
    run.exits(1).stdout.lines().nth(2).unwrap().trim_start_matches("  Where:").trim().into()
}

const WORDS: &str = "#include <stdlib.h>
#include <string.h>
#define ROUNDS 20000
volatile unsigned sink;
static inline void weigh(const char *word) {
  for (; *word; word++) sink += *word;
}
__attribute__((noinline)) void scan(const char *text) {
  if (!text) sink = 1;
  weigh(text);
}
int main(void) {
  for (int i = 0; i < ROUNDS; i++) {
    scan(\"a few words\");
  }
  return 0;
}
";

#[test]
#[ignore = "slow"]
fn the_opening_says_what_the_projects_own_function_does_and_passes_over_harmless_edits() {
    let harmless = [("sink += *word", "sink = *word + sink"), ("  return 0;", "  return !sink;")];
    for (edit, told) in [
        (
            ("  weigh(text);", "  char *copy = strdup(text);\n  weigh(copy);\n  free(copy);"),
            "`scan` allocates more (20.00k more times). Changed line: main.c:10",
        ),
        (
            ("  weigh(text);", "  weigh(text);\n  weigh(text + 1);"),
            "`scan` spends more in `weigh`. Changed line: main.c:11",
        ),
        (
            ("ROUNDS 20000", "ROUNDS 30000"),
            "`main` calls `scan` more often (20.00k → 30.00k). Changed line: main.c:3",
        ),
    ] {
        let place = place(WORDS, "", &[harmless[0], harmless[1], edit]);
        assert!(place.starts_with(told), "{place}");
    }
}

#[test]
#[ignore = "slow"]
fn lost_inlining_is_told_and_a_line_that_did_not_run_is_not_blamed() {
    let source = WORDS.replace("static inline", "__attribute__((always_inline)) static inline")
        + "void unused(void) {\n  sink = 2;\n}\n";
    let source = source.replace("a few words", "a");
    let place = place(&source, "", &[("always_inline", "noinline"), ("sink = 2", "sink = 3")]);
    assert!(place.starts_with("`weigh` is no longer inlined into `scan`"), "{place}");
    assert!(!place.contains("main.c:19"), "{place}");
}

#[test]
#[ignore = "slow"]
fn a_copy_inside_realloc_is_called_that() {
    let source = "#include <stdlib.h>\nchar *volatile kept;\n__attribute__((noinline)) void grow(char *block) { kept = realloc(block, 60000); }\nint main(void) {\n  char *block = malloc(50000);\n  grow(block);\n}\n";
    let place =
        place(source, "function = 'grow'", &[("  grow(", "  kept = malloc(3000);\n  grow(")]);
    assert!(place.starts_with("in `grow`, `realloc` now copies"), "{place}");
}

#[test]
#[ignore = "slow"]
fn one_cause_is_told_once_and_the_suggested_commands_work() {
    let config = "build = 'cc -O2 -g main.c -o app'\nthresholds.time = 'off'\n[[bench]]\nname = \"it's/sum/{n}\"\ncommand = ['./app', '{n}']\nmatrix.n = ['1', '2', '3']";
    let repo = Repo::with(&[("main.c", MAIN_C), ("perfgate.toml", config), (".gitignore", "app")]);
    repo.slow_down();
    repo.check(&["--markdown", "../comment.md"]).exits(1);
    let comment = repo.read("../comment.md");
    let open: Vec<&str> =
        comment.lines().take_while(|line| !line.starts_with("<details>")).collect();
    assert!(open.len() <= 20 && open[2].contains("moves 3 benchmarks"), "{comment}");
    assert!(open[5].contains("geometric mean; 3 up, 0 down"), "{comment}");
    assert_eq!(
        open.iter().filter(|line| line.starts_with("| `sum/*` (3)")).count(),
        1,
        "{comment}"
    );
    assert_eq!(comment.matches("| instructions by function").count(), 1, "{comment}");

    let commands: Vec<&str> = open[4].split('`').skip(1).step_by(2).collect();
    let folder = crate::support::binary().parent().unwrap().display().to_string();
    let pasted = format!("PATH='{folder}':$PATH; {}", commands[0]);
    assert_eq!(repo.sh(&format!("{pasted} >&2 || echo $?")), "1");
    repo.sh(&format!("{pasted} {}", commands[1]));
}

#[test]
fn a_function_that_only_went_to_another_file_is_no_longer_inlined() {
    let step = "unsigned step(unsigned x) {\n  return x * 31 + (x >> 7);\n}\n";
    let main = "int main(int count, char **words) {\n  unsigned x = count;\n  for (int i = 0; i < 500000; i++) x = step(x);\n  return x == 7;\n}\n";
    let config = "build = 'cc -O2 -g *.c -o app'\n[[bench]]\nname = 'work'\ncommand = ['./app']";
    let repo =
        Repo::with(&[("main.c", &format!("static {step}{main}")), ("perfgate.toml", config)]);
    repo.write("main.c", &format!("unsigned step(unsigned);\n{main}"));
    repo.write("step.c", step);
    repo.check(&["--threshold=time=off"])
        .exits(1)
        .says(&["no longer inlined"])
        .omits("none of the code");
}
