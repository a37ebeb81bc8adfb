//! Gathers entries by partition, so that a lock or a socket is touched once for many.

use super::entry::{Entry, MAX_HEAD_BYTES, SHORT_ENTRY_BYTES};
use super::key::KeyInText;
use crate::error::Result;
use crate::memory::prefetch;

/// What a lane should hold if memory allows. With less, the partitions' locks begin to show.
const LANE_BYTES: usize = 2 << 10;
/// The most that a lane holds, and so the largest batch of several entries.
pub const MAX_LANE_BYTES: usize = 16 << 10;

/// Encoded entries of one partition.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    /// The partition that they belong to.
    pub partition: usize,
    /// How many there are.
    pub entries: usize,
    /// Their bytes, to be joined.
    pub pieces: &'a [&'a [u8]],
}

impl Batch<'_> {
    /// The length of all pieces.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.pieces.iter().map(|piece| piece.len()).sum()
    }
}

/// Where batches go: a store, or a connection. It waits or spills if need be.
pub type Sink<'a> = dyn FnMut(Batch<'_>) -> Result<()> + 'a;

#[derive(Clone, Copy, Default)]
struct Fill {
    bytes: u16,
    entries: u16,
}

/// One thread's small buffer, or lane, for each partition.
pub struct Batcher<'a> {
    sink: Box<Sink<'a>>,
    lane_bytes: usize,
    lanes: Vec<u8>,
    fills: Vec<Fill>,
}

impl<'a> Batcher<'a> {
    /// A batcher whose lanes take no more than `memory_bytes` together.
    pub fn new(sink: Box<Sink<'a>>, partitions: usize, memory_bytes: usize) -> Self {
        Self::with_lanes_of((memory_bytes / partitions).min(LANE_BYTES), sink, partitions)
    }

    /// A batcher whose lanes have about `lane_bytes` each.
    pub fn with_lanes_of(lane_bytes: usize, sink: Box<Sink<'a>>, partitions: usize) -> Self {
        // An odd number of cache lines, so that the lanes' starts do not share cache sets.
        let lines = lane_bytes.clamp(128, MAX_LANE_BYTES) / 64;
        let lane_bytes = ((lines - 1) | 1) * 64;
        let fills = vec![Fill::default(); partitions];
        Self { sink, lane_bytes, lanes: vec![0; lane_bytes * partitions], fills }
    }

    /// Adds an entry, passing its lane on first if that is full.
    #[inline(always)]
    pub fn push(&mut self, partition: usize, entry: &Entry<'_>) -> Result<()> {
        if usize::from(self.fills[partition].bytes) + entry.room_bytes() > self.lane_bytes {
            if entry.room_bytes() > self.lane_bytes / 2 {
                return self.pass_alone(partition, *entry);
            }
            self.pass(partition)?;
        }
        let fill = &mut self.fills[partition];
        let at = partition * self.lane_bytes + usize::from(fill.bytes);
        fill.bytes += entry.encode(&mut self.lanes[at..]) as u16;
        fill.entries += 1;
        // The lanes are larger than the cache, and this one's next entry is a long way off.
        prefetch(self.lanes.as_ptr().wrapping_add(at + entry.room_bytes()));
        Ok(())
    }

    /// The same for the entry of one record.
    #[inline(always)]
    pub fn push_key(&mut self, partition: usize, key: KeyInText, position: u64) -> Result<()> {
        let fill = &mut self.fills[partition];
        let at = partition * self.lane_bytes + usize::from(fill.bytes);
        let has_room = usize::from(fill.bytes) + SHORT_ENTRY_BYTES <= self.lane_bytes;
        let Some(loaded) = key.with_tail().filter(|_| has_room) else {
            return self.push(partition, &Entry::new(key.bytes(), position));
        };
        let room = self.lanes[at..at + SHORT_ENTRY_BYTES].as_mut_array().expect("it is so long");
        fill.bytes += Entry::encode_short(loaded, key.length(), position, room) as u16;
        fill.entries += 1;
        prefetch(self.lanes.as_ptr().wrapping_add(at + 64));
        Ok(())
    }

    /// Passes on all that the lanes hold.
    pub fn flush(&mut self) -> Result<()> {
        (0..self.fills.len()).try_for_each(|partition| self.pass(partition))
    }

    #[inline(never)]
    fn pass(&mut self, partition: usize) -> Result<()> {
        let fill = std::mem::take(&mut self.fills[partition]);
        if fill.entries == 0 {
            return Ok(());
        }
        let lane = &self.lanes[partition * self.lane_bytes..][..fill.bytes.into()];
        (self.sink)(Batch { partition, entries: fill.entries.into(), pieces: &[lane] })
    }

    #[inline(never)]
    fn pass_alone(&mut self, partition: usize, entry: Entry<'_>) -> Result<()> {
        let mut head = [0; MAX_HEAD_BYTES];
        (self.sink)(Batch { partition, entries: 1, pieces: &entry.pieces(&mut head) })
    }
}
