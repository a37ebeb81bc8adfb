//! Checks each page of a listing before object_store reads it.
//!
//! object_store takes any XML without a continuation token for the last page, even an error. It also
//! drops the slash at the end of a key, by which the marker of a folder is known.

use quick_xml::Reader;
use quick_xml::events::Event;

use super::error::{Failure, Refusal};

/// How Hadoop's and EMR's markers of folders end.
const HADOOP_MARKER: &[u8] = b"_$folder$";

/// The page without its folder markers, if it is whole.
pub(super) fn checked_page(xml: &[u8]) -> Result<Vec<u8>, Failure> {
    let broken = |reason: &str| Failure::Listing(reason.into());
    let (mut reader, mut page) = (Reader::from_reader(xml), Vec::with_capacity(xml.len()));
    let (mut depth, mut element_start, mut object_start) = (0, 0, 0);
    let (mut is_truncated, mut has_token) = (false, false);
    let (mut key, mut size) = (&b""[..], &b""[..]);
    loop {
        let start = reader.buffer_position() as usize;
        let event = reader.read_event().map_err(|_| broken("a page is not XML"))?;
        let end = reader.buffer_position() as usize;
        page.extend_from_slice(&xml[start..end]);
        match event {
            Event::Start(tag) => {
                match (depth, tag.local_name().as_ref()) {
                    (0 | 1, b"Error") => {
                        let refusal = Refusal::new(200, &String::from_utf8_lossy(xml));
                        return Err(broken(&format!("a page is the error {}", refusal.code)));
                    }
                    (0, name) if name != b"ListBucketResult" => {
                        return Err(broken("a page is not a listing"));
                    }
                    (1, _) => object_start = page.len() - (end - start),
                    _ => {}
                }
                (depth, element_start) = (depth + 1, end);
            }
            Event::End(tag) => {
                depth -= 1;
                let text = &xml[element_start..start];
                match (depth, tag.local_name().as_ref()) {
                    (0, _) if is_truncated && !has_token => {
                        return Err(broken("a page says that more follow, but not where"));
                    }
                    (0, _) => return Ok(page),
                    (1, b"IsTruncated") => {
                        is_truncated = text.trim_ascii().eq_ignore_ascii_case(b"true");
                    }
                    (1, b"NextContinuationToken") => has_token = !text.trim_ascii().is_empty(),
                    (1, b"Contents") if is_folder_marker(key, size) => page.truncate(object_start),
                    (2, b"Key") => key = text,
                    (2, b"Size") => size = text.trim_ascii(),
                    _ => {}
                }
            }
            Event::Eof => return Err(broken("a page is cut short")),
            _ => {}
        }
    }
}

fn is_folder_marker(key: &[u8], size: &[u8]) -> bool {
    key.ends_with(HADOOP_MARKER) || (key.ends_with(b"/") && size == b"0")
}
