//! Runs one thread's share of a pass, and gives a consumer its entries.

use dupmill_common::error::{Error, Result};
use dupmill_common::threads::JobThread;
use dupmill_formats::format::Format;
use dupmill_formats::input::ScanStats;

use super::Scan;
use super::emitter::Emitter;
use super::pass::Pass;
use super::store_list::StoreList;

pub use super::emitter::{Consumer, EntryWindow};

/// Gives `consumer` the entries of this thread's share of what `pass` reads.
pub fn make_entries(
    scan: &Scan,
    pass: &Pass,
    thread: &JobThread,
    consumer: &mut impl Consumer,
) -> Result<ScanStats> {
    let Scan { dataset, context, .. } = *scan;
    let (mut emitter, workspace) = (Emitter::new(scan, &pass.faults, consumer), &context.workspace);
    while let Some(split) = pass.next_list() {
        let Some(store) = StoreList::open(dataset, split)? else { continue };
        let _room = context.io.budget.reserve(store.memory_bytes(), StoreList::NEED)?;
        store.read(workspace.spill.temp_dir(), &workspace.cancellation, &mut emitter)?;
        emitter.end_block(split).map(drop)?;
    }
    for (index, reader) in pass.readers.iter().enumerate() {
        emitter.reader = index;
        match reader.read_keys(&mut emitter, thread) {
            Ok(flow) if flow.is_continue() => {}
            // A piece of CSV needs the piece before it, whose thread has stopped at a bad record.
            Err(Error::Cancelled(_)) if pass.faults.any_before((usize::MAX, 0)) => break,
            stopped => return stopped.map(|_| emitter.stats),
        }
    }
    Ok(emitter.stats)
}
