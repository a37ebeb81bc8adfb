//! MinIO behind a relay, which counts requests, and breaks them as S3 and networks do.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{MODES, Remote};
use crate::sandbox::Ran;
use crate::services::relay::{Fate, Relay, Request, TROUBLES};
use crate::staged::lines;

pub fn relay(decide: impl Fn(&Request) -> Fate + Send + Sync + 'static) -> Relay {
    let endpoint = std::env::var("AWS_ENDPOINT_URL").unwrap();
    Relay::start(endpoint.strip_prefix("http://").unwrap(), decide)
}

/// A relay that gives `fate` to the first this many requests whose heads hold all of `words`.
fn relay_with(words: &'static [&str], times: usize, fate: Fate) -> Relay {
    let seen = AtomicUsize::new(0);
    relay(move |request| {
        let is_meant = words.iter().all(|word| request.head.contains(word));
        if is_meant && seen.fetch_add(1, SeqCst) < times { fate } else { Fate::Pass }
    })
}

pub fn run(remote: &Remote, relay: &Relay, arguments: &str) -> Ran {
    let mut command = remote.sandbox.command(&remote.spell(arguments));
    Ran::from(
        command.env("AWS_ENDPOINT_URL", format!("http://{}", relay.address)).output().unwrap(),
    )
}

fn remote_with(text: &str) -> Remote {
    let remote = Remote::new();
    remote.put("in", text);
    remote
}

#[test]
#[ignore = "needs MinIO"]
fn a_request_that_fails_for_a_while_is_tried_again() {
    let text = lines(20_000);
    for (words, fate) in [
        (&["GET", "range:"][..], Fate::Stall),
        (&["GET", "/in ", "range: bytes=0-"], Fate::StallAfter(5000)),
        (&["GET", ".run", "range: bytes=0-"], Fate::StallAfter(5000)),
        (&["PUT", ".run"], Fate::Answer(400, "RequestTimeout")),
        (&["PUT", ".done"], Fate::Reset),
        (&["PUT", ".done"], Fate::PassAndReset),
    ] {
        let (remote, relay) = (remote_with(&text), relay_with(words, 1, fate));
        run(&remote, &relay, "count @in --job-dir @job --split-size 100K -o @out").ok();
        assert!(remote.get("out") == remote.run("count in").ok(), "{words:?}");
    }
}

#[test]
#[ignore = "needs MinIO"]
fn an_upload_that_is_completed_succeeds_whatever_the_answer_and_the_key_hold() {
    let text: String = (0..120_000).map(|index| format!("{index:0100}\n")).collect();
    let remote = remote_with(&text);
    let relay = relay_with(&["POST", "uploadId"], 1, Fate::PassAndAnswer(500, "InternalError"));
    run(&remote, &relay, "uniq @in -o @out -S 64M").ok();
    assert!(remote.get("out") == text.as_bytes());
    for _ in ["new", "replacing"] {
        remote
            .run("uniq @in --job-dir @SlowDown --restart --output-dir @InternalError -S 64M")
            .ok();
        assert!(remote.parts("InternalError").unwrap() == text.as_bytes());
    }
}

#[test]
#[ignore = "needs MinIO"]
fn a_staged_job_writes_an_upload_again_if_the_server_has_lost_a_part() {
    let remote = remote_with("a\nb\na\n");
    let relay = relay_with(&["POST", "out/part-", "uploadId"], 1, Fate::Answer(400, "InvalidPart"));
    run(&remote, &relay, "uniq @in --job-dir @job --output-dir @out")
        .warns("write task 0 is run again");
    assert_eq!(remote.parts("out").unwrap(), b"a\nb\n");
}

#[test]
#[ignore = "needs MinIO"]
fn throttling_is_waited_out_with_a_warning() {
    let (remote, first) = (remote_with("a\na\n"), Mutex::new(None));
    let relay = relay(move |_| {
        let since = *first.lock().unwrap().get_or_insert_with(Instant::now);
        if since.elapsed() < Duration::from_secs(25) {
            Fate::Answer(503, "SlowDown")
        } else {
            Fate::Pass
        }
    });
    assert_eq!(run(&remote, &relay, "uniq @in").warns("keep failing (503"), b"a\n");
}

