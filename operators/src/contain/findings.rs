//! Which items a scan has found. The findings of threads and tasks add up.

use std::collections::BTreeMap;

use dupmill_common::observer::Observer;
use serde::{Deserialize, Serialize};

use super::examples::{Example, Examples};
use super::items::MIN_WORDS;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Findings {
    /// How many items each file of the lists has, and how many of all are too short. Every task counts the same.
    items_by_file: Vec<u64>,
    too_short: u64,
    /// A bit for each item that was found, in words of 64 that are not 0.
    found: BTreeMap<u32, u64>,
    pub(super) examples: Examples,
}

impl Findings {
    pub(super) fn new(items_by_file: Vec<u64>, too_short: u64) -> Self {
        Self { items_by_file, too_short, ..Self::default() }
    }

    /// Notes that the item with this `number` was found.
    pub(super) fn add(&mut self, number: u32) {
        *self.found.entry(number / 64).or_default() |= 1 << (number % 64);
    }

    pub fn absorb(&mut self, other: Self) {
        if self.items_by_file.is_empty() {
            (self.items_by_file, self.too_short) = (other.items_by_file, other.too_short);
        }
        for (word, bits) in other.found {
            *self.found.entry(word).or_default() |= bits;
        }
        self.examples.absorb(other.examples);
    }

    /// For each file of the lists, how many items it has, and how many of those were found.
    pub fn by_file(&self) -> impl Iterator<Item = (u64, u64)> {
        let is_found = |number: &u64| {
            self.found
                .get(&((number / 64) as u32))
                .is_some_and(|bits| bits >> (number % 64) & 1 == 1)
        };
        self.items_by_file.iter().scan(0, move |end, &items| {
            *end += items;
            Some((items, (*end - items..*end).filter(is_found).count() as u64))
        })
    }

    /// Some of the found items, the least share first.
    pub fn into_examples(self) -> Vec<Example> {
        self.examples.into_sorted()
    }

    pub fn warn(&self, observer: &dyn Observer) {
        if self.too_short > 0 {
            observer.warn(&format!(
                "{} of the {} items of the lists had fewer than {MIN_WORDS} words, and so could match nothing; make them longer, or remove them",
                self.too_short,
                self.items_by_file.iter().sum::<u64>()
            ));
        }
    }
}
