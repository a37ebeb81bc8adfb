//! Progress as lines of JSON on standard error, from which the Python module draws its bar.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use dupmill_common::observer::{Observer, Phase};
use dupmill_common::threads::lock;
use serde_json::json;

use super::terminal::Terminal;

const INTERVAL: Duration = Duration::from_millis(100);

/// Writes the progress, and leaves all else to the terminal.
pub struct ProgressLines {
    terminal: Arc<Terminal>,
    progress: Mutex<Option<Progress>>,
}

struct Progress {
    phase: Phase,
    total: Option<u64>,
    done: u64,
    written_at: Instant,
}

impl ProgressLines {
    pub fn new(terminal: &Arc<Terminal>) -> Self {
        Self { terminal: Arc::clone(terminal), progress: Mutex::default() }
    }
}

impl Observer for ProgressLines {
    fn warn(&self, message: &str) {
        self.terminal.warn(message);
    }

    fn planned(&self, plan: &str) {
        self.terminal.planned(plan);
    }

    fn start(&self, phase: Phase, total: Option<u64>) {
        let progress = Progress { phase, total, done: 0, written_at: Instant::now() };
        lock(&self.progress).insert(progress).write();
    }

    fn advance(&self, amount: u64) {
        if let Some(progress) = &mut *lock(&self.progress) {
            progress.done += amount;
            if progress.written_at.elapsed() >= INTERVAL {
                progress.write();
            }
        }
    }
}

impl Progress {
    fn write(&mut self) {
        let line = json!({"phase": self.phase.name(), "done": self.done, "total": self.total});
        // With standard error closed there is nobody to tell.
        let _ = io::stderr().write_all(format!("progress: {line}\n").as_bytes());
        self.written_at = Instant::now();
    }
}
