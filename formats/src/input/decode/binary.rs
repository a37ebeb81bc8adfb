//! Recognises files that are not text, so that they are refused and not cut into lines.

use std::io;
use std::path::Path;

use encoding_rs::UTF_8;

use super::compression::Codec;
use super::head::Head;
use crate::input::{Input, Rules};

/// A signature counts only if this much of the file's start holds a NUL or invalid UTF-8.
pub const SAMPLE_BYTES: usize = 8 << 10;
/// The signature of a CD image lies this far in.
const SIGNATURE_BYTES: usize = 40 << 10;

const EXPORT: &str = "export its rows as CSV or JSON Lines";
const UNPACK: &str = "unpack it first";
const UNTAR: &str = "unpack it with `tar -xf`, and name the folder";
const LEAVE_OUT: &str = "leave it out, with --glob if it is in a folder";
const NAME_A_TABLE: &str = "only the jobs, such as uniq, read that format, from a file that is not a pipe or an archive, and not mixed with text";

/// The formats that hold records: the offset and bytes of each signature, its name, and the advice.
const DATA_FORMATS: &[(usize, &[u8], &str, &str)] = &[
    (257, b"ustar", "Tape Archive (.tar)", UNTAR),
    (0, b"PAR1", "Apache Parquet (.parquet)", NAME_A_TABLE),
    (0, b"Obj\x01", "Apache Avro (.avro)", EXPORT),
    (0, b"ARROW1", "Apache Arrow Columnar (.arrow)", EXPORT),
    (0, b"SQLite format 3\0", "SQLite 3 (.sqlite)", "export a table with `sqlite3 -csv -header`"),
    (0, b"%PDF-", "Portable Document Format (.pdf)", LEAVE_OUT),
    (0, b"7z\xbc\xaf\x27\x1c", "7-Zip (.7z)", "unpack it with `7z x`"),
    (0, b"Rar!\x1a\x07", "Roshal Archive (.rar)", "unpack it with `unrar x`"),
    (0, b"\x5d\0\0", "LZMA (.lzma)", "unpack it with `xz -dc`"),
    (0, b"\x02\x21\x4c\x18", "legacy LZ4 (.lz4)", "unpack it with `lz4 -dc`"),
    (0, b"\x1f\x9d", "UNIX compress (.Z)", "unpack it with `gzip -dc`"),
    (0, b"LZIP", "lzip (.lz)", "unpack it with `lzip -dc`"),
    (0, b"\x89LZO\0", "lzop (.lzo)", "unpack it with `lzop -dc`"),
    (0, b"\xff\x06\0\0sNaPpY", "Snappy (.sz)", UNPACK),
    (0, b"!<arch>", "UNIX archiver (.a)", UNPACK),
    (0, b"0707", "cpio (.cpio)", UNPACK),
];

/// The formats that often lie beside records in a folder, or that may have no control character.
const OTHER_FORMATS: &[(usize, &[u8], &str)] = &[
    (0, b"\x89PNG\r\n", "Portable Network Graphics (.png)"),
    (0, b"\xff\xd8\xff", "JPEG (.jpg)"),
    (0, b"GIF8", "GIF (.gif)"),
    (0, b"RIFF", "RIFF (.wav, .webp, .avi)"),
    (0, b"FORM\0", "IFF (.aiff)"),
    (0, b"ID3", "MP3 (.mp3)"),
    (4, b"ftyp", "MPEG-4 (.mp4, .heic)"),
    (0, b"\xd0\xcf\x11\xe0", "Compound File Binary (.xls, .doc)"),
    (0, b"\x7fELF", "ELF (a program or library)"),
    (0, b"MZ", "MS-DOS Executable (.exe)"),
    (0, b"%!", "PostScript (.ps)"),
    (0, b"{\\rtf", "Rich Text Format (.rtf)"),
    (0, b"1\n00:", "SubRip Text (.srt)"),
    (0, b"1\r\n00:", "SubRip Text (.srt)"),
    (0, b"SIMPLE  =", "FITS (.fits)"),
    (0, b"\xff\xfe\xff\x0eS\0k\0", "SketchUp (.skp)"),
    (32769, b"CD001", "ISO 9660 (.iso)"),
    (36865, b"CD001", "ISO 9660 (.iso)"),
];

