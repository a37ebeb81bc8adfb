//! What the same command, or another, does with a job that is already there.

use std::fs;

use super::fault::Held;
use super::{STAGED, advance_to, assert_finished, files, lines, sandbox, started_by};

#[test]
fn a_finished_job_runs_again_only_if_something_has_changed() {
    for (destination, commit) in [("-o", "out"), ("--output-dir", "out/_SUCCESS")] {
        let (sandbox, options) = (sandbox(), format!("{STAGED} {destination} out"));
        let check = |question: &str, more: &str, tasks: usize| {
            assert_eq!(started_by(&sandbox, &format!("{question} {options} {more}")).len(), tasks);
            assert_finished(&sandbox, question);
        };
        check("dups", "", 7);
        check("dups", "", 0);
        check("dups", "--restart", 7);
        fs::remove_file(sandbox.path(commit)).unwrap();
        check("dups", "", 7);
        sandbox.write(commit, "written by something else\n");
        check("dups", "", 7);
        check("dups -c", "", 7);
        sandbox.write("in", lines(50));
        check("dups -c", "", 4);
    }
}

#[test]
fn an_unfinished_job_refuses_other_options_and_stays_as_it_was() {
    let (sandbox, job) = (sandbox(), format!("dups {STAGED} -o out"));
    sandbox.write("more", "line\n");
    advance_to(&sandbox, &job, "reduce");
    let before = files(&sandbox, ".");
    for (old, new, change) in [
        ("dups", "uniq", "options"),
        ("dups", "dups -i", "options"),
        ("dups", "dups -k 1", "options"),
        ("dups", "dups --order bytes", "options"),
        ("dups", "dups --min-count 3", "options"),
        ("dups", "dups --hash sip", "options"),
        ("dups", "dups --exclude more", "options"),
        ("1K", "2K", "options"),
        ("-o out", "-o other", "options"),
        ("-o out", "--output-dir out", "options"),
        ("dups in", "dups more", "inputs"),
        ("dups in", "dups in more", "inputs"),
    ] {
        let refusal = format!("its {change} were different; add --restart");
        sandbox.run(&job.replace(old, new)).fails(&refusal);
    }
    assert_eq!(files(&sandbox, "."), before);
}

#[test]
fn a_changed_input_is_refused_until_a_restart() {
    for change in ["echo more >>in", "truncate -s 1500 in", "touch -d 2001-01-01 in"] {
        let (sandbox, job) = (sandbox(), format!("dups {STAGED} -o out"));
        advance_to(&sandbox, &job, "map");
        sandbox.shell(change).ok();
        sandbox.run("job task job map 0").fails("changed");
        sandbox.run(&job).fails("has changed; add --restart");
        sandbox.run(&format!("{job} --restart")).ok();
        assert_finished(&sandbox, "dups");
    }
}

const REWRITE: &str = "touch -r in stamp; tr k K <in >new; cat new >in; touch -r stamp in";

#[test]
fn an_input_that_is_rewritten_with_the_same_size_and_time_has_changed() {
    let (finished, unfinished, job) = (sandbox(), sandbox(), format!("dups {STAGED} -o out"));
    finished.run(&job).ok();
    finished.shell(REWRITE).ok();
    finished.run(&job).ok();
    assert_finished(&finished, "dups");

    advance_to(&unfinished, &job, "reduce");
    unfinished.shell(REWRITE).ok();
    unfinished.run(&job).fails("has changed; add --restart");
}

