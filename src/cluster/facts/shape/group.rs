//! The PodGroups of coscheduling and Volcano. They give a minimum, and say nothing of the pods.

use serde_json::Value;

use super::fields::Cursor;
use super::{MAX_NAME_LEN, MAX_SETS};
use crate::api::{Problem, names};
use crate::cluster::facts::Metadata;
use crate::engine::facts::{OwnerKind, OwnerRef, PodSet, Shape};

const KIND: &str = "PodGroup";
const COSCHEDULING: &str = "scheduling.x-k8s.io/v1alpha1";
const VOLCANO: &str = "scheduling.volcano.sh/v1beta1";

pub fn named_by(pod: &Metadata) -> Option<Box<OwnerRef>> {
    let volcano = names::VOLCANO_GROUP_ANNOTATIONS
        .iter()
        .find_map(|key| pod.annotations.get(key));
    let coscheduling = pod.labels.get(names::COSCHEDULING_GROUP_LABEL);
    let (api_version, name) =
        (coscheduling.map(|name| (COSCHEDULING, name))).or(volcano.map(|name| (VOLCANO, name)))?;
    (1..=253).contains(&name.len()).then(|| {
        Box::new(OwnerRef {
            api_version: api_version.into(),
            kind_name: KIND.into(),
            ..OwnerRef::new(OwnerKind::Other, name.clone(), Default::default())
        })
    })
}

/// `None` for any other kind.
pub fn shape(reference: &OwnerRef, json: &str) -> Option<Shape> {
    if &*reference.kind_name != KIND || ![COSCHEDULING, VOLCANO].contains(&&*reference.api_version)
    {
        return None;
    }
    let object: Value = serde_json::from_str(json).ok()?;
    Some(match sets(&Cursor::new(&object)) {
        // Volcano makes such a group for each pod that has none.
        Ok(sets) if sets.iter().all(|set| set.name.is_empty() && set.min <= 1) => {
            Shape::one_by_one(sets, 1, None)
        }
        Ok(sets) => Shape::whole(sets, 1),
        Err(fault) => Shape::one_by_one(Vec::new(), 0, Some(fault)),
    })
}

fn sets(group: &Cursor) -> Result<Vec<PodSet>, Problem> {
    let set = |name: &str, min: u32| PodSet {
        name: name.into(),
        count: min,
        min,
        ..PodSet::default()
    };
    let total = group.number(Some("/spec/minMember"))?.unwrap_or(1);
    let mut tasks = Vec::new();
    if let Some(table) = group.find("/spec/minTaskMember") {
        for (name, entry) in table.entries()? {
            let min = entry.value().as_u64().and_then(|min| min.try_into().ok());
            let name = name
                .filter(|name| (1..=MAX_NAME_LEN).contains(&name.len()) && tasks.len() < MAX_SETS);
            let (name, min) = name.zip(min).ok_or_else(|| {
                table.wrong(&format!("a number for each of up to {MAX_SETS} tasks"))
            })?;
            tasks.push(set(name, min));
        }
    }
    // Otherwise the pods of any task count towards the minimum.
    let is_split =
        tasks.iter().map(|task| u64::from(task.min)).sum::<u64>() == u64::from(total) && total > 1;
    tasks.retain(|_| is_split);
    tasks.push(set("", if is_split { 0 } else { total }));
    Ok(tasks)
}
