//! Why none of a stage's tasks runs: worth a warning, or the end of the job.

use std::collections::HashSet;
use std::time::Duration;

use dupmill_common::error::{Error, Result};

use super::slurm_queue::Element;

/// Slurm's first reason is often not its last.
const SETTLING_TIME: Duration = Duration::from_secs(5);
/// A busy cluster is no news until a stage has waited for this long.
const QUEUEING_TIME: Duration = Duration::from_secs(120);
const ORDINARY: [&str; 4] = ["None", "Priority", "Resources", "JobArrayTaskLimit"];
/// Reasons that lie in what the job asks for, as do all limits for one job or node.
const HOPELESS: [&str; 9] = [
    "AccountNotAllowed",
    "BadConstraints",
    "DependencyNeverSatisfied",
    "InvalidQOS",
    "MaxMemPerLimit",
    "PartitionConfig",
    "PartitionNodeLimit",
    "PartitionTimeLimit",
    "QOSNotAllowed",
];

/// Follows the listings of one submission's arrays.
#[derive(Default)]
pub(super) struct PendingWatch {
    /// The reason in the last listing, and when it was first given.
    current: Option<(String, Duration)>,
    shown: HashSet<String>,
}

impl PendingWatch {
    /// Takes the `listing` that came at the time `now`. Returns a warning, once for each reason.
    pub fn note(&mut self, listing: &[Element], now: Duration) -> Result<Option<String>> {
        let mut unfinished = listing.iter().filter(|element| !element.has_ended());
        let all_wait = unfinished.clone().all(|element| element.state == "PENDING");
        let Some(first) = unfinished.next().filter(|_| all_wait) else {
            self.current = None;
            return Ok(None);
        };
        let is_ordinary = |element: &Element| ORDINARY.contains(&element.reason.as_str());
        let Element { array, reason, partitions, .. } =
            [first].into_iter().chain(unfinished).find(|it| !is_ordinary(it)).unwrap_or(first);
        self.current.take_if(|(earlier, _)| earlier != reason);
        let waited = now - self.current.get_or_insert_with(|| (reason.clone(), now)).1;
        if waited < if ORDINARY.contains(&reason.as_str()) { QUEUEING_TIME } else { SETTLING_TIME }
        {
            return Ok(None);
        }
        // With several partitions, the reason may be true of only one.
        if is_hopeless(reason) && !partitions.contains(',') {
            return Err(Error::Usage(format!(
                "Slurm job {array} can never start ({reason}); ask for what the cluster allows, with --engine-arg, -S or -j, and run the command again"
            )));
        }
        let is_new = self.shown.insert(reason.clone());
        Ok(is_new.then(|| format!("Slurm job {array} is waiting to start ({reason})")))
    }
}

fn is_hopeless(reason: &str) -> bool {
    let is_limit = ["PerJob", "PerJobLimit", "PerNode"].iter().any(|end| reason.ends_with(end));
    is_limit || reason.starts_with("QOSMin") || HOPELESS.contains(&reason)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is said when the same `lines` of `squeue` come once a minute, four times.
    fn said(lines: &[&str]) -> Vec<String> {
        let listing: Vec<_> = lines.iter().map(|line| Element::parse(line).unwrap()).collect();
        let mut watch = PendingWatch::default();
        let note = |minute| match watch.note(&listing, Duration::from_secs(60) * minute) {
            Ok(warning) => Some(format!("{minute}: {}", warning?)),
            Err(_) => Some(format!("{minute}: error")),
        };
        (0..4).filter_map(note).collect()
    }

    #[test]
    fn a_reason_that_lasts_is_shown_once_and_a_hopeless_one_is_an_error() {
        let waits =
            |minute, reason| [format!("{minute}: Slurm job 7 is waiting to start ({reason})")];
        assert_eq!(said(&["7|0|PENDING|a|Priority|"]), waits(2, "Priority"));
        assert_eq!(
            said(&["7|0|PENDING|a|QOSMaxJobsPerUserLimit|"]),
            waits(1, "QOSMaxJobsPerUserLimit")
        );
        assert_eq!(said(&["7|0|PENDING|a,b|PartitionTimeLimit|"]), waits(1, "PartitionTimeLimit"));
        assert_eq!(said(&["7|0|RUNNING|a|None|", "7|1|PENDING|a|PartitionConfig|"]), [""; 0]);
        for reason in ["PartitionTimeLimit", "QOSMaxWallDurationPerJobLimit", "AssocMaxMemPerNode"]
        {
            assert_eq!(
                said(&["7|0|COMPLETED|a|None|", &format!("7|1|PENDING|a|{reason}|")])[0],
                "1: error"
            );
        }
    }
}
