//! A job that cannot go on says why, and leaves all as it was.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::process::Stdio;

use super::archives::gzip;
use super::check::MODES;
use super::{assert_no_temp_files, numbers, with};
use crate::sandbox::{Ran, Sandbox};

const OLD: &[u8] = b"the old output\n";

/// `out` is as it was, and the sandbox holds nothing but `names`.
#[track_caller]
fn assert_untouched(sandbox: &Sandbox, names: &[&str]) {
    assert_eq!(sandbox.read("out"), OLD);
    assert_eq!(sandbox.names("").iter().filter(|name| *name != "job").collect::<Vec<_>>(), names);
    assert_no_temp_files(sandbox);
}

#[test]
fn a_bad_input_leaves_the_old_output() {
    let sandbox = with(&[("cut", &gzip(b"a\n")[..15]), ("long", &[b'x'; 2000]), ("out", OLD)]);
    for (arguments, words) in [
        ("absent", "cannot read absent"),
        ("cut", "cut short"),
        ("long --max-line 1K", "long, line 1"),
        ("long --report absent/report", "absent/report"),
    ] {
        for mode in MODES {
            sandbox.run(&format!("uniq {arguments} -o out --removed rest {mode}")).fails(words);
            assert_untouched(&sandbox, &["cut", "long", "out"]);
        }
    }
    sandbox.run("uniq out cut -o out").fails("cut short");
    sandbox.run("uniq cut --output-dir parts").fails("cut short");
    assert_untouched(&sandbox, &["cut", "long", "out"]);
}

#[test]
#[cfg(target_os = "linux")]
fn an_input_that_cannot_be_read_is_named() {
    // Unlike a file without permissions, this stops root too.
    let sandbox = with(&[("out", OLD)]);
    sandbox.shell("dupmill uniq -o out 0> /dev/null").fails("cannot read standard input");
    assert_untouched(&sandbox, &["out"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_output_device_is_named() {
    let sandbox = with(&[("in", b"a\na\n"), ("out", OLD)]);
    sandbox.shell("dupmill uniq in > /dev/full").fails("standard output: No space left");
    for mode in ["", "--workers 2"] {
        sandbox.run(&format!("uniq in -o /dev/full {mode}")).fails("/dev/full: No space left");
        sandbox.run(&format!("uniq in -o out --removed /dev/full {mode}")).fails("/dev/full");
        assert_untouched(&sandbox, &["in", "out"]);
    }
}

#[test]
fn an_output_or_temp_folder_that_fills_is_named() {
    let sandbox = with(&[("in", numbers(0..300_000, 100).as_bytes()), ("out", OLD)]);
    let temp = format!("the temp folder {}", sandbox.temp.path().display());
    for (command, words) in [
        ("dupmill uniq in -S 512M", "cannot write out"),
        ("dupmill uniq in -S 32M", &temp),
        ("dupmill uniq in -S 64M --workers 1", &temp),
        ("cat in | dupmill uniq -k 1", &temp),
    ] {
        println!("{command}");
        let ran = sandbox.shell(&format!("ulimit -f 64; {command} -o out"));
        assert_eq!(ran.status, Some(2), "{}", ran.stderr);
        assert!(ran.stderr.contains(words), "{}", ran.stderr);
        assert_untouched(&sandbox, &["in", "out"]);
    }
}

#[test]
fn a_missing_temp_folder_is_found_before_it_is_needed() {
    with(&[("in", b"a\n")]).run("uniq in -T absent").fails("the temp folder absent");
}

#[test]
#[cfg(target_os = "linux")]
fn a_damaged_run_is_never_believed() {
    let sandbox = with(&[("out", OLD)]);
    let mut command = sandbox.command("uniq -S 32M -j 1 -o out");
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    // Once the pipe has taken more than the job's memory, there are runs; and it waits for more.
    child.stdin.as_ref().unwrap().write_all(numbers(0..400_000, 100).as_bytes()).unwrap();

    let descriptors = fs::read_dir(format!("/proc/{}/fd", child.id())).unwrap();
    let temp = sandbox.temp.path().canonicalize().unwrap();
    let mut paths = descriptors.map(|entry| entry.unwrap().path());
    let spill = paths.find(|path| path.read_link().is_ok_and(|target| target.starts_with(&temp)));
    let spill = File::options().write(true).open(spill.expect("it has spilled")).unwrap();
    spill.write_all_at(b"damage", 1000).unwrap();
    drop(spill);

    drop(child.stdin.take());
    Ran::from(child.wait_with_output().unwrap()).fails("damaged file in the temp folder");
    assert_untouched(&sandbox, &["out"]);
}

#[test]
fn a_file_is_read_as_it_was_at_the_start_or_not_at_all() {
    // The job opens the named pipe after it has listed `in`, and the writer's open waits for that.
    let run = |change: &str| {
        let sandbox = with(&[("in", b"a 1\nb 2\n")]);
        let writer = format!("{{ {change}; echo c 3; }} > gate");
        sandbox.shell(&format!("mkfifo gate; {writer} & dupmill uniq -j 1 gate in"))
    };
    assert_eq!(run("echo d 4 >> in").text(), "c 3\na 1\nb 2\n");
    run("echo a > in").fails("in: ");
}

#[test]
fn a_file_that_differs_when_read_again_is_an_error() {
    // With one thread, the named pipe is opened between the two reads of `in`.
    let sandbox = with(&[("in", b"a 1\nb 2\n"), ("out", OLD)]);
    let script = "mkfifo gate; { printf x 1<> in; echo c; } > gate &
        dupmill uniq -j 1 -k 1 in gate -o out";
    sandbox.shell(script).fails("in: ");
    assert_untouched(&sandbox, &["gate", "in", "out"]);
}

#[test]
#[cfg(target_os = "linux")]
fn the_check_for_temp_files_sees_those_that_have_no_name() {
    let sandbox = with(&[]);
    let mut child = sandbox.command("uniq -S 32M -o out").stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.as_ref().unwrap().write_all(numbers(0..400_000, 100).as_bytes()).unwrap();
    assert_eq!(sandbox.temp.path().read_dir().unwrap().count(), 0);
    assert_ne!(sandbox.temp_files().len(), 0);
    drop(child.stdin.take());
    Ran::from(child.wait_with_output().unwrap()).ok();
    assert_no_temp_files(&sandbox);
}
