//! Where podgate and a running Kueue are not kept apart.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::{Name, Problem, names};
use crate::engine::config::Queue;
use crate::engine::model::Model;
use crate::engine::settings::Kueue;

/// What leaves podgate's namespaces out, as an entry of `matchExpressions`.
pub const KUEUE_EXCLUSION: &str =
    r#"{key: podgate.dev/managed, operator: NotIn, values: ["true"]}"#;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Overlap {
    /// `ClusterQueue`, or `Namespace` for one that leads to none.
    pub kind: &'static str,
    pub name: Name,
    pub problem: Problem,
    /// It does no harm until somebody creates a LocalQueue.
    pub is_latent: bool,
}

/// At most one for each object.
pub fn overlaps(model: &Model) -> Vec<Overlap> {
    let Some(kueue) = &model.settings.kueue else {
        return Vec::new();
    };
    let (config, mut users) = (&model.config, BTreeMap::<&Name, BTreeSet<&Name>>::new());
    for (namespace, _, local) in config.namespaces().local_queues() {
        users
            .entry(&local.cluster_queue)
            .or_default()
            .insert(namespace);
    }
    let (mut found, mut told, nobody) = (Vec::new(), BTreeSet::<&Name>::new(), BTreeSet::new());
    let trees = config.tree_ids().filter_map(|id| config.tree(id));
    for queue in trees
        .flat_map(|tree| tree.queues())
        .filter(|queue| !queue.deleted)
    {
        let users = users.get(&queue.name).unwrap_or(&nobody);
        told.extend(users.iter().filter(|_| !queue.is_left_to_kueue()));
        found.extend(
            of_queue(model, kueue, queue, users).map(|(problem, is_latent)| Overlap {
                kind: "ClusterQueue",
                name: queue.name.clone(),
                problem,
                is_latent,
            }),
        );
    }
    let shared = (config.namespaces().all()).filter(|(name, labels, opted_in)| {
        *opted_in && kueue.acts_in(labels) && !told.contains(name)
    });
    found.extend(shared.map(|(name, ..)| Overlap {
        kind: "Namespace",
        name: name.clone(),
        problem: managed_by_both(name),
        is_latent: false,
    }));
    found.sort();
    found
}

/// `users` are the namespaces whose LocalQueues lead to it. Returns whether it is only latent too.
fn of_queue(
    model: &Model,
    kueue: &Kueue,
    queue: &Queue,
    users: &BTreeSet<&Name>,
) -> Option<(Problem, bool)> {
    let namespaces = model.config.namespaces();
    let mut ours = users
        .iter()
        .filter(|name| namespaces.opted_in(name) == Some(true));
    if let Some(fault) = queue.fault.as_ref().filter(|_| queue.is_left_to_kueue()) {
        let lead: String = match ours.next() {
            _ if queue.spec.is_managed => "its tree is only partly labelled".into(),
            namespace => format!("the pods of namespace {} wait for it in vain", namespace?),
        };
        return Some((fault.message.clone().after(format!("{lead}: ")), false));
    }
    if let Some(shared) = ours.find(|name| {
        namespaces
            .labels(name)
            .is_some_and(|labels| kueue.acts_in(labels))
    }) {
        return Some((managed_by_both(shared), false));
    }
    let selector = queue.spec.namespace_selector.as_ref()?;
    let theirs = (namespaces.all()).filter(|(_, labels, opted_in)| {
        !opted_in && selector.matches(labels) && kueue.acts_in(labels)
    });
    let (is_latent, name) = theirs
        .map(|(name, ..)| (!users.contains(name), name))
        .min()?;
    let label = names::MANAGED_LABEL;
    let text = Problem::new(
        format!(
            "it is podgate's and selects namespace {name}, where Kueue can hand out the same quota again"
        ),
        format!("have spec.namespaceSelector require {label}=true"),
    );
    Some((text, is_latent))
}

fn managed_by_both(namespace: &Name) -> Problem {
    Problem::new(
        format!(
            "namespace {namespace} has opted in and Kueue's webhooks select it too, so its pods wait for both"
        ),
        format!("add {KUEUE_EXCLUSION} to their namespaceSelector"),
    )
}
