//! Turns the records of blocks into hashed entries.

use std::ops::ControlFlow;

use dupmill_common::entries::{EXCLUDED, Entry, INTERSECTED, KeyHasher, NO_POSITION};
use dupmill_common::error::Result;
use dupmill_common::threads::JobThread;
use dupmill_records::input::{Block, CountsAs, KeyReader, Reader, Records, Role, ScanStats};

use super::Scan;
use crate::options::Kind;

/// How many records are taken while a prefetch is under way.
const LOOKAHEAD: usize = 16;

/// Takes one thread's entries, one for each record.
pub trait Consumer {
    /// Says that an entry with `hash` is coming.
    fn prefetch(&self, hash: u64);

    /// Says so again, when what the first call asked for has arrived, and can be followed.
    fn prefetch_further(&self, _hash: u64) {}

    /// Takes an entry.
    fn take(&mut self, hash: u64, entry: &Entry<'_>) -> Result<()>;

    /// Is called after each block: a time to take stock, or to stop.
    fn end_block(&mut self) -> Result<ControlFlow<()>>;
}

/// Gives `consumer` the entries of this thread's share of what `reader` reads.
pub fn make_entries(
    scan: &Scan,
    reader: &Reader,
    thread: &JobThread,
    consumer: &mut impl Consumer,
) -> Result<ScanStats> {
    let Scan { dataset, context, steps, .. } = scan;
    let key = &dataset.rules.key;
    let lines_are_keys = key.is_whole_line()
        && key.passes_over_nothing()
        && !dataset.rules.skip_empty
        && !steps.carries_records;
    let (mut key_reader, mut carried) = (KeyReader::new(dataset, &context.io), Vec::new());
    let (mut blocks, mut block) = (reader.blocks(), Block::new(thread, Vec::new()));
    while blocks.refill(&mut block)? {
        thread.check()?;
        if lines_are_keys
            && dataset.role(block.split) == Role::Counted
            && block.text().len() <= context.io.max_line_bytes()
        {
            key_reader.stats.groups[0].records += from_lines(scan, &block, consumer)?;
        } else {
            from_records(scan, &block, &mut key_reader, &mut carried, consumer)?;
        }
        if block.is_long() {
            key_reader.shrink();
            carried = Vec::new();
        }
        if consumer.end_block()?.is_break() {
            break;
        }
    }
    Ok(key_reader.stats)
}

/// The common case, with nothing to decide for each line. Returns how many there were.
#[inline(never)]
fn from_lines(scan: &Scan, block: &Block, consumer: &mut impl Consumer) -> Result<u64> {
    let (text, base, hasher) =
        (block.text(), block.position(scan.dataset), KeyHasher::new(scan.hash));
    // All ones, so that `|` turns any position into none without a branch.
    let unwanted = if scan.steps.has_positions { 0 } else { NO_POSITION };
    let (mut records, mut hashes, mut lines) =
        (block.records(scan.dataset), [0; Records::WINDOW], 0);
    while let Some(spans) = records.next_window() {
        for (span, hash) in spans.iter().zip(&mut hashes) {
            *hash = hasher.hash(span.of(text));
            consumer.prefetch(*hash);
        }
        for (index, (span, &hash)) in spans.iter().zip(&hashes).enumerate() {
            // Near the window's end this is a stale hash, which is harmless.
            consumer.prefetch_further(hashes[(index + LOOKAHEAD) % Records::WINDOW]);
            consumer.take(
                hash,
                &Entry::new(span.of(text), (base + u64::from(span.start)) | unwanted),
            )?;
        }
        lines += spans.len() as u64;
    }
    Ok(lines)
}

#[inline(never)]
fn from_records(
    scan: &Scan,
    block: &Block,
    key_reader: &mut KeyReader,
    carried: &mut Vec<u8>,
    consumer: &mut impl Consumer,
) -> Result<()> {
    let (Scan { dataset, context, question, steps, .. }, hasher) =
        (scan, KeyHasher::new(scan.hash));
    let (role, base, terminator) =
        (dataset.role(block.split), block.position(dataset), dataset.rules.terminator);
    let carries = role == Role::Counted && steps.carries_records;
    let wants_keyless =
        role == Role::Counted && question.kind != Kind::Count && question.min_count == 1;
    let unwanted = if steps.has_positions { 0 } else { NO_POSITION };
    let mut lines_before = block.line_counter(dataset).filter(|_| question.locate);
    let (mut records, mut keyless) = (block.records(dataset), 0);
    while let Some(spans) = records.next_window() {
        for &span in spans {
            let position = base + u64::from(span.start);
            // No real key starts with the terminator, and no other record has this position.
            let mut stand_in = [terminator; 9];
            let key = match key_reader.take(block, span)? {
                CountsAs::Key(key) => key,
                CountsAs::Keyless if wants_keyless => {
                    keyless += 1;
                    stand_in[1..].copy_from_slice(&position.to_be_bytes());
                    &stand_in
                }
                CountsAs::Keyless | CountsAs::Nothing => continue,
            };
            carried.clear();
            if carries {
                if let Some(lines_before) = &mut lines_before {
                    carried.extend(lines_before(span.start).to_le_bytes());
                }
                block.push_printed(span, carried, dataset, &context.io)?;
                carried.push(terminator);
            }
            if role == Role::Counted {
                consumer.take(
                    hasher.hash(key),
                    &Entry { record: carried, ..Entry::new(key, position | unwanted) },
                )?;
                continue;
            }
            let flags = if role == Role::Exclude { EXCLUDED } else { INTERSECTED };
            let mut list = |key: &[u8]| {
                consumer.take(
                    hasher.hash(key),
                    &Entry { count: 0, flags, ..Entry::new(key, NO_POSITION) },
                )
            };
            list(key)?;
            key_reader.other_keys(span.of(block.text()), list)?;
        }
    }
    key_reader.stats.keyless += keyless;
    Ok(())
}
