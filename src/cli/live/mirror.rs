//! Follows a cluster through the server's own watches, for the commands that keep running.

use std::time::Duration;

use anyhow::Context;
use foldhash::{HashMap, HashSet};
use tokio::time::{Instant, sleep_until};

use super::bystanders::Bystanders;
use super::{Live, Snapshot, observed};
use crate::api::Name;
use crate::cluster::facts::{Kind, Object};
use crate::cluster::read::{Change, Feeds, Listing, Reader, Restarts, Update};
use crate::engine::facts::Fact;

const PAUSE: Duration = Duration::from_secs(1);
const RESYNC: Duration = Duration::from_secs(600);

pub struct Mirror {
    live: Live,
    feeds: Feeds,
    objects: HashMap<Kind, HashMap<Name, Object>>,
    unavailable: HashSet<Kind>,
    /// By namespace.
    unlabelled: HashMap<Name, Fact>,
    /// Only while a namespace is observed.
    bystanders: Option<Bystanders>,
    due: Instant,
}

fn follow(reader: &Reader, kinds: &[Kind]) -> Feeds {
    Feeds::start(reader, kinds, &Restarts::default(), RESYNC)
}

impl Mirror {
    pub fn start(live: Live) -> Self {
        Self {
            feeds: follow(&live.reader, &Vec::from_iter(live.reader.kinds())),
            bystanders: None,
            live,
            objects: HashMap::default(),
            unavailable: HashSet::default(),
            unlabelled: HashMap::default(),
            due: Instant::now() + PAUSE,
        }
    }

    /// Waits a moment first: about a second, or longer where a look takes long.
    pub async fn next(&mut self) -> anyhow::Result<Snapshot> {
        loop {
            while Instant::now() < self.due {
                let bystander = async { self.bystanders.as_mut()?.take_in_one().await };
                tokio::select! {
                    Some(update) = self.feeds.updates.recv() => self.take_in(update),
                    Some(()) = bystander => {}
                    () = sleep_until(self.due) => {}
                }
            }
            let began = Instant::now();
            // Records have no watch. Listing them also shows whether the cluster still answers.
            let records = self.live.reader.list(Kind::Preemption, None).await;
            let is_complete = self
                .live
                .reader
                .kinds()
                .all(|kind| self.objects.contains_key(&kind));
            let snapshot = match records {
                Ok(records) if is_complete => Ok(self.snapshot(records).await),
                listed => listed.map(|_| None),
            };
            self.due = Instant::now() + (began.elapsed() * 4).clamp(PAUSE, PAUSE * 15);
            if let Some(snapshot) = snapshot.context("the cluster cannot be read")? {
                return Ok(snapshot);
            }
        }
    }

    /// Has the next look come no sooner than this.
    pub fn rest(&mut self, pause: Duration) {
        self.due = self.due.max(Instant::now() + pause);
    }

    fn take_in(&mut self, update: Update) {
        let kind = update.kind;
        for fact in update.unlabelled {
            if let Fact::UnlabelledPods { namespace, .. } = &fact {
                self.unlabelled.insert(namespace.clone(), fact);
            }
        }
        let keyed = |object: Object| (kind.key(&object.identity), object);
        match (update.change, self.objects.get_mut(&kind)) {
            (Change::List { listing, .. }, _) => {
                match listing.is_unavailable {
                    true => self.unavailable.insert(kind),
                    false => self.unavailable.remove(&kind),
                };
                let objects = listing.objects.into_iter().map(keyed);
                self.objects.insert(kind, objects.collect());
            }
            (Change::Put(object), Some(objects)) => objects.extend([keyed(object)]),
            (Change::Delete(object), Some(objects)) => _ = objects.remove(&keyed(object).0),
            (Change::Void(_), _) => {
                let live = self.live.clone();
                *self = Self::start(live);
            }
            _ => {}
        }
    }

    /// `None` while the pods of an observed namespace have not been listed.
    async fn snapshot(&mut self, records: Listing) -> Option<Snapshot> {
        let mut facts = records.into_facts(Kind::Preemption);
        for kind in self
            .live
            .reader
            .kinds()
            .filter(|kind| *kind != Kind::Preemption)
        {
            let objects = self.objects[&kind].values().cloned().collect();
            facts.extend(
                Listing {
                    version: 0,
                    objects,
                    is_unavailable: self.unavailable.contains(&kind),
                }
                .into_facts(kind),
            );
        }
        let opted_in = self.objects[&Kind::Namespace].values();
        let opted_in = opted_in.filter(|namespace| namespace.is_opted_in());
        let sweeps = opted_in.filter_map(|namespace| self.unlabelled.get(&namespace.identity.name));
        facts.extend(sweeps.cloned());

        let mut observed = observed::namespaces(&facts);
        observed.sort_unstable();
        self.bystanders.take_if(|known| !known.follows(&observed));
        if self.bystanders.is_none() && !observed.is_empty() {
            let feeds = follow(&self.live.reader.of_unlabelled_pods(), &[Kind::Pod]);
            self.bystanders = Some(Bystanders::new(feeds, observed));
        }
        let pods = self
            .bystanders
            .as_ref()
            .map_or(Some(Vec::new()), Bystanders::facts)?;
        self.live.add_owners(&mut facts, |pod| pod.gated).await;
        Some(self.live.overview_of(facts, pods).await)
    }
}
