//! Compiles the preloaded libraries, which the binary carries inside itself.

use std::path::PathBuf;

const LIBRARIES: [(&str, &[&str]); 6] = [
    ("preload.so", &["src/instrument/preload.c", "src/lang/harness/driver.c"]),
    ("allocations.so", &["src/instrument/dhat/allocations.c"]),
    ("iterations.so", &["src/lang/cmake/iterations.c"]),
    ("clock.so", &["src/instrument/clock.c"]),
    ("sampler.so", &["src/instrument/scripts/sampler.c"]),
    ("addon.node", &["src/lang/node/javascript/addon.c"]),
];

fn main() {
    println!("cargo::rerun-if-changed=src/lang/harness/request.h");
    println!("cargo::rerun-if-changed=src/instrument/next.h");
    println!("cargo::rerun-if-changed=src/instrument/wrap.h");
    for (name, sources) in LIBRARIES {
        sources.iter().for_each(|source| println!("cargo::rerun-if-changed={source}"));
        if std::env::var("CARGO_CFG_TARGET_OS").as_deref() == Ok("linux") {
            compile(name, sources);
        }
    }
}

fn compile(name: &str, sources: &[&str]) {
    let output = PathBuf::from(std::env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR")).join(name);
    // Not the build's own flags: every perfgate must put the same code into a benchmark. With no
    // libc linked in, the library loads into programs built against any version of any libc.
    let compiler = cc::Build::new().get_compiler();
    let status = std::process::Command::new(compiler.path())
        .args([
            "-shared",
            "-fPIC",
            "-O2",
            "-nostdlib",
            "-fno-stack-protector",
            "-U_FORTIFY_SOURCE",
            "-Wall",
            "-Wextra",
        ])
        .args(architecture_flag())
        // Valgrind takes an object without a name for the program itself.
        .arg(format!("-Wl,-soname,perfgate-{name}"))
        .args(sources)
        .arg("-o")
        .arg(output)
        .status()
        .expect("a C compiler is needed to build perfgate");
    assert!(status.success(), "cannot compile {sources:?}");
}

/// On Arm, atomics would otherwise call into libgcc.
fn architecture_flag() -> Option<&'static str> {
    (std::env::var("CARGO_CFG_TARGET_ARCH").as_deref() == Ok("aarch64"))
        .then_some("-mno-outline-atomics")
}
