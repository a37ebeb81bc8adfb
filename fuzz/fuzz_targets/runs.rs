//! Any runs merge within their buffer or are called damaged, and a merge loses no record.

#![no_main]

use std::sync::Arc;

use dupmill_common::entries::{
    BLOCK_BYTES, DuplicatePositions, Entry, Extent, HashKey, HashKind, KeyHasher, Order, Run,
    RunWriter, Spill, merge,
};
use dupmill_common::error::Error;
use dupmill_common::files::TempDir;

const BUFFER_BYTES: usize = 2 * BLOCK_BYTES;

/// Bytes, and the run's and largest block's length if those are to be made up too.
type Sketch<'a> = (Option<(u16, u16)>, &'a [u8]);

/// Without made-up lengths the bytes get a true checksum, so that the entry decoder is reached.
fn run((lengths, bytes): &Sketch) -> Run {
    let (file, extent) = match *lengths {
        Some((run, block)) => {
            (bytes.to_vec(), Extent { bytes: run.into(), block_bytes: block.into() })
        }
        None => {
            let mut writer = RunWriter::new(Vec::new());
            writer.push_block(&[bytes]).unwrap();
            let extent = writer.end().unwrap();
            (std::mem::take(&mut writer.stream), extent)
        }
    };
    Run { file: Arc::new(file), offset: 0, extent }
}

fn records(mut bytes: &[u8]) -> u64 {
    std::iter::from_fn(|| Entry::decode(&mut bytes))
        .fold(0, |sum, entry| sum.saturating_add(entry.count))
}

libfuzzer_sys::fuzz_target!(|case: (u8, Vec<Sketch>)| {
    let (order, sketches) = case;
    let by_hash = |kind| {
        Order::Hash(KeyHasher::new(HashKey { kind, seed: [1, 2] }), DuplicatePositions::Discard)
    };
    let orders = [
        by_hash(HashKind::Fast),
        by_hash(HashKind::EightBits),
        Order::Position,
        Order::Count,
        Order::Bytes,
    ];
    let (order, runs) = (&orders[usize::from(order) % orders.len()], sketches.iter().map(run));
    let (mut buffer, mut merged, spill) =
        (Vec::new(), 0u64, Spill::new(&TempDir::new(std::env::temp_dir())));
    let outcome =
        merge(order, runs.collect(), &mut buffer, BUFFER_BYTES, &spill, &mut |_, entry| {
            merged = merged.saturating_add(entry.count);
            Ok(())
        });
    assert!(buffer.len() <= BUFFER_BYTES);
    match outcome {
        Ok(()) if sketches.iter().all(|(lengths, _)| lengths.is_none()) => {
            let given = sketches.iter().map(|(_, bytes)| records(bytes));
            assert_eq!(merged, given.fold(0, u64::saturating_add));
        }
        Ok(()) | Err(Error::DamagedRun { .. }) => {}
        Err(error) => panic!("{error}"),
    }
});
