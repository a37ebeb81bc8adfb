//! The `dupmill` command.

mod cli;

use dupmill_common::memory::{ExitWhenFull, tune_allocator};

#[global_allocator]
static ALLOCATOR: ExitWhenFull = ExitWhenFull;

fn main() -> std::process::ExitCode {
    tune_allocator();
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    dupmill_worker::wire::resolve_hosts_without_plugins();
    cli::run()
}
