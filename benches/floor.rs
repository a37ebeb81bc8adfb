//! The floor under any exact method: read a file on two threads, find its lines, and hash each once.
//!
//! `floor FILE` prints the sum of the hashes, so that none of the work can be left out. Files that end in `.gz` or `.zst`
//! are only decoded, two at a time, and their total length is printed.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;

use dupmill_common::entries::{HashKey, HashKind, KeyHasher};
use dupmill_common::error::{Error, Result};
use dupmill_common::threads::{Cancellation, in_parallel};

const CHUNK_BYTES: usize = 256 << 10;

fn main() -> Result<()> {
    match &Vec::from_iter(std::env::args().skip(1).filter(|path| path != "--bench"))[..] {
        paths @ [first, ..] if first.ends_with(".gz") || first.ends_with(".zst") => decode(paths),
        [path] => hash_lines(path),
        _ => {
            eprintln!("usage: floor FILE, or floor ARCHIVE...");
            Ok(())
        }
    }
}

fn decode(paths: &[String]) -> Result<()> {
    let decoded_bytes = |path: &str| {
        let file = BufReader::with_capacity(CHUNK_BYTES, File::open(path)?);
        let mut decoder: Box<dyn Read> = match path.ends_with(".gz") {
            true => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
            false => Box::new(zstd::Decoder::with_buffer(file)?),
        };
        io::copy(&mut BufReader::with_capacity(CHUNK_BYTES, &mut decoder), &mut io::sink())
    };
    let lengths = in_parallel(2, &Cancellation::default(), |thread| {
        let mut bytes = 0;
        while let Some(index) = thread.next_item(paths.len())? {
            bytes += decoded_bytes(&paths[index]).map_err(Error::io("read", &paths[index]))?;
        }
        Ok(bytes)
    })?;
    println!("{}", lengths.iter().sum::<u64>());
    Ok(())
}

fn hash_lines(path: &str) -> Result<()> {
    let file = File::open(path).map_err(Error::io("read", path))?;
    let chunks =
        file.metadata().map_err(Error::io("read", path))?.len().div_ceil(CHUNK_BYTES as u64);
    let hasher = KeyHasher::new(HashKey { kind: HashKind::Fast, seed: [1, 2] });
    let sums = in_parallel(2, &Cancellation::default(), |thread| {
        let (mut buffer, mut sum) = (vec![0; CHUNK_BYTES], 0u64);
        while let Some(chunk) = thread.next_item(chunks as usize)? {
            let read = file.read_at(&mut buffer, (chunk * CHUNK_BYTES) as u64);
            let text = &buffer[..read.map_err(Error::io("read", path))?];
            // A line that crosses chunks is hashed in two halves, which costs the same.
            let mut start = 0;
            for end in memchr::memchr_iter(b'\n', text).chain([text.len()]) {
                sum = sum.wrapping_add(hasher.hash(&text[start..end]));
                start = text.len().min(end + 1);
            }
        }
        Ok(sum)
    })?;
    println!("{:016x}", sums.into_iter().fold(0, u64::wrapping_add));
    Ok(())
}