/// Why the file in `head` cannot be read as text, if it cannot. `has_mark` is about a byte-order mark.
pub fn problem(
    head: &mut Head,
    has_mark: bool,
    input: &Input,
    rules: &Rules,
    may_wait: impl Fn(&[u8]) -> bool,
) -> io::Result<Option<String>> {
    let description = match head.start() {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
            Some("UTF-32; convert it with `iconv -f UTF-32 -t UTF-8`".into())
        }
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => {
            Some("a zip archive or a workbook; unpack it with `unzip`, or save it as CSV".into())
        }
        [b'W', b'A', b'R', b'C', b'/', b'0' | b'1', b'.', ..]
            if input.is_replaced || !rules.key.has_pattern() =>
        {
            Some(
                "a WARC or WET file, whose records span many lines; convert them to JSON Lines"
                    .into(),
            )
        }
        // SketchUp's signature starts like the byte-order mark of UTF-16.
        start @ [0xff, 0xfe, 0xff, 0x0e, ..] => describe(start, input, rules),
        _ => match Codec::of(head)? {
            Some(codec) => {
                let codec = format!("{codec:?}").to_lowercase();
                Some(format!("compressed twice, with {codec} inside; unpack the outer layer first"))
            }
            None if has_mark || is_utf8_without_nul(sample(head.start())) => None,
            None => describe(head.read_while(SIGNATURE_BYTES, may_wait)?, input, rules),
        },
    };
    let advice = match input.is_replaced {
        true => "replacing it would destroy it",
        false => "--raw would read it as it is",
    };
    Ok(description.map(|description| format!("it is {description} ({advice})")))
}

/// Lines may hold any bytes. But the first line of a CSV or JSON file, or of a list for such files, has no NUL.
pub fn first_line_problem(start: &[u8], input: &Input, rules: &Rules) -> Option<String> {
    let has_format = rules.key.is_structured();
    let is_list_for_format = input.group > 0 && rules.checks_lists && has_format;
    let (key, first_line) = (rules.key_for(input), sample(start).split(|&it| it == b'\n').next()?);
    ((key.is_named() || is_list_for_format) && !rules.raw && first_line.contains(&0)).then(|| format!(
        "its first line holds NULs, as UTF-16 does; name its encoding, as in --encoding utf-16le{}",
        key.format_hint()
    ))
}

fn sample(start: &[u8]) -> &[u8] {
    &start[..start.len().min(SAMPLE_BYTES)]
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

/// The binary format of the file with this `start`, if it has one, and what to do about it.
fn describe(start: &[u8], input: &Input, rules: &Rules) -> Option<String> {
    let (ends_in_nul, has_nul) = (rules.terminator == 0, sample(start).contains(&0));
    let may_be_text = !has_nul || (ends_in_nul && is_utf8(sample(start)));
    let has = |offset, signature| start.get(offset..).is_some_and(|it| it.starts_with(signature));
    let doubt = if may_be_text { ", or, if it is text after all, name its --encoding" } else { "" };
    let named = |name: &str, advice: &str| {
        Some(format!("not text, but in the format {name}; {advice}{doubt}"))
    };
    match start {
        _ if may_be_text && rules.encoding.is_some() && !ends_in_nul => None,
        [0xff, 0xff, 0xff, 0xff, _, _, _, 0, ..] => named("Apache Arrow stream (.arrows)", EXPORT),
        [b'P', b'A', b'R', b'E', ..] if !may_be_text => {
            named("encrypted Parquet (.parquet)", "write a copy without encryption")
        }
        _ if let Some(codec) = hadoop_codec(start, &input.name) => named(
            &format!("{codec} of Hadoop"),
            "unpack it with `hadoop fs -text`, or have Spark write gzip or zstd",
        ),
        [b'O', b'R', b'C', ..] if !may_be_text => named("Apache ORC (.orc)", EXPORT),
        _ if is_old_tar(start) => named("Tape Archive (.tar)", UNTAR),
        _ if let Some((.., name, advice)) = DATA_FORMATS.iter().find(|it| has(it.0, it.1)) => {
            named(name, advice)
        }
        // Text in an older encoding may well start with `MZ`.
        _ if may_be_text && (!input.is_replaced || is_utf8(start)) => None,
        _ if let Some((.., name)) = OTHER_FORMATS.iter().find(|it| has(it.0, it.1)) => {
            named(name, LEAVE_OUT)
        }
        [b'P', b'1'..=b'7' | b'F' | b'f', b' ' | b'\t' | b'\r' | b'\n', ..] => {
            named("Netpbm (.pnm)", LEAVE_OUT)
        }
        // A file with NULs is refused as it is read, unless -z or --encoding explains the NULs.
        _ if has_nul && !ends_in_nul && rules.encoding.is_none() => None,
        _ => (input.is_replaced && has_control_codes(start, rules))
            .then(|| format!("binary data; write the output elsewhere{doubt}")),
    }
}

/// Text has no control characters but white space, ESC, and the mark that ends a DOS file. Binary formats have many.
fn has_control_codes(start: &[u8], rules: &Rules) -> bool {
    let (text, _) = rules.encoding().unwrap_or(UTF_8).decode_without_bom_handling(start);
    text.bytes().any(|byte| matches!(byte, 0x01..=0x08 | 0x0e..=0x19 | 0x1c..=0x1f))
}

/// Which of Hadoop's codecs wrote the file called `name`, if any. These codecs have no signature.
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
