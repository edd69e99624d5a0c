//! How the Action gets its binary, from a release that `.ci/release` made on a real Gitea.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::gitea::JSON;
use crate::runner::{Runner, WRITE, example};
use crate::support::{GIVE_AWAY, binary, project_root};

const RELEASES: &str = "/repos/owner/perfgate/releases";

/// These compile in seconds, and only if the job's settings were kept from them.
const SMALL_SOURCES: [(&str, &str); 4] = [
    (
        "Cargo.toml",
        "[package]\nname = \"perfgate\"\nversion = \"0.1.0\"\nedition = \"2024\"\nrust-version = \"1.89\"\n",
    ),
    ("Cargo.lock", "version = 4\n\n[[package]]\nname = \"perfgate\"\nversion = \"0.1.0\"\n"),
    (
        "build.rs",
        r#"fn main() { assert!(std::env::var("CC").is_err() && std::env::var("OPT_LEVEL").unwrap() == "3") }"#,
    ),
    (
        "src/main.rs",
        r#"use std::os::unix::process::CommandExt;
        fn main() { panic!("{}", std::process::Command::new(include_str!("real")).args(std::env::args_os().skip(1)).exec()) }"#,
    ),
];

struct Release {
    runner: Runner,
    /// The repository's web address.
    home: String,
    assets: String,
    archive: String,
}

impl Release {
    /// As `release.yml` does it, but with the binary under test.
    fn publish() -> Self {
        let mut runner = Runner::start();
        runner.flags = vec!["--env=STAND_IN_CACHED=".into()];
        let (repo, gitea, root) = (&runner.repo, &runner.gitea, project_root().display());
        gitea.ask("owner", "/user/repos", Some(json!({ "name": "perfgate" })));
        let home = format!("{}/owner/perfgate", gitea.url);
        if std::env::var_os("PERFGATE_TEST_REAL_SOURCES").is_some() {
            repo.sh(&format!(
                "cp -R '{root}'/Cargo.* '{root}/build.rs' '{root}/src' '{root}/tests' ../action"
            ));
        } else {
            SMALL_SOURCES
                .iter()
                .for_each(|(name, text)| repo.write(&format!("../action/{name}"), text));
            repo.write("../action/src/real", binary().to_str().unwrap());
        }
        let tag = repo.sh(&format!(
            "mv ../action ../sources && cd ../sources && cp '{root}'/LICENSE-* '{root}/README.md' .
            git init -q && git add -A && git commit -qm sources
            git remote add origin {} && git push -q origin main
            mkdir ../built && strip -o ../built/perfgate '{}'
            .ci/release pack ../built/perfgate ../dist
            .ci/release stamp {home} ../dist
            .ci/release version",
            gitea.remote("owner").replace("/app.git", "/perfgate.git"),
            binary().display()
        ));
        gitea.wait_for("/repos/owner/perfgate", |home| home["empty"] == false);
        // Gitea fails this while it is still taking in the tag.
        let wanted = json!({ "tag_name": tag }).to_string();
        gitea.curl("owner", RELEASES, &["--retry", "5", "-H", JSON, "-d", &wanted]);
        let release = gitea.ask("owner", &format!("{RELEASES}/tags/{tag}"), None);
        repo.sh(&format!(
            "cd ../sources && .ci/release promote
            git clone -q --branch v1 {home}.git ../action && rm -rf ../action/.git"
        ));
        let archive = format!("perfgate-{}-linux.tar.gz", std::env::consts::ARCH);
        Self { runner, home, assets: format!("{RELEASES}/{}/assets", release["id"]), archive }
    }

    /// Replaces the release's files with those in `dist`.
    fn upload(&self) {
        let gitea = &self.runner.gitea;
        for asset in gitea.ask("owner", &self.assets, None).as_array().unwrap() {
            gitea.curl("owner", &format!("{}/{}", self.assets, asset["id"]), &["-X", "DELETE"]);
        }
        for file in self.runner.repo.outside("dist").read_dir().unwrap() {
            let field = format!("attachment=@{}", file.unwrap().path().display());
            gitea.curl("owner", &self.assets, &["-F", &field]);
        }
    }

    fn pull_request(&self) -> (Value, String) {
        (self.runner.push("owner", Some("topic")), self.runner.gitea.token(&WRITE))
    }
}

/// The example workflow, with a step before the Action.
fn workflow_after(script: &str) -> String {
    let action = "      - uses: OWNER/perfgate@v1";
    example("perfgate.yml").replace(action, &format!("      - run: {}\n{action}", json!(script)))
}

