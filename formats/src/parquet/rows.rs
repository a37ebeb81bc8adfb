//! Some columns of a row group, side by side, and the text of their rows.

use dupmill_common::error::Result;
use dupmill_common::size::{KIB, MIB};
use dupmill_keys::{Picked, pick, push_json_string, push_json_without};

use super::chunk::Source;
use super::column::{Column, Cursor, expected_bytes};
use super::fields::{Field, InKey, Shape};
use super::group::RowGroup;
use super::room::Room;
use super::value::{Kind, Stored};
use crate::input::added_columns::AddedValue;

/// How much of a column is read at once from a file, and at most from an object.
const FILE_WINDOW_BYTES: usize = 32 * KIB;
const MAX_OBJECT_WINDOW_BYTES: usize = 64 * MIB;

impl RowGroup<'_> {
    /// Gives `take` each row whose number is `wanted`, with that number, as a JSON object.
    pub fn print(
        &self,
        room: &mut Room,
        wanted: impl Fn(usize) -> bool,
        mut take: impl FnMut(usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let Some(last) = (0..self.due.rows()).rfind(|&number| wanted(number)) else {
            return Ok(());
        };
        let (mut rows, mut json) = (Rows::new(self, [&self.file.table_row], room)?, Vec::new());
        for number in 0..=last {
            rows.advance()?;
            if wanted(number) {
                json.clear();
                rows.push_json(&self.file.table_row, &mut json)?;
                take(number, &json)?;
            }
        }
        Ok(())
    }

    /// Opens the column at `index`, which is one of this many that are read `side_by_side`. There must be rows.
    pub(super) fn column(
        &self,
        index: usize,
        side_by_side: usize,
        room: &mut Room,
    ) -> Result<Column<'_>> {
        let metadata = self.metadata().expect("it has rows").column(index);
        let mut column = Column::new(
            metadata,
            self.due.in_group(),
            self.due.group_rows,
            side_by_side,
            self.source(side_by_side, room),
            room,
        )?;
        column.cuts = self.cuts_of(index);
        Ok(column)
    }

    /// Where such a column gets its bytes.
    pub(super) fn source(&self, side_by_side: usize, room: &Room) -> Source {
        let window_bytes = match self.due.dataset.input(self.due.split).location.is_remote() {
            true => (room.own_bytes() / 4 / side_by_side)
                .clamp(FILE_WINDOW_BYTES, MAX_OBJECT_WINDOW_BYTES),
            false => FILE_WINDOW_BYTES,
        };
        let piece_bytes = 2 * self.due.context.layout().chunk_bytes;
        Source {
            file: self.file.bytes.clone(),
            window_bytes,
            piece_bytes,
            ledger: room.ledger.clone(),
        }
    }
}

/// Goes through the rows of a row group that has some.
pub(super) struct Rows<'a, 'w> {
    group: &'a RowGroup<'a>,
    room: &'a mut Room<'w>,
    /// The columns that are read, each with how far the current row has been written.
    columns: Vec<(Column<'a>, Cursor)>,
    /// Where that has each column of the file.
    places: Vec<usize>,
    /// How many rows it has begun.
    begun: u64,
}

impl<'a, 'w> Rows<'a, 'w> {
    /// Opens the columns of some `fields`, before their first row.
    pub fn new<'f>(
        group: &'a RowGroup<'a>,
        fields: impl IntoIterator<Item = &'f Field>,
        room: &'a mut Room<'w>,
    ) -> Result<Self> {
        let mut indexes: Vec<_> =
            fields.into_iter().flat_map(|field| field.columns.clone()).collect();
        indexes.sort_unstable();
        indexes.dedup();
        let metadata = group.metadata().expect("it has rows");
        room.expect(indexes.iter().map(|&index| expected_bytes(metadata.column(index))).sum());
        let (mut columns, mut places) = (Vec::new(), vec![usize::MAX; group.file.row.columns.end]);
        for &index in &indexes {
            places[index] = columns.len();
            columns.push((group.column(index, indexes.len(), room)?, Cursor::default()));
        }
        Ok(Self { group, room, columns, places, begun: 0 })
    }

    /// Moves to the next row, which must be there.
    #[inline]
    pub fn advance(&mut self) -> Result<()> {
        self.begun += 1;
        self.columns.iter_mut().try_for_each(|(column, _)| column.next_row(self.room))
    }

    /// Whether the row has no `field`, which is in no list.
    #[inline]
    pub fn is_null(&self, field: &Field) -> bool {
        if let Shape::Added(value) = &field.shape {
            return *value == AddedValue::Null;
        }
        let (column, _) = &self.columns[self.places[field.columns.start]];
        column.definition(column.row.start) < field.defined
    }

