//! What a format gives its keys to.

use std::ops::{ControlFlow, Range};

use dupmill_common::error::Result;
use dupmill_keys::{KeyWindow, Span};

use crate::input::{Block, CountsAs, ScanStats};

/// What a sink wants to know of each record, beside its key and priority.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Carried {
    pub text: bool,
    pub line_number: bool,
}

/// Consecutive records of one split, which one thread reads: a block of text, or a row group.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub split: usize,
    /// The position at which the batch starts.
    pub position: u64,
    pub block: Option<&'a Block<'a>>,
}

/// A record of an input.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub key: CountsAs<'a>,
    pub position: u64,
    pub priority: &'a [u8],
    /// How many lines or rows of its split precede the record, if that is carried.
    pub lines_before: Option<u64>,
    /// The record as its file has it. A columnar row is JSON, and empty unless text is carried.
    pub text: &'a [u8],
}

/// A key of a list.
#[derive(Clone, Copy)]
pub struct Listed<'a> {
    pub split: usize,
    pub key: &'a [u8],
    /// As in [`Record`].
    pub lines_before: Option<u64>,
}

/// Appends the text of a record to a buffer.
pub type PushText<'a> = dyn Fn(&mut Vec<u8>) -> Result<()> + 'a;

/// Gives the records of a batch to a sink.
pub type ReadBatch<'a> = dyn FnMut(&mut dyn KeySink) -> Result<()> + 'a;

/// Whether a thread is to go on with its pass.
pub type Flow = Result<ControlFlow<()>>;

/// A sink that decides which records are dropped, so that the others can be printed in the same pass.
pub trait Judge: KeySink {
    /// Whether a record can be dropped because of an earlier one, which another thread may still be reading.
    fn needs_earlier_records(&self) -> bool;

    /// Appends the dropped ones among the `positions` of a batch that it has taken, least first.
    fn take_dropped(&mut self, positions: Range<u64>, dropped: &mut Vec<u64>);
}

/// Takes the keys that one thread reads. Ordinary keys come a window at a time, so the calls can be dynamic.
pub trait KeySink {
    fn carried(&self) -> Carried;

    /// The figures in which the format enters each record.
    fn stats(&mut self) -> &mut ScanStats;

    /// Takes a `batch`, whose records `read` gives to the other methods. A break ends this thread's pass.
    fn take_batch(&mut self, batch: Batch, read: &mut ReadBatch) -> Flow;

    /// Takes a `record` of an input. `push_printed` appends the record as it is printed.
    fn take_record(&mut self, record: Record, push_printed: &PushText) -> Result<()>;

    /// Takes ordinary records of the block at `base`, all with keys. Only a sink that carries nothing gets windows.
    fn take_window(&mut self, _base: u64, _window: KeyWindow) -> Result<()> {
        unreachable!("a sink that carries nothing takes windows")
    }

    /// Whether it needs to know no more of several records with one key than their number and the first position.
    fn takes_counts(&self) -> bool {
        false
    }

    /// Takes this many `records` with `key`, of which the first is at `position`.
    fn take_counted(&mut self, _key: &[u8], _records: u64, _position: u64) -> Result<()> {
        unreachable!("a sink that says so takes counts")
    }

    /// Takes a key of a list. A record that can be read in several ways gives several keys in a row.
    fn take_listed(&mut self, _listed: Listed) -> Result<()> {
        unreachable!("a sink that reads lists takes their keys")
    }

    /// Takes the `digest` of a key, if the list is a seen store that holds only digests.
    fn take_listed_digest(&mut self, _split: usize, _digest: &[u8]) -> Result<()> {
        unreachable!("a sink that reads lists takes their digests")
    }

    /// Offers a record of `block` that is longer than `--max-line`. Such a record is an error unless this returns true.
    fn take_too_long(&mut self, _block: &Block, _span: Span) -> Result<bool> {
        Ok(false)
    }

    /// Is called every few thousand rows of a batch of `split` that is too large for one block.
    fn take_stock(&mut self, _split: usize) -> Result<()> {
        Ok(())
    }
}
