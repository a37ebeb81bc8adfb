//! Decodes the escapes in a record's fields, and writes the escapes of a stored key.

use memchr::{memchr, memchr2};
use serde::{Deserialize, Serialize};

use crate::vectors::{Kernel, Vectors, each_word};

/// Text is searched for bytes to escape in stretches of this length.
const STRETCH_BYTES: usize = 32;

/// A field as it stands in its record.
#[derive(Clone, Copy, Debug)]
pub(super) enum Field<'a> {
    /// Every byte stands for itself.
    Plain(&'a [u8]),
    /// The inside of a quoted CSV cell, in which quotes are doubled.
    Quoted(&'a [u8]),
    /// A cell under `--quoting backslash`, without its enclosing quotes. In a quoted cell, quotes may also be doubled.
    Backslashed { text: &'a [u8], separator: u8, is_quoted: bool },
    /// A CSV cell as `count` prints it.
    Printed(&'a [u8]),
    /// The inside of a valid JSON string.
    JsonString(&'a [u8]),
}

/// A stretch of a decoded field. No character is ever cut between two pieces.
#[derive(Clone, Copy, Debug)]
pub(super) enum Piece<'a> {
    Bytes(&'a [u8]),
    Char(char),
    /// Half of a UTF-16 pair, which JSON can write and UTF-8 cannot.
    Surrogate(u16),
}

impl Piece<'_> {
    /// The length of what [`Self::write`] writes.
    #[inline(always)]
    pub fn bytes(self) -> usize {
        let mut length = 0;
        self.write(|text| length = text.len());
        length
    }

    /// Hands `write` the piece's text. A surrogate stays an escape.
    #[inline(always)]
    pub fn write(self, write: impl FnOnce(&[u8])) {
        match self {
            Self::Bytes(bytes) => write(bytes),
            Self::Char(character) => write(character.encode_utf8(&mut [0; 4]).as_bytes()),
            Self::Surrogate(unit) => write(&unicode_escape(unit)),
        }
    }
}

impl<'a> Field<'a> {
    /// An unquoted cell without the white space around it.
    pub fn trimmed(mut self) -> Self {
        if let Self::Plain(text) | Self::Backslashed { text, .. } = &mut self {
            *text = text.trim_ascii();
        }
        self
    }

    /// The field's bytes, escapes and all.
    pub fn written(self) -> &'a [u8] {
        let (Self::Plain(text)
        | Self::Quoted(text)
        | Self::Backslashed { text, .. }
        | Self::Printed(text)
        | Self::JsonString(text)) = self;
        text
    }

    /// The field's decoded text.
    pub fn pieces(self) -> impl Iterator<Item = Piece<'a>> {
        self.pieces_and_lengths().map(|(piece, _)| piece)
    }

    /// Each piece of the decoded text, and how many of the written bytes it stands for.
    #[inline]
    pub fn pieces_and_lengths(self) -> impl Iterator<Item = (Piece<'a>, usize)> {
        let mut rest = self.written();
        std::iter::from_fn(move || {
            let (piece, length) = match (self, self.next_escape(rest)) {
                (_, None) if rest.is_empty() => return None,
                (_, None) => (Piece::Bytes(rest), rest.len()),
                (Self::Printed(_), Some(0)) => decode_printed(rest),
                (Self::JsonString(_), Some(0)) => decode_json(rest)?,
                (Self::Backslashed { separator, .. }, Some(0)) if rest[0] == b'\\' => {
                    match backslash_escape_bytes(&rest[1..], &[separator]) {
                        0 => (Piece::Char('\\'), 1),
                        length => (Piece::Bytes(&rest[1..][..length]), 1 + length),
                    }
                }
                (_, Some(0)) => (Piece::Char('"'), 2),
                (_, Some(at)) => (Piece::Bytes(&rest[..at]), at),
            };
            rest = rest.get(length..)?;
            Some((piece, length))
        })
    }

    /// Whether its text differs from what is written.
    #[inline]
    pub fn has_escapes(self) -> bool {
        self.next_escape(self.written()).is_some()
    }

    /// The decoded text of a CSV cell, byte by byte.
    pub fn bytes(self) -> impl Iterator<Item = u8> {
        self.pieces().flat_map(|piece| {
            let (bytes, escaped) = match piece {
                Piece::Bytes(bytes) => (bytes, None),
                Piece::Char(character) => (&[][..], u8::try_from(character).ok()),
                Piece::Surrogate(_) => (&[][..], None),
            };
            bytes.iter().copied().chain(escaped)
        })
    }

    /// Appends the decoded text to `out`.
    pub fn push_decoded(self, out: &mut Vec<u8>) {
        self.pieces().for_each(|piece| piece.write(|bytes| out.extend_from_slice(bytes)));
    }

    fn next_escape(self, text: &[u8]) -> Option<usize> {
        match self {
            Self::Plain(_) => None,
            Self::Quoted(_) => memchr(b'"', text),
            Self::Backslashed { is_quoted: true, .. } => memchr2(b'"', b'\\', text),
            Self::Backslashed { .. } | Self::Printed(_) | Self::JsonString(_) => {
                memchr(b'\\', text)
            }
        }
    }
}

/// How many bytes of `text` are escaped by a backslash just before `text`. With 0 the backslash is text, as in `\N`.
pub(super) fn backslash_escape_bytes(text: &[u8], separators: &[u8]) -> usize {
    match text {
        [b'\r', b'\n', ..] => 2,
        [byte, ..] => usize::from(b"\"\\\r\n".contains(byte) || separators.contains(byte)),
        [] => 0,
    }
}

/// Decodes the escape that starts `text`, and returns its length too. A backslash that starts no escape is text.
#[inline]
pub(super) fn decode_printed(text: &[u8]) -> (Piece<'static>, usize) {
    match text.get(1) {
        Some(b't') => (Piece::Char('\t'), 2),
        Some(b'n') => (Piece::Char('\n'), 2),
        Some(b'r') => (Piece::Char('\r'), 2),
        Some(b'\\') => (Piece::Char('\\'), 2),
        _ => (Piece::Char('\\'), 1),
    }
}

/// The JSON escape that starts `text`, and its length.
#[inline(always)]
pub(super) fn decode_json(text: &[u8]) -> Option<(Piece<'static>, usize)> {
    /// What each letter after a backslash stands for. A table needs no branch on the letter.
    static MEANINGS: [u8; 128] = {
        let (mut table, mut byte) = ([0; 128], 0);
        while byte < 128 {
            table[byte as usize] = match byte {
                b'b' => b'\x08',
                b'f' => b'\x0c',
                b'n' => b'\n',
                b'r' => b'\r',
                b't' => b'\t',
                itself => itself,
            };
            byte += 1;
        }
        table
    };
    match *text.get(1)? {
        b'u' => decode_utf16(text),
        letter => Some((Piece::Char(char::from(MEANINGS[usize::from(letter % 128)] % 128)), 2)),
    }
}

#[inline(never)]
fn decode_utf16(text: &[u8]) -> Option<(Piece<'static>, usize)> {
    let first = utf16_unit(text)?;
    let units = std::iter::once(first).chain(utf16_unit(&text[6..]));
    Some(match char::decode_utf16(units).next()? {
        Ok(character) => (Piece::Char(character), 6 * character.len_utf16()),
        Err(_) => (Piece::Surrogate(first), 6),
    })
}

/// The value of the `\uXXXX` that starts `text`.
fn utf16_unit(text: &[u8]) -> Option<u16> {
    let digits = text.strip_prefix(b"\\u")?.get(..4)?;
    digits
        .iter()
        .try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}

/// Whether the inside of a valid JSON string is surely written as [`Escape::Json`] would write it.
pub(super) fn is_canonical_json(mut text: &[u8]) -> bool {
    while let Some(at) = memchr(b'\\', text) {
        match &text[at + 1..] {
            [] | [b'u' | b'/', ..] => return false,
            [_, rest @ ..] => text = rest,
        }
    }
    true
}

/// `unit` as JSON's `\uXXXX`.
pub(super) fn unicode_escape(unit: u16) -> [u8; 6] {
    let digit = |shift: u16| b"0123456789abcdef"[usize::from(unit >> shift & 0xf)];
    [b'\\', b'u', digit(12), digit(8), digit(4), digit(0)]
}

/// How a field's text is stored in a key. Each way has one spelling for each text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Escape {
    /// Without escapes.
    #[default]
    None,
    /// With the record terminator, which no field can hold, after each TAB.
    Tab { terminator: u8 },
    /// With `\t`, `\n`, `\r` and `\\`.
    Csv,
    /// As a JSON string with the fewest and shortest escapes.
    Json,
}

