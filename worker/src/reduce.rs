//! Chooses among counted entries, and keeps the counted side of the books.

use dupmill_common::books::Books;
use dupmill_common::entry::{EXCLUDED, Entry, INTERSECTED, OCCURRENCE};
use dupmill_common::error::Result;
use dupmill_common::selection::{Selection, Tally};

use crate::store::{Store, Walk};

/// Reduces one partition.
pub struct Reducer {
    picker: Picker,
    /// All entries so far, selected or not.
    pub books: Books,
    /// What was seen so far.
    pub tally: Tally,
}

impl Reducer {
    /// A reducer that has seen nothing.
    pub fn new(selection: Selection) -> Self {
        let picker = Picker { selection, selected: None };
        Self { picker, books: Books::default(), tally: Tally::default() }
    }

    /// Empties one partition of `store`, giving `emit` what is selected.
    pub fn drain(
        selection: Selection,
        store: &Store,
        partition: usize,
        mut emit: impl FnMut(&Entry<'_>) -> Result<()>,
    ) -> Result<Self> {
        let mut reducer = Self::new(selection);
        let (mut picker, mut selected) = (reducer.picker, 0);
        let walk = if selection.occurrences { Walk::Sorted } else { Walk::Any };
        store.sift(
            partition,
            walk,
            #[inline(always)]
            |hash, entry| reducer.enter(hash, entry),
            #[inline(always)]
            |_, entry| picker.pick(entry, &mut selected, &mut emit),
        )?;
        reducer.tally.selected = selected;
        Ok(reducer)
    }

    /// Takes the next combined entry, and gives `emit` what is selected of it.
    #[inline(always)]
    pub fn take(
        &mut self,
        hash: u64,
        entry: &Entry<'_>,
        emit: &mut impl FnMut(&Entry<'_>) -> Result<()>,
    ) -> Result<()> {
        match self.enter(hash, entry) {
            true => self.picker.pick(entry, &mut self.tally.selected, emit),
            false => Ok(()),
        }
    }

    /// Enters an entry in the books and the tally, and returns whether the picker must see it.
    #[inline(always)]
    fn enter(&mut self, hash: u64, entry: &Entry<'_>) -> bool {
        self.books.enter(hash, entry.count);
        if entry.count > 0 && entry.marks & OCCURRENCE == 0 {
            self.tally.enter(entry.count);
        }
        self.picker.selection.occurrences | self.picker.selects(entry)
    }
}

#[derive(Clone, Copy)]
struct Picker {
    selection: Selection,
    /// The count and first position of the last key, if it was selected. Its occurrences follow it.
    selected: Option<(u64, u64)>,
}

impl Picker {
    /// Decides without a branch.
    #[inline(always)]
    fn selects(&self, key: &Entry<'_>) -> bool {
        let Selection { min_count, max_count, intersect, .. } = self.selection;
        (min_count <= key.count)
            & (key.count <= max_count)
            & (key.marks & EXCLUDED == 0)
            & ((key.marks & INTERSECTED != 0) | !intersect)
    }

    /// An occurrence is given its key's count, and keeps its mark unless it is the key's first.
    #[inline(always)]
    fn pick(
        &mut self,
        entry: &Entry<'_>,
        picked: &mut u64,
        emit: &mut impl FnMut(&Entry<'_>) -> Result<()>,
    ) -> Result<()> {
        let (count, marks) = if !self.selection.occurrences {
            (entry.count, 0)
        } else if entry.marks & OCCURRENCE == 0 {
            self.selected = self.selects(entry).then_some((entry.count, entry.position));
            return Ok(());
        } else if let Some((count, first)) = self.selected {
            (count, if entry.position == first { 0 } else { OCCURRENCE })
        } else {
            return Ok(());
        };
        *picked += 1;
        let key = if self.selection.keys { entry.key } else { &[] };
        (*emit)(&Entry { key, count, marks, ..*entry })
    }
}
