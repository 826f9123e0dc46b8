//! Amounts per flavor and resource.

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::api::{Name, Quantity, Resources};

/// A resource in a flavor. Pairs sort by resource, so the flavors of one resource are adjacent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pair {
    pub(super) resource: u32,
    flavor: u32,
}

/// Numbers the names behind pairs. The numbers outlive configuration changes.
#[derive(Clone, Default)]
pub struct Pairs {
    numbers: HashMap<Name, u32>,
    names: Vec<Name>,
}

impl Pairs {
    pub fn intern(&mut self, flavor: &Name, resource: &Name) -> Pair {
        Pair {
            resource: self.number(resource),
            flavor: self.number(flavor),
        }
    }

    pub fn find(&self, flavor: &str, resource: &str) -> Option<Pair> {
        Some(Pair {
            resource: *self.numbers.get(resource)?,
            flavor: *self.numbers.get(flavor)?,
        })
    }

    fn number(&mut self, name: &Name) -> u32 {
        if let Some(number) = self.numbers.get(name) {
            return *number;
        }
        let number = self.names.len() as u32;
        self.names.push(name.clone());
        self.numbers.insert(name.clone(), number);
        number
    }

    pub fn flavor(&self, pair: Pair) -> &Name {
        &self.names[pair.flavor as usize]
    }

    pub fn resource(&self, pair: Pair) -> &Name {
        &self.names[pair.resource as usize]
    }

    /// For the charge of one pod, which has one flavor per resource.
    pub fn resources(&self, charge: &Charge) -> Resources {
        let named = |(pair, amount)| (self.resource(pair).clone(), Quantity::from_millis(amount));
        charge.iter().map(named).collect()
    }
}

/// Positive amounts in thousandths, sorted by pair.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Charge(SmallVec<[(Pair, i128); 2]>);

/// Copies the slice at once. A derived `Clone` would copy item by item, which is slower.
impl Clone for Charge {
    fn clone(&self) -> Self {
        Self(SmallVec::from_slice(&self.0))
    }
}

impl Charge {
    pub fn add(&mut self, pair: Pair, amount: i128) {
        if amount <= 0 {
            return;
        }
        if self.0.last().is_none_or(|last| last.0 < pair) {
            return self.0.push((pair, amount));
        }
        match self.0.binary_search_by_key(&pair, |entry| entry.0) {
            Ok(index) => self.0[index].1 += amount,
            Err(index) => self.0.insert(index, (pair, amount)),
        }
    }

    pub fn add_all(&mut self, other: &Self) {
        for (pair, amount) in other.iter() {
            self.add(pair, amount);
        }
    }

    /// What is left after taking `other` away, pair by pair and never below zero.
    pub fn minus(&self, other: &Self) -> Self {
        self.iter()
            .map(|(pair, amount)| (pair, amount - other.get(pair)))
            .collect()
    }

    /// Takes back what [`Charge::add_all`] added.
    pub fn remove_all(&mut self, other: &Self) {
        *self = self.minus(other);
    }

    pub fn times(&self, factor: u32) -> Self {
        let multiplied = |(pair, amount)| (pair, amount * i128::from(factor));
        self.iter().map(multiplied).collect()
    }

    /// The amounts of the pairs that `other` has too.
    pub fn among(&self, other: &Self) -> Self {
        self.iter()
            .filter(|(pair, _)| other.get(*pair) > 0)
            .collect()
    }

    /// Whether some amount here is larger than in `other`.
    pub fn exceeds(&self, other: &Self) -> bool {
        self.iter().any(|(pair, amount)| amount > other.get(pair))
    }

    /// Whether the two have a pair in common.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.iter().any(|(pair, _)| other.get(pair) > 0)
    }

    pub fn get(&self, pair: Pair) -> i128 {
        let entry = self.0.iter().find(|entry| entry.0 == pair);
        entry.map_or(0, |entry| entry.1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Pair, i128)> + '_ {
        self.0.iter().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<(Pair, i128)> for Charge {
    fn from_iter<I: IntoIterator<Item = (Pair, i128)>>(entries: I) -> Self {
        let mut charge = Self::default();
        for (pair, amount) in entries {
            charge.add(pair, amount);
        }
        charge
    }
}
