//! What is printed before the records, and around each.

use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use dupmill_common::error::Result;
use dupmill_records::input::{Dataset, SplitSummary};
use dupmill_records::key::{BOM, CsvLayout};

use crate::options::Kind;
use crate::plan::{Plan, Steps};
use crate::question::Question;

/// How the records of one output look.
#[derive(Clone)]
pub struct RecordFormat<'a> {
    pub(super) question: &'a Question,
    pub(super) steps: Steps,
    pub(super) dataset: &'a Dataset,
    /// Whether each record has a column for its count, and one for its location.
    pub(super) with_count: bool,
    pub(super) locate: bool,
    /// Whether each input has an output of its own, in its own layout.
    pub(super) mirrors: bool,
    /// The layout of the CSV that is printed, and whether a byte-order mark comes first.
    csv: Option<(&'a CsvLayout, bool)>,
    /// For `--locate` and `--audit`: the number of the line that each split starts in.
    first_lines: Arc<[u64]>,
}

impl<'a> RecordFormat<'a> {
    /// That of the main output. Fails if the inputs cannot be printed as one. `summaries` are of every split.
    pub fn new(
        question: &'a Question,
        steps: Steps,
        dataset: &'a Dataset,
        summaries: &'a [SplitSummary],
    ) -> Result<Self> {
        let Question { kind, with_count, locate, audit, mirror, removed, .. } = *question;
        let counted = &summaries[dataset.counted(0..summaries.len())];
        let layouts = counted
            .iter()
            .enumerate()
            .filter_map(|(split, summary)| Some((split, summary.csv.as_deref()?)));
        let mut layouts = layouts.filter(|(_, layout)| kind != Kind::Count && !layout.is_blank());
        let first = layouts.next();
        if let Some(first) = first.filter(|_| !mirror || removed) {
            layouts.try_for_each(|other| dataset.check_one_table(other, first))?;
        }
        let mut line = 1;
        let first_lines = counted.iter().zip(&dataset.splits).filter(|_| locate || audit).map(
            |(summary, split)| {
                let first_line = if split.start == 0 { 1 } else { line };
                line = first_line + summary.lines;
                first_line
            },
        );
        let csv = first.map(|(_, layout)| (layout, counted[0].has_bom));
        Ok(Self {
            question,
            steps,
            dataset,
            with_count,
            locate,
            mirrors: mirror,
            csv,
            first_lines: first_lines.collect(),
        })
    }

    /// That of a stream, once its table is known. Each input is one split.
    pub fn live(question: &'a Question, dataset: &'a Dataset, has_bom: bool) -> Self {
        Self {
            question,
            steps: Plan::PrintKeys.steps(question),
            dataset,
            with_count: false,
            locate: question.locate,
            mirrors: false,
            csv: dataset.table().map(|layout| (layout, has_bom)),
            first_lines: vec![1; dataset.splits.len()].into(),
        }
    }

    /// The same without added columns: that of `--removed`.
    pub fn bare(&self) -> Self {
        Self { with_count: false, locate: false, mirrors: false, ..self.clone() }
    }

    /// Takes the layout of the input of `split`. `summaries` are of every split.
    pub(super) fn mirror(&mut self, split: usize, summaries: &'a [SplitSummary]) {
        let start = &summaries[self.dataset.first_split_of(self.dataset.splits[split].input)];
        self.csv = start.csv.as_deref().map(|layout| (layout, start.has_bom));
    }

    /// The number of a `line` in its input, from 1.
    pub(super) fn line_number(&self, line: Line) -> u64 {
        self.first_lines[line.split] + line.lines_before
    }

    /// What comes before the records.
    pub fn header(&self) -> Vec<u8> {
        let Some((layout @ CsvLayout { header: Some(header), .. }, has_bom)) = self.csv else {
            return Vec::new();
        };
        let mut text = if has_bom { BOM.to_vec() } else { Vec::new() };
        for (is_added, name) in [(self.with_count, "count"), (self.locate, "location")] {
            if is_added {
                layout.push_cell(name.as_bytes(), &mut text);
            }
        }
        text.extend(header.iter().chain(b"\n"));
        text
    }

    /// The column for `count`, with its separator, at the end of `room`.
    #[inline(always)]
    pub(super) fn count_column<'r>(&self, mut count: u64, room: &'r mut [u8; 21]) -> &'r [u8] {
        let mut at = 20;
        room[at] = self.csv.map_or(b'\t', |(layout, _)| layout.separator);
        while at == 20 || count > 0 {
            at -= 1;
            (room[at], count) = (b'0' + (count % 10) as u8, count / 10);
        }
        &room[at..]
    }

    /// The column for the location of a record, with its separator.
    pub fn location_column(&self, line: Line) -> Vec<u8> {
        let mut text = self.dataset.input(line.split).name.as_os_str().as_bytes().to_vec();
        text.extend(format!(":{}", self.line_number(line)).bytes());
        match self.csv {
            Some((layout, _)) => layout.push_cell(&std::mem::take(&mut text), &mut text),
            None => text.push(b'\t'),
        }
        text
    }
}

/// Where a record starts, for `--locate` and `--audit`.
#[derive(Clone, Copy)]
pub struct Line {
    pub split: usize,
    /// The terminators before it in that split.
    pub lines_before: u64,
}
