//! Makes a copy of a harness's crate that calls the driver. Benchmarks compile against it unchanged.
//!
//! From outside, a harness can neither be made to warm up nor to leave out per-iteration set-up.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use cargo_metadata::semver::Version;
use cargo_metadata::{Edition, Package};

use super::recipe::{Edit, Recipe, SHIM, SHIM_MODULE, needed, optional};
use super::{gungraun, metadata};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::sys::files;

const CRITERION_RUN: &[Edit] = &[needed(
    "let mut func = Function::new(f);",
    "@ if do_run && SHIM::drive(id.id(), &mut |count| { func.bench(&self.criterion.measurement, &[count], input); }) { self.any_matched = false; return; }",
)];

/// In criterion 0.3, the older ways to define a benchmark all lead here.
const CRITERION_0_3_RUN: &[Edit] = &[
    needed(
        "parameter: &T,\n    throughput: Option<Throughput>,\n) {",
        "@ if SHIM::drive(id.id(), &mut |count| { routine.bench(&criterion.measurement, &[count], parameter); }) { return; }",
    ),
    // The driver leaves criterion no results, so it must skip its summary of the group.
    needed("all_ids.len() > 1", "all_ids.len() > 1 << 30"),
];

const CRITERION_TIMER: &[Edit] = &[
    needed("= self.measurement.start();", "= SHIM::start(self.measurement.start());"),
    needed("= self.measurement.end(start);", "= { SHIM::stop(); self.measurement.end(start) };"),
    optional("= b.measurement.start();", "= SHIM::start(b.measurement.start());"),
    optional("= b.measurement.end(start);", "= { SHIM::stop(); b.measurement.end(start) };"),
    optional(
        "= routine(self.iters);",
        "= SHIM::stop_after(routine(SHIM::start(self.iters))); SHIM::own_time(&self.value, self.measurement.to_f64(&self.value));",
    ),
    optional(
        "= routine(b.iters).await;",
        "= SHIM::stop_after(routine(SHIM::start(b.iters)).await); SHIM::own_time(&b.value, b.measurement.to_f64(&b.value));",
    ),
    optional("R: FnMut() -> O,\n    {", "@ SHIM::returns::<O>();"),
    optional("R: FnMut(I) -> O,\n    {", "@ SHIM::returns::<O>();"),
    optional("R: FnMut(&mut I) -> O,\n    {", "@ SHIM::returns::<O>();"),
];

const DIVAN: &[Edit] = &[
    needed(
        "with_bencher(Bencher::new(&mut bench_context));",
        "if SHIM::drive(&SHIM::path(), &mut |_| with_bencher(Bencher::new(&mut bench_context))) { continue; } @",
    ),
    needed("pub fn start_parent(&mut self, name: &str, is_last: bool) {", "@ SHIM::enter(name);"),
    needed("pub fn finish_parent(&mut self) {", "@ SHIM::leave();"),
    needed("pub fn start_leaf(&mut self, name: &str, is_last: bool) {", "@ SHIM::reach(name);"),
    needed(
        "= self.initial_mode();",
        "= if SHIM::iterations().is_some() { BenchMode::Test } else { self.initial_mode() };",
    ),
    needed(
        "= current_mode.sample_size();",
        "= SHIM::iterations().map_or(current_mode.sample_size(), |count| count as u32);",
    ),
    needed(
        "= UntaggedTimestamp::start(timer_kind);",
        "= SHIM::start(UntaggedTimestamp::start(timer_kind));",
    ),
    needed(
        "= UntaggedTimestamp::end(timer_kind);",
        "= { SHIM::stop(); UntaggedTimestamp::end(timer_kind) };",
    ),
    optional(
        "BenchContext::new(shared_context, options, thread_count);",
        "@ SHIM::fix_calls(options.sample_count, options.sample_size);",
    ),
    optional("+ Sync,\n    ) {\n        self.did_run = true;", "@ SHIM::returns::<O>();"),
    // It would measure its own overhead in every run.
    optional(
        "if cfg!(miri) {\n            return &TimedOverhead::ZERO;",
        "if cfg!(miri) || SHIM::iterations().is_some() {\n            return &TimedOverhead::ZERO;",
    ),
];

const BENCHER: &[Edit] = &[
    needed(
        "let bs = ::bench::benchmark(|harness| benchfn(harness));",
        "if SHIM::drive(&desc.name, &mut |count| ::bench::run_once(|harness| harness.bench_n(count, |harness| benchfn(harness)))) { return (desc, TrIgnored, Vec::new()); } @",
    ),
    needed("let start = Instant::now();", "let start = SHIM::start(Instant::now());"),
    needed("self.dur = start.elapsed();", "SHIM::stop(); @"),
    optional("where F: FnMut() -> T\n    {", "@ SHIM::returns::<T>();"),
];

