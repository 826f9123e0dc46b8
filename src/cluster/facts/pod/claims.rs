//! The volumes and devices that a pod claims.

use serde::Deserialize;

use super::limits::MAX_NAME_LEN;
use crate::api::{Name, Problem, Table};
use crate::engine::items::ClaimSource;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Volume {
    persistent_volume_claim: Option<VolumeClaim>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct VolumeClaim {
    claim_name: Name,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeviceClaim {
    name: Name,
    resource_claim_name: Option<Name>,
    resource_claim_template_name: Option<Name>,
    /// Where Kubernetes 1.30 has those two.
    source: Option<Box<DeviceClaim>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeviceClaimStatus {
    name: Name,
    resource_claim_name: Option<Name>,
}

/// The API server takes a name of any length, and no claim can have a long one.
pub fn of_volumes(volumes: &[Volume]) -> Vec<Name> {
    let claims = volumes
        .iter()
        .filter_map(|volume| volume.persistent_volume_claim.as_ref());
    let names = claims.map(|claim| claim.claim_name.clone());
    names.filter(|name| name.len() <= MAX_NAME_LEN).collect()
}

pub fn of_devices(claims: &[DeviceClaim]) -> Result<Vec<ClaimSource>, Problem> {
    let source = |claim: &DeviceClaim| {
        let own = claim.source.as_deref().unwrap_or(claim);
        match (
            own.resource_claim_name.clone(),
            own.resource_claim_template_name.clone(),
        ) {
            (Some(name), None) => Ok(ClaimSource::Shared(name)),
            (None, Some(template)) => Ok(ClaimSource::Template {
                entry: claim.name.clone(),
                template,
            }),
            _ => Err(Problem::new(format!("spec.resourceClaims[{:.64}] must have one of resourceClaimName and resourceClaimTemplateName", claim.name), "correct it").at("spec.resourceClaims")),
        }
    };
    claims.iter().map(source).collect()
}

pub fn made_for_pod(statuses: &[DeviceClaimStatus]) -> Table<Name> {
    let made = |status: &DeviceClaimStatus| {
        Some((status.name.clone(), status.resource_claim_name.clone()?))
    };
    statuses.iter().filter_map(made).collect()
}
