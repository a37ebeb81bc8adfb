//! [`Step::Decide`]: the documents that match no sure keeper. Whether one is kept depends on the better ones, so they go in order.
//!
//! Documents wait on a shelf in the temp folder, best first, and are known by their places there. This file shelves them and
//! links the members of each bucket, for the [`Decider`].

use std::sync::Arc;

use super::decider::{Decider, NOWHERE};
use super::document::Document;
use super::message::{Message, misdirected};
use super::pairs::Pairs;
use super::reader::{Reader, Sender};
use super::step::SimilarOp;
use crate::order::{Bounds, Sorter, SorterInput};
use dupmill_common::entries::{Entry, Order, Shelf};
use dupmill_common::error::Result;
use dupmill_common::threads::JobThread;
use dupmill_dataflow::{PartitionSummary, Store, Target, Workspace};

/// Few enough that a sorter's lanes stay small beside the queue.
const RANGES: usize = 64;

/// Decides on the documents of a `partition`, and reports the pairs that this step and the step before it have matched.
pub(super) fn decide_partition(
    op: &SimilarOp,
    workspace: &Arc<Workspace>,
    store: &Store,
    partition: usize,
    sender: &mut Sender,
) -> Result<PartitionSummary> {
    let slot = sender.slot;
    let [members, links] =
        [Order::Bytes, Order::Position].map(|it| Sorter::new(workspace, it, RANGES));
    // Buckets are hashes, so their first bytes spread them evenly.
    let first_bytes = Vec::from_iter((1..RANGES).map(|range| [(range * 256 / RANGES) as u8]));
    members
        .set_bounds(Bounds::new(&members.order, first_bytes.iter().map(|key| Entry::new(key, 0))));
    let (shelf, mut matches) = (&mut Shelf::new(&workspace.spill), Pairs::default());
    let (document, pairs) = (Document::new(op, workspace), &mut matches);
    let mut shelver = Shelver { document, shelf, members: members.input(), pairs, key: Vec::new() };
    let summary = shelver.run(store, partition, sender)?;
    shelver.members.finish()?;
    drop(shelver);
    let first_places = (1..RANGES as u64).map(|range| shelf.end() / RANGES as u64 * range);
    links.set_bounds(Bounds::new(&links.order, first_places.map(|place| Entry::new(&[], place))));
    workspace.in_parallel(|thread| {
        let mut links = links.input();
        while let Some(range) = thread.next_item(RANGES)? {
            link(&members, range, &mut links, thread)?;
        }
        links.finish()
    })?;

    let mut decider = Decider::new(op, workspace, shelf, matches);
    for range in 0..RANGES {
        links.store.drain(range, slot, |link| {
            decider.add_link(link.position, (bucket_of(link)?, link.count), sender)
        })?;
    }
    decider.decide_batch(sender)?;
    for part in decider.pairs.into_json_parts() {
        sender.output.push(Target::Report, &Entry { record: &part, ..Entry::new(&[], 0) })?;
    }
    Ok(summary)
}

/// Puts each document on the shelf, and notes its place as a member of each of its buckets.
struct Shelver<'a, 's> {
    document: Document<'a>,
    shelf: &'a mut Shelf<'s>,
    members: SorterInput<'a>,
    pairs: &'a mut Pairs,
    key: Vec<u8>,
}

impl Reader for Shelver<'_, '_> {
    fn read(&mut self, _: &[u8], message: Message, sender: &mut Sender) -> Result<()> {
        match message {
            Message::Pairs(json) => self.pairs.absorb_json(json),
            own => self.document.read(own, sender.slot),
        }
    }

    fn close(&mut self, address: &[u8], _: &mut Sender) -> Result<()> {
        let Self { document, shelf, members, key, .. } = self;
        if !document.is_empty() {
            let mut own = document.pieces().map(Message::Own);
            let place =
                shelf.put(|run| own.try_for_each(|it| run.push(&it.encode(0, address, key))))?;
            document
                .buckets
                .iter()
                .try_for_each(|bucket| members.push(&Entry::new(bucket, place)))?;
        }
        document.clear();
        Ok(())
    }
}

/// Chains the `members` of each bucket in a `range` that has several. A link is at one's place, and its count is the place of the next.
fn link(members: &Sorter, range: usize, links: &mut SorterInput, thread: &JobThread) -> Result<()> {
    let mut push = |bucket: u64, place, next| {
        links.push(&Entry { count: next, ..Entry::new(&bucket.to_le_bytes(), place) })
    };
    // The last member, and whether there was one before it.
    let mut last = None;
    members.store.drain(range, thread, |member| {
        let (bucket, place) = (bucket_of(member)?, member.position);
        let follows = last.is_some_and(|(known, _, _)| known == bucket);
        match last.replace((bucket, place, follows)) {
            Some((_, before, _)) if follows => push(bucket, before, place),
            Some((other, before, true)) => push(other, before, NOWHERE),
            _ => Ok(()),
        }
    })?;
    match last {
        Some((bucket, place, true)) => push(bucket, place, NOWHERE),
        _ => Ok(()),
    }
}

fn bucket_of(entry: &Entry<'_>) -> Result<u64> {
    entry.key.try_into().map(u64::from_le_bytes).map_err(|_| misdirected())
}
