//! Follows the pods of observed namespaces, which carry no label of podgate's.
//!
//! One watch serves them all, since a connection for each namespace would not scale.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::api::Name;
use crate::cluster::read::{Change, Feeds, adoptable};
use crate::engine::facts::{Fact, Pod};

pub struct Bystanders {
    feeds: Feeds,
    /// By namespace and UID.
    pods: BTreeMap<Name, HashMap<Name, Pod>>,
    is_listed: bool,
    is_void: bool,
}

impl Bystanders {
    /// `feeds` bring the unlabelled pods of the whole cluster.
    pub fn new(feeds: Feeds, namespaces: Vec<Name>) -> Self {
        Self {
            feeds,
            pods: namespaces
                .into_iter()
                .map(|name| (name, HashMap::default()))
                .collect(),
            is_listed: false,
            is_void: false,
        }
    }

    /// `namespaces` are sorted.
    pub fn follows(&self, namespaces: &[Name]) -> bool {
        !self.is_void && self.pods.keys().eq(namespaces)
    }

    /// Safe to cancel.
    pub async fn take_in_one(&mut self) -> Option<()> {
        let objects = match self.feeds.updates.recv().await?.change {
            Change::List { listing, .. } => {
                self.is_listed = true;
                self.pods.values_mut().for_each(HashMap::clear);
                listing.objects
            }
            Change::Put(object) => vec![object],
            Change::Delete(mut object) => {
                object.fact = None;
                vec![object]
            }
            Change::Void(_) => {
                self.is_void = true;
                Vec::new()
            }
            Change::Bookmark(_) | Change::Failing(_) => Vec::new(),
        };
        for object in objects {
            if let Some(pods) = self.pods.get_mut(&object.identity.namespace) {
                pods.remove(&object.identity.uid);
                pods.extend(adoptable(object).map(|pod| (pod.uid.clone(), pod)));
            }
        }
        Some(())
    }

    /// `None` until they have been listed.
    pub fn facts(&self) -> Option<Vec<Fact>> {
        let facts = self
            .pods
            .iter()
            .map(|(namespace, pods)| Fact::UnlabelledPods {
                namespace: namespace.clone(),
                pods: pods.values().cloned().collect(),
            });
        self.is_listed.then(|| facts.collect())
    }
}
