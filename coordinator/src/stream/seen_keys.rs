//! What a stream has met: the latest keys in a table, and the others in runs.

use std::sync::Arc;

use dupmill_common::entries::{EXCLUDED, Entry, INTERSECTED, KeyFilter, Reason, SEEN};
use dupmill_common::error::Result;
use dupmill_common::observer::Observer;
use dupmill_formats::input::Role;
use dupmill_seen::{KeySet, LastLine, Moment, Origin, RecentKeys};

use super::batch::{Batch, RowKind, StoreEvent};
use super::layout::StreamLayout;
use super::tiered::Tiered;
use crate::delivery::DeliveryCheck;
use crate::request::Request;
use crate::seen::{Clock, finish_commit, merge_due_runs};

/// This many rows ahead, the slot of a key is fetched.
const PREFETCH_ROWS: usize = 16;

/// Says which records are new.
pub struct SeenKeys {
    clock: Clock,
    /// The table of the latest keys. The keys of the lists pass through it too, before any key of an input.
    recent: RecentKeys,
    recent_role: Role,
    /// When expired keys were last removed from the table.
    recent_since: Moment,
    table_bytes: usize,
    /// If some of its keys are of records that are still being printed, how many were added before those.
    delivered: Option<usize>,
    /// The keys of those records that were withdrawn, or have a line without an end.
    printing: Vec<(u64, Option<LastLine>)>,
    earlier: Tiered,
    /// The store as the stream found it. Its keys are `seen`, and the stream's own are `duplicate`.
    stored: KeySet,
    excluded: Tiered,
    intersected: Tiered,
    filter: KeyFilter,
    /// Whether `earlier` is a store, and whether that has changes to commit.
    is_stored: bool,
    is_dirty: bool,
    spilled_bytes: u64,
    observer: Arc<dyn Observer>,
}

impl SeenKeys {
    pub fn new(request: &Request, store: Option<KeySet>, layout: StreamLayout) -> Result<Self> {
        let temporary = || KeySet::temporary(request.hash, &request.resources.temp_dir);
        let tiered = |keys| Tiered::new(keys, request.merge_room(1), layout.max_runs);
        let clock = Clock::new(request.options)?;
        Ok(Self {
            clock,
            recent: RecentKeys::default(),
            recent_role: Role::Counted,
            recent_since: clock.now,
            table_bytes: layout.table_bytes(),
            delivered: None,
            printing: Vec::new(),
            is_stored: store.is_some(),
            is_dirty: true,
            stored: store
                .as_ref()
                .map_or_else(temporary, |store| store.snapshot(&request.resources.temp_dir)),
            earlier: tiered(store.unwrap_or_else(temporary)),
            excluded: tiered(temporary()),
            intersected: tiered(temporary()),
            filter: request.job.filter,
            spilled_bytes: 0,
            observer: Arc::clone(&request.observer),
        })
    }

