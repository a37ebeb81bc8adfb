//! The jobs: `dups`, `uniq`, `count`, `filter`, `strip` and `mark`.

mod flags;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use clap::builder::Resettable;
use clap::{Arg, Args};
use dupmill_coordinator::options::{Kind, Options};
use dupmill_formats::options::WriteOptions;
use dupmill_keys::iso_instant;

use super::outcome::Outcome;
use super::seen::duration;
use super::terminal::Terminal;
use flags::{
    ColumnFlags, ContainsFlag, DropFlags, GroupFlags, JobFlags, OnePerKeyFlags, OrderFlags, share,
    threshold,
};

/// Print one record of each key that occurs more than once
#[derive(Args)]
#[command(mut_args = hide_unless_usual, after_help = "\
Examples:
  dupmill dups big.txt                       the lines that repeat
  dupmill dups --all --locate src/           every copy, with file and line
  dupmill dups -k id --check crm.csv         exit 1 if two rows share an id
  dupmill dups --workers 4 -S 8G big.txt     count in four worker processes")]
pub struct Dups {
    #[command(flatten)]
    job: JobFlags,

    #[command(flatten)]
    shared: OnePerKeyFlags,

    /// Print every record of each selected key
    #[arg(long, help_heading = "Selection")]
    all: bool,

    /// Exit 1 if anything is selected
    #[arg(long, help_heading = "Selection")]
    check: bool,
}

impl Dups {
    pub fn run(self, terminal: &Arc<Terminal>) -> Outcome<ExitCode> {
        let Self { job, shared, all, check } = self;
        job.run(Options { kind: Kind::Dups, all, check, ..shared.into() }, terminal)
    }
}

/// Print one record of each key, and so drop the repeats
#[derive(Args)]
#[command(mut_args = hide_unless_usual, after_help = "\
Examples:
  dupmill uniq words.txt -o words.txt           drop repeats in place
  dupmill uniq --max-count 1 a.txt              the lines that never repeat
  dupmill uniq today.txt --exclude old/         lines in no earlier file
  dupmill uniq today.txt --seen seen.store      lines that no earlier run had
  tail -f app.log | dupmill uniq --stream       new lines, as they come
  dupmill uniq -k text *.jsonl -o out.zst       one document for each text
  dupmill uniq -k id --keep last *.csv          the last row for each id
  dupmill uniq --similar 0.8 posts.txt          drop near duplicates too
  dupmill uniq in/ --output-dir out --mirror    a cleaned copy of each file")]
pub struct Uniq {
    #[command(flatten)]
    job: JobFlags,

    #[command(flatten)]
    shared: OnePerKeyFlags,

    #[command(flatten)]
    dropped: DropFlags,

    #[command(flatten)]
    contains: ContainsFlag,

    /// Drop the keys that the store in DIR holds, and add those that are printed
    #[arg(long, value_name = "DIR", help_heading = "Remembering")]
    seen: Option<PathBuf>,

    /// Print each new record as it arrives
    #[arg(long, help_heading = "Remembering")]
    stream: bool,

    /// Treat a key as new after TIME without it: 90s, 10m, 36h, 30d
    #[arg(long, value_name = "TIME", help_heading = "Remembering", value_parser = duration)]
    forget_after: Option<Duration>,

    /// Print a key again when TIME has passed since it was last printed
    #[arg(long, value_name = "TIME", help_heading = "Remembering", value_parser = duration)]
    once_per: Option<Duration>,

    /// The time of this run, in ISO 8601, at most a day ahead [default: now]
    #[arg(long, value_name = "WHEN", help_heading = "Remembering", value_parser = instant)]
    as_of: Option<SystemTime>,
}

impl Uniq {
    pub fn run(self, terminal: &Arc<Terminal>) -> Outcome<ExitCode> {
        let Self { stream, forget_after, once_per, as_of, .. } = self;
        if !stream {
            terminal.say_if_pipe_is_silent("uniq prints when its input ends; to print each new line as it arrives, add --stream");
        }
        let shared =
            Options { kind: Kind::Uniq, contains: self.contains.contains, ..self.shared.into() };
        let write = WriteOptions { seen: self.seen, ..self.dropped.into() };
        self.job.run(Options { write, stream, forget_after, once_per, as_of, ..shared }, terminal)
    }
}

