//! The command line: parses the arguments, and runs the command that they name.

mod bloom;
mod counting;
mod flags;
mod hints;
mod job;
mod manual;
mod outcome;
mod progress_lines;
mod route;
mod secret;
mod seen;
mod signals;
mod startup_code;
mod stats;
mod stdout;
mod terminal;
mod worker;
mod worker_status;

use std::process::ExitCode;
use std::sync::Arc;

use clap::{CommandFactory, Parser, Subcommand};
use dupmill_common::error::Error;

use outcome::Outcome;
use terminal::Terminal;

const EXAMPLES: &str = "\
Examples:
  dupmill dups access.log                    the lines that repeat
  dupmill uniq words.txt -o words.txt        drop repeats, keeping the order
  dupmill count -k 1 --top 10 logs/          the ten most frequent first fields
  dupmill uniq -k email -i crm.csv           one row for each address

A record is a line, a line of JSON, or a row of CSV or Parquet. Its key is the part that is compared:
the whole record, unless -k chooses fields. `dupmill COMMAND -h` has more examples.

Exit status: 0 complete; 1 --check found something; 2 error.";

/// Find, count and drop repeated records, exactly and in bounded memory
#[derive(Parser)]
#[command(name = "dupmill", version, after_help = EXAMPLES, max_term_width = 100, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// No progress and no warnings
    #[arg(short, long, global = true, help_heading = "Messages", conflicts_with = "verbose")]
    quiet: bool,

    /// Log each step to standard error
    #[arg(short, long, global = true, help_heading = "Messages")]
    verbose: bool,
}

#[derive(Subcommand)]
enum Command {
    Dups(counting::Dups),
    Uniq(counting::Uniq),
    Count(counting::Count),
    Filter(counting::Filter),
    Strip(counting::Strip),
    Mark(counting::Mark),
    #[command(subcommand)]
    Seen(seen::Seen),
    Worker(worker::Worker),
    Secret(secret::Secret),
    #[command(subcommand)]
    Job(job::Job),
    #[command(subcommand)]
    Bloom(bloom::Bloom),
    Route(route::Route),
    Completions(manual::Completions),
    Man(manual::Man),
}

/// Runs the command that the arguments name.
pub fn run() -> ExitCode {
    #[cfg(feature = "parquet")]
    silence_expected_panics();
    let Cli { command, quiet, verbose } =
        Cli::try_parse().unwrap_or_else(|error| hints::defuse(hints::add_to(error)).exit());
    let is_service = matches!(&command, Command::Worker(worker) if worker.is_service());
    let terminal = Arc::new(Terminal::new(quiet, verbose || (is_service && !quiet)));
    let outcome = run_command(command, &terminal);
    terminal.clear();
    outcome.unwrap_or_else(|error| {
        if matches!(error.downcast_ref(), Some(Error::ReaderGone { .. })) {
            return ExitCode::SUCCESS;
        }
        terminal.say(&error.to_string());
        ExitCode::from(2)
    })
}

/// Only the jobs, for the sake of `--check`, and `worker status` choose their exit status.
fn run_command(command: Command, terminal: &Arc<Terminal>) -> Outcome<ExitCode> {
    signals::handle(matches!(&command, Command::Worker(worker) if worker.is_server()), terminal)?;
    match command {
        Command::Dups(dups) => return dups.run(terminal),
        Command::Uniq(uniq) => return uniq.run(terminal),
        Command::Count(count) => return count.run(terminal),
        Command::Filter(filter) => return filter.run(terminal),
        Command::Strip(strip) => return strip.run(terminal),
        Command::Mark(mark) => return mark.run(terminal),
        Command::Seen(seen) => seen.run(terminal)?,
        Command::Worker(worker) => return worker.run(),
        Command::Secret(secret) => secret.run()?,
        Command::Job(job) => job.run(terminal)?,
        Command::Bloom(bloom) => bloom.run(terminal)?,
        Command::Route(route) => route.run(terminal)?,
        Command::Completions(completions) => completions.run(Cli::command())?,
        Command::Man(man) => man.run(Cli::command())?,
    }
    Ok(ExitCode::SUCCESS)
}

/// A panic over a damaged Parquet file becomes an error, and that is all the user needs to see.
#[cfg(feature = "parquet")]
fn silence_expected_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !dupmill_formats::input::is_panic_expected() {
            report(panic);
        }
    }));
}
