//! Jobs in which something has to wait, and must not wait for ever.

use super::rig::{Job, KEYS, Service, assert_exact, lines, prepare};
use crate::failing_calls::stall_temp_files;
use crate::sandbox::{Sandbox, Worker};

#[test]
#[ignore = "slow"]
fn long_lines_that_are_printed_as_they_come_back_do_not_block_each_other() {
    let sandbox = Sandbox::new();
    let line = |number: usize| format!("{number:03}{}\n", "x".repeat(800_000 + number * 333));
    let text: String = (0..300).map(line).collect();
    sandbox.write("in", &text);
    let printed =
        Job::start(&sandbox, "dups --order any --workers 2 -S 128M -j 4 in in").finish().text();
    let mut printed: Vec<_> = printed.split_inclusive('\n').collect();
    printed.sort_unstable();
    assert!(printed.concat() == text);
}

#[test]
fn a_worker_whose_temp_disk_stalls_is_dropped_from_this_job_and_the_next() {
    let (sandbox, keys) = (prepare(KEYS), 15 * KEYS);
    sandbox.write("big", lines(0..keys));
    let mut command = sandbox.command("worker --listen 127.0.0.1:0 -S 32M");
    stall_temp_files(&mut command, &sandbox.path("stalled"));
    let (stalling, other) = (Service::from(Worker::start(command)), Service::new(&sandbox, ""));
    let workers = format!("--worker-timeout 3 --connect {}=9,{}", stalling.address, other.address);
    for (input, keys) in [("big", keys), ("in", KEYS)] {
        let ran = Job::start(&sandbox, &format!("uniq {input} {workers}")).finish();
        assert_exact(&ran.warns("has not answered for 3 seconds"), keys);
    }
    assert!(sandbox.path("stalled").exists());
}
