//! Decides on the shelved documents, best first, a batch at a time.
//!
//! Each is compared with the first and the latest kept member of each of its buckets, and then with the likeliest
//! members of their [crowds](super::crowds). All threads do that for the documents that were kept before the batch.
//! One thread then goes through the batch in order, and does it for those that are kept within the batch.
//!
//! No table of all buckets is held. Instead the members of a bucket form a chain, and the last in a batch hands the
//! bucket's two ends on to the next, through a queue.

use dupmill_keys::similarity::Sketch;
use std::collections::{BTreeMap, HashMap};

use dupmill_common::entries::Shelf;
use dupmill_common::error::Result;
use dupmill_common::threads::{JobThread, in_parallel};
use dupmill_dataflow::Workspace;

use super::crowds::{Crowds, Search};
use super::matcher::{Match, Matcher};
use super::message::Message;
use super::pairs::Pairs;
use super::queue::Queue;
use super::reader::Sender;
use super::sketch_lists::Member;
use super::step::{SimilarOp, Step};

/// The place after the last member of a bucket.
pub(super) const NOWHERE: u64 = u64::MAX;

/// A batch ends with this many documents, or with this many links. These decide which matches are found, so they are constants.
const BATCH_DOCUMENTS: usize = 512;
const BATCH_LINKS: usize = 7000;

/// A kept document.
#[derive(Clone, Copy, PartialEq)]
struct Kept {
    place: u64,
    crowd: u64,
}

/// The first and the latest kept member of a bucket.
#[derive(Clone, Copy)]
struct Ends {
    first: Kept,
    latest: Kept,
}

/// A document of the batch.
struct Undecided {
    place: u64,
    /// Each of its buckets, and the place of the next member there.
    links: Vec<(u64, u64)>,
}

/// What is known of a document's match so far.
#[derive(Default)]
struct Finding {
    sketch: Option<Sketch>,
    found: Option<Match>,
}

/// What a document's buckets say of the kept documents.
struct Neighbours {
    /// The places of the buckets' ends, and their crowds. Both rise.
    keepers: Vec<u64>,
    crowds: Vec<u64>,
    /// Whether a bucket may have kept members between its ends.
    may_hide_members: bool,
}

pub(super) struct Decider<'a> {
    op: &'a SimilarOp,
    workspace: &'a Workspace,
    shelf: &'a Shelf<'a>,
    /// A member's place, one of its buckets, and the [`Ends`] before it there.
    queue: Queue<'a, 6>,
    crowds: Crowds<'a>,
    batch: Vec<Undecided>,
    batch_links: usize,
    /// The ends of the batch's buckets, if they have kept members.
    ends: HashMap<u64, Ends>,
    /// The matches for the report.
    pub pairs: Pairs,
}

impl<'a> Decider<'a> {
    pub fn new(
        op: &'a SimilarOp,
        workspace: &'a Workspace,
        shelf: &'a Shelf<'a>,
        pairs: Pairs,
    ) -> Self {
        Self {
            op,
            workspace,
            shelf,
            queue: Queue::new(&workspace.spill, workspace.layout().share_bytes / 4),
            crowds: Crowds::new(&workspace.spill),
            batch: Vec::new(),
            batch_links: 0,
            ends: HashMap::new(),
            pairs,
        }
    }

    /// Learns that the document at `place` is in `bucket`, whose `next` member is at that place. Places must not fall.
    pub fn add_link(
        &mut self,
        place: u64,
        (bucket, next): (u64, u64),
        sender: &mut Sender,
    ) -> Result<()> {
        if self.batch.last().is_none_or(|last| last.place != place) {
            if self.batch.len() >= BATCH_DOCUMENTS || self.batch_links >= BATCH_LINKS {
                self.decide_batch(sender)?;
            }
            self.batch.push(Undecided { place, links: Vec::new() });
        }
        self.batch_links += 1;
        self.batch.last_mut().expect("it has the document").links.push((bucket, next));
        Ok(())
    }

