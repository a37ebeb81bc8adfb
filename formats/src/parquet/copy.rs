//! Writes some rows of a row group as a new one, a column at a time, each with the codec that it had.

use std::io::{self, Write};
use std::sync::Mutex;

use dupmill_common::entries::Mark;
use dupmill_common::error::{Error, Result};
use dupmill_common::threads::{WriteSlot, lock};
use dupmill_keys::pair_by_name;
use parquet::basic::{Encoding, Type};
use parquet::column::page::PageWriter;
use parquet::column::writer::{ColumnWriter, get_column_writer};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::properties::WriterPropertiesBuilder;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor, SchemaDescriptor};

use super::categories::Categories;
use super::column::{Column, Cursor, Levels};
use super::column_types::has_only_nulls;
use super::fields::{Field, NO_COLUMN, Shape};
use super::fill::FilledBatch;
use super::group::RowGroup;
use super::guard::guarded;
use super::kept_rows::KeptRows;
use super::pages::Pages;
use super::properties::{
    PAGE_COPIES, WAITING_VALUE_BYTES, without_nan_bounds, writer_for, writer_for_added,
};
use super::room::Room;
use super::schema::{COUNT, DUP_COUNT, DUP_GROUP, DUP_KEPT, LOCATION, OutputSchema};
use super::string_writer::{Codec, StringWriter};
use super::value::{Kind, Stored};
use crate::input::added_columns::AddedValue;
use crate::print::{FooterPart, OutputLayout, Piece, Printer};

/// This many rows of a column that is not copied are written at once.
const FILLED_ROWS: usize = 1024;

