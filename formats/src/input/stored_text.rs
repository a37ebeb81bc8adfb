//! Reads a little of a plain input again, by its position.

use std::sync::Arc;

use dupmill_common::error::{Error, Result};
use dupmill_common::files::ReadAt;

use super::Dataset;

/// One thread's way to the text of blocks that were [as stored](super::Block::is_as_stored).
pub struct StoredText<'a> {
    dataset: &'a Dataset,
    /// The file that was read last, and its split.
    open: Option<(usize, Arc<dyn ReadAt>)>,
}

impl<'a> StoredText<'a> {
    pub fn new(dataset: &'a Dataset) -> Self {
        Self { dataset, open: None }
    }

    /// Fills `buffer` with the text at `position`.
    pub fn read(&mut self, position: u64, buffer: &mut [u8]) -> Result<()> {
        let split = self.dataset.split_at(position);
        let input = self.dataset.input(split);
        self.open.take_if(|(open, _)| *open != split);
        let (_, file) = match &mut self.open {
            Some(open) => open,
            none => {
                none.insert((split, input.open_file()?.expect("its text was read from a file")))
            }
        };
        file.read_exact_at(buffer, position - self.dataset.splits[split].base)
            .map_err(|cause| Error::io("read", input.title())(cause))
    }
}