#[test]
fn a_job_that_an_earlier_release_planned_notices_such_an_input_once_it_is_finished() {
    let (sandbox, job) = (sandbox(), format!("dups {STAGED} -o out"));
    advance_to(&sandbox, &job, "map");
    let mut plan: serde_json::Value =
        serde_json::from_slice(&sandbox.read("job/plan.json")).unwrap();
    plan["body"].as_object_mut().unwrap().remove("audience").unwrap();
    let input = plan["body"]["corpus"]["inputs"][0].as_object_mut().unwrap();
    input.remove("change_time").unwrap();
    let mut checksum = flate2::Crc::new();
    checksum.update(plan["body"].to_string().as_bytes());
    plan["checksum"] = checksum.sum().into();
    sandbox.write("job/plan.json", plan.to_string());

    assert_eq!([(); 2].map(|()| started_by(&sandbox, &job).len()), [7, 0]);
    sandbox.shell(REWRITE).ok();
    sandbox.run(&job).ok();
    assert_finished(&sandbox, "dups");
}

#[test]
fn a_finished_job_whose_output_was_replaced_by_one_of_the_same_length_runs_again() {
    for (destination, file) in [("-o", "out"), ("--output-dir", "out/part-00000")] {
        let (sandbox, job) = (sandbox(), format!("dups {STAGED} {destination} out"));
        sandbox.run(&job).ok();
        sandbox.shell(&format!("sed -i s/k/K/ {file}")).ok();
        sandbox.run(&job).ok();
        assert_finished(&sandbox, "dups");
    }
}

#[test]
fn an_input_that_differs_only_in_its_bytes_is_caught_when_it_is_read_again() {
    let (sandbox, job) = (sandbox(), format!("uniq -k 1 {STAGED} -o out --removed removed"));
    advance_to(&sandbox, &job, "write");
    sandbox.shell("tr k K <in >new && touch -r in new && mv new in").ok();
    sandbox.run(&job).fails("changed");
    assert!(!sandbox.path("out").exists());
}

#[test]
fn memory_threads_and_spellings_may_change_on_resume() {
    let sandbox = sandbox();
    sandbox.write("in", lines(200) + &format!("{}\n", "x".repeat(100_000)).repeat(2));
    let options = "--split-size 100K -o out";
    sandbox.run(&format!("dups in --job-dir job {options} -S 1G --engine external")).ok();
    sandbox.run("job task job map 0 -S 256M -j 2").ok();
    let started = started_by(&sandbox, &format!("dups ./in --job-dir job/ {options} -S 32M -j 1"));
    assert_eq!(started[0], "map task 1");
    assert_finished(&sandbox, "dups");
}

#[test]
fn the_report_of_a_finished_job_is_given_again() {
    let sandbox = sandbox();
    for name in ["first", "second"] {
        sandbox.run(&format!("dups {STAGED} -o out --report {name}")).ok();
    }
    let report: serde_json::Value = serde_json::from_slice(&sandbox.read("second")).unwrap();
    assert_eq!((&report["lines"], &report["bytes"]), (&200.into(), &2000.into()));
}

#[test]
fn a_finished_job_that_has_lost_or_gained_a_part_is_rebuilt() {
    let (sandbox, job) = (sandbox(), format!("uniq {STAGED} --output-dir out"));
    sandbox.run(&job).ok();
    for change in
        ["rm out/part-00001", "echo more >> out/part-00001", "echo stray > out/part-00007"]
    {
        sandbox.shell(change).ok();
        sandbox.run(&job).ok();
        assert_finished(&sandbox, "uniq");
    }
}

#[test]
fn of_two_commands_that_start_a_job_afresh_at_once_at_least_one_succeeds() {
    let (sandbox, job) = (sandbox(), format!("uniq {STAGED} --output-dir out"));
    sandbox.run(&job).ok();
    for round in 1..=30 {
        sandbox.write("in", lines(200 - round));
        // Both have read the old schedule when they are let go.
        let twins = [(); 2].map(|()| Held::at(2, sandbox.command(&job)).unwrap());
        let ended = std::thread::scope(|scope| {
            twins.map(|twin| scope.spawn(|| twin.release())).map(|twin| twin.join().unwrap())
        });
        assert!(ended.iter().any(|ran| ran.status == Some(0)), "{ended:?}");
        assert_finished(&sandbox, "uniq");
    }
}
