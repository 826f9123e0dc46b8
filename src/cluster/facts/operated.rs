//! An object of a described kind that podgate suspends and resumes, such as a RayJob.

use std::sync::Arc;

use serde_json::Value;

use super::{Kind, Metadata, Object, job, owner, shape};
use crate::api::Description;
use crate::engine::facts::{Fact, Job, OwnerKind, Template};

pub fn translate(description: &'static Description, json: &str) -> serde_json::Result<Object> {
    let (metadata, object) = (Metadata::of(json)?, serde_json::from_str::<Value>(json)?);
    let (mut owner, mut remarks) = owner::from_metadata(OwnerKind::Other, &metadata);
    shape::attach(
        description,
        &object,
        &shape::as_written,
        &mut owner,
        &mut remarks,
    );
    if let Some(switch) = description
        .switch(&object)
        .filter(|_| metadata.deletion_timestamp.is_none())
    {
        let template = Template {
            namespace: metadata.namespace.clone(),
            controller: Some(Kind::Operated(description).reference(&metadata.identity())),
            ..Template::default()
        };
        let sets = owner.shape.iter().flat_map(|shape| shape.sets());
        owner.job = Some(Arc::new(Job {
            template: Arc::new(template),
            wanted: sets.fold(0, |sum, set| sum.saturating_add(set.count)),
            left_to: (switch.managed_elsewhere)
                .or_else(|| owner.controller.as_ref().map(job::describe)),
            ..job::from_metadata(&metadata, switch.is_suspended)
        }));
    }
    let fact = Fact::Owner(metadata.uid.clone(), Some(Box::new(owner)));
    Ok(Object {
        remarks,
        ..Object::new(&metadata, fact)
    })
}
