//! The keys of a row group whose key is one column of strings.
//!
//! A short value that needs no escape is its own key, so such values go to the sink a window at a time. If the sink takes
//! counts, the rows of a dictionary are counted by their indexes, and each value is hashed once for the row group.

use dupmill_common::error::Result;
use dupmill_common::index_list::WINDOW;
use dupmill_common::threads::JobThread;
use dupmill_keys::{Cell, Extractor, Key, KeyWindow, Span};

use super::group::{BLOCK_ROWS, RowGroup};
use super::room::Room;
use super::string_reader::{StringReader, StringWindow};
use crate::format::{KeySink, Record};

/// For a longer value, a window saves little.
const SHORT_VALUE_BYTES: usize = 256;

/// The rows that have one value of the dictionary. The charge for the dictionary covers it.
#[derive(Clone, Copy, Default)]
struct Tally {
    rows: usize,
    first_row: usize,
}

/// Gives the keys of one row group to a sink that carries nothing.
pub(super) struct StringKeys<'a, 'w> {
    pub group: &'a RowGroup<'a>,
    pub room: &'a mut Room<'w>,
    pub extractor: Extractor,
    pub sink: &'a mut dyn KeySink,
}

#[inline(always)]
fn key_of<'k>(cell: Cell<'k>, extractor: &'k mut Extractor) -> Key<'k> {
    match cell {
        Cell::Text(value) if is_own_key(value, extractor) => Key::Found(value),
        _ => extractor.key_of_cells([cell].into_iter()),
    }
}

#[inline(always)]
fn is_own_key(value: &[u8], extractor: &Extractor) -> bool {
    value.len() <= SHORT_VALUE_BYTES && extractor.is_own_key(value)
}

impl StringKeys<'_, '_> {
    pub fn read(mut self, mut column: StringReader, thread: &JobThread) -> Result<()> {
        let (due, takes_counts) = (&self.group.due, self.sink.takes_counts());
        due.context.observer.took_shortcut("string keys");
        let (mut tallies, mut next_stock_row) = (Vec::new(), 0);
        while let Some(window) = column.next_window(self.room)? {
            if window.first_row >= next_stock_row {
                next_stock_row += BLOCK_ROWS as usize;
                thread.check()?;
                self.sink.take_stock(due.split)?;
            }
            self.sink.stats().groups[0].records += window.rows.len() as u64;
            if takes_counts && window.is_dictionary {
                tallies.resize(window.values.len(), Tally::default());
                self.count_window(window, &mut tallies)?;
            } else {
                self.give_window(window)?;
            }
        }
        for (index, tally) in tallies.iter().enumerate().filter(|(_, tally)| tally.rows > 0) {
            let value = column.dictionary_value(index);
            let Key::Found(key) = key_of(Cell::Text(value), &mut self.extractor) else {
                unreachable!("only values with keys are counted")
            };
            let position = due.positions().start + tally.first_row as u64;
            self.sink.take_counted(key, tally.rows as u64, position)?;
        }
        Ok(())
    }

    fn count_window(&mut self, window: StringWindow, tallies: &mut [Tally]) -> Result<()> {
        for (row, &index) in (window.first_row..).zip(window.rows) {
            match tallies.get_mut(index as usize) {
                Some(tally) if tally.rows > 0 => tally.rows += 1,
                Some(tally) if self.has_key(row, window.value(index))? => {
                    *tally = Tally { rows: 1, first_row: row }
                }
                _ => self.give_row(row, window.value(index))?,
            }
        }
        Ok(())
    }

    fn give_window(&mut self, window: StringWindow) -> Result<()> {
        let ([mut records, mut keys], mut count) = ([[Span::default(); WINDOW]; 2], 0);
        for (offset, &index) in (0..).zip(window.rows) {
            match window.value(index) {
                Some(value) if is_own_key(value, &self.extractor) => {
                    records[count] = Span { start: offset, end: offset + 1 };
                    keys[count] = window.values[index as usize];
                    count += 1;
                }
                value => self.give_row(window.first_row + offset as usize, value)?,
            }
        }
        let base = self.group.due.positions().start + window.first_row as u64;
        let (records, keys) = (&records[..count], &keys[..count]);
        self.sink.take_window(base, KeyWindow { records, keys, text: window.text })
    }

    #[inline(never)]
    fn has_key(&mut self, row: usize, value: Option<&[u8]>) -> Result<bool> {
        let cell = self.cell(row, value)?;
        Ok(matches!(key_of(cell, &mut self.extractor), Key::Found(_)))
    }

    #[inline(never)]
    fn give_row(&mut self, row: usize, value: Option<&[u8]>) -> Result<()> {
        let cell = self.cell(row, value)?;
        let key = key_of(cell, &mut self.extractor);
        let key = self.group.counts_as(key, row as u64, self.sink.stats())?;
        let position = self.group.due.positions().start + row as u64;
        let record = Record { key, position, priority: &[], lines_before: None, text: &[] };
        self.sink.take_record(record, &|_| Ok(()))
    }

    /// The `value` as a part of a key, once there is room for that key.
    fn cell<'v>(&mut self, row: usize, value: Option<&'v [u8]>) -> Result<Cell<'v>> {
        let Some(value) = value else { return Ok(Cell::Null) };
        self.group.make_room(row as u64, value.len(), self.room).map(|()| Cell::Text(value))
    }
}
