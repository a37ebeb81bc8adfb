//! A short list that is filled without a branch.
//!
//! Whether a key is new, or is selected, cannot be predicted, and a wrong guess costs more than the
//! work itself. So the hot loops first sort a window of items into lists, and then serve each list.

/// How many items a window has.
pub const WINDOW: usize = 256;

/// Some of the indexes of a window.
pub struct IndexList {
    indexes: [u8; WINDOW],
    count: usize,
}

impl IndexList {
    /// An empty list.
    #[inline(always)]
    pub fn empty() -> Self {
        Self { indexes: [0; WINDOW], count: 0 }
    }

    /// The indexes below `count`.
    #[inline(always)]
    pub fn first(count: usize) -> Self {
        Self { indexes: std::array::from_fn(|index| index as u8), count }
    }

    /// Adds `index` if `condition` holds. The list must not have that index yet.
    #[inline(always)]
    pub fn push_if(&mut self, condition: bool, index: usize) {
        self.indexes[self.count % WINDOW] = index as u8;
        self.count += usize::from(condition);
    }

    /// The number of indexes.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.count
    }

    /// The indexes, in the order in which they were added.
    #[inline(always)]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = usize> {
        self.indexes[..self.count].iter().map(|&index| index.into())
    }
}
