//! Makes an operator of each step.

use std::sync::Arc;

use dupmill_common::error::Result;
use dupmill_common::threads::WriteSlot;
use dupmill_dataflow::{Operator, Output, PartitionSummary, Store, Workspace};

use super::assign::Assigner;
use super::bucket::Buckets;
use super::compare::Comparer;
use super::decide::Decide;
use super::group::Groups;
use super::offer::Offers;
use super::reader::{PartitionStep, Sender};
use super::sign::Signer;
use super::step::{SimilarOp, Step};

/// One thread's part in a step.
pub struct StepOperator<'a> {
    step: Box<dyn PartitionStep + 'a>,
    workspace: &'a Workspace,
}

impl SimilarOp {
    pub fn operator<'a>(&'a self, workspace: &'a Arc<Workspace>) -> StepOperator<'a> {
        // The stores of several steps fill at once, and the largest is the best to spill.
        workspace.budget.prefer_largest_holder();
        let step: Box<dyn PartitionStep> = match self.step {
            Step::Sign => Box::new(Signer::new(self)),
            Step::Bucket => Box::new(Buckets::default()),
            Step::Offer => Box::new(Offers::new(self, workspace)),
            Step::Compare => Box::new(Comparer::new(self, workspace)),
            Step::Decide => Box::new(Decide { op: self, workspace }),
            Step::Assign => Box::new(Assigner::new(self)),
            Step::Group => Box::new(Groups::new(self)),
        };
        StepOperator { step, workspace }
    }
}

impl Operator for StepOperator<'_> {
    fn run(
        &mut self,
        store: &Store,
        partition: usize,
        slot: &WriteSlot,
        output: &mut impl Output,
    ) -> Result<PartitionSummary> {
        self.step.run(
            store,
            partition,
            &mut Sender::new(output, slot, &self.workspace.cancellation),
        )
    }
}
