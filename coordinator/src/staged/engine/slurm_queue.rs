//! Slurm's client programs, and the arrays that one submission has in its queue.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use std::{env, mem, thread};

use dupmill_common::error::{Error, Result};
use dupmill_common::threads::lock;

use super::error::{cannot_run, interrupted, one_line, tool_error};

/// Slurm's own default for `MaxArraySize`.
const DEFAULT_ARRAY_TASKS: usize = 1001;
/// Keeps an array's list of indexes far below the system's limit on one argument.
const MAX_ARRAY_TASKS: usize = 4096;
const CANCEL_WAIT: Duration = Duration::from_millis(1500);
const FINAL_STATES: [&str; 10] = [
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "REVOKED",
    "TIMEOUT",
];

/// Slurm's job id for a whole array.
pub(super) type ArrayId = u64;

/// A line of `squeue`.
#[derive(Debug, PartialEq)]
pub(super) struct Element {
    pub(super) array: ArrayId,
    /// `None` where the line stands for several elements that never started.
    pub(super) position: Option<usize>,
    pub(super) state: String,
    /// Separated by commas.
    pub(super) partitions: String,
    /// Why the element is waiting.
    pub(super) reason: String,
    pub(super) comment: String,
}

impl Element {
    const FORMAT: &str = "--format=%F|%K|%T|%P|%r|%k";

    pub(super) fn parse(line: &str) -> Option<Self> {
        let mut fields = line.splitn(6, '|');
        Some(Self {
            array: fields.next()?.parse().ok()?,
            position: fields.next()?.parse().ok(),
            state: fields.next()?.to_owned(),
            partitions: fields.next()?.to_owned(),
            reason: fields.next()?.to_owned(),
            comment: fields.next()?.to_owned(),
        })
    }

    pub(super) fn has_ended(&self) -> bool {
        FINAL_STATES.contains(&self.state.as_str())
    }
}

/// The arrays that may still be running. Shared with the signal thread.
#[derive(Default)]
pub(super) struct Queue {
    closed: AtomicBool,
    /// Locked while `sbatch` runs, so that a cancellation cannot miss the array it creates.
    submitted: Mutex<Arrays>,
}

/// The ids of arrays, under the option that selects their cluster if `--clusters` had `sbatch` choose one.
type Arrays = BTreeMap<Option<String>, Vec<String>>;

impl Queue {
    /// Runs `sbatch`, whose arguments must include `--parsable`.
    pub(super) fn submit(&self, args: Vec<OsString>) -> Result<ArrayId> {
        let mut submitted = lock(&self.submitted);
        self.check_open()?;
        let printed = run("sbatch", args)?;
        // A site's wrapper may print notices as well.
        let Some((array, cluster)) = printed.lines().rev().find_map(parse_receipt) else {
            let message = format!("it gave no job id, but {:?}", one_line(&printed));
            return Err(tool_error("sbatch", &message));
        };
        let option = cluster.map(|cluster| format!("--clusters={cluster}"));
        submitted.entry(option).or_default().push(array.to_string());
        Ok(array)
    }

    /// Lists the elements that Slurm still remembers, ended or not.
    pub(super) fn poll(&self) -> Result<Vec<Element>> {
        let selections = lock(&self.submitted).clone();
        let mut elements = Vec::new();
        for (cluster, arrays) in selections {
            let jobs = format!("--jobs={}", arrays.join(","));
            let options =
                ["--noheader", "--all", "--array", "--states=all", Element::FORMAT, &jobs];
            match run("squeue", options.into_iter().chain(cluster.as_deref())) {
                Ok(listing) => elements.extend(listing.lines().filter_map(Element::parse)),
                Err(Error::Other(message)) if message.contains("Invalid job id") => {}
                Err(error) => return Err(error),
            }
        }
        self.check_open()?;
        Ok(elements)
    }

    /// Notes that all the arrays have ended.
    pub(super) fn forget(&self) {
        lock(&self.submitted).clear();
    }

