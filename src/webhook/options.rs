//! The webhook's flags.

use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use http::Uri;

use crate::api::duration;

/// The route that the manifests use. The server answers on any, so a proxy may rewrite it.
const DEFAULT_PATH: &str = "/mutate";

#[derive(Clone, Debug, clap::Args)]
#[group(id = "webhook")]
pub struct Options {
    /// The address of the webhook's TLS server. Of several, the first that works
    #[arg(
        long,
        value_name = "ADDR",
        value_delimiter = ',',
        default_value = "[::]:9443,0.0.0.0:9443"
    )]
    pub(super) listen: Vec<SocketAddr>,

    /// Run outside the cluster, and register the webhook under this https URL
    #[arg(long, value_name = "URL")]
    pub(super) webhook_url: Option<WebhookUrl>,

    /// A PEM certificate chain to serve instead of a self-made one; reloaded when it changes
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub(super) tls_cert: Option<PathBuf>,

    /// The PEM private key of --tls-cert
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub(super) tls_key: Option<PathBuf>,

    /// How long each step of a CA rotation gets to reach every API server and replica
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration::at_least(0))]
    pub(super) ca_overlap: Duration,

    /// How long to go on serving after SIGTERM [default: 5s in a cluster, else 0s]
    #[arg(long, value_name = "DURATION", value_parser = duration::at_least(0))]
    shutdown_delay: Option<Duration>,
}

impl Options {
    /// A Service goes on sending requests to a pod for a moment after it was told to stop.
    pub(super) fn shutdown_delay(&self) -> Duration {
        let default = if self.webhook_url.is_some() { 0 } else { 5 };
        self.shutdown_delay.unwrap_or(Duration::from_secs(default))
    }
}

/// A URL of the form that the API server accepts for a webhook.
#[derive(Clone, Debug)]
pub struct WebhookUrl {
    text: String,
    pub host: String,
}

impl FromStr for WebhookUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "write https://HOST[:PORT][/PATH], with no user, query or fragment";
        let uri: Uri = text.parse().map_err(|_| EXPECTED)?;
        let authority = uri.authority().ok_or(EXPECTED)?;
        let host = authority.host().trim_matches(['[', ']']);
        if uri.scheme_str() != Some("https") || host.is_empty() || text.contains(['@', '?', '#']) {
            return Err(EXPECTED);
        }
        let path = match uri.path() {
            "/" => DEFAULT_PATH,
            path => path,
        };
        Ok(Self {
            text: format!("https://{authority}{path}"),
            host: host.to_ascii_lowercase(),
        })
    }
}

impl fmt::Display for WebhookUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_gets_the_default_path_and_a_bare_host() {
        for (text, full, host) in [
            ("https://[::1]:9443", "https://[::1]:9443/mutate", "::1"),
            (
                "https://Gate.test/",
                "https://Gate.test/mutate",
                "gate.test",
            ),
            ("https://gate.test/a", "https://gate.test/a", "gate.test"),
        ] {
            let url: WebhookUrl = text.parse().unwrap();
            assert_eq!((&*url.to_string(), &*url.host), (full, host));
        }
    }

    #[test]
    fn urls_that_the_api_server_refuses_are_refused_here() {
        for text in [
            "",
            "gate.test:9443",
            "http://gate.test",
            "https://me@gate.test",
            "https://gate.test/?a",
            "https://gate.test/#a",
            "https://:9443",
        ] {
            assert!(text.parse::<WebhookUrl>().is_err(), "{text}");
        }
    }
}