impl RowGroup<'_> {
    /// Gives `printer` a row group that has the rows whose numbers are `wanted`, unless there are none.
    /// It is for a file with the schema `output`. `kept` has the values of any added columns.
    pub fn copy(
        &self,
        room: &mut Room,
        wanted: impl Fn(usize) -> bool,
        kept: &KeptRows,
        output: &OutputSchema,
        printer: &mut Printer,
        slot: &WriteSlot,
    ) -> Result<()> {
        let rows = (0..self.due.rows()).filter(|&number| wanted(number)).count();
        let Some(metadata) = self.metadata().filter(|_| rows > 0) else { return Ok(()) };
        let layout = printer.layout.clone();
        let (schema, title) = (output.0.schema_descr_ptr(), &room.ledger.title.clone());
        let (written, mut columns) = (Mutex::new(Vec::new()), Vec::new());
        let mut stream = TrackedWrite::new(Shared(&written));
        let mut hand_on = || {
            let mut bytes = lock(&written);
            printer.put(&bytes, slot).map(|()| bytes.clear())
        };
        let (sources, categorical) =
            (self.sources(&schema, kept, &layout), output.categorical_columns());
        for (source, new) in sources.iter().zip(schema.columns()) {
            let is_categorical = new.physical_type() == Type::BYTE_ARRAY
                && matches!(new.path().parts(), [name] if categorical.contains(name));
            let column = NewColumn { source: *source, description: new, rows, is_categorical };
            let pages = SerializedPageWriter::new(&mut stream);
            columns.push(self.write_column(column, &wanted, pages, room, &mut hand_on)?);
            stream.flush().map_err(Error::io("write", "a row group"))?;
            hand_on()?;
        }
        // The columns that the rows are sorted by are given by their numbers.
        let keeps_numbers = (0..metadata.num_columns())
            .all(|index| matches!(sources.get(index), Some(Source::Stored(own)) if *own == index));
        let stays_sorted = keeps_numbers && self.cuts.is_none();
        let group = RowGroupMetaData::builder(schema)
            .set_num_rows(rows as i64)
            .set_total_byte_size(columns.iter().map(ColumnChunkMetaData::uncompressed_size).sum())
            .set_sorting_columns(metadata.sorting_columns().filter(|_| stays_sorted).cloned())
            .set_column_metadata(columns);
        let group = guarded(title, || group.build())?;
        printer.printed += rows as u64;
        printer.hand_over(Piece::Footer(FooterPart::Own(&group)), slot)
    }

    /// Gives `pages` the `wanted` rows of one column. `hand_on` is called whenever they may have been given bytes.
    fn write_column(
        &self,
        NewColumn { source, description: new, rows, is_categorical }: NewColumn,
        wanted: impl Fn(usize) -> bool,
        pages: impl PageWriter,
        room: &mut Room,
        mut hand_on: impl FnMut() -> Result<()>,
    ) -> Result<ColumnChunkMetaData> {
        let (metadata, title) = (self.metadata().expect("it has rows"), &room.ledger.title.clone());
        let (properties, writer_bytes) = self.writer_settings(source, new, rows, room)?;
        let _writer = room.charge(writer_bytes)?;
        if let Source::Stored(index) = source
            && !is_categorical
            && self.cuts_of(index).is_none()
            && let Some(codec) = Codec::for_column(new, metadata.column(index).compression())
            && let Some(reader) = self.strings(index, None, 1, room)?
        {
            self.due.context.observer.took_shortcut("string pages");
            let dictionary_rows = properties.build().dictionary_enabled(new.path()).then_some(rows);
            let writer = StringWriter::new(new.clone(), Box::new(pages), codec, dictionary_rows);
            return writer.copy(reader, wanted, room, hand_on);
        }

        let categories = match source {
            Source::Stored(index) if is_categorical => {
                self.categories(metadata.column(index), room)?
            }
            _ => None,
        };
        let _categories = room.charge(
            categories.as_ref().map_or(0, |it| it.memory_bytes() + rows * WAITING_VALUE_BYTES),
        )?;
        let (properties, pages): (_, Box<dyn PageWriter>) = match &categories {
            Some(categories) => {
                (Categories::fit(properties), Box::new(categories.leave_out(pages)))
            }
            None => (properties, Box::new(pages)),
        };
        let mut writer = guarded(title, || {
            let mut writer = get_column_writer(new.clone(), properties.build().into(), pages);
            categories.map_or(Ok(()), |it| it.write(&mut writer)).map(|()| writer)
        })?;
        match source {
            Source::Stored(index)
                if metadata.column(index).column_type() == new.physical_type() =>
            {
                self.copy_column((index, new), &wanted, &mut writer, room, &mut hand_on)?
            }
            source => self.fill(source, &wanted, &mut writer, room, &mut hand_on)?,
        }
        guarded(title, || without_nan_bounds(writer.close()?.metadata))
    }

    /// How to write this many `rows` from `source` as the column `new`, and the memory that takes.
    fn writer_settings(
        &self,
        source: Source,
        new: &ColumnDescriptor,
        rows: usize,
        room: &mut Room,
    ) -> Result<(WriterPropertiesBuilder, usize)> {
        let columns = self.metadata().expect("it has rows").columns();
        let Source::Stored(index) = source else {
            let is_constant = matches!(source, Source::Added(value) if !matches!(value, AddedValue::Counter { .. }));
            return Ok(writer_for_added(is_constant, columns.first(), rows));
        };
        let is_delta = columns[index].encodings().any(|it| it == Encoding::DELTA_BYTE_ARRAY);
        let longest_bytes = is_delta.then(|| self.longest_row_bytes(index, room)).transpose()?;
        Ok(writer_for(&columns[index], new, longest_bytes, room))
    }

    /// Gives `writer` the `wanted` rows of the column at `index`, which is stored as the column `new` is.
    fn copy_column(
        &self,
        (index, new): (usize, &ColumnDescriptor),
        wanted: impl Fn(usize) -> bool,
        writer: &mut ColumnWriter,
        room: &mut Room,
        mut hand_on: impl FnMut() -> Result<()>,
    ) -> Result<()> {
        let stored = self.file.description().schema_descr().column(index);
        let added_levels = new.max_def_level() - stored.max_def_level();
        let (mut column, mut batch) =
            (self.column(index, 1, room)?, Batch { added_levels, ..Batch::default() });
        for number in 0..self.due.rows() {
            column.next_row(room)?;
            if wanted(number) {
                batch.add(&column)?;
            }
            if column.ends_batch() {
                let _long_row = room.charge(PAGE_COPIES * batch.row_bytes)?;
                column.write(&batch.values, &batch.levels, writer)?;
                batch.clear();
                hand_on()?;
            }
        }
        Ok(())
    }

    /// The most bytes that one row has in the column at `index`.
    fn longest_row_bytes(&self, index: usize, room: &mut Room) -> Result<usize> {
        let mut column = self.column(index, 1, room)?;
        (0..self.due.rows()).try_fold(0, |longest, _| {
            column.next_row(room)?;
            column.row_bytes().map(|bytes| bytes.max(longest))
        })
    }

    /// The dictionary of `column`, if it has one.
    fn categories(
        &self,
        column: &ColumnChunkMetaData,
        room: &mut Room,
    ) -> Result<Option<Categories>> {
        loop {
            let (source, title) = (self.source(1, room), &room.ledger.title);
            match guarded(title, || Categories::read(Pages::new(source, column)?)) {
                Err(_) if room.was_short() && room.widen()? => {}
                categories => return categories,
            }
        }
    }

    /// Where each column of `schema` gets its values.
    fn sources<'s>(
        &'s self,
        schema: &SchemaDescriptor,
        KeptRows { counts, marks, .. }: &'s KeptRows,
        layout: &'s OutputLayout,
    ) -> Vec<Source<'s>> {
        let (row, own, stored) =
            (Field::row(schema), self.file.row.members(), self.file.description().schema_descr());
        let places =
            pair_by_name(row.members().iter().map(|it| &*it.name), own.iter().map(|it| &*it.name));
        let mut sources = Vec::new();
        for (member, place) in row.members().iter().zip(places) {
            let source = place.map_or(&NO_COLUMN, |at| &own[at]);
            sources.extend((0..member.columns.len()).map(|offset| match &source.shape {
                _ if member.name == COUNT && layout.options.with_count => Source::Counts(counts),
                _ if member.name == LOCATION && layout.options.locate => Source::Locations(layout),
                _ if member.name == DUP_GROUP && layout.options.marks => {
                    Source::Groups(marks, layout)
                }
                _ if member.name == DUP_COUNT && layout.options.marks => Source::GroupSizes(marks),
                _ if member.name == DUP_KEPT && layout.options.marks => Source::AreKept(marks),
                Shape::Added(value) => Source::Added(value),
                _ if has_only_nulls(stored.get_column_root(source.columns.start)) => {
                    Source::Added(&AddedValue::Null)
                }
                _ => Source::Stored(source.columns.start + offset),
            }));
        }
        sources
    }

    /// Gives `writer` the `wanted` rows of a column that cannot be copied as it is stored.
    fn fill(
        &self,
        source: Source,
        wanted: impl Fn(usize) -> bool,
        writer: &mut ColumnWriter,
        room: &mut Room,
        mut hand_on: impl FnMut() -> Result<()>,
    ) -> Result<()> {
        let (title, mut batch) = (room.ledger.title.clone(), FilledBatch::default());
        let mut narrow = match source {
            Source::Stored(index) => {
                let stored = self.file.description().schema_descr().column(index);
                let is_unsigned =
                    matches!(Kind::of(&stored), Kind::Integer { is_signed: false, .. });
                Some((self.column(index, 1, room)?, stored.max_def_level(), is_unsigned))
            }
            _ => None,
        };
        let mut written_rows = 0;
        for number in 0..self.due.rows() {
            if let Some((column, ..)) = &mut narrow {
                column.next_row(room)?;
            }
            match (source, &narrow) {
                _ if !wanted(number) => {}
                (Source::Added(value), _) => batch.push(
                    value.in_row(self.due.rows.start + number as u64).map(|(_, value)| value),
                ),
                (Source::Counts(counts), _) => batch.push(Some(Stored::Integer(
                    counts.get(written_rows).map_or(1, |&count| count.into()),
                ))),
                (Source::Locations(layout), _) => {
                    batch.push(Some(Stored::Bytes(&layout.location(self.due.line(number)))))
                }
                (Source::Groups(marks, layout), _) => batch
                    .push(Some(Stored::Integer(layout.record_number(marks[number].group).into()))),
                (Source::GroupSizes(marks), _) => {
                    batch.push(Some(Stored::Integer(marks[number].count.into())))
                }
                (Source::AreKept(marks), _) => {
                    batch.push(Some(Stored::Boolean(marks[number].is_kept)))
                }
                (_, Some((column, defined, is_unsigned)))
                    if column.definition(column.row.start) == *defined =>
                {
                    batch.push(Some(match column.value(column.row.start)? {
                        Stored::Integer(number) if *is_unsigned => {
                            Stored::Integer((number as u32).into())
                        }
                        value => value,
                    }))
                }
                (Source::Stored(_), _) => batch.push(None),
            }
            written_rows += usize::from(wanted(number));
            if batch.rows() == FILLED_ROWS || number + 1 == self.due.rows() {
                guarded(&title, || batch.write(writer))?;
                hand_on()?;
            }
        }
        Ok(())
    }
}