/// How a format's keys are written, as far as a seen store must know. Stores keep these names, so they must not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Spelling {
    /// For lines, their fields and regex matches.
    Text,
    /// For CSV and Parquet.
    Csv,
    Json,
}

impl Escape {
    pub fn spelling(self) -> Spelling {
        match self {
            Self::None | Self::Tab { .. } => Spelling::Text,
            Self::Csv => Spelling::Csv,
            Self::Json => Spelling::Json,
        }
    }

    /// Whether any byte of `text` must be escaped.
    #[inline]
    pub fn applies_to(self, text: &[u8]) -> bool {
        // Unlike `Iterator::any`, a loop with no early exit is vectorised.
        fn any(text: &[u8], is_special: impl Fn(u8) -> bool) -> bool {
            let any_in = |stretch: &[u8]| {
                stretch.iter().fold(false, |found, &byte| found | is_special(byte))
            };
            text.chunks(8 * STRETCH_BYTES).any(any_in)
        }
        match self {
            Self::None => false,
            Self::Tab { .. } => text.contains(&b'\t'),
            Self::Csv => any(text, |byte| matches!(byte, b'\t' | b'\n' | b'\r' | b'\\')),
            Self::Json => any(text, |byte| matches!(byte, ..b' ' | b'"' | b'\\')),
        }
    }