fn instant(text: &str) -> Result<SystemTime, &'static str> {
    let nanoseconds = iso_instant(text.trim().as_bytes()).and_then(|it| u64::try_from(it).ok());
    let time = nanoseconds.map(|it| SystemTime::UNIX_EPOCH + Duration::from_nanos(it));
    time.ok_or(
        "give an ISO 8601 date or time from 1970 on, as in 2026-03-01 or 2026-03-01T02:15:00+01:00",
    )
}

/// Print COUNT<TAB>KEY for each distinct key, most frequent first
#[derive(Args)]
#[command(mut_args = hide_unless_usual)]
#[command(mut_arg("digest", |digest| digest.hide(true)), mut_arg("mirror", |mirror| mirror.hide(true)), after_help = "\
Examples:
  dupmill count words.txt                      how often each line occurs
  dupmill count -k 1 --top 10 access.log*      the ten busiest clients
  dupmill count --regex 'user=(\\w+)' app.log   how often each user appears
  dupmill count -k text --passage line docs/   the lines that documents share")]
pub struct Count {
    #[command(flatten)]
    job: JobFlags,

    #[command(flatten)]
    order: OrderFlags,

    /// Count each line or each paragraph of the key: line or paragraph
    #[arg(long, value_name = "UNIT", help_heading = "Keys")]
    passage: Option<String>,
}

impl Count {
    pub fn run(self, terminal: &Arc<Terminal>) -> Outcome<ExitCode> {
        let Self { job, order: OrderFlags { top, order }, passage } = self;
        job.run(Options { kind: Kind::Count, top, order, passage, ..Options::default() }, terminal)
    }
}

/// Print every record whose key passes the lists and the count limits
#[derive(Args)]
#[command(mut_args = hide_unless_usual, after_help = "\
Examples:
  dupmill filter -k e-mail orders.csv --exclude opt-out.csv   all but those who opted out
  dupmill filter -k 1 --min-count 100 access.log              the lines of busy clients
  dupmill filter -k text docs/ --exclude quiz.jsonl --contains 0.5   drop pages that hold a question")]
pub struct Filter {
    #[command(flatten)]
    job: JobFlags,

    #[command(flatten)]
    columns: ColumnFlags,

    #[command(flatten)]
    dropped: DropFlags,

    #[command(flatten)]
    contains: ContainsFlag,

    /// A record matches a list if its similarity to one of the list's keys is at least T, from 0.5 to 1; counts go by groups
    #[arg(long, value_name = "T", allow_negative_numbers = true, help_heading = "Selection", value_parser = threshold)]
    similar: Option<f64>,

    /// Compare by runs of N words, or with Nc of N characters [default: 5, but 8 for --contains]
    #[arg(long, value_name = "N", help_heading = "Selection")]
    shingle: Option<String>,

    /// Exit 1 if any record is printed
    #[arg(long, help_heading = "Selection")]
    check: bool,
}

impl Filter {
    pub fn run(self, terminal: &Arc<Terminal>) -> Outcome<ExitCode> {
        let (kind, ColumnFlags { count: with_count, locate }) = (Kind::Filter, self.columns);
        let Self { check, contains: ContainsFlag { contains }, similar, shingle, .. } = self;
        let own = Options {
            kind,
            with_count,
            locate,
            check,
            contains,
            similar,
            shingle,
            ..Options::default()
        };
        self.job.run(Options { write: self.dropped.into(), ..own }, terminal)
    }
}

/// Print every record, and cut out the passages that occurred earlier
#[derive(Args)]
#[command(mut_args = hide_unless_usual, mut_args = fit_to_passages, after_help = "\
Examples:
  dupmill strip -k text docs/ --output-dir clean --mirror    cut runs of 50 words that came before
  dupmill strip -k text docs.jsonl --passage line --min-count 100 --keep none
                                                             cut every copy of a common line")]
pub struct Strip {
    #[command(flatten)]
    job: JobFlags,

