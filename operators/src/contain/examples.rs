//! Some found items, each beside the text that holds most of it, for the HTML report.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use dupmill_common::entries::shown_start;
use dupmill_common::error::Result;
use dupmill_formats::input::Dataset;
use dupmill_keys::similarity::count_words;
use dupmill_keys::{KeyField, KeySpec};
use serde::{Deserialize, Serialize};

use super::lists::each_item;
use crate::context::Context;

const MAX_EXAMPLES: usize = 200;
/// How much is shown of an item, and of a record's text. The text starts a few words before the item.
const ITEM_BYTES: usize = 1000;
const TEXT_BYTES: usize = 1400;
const WORDS_BEFORE: u32 = 20;
/// Words are counted in chunks that end at the first white space after this many bytes.
const CHUNK_BYTES: usize = 40;

/// An item and a record that holds it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Example {
    /// The item's number in all lists, its file and line, and its text.
    number: u32,
    pub list: String,
    pub line: u64,
    pub item: String,
    /// In millionths, rounded down.
    pub share: u32,
    /// The record's position, and its text around the item.
    pub position: u64,
    pub text: String,
}

/// The examples of the items with the least lots, so that all threads and tasks choose the same items.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Examples(BTreeMap<u32, Example>);

impl Examples {
    /// Takes the record at `position`, which holds a `share` of the item with this `number`, from a `word` of its `key` on.
    pub fn offer(
        &mut self,
        number: u32,
        share: f64,
        position: u64,
        (key, spec, word): (&[u8], &KeySpec, u32),
    ) {
        let mut example =
            Example { number, share: (share * 1e6 + 1e-6) as u32, position, ..Example::default() };
        if self.wants(&example) {
            example.text = excerpt(key, spec, word.saturating_sub(WORDS_BEFORE));
            self.insert(example);
        }
    }

    pub fn absorb(&mut self, other: Self) {
        for example in other.0.into_values() {
            if self.wants(&example) {
                self.insert(example);
            }
        }
    }

    /// Fills in the items. An index has only their words, so the lists are read again.
    pub fn read_items(&mut self, dataset: &Dataset, context: &Context) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let mut numbers = 0..;
        each_item(dataset, context, &mut |item| {
            if let Some(example) = numbers.next().and_then(|number| self.0.get_mut(&lot_of(number)))
            {
                let mut text = Vec::new();
                write_texts(item.field, &mut |piece| {
                    text.extend(piece.iter().take((ITEM_BYTES + 1).saturating_sub(text.len())))
                });
                (example.list, example.line) = (dataset.input(item.split).title(), item.line);
                example.item = shown_start(text.trim_ascii(), ITEM_BYTES);
            }
        })
    }

    /// All examples, the least share first.
    pub fn into_sorted(self) -> Vec<Example> {
        let mut examples = Vec::from_iter(self.0.into_values());
        examples.sort_unstable_by_key(|example| (example.share, example.number));
        examples
    }

    fn wants(&self, example: &Example) -> bool {
        let (lot, rank) = (lot_of(example.number), |it: &Example| (Reverse(it.share), it.position));
        match self.0.get(&lot) {
            Some(known) => rank(example) < rank(known),
            None => self.0.len() < MAX_EXAMPLES || self.0.keys().next_back() > Some(&lot),
        }
    }

    fn insert(&mut self, example: Example) {
        self.0.insert(lot_of(example.number), example);
        if self.0.len() > MAX_EXAMPLES {
            self.0.pop_last();
        }
    }
}

/// Shuffles the numbers, so that the examples come from all parts of the lists.
fn lot_of(number: u32) -> u32 {
    number.wrapping_mul(0x9e37_79b9)
}

/// Gives `write` each text of `field`, and a line end after each.
fn write_texts(field: KeyField, write: &mut dyn FnMut(&[u8])) {
    field.each_text(|text| {
        text.write_plain(write);
        write(b"\n");
    });
}

/// The text of `key` from about the word with this `number` on.
fn excerpt(key: &[u8], spec: &KeySpec, number: u32) -> String {
    let (mut chunk, mut passed_words) = (Vec::new(), 0);
    let mut take = |piece: &[u8]| {
        for &byte in piece {
            let is_reached = passed_words >= number as usize;
            // Text without spaces is cut between any two characters.
            let is_gap = byte.is_ascii_whitespace() || byte >= 0xe3 || chunk.len() > TEXT_BYTES;
            if !is_reached && chunk.len() >= CHUNK_BYTES && is_gap {
                passed_words += count_words(&std::mem::take(&mut chunk));
            }
            if chunk.len() > TEXT_BYTES {
                return;
            }
            chunk.push(byte);
        }
    };
    spec.texts(key).filter(|it| !it.is_null()).for_each(|field| write_texts(field, &mut take));
    let sign = if passed_words > 0 { "…" } else { "" };
    format!("{sign}{}", shown_start(chunk.trim_ascii(), TEXT_BYTES))
}