/// `PATH`, where links to the other programs stand in for each folder that has Rust's.
fn path_without_rust(links: &Path) -> std::ffi::OsString {
    std::fs::create_dir(links).unwrap();
    let is_rusts = |name: &str| name.starts_with("cargo") || name.starts_with("rust");
    let thin = |folder: PathBuf| {
        let entries = || folder.read_dir().into_iter().flatten().flatten();
        if !entries().any(|entry| is_rusts(&entry.file_name().to_string_lossy())) {
            return folder;
        }
        for entry in entries().filter(|entry| !is_rusts(&entry.file_name().to_string_lossy())) {
            std::os::unix::fs::symlink(entry.path(), links.join(entry.file_name())).ok();
        }
        links.to_owned()
    };
    std::env::join_paths(std::env::split_paths(&std::env::var_os("PATH").unwrap()).map(thin))
        .unwrap()
}

#[test]
#[ignore = "needs act, Gitea, and root or sudo"]
fn a_downloaded_binary_gates_another_users_checkout_and_a_tampered_one_is_never_run() {
    let mut release = Release::publish();
    release.upload();
    let path = path_without_rust(&release.runner.repo.outside("links"));
    release.runner.repo.set("PATH", path);
    // Hosted runners trust every folder, and the containers that they start do not.
    release.runner.repo.set("GIT_CONFIG_NOSYSTEM", "1");
    let (runner, repo) = (&release.runner, &release.runner.repo);
    repo.slow_down();
    let (event, token) = release.pull_request();
    let workflow = workflow_after(&format!("! command -v cargo rustc rustup && {GIVE_AWAY}"));
    let started = std::time::Instant::now();
    let outcome = runner.run(&workflow, "pull_request", &event, &token);
    println!("The job took {:.1?}.", started.elapsed());
    outcome.exits(1).says(&["Downloaded and verified perfgate", "::error file=main.c"]);
    outcome.omits("Build perfgate").omits("Restore perfgate");
    runner.only_comment("❌ perfgate: `work` runs");

    // `cargo binstall` fills in the same address, and takes the program from the archive's top.
    let manifest: toml::Table = include_str!("../../Cargo.toml").parse().unwrap();
    let template = manifest["package"]["metadata"]["binstall"]["pkg-url"].as_str().unwrap();
    let url = template
        .replace("{ repo }", &release.home)
        .replace("v{ version }", &repo.sh("../sources/.ci/release version"))
        .replace("{ target-arch }", std::env::consts::ARCH);
    repo.sh(&format!("curl -fsSL {url} | tar -xzO perfgate | cmp - ../built/perfgate"));
    let again = repo.sh(&format!("! ../sources/.ci/release stamp {} ../dist 2>&1", release.home));
    assert!(again.contains("already released"), "{again}");

    // The checksum beside it is replaced too.
    let mark = repo.outside("it-ran");
    repo.write("../built/perfgate", &format!("#!/bin/sh\ntouch '{}'\n", mark.display()));
    repo.sh("../sources/.ci/release pack ../built/perfgate ../dist");
    release.upload();
    let outcome = runner.run(&example("perfgate.yml"), "pull_request", &event, &token);
    outcome.exits(1).says(&[&format!("{} does not have the checksum", release.archive)]);
    outcome.omits("Build perfgate");
    assert!(!mark.exists());
}

/// `PERFGATE_TEST_REAL_SOURCES=1` compiles perfgate itself, which takes minutes.
#[test]
#[ignore = "needs act and Gitea"]
fn a_missing_download_is_compiled_without_the_jobs_settings_and_a_lost_upload_still_passes() {
    let mut release = Release::publish();
    let (repo, home) = (&mut release.runner.repo, std::env::home_dir().unwrap());
    for (name, usual) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
        repo.set(name, std::env::var_os(name).unwrap_or(home.join(usual).into()));
    }
    // A toolchain that this machine lacks is not to be fetched.
    repo.set("RUSTUP_DIST_SERVER", &release.home);
    for (name, value) in [
        ("CARGO_NET_OFFLINE", "true"),
        ("STAND_IN_REFUSES", "true"),
        ("RUSTUP_TOOLCHAIN", "1.60.0"),
        ("RUSTFLAGS", "--no-such-flag"),
        ("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0"),
        ("CARGO_BUILD_TARGET", "wasm32-unknown-unknown"),
        ("CC", "false"),
    ] {
        release.runner.flags.push(format!("--env={name}={value}"));
    }
    repo.write("rust-toolchain", "1.60.0");
    repo.reword();
    let (event, token) = release.pull_request();
    release.runner.run(&example("perfgate.yml"), "pull_request", &event, &token).exits(0).says(&[
        "could not be downloaded",
        "Compiling perfgate with rustc",
        "saved perfgate-binary-",
        "the reports were not uploaded",
    ]);
    release.runner.only_comment("✅");
}
