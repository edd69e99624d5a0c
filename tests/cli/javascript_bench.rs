//! vitest's `bench` and tinybench, from `init` to a verdict.

use crate::support::{Outcome, Repo, require, tools};

const UNTIMED: [&str; 2] = ["--threshold", "time=off"];
const SET: &str = "counts.set(word, (counts.get(word) ?? 0) + 1);";
const SLOW_SET: &str = "counts.set(word, [...counts.keys()].join().length);";

fn initialised(example: &str) -> Repo {
    require("Node and npm", "command -v node && command -v npm");
    let repo = Repo::example(example);
    repo.sh("rm perfgate.toml");
    repo.run(&["init"]).exits(0).says(&["a Node project with benchmarks"]);
    repo
}

fn use_a_current_node(repo: &mut Repo) {
    let node = tools().join("node/bin");
    require("a current Node", &format!("test -x {}/node", node.display()));
    repo.set("PATH", format!("{}:{}", node.display(), std::env::var("PATH").unwrap()));
}

fn settle(repo: &Repo) {
    repo.commit("more");
    repo.sh("git branch -f main");
}

fn count(outcome: &Outcome, name: &str) -> f64 {
    outcome.bench(name)["metrics"]["instructions"]["base"].as_f64().unwrap()
}

#[test]
#[ignore = "downloads packages, and needs a current Node"]
fn vitest_names_the_line_in_typescript() {
    let mut repo = initialised("vitest");
    use_a_current_node(&mut repo);
    repo.write("vitest.config.js", "export default {};");
    repo.write(
        "src/wordy.bench.ts",
        &(repo.read("src/wordy.bench.ts") + "bench.skip('later', () => {});"),
    );
    settle(&repo);
    repo.edit("src/wordy.ts", SET, SLOW_SET);
    repo.edit("src/wordy.ts", ".repeat(lines)", ".repeat(lines).toUpperCase().toLowerCase()");
    let outcome = repo.check(&UNTIMED);
    outcome.exits(1).says(&["`tally`", "src/wordy.ts:14", "wordy.bench.ts/later` was left out"]);
    outcome.has("vitest/src/wordy.bench.ts/count/words", "regressed").has("lines", "unchanged");
    let time = &outcome.bench("lines")["metrics"]["time"];
    // On a busy host a long batch may look as if it held a rare path, and fresh processes then time it.
    let is_resident = time["instrument"].as_str().unwrap().contains("resident");
    assert!(is_resident != (time["is_mean"] == true), "{time}");
    repo.check(&[UNTIMED[0], UNTIMED[1], "*/lines"]).exits(0).says(&["of base from the cache"]);
}

#[test]
#[ignore = "downloads packages"]
fn tinybench_leaves_hooks_out_and_respects_what_a_task_asks_for() {
    let repo = initialised("tinybench");
    let more = r#"
        let left = 5, fresh;
        const fixed = new Bench({ name: "fixed", time: 0, iterations: 3, warmupTime: 0, warmupIterations: 2 });
        fixed.add("uses up", () => { if (left-- <= 0) throw new Error("used up"); countLines(text); });
        fixed.runSync();
        const hooked = new Bench({ name: "hooked" });
        const [big, huge] = [sample(2000), sample(8000)];
        hooked.add("with", () => countLines(fresh), { beforeEach: async () => (await tally(huge), fresh = big) });
        hooked.add("without", () => countLines(big));
        await hooked.run();"#;
    repo.write("bench.js", &(repo.read("bench.js") + more));
    settle(&repo);
    repo.edit("wordy.js", SET, SLOW_SET);
    let outcome = repo.check(&[UNTIMED[0], UNTIMED[1], "--measure-all"]);
    outcome.exits(1).says(&["`tally`", "wordy.js:12"]).has("tinybench/bench.js/words", "regressed");
    outcome.has("hooked/with", "unchanged").has("fixed/uses up", "unchanged");
    let ratio = count(&outcome, "hooked/with") / count(&outcome, "hooked/without");
    assert!((0.7..1.4).contains(&ratio), "{ratio}");

    repo.sh("git checkout -q .");
    repo.edit("wordy.js", SET, "throw new Error('no good');");
    repo.check(&["tinybench/bench.js/words"]).exits(2).has("words", "failed").says(&["no good"]);
}

#[test]
#[ignore = "downloads packages, and needs a current Node"]
fn the_oldest_and_the_newest_versions_list_their_benchmarks() {
    const FROM_5: &str = r#"import { test } from "vitest";
        test("count", async ({ bench }) => {
          const results = await bench.compare(bench("lines", () => {}), bench("words", async () => {}));
          if (results.get("lines").latency.mean !== 0) throw new Error("made up");
        });
        test.skip("later", () => {});"#;
    for (harness, own, version) in
        [("tinybench", "^6", "^2"), ("vitest", "^4", "^1"), ("vitest", "^4", "^5")]
    {
        let mut repo = initialised(harness);
        use_a_current_node(&mut repo);
        repo.edit("package.json", own, version);
        if version == "^5" {
            repo.write("src/wordy.bench.ts", FROM_5);
        }
        repo.run(&["check", "--list"]).exits(0).says(&["/lines\n", "/words\n"]);
        if version == "^5" {
            repo.run(&["check", "--list"]).says(&["wordy.bench.ts/later` was left out"]);
            let broken = "test('early', () => { throw new Error('no good'); });";
            repo.write("src/wordy.bench.ts", &format!("{FROM_5}{broken}"));
            repo.run(&["check", "--list"]).exits(2).says(&["could not be listed"]);
        }
    }
}