    /// Meets the keys of `batch`, and gives the reason, if any, to drop each row. The rows of a list get no verdicts.
    pub fn judge(&mut self, batch: &Batch, verdicts: &mut Vec<Option<Reason>>) -> Result<()> {
        let (now, expiry_time) = self.read_clock();
        let is_full = self.recent.bytes_with(batch.rows.len(), batch.text.len()) > self.table_bytes;
        if is_full || batch.role != self.recent_role {
            self.write_recent()?;
        }
        if batch.role != self.recent_role {
            // There is room for one merge at a time.
            self.excluded.wait()?;
            self.intersected.wait()?;
            self.recent_role = batch.role;
        }
        verdicts.clear();
        if batch.role != Role::Counted {
            for row in &batch.rows {
                if self.recent.renew(row.hash, batch.key(row), Moment::default(), None).is_none() {
                    self.recent.add(row.hash, batch.key(row), now, Origin::ThisRun);
                }
            }
            return Ok(());
        }
        for event in &batch.events {
            match event {
                StoreEvent::Key(fields) => self.earlier.keys.admit_key(fields)?,
                &StoreEvent::Settled { line, has_grown } => {
                    self.earlier.keys.history.last_lines.settle(line, has_grown);
                    self.is_dirty = true;
                }
                StoreEvent::Unended { .. } => {}
            }
        }
        self.delivered = Some(self.recent.count());
        let renews = self.clock.renews;
        let found = self.look_up(batch)?;
        for (number, row) in batch.rows.iter().enumerate() {
            batch
                .rows
                .get(number + PREFETCH_ROWS)
                .inspect(|later| self.recent.prefetch(later.hash));
            if row.kind != RowKind::Keyed {
                verdicts.push(self.verdict(0).filter(|_| row.kind == RowKind::Keyless));
                continue;
            }
            let Found { held, flags } = found.get(number).copied().unwrap_or_default();
            let key = batch.key(row);
            let recent = self.recent.renew(row.hash, key, expiry_time, renews.then_some(now));
            let is_withdrawn = self.earlier.keys.history.last_lines.is_withdrawn(row.hash)
                && !self.printing.iter().any(|&(hash, _)| hash == row.hash);
            let (is_in_table, known) =
                (recent.is_some(), recent.or(held).filter(|_| !is_withdrawn));
            let verdict = match known {
                None => self.verdict(flags),
                Some(Origin::EarlierRun) => self.verdict(flags | SEEN),
                Some(Origin::ThisRun) => self.verdict(flags).or(Some(Reason::Duplicate)),
            };
            match known {
                Some(origin) if renews && !is_in_table => {
                    self.recent.add(row.hash, key, now, origin)
                }
                None if verdict.is_none() => {
                    if !is_in_table {
                        self.recent.add(row.hash, key, now, Origin::ThisRun);
                    }
                    if is_withdrawn {
                        self.printing.push((row.hash, None));
                    }
                }
                _ => {}
            }
            verdicts.push(verdict);
        }
        for event in &batch.events {
            if let &StoreEvent::Unended { row, line } = event
                && verdicts[row].is_none()
                && batch.rows[row].kind == RowKind::Keyed
            {
                self.printing.push((batch.rows[row].hash, Some(line)));
            }
        }
        Ok(())
    }

    /// Why the job's filter drops the first record of a key with these `flags`, if it does.
    #[inline(always)]
    fn verdict(&self, flags: u8) -> Option<Reason> {
        let entry = Entry { flags, ..Entry::new(&[], 0) };
        (!self.filter.selects(&entry)).then(|| self.filter.reason_against(&entry))
    }

    /// Whether the records that it judged last are still being printed.
    pub fn is_printing(&self) -> bool {
        self.delivered.is_some()
    }

    /// Says that the judged records have been printed, so that the next commit may include their keys.
    pub fn end_printing(&mut self) {
        self.delivered = None;
        for (hash, unended) in self.printing.drain(..) {
            self.earlier.keys.history.last_lines.note_printed(hash, unended);
        }
    }

    /// Frees what has expired, and lets the merges go on.
    pub fn tidy(&mut self) -> Result<()> {
        let (now, expiry_time) = self.read_clock();
        if self.recent_role != Role::Counted {
            return Ok(());
        }
        if self.is_stored {
            self.write_recent()?;
        } else if self.recent_since < expiry_time {
            self.recent.forget_before(expiry_time);
            self.recent_since = now;
        }
        self.is_dirty |= self.earlier.advance()?;
        Ok(())
    }

    /// If there is a store, adds to it the keys whose records have been delivered.
    pub fn commit(&mut self, check: &DeliveryCheck) -> Result<()> {
        if !self.is_stored {
            return Ok(());
        }
        if self.recent_role == Role::Counted {
            self.add_recent()?;
        }
        if !self.is_dirty {
            return Ok(());
        }
        let commit = self.earlier.keys.prepare_commit()?;
        check.confirm()?;
        finish_commit(commit, &*self.observer).map(|()| self.is_dirty = false)
    }

    /// Commits a store and leaves it merged. Returns what has been written to the temp folder, merges aside.
    pub fn finish(&mut self, check: &DeliveryCheck) -> Result<u64> {
        if self.is_stored {
            self.read_clock();
            self.add_recent()?;
            self.earlier.wait()?;
            let Tiered { keys, room, .. } = &mut self.earlier;
            merge_due_runs(keys, room, &*self.observer)?;
            self.is_dirty = true;
        }
        self.commit(check).map(|()| self.spilled_bytes)
    }

