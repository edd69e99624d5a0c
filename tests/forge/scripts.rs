//! The scripts that prepare a runner, with stand-ins for the programs that they call.

use crate::support::{Repo, project_root};

/// A copy of the Action, on a machine that has the shell's own tools and these.
fn machine(programs: &[(&str, &str)]) -> Repo {
    let mut repo = Repo::empty();
    for (name, script) in programs {
        repo.write(&format!("../bin/{name}"), &format!("#!/bin/sh\n{script}\n"));
    }
    repo.sh(&format!(
        "cp -R '{0}/.ci' '{0}/Cargo.toml' . && mkdir -p src ../bin && touch Cargo.lock build.rs
        for name in sh cat cut dirname env find getconf id install mkdir realpath rm sed sha256sum sort tr uname xargs; do
            ln -s $(command -v $name) ../bin
        done",
        project_root().display()
    ));
    repo.set("PATH", repo.outside("bin"));
    repo
}

#[test]
fn a_broken_package_source_does_not_stop_an_install() {
    let apt = "[ $1 != update ] || exit 100; echo $* > asked";
    let repo = machine(&[("apt-get", apt), ("sudo", "exec \"$@\"")]);
    repo.sh(".ci/install-packages valgrind");
    assert!(repo.read("asked").ends_with(" valgrind\n"));
}

#[test]
fn rust_that_is_too_old_is_passed_over_or_named() {
    let mut repo = machine(&[("rustc", "echo rustc 1.70.0")]);
    let refusal = repo.sh("! .ci/compile ../build ../out 2>&1");
    assert!(refusal.contains("needs rustup, or Rust 1."), "{refusal}");

    repo.write("../newer/rustc", "#!/bin/sh\necho rustc 1.100.0\n");
    repo.write("../newer/cargo", "#!/bin/sh\necho \"with $RUSTC\"; exit 1\n");
    let (old, newer) = (repo.outside("bin"), repo.outside("newer"));
    repo.set("PATH", format!("{}:{}", old.display(), newer.display()));
    let told = repo.sh("! .ci/compile ../build ../out 2>&1");
    assert!(told.ends_with(&format!("with {}/rustc", newer.display())), "{told}");
}

#[test]
fn a_release_of_other_sources_is_not_downloaded() {
    let mut repo = machine(&[("curl", "echo > asked; exit 22")]);
    repo.set("RUNNER_TEMP", repo.outside("temp"));
    repo.set("GITHUB_OUTPUT", repo.outside("output"));
    repo.sh("printf 'sources %s\\nperfgate-%s-linux.tar.gz 0\\n' $(.ci/sources-digest) $(uname -m) > RELEASE");
    let is_asked = || {
        repo.sh("rm -f asked; MODE=report BINARY= .ci/action-setup tools");
        repo.folder.join("asked").exists()
    };
    assert!(is_asked());
    repo.write("src/main.rs", "// A fork's own change.");
    assert!(!is_asked());
}

#[test]
fn an_install_restarts_no_service() {
    let apt = "echo $NEEDRESTART_SUSPEND > suspended";
    let repo = machine(&[("apt-get", apt), ("sudo", "exec \"$@\"")]);
    repo.sh(".ci/install-packages valgrind");
    assert_eq!(repo.read("suspended"), "1\n");
}

#[test]
fn an_image_without_apt_needs_no_compiler() {
    let told = machine(&[("valgrind", ""), ("git", "")]).sh(".ci/install-tools 2>&1");
    assert!(told.contains("No C compiler"), "{told}");
}

#[test]
fn a_job_that_only_builds_gets_valgrinds_headers_if_it_can() {
    let set_up = "MODE=build BINARY=sh RUNNER_TEMP=. GITHUB_OUTPUT=output .ci/action-setup tools";
    let repo = machine(&[("apt-get", "echo $* > asked"), ("sudo", "exec \"$@\"")]);
    repo.sh(set_up);
    assert!(repo.read("asked").ends_with(" valgrind\n"));
    assert!(machine(&[]).sh(set_up).contains("headers could not be installed"));
}

#[test]
fn a_release_carries_the_workflows_that_its_branch_has_by_then() {
    let repo = Repo::empty();
    let tagged = repo.sh(&format!(
        "cp -R '{0}/.ci' '{0}/Cargo.toml' . && mkdir -p src .github/workflows ../dist
        touch Cargo.lock build.rs && echo old | tee src/main.rs > .github/workflows/test.yml
        git add -A && git commit -qm old && git clone -q --depth 1 \"file://$PWD\" ../job
        echo new | tee src/main.rs > .github/workflows/test.yml && git commit -qam new
        (cd ../dist && touch archive && sha256sum archive > archive.sha256)
        ../job/.ci/release stamp home ../dist
        tag=$(.ci/release version) && git show $tag:src/main.rs $tag:.github/workflows/test.yml",
        project_root().display()
    ));
    assert_eq!(tagged, "old\nnew");
}
