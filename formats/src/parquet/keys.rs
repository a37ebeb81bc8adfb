//! The keys and priorities of a row group, from the columns that hold them.

use dupmill_common::error::Result;
use dupmill_common::threads::JobThread;
use dupmill_keys::{Cell, Key, KeyField, Ranking, Reading};

use super::column::expected_bytes;
use super::fields::{Field, InKey, Shape};
use super::group::{BLOCK_ROWS, DueGroup, RowGroup};
use super::room::Room;
use super::rows::Rows;
use super::string_keys::StringKeys;
use super::string_reader::StringReader;
use super::value::{Kind, Stored};
use crate::format::{Carried, KeySink, Listed, Record};
use crate::input::added_columns::AddedValue;
use crate::input::priorities::{FieldContent, Ranked};
use crate::input::{CountsAs, Priorities};

/// No finite number of Parquet is as large.
const INFINITY: &[u8] = b"1e999999999";

impl RowGroup<'_> {
    /// Gives `sink` each row.
    pub fn read_keys(&self, sink: &mut dyn KeySink, thread: &JobThread) -> Result<()> {
        if self.due.rows() == 0 {
            return Ok(());
        }
        let DueGroup { dataset, context, split, .. } = self.due;
        let (input, rules, carried) = (dataset.input(split), &dataset.rules, sink.carried());
        let (spec, is_list) = (rules.parquet_key_for(input.group), input.group > 0);
        let (with_json, mut room) = (carried.text && !is_list, self.due.room(thread));
        let fields = self.key_fields(spec)?;
        let (mut extractor, mut priorities) =
            (context.extractor(spec), Priorities::new(dataset, context));
        let key_type =
            input.footer.as_ref().filter(|_| !is_list).map_or(0, |footer| footer.key_type);
        let needs_only_keys = !is_list
            && key_type == 0
            && spec.scope_fields == 0
            && carried == Carried::default()
            && rules.keep.is_first();
        if needs_only_keys && let Some((columns, kinds)) = self.flat_columns(&fields, &mut room)? {
            return StringKeys { group: self, room: &mut room, extractor, kinds, sink }
                .read(columns, thread);
        }

        let ranked: Vec<_> = spec
            .of_ranked_fields()
            .map(|spec| Ok(self.key_fields(&spec)?.remove(0)))
            .collect::<Result<_>>()?;
        let ranked: Vec<_> = rules.keep.rankings().zip(&ranked).collect();
        let read = fields.iter().chain(ranked.iter().map(|(_, field)| *field));
        let mut rows =
            Rows::new(self, read.chain(with_json.then_some(&self.file.table_row)), &mut room)?;

        if is_list {
            extractor = extractor.for_list_of(&rules.key);
        }
        let (mut cells, mut typed_key, mut json) = (Cells::default(), Vec::new(), Vec::new());
        let rows_before = self.due.rows_before();
        for (number, position) in (0..).zip(self.due.positions()) {
            if number % BLOCK_ROWS == 0 {
                thread.check()?;
                sink.take_stock(split)?;
            }
            rows.advance()?;
            sink.stats().groups[input.group].records += 1;
            cells.read(&mut rows, &fields)?;
            extractor.choose_reading(0);
            let key = match extractor.key_of_cells(cells.iter(&fields)) {
                Key::Found(key) if key_type != 0 => {
                    CountsAs::Key(dataset.typed_key(key, key_type, &mut typed_key))
                }
                key => self.counts_as(key, number, sink.stats())?,
            };
            let lines_before = carried.line_number.then_some(rows_before + number);
            if is_list {
                if let CountsAs::Key(key) = key {
                    sink.take_listed(Listed { split, key, lines_before })?;
                }
                for reading in 1..extractor.readings() {
                    extractor.choose_reading(reading);
                    if let Key::Found(key) = extractor.key_of_cells(cells.iter(&fields)) {
                        sink.take_listed(Listed { split, key, lines_before })?;
                    }
                }
                continue;
            }
            let priority = match key {
                CountsAs::Key(_) => {
                    let start = self.place(number);
                    let record =
                        Ranked { start, place: || start, position, bytes: cells.text.len() };
                    priorities.of_fields(record, |_, index, text| {
                        read_ranked(&mut rows, ranked[index], text)
                    })?
                }
                _ => &[],
            };
            json.clear();
            if with_json {
                rows.push_json(&self.file.table_row, &mut json)?;
            }
            let record = Record { key, position, priority, lines_before, text: &json };
            sink.take_record(record, &|out| {
                out.extend_from_slice(&json);
                Ok(())
            })?;
        }
        sink.stats().first_values.absorb(&priorities.first_values);
        Ok(())
    }
}

