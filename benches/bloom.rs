//! Lookups in dupmill's Bloom filter against the `fastbloom` crate, on one thread, and the
//! false-positive rate at 1e-6, which takes too many lookups for a test.
//!
//! `cargo bench --bench bloom [-- CAPACITY]`. The default makes three filters of about 240 MB each,
//! one of them in the temp folder.

use std::error::Error;
use std::hint::black_box;
use std::ops::Range;
use std::time::Instant;

use dupmill::{BloomFilter, BloomSpec};

type Result<T> = std::result::Result<T, Box<dyn Error>>;
type Url = [u8; 64];
/// A name, and a function that counts the keys of a batch that are found.
type Contender<'a> = (&'a str, &'a dyn Fn(&[Url]) -> usize);

const DEFAULT_CAPACITY: u64 = 100_000_000;
const ERROR_RATE: f64 = 1e-4;
const BATCH_KEYS: usize = 4096;
const LOOKUPS: u64 = 2_000_000;
const ROUNDS: usize = 5;

fn main() -> Result<()> {
    let argument = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    compare_lookups(argument.map_or(Ok(DEFAULT_CAPACITY), |text| text.parse())?)?;
    measure_error_rate("sequential", u64::to_be_bytes)?;
    measure_error_rate("URL-like", url)
}

fn compare_lookups(capacity: u64) -> Result<()> {
    let spec = BloomSpec::new(capacity, ERROR_RATE)?;
    let mut in_memory = BloomFilter::in_memory(spec)?;
    in_memory.insert_batch((0..capacity).map(url))?;

    let folder = tempfile::tempdir()?;
    let mut in_file = BloomFilter::create(folder.path().join("bench.bloom"), spec)?;
    in_file.merge(&in_memory)?;
    in_file.sync()?;

    let mut peer =
        fastbloom::BloomFilter::with_false_pos(ERROR_RATE).expected_items(capacity as usize);
    for number in 0..capacity {
        peer.insert(&url(number)[..]);
    }

    let contenders: [Contender; 3] = [
        ("fastbloom", &|batch| batch.iter().filter(|key| peer.contains(&key[..])).count()),
        ("dupmill, memory", &|batch| count_found(&in_memory, batch)),
        ("dupmill, file", &|batch| count_found(&in_file, batch)),
    ];
    println!("{capacity} URLs at {ERROR_RATE}, {} MB a filter", spec.bytes() / 1_000_000);
    race("present", 0..LOOKUPS.min(capacity), &contenders);
    race("absent", capacity..capacity + LOOKUPS, &contenders);
    Ok(())
}

/// Times the contenders in turn, and prints each one's median and its speed against the first.
fn race(label: &str, numbers: Range<u64>, contenders: &[Contender]) {
    let keys: Vec<Url> = numbers.map(url).collect();
    let mut times_ns = vec![Vec::new(); contenders.len()];
    for _ in 0..ROUNDS {
        for ((_, count), times_ns) in contenders.iter().zip(&mut times_ns) {
            let start = Instant::now();
            black_box(keys.chunks(BATCH_KEYS).map(count).sum::<usize>());
            times_ns.push(start.elapsed().as_nanos() as f64 / keys.len() as f64);
        }
    }
    let medians_ns: Vec<f64> = times_ns.into_iter().map(median).collect();
    for ((name, _), median_ns) in contenders.iter().zip(&medians_ns) {
        let ratio = medians_ns[0] / median_ns;
        println!("{label:8} {name:16} {median_ns:6.1} ns a key  {ratio:5.2}x");
    }
}

fn measure_error_rate<K: AsRef<[u8]>>(label: &str, key: impl Fn(u64) -> K) -> Result<()> {
    const CAPACITY: u64 = 1_000_000;
    const RATE: f64 = 1e-6;
    // Enough for about 500 false positives, so that chance moves the result by under 5%.
    const TRIALS: u64 = 500_000_000;

    let mut filter = BloomFilter::new(CAPACITY, RATE)?;
    filter.insert_batch((0..CAPACITY).map(&key))?;
    let found = (CAPACITY..CAPACITY + TRIALS).filter(|&number| filter.contains(key(number)));
    let ratio = found.count() as f64 / TRIALS as f64 / RATE;
    println!("false positives at {RATE:e}, {label} keys: {ratio:.2} times the rate asked for");
    Ok(())
}

fn count_found(filter: &BloomFilter, batch: &[Url]) -> usize {
    filter.contains_batch(batch).into_iter().filter(|&found| found).count()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn url(mut number: u64) -> Url {
    let mut url = *b"https://www.example.com/catalogue/items/view?item=00000000000000";
    for digit in url.iter_mut().rev().take(14) {
        *digit = b'0' + (number % 10) as u8;
        number /= 10;
    }
    url
}
