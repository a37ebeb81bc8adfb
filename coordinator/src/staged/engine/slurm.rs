//! Runs a job on Slurm: a stage at a time, as job arrays, and again for what is left unfinished.

use std::collections::HashMap;
use std::ffi::OsString;
use std::num::NonZero;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use dupmill_common::error::{Error, Result};
use dupmill_common::files::cleanup;

use super::error::{NO_RESULT, task_error};
use super::slurm_pending::PendingWatch;
use super::slurm_queue::{ArrayId, Element, Queue, max_array_tasks};
use super::submission::{Backlog, Submission};

const TASK_SCRIPT: &str = include_str!("slurm_task.sh");
/// Slurm's limit also counts the script, the kernel's buffers and pages that are not yet written. So a task
/// asks for an eighth more than its cap, and at least this.
const MIN_HEADROOM_BYTES: u64 = 128 << 20;
const ARRAY_INDEXES: &str = "dupmill chooses the indexes of Slurm's arrays; to run at most N tasks at once, give --engine-arg=--array=%N";
const MAX_ATTEMPTS: u32 = 3;
const FIRST_POLL: Duration = Duration::from_millis(100);
const SLOWEST_POLL: Duration = Duration::from_secs(15);
/// How many polls in a row may fail, as they do while the controller restarts.
const MAX_FAILED_POLLS: u32 = 30;

/// Runs every unfinished task through `sbatch`, giving each up to three attempts.
pub fn run_on_slurm(submission: &Submission) -> Result<()> {
    let queue = Arc::new(Queue::default());
    let _guard = cleanup::on_interrupt({
        let queue = Arc::clone(&queue);
        move || queue.close()
    });
    run_stages(submission, &queue).inspect_err(|_| queue.close())
}

fn run_stages(submission: &Submission, queue: &Queue) -> Result<()> {
    let script = submission.log_dir.join("task.sh");
    fs::write(&script, TASK_SCRIPT).map_err(Error::io("write", script.display()))?;
    let throttle = throttle(submission.engine_args)?;
    let mut watch = PendingWatch::default();
    let mut array_tasks = max_array_tasks();
    // By stage and index: how often a task was tried, and why its last attempt failed, if it did.
    let mut attempts = HashMap::<(&str, usize), (u32, Option<String>)>::new();

    while let Some(Backlog { stage, tasks }) = submission.backlogs()?.into_iter().next() {
        let spent = |&index: &usize| match attempts.get(&(stage, index)) {
            Some((MAX_ATTEMPTS, last_failure)) => Some((index, last_failure)),
            _ => None,
        };
        if let Some((index, last_failure)) = tasks.iter().find_map(spent) {
            match last_failure {
                Some(message) => return Err(task_error(stage, index, message)),
                None if submission.result_appears(stage, index)? => continue,
                None => return Err(task_error(stage, index, NO_RESULT)),
            }
        }

        let (mut arrays, mut unsubmitted) = (Vec::new(), &tasks[..]);
        // A throttle holds for each array, so there must be only one at a time.
        while !unsubmitted.is_empty() && (throttle.is_none() || arrays.is_empty()) {
            let (batch, rest) = unsubmitted.split_at(array_tasks.min(unsubmitted.len()));
            // A refusal is most likely a limit on queued jobs, such as MaxSubmitJobs.
            match queue.submit(sbatch_args(submission, &script, stage, batch, throttle)) {
                Ok(array) => {
                    arrays.push((array, batch));
                    unsubmitted = rest;
                }
                // The rest go in when these have ended.
                Err(Error::Other(_)) if !arrays.is_empty() => break,
                Err(Error::Other(_)) if batch.len() > 1 => array_tasks = batch.len() / 2,
                Err(error) => return Err(error),
            }
        }

        let elements = wait(queue, &mut watch, submission.warn)?;
        for (array, batch) in arrays {
            for (position, &index) in batch.iter().enumerate() {
                let element = elements.get(&(array, position));
                let (count, last_failure) = attempts.entry((stage, index)).or_default();
                *count += 1;
                *last_failure =
                    failure(submission.log_dir, array, position, element).inspect(|message| {
                        tracing::info!("{stage} task {index} failed: {}", message.escape_debug())
                    });
            }
        }
    }
    Ok(())
}

/// How many tasks may run at once, if the user's arguments say so with `--array=%N`.
fn throttle(args: &[OsString]) -> Result<Option<NonZero<u32>>> {
    let (mut args, mut throttle) = (args.iter().map(|arg| arg.to_string_lossy()), None);
    while let Some(arg) = args.next() {
        let (name, value) = match arg.split_once('=') {
            _ if arg.starts_with("-a") => ("--array", &arg[2..]),
            pair => pair.unwrap_or((&arg, "")),
        };
        // sbatch also takes the start of an option's name.
        if name.len() > "--a".len() && "--array".starts_with(name) {
            let value =
                if value.is_empty() { args.next().unwrap_or_default() } else { value.into() };
            let tasks = value.strip_prefix('%').and_then(|tasks| tasks.parse().ok());
            throttle = Some(tasks.ok_or(Error::Usage(ARRAY_INDEXES.into()))?);
        }
    }
    Ok(throttle)
}

