//! Why a request failed, and whether to try it again.

use std::error::Error;
use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;

use crate::diagnostic::Diagnostic;

const ATTEMPTS: u32 = 4;
/// A CI job should not sit out an hourly limit.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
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

pub fn failure(request: &str, error: &octocrab::Error) -> Failure {
    let problem = |what: String| Diagnostic::new(format!("{request} {what}").trim_end());
    let undecoded = |error: &serde_json::Error| {
        Failure::Other(if error.is_data() {
            problem(format!("was answered in an unexpected form: {error}"))
        } else {
            problem("did not answer with JSON".into()).help("check the API's URL")
        })
    };
    match error {
        octocrab::Error::GitHub { source, .. } => {
            // A proxy's whole page may stand in for the message.
            let message = source.message.lines().next().unwrap_or_default();
            let status = source.status_code.as_u16();
            let problem = problem(format!("was answered with {status} {message}"));
            classify(status, &source.headers.clone().unwrap_or_default(), message, problem)
        }
        octocrab::Error::Json { source, .. } => undecoded(source.inner()),
        octocrab::Error::Serde { source, .. } => undecoded(source),
        octocrab::Error::Other { source, .. } => {
            Failure::Other(problem(format!("was answered in an unexpected form: {source}")))
        }
        _ => {
            let problem = problem(format!("got no answer: {}", root_cause(error)));
            match causes(error).find_map(|cause| cause.downcast_ref()) {
                Some(rustls::Error::InvalidCertificate(_)) => Failure::Other(problem.help(TRUST)),
                _ => Failure::Passing(problem, None),
            }
        }
    }
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    // An I/O error's `source` skips the error that it wraps.
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<std::io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
        None => error.source(),
    })
}

/// octocrab's own message carries a backtrace.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    let deepest = causes(error).last().unwrap_or(error);
    deepest.to_string().lines().next().unwrap_or_default().to_owned()
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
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
