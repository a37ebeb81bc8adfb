//! What `seen info` tells of a store. It takes no lock, and reads every key.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use dupmill_common::entries::HashKind;
use dupmill_common::error::{Error, Result};
use dupmill_common::memory::Resources;
use dupmill_common::threads::Cancellation;
use dupmill_keys::Fold;
use dupmill_keys::similarity::Similar;
use serde::Serialize;

use crate::folder::{explain_damage, read_manifest};
use crate::manifest::{Manifest, Settings};
use crate::merge::{AGE_CLASSES, Ages, MergeRoom, ORDER_OF_BUCKETS, RunUnion, order_of_keys};
use crate::moment::Moment;
use crate::run::KeyRun;

/// The classes of ages, each with its upper limit in hours.
const AGES: [(&str, u64); AGE_CLASSES] = [
    ("1h", 1),
    ("1d", 24),
    ("7d", 7 * 24),
    ("30d", 30 * 24),
    ("365d", 365 * 24),
    ("older", u32::MAX as u64),
];

/// The figures and settings of a store. `docs/seen.md` explains its fields.
#[derive(Debug, Default, Serialize)]
#[allow(missing_docs, reason = "docs/seen.md explains the fields")]
pub struct StoreInfo {
    pub version: u32,
    pub keys: u64,
    pub bytes: u64,
    pub files: usize,
    pub oldest: Option<String>,
    pub newest: Option<String>,
    pub keys_by_age: Vec<AgeClass>,
    #[serde(flatten)]
    pub fold: Fold,
    pub by_value: bool,
    pub digest: bool,
    pub hash: HashKind,
    pub key_rules: Option<u8>,
    pub similar: Option<f64>,
    pub shingle: Option<String>,
    pub key: Option<String>,
    pub forget_after: Option<String>,
    /// The settings as command-line flags.
    #[serde(skip)]
    pub flags: Vec<String>,
}

/// The number of keys whose age is `within` this class's limit, and above the previous class's limit.
#[derive(Debug, Serialize)]
pub struct AgeClass {
    pub within: &'static str,
    pub keys: u64,
}

impl StoreInfo {
    /// Reads the store in `folder`, as of its last commit.
    pub fn read(folder: &Path) -> Result<Self> {
        Self::try_read(folder).map_err(|error| explain_damage(error, folder))
    }

    fn try_read(folder: &Path) -> Result<Self> {
        let (Manifest { version, settings, expiry_time, history, .. }, [runs, bucket_runs]) =
            open_runs(folder)?;
        let all_runs = || runs.iter().chain(&bucket_runs);
        all_runs().try_for_each(|run| run.check_indexes())?;
        let bytes = all_runs().map(|run| run.summary.bytes).sum();
        let empty = Self {
            version,
            bytes,
            files: all_runs().count(),
            key: history.key_fields.list(),
            forget_after: history.limit.map(|limit| limit.to_string()),
            ..Self::default()
        };
        let Some(settings @ Settings { fold, by_value, digest, hash, key_rules, similar, .. }) =
            settings
        else {
            return Ok(empty);
        };
        let room = room_for_reading()?;
        let now = Moment::of(SystemTime::now()).unwrap_or_default();
        let starts = AGES.map(|(_, hours)| now.less(Duration::from_hours(hours)));
        // The buckets are read only to check them.
        RunUnion::new(bucket_runs, ORDER_OF_BUCKETS, expiry_time).ages(&[], &room)?;
        let Ages { keys, span } =
            RunUnion::new(runs, order_of_keys(hash), expiry_time).ages(&starts, &room)?;
        let classes = AGES.into_iter().zip(keys);
        Ok(Self {
            keys: keys.iter().sum(),
            oldest: span.map(|[oldest, _]| oldest.to_string()),
            newest: span.map(|[_, newest]| newest.to_string()),
            keys_by_age: classes.map(|((within, _), keys)| AgeClass { within, keys }).collect(),
            fold,
            by_value,
            digest,
            hash: hash.kind,
            key_rules: Some(key_rules.into()),
            similar: similar.map(Similar::threshold),
            shingle: similar.map(|similar| similar.shingle.typed()),
            flags: settings.flags(),
            ..empty
        })
    }
}

/// The threads and temp folder for a command that only reads a store.
pub fn room_for_reading() -> Result<MergeRoom> {
    let Resources { threads, temp_dir, .. } = Resources::new(None, None, None)?;
    Ok(MergeRoom { threads, temp_dir, cancellation: Cancellation::default() })
}

/// Reads the manifest, and opens the runs of its keys and those of its buckets. A commit may remove a run meanwhile, so a failure counts only
/// if it comes twice with the same runs.
pub(crate) fn open_runs(folder: &Path) -> Result<(Manifest, [Vec<Arc<KeyRun>>; 2])> {
    let mut failed_names = None;
    loop {
        let absent = || {
            Error::data(
                folder.display(),
                "there is no seen store here; name the folder that was given to --seen",
            )
        };
        let manifest = read_manifest(folder)?.ok_or_else(absent)?;
        let (names, open) =
            (manifest.file_names(), |runs: &[_]| KeyRun::open_all(folder, runs.to_vec()));
        match open(&manifest.runs).and_then(|keys| Ok([keys, open(&manifest.bucket_runs)?])) {
            Ok(runs) => return Ok((manifest, runs)),
            Err(error) if failed_names.as_ref() == Some(&names) => return Err(error),
            Err(_) => failed_names = Some(names),
        }
    }
}
