//! JSON over HTTP through octocrab, with timeouts, proxies and bounded retries.
//!
//! octocrab's own retry would repeat a POST at once, and its models refuse a deleted user, so only
//! its transport is used.

use std::error::Error;
use std::time::{Duration, SystemTime};

use octocrab::Octocrab;
use reqwest::header::HeaderMap;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::diagnostic::{Context, Diagnostic, Result};
use crate::sys::secrets;

const ATTEMPTS: u32 = 4;
/// A CI job should not sit out an hourly limit.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const MOST_PAGES: usize = 200;
const TRUST: &str = "check the API's URL; if a private authority signed the server's certificate, set SSL_CERT_FILE to that authority's PEM file";

#[derive(Debug)]
pub enum Failure {
    /// The token may not do this.
    Forbidden(Diagnostic),
    NotFound(Diagnostic),
    /// The server did not like the content.
    Rejected(Diagnostic),
    /// It may work later, and may even have worked. With the wait that the server asked for.
    Passing(Diagnostic, Option<Duration>),
    Other(Diagnostic),
}

pub type Outcome<T> = std::result::Result<T, Failure>;

impl From<Failure> for Diagnostic {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Forbidden(problem) => problem.help("give the token `pull-requests: write`"),
            Failure::NotFound(problem) => problem.help("check the repository, the number and the API's URL, and that the token can see them"),
            Failure::Passing(problem, _) => problem.or_help("run the job again later"),
            Failure::Rejected(problem) | Failure::Other(problem) => problem,
        }
    }
}

/// Repeats `attempt` while it fails for a passing reason.
pub fn with_retries<T>(mut attempt: impl FnMut() -> Outcome<T>) -> Outcome<T> {
    for number in 1.. {
        match attempt() {
            Err(Failure::Passing(problem, asked)) => {
                let wait = asked.unwrap_or(Duration::from_millis(500 << number));
                if wait > LONGEST_WAIT {
                    return Err(Failure::Other(problem.help(format!(
                        "the rate limit lifts in {} s; run the job again then",
                        wait.as_secs()
                    ))));
                } else if number == ATTEMPTS {
                    return Err(Failure::Other(
                        problem
                            .during(format_args!("gave up after {ATTEMPTS} tries"))
                            .help("run the job again later"),
                    ));
                }
                std::thread::sleep(wait);
            }
            outcome => return outcome,
        }
    }
    unreachable!("the loop ends by its last attempt")
}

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

    /// One try. `path` starts with a slash, or is a whole URL.
    pub fn send(
        &self,
        method: &str,
        path: &str,
        body: Option<&Value>,
    ) -> Outcome<(Value, HeaderMap)> {
        let url =
            if path.starts_with('/') { format!("{}{path}", self.base) } else { path.to_owned() };
        let exchange = async {
            let response = match method {
                "POST" => self.client._post(url.as_str(), body).await?,
                "PATCH" => self.client._patch(url.as_str(), body).await?,
                "PUT" => self.client._put(url.as_str(), body).await?,
                _ => self.client._get(url.as_str()).await?,
            };
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            Ok::<_, octocrab::Error>((status, headers, self.client.body_to_string(response).await?))
        };
        let request = secrets::redact(&format!("{method} {url}"));
        let (status, headers, text) = self.runtime.block_on(exchange).map_err(|error| {
            let problem =
                Diagnostic::new(format!("{request} got no answer: {}", root_cause(&error)));
            match causes(&error).find_map(|cause| cause.downcast_ref()) {
                Some(rustls::Error::InvalidCertificate(_)) => Failure::Other(problem.help(TRUST)),
                _ => Failure::Passing(problem, None),
            }
        })?;
        let json = serde_json::from_str::<Value>(&text);
        if (200..300).contains(&status) {
            return json.map(|json| (json, headers)).map_err(|_| {
                Failure::Other(
                    Diagnostic::new(format!("{request} did not answer with JSON"))
                        .help("check the API's URL"),
                )
            });
        }
        let message = json
            .ok()
            .and_then(|json| json["message"].as_str().map(str::to_owned))
            .unwrap_or_default();
        Err(classify(
            status,
            &headers,
            &message,
            Diagnostic::new(format!("{request} was answered with {status} {message}").trim_end()),
        ))
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Outcome<T> {
        decode(with_retries(|| self.send("GET", path, None))?.0, path)
    }

    /// Counts pages itself, so that a `Link` header cannot send the token elsewhere.
    pub fn get_all<T: DeserializeOwned>(&self, path: &str) -> Outcome<Vec<T>> {
        let mut items = Vec::new();
        for page in 1..=MOST_PAGES {
            let separator = if path.contains('?') { '&' } else { '?' };
            let (json, headers) = with_retries(|| {
                self.send("GET", &format!("{path}{separator}per_page=100&page={page}"), None)
            })?;
            items.extend(decode::<Vec<T>>(json, path)?);
            if !header(&headers, "link").is_some_and(|link| link.contains("rel=\"next\""))
                && header(&headers, "x-next-page").is_none_or(str::is_empty)
            {
                return Ok(items);
            }
        }
        Err(Failure::Other(Diagnostic::new(format!(
            "{path} has more than the limit of {MOST_PAGES} pages"
        ))))
    }

    /// Writes `{"body": …}`, and makes sure that a comment came back.
    pub fn write_comment(&self, method: &str, path: &str, body: &str) -> Outcome<()> {
        match self.send(method, path, Some(&serde_json::json!({ "body": body })))?.0["id"] {
            Value::Null => Err(Failure::Other(
                Diagnostic::new(format!("{method} {path} did not answer with a comment"))
                    .help("if the repository has moved, use its new name"),
            )),
            _ => Ok(()),
        }
    }
}

fn decode<T: DeserializeOwned>(json: Value, path: &str) -> Outcome<T> {
    serde_json::from_value(json)
        .context(format_args!("the answer for {path} has an unexpected form"))
        .map_err(Failure::Other)
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    // An I/O error's `source` skips the error that it wraps.
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<std::io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
        None => error.source(),
    })
}

/// octocrab's own message carries a backtrace.
fn root_cause(error: &(dyn Error + 'static)) -> String {
    let deepest = causes(error).last().unwrap_or(error);
    deepest.to_string().lines().next().unwrap_or_default().to_owned()
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn classify(status: u16, headers: &HeaderMap, message: &str, problem: Diagnostic) -> Failure {
    let seconds =
        |name: &str| header(headers, name)?.trim().parse::<u64>().ok().map(Duration::from_secs);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let until_reset = ["x-ratelimit", "ratelimit"].into_iter().find_map(|prefix| {
        seconds(&format!("{prefix}-remaining")).filter(Duration::is_zero)?;
        Some(
            seconds(&format!("{prefix}-reset"))?
                .saturating_sub(now)
                .saturating_add(Duration::from_secs(1)),
        )
    });
    let asked = seconds("retry-after").or(until_reset);
    match status {
        403 | 429
            if asked.is_some()
                || status == 429
                || message.to_lowercase().contains("rate limit") =>
        {
            Failure::Passing(problem, asked.or(Some(Duration::from_secs(60))))
        }
        403 => Failure::Forbidden(problem),
        401 => Failure::Other(problem.help("the token is wrong or has expired")),
        404 | 410 => Failure::NotFound(problem),
        413 | 422 => Failure::Rejected(problem),
        408 | 500.. => Failure::Passing(problem, seconds("retry-after")),
        _ => Failure::Other(problem),
    }
}
