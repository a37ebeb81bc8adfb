//! Joins the entries of a stretch that one thread meets again and again, so that its text is stored once for many places.
//!
//! Without this, a text such as `a b a b …` would be stored 25 times over.

use dupmill_common::entries::{Entry, OCCURRENCE, same_key};
use dupmill_common::error::Result;

use super::entry::{Emit, MAX_PLACE_BYTES, MAX_PLACES_BYTES, Placed};

/// More slots than this would leave the cache.
const MAX_SLOTS: usize = 8192;
/// About what a held stretch takes beside its text.
const HELD_BYTES: usize = HELD_PLACES_BYTES + 128;
/// A place can grow to three times its length if its stretch is split again.
const HELD_PLACES_BYTES: usize = MAX_PLACES_BYTES / 4;

/// A stretch is held from the second time that it comes to its slot, until another has come twice.
pub struct StretchCombiner {
    slots: Vec<Slot>,
    held_bytes: usize,
    max_held_bytes: usize,
}

#[derive(Default)]
struct Slot {
    /// The tags of the held stretch, and of the latest other one.
    held_tag: u32,
    other_tag: u32,
    held: Option<Box<Held>>,
}

struct Held {
    key: Box<[u8]>,
    text: Box<[u8]>,
    position: u64,
    count: u64,
    places: Vec<u8>,
}

impl StretchCombiner {
    /// An empty table within `memory_bytes`.
    pub fn new(memory_bytes: usize) -> Self {
        let slots = 1 << (memory_bytes / HELD_BYTES).clamp(1, MAX_SLOTS).ilog2();
        Self {
            slots: (0..slots).map(|_| Slot::default()).collect(),
            held_bytes: 0,
            max_held_bytes: memory_bytes - slots * size_of::<Slot>(),
        }
    }

    /// Takes an `entry` of the scan, whose key has `hash`, or returns false if the caller must pass it on.
    /// It may give `emit` entries that it has held.
    #[inline]
    pub fn absorb(&mut self, hash: u64, entry: &Entry<'_>, emit: &mut Emit) -> Result<bool> {
        // Different stretches can have one anchor, and then mostly differ in length.
        let hash = hash.wrapping_add(entry.record.len() as u64);
        let (index, tag) = (hash as usize & (self.slots.len() - 1), (hash >> 32) as u32);
        let slot = &mut self.slots[index];
        if entry.count == 0 || entry.record.is_empty() {
            return Ok(false);
        }
        if slot.held_tag == tag
            && let Some(held) = slot.held.as_mut()
            && same_key(&held.key, entry.key)
            && same_key(&held.text, entry.record)
        {
            return held.add(entry, emit).map(|()| true);
        }
        if std::mem::replace(&mut slot.other_tag, tag) != tag {
            return Ok(false);
        }
        self.hold(index, tag, entry, emit)
    }

    /// Gives `emit` all that it holds.
    pub fn flush(&mut self, emit: &mut Emit) -> Result<()> {
        (0..self.slots.len()).try_for_each(|index| self.release(index, emit))
    }

    #[inline(never)]
    fn hold(&mut self, index: usize, tag: u32, entry: &Entry<'_>, emit: &mut Emit) -> Result<bool> {
        let bytes = HELD_BYTES + entry.key.len() + entry.record.len();
        if bytes > self.max_held_bytes / 4 {
            return Ok(false);
        }
        self.release(index, emit)?;
        if self.held_bytes + bytes > self.max_held_bytes {
            self.flush(emit)?;
        }
        let (text, places) = (entry.record.into(), Vec::with_capacity(HELD_PLACES_BYTES));
        let mut held =
            Box::new(Held { key: entry.key.into(), text, position: 0, count: 0, places });
        held.add(entry, emit)?;
        self.slots[index] = Slot { held_tag: tag, other_tag: 0, held: Some(held) };
        self.held_bytes += bytes;
        Ok(true)
    }

    fn release(&mut self, index: usize, emit: &mut Emit) -> Result<()> {
        let Some(mut held) = self.slots[index].held.take() else { return Ok(()) };
        self.held_bytes -= HELD_BYTES + held.key.len() + held.text.len();
        held.pass_on(emit)
    }
}

impl Held {
    #[inline]
    fn add(&mut self, entry: &Entry<'_>, emit: &mut Emit) -> Result<()> {
        if self.places.len() + MAX_PLACE_BYTES > HELD_PLACES_BYTES {
            self.pass_on(emit)?;
        }
        if self.places.is_empty() {
            self.position = entry.position;
        }
        Placed::of(entry).iter().for_each(|place| place.push(self.position, &mut self.places));
        self.count += entry.count;
        Ok(())
    }

    fn pass_on(&mut self, emit: &mut Emit) -> Result<()> {
        emit(&Entry {
            key: &self.key,
            count: std::mem::take(&mut self.count),
            position: self.position,
            flags: OCCURRENCE,
            priority: &self.places,
            record: &self.text,
        })?;
        self.places.clear();
        Ok(())
    }
}
