//! The self-made CA and its serving certificate, and the steps that renew them. No I/O, no clock.
//!
//! A CA is replaced in three steps, so that API servers always trust what is being served:
//! trust the new one as well, serve a certificate from it, stop trusting the old one.

use std::collections::BTreeMap;
use std::time::SystemTime;

use anyhow::Context;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::ByteString;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};

use super::Identity;
use super::bundle::{Bundle, Certificate};

const CA_LIFE: SignedDuration = SignedDuration::from_hours(24 * 365 * 5);
const LEAF_LIFE: SignedDuration = SignedDuration::from_hours(24 * 90);
const CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(1);
/// Replicas with different URLs share one certificate.
const MAX_HOSTS: usize = 32;

// The keys of the Secret.
const TRUSTED: &str = "ca.crt";
const CA_KEY: &str = "ca.key";
const NEXT_CA_KEY: &str = "next-ca.key";
const LEAF: &str = "tls.crt";
const LEAF_KEY: &str = "tls.key";

pub type Data = BTreeMap<String, ByteString>;

#[derive(Clone, PartialEq)]
struct Pair {
    certificate: Certificate,
    key_pem: String,
}

#[derive(Clone, PartialEq)]
pub struct Authority {
    pub trusted: Bundle,
    ca: Pair,
    /// Trusted already, but not yet used.
    next_ca: Option<Pair>,
    leaf: Pair,
}

#[derive(Clone, Copy)]
pub struct Circumstances<'a> {
    pub now: Timestamp,
    pub host: &'a str,
    pub rotation_requested: bool,
    /// The previous step has had time to reach every API server and replica.
    pub settled: bool,
}

impl Authority {
    pub fn new(host: &str, now: Timestamp) -> anyhow::Result<Self> {
        let ca = Pair::new_ca(now)?;
        Ok(Self {
            trusted: Bundle(vec![ca.certificate.clone()]),
            leaf: ca.issue(vec![host.into()], now)?,
            next_ca: None,
            ca,
        })
    }

    /// `None` unless the data is whole and its parts belong together.
    pub fn from_data(data: &Data) -> Option<Self> {
        let bundle = |name: &str| Some(Bundle::from_pem(&data.get(name)?.0));
        let trusted = bundle(TRUSTED)?;
        let authority = Self {
            ca: Pair::find(&trusted, data.get(CA_KEY)?)?,
            next_ca: (data.get(NEXT_CA_KEY)).and_then(|key| Pair::find(&trusted, key)),
            leaf: Pair::find(&bundle(LEAF)?, data.get(LEAF_KEY)?)?,
            trusted,
        };
        let leaf = &authority.leaf.certificate;
        (leaf.is_signed_by(&authority.ca.certificate)).then_some(authority)
    }

    pub fn to_data(&self) -> Data {
        let key = |pair: &Pair| pair.key_pem.clone().into_bytes();
        let entries = [
            (TRUSTED, self.trusted.to_pem()),
            (CA_KEY, key(&self.ca)),
            (LEAF, self.chain().to_pem()),
            (LEAF_KEY, key(&self.leaf)),
        ];
        let next = self.next_ca.iter().map(|next| (NEXT_CA_KEY, key(next)));
        (entries.into_iter().chain(next))
            .map(|(name, bytes)| (name.into(), ByteString(bytes)))
            .collect()
    }

    pub fn identity(&self) -> anyhow::Result<Identity> {
        Identity::from_pem(&self.chain(), self.leaf.key_pem.as_bytes())
    }

    pub fn ca_expires(&self) -> Timestamp {
        self.ca.certificate.not_after
    }

    pub fn is_rotating(&self) -> bool {
        self.trusted.len() > 1
    }

    /// Takes whatever step is due.
    pub fn renewed(mut self, at: Circumstances) -> anyhow::Result<Self> {
        if self.ca_expires() <= at.now {
            // Nothing verifies any more, so there is nothing to overlap with.
            return Self::new(at.host, at.now);
        }
        let mut reissue = self.leaf.certificate.is_due(at.now);
        if at.rotation_requested || (self.ca.certificate.is_due(at.now) && !self.is_rotating()) {
            let next = Pair::new_ca(at.now)?;
            self.trusted.0.push(next.certificate.clone());
            self.next_ca = Some(next);
        } else if at.settled {
            match self.next_ca.take() {
                Some(next) => (self.ca, reissue) = (next, true),
                None => self.trusted = Bundle(vec![self.ca.certificate.clone()]),
            }
        }

        let mut hosts = self.leaf.certificate.hosts.clone();
        let host = (at.host.parse::<std::net::IpAddr>())
            .map_or_else(|_| at.host.into(), |address| address.to_string());
        if !hosts.contains(&host) {
            hosts.truncate(MAX_HOSTS - 1);
            hosts.insert(0, host);
            reissue = true;
        }
        if reissue {
            self.leaf = self.ca.issue(hosts, at.now)?;
        }
        Ok(self)
    }

    fn chain(&self) -> Bundle {
        Bundle(vec![self.leaf.certificate.clone()])
    }
}

