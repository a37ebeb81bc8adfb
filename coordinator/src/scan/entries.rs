//! Turns the records of blocks into hashed entries.

use dupmill_common::entry::{EXCLUDED, Entry, INTERSECTED, NO_POSITION};
use dupmill_common::error::Result;
use dupmill_common::threads::Crew;

use super::keyer::{Keyer, Taken};
use super::{Figures, Scan};
use crate::input::{Block, Reader, Records, Role};
use crate::options::Kind;
use crate::spec::Source;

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

    /// Is called after each block: a time to take stock.
    fn end_block(&mut self) -> Result<()>;
}

/// Gives `consumer` the entries of this thread's share of what `reader` reads.
pub fn make_entries(
    scan: &Scan,
    reader: &Reader,
    crew: &Crew,
    consumer: &mut impl Consumer,
) -> Result<Figures> {
    let Scan { corpus, spec, .. } = scan;
    let lines_are_keys = corpus.rules.key.is_whole_line()
        && !corpus.rules.skip_empty
        && spec.source() != Source::Records;
    let (mut keyer, mut carried) = (Keyer::new(corpus, scan.context), Vec::new());
    let (mut feed, mut block) = (reader.feed(), Block::default());
    while feed.next(&mut block)? {
        crew.check()?;
        if lines_are_keys
            && corpus.role(block.split) == Role::Counted
            && block.text().len() <= corpus.max_line_bytes
        {
            keyer.figures.groups[0].records += from_lines(scan, &block, consumer)?;
        } else {
            from_records(scan, &block, &mut keyer, &mut carried, consumer)?;
        }
        if block.is_long() {
            keyer.shrink();
            carried = Vec::new();
        }
        consumer.end_block()?;
    }
    Ok(keyer.figures)
}

/// The common case, with nothing to decide for each line. Returns how many there were.
#[inline(never)]
fn from_lines(scan: &Scan, block: &Block, consumer: &mut impl Consumer) -> Result<u64> {
    let (text, base, hasher) = (block.text(), block.position(scan.corpus), scan.hasher);
    let unwanted = if scan.spec.needs_positions() { 0 } else { NO_POSITION };
    let (mut records, mut hashes, mut lines) =
        (block.records(scan.corpus), [0; Records::WINDOW], 0);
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
    keyer: &mut Keyer,
    carried: &mut Vec<u8>,
    consumer: &mut impl Consumer,
) -> Result<()> {
    let Scan { corpus, spec, hasher, .. } = scan;
    let (role, base, terminator) =
        (corpus.role(block.split), block.position(corpus), corpus.rules.terminator);
    let carries = role == Role::Counted && spec.source() == Source::Records;
    let wants_keyless = role == Role::Counted && spec.kind != Kind::Count && spec.min_count == 1;
    let unwanted = if spec.needs_positions() { 0 } else { NO_POSITION };
    let mut lines_before = block.line_counter(corpus).filter(|_| spec.locate);
    let (mut records, mut keyless) = (block.records(corpus), 0);
    while let Some(spans) = records.next_window() {
        for &span in spans {
            let position = base + u64::from(span.start);
            // No real key starts with the terminator, and no other record has this position.
            let mut stand_in = [terminator; 9];
            let key = match keyer.take(block, span)? {
                Taken::Key(key) => key,
                Taken::Keyless if wants_keyless => {
                    keyless += 1;
                    stand_in[1..].copy_from_slice(&position.to_be_bytes());
                    &stand_in
                }
                Taken::Keyless | Taken::Nothing => continue,
            };
            carried.clear();
            if carries {
                if let Some(lines_before) = &mut lines_before {
                    carried.extend(lines_before(span.start).to_le_bytes());
                }
                carried.extend_from_slice(span.of(block.text()));
                carried.push(terminator);
            }
            let listed = |marks| Entry { count: 0, marks, ..Entry::new(key, NO_POSITION) };
            let entry = match role {
                Role::Counted => Entry { record: carried, ..Entry::new(key, position | unwanted) },
                Role::Exclude => listed(EXCLUDED),
                Role::Intersect => listed(INTERSECTED),
            };
            consumer.take(hasher.hash(key), &entry)?;
        }
    }
    keyer.figures.keyless += keyless;
    Ok(())
}
