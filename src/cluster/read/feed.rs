//! Keeps the decision loop informed: a list of each kind, then its watch, checked now and then
//! against a new list. That list is read again, and delivered, only if the two differ.

use std::pin::pin;
use std::time::Duration;

use foldhash::HashMap;
use futures::{Stream, StreamExt};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tracing::{Instrument, debug_span, warn};

use super::Restarts;
use super::fingerprints::Fingerprints;
use super::watch::{Event, watch};
use super::{Listing, Reader, definitions, is_dispensable, sweep};
use crate::cluster::facts::{Kind, Object};
use crate::cluster::retry::{Backoff, jittered};
use crate::engine::facts::Fact;
use crate::engine::items::ItemKind;

const BACKLOG: usize = 256;
/// A watch that is this long quiet has nothing more on its way.
const CATCH_UP: Duration = Duration::from_secs(1);
/// The controller also looks owners up. If the watch has missed all of such an owner's life, only a
/// delivered list shows that it is gone.
const CHECKS_PER_OWNER_LIST: u32 = 12;
const LOOK_FOR_OPTIONAL_KIND: Duration = Duration::from_secs(60);
/// API servers begin to serve a new kind a moment apart.
const TRIES_AFTER_INSTALL: u32 = 6;

pub struct Update {
    pub kind: Kind,
    pub change: Change,
    /// The pods to adopt. No decision may come between the change and these.
    pub unlabelled: Vec<Fact>,
}

pub enum Change {
    Put(Object),
    Delete(Object),
    /// Everything up to this version has been delivered.
    Bookmark(u64),
    /// Only ever complete, so an interrupted list loses nothing.
    List {
        listing: Listing,
        /// The watch seemed healthy, so every difference is drift.
        is_check: bool,
    },
    /// The kind cannot be read, for this cause, until its next list.
    Failing(String),
    /// What has been delivered can no longer be built on.
    Void(String),
}

/// Dropping this ends the watches.
pub struct Feeds {
    pub updates: mpsc::Receiver<Update>,
    _tasks: JoinSet<()>,
}

impl Feeds {
    pub fn start(reader: &Reader, kinds: &[Kind], restarts: &Restarts, resync: Duration) -> Self {
        let (sender, updates) = mpsc::channel(BACKLOG);
        let (to_sweeper, namespaces) = mpsc::channel(BACKLOG);
        let mut tasks = JoinSet::new();
        tasks.spawn(sweep::run(
            reader.clone(),
            namespaces,
            sender.clone(),
            resync,
        ));
        let (signal, installed) = tokio::sync::watch::channel(());
        let operated = Vec::from_iter(
            kinds
                .iter()
                .copied()
                .filter(|kind| matches!(kind, Kind::Operated(_))),
        );
        if !operated.is_empty() {
            let pause = LOOK_FOR_OPTIONAL_KIND.min(resync);
            tasks.spawn(definitions::follow(
                reader.clone(),
                operated,
                restarts.clone(),
                pause,
                signal,
            ));
        }
        for &kind in kinds {
            let mut reader = reader.clone();
            // Only its labels bear on decisions, and its status is most of a node.
            if kind == Kind::Item(ItemKind::Node) {
                reader.api = reader.api.metadata_only();
            }
            let feed = Feed {
                reader,
                restarts: restarts.clone(),
                kind,
                resync,
                position: 0,
                delivered: Fingerprints::default(),
                installed: installed.clone(),
                sender: match kind {
                    Kind::Namespace => to_sweeper.clone(),
                    _ => sender.clone(),
                },
            };
            tasks.spawn(
                feed.run()
                    .instrument(debug_span!("feed", kind = kind.name())),
            );
        }
        Self {
            updates,
            _tasks: tasks,
        }
    }
}

struct Feed {
    reader: Reader,
    restarts: Restarts,
    kind: Kind,
    resync: Duration,
    position: u64,
    delivered: Fingerprints,
    /// Changes when a CRD may have been installed.
    installed: tokio::sync::watch::Receiver<()>,
    sender: mpsc::Sender<Update>,
}

