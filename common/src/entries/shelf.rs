//! Short runs in the temp folder, each of which can be read again on its own.

use super::entry::Entry;
use super::run::{BLOCK_BYTES, Cursor, Extent, Run, RunWriter};
use super::spill::Spill;
use crate::error::Result;
use crate::files::TempWriter;

/// One thread's file of runs. A run is known by its *place*, which is its offset in the file.
pub struct Shelf<'a> {
    spill: &'a Spill,
    /// `None` until the first run is written.
    writer: Option<RunWriter<TempWriter>>,
    /// The size of all runs together.
    extent: Extent,
}

impl<'a> Shelf<'a> {
    /// An empty shelf.
    pub fn new(spill: &'a Spill) -> Self {
        Self { spill, writer: None, extent: Extent::default() }
    }

    /// The place of the next run.
    pub fn end(&self) -> u64 {
        self.extent.bytes
    }

    /// Stores what `fill` writes, and returns its place.
    pub fn put(
        &mut self,
        fill: impl FnOnce(&mut RunWriter<TempWriter>) -> Result<()>,
    ) -> Result<u64> {
        let writer = match &mut self.writer {
            Some(writer) => writer,
            none => none.insert(self.spill.new_writer()?),
        };
        let Extent { bytes, block_bytes } = self.spill.fill(writer, fill)?.extent;
        self.extent.bytes += bytes;
        self.extent.block_bytes = self.extent.block_bytes.max(block_bytes);
        Ok(self.extent.bytes - bytes)
    }

    /// Gives `take` the entries from `place` on, until it returns false. Returns the end of the last block read.
    /// Any thread may read, with a `buffer` of its own.
    pub fn read(
        &self,
        place: u64,
        buffer: &mut Vec<u8>,
        mut take: impl FnMut(&Entry<'_>) -> Result<bool>,
    ) -> Result<u64> {
        let file = self.writer.as_ref().expect("it has a run at that place").stream.file.clone();
        let rest = Run {
            file,
            offset: place,
            extent: Extent { bytes: self.end() - place, ..self.extent },
        };
        buffer.resize((self.extent.block_bytes as usize).max(BLOCK_BYTES / 2), 0);
        let mut cursor = Cursor::new(&rest, buffer);
        while take(&cursor.advance()?.ok_or_else(|| rest.damaged("it is cut short"))?)? {}
        Ok(place + cursor.opened_bytes())
    }
}
