//! Runs a command line in this process, with a budget so small that even two lines spill.
//!
//! The command has no option for such a budget, so the arguments are read here.

use std::sync::{Arc, Mutex};

use dupmill_common::error::Error;
use dupmill_common::memory::Squeeze;
use dupmill_common::size::{KIB, MIB};
use dupmill_coordinator::Delivery;
use dupmill_coordinator::options::{Kind, Options};
use serde_json::from_value;

use crate::sandbox::{Ran, Sandbox};

pub fn run(sandbox: &Sandbox, arguments: &str, chunk_bytes: usize) -> Ran {
    let mut options = options(sandbox, arguments);
    options.resources.temp_dir = Some(sandbox.temp.path().into());
    options.resources.threads = Some(3);
    let mut attempt = |pool_bytes| {
        options.resources.squeeze =
            Some(Squeeze { share_bytes: 16 * KIB, pool_bytes, chunk_bytes });
        let (mut printed, messages) = (Vec::new(), Arc::new(Mutex::new(String::new())));
        let warnings = Arc::clone(&messages);
        let observer =
            Arc::new(move |text: &str| *warnings.lock().unwrap() += &format!("{text}\n"));
        let delivery = Delivery::Text(&mut printed, "a buffer");
        let outcome = dupmill_coordinator::run(&options, delivery, observer);
        (outcome, printed, messages.lock().unwrap().clone())
    };
    // Decoders take their windows from the pool, so archives need one.
    let (outcome, printed, mut messages) = match attempt(0) {
        (Err(Error::Memory { .. }), ..) => attempt(5 * MIB),
        ended => ended,
    };
    if let Err(error) = &outcome {
        messages += &format!("{error}\n");
    }
    let folder = sandbox.path("").display().to_string();
    let stdout = match options.locate {
        true => String::from_utf8(printed).unwrap().replace(&folder, "").into(),
        false => printed,
    };
    let status = Some(if outcome.is_ok() { 0 } else { 2 });
    Ran { status, stdout, stderr: messages.replace(&folder, "") }
}

/// The options that `arguments` stand for.
pub fn options(sandbox: &Sandbox, arguments: &str) -> Options {
    let (mut options, mut words) = (Options::default(), arguments.split_whitespace());
    while let Some(word) = words.next() {
        let mut value = || words.next().unwrap();
        let Options { read, .. } = &mut options;
        match word {
            "dups" => options.kind = Kind::Dups,
            "uniq" => options.kind = Kind::Uniq,
            "count" => options.kind = Kind::Count,
            "--keep" => options.keep.push(value().into()),
            "filter" => options.kind = Kind::Filter,
            "strip" => options.kind = Kind::Strip,
            "mark" => options.kind = Kind::Mark,
            "--within" => read.key.within = Some(value().into()),
            "--audit" => options.write.audit = Some(sandbox.path(value())),
            "--passage" => options.passage = Some(value().into()),
            "--drop-above" => options.drop_above = value().parse().ok(),
            "--contains" => options.contains = value().parse().ok(),
            "--check" => options.check = true,
            "--lines" => read.key.lines = true,
            "--as-written" => read.key.by_value = Some(false),
            "--similar" => options.similar = value().parse().ok(),
            "--shingle" => options.shingle = Some(value().into()),
            "--glob" => read.globs.push(value().into()),
            "--encoding" => read.encoding = Some(value().into()),
            "--comment" => read.key.comment = Some(value().into()),
            "--quoting" => read.key.quoting = from_value(value().into()).unwrap(),
            "--by-value" => read.key.by_value = Some(true),
            "--raw" => read.raw = true,
            "-z" => read.zero_terminated = true,
            "--skip-empty" => read.skip_empty = true,
            "--max-line" => read.max_line = value().parse().ok(),
            "-k" => read.key.key = Some(value().into()),
            "--ignore" => read.key.ignore = Some(value().into()),
            "-t" => read.key.separator = Some(value().into()),
            "--regex" => read.key.regex = Some(value().into()),
            "--csv" => read.key.csv = true,
            "--no-header" => read.key.no_header = true,
            "--jsonl" => read.key.jsonl = true,
            "-i" => read.key.fold.ignore_case = true,
            "--trim" => read.key.fold.trim = true,
            "--normalize" => read.key.fold.normalize = true,
            "--missing" => read.missing = from_value(value().into()).unwrap(),
            "-c" => options.with_count = true,
            "--min-count" => options.min_count = value().parse().ok(),
            "--max-count" => options.max_count = value().parse().ok(),
            "--top" => options.top = value().parse().ok(),
            "--exclude" => options.exclude.push(sandbox.path(value())),
            "--intersect" => options.intersect.push(sandbox.path(value())),
            "--plain-lists" => options.plain_lists = true,
            "--list-key" => options.list_key = Some(value().into()),
            "--locate" => options.locate = true,
            "--digest" => options.digest = true,
            "--all" => options.all = true,
            "--order" => options.order = from_value(value().into()).unwrap(),
            "--hash" => options.hash = from_value(value().into()).unwrap(),
            flag if flag.starts_with('-') => panic!("{flag} is not known here yet"),
            input => read.inputs.push(sandbox.path(input)),
        }
    }
    options
}
