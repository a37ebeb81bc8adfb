//! The words of all items, in one buffer.

use std::ops::Range;

use dupmill_common::entries::{EXCLUDED, INTERSECTED, KeyHasher, RecordPlace};
use dupmill_common::error::{Error, Result};
use dupmill_common::size::Size;
use dupmill_formats::input::{Dataset, Role};
use dupmill_keys::WordBuffer;
use dupmill_keys::similarity::read_words;

use super::lists::each_item;
use crate::context::Context;

/// An item with fewer words matches nothing. Nor does a text so short, if it is not even a whole shingle.
pub(super) const MIN_WORDS: usize = 4;

pub(super) struct Item {
    /// Where its words start in [`Items::text`].
    pub start: u32,
    /// The number of the first item with the same words, which stands for this one.
    pub first_equal: u32,
    pub place: RecordPlace,
    /// The flags of the lists that have this item, or a later equal one.
    pub flags: u8,
}

/// How much some items hold.
#[derive(Clone, Copy, Default)]
pub(super) struct Amounts {
    pub items: usize,
    pub text_bytes: usize,
    /// Repeats included.
    pub shingles: usize,
}

#[derive(Default)]
pub(super) struct Items {
    /// Each word is followed by a space, and each text by a line end. An item that is too short has no text.
    pub text: Vec<u8>,
    pub all: Vec<Item>,
    pub amounts: Amounts,
    pub longest_word_bytes: usize,
    /// How many items each file of the lists has, and how many of all are too short.
    pub by_file: Vec<u64>,
    pub too_short: u64,
}

impl Items {
    /// Reads the lists. Once the amounts no longer `fit`, items are only counted, so that an error can say how much they need.
    pub fn read(
        (dataset, context): (&Dataset, &Context),
        shingle_words: usize,
        hasher: KeyHasher,
        fit: impl Fn(Amounts) -> bool,
    ) -> Result<Self> {
        let inputs = dataset.files.counted().len();
        let mut items =
            Self { by_file: vec![0; dataset.files.inputs.len() - inputs], ..Self::default() };
        let mut words = WordBuffer::new(hasher);
        each_item(dataset, context, &mut |item| {
            let (start, before, mut item_words) = (items.text.len(), items.amounts, 0);
            item.field.each_text(|text| {
                let mut text_words = 0;
                read_words(text, usize::MAX, &mut words, &mut |words| {
                    text_words += words.count();
                    items.push_words(words, &fit);
                });
                items.text.push(b'\n');
                items.amounts.text_bytes += 1;
                items.amounts.shingles += shingles_of(text_words, shingle_words);
                item_words += text_words;
            });
            if item_words < MIN_WORDS || items.amounts.shingles == before.shingles {
                items.text.truncate(start);
                (items.amounts, items.too_short) = (before, items.too_short + 1);
            }
            items.amounts.items += 1;
            items.by_file[dataset.splits[item.split].input - inputs] += 1;
            if !fit(items.amounts) {
                return items.text.clear();
            }
            items.all.push(Item {
                start: start as u32,
                first_equal: items.all.len() as u32,
                place: RecordPlace {
                    position: dataset.start_of(item.split),
                    lines_before: item.lines_before,
                },
                flags: if dataset.role(item.split) == Role::Exclude {
                    EXCLUDED
                } else {
                    INTERSECTED
                },
            });
        })?;
        if u32::try_from(items.amounts.text_bytes.max(items.amounts.items)).is_err() {
            return Err(Error::Usage(format!(
                "the items of the lists have {} of words, and --contains takes 4G at most; run a job for each part of the lists",
                Size::of(items.amounts.text_bytes)
            )));
        }
        Ok(items)
    }

    /// Has the first of each set of equal items stand for the others.
    pub fn join_equals(&mut self, hasher: KeyHasher) {
        let text = |number: u32| &self.text[self.range_of(number)];
        let mut order =
            Vec::from_iter((0..self.all.len() as u32).map(|it| (hasher.hash(text(it)), it)));
        order.sort_unstable_by(|one, other| {
            one.0
                .cmp(&other.0)
                .then_with(|| text(one.1).cmp(text(other.1)))
                .then(one.1.cmp(&other.1))
        });
        for pair in order.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
            let (earlier, later) = (pair[0].1, pair[1].1);
            if self.text[self.range_of(earlier)] == self.text[self.range_of(later)] {
                let first = self.all[earlier as usize].first_equal;
                self.all[later as usize].first_equal = first;
                self.all[first as usize].flags |= self.all[later as usize].flags;
            }
        }
    }

    /// Where the item with this `number` is in [`Self::text`].
    pub fn range_of(&self, number: u32) -> Range<usize> {
        let end =
            self.all.get(number as usize + 1).map_or(self.text.len(), |next| next.start as usize);
        self.all[number as usize].start as usize..end
    }

    /// The number of the item that has the word at `offset`.
    pub fn item_at(&self, offset: u32) -> u32 {
        self.all.partition_point(|item| item.start <= offset) as u32 - 1
    }

    /// Moves the `words` to the text, as far as they `fit`.
    fn push_words(&mut self, words: &mut WordBuffer, fit: impl Fn(Amounts) -> bool) {
        let lengths = (0..words.count()).map(|word| words.text(word..word + 1).len());
        self.longest_word_bytes = lengths.fold(self.longest_word_bytes, usize::max);
        self.amounts.text_bytes += words.bytes();
        if fit(self.amounts) {
            self.text.extend_from_slice(words.text(0..words.count()));
        }
        words.clear();
    }
}

/// How many shingles a text of this many `words` has. One that is shorter than a shingle is a single one.
fn shingles_of(words: usize, shingle_words: usize) -> usize {
    words.checked_sub(shingle_words).map_or(usize::from(words >= MIN_WORDS), |more| more + 1)
}
