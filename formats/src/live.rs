//! Records with their keys, in input order and as they arrive: what `bloom` and `route` read.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use dupmill_common::error::Result;
use dupmill_common::files::Audience;
use dupmill_common::memory::{Demand, Resources};
use dupmill_common::observer::{Observer, Phase};
use dupmill_common::threads::{Cancellation, on_this_thread};
use dupmill_keys::{CsvLayout, Extractor, Key};
use dupmill_storage::{Location, Storage};

use crate::any_format::AnyFormat;
use crate::context::{IoContext, IoNeeds};
use crate::format::{Batch, Carried, Flow, Format, KeySink, PushText, ReadBatch, Record};
use crate::input::{
    CountsAs, Dataset, FileKind, JobOptions, ReadMode, ReadPass, Rules, ScanStats, SplitSummary,
};
use crate::options::ReadOptions;
use crate::output::{Destination, Publication};

/// A record, and its key unless it has none.
#[derive(Clone, Copy, Debug)]
pub struct Keyed<'a> {
    /// As it is printed, without its line end.
    pub record: &'a [u8],
    /// Folded, and as plain text whatever the format.
    pub key: Option<&'a [u8]>,
    /// The key that it would have if its file were read alone, where that has its columns in another order.
    pub own_key: Option<&'a [u8]>,
}

/// Inputs that are read by the rules of the counting jobs, but not counted.
pub struct LiveInputs {
    dataset: Dataset,
    context: IoContext,
}

impl LiveInputs {
    /// Checks the options and finds the inputs. `written` is a file that must not be read as one of a folder's.
    pub fn open(
        options: &ReadOptions,
        written: Option<&std::path::Path>,
        observer: Arc<dyn Observer>,
    ) -> Result<Self> {
        options.check()?;
        let storage = Arc::new(Storage::new(options.s3_auth, &observer));
        let resources = Resources::new(None, Some(1), None)?;
        let output = written.map(|path| Destination::File {
            location: Location::Path(path.into()),
            compression: None,
            kind: FileKind::Text,
        });
        let mut publication = Publication::new(output, None, None);
        let files = publication.find_inputs(
            options,
            &[],
            None,
            resources.memory_bytes,
            &storage,
            &*observer,
        )?;
        let job = JobOptions { stores_keys: written.is_some(), ..JobOptions::default() };
        let rules = Rules::new(options, job, &files.formats())?;
        let pattern = rules.key.compile(resources.memory_bytes)?;
        let (max_line, listed_bytes) = (options.max_line, files.listed_bytes());
        let needs = IoNeeds { max_line, listed_bytes, ..rules.needs(&files, pattern) };
        let context =
            IoContext::new(&resources, needs, |_| Demand::default(), &storage, &observer)?;
        Ok(Self { dataset: Dataset::new(files, rules, u64::MAX, &storage)?, context })
    }

    /// Who may read all of the inputs.
    pub fn audience(&self) -> Audience {
        self.context.storage.audience()
    }

    /// Whether its keys differ between the versions of the key rules. Those of plain lines do not.
    pub fn has_versioned_keys(&self) -> bool {
        self.dataset.rules.key.depends_on_version()
    }

    /// The byte that ends a record.
    pub fn terminator(&self) -> u8 {
        self.dataset.rules.terminator
    }

    /// The number of keys, own keys included, or `None` if finding out would use up a pipe.
    pub fn count(&self) -> Result<Option<u64>> {
        if self.dataset.files.stored_bytes().is_none() {
            return Ok(None);
        }
        let mut count = 0;
        self.walk(false, &mut |records| {
            count += records
                .iter()
                .flat_map(|record| record.key.into_iter().chain(record.own_key))
                .count() as u64;
            Ok(())
        })?;
        Ok(Some(count))
    }

    /// Gives `take` the records, as many at a time as have arrived, with the layout of their table if they are CSV.
    ///
    /// If they are to be printed `as_one_table`, CSV inputs must all have the same column names.
    pub fn read(
        &self,
        as_one_table: bool,
        mut take: impl FnMut(&[Keyed], Option<&CsvLayout>) -> Result<()>,
    ) -> Result<()> {
        let (stats, summaries) =
            self.walk(as_one_table, &mut |records| take(records, self.dataset.table()))?;
        stats.warn(&summaries, &self.dataset, &self.context.storage, &*self.context.observer);
        Ok(())
    }

