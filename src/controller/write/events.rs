//! Kubernetes Events. Each thing is said once, whichever replica says it, and again only if it
//! still holds when its Event is about to expire.

use std::hash::{Hash, Hasher};
use std::time::{Duration, Instant};

use fnv::FnvHasher;
use foldhash::HashMap;
use k8s_openapi::api::events;
use serde_json::{Value, json};

use crate::api::preemption::PodRef;
use crate::api::{Name, is_unprintable};
use crate::cluster::paths;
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
/// An API server keeps an Event for an hour, by default.
const REPEAT_AFTER: Duration = Duration::from_secs(45 * 60);

/// How often to offer an Event again for as long as it holds. [`Events`] knows when it is due.
pub const REMINDER: Duration = Duration::from_secs(60);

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
    /// How often it has been said before. Each repeat is an object of its own.
    pub repeats: u32,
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
            repeats: 0,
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
            repeats: 0,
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
            "metadata": {"name": format!("{prefix}.{:016x}", self.digest().wrapping_add(self.repeats.into()))},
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
        let namespace = if namespace.is_empty() {
            "default"
        } else {
            namespace
        };
        let path = paths::collection::<events::v1::Event>(Some(namespace));
        (path, body)
    }
}

/// Events that have yet to be sent. They are a courtesy: past a limit, new ones are dropped.
#[derive(Default)]
pub struct Events {
    pending: Lanes<Event, WIDTH>,
    /// By digest.
    said: HashMap<u64, Said>,
}

struct Said {
    /// How often it has been queued since `at`.
    attempts: u8,
    at: Instant,
    repeats: u32,
}

impl Events {
    pub fn push(&mut self, event: Event) {
        self.push_at(event, Instant::now());
    }

    fn push_at(&mut self, mut event: Event, now: Instant) {
        if self.said.len() >= MAX_REMEMBERED {
            self.said.clear();
        }
        let repeats = match self.said.get(&event.digest()) {
            Some(said) if now < said.at + REPEAT_AFTER => return,
            earlier => earlier.map_or(0, |said| said.repeats + 1),
        };
        if self.pending.backlog(Lane::of(&event.namespace, None)) < MAX_PENDING {
            self.said.insert(
                event.digest(),
                Said {
                    attempts: 0,
                    at: now,
                    repeats,
                },
            );
            event.repeats = repeats;
            self.enqueue(event);
        }
    }

    fn enqueue(&mut self, event: Event) {
        let said = self.said.get_mut(&event.digest());
        if let Some(said) = said.filter(|said| said.attempts < MAX_ATTEMPTS) {
            said.attempts += 1;
            self.pending.push(Lane::of(&event.namespace, None), event);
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
    fn what_still_holds_is_said_again_under_a_new_name_before_it_expires() {
        let regarding = OwnerRef::new(OwnerKind::Job, "job".into(), "1".into());
        let event = Event::finding(&"team".into(), regarding, "Waiting", String::new());
        let (mut events, start) = (Events::default(), Instant::now());
        let names = (0..120).filter_map(|minute| {
            events.push_at(event.clone(), start + Duration::from_secs(60 * minute));
            let sent = events.pop()?;
            events.finish(sent.clone(), true);
            Some((sent.request().1["metadata"]["name"].to_string(), minute))
        });
        let mut minutes = Vec::from_iter(HashMap::<_, _>::from_iter(names).into_values());
        minutes.sort_unstable();
        assert_eq!(minutes, [0, 45, 90]);
    }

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
