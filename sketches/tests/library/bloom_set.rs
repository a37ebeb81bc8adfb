use std::collections::HashSet;
use std::ops::Range;

use dupmill_sketches::{BloomError, BloomFilter, BloomSpec};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::keys::{url, urls};

fn filled(capacity: u64, rate: f64, numbers: Range<u64>) -> BloomFilter {
    let mut filter = BloomFilter::new(capacity, rate).unwrap();
    filter.insert_batch(urls(numbers)).unwrap();
    filter
}

fn measured_error_rate(filter: &BloomFilter, absent: impl Iterator<Item: AsRef<[u8]>>) -> f64 {
    let answers = filter.contains_batch(absent);
    answers.iter().filter(|&&found| found).count() as f64 / answers.len() as f64
}

fn check_promise<K: AsRef<[u8]>>(key: impl Fn(u64) -> K) {
    // 1,650 keys at 1e-4 just fit one page. Rounding up gives the smaller filters room to spare.
    let cases = [(1e-2, 300_000), (1e-4, 300_000), (1e-2, 10), (1e-4, 10), (1e-4, 1650), (0.5, 1)];
    for (rate, capacity) in cases {
        let mut filter = BloomFilter::new(capacity, rate).unwrap();
        filter.insert_batch((0..capacity).map(&key)).unwrap();
        assert!((0..capacity).all(|number| filter.contains(key(number))));

        let trials = (if capacity > 10 { 500.0 } else { 50.0 } / rate) as u64;
        let measured = measured_error_rate(&filter, (capacity..capacity + trials).map(&key));
        assert!(measured <= 1.15 * rate, "{capacity} keys at {rate}: {measured}");
    }
}

#[test]
fn a_full_filter_of_sequential_keys_finds_them_all_and_keeps_its_error_rate() {
    check_promise(u64::to_be_bytes);
}

#[test]
fn a_full_filter_of_urls_finds_them_all_and_keeps_its_error_rate() {
    check_promise(url);
}

#[test]
fn a_roomy_filter_matches_a_set() {
    let mut rng = StdRng::seed_from_u64(1);
    let (mut filter, mut model) = (BloomFilter::new(10_000, 1e-12).unwrap(), HashSet::new());
    for _ in 0..10_000 {
        let key: Vec<u8> = (0..rng.random_range(0..12)).map(|_| rng.random_range(0..2)).collect();
        assert_eq!(filter.contains(&key), model.contains(&key));
        assert_eq!(filter.insert(&key).unwrap(), model.insert(key));
    }
}

#[test]
fn batches_of_any_size_answer_as_single_keys_do_even_in_an_overfull_filter() {
    let mut rng = StdRng::seed_from_u64(2);
    let [mut single, mut batched, mut two_step] = [(); 3].map(|()| filled(5000, 0.01, 0..0));
    for size in [0, 1, 31, 32, 33, 64, 1000, 20_000, 100] {
        let keys: Vec<String> = (0..size).map(|_| url(rng.random_range(0..30_000))).collect();
        let present: Vec<bool> = keys.iter().map(|key| single.contains(key)).collect();
        let new: Vec<usize> = (0..size).filter(|&at| single.insert(&keys[at]).unwrap()).collect();

        assert_eq!(batched.contains_batch(&keys), present);
        assert_eq!(batched.insert_batch(&keys).unwrap(), new.len() as u64);

        let unseen = two_step.unseen(&keys).unwrap();
        assert_eq!(unseen.indexes(), new);
        unseen.commit().unwrap();
    }
}

#[test]
fn unseen_keys_are_not_marked_without_a_commit() {
    let mut filter = filled(100, 1e-4, 0..0);
    drop(filter.unseen(["a"]).unwrap());
    assert!(!filter.contains("a"));
}

#[test]
fn the_estimates_follow_the_truth() {
    for items in [0, 1, 10, 1000, 100_000, 200_000] {
        let filter = filled(100_000, 0.01, 0..items);
        assert!(filter.estimated_items().abs_diff(items) <= items / 200, "{items}");

        let measured = measured_error_rate(&filter, urls(items..items + 200_000));
        let estimated = filter.estimated_error_rate();
        assert!((estimated - measured).abs() <= 0.1 * measured + 1e-9, "{estimated}, {measured}");
    }
}

#[test]
fn a_filter_with_every_bit_set_still_has_estimates() {
    let filter = filled(1, 0.01, 0..200_000);
    assert!((10_000..200_000).contains(&filter.estimated_items()));
    assert!((0.99..=1.0).contains(&filter.estimated_error_rate()));
}

#[test]
fn a_filter_is_over_capacity_soon_after_it_is_full_and_never_before() {
    for (capacity, rate) in [(1, 1e-4), (10, 1e-4), (1000, 0.5), (20_000, 1e-2), (20_000, 1e-6)] {
        for first in (0..10).map(|round| round * 1_000_000) {
            let full = first + capacity;
            let mut filter = filled(capacity, rate, first..full);
            assert!(!filter.is_over_capacity(), "{filter:?}");
            filter.insert_batch(urls(full..full + capacity / 20 + 2)).unwrap();
            assert!(filter.is_over_capacity(), "{filter:?}");
        }
    }
}

#[test]
fn a_merge_equals_inserting_the_keys_of_both() {
    let mut merged = filled(10_000, 0.01, 0..6000);
    merged.merge(&filled(10_000, 0.01, 3000..9000)).unwrap();
    let direct = filled(10_000, 0.01, 0..9000);
    assert!(merged.contains_batch(urls(0..50_000)) == direct.contains_batch(urls(0..50_000)));
    assert_eq!(merged.estimated_items(), direct.estimated_items());
}

#[test]
fn a_merge_of_unlike_filters_is_refused_with_the_difference() {
    let mut filter = filled(10, 0.01, 0..0);
    for (spec, difference) in [
        (BloomSpec::new(11, 0.01).unwrap(), "capacity: 10 and 11"),
        (BloomSpec::new(10, 0.02).unwrap(), "error rate: 0.01 and 0.02"),
        (filter.spec().with_tag(4), "tags: 0 and 4"),
    ] {
        let error = filter.merge(&BloomFilter::in_memory(spec).unwrap()).unwrap_err();
        assert!(matches!(error, BloomError::Unlike(..)));
        assert!(error.to_string().ends_with(difference), "{error}");
    }
}
