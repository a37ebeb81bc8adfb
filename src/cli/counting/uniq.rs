//! `uniq`.

use std::sync::Arc;

use clap::Args;
use dupmill_coordinator::options::{Kind, Options};

use super::{ColumnFlags, DropFlags, JobFlags, KeepFlags, OrderFlags, one_for_each_key};
use crate::cli::Outcome;
use crate::cli::terminal::Terminal;

/// Print each distinct line once
#[derive(Args)]
#[command(after_help = "\
Examples:
  dupmill uniq words.txt -o words.txt           drop repeats in place
  dupmill uniq --max-count 1 a.txt              the lines that never repeat
  dupmill uniq today.txt --exclude seen/        lines in no earlier file
  dupmill uniq --jsonl -k text in/ -o out.zst   one document for each text
  dupmill uniq --csv -k id --keep max:day *.csv the latest row for each id
  dupmill uniq --similar 0.8 posts.txt          drop near duplicates too
  dupmill uniq -k text in/ --output-dir out --mirror --audit why.jsonl")]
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
}

impl Uniq {
    pub fn run(self, terminal: &Arc<Terminal>) -> Outcome {
        let shared = one_for_each_key(Kind::Uniq, self.columns, self.order, self.keep);
        self.job.run(Options { write: self.dropped.into(), ..shared }, false, terminal)
    }
}
