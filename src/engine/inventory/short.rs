//! The flavors that have lately left a released pod without a node.
//!
//! Any tenant can make a pod that fits no node, so a mark holds only for that pod's namespace.

use std::collections::BTreeMap;

use crate::api::{Name, Table, Time};
use crate::engine::report::ShortFlavor;

/// By namespace and flavor.
#[derive(Default)]
pub struct ShortFlavors(BTreeMap<Name, BTreeMap<Name, Mark>>);

struct Mark {
    until: Time,
    /// The UID of the pod that has shown it.
    witness: Option<Name>,
}

impl ShortFlavors {
    /// Returns whether the mark is new, or lasts longer than it did.
    pub fn mark(
        &mut self,
        namespace: &Name,
        flavor: &Name,
        until: Time,
        witness: Option<&Name>,
    ) -> bool {
        let marks = self.0.entry(namespace.clone()).or_default();
        let is_news = marks.get(flavor).is_none_or(|mark| mark.until < until);
        if is_news {
            let witness = witness.cloned();
            marks.insert(flavor.clone(), Mark { until, witness });
        }
        is_news
    }

    /// Ends the marks that this pod has caused. Returns whether there were any.
    pub fn withdraw(&mut self, namespace: &Name, witness: &Name) -> bool {
        let is_its = |_: &Name, mark: &mut Mark| mark.witness.as_ref() == Some(witness);
        (self.0.get_mut(namespace)).is_some_and(|marks| marks.extract_if(.., is_its).count() > 0)
    }

    pub fn expire(&mut self, now: Time) {
        self.0.retain(|_, marks| {
            marks.retain(|_, mark| now < mark.until);
            !marks.is_empty()
        });
    }

    pub fn is_marked(&self, namespace: &Name, flavor: &Name) -> bool {
        (self.0.get(namespace)).is_some_and(|marks| marks.contains_key(flavor))
    }

    /// Each with the end of its mark. `None` if there is none.
    pub fn of(&self, namespace: &Name) -> Option<Table<Time>> {
        let marks = self.0.get(namespace).filter(|marks| !marks.is_empty())?;
        Some(
            (marks.iter())
                .map(|(flavor, mark)| (flavor.clone(), mark.until))
                .collect(),
        )
    }

    pub fn report(&self) -> Vec<ShortFlavor> {
        let all = self.0.iter().flat_map(|(namespace, marks)| {
            marks.iter().map(|(flavor, mark)| ShortFlavor {
                namespace: namespace.clone(),
                flavor: flavor.clone(),
                until: mark.until,
            })
        });
        all.collect()
    }
}
