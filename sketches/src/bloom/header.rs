//! The first page of a filter's file. It is written once, when the file is made.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::layout::PAGE_BYTES;
use super::{BloomError, BloomSpec};

const MAGIC: &[u8; 16] = b"\x89dupmill bloom\r\n";
const VERSION: u32 = 1;

// The magic, the version and the checksum keep their places in every version of the format.
const VERSION_AT: usize = 16;
const HASHES_AT: usize = 20;
const PAGES_AT: usize = 24;
const CAPACITY_AT: usize = 32;
const ERROR_RATE_AT: usize = 40;
const TAG_AT: usize = 48;
const CHECKSUM_AT: usize = PAGE_BYTES - 4;

pub fn encode(spec: &BloomSpec) -> [u8; PAGE_BYTES] {
    let mut header = [0; PAGE_BYTES];
    let mut put = |at: usize, field: &[u8]| header[at..][..field.len()].copy_from_slice(field);
    put(0, MAGIC);
    put(VERSION_AT, &VERSION.to_le_bytes());
    put(HASHES_AT, &spec.hashes.to_le_bytes());
    put(PAGES_AT, &spec.pages.to_le_bytes());
    put(CAPACITY_AT, &spec.capacity.to_le_bytes());
    put(ERROR_RATE_AT, &spec.error_rate.to_le_bytes());
    put(TAG_AT, &spec.tag.to_le_bytes());
    let (fields, checksum) = header.split_at_mut(CHECKSUM_AT);
    checksum.copy_from_slice(&crc32fast::hash(fields).to_le_bytes());
    header
}

/// Reads the header of a newly opened file, and checks that the file is as long as it says.
pub fn read(file: &File, path: &Path) -> Result<BloomSpec, BloomError> {
    let damaged = |reason: &str| BloomError::Damaged { path: path.into(), reason: reason.into() };

    let mut header = Vec::with_capacity(PAGE_BYTES);
    file.take(PAGE_BYTES as u64).read_to_end(&mut header).map_err(BloomError::at(path))?;
    if !header.starts_with(MAGIC) {
        return Err(BloomError::NotAFilter(path.to_owned()));
    }
    if header.len() < PAGE_BYTES {
        return Err(damaged("it is cut short inside its header"));
    }
    if crc32fast::hash(&header[..CHECKSUM_AT]).to_le_bytes() != field(&header, CHECKSUM_AT) {
        return Err(damaged("its header does not match its checksum"));
    }
    let version = u32::from_le_bytes(field(&header, VERSION_AT));
    if version != VERSION {
        return Err(BloomError::UnknownVersion { path: path.to_owned(), version });
    }

    let spec = BloomSpec {
        hashes: u32::from_le_bytes(field(&header, HASHES_AT)),
        pages: u64::from_le_bytes(field(&header, PAGES_AT)),
        capacity: u64::from_le_bytes(field(&header, CAPACITY_AT)),
        error_rate: f64::from_le_bytes(field(&header, ERROR_RATE_AT)),
        tag: u32::from_le_bytes(field(&header, TAG_AT)),
    };
    if !spec.is_plausible() {
        return Err(damaged("its header describes no possible filter"));
    }
    let (actual, expected) = (file.metadata().map_err(BloomError::at(path))?.len(), spec.bytes());
    if actual != expected {
        let fault = if actual < expected { "cut short" } else { "too long" };
        return Err(damaged(&format!("it is {fault}, with {actual} bytes instead of {expected}")));
    }
    Ok(spec)
}

fn field<const N: usize>(header: &[u8], at: usize) -> [u8; N] {
    std::array::from_fn(|index| header[at + index])
}
