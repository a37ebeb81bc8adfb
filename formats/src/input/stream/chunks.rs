//! Opens the text of a stream, and reads it a chunk at a time.

use std::io::{self, Read};
use std::sync::Arc;

use dupmill_common::error::{Error, Result};

use super::ahead::ReadAhead;
use super::text_stream::{Prelude, TextStream};
use crate::input::bytes::{Bytes, Cuttable, slice_of};
use crate::input::decode::decode;
use crate::input::rows::TableStart;
use crate::input::{Block, Dataset, LineEnd, ReadMode};

/// How much is first read past the range, for the rest of its last record.
const OVERHANG_BYTES: usize = 4 << 10;

impl TextStream<'_> {
    /// Reads `bytes` more of its text into pages, for later blocks. Returns false if it cannot,
    /// or if there is no decoding to get ahead with.
    pub fn read_ahead(&mut self, bytes: usize) -> Result<bool> {
        if self.is_cut() {
            return Ok(false);
        }
        let pages = self.context.budget.page_buffer();
        self.text()?.hold(pages, bytes).map_err(|cause| self.unreadable(cause))
    }

    /// Its text, which the first call opens.
    pub(super) fn text(&mut self) -> Result<&mut ReadAhead> {
        if self.text.is_none() {
            self.text = Some(ReadAhead::new(self.open()?));
        }
        Ok(self.text.as_mut().expect("it has just been opened"))
    }

    /// See [`Block::is_as_stored`].
    pub(super) fn is_as_stored(&self) -> bool {
        let input = self.dataset.input(self.split);
        let is_local_file = || input.stamp.is_some() && !input.location.is_remote();
        match &self.cuttable {
            Some(text) => text.is_stored,
            None => self.is_cut() && is_local_file(),
        }
    }

    fn open(&mut self) -> Result<Bytes> {
        let (input, context) = (self.dataset.input(self.split), self.context);
        if self.prelude == Prelude::Remnant && self.dataset.key_of(self.split).is_csv() {
            // A split of CSV starts with a row.
            let start = TableStart::read(self.dataset, self.split, context)?;
            (self.csv, self.prelude) =
                (Some(start.ok_or_else(|| input.changed())?.layout), Prelude::Passed);
        }
        // The byte before the range tells whether a record starts with it.
        let start = self.range.start - u64::from(self.prelude == Prelude::Remnant);
        let mut bytes = match &self.cuttable {
            Some(Cuttable { text, bytes, .. }) => slice_of(Arc::clone(text), start..*bytes),
            None => {
                input.open(start..self.range.end, &context.storage, context.read_ahead_bytes)?
            }
        };
        if self.cuttable.as_ref().is_none_or(|text| text.is_stored) {
            bytes = input.watched(bytes, &context.observer);
        }
        if !self.is_cut() {
            return self.decode(bytes);
        }
        if self.prelude == Prelude::Remnant {
            let mut before = [0];
            bytes.read_exact(&mut before).map_err(|cause| self.unreadable(cause))?;
            if before == [self.dataset.rules.terminator] {
                self.prelude = Prelude::Passed;
            }
        }
        Ok(bytes)
    }

    fn decode(&mut self, bytes: Bytes) -> Result<Bytes> {
        let Self { dataset: Dataset { rules, kept_texts, .. }, split, .. } = *self;
        let (input, is_live) = (self.dataset.input(split), self.mode == ReadMode::Live);
        let (text, form) =
            decode(bytes, input, rules, is_live, &self.decoder_size, &self.context.budget)
                .map_err(|cause| self.unreadable(cause))?;
        self.form = form;
        self.summary.encoding = form.encoding.map(|encoding| encoding.name().into());
        self.summary.line_end = form.ends_lines_at_cr.then_some(LineEnd::Cr);
        Ok(match kept_texts {
            Some(kept) if form.is_worth_keeping() && self.mode == ReadMode::Parallel => {
                kept.keep(split, text, &self.decoder_size)
            }
            _ => text,
        })
    }

    /// Reads to `block.buffer[at..]`. Returns how much, and whether the text ended.
    pub(super) fn read_chunk(&mut self, block: &mut Block, at: usize) -> Result<(usize, bool)> {
        let (chunk_bytes, end) = (self.context.layout().chunk_bytes, self.range.end);
        let is_own = self.offset < end;
        let wanted = match is_own {
            true => (end - self.offset).min(chunk_bytes as u64) as usize,
            false if self.is_cut() => {
                ((self.offset - end) as usize + OVERHANG_BYTES).min(chunk_bytes)
            }
            false => {
                return Err(Error::data(
                    self.dataset.input(self.split).title(),
                    "it is too large for a job with so many inputs; decompress it first, or give the job fewer files",
                ));
            }
        };
        block.make_room(at + wanted, &self.context.budget)?;
        let (room, mut count, mut at_end) = (&mut block.buffer[at..at + wanted], 0, false);
        while count < wanted && !at_end && (count == 0 || self.mode != ReadMode::Live) {
            let read = self.text()?.read(&mut room[count..]);
            let more = read.map_err(|cause| self.unreadable(cause))?;
            (count, at_end) = (count + more, more == 0);
        }
        if is_own {
            let chunk = &room[..count];
            self.check_replaceable(chunk)?;
            self.summary.bytes += count as u64;
            self.summary.decoder_bytes = match &self.cuttable {
                Some(text) => text.decoder_bytes,
                None => self.decoder_size.taken_bytes(),
            };
            if self.takes_checksum && count > 0 {
                self.summary.add_to_checksum(chunk, self.offset);
            }
            if self.lines.is_some() {
                self.summary.lines += self.terminators(chunk);
            }
        }
        self.offset += count as u64;
        Ok((count, at_end))
    }

    /// Fails if the job would replace a file that has a NUL in this `chunk`, and nothing explains the NUL.
    fn check_replaceable(&self, chunk: &[u8]) -> Result<()> {
        let (input, rules) = (self.dataset.input(self.split), &self.dataset.rules);
        let is_explained =
            rules.terminator == 0 || rules.encoding.is_some() || self.form.encoding.is_some();
        // Kept text has passed this check already.
        let is_kept = self.cuttable.as_ref().is_some_and(|text| !text.is_stored);
        if input.is_replaced && !is_explained && !is_kept && memchr::memchr(0, chunk).is_some() {
            let problem = "it holds NULs, as UTF-16 and binary files do, so replacing it could destroy it; name its encoding, \
                as in --encoding utf-16le or --encoding utf-8, add -z if NULs end its records, or write the output elsewhere";
            return Err(Error::data(input.title(), problem));
        }
        Ok(())
    }

    /// Failures of the storage already name the input, so any other is a decoder's.
    fn unreadable(&self, cause: io::Error) -> Error {
        cause.downcast().unwrap_or_else(|cause| {
            let problem = format!(
                "the compressed data is damaged or cut short ({cause}); get a new copy of the file"
            );
            Error::data(self.dataset.input(self.split).title(), problem)
        })
    }
}
