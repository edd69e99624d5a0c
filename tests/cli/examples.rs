//! Every example catches a slowdown.

use crate::support::{Repo, binary, project_root};

#[test]
#[ignore = "slow"]
fn the_readmes_demo_catches_its_slowdown() {
    let mut repo = Repo::empty();
    repo.set("PERFGATE_BINARY", binary());
    assert!(
        repo.sh(&format!("'{}/examples/demo'", project_root().display())).contains("`tokens` runs")
    );
}

#[test]
#[ignore = "slow"]
fn rust_keeps_its_symbols_and_its_own_target_folder() {
    let mut repo = Repo::example("rust");
    repo.sh("printf '[profile.release]\\nstrip = true\\n' >> Cargo.toml; git commit -qam strip; git branch -f main");
    repo.set("CARGO_TARGET_DIR", repo.outside("shared"));
    repo.write(
        "../cache/.cargo/config.toml",
        &format!("build.target-dir = '{}'\n", repo.outside("shared").display()),
    );
    repo.edit(
        "src/main.rs",
        "    at + 1",
        "    text[..=at].iter().map(|byte| std::hint::black_box(*byte > 0) as usize).sum()",
    );
    repo.check(&[]).blames("instructions", "lexer::scan_string");
}

#[test]
#[ignore = "slow"]
fn c() {
    let repo = Repo::example("c");
    repo.edit("wordfreq.c", "% BUCKETS]", "% 256]");
    repo.check(&[]).exits(1).says(&["find_or_add"]);
}

#[test]
#[ignore = "slow"]
fn python() {
    let repo = Repo::example("python");
    repo.edit("anagrams.py", "def group", "# A comment.\ndef group");
    repo.check(&["--threshold", "time=off"]).exits(0).has("anagrams", "unchanged");
    repo.edit("anagrams.py", "sorted(word)", "sorted(word, key=str.lower)");
    assert_eq!(repo.check(&[]).exits(1).metric("instructions")["status"], "regressed");
}
