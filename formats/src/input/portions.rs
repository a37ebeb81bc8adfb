//! Cuts splits into what is handed to a thread at once.
//!
//! Text that can be read at any offset is cut into pieces: a plain file, one of CSV, or the kept text
//! of an archive. Anything else is handed out whole.

use std::ops::Range;

use dupmill_common::error::{Error, Result};

use super::bytes::Cuttable;
use super::decode::LINE_END_SAMPLE_BYTES;
use super::rows::{RowChain, TableStart};
use super::stream::TextStream;
use super::{ReadMode, ReadPass};

/// The most chunks in a piece.
pub(super) const PIECE_CHUNKS: usize = 8;

/// The split that is being handed out in pieces.
struct Cutting {
    split: usize,
    rest: Range<u64>,
    text: Cuttable,
    rows: Option<RowChain>,
}

/// The portions of those splits that are text, in order.
pub(super) struct Portions<'a> {
    /// The pass, without the splits that have been started.
    pass: ReadPass<'a>,
    piece_chunks: usize,
    cutting: Option<Cutting>,
}

impl<'a> Portions<'a> {
    pub fn new(pass: ReadPass<'a>, piece_chunks: usize) -> Self {
        Self { pass, piece_chunks, cutting: None }
    }

    /// The next piece, or else all of a split that can only be read from its start.
    pub fn next(&mut self) -> Result<Option<TextStream<'a>>> {
        let ReadPass { dataset, context, mode, .. } = self.pass;
        if self.cutting.as_ref().is_none_or(|cutting| cutting.rest.is_empty()) {
            self.cutting = None;
            let is_text = |&split: &usize| dataset.is_text(split);
            let Some(split) = self.pass.splits.find(is_text) else { return Ok(None) };
            self.cutting =
                if mode == ReadMode::Parallel { self.start_cutting(split)? } else { None };
            if self.cutting.is_none() {
                return Ok(Some(TextStream::whole(dataset, context, split, mode)));
            }
        }
        let Cutting { split, rest, text, rows } =
            self.cutting.as_mut().expect("it has just been started");
        // The next piece of CSV waits until this one has found its end, so that must be its first work.
        let chunks = if rows.is_some() { 1 } else { self.piece_chunks };
        let range =
            rest.start..rest.end.min(rest.start + (chunks * context.layout().chunk_bytes) as u64);
        rest.start = range.end;
        let mut piece = TextStream::piece(dataset, context, *split, range, Some(text.clone()));
        if let Some(rows) = rows {
            piece.follow(rows.next_link());
        }
        Ok(Some(piece))
    }

    fn start_cutting(&self, index: usize) -> Result<Option<Cutting>> {
        let ReadPass { dataset, context, .. } = self.pass;
        let (split, input) = (dataset.splits[index], dataset.input(index));
        let is_csv = dataset.key_of(index).is_csv();
        let stored_bytes = input.bytes().unwrap_or(0);
        let is_large_csv =
            is_csv && stored_bytes > (PIECE_CHUNKS * context.layout().chunk_bytes) as u64;
        let text = match dataset.kept_texts.as_ref().and_then(|texts| texts.take(index)) {
            Some(kept) => Some(kept),
            None if split.plain || is_large_csv => input.open_file()?.map(|text| Cuttable {
                text,
                bytes: stored_bytes,
                is_stored: true,
                decoder_bytes: 0,
            }),
            None => None,
        };
        let Some(text) = text else { return Ok(None) };
        let start = match (is_csv, text.is_stored) {
            (false, _) => None,
            (true, true) => TableStart::read(dataset, index, context)?,
            (true, false) => {
                let mut start = vec![0; text.bytes.min(LINE_END_SAMPLE_BYTES as u64) as usize];
                text.text.read_exact_at(&mut start, 0).map_err(Error::io("read", input.title()))?;
                TableStart::of(&start, start.len() as u64 == text.bytes, dataset, index)?
            }
        };
        let rows = start.map(|start| RowChain::new(start, split.start));
        let rest = split.start..split.end.min(text.bytes);
        let is_cut = !rest.is_empty() && is_csv == rows.is_some();
        for (is_taken, name) in [(is_csv, "CSV in pieces"), (!text.is_stored, "kept text")] {
            if is_cut && is_taken {
                context.observer.took_shortcut(name);
            }
        }
        Ok(is_cut.then_some(Cutting { split: index, rest, text, rows }))
    }
}
