//! The records that have arrived, on their way from the thread that reads to the one that judges.

use std::ops::Range;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use dupmill_common::entries::KeyHasher;
use dupmill_common::error::{Error, Result};
use dupmill_common::threads::lock;
use dupmill_formats::input::Role;
use dupmill_seen::{KeyFields, LastLine};

/// What a row takes, with its verdict and its place in the order of hashes.
const ROW_BYTES: usize = size_of::<Row>() + 20;

/// Records of the inputs, or keys of one kind of list.
pub struct Batch {
    pub role: Role,
    pub text: Vec<u8>,
    pub rows: Vec<Row>,
    pub events: Vec<StoreEvent>,
}

/// What a store must know before it judges the rows.
pub enum StoreEvent {
    /// The header of CSV has shown what the key is made of.
    Key(KeyFields),
    /// A last line of an earlier run has grown, or else has got its line end.
    Settled { line: LastLine, has_grown: bool },
    /// The row with this number is a last line without a line end.
    Unended { row: usize, line: LastLine },
}

impl Default for Batch {
    fn default() -> Self {
        Self { role: Role::Counted, text: Vec::new(), rows: Vec::new(), events: Vec::new() }
    }
}

/// A record. Its ranges are of [`Batch::text`].
pub struct Row {
    pub kind: RowKind,
    /// What is printed of it, with its line end.
    pub line: Range<u32>,
    pub key: Range<u32>,
    pub hash: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum RowKind {
    Keyed,
    Keyless,
    /// No record, but a header, or a part of a long line that a later row ends. It is always printed.
    Text,
}

impl Batch {
    #[inline(always)]
    pub fn key(&self, row: &Row) -> &[u8] {
        &self.text[row.key.start as usize..row.key.end as usize]
    }

    #[inline(always)]
    pub fn line(&self, row: &Row) -> &[u8] {
        &self.text[row.line.start as usize..row.line.end as usize]
    }

    /// The line without its end.
    pub fn record(&self, row: &Row) -> &[u8] {
        self.line(row).split_last().map_or(&[], |(_, record)| record)
    }

    /// Appends `bytes` to its text, and says where they are.
    #[inline(always)]
    pub fn push(&mut self, bytes: &[u8]) -> Range<u32> {
        self.text.extend_from_slice(bytes);
        (self.text.len() - bytes.len()) as u32..self.text.len() as u32
    }

    /// Adds the row of a `key` as a set holds it. The row's `line` is in the text already.
    #[inline(always)]
    pub fn push_keyed(&mut self, line: Range<u32>, key: &[u8], hasher: &KeyHasher) {
        let mut row = Row { kind: RowKind::Keyed, key: 0..0, line, hash: hasher.hash(key) };
        // The key of a whole line is not copied again.
        row.key = match self.line(&row).starts_with(key) {
            true => row.line.start..row.line.start + key.len() as u32,
            false => self.push(key),
        };
        self.rows.push(row);
    }

    /// Adds a row without a key, whose `line` is in the text already.
    pub fn push_unkeyed(&mut self, kind: RowKind, line: Range<u32>) {
        self.rows.push(Row { kind, line, key: 0..0, hash: 0 });
    }
}

/// The batch that is being filled.
pub struct Inbox {
    state: Mutex<State>,
    changed: Condvar,
    batch_bytes: usize,
}

#[derive(Default)]
struct State {
    batch: Batch,
    is_closed: bool,
}

impl Inbox {
    /// An inbox whose batches have so much text at most, unless they have one row.
    pub fn new(batch_bytes: usize) -> Self {
        Self { state: Mutex::default(), changed: Condvar::new(), batch_bytes }
    }

    /// A handle that adds rows. The first row locks the inbox, until [`Filling::release`].
    pub fn fill(&self) -> Filling<'_> {
        Filling { inbox: self, state: None }
    }

    /// Gives what has gathered in place of `batch`, and waits until `deadline` for any. Returns whether that is the last.
    pub fn take(&self, batch: &mut Batch, deadline: Instant) -> bool {
        batch.text.clear();
        batch.rows.clear();
        batch.events.clear();
        let patience = deadline.saturating_duration_since(Instant::now());
        let is_idle = |state: &mut State| state.batch.rows.is_empty() && !state.is_closed;
        let waited = self.changed.wait_timeout_while(lock(&self.state), patience, is_idle);
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        std::mem::swap(&mut state.batch, batch);
        self.changed.notify_all();
        state.is_closed
    }

    /// Says that no more will be added, or else that no more will be taken.
    pub fn close(&self) {
        lock(&self.state).is_closed = true;
        self.changed.notify_all();
    }
}

/// See [`Inbox::fill`].
pub struct Filling<'a> {
    inbox: &'a Inbox,
    /// Present while the inbox is locked.
    state: Option<MutexGuard<'a, State>>,
}

impl Filling<'_> {
    /// A batch for `role` with room for a row of `bytes`. It waits for one if it must.
    #[inline(always)]
    pub fn room(&mut self, role: Role, bytes: usize) -> Result<&mut Batch> {
        let Inbox { changed, batch_bytes, .. } = self.inbox;
        let is_full = |State { batch, is_closed }: &mut State| {
            let fits = batch.role == role
                && batch.text.len() + bytes <= *batch_bytes
                && batch.rows.len() * ROW_BYTES < batch_bytes / 2;
            !fits && !batch.rows.is_empty() && !*is_closed
        };
        self.state.get_or_insert_with(|| lock(&self.inbox.state));
        if let Some(full) = self.state.take_if(|state| is_full(state)) {
            changed.notify_all();
            self.state =
                Some(changed.wait_while(full, is_full).unwrap_or_else(PoisonError::into_inner));
        }
        let state = self.state.as_mut().expect("the wait is over");
        if state.is_closed {
            return Err(Error::Cancelled("the stream has failed".into()));
        }
        state.batch.role = role;
        Ok(&mut state.batch)
    }

    /// Adds a row that has only `text`.
    pub fn push_text(&mut self, kind: RowKind, text: &[u8]) -> Result<()> {
        let batch = self.room(Role::Counted, text.len())?;
        let line = batch.push(text);
        batch.push_unkeyed(kind, line);
        Ok(())
    }

    pub fn push_event(&mut self, event: StoreEvent) -> Result<()> {
        self.room(Role::Counted, 0).map(|batch| batch.events.push(event))
    }

    /// Unlocks the inbox, so that the rows can be taken.
    pub fn release(&mut self) {
        if self.state.take().is_some() {
            self.inbox.changed.notify_all();
        }
    }
}

impl Drop for Filling<'_> {
    fn drop(&mut self) {
        self.release();
    }
}
