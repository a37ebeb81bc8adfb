//! Turns counted keys and occurrences into the entries that are to be printed.

use dupmill_common::entries::{
    Entry, Explains, Mark, OCCURRENCE, Occurrences, Reason, Returned, Selection, Verdict,
};
use dupmill_common::error::Result;

/// Returns what a [`Selection`] asks for, of one partition.
pub struct Selector {
    selection: Selection,
    /// Where occurrences follow their key: the last key.
    key: Occurrences,
    key_is_selected: bool,
    /// The verdict on the key's records that are not printed.
    verdict: Verdict,
    /// How many entries it has returned for the plan, and how many verdicts.
    pub selected: u64,
    pub explained: u64,
}

impl Selector {
    pub fn new(selection: Selection) -> Self {
        let (key, verdict) = (Occurrences::default(), Verdict::new(Reason::Duplicate));
        Self { selection, key, key_is_selected: false, verdict, selected: 0, explained: 0 }
    }

    /// Gives `emit` what is returned of an entry. It is given all entries if occurrences follow
    /// their key, and otherwise only those that are returned.
    #[inline(always)]
    pub fn pass(
        &mut self,
        entry: &Entry<'_>,
        emit: &mut impl FnMut(&Entry<'_>) -> Result<()>,
    ) -> Result<()> {
        let (count, flags) = match self.selection.returned {
            _ if self.selection.pass_through => return emit(entry),
            Returned::Marks => return self.mark(entry, emit),
            _ if self.selection.follows_keys() => match self.follow(entry) {
                Outcome::Nothing => return Ok(()),
                Outcome::Dropped => return self.explain(entry.position, emit),
                Outcome::Selected { count, flags } => (count, flags),
            },
            Returned::Rest | Returned::Unselected | Returned::EveryUnselected => (1, 0),
            Returned::OnePerKey | Returned::Every => (entry.count, 0),
        };
        self.selected += 1;
        let (key, record) =
            if self.selection.keys { (entry.key, entry.record) } else { Default::default() };
        (*emit)(&Entry { count, flags, record, ..Entry::new(key, entry.position) })
    }

    /// Gives `emit` the mark of the record that stands for a key, or of a duplicate of the last key.
    #[inline(always)]
    fn mark(
        &mut self,
        entry: &Entry<'_>,
        emit: &mut impl FnMut(&Entry<'_>) -> Result<()>,
    ) -> Result<()> {
        let is_key = entry.flags & OCCURRENCE == 0;
        if is_key {
            self.key = entry.occurrences();
        }
        let Occurrences { count, position: group } = self.key;
        let mark = Mark { group, count, is_kept: is_key && self.selection.filter.selects(entry) };
        if count == 0 || mark == Mark::alone(entry.position) {
            return Ok(());
        }
        self.selected += 1;
        mark.as_entry(entry.position, emit)
    }

    /// What becomes of a key, or of an occurrence of the last one.
    #[inline(always)]
    fn follow(&mut self, entry: &Entry<'_>) -> Outcome {
        let is_key = entry.flags & OCCURRENCE == 0;
        if is_key {
            (self.key, self.key_is_selected) =
                (entry.occurrences(), self.selection.filter.selects(entry));
            self.verdict = Verdict {
                reason: self.selection.filter.reason_against(entry),
                ..Verdict::duplicate_of(entry.position, entry.record)
            };
        }
        if self.selection.explains == Explains::EachRecordAndItem
            && self.verdict.reason == Reason::Excluded
            && let Some(verdict) = Verdict::decode(entry.record)
        {
            self.verdict = verdict;
        }
        let (key_is_selected, count) = (self.key_is_selected, self.key.count);
        match self.selection.returned {
            // Each record has an occurrence, which keeps its flag unless it stands for the key.
            Returned::Every if is_key => Outcome::Nothing,
            Returned::Every if key_is_selected => Outcome::Selected {
                count,
                flags: if entry.position == self.key.position { 0 } else { OCCURRENCE },
            },
            // Otherwise only the losers have one.
            Returned::OnePerKey if is_key && key_is_selected => {
                Outcome::Selected { count, flags: 0 }
            }
            _ if is_key && (key_is_selected || entry.count == 0) => Outcome::Nothing,
            Returned::EveryUnselected if !key_is_selected => {
                Outcome::Selected { count: 1, flags: 0 }
            }
            _ if self.selection.has_verdicts() => Outcome::Dropped,
            _ => Outcome::Nothing,
        }
    }

    #[inline(never)]
    fn explain(
        &mut self,
        position: u64,
        emit: &mut impl FnMut(&Entry<'_>) -> Result<()>,
    ) -> Result<()> {
        self.explained += 1;
        self.verdict.as_entry(position, emit)
    }
}

enum Outcome {
    Nothing,
    Dropped,
    Selected { count: u64, flags: u8 },
}