impl Pair {
    fn find(certificates: &Bundle, key: &ByteString) -> Option<Self> {
        let key_pem = String::from_utf8(key.0.clone()).ok()?;
        let key = KeyPair::from_pem(&key_pem).ok()?;
        let certificate = (certificates.iter()).find(|c| c.public_key == key.public_key_raw())?;
        Some(Self {
            certificate: certificate.clone(),
            key_pem,
        })
    }

    fn new_ca(now: Timestamp) -> anyhow::Result<Self> {
        let name = format!("podgate CA {:016x}", fastrand::u64(..));
        let mut params = params(&name, Vec::new(), now, CA_LIFE)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let key = new_key()?;
        Self::new(&params.self_signed(&key)?, &key)
    }

    fn issue(&self, hosts: Vec<String>, now: Timestamp) -> anyhow::Result<Self> {
        let mut params = params("podgate webhook", hosts, now, LEAF_LIFE)?;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let ca_key = KeyPair::from_pem(&self.key_pem)?;
        let issuer = Issuer::from_ca_cert_der(&self.certificate.der, ca_key)?;
        let key = new_key()?;
        Self::new(&params.signed_by(&key, &issuer)?, &key)
    }

    fn new(certificate: &rcgen::Certificate, key: &KeyPair) -> anyhow::Result<Self> {
        Ok(Self {
            certificate: Certificate::from_der(certificate.der().clone())
                .context("cannot read back a new certificate")?,
            key_pem: key.serialize_pem(),
        })
    }
}

/// In a burst the API server opens a connection for nearly every review, and a handshake costs
/// both sides far more with rcgen's default, P-384.
fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}

fn params(
    name: &str,
    hosts: Vec<String>,
    now: Timestamp,
    life: SignedDuration,
) -> anyhow::Result<CertificateParams> {
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = SystemTime::from(now.checked_sub(CLOCK_SKEW)?).into();
    params.not_after = SystemTime::from(now.checked_add(life)?).into();
    Ok(params)
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOST: &str = "podgate.podgate-system.svc";

    fn on(day: i64) -> Circumstances<'static> {
        Circumstances {
            now: Timestamp::from_second(1_800_000_000 + day * 86_400).unwrap(),
            host: HOST,
            rotation_requested: false,
            settled: true,
        }
    }

    fn fresh() -> Authority {
        Authority::new(HOST, on(0).now).unwrap()
    }

    /// One step, taken as another replica would: from the stored form.
    fn step(before: &Authority, at: Circumstances) -> Authority {
        let stored = Authority::from_data(&before.to_data()).unwrap();
        assert!(stored == *before);
        stored.renewed(at).unwrap()
    }

    fn trusts(api_server: &Authority, replica: &Authority) -> bool {
        let leaf = &replica.leaf.certificate;
        api_server.trusted.iter().any(|ca| leaf.is_signed_by(ca))
    }

    #[test]
    fn for_eight_years_whoever_lags_one_step_still_verifies() {
        let (mut current, mut new_cas) = (fresh(), 0);
        for day in (0..8 * 365).step_by(20) {
            let next = step(&current, on(day));
            assert!(trusts(&current, &next) && trusts(&next, &current), "{day}");
            let expires = next.leaf.certificate.not_after.min(next.ca_expires());
            assert!(expires > on(day + 20).now, "{day}");
            new_cas += usize::from(next.ca != current.ca);
            current = next;
        }
        assert_eq!((new_cas, current.trusted.len()), (2, 1));
    }

    #[test]
    fn nothing_changes_before_it_is_due() {
        let first = fresh();
        assert!(step(&first, on(59)) == first);
        let renewed = step(&first, on(61));
        assert!(renewed.leaf != first.leaf && renewed.trusted == first.trusted);
    }

    #[test]
    fn a_requested_rotation_waits_for_each_step_to_settle() {
        let (first, mut at) = (fresh(), on(0));
        at.rotation_requested = true;
        let mut current = step(&first, at);
        (at.rotation_requested, at.settled) = (false, false);
        for _ in 0..2 {
            assert!(current.is_rotating() && step(&current, at) == current);
            current = step(&current, on(0));
        }
        assert!(!current.is_rotating() && !trusts(&current, &first));
    }

    #[test]
    fn replicas_with_different_hosts_agree() {
        let replicas = ["127.0.0.1", "0:0::1", HOST].map(|host| Circumstances { host, ..on(0) });
        let shared = replicas.iter().fold(fresh(), |old, at| step(&old, *at));
        assert_eq!(shared.leaf.certificate.hosts, ["::1", "127.0.0.1", HOST]);
        assert!(replicas.iter().all(|at| step(&shared, *at) == shared));
    }

    #[test]
    fn an_expired_ca_is_replaced_at_once() {
        let late = on(6 * 365);
        let next = step(&fresh(), late);
        assert!(!next.is_rotating() && next.ca_expires() > late.now);
    }

    #[test]
    fn parts_that_do_not_belong_together_are_refused() {
        let other = fresh().to_data();
        for names in [&[TRUSTED][..], &[CA_KEY], &[LEAF_KEY], &[LEAF, LEAF_KEY]] {
            let mut data = fresh().to_data();
            data.extend(names.iter().map(|&name| (name.into(), other[name].clone())));
            assert!(Authority::from_data(&data).is_none(), "{names:?}");
        }
    }
}
