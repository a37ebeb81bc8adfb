//! What comes back to a record, by its position.

use dupmill_common::entries::Verdict;
use dupmill_common::error::Result;

/// What becomes of a record when its split is written again.
#[derive(Clone, Copy)]
pub enum Note {
    /// The record goes to the main output, where it stands for `count` records.
    Keep { count: u64 },
    /// The record goes to `--removed`. Only an audit has verdicts, and none for a record that the scan skipped.
    Drop(Option<Verdict>),
}

/// Notes in the order of their positions. Each detail is a column, so that one that is not wanted takes no memory.
#[derive(Default)]
pub struct Notes {
    pub positions: Vec<u64>,
    /// One for each position, or none if counts are not printed.
    pub counts: Vec<u64>,
    /// One for each position, or none if there is no audit.
    pub verdicts: Vec<Option<Verdict>>,
}

/// Which columns of [`Notes`] are filled.
#[derive(Clone, Copy)]
pub struct NoteDetails {
    pub counts: bool,
    pub verdicts: bool,
}

impl NoteDetails {
    /// The most that [`Notes`] hold for a record.
    pub(crate) fn record_bytes(self) -> usize {
        2 * size_of::<u64>() + usize::from(self.verdicts) * size_of::<Option<Verdict>>()
    }
}

/// The notes for some splits. Threads claim them in the order of their positions.
#[derive(Clone, Copy)]
pub struct NoteSource<'a> {
    /// Appends all unclaimed notes below a position.
    pub take_below: &'a (dyn Fn(u64, &mut Notes) -> Result<()> + Sync),
    pub details: NoteDetails,
    /// Whether the records without a note are kept, and the others dropped. Otherwise it is the
    /// reverse, except that a verdict always drops its record.
    pub keeps_unnoted: bool,
}

/// Goes through the notes that one thread has claimed.
pub struct NoteCursor {
    /// As in [`NoteSource`].
    pub keeps_unnoted: bool,
    notes: Notes,
    passed: usize,
}

impl NoteCursor {
    pub fn new(keeps_unnoted: bool) -> Self {
        Self { keeps_unnoted, notes: Notes::default(), passed: 0 }
    }

    /// Forgets the notes, and returns the place for the next ones.
    pub fn refill(&mut self) -> &mut Notes {
        self.notes.positions.clear();
        self.notes.counts.clear();
        self.notes.verdicts.clear();
        self.passed = 0;
        &mut self.notes
    }

    /// The position of the next note.
    #[inline]
    pub fn peek(&self) -> Option<u64> {
        self.notes.positions.get(self.passed).copied()
    }

    /// Takes the next note, which must be there.
    #[inline]
    pub fn take(&mut self) -> Note {
        let index = self.passed;
        self.passed += 1;
        match self.notes.verdicts.get(index).copied().flatten() {
            None if !self.keeps_unnoted => {
                Note::Keep { count: self.notes.counts.get(index).copied().unwrap_or(1) }
            }
            verdict => Note::Drop(verdict),
        }
    }

    /// What becomes of a record that has no note.
    #[inline]
    pub fn unnoted(&self) -> Note {
        if self.keeps_unnoted { Note::Keep { count: 1 } } else { Note::Drop(None) }
    }
}
