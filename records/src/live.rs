//! Records with their keys, in input order and as they arrive: what `bloom` and `route` read.

use std::ops::Range;
use std::sync::Arc;

use dupmill_common::error::{Error, Result};
use dupmill_common::memory::{Demand, Resources};
use dupmill_common::threads::{Cancellation, JobThread, on_this_thread};

use crate::context::{IoContext, IoNeeds};
use crate::input::{
    Block, CountsAs, Dataset, KeyReader, ReadMode, Reader, Rules, ScanStats, SplitSummary,
};
use crate::key::CsvLayout;
use crate::observer::{Observer, Phase};
use crate::options::ReadOptions;
use crate::output::Publication;
use crate::storage::Storage;

/// A record, and its key unless it has none.
#[derive(Clone, Copy, Debug)]
pub struct Keyed<'a> {
    /// Without its line end.
    pub record: &'a [u8],
    /// Folded, and as plain text whatever the format.
    pub key: Option<&'a [u8]>,
}

/// Inputs that are read by the rules of the three jobs, but not counted.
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
        let rules = Rules::new(options, false, None)?;
        let storage = Arc::new(Storage::new(options.s3_auth));
        let resources = Resources::new(None, Some(1), None)?;
        let pattern = rules.key.compile(resources.memory_bytes)?;
        let mut publication = Publication::of_file(written);
        let files = publication.find_inputs(
            options,
            &[],
            None,
            resources.memory_bytes,
            &storage,
            &*observer,
        )?;
        let needs = IoNeeds {
            max_line: options.max_line,
            pattern,
            listed_bytes: files.listed_bytes(),
            downloads: files.is_remote(),
            ..IoNeeds::default()
        };
        let context =
            IoContext::new(&resources, needs, |_| Demand::default(), &storage, &observer)?;
        Ok(Self { dataset: Dataset::new(files, rules, u64::MAX, &storage)?, context })
    }

    /// The byte that ends a record.
    pub fn terminator(&self) -> u8 {
        self.dataset.rules.terminator
    }

    /// The number of records that have a key, or `None` if finding out would use up a pipe.
    pub fn count(&self) -> Result<Option<u64>> {
        if self.dataset.files.stored_bytes().is_none() {
            return Ok(None);
        }
        let mut count = 0;
        self.walk(|records, _| {
            count += records.iter().filter(|record| record.key.is_some()).count() as u64;
            Ok(())
        })?;
        Ok(Some(count))
    }

    /// Gives `take` the records, as many at a time as have arrived, with their CSV layout if they have one.
    ///
    /// If they are to be printed `as_one_table`, CSV inputs must all have the same header.
    pub fn read(
        &self,
        as_one_table: bool,
        mut take: impl FnMut(&[Keyed], Option<&CsvLayout>) -> Result<()>,
    ) -> Result<()> {
        let mut first: Option<Arc<CsvLayout>> = None;
        let (stats, summaries) = self.walk(|records, block| {
            if let Some(layout) = &block.csv
                && as_one_table
                && !first.get_or_insert_with(|| Arc::clone(layout)).same_header(layout)
            {
                let problem = "its header or separator differs from the first input's, so they cannot be printed as one table";
                return Err(Error::data(self.dataset.input(block.split).title(), problem));
            }
            take(records, block.csv.as_deref())
        })?;
        stats.warn(&summaries, &self.dataset, &self.context.storage, &*self.context.observer);
        Ok(())
    }

    fn walk(
        &self,
        take: impl FnMut(&[Keyed], &Block) -> Result<()>,
    ) -> Result<(ScanStats, Vec<SplitSummary>)> {
        on_this_thread(&Cancellation::default(), |thread| self.walk_on(thread, take))
    }

    fn walk_on(
        &self,
        thread: &JobThread,
        mut take: impl FnMut(&[Keyed], &Block) -> Result<()>,
    ) -> Result<(ScanStats, Vec<SplitSummary>)> {
        let Self { dataset, context } = self;
        context.observer.start(Phase::Scan, dataset.files.stored_bytes());
        let reader = Reader::new(dataset, context, 0..dataset.splits.len(), ReadMode::Live);
        let (mut blocks, mut block, mut key_reader) =
            (reader.blocks(), Block::new(thread, Vec::new()), KeyReader::new(dataset, context));
        let (mut keys, mut taken) = (Vec::new(), Vec::new());
        while blocks.refill(&mut block)? {
            keys.clear();
            let mut records = block.records(dataset);
            while let Some(spans) = records.next_window() {
                for &span in spans {
                    match key_reader.take(&block, span)? {
                        CountsAs::Key(key) => {
                            let start = keys.len();
                            dataset.rules.key.push_plain(key, &mut keys);
                            taken.push((span, Some(start..keys.len())));
                        }
                        CountsAs::Keyless => taken.push((span, None::<Range<usize>>)),
                        CountsAs::Nothing => {}
                    }
                }
            }
            let keyed = taken.drain(..).map(|(span, key)| Keyed {
                record: span.of(block.text()),
                key: key.map(|key| &keys[key]),
            });
            take(&keyed.collect::<Vec<_>>(), &block)?;
        }
        drop(blocks);
        let (summaries, stats) = (reader.finish(&[])?, key_reader.stats);
        stats.check(dataset, &context.storage)?;
        Ok((stats, summaries))
    }
}
