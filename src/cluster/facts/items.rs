//! Nodes, volumes, and the objects of dynamic resource allocation.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::NodeSelector;
use serde::Deserialize;
use serde::de::{DeserializeOwned, Error, IgnoredAny};

use super::requests::RawAmounts;
use super::{Metadata, Object, queues};
use crate::api::Name;
use crate::engine::facts::Fact;
use crate::engine::items::{
    Allocation, DeviceClaim, DeviceClass, DeviceRequest, Item, ItemKind, Node,
};
use crate::engine::selector::Selector;

/// The most devices that one claim can be given, and so what `allocationMode: All` may come to.
const MAX_DEVICES: u32 = 32;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Raw<Spec: Default, Status: Default> {
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeStatus {
    allocatable: RawAmounts,
}

/// Of a volume, a claim of one, or a DeviceClass.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_affinity: VolumeAffinity,
    volume_name: Option<Name>,
    extended_resource_name: Option<Name>,
}

#[derive(Default, Deserialize)]
struct VolumeAffinity {
    required: Option<NodeSelector>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClaimSpec {
    devices: Devices,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Devices {
    requests: Vec<Request>,
}

/// Also an alternative, and the content of `exactly`. Before v1beta2 a request had that itself.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Request {
    name: String,
    exactly: Option<Box<Request>>,
    first_available: Vec<Request>,
    device_class_name: Name,
    allocation_mode: String,
    count: Option<u64>,
    admin_access: Option<bool>,
}

#[derive(Default, Deserialize)]
struct ClaimStatus {
    allocation: Option<RawAllocation>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RawAllocation {
    devices: Results,
    node_selector: Option<NodeSelector>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Results {
    results: Vec<Device>,
}

#[derive(Deserialize)]
struct Device {
    /// The request's name and, after a slash, the alternative's.
    request: String,
}

pub fn translate(kind: ItemKind, json: &str) -> serde_json::Result<Object> {
    let metadata = Metadata::of(json)?;
    let item = match kind {
        ItemKind::Node => {
            let amounts = parse::<IgnoredAny, NodeStatus>(json)?
                .status
                .allocatable
                .into_iter();
            let amounts = amounts
                .filter_map(|(name, raw)| Some((name, raw.get().trim_matches('"').parse().ok()?)));
            Item::Node(Node::new(
                metadata.name.clone(),
                &metadata.labels,
                amounts.collect(),
            ))
        }
        ItemKind::Volume => {
            Item::Volume(terms(spec::<Spec>(json)?.node_affinity.required.as_ref())?)
        }
        ItemKind::VolumeClaim => Item::VolumeClaim(
            spec::<Spec>(json)?
                .volume_name
                .filter(|name| !name.is_empty()),
        ),
        ItemKind::DeviceClass => Item::DeviceClass(DeviceClass {
            extended_resource: spec::<Spec>(json)?.extended_resource_name,
            created_at: metadata.creation_timestamp.unwrap_or_default(),
        }),
        ItemKind::ClaimTemplate => claim(&spec::<Raw<ClaimSpec, IgnoredAny>>(json)?.spec, None)?,
        ItemKind::Claim => {
            let Raw { spec, status } = parse::<ClaimSpec, ClaimStatus>(json)?;
            claim(&spec, status.allocation)?
        }
    };
    let key = kind.key(&metadata.namespace, &metadata.name);
    Ok(Object::new(&metadata, Fact::Item(key, Some(item))))
}

fn parse<A, B>(json: &str) -> serde_json::Result<Raw<A, B>>
where
    A: Default + DeserializeOwned,
    B: Default + DeserializeOwned,
{
    serde_json::from_str(json)
}

fn spec<T: Default + DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    Ok(parse::<T, IgnoredAny>(json)?.spec)
}

fn terms(selector: Option<&NodeSelector>) -> serde_json::Result<Vec<Selector>> {
    queues::node_terms(selector)
        .map_err(|error| Error::custom(format!("its node selector {error}")))
}

fn claim(spec: &ClaimSpec, allocation: Option<RawAllocation>) -> serde_json::Result<Item> {
    let (mut requests, mut classes) = (Vec::new(), BTreeMap::new());
    for request in &spec.devices.requests {
        let only = request.exactly.as_deref().unwrap_or(request);
        let alternatives = match &request.first_available[..] {
            [] if only.admin_access == Some(true) => continue,
            [] => vec![(request.name.clone(), only)],
            all => Vec::from_iter(
                all.iter()
                    .map(|one| (format!("{}/{}", request.name, one.name), one)),
            ),
        };
        if alternatives
            .iter()
            .any(|(_, one)| one.device_class_name.is_empty())
        {
            let name = &request.name;
            return Err(Error::custom(format!(
                "the request {name:.64} names no deviceClassName; add one"
            )));
        }
        requests.push(alternatives.iter().map(|(_, one)| one.most()).collect());
        classes.extend(
            alternatives
                .into_iter()
                .map(|(name, one)| (name, &one.device_class_name)),
        );
    }
    let allocation = allocation.map(|allocation| {
        let mut devices = BTreeMap::<Name, u32>::new();
        for class in
            (allocation.devices.results.iter()).filter_map(|device| classes.get(&device.request))
        {
            *devices.entry(Name::clone(class)).or_default() += 1;
        }
        let affinity = terms(allocation.node_selector.as_ref());
        affinity.map(|affinity| Allocation {
            devices: devices.into_iter().collect(),
            affinity,
        })
    });
    Ok(Item::Claim(Box::new(DeviceClaim {
        requests,
        allocation: allocation.transpose()?,
    })))
}

impl Request {
    fn most(&self) -> DeviceRequest {
        DeviceRequest {
            class: self.device_class_name.clone(),
            count: match &*self.allocation_mode {
                "All" => MAX_DEVICES,
                _ => self
                    .count
                    .unwrap_or(1)
                    .max(1)
                    .try_into()
                    .unwrap_or(u32::MAX),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::tests::translate;
    use super::super::{Kind, Note};
    use super::*;

    fn read(requests: Value, status: Value) -> Object {
        let claim = json!({"metadata": {"name": "c"}, "spec": {"devices": {"requests": requests}}, "status": status});
        translate(Kind::Item(ItemKind::Claim), &claim)
    }

    fn claim(requests: Value, status: Value) -> DeviceClaim {
        match read(requests, status).fact {
            Some(Fact::Item(_, Some(Item::Claim(claim)))) => *claim,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn every_form_of_request_is_counted() {
        let requests = json!([
            {"name": "plain", "exactly": {"deviceClassName": "a"}},
            {"name": "old", "deviceClassName": "a", "count": 2},
            {"name": "all", "exactly": {"deviceClassName": "b", "allocationMode": "All"}},
            {"name": "watch", "exactly": {"deviceClassName": "a", "adminAccess": true}},
            {"name": "either", "firstAvailable": [{"name": "x", "deviceClassName": "a"}, {"name": "y", "deviceClassName": "b", "count": 4}]},
        ]);
        let results =
            ["plain", "watch", "either/y", "either/y"].map(|name| json!({"request": name}));
        let claim = claim(
            requests,
            json!({"allocation": {"devices": {"results": results}}}),
        );
        let counts =
            (claim.requests.iter()).map(|all| Vec::from_iter(all.iter().map(|one| one.count)));
        assert_eq!(
            json!(Vec::from_iter(counts)),
            json!([[1], [2], [32], [1, 4]])
        );
        assert_eq!(
            json!(claim.allocation.unwrap().devices),
            json!({"a": 1, "b": 2})
        );
    }

    #[test]
    fn a_request_without_a_class_is_named() {
        let note = read(json!([{"name": "gpu", "exactly": {"count": 1}}]), json!({})).note;
        assert!(
            matches!(note, Some(Note::Unreadable(why)) if why.contains("request gpu names no deviceClassName"))
        );
    }
}
