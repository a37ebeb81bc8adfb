//! SIGINT and SIGTERM: undo what would outlive the process, and end it.

use std::sync::Arc;

use dupmill_common::files::cleanup;
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use super::Outcome;
use super::terminal::Terminal;

/// Starts the thread that waits for them. A worker then exits with 0; any other command dies of the signal.
pub fn handle(is_worker: bool, terminal: &Arc<Terminal>) -> Outcome {
    // With SIGXFSZ caught, passing `ulimit -f` is a failed write, and gets a message like a full disk.
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGXFSZ])?;
    let terminal = Arc::clone(terminal);
    std::thread::Builder::new().spawn(move || {
        let Some(signal) = signals.forever().find(|&signal| signal != SIGXFSZ) else { return };
        terminal.silence();
        cleanup::interrupt(|| {
            if is_worker {
                tracing::info!("stopping");
                std::process::exit(0);
            }
            let _never_returns = signal_hook::low_level::emulate_default_handler(signal);
        });
    })?;
    Ok(std::process::ExitCode::SUCCESS)
}
