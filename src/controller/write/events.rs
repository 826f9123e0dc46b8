//! Kubernetes Events. Each thing is said once, whichever replica says it.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};

use fnv::FnvHasher;
use serde_json::{Value, json};

use crate::api::preemption::PodRef;
use crate::api::{Name, is_unprintable};
use crate::controller::api_server::escape;
use crate::engine::facts::{OwnerKind, OwnerRef};
use crate::engine::lanes::{Lane, Lanes};

const MAX_NOTE_BYTES: usize = 1024;
/// Leaves room in a name for the digest.
const MAX_NAME_PREFIX: usize = 230;
const MAX_REMEMBERED: usize = 20_000;
/// For each namespace, how many may wait and how many may be on their way.
const MAX_PENDING: usize = 2000;
const WIDTH: usize = 4;
const MAX_ATTEMPTS: u8 = 5;

/// Always a warning.
#[derive(Clone, Debug)]
pub struct Event {
    /// Empty for a cluster-scoped object.
    pub namespace: Name,
    pub regarding: OwnerRef,
    pub reason: &'static str,
    /// Tells apart the Events of one object that have the same reason.
    pub topic: Option<Name>,
    /// What podgate was doing.
    pub action: &'static str,
    pub note: String,
}

impl Event {
    /// Or on the Job that the reference stands for, once for each of its runs.
    pub fn on_pod(pod: &PodRef, reason: &'static str, action: &'static str, note: String) -> Self {
        let (api_version, kind) = pod.kind();
        let regarding = OwnerRef {
            api_version: api_version.into(),
            kind_name: kind.into(),
            ..OwnerRef::new(
                OwnerKind::Other,
                pod.name.clone(),
                pod.job().unwrap_or(&pod.uid).into(),
            )
        };
        let topic = pod.job().map(|_| pod.uid.clone());
        Self {
            namespace: pod.namespace.clone(),
            regarding,
            reason,
            topic,
            action,
            note,
        }
    }

    /// On what podgate has found in an object.
    pub fn finding(
        namespace: &Name,
        regarding: OwnerRef,
        reason: &'static str,
        note: String,
    ) -> Self {
        Self {
            namespace: namespace.clone(),
            regarding,
            reason,
            topic: None,
            action: "Check",
            note,
        }
    }

    /// Part of the Event's name, so that the API server turns a repeat away.
    fn digest(&self) -> u64 {
        let mut hasher = FnvHasher::default();
        (&self.regarding.uid, self.reason).hash(&mut hasher);
        self.topic.iter().for_each(|topic| topic.hash(&mut hasher));
        hasher.finish()
    }

    /// The path and the body that create it.
    pub fn request(&self) -> (String, Value) {
        let OwnerRef {
            api_version,
            kind_name,
            name,
            uid,
            ..
        } = &self.regarding;
        let namespace = &self.namespace;
        // Not every kind's names would do for an Event.
        let is_plain = |c: &char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(*c);
        let prefix: String = name
            .chars()
            .filter(is_plain)
            .take(MAX_NAME_PREFIX)
            .collect();
        let prefix = Some(prefix.trim_matches(['-', '.']))
            .filter(|rest| !rest.is_empty())
            .unwrap_or("owner");
        let body = json!({
            "metadata": {"name": format!("{prefix}.{:016x}", self.digest())},
            "eventTime": format!("{:.6}", jiff::Timestamp::now()),
            "reportingController": "podgate.dev/podgate",
            "reportingInstance": "podgate",
            "type": "Warning",
            "reason": self.reason,
            "action": self.action,
            "note": self.note[..self.note.floor_char_boundary(MAX_NOTE_BYTES)].replace(is_unprintable, " "),
            "regarding": {
                "apiVersion": api_version,
                "kind": kind_name,
                "namespace": namespace,
                "name": name,
                "uid": uid,
            },
        });
        let namespace = escape(if namespace.is_empty() {
            "default"
        } else {
            namespace
        });
        let path = format!("/apis/events.k8s.io/v1/namespaces/{namespace}/events");
        (path, body)
    }
}

/// Events that have yet to be sent. They are a courtesy: past a limit, new ones are dropped.
#[derive(Default)]
pub struct Events {
    pending: Lanes<Event, WIDTH>,
    /// By digest, how often each has been queued.
    said: HashMap<u64, u8>,
}

impl Events {
    pub fn push(&mut self, event: Event) {
        if self.said.len() >= MAX_REMEMBERED {
            self.said.clear();
        }
        if !self.said.contains_key(&event.digest()) {
            self.enqueue(event);
        }
    }

    fn enqueue(&mut self, event: Event) {
        let lane = Lane::of(&event.namespace, None);
        if self.pending.backlog(lane) < MAX_PENDING {
            let attempts = self.said.entry(event.digest()).or_default();
            if *attempts < MAX_ATTEMPTS {
                *attempts += 1;
                self.pending.push(lane, event);
            }
        }
    }

    /// Hand it back to [`Self::finish`].
    pub fn pop(&mut self) -> Option<Event> {
        let (lane, event) = self.pending.pop()?;
        self.pending.begin(lane);
        Some(event)
    }

    pub fn finish(&mut self, event: Event, was_answered: bool) {
        (self.pending).end(Lane::of(&event.namespace, None), was_answered);
        if !was_answered {
            self.enqueue(event);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_that_keeps_failing_is_given_up() {
        let pod = PodRef {
            namespace: "team".into(),
            name: "web".into(),
            uid: "1".into(),
        };
        let mut events = Events::default();
        events.push(Event::on_pod(&pod, "Preempted", "Evict", String::new()));
        let failures =
            (0..100).map_while(|_| events.pop().map(|event| events.finish(event, false)));
        assert_eq!(failures.count(), usize::from(MAX_ATTEMPTS));
    }
}