    /// Gives `take` the records of each block. If it `prints` them, they are fitted to one table.
    fn walk(&self, prints: bool, take: Take) -> Result<(ScanStats, Vec<SplitSummary>)> {
        let Self { dataset, context } = self;
        context.observer.start(Phase::Scan, dataset.files.stored_bytes());
        let pass = dataset.pass(context, 0..dataset.splits.len(), ReadMode::Live);
        let pass = AnyFormat::open(ReadPass { needs_one_table: prints, ..pass });
        let mut sink = Gatherer {
            dataset,
            take,
            prints,
            stats: ScanStats::new(dataset),
            extractor: context.extractor(&dataset.rules.key),
            own_layout: None,
            converts_rows: false,
            built: Vec::new(),
            records: Vec::new(),
        };
        on_this_thread(&Cancellation::default(), |thread| {
            pass.read_keys(&mut sink, thread).map(drop)
        })?;
        sink.stats.check(dataset, &context.storage)?;
        Ok((sink.stats, pass.finish(&[])?))
    }
}

/// Is given the records of each block.
type Take<'a> = &'a mut dyn FnMut(&[Keyed]) -> Result<()>;

/// Gathers the records of a block, and gives them to `take` together.
struct Gatherer<'a> {
    dataset: &'a Dataset,
    take: Take<'a>,
    prints: bool,
    stats: ScanStats,
    /// These find [`Keyed::own_key`] in the current block.
    extractor: Extractor,
    own_layout: Option<CsvLayout>,
    converts_rows: bool,
    /// The keys and converted rows of the current block.
    built: Vec<u8>,
    records: Vec<Gathered>,
}

/// A record's position and length, and where [`Gatherer::built`] has its converted row and its two keys.
type Gathered = (u64, usize, [Option<Range<usize>>; 3]);

impl KeySink for Gatherer<'_> {
    fn carried(&self) -> Carried {
        Carried { text: true, line_number: false }
    }

    fn stats(&mut self) -> &mut ScanStats {
        &mut self.stats
    }

    fn take_batch(&mut self, batch: Batch, read: &mut ReadBatch) -> Flow {
        let block = batch.block.expect("live inputs are text");
        self.own_layout = block.csv.as_ref().and_then(|layout| layout.on_its_own());
        self.converts_rows = self.prints && block.converts_rows();
        self.built.clear();
        read(self)?;
        let keyed = self.records.drain(..).map(|(position, bytes, row_and_keys)| {
            let [row, key, own_key] = row_and_keys.map(|part| part.map(|range| &self.built[range]));
            let text = &block.text()[(position - batch.position) as usize..][..bytes];
            Keyed { record: row.unwrap_or(text), key, own_key }
        });
        (self.take)(&keyed.collect::<Vec<_>>()).map(ControlFlow::Continue)
    }

    fn take_record(&mut self, record: Record, push_printed: &PushText) -> Result<()> {
        let (Record { position, text, .. }, built) = (record, &mut self.built);
        let mut add_key = |key: &[u8]| {
            let start = built.len();
            self.dataset.rules.key.write_plain(key, &mut |piece| built.extend_from_slice(piece));
            start..built.len()
        };
        let key = match record.key {
            CountsAs::Key(key) => Some(add_key(key)),
            CountsAs::Keyless => None,
            CountsAs::Skipped | CountsAs::Nothing => return Ok(()),
        };
        let own_key = match self.own_layout.as_ref().map(|own| self.extractor.key(text, Some(own)))
        {
            Some(Key::Found(key)) => Some(add_key(key)),
            _ => None,
        };
        let start = built.len();
        let row = self
            .converts_rows
            .then(|| push_printed(built).map(|()| start..built.len()))
            .transpose()?;
        self.records.push((position, text.len(), [row, key, own_key]));
        Ok(())
    }
}
