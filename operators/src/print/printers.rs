//! One thread's printers for a second read: it shares records out among the kept, the removed and the audit.

use dupmill_common::entries::{Reason, Verdict};
use dupmill_common::error::Result;
use dupmill_common::threads::WriteSlot;

use super::audit::Auditor;
use super::format::Line;
use super::printer::Printer;
use super::{Outlet, Outlets, Printed, Printing};

/// A printer for each outlet that there is.
pub struct Printers<'a> {
    printing: &'a Printing<'a>,
    main: Option<Outlet<'a>>,
    pub kept: Option<Printer<'a>>,
    pub removed: Option<Printer<'a>>,
    audit: Option<Auditor<'a>>,
    /// How many verdicts of counting it has met.
    verdicts: u64,
}

impl<'a> Printers<'a> {
    /// They divide the thread's two shares for output.
    pub fn new(printing: &'a Printing<'a>, Outlets { kept, removed, audit }: Outlets<'a>) -> Self {
        let outlets = [kept, removed, audit].iter().flatten().count().max(1);
        let (format, bytes) =
            (printing.format, 2 * printing.context.layout().share_bytes / outlets);
        Self {
            printing,
            main: kept,
            kept: kept.map(|outlet| Printer::new(format.clone(), outlet, bytes)),
            removed: removed.map(|outlet| Printer::new(format.bare(), outlet, bytes)),
            audit: audit.map(|outlet| Auditor::new(Printer::new(format.bare(), outlet, bytes))),
            verdicts: 0,
        }
    }

    /// Whether any needs each record's [`Line`].
    #[inline]
    pub fn numbers_lines(&self) -> bool {
        self.printing.format.locate || self.audit.is_some()
    }

    /// That of the records that are `kept`, or of the others.
    #[inline]
    pub fn side(&mut self, kept: bool) -> Option<&mut Printer<'a>> {
        if kept { self.kept.as_mut() } else { self.removed.as_mut() }
    }

    /// Starts a stretch of `split`. A mirror's file has the layout and the header of its input.
    pub fn start_stretch(
        &mut self,
        split: usize,
        starts_input: bool,
        slot: &WriteSlot,
    ) -> Result<()> {
        let Some(kept) = self.kept.as_mut().filter(|kept| kept.format.mirrors) else {
            return Ok(());
        };
        kept.format.mirror(split, self.printing.summaries);
        if starts_input { kept.put(&kept.format.header()?, slot) } else { Ok(()) }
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
        self.audit.as_mut().map_or(Ok(()), |audit| audit.note(line, verdict, slot))
    }

    /// Hands on all that they hold, and ends the `slot`.
    pub fn end_stretch(&mut self, ends_input: bool, slot: WriteSlot) -> Result<()> {
        let audit = self.audit.as_mut().map(|audit| &mut audit.printer);
        let mut printers = self.kept.iter_mut().chain(&mut self.removed).chain(audit);
        printers.try_for_each(|printer| printer.flush(&slot))?;
        match self.main {
            Some(Outlet::File(output)) if ends_input => output.end_input(slot),
            _ => slot.end(),
        }
    }

    /// What they have been given.
    pub fn printed(&self) -> Printed {
        Printed {
            records: self.kept.as_ref().map_or(0, |kept| kept.printed),
            verdicts: self.verdicts,
        }
    }
}
