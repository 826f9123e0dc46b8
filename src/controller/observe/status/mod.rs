//! Keeps the status of queues and cohorts current, with as few writes as will do.

mod render;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use render::Renderer;

use crate::api::kueue::Kind::{ClusterQueue, Cohort, LocalQueue};
use crate::api::{Name, kueue};
use crate::cluster::facts::status::{self, StoredStatus};
use crate::cluster::facts::{Identity, Kind, Note, Object};
use crate::engine::report::Report;

/// The least time between two rounds of writes. It doubles while they fail.
const INTERVAL: Duration = Duration::from_secs(2);
const LONGEST_INTERVAL: Duration = Duration::from_secs(32);

/// A kind and its [`Kind::key`].
pub type Key = (Kind, Name);

pub struct Patch {
    pub key: Key,
    pub identity: Identity,
    pub status: Value,
}

#[derive(Default)]
pub struct Statuses {
    objects: HashMap<Key, Tracked>,
    report: Arc<Report>,
    /// The ClusterQueues that have a checkpoint of their past usage.
    recorded: HashSet<Name>,
    /// The objects that have changed since the last round began, or whose part of the report has.
    changed: HashSet<Key>,
    /// The rest of this round. Each patch is rendered only as it is sent, from the newest report.
    round: VecDeque<Key>,
    in_flight: usize,
    failed: bool,
    pause: Duration,
    last_write: Option<Instant>,
}

struct Tracked {
    identity: Identity,
    stored: StoredStatus,
    /// The digest that was last written. A CRD that prunes part of it must not cause a loop.
    written: Option<u64>,
}

impl Statuses {
    pub fn put(&mut self, kind: Kind, key: &Name, object: &Object) {
        if kind == Kind::Usage && self.recorded.insert(key.clone()) {
            self.changed.insert(key_of(ClusterQueue, None, key));
        }
        let Some(Note::Status(stored)) = &object.note else {
            return;
        };
        let key = (kind, key.clone());
        let unchanged = (self.objects.get(&key))
            .filter(|old| old.identity.uid == object.identity.uid && old.stored == **stored);
        if unchanged.is_none() {
            let tracked = Tracked {
                identity: object.identity.clone(),
                stored: (**stored).clone(),
                written: None,
            };
            self.objects.insert(key.clone(), tracked);
            self.changed.insert(key);
        }
    }

    pub fn remove(&mut self, kind: Kind, key: &Name) {
        if kind == Kind::Usage && self.recorded.remove(key) {
            self.changed.insert(key_of(ClusterQueue, None, key));
        }
        if matches!(kind, Kind::Queue(_)) {
            let key = (kind, key.clone());
            self.objects.remove(&key);
            self.changed.remove(&key);
        }
    }

    /// The ClusterQueues whose status says that they have one.
    pub fn without_their_checkpoint(&self) -> impl Iterator<Item = &Name> {
        let marked = self
            .objects
            .values()
            .filter(|tracked| tracked.stored.is_recorded());
        marked
            .map(|tracked| &tracked.identity.name)
            .filter(|name| !self.recorded.contains(*name))
    }

    pub fn cluster_queue(&self, name: &Name) -> Option<&Identity> {
        let tracked = self.objects.get(&key_of(ClusterQueue, None, name))?;
        Some(&tracked.identity)
    }

    pub fn show(&mut self, report: Arc<Report>) {
        let (old, new) = (&self.report, &report);
        let cluster_queues = news(&old.cluster_queues, &new.cluster_queues, |one| &one.name);
        let cohorts = news(&old.cohorts, &new.cohorts, |one| &one.name);
        let local_queues = news(&old.local_queues, &new.local_queues, |one| {
            (&one.namespace, &one.name)
        });
        self.changed.extend(
            (cluster_queues.map(|one| key_of(ClusterQueue, None, &one.name)))
                .chain(cohorts.map(|one| key_of(Cohort, None, &one.name)))
                .chain(local_queues.map(|one| key_of(LocalQueue, Some(&one.namespace), &one.name))),
        );
        self.report = report;
    }

    /// Begins a round if one is due. Call it when the report is as new as the objects.
    pub fn plan(&mut self, now: Instant) {
        let is_busy = self.in_flight > 0 || !self.round.is_empty();
        let rested = (self.last_write).is_none_or(|at| now >= at + self.pause.max(INTERVAL));
        if self.changed.is_empty() || is_busy || !rested {
            return;
        }
        self.pause = match std::mem::take(&mut self.failed) {
            true => (self.pause.max(INTERVAL) * 2).min(LONGEST_INTERVAL),
            false => INTERVAL,
        };
        self.round.extend(self.changed.drain());
    }

