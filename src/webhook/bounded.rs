//! Lists and maps that take no more memory than the webhook has use for, whatever a tenant sends.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::api::{MAX_LIST_LEN, names};

const KEYS: [&str; 8] = [
    names::GANG_ANNOTATION,
    names::HOLD_ANNOTATION,
    names::MANAGED_LABEL,
    names::MIRROR_ANNOTATION,
    names::QUEUE_LABEL,
    names::RESERVATION_ANNOTATION,
    names::SUSPENDED_ANNOTATION,
    names::WAITING_ANNOTATION,
];

/// The first [`MAX_LIST_LEN`] items, and one more if there is one.
pub struct List<T>(Vec<T>);

/// Of labels or annotations, those that the webhook reads.
#[derive(Default)]
pub struct Keys([Option<String>; KEYS.len()]);

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl Keys {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0[KEYS.iter().position(|known| *known == key)?].as_deref()
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Items(PhantomData))
    }
}

struct Items<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
    type Value = List<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<List<T>, A::Error> {
        let mut kept = Vec::new();
        while let Some(item) = items.next_element()? {
            kept.push(item);
            if kept.len() > MAX_LIST_LEN {
                IgnoredAny.visit_seq(items)?;
                break;
            }
        }
        Ok(List(kept))
    }
}

impl<'de> Deserialize<'de> for Keys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Keys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some(key) = entries.next_key::<String>()? {
            match KEYS.iter().position(|known| *known == key) {
                Some(index) => self.0[index] = entries.next_value()?,
                None => _ = entries.next_value::<IgnoredAny>()?,
            }
        }
        Ok(self)
    }
}
