//! `go test -bench`, with a driver that is compiled into Go's `testing` package.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{overlay, sources};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::lang::driver::Driver;
use crate::lang::file_kinds::Read;
use crate::lang::{Build, Harness, Protocol, ProtocolFacts, Target};
use crate::model::{CountedLengths, HarnessFacts};
use crate::sys::process::Process;
use crate::sys::{files, version};

/// The minor version from which the overlay fits.
pub const OLDEST: u32 = 19;

pub struct Go;

impl Harness for Go {
    fn facts(&self) -> HarnessFacts {
        HarnessFacts {
            name: "go",
            aliases: &["go test"],
            marker: Some("go.mod"),
            signs: &[("*_test.go", &[sources::DEFINITION])],
            builds_itself: true,
            ..HarnessFacts::default()
        }
    }

    fn is_source(&self, path: &Path, _: Read<'_>) -> bool {
        path.to_string_lossy().ends_with("_test.go")
    }

    fn targets(&self, build: &Build<'_>) -> Result<Vec<Target>> {
        let toolchain = Toolchain::find(build)?;
        let mut packages = toolchain.packages()?;
        let left_out = left_out(build, &packages)?;
        packages.retain(|package| !package.benchmarks().is_empty());
        if packages.is_empty() && build.is_own_suite {
            return Err(Diagnostic::new("a `go` suite has no package with a benchmark").help(
                "correct its `folder` and `targets`; build tags go in `build_env`, as `GOFLAGS`",
            ));
        }
        let mut targets = Vec::new();
        for package in packages {
            let target = toolchain.describe(&package);
            if (build.is_wanted)(&target.name) {
                let obstacle = toolchain.compile(&package, &target).err();
                toolchain.go().deadline.check()?;
                targets.push(Target { obstacle, ..target });
            }
        }
        match targets.iter().map(|it| it.obstacle.clone()).collect::<Option<Vec<_>>>() {
            Some(mut all) if !all.is_empty() => Err(all.remove(0)),
            _ => Ok([targets, left_out].concat()),
        }
    }

    fn protocol(&self) -> &'static dyn Protocol {
        const IN_GO: Driver = Driver(ProtocolFacts {
            counted: Some(CountedLengths { batch_ns: 1 << 20, warm_up_ns: 0 }),
            timed_name: None,
            own_allocations: Some("allocations.json"),
            ..Driver::IN_C.0
        });
        &IN_GO
    }
}

/// The files whose benchmarks a build tag keeps out of every package.
fn left_out(build: &Build<'_>, packages: &[Package]) -> Result<Vec<Target>> {
    let module = build.folder();
    let built: BTreeMap<_, _> = packages.iter().map(|it| (&*it.dir, it.benchmarks())).collect();
    let is_left_out = |file: &PathBuf| {
        let file = module.join(file);
        let found = sources::benchmarks(&file);
        match file.parent().and_then(|folder| built.get(folder)) {
            Some(built) => !found.is_subset(built),
            None => build.suite.targets.is_empty() && !found.is_empty(),
        }
    };
    let obstacle = Diagnostic::new("its build constraint does not hold").help(
        "put its tag in `build_env`, as `GOFLAGS = \"-tags=NAME\"`, or skip it with an `[[override]]`",
    );
    let target = |file: PathBuf| Target {
        obstacle: Some(obstacle.clone()),
        ..build.target(&file.to_string_lossy(), &["go", "test", "-bench=."])
    };
    let targets = sources::test_files(&module)?.into_iter().filter(is_left_out).map(target);
    Ok(targets.filter(|it| (build.is_wanted)(&it.name)).collect())
}

struct Toolchain<'a> {
    build: &'a Build<'a>,
    root: PathBuf,
    /// For `go test`.
    flags: Vec<String>,
    is_steadied: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Package {
    dir: PathBuf,
    import_path: String,
    test_go_files: Vec<PathBuf>,
    x_test_go_files: Vec<PathBuf>,
}

impl Package {
    fn benchmarks(&self) -> BTreeSet<String> {
        let files = self.test_go_files.iter().chain(&self.x_test_go_files);
        files.flat_map(|file| sources::benchmarks(&self.dir.join(file))).collect()
    }
}

