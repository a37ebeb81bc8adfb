//! A run in the temp folder that is damaged in any way gives an error, never other entries.

use std::sync::Arc;

use dupmill_common::entries::{
    BLOCK_BYTES, DuplicatePositions, Entry, Extent, HashKey, HashKind, KeyHasher, Order, Run,
    RunWriter, Spill, merge,
};
use dupmill_common::error::{Error, Result};
use dupmill_common::files::TempDir;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const SEEDS: u64 = 2000;
const BUFFER_BYTES: usize = 4 * BLOCK_BYTES;

fn noise(random: &mut StdRng, most_bytes: usize) -> Vec<u8> {
    (0..random.random_range(0..=most_bytes)).map(|_| random.random()).collect()
}

fn write(fill: impl FnOnce(&mut RunWriter<Vec<u8>>)) -> (Vec<u8>, Extent) {
    let mut writer = RunWriter::new(Vec::new());
    fill(&mut writer);
    let extent = writer.end().unwrap();
    (std::mem::take(&mut writer.stream), extent)
}

/// The keys of the merged runs. Any error must say that a run is damaged.
fn read(order: &Order, runs: Vec<(Vec<u8>, Extent)>, seed: u64) -> Result<Vec<Vec<u8>>> {
    let run = |(bytes, extent)| Run { file: Arc::<Vec<u8>>::new(bytes), offset: 0, extent };
    let (runs, mut buffer, mut keys) = (runs.into_iter().map(run), Vec::new(), Vec::new());
    let spill = Spill::new(&TempDir::new(env!("CARGO_TARGET_TMPDIR").into()));
    let merged =
        merge(order, runs.collect(), &mut buffer, BUFFER_BYTES, &spill, &mut |_, entry| {
            keys.push(entry.key.to_vec());
            Ok(())
        });
    assert!(buffer.len() <= BUFFER_BYTES, "seed {seed}");
    assert!(matches!(merged, Ok(()) | Err(Error::DamagedRun { .. })), "seed {seed}: {merged:?}");
    merged.map(|()| keys)
}

#[test]
fn a_run_that_was_changed_cut_or_given_oversized_lengths_is_called_damaged() {
    for seed in 0..SEEDS {
        let random = &mut StdRng::seed_from_u64(seed);
        let keys: Vec<_> = (0..random.random_range(1..200)).map(|_| noise(random, 300)).collect();
        let (mut bytes, mut extent) = write(|writer| {
            keys.iter().zip(0..).for_each(|(key, at)| writer.push(&Entry::new(key, at)).unwrap());
        });
        assert_eq!(read(&Order::Position, vec![(bytes.clone(), extent)], seed).unwrap(), keys);

        let at = random.random_range(0..bytes.len());
        match seed % 7 {
            0 => bytes[at] ^= 1 << random.random_range(0..8),
            1 => bytes.truncate(at),
            2 => bytes.fill_with(|| random.random()),
            3 => bytes.fill(0),
            4 => bytes[..4].fill(0xff),
            5 => extent.bytes += random.random_range(1..1 << 40),
            _ => extent.block_bytes = u32::MAX,
        }
        assert!(read(&Order::Position, vec![(bytes, extent)], seed).is_err(), "seed {seed}");
    }
}

#[test]
fn noise_under_a_true_checksum_never_panics_a_merge() {
    let hasher = KeyHasher::new(HashKey { kind: HashKind::EightBits, seed: [1, 2] });
    let orders = [
        Order::Hash(hasher, DuplicatePositions::Discard),
        Order::Position,
        Order::Count,
        Order::Bytes,
    ];
    let mut merged = 0;
    for seed in 0..SEEDS {
        let random = &mut StdRng::seed_from_u64(seed);
        let runs = (0..random.random_range(1..6)).map(|_| {
            // Unsorted entries of any shape, and sometimes bytes that are none.
            let mut block = Vec::new();
            for _ in 0..random.random_range(1..20) {
                let (key, record) = (&noise(random, 1), &noise(random, 2));
                let (count, position) = (random.random(), random.random());
                let entry = Entry {
                    key,
                    count,
                    position,
                    flags: random.random_range(0..8),
                    priority: &key[..key.len() % 3],
                    record,
                };
                block.extend(entry.pieces(&mut [0; _]).concat());
            }
            if random.random_bool(0.2) {
                let at = random.random_range(0..block.len());
                block.splice(at..=at, noise(random, 12));
            }
            write(|writer| writer.push_block(&[&block]).unwrap())
        });
        merged += u64::from(read(&orders[seed as usize % 4], runs.collect(), seed).is_ok());
    }
    assert!((SEEDS / 4..SEEDS).contains(&merged), "both endings should occur: {merged}");
}
