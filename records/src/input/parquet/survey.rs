//! Reads the footer of each Parquet file before a job starts, and refuses the job if they do not fit it.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock};

use dupmill_common::error::{Error, Result};
use dupmill_common::size::{MIB, Size};
use dupmill_common::threads::{lock, map_in_parallel};

use super::ParquetFile;
use super::arrow::ArrowType;
use super::fields::Field;
use crate::input::dataset::MAX_THREADS;
use crate::input::file::Footer;
use crate::input::{Input, InputSet, Rules};
use crate::key::{KeySpec, excerpt};
use crate::observer::Observer;
use crate::storage::Storage;

/// The most memory that a byte of a footer takes once it is decoded.
const MEMORY_PER_BYTE: usize = 16;

impl InputSet {
    /// Notes each Parquet file's row groups and the type of its key. If the inputs are to be written
    /// as one file, `one_schema` has it refuse those that differ.
    pub fn survey_parquet(
        &mut self,
        rules: &Rules,
        one_schema: bool,
        memory_bytes: usize,
        storage: &Storage,
        observer: &dyn Observer,
    ) -> Result<()> {
        let is_parquet = |&index: &usize| self.groups[self.inputs[index].group].is_parquet;
        let indexes: Vec<_> = (0..self.inputs.len()).filter(is_parquet).collect();
        let (schema, type_names, large_footer) = Default::default();
        let survey =
            Survey { rules, one_schema, memory_bytes, storage, schema, type_names, large_footer };
        // The first file's schema is the one that the others are held to.
        let mut found = Vec::new();
        for indexes in <[_; 2]>::from(indexes.split_at(indexes.len().min(1))) {
            let threads = if self.is_remote() { MAX_THREADS } else { 1 };
            found.extend(map_in_parallel(indexes.len(), threads, |at| {
                survey.look_at(&self.inputs[indexes[at]])
            })?);
        }

        // The types of the inputs' keys, in their order. Text has no types, so a list's keys match it by their text.
        let mut types = Vec::<Arc<str>>::new();
        for (index, (mut footer, type_name)) in indexes.into_iter().zip(found) {
            let input = &self.inputs[index];
            let difference = |usual: &str| {
                let (own, usual) = (excerpt(type_name.as_bytes()), excerpt(usual.as_bytes()));
                format!(
                    "the keys of {} have the type {own}, and those of {} {usual}, so they never match",
                    input.title(),
                    self.inputs[0].title()
                )
            };
            if input.group > 0 {
                if let Some(usual) = types.iter().find(|usual| !list_can_match(&type_name, usual)) {
                    return Err(Error::Usage(format!(
                        "{}; convert the list, or choose other columns with -k or --list-key",
                        difference(usual)
                    )));
                }
            } else if let Some(known) = types.iter().position(|known| *known == type_name) {
                footer.key_type = known;
            } else {
                if let [usual] = &types[..] {
                    observer.warn(&difference(usual));
                }
                footer.key_type = types.len();
                types.push(type_name);
            }
            self.inputs[index].footer = Some(footer.into());
        }
        self.key_types = types.len();
        self.column_names = survey
            .schema
            .into_inner()
            .into_iter()
            .flat_map(|(_, columns)| columns)
            .map(|(name, ..)| name)
            .collect();
        Ok(())
    }
}

/// Whether equal values have equal texts in a list and an input whose keys have these types.
fn list_can_match(list: &str, input: &str) -> bool {
    let is_number = |name: &str| matches!(name, "integer" | "float16" | "float32" | "float64");
    let fits = |(list, input): (&str, &str)| match (list, input) {
        _ if list == input => true,
        ("string", other) | (other, "string") => {
            is_number(other) || other == "UUID" || other == "date"
        }
        _ => is_number(input) && (is_number(list) || list.starts_with("decimal")),
    };
    let (list, input) = (list.split(", "), input.split(", "));
    list.clone().count() == input.clone().count() && list.zip(input).all(fits)
}

/// A column's name, its [`Field::signature`], and what Arrow adds to that.
type ColumnType = (String, String, ArrowType);

