//! Who can read what a job makes.

use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use rustix::fs::{XattrFlags, getxattr, setxattr};

use super::check::MODES;
use super::with;
use crate::failing_calls::act_as_network_file_system;
use crate::fleet::rig::eventually;
use crate::sandbox::{Ran, Sandbox};

const ACL: &str = "system.posix_acl_access";
const DEFAULT_ACL: &str = "system.posix_acl_default";
/// Each kind of output, with the files that it makes of the input `in/sub/a`.
const OUTPUTS: [(&str, &str); 3] = [
    ("-o out", "out"),
    ("--output-dir out", "out/part-00000"),
    ("--output-dir out --mirror", "out/sub/a"),
];

fn mode_of(sandbox: &Sandbox, name: &str) -> u32 {
    sandbox.path(name).metadata().unwrap().permissions().mode() & 0o777
}

/// Checks that every file and folder but `in` and `list` has the mode of a file, or of a folder, for the same users.
#[track_caller]
pub fn assert_all_made_have(sandbox: &Sandbox, file_mode: &str, clue: &str) {
    let find = r"find . -mindepth 1 \( -path ./in -o -path ./list \) -prune -o -printf '%p %y%m\n'";
    let found = sandbox.shell(find).text();
    let mut modes: BTreeMap<_, _> = found.lines().filter_map(|line| line.split_once(' ')).collect();
    assert!(!modes.is_empty());
    let folder_mode = file_mode.replace('6', "7").replace('4', "5");
    modes.retain(|_, mode| *mode != format!("f{file_mode}") && *mode != format!("d{folder_mode}"));
    assert_eq!(modes, BTreeMap::new(), "{clue}");
}

/// An ACL as Linux stores it, with these rights for the user 1234, the file's group, and all others.
fn acl(user: u8, group: u8, others: u8) -> Vec<u8> {
    let entries = [(1, 6), (2, user), (4, group), (0x10, user | group), (0x20, others)];
    let entry = |(tag, rights)| {
        let id = if tag == 2 { 1234 } else { u32::MAX };
        [[tag, 0, rights, 0], id.to_le_bytes()].concat()
    };
    [vec![2, 0, 0, 0], entries.map(entry).concat()].concat()
}

fn set(sandbox: &Sandbox, name: &str, attribute: &str, acl: &[u8]) {
    setxattr(sandbox.path(name), attribute, acl, XattrFlags::empty()).expect("there are ACLs");
}

fn acl_of(sandbox: &Sandbox, name: &str) -> Option<Vec<u8>> {
    let mut bytes = [0; 256];
    let length = getxattr(sandbox.path(name), ACL, &mut bytes[..]).ok()?;
    Some(bytes[..length].into())
}

fn sandbox() -> Sandbox {
    let sandbox = with(&[("in/sub/a", b"1\n1\n2\n"), ("in/b", b"3\n"), ("list", b"2\n")]);
    sandbox.shell("chmod -R a+rX in list").ok();
    sandbox
}

#[test]
fn nothing_that_a_job_makes_is_more_readable_than_its_least_readable_input() {
    for (change, expected) in [
        ("true", "644"),
        ("chmod 600 in/sub/a", "600"),
        ("chmod 600 list", "600"),
        ("chmod 700 in/sub", "600"),
        ("chmod 604 in/b", "600"),
        ("chmod 640 in/b", "640"),
    ] {
        for mode in MODES {
            for output in ["-o out", "--output-dir new/out", "--output-dir new/out --mirror"] {
                let (sandbox, sides) = (sandbox(), "--removed rest --audit audit --report r.html");
                let job =
                    format!("{change}; dupmill uniq in --exclude list {output} {sides} {mode}");
                sandbox.shell(&format!("umask 022; {job}")).ok();
                assert_all_made_have(&sandbox, expected, &job);
            }
        }
    }
}

#[test]
fn tasks_in_other_processes_make_nothing_more_readable_either() {
    for (output, _) in OUTPUTS {
        let sandbox = sandbox();
        let plan = format!("uniq in {output} --report report --job-dir job --engine external");
        sandbox.shell(&format!("umask 022; chmod 600 in/b; dupmill {plan}; rm report")).ok();
        for stage in ["map", "reduce", "write", "publish"] {
            sandbox.shell(&format!("umask 022; dupmill job task job {stage} 0")).ok();
            assert_all_made_have(&sandbox, "600", stage);
        }
    }
}

