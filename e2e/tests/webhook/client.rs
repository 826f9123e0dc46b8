//! Talks to a replica's webhook port directly, in bytes, to send what no API server would.

use std::net::SocketAddr;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use podgate_e2e::{Cluster, Context, PATIENCE, Result, json};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::configuration;

pub type Certificates = Vec<CertificateDer<'static>>;

pub fn certificates(base64: &podgate_e2e::Value) -> Result<Certificates> {
    let pem = BASE64_STANDARD.decode(base64.as_str().context("there is no PEM text")?)?;
    Ok(CertificateDer::pem_slice_iter(&pem).collect::<Result<_, _>>()?)
}

/// What the API server trusts.
pub async fn published(cluster: &Cluster) -> Result<Certificates> {
    let configuration = cluster.get(&configuration()).await?;
    certificates(&configuration["webhooks"][0]["clientConfig"]["caBundle"])
}

pub async fn connect(address: SocketAddr, trusted: &Certificates) -> Result<TlsStream<TcpStream>> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    #[allow(deprecated, reason = "ring is the only provider in the workspace")]
    let config = ClientConfig::builder().with_root_certificates(roots);
    let connector = TlsConnector::from(Arc::new(config.with_no_client_auth()));
    let socket = TcpStream::connect(address).await?;
    Ok(connector.connect(address.ip().into(), socket).await?)
}

/// Sends `request`, and returns all that comes back until the server closes the connection.
pub async fn exchange(mut stream: TlsStream<TcpStream>, request: &[u8]) -> Result<String> {
    stream.write_all(request).await?;
    stream.flush().await?;
    rest(stream).await
}

pub async fn rest(mut stream: impl AsyncRead + Unpin) -> Result<String> {
    let mut answer = Vec::new();
    tokio::time::timeout(PATIENCE, stream.read_to_end(&mut answer)).await??;
    Ok(String::from_utf8_lossy(&answer).into_owned())
}

pub fn head(headers: &str) -> String {
    format!("POST /mutate HTTP/1.1\r\nhost: podgate\r\nconnection: close\r\n{headers}\r\n\r\n")
}

pub fn post(body: &str) -> String {
    head(&format!("content-length: {}", body.len())) + body
}

/// The review of a pod with `padding` bytes in a field that podgate does not know.
pub fn review(padding: usize) -> String {
    let request = json!({
        "uid": "7", "kind": {"kind": "Pod"}, "operation": "CREATE", "namespace": "team",
        "object": {"padding": "PADDING"},
    });
    let review = json!({"apiVersion": "admission.k8s.io/v1", "request": request});
    review.to_string().replace("PADDING", &"x".repeat(padding))
}
