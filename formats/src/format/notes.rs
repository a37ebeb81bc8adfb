//! What comes back to a record, by its position.

use std::sync::Arc;

use dupmill_common::entries::{Cut, Mark, RecordPlace, Verdict};
use dupmill_common::error::Result;
use dupmill_common::memory::{Budget, Overdraft};
use dupmill_keys::Span;
use dupmill_keys::passages::Cutting;

/// What becomes of a record when its split is written again.
pub enum Note<'a> {
    /// The record goes to the main output, where it stands for `count` records.
    Keep { count: u64 },
    /// The record goes to `--removed`. Only an audit has verdicts, and none for a record that the scan skipped.
    Drop(Option<Verdict>),
    /// The record loses parts of its text, and is dropped if too little is left.
    Cut(Cuts<'a>),
}

/// The cuts of one record, in order.
pub struct Cuts<'a> {
    /// Numbers of words, lines or paragraphs, until they are turned into offsets in the text.
    pub ranges: &'a mut [Span],
    /// One for each range, or none if there is no audit.
    pub first_copies: &'a [Option<RecordPlace>],
}

/// Notes in the order of their positions. Each detail is a column, so that one that is not wanted takes no memory.
#[derive(Default)]
pub struct Notes {
    /// Only the cuts of one record share a position.
    pub positions: Vec<u64>,
    /// One for each position, or none if counts are not printed.
    pub counts: Vec<u64>,
    /// One for each position, or none if there is no audit.
    pub verdicts: Vec<Option<Verdict>>,
    /// One for each position, or none if the job is not `mark`.
    pub marks: Vec<Mark>,
    /// As in [`Cuts`]. Notes that have cuts have neither counts nor verdicts.
    pub cuts: Vec<Span>,
    pub first_copies: Vec<Option<RecordPlace>>,
}

impl Notes {
    /// Adds a `cut` of the record at `position`, or joins it to the last cut. An audit lists cuts that only touch.
    #[inline]
    pub fn push_cut(&mut self, position: u64, cut: Cut, has_audit: bool) {
        match self.cuts.last_mut().filter(|_| self.positions.last() == Some(&position)) {
            Some(last) if cut.start < last.end + u32::from(!has_audit) => {
                last.end = last.end.max(cut.end)
            }
            _ => {
                self.positions.push(position);
                self.cuts.push(Span { start: cut.start, end: cut.end });
                self.first_copies.extend(has_audit.then_some(cut.first_copy));
            }
        }
    }

    /// The cut with this `index`.
    #[inline]
    pub fn cut(&self, index: usize) -> Cut {
        let Span { start, end } = self.cuts[index];
        Cut { start, end, first_copy: self.first_copies.get(index).copied().flatten() }
    }

    fn cut_bytes(&self) -> usize {
        self.cuts.len() * (size_of::<u64>() + size_of::<Span>())
            + size_of_val(&self.first_copies[..])
    }
}

/// What is wanted of each note.
#[derive(Clone, Copy)]
pub struct NoteDetails {
    pub counts: bool,
    /// Whether there is an audit.
    pub verdicts: bool,
    /// Whether the notes are marks.
    pub marks: bool,
    /// If this is set, the notes are cuts.
    pub cutting: Option<Cutting>,
}

impl NoteDetails {
    /// The most that [`Notes`] hold for a record, if they are not cuts.
    pub(crate) fn record_bytes(self) -> usize {
        2 * size_of::<u64>()
            + usize::from(self.verdicts) * size_of::<Option<Verdict>>()
            + usize::from(self.marks) * size_of::<Mark>()
    }
}

/// The notes for some splits. Threads claim them in the order of their positions.
#[derive(Clone, Copy)]
pub struct NoteSource<'a> {
    /// Appends some of the unclaimed notes below a position. Returns false if there were none.
    pub take_below: &'a (dyn Fn(u64, &mut Notes) -> Result<bool> + Sync),
    pub details: NoteDetails,
    /// Whether the records without a note are kept, and the others dropped or cut. Otherwise it is the
    /// reverse, except that a verdict always drops its record.
    pub keeps_unnoted: bool,
}

/// Goes through the notes that one thread has claimed.
pub struct NoteCursor {
    /// As in [`NoteSource`].
    pub keeps_unnoted: bool,
    notes: Notes,
    passed: usize,
    /// Cuts, unlike other notes, have no small bound for each record.
    cut_memory: Overdraft,
}

impl NoteCursor {
    pub fn new(keeps_unnoted: bool, budget: &Arc<Budget>) -> Self {
        let cut_memory =
            Overdraft::new(budget, budget.layout.share_bytes, "the cuts of long texts");
        Self { keeps_unnoted, notes: Notes::default(), passed: 0, cut_memory }
    }

    /// Forgets the notes, and returns the place for the next ones.
    pub fn refill(&mut self) -> &mut Notes {
        if self.cut_memory.is_used() {
            self.notes = Notes::default();
            self.cut_memory.repay();
        }
        let Notes { positions, counts, verdicts, marks, cuts, first_copies } = &mut self.notes;
        positions.clear();
        counts.clear();
        verdicts.clear();
        marks.clear();
        cuts.clear();
        first_copies.clear();
        self.passed = 0;
        &mut self.notes
    }

    /// Replaces the notes by all unclaimed ones of `source` below the position `end`.
    pub fn claim(&mut self, source: NoteSource, end: u64) -> Result<()> {
        self.refill();
        while (source.take_below)(end, &mut self.notes)? {
            self.cut_memory.cover(self.notes.cut_bytes())?;
        }
        Ok(())
    }

    /// All its notes, passed or not.
    pub fn notes(&self) -> &Notes {
        &self.notes
    }

    /// The position of the next note.
    #[inline]
    pub fn peek(&self) -> Option<u64> {
        self.notes.positions.get(self.passed).copied()
    }

    /// Takes the next note, which must be there.
    #[inline]
    pub fn take(&mut self) -> Note<'_> {
        if !self.notes.cuts.is_empty() {
            return self.take_cuts();
        }
        let index = self.passed;
        self.passed += 1;
        match self.notes.verdicts.get(index).copied().flatten() {
            None if !self.keeps_unnoted => {
                Note::Keep { count: self.notes.counts.get(index).copied().unwrap_or(1) }
            }
            verdict => Note::Drop(verdict),
        }
    }

    /// The mark of the next record, which is at `position`.
    #[inline]
    pub fn take_mark(&mut self, position: u64) -> Mark {
        if self.peek() != Some(position) {
            return Mark::alone(position);
        }
        self.passed += 1;
        self.notes.marks[self.passed - 1]
    }

    /// What becomes of a record that has no note.
    #[inline]
    pub fn unnoted(&self) -> Note<'static> {
        if self.keeps_unnoted { Note::Keep { count: 1 } } else { Note::Drop(None) }
    }

    fn take_cuts(&mut self) -> Note<'_> {
        let (start, positions) = (self.passed, &self.notes.positions[self.passed..]);
        self.passed += positions.iter().take_while(|&&position| position == positions[0]).count();
        if self.notes.cut(start) == Cut::SKIPPED_RECORD {
            return Note::Drop(None);
        }
        Note::Cut(Cuts {
            ranges: &mut self.notes.cuts[start..self.passed],
            first_copies: self.notes.first_copies.get(start..self.passed).unwrap_or_default(),
        })
    }
}
