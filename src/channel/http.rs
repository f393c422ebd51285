//! HTTP, with a deadline, and with errors that never hold a URL: URLs here are secrets.

use std::fmt;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde_json::Value;
use ureq::http::{Request, Response};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body, Error, Timeout};

use crate::core::{secrets, text};

pub const USUAL: Duration = Duration::from_secs(10);

/// The request surely had no effect, or the service asks for it again.
#[derive(Debug)]
pub struct Retry {
    why: String,
    after: Option<Duration>,
}

impl Retry {
    /// How long to wait after `tries` earlier failures. `None` if trying again is not safe.
    pub fn pause(error: &anyhow::Error, tries: u32) -> Option<Duration> {
        let retry = error.downcast_ref::<Retry>()?;
        Some(retry.after.unwrap_or(backoff(tries)))
    }
}

pub fn backoff(tries: u32) -> Duration {
    Duration::from_secs(1 << tries.min(5))
}

impl fmt::Display for Retry {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.why)
    }
}

impl std::error::Error for Retry {}

pub struct Call<'a> {
    pub method: &'a str,
    pub url: String,
    pub token: Option<&'a str>,
    pub body: Option<Value>,
    pub within: Duration,
}

impl<'a> Call<'a> {
    pub fn new(method: &'a str, url: String) -> Call<'a> {
        Call { method, url, token: None, body: None, within: USUAL }
    }

    pub fn post(url: String, body: Value) -> Call<'a> {
        Call { body: Some(body), ..Call::new("POST", url) }
    }

    /// The response, whatever its status.
    pub fn open(&self) -> Result<Response<Body>> {
        static AGENT: LazyLock<Agent> = LazyLock::new(|| {
            #[allow(deprecated, reason = "the other provider needs a far longer C build")]
            let tls = TlsConfig::builder()
                .root_certs(RootCerts::PlatformVerifier)
                .unversioned_rustls_crypto_provider(Arc::new(
                    rustls::crypto::ring::default_provider(),
                ));
            // No idle connections: one that died in a sleep would fail a request that cannot be repeated.
            let config = Agent::config_builder()
                .http_status_as_error(false)
                .max_redirects(0)
                .max_idle_connections(0);
            config
                .timeout_connect(Some(Duration::from_secs(5)))
                .tls_config(tls.build())
                .build()
                .into()
        });
        let mut request = Request::builder()
            .method(self.method)
            .uri(&self.url)
            .header("Content-Type", "application/json");
        if let Some(token) = self.token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let body = self.body.as_ref().map(Value::to_string).unwrap_or_default();
        let request = request
            .body(body)
            .map_err(|_| anyhow!("the URL or the token has a character that it cannot have"))?;
        AGENT
            .run(AGENT.configure_request(request).timeout_global(Some(self.within)).build())
            .map_err(describe)
    }

    /// The JSON of a successful response, or `null` if it is none.
    pub fn json(&self) -> Result<Value> {
        let mut response = self.checked()?;
        Ok(serde_json::from_slice(&response.body_mut().read_to_vec().map_err(describe)?)
            .unwrap_or_default())
    }

    pub fn checked(&self) -> Result<Response<Body>> {
        let mut response = self.open()?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let answer: Value =
            serde_json::from_slice(&response.body_mut().read_to_vec().unwrap_or_default())
                .unwrap_or_default();
        let said = ["description", "error", "message"].iter().find_map(|key| answer[key].as_str());
        let why = format!(
            "HTTP {status}{}",
            said.map(|said| format!(": {}", self.without_secrets(said))).unwrap_or_default()
        );
        if status != 429 && !status.is_server_error() {
            return Err(anyhow!(why));
        }
        let header = response
            .headers()
            .get("Retry-After")
            .and_then(|value| value.to_str().ok()?.parse().ok());
        let seconds = answer["parameters"]["retry_after"]
            .as_f64()
            .or(answer["retry_after"].as_f64())
            .or(header);
        let after = seconds
            .and_then(|seconds| Duration::try_from_secs_f64(seconds.clamp(0.1, 3600.0)).ok());
        Err(Retry { why, after }.into())
    }

    /// A server may quote the request in its complaint.
    fn without_secrets(&self, said: &str) -> String {
        let parts =
            self.url.split(['/', '?']).skip(3).chain(self.token).filter(|part| part.len() > 11);
        text::line(&secrets::mask(
            &parts.fold(said.to_owned(), |said, part| said.replace(part, "***")),
        ))
    }
}

fn describe(error: Error) -> anyhow::Error {
    use std::io::ErrorKind::{ConnectionRefused, HostUnreachable, NetworkDown, NetworkUnreachable};
    let unreached =
        |why: String| Retry { why: format!("cannot connect: {why}"), after: None }.into();
    match error {
        Error::Io(error)
            if matches!(
                error.kind(),
                ConnectionRefused | HostUnreachable | NetworkUnreachable | NetworkDown
            ) =>
        {
            unreached(error.kind().to_string())
        }
        Error::Io(error) if error.to_string().contains("lookup") => {
            unreached("the host is unknown".into())
        }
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
