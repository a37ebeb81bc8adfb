//! Turns a job's options into a [`JobSpec`]. Each part refuses the options that it has no place for.

use std::path::Path;

use dupmill_common::entries::KeyFilter;
use dupmill_common::error::{Error, Result, refuse};
use dupmill_formats::input::{Formats, JobOptions, Rules};
use dupmill_keys::{ListOptions, Share, joins_elements};
use dupmill_operators::passages::CutRule;
use dupmill_operators::spec::{
    Action, AddedColumns, Arrangement, DroppedOutputs, JobSpec, Kind, Matching, OutputOrder, Pick,
};

use crate::matching::{containment, matching};
use crate::options::Options;
use crate::output_format::formats_to_write;

/// Refuses the options that make no sense whatever the files are.
pub fn check(options: &Options) -> Result<()> {
    containment(options).and(parts(options)).map(drop)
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
    let containment = containment(options)?;
    let holds_texts = containment.is_some() || matching.passages().is_some();
    refuse(&[(
        holds_texts && formats.has_store_lists,
        "the list is a seen store, which is compared by whole keys; for passages or --contains, name a file of texts",
    )])?;
    let job_options = JobOptions {
        lists: ListOptions {
            plain: options.plain_lists,
            key: options.list_key.as_deref(),
            holds_texts,
        },
        keep: options.keep_rules(),
        compares_words: matching.has_own_stages() || containment.is_some(),
        has_short_priorities: matching.has_own_stages(),
        fails_closed: options.check || !options.exclude.is_empty(),
        keeps_layout: is_mirror || (formats.replaces_input && !is_count),
        numbers_records: action == Action::Mark,
        stores_keys: options.write.seen.is_some() || formats.has_store_lists,
    };
    let mut rules = Rules::new(&options.read, job_options, formats)?;
    refuse(&[(
        action == Action::Mark && rules.key.header_is_unknown(),
        "mark names its columns in the header, and the CSV may have none; add --csv if the first row is a header, or --no-header if not",
    )])?;
    if matching.passages().is_some() {
        let hint =
            if rules.key.is_whole_record() { rules.key.format_hint() } else { String::new() };
        refuse(&[(
            !rules.key.is_one_text(),
            &format!("passages are parts of one text; name a single field with -k{hint}"),
        )])?;
        refuse(&[(
            options.kind == Kind::Strip
                && rules.key.json_paths().last().is_some_and(|path| joins_elements(path)),
            "strip cuts one string of each record, and this path joins several; name one element, as in -k messages.-1.content",
        )])?;
        rules = rules.for_passages();
    }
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
        columns.count || columns.location || action == Action::Mark,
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
        containment,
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
        "the output replaces an input, whose comments cannot be kept if the order changes; write it elsewhere",
    )])?;
    Ok(job)
}

fn parts(options: &Options) -> Result<(Matching, Action, Arrangement, KeyFilter)> {
    Ok((matching(options)?, action(options)?, arrangement(options)?, filter(options)?))
}

fn action(options: &Options) -> Result<Action> {
    let Options { kind, all, check, ref write, .. } = *options;
    let dropped = DroppedOutputs { removed: write.removed.is_some(), audit: write.audit.is_some() };
    let action = match kind {
        Kind::Count => Action::Count,
        Kind::Dups => Action::Dups { pick: if all { Pick::All } else { Pick::One }, check },
        Kind::Uniq => Action::Uniq { dropped, has_seen_store: write.seen.is_some() },
        Kind::Filter => Action::Filter { dropped, check },
        Kind::Strip => strip(options, dropped)?,
        Kind::Mark => Action::Mark,
    };
    let drops_nothing = matches!(action, Action::Count | Action::Dups { .. } | Action::Mark);
    let picks_one =
        matches!(action, Action::Uniq { .. } | Action::Mark | Action::Dups { pick: Pick::One, .. });
    refuse(&[
        (kind == Kind::Count && options.with_count, "count always prints counts; leave out -c"),
        (
            kind == Kind::Count && options.locate,
            "count prints keys, not records; use `uniq -c --locate`",
        ),
        (
            kind == Kind::Mark && (options.with_count || options.locate),
            "mark gives each record a count and a number already; leave out -c and --locate",
        ),
        (kind != Kind::Dups && all, "--all is for dups"),
        (kind != Kind::Strip && options.drop_above.is_some(), "--drop-above is for strip"),
        (drops_nothing && dropped.removed, "--removed is for uniq, filter and strip"),
        (drops_nothing && dropped.audit, "--audit is for uniq, filter and strip"),
        (
            !picks_one && kind != Kind::Strip && !options.keep.is_empty(),
            "--keep chooses one record of each key, so it is for uniq, mark, and dups without --all",
        ),
    ])?;
    Ok(action)
}

