//! Keeps one copy of each value that many pods have in common.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashSet;

pub struct Pool<T: ?Sized> {
    known: HashSet<Arc<T>>,
    purge_at: usize,
}

impl<T: ?Sized> Default for Pool<T> {
    fn default() -> Self {
        Self {
            known: HashSet::default(),
            purge_at: 0,
        }
    }
}

impl<T: ?Sized + Eq + Hash> Pool<T> {
    pub fn intern(&mut self, value: Arc<T>) -> Arc<T> {
        if let Some(known) = self.known.get(&*value) {
            return known.clone();
        }
        if self.known.len() >= self.purge_at {
            self.known.retain(|known| Arc::strong_count(known) > 1);
            self.purge_at = 2 * self.known.len() + 64;
        }
        self.known.insert(value.clone());
        value
    }
}
