//! How much of the temp folder a job takes.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use dupmill_common::observer::{Observer, Phase};
use dupmill_common::size::{MIB, Size};
use dupmill_coordinator::options::{Kind, Options};
use dupmill_coordinator::{Delivery, run};

use super::{numbers, report, with};

#[test]
fn digests_of_long_keys_need_no_temp_space_and_all_copies_need_little() {
    let text = numbers(0..30_000, 1000);
    let sandbox = with(&[("in", text.as_bytes())]);
    let spilled_bytes = |job: &str, copies| {
        let printed =
            sandbox.run(&format!("{job} in in -S 32M --prefilter off --report report.json")).ok();
        assert!(printed == text.repeat(copies).as_bytes(), "{job}");
        report(&sandbox)["spilled_bytes"].as_u64().unwrap() as usize
    };
    assert_eq!(spilled_bytes("uniq --digest", 1), 0);
    assert!((1..4 * text.len()).contains(&spilled_bytes("dups --all", 2)));
}

/// Measures this process's nameless files in a folder, once all keys have been counted.
struct SpaceMeter(PathBuf, OnceLock<u64>);

impl Observer for SpaceMeter {
    fn warn(&self, _message: &str) {}

    fn start(&self, phase: Phase, _total: Option<u64>) {
        if phase == Phase::Write {
            let files = fs::read_dir("/proc/self/fd").unwrap().flatten().map(|file| file.path());
            let own = files.filter(|file| file.read_link().is_ok_and(|to| to.starts_with(&self.0)));
            self.1.set(own.map(|file| file.metadata().unwrap().blocks() * 512).sum()).unwrap();
        }
    }
}

#[test]
fn the_space_of_counted_keys_is_given_back_while_they_are_sorted() {
    let sandbox = with(&[("in", numbers(0..50_000, 1000).as_bytes())]);
    let mut options = Options { kind: Kind::Count, ..Options::default() };
    options.read.inputs.push(sandbox.path("in"));
    options.resources.temp_dir = Some(sandbox.temp.path().into());
    options.resources.memory = Some(Size::of(32 * MIB));
    let meter = Arc::new(SpaceMeter(sandbox.temp.path().canonicalize().unwrap(), OnceLock::new()));
    let report =
        run(&options, Delivery::Text(&mut std::io::sink(), "nothing"), meter.clone()).unwrap();
    let taken_bytes = *meter.1.get().unwrap();
    assert!(
        (1..report.spilled_bytes * 3 / 4).contains(&taken_bytes),
        "{taken_bytes} of {report:?}"
    );
}
