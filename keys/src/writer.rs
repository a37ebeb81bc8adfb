//! Builds a key from its fields: decoded, folded, escaped and joined.

use super::decimal::{Decimal, is_surely_canonical};
use super::escape::{Escape, Field, Piece, is_canonical_json, unicode_escape};
use super::fold::{Fold, caseless_nfkc, fold_case, nfkc, trim_end, trim_start};
use super::json::{self, MemberSorter, SortFailure};
use super::key_buffer::KeyBuffer;
use super::key_part::KeyPart;
use super::list_readings::{ListMatching, Readings, Respelled};
use super::partition::Partition;
use super::{Key, Lack};

/// The most memory that a writer keeps when it is told to shrink.
const KEPT_BYTES: usize = 64 << 10;

/// Builds one key after another in the same buffer.
#[derive(Default)]
pub(super) struct KeyWriter {
    pub fold: Fold,
    escape: Escape,
    json: JsonRule,
    /// How many of a key's parts are its scope.
    pub scope_fields: usize,
    pub sorter: MemberSorter,
    /// Why the members of a value in the current key could not be sorted.
    sort_failure: Option<SortFailure>,
    /// Set if the keys come from a list.
    pub list: Option<ListMatching>,
    pub readings: Readings,
    buffer: KeyBuffer,
    /// Whether any field so far was not empty.
    has_content: bool,
    /// Where the current field's last character other than white space ends, while trimming.
    content_end: Option<usize>,
}

/// Which differences between JSON values are overlooked. Strings are always decoded.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct JsonRule {
    /// The white space, escapes and order of members in an array or object.
    pub layout: bool,
    /// The spelling of the numbers in an array or object, and of a number that is a whole field.
    pub inner_numbers: bool,
    pub lone_numbers: bool,
}

impl KeyWriter {
    pub fn new(fold: Fold, escape: Escape, json: JsonRule, max_key_bytes: usize) -> Self {
        Self { fold, escape, json, buffer: KeyBuffer::new(max_key_bytes), ..Self::default() }
    }

    /// The key made of `parts`. A part is `None` if the record lacks that part.
    ///
    /// A key of one part that needs no change is borrowed, not copied.
    pub fn key<'a>(&'a mut self, parts: impl IntoIterator<Item = Option<KeyPart<'a>>>) -> Key<'a> {
        let mut parts = parts.into_iter().peekable();
        let Some(Some(first)) = parts.next() else { return Key::Missing(Lack::Absent) };
        if self.scope_fields > 0 {
            return self.scoped_key([Some(first)].into_iter().chain(parts));
        }
        if parts.peek().is_none()
            && self.other_spellings(first).is_empty()
            && let Some(key) = self.unchanged(first)
        {
            return match key.len() {
                0 => Key::Missing(Lack::Empty),
                length if length > self.buffer.limit => Key::TooLong,
                _ => Key::Found(key),
            };
        }

        self.buffer.truncate(0);
        (self.has_content, self.sort_failure) = (false, None);
        let mut has_value = first.is_value();
        self.write_reading(first);
        for part in parts {
            let Some(part) = part else { return Key::Missing(Lack::Absent) };
            has_value |= part.is_value();
            self.buffer.push(b"\t");
            self.write_reading(part);
        }
        self.finish(has_value)
    }