    pub fn next_patch(&mut self, now: Instant) -> Option<Patch> {
        while let Some(key) = self.round.pop_front() {
            let (Kind::Queue(kind), Some(tracked)) = (key.0, self.objects.get_mut(&key)) else {
                continue;
            };
            let is_recorded = self.recorded.contains(&tracked.identity.name);
            let Some(status) = Renderer(&tracked.stored).render(
                kind,
                &tracked.identity,
                &self.report,
                is_recorded,
            ) else {
                continue;
            };
            let digest = status::digest(kind, &status);
            if digest != tracked.stored.digest() && Some(digest) != tracked.written {
                tracked.written = Some(digest);
                self.in_flight += 1;
                self.last_write = Some(now);
                return Some(Patch {
                    identity: tracked.identity.clone(),
                    key,
                    status,
                });
            }
        }
        None
    }

    pub fn finished(&mut self, key: &Key, landed: bool) {
        self.in_flight -= 1;
        if !landed && let Some(tracked) = self.objects.get_mut(key) {
            tracked.written = None;
            self.failed = true;
            self.changed.insert(key.clone());
        }
    }
}

fn key_of(kind: kueue::Kind, namespace: Option<&Name>, name: &Name) -> Key {
    let identity = Identity {
        namespace: namespace.cloned().unwrap_or_default(),
        name: name.clone(),
        ..Identity::default()
    };
    (Kind::Queue(kind), Kind::Queue(kind).key(&identity))
}

/// The entries that are new or have changed. Both lists are sorted by `name`.
fn news<'a, T: PartialEq, N: Ord>(
    old: &'a [T],
    new: &'a [T],
    name: impl Fn(&'a T) -> N,
) -> impl Iterator<Item = &'a T> {
    let mut old = old.iter().peekable();
    new.iter().filter(move |entry| {
        while old.next_if(|other| name(other) < name(entry)).is_some() {}
        old.peek() != Some(entry)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::facts::Translator;
    use crate::engine::report::{Counts, QueueReport, Usage};

    const KIND: Kind = Kind::Queue(ClusterQueue);

    fn store(statuses: &mut Statuses, status: &Value) {
        let json = json!({"metadata": {"name": "a", "generation": 3}, "status": status});
        let object = Translator::new("").translate(KIND, &json.to_string());
        let object = object.unwrap();
        statuses.put(KIND, &KIND.key(&object.identity), &object);
    }

    fn report(pending: &[(&str, u32)]) -> Arc<Report> {
        let queue = |&(name, pending): &(&str, u32)| QueueReport {
            name: name.into(),
            cohort: None,
            fault: None,
            counts: Counts {
                pending,
                ..Counts::default()
            },
            usage: vec![Usage::default()],
            weighted_share: None,
            allowance: Default::default(),
        };
        Arc::new(Report {
            cluster_queues: pending.iter().map(queue).collect(),
            ..Report::default()
        })
    }

    fn round(statuses: &mut Statuses, pending: u32, at: Instant) -> Option<Value> {
        statuses.show(report(&[("a", pending)]));
        statuses.plan(at);
        let patch = statuses.next_patch(at)?;
        statuses.finished(&patch.key, true);
        Some(patch.status)
    }

    #[test]
    fn changes_within_the_interval_make_one_write() {
        let (mut statuses, start) = (Statuses::default(), Instant::now());
        store(&mut statuses, &Value::Null);
        assert!(round(&mut statuses, 1, start).is_some());
        assert_eq!(round(&mut statuses, 2, start + INTERVAL / 2), None);
        let status = round(&mut statuses, 3, start + INTERVAL).unwrap();
        assert_eq!(status["pendingWorkloads"], 3);
    }

    #[test]
    fn a_round_has_only_the_queues_that_changed() {
        let (mut statuses, now) = (Statuses::default(), Instant::now());
        store(&mut statuses, &Value::Null);
        statuses.show(report(&[("a", 1), ("b", 1), ("d", 1), ("e", 1)]));
        statuses.plan(now);
        statuses.round.clear();

        statuses.show(report(&[("a", 1), ("c", 1), ("d", 2), ("e", 1)]));
        statuses.plan(now);
        let expected = ["c", "d"].map(|name| key_of(ClusterQueue, None, &name.into()));
        assert_eq!(
            HashSet::from_iter(statuses.round),
            HashSet::from_iter(expected)
        );
    }

    #[test]
    fn a_restart_with_nothing_changed_writes_nothing() {
        let (mut before, mut after) = (Statuses::default(), Statuses::default());
        store(&mut before, &Value::Null);
        let mut status = round(&mut before, 1, Instant::now()).unwrap();
        status["conditions"][0]["lastTransitionTime"] = "2020-01-01T00:00:00Z".into();
        store(&mut after, &status);
        assert_eq!(round(&mut after, 1, Instant::now()), None);

        let next = round(&mut after, 2, Instant::now()).unwrap();
        assert_eq!(next["conditions"], status["conditions"]);
    }

    #[test]
    fn a_schema_that_drops_fields_causes_no_loop() {
        let (mut statuses, start) = (Statuses::default(), Instant::now());
        let writes = (0..10).filter_map(|turn| {
            store(&mut statuses, &json!({"pendingWorkloads": 1}));
            round(&mut statuses, 1, start + INTERVAL * turn)
        });
        assert_eq!(writes.count(), 1);
    }
}
