//! Records that rows have yet to count. Threads would otherwise take turns at the row of a frequent key.

use dupmill_common::entries::Entry;

use super::rows::Row;

/// This many rows can have counts that a thread has not added yet.
const SLOTS: usize = 1021;

/// The counts that one thread holds back.
pub struct PendingCounts<'t>(Vec<Option<(Row<'t>, u64)>>);

impl Default for PendingCounts<'_> {
    fn default() -> Self {
        Self(vec![None; SLOTS])
    }
}

impl<'t> PendingCounts<'t> {
    /// Has `row` count the record of `entry`, or take the flags of a list's entry.
    #[inline(always)]
    pub fn add(&mut self, row: Row<'t>, entry: &Entry) {
        match &mut self.0[row.id() % SLOTS] {
            _ if entry.flags != 0 => _ = row.add(entry),
            Some((pending, count)) if pending.id() == row.id() => *count += 1,
            other => add_count(other.replace((row, 1))),
        }
    }

    /// Has the rows count all records so far.
    pub fn flush(&mut self) {
        self.0.iter_mut().for_each(|pending| add_count(pending.take()));
    }
}

#[inline(always)]
fn add_count(pending: Option<(Row, u64)>) {
    if let Some((row, count)) = pending {
        row.add(&Entry { count, ..Entry::new(&[], 0) });
    }
}
