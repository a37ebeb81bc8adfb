//! The headers of a column's pages, which the library does not give out.
//!
//! A header is a struct in Thrift's compact form. Each field starts with a byte that has its type, and the distance
//! from the last field's number.

use std::io::{self, Read};

use dupmill_common::files::ReadAt;
use parquet::file::metadata::ColumnChunkMetaData;

/// The types of fields. A boolean's type is its value.
const TRUE: u8 = 1;
const FALSE: u8 = 2;
const I32: u8 = 5;
const I64: u8 = 6;
const BINARY: u8 = 8;
const STRUCT: u8 = 12;
/// A header holds the details of its kind of page, and those hold statistics.
const MAX_DEPTH: usize = 3;

/// The format's numbers for some kinds of page, and some encodings.
const DATA_PAGE: i64 = 0;
const INDEX_PAGE: i64 = 1;
const DATA_PAGE_V2: i64 = 3;
const PLAIN: i64 = 0;
const RLE: i64 = 3;

/// What a header says of its page.
#[derive(Clone, Copy)]
pub(super) struct PageHeader {
    pub stored_bytes: usize,
    pub decompressed_bytes: usize,
    /// The CRC-32 of the stored bytes.
    pub checksum: Option<u32>,
    /// The library passes over such pages unasked.
    pub is_index: bool,
    /// 0 unless it is a data page. In a column that is in no list, each slot is a row.
    pub slots: usize,
    /// `None` unless it is a data page whose values are plain, and whose levels are in the hybrid encoding.
    pub plain: Option<PlainLayout>,
}

/// Where a page of plain values has its definition levels.
#[derive(Clone, Copy)]
pub(super) enum PlainLayout {
    /// Any levels follow their length, and are compressed with the values.
    Joined,
    /// The page starts with this many bytes of levels, which are never compressed.
    Apart { level_bytes: usize, is_compressed: bool },
}

/// The numbers and booleans of a struct, by the numbers of their fields.
type Numbers = [Option<i64>; 9];

impl PageHeader {
    /// Reads a header, and no more. Returns `None` if it makes no sense, or has fields of other types.
    pub fn read(input: &mut impl Read) -> io::Result<Option<Self>> {
        match read_struct(input, 1) {
            Ok((own, details)) => Ok(Self::of(own, details)),
            Err(cause) if cause.kind() == io::ErrorKind::InvalidData => Ok(None),
            Err(cause) => Err(cause),
        }
    }

    fn of(own: Numbers, details: Numbers) -> Option<Self> {
        let size = |number: Option<i64>| usize::try_from(i32::try_from(number?).ok()?).ok();
        let plain = match (own[1]?, details) {
            (DATA_PAGE, [_, _, Some(PLAIN), Some(RLE), ..]) => Some(PlainLayout::Joined),
            (DATA_PAGE_V2, [_, _, _, _, Some(PLAIN), level_bytes, Some(0), is_compressed, _]) => {
                Some(PlainLayout::Apart {
                    level_bytes: size(level_bytes)?,
                    is_compressed: is_compressed != Some(0),
                })
            }
            _ => None,
        };
        Some(Self {
            decompressed_bytes: size(own[2])?,
            stored_bytes: size(own[3])?,
            checksum: own[4].map(|checksum| checksum as u32),
            is_index: own[1] == Some(INDEX_PAGE),
            slots: if let DATA_PAGE | DATA_PAGE_V2 = own[1]? { size(details[1])? } else { 0 },
            plain,
        })
    }
}

/// Cuts a `column` of `file`, which is in no list, into at most this many `parts` of whole pages and like size.
/// Returns the first row of each part after the first. Damage is left for the readers of the parts to name.
pub(super) fn first_rows_of_parts(
    file: &dyn ReadAt,
    column: &ColumnChunkMetaData,
    parts: u64,
) -> io::Result<Vec<usize>> {
    /// A longer header has unusually long statistics, and ends the search.
    const HEADER_BYTES: u64 = 16 << 10;
    let (start, bytes) = column.byte_range();
    let (mut offset, mut part_start, mut rows, mut first_rows) = (0, 0, 0, Vec::new());
    while offset < bytes {
        if offset - part_start >= bytes.div_ceil(parts)
            && rows > first_rows.last().copied().unwrap_or(0)
        {
            part_start = offset;
            first_rows.push(rows);
        }
        let mut text = vec![0; HEADER_BYTES.min(bytes - offset) as usize];
        file.read_exact_at(&mut text, start + offset)?;
        let mut rest = &text[..];
        let Ok(Some(header)) = PageHeader::read(&mut rest) else { break };
        offset += (text.len() - rest.len() + header.stored_bytes) as u64;
        rows += header.slots;
    }
    Ok(first_rows)
}

/// Returns the numbers of a struct, and those of the last struct within it.
fn read_struct(input: &mut impl Read, depth: usize) -> io::Result<(Numbers, Numbers)> {
    let (mut own, mut inner, mut field) = (Numbers::default(), Numbers::default(), 0);
    loop {
        let start = read_byte(input)?;
        field += usize::from(start >> 4);
        let number = match start & 0xf {
            _ if start == 0 => return Ok((own, inner)),
            _ if start >> 4 == 0 => return Err(io::ErrorKind::InvalidData.into()),
            TRUE => Some(1),
            FALSE => Some(0),
            I32 | I64 => {
                Some(read_varint(input)?).map(|zigzag| (zigzag >> 1) as i64 ^ -(zigzag as i64 & 1))
            }
            BINARY => {
                let bytes = read_varint(input)?;
                io::copy(&mut input.take(bytes), &mut io::sink()).map(|_| None)?
            }
            STRUCT if depth < MAX_DEPTH => {
                inner = read_struct(input, depth + 1)?.0;
                None
            }
            _ => return Err(io::ErrorKind::InvalidData.into()),
        };
        own.get_mut(field).into_iter().for_each(|known| *known = number);
    }
}

fn read_byte(input: &mut impl Read) -> io::Result<u8> {
    let mut byte = [0];
    input.read_exact(&mut byte).map(|()| byte[0])
}

pub(super) fn read_varint(input: &mut impl Read) -> io::Result<u64> {
    let mut number = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = read_byte(input)?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(number);
        }
    }
    Err(io::ErrorKind::InvalidData.into())
}

/// The second field of the `header` that starts so: the page's size once it is decompressed.
pub(super) fn decompressed_bytes(header: &[u8]) -> Option<usize> {
    const NEXT_I32: u8 = 1 << 4 | I32;
    let [NEXT_I32, _page_type, NEXT_I32, zigzag @ ..] = header else { return None };
    Some(read_varint(&mut &*zigzag).ok()? as usize / 2)
}
