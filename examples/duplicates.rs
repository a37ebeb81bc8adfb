//! Finds the repeated lines of some files through [`Job`], most frequent first.
//!
//! ```sh
//! cargo run --example duplicates -- examples/sample.txt
//! ```

use std::io::{self, Write};
use std::process::ExitCode;

use dupmill::{Job, Order};

fn main() -> ExitCode {
    let job = Job::dups()
        .inputs(std::env::args_os().skip(1))
        .order(Order::Count)
        .memory_bytes(256 << 20)
        .on_warning(|warning| eprintln!("warning: {warning}"));

    // Lines come as bytes, since an input need not be UTF-8.
    let outcome = job.for_each(|line, count| {
        writeln!(io::stdout(), "{count} times: {}", String::from_utf8_lossy(line))
    });
    match outcome {
        Ok(report) => {
            eprintln!("{} of {} distinct lines repeat", report.repeated, report.distinct);
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
