//! Prints sorted entries, whether they are in this process's sorter or in the runs of other tasks.

use std::ops::Range;

use dupmill_common::books::Books;
use dupmill_common::entry::{Entry, OCCURRENCE};
use dupmill_common::error::{Error, Result};
use dupmill_common::order::Order;
use dupmill_common::run::Run;
use dupmill_common::threads::in_parallel;
use dupmill_common::turnstile::Turnstile;
use dupmill_worker::Walk;

use super::collect::Stream;
use super::reread::reread;
use super::{Printer, Sorter};
use crate::context::Context;
use crate::input::{Corpus, Facts};
use crate::observer::Phase;
use crate::spec::{Source, Spec};

/// Entries in order.
pub enum Sorted<'a> {
    /// Those of a sorter.
    Held(&'a Sorter),
    /// Those of some runs, whose ranks and counts add up to these books.
    Runs(Order, Vec<Run>, Books),
}

impl Sorted<'_> {
    /// Gives `emit` each entry.
    pub fn walk(
        &self,
        context: &Context,
        mut emit: impl FnMut(&Entry<'_>) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Held(Sorter { store, .. }) => (0..store.partitions())
                .try_for_each(|range| store.drain(range, Walk::Sorted, |_, entry| emit(entry))),
            Self::Runs(order, runs, written) => {
                let mut books = Books::default();
                context.workspace.merge(order, runs.clone(), |rank, entry| {
                    books.enter(rank, entry.count);
                    emit(entry)
                })?;
                written.balance(books, "a range of the output")
            }
        }
    }
}

/// Where a job's text goes.
pub struct Streams<'a> {
    /// The output.
    pub kept: Option<Stream<'a>>,
    /// That of `--removed`.
    pub removed: Option<Stream<'a>>,
}

/// All that printing needs to know.
pub struct Writing<'a> {
    pub spec: &'a Spec,
    pub corpus: &'a Corpus,
    pub context: &'a Context,
    /// Of every split.
    pub facts: &'a [Facts],
    pub printer: &'a Printer<'a>,
}

impl Writing<'_> {
    /// Prints the `ordered` entries, and the records of `splits` that were removed. Returns the
    /// number printed. `positions` are those of all selected records, if the collector kept them.
    pub fn write(
        &self,
        ordered: &Sorted,
        positions: Option<&Sorted>,
        splits: Range<usize>,
        Streams { kept, removed }: Streams,
    ) -> Result<u64> {
        if self.spec.source() == Source::Inputs {
            return reread(self, splits, ordered, kept, removed);
        }
        let top_positions = Sorter::new(&self.context.workspace, Order::Position, 1);
        let printed = match (ordered, self.spec.top, kept) {
            (Sorted::Held(sorter), None, Some(kept)) => self.print_in_parallel(sorter, kept)?,
            (.., kept) => self.print_in_sequence(ordered, kept, splits.clone(), &top_positions)?,
        };
        if removed.is_some() {
            reread(
                self,
                splits,
                positions.unwrap_or(&Sorted::Held(&top_positions)),
                None,
                removed,
            )?;
        }
        Ok(printed)
    }

    fn print_in_parallel(&self, Sorter { store, .. }: &Sorter, kept: Stream) -> Result<u64> {
        let (plan, observer) = (self.context.plan(), &self.context.observer);
        observer.start(Phase::Write, Some(store.partitions() as u64));
        let turnstile = Turnstile::new(kept);
        let printed = in_parallel(plan.threads, |crew| {
            let (mut turn, mut printed) = (turnstile.turn(2 * plan.share_bytes), 0);
            while let Some(range) = crew.next(store.partitions())? {
                turn.number(range);
                if store.needs_allowance(range) {
                    turn.wait()?;
                }
                store.drain(
                    range,
                    Walk::Sorted,
                    #[inline(always)]
                    |_, entry| {
                        printed += 1;
                        self.printer.entry(entry, &mut turn)
                    },
                )?;
                turn.end()?;
                observer.advance(1);
            }
            Ok(printed)
        })?;
        Ok(printed.iter().sum())
    }

    /// Stops after `--top` keys. Those of them that are in `splits` go to `top_positions` for `--removed`.
    fn print_in_sequence(
        &self,
        ordered: &Sorted,
        kept: Option<Stream>,
        splits: Range<usize>,
        top_positions: &Sorter,
    ) -> Result<u64> {
        let Self { spec, corpus, context, .. } = *self;
        let turnstile = kept.map(Turnstile::new);
        let mut turn =
            turnstile.as_ref().map(|turnstile| turnstile.turn(context.plan().share_bytes));
        let mut feeder = (spec.removed && spec.top.is_some()).then(|| top_positions.feeder());
        let (mut keys, mut printed) = (0, 0);
        let walked = ordered.walk(context, |entry| {
            keys += u64::from(entry.marks & OCCURRENCE == 0);
            if spec.top.is_some_and(|top| keys > top) {
                return Err(Error::Stopped);
            }
            if let Some(feeder) =
                feeder.as_mut().filter(|_| splits.contains(&corpus.split_at(entry.position)))
            {
                feeder.push(&Entry::new(&[], entry.position))?;
            }
            let Some(turn) = &mut turn else { return Ok(()) };
            printed += 1;
            self.printer.entry(entry, turn)
        });
        if !matches!(walked, Err(Error::Stopped)) {
            walked?;
        }
        feeder.as_mut().map(|feeder| feeder.finish()).transpose()?;
        turn.as_mut().map(|turn| turn.end()).transpose()?;
        Ok(printed)
    }
}
