//! One thread's search for items within one key after another.

use dupmill_common::entries::{EXCLUDED, Reason, Verdict};
use dupmill_common::threads::lock;
use dupmill_keys::similarity::read_words;
use dupmill_keys::{KeySpec, RunLength, WordBuffer};

use super::examples::Examples;
use super::index::ItemIndex;

/// If a key has more shingles of items than this, their bits are cleared all at once.
const MAX_LISTED_HITS: usize = 16 << 10;

pub struct Probe<'a> {
    index: &'a ItemIndex,
    /// How the inputs' keys are written.
    spec: &'a KeySpec,
    words: WordBuffer,
    hashes: Vec<u64>,
    hits: Hits,
    /// Whether any key so far has held enough of each item.
    is_found: Vec<bool>,
    examples: Examples,
}

/// What the current key holds.
struct Hits {
    /// A bit for each shingle of the index, and the first shingles whose bits are set.
    bits: Vec<u64>,
    shingles: Vec<u32>,
    /// How many shingles of each item it holds.
    counts: Vec<u32>,
    /// The items for which that is not 0, each with the number of the word at which the first of those shingles starts.
    items: Vec<(u32, u32)>,
}

impl<'a> Probe<'a> {
    pub fn new(index: &'a ItemIndex, spec: &'a KeySpec) -> Self {
        let (bits, counts) = (vec![0; index.shingles().div_ceil(64)], vec![0; index.totals.len()]);
        Self {
            index,
            spec,
            words: WordBuffer::new(index.hasher),
            hashes: Vec::new(),
            hits: Hits { bits, shingles: Vec::new(), counts, items: Vec::new() },
            is_found: vec![false; index.totals.len()],
            examples: Examples::default(),
        }
    }

    /// The flags of the lists whose items the `key` at `position` contains, and the verdict if one of those excludes it.
    pub fn judge(&mut self, key: &[u8], position: u64) -> (u8, Option<Verdict>) {
        self.find_shingles(key);
        let Self { index, spec, hits, .. } = self;
        let (mut flags, mut best) = (0, None::<(f64, u32)>);
        for (number, first_word) in hits.items.drain(..) {
            let held = std::mem::take(&mut hits.counts[number as usize]);
            let share = f64::from(held) / f64::from(index.totals[number as usize]);
            if share < index.containment.share.value() {
                continue;
            }
            let own_flags = index.items.all[number as usize].flags;
            let is_best =
                best.is_none_or(|(most, first)| share > most || (share == most && number < first));
            if own_flags & EXCLUDED != 0 && is_best {
                best = Some((share, number));
            }
            flags |= own_flags;
            self.is_found[number as usize] = true;
            if index.gathers_examples {
                self.examples.offer(number, share, position, (key, spec, first_word));
            }
        }
        match hits.shingles.len() {
            MAX_LISTED_HITS.. => hits.bits.fill(0),
            _ => hits.shingles.iter().for_each(|&number| hits.bits[number as usize / 64] = 0),
        }
        hits.shingles.clear();
        let verdict = |(score, number): (f64, u32)| Verdict {
            reason: Reason::Excluded,
            other: index.items.all[number as usize].place,
            score,
        };
        (flags, best.map(verdict))
    }

    /// Adds what it has found to the findings of the process.
    pub fn finish(self) {
        let items = (0..).zip(&self.index.items.all);
        let found = items.filter(|(_, item)| self.is_found[item.first_equal as usize]);
        let mut findings = lock(&self.index.findings);
        found.for_each(|(number, _)| findings.add(number));
        findings.examples.absorb(self.examples);
    }

    fn find_shingles(&mut self, key: &[u8]) {
        let Self { index, spec, words, hashes, hits, .. } = self;
        // The words of earlier texts of the key, and those of this text that have been dropped.
        let mut passed_words = 0;
        for field in spec.texts(key).filter(|field| !key.is_empty() && !field.is_null()) {
            field.each_text(|text| {
                let mut old_words = 0;
                read_words(text, index.items.longest_word_bytes, words, &mut |words| {
                    for &length in &index.lengths {
                        // Each run is looked up when its last word comes.
                        let first = (old_words + 1usize).saturating_sub(length.words);
                        let runs = first..(words.count() + 1).saturating_sub(length.words);
                        hashes.clear();
                        hashes.extend(runs.clone().map(|run| words.hash(run, length)));
                        hashes.iter().for_each(|&hash| index.filter.prefetch(hash));
                        for (run, &hash) in
                            runs.zip(&*hashes).filter(|(_, hash)| index.filter.may_hold(**hash))
                        {
                            let text = words.text(run..run + length.words);
                            hits.look_up(index, (hash, text, length), passed_words + run as u32);
                        }
                    }
                    old_words = words.count().min(index.containment.shingle_words - 1);
                    passed_words += (words.count() - old_words) as u32;
                    words.drop_first(words.count() - old_words);
                });
                passed_words += words.count() as u32;
                words.clear();
            });
        }
    }
}

impl Hits {
    /// Counts the run of the key that starts at `word`, for each item that has that run.
    #[inline(never)]
    fn look_up(
        &mut self,
        index: &ItemIndex,
        (hash, text, length): (u64, &[u8], RunLength),
        word: u32,
    ) {
        for number in index.candidates(hash) {
            let (bits, bit) = (&mut self.bits[number / 64], 1 << (number % 64));
            let is_new = *bits & bit == 0;
            let Some(item) = is_new.then(|| index.item_with(number, text, length)).flatten() else {
                continue;
            };
            *bits |= bit;
            if self.shingles.len() < MAX_LISTED_HITS {
                self.shingles.push(number as u32);
            }
            self.counts[item as usize] += 1;
            if self.counts[item as usize] == 1 {
                self.items.push((item, word));
            }
        }
    }
}
