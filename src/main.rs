//! The `dupmill` command.

mod cli;

use dupmill_common::memory::{ExitWhenFull, tune_allocator};

#[global_allocator]
static ALLOCATOR: ExitWhenFull = ExitWhenFull;

fn main() -> std::process::ExitCode {
    tune_allocator();
    cli::run()
}
