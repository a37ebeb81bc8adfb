//! How a job compares keys with each other, and with its lists. Each way refuses the options that do not go with it.

use dupmill_common::error::{Result, refuse};
use dupmill_keys::passages::{Passage, Passages};
use dupmill_keys::similarity::{Containment, Similar};
use dupmill_operators::spec::{Kind, Matching, OutputOrder};

use crate::options::Options;

/// How keys are compared with each other.
pub fn matching(options: &Options) -> Result<Matching> {
    let Options { kind, digest, .. } = *options;
    refuse(&[(
        options.shingle.is_some() && options.similar.or(options.contains).is_none(),
        "--shingle is for --similar and --contains",
    )])?;
    check_scope(options)?;
    if let Some(threshold) = options.similar {
        return similar(options, threshold).map(Matching::Similar);
    }
    if kind == Kind::Strip || options.passage.is_some() {
        return passages(options).map(Matching::Passages);
    }
    let sorts_keys = options.top.is_some()
        || matches!(options.order, Some(OutputOrder::Count | OutputOrder::Bytes));
    refuse(&[
        (
            digest && kind == Kind::Count,
            "count prints keys, which --digest does not keep; use `uniq -c --digest`",
        ),
        (
            digest && sorts_keys,
            "--top and the orders by count and bytes need the keys, which --digest does not keep; leave out one of them",
        ),
    ])?;
    Ok(if digest { Matching::Digest } else { Matching::Exact })
}

/// Refuses what `--within` does not go with.
fn check_scope(options: &Options) -> Result<()> {
    if options.read.key.within.is_none() {
        return Ok(());
    }
    let has_lists = !options.exclude.is_empty() || !options.intersect.is_empty();
    refuse(&[
        (
            options.read.key.regex.is_some(),
            "--within names fields, and --regex has none; add a group to the pattern for that field instead",
        ),
        (
            options.read.key.key.is_none(),
            "--within needs -k, since without it the key is the whole record, which includes those fields already",
        ),
        (
            options.top.is_some(),
            "--top ranks all keys together, so it takes no --within; for the top of all scopes, add their fields to -k",
        ),
        (
            has_lists && (options.kind == Kind::Strip || options.passage.is_some()),
            "--within cannot be applied to the passages of a list; run one job with the list, and another with --within",
        ),
    ])
}

/// What a key must contain in order to match a list, unless it must equal one of the list's keys.
pub fn containment(options: &Options) -> Result<Option<Containment>> {
    let Some(share) = options.contains else { return Ok(None) };
    refuse(&[
        (!matches!(options.kind, Kind::Uniq | Kind::Filter), "--contains is for filter and uniq"),
        (
            options.exclude.is_empty() && options.intersect.is_empty(),
            "--contains needs a list of items: --exclude or --intersect",
        ),
        (
            options.similar.is_some(),
            "--contains and --similar each have their own --shingle; run one job for each",
        ),
        (options.stream, "--stream takes no --contains; use `filter --contains` on a file"),
    ])?;
    Containment::new(share, options.shingle.as_deref()).map(Some)
}

fn similar(options: &Options, threshold: f64) -> Result<Similar> {
    refuse(&[
        (
            options.kind == Kind::Count,
            "count prints keys, and a group of similar ones has several; use `uniq --similar -c --order count`",
        ),
        (options.kind == Kind::Strip, "strip cuts only equal passages; leave out --similar"),
        (options.passage.is_some(), PASSAGE_JOBS),
        (
            options.digest,
            "--similar needs the keys, which --digest does not keep; leave out one of them",
        ),
        (
            options.stream,
            "--similar compares the records of a whole run, so it takes no --stream; run it on each batch with --seen",
        ),
    ])?;
    Similar::new(threshold, options.shingle.as_deref())
}

const PASSAGE_JOBS: &str = "--passage is for strip and count";

fn passages(options: &Options) -> Result<Passages> {
    let passage = options.passage.as_deref().map_or(Ok(Passage::default()), Passage::parse)?;
    let (kind, fold) = (options.kind, options.read.key.fold);
    refuse(&[
        (!matches!(kind, Kind::Strip | Kind::Count), PASSAGE_JOBS),
        (
            kind == Kind::Count && matches!(passage, Passage::Words(_)),
            "count takes --passage line or --passage paragraph; for the runs of words that cost most, give strip a --report that ends in .html",
        ),
        (options.digest, "passages are compared by their text, so leave out --digest"),
        (fold.trim, "white space at the ends of a passage is never compared; leave out --trim"),
    ])?;
    Ok(Passages { passage, fold })
}
