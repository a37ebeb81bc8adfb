//! Knows files that are not text, so that they are refused and not cut into lines.

use std::io;
use std::path::Path;

use file_format::{FileFormat, Kind};

use super::Decoding;
use super::compression::Codec;
use super::head::Head;

/// How much of a file must hold a NUL or invalid UTF-8 for its signature to count.
pub const SAMPLE_BYTES: usize = 8 << 10;
/// The signature of a CD image lies this far in.
const SIGNATURE_BYTES: usize = 40 << 10;

/// Why the file in `head` cannot be read as text, if it cannot. `is_marked` says that it has a byte-order mark.
pub fn problem(
    head: &mut Head,
    is_marked: bool,
    decoding: &Decoding,
    may_wait: impl Fn(&[u8]) -> bool,
) -> io::Result<Option<String>> {
    let description = match head.start() {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
            Some("UTF-32; convert it with `iconv -f UTF-32 -t UTF-8`".into())
        }
        [b'P', b'K', 3, 4, ..] => {
            Some("a zip archive or a workbook; unpack it with `unzip`, or save it as CSV".into())
        }
        [b'W', b'A', b'R', b'C', b'/', b'0' | b'1', b'.', ..]
            if decoding.input.is_replaced || !decoding.rules.key.has_pattern() =>
        {
            Some(
                "a WARC or WET file, whose records span many lines; convert them to JSON Lines"
                    .into(),
            )
        }
        // One signature starts as a mark of UTF-16 does.
        start @ [0xff, 0xfe, 0xff, 0x0e, ..] => by_signature(start, decoding),
        _ => match Codec::of(head)? {
            Some(codec) => {
                Some(format!("compressed twice, with {codec} inside; unpack the outer layer first"))
            }
            None if is_marked || is_utf8_without_nul(head.read_while(SAMPLE_BYTES, |_| false)?) => {
                None
            }
            None => by_signature(head.read_while(SIGNATURE_BYTES, may_wait)?, decoding),
        },
    };
    let advice = match decoding.input.is_replaced {
        true => "replacing it would destroy it",
        false => "--raw would read it as it is",
    };
    Ok(description.map(|description| format!("it is {description} ({advice})")))
}

/// Whether `sample`, which may end within a character, is UTF-8.
fn is_utf8(sample: &[u8]) -> bool {
    let is_cut =
        |error: std::str::Utf8Error| error.error_len().is_none() && sample.len() >= SAMPLE_BYTES;
    str::from_utf8(sample).map_or_else(is_cut, |_| true)
}

fn is_utf8_without_nul(sample: &[u8]) -> bool {
    is_utf8(sample) && memchr::memchr(0, sample).is_none()
}

/// The binary format that `start` has the signature of, and what to do about it.
fn by_signature(start: &[u8], decoding: &Decoding) -> Option<String> {
    let (rules, is_replaced) = (decoding.rules, decoding.input.is_replaced);
    let sample = &start[..start.len().min(SAMPLE_BYTES)];
    let nuls_end_records = rules.terminator == 0 && is_utf8(sample);
    let may_be_text = nuls_end_records || !sample.contains(&0);
    let format =
        if is_old_tar(start) { FileFormat::TapeArchive } else { FileFormat::from_bytes(start) };
    let (name, way_out) = match start {
        _ if may_be_text && rules.encoding.is_some() && rules.terminator != 0 => return None,
        // The library lacks these.
        [0xff, 0xff, 0xff, 0xff, _, _, _, 0, ..] => {
            ("Apache Arrow stream (.arrows)".into(), EXPORT)
        }
        [b'P', b'A', b'R', b'E', ..] if !may_be_text => {
            ("encrypted Parquet (.parquet)".into(), "write a copy without encryption")
        }
        _ if let Some(codec) = hadoop_codec(start, &decoding.input.name) => (
            format!("{codec} of Hadoop"),
            "unpack it with `hadoop fs -text`, or have Spark write gzip or zstd",
        ),
        [b'O', b'R', b'C', ..] if !may_be_text => ("Apache ORC (.orc)".into(), EXPORT),
        [0x5d, 0, 0, ..] => ("LZMA (.lzma)".into(), "unpack it with `xz -dc`"),
        [0x02, 0x21, 0x4c, 0x18, ..] => ("legacy LZ4 (.lz4)".into(), "unpack it with `lz4 -dc`"),
        _ if is_text_format(format) => return None,
        // Text in an older encoding may well start with `MZ` or `true`.
        _ if may_be_text && (!is_replaced || is_utf8(start)) && !is_data_format(format) => {
            return None;
        }
        _ => (format!("{} (.{})", format.name(), format.extension()), way_out(format)),
    };
    let doubt = if may_be_text { ", or, if it is text after all, name its --encoding" } else { "" };
    Some(format!("not text, but in the format {name}; {way_out}{doubt}"))
}

