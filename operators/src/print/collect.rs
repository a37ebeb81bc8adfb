//! Takes selected entries from the threads that reduce, and sorts or prints them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Mutex;

use dupmill_common::entries::{Entry, OCCURRENCE, Order, Verdict};
use dupmill_common::error::Result;
use dupmill_common::threads::{WriteSlot, lock};
use dupmill_dataflow::Workspace;
use dupmill_formats::input::{Dataset, add_bars};
use dupmill_formats::print::{Outlet, OutputLayout, Printer};

use crate::order::{Sorter, SorterInput};
use crate::spec::JobSpec;
use crate::strategy::PlanSettings;

/// The greatest `--top` for which hopeless entries are dropped early.
const MAX_PRUNED_TOP: u64 = 16 << 10;

/// Where a job's selected entries gather.
pub struct Collector {
    /// The entries in output order, unless they need none.
    pub ordered: Option<Sorter>,
    /// Their positions, and any verdicts, if they are text and the dropped records must be found too.
    pub positions: Option<Sorter>,
    top: Option<u64>,
    /// An entry without its count is shorter, and quicker to sort.
    keeps_counts: bool,
    share_bytes: usize,
    /// For the HTML report: where each bar of inputs starts, and how many of its records have been selected.
    bar_starts: Vec<u64>,
    printed_by_bar: Mutex<Vec<u64>>,
}

impl Collector {
    /// An empty collector, which gets a `sorter` for each order. `shows_counts` says whether the output does.
    pub fn new(
        job: &JobSpec,
        settings: PlanSettings,
        shows_counts: bool,
        dataset: &Dataset,
        workspace: &Workspace,
        sorter: impl Fn(Order) -> Sorter,
    ) -> Self {
        // Under --top, what is printed is known only when it is.
        let needs_positions =
            job.shows_dropped() && settings.strategy.returns_text() && job.top().is_none();
        Self {
            ordered: settings.order.map(&sorter),
            positions: needs_positions.then(|| sorter(Order::Position)),
            top: job.top().filter(|&top| top <= MAX_PRUNED_TOP),
            keeps_counts: shows_counts || matches!(settings.order, Some(Order::Count)),
            share_bytes: workspace.layout().share_bytes,
            bar_starts: if job.html_report { dataset.bar_starts() } else { Vec::new() },
            printed_by_bar: Mutex::default(),
        }
    }

    /// What its finished inputs have counted for the HTML report.
    pub fn printed_by_bar(&self) -> Vec<u64> {
        lock(&self.printed_by_bar).clone()
    }

    /// One thread's way in. Entries that need no order are printed to `output` at once.
    pub fn input<'a>(
        &'a self,
        output: Option<(&'a OutputLayout<'a>, Outlet<'a>)>,
    ) -> CollectorInput<'a> {
        let next = match (&self.ordered, output) {
            (Some(sorter), _) => Next::Sort(sorter.input()),
            (None, Some((format, outlet))) => {
                Next::Print(Box::new(Printer::new(format.clone(), outlet, 2 * self.share_bytes)))
            }
            (None, None) => unreachable!("a job that does not sort is given its output"),
        };
        CollectorInput {
            next,
            positions: self.positions.as_ref().map(Sorter::input),
            top: self.top.map(|top| TopCounts { top, counts: BinaryHeap::new() }),
            collector: self,
            printed_by_bar: vec![0; self.bar_starts.len()],
        }
    }
}

enum Next<'a> {
    Sort(SorterInput<'a>),
    Print(Box<Printer<'a>>),
}

/// One thread's way into a [`Collector`]. Each partition has a write slot, in case it is printed at once.
pub struct CollectorInput<'a> {
    next: Next<'a>,
    positions: Option<SorterInput<'a>>,
    top: Option<TopCounts>,
    collector: &'a Collector,
    printed_by_bar: Vec<u64>,
}

impl CollectorInput<'_> {
    /// Takes an entry, or a verdict.
    #[inline(always)]
    pub fn push(&mut self, entry: &Entry<'_>, slot: &WriteSlot) -> Result<()> {
        let Collector { keeps_counts, bar_starts, .. } = self.collector;
        if !self.printed_by_bar.is_empty() && !Verdict::is(entry) {
            let bar = bar_starts[1..].partition_point(|&start| start <= entry.position);
            self.printed_by_bar[bar] += 1;
        }
        if self.top.as_mut().is_some_and(|top| !top.may_hold(entry)) {
            return Ok(());
        }
        if let Some(positions) = &mut self.positions {
            if Verdict::is(entry) {
                return positions.push(entry);
            }
            positions.push(&Entry::new(&[], entry.position))?;
        }
        match &mut self.next {
            Next::Sort(sorter) => {
                sorter.push(&Entry { count: if *keeps_counts { entry.count } else { 1 }, ..*entry })
            }
            Next::Print(printer) => printer.entry(entry, slot),
        }
    }

    /// Learns that a partition is complete.
    pub fn end_partition(&mut self, slot: &WriteSlot) -> Result<()> {
        self.positions.as_mut().map(SorterInput::end_partition).transpose()?;
        match &mut self.next {
            Next::Sort(sorter) => sorter.end_partition(),
            Next::Print(printer) => printer.flush(slot),
        }
    }

    /// Passes on all that it holds.
    pub fn finish(mut self) -> Result<()> {
        add_bars(&mut lock(&self.collector.printed_by_bar), &self.printed_by_bar);
        self.positions.as_mut().map(SorterInput::finish).transpose()?;
        if let Next::Sort(sorter) = &mut self.next { sorter.finish() } else { Ok(()) }
    }
}

/// The greatest counts that one thread has seen.
struct TopCounts {
    top: u64,
    counts: BinaryHeap<Reverse<u64>>,
}

impl TopCounts {
    /// False once enough keys are known to be more frequent than `entry`.
    fn may_hold(&mut self, entry: &Entry<'_>) -> bool {
        let is_full = self.counts.len() as u64 == self.top;
        let least = self.counts.peek().filter(|_| is_full).map_or(0, |least| least.0);
        if entry.count > least && entry.flags & OCCURRENCE == 0 {
            if is_full {
                self.counts.pop();
            }
            self.counts.push(Reverse(entry.count));
        }
        entry.count >= least
    }
}
