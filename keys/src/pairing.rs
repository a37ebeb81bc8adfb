//! Matches the columns of two files by their names.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;

/// The index in `others` of each `wanted` name. Columns that share a name are paired in their order.
pub fn pair_by_name<N: Eq + Hash>(
    wanted: impl IntoIterator<Item = N>,
    others: impl IntoIterator<Item = N>,
) -> Vec<Option<usize>> {
    let mut places: HashMap<_, VecDeque<_>> = HashMap::new();
    for (place, name) in others.into_iter().enumerate() {
        places.entry(name).or_default().push_back(place);
    }
    wanted.into_iter().map(|name| places.get_mut(&name)?.pop_front()).collect()
}
