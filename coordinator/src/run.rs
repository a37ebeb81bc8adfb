//! Starts a job in the mode that its options name.
use std::panic::resume_unwind;
use std::sync::Arc;

use dupmill_common::error::{Error, Result};
use dupmill_common::observer::Observer;
use dupmill_common::size::Size;
use dupmill_common::threads::spawn;
use dupmill_seen::explain_damage;

use crate::delivery::Delivery;
use crate::fleet::Fleet;
use crate::mode::Mode;
use crate::options::Options;
use crate::report::Report;
use crate::request::Request;
use crate::{fleet, local, one_pass, seen, staged, stream};

/// A thread is not worth starting for less input than this.
const BYTES_PER_THREAD: u64 = 16 << 10;

/// Runs a job.
pub fn run(options: &Options, delivery: Delivery, observer: Arc<dyn Observer>) -> Result<Report> {
    seen::check_remembering(options)?;
    let mode = Mode::of(options)?;
    let job = || run_in(mode, options, delivery, observer).map_err(|error| reword(error, options));
    if tokio::runtime::Handle::try_current().is_err() {
        return job();
    }
    // A thread of the caller's runtime may not wait on ours, which serve sockets and S3.
    std::thread::scope(|scope| spawn(scope, job)?.join().unwrap_or_else(|it| resume_unwind(it)))
}

/// Runs a job in this `mode`. Tests choose one whose workers are simulated.
pub fn run_in(
    mode: Mode,
    options: &Options,
    delivery: Delivery,
    observer: Arc<dyn Observer>,
) -> Result<Report> {
    let (mut request, files) = Request::new(options, observer)?;
    if let (Mode::Staged, Some(job_dir)) = (&mode, &request.job_dir) {
        return staged::run(&request, files, job_dir);
    }
    let resources = &mut request.resources;
    resources.temp_dir.check()?;
    if let Some(bytes) = files.stored_bytes().filter(|_| resources.squeeze.is_none()) {
        resources.threads = resources.threads.min((1 + bytes / BYTES_PER_THREAD) as usize);
    }
    let store = seen::open(&mut request, &files)?;
    match mode {
        Mode::Fleet(options) => {
            fleet::run(&request, files, &Fleet::gather(options, &request)?, delivery)
        }
        Mode::Channels(channels) => {
            fleet::run(&request, files, &Fleet::of_channels(channels, &request)?, delivery)
        }
        Mode::Stream => stream::run(&mut request, files, delivery, store),
        Mode::Local | Mode::Staged if store.is_none() => {
            one_pass::run(&mut request, files, delivery)
        }
        Mode::Local | Mode::Staged => local::run(&request, files, delivery, store),
    }
}

/// Puts an `error` in the terms of the whole job.
fn reword(error: Error, options: &Options) -> Error {
    match (error, options.workers, &options.write.seen) {
        // It says how much memory one process needs, but `--workers` share `--memory` with their parent.
        (Error::Memory { need, memory }, Some(workers), _) => {
            Error::Memory { need, memory: Size(memory.0.saturating_mul(workers as u64 + 1)) }
        }
        (error, _, Some(store)) => explain_damage(error, store),
        (error, ..) => error,
    }
}
