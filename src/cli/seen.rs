//! `seen info`.

use std::path::PathBuf;

use clap::Subcommand;
use dupmill_common::size::Size;
use dupmill_seen::StoreInfo;
use indicatif::HumanCount;

use super::{Outcome, stdout};

/// Look at a seen store, which `uniq --seen` keeps
#[derive(Subcommand)]
#[command(after_help = "\
Examples:
  dupmill uniq today.log --seen seen.store   what no earlier run was given
  dupmill seen info seen.store               what the store now holds")]
pub enum Seen {
    /// Check every key of a store, and show their number, size, ages and settings
    #[command(after_help = "Example:\n  dupmill seen info seen.store --json")]
    Info {
        /// The store's folder
        dir: PathBuf,

        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

impl Seen {
    pub fn run(self) -> Outcome {
        let Self::Info { dir, json } = self;
        let info = StoreInfo::read(&dir)?;
        stdout::print(if json { serde_json::to_string(&info)? + "\n" } else { table(&info) })
    }
}

fn table(info: &StoreInfo) -> String {
    let or_none = |text: Option<String>| text.unwrap_or_else(|| "none".into());
    let mut rows = vec![
        ("keys".into(), HumanCount(info.keys).to_string()),
        ("size".into(), Size(info.bytes).to_string()),
        ("files of keys".into(), info.files.to_string()),
        ("options".into(), or_none(Some(info.flags.join(" ")).filter(|flags| !flags.is_empty()))),
        ("oldest key".into(), or_none(info.oldest.clone())),
        ("newest key".into(), or_none(info.newest.clone())),
    ];
    let mut younger = "0";
    for class in &info.keys_by_age {
        let ages = match class.within {
            "older" => format!("age over {younger}"),
            limit => format!("age {younger} to {limit}"),
        };
        rows.extend((class.keys > 0).then(|| (ages, HumanCount(class.keys).to_string())));
        younger = class.within;
    }
    rows.iter().map(|(name, value): &(String, String)| format!("{name:<17}{value}\n")).collect()
}
