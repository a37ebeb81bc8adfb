//! Near duplicates: the steps between counting and printing. `docs/similar.md` has the method.
//!
//! Counting leaves one *document* for each distinct key. From there on, each step sends [messages](message)
//! to documents or buckets, and a later step reads all that was sent to one of them together. Messages
//! are entries, so they spill and pass between tasks as any others do, and no step remembers more than one addressee.
//!
//! | Word | Means |
//! |---|---|
//! | leader, follower | the best document of a bucket, or one of a list; any other member |
//! | keeper | a document that is kept, or is in a list, and for which others may be dropped |
//! | head, further record | the record that stands for a document; any other of the document or its group |

mod assign;
mod bucket;
mod compare;
mod decide;
mod document;
mod group;
mod mail;
mod message;
mod offer;
mod pairs;
mod queue;
mod sign;

use dupmill_common::entries::KeyStats;
use dupmill_common::error::Result;
use dupmill_common::observer::Phase;
use dupmill_dataflow::SortingStore;
use serde::{Deserialize, Serialize};

use crate::print::CollectorInput;

pub use mail::Mail;
pub use pairs::{Pair, Pairs, TENTHS};
pub use sign::Signer;

/// The steps after counting, in order. Job directories store them, so their names must not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    /// Tells the members of each bucket that they share it.
    Bucket,
    /// Works out the shingles of those documents. One that is sure to be kept offers its own to the rest of its buckets.
    Offer,
    /// Compares each of the others with what it was offered.
    Compare,
    /// Takes those that are still undecided, one by one, in the order of `--keep`.
    Decide,
    /// Sends the records of each document to the one that is kept for it.
    Assign,
    /// Adds up each group, and selects.
    Group,
}

impl Step {
    pub const ALL: [Self; 6] =
        [Self::Bucket, Self::Offer, Self::Compare, Self::Decide, Self::Assign, Self::Group];

    /// What commands and files call it.
    pub fn name(self) -> &'static str {
        ["bucket", "offer", "compare", "decide", "assign", "group"][self as usize]
    }

    /// The steps that counting sends messages to.
    pub const AFTER_COUNTING: &[Self] = &[Self::Bucket, Self::Offer, Self::Assign];

    /// The steps that this one sends messages to.
    pub fn addressees(self) -> &'static [Self] {
        match self {
            Self::Bucket => &[Self::Offer],
            Self::Offer => &[Self::Compare],
            Self::Compare => &[Self::Decide, Self::Assign],
            Self::Decide => &[Self::Assign],
            Self::Assign => &[Self::Group],
            Self::Group => &[],
        }
    }

    /// Empties its `inbox`. Only [`Step::Group`] selects, and gives that to one `input` for each
    /// thread. Only [`Step::Decide`] returns any pairs.
    pub fn run<'c>(
        self,
        inbox: &SortingStore,
        mail: &Mail,
        input: impl Fn() -> CollectorInput<'c> + Sync,
    ) -> Result<(KeyStats, Pairs)> {
        mail.context
            .io
            .observer
            .start(Phase::Similar(self.name()), Some(inbox.partitions() as u64));
        tracing::info!("{} begins", self.name());
        let mut pairs = Pairs::default();
        let key_stats = match self {
            Self::Bucket => mail.deliver(inbox, || bucket::Buckets::new(mail)),
            Self::Offer => mail.deliver(inbox, || offer::Offers::new(mail)),
            Self::Compare => mail.deliver(inbox, || compare::Comparer::new(mail, self)),
            Self::Decide => decide::run(inbox, mail, &mut pairs).map(|()| KeyStats::default()),
            Self::Assign => mail.deliver(inbox, || assign::Assigner::new(mail)),
            Self::Group => mail.deliver(inbox, || group::Groups::new(mail, input())),
        }?;
        Ok((key_stats, pairs))
    }
}
