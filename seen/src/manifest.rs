//! The manifest, which alone says what a store holds.

use dupmill_common::entries::{HashKey, HashKind};
use dupmill_keys::{Fold, KeyVersion, Spelling};
use serde::{Deserialize, Serialize};

use crate::history::History;
use crate::moment::Moment;
use crate::run::RunSummary;

/// The format that is written.
pub const VERSION: u32 = 2;

/// Its names must not change.
#[derive(Default, Serialize, Deserialize)]
pub struct Manifest {
    /// The format that it was read in.
    #[serde(skip)]
    pub version: u32,
    /// There are none until a run has succeeded.
    pub settings: Option<Settings>,
    /// Those of the first header whose whole rows were keys.
    pub columns: Option<Vec<Vec<u8>>>,
    /// A key that was last met before this is forgotten, though a run may still have it.
    #[serde(rename = "horizon")]
    pub expiry_time: Moment,
    /// Oldest first.
    pub runs: Vec<ListedRun>,
    /// Version 1 has none.
    #[serde(default)]
    pub history: History,
}

#[derive(Serialize, Deserialize)]
pub struct ListedRun {
    #[serde(flatten)]
    pub summary: RunSummary,
    /// About how many of its keys a later run has too.
    pub renewed: u64,
}

/// How the keys of a store are made and placed. Its first run decides that.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[allow(missing_docs, reason = "docs/reference.md explains the options")]
pub struct Settings {
    pub fold: Fold,
    pub by_value: bool,
    pub digest: bool,
    pub spelling: Spelling,
    /// Its seed is also the secret of the digests.
    pub hash: HashKey,
    /// The rules that make keys of records. A store never changes them.
    #[serde(default = "KeyVersion::unnamed")]
    pub key_rules: KeyVersion,
}

impl Settings {
    /// The options that it was made with, as they are typed.
    pub fn flags(&self) -> Vec<&'static str> {
        let Self { fold: Fold { ignore_case, trim, normalize }, by_value, digest, .. } = *self;
        let all = [
            (ignore_case, "-i"),
            (trim, "--trim"),
            (normalize, "--normalize"),
            (by_value && self.key_rules == KeyVersion::V1, "--by-value"),
            (!by_value && self.key_rules != KeyVersion::V1, "--as-written"),
            (digest, "--digest"),
        ];
        all.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag)).collect()
    }

    /// Why a job that `wants` its own settings cannot use a store with these, if it cannot.
    pub fn objection(&self, wants: &Self) -> Option<String> {
        let list = |flags: Vec<&str>| match flags.is_empty() {
            true => "no folding and no --digest".into(),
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
