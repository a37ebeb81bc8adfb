//! `bloom` and its commands.

mod pass;
mod tag;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::{Args, Subcommand};
use dupmill::{BloomError, BloomFilter, BloomSpec, Missing};
use dupmill_common::error::Error;
use dupmill_common::files::Audience;
use dupmill_formats::live::LiveInputs;
use dupmill_formats::options::ReadOptions;
use dupmill_sketches::BloomDraft;
use serde_json::{Value, json};

use super::flags::ReadFlags;
use super::outcome::Outcome;
use super::stdout;
use super::terminal::Terminal;
use pass::Pass;
use tag::Tag;

/// Remember billions of lines in a few bytes each, with a chosen error rate
#[derive(Subcommand)]
#[command(after_help = "\
Examples:
  dupmill bloom create bad.bloom bad.txt            make a filter of a list
  dupmill bloom check --absent bad.bloom urls.txt   lines certainly not in it")]
pub enum Bloom {
    /// Show how large a filter would be
    #[command(
        after_help = "Example:\n  dupmill bloom size --capacity 10000000000 --error-rate 0.0001"
    )]
    Size {
        /// How many lines it is to hold
        #[arg(long, value_name = "N", value_parser = capacity)]
        capacity: u64,

        #[command(flatten)]
        rate: Rate,

        /// Print JSON
        #[arg(long)]
        json: bool,
    },

    /// Make a filter, holding the lines of any inputs named
    #[command(after_help = "\
Examples:
  dupmill bloom create bad.bloom -i bad.txt        of a list, ignoring case
  dupmill bloom create seen.bloom --capacity 1e9   empty, for a billion lines")]
    Create {
        #[command(flatten)]
        target: Target,

        /// How many lines it is to hold [default: as many as the inputs have]
        #[arg(long, value_name = "N", value_parser = capacity)]
        capacity: Option<u64>,

        #[command(flatten)]
        rate: Rate,

        /// Replace FILE if it exists
        #[arg(long)]
        force: bool,
    },

    /// Add lines to a filter
    #[command(after_help = "Example:\n  dupmill bloom add seen.bloom today.txt")]
    Add(Target),

    /// Print the lines that may be in a filter
    #[command(after_help = "Example:\n  tail -f urls.log | dupmill bloom check bad.bloom")]
    Check {
        #[command(flatten)]
        target: Target,

        /// Print those that are certainly not in it instead
        #[arg(long)]
        absent: bool,
    },

    /// Print the lines that a filter has not seen, and add them
    #[command(after_help = "Example:\n  crawl | dupmill bloom uniq seen.bloom | fetch")]
    Uniq(Target),

    /// Write the union of filters that were made alike
    #[command(after_help = "Example:\n  dupmill bloom merge all.bloom monday.bloom tuesday.bloom")]
    Merge {
        /// The new filter; if it exists, it must be one of the FILEs
        out: PathBuf,

        /// The filters
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },

    /// Show a filter's size, and how full it is
    #[command(after_help = "Example:\n  dupmill bloom info seen.bloom --json")]
    Info {
        /// The filter
        file: PathBuf,

        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

/// A filter, and the lines for it.
#[derive(Args)]
pub struct Target {
    /// The filter
    file: PathBuf,

    #[command(flatten)]
    read: ReadFlags,
}

#[derive(Args)]
pub struct Rate {
    /// The share of new lines that it may take for seen ones, when full
    #[arg(long, value_name = "P", default_value = "0.0001", value_parser = rate)]
    error_rate: f64,
}

/// Long numbers are typed with separators, or with an exponent.
fn capacity(text: &str) -> Result<u64, &'static str> {
    let number = text.replace('_', "").parse::<f64>().ok();
    let whole = number.filter(|number| number.fract() == 0.0 && *number >= 0.0);
    whole.map(|number| number as u64).ok_or("a capacity is a whole number, as in 1000000 or 1e6")
}

fn rate(text: &str) -> Result<f64, &'static str> {
    let (number, scale) = text.strip_suffix('%').map_or((text, 1.0), |percent| (percent, 100.0));
    let number: f64 = number.parse().map_err(|_| "a rate is a number, as in 0.0001 or 0.01%")?;
    Ok(number / scale)
}

impl Bloom {
    pub fn run(self, terminal: &Arc<Terminal>) -> Outcome {
        let pass = |Target { file, read }, filter: &BloomFilter| {
            Pass::new(file, read.into(), filter, terminal)
        };
        match self {
            Self::Size { capacity, rate, json } => {
                show(&dimensions(BloomSpec::new(capacity, rate.error_rate)?), json)
            }
            Self::Create { target, capacity, rate, force } => {
                create(target, capacity, rate.error_rate, force, terminal)
            }
            Self::Add(target) => {
                let mut filter = BloomFilter::open_writable(&target.file)?;
                pass(target, &filter)?.add(&mut filter)
            }
            Self::Check { target, absent } => {
                let filter = BloomFilter::open(&target.file)?;
                pass(target, &filter)?.check(&filter, absent)
            }
            Self::Uniq(target) => {
                let mut filter = BloomFilter::open_writable(&target.file)?;
                pass(target, &filter)?.uniq(&mut filter)
            }
            Self::Merge { out, files } => merge(&out, &files, terminal),
            Self::Info { file, json } => {
                let filter = BloomFilter::open(&file)?;
                let more = [
                    ("capacity", json!(filter.spec().capacity())),
                    ("error_rate", json!(filter.spec().error_rate())),
                    ("estimated_items", json!(filter.estimated_items())),
                    ("estimated_error_rate", json!(filter.estimated_error_rate())),
                    ("flags", json!(Tag(filter.spec().tag()).flags())),
                    ("key_rules", json!(Tag(filter.spec().tag()).key_rules())),
                ];
                show(&[&dimensions(filter.spec())[..], &more].concat(), json)
            }
        }
    }
}

