//! HTTP, with a deadline, and with errors that never hold a URL: URLs here are secrets.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Result, anyhow};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use ureq::http::{Request, Response};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body, Error, Timeout};

use crate::core::{secrets, text};

pub const TIMEOUT: Duration = Duration::from_secs(10);
const JSON: &str = "application/json";

/// It may be a secret, so it has no `Display` and no `Debug`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Url(pub String);

impl TryFrom<String> for Url {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Url, &'static str> {
        let parsed = text.trim().parse::<ureq::http::Uri>();
        let is_web = parsed.is_ok_and(|url| matches!(url.scheme_str(), Some("http" | "https")));
        let url = Url(text.trim().trim_end_matches('/').into());
        is_web.then_some(url).ok_or("expected a URL that starts with https://")
    }
}

impl Url {
    /// For a flag.
    pub fn parse(text: &str) -> Result<Url, &'static str> {
        text.to_owned().try_into()
    }
}

/// A request that the service refused, or that surely never reached it.
#[derive(Debug, thiserror::Error)]
#[error("{why}")]
pub struct Refused {
    why: String,
    /// `None` if no connection was made.
    pub status: Option<u16>,
    /// The service's JSON, or null.
    pub answer: Value,
    /// The pause that the service asks for.
    pub pause: Option<Duration>,
}

impl Refused {
    /// For a failure of another kind that is worth trying again.
    pub fn for_now(why: String, pause: Option<Duration>) -> anyhow::Error {
        Refused { why, status: None, answer: Value::Null, pause }.into()
    }

    pub fn of(error: &anyhow::Error) -> Option<&Refused> {
        error.downcast_ref()
    }
}

/// How long to wait after `tries` earlier failures. `None` if trying again is useless or not safe.
pub fn retry_pause(error: &anyhow::Error, tries: u32) -> Option<Duration> {
    let refused = Refused::of(error)?;
    let may_pass = refused.status.is_none_or(|status| status == 429 || status >= 500);
    may_pass.then(|| refused.pause.unwrap_or(backoff(tries)))
}

pub fn backoff(tries: u32) -> Duration {
    Duration::from_secs(1 << tries.min(5))
}

pub struct Call<'a> {
    pub method: &'a str,
    pub url: String,
    pub token: Option<&'a str>,
    /// With it, `token` is this user's password.
    pub user: Option<&'a str>,
    /// Its media type and its text.
    pub body: Option<(&'static str, String)>,
    pub within: Duration,
    pub user_agent: &'a str,
}

impl<'a> Call<'a> {
    pub fn new(method: &'a str, url: String) -> Call<'a> {
        let user_agent = concat!("claude-state/", env!("CARGO_PKG_VERSION"));
        Call { method, url, token: None, user: None, body: None, within: TIMEOUT, user_agent }
    }

    pub fn post(url: String, body: Value) -> Call<'a> {
        Call { body: Some((JSON, body.to_string())), ..Call::new("POST", url) }
    }

    /// The response, whatever its status.
    fn open(&self) -> Result<Response<Body>> {
        static AGENT: LazyLock<Agent> = LazyLock::new(|| {
            #[allow(deprecated, reason = "the other provider needs a far longer C build")]
            let crypto = Arc::new(rustls::crypto::ring::default_provider());
            let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);

            let tls = tls.unversioned_rustls_crypto_provider(crypto).build();
            let config = Agent::config_builder().http_status_as_error(false).max_redirects(0);
            // A connection that died in a sleep would fail a request that cannot be repeated.
            let config = config.max_idle_connections(0).tls_config(tls);
            config.timeout_connect(Some(Duration::from_secs(5))).build().into()
        });
        let mut request = Request::builder().method(self.method).uri(&self.url);
        let (media_type, body) = self.body.clone().unwrap_or((JSON, String::new()));
        request = request.header("User-Agent", self.user_agent).header("Content-Type", media_type);
        if let Some(token) = self.token {
            let basic = |user| format!("Basic {}", STANDARD.encode(format!("{user}:{token}")));
            request =
                request.header("Authorization", self.user.map_or(format!("Bearer {token}"), basic));
        }
        let request = request
            .body(body)
            .map_err(|_| anyhow!("the URL or the token has a character that it cannot have"))?;
        let proxy = super::proxy::for_url(request.uri(), crate::sys::var)?;
        let through = proxy.as_ref().map(|proxy| format!("through the proxy at {}", proxy.host()));
        let request = AGENT.configure_request(request).proxy(proxy);
        let response = AGENT.run(request.timeout_global(Some(self.within)).build());
        response.map_err(|error| through.into_iter().fold(describe(error), anyhow::Error::context))
    }

    /// The JSON of a successful response, or `null` if it is none.
    pub fn json(&self) -> Result<Value> {
        let body = self.checked()?.body_mut().read_to_vec().map_err(describe)?;
        Ok(serde_json::from_slice(&body).unwrap_or_default())
    }

    pub fn checked(&self) -> Result<Response<Body>> {
        let mut response = self.open()?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = response.body_mut().with_config().limit(64 * 1024).read_to_vec();
        let body = String::from_utf8_lossy_owned(body.unwrap_or_default());
        let answer: Value = serde_json::from_str(&body).unwrap_or_default();
        // Slack's errors are plain text. A proxy's may be a whole page, which says no more.
        let plain = Some(answer.as_str().unwrap_or(body.trim()))
            .filter(|plain| !plain.is_empty() && !plain.starts_with(['<', '{']));
        let said = ["description", "error", "message"].iter().find_map(|key| answer[key].as_str());
        let said = said.or(plain).map(|said| format!(": {}", self.without_secrets(said)));
        let why = format!("HTTP {status}{}", said.unwrap_or_default());
        let header = || response.headers().get("Retry-After")?.to_str().ok()?.parse().ok();
        let seconds =
            answer["parameters"]["retry_after"].as_f64().or(answer["retry_after"].as_f64());
        let seconds = seconds.or_else(header).map(|seconds| seconds.clamp(0.1, 3600.0));
        let pause = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        Err(Refused { why, status: Some(status.as_u16()), answer, pause }.into())
    }

    /// A server may quote the request in its complaint.
    fn without_secrets(&self, said: &str) -> String {
        let parts =
            self.url.split(['/', '?']).skip(3).chain(self.token).filter(|part| part.len() > 11);
        let said = parts.fold(said.to_owned(), |said, part| said.replace(part, "***"));
        text::line(&secrets::mask(&said))
    }
}

fn describe(error: Error) -> anyhow::Error {
    use std::io::ErrorKind::{ConnectionRefused, HostUnreachable, NetworkDown, NetworkUnreachable};
    let unreached = |why: String| Refused::for_now(format!("cannot connect: {why}"), None);
    let no_route = [ConnectionRefused, HostUnreachable, NetworkUnreachable, NetworkDown];
    match error {
        Error::Io(error) if no_route.contains(&error.kind()) => unreached(error.kind().to_string()),
        Error::Io(error) if error.to_string().contains("lookup") => {
            unreached("the host is unknown".into())
        }
        Error::ConnectProxyFailed(why) => unreached(text::line(&why)),
        Error::HostNotFound => unreached("the host is unknown".into()),
        Error::ConnectionFailed | Error::Timeout(Timeout::Connect | Timeout::Resolve) => {
            unreached("no answer".into())
        }
        Error::Timeout(_) => anyhow!("no answer in time"),
        Error::Io(error) => anyhow!("the connection broke: {error}"),
        Error::Rustls(error) => anyhow!("TLS: {error}"),
        _ => anyhow!("the server's answer is not HTTP"),
    }
}
