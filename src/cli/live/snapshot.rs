//! A cluster at one moment, as a new engine sees it.

use std::collections::BTreeMap;

use crate::api::{Labels, Name, Time, names};
use crate::engine::effects::Record;
use crate::engine::facts::{Fact, Owner};
use crate::engine::settings::Settings;
use crate::engine::spec::{ClusterQueue, Cohort, Flavor, LocalQueue};
use crate::engine::{Engine, Survey};

pub struct Snapshot {
    pub survey: Survey,
    pub config: Config,
    /// By UID.
    pub owners: BTreeMap<Name, Owner>,
    /// Newest first.
    pub records: Vec<Record>,
}

#[derive(Default)]
pub struct Config {
    pub cluster_queues: BTreeMap<Name, ClusterQueue>,
    pub cohorts: BTreeMap<Name, Cohort>,
    /// By namespace and name.
    pub local_queues: BTreeMap<(Name, Name), LocalQueue>,
    pub flavors: BTreeMap<Name, Flavor>,
    pub namespaces: BTreeMap<Name, Labels>,
}

impl Snapshot {
    pub fn take(facts: Vec<Fact>, settings: &Settings, now: Time) -> Self {
        let mut engine = Engine::new(settings.clone());
        let (mut config, mut owners, mut records) = (Config::default(), BTreeMap::new(), vec![]);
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
        }
    }
}

impl Config {
    pub fn learn(&mut self, fact: &Fact) {
        match fact {
            Fact::ClusterQueue(name, Some(queue)) => {
                self.cluster_queues.insert(name.clone(), (**queue).clone());
            }
            Fact::Cohort(name, Some(cohort)) => {
                _ = self.cohorts.insert(name.clone(), cohort.clone())
            }
            Fact::Flavor(name, Some(flavor)) => {
                _ = self.flavors.insert(name.clone(), flavor.clone())
            }
            Fact::LocalQueue {
                namespace,
                name,
                queue: Some(queue),
            } => {
                let key = (namespace.clone(), name.clone());
                self.local_queues.insert(key, queue.clone());
            }
            Fact::Namespace(name, Some(labels)) => {
                self.namespaces.insert(name.clone(), labels.clone());
            }
            _ => {}
        }
    }

    /// What stands in for a namespace whose own labels are not known.
    pub fn assumed_namespace(name: &Name) -> Fact {
        let labels = [
            (names::MANAGED_LABEL, "true".into()),
            (names::NAMESPACE_NAME_LABEL, name.clone()),
        ];
        Fact::Namespace(name.clone(), Some(labels.into_iter().collect()))
    }
}
