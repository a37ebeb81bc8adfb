//! Reads the footer of each Parquet file before a job starts, and refuses the job if they do not fit it.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};

use dupmill_common::error::{Error, Result};
use dupmill_common::size::{MIB, Size};
use dupmill_common::threads::{lock, map_in_parallel};

use super::ParquetFile;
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
    /// Notes each Parquet file's row groups and the type of its key. The inputs may have to have `one_schema`.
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
        let mut footers = Vec::new();
        for indexes in <[_; 2]>::from(indexes.split_at(indexes.len().min(1))) {
            let threads = if self.is_remote() { MAX_THREADS } else { 1 };
            footers.extend(map_in_parallel(indexes.len(), threads, |at| {
                survey.look_at(&self.inputs[indexes[at]])
            })?);
        }

        // Types are numbered again, in the order of the files, so that the usual one is 0.
        let type_names: BTreeMap<_, _> =
            lock(&survey.type_names).iter().map(|(name, &found)| (found, name.clone())).collect();
        let (mut types, mut warned_group) = (Vec::new(), 0);
        for (index, mut footer) in indexes.into_iter().zip(footers) {
            let (input, found) = (&mut self.inputs[index], footer.key_type);
            let known = types.iter().position(|&known| known == found);
            footer.key_type = match known {
                // Text has no types, so a list's keys match it by their text.
                _ if !rules.key.is_parquet() => 0,
                Some(known) => known,
                None if input.group == 0 => {
                    types.push(found);
                    types.len() - 1
                }
                None => types.len(),
            };
            let is_foreign = rules.key.is_parquet() && footer.key_type == types.len();
            if is_foreign && std::mem::replace(&mut warned_group, input.group) != input.group {
                observer.warn(&format!(
                    "the keys of {} have the type {}, and those of the input {}, so they match nothing",
                    input.title(),
                    excerpt(type_names[&found].as_bytes()),
                    excerpt(type_names[&types[0]].as_bytes()),
                ));
            }
            input.footer = Some(footer.into());
        }
        self.key_types = types.len();
        Ok(())
    }
}

struct Survey<'a> {
    rules: &'a Rules,
    one_schema: bool,
    memory_bytes: usize,
    storage: &'a Storage,
    /// The first input's title, and the name and signature of each of its columns.
    schema: OnceLock<(String, Vec<(String, String)>)>,
    /// The types of key so far, each with a number.
    type_names: Mutex<BTreeMap<String, usize>>,
    /// Held while a footer is decoded that leaves no room for one on every thread.
    large_footer: Mutex<()>,
}

impl Survey<'_> {
    fn look_at(&self, input: &Input) -> Result<Footer> {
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
        let key = self.rules.parquet_key_for(input.group);
        let type_names: Vec<_> = find(key)?.into_iter().map(Field::type_name).collect();
        if input.group == 0 {
            key.of_ranked_field().as_ref().map(find).transpose()?;
            self.check_schema(&file, input)?;
        }
        let mut known = lock(&self.type_names);
        let (next, groups) = (known.len(), file.metadata.row_groups().iter());
        Ok(Footer {
            key_type: *known.entry(type_names.join(", ")).or_insert(next),
            memory_bytes: file.metadata.memory_size(),
            row_groups: groups
                .map(|it| (it.num_rows() as u64, it.compressed_size() as u64))
                .collect(),
        })
    }

    fn check_schema(&self, file: &ParquetFile, input: &Input) -> Result<()> {
        let describe =
            |it: &Field| (it.name.clone(), it.signature(file.description().schema_descr()));
        let own: Vec<_> = file.row.members().iter().map(describe).collect();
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
