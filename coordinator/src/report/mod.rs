//! A finished job's report, and the file that `--report` makes of it.

mod figures;
mod html;
mod markup;
mod page;
mod samples;

use dupmill_common::error::Result;
use dupmill_formats::output::{Finished, Output, Piece};
use dupmill_operators::spec::JobSpec;

pub use figures::{ListReport, Report, WorkerReport};
pub(crate) use page::{Gathered, HtmlReport};

impl Report {
    /// Writes the report as the whole of `file`, in the form that `job` asks for.
    pub(crate) fn write(&self, mut file: Output, job: &JobSpec) -> Result<Finished> {
        let text = match job.html_report {
            true => html::render(self),
            false => serde_json::to_string_pretty(self).expect("it is plain data") + "\n",
        };
        file.put(Piece::Bytes(text.as_bytes()))?;
        file.finish()
    }
}
