//! The passages that cost most, for the HTML report.
//!
//! Boilerplate that is longer than a run is many overlapping runs, in different partitions. So the most repeated runs
//! are gathered, and neighbours that repeat equally often are joined at the end. All threads and tasks rank
//! runs alike, so the result does not depend on how they were grouped.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use dupmill_common::entries::{Entry, shown_start};
use dupmill_common::error::{Error, Result};
use dupmill_common::size::MIB;
use dupmill_keys::passages::Passage;
use dupmill_keys::{Span, spaced_words};
use serde::{Deserialize, Serialize};

use super::entry::Place;

/// About the most that one thread's costs take.
pub const COSTS_BYTES: usize = 3 * MIB;
const GATHERED_PASSAGES: u32 = 4096;
const SHOWN_PASSAGES: usize = 20;
/// How much is kept of one word, of a line or paragraph, and of the words after the start of a piece's last run.
const WORD_BYTES: usize = 32;
const TEXT_BYTES: usize = 400;

/// A line, a paragraph, or neighbouring runs of words.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Piece {
    /// The bytes cut of a line or paragraph, or the copies cut of each run.
    weight: Reverse<u64>,
    /// Where its first copy is: the record's position, and the unit.
    start: (u64, u32),
    copies: u64,
    /// The start of its text, and the length of all of that text.
    text: String,
    bytes: u64,
    /// The first word of each run, and that word's length with its space. A line or paragraph has none.
    words: Vec<(String, u64)>,
}

/// A passage as the report shows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CostlyPassage {
    /// The position of the record that has its first copy.
    pub position: u64,
    /// How many copies are cut, and the length of each.
    pub copies: u64,
    pub bytes: u64,
    pub text: String,
}

/// The heaviest passages so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Costs {
    pieces: BTreeSet<Piece>,
    passages: u32,
    /// The pieces that have not been sent yet, by their weights and starts.
    #[serde(skip)]
    new: BTreeSet<(Reverse<u64>, (u64, u32))>,
}

impl Costs {
    /// The key of the entries that carry pieces to the report.
    pub const KEY: &[u8] = b"costs";

    /// Takes some `passages` of the stretch with this `text`, whose first copy is at `place`. This many `copies` of each are cut.
    pub(super) fn offer(
        &mut self,
        passage: Passage,
        (text, place): (&[u8], Place),
        passages: Range<u32>,
        copies: u64,
    ) {
        let is_run = matches!(passage, Passage::Words(_));
        let weight = Reverse(if is_run { copies } else { copies * text.len() as u64 });
        let start = (place.record.position, place.unit + passages.start);
        let last = self.pieces.last().filter(|_| self.passages >= GATHERED_PASSAGES);
        if last.is_some_and(|last| (last.weight, last.start) < (weight, start)) {
            return;
        }
        let spans = Vec::from_iter(spaced_words(if is_run { text } else { &[] }));
        let [first, end] = [passages.start, passages.end].map(|number| number as usize);
        let word =
            |it: &Span| (shown_start(it.of(text), WORD_BYTES), u64::from(it.end - it.start) + 1);
        let words = spans.get(first..end).unwrap_or_default().iter().map(word).collect();
        // What is left of the last run, after its first word.
        let rest = match spans.get(end..end + passage.units() - 1) {
            Some([first, .., last]) => &text[first.start as usize..last.end as usize],
            _ => text,
        };
        let (text, bytes) = (shown_start(rest, TEXT_BYTES), rest.len() as u64);
        self.new.insert((weight, start));
        self.insert(Piece { weight, start, copies, text, bytes, words });
    }

    /// Gives `send` an entry for each piece that has come since the last call, and is still among the heaviest.
    pub(super) fn send_new(
        &mut self,
        mut send: impl FnMut(&Entry<'_>) -> Result<()>,
    ) -> Result<()> {
        let new = std::mem::take(&mut self.new);
        for piece in
            self.pieces.iter().filter(|it| !new.is_empty() && new.contains(&(it.weight, it.start)))
        {
            let record = &serde_json::to_vec(piece).expect("it is plain data");
            send(&Entry { record, ..Entry::new(Self::KEY, 0) })?;
        }
        Ok(())
    }

    /// Adds the record of such an entry.
    pub fn absorb_json(&mut self, piece: &[u8]) -> Result<()> {
        let piece = serde_json::from_slice(piece);
        piece
            .map(|it| self.insert(it))
            .map_err(|_| Error::Link("a message broke the protocol".into()))
    }

    /// Adds the costs of another task.
    pub fn absorb(&mut self, other: Self) {
        other.pieces.into_iter().for_each(|piece| self.insert(piece));
    }

    /// The passages to show, the costliest first.
    pub fn costliest(self) -> Vec<CostlyPassage> {
        let pieces = Vec::from_iter(self.pieces);
        let continues = |one: &Piece, next: &Piece| {
            let end = (one.start.0, one.start.1 + one.words.len() as u32);
            !one.words.is_empty() && (one.weight, end) == (next.weight, next.start)
        };
        let mut room = GATHERED_PASSAGES as usize;
        let join = |pieces: &[Piece]| {
            let (first, last) = (&pieces[0], &pieces[pieces.len() - 1]);
            let words = Vec::from_iter(pieces.iter().flat_map(|piece| &piece.words));
            // How far the gathered runs go past the limit depends on their grouping, so those are not shown.
            let is_whole = words.len().max(1) < room;
            let words = &words[..words.len().min(room)];
            room -= words.len().max(1).min(room);
            let (rest, rest_bytes) =
                if is_whole || words.is_empty() { (&*last.text, last.bytes) } else { ("…", 0) };
            CostlyPassage {
                position: first.start.0,
                copies: first.copies,
                bytes: rest_bytes + words.iter().map(|(_, bytes)| bytes).sum::<u64>(),
                text: Vec::from_iter(words.iter().map(|(word, _)| &**word).chain([rest])).join(" "),
            }
        };
        let mut passages = Vec::from_iter(pieces.chunk_by(continues).map(join));
        passages.sort_by_key(|passage| Reverse(passage.copies * passage.bytes));
        passages.truncate(SHOWN_PASSAGES);
        passages
    }

    fn insert(&mut self, piece: Piece) {
        let passages = |piece: &Piece| piece.words.len().max(1) as u32;
        let added = passages(&piece);
        self.passages += if self.pieces.insert(piece) { added } else { 0 };
        while let Some(last) = self.pieces.last()
            && self.passages - passages(last) >= GATHERED_PASSAGES
        {
            self.passages -= passages(last);
            self.new.remove(&(last.weight, last.start));
            self.pieces.pop_last();
        }
    }
}