    /// Hands `write` the escaped form of `text`, in as few pieces as possible.
    pub fn write(self, text: &[u8], mut write: impl FnMut(&[u8])) {
        if self == Self::Csv && text.len() > STRETCH_BYTES {
            return LongCell { text, write }.run_fastest();
        }
        let mut written = 0;
        let mut escape_in = |start: usize, stretch: &[u8]| {
            for (at, &byte) in (start..).zip(stretch).filter(|(_, byte)| self.applies_to(&[**byte]))
            {
                write(&text[written..at]);
                self.spell(byte, &mut write);
                written = at + 1;
            }
        };
        let (stretches, rest) = text.as_chunks::<STRETCH_BYTES>();
        for (number, stretch) in stretches.iter().enumerate() {
            if self.applies_to(stretch) {
                escape_in(number * STRETCH_BYTES, stretch);
            }
        }
        if self.applies_to(rest) {
            escape_in(text.len() - rest.len(), rest);
        }
        write(&text[written..]);
    }

    /// Hands `write` the escaped form of `byte`.
    fn spell(self, byte: u8, write: impl FnOnce(&[u8])) {
        match (self, byte) {
            (Self::Tab { terminator }, b'\t') => write(&[b'\t', terminator]),
            (Self::Csv | Self::Json, b'\t') => write(b"\\t"),
            (Self::Csv | Self::Json, b'\n') => write(b"\\n"),
            (Self::Csv | Self::Json, b'\r') => write(b"\\r"),
            (Self::Csv | Self::Json, b'\\') => write(b"\\\\"),
            (Self::Json, b'"') => write(b"\\\""),
            (Self::Json, b'\x08') => write(b"\\b"),
            (Self::Json, b'\x0c') => write(b"\\f"),
            (Self::Json, ..b' ') => write(&unicode_escape(byte.into())),
            _ => write(&[byte]),
        }
    }
}

/// [`Escape::write`] for a cell of CSV or Parquet, which may be a whole document.
struct LongCell<'a, W> {
    text: &'a [u8],
    write: W,
}

impl<W: FnMut(&[u8])> Kernel for LongCell<'_, W> {
    type Output = ();

    #[inline(always)]
    fn run(mut self, vectors: impl Vectors) {
        let mut written = 0;
        each_word(
            self.text,
            b' ',
            #[inline(always)]
            |start, word| {
                let mut specials = vectors.any_of(word, *b"\t\n\r\\");
                while specials != 0 {
                    let at = start + specials.trailing_zeros() as usize;
                    (self.write)(&self.text[written..at]);
                    Escape::Csv.spell(self.text[at], &mut self.write);
                    (written, specials) = (at + 1, specials & (specials - 1));
                }
                true
            },
        );
        (self.write)(&self.text[written..]);
    }
}

/// Appends any bytes as a JSON string. JSON has no way to write bytes that are not UTF-8, so each becomes the escape of a lone surrogate, as in Python.
pub fn push_json_text(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for chunk in text.utf8_chunks() {
        Escape::Json.write(chunk.valid().as_bytes(), |piece| out.extend_from_slice(piece));
        out.extend(
            chunk.invalid().iter().flat_map(|&byte| unicode_escape(0xdc00 + u16::from(byte))),
        );
    }
    out.push(b'"');
}

/// Appends `text` as a JSON string.
pub fn push_json_string(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    Escape::Json.write(text, |piece| out.extend_from_slice(piece));
    out.push(b'"');
}
