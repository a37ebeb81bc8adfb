//! Files of a job that are lost or altered between its stages.

use std::fs;

use super::{STAGED, STAGES, advance_to, assert_finished, files, sandbox, started_by, started_in};

type Harm = fn(Vec<u8>) -> Option<Vec<u8>>;

const LOSE: Harm = |_| None;
const CUT: Harm = |bytes| Some(bytes[..bytes.len() / 2].into());
const ALTER_START: Harm = |bytes| Some(altered(bytes, |_| 12));
const ALTER_END: Harm = |bytes| Some(altered(bytes, |length| length - 10));

fn altered(mut bytes: Vec<u8>, place: fn(usize) -> usize) -> Vec<u8> {
    let at = place(bytes.len());
    bytes[at] ^= 1;
    bytes
}

#[test]
fn a_damaged_file_is_named_and_only_its_task_is_run_again() {
    let all = &[LOSE, CUT, ALTER_START, ALTER_END][..];
    for (destination, stage, victim, harms) in [
        ("-o", "reduce", "/map-00001-", all),
        ("-o", "write", "/reduce-00001-", all),
        ("-o", "publish", "/write-00001-", all),
        ("--output-dir", "publish", "/.dupmill-part-00001-", &[LOSE, CUT]),
        ("-o", "reduce", "/map-00001.done", &[CUT, ALTER_END]),
    ] {
        for harm in harms {
            let (sandbox, job) = (sandbox(), format!("count {STAGED} {destination} out"));
            advance_to(&sandbox, &job, stage);
            let (path, bytes) =
                files(&sandbox, ".").into_iter().find(|(path, _)| path.contains(victim)).unwrap();
            match harm(bytes) {
                Some(bytes) => sandbox.write(&path, bytes),
                None => fs::remove_file(sandbox.path(&path)).unwrap(),
            }
            let ran = sandbox.run(&format!("{job} -v"));
            assert!(ran.status == Some(0) && ran.stderr.contains(&path[1..]), "{path}: {ran:?}");
            let writer = STAGES[STAGES.iter().position(|name| *name == stage).unwrap() - 1];
            let started = started_in(&ran.stderr);
            let earlier = STAGES.into_iter().take_while(|name| *name != stage);
            let again =
                earlier.flat_map(|name| started.iter().filter(move |it| it.starts_with(name)));
            assert_eq!(Vec::from_iter(again), [&format!("{writer} task 1")], "{path}");
            assert_finished(&sandbox, "count");
        }
    }
}

#[test]
fn one_run_does_not_pass_for_another() {
    let (sandbox, job) = (sandbox(), format!("count {STAGED} -o out"));
    // Both map tasks then write the same entries.
    sandbox.write("in", "1234567\n".repeat(256));
    advance_to(&sandbox, &job, "reduce");
    let runs: Vec<_> =
        files(&sandbox, "job").into_iter().filter(|(path, _)| path.ends_with(".run")).collect();
    sandbox.write(&runs[0].0, &runs[1].1);
    sandbox.run(&job).warns(&runs[0].0);
    assert_finished(&sandbox, "count");
}

#[test]
fn a_lone_task_repairs_all_that_it_needs_however_far_back() {
    for question in ["count", "uniq -k 1", "dups --order bytes"] {
        let (sandbox, job) = (sandbox(), format!("{question} {STAGED} -o out"));
        advance_to(&sandbox, &job, "publish");
        sandbox
            .shell("rm job/work-*/*.run job/work-*/*.part; cd job/work-*; echo > map.manifest")
            .ok();
        sandbox.run("job task job publish 0 -q").ok();
        assert_finished(&sandbox, question);
    }
}

#[test]
fn twins_that_find_the_same_damage_repair_it_once() {
    for _ in 0..10 {
        let (sandbox, job) = (sandbox(), format!("count {STAGED} --output-dir out"));
        advance_to(&sandbox, &job, "publish");
        let script = "rm out/.dupmill-part-00001-*; seq 4 | xargs -P 4 -I @ dupmill job task job publish 0 2>&1";
        assert_eq!(sandbox.shell(script).text().matches("is run again").count(), 1);
        assert_finished(&sandbox, "count");
    }
}

#[test]
fn lost_bounds_are_not_made_anew() {
    for lost in ["reduce-00001-*", "reduce-00001.done"] {
        let (sandbox, job) = (sandbox(), format!("count --order bytes {STAGED} -o out -q"));
        advance_to(&sandbox, &job, "write");
        sandbox.shell(&format!("cd job/work-*; rm bounds.json {lost}")).ok();
        sandbox.run(&job).fails("--restart");
    }
}

#[test]
fn a_task_whose_done_record_is_lost_is_done_again() {
    let (sandbox, job) = (sandbox(), format!("count {STAGED} -o out"));
    advance_to(&sandbox, &job, "publish");
    let record = files(&sandbox, "job").into_keys().find(|path| path.ends_with("map-00001.done"));
    fs::remove_file(sandbox.path(&record.unwrap())).unwrap();
    assert_eq!(started_by(&sandbox, &job), ["map task 1", "publish task 0"]);
    assert_finished(&sandbox, "count");
}
