//! JSON over HTTP, with timeouts, proxies and bounded retries.
//!
//! octocrab authenticates, sends, decodes, and reads errors and pages. The rest is ours, because:
//!
//! - its models refuse a deleted user, and so would fail a whole page of comments;
//! - its `update_comment` sends POST, where the API documents PATCH;
//! - its retry repeats a POST at once, and waits out a rate limit however long that is;
//! - its `all_pages` goes wherever a `Link` header says, and its `graphql` misses Enterprise's path.

use std::time::Duration;

use octocrab::{FromResponse, Octocrab, Page};
use reqwest::Method;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::failure::{Failure, Outcome, failure, header, root_cause, with_retries};
use crate::diagnostic::{Context, Diagnostic, Result};

const MOST_PAGES: usize = 200;

pub struct Api {
    base: String,
    client: Octocrab,
    runtime: tokio::runtime::Runtime,
}

impl Api {
    /// `base` may have a path, such as `/api/v3`. Proxies come from the usual variables.
    pub fn new(base: &str, token: &str, timeout: Duration) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .context("cannot start the HTTP client")?;
        let base = base.trim().trim_end_matches('/').to_owned();
        let bad_url = || {
            Diagnostic::new(format!("`{base}` is not the URL of an API"))
                .help("write it like `https://api.github.com`")
        };
        reqwest::Url::parse(&base)
            .ok()
            .filter(|url| url.scheme().starts_with("http"))
            .ok_or_else(bad_url)?;
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Diagnostic::new("the token holds characters that no token has")
                .help("check how the secret was copied"));
        }
        #[allow(
            deprecated,
            reason = "the other provider is a C build that every user would wait for"
        )]
        rustls::crypto::ring::default_provider().install_default().ok();
        let client = {
            let _inside = runtime.enter();
            let transport =
                reqwest::Client::builder().timeout(timeout).build().map_err(|error| {
                    Diagnostic::new(format!("cannot start the HTTP client: {}", root_cause(&error)))
                        .help("install `ca-certificates`, or set SSL_CERT_FILE to a PEM file")
                })?;
            // Given a path, octocrab would put it before every URL, even Enterprise's `/api/graphql`.
            let origin = base.split('/').take(3).collect::<Vec<_>>().join("/");
            let builder = Octocrab::builder().base_uri(origin).map_err(|_| bad_url())?;
            builder
                .personal_token(token.to_owned())
                .build_with_reqwest(transport)
                .map_err(|_| Diagnostic::new("cannot start the HTTP client"))?
        };
        Ok(Self { base, client, runtime })
    }

    pub fn base(&self) -> &str {
        &self.base
    }

    /// One try.
    fn wait_for<T>(
        &self,
        method: &Method,
        url: &str,
        answer: impl Future<Output = octocrab::Result<T>>,
    ) -> Outcome<T> {
        self.runtime.block_on(answer).map_err(|error| failure(&format!("{method} {url}"), &error))
    }

    /// `path` starts with a slash.
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Outcome<T> {
        let url = format!("{}{path}", self.base);
        with_retries(|| self.wait_for(&Method::GET, &url, self.client.get(&url, None::<&()>)))
    }

    /// Counts pages itself, so that a `Link` header cannot send the token elsewhere.
    pub fn get_all<T: DeserializeOwned>(&self, path: &str) -> Outcome<Vec<T>> {
        let (mut items, separator) = (Vec::new(), if path.contains('?') { '&' } else { '?' });
        for number in 1..=MOST_PAGES {
            let url = format!("{}{path}{separator}per_page=100&page={number}", self.base);
            let (page, has_more) =
                with_retries(|| self.wait_for(&Method::GET, &url, self.page(&url)))?;
            items.extend(page);
            if !has_more {
                return Ok(items);
            }
        }
        Err(Failure::Other(Diagnostic::new(format!(
            "{path} has more than the limit of {MOST_PAGES} pages"
        ))))
    }

    /// Also says whether another follows. GitLab has a header of its own for that.
    async fn page<T: DeserializeOwned>(&self, url: &str) -> octocrab::Result<(Vec<T>, bool)> {
        let response = octocrab::map_github_error(self.client._get(url).await?).await?;
        let has_more = header(response.headers(), "x-next-page").is_some_and(|it| !it.is_empty());
        let page = Page::from_response(response).await?;
        Ok((page.items, has_more || page.next.is_some()))
    }

    pub fn graphql(&self, query: &str) -> Outcome<Value> {
        let url = format!("{}/graphql", self.base.strip_suffix("/v3").unwrap_or(&self.base));
        let body = json!({ "query": query });
        with_retries(|| self.wait_for(&Method::POST, &url, self.client.post(&url, Some(&body))))
    }

    /// Writes `{"body": …}` once, and makes sure that a comment came back.
    pub fn write_comment(&self, method: Method, path: &str, body: &str) -> Outcome<()> {
        let (url, body) = (format!("{}{path}", self.base), json!({ "body": body }));
        let comment: Value = self.wait_for(&method, &url, async {
            match method {
                Method::PATCH => self.client.patch(&url, Some(&body)).await,
                Method::PUT => self.client.put(&url, Some(&body)).await,
                _ => self.client.post(&url, Some(&body)).await,
            }
        })?;
        match comment["id"] {
            Value::Null => Err(Failure::Other(
                Diagnostic::new(format!("{method} {path} did not answer with a comment"))
                    .help("if the repository has moved, use its new name"),
            )),
            _ => Ok(()),
        }
    }
}
