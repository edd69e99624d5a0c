//! Real repositories, and the real binary to run in them.
#![allow(dead_code, reason = "each test target uses a different part")]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

pub const MAIN_C: &str = r#"#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
__attribute__((noinline)) unsigned scramble(unsigned x, int rounds) {
  for (int i = 0; i < rounds; i++) x = x * 17 + (x >> 5) + i;
  return x;
}
__attribute__((noinline)) unsigned fold(unsigned x, int rounds) {
  for (int i = 0; i < rounds; i++) x = x * 41 + (x >> 3) + i;
  return x;
}
int main(int argc, char **argv) {
  unsigned x = scramble(argc, 300000);
  x = fold(x, 100000);
  printf("%u\n", x);
}
"#;

pub const CONFIG: &str = "build = \"cc -O2 -g -pthread main.c -o app\"\n\n[[bench]]\nname = \"work\"\ncommand = [\"./app\"]\n";

/// A script that gives the current folder to another user, as a container job finds it.
pub const GIVE_AWAY: &str =
    "chmod -R a+rwX . && $([ $(id -u) = 0 ] || echo sudo -n) chown -R 65534 . && ! git status";

pub fn project_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Where `.ci/install-test-tools` puts things.
pub fn tools() -> PathBuf {
    std::env::var_os("PERFGATE_TEST_TOOLS")
        .map_or("/var/tmp/perfgate-test-tools".into(), PathBuf::from)
}

/// `PERFGATE_BINARY` tries another build.
pub fn binary() -> PathBuf {
    std::env::var_os("PERFGATE_BINARY").map_or(env!("CARGO_BIN_EXE_perfgate").into(), PathBuf::from)
}

pub fn succeeds(probe: &str) -> bool {
    Command::new("sh").args(["-c", probe]).output().is_ok_and(|output| output.status.success())
}

/// Fails the test if `what` is missing. One that needs more than the README lists is also `#[ignore]`d.
#[track_caller]
pub fn require(what: &str, probe: &str) {
    assert!(succeeds(probe), "this test needs {what}; .ci/install-test-tools installs the tools");
}

#[track_caller]
pub fn require_sampling() {
    let probe = "cd /tmp && perf record -q -N -e cpu-clock -o - true >/dev/null";
    require("perf, with permission to sample", probe);
}

/// Those of a report's that took a tenth of a second.
pub fn stages(report: &Value) -> String {
    let all = report["seconds"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(stage, it)| (stage, it.as_f64().unwrap()));
    Vec::from_iter(
        all.filter(|it| it.1 >= 0.1).map(|(stage, seconds)| format!("{stage} {seconds:.1}")),
    )
    .join(", ")
}

pub struct Repo {
    pub home: tempfile::TempDir,
    /// Where commands run.
    pub folder: PathBuf,
    pub env: Vec<(String, String)>,
}

pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    pub report: Value,
}

impl Repo {
    pub fn empty() -> Self {
        let home = tempfile::tempdir().unwrap();
        let folder = home.path().join("my repo");
        fs::create_dir(&folder).unwrap();
        let settings = "[user]\nname = test\nemail = test@example.invalid\n[protocol \"file\"]\nallow = always\n[init]\ndefaultBranch = main\n[uploadpack]\nallowFilter = true\n";
        fs::write(home.path().join("gitconfig"), settings).unwrap();
        let repo = Self { home, folder, env: Vec::new() };
        repo.sh("git init -q");
        repo
    }

