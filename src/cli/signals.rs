//! SIGHUP, SIGINT and SIGTERM: undo what would outlive the process, and end it.

use std::ffi::c_int;
use std::sync::Arc;

use dupmill_common::files::cleanup;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use super::outcome::Outcome;
use super::terminal::Terminal;

/// Starts the thread that waits for the signals. A worker then exits with 0; any other command dies of the signal.
pub fn handle(is_worker: bool, terminal: &Arc<Terminal>) -> Outcome {
    // `nohup`, and a shell that starts a background job, have these two ignored. They must stay so.
    let from_terminal = [SIGHUP, SIGINT].into_iter().filter(|&signal| !is_ignored(signal));
    // With SIGXFSZ caught, passing `ulimit -f` is a failed write, and gets a message like a full disk.
    let mut signals = Signals::new(from_terminal.chain([SIGTERM, SIGXFSZ]))?;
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
    Ok(())
}

#[allow(unsafe_code, reason = "no safe wrapper reads a signal's action without setting it")]
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and without a new action the call only fills in the old one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
