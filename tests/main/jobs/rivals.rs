//! One job at a time writes a folder.

use super::with;
use crate::sandbox::{Ran, Sandbox};
use crate::staged::fault::Held;
use crate::staged::files;

const OUTPUTS: [&str; 2] = ["--output-dir out", "--output-dir out --mirror"];
const TAKEN: &str = "another job is writing this folder";

/// The folders `a` and `b` have files of the same names, with their own letter for a text.
fn sandbox() -> Sandbox {
    with(&[("a/x", b"a1\n"), ("a/y", b"a2\n"), ("b/x", b"b1\n"), ("b/y", b"b2\n")])
}

/// The text of all files in `out`, which must be committed, and hold no lock or draft.
#[track_caller]
fn published(sandbox: &Sandbox) -> String {
    let mut files = files(sandbox, "out");
    files.remove("out/.dupmill-mirror");
    assert!(files.contains_key("out/_SUCCESS") && !files.keys().any(|name| name.contains("/.")));
    String::from_utf8(files.into_values().flatten().collect()).unwrap()
}

/// Holds `command` at the first step at which a file in `out` shows that it is at work.
fn hold(sandbox: &Sandbox, set_up: impl Fn(), command: &str) -> Held {
    let is_hidden = |name: &String| name.starts_with(".dupmill-") && !name.contains("part-");
    let held = (1..).find_map(|step| {
        sandbox.shell("rm -rf out job").ok();
        set_up();
        let held = Held::at(step, sandbox.command(command)).expect("it locks the folder");
        (sandbox.path("out").is_dir() && sandbox.names("out").iter().any(is_hidden)).then_some(held)
    });
    held.unwrap()
}

#[test]
fn a_second_job_is_refused_until_the_first_has_ended_or_is_killed() {
    for output in OUTPUTS {
        for mode in ["", "--workers 1", "--job-dir job"] {
            let (sandbox, first) = (sandbox(), format!("uniq a {output} {mode}"));
            let held = hold(&sandbox, || (), &first);
            for second in ["", "--mirror", "--workers 1", "--job-dir other"] {
                sandbox.run(&format!("uniq b --output-dir out {second}")).fails(TAKEN);
            }
            held.release().ok();
            assert_eq!(published(&sandbox), "a1\na2\n", "{first}");

            drop(hold(&sandbox, || (), &first));
            sandbox.run(&format!("uniq b {output}")).ok();
            assert_eq!(published(&sandbox), "b1\nb2\n", "{first}");
        }
    }
}

#[test]
fn a_publish_task_that_no_command_waits_for_takes_its_turn_too() {
    for output in OUTPUTS {
        let (sandbox, publish) = (sandbox(), "job task job publish 0");
        let prepare = || {
            sandbox.run(&format!("uniq a {output} --job-dir job --engine external")).ok();
            for stage in ["map", "reduce", "write"] {
                sandbox.run(&format!("job task job {stage} 0")).ok();
            }
        };
        let held = hold(&sandbox, prepare, publish);
        sandbox.run(&format!("uniq b {output}")).fails(TAKEN);
        held.release().ok();
        assert_eq!(published(&sandbox), "a1\na2\n");

        let held = hold(&sandbox, prepare, &format!("uniq b {output}"));
        sandbox.run(publish).fails(TAKEN);
        held.release().ok();
        assert_eq!(published(&sandbox), "b1\nb2\n");
    }
}

#[test]
fn a_job_whose_lock_is_gone_publishes_nothing() {
    let sandbox = sandbox();
    let held = hold(&sandbox, || (), "uniq a --output-dir out");
    sandbox.shell("rm out/.dupmill-lock-*; dupmill uniq b --output-dir out").ok();
    held.release().fails("another job has taken this folder over");
    assert_eq!(published(&sandbox), "b1\nb2\n");
}

#[test]
fn of_two_mirrors_that_start_at_once_one_succeeds_and_none_is_mixed() {
    let sandbox = Sandbox::in_memory();
    for (letter, number) in ["a", "b"].into_iter().flat_map(|it| (0..200).map(move |n| (it, n))) {
        sandbox.write(&format!("{letter}/{number}"), format!("{letter}{number}\n"));
    }
    for _ in 0..15 {
        let start =
            |input| sandbox.command(&format!("uniq {input} {}", OUTPUTS[1])).spawn().unwrap();
        let ended = ["a", "b"].map(start).map(|job| Ran::from(job.wait_with_output().unwrap()));
        let text = published(&sandbox);
        assert!(text.contains('a') != text.contains('b'), "it is mixed");
        assert_eq!(ended[usize::from(text.contains('b'))].status, Some(0));
        ended.into_iter().filter(|ran| ran.status != Some(0)).for_each(|ran| ran.fails(TAKEN));
    }
}
