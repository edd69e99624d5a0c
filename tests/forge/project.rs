//! A project with several cheap benchmarks, so that one run can show several things.

use crate::support::Repo;

const SOURCE: &str = r#"#include <stdio.h>
static const int rounds[] = {
  /* a */ 100000,
  /* b */ 100000,
  /* c */ 100000,
  /* d */ 100000,
  /* e */ 100000,
};
int main(int argc, char **argv) {
  unsigned x = argc;
  for (int i = 0; i < rounds[argv[1][0] - 'a']; i++) x = x * 17 + (x >> 5) + i;
  printf("%u\n", x);
}
"#;

/// Time is not gated, since a busy machine would make it inconclusive.
pub const BUILD: &str = "build = \"cc -O2 -g main.c -o app\"\nthresholds.time = \"off\"\n";

pub fn entry(name: &str, argument: &str) -> String {
    format!("[[bench]]\nname = \"{name}\"\ncommand = [\"./app\", \"{argument}\"]\n")
}

/// One benchmark for each of `names`, which are letters from a to e.
pub fn project(top: &str, names: &[&str]) -> Repo {
    let entries: String = names.iter().map(|name| entry(name, name)).collect();
    let config = format!("{top}\n{BUILD}{entries}");
    Repo::with(&[("main.c", SOURCE), (".gitignore", "app\n"), ("perfgate.toml", &config)])
}

pub fn slow_down(repo: &Repo, name: &str) {
    repo.edit("main.c", &format!("/* {name} */ 100000"), &format!("/* {name} */ 150000"));
}

/// Merges `topic` into a `main` that has moved on, as GitHub does to test a pull request.
/// Gives the commit of `main`.
pub fn trial_merge(repo: &Repo) -> String {
    repo.sh("git checkout -q main && git commit -q --allow-empty -m later
        git checkout -qb trial && git merge -q --no-ff -m trial topic && git rev-parse main")
}

/// What `actions/checkout` leaves: one commit, and no branch.
pub fn check_out_shallow(origin: &Repo, branch: &str, job: &Repo) {
    job.sh(&format!(
        "rm -rf .git && git init -q && git remote add origin 'file://{}'
        git fetch -q --depth 1 origin \"$(git ls-remote origin refs/heads/{branch} | cut -f1)\"
        git checkout -qf --detach FETCH_HEAD",
        origin.folder.display()
    ));
}
