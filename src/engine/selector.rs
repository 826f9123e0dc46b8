//! Label selectors, taints and tolerations.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::api::{Labels, Name};

/// Matches when every requirement does, so an empty selector matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector(pub Vec<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Requirement {
    pub key: Name,
    pub test: Test,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    In(Vec<Name>),
    NotIn(Vec<Name>),
    Exists,
    DoesNotExist,
    GreaterThan(i64),
    LessThan(i64),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Taint {
    pub key: Name,
    pub value: Name,
    pub effect: Name,
}

/// As in a pod's spec, with absent text as the empty string.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Toleration {
    pub key: Name,
    /// `None` is the operator `Exists`.
    pub value: Option<Name>,
    pub effect: Name,
    pub seconds: Option<i64>,
}

impl Selector {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|requirement| requirement.matches(labels))
    }

    /// For each `In` requirement, the labels that satisfy it. A match has one label from every
    /// list.
    fn demands(&self) -> impl Iterator<Item = Vec<Option<(Name, Name)>>> {
        self.0
            .iter()
            .filter_map(|Requirement { key, test }| match test {
                Test::In(values) => Some(Vec::from_iter(
                    values
                        .iter()
                        .map(|value| Some((key.clone(), value.clone()))),
                )),
                _ => None,
            })
    }

    /// Judges only the keys that `labels` defines: a node may well have the others.
    pub(super) fn allows(&self, labels: &Labels) -> bool {
        self.0
            .iter()
            .all(|r| labels.get(&r.key).is_none() || r.matches(labels))
    }
}

/// Narrows many selectors down to the few that may match. Each is filed under a label that it demands.
#[derive(Clone)]
pub struct Selectors<K> {
    /// Under `None` are those that demand no label's value.
    filed: HashMap<Option<(Name, Name)>, BTreeSet<K>>,
}

impl<K> Default for Selectors<K> {
    fn default() -> Self {
        Self {
            filed: HashMap::default(),
        }
    }
}

impl<K: Clone + Ord> Selectors<K> {
    pub fn insert(&mut self, id: &K, selector: &Selector) {
        let crowd = |labels: &Vec<_>| -> usize {
            labels
                .iter()
                .filter_map(|label| self.filed.get(label))
                .map(BTreeSet::len)
                .sum()
        };
        for label in selector.demands().min_by_key(crowd).unwrap_or(vec![None]) {
            self.filed.entry(label).or_default().insert(id.clone());
        }
    }

    pub fn remove(&mut self, id: &K, selector: &Selector) {
        for label in selector.demands().flatten().chain([None]) {
            if self
                .filed
                .get_mut(&label)
                .is_some_and(|ids| ids.remove(id) && ids.is_empty())
            {
                self.filed.remove(&label);
            }
        }
    }

    /// All that match are among these, in no useful order.
    pub fn candidates<'a>(&'a self, labels: &'a Labels) -> impl Iterator<Item = &'a K> {
        let labels = labels.iter().cloned().map(Some).chain([None]);
        labels.filter_map(|label| self.filed.get(&label)).flatten()
    }
}

impl Requirement {
    fn matches(&self, labels: &Labels) -> bool {
        self.accepts(labels.get(&self.key))
    }

    /// `value` is that of its key.
    pub(super) fn accepts(&self, value: Option<&Name>) -> bool {
        let number = || value.and_then(|value| value.parse::<i64>().ok());
        match &self.test {
            Test::In(values) => value.is_some_and(|value| values.contains(value)),
            Test::NotIn(values) => value.is_none_or(|value| !values.contains(value)),
            Test::Exists => value.is_some(),
            Test::DoesNotExist => value.is_none(),
            Test::GreaterThan(bound) => number().is_some_and(|n| n > *bound),
            Test::LessThan(bound) => number().is_some_and(|n| n < *bound),
        }
    }
}

impl Taint {
    pub(super) fn repels(&self) -> bool {
        matches!(&*self.effect, "NoSchedule" | "NoExecute")
    }
}

impl Toleration {
    pub(super) fn tolerates(&self, taint: &Taint) -> bool {
        (self.effect.is_empty() || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && self.value.as_ref().is_none_or(|v| *v == taint.value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_candidates_include_every_match_and_nothing_removed() {
        let mut rng = fastrand::Rng::with_seed(1);
        let word = |rng: &mut fastrand::Rng| Name::from(rng.char('a'..='d').to_string());
        let requirement = |rng: &mut fastrand::Rng| {
            let values = Vec::from_iter((0..rng.u8(0..3)).map(|_| word(rng)));
            let test = match rng.u8(0..5) {
                0 => Test::NotIn(values),
                1 => Test::Exists,
                _ => Test::In(values),
            };
            Requirement {
                key: word(rng),
                test,
            }
        };
        let all = Vec::from_iter(
            (0..200).map(|_| Selector((0..rng.u8(0..3)).map(|_| requirement(&mut rng)).collect())),
        );
        let mut index = Selectors::<usize>::default();
        (all.iter().enumerate()).for_each(|(id, selector)| index.insert(&id, selector));
        (100..200).for_each(|id: usize| index.remove(&id, &all[id]));
        for _ in 0..200 {
            let labels: Labels = ["a", "b", "c"]
                .map(|key| (key, word(&mut rng)))
                .into_iter()
                .collect();
            let mut found = Vec::from_iter(
                index
                    .candidates(&labels)
                    .copied()
                    .filter(|id| all[*id].matches(&labels)),
            );
            found.sort_unstable();
            assert_eq!(
                found,
                Vec::from_iter((0..100).filter(|id| all[*id].matches(&labels)))
            );
        }
        (0..100).for_each(|id: usize| index.remove(&id, &all[id]));
        assert!(index.filed.is_empty());
    }
}
