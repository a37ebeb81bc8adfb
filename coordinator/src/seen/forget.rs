//! `seen forget`: reads the keys of some inputs as a job would, and erases them from a store.

use std::path::Path;
use std::sync::Arc;

use dupmill_common::entries::Entry;
use dupmill_common::error::{Error, Result};
use dupmill_common::memory::{Demand, Overdraft};
use dupmill_common::observer::Observer;
use dupmill_common::threads::on_this_thread;
use dupmill_dataflow::Exit;
use dupmill_formats::input::{Dataset, InputSet};
use dupmill_keys::Spelling;
use dupmill_operators::context::Context;
use dupmill_operators::scan::{Scan, is_stand_in};
use dupmill_operators::strategy::Strategy;
use dupmill_seen::{
    KeyRules, KeySet, MergeRoom, PROBE_BYTES, Settings, explain_damage, stored_rules,
};

use super::store::settings_of;
use crate::options::{Kind, Options};
use crate::request::Request;

/// Erases the keys of the inputs of `options` from the store in `folder`. Returns how many of them the store held.
pub fn forget(folder: &Path, options: Options, observer: Arc<dyn Observer>) -> Result<u64> {
    let no_store = || Error::data(folder.display(), "there is no seen store here that holds keys");
    let rules = stored_rules(folder)?.ok_or_else(no_store)?;
    let mut options = Options { kind: Kind::Uniq, digest: rules.settings.digest, ..options };
    options.write.seen = Some(folder.into());
    if options.read.key.fold == Default::default() {
        options.read.key.fold = rules.settings.fold;
    }
    let (mut request, mut files) = Request::new(&options, Arc::clone(&observer))?;
    let as_lists = (!request.job.rules.key.has_fields())
        .then(|| lines_as_lists(&options, &files, &rules))
        .flatten();
    if let Some(options) = &as_lists {
        (request, files) = Request::new(options, observer)?;
    }
    erase(folder, request, files, rules.settings).map_err(|error| explain_damage(error, folder))
}

/// A line such as `17` or `"a"` could mean several keys of JSON, and a plain list stands for all of them.
/// So if the store has the fields of JSON, these options read the lines of `files` as such lists, beside an empty input.
fn lines_as_lists(options: &Options, files: &InputSet, rules: &KeyRules) -> Option<Options> {
    if rules.settings.spelling != Spelling::Json || rules.key_fields.may_be_json_records() {
        return None;
    }
    let intersect = files.counted().iter().map(|input| input.name.clone()).collect();
    let mut options = Options { intersect, plain_lists: true, ..options.clone() };
    let read = &mut options.read;
    (read.inputs, read.files_from, read.globs) = (vec!["/dev/null".into()], None, Vec::new());
    (read.key.jsonl, read.key.lines) = (true, false);
    read.key.key = Some(vec!["field"; rules.key_fields.count()].join(","));
    Some(options)
}

fn erase(folder: &Path, mut request: Request, files: InputSet, stored: Settings) -> Result<u64> {
    let Settings { similar, scope_fields, .. } = stored;
    let wanted = Settings { similar, scope_fields, ..settings_of(&request) };
    let (keys, settings) = KeySet::open(folder, wanted, request.storage.audience())?;
    request.job.rules.fit_to_set(settings.spelling, Some(keys.columns()));
    let demand = Demand {
        fixed_bytes: keys.memory_bytes()
            + keys.runs() * PROBE_BYTES
            + MergeRoom::thread_bytes(keys.block_bytes()),
        fixed_descriptors: 2 * keys.runs() + 4,
        ..Demand::default()
    };
    let context = &request.context(request.needs_to_read(&files), move |_| demand)?;
    let dataset = &Dataset::new(files, request.job.rules.clone(), u64::MAX, &request.storage)?;
    let splits = 0..dataset.splits.len();
    let scan =
        Scan::new(dataset, context, &request.job, Strategy::PrintKeys, splits, settings.hash);
    let mut memory =
        Overdraft::new(&context.io.budget, context.layout().share_bytes, "the keys to forget");
    keys.erase(&read_hashes(&scan, &mut memory)?, &request.merge_room(1))
}

/// The hashes of the keys that `scan` finds, least first.
fn read_hashes(scan: &Scan, memory: &mut Overdraft) -> Result<Vec<u64>> {
    let Scan { dataset, context: Context { io, workspace }, .. } = *scan;
    let store = scan.plan().stages[0].input.new_store(workspace, scan.partitions, Exit::Drain);
    let scanned = scan.run(None, &|batch| store.append(batch))?;
    scanned.stats.check(dataset, &io.storage)?;
    scanned.stats.warn(&scanned.summaries, dataset, &io.storage, &*io.observer);
    let mut hashes = Vec::new();
    on_this_thread(&workspace.cancellation, |thread| {
        (0..store.partitions()).try_for_each(|partition| {
            let is_key = |_, entry: &Entry<'_>| !is_stand_in(entry.key, dataset.rules.terminator);
            store.drain_wanted(partition, true, thread, is_key, |hash, _| {
                hashes.push(hash);
                Ok(())
            })?;
            memory.cover(hashes.capacity() * size_of::<u64>())
        })
    })?;
    Ok(hashes)
}
