//! The stage that finds the cuts.
//!
//! A common phrase can be the anchor of more different stretches than fit in memory. Those stretches are split again,
//! by longer anchors, into a store of the thread's own, and that store is then read as the partition was.

use std::cell::OnceCell;
use std::sync::Arc;

use dupmill_common::entries::{Cut, Entry, KeyStats, Order, PartitionChecksum, same_key};
use dupmill_common::error::Result;
use dupmill_common::threads::WriteSlot;
use dupmill_dataflow::{Operator, Output, PartitionSummary, Store, Target, Workspace};
use dupmill_keys::passages::{Anchors, Passage};

use super::costs::Costs;
use super::entry::{Place, Placed, scope_of};
use super::group::{Distinct, Group};
use super::overflow::Overflow;
use super::rule::CutOp;

/// One thread's part in the stage.
pub struct FindCuts<'a> {
    op: CutOp,
    workspace: &'a Arc<Workspace>,
    /// The costliest passages of the thread's partitions so far.
    costs: Costs,
}

impl<'a> FindCuts<'a> {
    pub fn new(op: CutOp, workspace: &'a Arc<Workspace>) -> Self {
        Self { op, workspace, costs: Costs::default() }
    }

    /// This is not generic, so that it is compiled once for all modes.
    fn find(
        &mut self,
        store: &Store,
        partition: usize,
        slot: &WriteSlot,
        output: &mut dyn Output,
    ) -> Result<PartitionSummary> {
        let Self { op, workspace, .. } = *self;
        let Order::Hash(hasher, _) = *store.order() else { unreachable!("anchors are hashed") };
        let mut finder = Finder {
            op,
            group: Group::new(op.passage, hasher, workspace),
            cuts: Vec::new(),
            costs: &mut self.costs,
            key_stats: KeyStats::default(),
            output,
        };
        let (mut checksum, mut overflowed) = (PartitionChecksum::default(), None::<Arc<Store>>);
        let longer_anchors = match op.passage {
            Passage::Words(words) => Anchors::longer_lengths(words).collect(),
            Passage::Line | Passage::Paragraph => Vec::new(),
        };
        for anchor_words in longer_anchors.into_iter().map(Some).chain([None]) {
            let next_store = OnceCell::new();
            let new_overflow = |anchor_words| {
                let anchors = Anchors::new(op.passage.units(), anchor_words);
                Overflow::new(anchors, hasher, &next_store, workspace)
            };
            let mut overflow = anchor_words.map(new_overflow);
            match &overflowed {
                None => finder.read(store, partition, slot, overflow.as_mut(), &mut checksum)?,
                Some(own) => (0..own.partitions()).try_for_each(|partition| {
                    let unchecked = &mut PartitionChecksum::default();
                    finder.read(own, partition, slot, overflow.as_mut(), unchecked)
                })?,
            }
            overflow.map(Overflow::finish).transpose()?;
            overflowed = next_store.into_inner();
            if overflowed.is_none() {
                break;
            }
        }
        let Finder { key_stats, costs, output, .. } = finder;
        costs.send_new(|entry| output.push(Target::Report, entry))?;
        Ok(PartitionSummary { checksum, key_stats })
    }
}

impl Operator for FindCuts<'_> {
    fn run(
        &mut self,
        store: &Store,
        partition: usize,
        slot: &WriteSlot,
        output: &mut impl Output,
    ) -> Result<PartitionSummary> {
        self.find(store, partition, slot, output)
    }
}

/// Takes one group after another.
struct Finder<'a> {
    op: CutOp,
    group: Group<'a>,
    /// For each stretch of the group, what is cut of its first copy and of any other, in units from the stretch's start.
    cuts: Vec<[Option<Cut>; 2]>,
    costs: &'a mut Costs,
    /// `selected` counts the skipped records, and `explained` all cuts.
    key_stats: KeyStats,
    output: &'a mut dyn Output,
}

