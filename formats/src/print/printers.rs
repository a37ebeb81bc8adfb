//! One thread's printers for a second read: it shares records out among the kept, the removed and the audit.

use std::io::Write;

use dupmill_common::entries::{Reason, Verdict};
use dupmill_common::error::Result;
use dupmill_common::threads::WriteSlot;
use dupmill_keys::push_json_string;

use super::layout::Line;
use super::printer::Printer;
use super::{Outlet, Outlets, OutputLayout};
use crate::input::SplitSummary;

/// How much has been printed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Printed {
    /// The records of the main output.
    pub records: u64,
    /// The verdicts of counting that the audit has.
    pub verdicts: u64,
}

impl std::iter::Sum for Printed {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, more| Self {
            records: sum.records + more.records,
            verdicts: sum.verdicts + more.verdicts,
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
    audit: Option<Printer<'a>>,
    /// The buffer for a line of the audit.
    audit_line: Vec<u8>,
    verdicts: u64,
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
            audit: audit.map(|outlet| Printer::new(layout.bare(), outlet, bytes)),
            audit_line: Vec::new(),
            verdicts: 0,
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
        let Some(printer) = &mut self.audit else { return Ok(()) };
        self.audit_line.clear();
        push_audit_line(&printer.layout, line, verdict, &mut self.audit_line);
        printer.put(&self.audit_line, slot)
    }

    /// Flushes all printers, and ends the `slot`.
    pub fn end_stretch(&mut self, ends_input: bool, slot: WriteSlot) -> Result<()> {
        let mut printers = self.kept.iter_mut().chain(&mut self.removed).chain(&mut self.audit);
        printers.try_for_each(|printer| printer.flush(&slot))?;
        match self.main {
            Some(Outlet::File(output)) if ends_input => output.end_input(slot),
            _ => slot.end(),
        }
    }

    pub fn printed(&self) -> Printed {
        let records = self.kept.as_ref().map_or(0, |kept| kept.printed);
        Printed { records, verdicts: self.verdicts }
    }
}

/// Appends the line of JSON in which `--audit` gives the `verdict` on the record at `line`.
fn push_audit_line(layout: &OutputLayout, line: Line, verdict: Verdict, text: &mut Vec<u8>) {
    open_place(layout, line, text);
    text.extend([r#", "reason": ""#, verdict.reason.name(), "\""].into_iter().flat_map(str::bytes));
    if matches!(verdict.reason, Reason::Duplicate | Reason::Similar) {
        let split = layout.dataset.split_at(verdict.kept_position);
        text.extend_from_slice(br#", "kept": "#);
        open_place(layout, Line { split, lines_before: verdict.kept_lines_before }, text);
        text.push(b'}');
    }
    if verdict.reason == Reason::Similar {
        text.extend(format!(r#", "similarity": {:?}"#, verdict.similarity).bytes());
    }
    text.extend_from_slice(b"}\n");
}

/// Starts an object with the file and the number of `line`.
fn open_place(layout: &OutputLayout, line: Line, text: &mut Vec<u8>) {
    text.extend_from_slice(br#"{"file": "#);
    push_json_string(layout.dataset.input(line.split).name.to_string_lossy().as_bytes(), text);
    write!(text, r#", "line": {}"#, layout.line_number(line)).expect("a vector takes any bytes");
}
