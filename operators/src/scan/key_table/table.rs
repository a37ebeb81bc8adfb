//! Finds and adds keys, from many threads at once.

use std::ops::Range;
use std::sync::PoisonError;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use crossbeam_utils::sync::{ShardedLock, ShardedLockReadGuard};
use dupmill_common::entries::{Entry, HashKey, KeyHasher, KeyStats};
use dupmill_common::error::{Error, Result};
use dupmill_common::index_list::{IndexList, WINDOW};
use dupmill_common::memory::{
    HUGE_PAGE_BYTES, MemoryLayout, Reservation, SharedWords, machine_memory_bytes, prefetch,
};
use dupmill_common::threads::JobThread;
use dupmill_dataflow::Workspace;
use dupmill_formats::input::{Block, Dataset, StoredText};

use super::rows::{
    HEAD_WORDS, LONG_ROW_WORDS, LongKey, Row, holds_key, key_words, read_key, write_key,
};
use super::slots::{Slots, place_if_alike, slot_for};
use crate::scan::consumer::EntryWindow;

const WORD_BYTES: usize = size_of::<u64>();
/// A row's place is a number of words, in 32 bits.
const MAX_BYTES: u64 = WORD_BYTES as u64 * u32::MAX as u64;
/// Up to this many slots, the table grows fourfold.
const FEW_SLOTS: usize = 1 << 20;

/// A key of this length costs less to read again from its file, now and then, than to copy.
pub fn long_key_bytes(layout: &MemoryLayout) -> usize {
    layout.chunk_bytes / 128
}

/// The keys that all threads have added.
pub struct KeyTable<'a> {
    dataset: &'a Dataset,
    workspace: &'a Workspace,
    hasher: KeyHasher,
    /// Is locked for writing only in order to grow.
    slots: ShardedLock<Slots>,
    /// How many keys the threads have been allowed to add.
    granted_keys: AtomicUsize,
    rows: SharedWords,
    used_row_words: AtomicUsize,
    /// What is left for more rows and slots.
    free_words: AtomicUsize,
    /// Whether the inputs are small enough to stay in the page cache, so that single keys are cheap to read again.
    may_read_again: bool,
    _memory: Reservation,
}

