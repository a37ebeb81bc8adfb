//! The field that `strip` cuts, as it stands in its record.

use crate::csv::CsvLayout;
use crate::escape::Field;
use crate::span::Span;

/// One text within a record.
#[derive(Clone, Copy)]
pub struct TextField<'a> {
    record: &'a [u8],
    field: Field<'a>,
    /// For a cell of CSV: its file's layout, and whether it is in quotes.
    cell: Option<(&'a CsvLayout, bool)>,
}

impl<'a> TextField<'a> {
    /// `None` unless `field` is a part of `record`.
    pub(super) fn new(
        record: &'a [u8],
        field: Field<'a>,
        cell: Option<(&'a CsvLayout, bool)>,
    ) -> Option<Self> {
        record.as_ptr_range().contains(&field.written().as_ptr()).then_some(Self {
            record,
            field,
            cell,
        })
    }

    /// Its text, which is built in `scratch` if the field has escapes.
    pub fn decoded<'s>(&'s self, scratch: &'s mut Vec<u8>) -> &'s [u8] {
        if !self.field.has_escapes() {
            return self.field.written();
        }
        scratch.clear();
        self.field.write_decoded(|piece| scratch.extend_from_slice(piece));
        scratch
    }

    /// Appends the record without `cuts`, which are ranges of the decoded text. All other bytes stay as they
    /// are, unless a cell of CSV would then be read as something else.
    pub fn push_record_without(self, cuts: &[Span], out: &mut Vec<u8>) {
        let Self { record, field, .. } = self;
        let own = Span::within(record, field.written());
        let (mut before, mut after) = (&record[..own.start as usize], &record[own.end as usize..]);
        // A cut can put a backslash that was text in front of something that it would escape.
        if let (Field::Backslashed { is_quoted, .. }, Some((layout, _))) = (field, self.cell) {
            if is_quoted {
                (before, after) = (&before[..before.len() - 1], &after[1..]);
            }
            let mut scratch = Vec::new();
            let text = self.decoded(&mut scratch);
            let kept = Vec::from_iter(Span::around(cuts, text).flat_map(|it| it.of(text)).copied());
            out.extend_from_slice(before);
            layout.push_text(&kept, out);
            return out.extend_from_slice(after);
        }
        out.extend_from_slice(before);
        let start = out.len();
        push_written_without(field, cuts, out);
        if let Some((layout, false)) = self.cell
            && layout.misreads_unquoted(&out[start..])
        {
            layout.push_text(&out.split_off(start), out);
        }
        out.extend_from_slice(after);
    }
}

/// Appends `field` as it is written, without `cuts`.
fn push_written_without(field: Field, cuts: &[Span], out: &mut Vec<u8>) {
    let written = field.written();
    let mut edges =
        cuts.iter().flat_map(|cut| [cut.start, cut.end]).map(|it| it as usize).peekable();
    // How much longer the escapes so far are than what they stand for. No cut starts or ends within an escape.
    let (mut added_bytes, mut kept_from) = (0, Some(0));
    let mut pass_edge = |at: usize| match kept_from.take() {
        Some(start) => out.extend_from_slice(&written[start..at]),
        None => kept_from = Some(at),
    };
    field.each_escape(|at, length, decoded_bytes| {
        while let Some(edge) = edges.next_if(|edge| edge + added_bytes <= at) {
            pass_edge(edge + added_bytes);
        }
        added_bytes += length - decoded_bytes;
        edges.peek().is_some()
    });
    edges.for_each(|edge| pass_edge(edge + added_bytes));
    pass_edge(written.len());
}