struct Survey<'a> {
    rules: &'a Rules,
    one_schema: bool,
    memory_bytes: usize,
    storage: &'a Storage,
    /// The first input's title and columns.
    schema: OnceLock<(String, Vec<ColumnType>)>,
    /// The types of key so far. Thousands of files may have one long name for theirs, so they share it.
    type_names: Mutex<BTreeSet<Arc<str>>>,
    /// Held while a footer is decoded that leaves no room for one on every thread.
    large_footer: Mutex<()>,
}

impl Survey<'_> {
    /// What the footer of `input` says, and the type of its key.
    fn look_at(&self, input: &Input) -> Result<(Footer, Arc<str>)> {
        let (file, _turn) = ParquetFile::read(input, self.storage, |footer_bytes| {
            let needed_bytes = 4 * MEMORY_PER_BYTE * footer_bytes;
            if needed_bytes > self.memory_bytes {
                let need = format!("the footer of {}", input.title());
                return Err(Error::Memory {
                    need,
                    memory: Size::of(needed_bytes.next_multiple_of(MIB)),
                });
            }
            Ok((needed_bytes * MAX_THREADS > self.memory_bytes).then(|| lock(&self.large_footer)))
        })?;
        let find = |key: &KeySpec| {
            file.row
                .find_all(key.parquet_paths())
                .map_err(|problem| Error::data(input.title(), problem))
        };
        let (key, arrow_types) = (self.rules.parquet_key_for(input.group), file.arrow_types());
        let arrow_type = |field: &Field| {
            let columns = file.row.members();
            let outer = columns.partition_point(|column| column.columns.end <= field.columns.start);
            arrow_types.get(&columns[outer].name).cloned().unwrap_or_default()
        };
        let (fields, is_whole_row) = (find(key)?, key.parquet_paths().is_empty());
        if is_whole_row && fields.len() > 1 && !self.rules.key.has_fields() {
            let problem =
                "it has several columns, and the inputs are lines; name one with --list-key";
            return Err(Error::data(input.title(), problem));
        }
        // A row is compared a column at a time, which means nothing unless their names agree.
        let type_name = |field: &&Field| {
            let name = (is_whole_row && fields.len() > 1).then(|| format!("{}:", field.name));
            let words = name.into_iter().chain([field.type_name()]).chain(arrow_type(field).units);
            Vec::from_iter(words).join(" ")
        };
        let type_name: Arc<str> = Vec::from_iter(fields.iter().map(type_name)).join(", ").into();
        if input.group == 0 {
            key.of_ranked_fields().try_for_each(|field| find(&field).map(drop))?;
            let schema = file.description().schema_descr();
            let describe = |it: &Field| (it.name.clone(), it.signature(schema), arrow_type(it));
            self.check_schema(file.row.members().iter().map(describe).collect(), input)?;
        }

        let groups = file.metadata.row_groups().iter();
        let row_groups = groups.map(|it| (it.num_rows() as u64, it.compressed_size() as u64));
        let memory_bytes = file.metadata.memory_size();
        let footer = Footer { key_type: 0, memory_bytes, row_groups: row_groups.collect() };
        let mut known = lock(&self.type_names);
        let shared = known.get(&type_name).cloned().unwrap_or(type_name);
        known.insert(Arc::clone(&shared));
        Ok((footer, shared))
    }

    fn check_schema(&self, own: Vec<ColumnType>, input: &Input) -> Result<()> {
        let (first, theirs) = self.schema.get_or_init(|| (input.title(), own.clone()));
        let differs = |&at: &usize| self.one_schema && own.get(at) != theirs.get(at);
        let Some(at) = (0..own.len().max(theirs.len())).find(differs) else { return Ok(()) };
        let name = excerpt(own.get(at).unwrap_or_else(|| &theirs[at]).0.as_bytes());
        let problem = format!(
            "its schema differs from that of {first} at the column {name}, so they cannot be written as one; \
             --output-dir with --mirror writes each on its own"
        );
        Err(Error::data(input.title(), problem))
    }
}
