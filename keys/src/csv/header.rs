//! Finds the header and the separator at the start of a CSV file.
//!
//! The answer depends on the file alone, never on how much of it has been read so far.

use super::columns::{Column, Header, HeaderIndex};
use super::dialect::USUAL_SEPARATORS;
use super::format::CsvFormat;
use super::layout::CsvLayout;
use super::opening::{
    FileStart, NoLayout, OPENING_RECORDS, OpeningRecords, list_separators, refuse,
    unclear_separator,
};
use crate::error::{KeyError, Remedy, excerpt};
use crate::fields::FieldRange;
use crate::fold::{is_blank, is_utf8_text};

impl CsvFormat {
    /// The layout of `file`, or `None` if more of the file must be read first. For a list, `table` is the inputs' layout.
    pub fn layout(
        &self,
        file: FileStart,
        table: Option<&CsvLayout>,
    ) -> Result<Option<CsvLayout>, KeyError> {
        let as_list = self.list.map(|_| self.fitted_to(table, file.partitions));
        let (format, partitions) =
            as_list.as_ref().map_or((self, file.partitions), |(it, names)| (it, names));
        let mut records =
            OpeningRecords::new(FileStart { partitions, ..file }, self.separator, self.quoting);
        let found = records.next().and_then(|first| match (first, self.list) {
            (None, _) => Ok(self.layout_from(file.head.len(), records.separators[0], &records)),
            (Some(first), Some(columns)) => format.list_layout(columns, first, records, table),
            (Some(first), None) if self.header_is_unknown => self.guessed_layout(first, &records),
            (Some(first), None) => self.declared_layout(first, &mut records),
        });
        match found {
            Ok(layout) => Ok(Some(layout)),
            Err(NoLayout::NeedMore) => Ok(None),
            Err(NoLayout::Refused(error)) => Err(error),
        }
    }