#[test]
fn a_job_directory_that_is_used_again_keeps_no_permissions_of_the_earlier_job() {
    let (sandbox, job) = (sandbox(), "dupmill uniq in -o out --job-dir job");
    sandbox.shell(&format!("umask 022; {job}; chmod 600 in/b; {job} --restart")).ok();
    assert_eq!(["job/plan.json", "job/report.json"].map(|it| mode_of(&sandbox, it)), [0o600; 2]);
}

#[test]
fn a_file_on_standard_input_counts_and_a_pipe_does_not() {
    let sandbox = sandbox();
    let jobs = "dupmill uniq -o file < list; cat list | dupmill uniq -o piped";
    sandbox.shell(&format!("umask 022; chmod 600 list; {jobs}")).ok();
    assert_eq!(["file", "piped"].map(|name| mode_of(&sandbox, name)), [0o600, 0o644]);
}

#[test]
fn an_acl_lets_nobody_read_an_output_who_cannot_read_the_input() {
    for (name, attribute, acl) in [
        // The mode shows 0640, but the group has no rights.
        ("list", ACL, acl(4, 0, 0)),
        // The mode shows 0644, but one user has no rights.
        ("list", ACL, acl(0, 4, 4)),
        // New files would be open to one more user.
        (".", DEFAULT_ACL, acl(4, 4, 0)),
    ] {
        let sandbox = sandbox();
        sandbox.shell("chmod 640 list").ok();
        set(&sandbox, name, attribute, &acl);
        sandbox.shell("umask 022; dupmill uniq list -o out").ok();
        assert_eq!(mode_of(&sandbox, "out"), 0o600, "{name} {acl:?}");
    }
}

#[test]
fn a_replaced_file_keeps_its_permissions_and_its_acl_or_its_lack_of_one() {
    for mode in MODES {
        for (output, file) in OUTPUTS {
            let (sandbox, job) = (sandbox(), format!("uniq in {output} {mode}"));
            sandbox.run(&job).ok();
            set(&sandbox, file, ACL, &acl(6, 0, 0));
            sandbox.run(&job).ok();
            assert_eq!(acl_of(&sandbox, file), Some(acl(6, 0, 0)), "{job}");

            rustix::fs::removexattr(sandbox.path(file), ACL).unwrap();
            sandbox.shell(&format!("chmod 640 {file}")).ok();
            let folder = if file == "out" { "." } else { "out" };
            set(&sandbox, folder, DEFAULT_ACL, &acl(7, 5, 0));
            sandbox.run(&job).ok();
            assert_eq!((mode_of(&sandbox, file), acl_of(&sandbox, file)), (0o640, None), "{job}");
        }
    }
}

#[test]
fn a_draft_that_needs_a_name_is_never_more_readable_than_its_target() {
    let sandbox = with(&[("out", b"old\n")]);
    sandbox.shell("chmod 600 out").ok();
    let mut command = sandbox.command("uniq -o out");
    act_as_network_file_system(&mut command, &sandbox.temp.path().join("proof"));
    let mut job = command.stdin(Stdio::piped()).spawn().unwrap();
    eventually("the draft has a name", || sandbox.names(".").len() == 2);
    assert_eq!(mode_of(&sandbox, &sandbox.names(".")[0]), 0o600);
    job.stdin.take().unwrap().write_all(b"a\na\n").unwrap();
    Ran::from(job.wait_with_output().unwrap()).ok();
    assert_eq!((sandbox.read("out"), mode_of(&sandbox, "out")), (b"a\n".into(), 0o600));
}

#[test]
fn a_secret_file_that_others_can_read_is_refused() {
    let sandbox = sandbox();
    sandbox.run("secret key").ok();
    let worker = sandbox.worker("--secret-file key");
    let job = format!("uniq list --connect {} --secret-file key", worker.address);
    for mode in ["644", "640", "602"] {
        sandbox.shell(&format!("chmod {mode} key")).ok();
        sandbox.run(&job).fails("chmod 600");
        sandbox.run("worker --listen 127.0.0.1:0 --secret-file key").fails("chmod 600");
    }
    let mut granted = acl(4, 0, 0);
    set(&sandbox, "key", ACL, &granted);
    sandbox.run(&job).fails("chmod 600");
    // That is how systemd gives a service its credentials.
    granted[16..20].copy_from_slice(&rustix::process::geteuid().as_raw().to_le_bytes());
    set(&sandbox, "key", ACL, &granted);
    assert_eq!(sandbox.run(&job).text(), "2\n");
}
