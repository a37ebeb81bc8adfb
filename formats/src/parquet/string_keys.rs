//! The keys of a row group whose key is made of columns that a `StringReader` can read.
//!
//! A short value that needs no escape is its own key, or its own part of one. So such rows go to the sink a window at a
//! time. If the key is one column and the sink takes counts, the rows of a dictionary are counted by their indexes, and
//! each value is hashed once for the row group.

use dupmill_common::error::Result;
use dupmill_common::index_list::WINDOW;
use dupmill_common::threads::JobThread;
use dupmill_keys::{Cell, Extractor, Key, KeyWindow, Span};

use super::group::{BLOCK_ROWS, RowGroup};
use super::room::Room;
use super::string_reader::{StringReader, StringWindow};
use super::value::Kind;
use crate::format::{KeySink, Record};

/// For a longer value, or a longer key of several values, a window saves little.
const SHORT_VALUE_BYTES: usize = 256;
const SHORT_KEY_BYTES: usize = 1024;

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
    /// What each column of the key holds.
    pub kinds: Vec<Kind>,
    pub sink: &'a mut dyn KeySink,
}

#[inline(always)]
fn is_own_key(value: &[u8], extractor: &Extractor) -> bool {
    // A float that is not a number is no value.
    value.len() <= SHORT_VALUE_BYTES && extractor.is_own_key(value) && value != b"NaN"
}

fn cell(kind: Kind, value: Option<&[u8]>) -> Cell<'_> {
    value.map_or(Cell::Null, if kind.is_quoted() { Cell::Text } else { Cell::Json })
}

/// The key that is only this `value`.
#[inline(always)]
fn key_of<'k>(kind: Kind, value: &'k [u8], extractor: &'k mut Extractor) -> Key<'k> {
    match is_own_key(value, extractor) {
        true => Key::Found(value),
        false => extractor.key_of_cells([cell(kind, Some(value))].into_iter()),
    }
}

impl StringKeys<'_, '_> {
    pub fn read(mut self, mut columns: Vec<StringReader>, thread: &JobThread) -> Result<()> {
        let (due, takes_counts) = (&self.group.due, self.sink.takes_counts());
        due.context.observer.took_shortcut("string keys");
        let (mut tallies, mut joined, mut next_stock_row) = (Vec::new(), Vec::new(), 0);
        loop {
            let ready = |rows: usize, column: &mut StringReader| {
                column.ready_rows(self.room).map(|own| own.min(rows))
            };
            let rows @ 1.. = columns.iter_mut().try_fold(WINDOW, ready)? else { break };
            let windows = columns
                .iter_mut()
                .map(|column| column.next_window(rows))
                .collect::<Result<Vec<_>>>()?;
            if windows[0].first_row >= next_stock_row {
                next_stock_row += BLOCK_ROWS as usize;
                thread.check()?;
                self.sink.take_stock(due.split)?;
            }
            self.sink.stats().groups[0].records += rows as u64;
            match windows[..] {
                [window] if takes_counts && window.is_dictionary => {
                    tallies.resize(window.values.len(), Tally::default());
                    self.count_window(window, &mut tallies)?
                }
                _ => self.give_window(&windows, &mut joined)?,
            }
        }
        for (index, tally) in tallies.iter().enumerate().filter(|(_, tally)| tally.rows > 0) {
            let Key::Found(key) =
                key_of(self.kinds[0], columns[0].dictionary_value(index), &mut self.extractor)
            else {
                unreachable!("only values with keys are counted")
            };
            let position = due.positions().start + tally.first_row as u64;
            self.sink.take_counted(key, tally.rows as u64, position)?;
        }
        Ok(())
    }

    fn count_window(&mut self, window: StringWindow, tallies: &mut [Tally]) -> Result<()> {
        for (offset, &index) in window.rows.iter().enumerate() {
            match tallies.get_mut(index as usize) {
                Some(tally) if tally.rows > 0 => tally.rows += 1,
                Some(tally) if self.has_key(&window, offset)? => {
                    *tally = Tally { rows: 1, first_row: window.first_row + offset }
                }
                _ => self.give_row(&[window], offset)?,
            }
        }
        Ok(())
    }

    /// Takes the same rows of each column. Keys of several columns are built in `joined`.
    fn give_window(&mut self, windows: &[StringWindow], joined: &mut Vec<u8>) -> Result<()> {
        let ([mut records, mut keys], mut count) = ([[Span::default(); WINDOW]; 2], 0);
        joined.clear();
        for offset in 0..windows[0].rows.len() {
            let key = match windows {
                [window] => window
                    .values
                    .get(window.rows[offset] as usize)
                    .copied()
                    .filter(|value| is_own_key(value.of(window.text), &self.extractor)),
                _ => self.join(windows, offset, joined),
            };
            match key {
                Some(key) => {
                    (records[count], keys[count]) =
                        (Span { start: offset as u32, end: offset as u32 + 1 }, key);
                    count += 1;
                }
                None => self.give_row(windows, offset)?,
            }
        }
        let base = self.group.due.positions().start + windows[0].first_row as u64;
        let text = if let [window] = windows { window.text } else { joined };
        self.sink
            .take_window(base, KeyWindow { records: &records[..count], keys: &keys[..count], text })
    }

    /// Appends the key of the row at `offset`, if that key is short, and is simply its values.
    #[inline]
    fn join(&self, windows: &[StringWindow], offset: usize, joined: &mut Vec<u8>) -> Option<Span> {
        let start = joined.len();
        let limit = start + SHORT_KEY_BYTES.min(self.group.due.context.max_line_bytes());
        for window in windows {
            let value = window.value(window.rows[offset]);
            let Some(value) = value
                .filter(|it| is_own_key(it, &self.extractor) && joined.len() + it.len() <= limit)
            else {
                joined.truncate(start);
                return None;
            };
            joined.extend_from_slice(value);
            joined.push(b'\t');
        }
        Some(Span { start: start as u32, end: joined.len() as u32 - 1 })
    }

    /// Whether the row at `offset` has a key. It must have a value.
    #[inline(never)]
    fn has_key(&mut self, window: &StringWindow, offset: usize) -> Result<bool> {
        let value = window.value(window.rows[offset]).expect("it has a value");
        self.group.make_room((window.first_row + offset) as u64, value.len(), self.room)?;
        Ok(matches!(key_of(self.kinds[0], value, &mut self.extractor), Key::Found(_)))
    }

    #[inline(never)]
    fn give_row(&mut self, windows: &[StringWindow], offset: usize) -> Result<()> {
        let row = (windows[0].first_row + offset) as u64;
        let values = || windows.iter().map(|window| window.value(window.rows[offset]));
        self.group.make_room(row, values().flatten().map(<[u8]>::len).sum(), self.room)?;
        let key = self
            .extractor
            .key_of_cells(self.kinds.iter().zip(values()).map(|(&kind, value)| cell(kind, value)));
        let key = self.group.counts_as(key, row, self.sink.stats())?;
        let position = self.group.due.positions().start + row;
        let record = Record { key, position, priority: &[], lines_before: None, text: &[] };
        self.sink.take_record(record, &|_| Ok(()))
    }
}
