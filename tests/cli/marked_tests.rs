//! pytest-codspeed's other ways to write a benchmark.

use crate::support::{Repo, require, tools};

const TESTS: &str = "import pytest, unittest
from jobs import *
@pytest.fixture
def queue():
    prepare()
    yield [1] * 5
    prepare()
@pytest.mark.benchmark
def test_drains(queue):
    while queue: queue.pop(), work()
@pytest.mark.benchmark
def test_only_once(queue):
    assert queue.pop() and len(queue) == 4 and work()
@pytest.mark.benchmark
def test_steady(queue): sum(range(9000))
@pytest.mark.benchmark
def test_declines(): pytest.skip()
def test_fixture(codspeed_benchmark, queue): codspeed_benchmark(work)
def test_ordinary(): assert False
@pytest.mark.benchmark
class TestOld(unittest.TestCase):
    def test_case(self): self.assertTrue(work())
";

#[test]
#[ignore = "needs pytest-codspeed"]
fn a_marked_test_is_measured_whole_without_its_fixtures() {
    let python = tools().join("codspeed/bin");
    require(
        "pytest-codspeed",
        &format!("'{}/python3' -c 'import pytest_codspeed'", python.display()),
    );
    let code = "def work(): return sum(range(20000))\ndef prepare(): return sum(range(50000))\n";
    let mut repo =
        Repo::with(&[("jobs.py", code), ("test_jobs.py", TESTS), ("requirements.txt", "")]);
    repo.set("PATH", format!("{}:/usr/bin:/bin", python.display()));
    repo.run(&["init"]).exits(0);
    repo.edit("jobs.py", "20000", "40000");
    repo.edit("jobs.py", "50000", "90000");
    let outcome = repo.check(&["--threshold", "cycles=off"]);
    outcome
        .exits(1)
        .has("test_steady", "unchanged")
        .says(&["test_declines"])
        .omits("test_ordinary");
    assert_eq!(outcome.bench("test_case")["metrics"]["time"]["functions"][0]["name"], "work");
    for name in ["test_drains", "test_only_once", "test_fixture", "test_case"] {
        let change =
            &outcome.has(name, "regressed").bench(name)["metrics"]["instructions"]["change"];
        assert!((0.6..1.1).contains(&change.as_f64().unwrap()), "{name}: {change}");
    }
    repo.edit("jobs.py", "sum(range(40000))", "0");
    repo.check(&["test_only_once", "test_case"])
        .exits(2)
        .has("test_only_once", "failed")
        .has("test_case", "failed");
}

#[test]
#[ignore = "needs pytest-codspeed"]
fn listing_runs_only_a_test_that_may_skip_itself() {
    let mut repo = Repo::with(&[("perfgate.toml", "[[suite]]\nharness = 'pytest'")]);
    let tests = format!(
        "import pytest\npytestmark = pytest.mark.benchmark\n\
         def test_slow(): open({:?}, 'w')\ndef test_declines(): pytest.skip()\n",
        repo.outside("ran")
    );
    repo.write("test_jobs.py", &tests);
    repo.set("PATH", format!("{}:/usr/bin:/bin", tools().join("codspeed/bin").display()));
    assert_eq!(repo.run(&["check", "--list"]).exits(0).stdout, "pytest/test_jobs.py/test_slow\n");
    assert!(!repo.outside("ran").exists());
}
