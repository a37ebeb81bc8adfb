//! Refuses the options that do not go with `--seen` and `--stream`.

use std::path::Path;
use std::time::{Duration, SystemTime};

use dupmill_common::error::{Result, refuse};
use dupmill_formats::options::WriteOptions;
use dupmill_keys::Keep;
use dupmill_seen::Moment;

use crate::options::{Kind, Options, OutputOrder};

/// How far ahead `--as-of` may be. A date in any time zone is within that.
const MAX_AHEAD: Duration = Duration::from_hours(24);

/// Refuses what `--seen` and `--stream` do not go with.
pub fn check_remembering(options: &Options) -> Result<()> {
    let Options { stream, forget_after, once_per, as_of, .. } = *options;
    let WriteOptions { output, output_dir, removed, audit, report, seen, .. } = &options.write;
    refuse(&[(
        as_of.is_some() && seen.is_none(),
        "--as-of dates the keys of a store, so it needs --seen",
    )])?;
    if !stream && seen.is_none() {
        return refuse(&[
            (forget_after.is_some(), "--forget-after needs --seen or --stream"),
            (once_per.is_some(), "--once-per needs --seen or --stream"),
        ]);
    }
    let flag = if stream { "--stream" } else { "--seen" };
    let output = output.as_ref().filter(|name| *name != Path::new("-"));
    let keeps_other = Keep::parse(options.keep_rules()).is_ok_and(|it| !it.is_first());
    refuse(&[
        (options.kind != Kind::Uniq, &format!("{flag} is for uniq")),
        (
            options.is_fleet() || options.job_dir.is_some(),
            &format!("{flag} runs in one process; leave out --workers, --connect and --job-dir"),
        ),
        (
            options.selects_by_count(),
            &format!("{flag} prints every new key; leave out --top, --min-count and --max-count"),
        ),
        (
            stream
                && [output, output_dir.as_ref(), removed.as_ref(), audit.as_ref(), report.as_ref()]
                    .iter()
                    .any(Option::is_some),
            "--stream writes only standard output, which the shell can append to a file; leave out -o, --output-dir, --removed, --audit and --report",
        ),
        (
            stream
                && (options.with_count
                    || keeps_other
                    || matches!(options.order, Some(OutputOrder::Count | OutputOrder::Bytes))),
            "--stream prints a record before it has seen the rest; leave out -c, --keep and --order",
        ),
        (
            as_of.is_some_and(|time| time > SystemTime::now() + MAX_AHEAD),
            "--as-of is more than a day in the future, which would make the store forget its keys early; check the date",
        ),
        (
            as_of.is_some_and(|time| Moment::of(time).is_none()),
            "--as-of must be in the years 1970 to 2105",
        ),
        (
            forget_after.is_some_and(|time| time < Duration::from_secs(1)),
            "--forget-after must be at least 1s",
        ),
        (
            once_per.is_some_and(|time| time < Duration::from_secs(1)),
            "--once-per must be at least 1s",
        ),
        (
            forget_after.is_some() && once_per.is_some(),
            "choose either --forget-after, which counts from when a key was last seen, or --once-per, which counts from when it was last printed",
        ),
    ])
}
