//! gungraun, which was iai-callgrind. Its benchmarks describe themselves to a runner that users
//! install. In the patched copy, `runner.rs` takes that runner's place.

use std::path::Path;

use cargo_metadata::Package;

use super::recipe::{Edit, Recipe, SHIM_MODULE, needed, optional};
use crate::sys::files;

pub const NAMES: [&str; 2] = ["gungraun", "iai-callgrind"];
/// The workspace's folder, from which a sandbox's fixtures are named.
pub const ROOT_VARIABLE: &str = "PERFGATE_WORKSPACE_ROOT";

const RUNNER: &str = include_str!("runner.rs");
const COMMANDS: &str = include_str!("commands.rs");
const BRACKET: &str = include_str!("bracket.rs");

/// What its releases have gained, and how its source shows that.
const ABILITIES: [(&str, &str, &str); 5] = [
    ("has_delay", "src/bin_bench.rs", "pub fn delay"),
    ("has_parallel_set_up", "src/bin_bench.rs", "pub fn setup_parallel"),
    ("has_iterators", "src/macros.rs", "iter_index"),
    ("has_library_sandbox", "src/lib_bench.rs", "pub fn sandbox"),
    ("has_modes", "src/macros.rs", "InternalBenchRunMode"),
];

macro_rules! to_runner {
    ($function:literal) => {
        concat!(
            "$crate::perfgate_runner::",
            $function,
            "((__run_setup, __run_teardown), ",
            "&[$((($group::__run_setup, $group::__run_teardown), $group::__perfgate)),+], "
        )
    };
}

const MAIN: &[Edit] = &[
    optional("$crate::bincode::serialize(", to_runner!("run")),
    optional("$crate::bincode::serde::encode_to_vec(", to_runner!("run_configured")),
    needed(
        "pub fn __run(",
        "pub fn __perfgate(_: $crate::perfgate_runner::Step, at: $crate::perfgate_runner::Place) { $crate::perfgate_runner::call_library(__run, at) } @",
    ),
    needed(
        "pub fn __run_bench_setup(",
        "pub fn __perfgate(step: $crate::perfgate_runner::Step, at: $crate::perfgate_runner::Place) { $crate::perfgate_runner::assist(step, __run_bench_setup, __run_bench_teardown, at) } @",
    ),
];

/// They would close the driver's region, or turn it inside out. So the whole function counts.
const OWN_REQUESTS: &[Edit] = &[
    optional("pub fn start_instrumentation() {", "@ return;"),
    optional("pub fn stop_instrumentation() {", "@ return;"),
    optional("pub fn toggle_collect() {", "@ return;"),
    optional("pub fn zero_stats() {", "@ return;"),
    optional("pub fn dump_stats() {", "@ return;"),
];

const MACROS: &[Edit] = &[needed(
    "let mut library_benchmark = parse2::<LibraryBenchmark>(args)?;",
    "@ let input = super::perfgate_bracket::around(input)?;",
)];

pub fn recipe(package: &Package, source: &Path) -> Recipe {
    let api = format!("{}_runner::api", package.name.replace('-', "_"));
    let fitted = |text: &str| {
        ABILITIES.iter().fold(text.replace("RUNNER_API", &api), |text, (ability, file, sign)| {
            let has_it = files::read_text(&source.join(file)).contains(sign);
            text.replace(ability, if has_it { "all()" } else { "any()" })
        })
    };
    let modules = [SHIM_MODULE, ("perfgate_runner", RUNNER), ("perfgate_commands", COMMANDS)];
    Recipe {
        edits: MAIN.iter().chain(OWN_REQUESTS).collect(),
        modules: modules.map(|(name, text)| (name, fitted(text))).into(),
        // A crate that only makes requests turns this feature off.
        declaration: "#[cfg(feature = \"benchmark\")] #[doc(hidden)] pub mod",
    }
}

/// For a crate that `harness` brings with it.
pub fn companion(harness: &Package, package: &Package) -> Option<Recipe> {
    NAMES.contains(&harness.name.as_str()).then_some(())?;
    let (edits, modules) = match package.name.strip_suffix("-macros") {
        Some(name) if name == harness.name.as_str() => (
            MACROS,
            vec![("perfgate_bracket", BRACKET.replace("HARNESS", &name.replace('-', "_")))],
        ),
        _ if package.name == "valgrind-requests" => (OWN_REQUESTS, Vec::new()),
        _ => return None,
    };
    Some(Recipe { edits: edits.iter().collect(), modules, declaration: "mod" })
}
