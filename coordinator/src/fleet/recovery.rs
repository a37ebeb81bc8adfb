//! Who owns which partition, round by round. It has no sockets and no clock.

/// How often the entries of a stage are sent at most.
pub const MAX_ROUNDS: usize = 8;

/// Why a job cannot be finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    NoWorkers,
    /// The stage has had all its `rounds`.
    NoRounds {
        rounds: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Pending,
    With(usize),
    Committed,
}

/// Sees to it that each partition is committed exactly once, by the worker that was sent all of it.
pub struct Recovery {
    /// `None` for a worker that is lost.
    weights: Vec<Option<f64>>,
    partitions: Vec<State>,
    rounds: usize,
    max_rounds: usize,
}

impl Recovery {
    /// A job whose first stage may take `max_rounds`.
    pub fn new(weights: Vec<Option<f64>>, partitions: usize, max_rounds: usize) -> Self {
        Self { weights, partitions: vec![State::Pending; partitions], rounds: 0, max_rounds }
    }

    /// Goes on to the next stage with the workers that are left. A partition without entries needs no worker.
    pub fn start_stage(&mut self, have_entries: impl Iterator<Item = bool>, max_rounds: usize) {
        self.partitions =
            have_entries.map(|has| if has { State::Pending } else { State::Committed }).collect();
        (self.rounds, self.max_rounds) = (0, max_rounds);
    }

    /// Drops a worker for good, and takes back what it has not finished. False if it was lost already.
    pub fn lose(&mut self, worker: usize) -> bool {
        let unfinished = self.partitions.iter_mut().filter(|state| **state == State::With(worker));
        unfinished.for_each(|state| *state = State::Pending);
        self.weights[worker].take().is_some()
    }

    /// Whether a worker has been dropped.
    pub fn is_lost(&self, worker: usize) -> bool {
        self.weights[worker].is_none()
    }

    /// Whether to use the whole result that `worker` has returned for `partition`.
    pub fn commit(&mut self, worker: usize, partition: usize) -> bool {
        let state =
            self.partitions.get_mut(partition).filter(|state| **state == State::With(worker));
        state.map(|state| *state = State::Committed).is_some()
    }

    /// Why the job is bound to fail, even if a round is still under way.
    pub fn failure(&self) -> Option<Failure> {
        if !self.partitions.contains(&State::Pending) {
            None
        } else if self.weights.iter().all(Option::is_none) {
            Some(Failure::NoWorkers)
        } else {
            (self.rounds == self.max_rounds).then_some(Failure::NoRounds { rounds: self.rounds })
        }
    }

