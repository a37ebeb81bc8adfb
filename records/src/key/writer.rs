//! Builds a key from its fields: decoded, folded, escaped and joined.

use super::escape::{Escape, Field, Piece, is_canonical_json, unicode_escape};
use super::fold::{Fold, caseless_nfkc, fold_case, nfkc, trim_end, trim_start};
use super::json::{self, MemberSorter};
use super::{Key, Lack};

/// The most memory that a writer keeps when it is told to shrink.
const KEPT_BYTES: usize = 64 << 10;

/// Builds one key after another in the same buffer.
#[derive(Debug)]
pub(super) struct KeyWriter {
    fold: Fold,
    escape: Escape,
    /// There is one under `--by-value`.
    sorter: Option<MemberSorter>,
    /// Whether a value so far was nested too deep for it.
    is_too_deep: bool,
    buffer: Buffer,
    /// Whether any field so far was not empty.
    has_content: bool,
    /// Where the current field's last character other than white space ends, while trimming.
    content_end: Option<usize>,
}

impl KeyWriter {
    pub fn new(fold: Fold, escape: Escape, max_key_bytes: usize) -> Self {
        let buffer = Buffer { bytes: Vec::new(), length: 0, limit: max_key_bytes };
        let (sorter, is_too_deep, has_content, content_end) = Default::default();
        Self { fold, escape, sorter, is_too_deep, buffer, has_content, content_end }
    }

    /// The same, writing JSON objects and arrays in one spelling if `by_value`.
    pub fn by_value(self, by_value: bool) -> Self {
        Self { sorter: by_value.then(MemberSorter::default), ..self }
    }

    pub fn is_by_value(&self) -> bool {
        self.sorter.is_some()
    }

    pub fn fold(&self) -> Fold {
        self.fold
    }

    /// The key made of `parts`, of which `None` is one that the record lacks.
    ///
    /// A key of one part that needs no change is borrowed, not copied.
    pub fn key<'a>(&'a mut self, parts: impl IntoIterator<Item = Option<KeyPart<'a>>>) -> Key<'a> {
        let mut parts = parts.into_iter().peekable();
        let Some(Some(first)) = parts.next() else { return Key::Missing(Lack::Absent) };
        if parts.peek().is_none()
            && let Some(key) = self.unchanged(first)
        {
            return match key.len() {
                0 => Key::Missing(Lack::Empty),
                length if length > self.buffer.limit => Key::TooLong,
                _ => Key::Found(key),
            };
        }

        self.buffer.truncate(0);
        (self.has_content, self.is_too_deep) = (false, false);
        self.write_part(first);
        for part in parts {
            let Some(part) = part else { return Key::Missing(Lack::Absent) };
            self.buffer.push(b"\t");
            self.write_part(part);
        }
        match (self.has_content, self.buffer.has_overflowed()) {
            _ if self.is_too_deep => Key::Missing(Lack::Malformed),
            (false, _) => Key::Missing(Lack::Empty),
            (true, true) => Key::TooLong,
            (true, false) => Key::Found(&self.buffer.bytes),
        }
    }

    pub fn shrink(&mut self) {
        if self.buffer.bytes.capacity() > KEPT_BYTES {
            self.buffer.bytes = Vec::new();
        }
    }

