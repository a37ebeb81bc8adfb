//! What `--contains` asks for, and the words in which it looks for items.

use dupmill_common::error::{Error, Result};
use serde::{Deserialize, Serialize};

use super::normalize::write_normalized;
use super::shingles::Shingle;
use super::words::{WordSink, Words};
use crate::span::Span;
use crate::word_buffer::WordBuffer;
use crate::{KeyField, Share, excerpt};

const DEFAULT_SHINGLE_WORDS: usize = 8;

/// `--contains` and `--shingle`, checked.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Containment {
    /// The least share of an item's shingles that a key must hold.
    pub share: Share,
    pub shingle_words: usize,
}

impl Containment {
    /// Refuses a `share` or a `shingle` that is out of range.
    pub fn new(share: f64, shingle: Option<&str>) -> Result<Self> {
        let Some(share) = Share::new(share).filter(|_| share > 0.0) else {
            let advice = "give a share above 0 and at most 1, such as 0.5";
            return Err(Error::Usage(format!("--contains {share}: {advice}")));
        };
        let parse = |typed: &str| {
            Shingle::parse(typed).and_then(Shingle::words).ok_or_else(|| {
                Error::Usage(format!(
                    "--shingle {}: --contains compares words, so give a number from 1 to {}",
                    excerpt(typed.as_bytes()),
                    Shingle::MAX_LENGTH
                ))
            })
        };
        Ok(Self { share, shingle_words: shingle.map_or(Ok(DEFAULT_SHINGLE_WORDS), parse)? })
    }
}

/// Adds the words of `text` to `words`, and lets `use_batch` use and drop them as they come.
/// A word that is longer than `max_word_bytes` may be shortened, but stays longer than that.
pub fn read_words(
    text: KeyField,
    max_word_bytes: usize,
    words: &mut WordBuffer,
    use_batch: &mut dyn FnMut(&mut WordBuffer),
) {
    let spelled = Spelled { words, open_word: Vec::new(), max_word_bytes, use_batch };
    let mut finder = Words::new(true, spelled);
    text.write_plain_inlined(|piece| write_normalized(piece, |piece| finder.write(piece)));
    finder.finish();
}

/// How many words [`read_words`] finds in the plain `text`.
pub fn count_words(text: &[u8]) -> usize {
    let mut count = 0;
    let mut finder = Words::hashed(true, |batch: &mut [u64]| count += batch.len());
    write_normalized(text, |piece| finder.write(piece));
    finder.finish();
    count
}

struct Spelled<'a> {
    words: &'a mut WordBuffer,
    /// If the next batch starts within a word, the bytes of that word before the batch.
    open_word: Vec<u8>,
    max_word_bytes: usize,
    use_batch: &'a mut dyn FnMut(&mut WordBuffer),
}

impl WordSink for Spelled<'_> {
    #[inline(always)]
    fn take(&mut self, text: &[u8], words: impl Iterator<Item = Span>, open_end: u32) -> usize {
        let (mut words, mut open) = (words.peekable(), None);
        if !self.open_word.is_empty()
            && let Some(rest) = words.next_if(|word| word.end != open_end)
        {
            self.open_word.extend_from_slice(rest.of(text));
            self.words.push(&std::mem::take(&mut self.open_word));
        }
        let has_ended = |word: &Span| {
            open = (word.end == open_end).then_some(*word);
            open.is_none()
        };
        self.words.extend(text, words.take_while(has_ended));
        (self.use_batch)(self.words);
        let Some(word) = open else { return 0 };
        if self.open_word.len() <= self.max_word_bytes {
            self.open_word.extend_from_slice(Span { end: word.end - 1, ..word }.of(text));
        }
        1
    }
}
