//! A small immutable map. A `BTreeMap` of one entry costs several hundred bytes per pod.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Name, Quantity};

pub type Labels = Table<Name>;
pub type Resources = Table<Quantity>;

/// Entries sorted by key. When collecting, the last value of a key wins.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Table<V>(Arc<[(Name, V)]>);

impl<V> Table<V> {
    pub fn get(&self, key: &str) -> Option<&V> {
        // Most tables are tiny, and a test for equality rules out most keys by their length.
        if self.0.len() <= 8 {
            return self.iter().find(|(k, _)| **k == *key).map(|entry| &entry.1);
        }
        let index = self.0.binary_search_by(|(k, _)| (**k).cmp(key)).ok()?;
        Some(&self.0[index].1)
    }

    pub fn iter(&self) -> std::slice::Iter<'_, (Name, V)> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Swaps the entries for the equal copy that `shared` returns.
    pub fn share(&mut self, shared: impl FnOnce(Arc<[(Name, V)]>) -> Arc<[(Name, V)]>) {
        self.0 = shared(self.0.clone());
    }
}

impl Resources {
    pub fn plus(&self, other: &Self) -> Self {
        let of = |all: &Self, name: &Name| all.get(name).map_or(0, |own| own.millis());
        let sum = |name| Quantity::from_millis(of(self, name) + of(other, name));
        self.iter()
            .chain(other)
            .map(|(name, _)| (name.clone(), sum(name)))
            .collect()
    }

    pub fn times(&self, factor: u32) -> Self {
        let multiplied = |(name, amount): &(Name, Quantity)| {
            (
                name.clone(),
                Quantity::from_millis(amount.millis() * i128::from(factor)),
            )
        };
        match factor {
            1 => self.clone(),
            _ => self.iter().map(multiplied).collect(),
        }
    }
}

impl<V> Default for Table<V> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<K: Into<Name>, V> FromIterator<(K, V)> for Table<V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut entries: Vec<(Name, V)> = entries.into_iter().map(|(k, v)| (k.into(), v)).collect();
        entries.reverse();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|a, b| a.0 == b.0);
        if entries.is_empty() {
            return Self::default();
        }
        Self(entries.into())
    }
}

impl<'a, V> IntoIterator for &'a Table<V> {
    type Item = &'a (Name, V);
    type IntoIter = std::slice::Iter<'a, (Name, V)>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<V: Serialize> Serialize for Table<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(key, value)| (key, value)))
    }
}

impl<'de, V: Deserialize<'de>> Deserialize<'de> for Table<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let entries = BTreeMap::<Name, V>::deserialize(deserializer)?;
        Ok(entries.into_iter().collect())
    }
}

impl<V: JsonSchema> JsonSchema for Table<V> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        BTreeMap::<String, V>::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        BTreeMap::<String, V>::json_schema(generator)
    }
}
