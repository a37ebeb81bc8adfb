//! A table of the shingles of all items, with a Bloom filter in front.

use std::ops::Range;
use std::sync::Mutex;

use dupmill_common::entries::KeyHasher;
use dupmill_common::error::Result;
use dupmill_common::memory::Reservation;
use dupmill_common::size::Size;
use dupmill_common::threads::lock;
use dupmill_formats::input::Dataset;
use dupmill_keys::similarity::Containment;
use dupmill_keys::{RunLength, WordBuffer, spaced_words};

use super::findings::Findings;
use super::items::{Amounts, Item, Items, MIN_WORDS};
use crate::context::Context;
use crate::filter::Filter;

/// A shingle that more different items have is a template.
const MAX_SHARING_ITEMS: usize = 10;
const SHINGLES_PER_FILTER_WORD: usize = 5;
const SHINGLES_PER_BUCKET: usize = 8;
/// This many words of an item are hashed at once.
const BATCH_WORDS: usize = 1024;

/// A shingle of one item: the top half of its hash, and then its offset in the items' text.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Shingle(u64);

impl Shingle {
    fn new(hash: u64, offset: usize) -> Self {
        Self(hash >> 32 << 32 | offset as u64)
    }

    fn tag(self) -> u32 {
        (self.0 >> 32) as u32
    }

    fn offset(self) -> u32 {
        self.0 as u32
    }
}

/// All that the threads of one process share.
pub struct ItemIndex {
    pub(super) containment: Containment,
    pub(super) hasher: KeyHasher,
    pub(super) items: Items,
    /// For each item, how many different shingles count toward its share.
    pub(super) totals: Vec<u32>,
    /// The lengths that the shingles have. Only a short text makes one of less than `--shingle` words.
    pub(super) lengths: Vec<RunLength>,
    pub(super) filter: Filter,
    /// In order, and where each equal range of tags starts.
    shingles: Vec<Shingle>,
    buckets: Vec<u32>,
    pub(super) gathers_examples: bool,
    pub(super) findings: Mutex<Findings>,
    _memory: Reservation,
}

impl ItemIndex {
    /// Reads the lists of `dataset`, or says how much memory their items need.
    pub fn load(
        containment: Containment,
        gathers_examples: bool,
        hasher: KeyHasher,
        (dataset, context): (&Dataset, &Context),
    ) -> Result<Self> {
        let (budget, layout) = (&context.io.budget, context.layout());
        let own_bytes = |Amounts { items, text_bytes, shingles }| {
            // A thread has a count and a place in a list for each item, and a bit for each shingle.
            let thread_bytes = 13 * items + shingles / 8;
            let item_bytes = size_of::<Item>() + 2 * size_of::<u64>();
            let table_bytes =
                shingles * size_of::<Shingle>() + shingles / SHINGLES_PER_BUCKET * size_of::<u32>();
            text_bytes + items * item_bytes + table_bytes + layout.threads * thread_bytes
        };
        let filter_words = |amounts: Amounts| amounts.shingles / SHINGLES_PER_FILTER_WORD;
        let all_bytes = |amounts| own_bytes(amounts) + filter_words(amounts) * size_of::<u64>();
        // The rest is for entries, and for the pages of columnar inputs.
        let rest_eighths = if dataset.has_row_groups(0..dataset.splits.len()) { 3 } else { 1 };
        let pool_bytes = |amounts| all_bytes(amounts) / (8 - rest_eighths) * 8;
        let fit = |amounts| pool_bytes(amounts) <= layout.pool_bytes;

        let mut items = Items::read((dataset, context), containment.shingle_words, hasher, fit)?;
        let amounts = items.amounts;
        if !fit(amounts) {
            let need = format!(
                "the {} items of the lists, which take {}",
                amounts.items,
                Size::of(all_bytes(amounts))
            );
            return Err(budget.shortage(need, pool_bytes(amounts)));
        }
        items.join_equals(hasher);
        let mut index = Self {
            containment,
            hasher,
            totals: vec![0; amounts.items],
            lengths: Vec::new(),
            filter: Filter::new(filter_words(amounts), budget)?,
            shingles: Vec::with_capacity(amounts.shingles),
            buckets: Vec::new(),
            gathers_examples,
            findings: Findings::new(items.by_file.clone(), items.too_short).into(),
            items,
            _memory: budget
                .reserve(own_bytes(amounts), "the items of the lists, which take")?
                .standing(),
        };
        index.add_shingles();
        index.shingles.sort_unstable();
        let templates = index.drop_repeats();
        index.drop_templates(templates);
        index.make_buckets();
        Ok(index)
    }

    /// What all threads have found, once they have ended.
    pub fn finish(self, dataset: &Dataset, context: &Context) -> Result<Findings> {
        let mut findings = std::mem::take(&mut *lock(&self.findings));
        drop(self);
        findings.examples.read_items(dataset, context).map(|()| findings)
    }

    /// How many shingles it has. Each has a number below that.
    pub(super) fn shingles(&self) -> usize {
        self.shingles.len()
    }

    /// The numbers of the shingles that may have this `hash`.
    #[inline]
    pub(super) fn candidates(&self, hash: u64) -> Range<usize> {
        let tag = Shingle(hash).tag();
        let bucket = self.bucket_of(tag);
        let (start, end) = (self.buckets[bucket] as usize, self.buckets[bucket + 1] as usize);
        let shingles = &self.shingles[start..end];
        start + shingles.partition_point(|it| it.tag() < tag)
            ..start + shingles.partition_point(|it| it.tag() <= tag)
    }

