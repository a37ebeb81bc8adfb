//! Prints records by position: reads the inputs again, on all threads, while others sort the positions.

use std::ops::Range;
use std::sync::Mutex;

use dupmill_common::error::Result;
use dupmill_common::observer::Phase;
use dupmill_common::threads::{join_all, lock, spawn};

use super::positions::{self, Columns, PositionReceiver};
use super::{Outlet, Outlets, Printed, Printing, text};
use crate::order::Sorter;
use crate::strategy::ResultKind;

/// One second read.
pub struct Reread<'a> {
    pub printing: &'a Printing<'a>,
    pub splits: Range<usize>,
    /// What the positions stand for, unless they have a verdict.
    pub result_kind: ResultKind,
    pub columns: Columns,
    pub positions: &'a Mutex<PositionReceiver>,
    pub outlets: Outlets<'a>,
}

/// Shares the records of the splits out among `outlets`: those at the positions in `sorted` are the
/// kept or the dropped ones, as `result_kind` says.
pub fn reread(
    printing: &Printing,
    sorted: &Sorter,
    result_kind: ResultKind,
    outlets: Outlets,
) -> Result<Printed> {
    let Printing { format, context, .. } = *printing;
    let (dataset, splits) = (format.dataset, format.dataset.counted(printing.splits.clone()));
    context.io.observer.start(Phase::Reread, dataset.stored_bytes(splits.clone()));
    let columns = Columns {
        counts: format.with_count || matches!(outlets.kept, Some(Outlet::Records(_))),
        verdicts: outlets.audit.is_some(),
    };
    let print = match dataset.rules.key.is_parquet() {
        #[cfg(feature = "parquet")]
        true => super::rows::print,
        _ => text::print,
    };
    let (printed, _) = std::thread::scope(|scope| {
        let (sender, receiver) = positions::queue(&context.workspace);
        let sorting = spawn(scope, move || sender.send_all(sorted, columns))?;
        let positions = Mutex::new(receiver);
        let printed = print(&Reread {
            printing,
            splits,
            result_kind,
            columns,
            positions: &positions,
            outlets,
        });
        let printed = printed.and_then(|printed| match lock(&positions).peek()? {
            Some(position) => Err(text::changed(dataset, position)),
            None => Ok(printed.into_iter().sum()),
        });
        drop(positions);
        join_all(printed, [sorting])
    })?;
    Ok(printed)
}