fn recipe(package: &Package) -> Option<Recipe> {
    let lists: &[&[Edit]] = match package.name.as_str() {
        "criterion" if package.version < Version::new(0, 4, 0) => {
            &[CRITERION_0_3_RUN, CRITERION_TIMER]
        }
        "criterion" | "codspeed-criterion-compat-walltime" => &[CRITERION_RUN, CRITERION_TIMER],
        "divan" | "codspeed-divan-compat-walltime" => &[DIVAN],
        "bencher" => &[BENCHER],
        name if gungraun::NAMES.contains(&name) => {
            return Some(gungraun::recipe(package, metadata::folder(package)));
        }
        _ => return None,
    };
    let edits = lists.iter().copied().flatten().collect();
    Some(Recipe { edits, modules: vec![(SHIM_MODULE.0, SHIM.into())], declaration: "mod" })
}

/// For each harness among a package's `dependencies`: the copies that it needs, or why it cannot be driven.
pub fn copies(dependencies: &[&Package], home: &Path) -> Vec<Result<Vec<PathBuf>>> {
    let of_harness = |&harness: &&Package| {
        let others =
            dependencies.iter().filter_map(|&it| Some((it, gungraun::companion(harness, it)?)));
        let all = [(harness, recipe(harness)?)].into_iter().chain(others);
        Some(all.map(|(package, recipe)| patched(package, recipe, home)).collect())
    };
    dependencies.iter().filter_map(of_harness).collect()
}

/// The folder of the patched copy, which is made under `home` unless it is there.
fn patched(package: &Package, recipe: Recipe, home: &Path) -> Result<PathBuf> {
    let Recipe { edits, modules, declaration } = recipe;
    let unknown = |cause: &str| {
        Diagnostic::new(format!("{} {} cannot be driven: {cause}", package.name, package.version))
            .help("use a release of criterion from 0.3, of divan from 0.1.15, of bencher 0.1, of iai-callgrind from 0.13, or of gungraun")
    };
    let source = metadata::folder(package);
    let root = package
        .targets
        .iter()
        .find(|unit| unit.is_lib() || unit.is_proc_macro())
        .and_then(|library| library.src_path.as_std_path().strip_prefix(source).ok())
        .ok_or_else(|| unknown("it has no library"))?;
    if package.source.is_none() {
        return Err(unknown("it is a local copy, which may differ between the sides"));
    }
    let texts = edits.iter().flat_map(|edit| [edit.find, edit.replace]);
    let added = modules.iter().map(|(_, text)| text.as_str());
    let recipe: String = texts.chain(added).chain([&*package.id.repr]).collect();
    let copy =
        home.join(format!("{}-{}-{}", package.name, package.version, &files::digest(recipe)[..8]));
    if copy.exists() {
        return Ok(copy);
    }
    let draft = home.join("draft");
    files::empty_folder(&draft)?;
    let mut unmet: Vec<&str> =
        edits.iter().filter(|edit| edit.is_needed).map(|edit| edit.find).collect();
    // Nested manifests would be taken for overrides too.
    let is_wanted =
        |path: &Path| !path.ends_with(".git") && !source.join(path).join("Cargo.toml").exists();
    for (path, _) in
        files::walk(source, is_wanted)?.into_iter().filter(|(_, metadata)| metadata.is_file())
    {
        let mut bytes = std::fs::read(source.join(&path)).cannot("read", &source.join(&path))?;
        if path.extension().is_some_and(|extension| extension == "rs") {
            let mut text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
            for edit in &edits {
                unmet.retain(|find| *find != edit.find || !text.contains(find));
                text = text.replace(
                    edit.find,
                    &edit.replace.replace('@', edit.find).replace("SHIM", "crate::perfgate_shim"),
                );
            }
            if path == root {
                // A local crate's warnings are not silenced as a registry's are.
                text = format!("#![allow(warnings)] {text}\n");
                text.extend(modules.iter().map(|(name, _)| format!("{declaration} {name};\n")));
            }
            bytes = text.into_bytes();
        }
        write_dated(&draft.join(path), bytes)?;
    }
    if !unmet.is_empty() {
        return Err(unknown("its source is not as expected"));
    }
    for (name, text) in modules {
        let is_older = package.edition < Edition::E2024;
        let text = if is_older { text.replace("unsafe extern", "extern") } else { text };
        write_dated(&draft.join(root).with_file_name(format!("{name}.rs")), text.into_bytes())?;
    }
    files::rename(&draft, &copy)?;
    Ok(copy)
}

/// With one date on every machine, so that Cargo takes a kept build of it for fresh.
pub fn write_dated(path: &Path, bytes: Vec<u8>) -> Result<()> {
    files::write(path, bytes)?;
    files::set_modified(path, SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000))
}
