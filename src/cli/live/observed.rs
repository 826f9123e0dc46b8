//! What the namespaces that are only observed would come to, had they opted in.
//!
//! Their pods are shown to engines of their own, so they can bear on no real decision.

use std::collections::BTreeSet;

use super::{Config, Snapshot};
use crate::api::{Name, Time};
use crate::engine::facts::{Fact, Pod, PodPhase};
use crate::engine::is_observed;
use crate::engine::settings::Settings;

pub struct Observed {
    pub namespaces: BTreeSet<Name>,
    /// Every pod is charged as it runs.
    pub adopted: Snapshot,
    /// Every pod has come to the gate, in the order of their creation.
    pub gated: Snapshot,
}

pub(super) fn namespaces(facts: &[Fact]) -> Vec<Name> {
    let observed = facts.iter().filter_map(|fact| match fact {
        Fact::Namespace(name, Some(labels)) if is_observed(labels) => Some(name.clone()),
        _ => None,
    });
    observed.collect()
}

impl Observed {
    pub(super) fn new(mut facts: Vec<Fact>, settings: &Settings, now: Time) -> Self {
        let namespaces = BTreeSet::from_iter(namespaces(&facts));
        for fact in &mut facts {
            if let Fact::Namespace(name, Some(labels)) = fact
                && namespaces.contains(name)
            {
                *fact = Config::opted_in(name, labels);
            }
        }
        let at_the_gate = facts.iter().flat_map(|fact| match fact {
            Fact::UnlabelledPods { namespace, pods } if namespaces.contains(namespace) => pods
                .iter()
                .filter(|pod| pod.deleted_at.is_none())
                .map(as_new)
                .collect(),
            other => vec![other.clone()],
        });
        // The question is what podgate would do with these trees, whoever has them now.
        let settings = Settings {
            kueue: None,
            ..settings.clone()
        };
        Self {
            gated: Snapshot::take(at_the_gate.collect(), &settings, now),
            adopted: Snapshot::take(facts, &settings, now),
            namespaces,
        }
    }
}

fn as_new(pod: &Pod) -> Fact {
    Fact::Pod(Box::new(Pod {
        // An older pod that the list of managed pods lacks would be taken for gone.
        version: u64::MAX,
        gated: true,
        phase: PodPhase::Pending,
        reservation: None,
        node: None,
        ..pod.clone()
    }))
}
