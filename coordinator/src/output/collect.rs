//! Takes selected entries from the threads that reduce, and sorts or prints them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::Write;
use std::sync::Arc;

use dupmill_common::entry::{Entry, OCCURRENCE};
use dupmill_common::error::Result;
use dupmill_common::order::Order;
use dupmill_common::turnstile::{Turn, Turnstile};
use dupmill_worker::Workspace;

use super::sorter::Feeder;
use super::{Printer, Sorter};
use crate::spec::{Source, Spec};

/// The greatest `--top` for which hopeless entries are dropped early.
const MAX_PRUNED_TOP: u64 = 16 << 10;

/// A stream of output, whose failures carry an error that names it.
pub type Stream<'a> = &'a mut (dyn Write + Send);

/// Where a job's selected entries gather.
pub struct Collector {
    /// The entries in output order, unless they need none.
    pub ordered: Option<Sorter>,
    /// Their positions, if `--removed` needs them and the output is in another order.
    pub positions: Option<Sorter>,
    top: Option<u64>,
    is_inverse: bool,
    share_bytes: usize,
}

impl Collector {
    /// An empty collector whose sorters have `ranges`.
    pub fn new(spec: &Spec, workspace: &Arc<Workspace>, ranges: usize) -> Self {
        let sorter = |order| Sorter::new(workspace, order, ranges);
        // Under --top, what is printed is known only when it is.
        let needs_positions = spec.removed && spec.source() != Source::Inputs && spec.top.is_none();
        Self {
            ordered: spec.sort_order().map(sorter),
            positions: needs_positions.then(|| sorter(Order::Position)),
            top: spec.top.filter(|&top| top <= MAX_PRUNED_TOP),
            is_inverse: spec.is_inverse,
            share_bytes: workspace.plan().share_bytes,
        }
    }

    /// One thread's way in. Entries that need no order are printed to `out` at once.
    pub fn funnel<'a, 's>(
        &'a self,
        out: Option<(&'a Printer<'a>, &'a Turnstile<Stream<'s>>)>,
    ) -> Funnel<'a, 's> {
        let next = match (&self.ordered, out) {
            (Some(sorter), _) => Next::Sort(sorter.feeder()),
            (None, Some((printer, out))) => Next::Print(printer, out.turn(2 * self.share_bytes)),
            (None, None) => unreachable!("a job that does not sort is given its output"),
        };
        let positions = self.positions.as_ref().map(Sorter::feeder);
        Funnel {
            next,
            positions,
            drops_firsts: self.is_inverse,
            drops_counts: self.order_ignores_counts()
                && out.is_some_and(|(printer, _)| !printer.prints_counts()),
            top: self.top.map(|top| Top { top, counts: BinaryHeap::new() }),
        }
    }

    fn order_ignores_counts(&self) -> bool {
        self.ordered.as_ref().is_some_and(|sorter| !matches!(sorter.order, Order::Count))
    }
}

enum Next<'a, 's> {
    Sort(Feeder<'a>),
    Print(&'a Printer<'a>, Turn<'a, Stream<'s>>),
}

/// One thread's way into a [`Collector`].
pub struct Funnel<'a, 's> {
    next: Next<'a, 's>,
    positions: Option<Feeder<'a>>,
    top: Option<Top>,
    /// Whether only the later occurrences of a key are wanted.
    drops_firsts: bool,
    /// Whether counts are of no further use. An entry without one is shorter, and quicker to sort.
    drops_counts: bool,
}

impl Funnel<'_, '_> {
    /// Takes a selected entry.
    #[inline(always)]
    pub fn push(&mut self, entry: &Entry<'_>) -> Result<()> {
        if (self.drops_firsts && entry.marks & OCCURRENCE == 0)
            || self.top.as_mut().is_some_and(|top| !top.may_hold(entry))
        {
            return Ok(());
        }
        if let Some(positions) = &mut self.positions {
            positions.push(&Entry::new(&[], entry.position))?;
        }
        match &mut self.next {
            Next::Sort(feeder) => {
                let count = if self.drops_counts { 1 } else { entry.count };
                feeder.push(&Entry { count, ..*entry })
            }
            Next::Print(printer, turn) => printer.entry(entry, turn),
        }
    }

    /// Says that a partition is complete, and that its books balance.
    pub fn end_partition(&mut self) -> Result<()> {
        self.positions.as_mut().map(Feeder::end_partition).transpose()?;
        match &mut self.next {
            Next::Sort(feeder) => feeder.end_partition(),
            Next::Print(_, turn) => turn.end(),
        }
    }

    /// Passes on all that it holds.
    pub fn finish(mut self) -> Result<()> {
        self.positions.as_mut().map(Feeder::finish).transpose()?;
        if let Next::Sort(feeder) = &mut self.next { feeder.finish() } else { Ok(()) }
    }
}

/// The greatest counts that one thread has seen.
struct Top {
    top: u64,
    counts: BinaryHeap<Reverse<u64>>,
}

impl Top {
    /// False once enough keys are known to be more frequent than `entry`.
    fn may_hold(&mut self, entry: &Entry<'_>) -> bool {
        let is_full = self.counts.len() as u64 == self.top;
        let least = self.counts.peek().filter(|_| is_full).map_or(0, |least| least.0);
        if entry.count > least && entry.marks & OCCURRENCE == 0 {
            if is_full {
                self.counts.pop();
            }
            self.counts.push(Reverse(entry.count));
        }
        entry.count >= least
    }
}
