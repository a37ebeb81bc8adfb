//! `filter`.

use std::sync::Arc;

use clap::Args;
use dupmill_coordinator::options::{Kind, Options};

use super::{ColumnFlags, DropFlags, JobFlags};
use crate::cli::Outcome;
use crate::cli::terminal::Terminal;

/// Print every line whose key passes the lists and the count limits, repeats included
#[derive(Args)]
#[command(mut_args = super::hide_unless_usual, after_help = "\
Examples:
  dupmill filter -k e-mail orders.csv --exclude opt-out.csv   all but those who opted out
  dupmill filter -k 1 --min-count 100 access.log              the lines of busy clients")]
pub struct Filter {
    #[command(flatten)]
    job: JobFlags,

    #[command(flatten)]
    columns: ColumnFlags,

    #[command(flatten)]
    dropped: DropFlags,
    /// Exit 1 if any record is printed
    #[arg(long, help_heading = "Selection")]
    check: bool,
}

impl Filter {
    pub fn run(self, terminal: &Arc<Terminal>) -> Outcome {
        let (ColumnFlags { count: with_count, locate }, write) =
            (self.columns, self.dropped.into());
        let own = Options {
            kind: Kind::Filter,
            with_count,
            locate,
            write,
            check: self.check,
            ..Options::default()
        };
        self.job.run(own, terminal)
    }
}
