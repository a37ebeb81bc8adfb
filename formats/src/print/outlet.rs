//! Where printed records go.

use std::any::Any;

use dupmill_common::error::Result;
use dupmill_common::threads::WriteSlot;

use super::OutputLayout;
use crate::input::FileKind;

/// What a file is given.
#[derive(Clone, Copy)]
pub enum Piece<'a> {
    /// Text, or some of a row group.
    Bytes(&'a [u8]),
    Footer(FooterPart<'a>),
}

impl Piece<'_> {
    /// How much the piece adds to the file at once.
    pub fn bytes(self) -> usize {
        if let Self::Bytes(bytes) = self { bytes.len() } else { 0 }
    }
}

/// Something that the footer of a columnar file must say.
#[derive(Clone, Copy)]
pub enum FooterPart<'a> {
    /// A schema or a row group, in a type that only the file's format knows.
    Own(&'a dyn Any),
    /// The footer of another file, all of whose row groups have just been added.
    Joined(&'a [u8]),
}

/// Gathers the footer of one columnar file.
pub trait FooterWriter: Send {
    fn add(&mut self, part: FooterPart) -> Result<()>;

    /// The bytes that end the file.
    fn finish(self: Box<Self>) -> Result<Vec<u8>>;
}

/// An output that a thread may add to while it has the write slot.
#[derive(Clone, Copy)]
pub enum Outlet<'a> {
    /// Takes text, as the commands print it, or row groups.
    File(&'a dyn SharedOutput),
    /// Takes each record, without its line end, and its key's count.
    Records(&'a RecordOutput<'a>),
}

type RecordOutput<'a> = dyn Fn(&[u8], u64) -> Result<()> + Sync + 'a;

/// A file or stream that threads add to, one at a time.
pub trait SharedOutput: Sync {
    fn put(&self, piece: Piece) -> Result<()>;

    fn kind(&self) -> FileKind;

    /// Ends the `slot` in which the last records of an input were put.
    fn end_input(&self, slot: WriteSlot) -> Result<()> {
        slot.end()
    }
}

/// The outputs that records are shared out among.
#[derive(Clone, Copy)]
pub struct Outlets<'a> {
    /// The main output.
    pub kept: Option<Outlet<'a>>,
    /// The output of `--removed`.
    pub removed: Option<Outlet<'a>>,
    /// The output of `--audit`.
    pub audit: Option<Outlet<'a>>,
}

impl Outlets<'_> {
    /// Starts each text file with its header, the main output last. A mirror's files get their headers later.
    pub fn print_headers(&self, layout: &OutputLayout) -> Result<()> {
        for (outlet, layout) in [(self.removed, &layout.bare()), (self.kept, layout)] {
            if let Some(Outlet::File(output)) = outlet
                && !layout.options.mirrors
                && !output.kind().is_columnar()
            {
                output.put(Piece::Bytes(&layout.header()?))?;
            }
        }
        Ok(())
    }
}
