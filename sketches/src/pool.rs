//! A set from which a uniformly random item can be picked.

use std::borrow::Borrow;
use std::fmt;
use std::hash::{BuildHasher, Hash, RandomState};

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

/// A set with [`insert`](Self::insert), [`remove`](Self::remove) and a uniformly random
/// [`pick`](Self::pick), each in constant time on average.
///
/// Each item is stored once, so it need not be `Clone`.
///
/// ```
/// # use dupmill_sketches as dupmill;
/// use dupmill::RandomPool;
///
/// let mut hosts = RandomPool::new();
/// hosts.insert("a.example");
/// hosts.insert("b.example");
/// assert!(!hosts.insert("a.example"));
///
/// hosts.remove("a.example");
/// assert_eq!(hosts.pick(), Some(&"b.example"));
/// ```
#[derive(Clone)]
pub struct RandomPool<T> {
    /// Has no holes, so a random index is a random item.
    items: Vec<T>,
    /// Each index into `items`, filed under the hash of the item there.
    indexes: HashTable<usize>,
    hasher: RandomState,
}

impl<T> RandomPool<T> {
    /// Makes an empty pool.
    pub fn new() -> Self {
        Self { items: Vec::new(), indexes: HashTable::new(), hasher: RandomState::new() }
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// The items, in an order that depends only on the inserts and removals so far.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &T> {
        self.items.iter()
    }

    /// A uniformly random item, which stays in the pool; `None` if the pool is empty.
    pub fn pick(&self) -> Option<&T> {
        self.pick_with(rand::random)
    }

    /// Like [`pick`](Self::pick), with 64 random bits from the caller's own source.
    ///
    /// The same inserts, removals and random numbers give the same picks.
    ///
    /// ```
    /// # use dupmill_sketches as dupmill;
    /// use dupmill::RandomPool;
    /// use rand::{RngExt, SeedableRng, rngs::StdRng};
    ///
    /// let die: RandomPool<u8> = (1..=6).collect();
    /// let mut rng = StdRng::seed_from_u64(7);
    /// let roll = die.pick_with(|| rng.random());
    /// assert!(matches!(roll, Some(1..=6)));
    /// ```
    pub fn pick_with(&self, random: impl FnOnce() -> u64) -> Option<&T> {
        // The remainder favours some items by one chance in 2^64, which no use can observe.
        let index = random().checked_rem(self.items.len() as u64)?;
        Some(&self.items[index as usize])
    }
}

impl<T: Hash + Eq> RandomPool<T> {
    /// Adds an item, and returns whether it was new. If not, the pool keeps the one it has.
    pub fn insert(&mut self, item: T) -> bool {
        let entry = self.indexes.entry(
            self.hasher.hash_one(&item),
            |&index| self.items[index] == item,
            |&index| self.hasher.hash_one(&self.items[index]),
        );
        let Entry::Vacant(vacancy) = entry else { return false };
        vacancy.insert(self.items.len());
        self.items.push(item);
        true
    }

    /// Whether the pool holds this item.
    pub fn contains<Q>(&self, item: &Q) -> bool
    where
        T: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        let hash = self.hasher.hash_one(item);
        self.indexes.find(hash, |&index| self.items[index].borrow() == item).is_some()
    }

    /// Takes an item out, and returns it if it was there.
    pub fn remove<Q>(&mut self, item: &Q) -> Option<T>
    where
        T: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        let hash = self.hasher.hash_one(item);
        let entry = self.indexes.find_entry(hash, |&index| self.items[index].borrow() == item);
        let (hole, _) = entry.ok()?.remove();

        // The last item fills the hole. If it is the one that leaves, its index is gone already.
        let last = self.items.len() - 1;
        let last_hash = self.hasher.hash_one(&self.items[last]);
        if let Some(index) = self.indexes.find_mut(last_hash, |&index| index == last) {
            *index = hole;
        }
        Some(self.items.swap_remove(hole))
    }
}

impl<T> Default for RandomPool<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: fmt::Debug> fmt::Debug for RandomPool<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_set().entries(&self.items).finish()
    }
}

impl<T: Hash + Eq> Extend<T> for RandomPool<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        for item in items {
            self.insert(item);
        }
    }
}

impl<T: Hash + Eq> FromIterator<T> for RandomPool<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut pool = Self::new();
        pool.extend(items);
        pool
    }
}