impl<'a> Toolchain<'a> {
    /// Asked inside the module, whose `go.mod` may name another version.
    fn find(build: &'a Build<'a>) -> Result<Self> {
        let told = (build.process)("go").args(["env", "GOVERSION", "GOROOT"]).read();
        let told = told.map_err(|problem| problem.or_help("install Go"))?;
        let (version, real) = told.split_once('\n').unwrap_or_default();
        let at_least = |minor| version::ensure("Go", &version.replace("go", " "), (1, minor));
        at_least(OLDEST)
            .map_err(|it| it.help("use a newer one, or measure a command in a `[[bench]]`"))?;
        // Go refuses an overlay on its module cache, which is where it keeps a toolchain that it fetched.
        let home = build.home.join(format!("go-{}", &files::digest(&told)[..8]));
        let root = home.join("root");
        files::create_folder(&home)?;
        files::symlink(Path::new(real), &root)?;
        let toolchain = Self { build, root, flags: Vec::new(), is_steadied: false };
        let steadied = match overlay::steadied(&toolchain.root, at_least(22).is_ok(), &home) {
            Ok(overlay) => toolchain.compiles_with(&overlay)?.then_some(overlay),
            Err(problem) if problem.ends_run() => return Err(problem),
            Err(_) => None,
        };
        let is_steadied = steadied.is_some();
        let overlay = steadied.map_or_else(|| overlay::untouched(&toolchain.root, &home), Ok)?;
        // An edit to one function then moves no other within its cache line.
        let alignment = at_least(25).ok().map(|()| "-funcalign=64".to_owned());
        let layout = at_least(23).ok().and(build.layout).map(|it| format!("-randlayout={it}"));
        let linking = alignment.into_iter().chain(layout).reduce(|one, other| one + " " + &other);
        let mut flags = vec![format!("-overlay={}", overlay.display())];
        flags.extend(["-vet=off", "-buildvcs=false"].map(String::from));
        flags.extend(linking.map(|it| format!("-ldflags={it}")));
        Ok(Self { flags, is_steadied, ..toolchain })
    }

    /// Go keeps what this compiles, so the packages' own builds take that much less.
    fn compiles_with(&self, overlay: &Path) -> Result<bool> {
        let flag = format!("-overlay={}", overlay.display());
        Ok(self.go().args(["build", &flag, "runtime"]).run()?.succeeded())
    }

    fn go(&self) -> Process {
        let go = (self.build.process)(&self.root.join("bin/go").to_string_lossy());
        go.var("GOROOT", &self.root).var("GOTOOLCHAIN", "local")
    }

    fn packages(&self) -> Result<Vec<Package>> {
        let given = &self.build.suite.targets;
        let patterns = given.iter().map(String::as_str).chain(given.is_empty().then_some("./..."));
        let list = ["list", "-json=Dir,ImportPath,TestGoFiles,XTestGoFiles", "--"];
        let json = self.go().args(list).args(patterns).read_bytes().map_err(|problem| {
            problem
                .during("cannot list the Go packages")
                .or_help("check that `go list ./...` works there")
        })?;
        let all = serde_json::Deserializer::from_slice(&json).into_iter();
        all.collect::<std::result::Result<_, _>>().context("cannot read `go list`")
    }

    fn describe(&self, package: &Package) -> Target {
        let inner = package.dir.strip_prefix(self.build.folder());
        let inner = inner.map_or(package.import_path.as_str().into(), Path::to_string_lossy);
        let program = self.build.products().join(&package.import_path).join("benchmarks.test");
        let flags = ["-test.run=^$", "-test.bench=.", "-test.benchtime=1x"].map(String::from);
        let command =
            [&[program.display().to_string()], &flags[..], &self.build.suite.args].concat();
        let by_hand = ["go", "test", "-run=^$", "-bench=.", &format!("./{inner}")];
        let cwd = self.build.suite.folder().join(&*inner);
        let untouched = (!self.is_steadied).then(|| (overlay::AS_UNTOUCHED.into(), "1".into()));
        let env_of_both = untouched.into_iter().collect();
        Target { command, cwd, env_of_both, ..self.build.target(&inner, &by_hand) }
    }

    fn compile(&self, package: &Package, target: &Target) -> Result<()> {
        let test = ["test", "-c", "-o", &target.command[0]];
        let go = self.go().args(test).args(&self.flags).args([&package.import_path]);
        let finished = Process { merge_output: true, ..go }.run()?;
        if finished.succeeded() {
            return Ok(());
        }
        let help = format!("check that `{}` works; if it does, update perfgate", target.by_hand);
        Err(finished.failure("go test -c").help(help))
    }
}
