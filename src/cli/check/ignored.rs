//! What users have written and podgate does not act on.

use super::finding::{Code, Finding};
use crate::api::names;
use crate::cli::shared::ObjectId;
use crate::cluster::facts::keys::Remark;
use crate::engine::effects::{Concern, Warning};

pub fn keys<'a>(id: &'a ObjectId, remarks: &'a [Remark]) -> impl Iterator<Item = Finding> + 'a {
    let finding =
        |remark: &Remark| Finding::new(Code::IgnoredKey, Some(id), &remark.problem).warning();
    remarks.iter().map(finding)
}

pub fn warning(id: &ObjectId, warning: &Warning) -> Finding {
    let (code, clue) = match warning.concern {
        Concern::FrameworkOff if &*warning.object.kind_name == "Job" => {
            (Code::FrameworkOff, "suspend")
        }
        Concern::FrameworkOff => (Code::FrameworkOff, names::QUEUE_LABEL),
        Concern::DevicesNotCharged => (Code::DevicesNotCharged, "resourceClaims"),
        Concern::FlavorShort => (Code::FlavorShort, "nodeSelector"),
        Concern::KueueRunning => (Code::KueueRunning, names::QUEUE_LABEL),
        Concern::InvalidPod => (Code::InvalidSpec, "annotations"),
        Concern::OwnerNotRead => (Code::OwnerNotRead, "ownerReferences"),
        Concern::Paused | Concern::ResumedWithoutQuota | Concern::TimeLimitExceeded => {
            (Code::JobSuspended, "suspend")
        }
    };
    Finding::new(code, Some(id), &warning.problem)
        .warning()
        .at(clue)
}
