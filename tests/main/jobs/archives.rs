//! Compressed inputs.

use std::io::{Read, Write};

use super::check::Outcome::{Fails, Prints};
use super::check::{check, check_each};
use super::{numbers, with};

pub fn gzip(text: &[u8]) -> Vec<u8> {
    all(flate2::read::GzEncoder::new(text, flate2::Compression::fast()))
}

pub fn zstd(text: &[u8]) -> Vec<u8> {
    zstd::encode_all(text, 1).unwrap()
}

fn bzip2(text: &[u8]) -> Vec<u8> {
    all(bzip2::read::BzEncoder::new(text, bzip2::Compression::fast()))
}

fn xz(text: &[u8]) -> Vec<u8> {
    all(liblzma::read::XzEncoder::new(text, 0))
}

pub fn lz4(text: &[u8]) -> Vec<u8> {
    let mut encoder = lz4_flex::frame::FrameEncoder::new(Vec::new());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

pub type Compressor = fn(&[u8]) -> Vec<u8>;

pub const FORMATS: [Compressor; 5] = [gzip, zstd, bzip2, xz, lz4];

pub fn all(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}

#[test]
fn every_member_of_an_archive_is_read() {
    for pack in FORMATS {
        let joined = [pack(b"a\nb"), pack(b""), pack(b"c\na\n")].concat();
        check_each(&[(&joined, "count", Prints(b"2\ta\n1\tbc\n"))]);
    }
}

#[test]
fn a_zstd_file_may_open_with_a_skippable_frame() {
    let file = [b"\x50\x2a\x4d\x18\x03\0\0\0abc", &zstd(b"k\nk\n")[..]].concat();
    check_each(&[(&file, "count", Prints(b"2\tk\n"))]);
}

#[test]
fn the_line_rules_apply_inside_archives() {
    check_each(&[
        (&gzip(b"\xff\xfek\0\r\0\n\0k\0"), "count", Prints(b"2\tk\n")),
        (&zstd(b"\xef\xbb\xbfk\r\nk\n"), "dups --all --locate", Prints(b"in:1\tk\nin:2\tk\n")),
        (&gzip(b"k\r\nk\n"), "count --raw", Prints(b"1\tk\n1\tk\r\n")),
    ]);
}

#[test]
fn archives_and_plain_files_count_in_the_order_given() {
    let part = |index: usize| numbers(index * 2000..index * 2000 + 3000, 1).into_bytes();
    let sandbox = with(&[("in/4", &part(4))]);
    for (index, pack) in FORMATS.iter().enumerate() {
        sandbox.write(&format!("in/{index}"), pack(&part(index)));
    }
    check(&sandbox, "uniq -k 1 in", Prints(numbers(0..11_000, 1).as_bytes()));
}

#[test]
fn a_cut_archive_is_an_error() {
    for pack in FORMATS {
        let whole = pack(numbers(0..100, 1).as_bytes());
        let cut = &whole[..whole.len() - 4];
        check_each(&[(cut, "uniq", Fails("in: the compressed data is damaged or cut short"))]);
    }
}

#[test]
fn a_changed_byte_or_text_after_an_archive_is_an_error() {
    let mut changed = gzip(numbers(0..100, 1).as_bytes());
    changed[40] ^= 1;
    let followed = [gzip(b"a\n"), b"more lines, appended by mistake\n".into()].concat();
    check_each(&[(&changed, "uniq", Fails("damaged")), (&followed, "uniq", Fails("damaged"))]);
}

#[test]
fn text_that_starts_like_an_archive_is_text() {
    check_each(&[(b"BZh9\nBZh9\n", "dups", Prints(b"BZh9\n"))]);
}

#[test]
fn a_large_zstd_window_is_read_if_the_budget_allows() {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(31).unwrap();
    encoder.write_all(b"k\nk\n").unwrap();
    let (sandbox, archive) = (with(&[]), encoder.finish().unwrap());
    assert_eq!(sandbox.pipe("count -S 8G", &archive).text(), "2\tk\n");
    sandbox.pipe("count -S 64M", &archive).fails("takes 2.1G; raise --memory to at least");
}

#[test]
fn a_zip_archive_is_not_taken_for_text() {
    check_each(&[
        (b"PK\x03\x04k\n", "dups", Fails("in: it is a zip archive or a workbook")),
        (b"PK\x03\x04k\n", "uniq --raw", Prints(b"PK\x03\x04k\n")),
    ]);
}
