//! The manifest, which alone says what a store holds.

use dupmill_common::entries::{HashKey, HashKind};
use dupmill_common::stored::is_default;
use dupmill_keys::similarity::Similar;
use dupmill_keys::{Fold, KeyVersion, Spelling};
use serde::{Deserialize, Serialize};

use crate::history::History;
use crate::moment::Moment;
use crate::run::RunSummary;

/// The format that is written.
pub const VERSION: u32 = 3;

/// The contents of `manifest.json`. The field names must not change.
#[derive(Default, Serialize, Deserialize)]
pub struct Manifest {
    /// The format that the manifest was read in.
    #[serde(skip)]
    pub version: u32,
    /// `None` until a job has succeeded.
    pub settings: Option<Settings>,
    /// The column names of the first header whose whole rows were keys.
    pub columns: Option<Vec<Vec<u8>>>,
    /// A key that was last met before this is forgotten, though a run may still have it.
    #[serde(rename = "horizon")]
    pub expiry_time: Moment,
    /// Oldest first.
    pub runs: Vec<RunSummary>,
    /// The runs of the buckets, in a store for `--similar`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bucket_runs: Vec<RunSummary>,
    /// Version 1 has no history.
    #[serde(default)]
    pub history: History,
}

impl Manifest {
    /// The names of the files that hold the store's keys and buckets.
    pub fn file_names(&self) -> Vec<String> {
        self.runs.iter().chain(&self.bucket_runs).map(|run| run.name.clone()).collect()
    }
}

/// How the keys of a store are made and hashed. The store's first job decides that.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[allow(missing_docs, reason = "docs/reference.md explains the options")]
pub struct Settings {
    pub fold: Fold,
    pub by_value: bool,
    pub digest: bool,
    pub spelling: Spelling,
    /// The hash. Its seed is also the secret of the digests.
    pub hash: HashKey,
    /// The rules that make keys of records. A store never changes them.
    #[serde(default = "KeyVersion::unnamed")]
    pub key_rules: KeyVersion,
    #[serde(default, skip_serializing_if = "is_default")]
    pub similar: Option<Similar>,
    /// In a store for `--similar`: how many of a key's fields are those of `--within`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scope_fields: usize,
}

impl Settings {
    /// The options that the store was made with, as they are typed.
    pub fn flags(&self) -> Vec<String> {
        let Self { fold: Fold { ignore_case, trim, normalize }, by_value, digest, .. } = *self;
        let all = [
            (ignore_case, "-i"),
            (trim, "--trim"),
            (normalize, "--normalize"),
            (by_value && self.key_rules == KeyVersion::V1, "--by-value"),
            (!by_value && self.key_rules != KeyVersion::V1, "--as-written"),
            (digest, "--digest"),
        ];
        let flags = all.into_iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| flag.into());
        let scope = match self.scope_fields {
            0 => None,
            1 => Some("--within FIELD".into()),
            fields => Some(format!("--within {}", vec!["FIELD"; fields].join(","))),
        };
        flags.chain(self.similar.map(Similar::flags)).chain(scope).collect()
    }

    /// Why a job that `wants` other settings cannot use a store with these settings, or `None` if the job can.
    pub fn objection(&self, wants: &Self) -> Option<String> {
        let list = |flags: Vec<String>| match flags.is_empty() {
            true if self.similar.or(wants.similar).is_some() => {
                "none of -i, --trim, --normalize and --similar".into()
            }
            true => "none of -i, --trim, --normalize and --digest".into(),
            false => flags.join(" "),
        };
        if self.flags() != wants.flags() {
            let (made, given) = (list(self.flags()), list(wants.flags()));
            return Some(format!(
                "the store was made with {made}, and this run has {given}; use the store's options, or another store"
            ));
        }
        (wants.hash.kind == HashKind::Sip && self.hash.kind != HashKind::Sip).then(|| {
            "the store was made without --hash sip; leave that out, or use another store".into()
        })
    }
}
