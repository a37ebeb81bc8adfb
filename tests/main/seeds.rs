//! The seeds of random tests. `DUPMILL_SEEDS=17..18` replays one, and a wide range searches further.

use std::ops::Range;
use std::sync::mpsc::{self, RecvTimeoutError};

use crate::fleet::rig::PATIENCE;

/// What `case` gives for each of the `usual` seeds, or of those chosen. One that hangs fails the test.
pub fn for_each_seed<T: Send + 'static>(
    usual: Range<u64>,
    case: impl Fn(u64) -> T + Copy + Send + 'static,
) -> Vec<T> {
    let seeds = std::env::var("DUPMILL_SEEDS").map_or(usual, |chosen| {
        let (start, end) = chosen.split_once("..").expect("DUPMILL_SEEDS is a range, as 17..18");
        start.parse().unwrap()..end.parse().unwrap()
    });
    let run = |seed| {
        let (sender, ended) = mpsc::channel();
        std::thread::spawn(move || sender.send(case(seed)).ok());
        ended.recv_timeout(PATIENCE).unwrap_or_else(|error| {
            let fault = if error == RecvTimeoutError::Timeout { "hangs" } else { "fails" };
            panic!("DUPMILL_SEEDS={seed}..{} {fault}", seed + 1)
        })
    };
    seeds.map(run).collect()
}

/// Whether the seeds were chosen by hand, and are too few to reach everything.
pub fn is_replay<T>(results: &[T]) -> bool {
    std::env::var("DUPMILL_SEEDS").is_ok() && results.len() < 100
}

/// Prints its text if the test fails while it lives.
pub struct Clue(pub String);

impl Drop for Clue {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.0);
        }
    }
}

/// One of `choices`.
pub fn pick<T: Copy>(random: &mut rand::rngs::StdRng, choices: &[T]) -> T {
    *rand::seq::IndexedRandom::choose(choices, random).unwrap()
}
