//! Makes the entry of one record, from whatever source, and gives it to a consumer.

use std::ops::ControlFlow;

use dupmill_common::entries::{EXCLUDED, Entry, INTERSECTED, KeyHasher, NO_POSITION};
use dupmill_common::error::Result;
use dupmill_records::input::{CountsAs, Role};

use super::Scan;
use super::entries::Consumer;
use crate::plan::Listed;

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
    pub unwanted: u64,
    /// Of the current block.
    pub hash_sum: u64,
    /// How many entries it has made for records without a key.
    pub keyless: u64,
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
        let unwanted = if scan.steps.has_positions { 0 } else { NO_POSITION };
        let (hasher, scratch) = (KeyHasher::new(scan.hash), Vec::new());
        Self { scan, hasher, unwanted, hash_sum: 0, keyless: 0, consumer, scratch }
    }

    /// Takes a counted `record`. If its text is carried, `push_text` appends that.
    #[inline(always)]
    pub fn count(
        &mut self,
        record: Counted,
        push_text: impl FnOnce(&mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let Counted { key, position, priority, lines_before } = record;
        let Scan { dataset, question, steps, .. } = self.scan;
        // No other record has this position.
        let mut stand_in = [dataset.rules.terminator; STAND_IN_BYTES];
        let key = match key {
            CountsAs::Key(key) => key,
            CountsAs::Keyless
                if question.kind.drops_records() || steps.listed == Listed::Dropped =>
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
        if steps.carries_records {
            push_text(&mut carried)?;
            carried.push(dataset.rules.terminator);
        }
        self.emit(Entry {
            priority,
            record: &carried,
            ..Entry::new(key, position | self.unwanted)
        })?;
        self.scratch = carried;
        Ok(())
    }

    /// Takes a `key` of the list that `split` is of. Between text and Parquet, the type plays no part.
    pub fn list(&mut self, split: usize, key: &[u8]) -> Result<()> {
        let dataset = self.scan.dataset;
        let flags = if dataset.role(split) == Role::Exclude { EXCLUDED } else { INTERSECTED };
        let listed = |key| Entry { count: 0, flags, ..Entry::new(key, NO_POSITION) };
        self.emit(listed(key))?;
        let is_parquet = dataset.has_parquet(split..split + 1);
        if is_parquet
            && dataset.rules.key.is_json()
            && let Some(twin) = integer_twin(key)
        {
            self.emit(Entry { key: &twin, ..listed(key) })?;
        }
        let is_text = !key.is_empty() && !is_parquet;
        for key_type in (1..dataset.files.key_types).filter(|_| is_text) {
            let mut typed = Vec::new();
            self.emit(Entry { key: dataset.typed_key(key, key_type, &mut typed), ..listed(key) })?;
        }
        Ok(())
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
        let Scan { question, dataset, .. } = self.scan;
        let is_digested = question.digest && !is_stand_in(entry.key, dataset.rules.terminator);
        let digest = is_digested.then(|| self.hasher.digest(entry.key));
        let key = digest.as_ref().map_or(entry.key, |digest| digest);
        let hash = self.hasher.hash(key);
        self.hash_sum = self.hash_sum.wrapping_add(hash);
        self.consumer.take(hash, &Entry { key, ..entry })
    }
}

/// For the JSON `17` it is `"17"`, and the other way round.
fn integer_twin(value: &[u8]) -> Option<Vec<u8>> {
    let unquoted = value.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\""));
    let text = str::from_utf8(unquoted.unwrap_or(value)).ok()?;
    text.parse::<i128>().ok()?;
    Some(if unquoted.is_some() { text.into() } else { format!("\"{text}\"").into() })
}
