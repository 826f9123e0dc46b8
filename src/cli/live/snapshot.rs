//! A cluster at one moment, as a new engine sees it.

use std::collections::{BTreeMap, BTreeSet};

use super::Observed;
use crate::api::{Labels, Name, Time, names};
use crate::engine::effects::Record;
use crate::engine::facts::{Fact, Owner};
use crate::engine::items::{Item, ItemKind, Node};
use crate::engine::settings::Settings;
use crate::engine::spec::{ClusterQueue, Cohort, Flavor, LocalQueue};
use crate::engine::{Engine, Survey, Trials};

pub struct Snapshot {
    pub survey: Survey,
    pub config: Config,
    /// By UID.
    pub owners: BTreeMap<Name, Owner>,
    /// Newest first.
    pub records: Vec<Record>,
    /// Only in an overview, and only if a namespace is observed.
    pub observed: Option<Box<Observed>>,
    pub trials: Option<Trials>,
}

#[derive(Default)]
pub struct Config {
    pub cluster_queues: BTreeMap<Name, ClusterQueue>,
    pub cohorts: BTreeMap<Name, Cohort>,
    /// By namespace and name.
    pub local_queues: BTreeMap<(Name, Name), LocalQueue>,
    pub flavors: BTreeMap<Name, Flavor>,
    pub namespaces: BTreeMap<Name, Labels>,
    pub nodes: BTreeMap<Name, Node>,
    pub unreadable: BTreeSet<ItemKind>,
    /// The resources that admission fair sharing has a weight for.
    pub weighed: Vec<Name>,
}

impl Snapshot {
    pub fn take(facts: Vec<Fact>, settings: &Settings, now: Time) -> Self {
        let mut engine = Engine::new(settings.clone());
        let (mut config, mut owners, mut records) = (Config::default(), BTreeMap::new(), vec![]);
        config.weighed.extend(
            settings
                .admission_sharing
                .weights
                .iter()
                .map(|weight| weight.0.clone()),
        );
        for fact in facts {
            config.learn(&fact);
            match &fact {
                Fact::Owner(uid, Some(owner)) => _ = owners.insert(uid.clone(), (**owner).clone()),
                Fact::Record(record) => records.push((**record).clone()),
                _ => {}
            }
            engine.handle(now, fact);
        }
        records.sort_by_key(|record| std::cmp::Reverse(record.spec.sequence));
        Self {
            survey: engine.survey(now),
            config,
            owners,
            records,
            observed: None,
            trials: None,
        }
    }

    /// Keeps the facts too, so that remedies can be tried.
    pub fn with_trials(facts: Vec<Fact>, settings: &Settings, now: Time) -> Self {
        Self {
            trials: Some(Trials::new(facts.clone(), settings.clone(), now)),
            ..Self::take(facts, settings, now)
        }
    }
}

impl Config {
    pub fn learn(&mut self, fact: &Fact) {
        fn store<K: Ord + Clone, V: Clone>(map: &mut BTreeMap<K, V>, key: &K, value: Option<&V>) {
            match value {
                Some(value) => map.insert(key.clone(), value.clone()),
                None => map.remove(key),
            };
        }

        match fact {
            Fact::ClusterQueue(name, queue) => {
                store(&mut self.cluster_queues, name, queue.as_deref())
            }
            Fact::Cohort(name, cohort) => store(&mut self.cohorts, name, cohort.as_ref()),
            Fact::Flavor(name, flavor) => store(&mut self.flavors, name, flavor.as_ref()),
            Fact::LocalQueue {
                namespace,
                name,
                queue,
            } => store(
                &mut self.local_queues,
                &(namespace.clone(), name.clone()),
                queue.as_ref(),
            ),
            Fact::Namespace(name, labels) => store(&mut self.namespaces, name, labels.as_ref()),
            Fact::Item(_, Some(Item::Node(node))) => store(&mut self.nodes, &node.name, Some(node)),
            Fact::Readable(kind, false) => _ = self.unreadable.insert(*kind),
            _ => {}
        }
    }

    /// The cohort and those above it. The engine refuses longer paths, and a cycle never ends.
    pub fn ancestry<'a>(&'a self, cohort: Option<&'a Name>) -> impl Iterator<Item = &'a Name> {
        std::iter::successors(cohort, |name| self.cohorts.get(*name)?.parent.as_ref()).take(64)
    }

    pub fn labels_on_opting_in(labels: &Labels) -> Labels {
        let label = (names::MANAGED_LABEL.into(), "true".into());
        labels.iter().cloned().chain([label]).collect()
    }

    /// The namespace with these labels, once it has opted in.
    pub fn opted_in(name: &Name, labels: &Labels) -> Fact {
        Fact::Namespace(name.clone(), Some(Self::labels_on_opting_in(labels)))
    }

    /// What stands in for a namespace whose own labels are not known.
    pub fn assumed_namespace(name: &Name) -> Fact {
        Self::opted_in(
            name,
            &Labels::from_iter([(names::NAMESPACE_NAME_LABEL, name.clone())]),
        )
    }
}
