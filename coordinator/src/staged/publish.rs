//! The last task: checks the books, makes the output visible, records completion, and cleans up.
//!
//! Every step before the record can be done again, so it too may be killed or run twice at once.

use std::sync::Mutex;

use dupmill_common::books::Books;
use dupmill_common::error::{Error, Result};
use dupmill_common::resources::peak_memory_bytes;
use dupmill_common::run::{Extent, Run};
use dupmill_common::selection::Tally;
use dupmill_common::threads::lock;

use super::directory::Completion;
use super::map::{self, Mapped};
use super::plan::{Question, Stage, now};
use super::reduce::Reduced;
use super::task::{Done, Runner, Task};
use super::write::{Part, Written};
use crate::context::{Context, Needs};
use crate::output::{Commit, Destination, Output};
use crate::report::Report;
use crate::storage::{Location, Storage};

/// Runs the task.
pub fn run(task: &mut Task) -> Result<()> {
    let Runner { directory, plan, .. } = task.runner;
    let (question, corpus) = (&plan.question, &plan.corpus);
    let writes = task.done::<Written>(Stage::Write)?;
    let reduces = task.done::<Reduced>(Stage::Reduce)?;
    let mut maps = task.done::<Mapped>(Stage::Map)?;
    let needs = Needs { listed: maps.len() + 2 * writes.len(), ..Needs::default() }
        .writing(question.destinations());
    let context = &*task.context(Needs { encoders: 0, ..needs }, 0)?;

    let scanned: Books = maps.iter().map(|map| map.result.books).sum();
    scanned.balance(reduces.iter().map(|reduce| reduce.result.books).sum(), "the job")?;
    let tally: Tally = reduces.iter().map(|reduce| reduce.result.tally).sum();
    let printed = writes.iter().map(|write| write.result.printed).sum();
    question.spec.check_printed(tally.selected, printed)?;
    let (figures, facts) = map::findings(plan, &mut maps);
    let mut report = Report::new(corpus, &facts, &figures, &tally, printed);
    let costs =
        maps.iter().map(cost).chain(reduces.iter().map(cost)).chain(writes.iter().map(cost));
    for (spilled_bytes, peak_bytes) in costs.chain([(0, peak_memory_bytes(std::process::id()))]) {
        report.spilled_bytes += spilled_bytes;
        report.peak_memory_bytes = report.peak_memory_bytes.max(peak_bytes);
    }
    let warnings = Mutex::new(Vec::new());
    figures.warn(&facts, corpus, &context.storage, &|warning: &str| {
        lock(&warnings).push(warning.to_owned())
    });

    let removed = writes.iter().filter_map(|write| write.result.removed.as_ref()).collect();
    let kept = writes.iter().map(|write| &write.result.kept).collect();
    let outputs = question.removed.iter().zip([removed]).chain([(&question.output, kept)]);
    let commits: Vec<_> = outputs
        .map(|(destination, parts)| prepare(destination, parts, &task.work(), context))
        .collect::<Result<_>>()?;
    directory.complete(plan, || {
        commits.into_iter().try_for_each(|commit| commit())?;
        report.seconds = (now() - plan.planned_at).max(0.0);
        let warnings = std::mem::take(&mut *lock(&warnings));
        let output_bytes = output_bytes(question, &context.storage)?;
        Ok(Completion { id: plan.id.clone(), report, warnings, output_bytes })
    })
}

/// The length of each output file, or of a folder's first part and mark of success, if it is there.
///
/// Unlike their stamps, these stay the same when a twin publishes again.
pub fn output_bytes(question: &Question, storage: &Storage) -> Result<Vec<Option<u64>>> {
    let files = question.destinations().flat_map(|destination| match destination {
        Destination::File { location, .. } => vec![location.clone()],
        Destination::Folder(folder) => vec![folder.part(0), folder.success()],
    });
    files.map(|file| Ok(storage.stamp(&file)?.map(|stamp| stamp.bytes))).collect()
}

fn cost<T>(done: &Done<T>) -> (u64, u64) {
    (done.spilled_bytes, done.peak_memory_bytes)
}

/// Checks an output's parts, joining them if it is one file, and returns the step that makes it visible.
fn prepare<'a>(
    destination: &'a Destination,
    parts: Vec<&'a Part>,
    work: &Location,
    context: &'a Context,
) -> Result<Commit<'a>> {
    let (mut joined, mut parked) = (None, Vec::new());
    for part in parts {
        match (part, &mut joined) {
            (Part::Parked(part), _) => parked.push(part.check().map(|()| part)?),
            (Part::Piece { name, bytes, checksum }, joined) => {
                let output = match joined {
                    Some(output) => output,
                    // The pieces are compressed already, as members of one archive.
                    None => joined.insert(Output::open(destination, None, context)?),
                };
                let file = context.storage.open(&work.join(name))?;
                copy(
                    &Run { file, offset: 0, extent: Extent { bytes: *bytes, block_bytes: 0 } },
                    *checksum,
                    output,
                    context,
                )?;
            }
        }
    }
    match (destination, joined) {
        (Destination::File { .. }, Some(output)) => output.finish(context),
        (Destination::Folder(folder), None) => {
            let storage = &*context.storage;
            folder.check(storage)?;
            Ok(Box::new(move || {
                folder.publish(storage, parked.len(), || {
                    parked.iter().try_for_each(|part| part.commit(storage))
                })
            }))
        }
        _ => Err(Error::data(
            work,
            "its done records do not fit its plan; run the job again with --restart",
        )),
    }
}

fn copy(piece: &Run, expected: u32, output: &mut Output, context: &Context) -> Result<()> {
    let buffer_bytes = piece.extent.bytes.min(context.plan().share_bytes.min(8 << 20) as u64 * 4);
    let (mut buffer, mut checksum) = (vec![0; buffer_bytes as usize], crc32fast::Hasher::new());
    for offset in (0..piece.extent.bytes).step_by(buffer.len().max(1)) {
        let chunk = &mut buffer[..buffer_bytes.min(piece.extent.bytes - offset) as usize];
        piece.read_exact_at(chunk, offset)?;
        checksum.update(chunk);
        output.write_text(chunk)?;
    }
    if checksum.finalize() == expected {
        Ok(())
    } else {
        Err(piece.damaged("it fails its checksum"))
    }
}