fn dimensions(spec: BloomSpec) -> [(&'static str, Value); 3] {
    [("bits", json!(spec.bits())), ("bytes", json!(spec.bytes())), ("hashes", json!(spec.hashes()))]
}

fn show(figures: &[(&str, Value)], json: bool) -> Outcome {
    if json {
        return stdout::print(format!("{}\n", figures.iter().cloned().collect::<Value>()));
    }
    let row = |(name, value): &(&str, Value)| {
        format!("{name:<21} {}\n", value.as_str().map_or(value.to_string(), String::from))
    };
    stdout::print(figures.iter().map(row).collect::<String>())
}

fn create(
    Target { file, read }: Target,
    capacity: Option<u64>,
    error_rate: f64,
    force: bool,
    terminal: &Arc<Terminal>,
) -> Outcome {
    let read = ReadOptions::from(read);
    let has_inputs = !read.inputs.is_empty() || read.files_from.is_some();
    let key = &read.key;
    let picks_keys = key.key.is_some() || key.regex.is_some() || key.separator.is_some();
    let names_format = key.lines || key.csv || key.no_header || key.jsonl || read.zero_terminated;
    let sifts = read.skip_empty
        || read.max_line.is_some()
        || read.missing.unwrap_or_default() != Missing::Keep;
    let reads_files = !read.globs.is_empty()
        || read.encoding.is_some()
        || key.comment.is_some()
        || key.quoting.is_some();
    if !has_inputs && (picks_keys || names_format || sifts || reads_files) {
        return Err("a filter stores only -i, --trim, --normalize, --raw and --as-written; give the other options with each input".into());
    }
    let exists = || Error::data(file.display(), "it exists already; add --force to replace it");
    if !force && file.exists() {
        return Err(exists().into());
    }
    // Opened once for both counting and adding, since `--files-from` may be a pipe.
    let inputs =
        has_inputs.then(|| LiveInputs::open(&read, Some(&file), terminal.clone())).transpose()?;
    let capacity = match (capacity, &inputs) {
        (None, Some(inputs)) => inputs.count()?.map(|count| count.max(1)),
        _ => capacity,
    };
    let capacity =
        capacity.ok_or("give --capacity, or name files whose lines can be counted first")?;
    let tag = Tag::new(&read, inputs.as_ref().is_some_and(LiveInputs::has_versioned_keys));
    let spec = BloomSpec::new(capacity, error_rate)?.with_tag(tag.0);
    let audience = inputs.as_ref().map_or(Audience::Everyone, LiveInputs::audience);
    let start = if force { BloomDraft::replacing } else { BloomDraft::new };
    let mut draft = start(&file, spec, audience)?;
    if let Some(inputs) = inputs {
        Pass { file, inputs, terminal }.add(&mut draft.filter)?;
    }
    draft.publish()?;
    Ok(())
}

fn merge(out: &Path, files: &[PathBuf], terminal: &Terminal) -> Outcome {
    let first = BloomFilter::open(&files[0])?.spec();
    let mut tag = Tag(first.tag());
    for file in files {
        let own = Tag(BloomFilter::open(file)?.spec().tag());
        tag = tag.merged_with(own).ok_or_else(|| {
            let [own, first] = [own, Tag(first.tag())]
                .map(|tag| format!("the flags {} and key rules {}", tag.flags(), tag.key_rules()));
            let problem = format!(
                "it was made with {own}, and {} with {first}; only filters made alike can be merged",
                files[0].display()
            );
            Error::data(file.display(), problem)
        })?;
    }
    let spec = first.with_tag(tag.0);
    let is_input = out.canonicalize().is_ok_and(|out| {
        files.iter().any(|file| file.canonicalize().is_ok_and(|file| file == out))
    });
    let audience =
        files.iter().map(|file| Audience::of(file)).fold(Audience::Everyone, Audience::and);
    let start = if is_input { BloomDraft::replacing } else { BloomDraft::new };
    let mut draft = match start(out, spec, audience) {
        Err(BloomError::Exists(_)) => Err(Error::data(
            out.display(),
            "it exists already; remove it, or name it again to merge into it",
        ))?,
        draft => draft?,
    };
    for file in files {
        draft.filter.merge(&BloomFilter::open(file)?.seen_with_tag(tag.0))?;
    }
    pass::warn_if_over_capacity(out, &draft.publish()?, terminal);
    Ok(())
}
