//! The options that a filter stores in its tag, so that every later command makes keys as the first did.

use dupmill_formats::options::ReadOptions;
use dupmill_keys::{Fold, KeyVersion};

/// The flags of the lowest bits.
const FLAGS: [&str; 4] = ["-i", "--trim", "--normalize", "--raw"];
const BY_VALUE: u32 = 1 << 4;
/// Keys are made by the rules of version 2.
const VERSION_2: u32 = 1 << 5;
/// The filter was created from CSV, JSON or several groups of `--regex`, whose keys depend on the version.
const HAS_VERSIONED_KEYS: u32 = 1 << 6;
/// The filter was merged from filters of both versions, so it serves only plain lines and their fields.
const MIXES_VERSIONS: u32 = 1 << 7;
const FLAG_BITS: u32 = BY_VALUE - 1;

/// A filter's tag.
#[derive(Clone, Copy, PartialEq)]
pub struct Tag(pub u32);

impl Tag {
    /// The tag of a new filter.
    pub fn new(read: &ReadOptions, has_versioned_keys: bool) -> Self {
        let Fold { ignore_case, trim, normalize } = read.key.fold;
        let bits = [
            ignore_case,
            trim,
            normalize,
            read.is_raw(),
            read.key.compares_by_value(),
            true,
            has_versioned_keys,
        ];
        Self(bits.into_iter().zip(0..).map(|(is_set, bit)| u32::from(is_set) << bit).sum())
    }

    /// The flags that it stands for, beside the defaults of its version.
    pub fn flags(self) -> String {
        let json = match (self.has(VERSION_2), self.has(BY_VALUE)) {
            (true, false) => Some("--as-written"),
            (false, true) => Some("--by-value"),
            _ => None,
        };
        let flags =
            FLAGS.into_iter().zip(0..).filter(|(_, bit)| self.has(1 << bit)).map(|(flag, _)| flag);
        let flags: Vec<_> = flags.chain(json).collect();
        if flags.is_empty() { "none".into() } else { flags.join(" ") }
    }

    /// The version of the rules that make its keys.
    pub fn key_rules(self) -> u8 {
        1 + u8::from(self.has(VERSION_2))
    }

    pub fn serves_only_lines(self) -> bool {
        self.has(MIXES_VERSIONS)
    }

    /// Gives `read` the stored options. Another option would find nothing, so its flag is returned as an error.
    pub fn apply_to(self, read: &mut ReadOptions) -> Result<(), &'static str> {
        let Fold { ignore_case, trim, normalize } = &mut read.key.fold;
        for ((is_set, flag), bit) in
            [ignore_case, trim, normalize, &mut read.raw].into_iter().zip(FLAGS).zip(0..)
        {
            if std::mem::replace(is_set, self.has(1 << bit)) && !self.has(1 << bit) {
                return Err(flag);
            }
        }
        read.key.version = if self.has(VERSION_2) { KeyVersion::V2 } else { KeyVersion::V1 };
        match read.key.by_value.replace(self.has(BY_VALUE)) {
            Some(true) if !self.has(BY_VALUE) => Err("--by-value"),
            Some(false) if self.has(BY_VALUE) => Err("--as-written"),
            _ => Ok(()),
        }
    }

    /// The tag of the union of two filters, unless they make their keys differently.
    pub fn merged_with(self, other: Self) -> Option<Self> {
        let (both, differences) = (self.0 | other.0, self.0 ^ other.0);
        if differences & (FLAG_BITS | BY_VALUE | VERSION_2) == 0 {
            return Some(Self(both));
        }
        let has_only_lines = both & HAS_VERSIONED_KEYS == 0 && self.flags() == other.flags();
        (differences & VERSION_2 != 0 && has_only_lines).then_some(Self(both | MIXES_VERSIONS))
    }

    fn has(self, bit: u32) -> bool {
        self.0 & bit != 0
    }
}
