//! One thread's printing: it gathers records ahead of its write slot, and hands them to the outlet in it.

use dupmill_common::entries::{Entry, LINES_BYTES, copy_key};
use dupmill_common::error::Result;
use dupmill_common::threads::{Waiter, WriteSlot};
use dupmill_formats::output::Piece;

use super::conversion::Added;
use super::format::Line;
use super::{Outlet, RecordFormat};

/// Prints to one outlet. Flush it before each write slot ends.
pub struct Printer<'a> {
    pub format: RecordFormat<'a>,
    outlet: Outlet<'a>,
    terminator: u8,
    unprinted_byte: Option<u8>,
    /// Only so much of it as is `filled` matters.
    buffer: Vec<u8>,
    filled: usize,
    /// For [`Outlet::Records`]: where each gathered record ends, and its count.
    ends: Vec<(usize, u64)>,
    /// How many records it has been given.
    pub printed: u64,
}

impl<'a> Printer<'a> {
    /// A printer that works ahead of its write slot by up to `buffer_bytes`.
    pub fn new(format: RecordFormat<'a>, outlet: Outlet<'a>, buffer_bytes: usize) -> Self {
        let rules = &format.dataset.rules;
        let (terminator, unprinted_byte) = (rules.terminator, rules.key.unprinted_byte());
        let (buffer, ends) = (vec![0; buffer_bytes], Vec::new());
        Self { format, outlet, terminator, unprinted_byte, buffer, filled: 0, ends, printed: 0 }
    }

    /// Whether it takes row groups, and not records.
    #[cfg(feature = "parquet")]
    pub fn is_parquet(&self) -> bool {
        self.outlet.is_parquet()
    }

    /// Waits for the write slot, and hands on what it has gathered, and then `piece`.
    #[cfg(feature = "parquet")]
    pub fn hand_over(&mut self, piece: Piece, slot: &WriteSlot) -> Result<()> {
        let Outlet::File(output) = self.outlet else { unreachable!("only a file is Parquet") };
        slot.wait_for_slot()?;
        self.flush(slot)?;
        output.put(piece)
    }

    /// Whether it prints a record as it was read, and its line end, and nothing else.
    pub fn is_plain(&self) -> bool {
        let RecordFormat { with_count, locate, conversion, style, .. } = self.format;
        let is_changed = with_count
            || locate
            || conversion.is_some()
            || style.is_some_and(|style| !style.is_as_read());
        matches!(self.outlet, Outlet::File(_)) && !is_changed
    }

    /// Prints an entry that holds its text.
    #[inline(always)]
    pub fn entry(&mut self, entry: &Entry<'_>, slot: &WriteSlot) -> Result<()> {
        match (self.format.settings.carries_records, self.unprinted_byte) {
            (true, _) => self.carried_record(entry, slot),
            (false, Some(byte))
                if entry.key.contains(&byte) && self.format.conversion.is_none() =>
            {
                self.key_without(byte, entry, slot)
            }
            (false, _) => self.record(entry.key, entry.count, None, slot),
        }
    }

    /// Prints a record.
    #[inline(always)]
    pub(super) fn record(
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
        if self.format.conversion.is_some() || self.format.style.is_some() {
            let terminator = &[self.terminator];
            let end = self.format.style.map_or(&terminator[..], |style| style.line_end);
            return self.record_with_end(record, end, count, line, slot);
        }
        self.printed += 1;
        self.added_columns(count, line, slot)?;
        self.put(record, slot)?;
        self.put(&[self.terminator], slot)
    }

    /// Prints a record to a file, with this line `end`.
    pub(super) fn record_with_end(
        &mut self,
        record: &[u8],
        end: &[u8],
        count: u64,
        line: Option<Line>,
        slot: &WriteSlot,
    ) -> Result<()> {
        self.printed += 1;
        let RecordFormat { with_count, locate, conversion, .. } = self.format;
        let line = line.filter(|_| locate);
        if let Some(conversion) = conversion {
            let (location, mut text) =
                (line.map(|line| self.format.location(line)), Vec::with_capacity(record.len()));
            conversion.push(
                record,
                Added { count: with_count.then_some(count), location: location.as_deref() },
                &mut text,
            )?;
            return self.put_encoded(&[&text, end], slot);
        }
        let (location, room) =
            (line.map_or_else(Vec::new, |line| self.format.location_column(line)), &mut [0; 21]);
        let count = if with_count { self.format.count_column(count, room) } else { &[] };
        self.put_encoded(&[count, &location, record, end], slot)
    }

    /// Prints `pieces` of UTF-8 in the output's encoding.
    pub(super) fn put_encoded(&mut self, pieces: &[&[u8]], slot: &WriteSlot) -> Result<()> {
        pieces.iter().filter(|piece| !piece.is_empty()).try_for_each(|piece| {
            match self.format.style {
                Some(style) => self.put(&style.encode(piece)?, slot),
                None => self.put(piece, slot),
            }
        })
    }

    /// Prints the records that make up `text`, whose line ends need no change, if it [is plain](Self::is_plain).
    /// A file's last record may have no line end, and then gets `last_end`.
    #[inline]
    pub fn lines(&mut self, text: &[u8], last_end: &[u8], slot: &WriteSlot) -> Result<()> {
        self.printed += memchr::memchr_iter(self.terminator, text).count() as u64;
        self.put(text, slot)?;
        if text.last().is_some_and(|&last| last != self.terminator) {
            self.record_with_end(&[], last_end, 1, None, slot)?;
        }
        Ok(())
    }

    /// Waits for the write slot if it has gathered anything, and hands that on.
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
    fn carried_record(&mut self, entry: &Entry<'_>, slot: &WriteSlot) -> Result<()> {
        let (_terminator, carried) = entry.record.split_last().unwrap_or((&0, &[]));
        let Some((lines_before, record)) = carried
            .split_first_chunk::<LINES_BYTES>()
            .filter(|_| self.format.settings.carries_lines)
        else {
            return self.record(carried, entry.count, None, slot);
        };
        let line = Line {
            split: self.format.dataset.split_at(entry.position),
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
        if self.format.with_count {
            self.put(self.format.count_column(count, &mut [0; 21]), slot)?;
        }
        if let Some(line) = line.filter(|_| self.format.locate) {
            self.put(&self.format.location_column(line), slot)?;
        }
        Ok(())
    }

    fn gather_record(&mut self, record: &[u8], count: u64, slot: &WriteSlot) -> Result<()> {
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
    pub fn put(&mut self, text: &[u8], slot: &WriteSlot) -> Result<()> {
        let Some(room) = self.buffer.get_mut(self.filled..self.filled + text.len()) else {
            return self.pass_on(text, 0, slot);
        };
        copy_key(room, text);
        self.filled += text.len();
        Ok(())
    }

    /// Hands on what it has gathered, and then `text`, for which it has no room.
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