    /// The key of `parts` that start with a scope. Only the parts after the scope decide whether there is a key.
    #[inline(never)]
    fn scoped_key<'p>(&mut self, mut parts: impl Iterator<Item = Option<KeyPart<'p>>>) -> Key<'_> {
        self.buffer.truncate(0);
        self.sort_failure = None;
        for _ in 0..self.scope_fields {
            let Some(part) = parts.next().flatten() else { return Key::Missing(Lack::Absent) };
            self.write_reading(part);
            self.buffer.push(b"\t");
        }
        let (scope_bytes, mut has_value) = (self.buffer.length, false);
        self.has_content = false;
        for (index, part) in parts.enumerate() {
            let Some(part) = part else {
                (self.has_content, has_value) = (false, false);
                break;
            };
            has_value |= part.is_value();
            self.buffer.push(if index > 0 { b"\t" } else { b"" });
            self.write_reading(part);
        }
        match (self.finish(has_value), self.buffer.key()) {
            (Key::Missing(Lack::Malformed), _) => Key::Missing(Lack::Malformed),
            (Key::Missing(lack), Key::Found(key)) => Key::OnlyScope(lack, &key[..scope_bytes]),
            (Key::Missing(_), too_long) => too_long,
            (key, _) => key,
        }
    }

    /// The key that is one JSON object. `write_pieces` gives its text, in pieces that cut no
    /// string or number, and returns false if there is no key.
    pub fn key_of_object(
        &mut self,
        write_pieces: impl FnOnce(&mut dyn FnMut(&[u8])) -> bool,
    ) -> Key<'_> {
        self.buffer.truncate(0);
        self.sort_failure = None;
        self.write_json_as_text(|writer| {
            let respells_numbers = writer.json.inner_numbers;
            let has_key = write_pieces(&mut |piece| {
                writer.write_json_piece(piece, respells_numbers);
            });
            writer.sort_members(0);
            writer.has_content = has_key;
        });
        self.finish(false)
    }

    /// The key that has been written. A key without content is missing: empty if it `has_value`, and otherwise absent.
    fn finish(&self, has_value: bool) -> Key<'_> {
        match self.sort_failure {
            Some(SortFailure::TooDeep) => Key::Missing(Lack::Malformed),
            Some(SortFailure::NoRoom(bytes)) => Key::NoRoom(bytes),
            None if !self.has_content => {
                Key::Missing(if has_value { Lack::Empty } else { Lack::Absent })
            }
            None => self.buffer.key(),
        }
    }

    /// The key of a `record` that is compared like a line. A final `terminator` sets the key apart from all other keys.
    pub fn key_of_bytes(
        &mut self,
        record: &[u8],
        partitions: &[Partition],
        terminator: u8,
    ) -> Key<'_> {
        self.buffer.truncate(0);
        let escape = std::mem::replace(&mut self.escape, Escape::None);
        self.write_field(Field::Plain(record), self.fold.trim);
        self.escape = escape;
        for partition in partitions {
            [b"\t", &partition.json_value[..]].into_iter().for_each(|it| self.buffer.push(it));
        }
        self.buffer.push(&[terminator]);
        self.buffer.key()
    }

    /// Whether the key of the single field `text` is surely that text.
    #[inline(always)]
    pub fn leaves_unchanged(&self, text: &[u8]) -> bool {
        // The cells of Parquet have the escapes of CSV, unless they are to meet keys of another format.
        let copies_text = self.escape == Escape::Csv && self.fold == Fold::default();
        copies_text
            && self.list.is_none()
            && (1..=self.buffer.limit).contains(&text.len())
            && !has_control_or_backslash(text)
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
            KeyPart::Text(_) | KeyPart::Null | KeyPart::NotANumber => None,
            KeyPart::Json(_) if self.escape != Escape::Json => None,
            KeyPart::Json(value) => match json::inside_string(value) {
                Some(text) if text.is_empty() || self.fold.trim || !is_canonical_json(text) => None,
                None if self.json.layout && !is_surely_canonical(value) => None,
                _ => Some(value),
            },
        }
    }

    #[inline(always)]
    fn other_spellings(&self, part: KeyPart) -> Vec<Respelled> {
        self.list.map_or_else(Vec::new, |list| list.other_spellings(part, self.escape))
    }

    /// Writes `part` in the spelling that the current reading gives it.
    #[inline]
    fn write_reading(&mut self, part: KeyPart) {
        if self.list.is_none() {
            return self.write_part(part);
        }
        let others = self.other_spellings(part);
        match self.readings.choose(1 + others.len()).checked_sub(1).map(|other| &others[other]) {
            None => self.write_part(part),
            Some(Respelled::Text(text)) => self.write_part(KeyPart::plain(text)),
            Some(Respelled::Json(value)) => self.write_part(KeyPart::Json(value)),
        }
    }

    fn write_part(&mut self, part: KeyPart) {
        match part {
            KeyPart::Text(field) => self.write_field(field, self.fold.trim),
            KeyPart::Json(value) => match (json::inside_string(value), self.escape) {
                (Some(text), _) => self.write_field(Field::JsonString(text), self.fold.trim),
                (None, Escape::Json) => self.write_json(value),
                (None, _) if self.respells_numbers_of(value) => {
                    self.write_json_as_text(|writer| writer.write_json(value))
                }
                (None, _) => self.write_field(Field::Plain(value), false),
            },
            KeyPart::Null if self.escape == Escape::Json => self.buffer.push(b"null"),
            // No text is written so in a CSV key, where a backslash is doubled.
            KeyPart::Null => self.buffer.push(b"\\N"),
            KeyPart::NotANumber => self.buffer.push(b"NaN"),
        }
    }

    fn respells_numbers_of(&self, value: &[u8]) -> bool {
        if json::is_container(value) { self.json.inner_numbers } else { self.json.lone_numbers }
    }

    /// Writes a JSON value that is not a string. Only the strings within the value are folded, so that folding cannot
    /// turn one structure into another.
    fn write_json(&mut self, value: &[u8]) {
        self.has_content = true;
        let start = self.buffer.length;
        if self.write_json_piece(value, self.respells_numbers_of(value)) {
            self.sort_members(start);
        }
    }

    /// Writes a piece of JSON that cuts no string or number. Returns whether the piece may have members to sort.
    #[inline]
    fn write_json_piece(&mut self, value: &[u8], respells_numbers: bool) -> bool {
        if !self.fold.changes_letters() && !self.json.layout {
            self.buffer.push(value);
            return false;
        }
        let mut has_object = false;
        for (syntax, string) in json::split_at_strings(value) {
            has_object |= syntax.contains(&b'{');
            match self.json.layout {
                true => self.write_syntax(syntax, respells_numbers),
                false => self.buffer.push(syntax),
            }
            match string {
                Some(text) if !self.fold.changes_letters() && is_canonical_json(text) => {
                    [b"\"", text, b"\""].into_iter().for_each(|piece| self.buffer.push(piece))
                }
                Some(text) => self.write_field(Field::JsonString(text), false),
                None => {}
            }
        }
        has_object
    }

    /// Sorts the objects of the value that has been written from `start` on, unless their order counts.
    fn sort_members(&mut self, start: usize) {
        if self.json.layout && !self.buffer.has_overflowed() {
            let sorted = self.sorter.sort(&mut self.buffer.bytes[start..]);
            self.sort_failure = self.sort_failure.or(sorted.err());
        }
    }

    /// Writes the JSON between two strings, without its white space.
    fn write_syntax(&mut self, syntax: &[u8], respells_numbers: bool) {
        for token in json::syntax_tokens(syntax) {
            let is_due = respells_numbers
                && matches!(token, [b'-' | b'0'..=b'9', ..])
                && !is_surely_canonical(token);
            match is_due.then(|| Decimal::parse(token)).flatten() {
                Some(number) => self.buffer.push_number(number),
                None => self.buffer.push(token),
            }
        }
    }

    /// Has `write_json` write a value, and then gives the value the escapes of the key's format, if that is not JSON.
    fn write_json_as_text(&mut self, write_json: impl FnOnce(&mut Self)) {
        let (start, escape) =
            (self.buffer.length, std::mem::replace(&mut self.escape, Escape::Json));
        write_json(self);
        self.escape = escape;
        if escape != Escape::Json
            && !self.buffer.has_overflowed()
            && escape.applies_to(&self.buffer.bytes[start..])
        {
            let text = self.buffer.bytes[start..].to_vec();
            self.buffer.truncate(start);
            self.write_escaped(&text);
        }
    }

    fn write_field(&mut self, field: Field, trim: bool) {
        let quote: &[u8] = if self.escape == Escape::Json { b"\"" } else { b"" };
        self.buffer.push(quote);
        let start = self.buffer.length;
        self.content_end = trim.then_some(start);
        if self.fold.normalize && !field.pieces().all(is_ascii) {
            self.write_normalized(field, start);
        } else if let (Field::JsonString(text), Escape::Json) = (field, self.escape)
            && !trim
            && !self.fold.ignore_case
        {
            self.write_respelled(text, start);
        } else {
            field.pieces().for_each(|piece| self.write_cased(piece, start));
        }
        if let Some(end) = self.content_end {
            self.buffer.truncate(end);
        }
        self.has_content |= self.buffer.length > start;
        self.buffer.push(quote);
    }

    /// Copies the inside of a JSON string, but for the escapes that a key spells otherwise.
    fn write_respelled(&mut self, text: &[u8], start: usize) {
        let mut copied = 0;
        Field::JsonString(text).each_escape(|at, length, _| {
            if matches!(text[at + 1], b'u' | b'/') {
                self.buffer.push(&text[std::mem::replace(&mut copied, at + length)..at]);
                let escape = Field::JsonString(&text[at..at + length]);
                escape.pieces().for_each(|piece| self.write(piece, start));
            }
            true
        });
        self.buffer.push(&text[copied..]);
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
            // Escapes have no capitals, so folding the written bytes leaves the escapes unchanged.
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

/// A quick test for short text, eight bytes at a time.
#[inline(always)]
fn has_control_or_backslash(text: &[u8]) -> bool {
    let Some(last) = text.last_chunk::<8>() else {
        return text.iter().any(|&byte| byte < b' ' || byte == b'\\');
    };
    let each = |byte| u64::from_le_bytes([byte; 8]);
    let has_below = |word: u64, limit| word.wrapping_sub(each(limit)) & !word & each(0x80) != 0;
    text.as_chunks::<8>().0.iter().chain([last]).fold(false, |found, eight| {
        let word = u64::from_le_bytes(*eight);
        found | has_below(word, b' ') | has_below(word ^ each(b'\\'), 1)
    })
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