/// The arguments for one array. A later option overrides an earlier one, and the user's text is
/// only ever an argument of the script, so nothing interprets it.
fn sbatch_args(
    submission: &Submission,
    script: &Path,
    stage: &str,
    tasks: &[usize],
    throttle: Option<NonZero<u32>>,
) -> Vec<OsString> {
    let mut defaults = vec![format!("--job-name=dupmill-{stage}"), "--output=/dev/null".to_owned()];
    defaults.extend(submission.threads.map(|threads| format!("--cpus-per-task={threads}")));
    // sbatch refuses two kinds of memory request together.
    if !submission.engine_args.iter().any(|arg| arg.as_encoded_bytes().starts_with(b"--mem-per-")) {
        let mebibytes = submission
            .memory_bytes
            .map(|bytes| (bytes + (bytes / 8).max(MIN_HEADROOM_BYTES)).div_ceil(1 << 20));
        defaults.extend(mebibytes.map(|mebibytes| format!("--mem={mebibytes}M")));
    }
    let indexes: Vec<_> = tasks.iter().map(usize::to_string).collect();
    let throttle = throttle.map(|tasks| format!("%{tasks}")).unwrap_or_default();

    let mut args: Vec<OsString> = defaults.into_iter().map(OsString::from).collect();
    args.extend_from_slice(submission.engine_args);
    args.extend([
        "--parsable".into(),
        format!("--array=0-{}{throttle}", tasks.len() - 1).into(),
        script.into(),
        submission.log_dir.into(),
        submission.program.into(),
        submission.job_dir.into(),
        stage.into(),
        indexes.join(",").into(),
    ]);
    args.extend_from_slice(submission.task_args);
    args
}

/// Waits until every submitted array has ended, and gives the last that was seen of each element,
/// since Slurm forgets an element some minutes after its end.
fn wait(
    queue: &Queue,
    watch: &mut PendingWatch,
    warn: &dyn Fn(&str),
) -> Result<HashMap<(ArrayId, usize), Element>> {
    let started = Instant::now();
    let mut elements = HashMap::new();
    let mut failed_polls = 0;
    loop {
        // So polling adds at most a tenth to a stage's time, and a long stage costs Slurm little.
        let pause = (started.elapsed() / 10).max(Duration::from_secs(failed_polls.into()));
        thread::sleep(pause.clamp(FIRST_POLL, SLOWEST_POLL));
        match queue.poll() {
            Ok(listing) => {
                failed_polls = 0;
                watch.note(&listing, started.elapsed())?.inspect(|warning| warn(warning));
                let all_ended = listing.iter().all(Element::has_ended);
                for element in listing {
                    if let Some(position) = element.position {
                        elements.insert((element.array, position), element);
                    }
                }
                if all_ended {
                    queue.forget();
                    return Ok(elements);
                }
            }
            Err(Error::Other(_)) if failed_polls < MAX_FAILED_POLLS => failed_polls += 1,
            Err(error) => return Err(error),
        }
    }
}

/// Why an attempt failed, if it did: in the task's own words where they are to be had.
fn failure(
    log_dir: &Path,
    array: ArrayId,
    position: usize,
    element: Option<&Element>,
) -> Option<String> {
    let state = element.filter(|element| element.has_ended()).map(|it| it.state.as_str());
    let job = format!("{array}_{position}");
    let ended_as = |state: &str| format!("Slurm job {job} ended as {state}");
    match state {
        Some("COMPLETED") => None,
        Some("OUT_OF_MEMORY") => {
            Some(ended_as("OUT_OF_MEMORY; ask for more with --engine-arg=--mem=SIZE"))
        }
        Some("TIMEOUT") => {
            Some(ended_as("TIMEOUT; ask for longer with --engine-arg=--time=MINUTES"))
        }
        _ => {
            let written = fs::read(log_dir.join(format!("{job}.error"))).ok();
            let written = written.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            let commented = || Some(element?.comment.strip_prefix("dupmill: ")?.to_owned());
            let unexplained =
                || ended_as(state.unwrap_or("CANCELLED, or left the queue without a known state"));
            Some(written.or_else(commented).unwrap_or_else(unexplained))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn args_with(engine_arg: &str) -> Vec<OsString> {
        let submission = Submission {
            program: Path::new("/bin/dupmill"),
            job_dir: "/a b/%j;$x".as_ref(),
            task_args: &["-j".into(), "2".into()],
            engine_args: &[engine_arg.into()],
            memory_bytes: Some((64 << 20) + 1),
            threads: Some(2),
            log_dir: Path::new("/log"),
            pending: &|| Ok(Vec::new()),
            warn: &|_| {},
        };
        sbatch_args(&submission, Path::new("/log/task.sh"), "map", &[3, 4000], None)
    }

    #[test]
    fn the_users_options_follow_the_defaults_and_paths_stay_arguments() {
        let expected = "--job-name=dupmill-map|--output=/dev/null|--cpus-per-task=2|--mem=193M|\
            --mem=1G|--parsable|--array=0-1|/log/task.sh|\
            /log|/bin/dupmill|/a b/%j;$x|map|3,4000|-j|2";
        assert_eq!(args_with("--mem=1G"), expected.split('|').collect::<Vec<_>>());
    }

    #[test]
    fn a_throttle_is_read_in_every_spelling_and_indexes_are_refused() {
        let read = |args: &str| {
            throttle(&Vec::from_iter(args.split(' ').map(OsString::from)))
                .ok()
                .map(|it| it.map(u32::from))
        };
        for args in ["--array=%20", "--array %20", "-a%20", "-a %20", "--array=%3 --arr=%20 -A x"] {
            assert_eq!(read(args), Some(Some(20)), "{args}");
        }
        assert_eq!(read("--account=a --time=5"), Some(None));
        for args in ["--array=0-9", "--array=0-9%2", "-a %0", "--array"] {
            assert_eq!(read(args), None, "{args}");
        }
    }

    #[test]
    fn memory_is_not_asked_for_in_two_ways() {
        assert!(!args_with("--mem-per-cpu=1G").contains(&"--mem=193M".into()));
    }
}