    /// What the row has for such a `field`, which is not null, unless that is a struct or a list.
    #[inline]
    pub fn value<'s>(&'s self, field: &'s Field) -> Result<Option<(Kind, Stored<'s>)>> {
        if let Shape::Added(value) = &field.shape {
            return Ok(value.in_row(self.row_number()));
        }
        let Shape::Value(kind) = field.shape else { return Ok(None) };
        let (column, _) = &self.columns[self.places[field.columns.start]];
        Ok(Some((kind, column.value(column.row.start)?)))
    }

    /// Appends its text: that of its value, or else its JSON.
    #[inline]
    pub fn push_text(&mut self, field: &Field, out: &mut Vec<u8>) -> Result<()> {
        if let Shape::Added(value) = &field.shape {
            value.in_row(self.row_number()).inspect(|(kind, value)| kind.push_text(*value, out));
            return Ok(());
        }
        let Shape::Value(kind) = field.shape else { return self.push_json(field, out) };
        let is_current = self.group.due.dataset.rules.key.version.is_current();
        let (column, cursor) = &mut self.columns[self.places[field.columns.start]];
        *cursor = column.row.start;
        let kind = if is_current && column.is_int96() { Kind::INT96_KEY } else { kind };
        self.push_value(field, out, |value, out| {
            let is_negative_zero =
                matches!(value, Stored::Bytes([0, 0x80])) && kind == (Kind::Float { bits: 16 });
            kind.push_key_text(
                if is_negative_zero && is_current { Stored::Float(0.0) } else { value },
                out,
            );
        })
    }

    /// Appends what a key has of a `field` that is not null: its text, or the JSON of some part. Returns false if that part has no value.
    #[inline]
    pub fn push_key_part(&mut self, field: &Field, out: &mut Vec<u8>) -> Result<bool> {
        let start = out.len();
        self.push_text(field, out)?;
        match &field.in_key {
            InKey::All => {}
            InKey::AllBut(rests) => push_json_without(&out.split_off(start), rests, out),
            InKey::At(rest) => match pick(&out.split_off(start), rest, out) {
                None | Some(Picked::Value(b"null")) => return Ok(false),
                Some(Picked::Value(value)) => out.extend_from_slice(value),
                Some(Picked::Joined) => {}
            },
        }
        Ok(true)
    }

    /// Appends a `field` that is in no list, as JSON.
    pub fn push_json(&mut self, field: &Field, out: &mut Vec<u8>) -> Result<()> {
        for index in field.columns.clone() {
            let (column, cursor) = &mut self.columns[self.places[index]];
            *cursor = column.row.start;
        }
        self.walk(field, out)?;
        self.make_room(out.len())
    }

    /// Writes the `field` at the cursors of its columns, and moves those past it.
    fn walk(&mut self, field: &Field, out: &mut Vec<u8>) -> Result<()> {
        let levels = |rows: &Self| {
            let (column, cursor) = &rows.columns[rows.places[field.columns.start]];
            (column.definition(*cursor), column.repetition(*cursor))
        };
        if field.defined > 0 && levels(self).0 < field.defined {
            return self.pass(field, b"null", out);
        }
        match &field.shape {
            Shape::Added(value) => match value.in_row(self.row_number()) {
                Some((kind, value)) => kind.push_json(value, out),
                None => out.extend(b"null"),
            },
            Shape::Value(kind) => {
                self.push_value(field, out, |value, out| kind.push_json(value, out))?
            }
            Shape::Struct(members) => {
                out.push(b'{');
                for (index, member) in members.iter().enumerate() {
                    out.extend((index > 0).then_some(b','));
                    push_json_string(member.name.as_bytes(), out);
                    out.push(b':');
                    self.walk(member, out)?;
                }
                out.push(b'}');
            }
            Shape::List { item, filled, repetition, is_map } => {
                let brackets = if *is_map { b"{}" } else { b"[]" };
                if levels(self).0 < *filled {
                    return self.pass(field, brackets, out);
                }
                let mut before = brackets[0];
                while before == brackets[0] || levels(self).1 == *repetition {
                    out.push(std::mem::replace(&mut before, b','));
                    if *is_map { self.walk_pair(item, out) } else { self.walk(item, out) }?;
                }
                out.push(brackets[1]);
            }
        }
        Ok(())
    }

    /// Writes an item of a map, whose key JSON needs as a string.
    fn walk_pair(&mut self, pair: &Field, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        self.walk(&pair.members()[0], out)?;
        if out[start] != b'"' {
            push_json_string(&out.split_off(start), out);
        }
        out.push(b':');
        self.walk(&pair.members()[1], out)
    }

    /// Writes `text` for a `field` that holds no value, and so has one slot in each of its columns.
    fn pass(&mut self, field: &Field, text: &[u8], out: &mut Vec<u8>) -> Result<()> {
        for index in field.columns.clone() {
            let (column, cursor) = &mut self.columns[self.places[index]];
            column.step(cursor);
        }
        out.extend_from_slice(text);
        self.make_room(out.len())
    }

    /// Has `push` write the value at the cursor of `field`, and moves past it.
    #[inline]
    fn push_value(
        &mut self,
        field: &Field,
        out: &mut Vec<u8>,
        push: impl FnOnce(Stored, &mut Vec<u8>),
    ) -> Result<()> {
        let place = self.places[field.columns.start];
        let (column, cursor) = &self.columns[place];
        self.make_room(out.len() + column.value(*cursor)?.bytes())?;
        let (column, cursor) = &mut self.columns[place];
        push(column.value(*cursor)?, out);
        column.step(cursor);
        Ok(())
    }

    /// The number of the current row in its file.
    fn row_number(&self) -> u64 {
        self.group.due.rows.start + self.begun - 1
    }

    #[inline]
    fn make_room(&mut self, bytes: usize) -> Result<()> {
        self.group.make_room(self.begun - 1, bytes, self.room)
    }
}
