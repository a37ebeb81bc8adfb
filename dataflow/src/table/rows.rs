//! The rows of a table, and the ways to read them.

use dupmill_common::entries::{Entry, KeyInText, Occurrences};
use dupmill_common::error::Result;
use dupmill_common::index_list::{IndexList, WINDOW};
use dupmill_common::memory::prefetch;

/// The most that an entry costs beside its bytes: a row, four slots, and the lengths of its priority and record.
const ROW_BYTES: usize = size_of::<Row>() + 4 * size_of::<u32>() + size_of::<Carried>();
const FLAGS_SHIFT: u32 = 29;

/// An entry whose key, priority and record lie in [`Table::bytes`].
#[derive(Clone, Copy, Default)]
pub(super) struct Row {
    /// See `Order::rank`. When counting, the rank is the hash.
    pub rank: u64,
    pub occurrences: Occurrences,
    pub key_at: u32,
    /// The flags, above the key's length.
    pub flags_and_length: u32,
}

impl Row {
    #[inline(always)]
    pub fn new(rank: u64, entry: &Entry<'_>, bytes: &[u8]) -> Self {
        let key_at = (entry.key.as_ptr().addr() - bytes.as_ptr().addr()) as u32;
        let flags_and_length = u32::from(entry.flags) << FLAGS_SHIFT | entry.key.len() as u32;
        Self { rank, occurrences: entry.occurrences(), key_at, flags_and_length }
    }

    #[inline(always)]
    pub fn key<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        self.key_in(bytes).bytes()
    }

    #[inline(always)]
    pub fn key_in<'a>(&self, bytes: &'a [u8]) -> KeyInText<'a> {
        KeyInText::new(bytes, self.key_at, self.flags_and_length & ((1 << FLAGS_SHIFT) - 1))
    }

    #[inline(always)]
    pub fn flags(&self) -> u8 {
        (self.flags_and_length >> FLAGS_SHIFT) as u8
    }
}

/// The lengths of the priority and the record that lie right behind a row's key.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Carried {
    priority_bytes: u32,
    record_bytes: u32,
}

impl Carried {
    pub const NOTHING: Self = Self { priority_bytes: 0, record_bytes: 0 };

    #[inline(always)]
    pub fn of(entry: &Entry<'_>) -> Self {
        Self {
            priority_bytes: entry.priority.len() as u32,
            record_bytes: entry.record.len() as u32,
        }
    }

    /// The priority and the record of `row`.
    #[inline(always)]
    pub fn parts<'a>(self, row: &Row, bytes: &'a [u8]) -> (&'a [u8], &'a [u8]) {
        if self == Self::NOTHING {
            return (&[], &[]);
        }
        let behind = &bytes[row.key_at as usize + row.key(bytes).len()..];
        let (priority, rest) = behind.split_at(self.priority_bytes as usize);
        (priority, &rest[..self.record_bytes as usize])
    }

    /// Stores these lengths in `all` for the row at `index`. The row's lengths in `all` start as [`Carried::NOTHING`].
    #[inline(always)]
    pub fn store_in(self, all: &mut Vec<Self>, index: usize) {
        if self != Self::NOTHING {
            all.resize(all.len().max(index + 1), Self::NOTHING);
            all[index] = self;
        }
    }
}

/// One thread's working space for a partition. The buffers are reused from one partition to the next.
#[derive(Default)]
pub struct Table {
    /// The encoded entries to load. Also lent to merges, as their buffer.
    pub bytes: Vec<u8>,
    pub(super) rows: Vec<Row>,
    /// What each row carries. Rows past the end of this list carry nothing.
    pub(super) carried: Vec<Carried>,
    /// While counting, the hash table. After sorting, the rows' numbers in order.
    pub(super) slots: Vec<u32>,
    pub(super) sorted: bool,
}

impl Table {
    /// The most memory that loading takes.
    pub fn cost_bytes(bytes: usize, entries: usize) -> usize {
        bytes + entries * ROW_BYTES
    }

    /// Empties the table, and makes room for a load. Old buffers are freed if keeping them would exceed `limit_bytes`.
    pub fn prepare(&mut self, bytes: usize, entries: usize, limit_bytes: usize) {
        let (held_bytes, held_entries) = (self.bytes.capacity(), self.rows.capacity());
        if bytes > held_bytes || entries > held_entries {
            let (grown_bytes, grown_entries) = (held_bytes.max(bytes), held_entries.max(entries));
            if Self::cost_bytes(grown_bytes, grown_entries) > limit_bytes {
                *self = Self::default();
            }
        }
        self.bytes.clear();
        self.bytes.reserve_exact(bytes);
        self.rows.clear();
        self.rows.reserve_exact(entries);
        self.carried.clear();
        self.sorted = false;
    }

    /// Gives `emit` the rank and entry of each row that `wants` accepts. Rows come in order if they were sorted, and
    /// otherwise nearly as they were loaded. `wants` runs ahead of `emit`.
    #[inline(always)]
    pub fn walk(
        &self,
        mut wants: impl FnMut(u64, &Entry<'_>) -> bool,
        mut emit: impl FnMut(u64, &Entry<'_>) -> Result<()>,
    ) -> Result<()> {
        let index_at = |at: usize| if self.sorted { self.slots[at] as usize } else { at };
        for first in (0..self.rows.len()).step_by(WINDOW) {
            let mut wanted = IndexList::empty();
            for at in first..self.rows.len().min(first + WINDOW) {
                let (index, row) = (index_at(at), &self.rows[index_at(at)]);
                prefetch(self.bytes.as_ptr().wrapping_add(row.key_at as usize));
                wanted.push_if(wants(row.rank, &self.entry(index)), at - first);
            }
            for at in wanted.iter() {
                let index = index_at(first + at);
                emit(self.rows[index].rank, &self.entry(index))?;
            }
        }
        Ok(())
    }

    /// Offers the rows to `take`, last first, and removes each row that is taken. Stops at the first refusal.
    pub fn hand_over(&mut self, mut take: impl FnMut(&Entry<'_>) -> bool) {
        while !self.rows.is_empty() && take(&self.entry(self.rows.len() - 1)) {
            self.rows.pop();
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows.len()
    }

    #[inline(always)]
    pub(super) fn entry(&self, index: usize) -> Entry<'_> {
        let row = &self.rows[index];
        let (priority, record) = self.carried_by(index).parts(row, &self.bytes);
        let Occurrences { count, position } = row.occurrences;
        Entry { key: row.key(&self.bytes), count, position, flags: row.flags(), priority, record }
    }

    #[inline(always)]
    pub(super) fn carried_by(&self, index: usize) -> Carried {
        self.carried.get(index).copied().unwrap_or(Carried::NOTHING)
    }
}