impl Feed {
    async fn run(mut self) {
        let plural = self.kind.plural();
        let mut backoff = Backoff::default();
        let (mut has_warned, mut was_cut_off, mut tries_left) = (false, false, 0);
        loop {
            let mut asked = Duration::ZERO;
            match self.reader.list(self.kind, None).await {
                // Versions show a restored etcd only until it has taken as many writes again.
                Ok(_) if was_cut_off => {
                    let why =
                        "the API server was out of reach, and its etcd may have been restored";
                    return self.send(Change::Void(why.into())).await;
                }
                Ok(listing) => {
                    self.deliver(listing, self.position, false).await;
                    if self.kind == Kind::Preemption {
                        return;
                    }
                    let listed_at = self.position;
                    self.follow().await;
                    if self.position > listed_at {
                        backoff = Backoff::default();
                    }
                }
                Err(failure) if is_dispensable(self.kind, &failure) => {
                    if failure.code() != Some(404) && !std::mem::replace(&mut has_warned, true) {
                        warn!(error = failure.to_string(), "doing without {plural}");
                    }
                    self.deliver(Listing::unavailable(), 0, false).await;
                    if !matches!(self.kind, Kind::Operated(_)) || failure.code() != Some(404) {
                        sleep(jittered(LOOK_FOR_OPTIONAL_KIND.min(self.resync))).await;
                    } else if tries_left > 0 {
                        tries_left -= 1;
                    } else {
                        drop(self.installed.changed().await);
                        (tries_left, backoff) = (TRIES_AFTER_INSTALL, Backoff::default());
                    }
                }
                Err(failure) if failure.code() == Some(404) => {
                    let why = format!("{plural} are no longer served");
                    return self.send(Change::Void(why)).await;
                }
                Err(failure) => {
                    was_cut_off |=
                        failure.is_outage() && self.position > 0 && !self.kind.is_optional();
                    asked = failure.retry_after();
                    let cause = format!("cannot list {plural}: {failure}");
                    warn!("{cause}");
                    if !self.kind.is_optional() {
                        self.send(Change::Failing(cause)).await;
                    }
                }
            }
            backoff.pause_at_least(asked).await;
        }
    }

    /// Returns when the watch has expired.
    async fn follow(&mut self) -> Option<()> {
        let (reader, restarts, kind) = (self.reader.clone(), self.restarts.clone(), self.kind);
        let mut events = Box::pin(watch(&reader, &restarts, kind, self.position));
        let mut checks = 0;
        loop {
            // Checkpoints are large, and only podgate writes them.
            let due = sleep(if kind == Kind::Usage {
                Duration::MAX
            } else {
                jittered(self.resync)
            });
            self.forward_until(&mut events, due, None).await?;
            checks = (checks + 1) % CHECKS_PER_OWNER_LIST;
            let is_list_due = checks == 0 && kind.as_owner().is_watched();
            if !is_list_due && self.is_in_step(&reader, &mut events).await? {
                continue;
            }

            // The watch runs on beside the list, which takes seconds in a large cluster.
            let before = self.position;
            let mut recent = Vec::new();
            let list = reader.list(kind, None);
            let listed = self.forward_until(&mut events, list, Some(&mut recent));
            let Ok(mut listing) = listed.await? else {
                continue;
            };
            self.catch_up(&mut events, listing.version, Some(&mut recent))
                .await?;
            if self.position < listing.version {
                events = Box::pin(watch(&reader, &restarts, kind, listing.version));
            }
            if listing.version >= before {
                bring_forward(kind, &mut listing, recent);
            }
            self.deliver(listing, before, true).await;
        }
    }

    /// Checks the watch against a list, page by page. `None` if the watch has expired.
    async fn is_in_step(
        &mut self,
        reader: &Reader,
        events: &mut (impl Stream<Item = Event> + Unpin),
    ) -> Option<bool> {
        let (before, mut listed, mut token) = (self.position, Fingerprints::default(), None);
        self.delivered.begin_check();
        let version = loop {
            let reading = reader.page_to_check(self.kind, token.as_deref());
            let Ok((page, objects)) = self.forward_until(events, reading, None).await? else {
                return Some(self.delivered.end_check(None));
            };
            for object in objects {
                listed.put(&object.identity);
                if self.delivered.has(&object.identity) && is_worth_repeating(&object) {
                    self.send(Change::Put(object)).await;
                }
            }
            token = page.next;
            if token.is_none() {
                break page.version;
            }
        };
        self.catch_up(events, version, None).await?;
        Some(self.delivered.end_check(Some((&listed, version))) && version >= before)
    }

