//! Chooses among counted entries, and keeps the counted side of the books.

use dupmill_common::entries::{
    Books, EXCLUDED, Entry, INTERSECTED, KeyStats, OCCURRENCE, Occurrences, Returned, Selection,
};
use dupmill_common::error::{Error, Result};
use dupmill_common::threads::Waiter;

use super::CountingStore;

/// Reduces one partition.
pub struct Reducer {
    selector: Selector,
    /// All entries so far, selected or not.
    books: Books,
    key_stats: KeyStats,
    /// The records that have lost to another of their key, less the occurrence entries seen.
    unseen_losers: u64,
}

impl Reducer {
    fn new(selection: Selection) -> Self {
        let selector = Selector { selection, last_selected: None, returned: 0 };
        Self { selector, books: Books::default(), key_stats: KeyStats::default(), unseen_losers: 0 }
    }

    /// Empties one partition of `store`, giving `emit` what is selected.
    pub fn drain(
        selection: Selection,
        store: &CountingStore,
        partition: usize,
        waiter: &dyn Waiter,
        mut emit: impl FnMut(&Entry<'_>) -> Result<()>,
    ) -> Result<(Books, KeyStats)> {
        let mut reducer = Self::new(selection);
        let mut selector = reducer.selector;
        store.drain_wanted(
            partition,
            selection.returned == Returned::Every,
            waiter,
            #[inline(always)]
            |hash, entry| reducer.enter(hash, entry),
            #[inline(always)]
            |_, entry| selector.pass(entry, &mut emit),
        )?;
        Self { selector, ..reducer }.finish()
    }

    /// The counted side of the partition's books, and what was seen.
    fn finish(self) -> Result<(Books, KeyStats)> {
        // Losers have no count, so the books alone would not miss one.
        if self.selector.selection.returned == Returned::Rest && self.unseen_losers != 0 {
            return Err(Error::Books("the records to drop".into()));
        }
        Ok((self.books, KeyStats { selected: self.selector.returned, ..self.key_stats }))
    }

    /// Enters an entry in the books and the figures, and returns whether the selector must see it.
    #[inline(always)]
    fn enter(&mut self, hash: u64, entry: &Entry<'_>) -> bool {
        self.books.enter(hash, entry.count);
        let is_occurrence = entry.flags & OCCURRENCE != 0;
        if entry.count > 0 && !is_occurrence {
            self.key_stats.enter(entry.count);
        }
        match self.selector.selection.returned {
            Returned::OnePerKey => self.selector.selects(entry),
            Returned::Every => true,
            Returned::Unselected => (entry.count > 0) & !self.selector.selects(entry),
            Returned::Rest => {
                let unseen = self.unseen_losers.wrapping_add(entry.count.saturating_sub(1));
                self.unseen_losers = unseen.wrapping_sub(is_occurrence.into());
                // A key that only a list holds has no record to drop.
                is_occurrence | ((entry.count > 0) & !self.selector.selects(entry))
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Selector {
    selection: Selection,
    /// For [`Returned::Every`]: the last key, if it was selected. Its occurrences follow it.
    last_selected: Option<Occurrences>,
    returned: u64,
}

impl Selector {
    /// Decides without a branch.
    #[inline(always)]
    fn selects(&self, key: &Entry<'_>) -> bool {
        let Selection { min_count, max_count, intersect, .. } = self.selection;
        (min_count <= key.count)
            & (key.count <= max_count)
            & (key.flags & EXCLUDED == 0)
            & ((key.flags & INTERSECTED != 0) | !intersect)
    }

    /// Gives `emit` what is returned of an entry that [`Reducer::enter`] let through.
    #[inline(always)]
    fn pass(
        &mut self,
        entry: &Entry<'_>,
        emit: &mut impl FnMut(&Entry<'_>) -> Result<()>,
    ) -> Result<()> {
        let (count, flags) = match (self.selection.returned, self.last_selected) {
            (Returned::OnePerKey, _) => (entry.count, 0),
            (Returned::Rest | Returned::Unselected, _) => (1, 0),
            (Returned::Every, _) if entry.flags & OCCURRENCE == 0 => {
                self.last_selected = self.selects(entry).then_some(entry.occurrences());
                return Ok(());
            }
            // An occurrence gets its key's count, and keeps its flag unless it stands for the key.
            (Returned::Every, Some(key)) => {
                (key.count, if entry.position == key.position { 0 } else { OCCURRENCE })
            }
            (Returned::Every, None) => return Ok(()),
        };
        self.returned += 1;
        let key = if self.selection.keys { entry.key } else { &[] };
        (*emit)(&Entry { key, count, flags, ..*entry })
    }
}