    /// The stored form of `part`, if it is cheap to see that the record already holds it.
    fn unchanged<'a>(&self, part: KeyPart<'a>) -> Option<&'a [u8]> {
        if self.fold.changes_letters() {
            return None;
        }
        match part {
            KeyPart::Text(Field::Plain(text)) if self.escape != Escape::Json => {
                Some(self.fold.trimmed(text)).filter(|text| !self.escape.applies_to(text))
            }
            KeyPart::Text(_) | KeyPart::Null => None,
            KeyPart::Json(_) if self.escape != Escape::Json => None,
            KeyPart::Json(value) => match json::inside_string(value) {
                Some(text) if text.is_empty() || self.fold.trim || !is_canonical_json(text) => None,
                None if self.is_by_value() => None,
                _ => Some(value),
            },
        }
    }

    fn write_part(&mut self, part: KeyPart) {
        match part {
            KeyPart::Text(field) => self.write_field(field, self.fold.trim),
            KeyPart::Json(value) => match json::inside_string(value) {
                Some(text) => self.write_field(Field::JsonString(text), self.fold.trim),
                None if self.escape == Escape::Json => self.write_json_text(value),
                None => self.write_field(Field::Plain(value), false),
            },
            // No text is written so in a CSV key, where a backslash is doubled.
            KeyPart::Null => self.buffer.push(b"\\N"),
        }
    }

    /// Writes a JSON value that is no string. Folding reaches only the strings within it, so that
    /// it cannot turn one structure into another.
    fn write_json_text(&mut self, value: &[u8]) {
        self.has_content = true;
        if !self.fold.changes_letters() && !self.is_by_value() {
            return self.buffer.push(value);
        }
        let start = self.buffer.length;
        for (syntax, string) in json::split_at_strings(value) {
            match self.is_by_value() {
                true => {
                    syntax.split(u8::is_ascii_whitespace).for_each(|word| self.buffer.push(word))
                }
                false => self.buffer.push(syntax),
            }
            if let Some(text) = string {
                self.write_field(Field::JsonString(text), false);
            }
        }
        if let Some(sorter) = self.sorter.as_mut().filter(|_| !self.buffer.has_overflowed()) {
            self.is_too_deep |= !sorter.sort(&mut self.buffer.bytes[start..]);
        }
    }

    fn write_field(&mut self, field: Field, trim: bool) {
        let quote: &[u8] = if self.escape == Escape::Json { b"\"" } else { b"" };
        self.buffer.push(quote);
        let start = self.buffer.length;
        self.content_end = trim.then_some(start);
        if self.fold.normalize && !field.pieces().all(is_ascii) {
            self.write_normalized(field, start);
        } else {
            field.pieces().for_each(|piece| self.write_cased(piece, start));
        }
        if let Some(end) = self.content_end {
            self.buffer.truncate(end);
        }
        self.has_content |= self.buffer.length > start;
        self.buffer.push(quote);
    }

    /// Normalises each run of characters, and copies what lies between the runs.
    fn write_normalized(&mut self, field: Field, start: usize) {
        let mut pieces = field.pieces().flat_map(characters);
        loop {
            let mut after_run = None;
            let run = std::iter::from_fn(|| match pieces.next()? {
                Piece::Char(character) => Some(character),
                other => {
                    after_run = Some(other);
                    None
                }
            });
            if self.fold.ignore_case {
                self.write_run(caseless_nfkc(run.fuse()), start);
            } else {
                self.write_run(nfkc(run.fuse()), start);
            }
            let Some(piece) = after_run else { return };
            self.write(piece, start);
        }
    }

    fn write_run(&mut self, run: impl Iterator<Item = char>, start: usize) {
        for character in run {
            self.write(Piece::Char(character), start);
            if self.content_end.unwrap_or(self.buffer.length) > self.buffer.limit {
                return;
            }
        }
    }

    /// Writes `piece`, with its case folded if that is asked for.
    fn write_cased(&mut self, piece: Piece, start: usize) {
        if !self.fold.ignore_case {
            self.write(piece, start);
        } else if is_ascii(piece) {
            // Escapes have no capitals, so they come through this unharmed.
            let written = self.buffer.bytes.len();
            self.write(piece, start);
            self.buffer.bytes[written..].make_ascii_lowercase();
        } else {
            characters(piece).for_each(|piece| match piece {
                Piece::Char(character) => self.write(Piece::Char(fold_case(character)), start),
                other => self.write(other, start),
            });
        }
    }

    /// Adds `piece` to the field that begins at `start`.
    fn write(&mut self, piece: Piece, start: usize) {
        let mut encoded = [0; 4];
        let mut text = match piece {
            Piece::Bytes(bytes) => bytes,
            Piece::Char(character) => character.encode_utf8(&mut encoded).as_bytes(),
            Piece::Surrogate(unit) => {
                self.buffer.push(&unicode_escape(unit));
                self.content_end = self.content_end.and(Some(self.buffer.length));
                return;
            }
        };
        if self.content_end.is_some() {
            if self.buffer.length == start {
                text = trim_start(text);
            }
            let (content, spaces) = text.split_at(trim_end(text).len());
            if !content.is_empty() {
                self.write_escaped(content);
                self.content_end = Some(self.buffer.length);
            }
            text = spaces;
        }
        self.write_escaped(text);
    }

    fn write_escaped(&mut self, text: &[u8]) {
        self.escape.write(text, |piece| self.buffer.push(piece));
    }
}

/// One of the parts that a key joins with TABs.
#[derive(Clone, Copy, Debug)]
pub(super) enum KeyPart<'a> {
    Text(Field<'a>),
    /// A whole, valid JSON value.
    Json(&'a [u8]),
    /// A null within a whole row of Parquet.
    Null,
}

impl<'a> KeyPart<'a> {
    /// Text in which every byte stands for itself.
    pub fn plain(text: &'a [u8]) -> Self {
        Self::Text(Field::Plain(text))
    }
}

fn is_ascii(piece: Piece) -> bool {
    match piece {
        Piece::Bytes(bytes) => bytes.is_ascii(),
        Piece::Char(character) => character.is_ascii(),
        Piece::Surrogate(_) => false,
    }
}

/// `piece` a character at a time, so that only invalid UTF-8 is left as bytes.
fn characters(piece: Piece<'_>) -> impl Iterator<Item = Piece<'_>> {
    let (bytes, single) = match piece {
        Piece::Bytes(bytes) => (bytes, None),
        single => (&[][..], Some(single)),
    };
    let decoded = bytes.utf8_chunks().flat_map(|chunk| {
        let invalid = Some(chunk.invalid()).filter(|bytes| !bytes.is_empty());
        chunk.valid().chars().map(Piece::Char).chain(invalid.map(Piece::Bytes))
    });
    decoded.chain(single)
}

/// Bytes that are stored up to a limit, and only counted beyond it.
#[derive(Debug)]
struct Buffer {
    /// All that was pushed, unless `length` is over `limit`.
    bytes: Vec<u8>,
    length: usize,
    limit: usize,
}

impl Buffer {
    fn push(&mut self, bytes: &[u8]) {
        self.length += bytes.len();
        if self.has_overflowed() {
            return;
        }
        if self.length > self.bytes.capacity() {
            let capacity = (2 * self.bytes.capacity()).clamp(self.length, self.limit);
            self.bytes.reserve_exact(capacity - self.bytes.len());
        }
        self.bytes.extend_from_slice(bytes);
    }

    /// Goes back to an earlier `length`, which undoes an overflow that came after it.
    fn truncate(&mut self, length: usize) {
        self.length = length;
        self.bytes.truncate(length);
    }

    fn has_overflowed(&self) -> bool {
        self.length > self.limit
    }
}
