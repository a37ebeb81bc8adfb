//! What is printed before the records, and around each.

use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use dupmill_common::error::{Error, Result};
use dupmill_keys::{BOM, CsvLayout, NamedFormat};

use super::conversion::{Added, Conversion, push_row};
use super::mark_fields::{MARK_FIELDS, MarkPlace, already_marked};
use super::style::Style;
use crate::input::{Dataset, SplitSummary};

/// What a job asks of its outputs.
#[derive(Clone, Copy)]
pub struct PrintOptions {
    /// Whether each record has a column for its count, and one for its location.
    pub with_count: bool,
    pub locate: bool,
    /// Whether each record has the fields of `mark`.
    pub marks: bool,
    /// Whether each input has an output of its own, in its own layout.
    pub mirrors: bool,
    /// Whether the job is `count`, and whether it prints keys that are not whole records.
    pub is_count: bool,
    pub prints_keys: bool,
    /// Whether entries carry the text of their records, and the numbers of their lines.
    pub carries_records: bool,
    pub carries_lines: bool,
    pub has_audit: bool,
    pub has_removed: bool,
    /// The formats that the names of the main output and of `--removed` ask for.
    pub format: Option<NamedFormat>,
    pub removed_format: Option<NamedFormat>,
}

/// The columns that a job adds to each row of a table.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct NewColumns {
    pub count: bool,
    pub location: bool,
    pub marks: bool,
}

impl PrintOptions {
    pub fn new_columns(self) -> NewColumns {
        NewColumns { count: self.with_count, location: self.locate, marks: self.marks }
    }
}

/// How the records of one output look.
#[derive(Clone)]
pub struct OutputLayout<'a> {
    pub options: PrintOptions,
    pub dataset: &'a Dataset,
    /// The layout of the CSV that is printed, and whether a byte-order mark comes first.
    csv: Option<(&'a CsvLayout, bool)>,
    /// Whether added columns are cells of that CSV. Otherwise TABs follow them.
    adds_cells: bool,
    pub(crate) conversion: Option<Conversion<'a>>,
    /// The style of the input that the output replaces or mirrors.
    pub(crate) style: Option<Style<'a>>,
    /// For `--locate` and `--audit`: the number of the line that each split starts in.
    first_lines: Arc<[u64]>,
    /// For `mark`: the number of each split's first record, among the records of all inputs.
    first_records: Arc<[u64]>,
}

impl<'a> OutputLayout<'a> {
    /// The layout of the main output. Fails if the inputs cannot be printed as one. `summaries` are of every split.
    pub fn new(
        options: PrintOptions,
        dataset: &'a Dataset,
        summaries: &'a [SplitSummary],
    ) -> Result<Self> {
        let PrintOptions { locate, mirrors, prints_keys, has_audit, has_removed, .. } = options;
        let counted = &summaries[dataset.counted(0..summaries.len())];
        let layouts = counted
            .iter()
            .enumerate()
            .filter_map(|(split, summary)| Some((split, summary.csv.as_deref()?)));
        let mut layouts = layouts.filter(|(_, layout)| !prints_keys && !layout.is_blank());
        let first = layouts.next();
        if let Some(first) = first.filter(|_| !mirrors || has_removed) {
            layouts.try_for_each(|other| dataset.check_one_table(other, first))?;
        }
        let first_lines = dataset.first_lines(summaries).filter(|_| locate || has_audit);
        let replaced = (0..counted.len()).find(|&split| !mirrors && dataset.keeps_layout_of(split));
        let first_records = counted
            .iter()
            .filter(|_| options.marks)
            .scan(1, |next, summary| Some(std::mem::replace(next, *next + summary.records)));
        let layout = Self {
            options,
            dataset,
            first_records: first_records.collect(),
            csv: first.map(|(_, layout)| (layout, counted[0].has_bom)),
            adds_cells: false,
            conversion: None,
            style: replaced.map(|split| Style::new(&counted[split], dataset)),
            first_lines: first_lines.collect(),
        };
        Ok(layout.written_as(options.format))
    }

    /// The layout of a stream, once its table is known. Each input is one split.
    pub fn live(options: PrintOptions, dataset: &'a Dataset, has_bom: bool) -> Self {
        let layout = Self {
            options,
            dataset,
            csv: dataset.table().map(|layout| (layout, has_bom)),
            adds_cells: false,
            conversion: None,
            style: None,
            first_lines: vec![1; dataset.splits.len()].into(),
            first_records: Arc::default(),
        };
        layout.written_as(None)
    }

    /// The layout of `--removed`, which has no added columns.
    pub(crate) fn bare(&self) -> Self {
        let options =
            PrintOptions { with_count: false, locate: false, mirrors: false, ..self.options };
        Self { options, style: None, ..self.clone() }.written_as(options.removed_format)
    }

    /// Adapts the layout to an output whose name gives the format `named`.
    fn written_as(self, named: Option<NamedFormat>) -> Self {
        let (key, table) = (&self.dataset.rules.key, self.csv.map(|(layout, _)| layout));
        let PrintOptions { with_count, locate, mirrors, is_count, prints_keys, .. } = self.options;
        let conversion = named.and_then(|named| {
            Conversion::new(
                named,
                key,
                table,
                prints_keys,
                with_count || locate || self.options.marks,
            )
        });
        // A file that is replaced keeps its separator.
        let conversion = conversion
            .filter(|it| self.style.is_none() || !matches!(it, Conversion::Separator(..)));
        // A file that is CSV only by its name gets the columns of plain lines, unless the output is a CSV file too.
        let is_table = table.is_some_and(|table| table.possible_header.is_none()) && !is_count;
        Self { conversion, adds_cells: is_table || named.is_some() || mirrors, ..self }
    }

