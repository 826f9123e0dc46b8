//! Kubernetes Events. Each thing is said once, whichever replica says it.

use std::collections::{HashMap, VecDeque};
use std::hash::{Hash, Hasher};

use fnv::FnvHasher;
use serde_json::{Value, json};

use crate::api::preemption::PodRef;
use crate::controller::api_server::escape;
use crate::controller::facts::{Identity, Kind};

const MAX_NOTE_BYTES: usize = 1024;
/// Leaves room in a name for the digest.
const MAX_NAME_PREFIX: usize = 230;
const MAX_REMEMBERED: usize = 20_000;
const MAX_ATTEMPTS: u8 = 5;

/// Always a warning, about an object of the core group.
#[derive(Clone, Debug)]
pub struct Event {
    pub kind: Kind,
    pub regarding: Identity,
    pub reason: &'static str,
    /// What podgate was doing.
    pub action: &'static str,
    pub note: String,
}

impl Event {
    pub fn on_pod(pod: &PodRef, reason: &'static str, action: &'static str, note: String) -> Self {
        let regarding = Identity {
            namespace: pod.namespace.clone(),
            name: pod.name.clone(),
            uid: pod.uid.clone(),
            version: 0,
        };
        Self {
            kind: Kind::Pod,
            regarding,
            reason,
            action,
            note,
        }
    }

    /// Part of the Event's name, so that the API server turns a repeat away.
    fn digest(&self) -> u64 {
        let mut hasher = FnvHasher::default();
        (&self.regarding.uid, self.reason).hash(&mut hasher);
        hasher.finish()
    }

    /// The path and the body that create it.
    pub fn request(&self) -> (String, Value) {
        let Identity {
            namespace,
            name,
            uid,
            ..
        } = &self.regarding;
        let prefix = name[..name.floor_char_boundary(MAX_NAME_PREFIX)].trim_end_matches(['-', '.']);
        let body = json!({
            "metadata": {"name": format!("{prefix}.{:016x}", self.digest())},
            "eventTime": format!("{:.6}", jiff::Timestamp::now()),
            "reportingController": "podgate.dev/podgate",
            "reportingInstance": "podgate",
            "type": "Warning",
            "reason": self.reason,
            "action": self.action,
            "note": self.note[..self.note.floor_char_boundary(MAX_NOTE_BYTES)],
            "regarding": {
                "apiVersion": "v1",
                "kind": self.kind.name(),
                "namespace": namespace,
                "name": name,
                "uid": uid,
            },
        });
        let namespace = escape(namespace);
        let path = format!("/apis/events.k8s.io/v1/namespaces/{namespace}/events");
        (path, body)
    }
}

/// Events that have yet to be sent. They are a courtesy: past a limit, new ones are dropped.
#[derive(Default)]
pub struct Events {
    pending: VecDeque<Event>,
    /// By digest, how often each has been queued.
    said: HashMap<u64, u8>,
}

impl Events {
    pub fn push(&mut self, event: Event) {
        if self.said.len() >= MAX_REMEMBERED {
            self.said.clear();
        }
        if !self.said.contains_key(&event.digest()) {
            self.push_again(event);
        }
    }

    /// For an Event whose write got no answer.
    pub fn push_again(&mut self, event: Event) {
        if self.pending.len() < MAX_REMEMBERED {
            let attempts = self.said.entry(event.digest()).or_default();
            if *attempts < MAX_ATTEMPTS {
                *attempts += 1;
                self.pending.push_back(event);
            }
        }
    }

    pub fn pop(&mut self) -> Option<Event> {
        self.pending.pop_front()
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
        let failures = (0..100).map_while(|_| events.pop().map(|event| events.push_again(event)));
        assert_eq!(failures.count(), usize::from(MAX_ATTEMPTS));
    }
}
