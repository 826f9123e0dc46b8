//! Trouble that lies outside podgate's quota but looks like podgate's doing, and keys that have no
//! effect.

use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};

use crate::api::{Name, kueue};
use crate::cluster::facts::keys::Remark;
use crate::cluster::facts::{Identity, Kind, Note, Object};
use crate::controller::write::{Event, Events, REMINDER};
use crate::engine::Overlap;
use crate::engine::effects::Warning;
use crate::engine::facts::OwnerRef;

/// Most pods that find no node at first find one soon after.
const SCHEDULING_PATIENCE: Duration = Duration::from_secs(10);

/// Each map is keyed by [`Kind::key`].
#[derive(Default)]
pub struct Warnings {
    opted_in: HashSet<Name>,
    quotas: HashMap<Name, Finding>,
    unschedulable: HashMap<Name, Finding>,
    /// They wait for their namespace to opt in, if it has not.
    remarks: HashMap<(Kind, Name), Vec<Event>>,
}

struct Finding {
    identity: Identity,
    detail: Name,
    since: Instant,
    reported_at: Option<Instant>,
}

impl Warnings {
    pub fn put(&mut self, kind: Kind, key: &Name, object: &Object) {
        self.put_note(kind, key, object);
        if !object.remarks.is_empty() {
            let (namespace, author) = (&object.identity.namespace, object.author(kind));
            let events = remarks(namespace, &author, &object.remarks).collect();
            self.remarks.insert((kind, key.clone()), events);
        }
    }

    fn put_note(&mut self, kind: Kind, key: &Name, object: &Object) {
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
            reported_at: None,
        });
    }

    pub fn remove(&mut self, kind: Kind, key: &Name) {
        self.remarks.remove(&(kind, key.clone()));
        match kind {
            Kind::Pod => _ = self.unschedulable.remove(key),
            Kind::ResourceQuota => _ = self.quotas.remove(key),
            Kind::Namespace => _ = self.opted_in.remove(key),
            _ => {}
        }
    }

    pub fn replace_pods(&mut self, pods: &[Object]) {
        let mut earlier = std::mem::take(&mut self.unschedulable);
        for pod in pods
            .iter()
            .filter(|pod| pod.note.is_some() || !pod.remarks.is_empty())
        {
            let uid = &pod.identity.uid;
            self.unschedulable.extend(earlier.remove_entry(uid));
            self.put(Kind::Pod, uid, pod);
        }
    }

    pub fn unschedulable_pods(&self) -> usize {
        self.unschedulable.len()
    }

    pub fn report(&mut self, events: &mut Events) {
        let is_opted_in = |name: &Name| {
            let namespace = Identity {
                name: name.clone(),
                ..Identity::default()
            };
            self.opted_in.contains(&Kind::Namespace.key(&namespace))
        };
        let is_due = |event: &Event| event.namespace.is_empty() || is_opted_in(&event.namespace);
        let due = self.remarks.extract_if(|_, own| own.iter().all(is_due));
        due.flat_map(|(_, own)| own)
            .for_each(|event| events.push(event));
        for quota in self.quotas.values_mut().filter(|quota| quota.is_due()) {
            if is_opted_in(&quota.identity.namespace) {
                let note = format!(
                    "This quota limits {} and also counts the pods that wait at podgate's gate, so \
                     it can refuse pods that would only have queued. Raise or remove the limit.",
                    quota.detail
                );
                events.push(quota.report(Kind::ResourceQuota, "CountsGatedPods", note));
            }
        }
        for pod in self.unschedulable.values_mut() {
            if pod.is_due() && pod.since.elapsed() >= SCHEDULING_PATIENCE {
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
    fn is_due(&self) -> bool {
        self.reported_at.is_none_or(|at| at.elapsed() >= REMINDER)
    }

    fn report(&mut self, kind: Kind, reason: &'static str, note: String) -> Event {
        self.reported_at = Some(Instant::now());
        Event::finding(
            &self.identity.namespace,
            kind.reference(&self.identity),
            reason,
            note,
        )
    }
}

pub fn remarks(
    namespace: &Name,
    author: &OwnerRef,
    remarks: &[Remark],
) -> impl Iterator<Item = Event> {
    remarks.iter().map(|remark| Event {
        topic: Some(remark.key.clone()),
        ..Event::finding(
            namespace,
            author.clone(),
            "IgnoredKey",
            remark.problem.to_string(),
        )
    })
}

pub fn of_engine(warning: Warning) -> Event {
    Event::finding(
        &warning.namespace,
        warning.object,
        warning.concern.name(),
        warning.problem.to_string(),
    )
}

/// `None` unless it is about a ClusterQueue.
pub fn of_overlap(queue: &Identity, overlap: Overlap) -> Option<Event> {
    let kind = Kind::Queue(kueue::Kind::ClusterQueue);
    (overlap.kind == kind.name()).then(|| Event {
        topic: Some(overlap.problem.to_string().into()),
        ..Event::finding(
            &queue.namespace,
            kind.reference(queue),
            "KueueRunning",
            overlap.problem.to_string(),
        )
    })
}
