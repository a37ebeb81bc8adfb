use std::f64::consts::LN_2;

use dupmill_sketches::{BloomError, BloomSpec};

/// The false-positive rate of a full filter, worked out from the layout and not from its sizing.
fn modelled_error_rate(spec: BloomSpec) -> f64 {
    let hashes = spec.hashes() as i32;
    let groups: Vec<i32> = (0..hashes).step_by(4).map(|first| (hashes - first).min(4)).collect();

    // The chance that one key of a page sets none of this many given bits of one line.
    let misses = |bits: i32| -> f64 {
        let hits_in_line = |size| 1.0 - (1.0 - f64::from(bits) / 512.0).powi(size);
        groups.iter().map(|&size| 1.0 - hits_in_line(size) / 64.0).product()
    };
    // The chance that `keys` keys set all of a group's bits: by inclusion and exclusion, for each
    // number of distinct bits that the group may have.
    let group_is_set = |size: i32, keys: i32| -> f64 {
        let ways_to_coincide: &[f64] =
            [&[1.0][..], &[1.0, 1.0], &[1.0, 3.0, 1.0], &[1.0, 7.0, 6.0, 1.0]][size as usize - 1];
        let mut chance = 0.0;
        for (distinct, ways) in (1..).zip(ways_to_coincide) {
            let choices: f64 = (0..distinct).map(|taken| f64::from(512 - taken)).product();
            let (mut all_set, mut signed_binomial) = (0.0, 1.0);
            for clear in 0..=distinct {
                all_set += signed_binomial * misses(clear).powi(keys);
                signed_binomial *= -f64::from(distinct - clear) / f64::from(clear + 1);
            }
            chance += ways * choices / 512_f64.powi(size) * all_set;
        }
        chance
    };

    // The number of keys in a page follows Poisson's law.
    let mean = spec.capacity() as f64 * 32768.0 / spec.bits() as f64;
    let (mut rate, mut log_chance) = (0.0, -mean);
    for keys in 1..(mean + 15.0 * mean.sqrt()) as i32 {
        log_chance += (mean / f64::from(keys)).ln();
        let all_set: f64 = groups.iter().map(|&size| group_is_set(size, keys)).product();
        rate += log_chance.exp() * all_set;
    }
    rate
}

#[test]
fn a_model_of_the_layout_keeps_every_error_rate() {
    let powers_of_ten = (1..=15).map(|exponent| 1.0 / 10_f64.powi(exponent));
    for rate in powers_of_ten.chain([0.5, 0.49, 0.3, 0.05, 3e-7]) {
        let ratio = modelled_error_rate(BloomSpec::new(1_000_000_000, rate).unwrap()) / rate;
        assert!((0.85..=1.0).contains(&ratio), "{rate}: {ratio}");
    }
}

#[test]
fn a_filter_is_at_most_5_percent_larger_than_the_textbook_says() {
    for rate in [0.1, 0.05, 1e-2, 1e-3, 1e-4, 1e-6, 1e-9, 1e-12_f64] {
        for capacity in [1_000_000, 10_000_000_000] {
            let spec = BloomSpec::new(capacity, rate).unwrap();
            let textbook_bits = -(capacity as f64) * rate.ln() / (LN_2 * LN_2);
            assert!((1.0..1.05).contains(&(spec.bits() as f64 / textbook_bits)), "{spec:?}");
            assert_eq!(spec.hashes(), (LN_2 * textbook_bits / capacity as f64).ceil() as u32);
        }
    }
}

#[test]
fn ten_billion_keys_take_24_gigabytes_and_14_hashes() {
    let spec = BloomSpec::new(10_000_000_000, 0.0001).unwrap();
    assert_eq!(spec.bits() / 1_000_000_000, 194);
    assert_eq!(spec.bytes() / 1_000_000_000, 24);
    assert_eq!(spec.hashes(), 14);
}

#[test]
fn impossible_sizes_are_refused() {
    assert!(matches!(BloomSpec::new(0, 0.01), Err(BloomError::ZeroCapacity)));
    assert!(matches!(BloomSpec::new(u64::MAX, 0.01), Err(BloomError::TooLarge)));
    for rate in [0.0, -0.1, 0.6, 1.0, 1e-300, f64::INFINITY, f64::NAN] {
        assert!(matches!(BloomSpec::new(10, rate), Err(BloomError::BadErrorRate(_))), "{rate}");
    }
}
