//! Refuses options that do not go together, whatever the files are.

use dupmill_common::error::{Result, refuse};
use dupmill_records::options::WriteOptions;

use crate::options::{Engine, Kind, Options, OutputOrder};

/// Refuses the options that say where to run, if they disagree.
pub fn check_modes(options: &Options) -> Result<()> {
    let is_staged = options.job_dir.is_some();
    refuse(&[
        (
            options.workers.is_some() && !options.connect.is_empty(),
            "choose either --workers or --connect",
        ),
        (options.workers == Some(0), "--workers must be at least 1"),
        (
            options.secret_file.is_some() && options.connect.is_empty(),
            "--secret-file is for --connect",
        ),
        (
            options.worker_timeout.is_some() && !options.is_fleet(),
            "--worker-timeout is for --workers or --connect",
        ),
        (
            is_staged && options.is_fleet(),
            "a staged job has tasks, not workers; leave out --workers and --connect",
        ),
        (
            !is_staged
                && (options.engine.is_some() || options.split_size.is_some() || options.restart),
            "--engine, --split-size and --restart need --job-dir",
        ),
        (
            !options.engine_args.is_empty()
                && !matches!(options.engine, Some(Engine::Slurm | Engine::Spark)),
            "--engine-arg is for --engine slurm or spark",
        ),
    ])
}

/// Refuses the options that ask for output which makes no sense.
pub fn check_question(options: &Options) -> Result<()> {
    let Options { kind, top, locate, all, digest, order, .. } = *options;
    let WriteOptions { mirror, removed, audit, .. } = &options.write;
    let has_lists = !(options.exclude.is_empty() && options.intersect.is_empty());
    let (min_count, max_count) = options.count_limits();
    let leaves_input_order = top.is_some() || order.is_some_and(|it| it != OutputOrder::Input);
    check_similar(options)?;
    refuse(&[
        (kind == Kind::Count && options.with_count, "count always prints counts; leave out -c"),
        (kind == Kind::Count && locate, "count prints keys, not records; use `uniq -c --locate`"),
        (kind != Kind::Dups && all, "--all is for dups"),
        (!kind.drops_records() && removed.is_some(), "--removed is for uniq and filter"),
        (!kind.drops_records() && audit.is_some(), "--audit is for uniq and filter"),
        (
            audit.is_some() && top.is_some(),
            "--audit has no reason for what --top leaves out; leave out one of them",
        ),
        (
            kind == Kind::Filter && leaves_input_order,
            "filter prints in input order; leave out --order and --top",
        ),
        (
            !options.keep.is_empty() && (all || matches!(kind, Kind::Count | Kind::Filter)),
            "--keep chooses one record of each key, so it is for uniq, and for dups without --all",
        ),
        (
            *mirror && kind == Kind::Count,
            "count prints keys, which belong to no one file; leave out --mirror",
        ),
        (
            *mirror && leaves_input_order,
            "--mirror keeps the order of each file; leave out --order and --top",
        ),
        (
            digest && kind == Kind::Count,
            "count prints keys, which --digest does not keep; use `uniq -c --digest`",
        ),
        (
            digest
                && (top.is_some()
                    || matches!(options.order, Some(OutputOrder::Count | OutputOrder::Bytes))),
            "--top and the orders by count and bytes need the keys, which --digest does not keep; leave out one of them",
        ),
        (top == Some(0), "--top must be at least 1"),
        (
            top.is_some() && options.order.is_some_and(|order| order != OutputOrder::Count),
            "--top implies --order count",
        ),
        (
            kind == Kind::Dups && max_count == 1,
            "dups prints lines that repeat; for those that never do, use `uniq --max-count 1`",
        ),
        (
            kind == Kind::Dups && options.min_count.is_some_and(|least| least < 2),
            "dups prints only keys that repeat, so --min-count must be 2 or more; for one record of every key use `uniq`, and for all records `filter`",
        ),
        (max_count < min_count, "no key can meet --max-count, which is below the least count"),
        (
            !has_lists && (options.plain_lists || options.list_key.is_some()),
            "--plain-lists and --list-key need a list: --exclude or --intersect",
        ),
    ])
}

/// Refuses what `--similar` does not go with.
fn check_similar(options: &Options) -> Result<()> {
    if options.similar.is_none() {
        return refuse(&[(options.shingle.is_some(), "--shingle is for --similar")]);
    }
    refuse(&[
        (matches!(options.kind, Kind::Count | Kind::Filter), "--similar is for uniq and dups"),
        (
            options.digest,
            "--similar needs the keys, which --digest does not keep; leave out one of them",
        ),
        (
            !options.intersect.is_empty(),
            "--similar takes no --intersect; run `dupmill filter` with that first",
        ),
        (
            options.selects_by_count(),
            "--similar takes no --top, --min-count or --max-count; -c --order count shows the largest groups first",
        ),
        (
            options.is_fleet(),
            "--similar does not run on a fleet; for several machines, use --job-dir with --engine",
        ),
    ])?;
    options.similarity().map(drop)
}
