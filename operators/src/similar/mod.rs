//! Near duplicates: the stages between counting and printing. `docs/internals/methods.md` has the method.
//!
//! Counting leaves one *document* for each distinct key. From there on, each step sends [messages](message)
//! to documents or buckets, and a later step reads all messages to one address together. Messages
//! are entries, so they spill and pass between tasks as any others do, and no step remembers more than one address.
//!
//! | Word | Means |
//! |---|---|
//! | leader, follower | the best document of a bucket, or one of a list; any other member |
//! | keeper | a document that is kept, or is in a list or the seen store, and for which others may be dropped |
//! | crowd | the kept documents of buckets that overlap |
//! | head, further record | the record that stands for a document; any other record of the document or its group |

mod assign;
mod bucket;
mod compare;
mod comparer;
mod crowds;
mod decide;
mod decider;
mod document;
mod group;
mod matcher;
mod message;
mod offer;
mod operator;
mod pairs;
mod queue;
mod reader;
mod sign;
mod sketch_lists;
mod step;
mod stored;

pub use message::route_of_bucket;
pub use operator::StepOperator;
pub use pairs::{Pair, Pairs, TENTHS};
pub use step::{SimilarOp, Step};
pub use stored::{MAX_STORED_MEMBERS, StoredDocuments};
