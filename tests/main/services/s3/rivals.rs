//! One job at a time writes a prefix.

use std::fs::File;
use std::io::Write;
use std::process::Child;
use std::sync::{Mutex, mpsc};

use rustix::process::{Pid, Signal, kill_process};

use super::Remote;
use super::troubles::{relay, run};
use crate::sandbox::{Ran, Running};
use crate::services::relay::Fate;

const TAKEN: &str = "another job is writing this folder";

/// A remote with the inputs `a/x` and `b/x`.
fn remote() -> Remote {
    let remote = Remote::new();
    remote.sandbox.shell("mkdir a b; echo a > a/x; echo b > b/x; mkfifo gate").ok();
    remote
}

/// Starts a job on `a`, which goes on when the pipe is closed. Opening that returns once the output is locked.
fn start(remote: &Remote, options: &str) -> (Child, File) {
    let job = remote.spell(&format!("uniq a --exclude gate {options}"));
    let job = remote.sandbox.command(&job).spawn().unwrap();
    let mut gate = File::create(remote.sandbox.path("gate")).unwrap();
    gate.write_all(b"listed\n").unwrap();
    (job, gate)
}

#[test]
#[ignore = "needs MinIO"]
fn a_second_job_is_refused_while_the_first_lives() {
    for (output, file) in
        [("--output-dir @out", "out/part-00000"), ("--output-dir @out --mirror", "out/x")]
    {
        let remote = remote();
        let (first, gate) = start(&remote, output);
        for mode in ["", "--job-dir @job"] {
            remote.run(&format!("uniq b {output} {mode}")).fails(TAKEN);
        }
        drop(gate);
        Ran::from(first.wait_with_output().unwrap()).ok();
        assert_eq!(remote.get(file), b"a\n");
        assert!(!remote.names("out").iter().any(|name| name.contains("lock")));
    }
}

#[test]
#[ignore = "needs MinIO"]
fn a_job_that_has_fallen_silent_loses_the_prefix_and_then_publishes_nothing() {
    let remote = remote();
    let (first, gate) = start(&remote, "--output-dir @out");
    let mut first = Running(first);
    kill_process(Pid::from_child(&first.0), Signal::STOP).unwrap();
    remote.run("uniq b --output-dir @out").ok();
    kill_process(Pid::from_child(&first.0), Signal::CONT).unwrap();
    drop(gate);
    let message = std::io::read_to_string(first.0.stderr.take().unwrap()).unwrap();
    assert!(message.contains("another job has taken this folder over"), "{message}");
    assert_eq!(remote.names("out"), ["_SUCCESS", "part-00000"]);
    assert_eq!(remote.get("out/part-00000"), b"b\n");
}

#[test]
#[ignore = "needs MinIO"]
fn a_hangup_leaves_no_lock_and_no_upload() {
    let remote = remote();
    remote.sandbox.write("a/x", crate::jobs::numbers(0..200_000, 100));
    let uploads =
        || remote.ask(&format!("prefix={}%2Fout%2Fpart-00000&uploads=", remote.prefix), "UploadId");
    // Nobody reads what it removes, so it stands still in the middle of its upload.
    let job = remote.spell("uniq a a -S 64M --output-dir @out --removed /dev/stdout");
    let mut job = Running(remote.sandbox.command(&job).spawn().unwrap());
    std::io::Read::read_exact(job.0.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    crate::fleet::rig::eventually("the upload begins", || !uploads().is_empty());
    kill_process(Pid::from_child(&job.0), Signal::HUP).unwrap();
    job.0.wait().unwrap();
    assert_eq!((uploads(), remote.names("out")), (vec![], vec![]));
}

#[test]
#[ignore = "needs MinIO"]
fn of_two_mirrors_that_start_at_once_one_succeeds_and_none_is_mixed() {
    let remote = remote();
    remote.sandbox.shell("for n in $(seq 60); do echo a$n > a/$n; echo b$n > b/$n; done").ok();
    for _ in 0..6 {
        let job = |input| remote.spell(&format!("uniq {input} --output-dir @out --mirror"));
        let jobs = ["a", "b"].map(|input| remote.sandbox.command(&job(input)).spawn().unwrap());
        let ended = jobs.map(|job| Ran::from(job.wait_with_output().unwrap()));
        let text = remote.run("uniq @out/").text();
        assert!(text.contains('a') != text.contains('b'), "it is mixed");
        assert_eq!(ended[usize::from(text.contains('b'))].status, Some(0));
        ended.into_iter().filter(|ran| ran.status != Some(0)).for_each(|ran| ran.fails(TAKEN));
    }
}

#[test]
#[ignore = "needs MinIO"]
fn a_job_is_not_restarted_while_one_of_its_tasks_publishes() {
    let (remote, options) = (remote(), "--job-dir @job -o @out");
    remote.run(&format!("uniq a {options} --engine external")).ok();
    for stage in ["map", "reduce", "write"] {
        remote.run(&format!("job task @job {stage} 0")).ok();
    }
    let ((arrive, arrived), (open, gate)) = (mpsc::channel(), mpsc::channel::<()>());
    let gate = Mutex::new(gate);
    let relay = relay(move |request| {
        if request.head.starts_with("PUT") && request.head.contains("/out ") {
            let _ = arrive.send(());
            let _until_it_is_dropped = gate.lock().unwrap().recv();
        }
        Fate::Pass
    });
    std::thread::scope(|scope| {
        let _open = open;
        scope.spawn(|| run(&remote, &relay, "job task @job publish 0 -q").ok());
        arrived.recv().unwrap();
        remote.run(&format!("uniq b {options} --restart")).fails("is publishing");
    });
    assert_eq!(remote.get("out"), b"a\n");
}
