//! Standard error: messages, the log, and a progress bar if it is a terminal.

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::FileTypeExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use dupmill_common::observer::{Observer, Phase};
use dupmill_common::threads::lock;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use tracing::Level;

/// A job that is over sooner shows no bar.
const PATIENCE: Duration = Duration::from_millis(250);
/// A pipe that gives nothing for so long may never end.
const SILENCE: Duration = Duration::from_secs(5);

/// Tells the user what a command is doing.
pub struct Terminal {
    quiet: AtomicBool,
    bar: Option<ProgressBar>,
    started: Instant,
    /// Set if output may reach the same screen; true if it starts while the inputs are being read.
    output: OnceLock<bool>,
    /// Whether this phase may be drawn.
    drawable: AtomicBool,
    /// While a pipe is being read, when the last input came.
    last_input: Mutex<Option<Instant>>,
}

impl Terminal {
    /// A log takes the bar's place. Its errors, which tell of what a job left behind, show regardless.
    pub fn new(quiet: bool, log: bool) -> Self {
        tracing_subscriber::fmt()
            .with_max_level(if log { Level::INFO } else { Level::ERROR })
            .with_writer(io::stderr)
            .with_target(false)
            .log_internal_errors(false)
            .init();
        let bar = (!quiet && !log && io::stderr().is_terminal()).then(ProgressBar::hidden);
        Self {
            quiet: quiet.into(),
            bar,
            started: Instant::now(),
            output: OnceLock::new(),
            drawable: AtomicBool::new(false),
            last_input: Mutex::default(),
        }
    }

    /// Says that standard output will be written, `at_once` or after the scan. The bar keeps out of its way.
    pub fn expect_output(&self, at_once: bool) {
        // The reader of a pipe, such as `head`, may well print to this screen.
        let is_pipe = fs::metadata("/dev/stdout").is_ok_and(|file| file.file_type().is_fifo());
        if is_pipe || io::stdout().is_terminal() {
            self.output.get_or_init(|| at_once);
        }
    }

    /// Says `hint`, but only where a bar would show, so never to a script.
    pub fn hint(&self, hint: &str) {
        if self.bar.is_some() {
            self.say(hint);
        }
    }

    /// If there is a bar, says `hint` once the job has waited five seconds on a pipe.
    pub fn say_if_pipe_is_silent(self: &Arc<Self>, hint: &'static str) {
        let terminal = Arc::clone(self);
        let watch = move || {
            while lock(&terminal.last_input).is_none_or(|time| time.elapsed() < SILENCE) {
                std::thread::sleep(PATIENCE);
            }
            terminal.say(hint);
        };
        // The job needs no hint, so it goes on if the thread cannot start.
        let _detached = self.bar.is_some().then(|| std::thread::Builder::new().spawn(watch));
    }

    /// Takes the bar off the screen.
    pub fn clear(&self) {
        self.drawable.store(false, Relaxed);
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
            bar.set_draw_target(ProgressDrawTarget::hidden());
        }
    }

    /// Says no more of the job, whose workers and tasks are about to be killed.
    pub fn silence(&self) {
        self.quiet.store(true, Relaxed);
        self.clear();
    }

    /// Prints one line, even under `-q`.
    pub fn say(&self, message: &str) {
        // With standard error closed there is nobody to tell.
        let print =
            || drop(io::stderr().write_all(format!("dupmill: {}\n", as_text(message)).as_bytes()));
        self.bar.as_ref().map_or_else(print, |bar| bar.suspend(print));
    }
}

impl Observer for Terminal {
    fn warn(&self, message: &str) {
        if !self.quiet.load(Relaxed) {
            self.say(&format!("warning: {message}"));
        }
    }

    fn planned(&self, plan: &str) {
        tracing::info!("the plan is to {plan}");
        super::startup_code::release();
    }

    fn start(&self, phase: Phase, total: Option<u64>) {
        let Some(bar) = &self.bar else { return };
        *lock(&self.last_input) = (phase == Phase::Scan && total.is_none()).then(Instant::now);
        let is_in_bytes = matches!(phase, Phase::Filter | Phase::Scan | Phase::Reread);
        let prints = matches!(phase, Phase::Reduce | Phase::Write | Phase::Reread);
        let template = match (total, is_in_bytes) {
            (None, _) => "{prefix:9} {binary_bytes:>11} {binary_bytes_per_sec:>13}",
            (_, true) => {
                "{prefix:9} [{wide_bar}] {percent:>3}% {binary_bytes_per_sec:>13} {eta:>4} left"
            }
            (_, false) => "{prefix:9} [{wide_bar}] {percent:>3}% {pos:>6}/{len:6} {eta:>4} left",
        };
        self.clear();
        bar.reset();
        let style = ProgressStyle::with_template(template).expect("it is well formed");
        bar.set_style(style.progress_chars("=> "));
        bar.set_prefix(phase.name());
        bar.set_length(total.unwrap_or(0));
        let is_being_typed = total.is_none() && io::stdin().is_terminal();
        let is_in_the_way = self.output.get().is_some_and(|&at_once| at_once || prints);
        self.drawable.store(!is_in_the_way && !is_being_typed, Relaxed);
        self.advance(0);
    }

    fn advance(&self, amount: u64) {
        let Some(bar) = &self.bar else { return };
        lock(&self.last_input).iter_mut().for_each(|time| *time = Instant::now());
        if self.started.elapsed() > PATIENCE && self.drawable.swap(false, Relaxed) {
            bar.set_draw_target(ProgressDrawTarget::stderr_with_hz(10));
            bar.tick();
        }
        bar.inc(amount);
    }
}

/// `text` with its control characters spelled out, so that a name cannot command the terminal.
pub fn as_text(text: &str) -> String {
    let spell =
        |it: char| if it.is_control() { it.escape_default().collect() } else { it.to_string() };
    text.chars().map(spell).collect()
}
