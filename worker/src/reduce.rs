//! Chooses among counted entries, and keeps the counted side of the books.

use dupmill_common::books::Books;
use dupmill_common::entry::{EXCLUDED, Entry, INTERSECTED, OCCURRENCE};
use dupmill_common::error::Result;
use dupmill_common::selection::{Selection, Tally};

use crate::store::{Store, Walk};

/// Reduces one partition.
pub struct Reducer {
    selection: Selection,
    /// The count and first position of the last key, if it was selected. Its occurrences follow it.
    selected: Option<(u64, u64)>,
    /// All entries so far, selected or not.
    pub books: Books,
    /// What was seen so far.
    pub tally: Tally,
}

impl Reducer {
    /// A reducer that has seen nothing.
    pub fn new(selection: Selection) -> Self {
        Self { selection, selected: None, books: Books::default(), tally: Tally::default() }
    }

    /// Empties one partition of `store`, giving `emit` what is selected.
    pub fn drain(
        selection: Selection,
        store: &Store,
        partition: usize,
        mut emit: impl FnMut(&Entry<'_>) -> Result<()>,
    ) -> Result<Self> {
        let mut reducer = Self::new(selection);
        let walk = if selection.occurrences { Walk::Sorted } else { Walk::Any };
        store.drain(
            partition,
            walk,
            #[inline(always)]
            |hash, entry| reducer.take(hash, entry, &mut emit),
        )?;
        Ok(reducer)
    }

    /// Takes the next combined entry, and gives `emit` what is selected of it.
    ///
    /// An occurrence is given its key's count, and keeps its mark unless it is the key's first.
    #[inline(always)]
    pub fn take(
        &mut self,
        hash: u64,
        entry: &Entry<'_>,
        emit: &mut impl FnMut(&Entry<'_>) -> Result<()>,
    ) -> Result<()> {
        let Selection { min_count, max_count, intersect, occurrences, keys } = self.selection;
        self.books.enter(hash, entry.count);
        let (count, marks) = if entry.marks & OCCURRENCE != 0 {
            let Some((count, first)) = self.selected else { return Ok(()) };
            (count, if entry.position == first { 0 } else { OCCURRENCE })
        } else {
            if entry.count > 0 {
                self.tally.enter(entry.count);
            }
            let selected = (min_count..=max_count).contains(&entry.count)
                && entry.marks & EXCLUDED == 0
                && (entry.marks & INTERSECTED != 0 || !intersect);
            if occurrences {
                self.selected = selected.then_some((entry.count, entry.position));
            }
            if occurrences || !selected {
                return Ok(());
            }
            (entry.count, 0)
        };
        self.tally.selected += 1;
        (*emit)(&Entry { key: if keys { entry.key } else { &[] }, count, marks, ..*entry })
    }
}
