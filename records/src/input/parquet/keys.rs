//! The keys and priorities of a row group, from the columns that hold them.

use dupmill_common::error::{Error, Result};

use super::RowGroup;
use super::fields::{Field, Shape};
use super::room::Room;
use super::rows::Rows;
use super::value::{Kind, Stored};
use crate::input::key_reader::NO_KEY;
use crate::input::{CountsAs, Priorities, ScanStats};
use crate::key::{Cell, Extractor, Key, KeySpec, Ranking, Reading};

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
        let find = |spec: &KeySpec| {
            self.file.row.find_all(spec.parquet_paths()).map_err(|_| input.changed())
        };
        let (fields, ranked) =
            (find(spec)?, spec.of_ranked_field().as_ref().map(find).transpose()?);
        let ranked = rules.keep.ranking().zip(ranked.map(|fields| fields[0]));
        let read = fields.iter().copied().chain(ranked.map(|(_, field)| field));
        let mut rows = Rows::new(self, read.chain(with_json.then_some(&self.file.row)), room)?;

        let mut extractor = Extractor::new(spec, None, context.max_line_bytes());
        let key_type = input.footer.as_ref().map_or(0, |footer| footer.key_type);
        let (mut cells, mut typed_key, mut json) = (Cells::default(), Vec::new(), Vec::new());
        for (number, position) in (0..).zip(self.due.positions()) {
            rows.advance()?;
            stats.records += 1;
            cells.read(&mut rows, &fields)?;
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
                Key::TooLong | Key::NoRecord => return Err(rows.too_long()),
            };
            let priority = match (&key, ranked) {
                (CountsAs::Key(_), Some(ranked)) => {
                    self.rank(number, &mut rows, ranked, priorities)?
                }
                (CountsAs::Key(_), None) => priorities.without_field(position, cells.text.len()),
                _ => &[],
            };
            json.clear();
            if with_json {
                rows.push_json(&self.file.row, &mut json)?;
            }
            take(ScannedRow { number, key, priority, json: &json })?;
        }
        Ok(())
    }

    /// The priority of the current row. A string is read as the field of a text is, and any other value is taken as it is.
    fn rank<'p>(
        &self,
        number: u64,
        rows: &mut Rows,
        (ranking, field): (&Ranking, &Field),
        priorities: &'p mut Priorities,
    ) -> Result<&'p [u8]> {
        if rows.is_null(field) {
            return Ok(&[]);
        }
        priorities.value.clear();
        rows.push_text(field, &mut priorities.value)?;
        let typed = rows.value(field)?.filter(|_| ranking.reading == Reading::Natural);
        let place = self.place(number);
        priorities.of_value(
            (place.input, place.offset),
            || place,
            ranking,
            |ranking, text, out| {
                let Some((kind, value)) = typed else { return ranking.rank(text, out) };
                match (kind, value, kind.nanoseconds(value), text) {
                    (_, _, Some(nanoseconds), _) => Ok(ranking.rank_instant(nanoseconds, out)),
                    (Kind::Binary | Kind::Uuid, ..) => Ok(ranking.rank_text(text, out)),
                    (_, Stored::Boolean(truth), ..) => ranking.rank(&[b'0' + u8::from(truth)], out),
                    (Kind::Float { .. }, _, _, b"NaN") => Ok(None),
                    (Kind::Float { .. }, _, _, b"Infinity") => ranking.rank(INFINITY, out),
                    (Kind::Float { .. }, _, _, b"-Infinity") => {
                        ranking.rank(&[b"-", INFINITY].concat(), out)
                    }
                    _ => ranking.rank(text, out),
                }
            },
        )
    }
}

/// The texts of the fields of one row's key.
#[derive(Default)]
struct Cells {
    text: Vec<u8>,
    /// Where each ends, and whether it is null.
    ends: Vec<(usize, bool)>,
}

impl Cells {
    fn read(&mut self, rows: &mut Rows, fields: &[&Field]) -> Result<()> {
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

    fn iter(&self, fields: &[&Field]) -> impl Iterator<Item = Cell<'_>> {
        let mut start = 0;
        self.ends.iter().zip(fields).map(move |(&(end, is_null), field)| {
            let text = &self.text[std::mem::replace(&mut start, end)..end];
            match field.shape {
                _ if is_null => Cell::Null,
                Shape::Value(kind) if kind.is_quoted() => Cell::Text(text),
                _ => Cell::Json(text),
            }
        })
    }
}