    /// The time and the expiry time, before which the runs now hold nothing.
    fn read_clock(&mut self) -> (Moment, Moment) {
        self.clock.tick();
        let runs = self.earlier.keys.runs();
        self.earlier.keys.forget_before(self.clock.expiry_time());
        self.stored.forget_before(self.clock.expiry_time());
        self.is_dirty |= self.earlier.keys.runs() < runs;
        (self.clock.now, self.clock.expiry_time())
    }

    /// What the runs say of each row of `batch`. If there are no runs, it is empty.
    fn look_up(&mut self, batch: &Batch) -> Result<Vec<Found>> {
        let has_lists = self.excluded.keys.runs() + self.intersected.keys.runs() > 0;
        if !has_lists && self.earlier.keys.runs() == 0 {
            return Ok(Vec::new());
        }
        let keyed = batch.rows.iter().zip(0u32..).filter(|(row, _)| row.kind == RowKind::Keyed);
        let mut order: Vec<_> = keyed.map(|(row, number)| (row.hash, number)).collect();
        order.sort_unstable();
        let mut found = vec![Found::default(); batch.rows.len()];
        let key = |number: u32| batch.key(&batch.rows[number as usize]);
        for (list, flag) in [(&self.excluded, EXCLUDED), (&self.intersected, INTERSECTED)] {
            let mut lookup = list.keys.lookup(false);
            for &(hash, number) in order.iter().filter(|_| list.keys.runs() > 0) {
                found[number as usize].flags |= flag * u8::from(lookup.holds(hash, key(number))?);
            }
        }

        // What the table has needs no run, and a key's first row is enough to renew it there.
        let (Clock { now, renews, .. }, expiry_time) = (self.clock, self.clock.expiry_time());
        if renews {
            order.dedup_by(|a, b| a.0 == b.0 && key(a.1) == key(b.1));
        }
        order.retain(|&(hash, number)| {
            self.recent.renew(hash, key(number), expiry_time, renews.then_some(now)).is_none()
        });
        let (mut earlier, mut stored) =
            (self.earlier.keys.lookup(renews), self.stored.lookup(false));
        for (hash, number) in order {
            let Some(run) = earlier.holder(hash, key(number))? else { continue };
            let was_stored = self.stored.has_run(run) || stored.holds(hash, key(number))?;
            found[number as usize].held =
                Some(if was_stored { Origin::EarlierRun } else { Origin::ThisRun });
        }
        Ok(found)
    }

    /// Empties the table into a run, and lets the merges go on.
    fn write_recent(&mut self) -> Result<()> {
        if self.add_recent()? {
            self.set_of_recent().advance()?;
        }
        Ok(())
    }

    /// Empties the table into a run, unless it is empty. Keys whose records are still being printed are left out.
    fn add_recent(&mut self) -> Result<bool> {
        if self.recent.count() == 0 {
            return Ok(false);
        }
        let (recent, is_counted) =
            (std::mem::take(&mut self.recent), self.recent_role == Role::Counted);
        let count = self.delivered.take().unwrap_or(recent.count());
        let expiry_time = if is_counted { self.clock.expiry_time() } else { Moment::default() };
        let draft = self.set_of_recent().keys.draft()?;
        recent.write(count, expiry_time, &draft)?;
        self.spilled_bytes += if is_counted && self.is_stored { 0 } else { draft.bytes() };
        self.is_dirty |= is_counted;
        let Tiered { keys, room, .. } = self.set_of_recent();
        keys.add(draft, room).map(|()| true)
    }

    fn set_of_recent(&mut self) -> &mut Tiered {
        match self.recent_role {
            Role::Counted => &mut self.earlier,
            Role::Exclude => &mut self.excluded,
            Role::Intersect => &mut self.intersected,
        }
    }
}

/// Which sets have a key in their runs.
#[derive(Clone, Copy, Default)]
struct Found {
    held: Option<Origin>,
    /// The lists that hold the key, as the flags of an [`Entry`].
    flags: u8,
}
