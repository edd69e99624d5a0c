//! Reports written out as JSON, for tests that need no measuring.

use serde_json::{Value, json};

pub const BASE: &str = "1111111111111111111111111111111111111111";
pub const HEAD: &str = "2222222222222222222222222222222222222222";
pub const OTHER: &str = "3333333333333333333333333333333333333333";

/// Regressed, if `percent` is over the limit of 2.
pub fn bench(name: &str, percent: u32) -> Value {
    let status = if percent > 2 { "regressed" } else { "unchanged" };
    let (base, delta) = (1_000_000, 10_000 * percent);
    json!({
        "name": name,
        "status": status,
        "reproduce": format!("perfgate check --baseline 1111111 {name}"),
        "metrics": { "instructions": {
            "base": base, "head": base + delta, "change": f64::from(percent) / 100.0,
            "status": status, "limit": 0.02, "runs": 1, "instrument": "callgrind",
            "functions": [{ "name": "scan", "base": 1000, "head": 1000 + delta, "delta": delta }],
        }},
        "explanation": {
            "function": "scan",
            "line": { "file": "src/scan.c", "line": 7, "text": "n++;", "changed": true, "on_path": true },
        },
    })
}

/// Its verdict is left wrong on purpose: readers must work it out from the statuses.
pub fn report(benchmarks: impl IntoIterator<Item = Value>) -> Value {
    json!({
        "schema": 1,
        "verdict": "error",
        "started": "2020-01-01T12:00:00Z",
        "base": { "name": "main", "commit": BASE },
        "head": { "commit": HEAD },
        "benchmarks": Value::from_iter(benchmarks),
    })
}

pub fn failing() -> Value {
    report([bench("parse", 12), bench("print", 0)])
}

pub fn passing() -> Value {
    report([bench("parse", 0), bench("print", 0)])
}

pub fn with(mut report: Value, field: &str, value: Value) -> Value {
    report[field] = value;
    report
}
