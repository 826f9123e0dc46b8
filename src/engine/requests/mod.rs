//! Work for the outside world. A [`Task`] says only what is to be done; the request is built when
//! it is sent, from the state at that moment, so a task that has lost its point sends nothing.

mod answers;
mod build;
mod outbox;

pub use outbox::Outbox;

use super::claims::RecordId;
use super::effects::Exemption;
use super::facts::OwnerRef;
use super::pods::PodId;
use crate::api::Name;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Task {
    Release(PodId),
    RehearseRelease(PodId),
    Adopt(PodId),
    Evict(PodId),
    RehearseEviction(PodId),
    Explain(PodId),
    SaveRecord(RecordId),
    DeleteRecord(Name),
    LookUpOwner(Name, OwnerRef),
    Confirm(Name, Exemption),
}

/// The pods that a request is about, each at the version that it had then.
pub type Subjects = smallvec::SmallVec<[(PodId, u64); 1]>;
