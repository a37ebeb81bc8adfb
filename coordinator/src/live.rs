//! Records with their keys, in input order and as they arrive: what `bloom` and `route` read.

use std::ops::Range;
use std::sync::Arc;

use dupmill_common::error::{Error, Result};

use crate::context::{Context, Needs};
use crate::input::{Block, Corpus, Facts, Pace, Reader, Rules, find, max_line_bytes};
use crate::key::CsvLayout;
use crate::observer::{Observer, Phase};
use crate::options::{ReadOptions, ResourceOptions};
use crate::scan::{Figures, Keyer, Taken};
use crate::storage::{Location, Storage};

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
    corpus: Corpus,
    context: Context,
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
        let written: Vec<_> =
            written.map(|path| Location::Path(path.into()).resolved()).into_iter().collect();
        let found = find(options, &[], &written, &storage, &*observer)?;
        let resources = ResourceOptions { threads: Some(1), ..Default::default() }.resolve()?;
        let entry_bytes = max_line_bytes(options.max_line, resources.memory_bytes)?;
        let needs = Needs {
            entry_bytes,
            listed: found.inputs.len(),
            downloads: found.is_remote(),
            ..Needs::default()
        };
        let context = Context::new(&resources, needs, &storage, &observer)?;
        Ok(Self { corpus: Corpus::new(found, rules, entry_bytes, u64::MAX, &storage)?, context })
    }

    /// The byte that ends a record.
    pub fn terminator(&self) -> u8 {
        self.corpus.rules.terminator
    }

    /// The number of records that have a key, or `None` if finding out would use up a pipe.
    pub fn count(&self) -> Result<Option<u64>> {
        if self.corpus.found.stored_bytes().is_none() {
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
        let (figures, facts) = self.walk(|records, block| {
            if let Some(layout) = &block.csv
                && as_one_table
                && !first.get_or_insert_with(|| Arc::clone(layout)).same_header(layout)
            {
                let problem = "its header or separator differs from the first input's, so they cannot be printed as one table";
                return Err(Error::data(self.corpus.input(block.split).title(), problem));
            }
            take(records, block.csv.as_deref())
        })?;
        figures.warn(&facts, &self.corpus, &self.context.storage, &*self.context.observer);
        Ok(())
    }

    fn walk(
        &self,
        mut take: impl FnMut(&[Keyed], &Block) -> Result<()>,
    ) -> Result<(Figures, Vec<Facts>)> {
        let Self { corpus, context } = self;
        context.observer.start(Phase::Scan, corpus.found.stored_bytes());
        let reader = Reader::new(corpus, context, 0..corpus.splits.len(), Pace::Live);
        let (mut feed, mut block, mut keyer) =
            (reader.feed(), Block::default(), Keyer::new(corpus, context));
        let (mut keys, mut taken) = (Vec::new(), Vec::new());
        while feed.next(&mut block)? {
            keys.clear();
            let mut records = block.records(corpus);
            while let Some(spans) = records.next_window() {
                for &span in spans {
                    match keyer.take(&block, span)? {
                        Taken::Key(key) => {
                            let start = keys.len();
                            corpus.rules.key.push_plain(key, &mut keys);
                            taken.push((span, Some(start..keys.len())));
                        }
                        Taken::Keyless => taken.push((span, None::<Range<usize>>)),
                        Taken::Nothing => {}
                    }
                }
            }
            let keyed = taken.drain(..).map(|(span, key)| Keyed {
                record: span.of(block.text()),
                key: key.map(|key| &keys[key]),
            });
            take(&keyed.collect::<Vec<_>>(), &block)?;
        }
        let (facts, figures) = (reader.facts(&[])?, keyer.figures);
        figures.check(corpus, &context.storage)?;
        Ok((figures, facts))
    }
}
