//! Faults that need a process of their own. Each test runs itself again as that process.

use std::io::{BufRead, BufReader, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use dupmill_sketches::{BloomError, BloomFilter, BloomSpec};
use tempfile::tempdir;

use crate::keys::{url, urls};

const CHILD_PATH: &str = "DUPMILL_TEST_CHILD_PATH";

/// In a test's child, the path that it is to work on.
fn child_path() -> Option<PathBuf> {
    env::var_os(CHILD_PATH).map(PathBuf::from)
}

/// Makes `command`, which ends in the test binary, run the current test as a child.
fn as_child(mut command: Command, path: &Path) -> Command {
    let test = thread::current().name().unwrap().to_owned();
    command.args([&test, "--exact", "--nocapture", "--quiet"]).env(CHILD_PATH, path);
    command
}

#[test]
fn a_killed_writer_loses_nothing_marks_only_what_it_printed_and_frees_the_file() {
    const BATCH_KEYS: u64 = 100;
    if let Some(path) = child_path() {
        let mut filter = BloomFilter::open_writable(path).unwrap();
        for first in (0..).step_by(BATCH_KEYS as usize) {
            let unseen = filter.unseen(urls(first..first + BATCH_KEYS)).unwrap();
            for &index in unseen.indexes() {
                println!("{}", first + index as u64);
            }
            unseen.commit().unwrap();
        }
    }

    let folder = tempdir().unwrap();
    let path = folder.path().join("f");
    BloomFilter::create(&path, BloomSpec::new(1_000_000, 1e-9).unwrap()).unwrap();
    let mut known = 0;
    for lines_before_kill in [1, 150, 2000, 7777] {
        let mut command = as_child(Command::new(env::current_exe().unwrap()), &path);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut printed = lines.filter_map(|line| line.unwrap().parse::<u64>().ok());

        let last_read = printed.nth(lines_before_kill - 1).unwrap();
        assert!(matches!(BloomFilter::open_writable(&path), Err(BloomError::Locked(_))));
        child.kill().unwrap();
        child.wait().unwrap();
        let last = printed.last().unwrap_or(last_read);

        let filter = BloomFilter::open_writable(&path).unwrap();
        let present = (0..).find(|&number| !filter.contains(url(number))).unwrap();
        assert!(present >= known.max(last - last % BATCH_KEYS));
        assert!(!urls(last + 1..last + 1000).any(|key| filter.contains(key)));
        assert!(filter.estimated_items().abs_diff(present) <= 5 + present / 200);
        known = present;
    }
}

#[test]
fn a_full_disk_is_an_error_and_the_filter_goes_on_once_there_is_room() {
    if let Some(folder) = child_path() {
        return fill_the_disk(&folder);
    }

    let folder = tempdir().unwrap();
    let on_small_disk = || {
        let mut command = Command::new("unshare");
        let script = r#"mount -t tmpfs -o size=1m none "$0" && exec "$@""#;
        command.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(folder.path());
        command
    };
    if !on_small_disk().arg("true").output().is_ok_and(|output| output.status.success()) {
        return eprintln!("skipped: this system does not let a test mount a small disk");
    }
    let mut command = on_small_disk();
    command.arg(env::current_exe().unwrap());
    let output = as_child(command, folder.path()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
}

fn fill_the_disk(folder: &Path) {
    let is_full = |error| match error {
        BloomError::Io { error, .. } => error.kind() == ErrorKind::StorageFull,
        _ => false,
    };
    let (path, ballast) = (folder.join("f"), folder.join("ballast"));
    let spec = BloomSpec::new(100_000_000, 1e-4).unwrap();
    fs::write(&ballast, vec![1; 512 << 10]).unwrap();

    let mut filter = BloomFilter::create(&path, spec).unwrap();
    let refused = (0..).find(|&number| filter.insert(url(number)).is_err()).unwrap();
    assert!(is_full(filter.insert(url(refused)).unwrap_err()));
    assert!(is_full(BloomFilter::create(folder.join("second"), spec).unwrap_err()));

    // On tmpfs, reading a hole through a mapping would need room too.
    let reader = BloomFilter::open(&path).unwrap();
    assert!(urls(0..refused).all(|key| reader.contains(key)));
    assert!(!urls(refused..10_000).any(|key| reader.contains(key)));

    fs::remove_file(ballast).unwrap();
    assert!(filter.insert(url(refused)).unwrap());
}
