//! Takes the text of a key apart into stretches of passages.

use std::sync::Arc;

use dupmill_common::entries::KeyHasher;
use dupmill_common::error::{Error, Result};
use dupmill_common::memory::{Budget, Overdraft};
use dupmill_common::size::KIB;

use super::anchors::{Anchors, Stretch};
use super::lines::{has_letter_or_digit, lines, paragraphs};
use super::spec::{Passage, Passages};
use super::words::WordFinder;
use crate::escape::Escape;
use crate::fold::{Fold, trim_end, trim_start};
use crate::key_part::KeyPart;
use crate::span::Span;
use crate::word_buffer::WordBuffer;
use crate::writer::{JsonRule, KeyWriter};
use crate::{Key, KeyField, KeySpec};

/// What a splitter takes, unless a text or a word is long.
pub const SPLITTER_BYTES: usize = OWN_TEXT_BYTES + 192 * KIB;
const OWN_TEXT_BYTES: usize = 128 * KIB;
/// Stretches are looked for whenever this many words have come, or this many bytes of them.
const BATCH_WORDS: usize = 2048;
const BATCH_BYTES: usize = 32 * KIB;

/// One thread's buffers for one text after another.
pub struct Splitter {
    decoded: Vec<u8>,
    units: Units,
}

struct Units {
    passages: Passages,
    hasher: KeyHasher,
    /// Folds a unit, and gives it any escapes.
    writer: KeyWriter,
    has_escapes: bool,
    finder: WordFinder,
    words: WordBuffer,
    anchors: Anchors,
    memory: Overdraft,
    /// The part of that memory which the decoded text takes.
    decoded_bytes: usize,
}

impl Splitter {
    /// If a spec is given to be `printed_as`, a line or paragraph gets the escapes of that spec's keys.
    pub fn new(
        passages: Passages,
        printed_as: Option<&KeySpec>,
        hasher: KeyHasher,
        budget: &Arc<Budget>,
    ) -> Self {
        let (escape, words) =
            (printed_as.map_or(Escape::None, KeySpec::escape), passages.passage.units());
        let max_bytes = budget.layout.record_bytes;
        let units = Units {
            passages,
            hasher,
            writer: KeyWriter::new(passages.fold, escape, JsonRule::default(), max_bytes),
            has_escapes: escape != Escape::None,
            finder: WordFinder::new(passages.fold.normalize),
            words: WordBuffer::new(hasher),
            anchors: Anchors::new(words, Anchors::first_length(words)),
            memory: Overdraft::new(budget, OWN_TEXT_BYTES, "the passages of a long text"),
            decoded_bytes: 0,
        };
        Self { decoded: Vec::new(), units }
    }

    /// Gives `take` the stretches of `field`, in order. A line or a paragraph is a stretch of its own.
    pub fn split(
        &mut self,
        field: KeyField,
        take: &mut dyn FnMut(Stretch) -> Result<()>,
    ) -> Result<()> {
        let Self { decoded, units } = self;
        let plain = field.as_plain();
        units.decoded_bytes = plain.map_or(field.stored_bytes(), |_| 0);
        units.memory.cover(units.decoded_bytes)?;
        let text = plain.unwrap_or_else(|| {
            decoded.clear();
            field.write_plain(&mut |piece| decoded.extend_from_slice(piece));
            decoded
        });
        match units.passages.passage {
            Passage::Words(length) => units.split_words(text, length, take),
            Passage::Line => units.give_each(text, lines(text), take),
            Passage::Paragraph => units.give_each(text, paragraphs(text), take),
        }?;
        if units.memory.is_used() {
            *decoded = Vec::new();
            units.words.shrink();
            units.writer.shrink();
            units.memory.repay();
        }
        Ok(())
    }
}

impl Units {
    fn give_each(
        &mut self,
        text: &[u8],
        units: impl Iterator<Item = Span>,
        take: &mut dyn FnMut(Stretch) -> Result<()>,
    ) -> Result<()> {
        for (first_unit, unit) in (0..).zip(units) {
            let mut passage = trim_end(trim_start(unit.of(text)));
            if !has_letter_or_digit(passage) {
                continue;
            }
            if self.has_escapes || may_change(self.passages.fold, passage) {
                self.memory.cover(self.decoded_bytes + passage.len())?;
                passage = rewritten(&mut self.writer, passage)?;
            }
            let anchor = self.hasher.hash(passage);
            take(Stretch { anchor, first_unit, passages: 1, text: passage })?;
        }
        Ok(())
    }

    fn split_words(
        &mut self,
        text: &[u8],
        length: usize,
        take: &mut dyn FnMut(Stretch) -> Result<()>,
    ) -> Result<()> {
        let Self { passages: Passages { fold, .. }, finder, words, anchors, .. } = self;
        let (mut first_unit, mut taken_bytes, mut kept_bytes) = (0, 0, 0);
        finder.restart();
        while let Some(batch) = finder.next_batch(text) {
            let end = batch.clone().last().map_or(taken_bytes, |word| word.end as usize);
            let batch_bytes = end - std::mem::replace(&mut taken_bytes, end);
            let copies = 1 + usize::from(fold.changes_letters());
            self.memory.cover(self.decoded_bytes + words.bytes() + copies * batch_bytes)?;
            if fold.changes_letters() {
                for word in batch {
                    match word.of(text) {
                        own if may_change(*fold, own) => {
                            words.push(rewritten(&mut self.writer, own)?)
                        }
                        _ => words.extend(text, [word].into_iter()),
                    }
                }
            } else {
                words.extend(text, batch);
            }
            if words.count() >= BATCH_WORDS + 2 * length
                || words.bytes() >= BATCH_BYTES + kept_bytes
            {
                let done = anchors.find(words, first_unit, false, take)?;
                words.drop_first(done);
                (first_unit, kept_bytes) = (first_unit + done as u32, words.bytes());
            }
        }
        anchors.find(words, first_unit, true, take)?;
        words.clear();
        Ok(())
    }
}

/// A quick test. If it is false, folding leaves `text` as it is.
#[inline]
fn may_change(fold: Fold, text: &[u8]) -> bool {
    fold.changes_letters()
        && text
            .iter()
            .any(|byte| !byte.is_ascii() || (fold.ignore_case && byte.is_ascii_uppercase()))
}

fn rewritten<'a>(writer: &'a mut KeyWriter, text: &'a [u8]) -> Result<&'a [u8]> {
    match writer.key([Some(KeyPart::plain(text))]) {
        Key::Found(text) => Ok(text),
        _ => Err(Error::data("a passage", "it grows longer than --max-line; raise --max-line")),
    }
}