#[test]
#[ignore = "needs MinIO"]
fn jobs_are_exact_in_every_mode_while_one_request_in_twenty_fails() {
    let (remote, random) = (remote_with(&lines(6000)), Mutex::new(StdRng::seed_from_u64(1)));
    let relay = relay(move |_| {
        let draw = random.lock().unwrap().random_range(0..20 * TROUBLES.len());
        TROUBLES.get(draw).copied().unwrap_or(Fate::Pass)
    });
    for mode in MODES {
        run(&remote, &relay, &format!("uniq -k 1 @in {mode} --output-dir @out -q")).ok();
        assert!(remote.parts("out") == Some(remote.run("uniq -k 1 in").ok()), "{mode}");
    }
}

#[test]
#[ignore = "needs MinIO"]
fn a_refusal_is_told_by_its_kind() {
    let remote = remote_with("a\n");
    for (words, fate, message) in [
        (&[][..], Fate::Answer(400, "ExpiredToken"), "the session token has expired"),
        (&["GET", "range:"], Fate::Answer(403, "InvalidObjectState"), "Glacier"),
        (&["if-none-match"], Fate::Answer(200, ""), "ignores If-None-Match"),
    ] {
        let relay = relay_with(words, usize::MAX, fate);
        run(&remote, &relay, "uniq @in --job-dir @job --restart -o @out").fails(message);
    }
}

#[test]
#[ignore = "needs MinIO"]
fn only_replacing_an_output_folder_needs_the_right_to_delete() {
    let remote = remote_with("a\na\na\n");
    let relay = relay_with(&["POST", "?delete"], usize::MAX, Fate::Answer(403, "AccessDenied"));
    for (folder, mode) in [("direct", ""), ("staged", "--job-dir @job -q")] {
        let job = format!("uniq @in --output-dir @{folder} {mode}");
        run(&remote, &relay, &job).ok();
        assert_eq!(remote.parts(folder).unwrap(), b"a\n");
    }
    relay.take_requests();
    run(&remote, &relay, "count @in --output-dir @direct").fails("s3:DeleteObject");
    assert!(!relay.take_requests().0.iter().any(reads_records));
}

/// Whether `request` reads more of an object than the five bytes that show if it is Parquet.
fn reads_records(request: &Request) -> bool {
    request.head.contains("range:") && !request.head.contains("range: bytes=0-4\r")
}

#[test]
#[ignore = "needs MinIO"]
fn tasks_make_few_requests_and_wait_for_fewer() {
    let (remote, maps, reduces) = (remote_with(&lines(62 * 1024)), 62, 8);
    let relay = relay(|request| {
        if request.head.contains("map-") {
            std::thread::sleep(Duration::from_millis(300));
        }
        Fate::Pass
    });
    let job = "count @in --job-dir @job --split-size 10K --output-dir @out --engine external";
    run(&remote, &relay, job).ok();
    let mut requests = 0;
    for (stage, tasks) in [("map", maps), ("reduce", reduces), ("write", reduces), ("publish", 1)] {
        // The map tasks run at once only to save time.
        let run_task =
            |index| drop(run(&remote, &relay, &format!("job task @job {stage} {index}")).ok());
        for indexes in Vec::from_iter(0..tasks).chunks(if stage == "map" { 8 } else { 1 }) {
            std::thread::scope(|scope| {
                indexes.iter().for_each(|&index| drop(scope.spawn(move || run_task(index))));
            });
            let (made, round_trips) = relay.take_requests();
            assert!(stage != "reduce" || round_trips <= 25, "{round_trips} round trips");
            requests += made.len();
        }
    }
    assert!(requests <= 4 * maps * reduces + 20 * (maps + 2 * reduces + 1), "{requests} requests");
    assert!(remote.parts("out") == Some(remote.run("count in").ok()));
}

#[test]
#[ignore = "needs MinIO"]
fn an_object_is_read_in_long_ranges_and_a_table_by_many_tasks() {
    let row = |index: usize| format!("{},\"{index:01000}\n\"\n", index % 70_000);
    let remote = remote_with(&("id,text\n".to_owned() + &String::from_iter((0..140_000).map(row))));
    let relay = relay(|_| Fate::Pass);
    let answer = run(&remote, &relay, "count --csv -k id @in -S 64M").ok();
    assert_eq!(relay.take_requests().0.iter().filter(|request| reads_records(request)).count(), 2);
    remote.run("count --csv -k id @in --job-dir @job --split-size 20M -o @out -S 64M").ok();
    assert!(remote.run("job status @job").text().contains("7 of 7 done"));
    assert!(remote.get("out") == answer);
}
