//! Finds the pods that run in an opted-in namespace without having passed the webhook.
//!
//! News of namespaces passes through here, so that no opt-in arrives without its pods.

use std::time::Duration;

use foldhash::HashMap;
use futures::{StreamExt, TryStreamExt};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};
use tracing::warn;

use super::{Change, Reader, Update, opted_in_names};
use crate::api::Name;
use crate::cluster::api_server::Failure;
use crate::cluster::facts::{Kind, Object};
use crate::cluster::retry::{Backoff, jittered};
use crate::engine::facts::{Fact, Pod};

const CONCURRENT_LISTS: usize = 8;
/// API servers learn of an opt-in a moment apart, and skip the webhook until they do.
const SECOND_LOOK: Duration = Duration::from_secs(5);

impl Reader {
    /// One [`Fact::UnlabelledPods`] for each namespace.
    pub async fn sweep(&self, namespaces: &[Name]) -> Result<Vec<Fact>, Failure> {
        futures::stream::iter(namespaces.to_vec())
            .map(|namespace| self.unlabelled_pods(namespace))
            .buffered(CONCURRENT_LISTS)
            .try_collect()
            .await
    }

    async fn unlabelled_pods(&self, namespace: Name) -> Result<Fact, Failure> {
        let listing = self
            .of_unlabelled_pods()
            .list(Kind::Pod, Some(&namespace))
            .await?;
        let pods = listing.objects.into_iter().filter_map(adoptable).collect();
        Ok(Fact::UnlabelledPods { namespace, pods })
    }
}

/// The pod, unless a gate holds it.
pub fn adoptable(object: Object) -> Option<Pod> {
    object
        .into_pod()
        .filter(|pod| !pod.gated && pod.template.other_gates.is_empty())
}

pub async fn run(
    reader: Reader,
    mut namespaces: mpsc::Receiver<Update>,
    sender: mpsc::Sender<Update>,
    interval: Duration,
) {
    let mut schedule = Schedule {
        due: HashMap::default(),
        interval,
    };
    loop {
        let (mut update, to_sweep) = tokio::select! {
            Some(update) = namespaces.recv() => {
                let opted_in = schedule.note(&update.change);
                (update, opted_in)
            }
            () = sleep_until(schedule.next()) => {
                let update = Update {
                    kind: Kind::Namespace,
                    change: Change::Bookmark(0),
                    unlabelled: Vec::new(),
                };
                (update, schedule.take_due())
            }
        };
        let mut backoff = Backoff::default();
        update.unlabelled = loop {
            let failure = match reader.sweep(&to_sweep).await {
                Ok(facts) => break facts,
                Err(failure) => failure,
            };
            warn!(error = failure.to_string(), "cannot list pods to adopt");
            backoff.pause_at_least(failure.retry_after()).await;
        };
        if sender.send(update).await.is_err() {
            return;
        }
    }
}

/// When each opted-in namespace is next swept.
struct Schedule {
    due: HashMap<Name, Instant>,
    interval: Duration,
}

impl Schedule {
    /// Returns the namespaces that have just opted in.
    fn note(&mut self, change: &Change) -> Vec<Name> {
        let mut opted_in = Vec::new();
        let mut earlier = HashMap::default();
        match change {
            Change::Put(namespace) | Change::Delete(namespace) => {
                earlier.extend(self.due.remove_entry(&namespace.identity.name));
                if matches!(change, Change::Put(_)) && namespace.is_opted_in() {
                    opted_in.push(namespace.identity.name.clone());
                }
            }
            Change::List { listing, .. } => {
                earlier = std::mem::take(&mut self.due);
                opted_in.extend(opted_in_names(&listing.objects));
            }
            Change::Bookmark(_) | Change::Failing(_) | Change::Void(_) => {}
        }
        let soon = Instant::now() + SECOND_LOOK.min(self.interval);
        opted_in.retain(|name| {
            let due = earlier.get(name);
            self.due.insert(name.clone(), *due.unwrap_or(&soon));
            due.is_none()
        });
        opted_in
    }

    fn next(&self) -> Instant {
        let earliest = self.due.values().min().copied();
        earliest.unwrap_or_else(|| Instant::now() + self.interval)
    }

    /// A few at a time, so that news of namespaces does not wait behind a whole round.
    fn take_due(&mut self) -> Vec<Name> {
        let now = Instant::now();
        let due = self.due.iter_mut().filter(|(_, due)| **due <= now);
        due.take(CONCURRENT_LISTS)
            .map(|(name, due)| {
                *due = now + jittered(self.interval);
                name.clone()
            })
            .collect()
    }
}
