//! One thread's printer. It gathers records in a buffer, and gives them to the outlet in its write slot.

use dupmill_common::entries::{Entry, LINES_BYTES, copy_key};
use dupmill_common::error::Result;
use dupmill_common::threads::{Waiter, WriteSlot};

use super::conversion::Added;
use super::layout::Line;
use super::{Outlet, OutputLayout, Piece, PrintOptions};

/// Prints to one outlet. Flush it before each write slot ends.
pub struct Printer<'a> {
    pub(crate) layout: OutputLayout<'a>,
    outlet: Outlet<'a>,
    terminator: u8,
    unprinted_byte: Option<u8>,
    /// Only the first `filled` bytes matter.
    buffer: Vec<u8>,
    filled: usize,
    /// For [`Outlet::Records`]: where each gathered record ends, and its count.
    ends: Vec<(usize, u64)>,
    /// How many records it has been given.
    pub printed: u64,
}

impl<'a> Printer<'a> {
    /// A printer that works ahead of its write slot by up to `buffer_bytes`.
    pub fn new(layout: OutputLayout<'a>, outlet: Outlet<'a>, buffer_bytes: usize) -> Self {
        let rules = &layout.dataset.rules;
        let (terminator, unprinted_byte) = (rules.terminator, rules.key.unprinted_byte());
        let (buffer, ends) = (vec![0; buffer_bytes], Vec::new());
        Self { layout, outlet, terminator, unprinted_byte, buffer, filled: 0, ends, printed: 0 }
    }

    /// Whether the outlet takes row groups, and not records.
    pub(crate) fn takes_row_groups(&self) -> bool {
        matches!(self.outlet, Outlet::File(output) if output.kind().is_columnar())
    }

    /// Waits for the write slot, and gives the outlet the gathered bytes and then `piece`.
    pub(crate) fn hand_over(&mut self, piece: Piece, slot: &WriteSlot) -> Result<()> {
        let Outlet::File(output) = self.outlet else { unreachable!("only a file has a footer") };
        slot.wait_for_slot()?;
        self.flush(slot)?;
        output.put(piece)
    }

    /// Whether it prints a record as it was read, and its line end, and nothing else.
    pub(crate) fn is_plain(&self) -> bool {
        let OutputLayout { options, conversion, style, .. } = self.layout;
        let is_changed = options.with_count
            || options.locate
            || conversion.is_some()
            || style.is_some_and(|style| !style.is_as_read());
        matches!(self.outlet, Outlet::File(_)) && !is_changed
    }

    /// Whether it takes each record on its own, without a line end.
    pub(super) fn takes_records(&self) -> bool {
        matches!(self.outlet, Outlet::Records(_))
    }

    /// Has `write` fill the start of this many `bytes` of its buffer, and say how much. Returns false if there is no such room.
    #[inline(always)]
    pub(super) fn write_in_place(
        &mut self,
        bytes: usize,
        write: impl FnOnce(&mut [u8]) -> usize,
    ) -> bool {
        let room = self.buffer.get_mut(self.filled..self.filled + bytes);
        room.map(write).inspect(|written| self.filled += written).is_some()
    }

    /// Prints an entry that holds its text.
    #[inline(always)]
    pub fn entry(&mut self, entry: &Entry<'_>, slot: &WriteSlot) -> Result<()> {
        match (self.layout.options.carries_records, self.unprinted_byte) {
            (true, _) => self.carried_record(entry, slot),
            (false, Some(byte))
                if entry.key.contains(&byte) && self.layout.conversion.is_none() =>
            {
                self.key_without(byte, entry, slot)
            }
            (false, _) => self.record(entry.key, entry.count, None, slot),
        }
    }

    /// Prints a record.
    #[inline(always)]
    pub(crate) fn record(
        &mut self,
        record: &[u8],
        count: u64,
        line: Option<Line>,
        slot: &WriteSlot,
    ) -> Result<()> {
        if let Outlet::Records(_) = self.outlet {
            self.printed += 1;
            return self.gather_record(record, count, slot);
        }
        if self.layout.conversion.is_some() || self.layout.style.is_some() {
            let terminator = &[self.terminator];
            let end = self.layout.style.map_or(&terminator[..], |style| style.line_end);
            return self.record_with_end(record, end, count, line, slot);
        }
        self.printed += 1;
        self.added_columns(count, line, slot)?;
        self.put(record, slot)?;
        self.put(&[self.terminator], slot)
    }

    /// Prints a record to a file, with this line `end`.
    pub(crate) fn record_with_end(
        &mut self,
        record: &[u8],
        end: &[u8],
        count: u64,
        line: Option<Line>,
        slot: &WriteSlot,
    ) -> Result<()> {
        self.printed += 1;
        let PrintOptions { with_count, locate, .. } = self.layout.options;
        let line = line.filter(|_| locate);
        if let Some(conversion) = self.layout.conversion {
            let (location, mut text) =
                (line.map(|line| self.layout.location(line)), Vec::with_capacity(record.len()));
            conversion.push(
                record,
                Added { count: with_count.then_some(count), location: location.as_deref() },
                &mut text,
            )?;
            return self.put_encoded(&[&text, end], slot);
        }
        let (location, room) =
            (line.map_or_else(Vec::new, |line| self.layout.location_column(line)), &mut [0; 21]);
        let count = if with_count { self.layout.count_column(count, room) } else { &[] };
        self.put_encoded(&[count, &location, record, end], slot)
    }

