//! Keys made from numbers: different numbers give different keys.

use std::ops::Range;

pub fn url(number: u64) -> String {
    format!("https://site{}.example/page/{}", number % 1000, number / 1000)
}

pub fn urls(numbers: Range<u64>) -> impl Iterator<Item = String> {
    numbers.map(url)
}
