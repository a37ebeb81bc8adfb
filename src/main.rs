//! The `dupmill` command.

mod cli;

fn main() -> std::process::ExitCode {
    dupmill_common::pages::return_large_blocks_promptly();
    cli::run()
}
