//! Records with their keys, in input order and as they arrive: what `bloom` and `route` read.

use std::sync::Arc;

use dupmill_common::error::Result;
use dupmill_common::files::Audience;
use dupmill_common::memory::{Demand, Resources};
use dupmill_common::observer::{Observer, Phase};
use dupmill_common::threads::{Cancellation, JobThread, on_this_thread};
use dupmill_keys::{CsvLayout, Key};
use dupmill_storage::Storage;

use crate::context::{IoContext, IoNeeds};
use crate::input::{
    Block, CountsAs, Dataset, JobOptions, KeyReader, ReadMode, Reader, Rules, ScanStats,
    SplitSummary,
};
use crate::options::ReadOptions;
use crate::output::Publication;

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
        let mut publication = Publication::of_file(written);
        let files = publication.find_inputs(
            options,
            &[],
            None,
            resources.memory_bytes,
            &storage,
            &*observer,
        )?;
        let rules = Rules::new(
            options,
            JobOptions { stores_keys: written.is_some(), ..JobOptions::default() },
            &files.formats(),
        )?;
        let pattern = rules.key.compile(resources.memory_bytes)?;
        let needs = IoNeeds {
            max_line: options.max_line,
            pattern,
            sorts_members: rules.sorts_members(),
            listed_bytes: files.listed_bytes(),
            downloads: files.is_remote(),
            ..IoNeeds::default()
        };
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
        self.walk(false, |records, _| {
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
        let (mut first, mut checked) = (None, None);
        let (stats, summaries) = self.walk(as_one_table, |records, block| {
            let table = self.dataset.table();
            if let (Some(layout), Some(table), true) = (&block.csv, table, as_one_table)
                && checked.replace(block.split) != Some(block.split)
            {
                let first = *first.get_or_insert(block.split);
                self.dataset.check_one_table((block.split, layout), (first, table))?;
            }
            take(records, table)
        })?;
        stats.warn(&summaries, &self.dataset, &self.context.storage, &*self.context.observer);
        Ok(())
    }

    fn walk(
        &self,
        prints: bool,
        take: impl FnMut(&[Keyed], &Block) -> Result<()>,
    ) -> Result<(ScanStats, Vec<SplitSummary>)> {
        on_this_thread(&Cancellation::default(), |thread| self.walk_on(thread, prints, take))
    }

    fn walk_on(
        &self,
        thread: &JobThread,
        prints: bool,
        mut take: impl FnMut(&[Keyed], &Block) -> Result<()>,
    ) -> Result<(ScanStats, Vec<SplitSummary>)> {
        let Self { dataset, context } = self;
        context.observer.start(Phase::Scan, dataset.files.stored_bytes());
        let reader = Reader::new(dataset, context, 0..dataset.splits.len(), ReadMode::Live);
        let (mut blocks, mut block, mut key_reader) =
            (reader.blocks(), Block::new(thread, Vec::new()), KeyReader::new(dataset, context));
        let mut own_keys = context.extractor(&dataset.rules.key);
        // The keys and converted rows of one block, and where each record has its own.
        let (mut built, mut taken) = (Vec::new(), Vec::new());
        while blocks.refill(&mut block)? {
            built.clear();
            let own_layout = block.csv.as_ref().and_then(|layout| layout.on_its_own());
            let mut records = block.records(dataset);
            while let Some(spans) = records.next_window() {
                for &span in spans {
                    let mut add_key = |key: &[u8]| {
                        let start = built.len();
                        dataset.rules.key.write_plain(key, |piece| built.extend_from_slice(piece));
                        start..built.len()
                    };
                    let key = match key_reader.take(&block, span)? {
                        CountsAs::Key(key) => Some(add_key(key)),
                        CountsAs::Keyless => None,
                        CountsAs::Nothing => continue,
                    };
                    let own_key = match own_layout
                        .as_ref()
                        .map(|own| own_keys.key(span.of(block.text()), Some(own)))
                    {
                        Some(Key::Found(key)) => Some(add_key(key)),
                        _ => None,
                    };
                    let (start, mut row) = (built.len(), None);
                    if prints && block.converts_rows() {
                        block.push_printed(span, &mut built, dataset, context)?;
                        row = Some(start..built.len());
                    }
                    taken.push((span, [row, key, own_key]));
                }
            }
            let keyed = taken.drain(..).map(|(span, parts)| {
                let [row, key, own_key] = parts.map(|part| part.map(|range| &built[range]));
                Keyed { record: row.unwrap_or(span.of(block.text())), key, own_key }
            });
            take(&keyed.collect::<Vec<_>>(), &block)?;
        }
        drop(blocks);
        let (summaries, stats) = (reader.finish(&[])?, key_reader.stats);
        stats.check(dataset, &context.storage)?;
        Ok((stats, summaries))
    }
}
