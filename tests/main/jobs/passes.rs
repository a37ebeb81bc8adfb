//! Jobs that read their inputs more than once.

use std::path::PathBuf;
use std::sync::Arc;

use dupmill_common::observer::{Observer, Phase};
use dupmill_coordinator::options::{Kind, Options, Prefilter};
use dupmill_coordinator::{Delivery, run};

use super::{numbers, with};

/// Makes the file's first line a copy of its second, as a phase starts.
struct Rewriter(PathBuf, Phase);

impl Observer for Rewriter {
    fn warn(&self, _message: &str) {}

    fn start(&self, phase: Phase, _total: Option<u64>) {
        if phase == self.1 {
            let mut text = std::fs::read(&self.0).unwrap();
            let line_bytes = text.iter().position(|&byte| byte == b'\n').unwrap() + 1;
            text.copy_within(line_bytes..2 * line_bytes, 0);
            std::fs::write(&self.0, text).unwrap();
        }
    }
}

#[test]
fn a_pass_that_finds_other_lines_than_the_one_before_fails_the_job() {
    let jobs = [(Kind::Dups, Phase::Scan), (Kind::Uniq, Phase::Scan), (Kind::Uniq, Phase::Reread)];
    for (lines, (kind, phase)) in [10, 200_000].into_iter().flat_map(|n| jobs.map(|job| (n, job))) {
        let sandbox = with(&[("in", numbers(0..lines, 8).as_bytes())]);
        let mut options = Options { kind, prefilter: Prefilter::On, ..Options::default() };
        options.read.inputs.push(sandbox.path("in"));
        options.resources.temp_dir = Some(sandbox.temp.path().into());
        let rewriter = Arc::new(Rewriter(sandbox.path("in"), phase));
        let error =
            run(&options, Delivery::Text(&mut Vec::new(), "a buffer"), rewriter).unwrap_err();
        assert!(error.to_string().contains("in: the input changed"), "{kind:?} {phase:?}: {error}");
    }
}

#[test]
fn a_large_plain_file_may_follow_one_of_unknown_length() {
    let (small, large) = (numbers(0..5, 8), numbers(0..200_000, 8));
    let sandbox = with(&[("small", small.as_bytes()), ("large", large.as_bytes())]);
    assert!(sandbox.run("uniq -S 64M small large").text() == large);
}

#[test]
fn an_archive_that_the_prefilter_decoded_can_be_decoded_again() {
    let sandbox = with(&[("in.gz", &super::archives::gzip(b"a 1\nb 2\na 3\n"))]);
    assert_eq!(sandbox.run("uniq --prefilter on -k 1 in.gz").text(), "a 1\nb 2\n");
}
