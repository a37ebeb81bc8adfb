//! Sorting: a store whose partitions are ranges of an order.

use std::sync::Arc;

use dupmill_common::entries::Order;

use crate::store::{Exit, Policy, Store};
use crate::table::Table;
use crate::workspace::Workspace;

/// Gives back every entry that it was given, in order within each range.
pub type SortingStore = Store<Sorting>;

/// The policy of a [`SortingStore`].
pub struct Sorting(Order);

impl SortingStore {
    /// An empty store.
    pub fn new(workspace: &Arc<Workspace>, order: Order, ranges: usize, exit: Exit) -> Arc<Self> {
        Self::with_policy(workspace, Sorting(order), ranges, exit)
    }
}

impl Policy for Sorting {
    fn order(&self) -> &Order {
        &self.0
    }

    fn load(&self, table: &mut Table, entries: usize) -> Option<()> {
        table.list(&self.0, entries)
    }
}
