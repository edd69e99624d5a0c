//! Where a submodule's files come from.

use std::path::Path;

use crate::diagnostic::{Diagnostic, Result};
use crate::model::{Caveat, CaveatKind};
use crate::sys::git::{self, Repository};
use crate::sys::secrets;

pub fn users_copy(parent: &Repository, path: &Path) -> Option<Repository> {
    let folder = Some(parent.root.join(path)).filter(|folder| folder.join(".git").exists())?;
    Some(Repository { deadline: parent.deadline, ..Repository::discover(&folder).ok()? })
}

pub fn missing(path: &Path, problem: &Diagnostic) -> Caveat {
    let (name, cause) = (path.display(), problem.evidence.first().unwrap_or(&problem.message));
    let message = format!("the submodule `{name}` could not be fetched and is empty: {cause}");
    Caveat::new(CaveatKind::SubmoduleMissing, message)
        .about([name])
        .remedy("run `git submodule update --init --recursive` first")
}

pub fn download(parent: &Repository, parent_target: &Path, path: &Path) -> Result<()> {
    // Through the environment, so that no credential is written where a build can read it.
    let keys = r"^(http|url|credential|protocol)\.|^core\.sshcommand$";
    let inherited =
        parent.git(["config", "-z", "--get-regexp", keys]).read_bytes().unwrap_or_default();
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
    let words = ["submodule", "--quiet", "update", "--init", "--recursive", "--checkout", "--"];
    update.args(words).args([path]).read().map(drop)
}
