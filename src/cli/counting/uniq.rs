//! `uniq`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use dupmill_coordinator::options::{Kind, Options};
use dupmill_records::options::WriteOptions;

use super::{ColumnFlags, JobFlags};
use crate::cli::Outcome;
use crate::cli::terminal::Terminal;

/// Print each distinct line once
#[derive(Args)]
#[command(after_help = "\
Examples:
  dupmill uniq words.txt -o words.txt           drop repeats in place
  dupmill uniq --max-count 1 a.txt              the lines that never repeat
  dupmill uniq today.txt --exclude seen/        lines in no earlier file
  dupmill uniq --jsonl -k text in/ -o out.zst   one document for each text")]
pub struct Uniq {
    #[command(flatten)]
    job: JobFlags,

    #[command(flatten)]
    columns: ColumnFlags,

    /// Also write every record that is not printed to FILE
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    removed: Option<PathBuf>,
}

impl Uniq {
    pub fn run(self, terminal: &Arc<Terminal>) -> Outcome {
        let ColumnFlags { count: with_count, locate } = self.columns;
        let own = Options {
            kind: Kind::Uniq,
            with_count,
            locate,
            write: WriteOptions { removed: self.removed, ..WriteOptions::default() },
            ..Options::default()
        };
        self.job.run(own, false, terminal)
    }
}
