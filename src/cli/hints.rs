//! Argument errors, with our spelling of the flags that people bring from other tools.

use clap::error::{ContextKind, ContextValue, ErrorKind};

use super::terminal::as_text;

const HINTS: [(&[&str], &str); 16] = [
    (&["-d", "--repeated"], "for GNU's `uniq -d`, use `dupmill dups`"),
    (&["-D", "--all-repeated"], "for GNU's `uniq -D`, use `dupmill dups --all`"),
    (
        &["-u", "--unique"],
        "for GNU's `uniq -u`, use `dupmill uniq --max-count 1`; for `sort -u`, `dupmill uniq --order bytes`",
    ),
    (&["-f", "--skip-fields"], "for GNU's `uniq -f 1`, use `-k 2-`; for `sort -f`, use `-i`"),
    (&["-s", "--skip-chars"], "for GNU's `uniq -s 4`, use `--regex '^.{4}(.*)'`"),
    (&["-w", "--check-chars"], "for GNU's `uniq -w 8`, use `--regex '^.{1,8}'`"),
    (
        &["--all"],
        "only dups has --all; `dupmill filter` prints every record that passes the lists and limits",
    ),
    (
        &["--locate"],
        "dups, uniq, filter and strip have --locate, as in `dupmill dups --all --locate`",
    ),
    (
        &["-c", "--count"],
        "count always prints counts, and so does mark; dups, uniq and filter have -c",
    ),
    (
        &["--check"],
        "to exit with 1 if a line repeats, use `dupmill dups --check`; filter has --check too",
    ),
    (
        &["--removed", "--audit"],
        "only uniq, filter and strip list what they drop; `dups --all --locate` prints every copy",
    ),
    (
        &["--seen", "--stream", "--forget-after", "--once-per", "--as-of"],
        "only uniq remembers keys, between runs or on a live pipe",
    ),
    (&["--keep"], "only dups, uniq and mark choose one record of each key"),
    (
        &["--order", "--top"],
        "only dups, uniq and count can print in another order than the input's",
    ),
    (&["--include", "--iglob", "-g"], "to choose among a folder's files, use `--glob '*.log'`"),
    (
        &["--near", "--fuzzy", "--similar"],
        "dups, uniq, filter and mark find near duplicates, as with `--similar 0.8`",
    ),
];

/// `error`, with a hint in place of clap's guess if it is about one of those flags.
pub fn add_to(mut error: clap::Error) -> clap::Error {
    if error.kind() == ErrorKind::UnknownArgument
        && let Some(ContextValue::String(flag)) = error.get(ContextKind::InvalidArg)
        && let Some((_, hint)) = HINTS.iter().find(|(flags, _)| flags.contains(&flag.as_str()))
    {
        // Both show clap's guess.
        error.remove(ContextKind::SuggestedArg);
        error.remove(ContextKind::Usage);
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![(*hint).into()]));
    }
    error
}

/// `error`, with what was typed as text: a wildcard can turn any file's name into an argument.
pub fn defuse(mut error: clap::Error) -> clap::Error {
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidValue, ContextKind::InvalidSubcommand]
    {
        if let Some(ContextValue::String(typed)) = error.get(kind)
            && typed.contains(char::is_control)
        {
            error.insert(kind, ContextValue::String(as_text(typed)));
            error.remove(ContextKind::Suggested);
        }
    }
    error
}
