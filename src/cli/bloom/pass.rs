//! One pass of lines through a filter: `add`, `check` or `uniq`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use dupmill::{BloomError, BloomFilter};
use dupmill_common::error::{Error, Result};
use dupmill_common::observer::Observer;
use dupmill_coordinator::{Delivery, DeliveryCheck};
use dupmill_formats::live::{Keyed, LiveInputs};
use dupmill_formats::options::ReadOptions;
use dupmill_keys::CsvLayout;

use super::tag::Tag;
use crate::cli::outcome::Outcome;
use crate::cli::stdout::RecordPrinter;
use crate::cli::terminal::Terminal;

const MAX_BATCH: u64 = 4096;

/// Returns whether it warned.
pub fn warn_if_over_capacity(file: &Path, filter: &BloomFilter, terminal: &Terminal) -> bool {
    let is_over = filter.is_over_capacity();
    if is_over {
        let capacity = filter.spec().capacity();
        terminal.warn(&format!(
            "{} holds more than its capacity of {capacity}, so its error rate is rising; create one with a larger --capacity",
            file.display()
        ));
    }
    is_over
}

/// Inputs that are read as a filter's own were.
pub struct Pass<'a> {
    pub file: PathBuf,
    pub inputs: LiveInputs,
    pub terminal: &'a Terminal,
}

impl<'a> Pass<'a> {
    /// Applies the flags that `filter` stores. A flag that the filter lacks would find nothing, so it is refused.
    pub fn new(
        file: PathBuf,
        mut read: ReadOptions,
        filter: &BloomFilter,
        terminal: &'a Arc<Terminal>,
    ) -> Result<Self> {
        let tag = Tag(filter.spec().tag());
        let refusal = |flag| {
            Error::data(
                file.display(),
                format!("it was made without {flag}; leave that out, or create the filter again"),
            )
        };
        tag.apply_to(&mut read).map_err(refusal)?;
        let inputs = LiveInputs::open(&read, Some(&file), terminal.clone())?;
        if tag.serves_only_lines() && inputs.has_versioned_keys() {
            let problem = "it was merged from filters whose rules for CSV and JSON keys differ, so it serves only plain lines; add --lines, or create the filter again";
            return Err(Error::data(file.display(), problem));
        }
        Ok(Self { inputs, file, terminal })
    }

    /// Adds every key. A filter holds no column names, so a row whose file has its own order of columns
    /// is added in that order too, for the day that the file is checked alone.
    pub fn add(&self, filter: &mut BloomFilter) -> Outcome {
        self.fill(filter, false, |filter, records, _| {
            let own_keys = records.iter().filter_map(|keyed| keyed.own_key);
            filter.insert_batch(keys(records).chain(own_keys)).map(drop).map_err(failed)
        })
    }

    /// Prints the records whose keys may be in the filter, or those that are `absent`.
    pub fn check(&self, filter: &BloomFilter, absent: bool) -> Outcome {
        let mut printer = self.printer();
        self.inputs.read(true, |records, layout| {
            let mut present = filter.contains_batch(keys(records)).into_iter();
            let wanted = records.iter().filter(|keyed| {
                let has_key = keyed.key.is_some() && present.next() == Some(true);
                (has_key || keyed.own_key.is_some_and(|key| filter.contains(key))) != absent
            });
            printer.print(layout, wanted.map(|keyed| (None, keyed.record)))
        })?;
        Ok(())
    }

    /// Prints the records with new keys, and adds those only once the reader has taken them.
    pub fn uniq(&self, filter: &mut BloomFilter) -> Outcome {
        let (mut printer, check) = (self.printer(), DeliveryCheck::of(&Delivery::stdout()?)?);
        self.fill(filter, true, |filter, records, layout| {
            let unseen = filter.unseen(keys(records)).map_err(failed)?;
            let (mut new, mut numbers) = (unseen.indexes().iter().copied().peekable(), 0..);
            let wanted = records.iter().filter(|keyed| {
                keyed.key.is_none()
                    || numbers.next().is_some_and(|number| new.next_if_eq(&number).is_some())
            });
            printer.print(layout, wanted.map(|keyed| (None, keyed.record)))?;
            if !unseen.indexes().is_empty() {
                check.wait_until_read(self.terminal)?;
            }
            unseen.commit().map(drop).map_err(failed)
        })
    }

    fn printer(&self) -> RecordPrinter {
        self.terminal.expect_output(true);
        RecordPrinter::new(self.inputs.terminator(), None)
    }

    /// Gives `add` the records in batches, each too small to take the filter far past its limit.
    fn fill(
        &self,
        filter: &mut BloomFilter,
        prints: bool,
        mut add: impl FnMut(&mut BloomFilter, &[Keyed], Option<&CsvLayout>) -> Result<()>,
    ) -> Outcome {
        let batch = (filter.spec().capacity() / 64).clamp(1, MAX_BATCH) as usize;
        let limit = (100.0 * filter.spec().error_rate()).min(0.5);
        let mut has_warned = false;
        let mut take_stock = |filter: &BloomFilter| {
            let rate = filter.estimated_error_rate();
            if rate >= limit {
                let problem = format!(
                    "it is too full to trust, with an error rate of about {rate:.1e}; create one with a larger --capacity"
                );
                return Err(Error::data(self.file.display(), problem));
            }
            has_warned = has_warned || warn_if_over_capacity(&self.file, filter, self.terminal);
            Ok(())
        };
        take_stock(filter)?;
        let filled = self.inputs.read(prints, |records, layout| {
            records.chunks(batch).try_for_each(|records| {
                add(filter, records, layout).and_then(|()| take_stock(filter))
            })
        });
        filter.sync()?;
        Ok(filled?)
    }
}

fn keys<'a>(records: &'a [Keyed]) -> impl Iterator<Item = &'a [u8]> {
    records.iter().filter_map(|keyed| keyed.key)
}

/// A filter's errors name its file themselves.
fn failed(error: BloomError) -> Error {
    Error::Other(error.to_string())
}
