//! `dups`.

use std::sync::Arc;

use clap::Args;
use dupmill_coordinator::options::{Kind, Options};

use super::{ColumnFlags, JobFlags, KeepFlags, OrderFlags, one_for_each_key};
use crate::cli::Outcome;
use crate::cli::terminal::Terminal;

/// Print each line that occurs more than once, once
#[derive(Args)]
#[command(mut_args = super::hide_unless_usual, after_help = "\
Examples:
  dupmill dups big.txt                       the lines that repeat
  dupmill dups --all --locate src/           every copy, with file and line
  dupmill dups -k id --check crm.csv         exit 1 if two rows share an id
  dupmill dups --workers 4 -S 8G big.txt     count in four worker processes")]
pub struct Dups {
    #[command(flatten)]
    job: JobFlags,

    #[command(flatten)]
    order: OrderFlags,

    #[command(flatten)]
    keep: KeepFlags,

    #[command(flatten)]
    columns: ColumnFlags,

    /// Print every occurrence of each selected key
    #[arg(long, help_heading = "Selection")]
    all: bool,

    /// Exit 1 if anything is selected
    #[arg(long, help_heading = "Selection")]
    check: bool,
}

impl Dups {
    pub fn run(self, terminal: &Arc<Terminal>) -> Outcome {
        let shared = one_for_each_key(Kind::Dups, self.columns, self.order, self.keep);
        self.job.run(Options { all: self.all, check: self.check, ..shared }, terminal)
    }
}
