//! The operators that a stage can run, and the plan of each job. A new operator is named here, and nowhere in a mode.

use std::sync::Arc;

use dupmill_common::entries::{HashKey, KeyHasher, KeyStats, Order, Selection};
use dupmill_common::error::Result;
use dupmill_common::observer::Observer;
use dupmill_dataflow::{Edge, Exchange, Route, Target, Workspace, run_task};
use serde::{Deserialize, Serialize};

use crate::select::Select;
use crate::similar::{Pairs, SimilarOp, Step, StepOperator};
use crate::spec::{JobSpec, Matching};

pub type Plan = dupmill_dataflow::Plan<Op>;
pub type Stage = dupmill_dataflow::Stage<Op>;
/// What operators gather for the HTML report.
pub type ReportNotes = Pairs;

/// The name of every plan's first stage, which counts equal keys.
pub const FIRST_STAGE: &str = "reduce";

/// What the tasks of a stage do. A worker is sent this, and knows nothing else of the job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Op {
    Select(Selection),
    Similar(Box<SimilarOp>),
}

/// The plan that prints the `selection` of `job`, whose keys have this `hash`.
pub fn plan_of(job: &JobSpec, selection: Selection, hash: HashKey) -> Plan {
    let ops = match job.matching {
        Matching::Exact | Matching::Digest => vec![Op::Select(selection)],
        Matching::Similar(similar) => {
            let (key, terminator) = (&job.rules.key, job.rules.terminator);
            let op = |step| SimilarOp { step, selection, similar, terminator, key: key.clone() };
            Step::ALL.map(|step| Op::Similar(op(step).into())).into()
        }
    };
    Plan { stages: ops.into_iter().map(|op| op.into_stage(hash)).collect() }
}

/// The names that the stages of any plan can have.
pub fn stage_names() -> impl Iterator<Item = &'static str> {
    [FIRST_STAGE].into_iter().chain(Step::ALL.into_iter().filter_map(Step::name))
}

impl Op {
    /// The stage that runs this operator.
    pub fn into_stage(self, hash: HashKey) -> Stage {
        let counted = |selection: Selection| Edge {
            route: Route::ByHash,
            order: Order::Hash(KeyHasher::new(hash), selection.duplicate_positions()),
        };
        let (name, input, outputs) = match &self {
            Self::Select(selection) => (None, counted(*selection), &[Target::Print][..]),
            Self::Similar(op) => (
                op.step.name(),
                op.step.input().unwrap_or(counted(op.selection)),
                op.step.outputs(),
            ),
        };
        Stage { name: name.unwrap_or(FIRST_STAGE), op: self, input, outputs }
    }

    /// Whether it can be run. Only a peer can send an operator that cannot.
    pub fn is_valid(&self) -> bool {
        !matches!(self, Self::Similar(op) if !op.similar.is_valid())
    }

    /// Runs one task, which gets its entries from `exchange`.
    pub fn run(
        &self,
        exchange: &mut impl Exchange,
        workspace: &Arc<Workspace>,
        observer: &dyn Observer,
    ) -> Result<KeyStats> {
        match self {
            Self::Select(selection) => {
                run_task(exchange, workspace, observer, &|| Select(*selection))
            }
            Self::Similar(op) => {
                run_task(exchange, workspace, observer, &|| StepOperator::new(op, workspace))
            }
        }
    }
}
