//! Has Go compile its standard library with perfgate's driver in it. No installed file changes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::diagnostic::{Context, Diagnostic, Result};
use crate::sys::files;

const BENCHMARK: &str = "testing/benchmark.go";

/// In a replacement, `@` is the text that was found.
const EDITS: [(&str, &str, &str); 8] = [
    (BENCHMARK, "B) StartTimer() {", "B) ownStartTimer() {"),
    (BENCHMARK, "B) StopTimer() {", "B) ownStopTimer() {"),
    (BENCHMARK, "B) ResetTimer() {", "B) ownResetTimer() {"),
    (BENCHMARK, "B) run1() bool {", "B) ownRun1() bool {"),
    (BENCHMARK, "\truntime.GC()", "\tb.perfgatePrepare()"),
    ("runtime/os_linux.go", "(*[16]byte)(unsafe.Pointer(val))[:]", "perfgateSeeded(@)"),
    ("runtime/mheap.go", "span.needzero = 0", "span.needzero = perfgateNeedsZero"),
    ("runtime/proc.go", "usleep(delay)", "usleep(delay + perfgateMonitorWait)"),
];

/// The file that goes to `-overlay`, which is written under `home` with all that it names.
pub fn write(root: &Path, has_chacha: bool, home: &Path) -> Result<PathBuf> {
    let restart = match has_chacha {
        true => "thread.chacha8.Init64([4]uint64{seed}); thread.cheaprand = seed",
        false => "thread.fastrand = seed | 1",
    };
    let runtime = include_str!("runtime.go");
    let runtime =
        format!("{runtime}\nfunc perfgateRestart(thread *m, seed uint64) {{ {restart} }}\n");
    let mut texts = BTreeMap::from([
        ("runtime/perfgate.go", runtime),
        ("testing/perfgate.go", include_str!("testing.go").into()),
        ("testing/perfgate_amd64.s", include_str!("request_amd64.s").into()),
        ("testing/perfgate_arm64.s", include_str!("request_arm64.s").into()),
    ]);
    let source = root.join("src");
    for (name, find, replace) in EDITS {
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
