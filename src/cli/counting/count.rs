//! `count`.

use std::sync::Arc;

use clap::Args;
use dupmill_coordinator::options::{Kind, Options};

use super::{JobFlags, OrderFlags};
use crate::cli::Outcome;
use crate::cli::terminal::Terminal;

/// Print COUNT<TAB>KEY for each distinct key, most frequent first
#[derive(Args)]
#[command(mut_args = super::hide_unless_usual)]
#[command(mut_arg("digest", |digest| digest.hide(true)), mut_arg("mirror", |mirror| mirror.hide(true)), after_help = "\
Examples:
  dupmill count words.txt                      how often each line occurs
  dupmill count -k 1 --top 10 access.log*      the ten busiest clients
  dupmill count --regex 'user=(\\w+)' app.log   how often each user appears")]
pub struct Count {
    #[command(flatten)]
    job: JobFlags,

    #[command(flatten)]
    order: OrderFlags,
}

impl Count {
    pub fn run(self, terminal: &Arc<Terminal>) -> Outcome {
        let OrderFlags { top, order } = self.order;
        self.job.run(Options { kind: Kind::Count, top, order, ..Options::default() }, terminal)
    }
}
