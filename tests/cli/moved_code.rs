//! Code that only moved fails only if it is slower in other layouts too.

use crate::support::Repo;

/// Twelve small functions, which fight for one set of the instruction cache once they are a page apart.
const SOURCE: &str = r#"#define STEP(n) asm(".text\n.skip " GAP); __attribute__((noipa)) unsigned step##n(unsigned x) { return x + n; }
#define CALL(n) x = step##n(x);
#define ALL(each) each(1) each(2) each(3) each(4) each(5) each(6) each(7) each(8) each(9) each(10) each(11) each(12)
#define GAP "48"
ALL(STEP)
int main(void) {
  unsigned x = 0;
  for (int i = 0; i < 20000; i++) { ALL(CALL) }
  return x == 1;
}
"#;

fn spread_out(compiler: &str) -> Repo {
    let config = format!(
        "build = '{compiler} -O2 -g -fno-toplevel-reorder -fcf-protection=none main.c -o app'\nthresholds.time = 'off'\n[[bench]]\nname = 'work'\ncommand = ['./app']"
    );
    let repo = Repo::with(&[("main.c", SOURCE), ("perfgate.toml", &config)]);
    repo.edit("main.c", "\"48\"", "\"4080\"");
    repo
}

#[test]
#[ignore = "slow"]
fn a_rise_that_other_layouts_do_not_have_passes() {
    let outcome = spread_out("gcc").check(&["--measure-all"]);
    outcome
        .exits(0)
        .has("work", "unchanged")
        .warns("moved-code")
        .says(&["is gone in 2 other layouts"]);
    let ends = outcome.report["obligations"].as_array().unwrap();
    assert!(ends.iter().all(|each| each["status"] == "unchanged"), "{ends:?}");
}

#[test]
#[ignore = "slow"]
fn it_stands_where_the_build_cannot_be_relinked_or_the_code_changed() {
    spread_out("/usr/bin/gcc").check(&[]).exits(0).proves("work", true);
    spread_out("/usr/bin/gcc")
        .check(&["--measure-all"])
        .exits(1)
        .says(&["has only moved", "could not be linked"]);
    let repo = spread_out("gcc");
    repo.edit("main.c", "x + n", "x - n");
    repo.check(&[]).exits(1).omits("only moved");
}
