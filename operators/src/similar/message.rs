//! What the steps send each other, and how that is an entry. The encoding is in `docs/internals/formats.md`.
//!
//! A document's address is its *rank*: bytes that sort in the order of `--keep`, with the documents of lists first.
//! No rank is the start of another.

use dupmill_common::entries::{DIGEST_BYTES, Entry, HashKey, HashKind, KeyHasher};
use dupmill_common::error::Error;

/// The first byte of a rank. A digest follows, or a priority and a position, or a key's hash in the seen store.
const LISTED: u8 = 0;
const PRIORITISED: u8 = 1;
const UNPRIORITISED: u8 = 2;
const STORED: u8 = 3;

/// Where a document comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    /// The record of an input at this position.
    Input(u64),
    ExcludeList,
    IntersectList,
    SeenStore,
}

impl Source {
    pub fn of(rank: &[u8]) -> Self {
        match (rank.first(), rank.last_chunk()) {
            (Some(&(PRIORITISED | UNPRIORITISED)), Some(position)) => {
                Self::Input(u64::from_be_bytes(*position))
            }
            (Some(&STORED), _) => Self::SeenStore,
            _ if rank.len() > 1 + DIGEST_BYTES => Self::IntersectList,
            _ => Self::ExcludeList,
        }
    }

    /// Where the document's record starts, if an input has it.
    pub fn position(self) -> Option<u64> {
        if let Self::Input(position) = self { Some(position) } else { None }
    }
}

/// Its key is a constant, so that the order of a list's documents is too.
pub fn fixed_hasher() -> KeyHasher {
    KeyHasher::new(HashKey { kind: HashKind::Fast, seed: [0; 2] })
}

/// A number by which the step that reads buckets has them in order. A seen store sorts its buckets by it too.
pub fn route_of_bucket(bucket: u64) -> u64 {
    fixed_hasher().hash(&bucket.to_le_bytes())
}

/// The error for a message that its step cannot have been sent.
pub fn misdirected() -> Error {
    Error::Mismatch("the messages between similar records".into())
}

/// Sets `rank` to the rank of a counted record.
pub fn rank_record(priority: &[u8], position: u64, rank: &mut Vec<u8>) {
    rank.clear();
    rank.push(if priority.is_empty() { UNPRIORITISED } else { PRIORITISED });
    rank.extend(priority.iter().chain(&position.to_be_bytes()));
}

/// Sets `rank` to the rank of a key in a list, which has no position. A further byte marks an `--intersect` list.
pub fn rank_listed(digest: [u8; DIGEST_BYTES], list: Source, rank: &mut Vec<u8>) {
    rank.clear();
    rank.extend([LISTED].iter().chain(&digest));
    rank.extend((list == Source::IntersectList).then_some(1));
}

/// The rank of the key that has this `hash` in the seen store.
pub fn rank_stored(hash: u64) -> [u8; 9] {
    let mut rank = [STORED; 9];
    rank[1..].copy_from_slice(&hash.to_be_bytes());
    rank
}

/// A set of shingles travels in pieces, so that no entry is longer than a record.
#[derive(Clone, Copy, Debug)]
pub struct Piece<'a> {
    /// The size of the whole set, and how many of its members come before these.
    pub set_size: u64,
    pub start: u64,
    /// Rising, and little-endian.
    pub hashes: &'a [[u8; 8]],
    /// The first piece has the start of the text, if the report is to show it.
    pub excerpt: &'a [u8],
}

impl Piece<'_> {
    pub fn is_last(&self) -> bool {
        self.start + self.hashes.len() as u64 >= self.set_size
    }
}

/// A record, with as much as printing it will need.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub position: u64,
    /// As in an [`Entry`].
    pub carried: &'a [u8],
    /// Empty, unless the output is sorted by it, or a seen store is to hold it.
    pub key: &'a [u8],
}

