//! Lists of certificates, read from and written as PEM.

use std::net::IpAddr;
use std::ops::Deref;

use jiff::Timestamp;
use pem::{EncodeConfig, LineEnding, Pem};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use x509_parser::extensions::GeneralName;

/// Bounds a CA bundle that every reload adds to.
const MAX_KEPT: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub struct Certificate {
    pub der: CertificateDer<'static>,
    pub public_key: Vec<u8>,
    pub hosts: Vec<String>,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
}

impl Certificate {
    pub fn from_der(der: CertificateDer<'static>) -> Option<Self> {
        let (_, parsed) = x509_parser::parse_x509_certificate(&der).ok()?;
        let names = parsed.subject_alternative_name().ok()?;
        let hosts = names.iter().flat_map(|names| &names.value.general_names);
        Some(Self {
            public_key: parsed.public_key().subject_public_key.data.to_vec(),
            hosts: hosts.filter_map(host).collect(),
            not_before: Timestamp::from_second(parsed.validity().not_before.timestamp()).ok()?,
            // The year 9999 stands for no expiry, and is just out of range.
            not_after: Timestamp::from_second(parsed.validity().not_after.timestamp())
                .unwrap_or(Timestamp::MAX),
            der: der.clone(),
        })
    }

    pub fn is_signed_by(&self, issuer: &Self) -> bool {
        let parse = x509_parser::parse_x509_certificate;
        let (Ok((_, own)), Ok((_, issuer))) = (parse(&self.der), parse(&issuer.der)) else {
            return false;
        };
        own.verify_signature(Some(issuer.public_key())).is_ok()
    }

    /// Whether less than a third of its life remains.
    pub fn is_due(&self, now: Timestamp) -> bool {
        self.not_after.duration_since(now) < self.not_after.duration_since(self.not_before) / 3
    }
}

fn host(name: &GeneralName) -> Option<String> {
    match *name {
        GeneralName::DNSName(name) => Some(name.into()),
        GeneralName::IPAddress(bytes) => (<[u8; 4]>::try_from(bytes).map(IpAddr::from))
            .or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from))
            .ok()
            .map(|address| address.to_string()),
        _ => None,
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bundle(pub(super) Vec<Certificate>);

impl Bundle {
    /// Skips whatever is not a certificate.
    pub fn from_pem(text: &[u8]) -> Self {
        let blocks = CertificateDer::pem_slice_iter(super::without_bom(text)).flatten();
        Self(blocks.filter_map(Certificate::from_der).collect())
    }

    pub fn to_pem(&self) -> Vec<u8> {
        let blocks = Vec::from_iter(self.iter().map(|each| Pem::new("CERTIFICATE", &*each.der)));
        let config = EncodeConfig::new().set_line_ending(LineEnding::LF);
        blocks
            .iter()
            .flat_map(|block| pem::encode_config(block, config).into_bytes())
            .collect()
    }

    pub fn der(&self) -> Vec<CertificateDer<'static>> {
        self.iter().map(|each| each.der.clone()).collect()
    }

    /// `published`, with these certificates put in front unless it has them all.
    pub fn added_to(&self, published: &Self) -> Self {
        if self.iter().all(|own| published.contains(own)) {
            return published.clone();
        }
        let kept = published.iter().filter(|old| !self.contains(old));
        Self(self.iter().chain(kept.take(MAX_KEPT)).cloned().collect())
    }
}

impl Deref for Bundle {
    type Target = [Certificate];

    fn deref(&self) -> &[Certificate] {
        &self.0
    }
}
