//! Where printed records go.

use std::sync::Mutex;

use dupmill_common::error::Result;
use dupmill_common::threads::{WriteSlot, lock};
use dupmill_formats::output::{MirrorWriter, Output, Piece};

use super::RecordFormat;

/// An output that any thread may add to, when it is its write slot.
#[derive(Clone, Copy)]
pub enum Outlet<'a> {
    /// It takes text, as the commands print it, or Parquet.
    File(&'a dyn SharedOutput),
    /// It takes each record, without its line end, and its key's count.
    Records(&'a RecordOutput<'a>),
}

type RecordOutput<'a> = dyn Fn(&[u8], u64) -> Result<()> + Sync + 'a;

impl Outlet<'_> {
    /// Whether it takes row groups.
    #[cfg(feature = "parquet")]
    pub fn is_parquet(self) -> bool {
        matches!(self, Self::File(output) if output.is_parquet())
    }
}

/// A file or stream that threads add to in turn.
pub trait SharedOutput: Sync {
    fn put(&self, piece: Piece) -> Result<()>;

    fn is_parquet(&self) -> bool;

    /// Ends the `slot` in which it was given the last of an input.
    fn end_input(&self, slot: WriteSlot) -> Result<()> {
        slot.end()
    }
}

impl SharedOutput for Mutex<Output<'_>> {
    fn put(&self, piece: Piece) -> Result<()> {
        lock(self).put(piece)
    }

    fn is_parquet(&self) -> bool {
        lock(self).is_parquet()
    }
}

impl SharedOutput for MirrorWriter<'_> {
    fn put(&self, piece: Piece) -> Result<()> {
        self.put(piece)
    }

    fn is_parquet(&self) -> bool {
        self.is_parquet()
    }

    fn end_input(&self, slot: WriteSlot) -> Result<()> {
        self.end_file(slot)
    }
}

/// The outputs that records are shared out among.
#[derive(Clone, Copy)]
pub struct Outlets<'a> {
    /// The main one.
    pub kept: Option<Outlet<'a>>,
    /// That of `--removed`.
    pub removed: Option<Outlet<'a>>,
    /// That of `--audit`.
    pub audit: Option<Outlet<'a>>,
}

impl Outlets<'_> {
    /// Starts each that takes text with its header, the main one last. A mirror's files get theirs later.
    pub fn print_headers(&self, format: &RecordFormat) -> Result<()> {
        for (outlet, format) in [(self.removed, &format.bare()), (self.kept, format)] {
            if let Some(Outlet::File(output)) = outlet.filter(|_| !format.mirrors) {
                let header = if output.is_parquet() { Vec::new() } else { format.header()? };
                output.put(Piece::Bytes(&header))?;
            }
        }
        Ok(())
    }
}
