//! Opens, merges and commits a seen store.

use dupmill_common::error::{Error, Result};
use dupmill_common::observer::Observer;
use dupmill_formats::input::InputSet;
use dupmill_keys::KeyVersion;
use dupmill_operators::spec::Matching;
use dupmill_seen::{Commit, KeyFields, KeySet, MergeRoom, Settings};

use super::clock::Clock;
use super::key_fields::key_fields;
use crate::request::Request;

/// Opens the store of `request`, if it has one, and has the request make its keys as the store does.
pub fn open(request: &mut Request, files: &InputSet) -> Result<Option<KeySet>> {
    let (options, key) = (request.options, &request.job.rules.key);
    let Some(folder) = &options.write.seen else { return Ok(None) };
    let (mut keys, settings) =
        KeySet::open(folder, settings_of(request), request.storage.audience())?;
    if key.is_columnar() && key.is_whole_record() && key.version != KeyVersion::V1 {
        let names = Vec::from_iter(files.table.key_columns.iter().map(String::as_str));
        let order = keys.columns().places_among(names.iter().copied());
        let names =
            order.map_or(names.clone(), |order| order.iter().map(|&at| names[at]).collect());
        keys.admit_key(&KeyFields::new(names))?;
    } else if key.is_json() && key.is_whole_record() && key.has_partitions() {
        keys.admit_key(&KeyFields::of_json_records(key.ignored(), &files.formats().partitions))?;
    } else if !key.is_csv() {
        // The columns of CSV are known only once its header has been read.
        keys.admit_key(&key_fields(key, options.read.key.scoped_key().as_deref(), None))?;
    }
    let limits = [("--forget-after", options.forget_after), ("--once-per", options.once_per)];
    if let Some((flag, limit)) = limits.into_iter().find_map(|(flag, limit)| Some((flag, limit?))) {
        keys.admit_limit(
            flag,
            limit.into(),
            Clock::new(options)?.expiry_time(),
            &request.merge_room(1),
        )?;
    }
    request.hash = settings.hash;
    request.job.rules.fit_to_set(settings.spelling, Some(keys.columns()));
    Ok(Some(keys))
}

/// The settings that a new store gets from `request`, and that an old store must agree with.
pub(super) fn settings_of(Request { job, stored_hash, .. }: &Request) -> Settings {
    let (key, similar) = (&job.rules.key, job.matching.similar());
    Settings {
        fold: key.fold,
        by_value: key.by_value,
        digest: job.matching == Matching::Digest,
        spelling: key.spelling(),
        hash: *stored_hash,
        key_rules: key.version,
        similar,
        // An exact key is the same whether or not some of its fields are a scope.
        scope_fields: similar.map_or(0, |_| key.scope_fields),
    }
}

/// Makes the merges that are due. The store is right without them, so a lack of space is only a warning.
pub fn merge_due_runs(keys: &mut KeySet, room: &MergeRoom, observer: &dyn Observer) -> Result<()> {
    let merge_set = |set: &mut KeySet| {
        while let Some(merge) = set.due_merge()? {
            set.replace(merge.run(room)?);
        }
        Ok(())
    };
    let mut merge_all = || {
        merge_set(keys)?;
        keys.buckets.as_deref_mut().map_or(Ok(()), merge_set)
    };
    match merge_all() {
        Err(error @ (Error::Io { .. } | Error::Temp { .. })) => {
            observer.warn(&format!("the files of the seen store were not merged, so it is larger and slower than usual: {error}"));
            Ok(())
        }
        merged => merged,
    }
}

/// Ends a commit, once the output has been delivered.
pub fn finish_commit(commit: Commit, observer: &dyn Observer) -> Result<()> {
    let warn = |error| {
        observer.warn(&format!(
            "the seen store is up to date, but a power cut could undo that: {error}"
        ))
    };
    commit.finish(warn).map_err(uncommitted)
}

/// Explains an `error` that came after the output was delivered.
pub fn uncommitted(error: Error) -> Error {
    Error::Other(format!(
        "the output is complete, but the seen store lacks its keys, so they will be printed again: {error}"
    ))
}