    /// Prints `pieces` of UTF-8 in the output's encoding.
    pub(crate) fn put_encoded(&mut self, pieces: &[&[u8]], slot: &WriteSlot) -> Result<()> {
        pieces.iter().filter(|piece| !piece.is_empty()).try_for_each(|piece| {
            match self.layout.style {
                Some(style) => self.put(&style.encode(piece)?, slot),
                None => self.put(piece, slot),
            }
        })
    }

    /// Prints the records that make up `text`, whose line ends need no change, if it [is plain](Self::is_plain).
    /// A file's last record may have no line end, and then gets `last_end`.
    #[inline]
    pub(crate) fn lines(&mut self, text: &[u8], last_end: &[u8], slot: &WriteSlot) -> Result<()> {
        self.records(text, memchr::memchr_iter(self.terminator, text).count(), slot)?;
        if text.last().is_some_and(|&last| last != self.terminator) {
            self.record_with_end(&[], last_end, 1, None, slot)?;
        }
        Ok(())
    }

    /// The same for this many `records`, all of which have their line ends.
    #[inline]
    pub(crate) fn records(&mut self, text: &[u8], records: usize, slot: &WriteSlot) -> Result<()> {
        self.printed += records as u64;
        self.put(text, slot)
    }

    /// Gives the outlet what has been gathered. Waits for the write slot, unless there is nothing.
    pub fn flush(&mut self, slot: &WriteSlot) -> Result<()> {
        if self.filled == 0 && self.ends.is_empty() {
            return Ok(());
        }
        slot.wait_for_slot()?;
        let (gathered, mut start) = (&self.buffer[..std::mem::take(&mut self.filled)], 0);
        match self.outlet {
            Outlet::File(output) => output.put(Piece::Bytes(gathered)),
            Outlet::Records(take) => self.ends.drain(..).try_for_each(|(end, count)| {
                take(&gathered[std::mem::replace(&mut start, end)..end], count)
            }),
        }
    }

    /// The scan put the record's line, if that is wanted, before it, and a terminator after it.
    #[inline]
    fn carried_record(&mut self, entry: &Entry<'_>, slot: &WriteSlot) -> Result<()> {
        let (_terminator, carried) = entry.record.split_last().unwrap_or((&0, &[]));
        let Some((lines_before, record)) = carried
            .split_first_chunk::<LINES_BYTES>()
            .filter(|_| self.layout.options.carries_lines)
        else {
            return self.record(carried, entry.count, None, slot);
        };
        let line = Line {
            split: self.layout.dataset.split_at(entry.position),
            lines_before: u64::from_le_bytes(*lines_before),
        };
        self.record(record, entry.count, Some(line), slot)
    }

    fn key_without(&mut self, unprinted: u8, entry: &Entry<'_>, slot: &WriteSlot) -> Result<()> {
        let mut pieces = entry.key.split(|&byte| byte == unprinted);
        if let Outlet::Records(_) = self.outlet {
            return self.record(
                &pieces.flatten().copied().collect::<Vec<_>>(),
                entry.count,
                None,
                slot,
            );
        }
        self.printed += 1;
        self.added_columns(entry.count, None, slot)?;
        pieces.try_for_each(|piece| self.put(piece, slot))?;
        self.put(&[self.terminator], slot)
    }

    #[inline(always)]
    fn added_columns(&mut self, count: u64, line: Option<Line>, slot: &WriteSlot) -> Result<()> {
        if self.layout.options.with_count {
            self.put(self.layout.count_column(count, &mut [0; 21]), slot)?;
        }
        if let Some(line) = line.filter(|_| self.layout.options.locate) {
            self.put(&self.layout.location_column(line), slot)?;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn gather_record(
        &mut self,
        record: &[u8],
        count: u64,
        slot: &WriteSlot,
    ) -> Result<()> {
        // The ends count against the buffer, so that a flood of empty records stays within it.
        if self.filled + record.len() + size_of_val(&self.ends[..]) > self.buffer.len() {
            return self.pass_on(record, count, slot);
        }
        self.put(record, slot)?;
        self.ends.push((self.filled, count));
        Ok(())
    }

    /// Prints `text` as it is.
    #[inline(always)]
    pub(crate) fn put(&mut self, text: &[u8], slot: &WriteSlot) -> Result<()> {
        let Some(room) = self.buffer.get_mut(self.filled..self.filled + text.len()) else {
            return self.pass_on(text, 0, slot);
        };
        copy_key(room, text);
        self.filled += text.len();
        Ok(())
    }

    /// Gives the outlet what has been gathered, and then `text`, which does not fit the buffer.
    #[cold]
    fn pass_on(&mut self, text: &[u8], count: u64, slot: &WriteSlot) -> Result<()> {
        slot.wait_for_slot()?;
        self.flush(slot)?;
        match self.outlet {
            Outlet::File(output) => output.put(Piece::Bytes(text)),
            Outlet::Records(take) => take(text, count),
        }
    }
}