    /// What a passage is: a number of words, line, or paragraph [default: 50]
    #[arg(long, value_name = "UNIT", allow_negative_numbers = true, help_heading = "Selection")]
    passage: Option<String>,

    /// Whether the first copy of a repeated passage stays: first or none [default: first]
    #[arg(long, value_name = "WHICH", help_heading = "Selection")]
    keep: Option<String>,

    /// Drop a record if more than this share of its words would be cut, from 0 to 1
    #[arg(long, value_name = "SHARE", allow_negative_numbers = true, help_heading = "Selection", value_parser = share)]
    drop_above: Option<f64>,

    /// Put FILE:LINE<TAB> before each record
    #[arg(long, help_heading = "Output")]
    locate: bool,

    #[command(flatten)]
    dropped: DropFlags,
}

impl Strip {
    pub fn run(self, terminal: &Arc<Terminal>) -> Outcome<ExitCode> {
        let Self { job, passage, keep, drop_above, locate, dropped } = self;
        let (kind, keep, write) = (Kind::Strip, keep.into_iter().collect(), dropped.into());
        job.run(
            Options { kind, passage, keep, drop_above, locate, write, ..Options::default() },
            terminal,
        )
    }
}

/// Print every record with its group, and whether uniq would keep it
#[derive(Args)]
#[command(mut_args = hide_unless_usual, mut_args = fit_to_marks, after_help = "\
The fields dup_group, dup_count and dup_kept go after those of CSV, JSON and Parquet, and in front
of a line. dup_group is the number, from 1, of the record that uniq keeps for this one.

Examples:
  dupmill mark -k e-mail crm.csv -o review.csv    look before you delete
  dupmill mark -k text --similar 0.8 docs/        group near duplicates too")]
pub struct Mark {
    #[command(flatten)]
    job: JobFlags,

    #[command(flatten)]
    group: GroupFlags,
}

impl Mark {
    pub fn run(self, terminal: &Arc<Terminal>) -> Outcome<ExitCode> {
        self.job.run(Options { kind: Kind::Mark, ..self.group.into() }, terminal)
    }
}

/// Says what a shared option means to `mark`, which leaves nothing out.
fn fit_to_marks(option: Arg) -> Arg {
    let help = match option.get_long().unwrap_or_default() {
        "shingle" => "Compare by runs of N words, or with Nc of N characters [default: 5]",
        "min-count" => "Mark a record as kept only if its group has at least N records",
        "max-count" => "Mark a record as kept only if its group has at most N records",
        "exclude" => "Mark a record as not kept if its key is in the list INPUT; repeatable",
        "intersect" => "Mark a record as kept only if its key is in the list INPUT; repeatable",
        "skip-empty" => "Mark a line as not kept if it is empty or all white space",
        _ => return option,
    };
    option.help(help).long_help(help)
}

/// Says what a shared option means to `strip`, or hides the option if `strip` refuses it.
fn fit_to_passages(option: Arg) -> Arg {
    let help = match option.get_long().unwrap_or_default() {
        "digest" | "max-count" | "intersect" | "trim" | "ignore" | "as-written" | "by-value" => {
            return option.hide(true);
        }
        "key" => "The field that holds the text [default: the whole line]",
        "min-count" => "Cut only passages that occur at least N times [default: 2]",
        "exclude" => "Cut every copy of a passage that is in the list INPUT; repeatable",
        "audit" => {
            "Write a line of JSON to FILE for each record that is changed or dropped, with its cuts"
        }
        _ => return option,
    };
    option.help(help).long_help(help)
}

/// The options that `-h` shows. `--help` shows all. Each has a space on both sides.
const USUAL_OPTIONS: &str = " key within separator regex lines csv jsonl ignore-case similar min-count max-count top keep \
    exclude intersect contains passage drop-above all check count order output output-dir mirror stats seen stream forget-after memory workers ";

fn hide_unless_usual(option: Arg) -> Arg {
    let is_rare =
        option.get_long().is_some_and(|long| !USUAL_OPTIONS.contains(&format!(" {long} ")));
    // The man page would have no text for it otherwise.
    let long_help = option.get_help().filter(|_| is_rare).cloned();
    option.hide_short_help(is_rare).long_help(Resettable::from(long_help))
}