    /// The item of the shingle with this `number`, if that shingle is the run of this `length` with this `text`.
    #[inline]
    pub(super) fn item_with(&self, number: usize, text: &[u8], length: RunLength) -> Option<u32> {
        let offset = self.shingles[number].offset();
        let rest = self.items.text[offset as usize..].strip_prefix(text)?;
        let is_whole = length.words == self.containment.shingle_words || rest.starts_with(b"\n");
        is_whole.then(|| self.items.item_at(offset))
    }

    fn add_shingles(&mut self) {
        let Self { items, filter, shingles, lengths, .. } = self;
        let (whole, mut words) =
            (RunLength::new(self.containment.shingle_words), WordBuffer::new(self.hasher));
        for number in
            (0..).zip(&items.all).filter(|(it, item)| item.first_equal == *it).map(|it| it.0)
        {
            let (range, earlier_shingles) = (items.range_of(number), shingles.len());
            let mut offset = range.start;
            for text in items.text[range].split_inclusive(|&byte| byte == b'\n') {
                let (mut spans, mut start) = (spaced_words(text).peekable(), offset);
                words.clear();
                while spans.peek().is_some() {
                    words.extend(text, spans.by_ref().take(BATCH_WORDS));
                    let length = match words.count() {
                        count if count >= whole.words => whole,
                        count if count >= MIN_WORDS => RunLength::new(count),
                        _ => break,
                    };
                    if lengths.iter().all(|known| known.words != length.words) {
                        lengths.push(length);
                    }
                    let runs = words.count() + 1 - length.words;
                    shingles.extend((0..runs).map(|first| {
                        let hash = words.hash(first, length);
                        filter.insert_alone(hash);
                        Shingle::new(hash, start + words.start(first))
                    }));
                    start += words.start(runs);
                    words.drop_first(runs);
                }
                offset += text.len();
            }
            self.totals[number as usize] = (shingles.len() - earlier_shingles) as u32;
        }
    }

    /// Leaves each item one copy of each of its shingles. Returns where the shingles are that are templates.
    fn drop_repeats(&mut self) -> Vec<Range<u32>> {
        let Self { items, shingles, totals, containment, .. } = self;
        let text = |shingle: &Shingle| {
            let rest = &items.text[shingle.offset() as usize..];
            let mut ends = memchr::memchr2_iter(b' ', b'\n', rest).zip(1..);
            let last =
                ends.find(|&(at, words)| rest[at] == b'\n' || words == containment.shingle_words);
            &rest[..last.expect("a text has a line end").0]
        };
        let (mut templates, mut next, mut kept) = (Vec::new(), 0, 0);
        while let Some(&first) = shingles.get(next) {
            let end =
                next + shingles[next..].iter().take_while(|it| it.tag() == first.tag()).count();
            if end == next + 1 {
                (shingles[kept], next, kept) = (first, end, kept + 1);
                continue;
            }
            let first_text = text(&first);
            let are_equal = shingles[next + 1..end].iter().all(|other| text(other) == first_text);
            if !are_equal {
                shingles[next..end].sort_unstable_by_key(|shingle| (text(shingle), *shingle));
            }
            while next < end {
                let (own, start, mut last_item) = (text(&shingles[next]), kept, None);
                while next < end && (are_equal || text(&shingles[next]) == own) {
                    let item = items.item_at(shingles[next].offset());
                    if last_item.replace(item) == Some(item) {
                        totals[item as usize] -= 1;
                    } else {
                        (shingles[kept], kept) = (shingles[next], kept + 1);
                    }
                    next += 1;
                }
                templates.extend(
                    (kept - start > MAX_SHARING_ITEMS).then_some(start as u32..kept as u32),
                );
            }
        }
        shingles.truncate(kept);
        templates
    }

    /// Takes the `templates` out of each item that has other shingles.
    fn drop_templates(&mut self, templates: Vec<Range<u32>>) {
        let Self { items, shingles, totals, .. } = self;
        let mut own_totals = totals.clone();
        for number in templates.iter().cloned().flatten() {
            own_totals[items.item_at(shingles[number as usize].offset()) as usize] -= 1;
        }
        let (mut templates, mut numbers) = (templates.into_iter().flatten().peekable(), 0..);
        shingles.retain(|shingle| {
            let is_template =
                templates.next_if_eq(&numbers.next().expect("it has no end")).is_some();
            !is_template || own_totals[items.item_at(shingle.offset()) as usize] == 0
        });
        totals
            .iter_mut()
            .zip(own_totals)
            .filter(|(_, own)| *own > 0)
            .for_each(|(all, own)| *all = own);
    }

    fn make_buckets(&mut self) {
        self.buckets = vec![0; self.shingles.len() / SHINGLES_PER_BUCKET + 2];
        for index in 0..self.shingles.len() {
            let bucket = self.bucket_of(self.shingles[index].tag());
            self.buckets[bucket + 1] += 1;
        }
        (1..self.buckets.len()).for_each(|bucket| self.buckets[bucket] += self.buckets[bucket - 1]);
    }

    #[inline]
    fn bucket_of(&self, tag: u32) -> usize {
        ((u64::from(tag) * (self.buckets.len() as u64 - 1)) >> 32) as usize
    }
}
