//! An output whose name gives a format is written in that format, or refused.

use std::path::{Path, PathBuf};

use dupmill_common::error::{Error, Result};
use dupmill_formats::input::Formats;
use dupmill_keys::{KeySpec, NamedFormat};

use crate::options::Options;

/// The format that the main output and `--removed` must have. `key` is that of the inputs.
/// The main output `has_columns` if counts or places are added, and it `has_keys` if it has no records.
pub fn formats_to_write(
    options: &Options,
    key: &KeySpec,
    formats: &Formats,
    has_columns: bool,
    has_keys: bool,
) -> Result<[Option<NamedFormat>; 2]> {
    let write = &options.write;
    for (flag, name, contents) in
        [("--audit", &write.audit, "JSON Lines"), ("--report", &write.report, "JSON or HTML")]
    {
        if let Some((name, format @ (NamedFormat::Csv | NamedFormat::Tsv))) = named(name) {
            return Err(Error::Usage(format!(
                "{flag} writes {contents}, but the name {} says {format}; choose another name",
                name.display()
            )));
        }
    }
    let format_of = |name: &Option<PathBuf>, has_columns: bool, has_keys: bool| {
        let Some((name, format)) = named(name) else { return Ok(None) };
        let is_json = format == NamedFormat::Jsonl;
        if !has_keys && ((key.is_csv() && is_json) || (key.is_json() && !is_json)) {
            let own = if is_json { "CSV" } else { "JSON Lines" };
            return Err(Error::Usage(format!(
                "the input is {own}, which is not converted, but the name {} says {format}; give the output the ending of the input, or one such as .txt",
                name.display()
            )));
        }
        // Lines are taken at the user's word, or if the inputs' names give the format. Any other lines are checked.

        let is_vouched_for = options.read.key.lines
            || options.read.zero_terminated
            || formats.named_inputs.contains_key(&format);
        Ok(Some(format).filter(|_| has_columns || key.is_structured() || !is_vouched_for))
    };
    let mirrored = (write.mirror && key.is_json()).then_some(NamedFormat::Jsonl);
    Ok([
        format_of(&write.output, has_columns, has_keys)?.or(mirrored),
        format_of(&write.removed, false, false)?,
    ])
}

fn named(name: &Option<PathBuf>) -> Option<(&Path, NamedFormat)> {
    let name = name.as_deref()?;
    Some((name, NamedFormat::of(name)?))
}
