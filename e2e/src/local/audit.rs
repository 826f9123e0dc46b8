//! The API server's own account of podgate's requests.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::credentials::PODGATE;
use crate::Sandbox;

pub const LOG: &str = "audit.log";

/// One completed request. Parts that do not apply are empty.
#[derive(Clone, Debug)]
pub struct AuditEntry {
    pub verb: String,
    /// With its subresource, as in `pods/eviction`.
    pub resource: String,
    pub namespace: String,
    pub name: String,
    pub uri: String,
    pub code: u64,
}

impl AuditEntry {
    /// Whether it asked to change something, successfully or not. A dry run does not.
    pub fn is_write(&self) -> bool {
        !matches!(&*self.verb, "get" | "list" | "watch") && !self.uri.contains("dryRun=")
    }
}

pub fn api_server_flags(sandbox: &Sandbox) -> Result<[String; 2]> {
    let policy = json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived", "ResponseStarted"],
        "rules": [{"level": "Metadata", "users": [PODGATE]}],
    });
    let policy = sandbox.write("audit-policy.json", policy.to_string())?;
    Ok([
        format!("--audit-policy-file={}", policy.display()),
        format!("--audit-log-path={LOG}"),
    ])
}

/// Reads an API server's audit log in its JSON format.
pub fn read(log: &Path) -> Result<Vec<AuditEntry>> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let log = std::fs::read_to_string(log)?;
    // The last line may be half written.
    let events = log.lines().flat_map(serde_json::from_str::<Value>);
    let entries = events.map(|event| {
        let object = &event["objectRef"];
        let mut resource = text(&object["resource"]);
        if let Some(subresource) = object["subresource"].as_str() {
            resource = format!("{resource}/{subresource}");
        }
        AuditEntry {
            verb: text(&event["verb"]),
            resource,
            namespace: text(&object["namespace"]),
            name: text(&object["name"]),
            uri: text(&event["requestURI"]),
            code: event["responseStatus"]["code"].as_u64().unwrap_or_default(),
        }
    });
    Ok(entries.collect())
}
