//! What the metadata `ARROW:schema` says of columns beyond their Parquet types.
//!
//! pyarrow and Polars apply it to every row of a file. So rows that are put under another file's
//! metadata may be read back as other values, or not at all.

use std::collections::BTreeMap;

use base64::Engine;
use polars_arrow_format::ipc::planus::{self, ReadAsRoot};
use polars_arrow_format::ipc::{FieldRef, MessageHeaderRef, MessageRef, TypeRef};

use super::ParquetFile;

/// What Arrow adds to the type of a column, and of the fields within it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct ArrowType {
    /// The units of its durations, which Parquet stores as bare integers.
    pub units: Vec<String>,
    /// Whatever narrows its values: the labels of an enum, short dictionary indexes, or a list's length.
    limits: Vec<String>,
}

impl ParquetFile {
    /// Those of its columns, by name. Metadata that cannot be decoded adds nothing, as for its readers.
    pub(super) fn arrow_types(&self) -> BTreeMap<String, ArrowType> {
        let mut metadata = self.description().key_value_metadata().into_iter().flatten();
        let stored = metadata.find(|pair| pair.key == "ARROW:schema");
        let decode = |text: &String| base64::prelude::BASE64_STANDARD.decode(text).ok();
        let bytes = stored.and_then(|pair| decode(pair.value.as_ref()?)).unwrap_or_default();
        // The message comes after its length, and all but old writers put a marker before that.
        let framed = bytes.strip_prefix(&[0xff; 4]).unwrap_or(&bytes);
        columns(framed.get(4..).unwrap_or_default()).unwrap_or_default()
    }
}

fn columns(message: &[u8]) -> planus::Result<BTreeMap<String, ArrowType>> {
    let mut columns = BTreeMap::new();
    let Some(MessageHeaderRef::Schema(schema)) = MessageRef::read_as_root(message)?.header()?
    else {
        return Ok(columns);
    };
    // A damaged message could share its fields among many parents.
    let mut steps = 0..message.len();
    for column in schema.fields()?.into_iter().flatten() {
        let (column, mut own) = (column?, ArrowType::default());
        let mut unseen = vec![column];
        while let Some((field, _)) = unseen.pop().zip(steps.next()) {
            own.add(field)?;
            for (child, _) in field.children()?.into_iter().flatten().zip(&mut steps) {
                unseen.push(child?);
            }
        }
        columns.insert(column.name()?.unwrap_or_default().into(), own);
    }
    Ok(columns)
}

impl ArrowType {
    fn add(&mut self, field: FieldRef) -> planus::Result<()> {
        match field.type_()? {
            Some(TypeRef::Duration(duration)) => {
                self.units.push(format!("{:?}s", duration.unit()?).to_lowercase())
            }
            Some(TypeRef::FixedSizeList(list)) => {
                self.limits.push(format!("{} items", list.list_size()?))
            }
            _ => {}
        }
        if let Some(dictionary) = field.dictionary()?
            && let Some(index) = dictionary.index_type()?
            && let bits @ ..32 = index.bit_width()?
        {
            self.limits.push(format!("{bits} bits"));
        }
        for pair in field.custom_metadata()?.into_iter().flatten() {
            let pair = pair?;
            if pair.key()?.is_some_and(|key| key.starts_with("_PL_ENUM_VALUES")) {
                self.limits.extend(pair.value()?.map(String::from));
            }
        }
        Ok(())
    }
}
