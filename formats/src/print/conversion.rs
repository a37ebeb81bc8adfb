//! Writes records and keys in the format that the name of an output asks for.

use dupmill_common::error::{Error, Result};
use dupmill_keys::{
    CsvLayout, KeyField, KeySpec, NamedFormat, excerpt, is_blank, is_valid_json, json_members,
    leaves_cell_open, push_csv_cell, push_json_text,
};

/// What is added to a record.
#[derive(Clone, Copy)]
pub struct Added<'a> {
    pub count: Option<u64>,
    pub location: Option<&'a [u8]>,
}

/// A change to each record of an output.
#[derive(Clone, Copy)]
pub enum Conversion<'a> {
    /// The rows of this table get another separator.
    Separator(&'a CsvLayout, u8),
    /// Columnar rows, which come as JSON objects, become CSV.
    ObjectsToRows(u8),
    /// Each line becomes a cell, after those that are added.
    LinesToCells(u8),
    /// Counts and locations become members of a JSON object.
    Members,
    KeysToRows(&'a KeySpec, u8),
    KeysToObjects(&'a KeySpec),
    /// Lines stay as they are, but must be records of this format.
    CheckedLines(NamedFormat),
}

impl<'a> Conversion<'a> {
    /// What it takes to write the records of `key`, or else its `keys`, in the `format`. `table` is their layout if they are CSV.
    pub fn new(
        format: NamedFormat,
        key: &'a KeySpec,
        table: Option<&'a CsvLayout>,
        keys: bool,
        has_columns: bool,
    ) -> Option<Self> {
        Some(match (format.separator(), table) {
            (Some(separator), _) if keys => Self::KeysToRows(key, separator),
            (None, _) if keys => Self::KeysToObjects(key),
            (None, _) if has_columns => Self::Members,
            (None, _) if key.has_types() => return None,
            // A `.csv` file may have semicolons, as spreadsheets write it in many countries.
            (Some(separator), Some(table))
                if (separator == b'\t') != (table.separator == b'\t') =>
            {
                Self::Separator(table, separator)
            }
            (Some(_), _) if key.is_csv() => return None,
            (Some(separator), _) if key.is_columnar() => Self::ObjectsToRows(separator),
            (Some(separator), _) if has_columns => Self::LinesToCells(separator),
            _ => Self::CheckedLines(format),
        })
    }

    /// The byte between the cells that it writes, if it writes CSV.
    pub fn separator(self) -> Option<u8> {
        match self {
            Self::Separator(_, separator)
            | Self::ObjectsToRows(separator)
            | Self::LinesToCells(separator)
            | Self::KeysToRows(_, separator) => Some(separator),
            Self::Members | Self::KeysToObjects(_) | Self::CheckedLines(_) => None,
        }
    }

    /// Appends `record` with what is `added` to it, and without a line end.
    pub fn push(self, record: &[u8], added: Added, out: &mut Vec<u8>) -> Result<()> {
        if let Some(separator) = self.separator() {
            let count = added.count.map(|count| count.to_string());
            for cell in count.iter().map(String::as_bytes).chain(added.location) {
                push_csv_cell(cell, separator, out);
                out.push(separator);
            }
        }
        match self {
            Self::Separator(table, separator) => table
                .push_row_with(separator, record, out)
                .map_err(|problem| Error::data("the output", problem))?,
            Self::ObjectsToRows(separator) => {
                let cells = json_members(record).map(|(_, value)| match value {
                    b"null" => None,
                    [b'"', .., b'"'] => {
                        Some(gathered(|write| KeyField::of_json(value).write_plain(write)))
                    }
                    _ => Some(value.into()),
                });
                push_row(cells, separator, out);
            }
            // A line's TABs are taken for its own columns.
            Self::LinesToCells(b'\t') => push_row(
                record
                    .split(|&byte| byte == b'\t')
                    .map(|cell| Some(cell).filter(|cell| !cell.is_empty())),
                b'\t',
                out,
            ),
            Self::LinesToCells(separator) => push_csv_cell(record, separator, out),
            Self::KeysToRows(spec, separator) => {
                let cells = spec.fields(record).map(|field| {
                    (!field.is_null()).then(|| gathered(|write| field.write_plain(write)))
                });
                push_row(cells, separator, out);
            }
            Self::Members => push_with_members(record, added, out)?,
            Self::KeysToObjects(spec) => push_key_object(record, spec, added, out),
            Self::CheckedLines(format) => {
                check_line(record, format)?;
                out.extend_from_slice(record);
            }
        }
        Ok(())
    }
}

/// Appends `cells`, of which `None` is no value.
pub fn push_row(
    cells: impl Iterator<Item = Option<impl AsRef<[u8]>>>,
    separator: u8,
    out: &mut Vec<u8>,
) {
    let start = out.len();
    for (index, cell) in cells.enumerate() {
        out.extend((index > 0).then_some(separator));
        cell.inspect(|text| push_csv_cell(text.as_ref(), separator, out));
    }
    // Readers pass over a blank line.
    if out.len() == start {
        out.extend(b"\"\"");
    }
}

fn gathered(write_all: impl FnOnce(&mut dyn FnMut(&[u8]))) -> Vec<u8> {
    let mut text = Vec::new();
    write_all(&mut |piece| text.extend_from_slice(piece));
    text
}

/// Opens an object with the members that are `added`. Each is followed by a comma.
fn open_object(added: Added, out: &mut Vec<u8>) {
    out.push(b'{');
    out.extend(added.count.iter().flat_map(|count| format!(r#""count":{count},"#).into_bytes()));
    if let Some(location) = added.location {
        out.extend(br#""location":"#);
        push_json_text(location, out);
        out.push(b',');
    }
}

/// An object gets the members in front of its own. Any other record becomes the member `record` of a new object.
fn push_with_members(record: &[u8], added: Added, out: &mut Vec<u8>) -> Result<()> {
    open_object(added, out);
    match record.trim_ascii() {
        object @ [b'{', rest @ ..] if is_valid_json(object) => {
            let is_added = |name: &[u8]| {
                (name == b"count" && added.count.is_some())
                    || (name == b"location" && added.location.is_some())
            };
            if let Some((name, _)) = json_members(object).find(|(name, _)| is_added(name)) {
                let problem = format!(
                    "the record {} has a member {} already; print to standard output, where the added columns go in front",
                    excerpt(record),
                    excerpt(name),
                );
                return Err(Error::data("the output", problem));
            }
            out.pop_if(|_| rest.trim_ascii() == b"}");
            out.extend_from_slice(rest);
        }
        value => {
            out.extend(br#""record":"#);
            if is_valid_json(value) {
                out.extend_from_slice(value)
            } else {
                push_json_text(record, out)
            }
            out.push(b'}');
        }
    }
    Ok(())
}

/// The member `key` is the key's one field, or an array of several.
fn push_key_object(key: &[u8], spec: &KeySpec, added: Added, out: &mut Vec<u8>) {
    let has_several = spec.fields(key).nth(1).is_some();
    open_object(added, out);
    out.extend(br#""key":"#.iter().chain(has_several.then_some(&b'[')));
    for field in spec.fields(key) {
        match field.json() {
            Some(value) if !value.is_empty() => out.extend_from_slice(value),
            _ if field.is_null() => out.extend(b"null"),
            _ => push_json_text(&gathered(|write| field.write_plain(write)), out),
        }
        out.push(b',');
    }
    out.pop();
    out.extend(has_several.then_some(b']').into_iter().chain([b'}']));
}

/// Fails unless `line` is a whole record of the `format`.
fn check_line(line: &[u8], format: NamedFormat) -> Result<()> {
    let way_out = match format.separator() {
        Some(separator) if leaves_cell_open(line, separator) => "if the input is CSV, add --csv",
        None if !is_valid_json(line) && !is_blank(line) => "give the output another name",
        _ => return Ok(()),
    };
    let problem = format!(
        "its name says {format}, but the line {} is not a whole record of that format; {way_out}, or add --lines to write lines as they are",
        excerpt(line)
    );
    Err(Error::data("the output", problem))
}