    /// `files` on `main`, and `topic` checked out.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let repo = Self::empty();
        files.iter().for_each(|(path, text)| repo.write(path, text));
        repo.branch_off();
        repo
    }

    /// The small C program. `top` goes before its config and `bench` into its benchmark.
    pub fn c(top: &str, bench: &str) -> Self {
        Self::program(MAIN_C, top, bench)
    }

    pub fn program(source: &str, top: &str, bench: &str) -> Self {
        Self::with(&[
            ("main.c", source),
            (".gitignore", "app\ndata\n"),
            ("perfgate.toml", &format!("{top}\n{CONFIG}{bench}\n")),
        ])
    }

    pub fn example(name: &str) -> Self {
        let repo = Self::empty();
        repo.sh(&format!("cp -R '{}/examples/{name}/.' .", project_root().display()));
        repo.branch_off();
        repo
    }

    pub fn branch_off(&self) {
        self.commit("base");
        self.sh("git checkout -qb topic");
    }

    pub fn outside(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<std::ffi::OsStr>) {
        self.env.push((name.into(), value.as_ref().to_str().unwrap().into()));
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.folder.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        if text.starts_with("#!") {
            fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        }
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.folder.join(path)).unwrap()
    }

    pub fn edit(&self, path: &str, from: &str, to: &str) {
        let text = self.read(path);
        assert!(text.contains(from), "{path} lacks {from:?}");
        self.write(path, &text.replace(from, to));
    }

    /// About 12% more instructions, all in `fold`.
    pub fn slow_down(&self) {
        self.edit("main.c", "100000", "150000");
    }

    /// A change to the binary that costs nothing.
    pub fn reword(&self) {
        self.edit("main.c", "%u\\n", "%u.");
    }

    pub fn commit(&self, message: &str) -> String {
        self.sh(&format!(
            "git add -A && git commit -q --allow-empty -m '{message}' && git rev-parse HEAD"
        ))
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).stdin(Stdio::null());
        // The tests may themselves be running in CI, whose job they must not take for their own.
        for (name, _) in std::env::vars().filter(|(name, _)| {
            ["GITHUB_", "GITLAB_", "CI_"].iter().any(|prefix| name.starts_with(prefix))
        }) {
            command.env_remove(name);
        }
        command
            .env_remove("COLUMNS")
            .env("PERFGATE_CACHE_DIR", self.outside("cache"))
            .env("GIT_CONFIG_GLOBAL", self.outside("gitconfig"))
            .envs(self.env.iter().cloned());
        command
    }

    pub fn sh(&self, script: &str) -> String {
        let output = self.command("sh").args(["-ec", script]).output().unwrap();
        assert!(
            output.status.success(),
            "`{script}` failed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    pub fn run(&self, args: &[&str]) -> Outcome {
        let output = self.command(binary()).args(args).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let stdout = text(&output.stdout);
        Outcome {
            code: output.status.code().unwrap_or(-1),
            report: serde_json::from_str(&stdout).unwrap_or_default(),
            stdout,
            stderr: text(&output.stderr),
        }
    }

    pub fn report_path(&self) -> String {
        self.outside("report.json").to_str().unwrap().to_owned()
    }

    /// `check --baseline main`, which must write its report and leave the checkout alone.
    pub fn check(&self, args: &[&str]) -> Outcome {
        let state = || {
            self.sh("git for-each-ref; git status --porcelain --ignored; git diff HEAD; git ls-files --stage; git stash list; git worktree list")
        };
        let (before, path) = (state(), self.report_path());
        fs::remove_file(&path).ok();
        let baseline: &[&str] =
            if args.contains(&"--baseline") { &[] } else { &["--baseline", "main"] };
        let mut outcome = self.run(&[&["check", "--json", &path], baseline, args].concat());
        assert_eq!(state(), before, "the checkout changed");
        outcome.report = serde_json::from_slice(
            &fs::read(&path).unwrap_or_else(|_| panic!("no report: {}", outcome.stderr)),
        )
        .unwrap();
        outcome
    }
}

impl Outcome {
    fn output(&self) -> String {
        format!("{}\n{}", self.stderr, self.stdout)
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, code, "{}", self.output());
        self
    }

    #[track_caller]
    pub fn says(&self, words: &[&str]) -> &Self {
        for word in words {
            assert!(self.output().contains(word), "{word:?} is missing from:\n{}", self.output());
        }
        self
    }

    #[track_caller]
    pub fn omits(&self, word: &str) -> &Self {
        assert!(
            !self.output().contains(word) && !self.report.to_string().contains(word),
            "{word:?} is in:\n{}",
            self.output()
        );
        self
    }

    #[track_caller]
    pub fn bench(&self, name: &str) -> &Value {
        let found = self.report["benchmarks"]
            .as_array()
            .unwrap()
            .iter()
            .find(|bench| bench["name"].as_str().unwrap().ends_with(name));
        found.unwrap_or_else(|| panic!("no benchmark {name}:\n{}", self.output()))
    }

    #[track_caller]
    pub fn has(&self, name: &str, status: &str) -> &Self {
        assert_eq!(self.bench(name)["status"], status, "{}", self.output());
        self
    }

    /// It passed without being measured, or else it was measured.
    #[track_caller]
    pub fn proves(&self, name: &str, is_proved: bool) -> &Self {
        let bench = self.bench(name);
        assert_eq!(
            bench["measured"] == false && bench["status"] == "unchanged",
            is_proved,
            "{name}:\n{}",
            self.output()
        );
        self
    }

    /// A metric of the worst benchmark.
    pub fn metric(&self, key: &str) -> &Value {
        &self.report["benchmarks"][0]["metrics"][key]
    }

    #[track_caller]
    pub fn blames(&self, metric: &str, function: &str) -> &Self {
        self.exits(1);
        assert_eq!(self.metric(metric)["status"], "regressed", "{}", self.output());
        let top = self.metric(metric)["functions"][0]["name"].as_str().unwrap_or_default();
        assert!(top.contains(function), "{top} is on top:\n{}", self.output());
        self
    }

    /// Both sides ran, with the same count to the instruction.
    #[track_caller]
    pub fn is_exact(&self) -> &Self {
        let count = self.exits(0).metric("instructions");
        assert!(
            count["base"].is_u64() && count["base"] == count["head"],
            "{count}\n{}",
            self.output()
        );
        self
    }

    #[track_caller]
    pub fn warns(&self, kind: &str) -> &Self {
        let lists = [&self.report["caveats"], &self.report["benchmarks"][0]["caveats"]];
        let found = lists
            .iter()
            .filter_map(|list| list.as_array())
            .flatten()
            .any(|caveat| caveat["kind"] == kind);
        assert!(found, "no {kind} caveat:\n{}", self.output());
        self
    }
}
