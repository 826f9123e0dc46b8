//! The most that each namespace has used at once, as far as podgate has recorded it.

use std::collections::BTreeMap;

use super::needs::Needs;
use super::pools::Pools;
use crate::api::usage::{Date, OTHERS};
use crate::api::{Name, kueue, names};
use crate::cluster::api_server::Failure;
use crate::cluster::facts::Kind;
use crate::cluster::read::Reader;
use crate::engine::facts::Fact;

/// The checkpoints and the flavors that they name. A cluster without podgate has none.
pub async fn read(reader: &Reader) -> Result<Vec<Fact>, Failure> {
    let mut facts = Vec::new();
    for kind in [Kind::Usage, Kind::Queue(kueue::Kind::ResourceFlavor)] {
        match reader.list(kind, None).await {
            Err(failure) if matches!(failure.code(), Some(403 | 404)) => {}
            listed => facts.extend(listed?.into_facts(kind)),
        }
    }
    Ok(facts)
}

/// The peaks of one day are added up, although they need not have met.
pub fn add(all: &mut BTreeMap<Name, Needs>, facts: &[Fact], pools: &Pools, only: Option<&str>) {
    let flavors = BTreeMap::from_iter(facts.iter().filter_map(|fact| match fact {
        Fact::Flavor(name, Some(flavor)) => Some((name, pools.of_labels(&flavor.node_labels))),
        _ => None,
    }));
    let series = facts.iter().flat_map(|fact| match fact {
        Fact::Usage(_, Some(checkpoint)) => &checkpoint.series[..],
        _ => &[],
    });
    let mut sums = BTreeMap::<_, BTreeMap<Date, i128>>::new();
    for one in series.filter(|one| {
        !one.is_total() && &*one.namespace != OTHERS && &*one.resource != names::PODS_RESOURCE
    }) {
        if only.is_some_and(|only| only != &*one.namespace) {
            continue;
        }
        Needs::of(all, &one.namespace).add_local_queue(&one.local_queue);
        let days = sums
            .entry((
                &one.namespace,
                flavors.get(&one.flavor).cloned().flatten(),
                &one.resource,
            ))
            .or_default();
        one.days
            .iter()
            .for_each(|day| *days.entry(day.date).or_default() += day.peak.millis());
    }
    for ((namespace, pool, resource), days) in sums {
        let peak = days.into_iter().map(|(date, peak)| (peak, date)).max();
        Needs::of(all, namespace).figure(pool, resource).peak = peak;
    }
}
