//! A schema as a tree of structs, lists and values, without the levels that Parquet wraps a list in.

use std::ops::Range;

use dupmill_keys::{Selector, excerpt};
use parquet::basic::{ConvertedType, Repetition};
use parquet::schema::types::{SchemaDescriptor, Type};

use super::value::Kind;
use crate::input::added_columns::AddedValue;

/// How many names a message lists.
const LISTED_NAMES: usize = 20;

/// Stands for a field that a file lacks.
pub(super) static NO_COLUMN: Field = Field {
    name: String::new(),
    defined: 0,
    columns: 0..0,
    shape: Shape::Added(AddedValue::Null),
    in_key: InKey::All,
};

/// A part of a row, or the whole.
#[derive(Clone, Debug)]
pub(super) struct Field {
    pub name: String,
    /// The least definition level at which it is not null.
    pub defined: i16,
    /// The columns that hold it. There is at least one, unless it is the row or is added.
    pub columns: Range<usize>,
    pub shape: Shape,
    pub in_key: InKey,
}

/// How much of a field is in a key. Its lists are read whole, as JSON, and paths are followed from there.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum InKey {
    All,
    /// What is at the rest of a path, such as `[].content`.
    At(String),
    /// All but what is at these.
    AllBut(Vec<String>),
}

#[derive(Clone, Debug)]
pub(super) enum Shape {
    Added(AddedValue),
    Value(Kind),
    Struct(Vec<Field>),
    /// It has an item from the definition level `filled` on, and one more for each slot with this
    /// `repetition` level. The items of a map are structs of a key and a value.
    List {
        item: Box<Field>,
        filled: i16,
        repetition: i16,
        is_map: bool,
    },
}

impl Field {
    /// The rows of `schema`.
    pub fn row(schema: &SchemaDescriptor) -> Self {
        TreeBuilder { schema, columns: 0 }.content(schema.root_schema(), 0, 0)
    }

    /// Its members, if it is a struct.
    pub fn members(&self) -> &[Self] {
        if let Shape::Struct(members) = &self.shape { members } else { &[] }
    }

    /// A column that is not stored.
    pub fn added(name: &str, value: AddedValue) -> Self {
        Self { name: name.into(), shape: Shape::Added(value), ..NO_COLUMN.clone() }
    }

    /// The member at `path`, if there is one. A name is matched in any letter case, unless one column has it exactly.
    pub fn find(&self, path: &str) -> Result<Option<&Self>, String> {
        let (mut all, wanted) = (Vec::new(), path.strip_prefix('.').unwrap_or(path));
        self.list_paths("", &mut all);
        let exact: Vec<_> = all.iter().filter(|(own, _)| own == path || own == wanted).collect();
        let is_alike = |(own, _): &&(String, _)| own.trim().to_lowercase() == wanted.to_lowercase();
        let found = if exact.is_empty() { all.iter().filter(is_alike).collect() } else { exact };
        match found[..] {
            [] | [_] => Ok(found.first().map(|(_, field)| *field)),
            _ => Err(format!(
                "several of its columns are called {}; write the name of one exactly",
                excerpt(path.as_bytes())
            )),
        }
    }

    /// The same, but `path` may go on into a list, which is then returned with the rest of the path.
    pub fn find_key(&self, path: &str) -> Result<Option<Self>, String> {
        if let Some(field) = self.find(path)? {
            return Ok(Some(field.clone()));
        }
        for (end, _) in path.match_indices(['.', '[']) {
            if let Some(list @ Self { shape: Shape::List { .. }, .. }) = self.find(&path[..end])?
                && list.has_path(&path[end..])
            {
                return Ok(Some(Self { in_key: InKey::At(path[end..].into()), ..list.clone() }));
            }
        }
        Ok(None)
    }

    /// Whether a value of its type can have something at the `rest` of a path.
    fn has_path(&self, rest: &str) -> bool {
        match &self.shape {
            _ if rest.is_empty() => true,
            Shape::List { is_map: true, .. } => rest.starts_with('.'),
            Shape::List { item, .. } => Selector::split_off(rest).is_some_and(|(selector, rest)| {
                let lacks_member = matches!(selector, Selector::Where { path, .. } if !path.is_empty() && !item.has_path(&format!(".{path}")));
                !lacks_member && item.has_path(rest)
            }),
            _ => self.members().iter().any(|member| {
                let rest = rest.strip_prefix('.').and_then(|it| it.strip_prefix(&member.name));
                rest.is_some_and(|rest| (rest.is_empty() || rest.starts_with(['.', '['])) && member.has_path(rest))
            }),
        }
    }

    /// If `path` leads into a list, has the column that holds the list leave that part out of a key.
    pub fn leave_out_of_list(&mut self, path: &str) {
        let Shape::Struct(columns) = &mut self.shape else { return };
        let path = path.strip_prefix('.').unwrap_or(path);
        for column in columns {
            let Some((name, rest)) = path.split_at_checked(column.name.len()) else { continue };
            if name.eq_ignore_ascii_case(&column.name)
                && rest.starts_with(['.', '['])
                && column.has_path(rest)
            {
                match &mut column.in_key {
                    InKey::AllBut(rests) => rests.push(rest.into()),
                    all => *all = InKey::AllBut(vec![rest.into()]),
                }
            }
        }
    }

    /// Takes out the member at `path`, if there is one, and any struct that is then empty.
    pub fn remove(&mut self, path: &str) -> Result<(), String> {
        if let Some(found) = self.find(path)? {
            *self = self.without(found);
        }
        Ok(())
    }

