//! What the metadata `ARROW:schema` says of columns beyond their Parquet types.
//!
//! pyarrow and Polars apply it to every row of a file. So rows that are put under another file's
//! metadata may be read back as other values, or not at all.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use polars_arrow_format::ipc::planus::{self, ReadAsRoot};
use polars_arrow_format::ipc::{self, FieldRef, MessageHeaderRef, MessageRef, TypeRef};

use super::metadata::{ARROW_SCHEMA, Metadata};
use crate::input::added_columns::AddedType;

/// All but old writers put this before a message's length.
const MARKER: [u8; 4] = [0xff; 4];
/// Copying a field recurses once for each level.
const MAX_DEPTH: usize = 200;

/// What Arrow adds to the type of a column, and of the fields within it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct ArrowType {
    /// The units of its durations and of pandas' periods, which Parquet stores as bare integers.
    pub units: Vec<String>,
    /// Whatever narrows its values or gives them a meaning: the labels of an enum, short dictionary
    /// indexes, a list's length, or an extension such as pandas' periods.
    limits: Vec<String>,
    /// Whether the order of its dictionary is the order of its values, as in an ordered categorical of pandas.
    pub is_ordered: bool,
    /// Whether it is an enum of Polars.
    pub is_enum: bool,
}

/// A column as Arrow describes it.
#[derive(Clone, Debug, Default)]
pub(super) struct ArrowColumn {
    pub name: String,
    pub kind: ArrowType,
    /// `None` if it is of a type that the library does not know.
    pub field: Option<ipc::Field>,
}

/// The columns in `metadata`. Metadata that cannot be decoded adds nothing, as for its readers.
pub(super) fn decode(metadata: &Metadata) -> Vec<ArrowColumn> {
    let bytes = metadata
        .get(ARROW_SCHEMA)
        .and_then(|text| BASE64_STANDARD.decode(text).ok())
        .unwrap_or_default();
    let framed = bytes.strip_prefix(&MARKER).unwrap_or(&bytes);
    columns(framed.get(4..).unwrap_or_default()).unwrap_or_default()
}

/// The value of `ARROW:schema` for these `fields`. pyarrow takes the other `metadata` from there too.
pub(super) fn encode(fields: Vec<ipc::Field>, metadata: &Metadata) -> String {
    let others = metadata.0.iter().filter(|pair| pair.key != ARROW_SCHEMA);
    let others = others.map(|pair| ipc::KeyValue {
        key: Some(pair.key.clone()),
        value: Some(pair.value.clone().unwrap_or_default()),
    });
    let schema = ipc::Schema {
        endianness: ipc::Endianness::Little,
        fields: Some(fields),
        custom_metadata: Some(others.collect()),
        features: None,
    };
    let header = Some(ipc::MessageHeader::Schema(schema.into()));
    let message = ipc::Message {
        version: ipc::MetadataVersion::V5,
        header,
        body_length: 0,
        custom_metadata: None,
    };
    let mut bytes = planus::Builder::new().finish(&message, None).to_vec();
    bytes.resize(bytes.len().next_multiple_of(8), 0);
    BASE64_STANDARD.encode([&MARKER[..], &(bytes.len() as u32).to_le_bytes(), &bytes].concat())
}

impl ArrowColumn {
    /// A column that dupmill adds.
    pub fn added(name: &str, kind: AddedType) -> Self {
        let kind = match kind {
            AddedType::Integer => {
                ipc::Type::Int(ipc::Int { bit_width: 64, is_signed: true }.into())
            }
            AddedType::Date => ipc::Type::Date(ipc::Date { unit: ipc::DateUnit::Day }.into()),
            AddedType::Boolean => ipc::Type::Bool(ipc::Bool {}.into()),
            AddedType::Text => ipc::Type::Utf8(ipc::Utf8 {}.into()),
        };
        let field = ipc::Field {
            name: Some(name.into()),
            nullable: true,
            type_: Some(kind),
            dictionary: None,
            children: Some(Vec::new()),
            custom_metadata: None,
        };
        Self { name: name.into(), kind: ArrowType::default(), field: Some(field) }
    }
}

fn columns(message: &[u8]) -> planus::Result<Vec<ArrowColumn>> {
    let mut columns = Vec::new();
    let Some(MessageHeaderRef::Schema(schema)) = MessageRef::read_as_root(message)?.header()?
    else {
        return Ok(columns);
    };
    // A damaged message could share its fields among many parents.
    let mut steps = 0..message.len();
    for column in schema.fields()?.into_iter().flatten() {
        let (column, mut kind) = (column?, ArrowType::default());
        let (mut unseen, mut is_shallow) = (vec![(column, 0)], true);
        while let Some(((field, depth), _)) = unseen.pop().zip(steps.next()) {
            kind.add(field)?;
            is_shallow &= depth < MAX_DEPTH;
            for (child, _) in field.children()?.into_iter().flatten().zip(&mut steps) {
                unseen.push((child?, depth + 1));
            }
        }
        let field = (is_shallow && !steps.is_empty()).then(|| column.try_into().ok()).flatten();
        columns.push(ArrowColumn { name: column.name()?.unwrap_or_default().into(), kind, field });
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
        if let Some(dictionary) = field.dictionary()? {
            self.is_ordered |= dictionary.is_ordered()?;
            if let Some(index) = dictionary.index_type()?
                && let bits @ ..32 = index.bit_width()?
            {
                self.limits.push(format!("{bits} bits"));
            }
        }
        let mut pairs = BTreeMap::new();
        for pair in field.custom_metadata()?.into_iter().flatten() {
            let pair = pair?;
            pairs.insert(pair.key()?.unwrap_or_default(), pair.value()?.unwrap_or_default());
        }
        if pairs.get("ARROW:extension:name") == Some(&"pandas.period") {
            self.units.extend(
                pairs.get("ARROW:extension:metadata").map(|frequency| frequency.to_string()),
            );
        }
        for (key, value) in pairs {
            let is_enum = key.starts_with("_PL_ENUM_VALUES");
            self.is_enum |= is_enum;
            self.limits
                .extend((is_enum || key.starts_with("ARROW:extension:")).then(|| value.into()));
        }
        Ok(())
    }
}