    /// Decides on all documents that it has been given.
    pub fn decide_batch(&mut self, sender: &mut Sender) -> Result<()> {
        let Some(last_place) = self.batch.last().map(|last| last.place) else { return Ok(()) };
        while let Some([_, bucket, first, first_crowd, latest, latest_crowd]) =
            self.queue.pop_if(|item| item[0] <= last_place)?
        {
            let first = Kept { place: first, crowd: first_crowd };
            self.ends.insert(
                bucket,
                Ends { first, latest: Kept { place: latest, crowd: latest_crowd } },
            );
        }
        let findings = self.search_earlier_batches()?;
        self.decide_in_order(findings, sender)?;

        for (bucket, next) in self.batch.drain(..).flat_map(|document| document.links) {
            if let Some(Ends { first, latest }) =
                self.ends.get(&bucket).filter(|_| (last_place + 1..NOWHERE).contains(&next))
            {
                self.queue.push([
                    next,
                    bucket,
                    first.place,
                    first.crowd,
                    latest.place,
                    latest.crowd,
                ])?;
            }
        }
        self.ends.clear();
        self.batch_links = 0;
        Ok(())
    }

    /// A finding for each document of the batch. It does not depend on how the threads share the documents.
    fn search_earlier_batches(&mut self) -> Result<Vec<Finding>> {
        let (threads, cancellation) =
            (self.workspace.layout().threads, &self.workspace.cancellation);
        let shares =
            Vec::from_iter(self.batch.chunks(self.batch.len().div_ceil(2 * threads).max(16)));
        let parts = in_parallel(threads.min(shares.len()), cancellation, |thread| {
            let (mut matcher, mut findings) =
                (Matcher::new(self.op, self.workspace, self.shelf), Vec::new());
            while let Some(index) = thread.next_item(shares.len())? {
                findings.push((index, self.search(shares[index], &mut matcher, thread)?));
            }
            Ok((findings, matcher.comparer.pairs))
        })?;
        let mut by_share = BTreeMap::new();
        for (findings, pairs) in parts {
            by_share.extend(findings);
            self.pairs.absorb(pairs);
        }
        Ok(by_share.into_values().flatten().collect())
    }

    fn search(
        &self,
        documents: &[Undecided],
        matcher: &mut Matcher,
        thread: &mut JobThread,
    ) -> Result<Vec<Finding>> {
        let threshold = self.op.similar.threshold();
        let all_neighbours = Vec::from_iter(documents.iter().map(|it| self.neighbours(it)));
        let (mut findings, mut searches) = (Vec::new(), Vec::new());
        for (document, neighbours) in documents.iter().zip(&all_neighbours) {
            let mut sketch = None;
            if neighbours.may_hide_members {
                let slot = thread.slot();
                let own = *sketch.insert(matcher.sketch(document.place, &slot)?);
                slot.end()?;
                searches.push(Search::new(neighbours.crowds.clone(), own, threshold));
            }
            findings.push(Finding { sketch, found: None });
        }

        // Most keepers are in those crowds, and their sketches spare reading them.
        let keepers =
            all_neighbours.iter().filter(|it| it.may_hide_members).flat_map(|it| &it.keepers);
        let (keepers, mut sketches) = (rising(keepers.copied()), HashMap::new());
        self.crowds.search(&mut searches, |members| {
            let (newest, oldest) = (members[0].1, members[members.len() - 1].1);
            let within = keepers[keepers.partition_point(|&place| place < oldest)..].iter();
            for place in within.take_while(|&&place| place <= newest) {
                let found = members.binary_search_by(|(_, other)| place.cmp(other));
                sketches.extend(found.ok().map(|at| (*place, members[at].0)));
            }
        })?;

        let mut searches = searches.iter();
        for ((document, mut neighbours), finding) in
            documents.iter().zip(all_neighbours).zip(&mut findings)
        {
            let search = finding.sketch.and_then(|own| {
                neighbours.keepers.retain(|place| {
                    sketches.get(place).is_none_or(|it| own.may_match(it, threshold))
                });
                searches.next()
            });
            let (candidates, slot) =
                (search.into_iter().flat_map(|it| it.nearest.names()), thread.slot());
            finding.found =
                matcher.find_match(document.place, &neighbours.keepers, candidates, &slot)?;
            slot.end()?;
        }
        Ok(findings)
    }

