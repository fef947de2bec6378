//! Sends results to a board. This is the program's only use of a network.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use ureq::Agent;
use ureq::http::{StatusCode, Uri};
use ureq::tls::{PemItem, RootCerts, TlsConfig};

use super::Results;
use crate::error::{Error, Result};

/// A token stands in the environment, because other users can read a command line.
pub const TOKEN_VARIABLE: &str = "FILTERSCOPE_BOARD_TOKEN";
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: u64 = 4096;

/// The board's answer to an upload.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Answer {
    Id(i64),
    Error(String),
}

/// The token that the board and its users share, if one is set.
pub fn token() -> Result<Option<String>> {
    let token = std::env::var_os(TOKEN_VARIABLE).unwrap_or_default().to_string_lossy().trim().to_owned();
    if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Error::Usage(format!("{TOKEN_VARIABLE} may hold only ASCII letters, digits and punctuation")));
    }
    Ok((!token.is_empty()).then_some(token))
}

/// A board to upload to. Making one sends nothing.
pub struct Upload {
    /// Of the board's front page, without a slash at the end.
    url: String,
    token: Option<String>,
    agent: Agent,
}

impl Upload {
    /// `authorities` is a PEM file of the certificates to trust in place of the public ones.
    pub fn new(url: &str, authorities: Option<&Path>) -> Result<Self> {
        let url = url.trim().trim_end_matches('/');
        let uri = url.parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
        let Some(host) = uri.as_ref().and_then(Uri::host).filter(|_| !url.contains(['?', '#', '@'])) else {
            return Err(Error::Usage("--upload needs the board's front page, as in http://localhost:8377".into()));
        };
        let roots = authorities.map_or(Ok(RootCerts::WebPki), certificates)?;
        let tls = tls(roots);
        // A redirect would take the results to a place that the user did not name.
        let mut config = Agent::config_builder()
            .tls_config(tls)
            .timeout_global(Some(TIMEOUT))
            .http_status_as_error(false)
            .max_redirects(0);
        if host == "localhost"
            || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
        {
            config = config.proxy(None);
        }
        Ok(Self { url: url.into(), token: token()?, agent: config.build().into() })
    }

    /// Gives the link to the results' own page.
    pub fn send(&self, results: &Results) -> Result<String> {
        let failed = |cause: String| Error::Failed(format!("cannot upload to {}: {cause}", self.url));
        let mut request = self.agent.post(format!("{}/results", self.url)).content_type("application/json");
        if let Some(token) = &self.token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let mut response = request.send(results.to_json()).map_err(|error| failed(error.to_string()))?;
        let answer = response.body_mut().with_config().limit(MAX_ANSWER_BYTES).read_to_vec().unwrap_or_default();
        match (response.status(), serde_json::from_slice(&answer)) {
            (StatusCode::CREATED, Ok(Answer::Id(id))) => Ok(format!("{}/results/{id}", self.url)),
            (_, Ok(Answer::Error(cause))) => Err(failed(cause.replace(char::is_control, " "))),
            (status, _) => Err(failed(format!("the answer is {status}; is that a board's front page?"))),
        }
    }
}

#[cfg(any(windows, target_os = "macos"))]
fn tls(roots: RootCerts) -> TlsConfig {
    TlsConfig::builder().root_certs(roots).provider(ureq::tls::TlsProvider::NativeTls).build()
}

#[cfg(not(any(windows, target_os = "macos")))]
fn tls(roots: RootCerts) -> TlsConfig {
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds in a fraction of the time of aws-lc"
    )]
    let provider = std::sync::Arc::new(rustls::crypto::ring::default_provider());
    TlsConfig::builder().root_certs(roots).unversioned_rustls_crypto_provider(provider).build()
}

fn certificates(path: &Path) -> Result<RootCerts> {
    let pem = std::fs::read(path).map_err(|error| Error::file(path, error))?;
    let certificate = |item| if let Ok(PemItem::Certificate(certificate)) = item { Some(certificate) } else { None };
    let found: Vec<_> = ureq::tls::parse_pem(&pem).filter_map(certificate).collect();
    if found.is_empty() { Err(Error::file(path, "holds no PEM certificate")) } else { Ok(found.into()) }
}
