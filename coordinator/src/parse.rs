//! Turns a job's options into a [`JobSpec`]. Each part refuses the options that it has no place for.

use std::path::Path;

use dupmill_common::entries::KeyFilter;
use dupmill_common::error::{Result, refuse};
use dupmill_formats::input::{Formats, JobOptions, Rules};
use dupmill_keys::ListOptions;
use dupmill_operators::spec::{
    Action, AddedColumns, Arrangement, DroppedOutputs, JobSpec, Kind, Matching, OutputOrder, Pick,
};

use crate::options::Options;
use crate::output_format::formats_to_write;

/// Refuses the options that make no sense whatever the files are.
pub fn check(options: &Options) -> Result<()> {
    parts(options).map(drop)
}

/// The job that `options` ask for, on files of these `formats`.
pub fn job(options: &Options, formats: &Formats) -> Result<JobSpec> {
    let (matching, action, arrangement, filter) = parts(options)?;
    let (is_count, is_mirror) = (action == Action::Count, arrangement == Arrangement::Mirror);
    for kind in [formats.input_kind, formats.list_kind] {
        refuse(&[(
            options.stream && kind.is_columnar(),
            &format!("--stream reads text, not {kind}; leave it out"),
        )])?;
    }
    let job_options = JobOptions {
        lists: ListOptions { plain: options.plain_lists, key: options.list_key.as_deref() },
        keep: options.keep_rules(),
        compares_words: matching.has_own_stages(),
        fails_closed: options.check || !options.exclude.is_empty(),
        keeps_layout: is_mirror || (formats.replaces_input && !is_count),
        stores_keys: options.write.seen.is_some() || formats.has_store_lists,
    };
    let rules = Rules::new(&options.read, job_options, formats)?;
    let arrangement = match arrangement {
        Arrangement::Ordered(OutputOrder::Any) if rules.keeps_layout => {
            Arrangement::Ordered(OutputOrder::Input)
        }
        other => other,
    };
    let columns = AddedColumns { count: options.with_count || is_count, location: options.locate };
    let has_keys = is_count && !rules.key.stands_in_for_lines();
    let [output_format, removed_format] = formats_to_write(
        options,
        &rules.key,
        formats,
        columns.count || columns.location,
        has_keys,
    )?;
    let ending = options.write.report.as_deref().and_then(Path::extension);
    let html_report =
        ending.is_some_and(|it| it.eq_ignore_ascii_case("html") || it.eq_ignore_ascii_case("htm"));
    let job = JobSpec {
        rules,
        matching,
        action,
        filter,
        arrangement,
        columns,
        output_format,
        removed_format,
        html_report,
    };
    refuse(&[(
        job.rules.keeps_layout
            && job.order() != OutputOrder::Input
            && options.read.key.comment.is_some(),
        "the output replaces an input, whose comments would have no place in another order; write it elsewhere",
    )])?;
    Ok(job)
}

fn parts(options: &Options) -> Result<(Matching, Action, Arrangement, KeyFilter)> {
    Ok((options.matching()?, action(options)?, arrangement(options)?, filter(options)?))
}

fn action(options: &Options) -> Result<Action> {
    let Options { kind, all, check, ref write, .. } = *options;
    let dropped = DroppedOutputs { removed: write.removed.is_some(), audit: write.audit.is_some() };
    let action = match kind {
        Kind::Count => Action::Count,
        Kind::Dups => Action::Dups { pick: if all { Pick::All } else { Pick::One }, check },
        Kind::Uniq => Action::Uniq { dropped, has_seen_store: write.seen.is_some() },
        Kind::Filter => Action::Filter { dropped, check },
    };
    let drops_nothing = matches!(action, Action::Count | Action::Dups { .. });
    let picks_one = matches!(action, Action::Uniq { .. } | Action::Dups { pick: Pick::One, .. });
    refuse(&[
        (kind == Kind::Count && options.with_count, "count always prints counts; leave out -c"),
        (
            kind == Kind::Count && options.locate,
            "count prints keys, not records; use `uniq -c --locate`",
        ),
        (kind != Kind::Dups && all, "--all is for dups"),
        (drops_nothing && dropped.removed, "--removed is for uniq and filter"),
        (drops_nothing && dropped.audit, "--audit is for uniq and filter"),
        (
            !picks_one && !options.keep.is_empty(),
            "--keep chooses one record of each key, so it is for uniq, and for dups without --all",
        ),
    ])?;
    Ok(action)
}

fn arrangement(options: &Options) -> Result<Arrangement> {
    let Options { kind, top, order, ref write, .. } = *options;
    let leaves_input_order = top.is_some() || order.is_some_and(|it| it != OutputOrder::Input);
    refuse(&[(
        kind == Kind::Filter && leaves_input_order,
        "filter prints in input order; leave out --order and --top",
    )])?;
    if write.mirror {
        refuse(&[
            (
                kind == Kind::Count,
                "count prints keys, which belong to no one file; leave out --mirror",
            ),
            (
                leaves_input_order,
                "--mirror keeps the order of each file; leave out --order and --top",
            ),
        ])?;
        return Ok(Arrangement::Mirror);
    }
    let Some(keys) = top else {
        let usual = if kind == Kind::Count { OutputOrder::Count } else { OutputOrder::Input };
        return Ok(Arrangement::Ordered(order.unwrap_or(usual)));
    };
    refuse(&[
        (
            write.audit.is_some(),
            "--audit has no reason for what --top leaves out; leave out one of them",
        ),
        (keys == 0, "--top must be at least 1"),
        (order.is_some_and(|order| order != OutputOrder::Count), "--top implies --order count"),
    ])?;
    Ok(Arrangement::Top(keys))
}

fn filter(options: &Options) -> Result<KeyFilter> {
    let (is_dups, intersect) = (options.kind == Kind::Dups, !options.intersect.is_empty());
    let min_count = options.min_count.unwrap_or(0).max(if is_dups { 2 } else { 1 });
    let max_count =
        options.max_count.unwrap_or(u64::MAX).min(if options.keeps_none() { 1 } else { u64::MAX });
    refuse(&[
        (
            is_dups && max_count == 1,
            "dups prints lines that repeat; for those that never do, use `uniq --max-count 1`",
        ),
        (
            is_dups && options.min_count.is_some_and(|least| least < 2),
            "dups prints only keys that repeat, so --min-count must be 2 or more; for one record of every key use `uniq`, and for all records `filter`",
        ),
        (max_count < min_count, "no key can meet --max-count, which is below the least count"),
        (
            options.exclude.is_empty()
                && !intersect
                && (options.plain_lists || options.list_key.is_some()),
            "--plain-lists and --list-key need a list: --exclude or --intersect",
        ),
    ])?;
    Ok(KeyFilter { min_count, max_count, intersect })
}
