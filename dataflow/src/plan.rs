//! A job as data: the stages between the scan and the printing, and the edges between those stages.

use std::sync::Arc;

use dupmill_common::entries::Order;

use crate::store::{Exit, Store};
use crate::workspace::Workspace;

/// The scan feeds the first stage. A stage starts when all stages before it are done.
#[derive(Clone, Debug)]
pub struct Plan<Op> {
    /// In the order in which they run.
    pub stages: Vec<Stage<Op>>,
}

/// One step of a plan.
#[derive(Clone, Debug)]
pub struct Stage<Op> {
    /// What commands, logs and job directories call the stage.
    pub name: &'static str,
    /// What its tasks do.
    pub op: Op,
    /// How entries reach it.
    pub input: Edge,
    /// Where it sends entries.
    pub outputs: &'static [Target],
}

/// Where an operator can send an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// The entry is to be printed, or is a verdict on a record.
    Print,
    /// The entry's record is a part of the report.
    Report,
    /// The later stage with this number reads the entry.
    Stage(usize),
}

/// How entries reach a stage.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    /// Which task gets an entry.
    pub route: Route,
    /// The order in which a task sees its entries. In the order by hash, entries of one key are combined.
    pub order: Order,
}

/// Which task gets an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// The entry's rank in the order of the edge is a hash, whose top bits choose the partition.
    ByHash,
    /// One task sees all entries, in one partition.
    ToOneTask,
}

impl<Op> Stage<Op> {
    /// The numbers of the stages that it sends entries to.
    pub fn later_stages(&self) -> impl Iterator<Item = usize> + use<Op> {
        self.outputs.iter().filter_map(|&target| match target {
            Target::Stage(number) => Some(number),
            Target::Print | Target::Report => None,
        })
    }

    /// Whether it sends entries to be printed.
    pub fn prints(&self) -> bool {
        self.outputs.contains(&Target::Print)
    }
}

impl Edge {
    /// How many tasks or partitions share the edge's entries, if this many are `wanted`.
    pub fn width(&self, wanted: usize) -> usize {
        if self.route == Route::ToOneTask { 1 } else { wanted }
    }

    /// An empty store for the edge's entries.
    pub fn new_store(
        &self,
        workspace: &Arc<Workspace>,
        partitions: usize,
        exit: Exit,
    ) -> Arc<Store> {
        Store::new(workspace, self.order, self.width(partitions), exit)
    }
}