    fn without(&self, removed: &Self) -> Self {
        let Shape::Struct(members) = &self.shape else { return self.clone() };
        let others = members.iter().filter(|member| !std::ptr::eq(*member, removed));
        let others = others.map(|member| member.without(removed));
        let members =
            others.filter(|it| !matches!(&it.shape, Shape::Struct(left) if left.is_empty()));
        Self {
            name: self.name.clone(),
            columns: self.columns.clone(),
            shape: Shape::Struct(members.collect()),
            in_key: InKey::All,
            ..*self
        }
    }

    /// What to say if nothing is at `path`.
    pub fn lack_of(&self, path: &str) -> String {
        let mut all = Vec::new();
        self.list_paths("", &mut all);
        for at in (0..all.len()).rev() {
            if let (path, Self { shape: Shape::List { item, is_map: false, .. }, .. }) =
                all[at].clone()
            {
                let mut inner = Vec::new();
                item.list_paths(&format!("{path}[]."), &mut inner);
                all.splice(at + 1..at + 1, inner);
            }
        }
        let names = all.iter().take(LISTED_NAMES).map(|(own, _)| excerpt(own.as_bytes()));
        let more = if all.len() > LISTED_NAMES { " and more" } else { "" };
        format!(
            "it has no column {}, only {}{more}",
            excerpt(path.as_bytes()),
            Vec::from_iter(names).join(", ")
        )
    }

    fn list_paths<'a>(&'a self, prefix: &str, all: &mut Vec<(String, &'a Self)>) {
        for member in self.members() {
            let path = format!("{prefix}{}", member.name);
            all.push((path.clone(), member));
            member.list_paths(&(path + "."), all);
        }
    }

    /// Its type, for messages. Values can be equal only if their types have one name.
    pub fn type_name(&self) -> String {
        self.describe(&|_, kind| kind.map_or_else(String::new, Kind::name))
    }

    /// A text that is the same for two fields exactly if one's columns can be written as the other's.
    pub fn signature(&self, schema: &SchemaDescriptor) -> String {
        let stored = |field: &Self, kind: Option<Kind>| {
            let column = schema.column(field.columns.start);
            let length = column.type_length().max(0);
            let value = kind
                .map(|kind| (kind, column.physical_type(), length, column.type_precision().max(0)));
            format!("{} {value:?}", field.defined)
        };
        format!("{:?} {}", self.name, self.describe(&stored))
    }

    /// Its tree, with what `detail` says of each part, given its kind if it is a value.
    fn describe(&self, detail: &dyn Fn(&Self, Option<Kind>) -> String) -> String {
        let member = |member: &Self| format!("{}: {}", member.name, member.describe(detail));
        match &self.shape {
            Shape::Added(_) => String::new(),
            Shape::Value(kind) => detail(self, Some(*kind)),
            Shape::Struct(members) => {
                format!(
                    "{{{}}}{}",
                    Vec::from_iter(members.iter().map(member)).join(", "),
                    detail(self, None)
                )
            }
            Shape::List { item, is_map, .. } => {
                let noun = if *is_map { "map" } else { "list" };
                format!("{noun} of {}{}", item.describe(detail), detail(self, None))
            }
        }
    }
}

/// Walks a schema in the order of its columns.
struct TreeBuilder<'a> {
    schema: &'a SchemaDescriptor,
    /// How many it has passed.
    columns: usize,
}

impl TreeBuilder<'_> {
    /// The field `own`, in something that has these levels.
    fn field(&mut self, own: &Type, definition: i16, repetition: i16) -> Field {
        match own.get_basic_info().repetition() {
            Repetition::REQUIRED => self.content(own, definition, repetition),
            Repetition::OPTIONAL => self.content(own, definition + 1, repetition),
            Repetition::REPEATED => {
                let item = self.content(own, definition + 1, repetition + 1);
                list(own, item, definition, repetition, false)
            }
        }
    }

    /// What `own` holds where it is there, with these levels.
    fn content(&mut self, own: &Type, definition: i16, repetition: i16) -> Field {
        let (first, annotation) = (self.columns, own.get_basic_info().converted_type());
        let is_map = matches!(annotation, ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE);
        let shape = if own.is_primitive() {
            self.columns += 1;
            Shape::Value(Kind::of(&self.schema.column(first)))
        } else if let [inner] = own.get_fields()
            && (is_map || annotation == ConvertedType::LIST)
            && inner.get_basic_info().repetition() == Repetition::REPEATED
        {
            // Older writers have no level between the repeated one and the item.
            let is_item = is_map
                || inner.name() == "array"
                || inner.name() == format!("{}_tuple", own.name());
            let item = match if inner.is_group() { inner.get_fields() } else { &[] } {
                [item] if !is_item => self.field(item, definition + 1, repetition + 1),
                _ => self.content(inner, definition + 1, repetition + 1),
            };
            return list(own, item, definition, repetition, is_map);
        } else {
            let members =
                own.get_fields().iter().map(|member| self.field(member, definition, repetition));
            Shape::Struct(members.filter(|member| !member.columns.is_empty()).collect())
        };
        Field {
            name: own.name().into(),
            defined: definition,
            columns: first..self.columns,
            shape,
            in_key: InKey::All,
        }
    }
}

fn list(own: &Type, item: Field, defined: i16, outer_repetition: i16, is_map: bool) -> Field {
    let (columns, is_map) = (item.columns.clone(), is_map && item.members().len() == 2);
    let (item, filled, repetition) = (item.into(), defined + 1, outer_repetition + 1);
    Field {
        name: own.name().into(),
        defined,
        columns,
        shape: Shape::List { item, filled, repetition, is_map },
        in_key: InKey::All,
    }
}
