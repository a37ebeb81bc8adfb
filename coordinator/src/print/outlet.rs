//! Where printed records go.

use std::sync::Mutex;

use dupmill_common::error::Result;
use dupmill_common::threads::lock;
use dupmill_records::output::Output;

use super::RecordFormat;

/// An output that any thread may add to, when it is its turn.
#[derive(Clone, Copy)]
pub enum Outlet<'a> {
    /// It takes text, as the commands print it.
    Text(&'a dyn TextOutput),
    /// It takes each record, without its line end, and its key's count.
    Records(&'a RecordOutput<'a>),
}

type RecordOutput<'a> = dyn Fn(&[u8], u64) -> Result<()> + Sync + 'a;

/// Something that text is appended to.
pub trait TextOutput: Sync {
    fn append(&self, text: &[u8]) -> Result<()>;
}

impl TextOutput for Mutex<Output<'_>> {
    fn append(&self, text: &[u8]) -> Result<()> {
        lock(self).write_text(text)
    }
}

/// The outputs that records are shared out among.
#[derive(Clone, Copy)]
pub struct Outlets<'a> {
    /// The main one.
    pub kept: Option<Outlet<'a>>,
    /// That of `--removed`.
    pub removed: Option<Outlet<'a>>,
}

impl Outlets<'_> {
    /// Starts each that takes text with its header, the main one last.
    pub fn print_headers(&self, format: &RecordFormat) -> Result<()> {
        for (outlet, format) in [(self.removed, &format.bare()), (self.kept, format)] {
            if let Some(Outlet::Text(output)) = outlet {
                output.append(&format.header())?;
            }
        }
        Ok(())
    }
}
