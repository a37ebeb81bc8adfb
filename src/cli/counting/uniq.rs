//! `uniq`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use clap::Args;
use dupmill_coordinator::options::{Kind, Options};
use dupmill_formats::options::WriteOptions;
use dupmill_keys::iso_instant;

use super::{ColumnFlags, DropFlags, JobFlags, KeepFlags, OrderFlags, one_for_each_key};
use crate::cli::Outcome;
use crate::cli::seen::duration;
use crate::cli::terminal::Terminal;

/// Print each distinct line once
#[derive(Args)]
#[command(mut_args = super::hide_unless_usual, after_help = "\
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
    order: OrderFlags,

    #[command(flatten)]
    keep: KeepFlags,

    #[command(flatten)]
    columns: ColumnFlags,

    #[command(flatten)]
    dropped: DropFlags,

    /// Drop the keys that the store in DIR holds, and add those that are printed
    #[arg(long, value_name = "DIR", help_heading = "Remembering")]
    seen: Option<PathBuf>,

    /// Print each new record as it arrives
    #[arg(long, help_heading = "Remembering")]
    stream: bool,

    /// A key that was last met longer ago is new again: 90s, 10m, 36h, 30d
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
    pub fn run(self, terminal: &Arc<Terminal>) -> Outcome {
        let Self { stream, forget_after, once_per, as_of, .. } = self;
        if !stream {
            terminal.say_if_pipe_is_silent("uniq prints when its input ends; to print each new line as it arrives, add --stream");
        }
        let shared = one_for_each_key(Kind::Uniq, self.columns, self.order, self.keep);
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