fn strip(options: &Options, dropped: DroppedOutputs) -> Result<Action> {
    let is_known =
        |which: &String| ["first", "none"].iter().any(|it| which.eq_ignore_ascii_case(it));
    let min_count = options.min_count.unwrap_or(2);
    refuse(&[
        (
            options.keep.len() > 1 || !options.keep.iter().all(is_known),
            "strip takes --keep first or --keep none, once",
        ),
        (min_count < 2, "strip cuts passages that repeat, so --min-count must be 2 or more"),
        (
            options.max_count.is_some(),
            "strip cuts the passages that are common, so it takes no --max-count",
        ),
        (
            !options.intersect.is_empty(),
            "strip takes no --intersect; --exclude cuts the passages of a list",
        ),
        (options.with_count, "strip counts passages, not records; leave out -c"),
    ])?;
    let share = |typed: f64| {
        let advice = || format!("--drop-above {typed}: give a share from 0 to 1, such as 0.5");
        Share::new(typed).ok_or_else(|| Error::Usage(advice()))
    };
    let rule = CutRule { min_count, keeps_first: !options.keeps_none() };
    Ok(Action::Strip { dropped, rule, drop_above: options.drop_above.map(share).transpose()? })
}

fn arrangement(options: &Options) -> Result<Arrangement> {
    let Options { kind, top, order, ref write, .. } = *options;
    let leaves_input_order = top.is_some() || order.is_some_and(|it| it != OutputOrder::Input);
    refuse(&[
        (
            kind == Kind::Filter && leaves_input_order,
            "filter prints in input order; leave out --order and --top",
        ),
        (
            kind == Kind::Strip && leaves_input_order,
            "strip prints in input order; leave out --order and --top",
        ),
        (
            kind == Kind::Mark && leaves_input_order,
            "mark prints in input order; leave out --order and --top",
        ),
    ])?;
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
            "--audit cannot explain the records that --top leaves out; leave out one of them",
        ),
        (keys == 0, "--top must be at least 1"),
        (order.is_some_and(|order| order != OutputOrder::Count), "--top implies --order count"),
    ])?;
    Ok(Arrangement::Top(keys))
}

fn filter(options: &Options) -> Result<KeyFilter> {
    let (is_dups, intersect) = (options.kind == Kind::Dups, !options.intersect.is_empty());
    let (min_count, max_count) = match options.kind {
        // Its limits are on passages.
        Kind::Strip => (1, u64::MAX),
        _ => (
            options.min_count.unwrap_or(0).max(if is_dups { 2 } else { 1 }),
            options.max_count.unwrap_or(u64::MAX).min(if options.keeps_none() {
                1
            } else {
                u64::MAX
            }),
        ),
    };
    refuse(&[
        (
            is_dups && max_count == 1,
            "dups prints lines that repeat; for those that never do, use `uniq --max-count 1`",
        ),
        (
            is_dups && options.min_count.is_some_and(|least| least < 2),
            "dups prints only keys that repeat, so --min-count must be 2 or more; for one record of every key use `uniq`, and for all records `filter`",
        ),
        (
            max_count < min_count,
            "no key can meet --max-count, which is below the minimum count; raise --max-count, or lower --min-count",
        ),
        (
            options.exclude.is_empty()
                && !intersect
                && (options.plain_lists || options.list_key.is_some()),
            "--plain-lists and --list-key need a list: --exclude or --intersect",
        ),
    ])?;
    Ok(KeyFilter { min_count, max_count, intersect })
}