/// The result of looking for a key.
#[derive(Clone, Copy)]
pub enum Found<'t> {
    /// The table does not have the key.
    Nothing,
    /// The table did not have the key, whose entry has become this row.
    New(Row<'t>),
    /// The key's row, which has not been changed.
    Row(Row<'t>),
    /// The table is too full to take the key.
    NoRoom,
}

impl<'a> KeyTable<'a> {
    /// An empty table that takes up to `bytes` of the pool.
    pub fn new(
        dataset: &'a Dataset,
        workspace: &'a Workspace,
        hash: HashKey,
        bytes: usize,
    ) -> Result<Self> {
        let bytes = (bytes as u64).min(MAX_BYTES) as usize;
        let memory = workspace.budget.reserve_at_once(bytes, "a table of keys, which takes")?;
        let slots = Slots::new((2 * WINDOW * workspace.layout().threads).next_power_of_two())?;
        // Rows are faulted in ahead of their use.
        let words = (bytes - HUGE_PAGE_BYTES.min(bytes / 2)) / WORD_BYTES;
        let input_bytes = dataset.files.stored_bytes().unwrap_or(u64::MAX);
        Ok(Self {
            dataset,
            workspace,
            hasher: KeyHasher::new(hash),
            free_words: words.saturating_sub(slots.len()).into(),
            slots: ShardedLock::new(slots),
            granted_keys: 0.into(),
            rows: SharedWords::new(words + 1).map_err(Error::io("map", "a table of keys"))?,
            used_row_words: 1.into(),
            may_read_again: input_bytes <= machine_memory_bytes() as u64 / 2,
            _memory: memory.standing(),
        })
    }

    /// One thread's way in.
    pub fn for_thread(&self) -> TableThread<'_> {
        TableThread {
            table: self,
            rows: &self.rows,
            long_key_bytes: long_key_bytes(self.workspace.layout()),
            room: 0..0,
            granted_keys: 0,
            stored_block: None,
            stored_text: StoredText::new(self.dataset),
            read_key: Vec::new(),
        }
    }

    /// A number by which [`Self::row_at`] finds `row` again.
    #[inline(always)]
    pub fn place_of(&self, row: Row) -> u32 {
        (self.rows.len() - row.0.len()) as u32
    }

    #[inline(always)]
    pub fn row_at(&self, place: u32) -> Row<'_> {
        Row(&self.rows[place as usize..])
    }

    /// Says that the row at `place` is needed soon.
    #[inline(always)]
    pub fn prefetch(&self, place: u32) {
        prefetch(self.rows.as_ptr().wrapping_add(place as usize));
    }

    /// How often its keys occur, if they have been counted. No thread may be adding keys.
    pub fn key_stats(&self) -> Result<KeyStats> {
        let parts = self.workspace.in_parallel(|thread| {
            let mut key_stats = KeyStats::default();
            self.walk(thread, |row| {
                Some(row.entry().count)
                    .filter(|&count| count > 0)
                    .inspect(|&count| key_stats.enter(count));
                Ok(())
            })?;
            Ok(key_stats)
        })?;
        Ok(parts.into_iter().sum())
    }

    /// Gives `take` this thread's share of the rows. No thread may be adding keys.
    pub fn walk<'t>(
        &'t self,
        thread: &JobThread,
        mut take: impl FnMut(Row<'t>) -> Result<()>,
    ) -> Result<()> {
        let slots = self.slots();
        while let Some(range) = slots.next_range(thread)? {
            for start in range.clone().step_by(WINDOW) {
                let places = || {
                    slots
                        .filled(start..range.end.min(start + WINDOW))
                        .map(|slot| slot as u32 as usize)
                };
                places().for_each(|place| prefetch(&self.rows[place]));
                places().try_for_each(|place| take(Row(&self.rows[place..])))?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn slots(&self) -> ShardedLockReadGuard<'_, Slots> {
        self.slots.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn take_words(&self, words: usize) -> bool {
        self.free_words.try_update(Relaxed, Relaxed, |free| free.checked_sub(words)).is_ok()
    }

    /// Makes sure that there are slots for a window of further keys. Returns false if memory is short.
    #[cold]
    fn grant_keys(&self) -> Result<bool> {
        let keys = self.granted_keys.fetch_add(WINDOW, Relaxed) + WINDOW;
        if keys <= self.slots().capacity() {
            return Ok(true);
        }
        let mut slots = self.slots.write().unwrap_or_else(PoisonError::into_inner);
        while keys > slots.capacity() {
            let (old, factor) = (slots.len(), if slots.len() < FEW_SLOTS { 4 } else { 2 });
            if !self.take_words(factor * old) {
                return Ok(false);
            }
            *slots = slots.grown(factor * old, self.workspace)?;
            self.free_words.fetch_add(old, Relaxed);
        }
        Ok(true)
    }

    /// Room for rows: this many `words`, or more.
    #[cold]
    fn grant_room(&self, words: usize) -> Option<Range<usize>> {
        let words = Some(words.max(self.workspace.layout().chunk_bytes / WORD_BYTES))
            .filter(|&words| self.take_words(words))?;
        let start = self.used_row_words.fetch_add(words, Relaxed);
        self.rows.prepare(start..start + words);
        Some(start..start + words)
    }
}

/// One thread's way into a [`KeyTable`].
pub struct TableThread<'t> {
    table: &'t KeyTable<'t>,
    rows: &'t [std::sync::atomic::AtomicU64],
    long_key_bytes: usize,
    /// The words in which it writes its next rows.
    room: Range<usize>,
    /// How many more keys it may add.
    granted_keys: usize,
    /// The addresses and the position of the current block, if its text can be read again.
    stored_block: Option<(Range<usize>, u64)>,
    stored_text: StoredText<'t>,
    /// The long key that was last read.
    read_key: Vec<u8>,
}

impl<'t> TableThread<'t> {
    /// Says that the next keys are of `block`, if they are of text.
    pub fn start_batch(&mut self, block: Option<&Block>) {
        let block =
            block.filter(|it| it.is_as_stored && !it.is_long() && self.table.may_read_again);
        self.stored_block = block.map(|block| {
            let Range { start, end } = block.text().as_ptr_range();
            (start.addr()..end.addr(), block.position(self.table.dataset))
        });
    }

    /// Looks for the key of `entry`. If the key is new and the thread `adds` keys, the entry becomes its row.
    pub fn find(&mut self, hash: u64, entry: &Entry, adds: bool) -> Result<Found<'t>> {
        if adds && !self.may_add(1)? {
            return Ok(Found::NoRoom);
        }
        let slots = self.table.slots();
        self.probe(&slots, slots.first(hash), hash, entry, adds)
    }

    /// The same for the `listed` entries of `window`. `take` is given each with what was found.
    #[inline(always)]
    pub fn find_window(
        &mut self,
        window: &EntryWindow,
        listed: &IndexList,
        adds: bool,
        mut take: impl FnMut(&Entry, Found<'t>) -> Result<()>,
    ) -> Result<()> {
        if adds && !self.may_add(listed.count())? {
            return listed.iter().try_for_each(|index| take(&window.entry(index), Found::NoRoom));
        }
        // The table is larger than the cache, so all slots are fetched, and then the rows that they point at.
        let (slots, hashes) = (self.table.slots(), window.hashes);
        listed.iter().for_each(|index| prefetch(&slots[slots.first(hashes[index])]));
        // Whether a key is new cannot be predicted, so those that seem so get a loop of their own.
        let (mut alike, mut new, mut stops) = (IndexList::empty(), IndexList::empty(), [0; WINDOW]);
        for index in listed.iter() {
            let place;
            (stops[index], place) = slots.first_alike_or_empty(hashes[index]);
            prefetch(self.rows.as_ptr().wrapping_add(place as usize));
            prefetch(self.rows.as_ptr().wrapping_add(place as usize + 7));
            alike.push_if(place != 0, index);
            new.push_if(place == 0, index);
        }
        for list in [new, alike] {
            for index in list.iter() {
                let entry = window.entry(index);
                take(&entry, self.probe(&slots, stops[index], hashes[index], &entry, adds)?)?;
            }
        }
        Ok(())
    }

    /// The bytes of the long key of `row`.
    pub fn long_key(&mut self, row: Row) -> Result<&[u8]> {
        self.read_key.resize(row.key_bytes(), 0);
        match row.long_key() {
            LongKey::Copied(place) => read_key(&self.rows[place as usize..], &mut self.read_key),
            LongKey::Stored(position) => {
                self.stored_text.read(position, &mut self.read_key)?;
                if self.table.hasher.hash(&self.read_key) != row.hash() {
                    return Err(self.table.dataset.changed_at(position));
                }
            }
        }
        Ok(&self.read_key)
    }

    /// Whether there are slots for this many `keys`, which are a window at most.
    #[inline(always)]
    fn may_add(&mut self, keys: usize) -> Result<bool> {
        if self.granted_keys < keys && self.table.grant_keys()? {
            self.granted_keys += WINDOW;
        }
        Ok(self.granted_keys >= keys)
    }

    /// Looks at the slots from `index` on. No earlier slot has the key.
    #[inline(always)]
    fn probe(
        &mut self,
        slots: &Slots,
        mut index: usize,
        hash: u64,
        entry: &Entry,
        adds: bool,
    ) -> Result<Found<'t>> {
        loop {
            let mut slot = slots[index].load(Acquire);
            if slot == 0 {
                if !adds {
                    return Ok(Found::Nothing);
                }
                let Some(place) = self.write_row(hash, entry) else { return Ok(Found::NoRoom) };
                // If another thread has been quicker, the row stays unused.
                let Err(other) =
                    slots[index].compare_exchange(0, slot_for(hash, place), AcqRel, Acquire)
                else {
                    self.granted_keys -= 1;
                    return Ok(Found::New(Row(&self.rows[place as usize..])));
                };
                slot = other;
            }
            if let place @ 1.. = place_if_alike(slot, hash) {
                let row = Row(&self.rows[place as usize..]);
                if self.has_key(row, hash, entry.key)? {
                    return Ok(Found::Row(row));
                }
            }
            index = slots.after(index);
        }
    }

    #[inline(always)]
    fn has_key(&mut self, row: Row, hash: u64, key: &[u8]) -> Result<bool> {
        match key.len() {
            bytes if bytes != row.key_bytes() => Ok(false),
            bytes if bytes < self.long_key_bytes => Ok(holds_key(row.short_key(), key)),
            _ => Ok(row.hash() == hash && self.has_long_key(row, key)?),
        }
    }

    #[inline(never)]
    fn has_long_key(&mut self, row: Row, key: &[u8]) -> Result<bool> {
        if let LongKey::Copied(place) = row.long_key() {
            return Ok(holds_key(&self.rows[place as usize..], key));
        }
        let is_same = self.long_key(row)? == key;
        // A key that has come twice may come often.
        if is_same && let Some(place) = self.copy(key) {
            row.set_copy(place);
        }
        Ok(is_same)
    }

    /// Returns the place of a new row for `entry`, unless memory is short.
    #[inline(always)]
    fn write_row(&mut self, hash: u64, entry: &Entry) -> Option<u32> {
        if entry.key.len() >= self.long_key_bytes {
            return self.write_long_row(hash, entry);
        }
        let place = self.take_room(HEAD_WORDS + key_words(entry.key.len()))?;
        let row = Row(&self.rows[place as usize..]);
        row.write_head(entry);
        write_key(entry.key, row.short_key());
        Some(place)
    }

    #[inline(never)]
    fn write_long_row(&mut self, hash: u64, entry: &Entry) -> Option<u32> {
        let address = entry.key.as_ptr().addr();
        let key = match &self.stored_block {
            // The key is a part of the block's text, just as it is written.
            Some((text, position)) if text.contains(&address) => {
                LongKey::Stored(position + (address - text.start) as u64)
            }
            _ => LongKey::Copied(self.copy(entry.key)?),
        };
        let place = self.take_room(LONG_ROW_WORDS)?;
        let row = Row(&self.rows[place as usize..]);
        row.write_head(entry);
        row.write_long_key(hash, key);
        Some(place)
    }

    fn copy(&mut self, key: &[u8]) -> Option<u32> {
        let place = self.take_room(key_words(key.len()))?;
        write_key(key, &self.rows[place as usize..]);
        Some(place)
    }

    #[inline(always)]
    fn take_room(&mut self, words: usize) -> Option<u32> {
        if self.room.len() < words {
            self.room = self.table.grant_room(words)?;
        }
        self.room.start += words;
        // Adding a key waits until its row has been written.
        prefetch(self.rows.as_ptr().wrapping_add(self.room.start + 64));
        Some((self.room.start - words) as u32)
    }
}
