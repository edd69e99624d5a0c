//! Fills a submodule, from the user's copy if there is one and from its URL otherwise.

use std::path::Path;

use super::Source;
use super::checkout::{self, Checkout};
use crate::diagnostic::Result;
use crate::model::{Caveat, CaveatKind};
use crate::sys::git::{self, Repository};
use crate::sys::secrets;

pub fn create(
    parent: &Repository,
    source: Source<'_>,
    parent_target: &Path,
    path: &Path,
    pinned: &str,
) -> Result<Checkout> {
    let (users_folder, target) = (parent.root.join(path), parent_target.join(path));
    let populated = users_folder
        .join(".git")
        .exists()
        .then(|| Repository::discover(&users_folder).ok())
        .flatten()
        .map(|origin| Repository { deadline: parent.deadline, ..origin });
    match (populated, source) {
        (Some(origin), Source::WorkingTree { .. }) => {
            return checkout::create(&origin, source, &target);
        }
        (Some(origin), _) if origin.obtain(pinned).is_ok() => {
            return checkout::create(&origin, Source::Commit(pinned), &target);
        }
        _ => {}
    }
    let mut checkout = Checkout::default();
    match download(parent, parent_target, path)
        .and_then(|()| checkout::listing(&target, &["--recurse-submodules"]))
    {
        Ok(files) => checkout.files.extend(files),
        // Many projects have optional submodules. A build that needs this one fails by itself.
        Err(problem) => {
            parent.deadline.check()?;
            let cause = problem.evidence.first().unwrap_or(&problem.message);
            let message = format!(
                "the submodule `{}` could not be fetched and is empty: {cause}",
                path.display()
            );
            checkout.caveats.push(
                Caveat::new(CaveatKind::SubmoduleMissing, message)
                    .about([path.display()])
                    .remedy("run `git submodule update --init --recursive` first"),
            );
        }
    }
    Ok(checkout)
}

fn download(parent: &Repository, parent_target: &Path, path: &Path) -> Result<()> {
    // Through the environment, so that no credential is written where a build can read it.
    let inherited = parent
        .git([
            "config",
            "-z",
            "--get-regexp",
            r"^(http|url|credential|protocol)\.|^core\.sshcommand$",
        ])
        .read_bytes()
        .unwrap_or_default();
    let records = git::records(&inherited).map(String::from_utf8_lossy);
    let mut settings: Vec<(String, String)> = records
        .filter_map(|record| record.split_once('\n').map(|(key, value)| (key.into(), value.into())))
        .collect();
    let url =
        parent.remotes().first().and_then(|remote| parent.setting(&format!("remote.{remote}.url")));
    let url = url.map_or_else(
        || parent.root.display().to_string(),
        |url| secrets::without_url_credentials(&url),
    );
    settings.push(("remote.origin.url".into(), url));

    let mut update =
        git::command(parent_target).var("GIT_CONFIG_COUNT", settings.len().to_string());
    for (index, (key, value)) in settings.into_iter().enumerate() {
        update = update
            .var(format!("GIT_CONFIG_KEY_{index}"), key)
            .var(format!("GIT_CONFIG_VALUE_{index}"), value);
    }
    update
        .args(["submodule", "--quiet", "update", "--init", "--recursive", "--checkout", "--"])
        .args([path])
        .read()
        .map(drop)
}
