//! The pods of an object whose kind has a description, such as a RayJob.

use serde_json::Value;

use super::objects::stored;
use super::{Content, Defaults, Manifest};
use crate::api::Frameworks;
use crate::cluster::facts::keys::Remark;
use crate::cluster::facts::shape;
use crate::engine::facts::Reading;
use crate::sim::{Workload, workloads_of};

/// Of all its replicas together. Each is a workload of the model.
const MAX_SETS: u64 = 10_000;

pub struct Described {
    /// As a look-up would find it.
    pub reading: Reading,
    pub remarks: Vec<Remark>,
    /// Empty if they cannot be worked out, or are too many.
    pub sets: Vec<Workload>,
}

impl Manifest {
    /// `None` unless `frameworks` cover and describe its kind.
    pub fn described(&self, frameworks: &Frameworks, defaults: &Defaults) -> Option<Described> {
        let Content::Owner(reading) = &self.content else {
            return None;
        };
        let description =
            frameworks.description(&reading.owner.api_version, &reading.owner.kind_name)?;
        let (mut reading, mut remarks) = (Reading::clone(reading), self.remarks.clone());
        let owner = reading.found.as_mut().ok()?;
        let estimate = |template: &Value| defaults.admit_template(&self.id, template.clone());
        shape::attach(
            description,
            &stored(self.node.to_value(), &self.id),
            &estimate,
            owner,
            &mut remarks,
        );
        let shape = owner.shape.clone()?;
        let is_small = u64::from(shape.replicas()) * shape.sets().len() as u64 <= MAX_SETS
            && !shape.sets().is_empty();
        let sets = is_small.then(|| workloads_of(&reading, description));
        Some(Described {
            sets: sets.unwrap_or_default(),
            reading,
            remarks,
        })
    }
}
