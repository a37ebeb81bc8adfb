//! A local job's attempt to print as it reads.
//!
//! The attempt can fail late: the keys may outgrow their table, or a record may be bad. So it is made only if all that
//! it prints can be taken back. The job then starts again in the usual way, which also names the first bad record.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::os::unix::fs::MetadataExt;

use dupmill_common::error::{Error, Result};
use dupmill_common::memory::{CHUNK_BYTES, Demand};
use dupmill_common::threads::Cancellation;
use dupmill_formats::input::InputSet;
use dupmill_formats::output::Destination;
use dupmill_operators::scan::{OnePass, OnePassOutcome, Prefilter, are_large_files};
use dupmill_operators::strategy::Strategy;
use rustix::fs::{OFlags, fcntl_getfl, fstat};
use tracing::info;

use crate::delivery::Delivery;
use crate::direct::DirectJob;
use crate::report::{Gathered, Report};
use crate::request::Request;

/// Answers the job in one pass. Returns `None`, with nothing printed, if it must be answered in the usual way.
pub fn attempt(
    request: &mut Request,
    files: &InputSet,
    delivery: &Delivery,
) -> Result<Option<Report>> {
    let Request { job, options, publication, resources, .. } = &*request;
    let chunk_bytes = resources.squeeze.map_or(CHUNK_BYTES, |squeeze| squeeze.chunk_bytes);
    let is_draft =
        |output: &Destination| output.device().is_none() && !output.location().is_remote();
    let is_possible = Strategy::can_print_in_one_pass(job)
        && options.prefilter != Prefilter::Off
        && !files.groups[0].kind.is_columnar()
        && are_large_files(files, chunk_bytes)
        && publication.record_outputs().chain(&publication.report).all(is_draft);
    let answered = match delivery {
        _ if !is_possible => return Ok(None),
        _ if publication.output.is_some() => {
            answer(request, files, Delivery::Text(&mut io::sink(), ""))
        }
        Delivery::File(file, name) => {
            let Some(mut tail) = FileTail::of(file) else { return Ok(None) };
            match answer(request, files, Delivery::Text(&mut tail, name)) {
                Err(error) if !tail.take_back() => return Err(error),
                answered => answered,
            }
        }
        Delivery::Text(..) | Delivery::Records(_) => return Ok(None),
    };
    match answered {
        Ok(Answer::Published(report)) => report.map(Some),
        Ok(Answer::Declined) => Ok(None),
        Err(cause @ (Error::Data { .. } | Error::Memory { .. })) => {
            info!("starting again, since one pass has failed: {cause}");
            request.cancellation = Cancellation::default();
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

enum Answer {
    /// The keys are unlikely to fit, so nothing has been printed.
    Declined,
    /// All was printed. Whatever has become of publishing it stands.
    Published(Result<Report>),
}

fn answer(request: &Request, files: &InputSet, delivery: Delivery) -> Result<Answer> {
    let Request { job, options, observer, .. } = request;
    let direct = DirectJob::open(request, files.clone(), delivery, None, |_| Demand::default())?;
    let dataset = direct.usual_scan().dataset;
    let Some(pass) =
        OnePass::new(direct.usual_scan(), options.prefilter, !options.ignores_key_figures)?
    else {
        return Ok(Answer::Declined);
    };
    observer.planned(OnePass::NAME);
    let OnePassOutcome { summaries, stats, key_stats, printed } =
        direct.with_outlets(|outlets| pass.run(outlets))?;
    let report =
        Report::new(job, dataset, &summaries, &stats, (key_stats, Gathered::default()), printed);
    drop(pass);
    Ok(Answer::Published(direct.publish(report)))
}

/// What the job adds to the end of an ordinary file.
struct FileTail<'a> {
    file: &'a File,
    start: u64,
    written_bytes: u64,
}

impl<'a> FileTail<'a> {
    /// `None` if `file` is of another kind, or is likely to have other writers.
    fn of(mut file: &'a File) -> Option<Self> {
        let (about, messages) = (file.metadata().ok()?, fstat(io::stderr()).ok()?);
        let is_shared = fcntl_getfl(file).ok()?.contains(OFlags::APPEND)
            || (about.dev(), about.ino()) == (messages.st_dev, messages.st_ino);
        let is_at_end = about.is_file() && file.stream_position().ok()? == about.len();
        (is_at_end && !is_shared).then_some(Self { file, start: about.len(), written_bytes: 0 })
    }

    /// Leaves the file as it was, unless another process has written to it too. Returns whether it has done so.
    fn take_back(mut self) -> bool {
        self.file.metadata().is_ok_and(|about| about.len() == self.start + self.written_bytes)
            && self.file.set_len(self.start).is_ok()
            && self.file.seek(SeekFrom::Start(self.start)).is_ok()
    }
}

impl Write for FileTail<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).inspect(|&count| self.written_bytes += count as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