impl Finder<'_> {
    /// Empties `partition`. Without an `overflow`, a group holds all its stretches, however many they are.
    fn read(
        &mut self,
        store: &Store,
        partition: usize,
        slot: &WriteSlot,
        mut overflow: Option<&mut Overflow>,
        checksum: &mut PartitionChecksum,
    ) -> Result<()> {
        let (mut key, mut has_overflowed) = (Vec::new(), false);
        let enter = |hash, entry: &Entry<'_>| {
            checksum.enter(hash, entry.count);
            true
        };
        store.drain_wanted(partition, true, slot, enter, |_, entry| {
            if entry.record.is_empty() {
                self.key_stats.selected += 1;
                return send(Cut::SKIPPED_RECORD, entry.position, &mut self.key_stats, self.output);
            }
            if !same_key(&key, entry.key) {
                self.close_group()?;
                entry.key.clone_into(&mut key);
                has_overflowed = false;
            }
            if !has_overflowed && self.group.add(entry, overflow.is_some())? {
                return Ok(());
            }
            let (overflow, group) = (overflow.as_mut().expect("it may refuse"), &mut self.group);
            overflow.entries.set_scope(scope_of(entry.key));
            group.each_entry(|number, it| {
                overflow.push(group.text_of(&group.stretches[number]), it)
            })?;
            group.clear();
            has_overflowed = true;
            overflow.push(entry.record, Placed::of(entry))
        })?;
        self.close_group()
    }

    /// Sends the cuts of the group, and empties it.
    #[inline]
    fn close_group(&mut self) -> Result<()> {
        match &self.group.stretches[..] {
            [] => return Ok(()),
            [only] if only.copies.count == 1 && !only.copies.is_listed() => {
                self.key_stats.keys_by_count[0] += u64::from(only.passages)
            }
            _ => self.send_cuts()?,
        }
        self.group.clear();
        Ok(())
    }

    fn send_cuts(&mut self) -> Result<()> {
        self.group.compare();
        let Self { op, group, cuts, costs, key_stats, output } = self;
        cuts.clear();
        cuts.extend(group.stretches.iter().map(|stretch| judge(op, group, stretch, key_stats)));
        if op.gathers_costs {
            group.stretches.iter().for_each(|stretch| note_costs(op, group, stretch, costs));
        }
        // The copies of periodic text overlap, and so make one cut.
        let mut last: Option<(u64, Cut)> = None;
        group.each_entry(|number, placed| {
            let first = group.stretches[number].copies.first;
            for place in placed.iter().filter(|_| !placed.is_listed) {
                let Some(cut) = cuts[number][usize::from(place != first)] else { continue };
                let cut = Cut { start: place.unit + cut.start, end: place.unit + cut.end, ..cut };
                if let Some((position, last)) = &mut last
                    && *position == place.record.position
                    && (last.start..last.end).contains(&cut.start)
                {
                    last.end = last.end.max(cut.end);
                } else if let Some((position, last)) = last.replace((place.record.position, cut)) {
                    send(last, position, key_stats, *output)?;
                }
            }
            Ok(())
        })?;
        last.map_or(Ok(()), |(position, last)| send(last, position, key_stats, *output))
    }
}

#[inline]
fn send(cut: Cut, position: u64, key_stats: &mut KeyStats, output: &mut dyn Output) -> Result<()> {
    key_stats.explained += 1;
    cut.as_entry(position, |entry| output.push(Target::Print, entry))
}

/// What is cut of the first copy of `stretch`, and of any other. Each passage that starts there first is entered in `key_stats`.
///
/// All passages of a stretch hold its anchor. So they overlap, and make one cut at most.
#[inline]
fn judge(
    op: &CutOp,
    group: &Group,
    stretch: &Distinct,
    key_stats: &mut KeyStats,
) -> [Option<Cut>; 2] {
    let mut cuts = [None::<Cut>; 2];
    for start in (0..stretch.passages).filter(|_| stretch.copies.count > 0) {
        let copies = group.copies_of(stretch, start);
        let is_first_here = copies.first == stretch.copies.first.moved(start);
        if is_first_here {
            key_stats.enter(copies.count);
        }
        let (cut_count, end) = (op.rule.cut_count(&copies), start + op.passage.units() as u32);
        for (cut, is_first) in cuts.iter_mut().zip([is_first_here, false]) {
            if cut_count == copies.count || (cut_count > 0 && !is_first) {
                let first: Option<Place> = if copies.is_listed() {
                    Some(copies.listed)
                } else {
                    (!is_first).then_some(copies.first)
                };
                let first_copy = first.filter(|_| op.has_audit).map(|first| first.record);
                cut.get_or_insert(Cut { start, end, first_copy }).end = end;
            }
        }
    }
    cuts
}

/// Offers `costs` the passages of `stretch` that are cut anywhere, and start here first.
fn note_costs(op: &CutOp, group: &Group, stretch: &Distinct, costs: &mut Costs) {
    let cut_count = |start: u32| {
        let copies = group.copies_of(stretch, start);
        if copies.first == stretch.copies.first.moved(start) {
            op.rule.cut_count(&copies)
        } else {
            0
        }
    };
    let mut start = 0;
    while start < stretch.passages {
        let copies = cut_count(start);
        let end = (start..stretch.passages).find(|&next| cut_count(next) != copies);
        let passages = start..end.unwrap_or(stretch.passages);
        start = passages.end;
        if copies > 0 {
            costs.offer(
                op.passage,
                (group.text_of(stretch), stretch.copies.first),
                passages,
                copies,
            );
        }
    }
}