/// A column of the output.
struct NewColumn<'a> {
    source: Source<'a>,
    description: &'a ColumnDescPtr,
    rows: usize,
    /// Whether Arrow reads it as a dictionary.
    is_categorical: bool,
}

/// Where a column of the output gets its values.
#[derive(Clone, Copy)]
enum Source<'a> {
    /// From the input's column with this index.
    Stored(usize),
    Added(&'a AddedValue),
    Counts(&'a [u64]),
    Locations(&'a OutputLayout<'a>),
    /// The three fields of `mark`.
    Groups(&'a [Mark], &'a OutputLayout<'a>),
    GroupSizes(&'a [Mark]),
    AreKept(&'a [Mark]),
}

/// The wanted rows of a column's batch.
#[derive(Default)]
struct Batch {
    levels: Levels,
    /// The indexes of their values.
    values: Vec<usize>,
    /// The length of the longest row, which no page can cut.
    row_bytes: usize,
    /// 1 if the output's column can be null and the input's cannot, and otherwise 0.
    added_levels: i16,
}

impl Batch {
    /// Adds the current row of `column`.
    #[inline]
    fn add(&mut self, column: &Column) -> Result<()> {
        let (start, end) = (column.row.start, column.row.end);
        let Levels { definitions, repetitions } = &column.levels;
        if self.added_levels == 0 {
            self.levels
                .definitions
                .extend(definitions.get(start.slot..end.slot).unwrap_or_default());
        } else {
            let slots = start.slot..end.slot;
            self.levels.definitions.extend(
                slots.map(|slot| column.definition(Cursor { slot, ..start }) + self.added_levels),
            );
        }
        self.levels.repetitions.extend(repetitions.get(start.slot..end.slot).unwrap_or_default());
        self.values.extend(start.value..end.value);
        self.row_bytes = self.row_bytes.max(column.row_bytes()?);
        Ok(())
    }

    fn clear(&mut self) {
        self.levels.definitions.clear();
        self.levels.repetitions.clear();
        self.values.clear();
        self.row_bytes = 0;
    }
}

/// A buffer that can be emptied while the library holds it.
struct Shared<'a>(&'a Mutex<Vec<u8>>);

impl Write for Shared<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        lock(self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
