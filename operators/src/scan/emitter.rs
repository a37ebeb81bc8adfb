//! Makes the entry of one record, from whatever source, and gives it to a consumer.

use std::ops::ControlFlow;

use dupmill_common::entries::{EXCLUDED, Entry, INTERSECTED, KeyHasher, NO_POSITION};
use dupmill_common::error::Result;
use dupmill_formats::input::{CountsAs, Role};

use super::Scan;
use super::entries::Consumer;
use crate::spec::Matching;
use crate::strategy::ResultKind;

/// A terminator and a position.
const STAND_IN_BYTES: usize = 9;

/// Whether `key` only stands in for that of a record which has none. No real key starts with the
/// `terminator`, and a digest is longer.
#[inline(always)]
pub fn is_stand_in(key: &[u8], terminator: u8) -> bool {
    key.len() == STAND_IN_BYTES && key[0] == terminator
}

/// One thread's way to its consumer.
pub struct Emitter<'a, C> {
    scan: &'a Scan<'a>,
    pub hasher: KeyHasher,
    /// All ones if entries have no positions, so that `|` turns any position into none without a branch.
    pub position_mask: u64,
    /// Of the current block.
    pub hash_sum: u64,
    /// How many entries it has made for records without a key.
    pub keyless: u64,
    /// How many keys were too short for `--similar`.
    pub short_keys: u64,
    pub consumer: &'a mut C,
    scratch: Vec<u8>,
}

/// A counted record, as far as its entry needs it.
pub struct Counted<'a> {
    pub key: CountsAs<'a>,
    pub position: u64,
    pub priority: &'a [u8],
    /// How many lines of its split precede it, if that is carried.
    pub lines_before: Option<u64>,
}

impl<'a, C: Consumer> Emitter<'a, C> {
    pub fn new(scan: &'a Scan<'a>, consumer: &'a mut C) -> Self {
        let position_mask = if scan.settings.has_positions { 0 } else { NO_POSITION };
        let (hasher, scratch) = (KeyHasher::new(scan.hash), Vec::new());
        Self {
            scan,
            hasher,
            position_mask,
            hash_sum: 0,
            keyless: 0,
            short_keys: 0,
            consumer,
            scratch,
        }
    }

    /// Takes a counted `record`. If its text is carried, `push_text` appends that.
    #[inline(always)]
    pub fn count(
        &mut self,
        record: Counted,
        push_text: impl FnOnce(&mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let Counted { key, position, priority, lines_before } = record;
        let Scan { dataset, job, settings, .. } = self.scan;
        // No other record has this position.
        let mut stand_in = [dataset.rules.terminator; STAND_IN_BYTES];
        let key = match key {
            CountsAs::Key(key) => {
                self.note_length(key);
                key
            }
            CountsAs::Keyless
                if job.dropped().is_some() || settings.result_kind == ResultKind::Dropped =>
            {
                self.keyless += 1;
                stand_in[1..].copy_from_slice(&position.to_be_bytes());
                &stand_in
            }
            CountsAs::Keyless | CountsAs::Nothing => return Ok(()),
        };
        let mut carried = std::mem::take(&mut self.scratch);
        carried.clear();
        carried.extend(lines_before.iter().flat_map(|lines| lines.to_le_bytes()));
        if settings.carries_records {
            push_text(&mut carried)?;
            carried.push(dataset.rules.terminator);
        }
        self.emit(Entry {
            priority,
            record: &carried,
            ..Entry::new(key, position | self.position_mask)
        })?;
        self.scratch = carried;
        Ok(())
    }

    /// Counts `key` if it is too short for `--similar`.
    #[inline(always)]
    pub fn note_length(&mut self, key: &[u8]) {
        self.short_keys +=
            u64::from(self.scan.job.matching.is_too_short(key, &self.scan.dataset.rules));
    }

    /// Takes a `key` of the list that `split` is of. It matches the keys of Parquet that have its text, whatever their type.
    pub fn list(&mut self, split: usize, key: &[u8]) -> Result<()> {
        let dataset = self.scan.dataset;
        let flags = self.flags_of(split);
        let listed = |key| Entry { count: 0, flags, ..Entry::new(key, NO_POSITION) };
        self.emit(listed(key))?;
        for key_type in (1..dataset.files.key_types).filter(|_| !key.is_empty()) {
            let mut typed = Vec::new();
            self.emit(Entry { key: dataset.typed_key(key, key_type, &mut typed), ..listed(key) })?;
        }
        Ok(())
    }

    /// The same for a list that holds the `digest` of a key.
    pub fn list_digest(&mut self, split: usize, digest: &[u8]) -> Result<()> {
        self.pass_on(&Entry {
            count: 0,
            flags: self.flags_of(split),
            ..Entry::new(digest, NO_POSITION)
        })
    }

    /// Tells the consumer that a block of `split` has ended.
    pub fn end_block(&mut self, split: usize) -> Result<ControlFlow<()>> {
        self.consumer.end_block(split, std::mem::take(&mut self.hash_sum))
    }

    /// Frees what a long record made it allocate.
    pub fn shrink(&mut self) {
        self.scratch = Vec::new();
    }

    #[inline(always)]
    fn emit(&mut self, entry: Entry) -> Result<()> {
        let Scan { job, dataset, .. } = self.scan;
        let is_digested =
            job.matching == Matching::Digest && !is_stand_in(entry.key, dataset.rules.terminator);
        let digest = is_digested.then(|| self.hasher.digest(entry.key));
        let key = digest.as_ref().map_or(entry.key, |digest| digest);
        self.pass_on(&Entry { key, ..entry })
    }

    #[inline(always)]
    fn pass_on(&mut self, entry: &Entry) -> Result<()> {
        let hash = self.hasher.hash(entry.key);
        self.hash_sum = self.hash_sum.wrapping_add(hash);
        self.consumer.take(hash, entry)
    }

    fn flags_of(&self, split: usize) -> u8 {
        if self.scan.dataset.role(split) == Role::Exclude { EXCLUDED } else { INTERSECTED }
    }
}
