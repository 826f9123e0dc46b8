//! Adds up what each namespace's pods are charged for, pool by pool.

use std::collections::{BTreeMap, BTreeSet};

use super::pools::{PoolKey, Pools};
use crate::api::usage::Date;
use crate::api::{Name, Resources, names};
use crate::cli::live::Snapshot;
use crate::engine::PodState;

#[derive(Default)]
pub struct Needs {
    /// The names that its pods give, and `default`.
    pub local_queues: BTreeSet<Name>,
    pub resources: BTreeSet<Name>,
    /// By pool and resource.
    pub figures: BTreeMap<PoolKey, BTreeMap<Name, Figure>>,
}

/// In thousandths.
#[derive(Clone, Default)]
pub struct Figure {
    pub running: i128,
    /// How many pods make that up.
    pub pods: usize,
    /// The most that one rollout adds, with its Deployment's name and its number of new pods.
    pub surge: Option<(i128, Name, u32)>,
    /// The highest on record, and its day.
    pub peak: Option<(i128, Date)>,
}

pub fn by_namespace(snapshot: &Snapshot, pools: &Pools) -> BTreeMap<Name, Needs> {
    let (mut all, mut claims) = (BTreeMap::<Name, Needs>::new(), BTreeSet::new());
    for view in snapshot
        .survey
        .pods
        .iter()
        .filter(|view| view.state == PodState::Released)
    {
        let Some((own, shared)) = snapshot.survey.charges(&view.pod.uid) else {
            continue;
        };
        let needs = Needs::of(&mut all, &view.pod.namespace);
        view.local_queue
            .iter()
            .for_each(|name| needs.add_local_queue(name));
        let pool = pools.of(view.node.as_deref());
        needs.figures.entry(pool.clone()).or_default();
        let unpaid = shared.iter().filter(|(claim, _)| claims.insert(claim));
        let total = unpaid.fold(own.clone(), |sum: Resources, (_, amounts)| {
            sum.plus(amounts)
        });
        let extra = (snapshot.owners.get(&view.seat.owner)).map_or(0, |owner| owner.max_surge);
        for (resource, amount) in total
            .iter()
            .filter(|(name, _)| &**name != names::PODS_RESOURCE)
        {
            let figure = needs.figure(pool.clone(), resource);
            (figure.running, figure.pods) = (figure.running + amount.millis(), figure.pods + 1);
            let surge = own
                .get(resource)
                .map_or(0, |own| own.millis() * i128::from(extra));
            let surge = (surge > 0).then(|| (surge, view.workload.name.clone(), extra));
            figure.surge = figure.surge.take().max(surge);
        }
    }
    all
}

impl Needs {
    pub fn of<'a>(all: &'a mut BTreeMap<Name, Self>, namespace: &Name) -> &'a mut Self {
        all.entry(namespace.clone()).or_insert_with(|| Self {
            local_queues: [names::DEFAULT_NAME.into()].into(),
            resources: ["cpu".into(), "memory".into()].into(),
            figures: BTreeMap::new(),
        })
    }

    pub fn add_local_queue(&mut self, name: &Name) {
        self.local_queues
            .extend(is_object_name(name).then(|| name.clone()));
    }

    pub fn figure(&mut self, pool: PoolKey, resource: &Name) -> &mut Figure {
        self.resources.insert(resource.clone());
        self.figures
            .entry(pool)
            .or_default()
            .entry(resource.clone())
            .or_default()
    }
}

/// A label's value need not be one.
fn is_object_name(name: &str) -> bool {
    !name.is_empty() && !name.contains(|c: char| c.is_ascii_uppercase() || c == '_')
}
