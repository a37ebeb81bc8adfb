//! Standard output, for the commands that print records as they come, or a few lines.

use std::io::{self, Write};

use dupmill_common::error::{Error, Result};
use dupmill_keys::CsvLayout;

use super::outcome::Outcome;

/// Prints a command's whole answer.
pub fn print(text: impl AsRef<[u8]>) -> Outcome {
    Ok(write(text.as_ref())?)
}

fn write(text: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    let written = stdout.write_all(text).and_then(|()| stdout.flush());
    written.map_err(failure)
}

/// The error for a write that has failed.
pub fn failure(cause: io::Error) -> Error {
    Error::main_output("standard output")(cause)
}

/// Prints records, under their CSV header if they have one.
pub struct RecordPrinter {
    terminator: u8,
    /// The name of a column that is put before each record.
    added_column: Option<&'static str>,
    has_begun: bool,
    text: Vec<u8>,
}

impl RecordPrinter {
    pub fn new(terminator: u8, added_column: Option<&'static str>) -> Self {
        Self { terminator, added_column, has_begun: false, text: Vec::new() }
    }

    /// Prints each record after its added cell. When it returns, they have left the process.
    pub fn print<'a>(
        &mut self,
        layout: Option<&CsvLayout>,
        records: impl Iterator<Item = (Option<&'a str>, &'a [u8])>,
    ) -> Result<()> {
        self.text.clear();
        if !std::mem::replace(&mut self.has_begun, true)
            && let Some(table) = layout.filter(|layout| layout.header.is_some())
        {
            let header =
                table.table_header().map_err(|problem| Error::data("the output", problem))?;
            self.push(layout, self.added_column, &header);
        }
        records.for_each(|(cell, record)| self.push(layout, cell, record));
        write(&self.text)
    }

    fn push(&mut self, layout: Option<&CsvLayout>, cell: Option<&str>, record: &[u8]) {
        // Where only a file's name says that it is CSV, it is printed as lines are.
        match (cell, layout.filter(|layout| layout.possible_header.is_none())) {
            (Some(cell), Some(layout)) => layout.push_cell(cell.as_bytes(), &mut self.text),
            (Some(cell), None) => self.text.extend(cell.bytes().chain(*b"\t")),
            (None, _) => {}
        }
        self.text.extend_from_slice(record);
        self.text.push(self.terminator);
    }
}
