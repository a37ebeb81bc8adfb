//! Prints records with the fields of `mark`.

use dupmill_common::entries::Mark;
use dupmill_common::error::Result;
use dupmill_common::threads::WriteSlot;
use dupmill_keys::{CsvLayout, is_valid_json, push_json_text};

use super::conversion::{Added, Conversion};
use super::mark_fields::{MAX_FIELDS_BYTES, MarkPlace, NAME_START};
use super::printer::Printer;

/// What one printer needs in order to mark the records of one input.
pub struct Marker<'a> {
    place: MarkPlace,
    /// A change to each record, before the fields are added.
    conversion: Option<Conversion<'a>>,
    /// The table of rows that may have too few or too many cells, and the number that they should have.
    table: Option<(&'a CsvLayout, usize)>,
    /// The line end of a record without one of its own.
    usual_end: Vec<u8>,
    /// Whether a marked record can be put together in the printer's buffer.
    writes_in_place: bool,
    /// The latest record, if it had to be changed.
    changed: Vec<u8>,
}

impl<'a> Marker<'a> {
    pub fn new(printer: &Printer<'a>) -> Self {
        let layout = &printer.layout;
        let (place, table) = layout.mark_place();
        Self {
            place,
            conversion: layout.conversion.filter(|it| !matches!(it, Conversion::Members)),
            table: table.map(|table| (table, table.printed_width(!layout.options.mirrors))),
            usual_end: layout
                .style
                .map_or(vec![layout.dataset.rules.terminator], |it| it.line_end.into()),
            writes_in_place: !printer.takes_records()
                && layout.style.is_none_or(|it| it.is_as_read()),
            changed: Vec::new(),
        }
    }

    /// Says that each row has as many cells as a usual row of its file, which has this `layout`.
    pub fn expect_full_rows_of(&mut self, layout: Option<&CsvLayout>) {
        self.table
            .take_if(|(_, width)| layout.is_some_and(|own| own.printed_width(false) == *width));
    }

    /// A quick test. If it is false, no record of `text` has a member that would be added again.
    pub fn may_find_own_members(&self, text: &[u8]) -> bool {
        self.place == MarkPlace::Members && memchr::memmem::find(text, NAME_START).is_some()
    }

    /// Prints `record` with its `mark`, and with any line `end` of its own.
    #[inline(always)]
    pub fn print(
        &mut self,
        record: &[u8],
        mark: Mark,
        end: Option<&[u8]>,
        printer: &mut Printer,
        slot: &WriteSlot,
    ) -> Result<()> {
        let mark = Mark { group: printer.layout.record_number(mark.group), ..mark };
        let body = match (self.place, record) {
            _ if self.conversion.is_some() || self.table.is_some() => self.change(record)?,
            (MarkPlace::Members, [b'{', .., b'}']) => Some(&record[..record.len() - 1]),
            (MarkPlace::Members, _) => self.change(record)?,
            _ => Some(record),
        };
        let (body, end) = (body.unwrap_or(&self.changed), end.unwrap_or(&self.usual_end));
        let write = |out: &mut [u8]| {
            let length = self.place.write(body, mark, out);
            match *end {
                [byte] => out[length] = byte,
                _ => out[length..][..end.len()].copy_from_slice(end),
            }
            length + end.len()
        };
        printer.printed += 1;
        if self.writes_in_place
            && printer.write_in_place(body.len() + MAX_FIELDS_BYTES + end.len(), write)
        {
            return Ok(());
        }
        self.print_in_pieces(body, mark, end, printer, slot)
    }

    /// Leaves `body` where it is, since it may be long.
    #[inline(never)]
    fn print_in_pieces(
        &self,
        body: &[u8],
        mark: Mark,
        end: &[u8],
        printer: &mut Printer,
        slot: &WriteSlot,
    ) -> Result<()> {
        let mut fields = [0; MAX_FIELDS_BYTES];
        let length = self.place.write(&[], mark, &mut fields);
        let pieces = match self.place {
            MarkPlace::Front(_) => [&fields[..length], body],
            MarkPlace::Members if body.trim_ascii_end().ends_with(b"{") => {
                [body, &fields[1..length]]
            }
            MarkPlace::Cells(_) | MarkPlace::Members => [body, &fields[..length]],
        };
        match printer.takes_records() {
            true => printer.gather_record(&pieces.concat(), mark.count, slot),
            false => printer.put_encoded(&[pieces[0], pieces[1], end], slot),
        }
    }

    /// Returns the part of `record` that goes with the fields, or else puts what goes with them in `changed`.
    #[inline(never)]
    fn change<'r>(&mut self, record: &'r [u8]) -> Result<Option<&'r [u8]>> {
        let changed = &mut self.changed;
        changed.clear();
        if let Some(conversion) = self.conversion {
            conversion.push(record, Added { count: None, location: None }, changed)?;
        } else if let Some((table, width)) = self.table {
            let (row, absent_cells) = table.fit_row(record, width);
            if absent_cells == 0 {
                return Ok(Some(row));
            }
            changed.extend(row.iter().chain(std::iter::repeat_n(&table.separator, absent_cells)));
        } else if let [b'{', .., b'}'] = record.trim_ascii() {
            return Ok(Some(&record[..record.trim_ascii_end().len() - 1]));
        } else {
            // Any other record becomes a member of a new object.
            changed.extend_from_slice(br#"{"record":"#);
            match is_valid_json(record) {
                true => changed.extend_from_slice(record.trim_ascii()),
                false => push_json_text(record, changed),
            }
        }
        Ok(None)
    }
}