impl RowGroup<'_> {
    /// A reader of the text of each of the `fields`, and its kind, if all can be read straight from their pages.
    fn flat_columns(
        &self,
        fields: &[Field],
        room: &mut Room,
    ) -> Result<Option<(Vec<StringReader<'_>>, Vec<Kind>)>> {
        let kind =
            |field: &Field| if let Shape::Value(kind) = field.shape { Some(kind) } else { None };
        let Some(kinds) =
            fields.iter().map(kind).collect::<Option<Vec<_>>>().filter(|it| !it.is_empty())
        else {
            return Ok(None);
        };
        if let [_, _, ..] = fields {
            let metadata = self.metadata().expect("it has rows");
            room.expect(
                fields
                    .iter()
                    .map(|field| expected_bytes(metadata.column(field.columns.start)))
                    .sum(),
            );
        }
        let open = |(field, &kind): (&Field, _)| {
            self.strings(field.columns.start, Some(kind), fields.len(), room)
        };
        let columns: Result<Option<Vec<_>>> = fields.iter().zip(&kinds).map(open).collect();
        Ok(columns?.map(|columns| (columns, kinds)))
    }
}

/// Puts the current row's value of `field` in `text`. A string is read as the field of a text is, and any other value is taken as it is.
fn read_ranked(
    rows: &mut Rows,
    (ranking, field): (&Ranking, &Field),
    text: &mut Vec<u8>,
) -> Result<FieldContent> {
    if rows.is_null(field) {
        return Ok(FieldContent::Text);
    }
    if field.in_key != InKey::All {
        let mut json = Vec::new();
        rows.push_key_part(field, &mut json)?;
        KeyField::of_json(&json).write_plain(&mut |piece| text.extend_from_slice(piece));
        return Ok(FieldContent::Text);
    }
    rows.push_text(field, text)?;
    let Some((kind, value)) = rows.value(field)?.filter(|_| ranking.reading == Reading::Natural)
    else {
        return Ok(FieldContent::Text);
    };
    *text = match (kind, value, kind.nanoseconds(value), &text[..]) {
        (_, _, Some(nanoseconds), _) => return Ok(FieldContent::Instant(nanoseconds)),
        (Kind::Binary | Kind::Uuid, ..) => return Ok(FieldContent::Binary),
        (_, Stored::Boolean(truth), ..) => vec![b'0' + u8::from(truth)],
        (Kind::Float { .. }, _, _, b"NaN") => Vec::new(),
        (Kind::Float { .. }, _, _, b"Infinity") => INFINITY.into(),
        (Kind::Float { .. }, _, _, b"-Infinity") => [b"-", INFINITY].concat(),
        _ => return Ok(FieldContent::Text),
    };
    Ok(FieldContent::Text)
}

/// The texts of the fields of one row's key.
#[derive(Default)]
struct Cells {
    text: Vec<u8>,
    /// Where each ends, and whether it is null.
    ends: Vec<(usize, bool)>,
}

impl Cells {
    fn read(&mut self, rows: &mut Rows, fields: &[Field]) -> Result<()> {
        self.text.clear();
        self.ends.clear();
        for field in fields {
            let is_null = rows.is_null(field) || !rows.push_key_part(field, &mut self.text)?;
            self.ends.push((self.text.len(), is_null));
        }
        Ok(())
    }

    fn iter(&self, fields: &[Field]) -> impl Iterator<Item = Cell<'_>> {
        let mut start = 0;
        self.ends.iter().zip(fields).map(move |(&(end, is_null), field)| {
            let text = &self.text[std::mem::replace(&mut start, end)..end];
            match field.shape {
                _ if is_null => Cell::Null,
                Shape::Value(kind) if kind.is_quoted() => Cell::Text(text),
                Shape::Added(AddedValue::Text(_) | AddedValue::Date(_)) => Cell::Text(text),
                _ => Cell::Json(text),
            }
        })
    }
}