    /// The layout of a file when the options say whether it has a header. `first` is the file's first record.
    fn declared_layout<'a>(
        &self,
        first: &'a [u8],
        records: &mut OpeningRecords<'a>,
    ) -> Result<CsvLayout, NoLayout> {
        // The header must have the ignored and the ranked columns too.
        let columns = [&self.columns[..], &self.ignored, &self.ranked].concat();
        let header = Self { columns, ..self.clone() }.find_header(first, records)?;
        self.locate_columns(self.layout_under(header, records)?, header)
    }

    /// A layout without key columns. `records` must be where the search for the `header` stopped.
    pub(super) fn layout_under(
        &self,
        header: Header,
        records: &OpeningRecords,
    ) -> Result<CsvLayout, NoLayout> {
        if !records.knows_separator() && header.width() == 1 {
            refuse_title(header, records)?;
        }
        let mut layout = self.layout_from(records.body_start, header.dialect.separator, records);
        layout.usual_width = header.width();
        if self.has_header {
            let FileStart { head, raw, .. } = records.file;
            let line = &head[records.start..records.end];
            let text = if raw { line.strip_suffix(b"\n").unwrap_or(line) } else { header.text };
            (layout.header, layout.header_end) = (Some(text.into()), line[text.len()..].into());
            (layout.opening, layout.skipped_lines) =
                (head[..records.start].into(), records.lines_above);
            (layout.body_offset, layout.width) = (records.end, Some(header.width()));
            layout.partitions = header.added_partitions();
            // Both rules came with version 2 of the key rules.
            layout.trims_cells = self.has_nulls && header.dialect.is_spaced(header.text);
        }
        Ok(layout)
    }

    /// The layout of a file whose `first` record is read as a row, though it may be a header or a title.
    pub(super) fn guessed_layout<'a>(
        &self,
        first: &'a [u8],
        records: &OpeningRecords<'a>,
    ) -> Result<CsvLayout, NoLayout> {
        let guess = records.guess_separator(first)?;
        // Whole rows are equal under any separator.
        if let Some(rival) = guess.rival.filter(|_| {
            !(self.columns.is_empty() && self.ignored.is_empty() && self.ranked.is_empty())
        }) {
            return unclear_separator(first, [guess.separator, rival]);
        }
        let first = records.reading(first, guess.separator);
        let mut layout = self.layout_from(records.body_start, guess.separator, records);
        (layout.usual_width, layout.separator_is_guessed) =
            (guess.width, !records.knows_separator());
        layout.possible_header = self.header_is_unknown.then(|| first.as_first_row());
        Self { has_header: false, ..self.clone() }.locate_columns(layout, first)
    }

    /// A layout without columns, whose records start at `body_offset`.
    fn layout_from(
        &self,
        body_offset: usize,
        separator: u8,
        records: &OpeningRecords,
    ) -> CsvLayout {
        CsvLayout {
            separator,
            body_offset,
            opening: records.file.head[..body_offset].into(),
            quoting: self.quoting,
            quoting_is_unknown: self.quoting_is_unknown,
            has_nulls: self.has_nulls,
            comment: records.file.comment.map(String::from),
            ..CsvLayout::default()
        }
    }

    fn locate_columns(&self, mut layout: CsvLayout, header: Header) -> Result<CsvLayout, NoLayout> {
        if !self.has_header && !header.partitions.is_empty() {
            // Partitions have one place in all rows, so the first row sets the width.
            (layout.partitions, layout.width) = (header.partitions.into(), Some(header.width()));
        }
        let ranked = self.locate(&self.ranked, header)?.iter().map(|range| range.first).collect();
        let key_columns = if self.columns.is_empty() {
            columns_except(self.locate(&self.ignored, header)?, layout.table_width())?
        } else {
            self.locate(&self.columns, header)?
        };
        Ok(CsvLayout { key_columns, ranked_columns: ranked, ..layout })
    }

    /// The first record that has every name in the key, or `first` if the key has no names. Under `--no-header` that
    /// record only shows the separator.
    pub(super) fn find_header<'a>(
        &self,
        first: &'a [u8],
        records: &mut OpeningRecords<'a>,
    ) -> Result<Header<'a>, NoLayout> {
        let mut likeliest = records.reading(first, records.separators[0]);
        let mut text = first;
        for number in 1..=OPENING_RECORDS {
            let mut fitting = Vec::new();
            for reading in records.readings(text) {
                if self.lacking_names(reading).next().is_none() {
                    fitting.push(reading);
                } else if self.header_score(reading) > self.header_score(likeliest) {
                    likeliest = reading;
                }
            }
            if !fitting.is_empty() {
                return self.choose(&fitting);
            }
            match if number < OPENING_RECORDS { records.next()? } else { None } {
                Some(next) => text = next,
                None => break,
            }
        }
        let lacking: Vec<_> =
            self.lacking_names(likeliest).map(|name| excerpt(name.as_bytes())).collect();
        let way_out = match is_utf8_text(likeliest.text) {
            false => Remedy::Encoding.to_string(),
            true => "check the name (one with a comma goes in double quotes), give the separator with -t, \
                     or skip comment lines with --comment".into(),
        };
        refuse(format!(
            "no header in the first {OPENING_RECORDS} records has a column named {}; the likeliest \
             is {}, split at {}; {way_out}",
            lacking.join(" or "),
            excerpt(likeliest.text),
            list_separators(records.separators.clone(), " or "),
        ))
    }

    fn lacking_names<'a>(&'a self, header: Header<'a>) -> impl Iterator<Item = &'a str> {
        let header = HeaderIndex::new(header, &self.columns);
        let names = self.columns.iter().filter_map(Column::name);
        names.filter(move |name| header.positions(name).next().is_none())
    }

    /// Scores how much a record resembles the wanted header, so that an error can name the likeliest record.
    fn header_score(&self, header: Header) -> impl Ord {
        let cells = header.dialect.cells(header.text);
        let filled = cells.filter(|cell| !is_blank(cell.written())).count();
        (std::cmp::Reverse(self.lacking_names(header).count()), filled)
    }

    /// Of one record's `readings` under different separators, the reading that fits the key. `readings` is not empty.
    fn choose<'a>(&self, readings: &[Header<'a>]) -> Result<Header<'a>, NoLayout> {
        let is_sound = |reading: &Header| reading.dialect.is_well_formed(reading.text);
        let mut fitting = readings.iter().filter(|reading| {
            let (mut ranges, width) =
                (self.columns.iter().filter_map(Column::range), reading.table_names().count());
            is_sound(reading) && ranges.all(|range| range.fits(width))
        });
        let shown = excerpt(readings[0].text);
        match (readings, fitting.next(), fitting.next()) {
            ([only], ..) if self.has_header && !is_sound(only) => refuse(format!(
                "the header {shown} has a quote that is not closed, or text after a closing \
                 quote; fix it, give the separator with -t, or see --quoting"
            )),
            ([only], ..) | (_, Some(only), None) => Ok(*only),
            _ => unclear_separator(
                readings[0].text,
                readings.iter().map(|reading| reading.dialect.separator),
            ),
        }
    }

    /// Where `header` has the `columns`.
    pub(super) fn locate(
        &self,
        columns: &[Column],
        header: Header,
    ) -> Result<Vec<FieldRange>, NoLayout> {
        if !self.has_header {
            let locate = |column: &Column| {
                let partition = column.place_among(header.partitions);
                match column.range().or(partition.map(|at| FieldRange::single(header.width() + at)))
                {
                    Some(range) => Ok(range),
                    None => refuse(format!(
                        "it has no header, and no folder gives it the column {}",
                        excerpt(column.name().unwrap_or_default().as_bytes())
                    )),
                }
            };
            return columns.iter().map(locate).collect();
        }
        let header = HeaderIndex::new(header, columns);
        columns.iter().map(|column| column.locate(&header).map_err(NoLayout::Refused)).collect()
    }
}

/// The columns that are not `ignored`. `width` is the number of cells in a row, if that is fixed.
fn columns_except(
    mut ignored: Vec<FieldRange>,
    width: Option<usize>,
) -> Result<Vec<FieldRange>, NoLayout> {
    ignored.sort_unstable_by_key(|range| range.first);
    let (mut kept, mut next) = (Vec::new(), 0);
    for range in ignored {
        if next < range.first {
            kept.push(FieldRange { first: next, last: Some(range.first - 1), from_end: false });
        }
        next = next.max(range.last.map_or(usize::MAX, |last| last + 1));
    }
    if next < width.unwrap_or(usize::MAX) {
        kept.push(FieldRange { first: next, ..FieldRange::ALL });
    }
    if kept.is_empty() { refuse("--ignore leaves no column for the key".into()) } else { Ok(kept) }
}

/// Refuses a header of one cell above records that mostly have several cells. Such a header is probably a title, and
/// would make each whole record the key.
fn refuse_title(header: Header, records: &OpeningRecords) -> Result<(), NoLayout> {
    let sample = records.clone().sample()?;
    for &separator in USUAL_SEPARATORS {
        let split = sample.iter().filter(|record| records.splits(record, separator)).count();
        if split > 1 && 2 * split > sample.len() {
            return refuse(format!(
                "{} is one column, but the records below it are split by {}; if it is a title, \
                 remove it, skip it with --comment, or name other columns with -k; if not, give the separator with -t",
                excerpt(header.text),
                excerpt(&[separator]),
            ));
        }
    }
    Ok(())
}
