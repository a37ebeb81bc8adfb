//! Consistent hashing over weighted nodes.
//!
//! Placement is a contract, set out in `docs/ring.md`: no change here may move a key.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::OnceLock;

use siphasher::sip::SipHasher13;

const POINTS_PER_WEIGHT: f64 = 1000.0;
/// The lightest node has one point.
const WEIGHTS: RangeInclusive<f64> = 0.001..=10_000.0;
/// Keeps the largest ring within 1.6 GB.
const MAX_TOTAL_WEIGHT: f64 = 100_000.0;

// Two hash keys, so that no key falls on a node's point merely by resembling its name.
const KEY_HASH_KEY: &[u8; 16] = b"dupmill ring key";
const POINT_HASH_KEY: &[u8; 16] = b"dupmill ring pts";

/// Gives each key to one of a set of weighted nodes, so that adding, removing or reweighting a
/// node moves keys only to or from that node.
///
/// A key's node depends on the nodes' names and weights alone: not on the order in which they were
/// added, the machine, or the version of this crate.
///
/// The first lookup after a change lays the ring out, which takes about as long as sorting 1,000
/// numbers for each unit of weight. Later lookups are binary searches.
///
/// ```
/// # use dupmill_sketches as dupmill;
/// use dupmill::HashRing;
///
/// let mut ring = HashRing::from_nodes([("a", 1.5), ("b", 1.0), ("c", 0.5)])?;
/// assert_eq!(ring.node_for("example.com"), Some("c"));
///
/// // Only the keys of the node that leaves find a new one.
/// ring.remove("a");
/// assert_eq!(ring.node_for("example.com"), Some("c"));
/// # Ok::<(), dupmill::RingError>(())
/// ```
#[derive(Clone, Default)]
pub struct HashRing {
    /// Sorted by name, so that indexes do not depend on the order of insertion.
    nodes: Vec<Node>,
    /// The sorted points of `nodes`. Made on demand, so that many changes cost one sort.
    points: OnceLock<Vec<Point>>,
}

#[derive(Clone)]
struct Node {
    name: String,
    weight: f64,
}

/// Ordered by place and then by node, so a tie goes to the smaller name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Point {
    place: u64,
    node: usize,
}

/// Why a [`HashRing`] refused a change. The ring stays as it was.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum RingError {
    /// A node's name is the empty string.
    #[error("a node needs a name")]
    EmptyName,
    /// The ring already has a node of this name.
    #[error("node '{0}' is named twice; name it once, with its whole weight")]
    RepeatedNode(String),
    /// The ring has no node of this name.
    #[error("there is no node '{0}'")]
    UnknownNode(String),
    /// A weight is not a number from 0.001 to 10,000.
    #[error(
        "node '{name}' has weight {weight:?}; a weight is a number from {} to {}",
        WEIGHTS.start(),
        WEIGHTS.end()
    )]
    #[non_exhaustive]
    BadWeight {
        /// The node's name.
        name: String,
        /// The weight that was refused.
        weight: f64,
    },
    /// The weights add up to more than 100,000.
    #[error("the weights add up to more than {MAX_TOTAL_WEIGHT}; divide them all by one factor")]
    TooHeavy,
}

impl HashRing {
    /// Makes a ring without nodes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes a ring from names and weights. Fails where [`add`](Self::add) would.
    pub fn from_nodes(
        nodes: impl IntoIterator<Item = (impl Into<String>, f64)>,
    ) -> Result<Self, RingError> {
        let mut ring = Self::new();
        for (name, weight) in nodes {
            ring.add(name, weight)?;
        }
        Ok(ring)
    }

    /// Adds a node, whose share of the keys is in proportion to its weight.
    ///
    /// Fails if the name is empty or taken, if the weight is not from 0.001 to 10,000, or if all
    /// weights together would pass 100,000.
    pub fn add(&mut self, name: impl Into<String>, weight: f64) -> Result<(), RingError> {
        let name = name.into();
        if name.is_empty() {
            return Err(RingError::EmptyName);
        }
        let Err(index) = self.find(&name) else { return Err(RingError::RepeatedNode(name)) };
        self.check_weight(&name, 0.0, weight)?;
        self.nodes_mut().insert(index, Node { name, weight });
        Ok(())
    }

    /// Changes a node's weight, within the limits of [`add`](Self::add).
    pub fn set_weight(&mut self, name: &str, weight: f64) -> Result<(), RingError> {
        let index = self.find(name).map_err(|_| RingError::UnknownNode(name.to_owned()))?;
        self.check_weight(name, self.nodes[index].weight, weight)?;
        self.nodes_mut()[index].weight = weight;
        Ok(())
    }

    /// Removes a node, and returns whether it was there.
    pub fn remove(&mut self, name: &str) -> bool {
        let Ok(index) = self.find(name) else { return false };
        self.nodes_mut().remove(index);
        true
    }

    /// The name of the node that owns this key; `None` only if the ring has no nodes.
    pub fn node_for(&self, key: impl AsRef<[u8]>) -> Option<&str> {
        let place = SipHasher13::new_with_key(KEY_HASH_KEY).hash(key.as_ref());
        let points = self.points.get_or_init(|| lay_out(&self.nodes));
        let next = points.partition_point(|point| point.place < place);
        let point = points.get(next).or(points.first())?;
        Some(&self.nodes[point.node].name)
    }

    /// Each node's name and weight, in byte order of names.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = (&str, f64)> {
        self.nodes.iter().map(|node| (node.name.as_str(), node.weight))
    }

    fn find(&self, name: &str) -> Result<usize, usize> {
        self.nodes.binary_search_by(|node| node.name.as_str().cmp(name))
    }

    /// The one way to change the nodes, since any change makes the points stale.
    fn nodes_mut(&mut self) -> &mut Vec<Node> {
        self.points.take();
        &mut self.nodes
    }

    fn check_weight(&self, name: &str, old_weight: f64, weight: f64) -> Result<(), RingError> {
        if !WEIGHTS.contains(&weight) {
            return Err(RingError::BadWeight { name: name.to_owned(), weight });
        }
        let total: f64 = self.nodes.iter().map(|node| node.weight).sum();
        if total - old_weight + weight > MAX_TOTAL_WEIGHT {
            return Err(RingError::TooHeavy);
        }
        Ok(())
    }
}

impl fmt::Debug for HashRing {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_map().entries(self.nodes()).finish()
    }
}

impl Node {
    fn point_count(&self) -> usize {
        (self.weight * POINTS_PER_WEIGHT).round() as usize
    }

    /// The name fixes an endless sequence, and the weight only how much of it is used. So a change
    /// of weight leaves the remaining points where they were.
    fn places(&self) -> impl Iterator<Item = u64> {
        let hasher = SipHasher13::new_with_key(POINT_HASH_KEY);
        let mut message = self.name.as_bytes().to_vec();
        (0..self.point_count() as u64).map(move |number| {
            message.truncate(self.name.len());
            message.extend(number.to_le_bytes());
            hasher.hash(&message)
        })
    }
}

fn lay_out(nodes: &[Node]) -> Vec<Point> {
    let mut points = Vec::with_capacity(nodes.iter().map(Node::point_count).sum());
    for (index, node) in nodes.iter().enumerate() {
        points.extend(node.places().map(|place| Point { place, node: index }));
    }
    points.sort_unstable();
    points
}