    /// Ends any round, and plans the next. Each partition goes to the worker that is least loaded
    /// for its weight, so that among W equals partition p goes to worker p mod W.
    ///
    /// Returns each partition's worker, unless the partition is committed; `None` if all are.
    pub fn next(&mut self) -> Result<Option<Vec<Option<usize>>>, Failure> {
        for worker in 0..self.weights.len() {
            if self.partitions.contains(&State::With(worker)) {
                self.lose(worker);
            }
        }
        if let Some(failure) = self.failure() {
            return Err(failure);
        }
        if !self.partitions.contains(&State::Pending) {
            return Ok(None);
        }
        self.rounds += 1;
        let mut loads = vec![0.0; self.weights.len()];
        let owners = self.partitions.iter_mut().map(|state| {
            let candidates = self.weights.iter().enumerate().filter(|_| *state == State::Pending);
            let candidates = candidates
                .filter_map(|(worker, weight)| Some((worker, (loads[worker] + 1.0) / (*weight)?)));
            let (worker, _) = candidates.min_by(|a, b| a.1.total_cmp(&b.1))?;
            (*state, loads[worker]) = (State::With(worker), loads[worker] + 1.0);
            Some(worker)
        });
        Ok(Some(owners.collect()))
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::seq::SliceRandom;
    use rand::{RngExt, SeedableRng};

    use super::*;

    const ROUNDS: usize = 4;

    /// A result on its way to the coordinator, and whether its worker was sent the whole partition.
    #[derive(Clone, Copy)]
    struct Returned {
        worker: usize,
        partition: usize,
        whole: bool,
    }

    /// Runs one plan. Workers die, go silent, wake up late and repeat themselves, at any point of
    /// any of the first few rounds. Returns whether the job ended exact.
    fn simulate(seed: u64) -> bool {
        let random = &mut SmallRng::seed_from_u64(seed);
        let (workers, partitions) = (random.random_range(1..=8), random.random_range(1..=64));
        let (faulty_rounds, fault_rate) =
            (random.random_range(0..=ROUNDS + 1), random.random_range(0.0..0.6));
        let weights = (0..workers).map(|_| Some(random.random_range(0.5..3.0))).collect();
        let mut recovery = Recovery::new(weights, partitions, ROUNDS);
        let (mut healthy, mut commits, mut late) =
            (vec![true; workers], vec![0; partitions], Vec::new());
        for round in 0.. {
            let owners = match recovery.next() {
                Ok(Some(owners)) => owners,
                Ok(None) => break,
                Err(Failure::NoWorkers) => {
                    assert!(!healthy.contains(&true), "seed {seed}: gave up on a healthy worker");
                    return false;
                }
                Err(Failure::NoRounds { .. }) => {
                    assert!(
                        faulty_rounds >= ROUNDS,
                        "seed {seed}: gave up though the faults stopped"
                    );
                    return false;
                }
            };
            assert!(round < ROUNDS, "seed {seed}: too many rounds");
            for (partition, owner) in owners.iter().enumerate() {
                assert_eq!(
                    owner.is_some(),
                    commits[partition] == 0,
                    "seed {seed}: only lost partitions are redone"
                );
            }
            let mut fails = |random: &mut SmallRng, worker: usize, odds: f64| {
                healthy[worker] &= !(round < faulty_rounds && random.random_bool(odds));
                !healthy[worker]
            };
            // A worker that fails during the scan is noticed then, and is sent no more.
            let cut_off: Vec<bool> =
                (0..workers).map(|worker| fails(random, worker, fault_rate / 2.0)).collect();
            (0..workers)
                .filter(|&worker| cut_off[worker])
                .for_each(|worker| _ = recovery.lose(worker));
            let returned = |(partition, owner): (usize, &Option<usize>)| {
                owner.map(|worker| Returned { worker, partition, whole: !cut_off[worker] })
            };
            let mut results: Vec<_> =
                owners.iter().enumerate().filter_map(returned).chain(late.drain(..)).collect();
            results.shuffle(random);
            for result in results {
                let odds = fault_rate * workers as f64 / (partitions + workers) as f64;
                if fails(random, result.worker, odds) && random.random_bool(0.7) {
                    if random.random() {
                        recovery.lose(result.worker);
                    }
                    late.push(result);
                    continue;
                }
                for _ in 0..random.random_range(1..=2) {
                    if recovery.commit(result.worker, result.partition) {
                        assert!(result.whole, "seed {seed}: committed a part of a partition");
                        commits[result.partition] += 1;
                    }
                }
            }
        }
        assert!(commits.iter().all(|&count| count == 1), "seed {seed}: {commits:?}");
        true
    }

    #[test]
    fn every_fault_schedule_ends_exact_or_in_an_error_that_was_bound_to_be() {
        let exact = (0..5000).filter(|&seed| simulate(seed)).count();
        assert!(
            (2500..4900).contains(&exact),
            "both endings should be common, but {exact} were exact"
        );
    }

    #[test]
    fn equal_workers_get_partitions_by_modulo_and_others_by_weight() {
        let first_round = |weights: &[f64]| match Recovery::new(
            weights.iter().copied().map(Some).collect(),
            256,
            1,
        )
        .next()
        {
            Ok(Some(owners)) => owners.into_iter().flatten().collect::<Vec<_>>(),
            step => panic!("{step:?}"),
        };
        assert!(first_round(&[1.0; 3]).into_iter().eq((0..256).map(|partition| partition % 3)));
        let owners = first_round(&[1.0, 1.0, 2.0]);
        assert_eq!(
            [0, 1, 2].map(|worker| owners.iter().filter(|&&owner| owner == worker).count()),
            [64, 64, 128]
        );
    }
}