/// An address gets its messages in this order. Messages of one kind are sorted by the rank or the number that they name.
#[derive(Clone, Copy, Debug)]
pub enum Message<'a> {
    /// To a bucket: this document is in it.
    Member(&'a [u8]),
    /// The document matches an `--intersect` list.
    Listed,
    /// The seen store has the keys with these hashes in one of the document's buckets.
    Stored(&'a [[u8; 8]]),
    /// This bucket holds another document too. Is this one the best there, or from a list?
    Shares { bucket: u64, leads: bool },
    /// The document's key, and how many shingles that has, with repeats.
    Text { key: &'a [u8], shingles: u64 },
    /// This other document is in a bucket that it leads.
    Follower(&'a [u8]),
    /// The buckets that it shares.
    Buckets(&'a [[u8; 8]]),
    /// Its own shingles.
    Own(Piece<'a>),
    /// The shingles of a better document, which is kept.
    Offer { keeper: &'a [u8], piece: Piece<'a> },
    /// It is dropped in favour of that one.
    Match { keeper: &'a [u8], similarity: f64 },
    /// A similar document with this many records has joined it.
    Joined(u64),
    /// The record that stands for it, and how many records have its key.
    Head { record: Record<'a>, count: u64 },
    /// One more record of the document or of its group. An exact copy has no similarity.
    Further { record: Record<'a>, similarity: Option<f64> },
    /// To no document: a part of the report, as JSON.
    Pairs(&'a [u8]),
}

impl<'a> Message<'a> {
    /// Its entry, whose key it builds in `key`. The `route` chooses the partition.
    pub fn encode<'e>(self, route: u64, address: &[u8], key: &'e mut Vec<u8>) -> Entry<'e>
    where
        'a: 'e,
    {
        let numbers = |position, count| Entry { count, ..Entry::new(&[], position) };
        let of_piece = |it: Piece<'a>| Entry {
            record: it.hashes.as_flattened(),
            priority: it.excerpt,
            ..numbers(it.start, it.set_size)
        };
        let of_record = |it: Record<'a>, count| Entry {
            record: it.carried,
            priority: it.key,
            ..numbers(it.position, count)
        };
        let (kind, rank, entry): (u8, &[u8], _) = match self {
            Self::Member(rank) => (0, rank, numbers(0, 1)),
            Self::Listed => (0, &[], numbers(0, 1)),
            Self::Stored(all) => (0, &[], Entry { record: all.as_flattened(), ..numbers(0, 1) }),
            Self::Shares { bucket, leads } => (1, &[], numbers(bucket, 1 + u64::from(leads))),
            Self::Text { key, shingles } => (2, &[], Entry { record: key, ..numbers(shingles, 1) }),
            Self::Follower(rank) => (3, rank, numbers(0, 1)),
            Self::Buckets(all) => (4, &[], Entry { record: all.as_flattened(), ..numbers(0, 1) }),
            Self::Own(piece) => (5, &[], of_piece(piece)),
            Self::Offer { keeper, piece } => (6, keeper, of_piece(piece)),
            Self::Match { keeper, similarity } => (7, keeper, numbers(similarity.to_bits(), 1)),
            Self::Joined(records) => (8, &[], numbers(0, records)),
            Self::Head { record, count } => (9, &[], of_record(record, count)),
            Self::Further { record, similarity } => {
                (10, &[], of_record(record, similarity.map_or(1, f64::to_bits)))
            }
            Self::Pairs(json) => (11, &[], Entry { record: json, ..numbers(0, 1) }),
        };
        key.clear();
        let length = (address.len() as u16).to_le_bytes();
        for part in [&route.to_be_bytes(), address, &[kind], rank, &length] {
            key.extend_from_slice(part);
        }
        Entry { key, ..entry }
    }

    /// The address and the message that `entry` is, if it is one.
    pub fn decode(entry: &Entry<'a>) -> Option<(&'a [u8], Self)> {
        let Entry { key, position, count, priority, record, .. } = *entry;
        let (key, length) = key.get(size_of::<u64>()..)?.split_last_chunk()?;
        let (address, rest) = key.split_at_checked(u16::from_le_bytes(*length).into())?;
        let (kind, rank) = rest.split_first()?;
        let hashes = record.as_chunks().0;
        let piece = Piece { set_size: count, start: position, hashes, excerpt: priority };
        let own = Record { position, carried: record, key: priority };
        let message = match kind {
            0 if !rank.is_empty() => Self::Member(rank),
            0 if hashes.is_empty() => Self::Listed,
            0 => Self::Stored(hashes),
            1 => Self::Shares { bucket: position, leads: count == 2 },
            2 => Self::Text { key: record, shingles: position },
            3 => Self::Follower(rank),
            4 => Self::Buckets(hashes),
            5 => Self::Own(piece),
            6 => Self::Offer { keeper: rank, piece },
            7 => Self::Match { keeper: rank, similarity: f64::from_bits(position) },
            8 => Self::Joined(count),
            9 => Self::Head { record: own, count },
            10 => Self::Further {
                record: own,
                similarity: (count != 1).then(|| f64::from_bits(count)),
            },
            11 => Self::Pairs(record),
            _ => return None,
        };
        Some((address, message))
    }
}
