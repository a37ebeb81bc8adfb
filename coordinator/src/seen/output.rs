//! Keeps a repeated job from emptying the previous job's output, whose keys would never be printed again.

use dupmill_common::entries::{KeyHasher, PartitionChecksum};
use dupmill_common::error::{Error, Result};
use dupmill_formats::input::{Dataset, InputSet};
use dupmill_formats::output::Destination;
use dupmill_operators::scan::Scanned;
use dupmill_seen::{History, WrittenOutput};
use dupmill_storage::{Location, Storage};

use crate::request::Request;

/// A job's main output, if that is a file or a folder which the job replaces.
pub struct ReplacedOutput<'a> {
    name: &'a Location,
    /// The file that is rewritten whenever the output is: the output itself, or a folder's `_SUCCESS`.
    file: Location,
    /// The hash of that file's absolute name.
    place: u64,
    replaces_input: bool,
    storage: &'a Storage,
}

impl<'a> ReplacedOutput<'a> {
    pub fn of(request: &'a Request, files: &InputSet) -> Option<Self> {
        let output = request.publication.output.as_ref().filter(|it| it.device().is_none())?;
        let name = output.location();
        let file = match output {
            Destination::File { .. } => name.resolved(),
            _ => name.resolved().join("_SUCCESS"),
        };
        let place = KeyHasher::new(request.hash).hash(file.to_string().as_bytes());
        let replaces_input = files.inputs.iter().any(|input| input.is_replaced);
        Some(Self { name, file, place, replaces_input, storage: &request.storage })
    }

    /// For a job that found no new key: fails if the output is unchanged since a job with the same `input` wrote it.
    pub fn check_may_be_emptied(&self, history: &History, input: u64) -> Result<()> {
        let Some(earlier) = history.output_at(self.place) else { return Ok(()) };
        // A job that works in place reads what it wrote the last time.
        let is_repeated = earlier.input == input || self.replaces_input;
        if !is_repeated || self.storage.stamp(&self.file)?.as_ref() != Some(&earlier.stamp) {
            return Ok(());
        }
        Err(Error::data(
            self.name,
            "it holds what an earlier run found in the same input, and this run, which finds nothing new, \
             would empty it for good; move or remove it once it has been used, or write elsewhere",
        ))
    }

    /// Records the output, once it has been published with the new keys of `input`.
    pub fn record(&self, history: &mut History, input: u64) -> Result<()> {
        if let Some(stamp) = self.storage.stamp(&self.file)? {
            history.add_output(WrittenOutput { place: self.place, stamp, input });
        }
        Ok(())
    }
}

/// A checksum of what a job has `scanned`, whatever the names and times of its inputs.
/// Parquet has no checksum of its text, so the keys count too.
pub fn input_checksum(dataset: &Dataset, scanned: &Scanned) -> u64 {
    let keys: PartitionChecksum = scanned.checksum.iter().copied().sum();
    let texts = &scanned.summaries[dataset.counted(0..scanned.summaries.len())];
    texts.iter().fold(keys.hash_sum, |sum, text| sum.wrapping_add(text.checksum))
}