    /// Cancels the arrays and refuses new ones. Returns in time even if Slurm does not answer.
    pub(super) fn close(self: &Arc<Self>) {
        self.closed.store(true, Ordering::SeqCst);
        let queue = Arc::clone(self);
        let (done, finished) = mpsc::channel();
        let canceller = thread::Builder::new().spawn(move || {
            queue.cancel();
            let _ = done.send(());
        });
        match canceller {
            Ok(_) => drop(finished.recv_timeout(CANCEL_WAIT)),
            Err(_) => self.cancel(),
        }
    }

    fn cancel(&self) {
        let mut submitted = lock(&self.submitted);
        for (cluster, arrays) in mem::take(&mut *submitted) {
            if let Err(error) = run("scancel", cluster.iter().chain(&arrays)) {
                tracing::error!("Slurm jobs {} may still be running: {error}", arrays.join(", "));
            }
        }
    }

    fn check_open(&self) -> Result<()> {
        if self.closed.load(Ordering::SeqCst) { Err(interrupted()) } else { Ok(()) }
    }
}

/// How many tasks the cluster allows in one array.
pub(super) fn max_array_tasks() -> usize {
    // If Slurm is missing or down, sbatch is about to say so.
    array_limit(&run("scontrol", ["show", "config"]).unwrap_or_default())
}

fn array_limit(config: &str) -> usize {
    let setting = |name: &str| {
        let value = config.split_once(name)?.1.trim_start_matches([' ', '=']);
        value.split(|it: char| !it.is_ascii_digit()).next()?.parse::<usize>().ok()
    };
    let size = setting("MaxArraySize").unwrap_or(DEFAULT_ARRAY_TASKS);
    setting("max_array_tasks").unwrap_or(size).min(size).clamp(1, MAX_ARRAY_TASKS)
}

/// Reads `ID` or `ID;CLUSTER`.
fn parse_receipt(line: &str) -> Option<(ArrayId, Option<String>)> {
    let mut fields = line.trim().split(';');
    Some((fields.next()?.parse().ok()?, fields.next().map(str::to_owned)))
}

/// Runs one of Slurm's programs, and gives what it printed.
fn run(tool: &'static str, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<String> {
    let mut command = Command::new(tool);
    // In a group of its own, Ctrl-C cannot stop sbatch between submitting and printing the id.
    command.args(args).process_group(0);
    // These would filter the queue, hiding arrays or sparing them.
    for (name, _) in env::vars_os() {
        if [&b"SQUEUE_"[..], b"SCANCEL_"].iter().any(|it| name.as_encoded_bytes().starts_with(it)) {
            command.env_remove(name);
        }
    }
    let output = command.output().map_err(|error| cannot_run(tool, &error))?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let said = String::from_utf8_lossy(&output.stderr).replace(&format!("{tool}: error: "), "");
    let message = if said.trim().is_empty() { output.status.to_string() } else { one_line(&said) };
    Err(tool_error(tool, &message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_array_is_as_long_as_the_lowest_limit_allows() {
        for (config, expected) in [
            ("", DEFAULT_ARRAY_TASKS),
            ("MaxArraySize            = 50\nMaxJobCount = 9", 50),
            ("MaxArraySize = 4000001", MAX_ARRAY_TASKS),
            ("MaxArraySize = 900\nSchedulerParameters = defer,max_array_tasks=20,x=1", 20),
            ("MaxArraySize = 0", 1),
        ] {
            assert_eq!(array_limit(config), expected, "{config}");
        }
    }

    #[test]
    fn a_receipt_is_an_id_and_perhaps_a_cluster() {
        assert_eq!(parse_receipt("12"), Some((12, None)));
        assert_eq!(parse_receipt("12;big"), Some((12, Some("big".to_owned()))));
        assert_eq!(parse_receipt("maintenance on Friday"), None);
    }

    #[test]
    fn an_element_has_ended_only_in_a_final_state() {
        let failed = Element::parse("7|2|FAILED|main|NonZeroExitCode|a|b").unwrap();
        assert!(failed.has_ended() && failed.position == Some(2) && failed.comment == "a|b");
        for line in ["7|3-9|PENDING|", "7|2|COMPLETING|", "7|2|SOME_NEW_STATE|"] {
            assert!(!Element::parse(&format!("{line}main|None|")).unwrap().has_ended(), "{line}");
        }
    }
}
