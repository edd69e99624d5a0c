//! Has Go compile its standard library with perfgate's driver in it. No installed file changes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::diagnostic::{Context, Diagnostic, Result};
use crate::sys::files;

/// The variable that has a steadied runtime behave as an untouched one.
pub const AS_UNTOUCHED: &str = "PERFGATE_GO_UNTOUCHED";
const BENCHMARK: &str = "testing/benchmark.go";

/// A file, a text in it and its replacement, in which `@` is the text that was found.
type Edit = (&'static str, &'static str, &'static str);

const DRIVING: [Edit; 5] = [
    (BENCHMARK, "B) StartTimer() {", "B) ownStartTimer() {"),
    (BENCHMARK, "B) StopTimer() {", "B) ownStopTimer() {"),
    (BENCHMARK, "B) ResetTimer() {", "B) ownResetTimer() {"),
    (BENCHMARK, "B) run1() bool {", "B) ownRun1() bool {"),
    (BENCHMARK, "\truntime.GC()", "\tb.perfgatePrepare()"),
];

const STEADYING: [Edit; 3] = [
    ("runtime/os_linux.go", "(*[16]byte)(unsafe.Pointer(val))[:]", "perfgateSeeded(@)"),
    ("runtime/mheap.go", "span.needzero = 0", "span.needzero = perfgateNeedsZero"),
    ("runtime/proc.go", "usleep(delay)", "usleep(delay + perfgateMonitorWait)"),
];

/// The driver, and a runtime whose randomness is seeded and whose clock is kept out of counts.
pub fn steadied(root: &Path, has_chacha: bool, home: &Path) -> Result<PathBuf> {
    // What a thread keeps for its generators changes between versions, so Go's own code fills it in.
    let restart = match has_chacha {
        true => {
            "lock(&globalRand.lock); globalRand.state.Init64([4]uint64{seed}); unlock(&globalRand.lock); mrandinit(thread)"
        }
        false => "thread.fastrand = seed | 1",
    };
    let runtime = include_str!("runtime.go");
    let runtime =
        format!("{runtime}\nfunc perfgateRestart(thread *m, seed uint64) {{ {restart} }}\n");
    write(root, runtime, &STEADYING, home)
}

/// The driver alone, which needs nothing of the runtime's insides. Counts then vary more, and take more draws.
pub fn untouched(root: &Path, home: &Path) -> Result<PathBuf> {
    write(root, include_str!("runtime_untouched.go").into(), &[], &home.join("untouched"))
}

/// The file that goes to `-overlay`, which is written under `home` with all that it names.
fn write(root: &Path, runtime: String, runtime_edits: &[Edit], home: &Path) -> Result<PathBuf> {
    let mut texts = BTreeMap::from([
        ("runtime/perfgate.go", runtime),
        ("testing/perfgate.go", include_str!("testing.go").into()),
        ("testing/perfgate_amd64.s", include_str!("request_amd64.s").into()),
        ("testing/perfgate_arm64.s", include_str!("request_arm64.s").into()),
    ]);
    let source = root.join("src");
    for &(name, find, replace) in DRIVING.iter().chain(runtime_edits) {
        let read = || std::fs::read_to_string(source.join(name)).cannot("read", &source.join(name));
        let text = texts.remove(name).map_or_else(read, Ok)?;
        if !text.contains(find) {
            return Err(Diagnostic::new(format!("this Go's `{name}` is not as perfgate expects"))
                .help(
                    "update perfgate or use an earlier Go, or measure a command in a `[[bench]]`",
                ));
        }
        texts.insert(name, text.replace(find, &replace.replace('@', find)));
    }
    let mut replaced = BTreeMap::new();
    for (name, text) in texts {
        files::write_if_changed(&home.join(name), &text)?;
        replaced.insert(source.join(name), home.join(name));
    }
    let overlay = home.join("overlay.json");
    files::write_if_changed(&overlay, &serde_json::json!({ "Replace": replaced }).to_string())?;
    Ok(overlay)
}