    /// Takes the layout of the input of `split`. `summaries` are of every split.
    pub(crate) fn mirror(&mut self, split: usize, summaries: &'a [SplitSummary]) {
        let start = &summaries[self.dataset.first_split_of(self.dataset.splits[split].input)];
        self.csv = start.csv.as_deref().map(|layout| (layout, start.has_bom));
        self.style = self.dataset.keeps_layout_of(split).then(|| Style::new(start, self.dataset));
    }

    /// The number of a `line` in its input, from 1.
    pub(crate) fn line_number(&self, line: Line) -> u64 {
        self.first_lines[line.split] + line.lines_before
    }

    /// The number of the record at `position`, from 1. Records must have been numbered.
    #[inline]
    pub(crate) fn record_number(&self, position: u64) -> u64 {
        let split = self.dataset.split_at(position);
        self.first_records[split] + (position - self.dataset.start_of(split))
    }

    /// Where the fields of `mark` go. If rows of CSV are printed as they were read, it also gives their table.
    pub(super) fn mark_place(&self) -> (MarkPlace, Option<&'a CsvLayout>) {
        match (self.conversion, self.csv) {
            (Some(Conversion::LinesToCells(separator)), _) => (MarkPlace::Front(separator), None),
            (
                Some(Conversion::Separator(_, separator) | Conversion::ObjectsToRows(separator)),
                _,
            ) => (MarkPlace::Cells(separator), None),
            (Some(Conversion::Members), _) => (MarkPlace::Members, None),
            (_, Some((table, _))) => (MarkPlace::Cells(table.separator), Some(table)),
            _ if self.dataset.rules.key.has_types() => (MarkPlace::Members, None),
            _ => (MarkPlace::Front(b'\t'), None),
        }
    }

    /// What comes before the records.
    pub fn header(&self) -> Result<Vec<u8>> {
        let mut text = self.style.map_or_else(Vec::new, Style::opening);
        let added = [(self.options.with_count, "count"), (self.options.locate, "location")];
        let added = added.into_iter().filter_map(|(is_added, name)| is_added.then_some(name));
        let marks = MARK_FIELDS.into_iter().filter(|_| self.options.marks);
        match (self.csv, self.conversion) {
            (_, Some(Conversion::ObjectsToRows(separator))) => {
                let names = self.dataset.files.table.columns.iter().map(String::as_str);
                push_row(
                    added.map(|name| -> &str { name }).chain(names).chain(marks).map(Some),
                    separator,
                    &mut text,
                );
                text.push(b'\n');
            }
            (Some((layout @ CsvLayout { header: Some(own), .. }, has_bom)), conversion)
                if self.adds_cells =>
            {
                let of_table =
                    layout.table_header().map_err(|problem| Error::data("the output", problem))?;
                let header = if self.options.mirrors { own } else { &of_table };
                text.extend(BOM.iter().filter(|_| has_bom && self.style.is_none()));
                let separator =
                    conversion.and_then(Conversion::separator).unwrap_or(layout.separator);
                text.extend(added.flat_map(|name| name.bytes().chain([separator])));
                match conversion {
                    Some(conversion) => {
                        conversion.push(header, Added { count: None, location: None }, &mut text)?
                    }
                    None => text.extend(header),
                }
                for name in marks {
                    if layout.has_column(name) {
                        let input = self.dataset.files.groups[0].name.clone();
                        return Err(Error::data(input, already_marked(name)));
                    }
                    text.extend([separator].iter().chain(name.as_bytes()));
                }
                let has_more = !self.options.mirrors && self.dataset.files.counted().len() > 1;
                text.extend(self.style.map_or(&b"\n"[..], |style| {
                    if has_more { style.line_end } else { style.header_end() }
                }));
            }
            _ => {}
        }
        self.style.map_or(Ok(text.clone()), |style| style.encode(&text).map(Vec::from))
    }

    /// The column for `count`, with its separator, at the end of `room`.
    #[inline(always)]
    pub(crate) fn count_column<'r>(&self, mut count: u64, room: &'r mut [u8; 21]) -> &'r [u8] {
        let mut at = 20;
        room[at] = self.cell_layout().map_or(b'\t', |layout| layout.separator);
        while at == 20 || count > 0 {
            at -= 1;
            (room[at], count) = (b'0' + (count % 10) as u8, count / 10);
        }
        &room[at..]
    }

    /// Where a record is, as `FILE:LINE`.
    pub(crate) fn location(&self, line: Line) -> Vec<u8> {
        let mut text = self.dataset.input(line.split).name.as_os_str().as_bytes().to_vec();
        text.extend(format!(":{}", self.line_number(line)).bytes());
        text
    }

    /// The column for the location of a record, with its separator.
    pub fn location_column(&self, line: Line) -> Vec<u8> {
        let mut text = self.location(line);
        match self.cell_layout() {
            Some(layout) => layout.push_cell(&std::mem::take(&mut text), &mut text),
            None => text.push(b'\t'),
        }
        text
    }

    #[inline(always)]
    fn cell_layout(&self) -> Option<&CsvLayout> {
        self.csv.filter(|_| self.adds_cells).map(|(layout, _)| layout)
    }
}

/// Where a record starts, for `--locate` and `--audit`.
#[derive(Clone, Copy)]
pub struct Line {
    pub split: usize,
    /// How many terminators the split has before the record.
    pub lines_before: u64,
}
