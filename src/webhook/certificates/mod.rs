//! Where the serving certificate comes from: a Secret that replicas share, or two files.

mod authority;
mod bundle;
mod files;
mod secret;

use std::sync::{Arc, RwLock};

use anyhow::Context;
use jiff::Timestamp;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

pub use bundle::Bundle;
pub use files::Files;
pub use secret::SharedSecret;

/// A certificate chain with its key.
#[derive(Clone, Debug)]
pub struct Identity {
    key: Arc<CertifiedKey>,
    pub expires: Timestamp,
}

impl Identity {
    fn from_pem(chain: &Bundle, key: &[u8]) -> anyhow::Result<Self> {
        let leaf = chain.first().context("no PEM certificate was found")?;
        let key = PrivateKeyDer::from_pem_slice(without_bom(key))
            .context("no unencrypted PEM private key was found")?;
        let key = CertifiedKey::from_der(chain.der(), key, &provider())
            .context("the key is not the certificate's, or of an unsupported type")?;
        Ok(Self {
            key: key.into(),
            expires: leaf.not_after,
        })
    }
}

/// The identity that new connections get.
#[derive(Debug)]
pub struct Serving(RwLock<Arc<CertifiedKey>>);

impl Serving {
    pub fn new(identity: &Identity) -> Self {
        Self(identity.key.clone().into())
    }

    pub fn replace(&self, identity: &Identity) {
        if let Ok(mut current) = self.0.write()
            && current.cert != identity.key.cert
        {
            *current = identity.key.clone();
            tracing::info!(expires = %identity.expires, "serving a new certificate");
        }
    }
}

impl ResolvesServerCert for Serving {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.0.read().ok()?.clone())
    }
}

/// kube's client uses ring too. rustls deprecates it for lacking post-quantum key exchange, but
/// the alternative is a large C build.
#[allow(deprecated)]
pub fn provider() -> CryptoProvider {
    let mut provider = rustls::crypto::ring::default_provider();
    // rustls picks P-384 wherever both sides have it, which costs a second round trip and more CPU
    // than all else that podgate does for a pod.
    let groups = &mut provider.kx_groups;
    groups.retain(|group| group.name() != rustls::NamedGroup::secp384r1);
    provider
}

fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}
