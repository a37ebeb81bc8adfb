//! What only root can set up. `.ci/run` runs these.

use std::fs;
use std::path::{Path, PathBuf};

use super::check::assert_same;
use super::{numbers, report, with};
use crate::sandbox::assert_within_cap;

/// A memory cgroup beneath that of this process, which is removed afterwards.
struct Cgroup(PathBuf);

impl Cgroup {
    fn with_limit(bytes: u64) -> Self {
        let own = fs::read_to_string("/proc/self/cgroup").unwrap();
        let path_after = |tag| own.lines().find_map(|line| Some(line.split_once(tag)?.1));
        let (parent, limit) = match path_after(":memory:/") {
            Some(path) => (Path::new("/sys/fs/cgroup/memory").join(path), "memory.limit_in_bytes"),
            None => (Path::new("/sys/fs/cgroup").join(path_after("0::/").unwrap()), "memory.max"),
        };
        let cgroup = Self(parent.join(format!("dupmill-test-{}", std::process::id())));
        fs::create_dir(&cgroup.0).expect("only root can make a cgroup");
        fs::write(cgroup.0.join(limit), bytes.to_string())
            .expect("the parent cgroup lets its children limit memory");
        cgroup
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}

#[test]
#[ignore = "needs root"]
fn a_job_in_a_small_cgroup_spills_and_finishes_without_being_told_its_memory() {
    let text = numbers(0..1_500_000, 100);
    let sandbox = with(&[("in", text.as_bytes())]);
    let cgroup = Cgroup::with_limit(96 << 20);
    let enter = format!("echo $$ > '{}/cgroup.procs'", cgroup.0.display());
    let ran = sandbox
        .shell(&format!("{enter} && exec dupmill uniq in --prefilter off --report report.json"));
    assert_same(&ran.ok(), text.as_bytes());
    let report = report(&sandbox);
    assert_ne!(report["spilled_bytes"], 0);
    assert_within_cap(report["peak_memory_bytes"].as_u64().unwrap(), 48 << 20);
}

#[test]
#[ignore = "needs root"]
fn an_input_of_another_group_gives_no_output_that_a_group_can_read() {
    for change in ["chgrp 4321 in list; chmod 640 in list", "chgrp 4321 list; chmod 640 in list"] {
        for mode in super::check::MODES {
            let sandbox = with(&[("in", b"a\n"), ("list", b"b\n")]);
            let job = format!("{change}; dupmill uniq in --exclude list --output-dir out {mode}");
            sandbox.shell(&format!("umask 022; {job}")).ok();
            super::permissions::assert_all_made_have(&sandbox, "600", &job);
        }
    }
}

#[test]
#[ignore = "needs root"]
fn a_replaced_file_whose_group_cannot_be_kept_is_not_opened_to_another() {
    let job = "setpriv --bounding-set -chown dupmill uniq in -o in";
    let script = format!("chgrp 4321 in; chmod 660 in; {job}; stat -c %g:%a in");
    assert_eq!(with(&[("in", b"a\na\n")]).shell(&script).text(), "0:600\n");
}

#[test]
#[ignore = "needs root"]
fn a_replaced_file_keeps_its_owner() {
    let script = "chown 1234:4321 in; dupmill uniq in -o in; stat -c %u:%g in";
    assert_eq!(with(&[("in", b"a\na\n")]).shell(script).text(), "1234:4321\n");
}