    /// Keeps or drops each document, given the `findings` from before the batch.
    fn decide_in_order(&mut self, findings: Vec<Finding>, sender: &mut Sender) -> Result<()> {
        let (first_place, threshold) = (self.batch[0].place, self.op.similar.threshold());
        let mut matcher = Matcher::new(self.op, self.workspace, self.shelf);
        // The crowds that the batch has used, each with its new members.
        let mut joined = BTreeMap::<u64, Vec<Member>>::new();
        for (document, Finding { mut sketch, mut found }) in self.batch.iter().zip(findings) {
            let Neighbours { mut keepers, crowds, may_hide_members } = self.neighbours(document);
            let has_successors = document.links.iter().any(|&(_, next)| next != NOWHERE);
            crowds.iter().for_each(|&crowd| _ = joined.entry(crowd).or_default());
            keepers.retain(|&place| place >= first_place);

            // A document that is the first in each of its buckets is found without a sketch.
            if found.is_none() && !crowds.is_empty() {
                if sketch.is_none() && (may_hide_members || has_successors) {
                    sketch = Some(matcher.sketch(document.place, sender.slot)?);
                }
                let mut search = sketch.map(|own| Search::new(Vec::new(), own, threshold));
                if let (Some(own), Some(search)) = (sketch, &mut search) {
                    for members in crowds.iter().map(|crowd| &joined[crowd]) {
                        search.nearest.search(members);
                        keepers.retain(|place| {
                            match members.binary_search_by_key(place, |it| it.1) {
                                Ok(at) => own.may_match(&members[at].0, threshold),
                                Err(_) => true,
                            }
                        });
                    }
                }
                let candidates = search.iter().flat_map(|it| it.nearest.names());
                found = matcher.find_match(document.place, &keepers, candidates, sender.slot)?;
            }
            if let Some(Match { address, keeper, similarity }) = &found {
                sender.send(
                    Step::Assign,
                    address,
                    Message::Match { keeper, similarity: *similarity },
                )?;
                continue;
            }

            let own = Kept {
                place: document.place,
                crowd: crowds.first().copied().unwrap_or(document.place),
            };
            if let Some(sketch) = sketch.filter(|_| has_successors) {
                joined.entry(own.crowd).or_default().push((sketch, own.place));
            }
            for &(bucket, _) in &document.links {
                self.ends.entry(bucket).or_insert(Ends { first: own, latest: own }).latest = own;
            }
        }
        self.pairs.absorb(matcher.comparer.pairs);
        joined.into_iter().try_for_each(|(crowd, members)| self.crowds.update(crowd, members))
    }

    fn neighbours(&self, document: &Undecided) -> Neighbours {
        let ends =
            Vec::from_iter(document.links.iter().filter_map(|(bucket, _)| self.ends.get(bucket)));
        let kept = || ends.iter().flat_map(|ends| [ends.first, ends.latest]);
        Neighbours {
            keepers: rising(kept().map(|it| it.place)),
            crowds: rising(kept().map(|it| it.crowd)),
            may_hide_members: ends.iter().any(|ends| ends.first != ends.latest),
        }
    }
}

/// The distinct `numbers`, least first.
fn rising(numbers: impl Iterator<Item = u64>) -> Vec<u64> {
    let mut numbers = Vec::from_iter(numbers);
    numbers.sort_unstable();
    numbers.dedup();
    numbers
}