    async fn catch_up(
        &mut self,
        events: &mut (impl Stream<Item = Event> + Unpin),
        version: u64,
        mut kept: Option<&mut Vec<Event>>,
    ) -> Option<()> {
        while self.position < version
            && let Ok(event) = timeout(CATCH_UP, events.next()).await
        {
            self.forward(event?, kept.as_deref_mut()).await;
        }
        Some(())
    }

    async fn forward_until<T>(
        &mut self,
        events: &mut (impl Stream<Item = Event> + Unpin),
        until: impl Future<Output = T>,
        mut kept: Option<&mut Vec<Event>>,
    ) -> Option<T> {
        let mut until = pin!(until);
        loop {
            tokio::select! {
                output = &mut until => return Some(output),
                event = events.next() => self.forward(event?, kept.as_deref_mut()).await,
            }
        }
    }

    async fn forward(&mut self, event: Event, kept: Option<&mut Vec<Event>>) {
        self.position = self.position.max(event.version());
        if let Some(kept) = kept {
            kept.push(event.clone());
        }
        let change = match event {
            Event::Put(object) => {
                self.delivered.put(&object.identity);
                Change::Put(object)
            }
            Event::Delete(object) => {
                self.delivered.delete(&object.identity);
                Change::Delete(object)
            }
            Event::Bookmark(version) => Change::Bookmark(version),
        };
        self.send(change).await;
    }

    /// `seen` is the newest version that was known before the list began.
    async fn deliver(&mut self, listing: Listing, seen: u64, is_check: bool) {
        self.position = self.position.max(listing.version);
        self.delivered = Fingerprints::default();
        (listing.objects.iter()).for_each(|object| self.delivered.put(&object.identity));
        self.send(if listing.version < seen {
            Change::Void("the cluster has gone back to an earlier state".into())
        } else {
            Change::List { listing, is_check }
        })
        .await;
    }

    async fn send(&self, change: Change) {
        let update = Update {
            kind: self.kind,
            change,
            unlabelled: Vec::new(),
        };
        // The receiver goes only together with this task.
        drop(self.sender.send(update).await);
    }
}

/// Only a few waiting pods get Events at a time, and Events expire. So the controller hears of these
/// pods again at each check, and need not remember them.
fn is_worth_repeating(object: &Object) -> bool {
    matches!(&object.fact, Some(Fact::Pod(pod)) if pod.waiting.is_some() || !object.remarks.is_empty())
}

/// Replays onto a list the events that are newer, so that it undoes nothing already delivered.
fn bring_forward(kind: Kind, listing: &mut Listing, events: Vec<Event>) {
    let listed_at = listing.version;
    let mut newer = HashMap::default();
    for event in events.into_iter().filter(|e| e.version() > listed_at) {
        listing.version = listing.version.max(event.version());
        match event {
            Event::Put(object) => newer.insert(kind.key(&object.identity), Some(object)),
            Event::Delete(object) => newer.insert(kind.key(&object.identity), None),
            Event::Bookmark(_) => None,
        };
    }
    let objects = &mut listing.objects;
    objects.retain(|object| !newer.contains_key(&kind.key(&object.identity)));
    objects.extend(newer.into_values().flatten());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::facts::Identity;

    fn pod(uid: &str, version: u64) -> Object {
        let identity = Identity {
            uid: uid.into(),
            version,
            ..Identity::default()
        };
        Object {
            identity,
            ..Object::default()
        }
    }

    #[test]
    fn a_list_undoes_nothing_that_happened_while_it_was_read() {
        let mut listing = Listing {
            version: 10,
            objects: vec![pod("kept", 9), pod("changed", 3), pod("deleted", 4)],
            ..Listing::default()
        };
        let events = vec![
            Event::Put(pod("kept", 8)),
            Event::Put(pod("changed", 11)),
            Event::Delete(pod("deleted", 12)),
            Event::Put(pod("new", 13)),
            Event::Bookmark(14),
        ];
        bring_forward(Kind::Pod, &mut listing, events);

        let identities = listing.objects.iter().map(|object| &object.identity);
        let mut left: Vec<_> = identities.map(|id| (&*id.uid, id.version)).collect();
        left.sort_unstable();
        assert_eq!(left, [("changed", 11), ("kept", 9), ("new", 13)]);
        assert_eq!(listing.version, 14);
    }
}
