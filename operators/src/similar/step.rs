//! The steps of finding near duplicates, the edges between them, and what each must know of the job.

use dupmill_common::entries::{Explains, Order, Selection};
use dupmill_dataflow::{Edge, Route, Target};
use dupmill_keys::KeySpec;
use dupmill_keys::similarity::Similar;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// The stages of the plan, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    /// Makes a document of each counted key, and puts the document in its buckets.
    Sign,
    /// Tells the members of each bucket that they share it.
    Bucket,
    /// Works out the shingles of those documents. One that is sure to be kept offers its shingles to the rest of its buckets.
    Offer,
    /// Compares each of the other documents with what it was offered.
    Compare,
    /// Takes the documents that are still undecided, one by one, in the order of `--keep`.
    Decide,
    /// Sends the records of each document to the document that is kept in its place.
    Assign,
    /// Adds up each group, and selects.
    Group,
}

impl Step {
    pub const ALL: [Self; 7] = [
        Self::Sign,
        Self::Bucket,
        Self::Offer,
        Self::Compare,
        Self::Decide,
        Self::Assign,
        Self::Group,
    ];

    /// The name of the stage, unless it is the first. Job directories store these names.
    pub fn name(self) -> Option<&'static str> {
        (self as usize)
            .checked_sub(1)
            .map(|at| ["bucket", "offer", "compare", "decide", "assign", "group"][at])
    }

    /// How messages reach the step. The first step reads counted keys instead.
    pub fn input(self) -> Option<Edge> {
        let route = if self == Self::Decide { Route::ToOneTask } else { Route::ByHash };
        (self != Self::Sign).then_some(Edge { route, order: Order::Bytes })
    }

    pub fn outputs(self) -> &'static [Target] {
        use Step::*;
        match self {
            Sign => const { &[Bucket.target(), Offer.target(), Assign.target()] },
            Bucket => const { &[Offer.target()] },
            Offer => const { &[Compare.target()] },
            Compare => const { &[Decide.target(), Assign.target()] },
            Decide => const { &[Assign.target(), Target::Report] },
            Assign => const { &[Group.target()] },
            Group => &[Target::Print],
        }
    }

    pub(super) const fn target(self) -> Target {
        Target::Stage(self as usize)
    }
}

/// One step of one job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SimilarOp {
    pub step: Step,
    /// What the last step is to print.
    pub selection: Selection,
    pub similar: Similar,
    /// Whether records are compared only with the lists, since their groups would change nothing.
    pub compares_only_lists: bool,
    pub terminator: u8,
    /// Tells the fields of a key apart. It leaves out its defaults when it is stored, so it travels as JSON.
    #[serde(serialize_with = "write_json", deserialize_with = "read_json")]
    pub key: KeySpec,
}

impl SimilarOp {
    pub(super) fn has_audit(&self) -> bool {
        self.selection.explains == Explains::EachRecord
    }

    /// Whether a record must match an `--intersect` list.
    pub(super) fn intersects(&self) -> bool {
        self.selection.filter.intersect
    }

    /// Whether the report shows some of the matches.
    pub(super) fn gathers_pairs(&self) -> bool {
        self.selection.notes_most_repeated
    }
}

fn write_json<S: Serializer>(key: &KeySpec, serializer: S) -> Result<S::Ok, S::Error> {
    serde_json::to_string(key).expect("it is plain data").serialize(serializer)
}

fn read_json<'de, D: Deserializer<'de>>(deserializer: D) -> Result<KeySpec, D::Error> {
    serde_json::from_str(&String::deserialize(deserializer)?).map_err(de::Error::custom)
}
