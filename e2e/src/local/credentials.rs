//! The keys and tokens of one control plane, made afresh each time.

use std::net::SocketAddr;

use anyhow::{Result, anyhow};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair,
    PKCS_ECDSA_P256_SHA256,
};
use ring::rand::{SystemRandom, generate};
use serde_json::json;

use crate::Sandbox;

pub const ADMIN: &str = "admin";
pub const PODGATE: &str = "podgate";
pub const CONTROLLER_MANAGER: &str = "system:kube-controller-manager";
pub const SCHEDULER: &str = "system:kube-scheduler";

pub const API_SERVER_FLAGS: [&str; 6] = [
    "--tls-cert-file=serving.crt",
    "--tls-private-key-file=serving.key",
    "--token-auth-file=tokens.csv",
    "--service-account-key-file=accounts.pub",
    "--service-account-signing-key-file=accounts.key",
    "--service-account-issuer=https://kubernetes.default.svc",
];

pub struct Credentials {
    authority: String,
    secret: String,
}

impl Credentials {
    /// Writes the files that [`API_SERVER_FLAGS`] names.
    pub fn create(sandbox: &Sandbox) -> Result<Self> {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let name = &mut authority.distinguished_name;
        name.push(DnType::CommonName, "podgate test cluster");
        let authority = CertifiedIssuer::self_signed(
            authority,
            KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?,
        )?;
        let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
        let serving = CertificateParams::new(["127.0.0.1".into()])?.signed_by(&key, &authority)?;
        sandbox.write("serving.crt", serving.pem())?;
        sandbox.write("serving.key", key.serialize_pem())?;

        let accounts = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
        sandbox.write("accounts.key", accounts.serialize_pem())?;
        sandbox.write("accounts.pub", accounts.public_key_pem())?;

        let secret = generate::<[u8; 24]>(&SystemRandom::new());
        let secret = secret.map_err(|_| anyhow!("the system has no random numbers"))?;
        let credentials = Self {
            authority: BASE64_STANDARD.encode(authority.pem()),
            secret: BASE64_URL_SAFE_NO_PAD.encode(secret.expose()),
        };
        let tokens = [ADMIN, PODGATE, CONTROLLER_MANAGER, SCHEDULER].map(|user| {
            let group = if user == ADMIN {
                "system:masters"
            } else {
                "components"
            };
            format!("{},{user},{user},{group}\n", credentials.token(user))
        });
        sandbox.write("tokens.csv", tokens.concat())?;
        Ok(credentials)
    }

    pub fn kubeconfig(&self, user: &str, server: SocketAddr) -> String {
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "local", "cluster": {
                "server": format!("https://{server}"),
                "certificate-authority-data": self.authority,
            }}],
            "users": [{"name": user, "user": {"token": self.token(user)}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": user}}],
            "current-context": "local",
        })
        .to_string()
    }

    fn token(&self, user: &str) -> String {
        format!("{}-{}", user.replace(':', "-"), self.secret)
    }
}