const EXPORT: &str = "export its rows as CSV or JSON Lines";

/// The codec of Hadoop that wrote the file called `name`, whose `start` is not text. None has a signature.
fn hadoop_codec(start: &[u8], name: &Path) -> Option<&'static str> {
    let named = ["snappy", "lz4", "deflate"]
        .into_iter()
        .find(|codec| name.extension().is_some_and(|it| it.eq_ignore_ascii_case(codec)));
    // A block starts with its length, and the length of its first packed piece.
    let length = |at: usize| Some(u32::from_be_bytes(*start.get(at..)?.first_chunk()?) as usize);
    let is_block = matches!((length(0), length(4)), (Some(plain @ 1..0x100_0000), Some(packed @ 2..))
        if start[5] < 8 && packed <= plain + plain / 6 + 32 && (start.len() >= SIGNATURE_BYTES || start.len() >= 8 + packed));
    let inflates = || {
        let mut text = [0; 256];
        let status = flate2::Decompress::new(true).decompress(
            start,
            &mut text,
            flate2::FlushDecompress::None,
        );
        start.len() >= 8 && start[0] == 0x78 && status.is_ok()
    };
    named.or(is_block.then_some("snappy or lz4")).or_else(|| inflates().then_some("deflate"))
}

/// Tar's first format, which `make dist` still writes, has no signature. Its header has a checksum.
fn is_old_tar(start: &[u8]) -> bool {
    let Some(header) = start.first_chunk::<512>() else { return false };
    let summed = header[..148].iter().chain(b"        ").chain(&header[156..]);
    let sum: u32 = summed.map(|&byte| u32::from(byte)).sum();
    header[148..].starts_with(format!("{sum:06o}\0").as_bytes())
}

fn is_text_format(format: FileFormat) -> bool {
    let media_type = format.media_type();
    format == FileFormat::ArbitraryBinaryData
        || media_type.starts_with("text/")
        || media_type.ends_with("+xml")
}

/// Whether people keep records in it, and so may take it for an input.
fn is_data_format(format: FileFormat) -> bool {
    way_out(format) == EXPORT
        || matches!(format, FileFormat::ApacheParquet | FileFormat::PortableDocumentFormat)
        || matches!(format.kind(), Kind::Archive | Kind::Compressed | Kind::Database)
}

fn way_out(format: FileFormat) -> &'static str {
    match format {
        FileFormat::TapeArchive => "unpack it with `tar -xf`, and name the folder",
        FileFormat::SevenZip => "unpack it with `7z x`",
        FileFormat::RoshalArchive => "unpack it with `unrar x`",
        FileFormat::UnixCompress => "unpack it with `gzip -dc`",
        FileFormat::Lzip => "unpack it with `lzip -dc`",
        FileFormat::Lzop => "unpack it with `lzop -dc`",
        FileFormat::Sqlite3 => "export a table with `sqlite3 -csv -header`",
        FileFormat::ApacheParquet => {
            "only dups, uniq, count and filter read that, from a file that is no pipe or archive, and not mixed with text"
        }
        FileFormat::ApacheAvro | FileFormat::ApacheArrowColumnar => EXPORT,
        _ if matches!(format.kind(), Kind::Archive | Kind::Compressed) => "unpack it first",
        _ => "leave it out, with --glob if it is in a folder",
    }
}
