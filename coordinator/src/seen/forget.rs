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
use dupmill_keys::{KeySpec, Spelling, excerpt};
use dupmill_operators::context::Context;
use dupmill_operators::scan::{Scan, is_stand_in};
use dupmill_operators::strategy::Strategy;
use dupmill_seen::{
    KeyRules, KeySet, MergeRoom, PROBE_BYTES, Settings, explain_damage, stored_rules,
};

use super::store::settings_of;
use crate::options::{Kind, Options};
use crate::request::Request;

/// What `seen forget` has done.
#[derive(Clone, Copy, Debug)]
pub struct Forgotten {
    /// How many records it read.
    pub records: u64,
    /// How many keys it took out of the store.
    pub keys: u64,
}

/// Erases the keys of the inputs of `options` from the store in `folder`.
pub fn forget(folder: &Path, options: Options, observer: Arc<dyn Observer>) -> Result<Forgotten> {
    let no_store = || {
        Error::data(
            folder.display(),
            "there is no seen store here that holds keys; name the folder that was given to --seen",
        )
    };
    let rules = stored_rules(folder)?.ok_or_else(no_store)?;
    let mut options = Options { kind: Kind::Uniq, digest: rules.settings.digest, ..options };
    options.write.seen = Some(folder.into());
    if options.read.key.fold == Default::default() {
        options.read.key.fold = rules.settings.fold;
    }
    let (mut request, mut files) = Request::new(&options, Arc::clone(&observer))?;
    check_width(&request.job.rules.key, &rules).map_err(|it| Error::data(folder.display(), it))?;
    let as_lists = as_lists(&options, &request.job.rules.key, &files, &rules);
    if let Some(options) = &as_lists {
        (request, files) = Request::new(options, observer)?;
    }
    erase(folder, request, files, rules.settings).map_err(|error| explain_damage(error, folder))
}

/// Refuses a `key` that could match no key of the store, since nothing would be erased.
fn check_width(key: &KeySpec, store: &KeyRules) -> Result<(), String> {
    let fields = &store.key_fields;
    let Some(list) = fields.list().filter(|_| !store.has_whole_records && fields.are_names())
    else {
        return Ok(());
    };
    let differs = key.width().is_some_and(|width| width != fields.count());
    if key.has_fields() && (key.is_whole_record() || differs) {
        return Err(format!(
            "the store's key is {}; name the same number of fields with -k, in that order",
            excerpt(list.as_bytes())
        ));
    }
    Ok(())
}

/// Options that read `files` as lists, if a record could otherwise miss its key in the store.
///
/// In a list, `17` stands for both the number and the string, and a plain line has the escapes that `seen list` prints.
/// The job's own input is empty. It only gives the lists their format.
fn as_lists(
    options: &Options,
    key: &KeySpec,
    files: &InputSet,
    store: &KeyRules,
) -> Option<Options> {
    let intersect = files.counted().iter().map(|input| input.name.clone()).collect();
    let mut options = Options { intersect, plain_lists: !key.has_fields(), ..options.clone() };
    let read = &mut options.read;
    (read.inputs, read.files_from, read.globs) = (vec!["/dev/null".into()], None, Vec::new());
    let typed = &mut read.key;
    match (store.settings.spelling, key.has_fields()) {
        (Spelling::Text, _) | (Spelling::Csv, true) => return None,
        (Spelling::Json, _) if store.key_fields.may_be_json_records() => return None,
        (Spelling::Json, true) => {
            (typed.csv, typed.jsonl) = (key.is_csv(), key.has_types());
            options.list_key.clone_from(&typed.key);
        }
        (Spelling::Json, false) => {
            (typed.jsonl, typed.lines) = (true, false);
            typed.key = Some(vec!["field"; store.key_fields.count()].join(","));
        }
        (Spelling::Csv, false) => {
            (typed.csv, typed.no_header, typed.lines) = (true, true, false);
            typed.key = Some("1-".into());
        }
    }
    Some(options)
}

fn erase(
    folder: &Path,
    mut request: Request,
    files: InputSet,
    stored: Settings,
) -> Result<Forgotten> {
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
    let (hashes, records) = read_hashes(&scan, &mut memory)?;
    Ok(Forgotten { records, keys: keys.erase(&hashes, &request.merge_room(1))? })
}

/// The hashes of the keys that `scan` finds, least first, and the number of records that it reads.
fn read_hashes(scan: &Scan, memory: &mut Overdraft) -> Result<(Vec<u64>, u64)> {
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
    Ok((hashes, scanned.stats.groups.iter().map(|group| group.records).sum()))
}
