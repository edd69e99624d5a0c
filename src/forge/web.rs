//! From a remote's address to its pages on the web.

/// What a commit's id is added to. GitHub, Gitea and GitLab all answer at this path.
pub fn commit_url(remote: &str) -> Option<String> {
    home_url(remote).map(|home| home + "/commit/")
}

/// The repository's own page.
pub fn home_url(remote: &str) -> Option<String> {
    let (scheme, authority, path) = match remote.split_once("://") {
        Some((scheme, rest)) => rest.split_once('/').map(|(host, path)| (scheme, host, path))?,
        None => remote.split_once(':').map(|(host, path)| ("ssh", host, path))?,
    };
    let host =
        authority.rsplit('@').next().filter(|host| !host.is_empty() && !host.contains('/'))?;
    let path = path.trim_matches('/').trim_end_matches(".git");
    match scheme {
        "http" | "https" => Some(format!("{scheme}://{host}/{path}")),
        "ssh" | "git" => Some(format!("https://{}/{path}", host.split(':').next()?)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_address_gives_one_page_without_credentials() {
        for remote in [
            "https://user:secret@example.invalid/owner/app.git",
            "git@example.invalid:owner/app.git",
            "ssh://git@example.invalid:2222/owner/app/",
        ] {
            assert_eq!(commit_url(remote).unwrap(), "https://example.invalid/owner/app/commit/");
        }
        for local in ["/srv/app.git", "file:///srv/app.git", "../a:b", "javascript://x/y"] {
            assert_eq!(commit_url(local), None);
        }
    }
}
