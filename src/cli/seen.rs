//! `seen info`, `seen list`, `seen forget` and `seen set`.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clap::{ArgGroup, Subcommand};
use dupmill_common::error::refuse;
use dupmill_common::observer::Observer;
use dupmill_common::size::Size;
use dupmill_coordinator::Forgotten;
use dupmill_coordinator::options::Options;
use dupmill_seen::{
    KeyFields, Loss, Moment, Span, StoreInfo, StoreReader, change_store, room_for_reading,
};
use indicatif::HumanCount;

use super::flags::{ReadFlags, ResourceFlags};
use super::outcome::Outcome;
use super::stdout;
use super::terminal::{Terminal, as_text};

/// Look at or change a seen store, which `uniq --seen` keeps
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
    /// Print TIME<TAB>KEY for each key of a store, in no order
    #[command(after_help = "Example:\n  dupmill seen list seen.store | sort | tail")]
    List {
        /// The store's folder
        dir: PathBuf,

        /// End each key in NUL, for a store that was made with -z
        #[arg(short, long)]
        zero_terminated: bool,
    },
    /// Take the keys of the inputs out of a store, and out of its files
    #[command(after_help = "\
The store's own -i, --trim, --normalize and --digest apply.

Examples:
  echo ann@example.com | dupmill seen forget seen.store     one key
  dupmill seen forget seen.store -k e-mail requests.csv     a column of keys")]
    Forget {
        /// The store's folder
        dir: PathBuf,

        #[command(flatten)]
        read: Box<ReadFlags>,

        #[command(flatten)]
        resources: ResourceFlags,
    },
    /// Change a store's time limit, or the names of its key's fields
    #[command(
        group = ArgGroup::new("change").required(true).multiple(true),
        after_help = "Example:\n  dupmill seen set seen.store --forget-after 7d"
    )]
    Set {
        /// The store's folder
        dir: PathBuf,

        /// The least --forget-after or --once-per that a run may have
        #[arg(long, value_name = "TIME", group = "change", value_parser = duration)]
        forget_after: Option<Duration>,

        /// The fields of the key, as later runs will name them
        #[arg(short, long, value_name = "LIST", group = "change")]
        key: Option<String>,
    },
}

impl Seen {
    pub fn run(self, terminal: &Arc<Terminal>) -> Outcome {
        match self {
            Self::Info { dir, json: false } => stdout::print(table(&StoreInfo::read(&dir)?)),
            Self::Info { dir, json: true } => {
                stdout::print(serde_json::to_string(&StoreInfo::read(&dir)?)? + "\n")
            }
            Self::List { dir, zero_terminated } => {
                list(&dir, if zero_terminated { 0 } else { b'\n' })
            }
            Self::Forget { dir, read, resources } => {
                let (read, resources) = ((*read).into(), resources.into());
                forget(&dir, Options { read, resources, ..Options::default() }, terminal)
            }
            Self::Set { dir, forget_after, key } => set(&dir, forget_after, key.as_deref()),
        }
    }
}

/// A key is printed as `count` prints it, without the terminators that it may hold. A digest is printed in hex.
fn list(dir: &Path, terminator: u8) -> Outcome {
    let (store, mut out) = (StoreReader::open(dir)?, BufWriter::new(std::io::stdout().lock()));
    let mut print = |key: &[u8], time: Moment| {
        write!(out, "{time}\t")?;
        match store.has_digests {
            true => key.iter().try_for_each(|byte| write!(out, "{byte:02x}"))?,
            false => {
                key.split(|&byte| byte == terminator).try_for_each(|part| out.write_all(part))?
            }
        }
        out.write_all(&[terminator])
    };
    store.read(&room_for_reading()?, |key, time| print(key, time).map_err(stdout::failure))?;
    Ok(out.flush().map_err(stdout::failure)?)
}

fn forget(dir: &Path, options: Options, terminal: &Arc<Terminal>) -> Outcome {
    let Forgotten { records, keys } = dupmill_coordinator::forget(dir, options, terminal.clone())?;
    if keys == 0 {
        terminal.warn("the store held none of these keys; check -k, and see its keys with `dupmill seen list`");
    }
    terminal.clear();
    let counted = |count: u64, noun: &str| {
        format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
    };
    let (records, keys) = (counted(records, "record"), counted(keys, "key"));
    stdout::print(format!("Read {records}, and forgot {keys}.\n"))
}

fn set(dir: &Path, forget_after: Option<Duration>, key: Option<&str>) -> Outcome {
    let (limit, fields) = (forget_after.map(Span::from), key.map(KeyFields::of_list));
    let list = fields.as_ref().and_then(KeyFields::list);
    refuse(&[
        (
            forget_after.is_some_and(|time| time < Duration::from_secs(1)),
            "--forget-after must be at least 1s",
        ),
        (key.is_some() && list.is_none(), "-k names no field"),
    ])?;
    let cost = match change_store(dir, limit, fields, Moment::now()?)? {
        Some(Loss { lost, all }) => format!("{} of the {} keys", HumanCount(lost), HumanCount(all)),
        None => "0 keys".into(),
    };
    let lines = [
        limit.map(|limit| {
            format!("The limit is {limit}. A run with that limit would now forget {cost}.\n")
        }),
        list.map(|list| format!("The key is {}.\n", as_text(&list))),
    ];
    stdout::print(lines.into_iter().flatten().collect::<String>())
}

fn table(info: &StoreInfo) -> String {
    let or_none = |text: Option<String>| text.unwrap_or_else(|| "none".into());
    let mut rows = vec![
        ("keys".into(), HumanCount(info.keys).to_string()),
        ("size".into(), Size(info.bytes).to_string()),
        ("files of keys".into(), info.files.to_string()),
        ("options".into(), or_none(Some(info.flags.join(" ")).filter(|flags| !flags.is_empty()))),
        ("fields".into(), or_none(info.key.as_deref().map(as_text))),
        ("forget after".into(), or_none(info.forget_after.clone())),
        ("key rules".into(), or_none(info.key_rules.map(|rules| rules.to_string()))),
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

/// Reads a TIME. `M` could be taken for months, so only `m` must be in lower case.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let units = [("sS", 1), ("m", 60), ("hH", 3600), ("dD", 86_400), ("wW", 7 * 86_400)];
    let parse = |(letters, seconds): (&str, u32)| {
        let number = text.trim().strip_suffix(|letter| letters.contains(letter))?;
        Duration::try_from_secs_f64(number.trim_end().parse::<f64>().ok()? * f64::from(seconds))
            .ok()
    };
    units
        .into_iter()
        .find_map(parse)
        .ok_or("give a number and one of s, m, h, d and w, as in 90s, 10m, 36h or 30d")
}
