//! The bars of the report's chart of inputs. Of many inputs, neighbours share one, so that no tally grows with their number.

use std::ops::Range;

use super::Dataset;

const MAX_BARS: usize = 200;

impl Dataset {
    /// The counted inputs of each bar.
    pub fn bars(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let (inputs, width) = (self.files.counted().len(), self.inputs_per_bar());
        (0..inputs).step_by(width).map(move |first| first..inputs.min(first + width))
    }

    /// The bar of a counted `split`.
    pub fn bar_of(&self, split: usize) -> usize {
        self.splits[split].input / self.inputs_per_bar()
    }

    /// The position at which each bar starts.
    pub fn bar_starts(&self) -> Vec<u64> {
        let first_split = |inputs: Range<usize>| self.splits.get(self.first_split_of(inputs.start));
        self.bars().filter_map(first_split).map(|split| split.base).collect()
    }

    fn inputs_per_bar(&self) -> usize {
        self.files.counted().len().div_ceil(MAX_BARS).max(1)
    }
}

/// Adds `more` to a `tally` that has a number for each bar, and may leave out those at its end.
pub fn add_bars(tally: &mut Vec<u64>, more: &[u64]) {
    tally.resize(tally.len().max(more.len()), 0);
    tally.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
}
