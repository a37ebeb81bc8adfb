//! The keys and priorities of a row group, from the columns that hold them.

use dupmill_common::error::{Error, Result};
use dupmill_keys::{Cell, Key, Ranking, Reading};

use super::RowGroup;
use super::fields::{Field, Shape};
use super::room::Room;
use super::rows::Rows;
use super::value::{Kind, Stored};
use crate::input::added_columns::AddedValue;
use crate::input::key_reader::NO_KEY;
use crate::input::priorities::{FieldContent, Ranked};
use crate::input::{CountsAs, Priorities, ScanStats};

/// No finite number of Parquet is as large.
const INFINITY: &[u8] = b"1e999999999";

/// What a scan needs of a row.
pub struct ScannedRow<'a> {
    /// Its number in its row group.
    pub number: u64,
    pub key: CountsAs<'a>,
    pub priority: &'a [u8],
    /// Empty unless it was asked for.
    pub json: &'a [u8],
}

impl RowGroup<'_> {
    /// Gives `take` each row, `with_json` or with its key alone, and counts it in `stats`.
    pub fn scan(
        &self,
        room: &mut Room,
        with_json: bool,
        (stats, priorities): (&mut ScanStats, &mut Priorities),
        mut take: impl FnMut(ScannedRow) -> Result<()>,
    ) -> Result<()> {
        if self.due.rows() == 0 {
            return Ok(());
        }
        let (dataset, context) = (self.due.dataset, self.due.context);
        let (input, rules) = (dataset.input(self.due.split), &dataset.rules);
        let (spec, stats) = (rules.parquet_key_for(input.group), &mut stats.groups[input.group]);
        let fields = self.key_fields(spec)?;
        let ranked: Vec<_> = spec
            .of_ranked_fields()
            .map(|spec| Ok(self.key_fields(&spec)?.remove(0)))
            .collect::<Result<_>>()?;
        let ranked: Vec<_> = rules.keep.rankings().zip(&ranked).collect();
        let read = fields.iter().chain(ranked.iter().map(|(_, field)| *field));
        let mut rows =
            Rows::new(self, read.chain(with_json.then_some(&self.file.table_row)), room)?;

        let (is_list, mut extractor) = (input.group > 0, context.extractor(spec));
        if is_list {
            extractor = extractor.for_list_of(&rules.key);
        }
        let key_type =
            input.footer.as_ref().filter(|_| !is_list).map_or(0, |footer| footer.key_type);
        let (mut cells, mut typed_key, mut json) = (Cells::default(), Vec::new(), Vec::new());
        for (number, position) in (0..).zip(self.due.positions()) {
            rows.advance()?;
            stats.records += 1;
            cells.read(&mut rows, &fields)?;
            extractor.choose_reading(0);
            let key = match extractor.key_of_cells(cells.iter(&fields)) {
                Key::Found(key) if key_type == 0 => CountsAs::Key(key),
                Key::Found(key) => CountsAs::Key(dataset.typed_key(key, key_type, &mut typed_key)),
                Key::Missing(lack) => {
                    let place = self.place(number);
                    stats.first_missing =
                        Some(stats.first_missing.map_or(place, |it| it.min(place)));
                    let refusal = || Error::data(dataset.describe(place, &context.storage), NO_KEY);
                    stats.count_missing(lack, rules.missing).ok_or_else(refusal)?
                }
                Key::NoRoom(bytes) => {
                    return Err(dataset.no_room_to_sort(self.place(number), bytes, context));
                }
                Key::TooLong | Key::NoRecord => return Err(rows.too_long()),
            };
            let priority = match key {
                CountsAs::Key(_) if !is_list => {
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
            take(ScannedRow { number, key, priority, json: &json })?;
            for reading in 1..extractor.readings() {
                extractor.choose_reading(reading);
                if let Key::Found(key) = extractor.key_of_cells(cells.iter(&fields)) {
                    take(ScannedRow { number, key: CountsAs::Key(key), priority: &[], json: &[] })?;
                }
            }
        }
        Ok(())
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
            let is_null = rows.is_null(field);
            if !is_null {
                rows.push_text(field, &mut self.text)?;
            }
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
