//! Holds a check's proofs and its time against a check that measures everything.

use serde_json::Value;

use crate::support::{Repo, binary};

#[derive(Default)]
pub struct Audit {
    rows: Vec<String>,
    benchmarks: usize,
    proofs: usize,
    /// Of those, the ones whose instructions are equal to the last digit.
    exact: usize,
    /// The largest change in the instructions of any of them.
    largest: f64,
    wrong: Vec<String>,
    /// After the builds: with proofs, and without.
    seconds: [f64; 2],
}

fn seconds_without(report: &Value, stages: &[&str]) -> f64 {
    let all = report["seconds"].as_object().unwrap().iter();
    all.filter(|it| !stages.contains(&it.0.as_str())).map(|it| it.1.as_f64().unwrap()).sum()
}

impl Audit {
    pub fn add(&mut self, repo: &Repo, commit: &str, arguments: &[&str], report: &Value) {
        let mut command = repo.command(binary());
        // Neither check may gain by the other's counts.
        command.env("PERFGATE_CACHE_DIR", repo.outside("other cache"));
        command
            .args(["check", "--baseline", "main", "--measure-all", "--json", "-"])
            .args(arguments);
        let measured: Value = serde_json::from_slice(&command.output().unwrap().stdout).unwrap();
        let all = |report: &Value| report["benchmarks"].as_array().unwrap().clone();
        let (own, others) = (all(report), all(&measured));
        let proved = Vec::from_iter(
            own.iter().filter(|it| it["measured"] == false && it["status"] == "unchanged"),
        );
        for name in proved.iter().map(|it| &it["name"]) {
            let count =
                &others.iter().find(|it| it["name"] == *name).unwrap()["metrics"]["instructions"];
            self.exact += usize::from(count["base"] == count["head"]);
            self.largest = self.largest.max(count["change"].as_f64().unwrap().abs());
            self.wrong.extend(
                (count["status"] != "unchanged").then(|| format!("{commit} {name} {count}")),
            );
        }
        // Scouting is left out of the second, since it is no part of measuring.
        let seconds = [
            seconds_without(report, &["start", "checkout", "build"]),
            seconds_without(&measured, &["start", "checkout", "build", "scout"]),
        ];
        let verdicts = [report, &measured].map(|it| it["verdict"].as_str().unwrap());
        self.rows.push(format!(
            "| {commit} | {} of {} | {:.1} | {:.1} | {} | {} |",
            proved.len(),
            own.len(),
            seconds[0],
            seconds[1],
            verdicts[0],
            verdicts[1]
        ));
        (self.benchmarks, self.proofs) = (self.benchmarks + own.len(), self.proofs + proved.len());
        self.seconds = [0, 1].map(|it| self.seconds[it] + seconds[it]);
    }

    pub fn finish(self) {
        println!(
            "\n| Commit | Proved | Seconds after the builds | With `--measure-all` | Verdict | With `--measure-all` |"
        );
        println!("| --- | --: | --: | --: | --- | --- |\n{}", self.rows.join("\n"));
        let Self { benchmarks, proofs, exact, largest, seconds: [own, all], .. } = self;
        println!(
            "\n{proofs} of {benchmarks} proved, in {own:.0} s against {all:.0} s, which is {:.2}.",
            own / all
        );
        println!(
            "{exact} of those have equal counts, and the largest change is {:.4}%.",
            100.0 * largest
        );
        assert!(self.wrong.is_empty(), "wrong proofs:\n{}", self.wrong.join("\n"));
    }
}
