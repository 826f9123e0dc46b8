//! Trouble that lies outside podgate's quota but looks like podgate's doing.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use crate::api::Name;
use crate::controller::facts::{Identity, Kind, Note, Object};
use crate::controller::write::{Event, Events};

/// Most pods that find no node at first find one soon after.
const SCHEDULING_PATIENCE: Duration = Duration::from_secs(10);

/// Each map is keyed by [`Kind::key`].
#[derive(Default)]
pub struct Warnings {
    opted_in: HashSet<Name>,
    quotas: HashMap<Name, Finding>,
    unschedulable: HashMap<Name, Finding>,
}

struct Finding {
    identity: Identity,
    detail: Name,
    since: Instant,
    reported: bool,
}

impl Warnings {
    pub fn put(&mut self, kind: Kind, key: &Name, object: &Object) {
        let (findings, detail) = match &object.note {
            Some(Note::Unschedulable(detail)) => (&mut self.unschedulable, detail),
            Some(Note::CountsGatedPods(detail)) => (&mut self.quotas, detail),
            _ if object.is_opted_in() => return self.opted_in.extend([key.clone()]),
            _ => return self.remove(kind, key),
        };
        findings.entry(key.clone()).or_insert_with(|| Finding {
            identity: object.identity.clone(),
            detail: detail.clone(),
            since: Instant::now(),
            reported: false,
        });
    }

    pub fn remove(&mut self, kind: Kind, key: &str) {
        match kind {
            Kind::Pod => _ = self.unschedulable.remove(key),
            Kind::ResourceQuota => _ = self.quotas.remove(key),
            Kind::Namespace => _ = self.opted_in.remove(key),
            _ => {}
        }
    }

    pub fn replace_pods(&mut self, pods: &[Object]) {
        let mut earlier = std::mem::take(&mut self.unschedulable);
        for pod in pods.iter().filter(|pod| pod.note.is_some()) {
            let uid = &pod.identity.uid;
            self.unschedulable.extend(earlier.remove_entry(uid));
            self.put(Kind::Pod, uid, pod);
        }
    }

    pub fn unschedulable_pods(&self) -> usize {
        self.unschedulable.len()
    }

    pub fn report(&mut self, events: &mut Events) {
        for quota in self.quotas.values_mut().filter(|quota| !quota.reported) {
            let namespace = Identity {
                name: quota.identity.namespace.clone(),
                ..Identity::default()
            };
            if self.opted_in.contains(&Kind::Namespace.key(&namespace)) {
                let note = format!(
                    "This quota limits {} and also counts the pods that wait at podgate's gate, so \
                     it can refuse pods that would only have queued. Raise or remove the limit.",
                    quota.detail
                );
                events.push(quota.report(Kind::ResourceQuota, "CountsGatedPods", note));
            }
        }
        for pod in self.unschedulable.values_mut() {
            if !pod.reported && pod.since.elapsed() >= SCHEDULING_PATIENCE {
                let note = format!(
                    "The pod holds quota but fits no node. Add nodes, lower the quota to what the \
                     nodes can hold, or set waitForPodsReady. The scheduler says: {}",
                    pod.detail
                );
                events.push(pod.report(Kind::Pod, "HoldsQuotaUnscheduled", note));
            }
        }
    }
}

impl Finding {
    fn report(&mut self, kind: Kind, reason: &'static str, note: String) -> Event {
        self.reported = true;
        Event {
            kind,
            regarding: self.identity.clone(),
            reason,
            action: "Check",
            note,
        }
    }
}
