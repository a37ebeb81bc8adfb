//! One thread's printers for a second read: it shares records out among the kept, the removed and the audit.

use dupmill_common::entries::{Reason, Verdict};
use dupmill_common::error::Result;
use dupmill_common::threads::WriteSlot;
use serde::{Deserialize, Serialize};

use super::audit::Audit;

use super::layout::Line;
use super::printer::Printer;
use super::{Outlet, Outlets, OutputLayout};
use crate::format::Cuts;
use crate::input::SplitSummary;

/// How much has been printed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Printed {
    /// The records of the main output.
    pub records: u64,
    /// The verdicts of counting that the audit has, or the cuts or marks that have reached their records.
    pub notes: u64,
    pub cuts: CutTotals,
}

/// What cuts have done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CutTotals {
    /// The records with cuts that are printed, and those that are dropped.
    pub changed: u64,
    pub stripped: u64,
    /// The length of the cuts of both.
    pub bytes: u64,
}

impl Printed {
    /// This many `records`, and no verdicts or cuts.
    pub fn only(records: u64) -> Self {
        Self { records, ..Self::default() }
    }
}

impl std::iter::Sum for Printed {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, more| Self {
            records: sum.records + more.records,
            notes: sum.notes + more.notes,
            cuts: CutTotals {
                changed: sum.cuts.changed + more.cuts.changed,
                stripped: sum.cuts.stripped + more.cuts.stripped,
                bytes: sum.cuts.bytes + more.cuts.bytes,
            },
        })
    }
}

/// A printer for each outlet that there is.
pub struct Printers<'a> {
    /// What the first read found out about every split.
    summaries: &'a [SplitSummary],
    /// Whether any printer needs each record's [`Line`].
    pub numbers_lines: bool,
    main: Option<Outlet<'a>>,
    pub kept: Option<Printer<'a>>,
    pub removed: Option<Printer<'a>>,
    audit: Option<Audit<'a>>,
    verdicts: u64,
    cuts: CutTotals,
}

impl<'a> Printers<'a> {
    /// The printers divide `buffer_bytes` among themselves.
    pub fn new(
        layout: &OutputLayout<'a>,
        Outlets { kept, removed, audit }: Outlets<'a>,
        summaries: &'a [SplitSummary],
        buffer_bytes: usize,
    ) -> Self {
        let bytes = buffer_bytes / [kept, removed, audit].iter().flatten().count().max(1);
        Self {
            summaries,
            numbers_lines: layout.options.locate || audit.is_some(),
            main: kept,
            kept: kept.map(|outlet| Printer::new(layout.clone(), outlet, bytes)),
            removed: removed.map(|outlet| Printer::new(layout.bare(), outlet, bytes)),
            audit: audit.map(|outlet| Audit::new(Printer::new(layout.bare(), outlet, bytes))),
            verdicts: 0,
            cuts: CutTotals::default(),
        }
    }

    /// The printer of the records that are `kept`, or of the dropped ones.
    #[inline]
    pub fn side(&mut self, kept: bool) -> Option<&mut Printer<'a>> {
        if kept { self.kept.as_mut() } else { self.removed.as_mut() }
    }

    pub fn has_audit(&self) -> bool {
        self.audit.is_some()
    }

    /// Starts a stretch of `split`. A mirror's file has the layout and the header of its input.
    pub fn start_stretch(
        &mut self,
        split: usize,
        starts_input: bool,
        slot: &WriteSlot,
    ) -> Result<()> {
        let Some(kept) = self.kept.as_mut().filter(|kept| kept.layout.options.mirrors) else {
            return Ok(());
        };
        kept.layout.mirror(split, self.summaries);
        if starts_input { kept.put(&kept.layout.header()?, slot) } else { Ok(()) }
    }

    /// Tells the audit of the dropped record at `line`: the `verdict` of counting, or else why it was `skipped`.
    pub fn explain(
        &mut self,
        line: Line,
        verdict: Option<Verdict>,
        skipped: Reason,
        slot: &WriteSlot,
    ) -> Result<()> {
        self.verdicts += u64::from(verdict.is_some());
        let verdict = verdict.unwrap_or(Verdict::new(skipped));
        self.audit.as_mut().map_or(Ok(()), |audit| audit.print_verdict(line, verdict, slot))
    }

    /// Counts the `cuts` of a record, which are ranges of bytes by now, and tells the audit of them.
    pub fn explain_cuts(
        &mut self,
        line: Option<Line>,
        cuts: &Cuts,
        is_kept: bool,
        slot: &WriteSlot,
    ) -> Result<()> {
        *if is_kept { &mut self.cuts.changed } else { &mut self.cuts.stripped } += 1;
        self.cuts.bytes += cuts.ranges.iter().map(|it| u64::from(it.end - it.start)).sum::<u64>();
        let audit = self.audit.as_mut().zip(line);
        audit.map_or(Ok(()), |(audit, line)| audit.print_cuts(line, cuts, is_kept, slot))
    }

    /// Flushes all printers, and ends the `slot`.
    pub fn end_stretch(&mut self, ends_input: bool, slot: WriteSlot) -> Result<()> {
        let audit = self.audit.as_mut().map(|audit| &mut audit.printer);
        let mut printers = self.kept.iter_mut().chain(&mut self.removed).chain(audit);
        printers.try_for_each(|printer| printer.flush(&slot))?;
        match self.main {
            Some(Outlet::File(output)) if ends_input => output.end_input(slot),
            _ => slot.end(),
        }
    }

    pub fn printed(&self) -> Printed {
        let records = self.kept.as_ref().map_or(0, |kept| kept.printed);
        Printed { records, notes: self.verdicts, cuts: self.cuts }
    }
}
