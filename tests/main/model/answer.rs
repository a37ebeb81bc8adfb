//! The model: what the manual promises, worked out in the plainest way and with none of the product's code.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use dupmill_coordinator::options::{Kind, OutputOrder};
use dupmill_records::options::Missing;

use super::question::{File, Question};
use super::table::{self, COLUMNS};
use super::text::BOM;

/// The records of the output and of `--removed`, without their terminators.
pub struct Answer {
    pub printed: Vec<Vec<u8>>,
    pub removed: Vec<Vec<u8>>,
    pub figures: Figures,
}

/// The part of a report that follows from the data alone.
#[derive(Debug, PartialEq)]
pub struct Figures {
    pub lines: u64,
    pub bytes: u64,
    pub distinct: u64,
    pub repeated: u64,
    pub printed: u64,
    pub missing: u64,
    pub keys_by_count: Vec<u64>,
}

/// Words of the message that the job must fail with.
type Failure = &'static str;

struct Record<'a> {
    file: &'a File,
    line: usize,
    text: &'a [u8],
    /// Left out by `--skip-empty`.
    is_skipped: bool,
    key: Option<Vec<u8>>,
}

impl Answer {
    pub fn to(question: &Question) -> Result<Self, Failure> {
        let Question { kind, missing, .. } = *question;
        let records = read(question, &question.inputs)?;
        let excluded = listed(question, &question.exclude)?;
        let intersected = listed(question, &question.intersect)?;

        // Each key, with the indexes of its records.
        let mut keys = BTreeMap::<Vec<u8>, Vec<usize>>::new();
        let mut keyless = Vec::new();
        for (index, record) in records.iter().enumerate().filter(|(_, record)| !record.is_skipped) {
            match (&record.key, missing) {
                (Some(key), _) => keys.entry(key.clone()).or_default().push(index),
                (None, Missing::Empty) => keys.entry(Vec::new()).or_default().push(index),
                (None, Missing::Keep) if kind != Kind::Count => keyless.push(index),
                (None, _) => {}
            }
        }
        let counts: Vec<_> = keys.values().map(Vec::len).collect();
        // Records without a key sort where a key that starts with the terminator would, in input order.
        for index in keyless {
            keys.insert([&[question.terminator()][..], &index.to_be_bytes()].concat(), vec![index]);
        }

        let least = question.min_count.unwrap_or(1).max(if kind == Kind::Dups { 2 } else { 1 });
        let wanted = least..=question.max_count.unwrap_or(u64::MAX);
        keys.retain(|key, indexes| {
            wanted.contains(&(indexes.len() as u64))
                && !excluded.contains(key)
                && (question.intersect.is_empty() || intersected.contains(key))
        });
        let rows = arrange(question, &keys);

        let kept: BTreeSet<_> = rows.iter().map(|row| row.index).collect();
        let removed = records.iter().enumerate().filter(|(index, _)| !kept.contains(index));
        let lacks_key = |record: &&Record| !record.is_skipped && record.key.is_none();
        Ok(Self {
            printed: rows.iter().map(|row| print(question, row, &records[row.index])).collect(),
            removed: removed.map(|(_, record)| record.text.to_vec()).collect(),
            figures: Figures {
                lines: records.len() as u64,
                bytes: question.inputs.iter().map(|file| file.text.len() as u64).sum(),
                distinct: counts.len() as u64,
                repeated: counts.iter().filter(|&&count| count > 1).count() as u64,
                printed: rows.len() as u64,
                missing: records.iter().filter(lacks_key).count() as u64,
                keys_by_count: classes(&counts),
            },
        })
    }
}

/// One line of the output.
struct Row<'a> {
    key: &'a [u8],
    count: usize,
    index: usize,
}

fn arrange<'a>(question: &Question, keys: &'a BTreeMap<Vec<u8>, Vec<usize>>) -> Vec<Row<'a>> {
    let by_count = question.kind == Kind::Count || question.top.is_some();
    let usual = if by_count { OutputOrder::Count } else { OutputOrder::Input };
    let order = question.order.unwrap_or(usual);
    let mut keys: Vec<_> = keys.iter().collect();
    if order == OutputOrder::Count {
        keys.sort_by_key(|(_, indexes)| Reverse(indexes.len()));
    }
    keys.truncate(question.top.map_or(usize::MAX, |top| top as usize));
    let mut rows = Vec::new();
    for (key, indexes) in keys {
        let printed = if question.all { indexes } else { &indexes[..1] };
        rows.extend(printed.iter().map(|&index| Row { key, count: indexes.len(), index }));
    }
    if order == OutputOrder::Input {
        rows.sort_by_key(|row| row.index);
    }
    rows
}

fn print(question: &Question, row: &Row, record: &Record) -> Vec<u8> {
    let mut columns = String::new();
    let separator = if question.is_csv() && question.kind != Kind::Count { ',' } else { '\t' };
    if question.with_count || question.kind == Kind::Count {
        columns += &format!("{}{separator}", row.count);
    }
    if question.locate {
        columns += &format!("{}:{}{separator}", record.file.path.display(), record.line);
    }
    [columns.as_bytes(), if question.kind == Kind::Count { row.key } else { record.text }].concat()
}

fn classes(counts: &[usize]) -> Vec<u64> {
    let mut classes = Vec::new();
    for count in counts {
        let class = count.next_power_of_two().ilog2() as usize;
        classes.resize(classes.len().max(class + 1), 0);
        classes[class] += 1;
    }
    classes
}

fn listed(question: &Question, lists: &[File]) -> Result<BTreeSet<Vec<u8>>, Failure> {
    let mut keys = BTreeSet::new();
    for list in lists.chunks(1) {
        for record in read(question, list)?.into_iter().filter(|record| !record.is_skipped) {
            keys.extend(record.key.or((question.missing == Missing::Empty).then(Vec::new)));
        }
    }
    Ok(keys)
}

/// The records of files that are judged together.
fn read<'a>(question: &Question, files: &'a [File]) -> Result<Vec<Record<'a>>, Failure> {
    let (raw, terminator) = (question.raw || question.zero_terminated, question.terminator());
    let mut records = Vec::new();
    for file in files.iter().filter(|_| question.table.is_some()) {
        let record = |row: &'a table::Row| Record {
            file,
            line: row.line,
            text: &row.text,
            is_skipped: false,
            key: row_key(question, row),
        };
        records.extend(file.rows.iter().map(record));
    }
    for file in files.iter().filter(|_| question.table.is_none()) {
        let text = file.text.strip_prefix(BOM).filter(|_| !raw).unwrap_or(&file.text);
        let start = &file.text[..file.text.len().min(64 << 10)];
        let has_returns = !raw
            && !start.contains(&b'\n')
            && start.iter().filter(|&&byte| byte == b'\r').count() > 1;
        let terminator = if has_returns { b'\r' } else { terminator };
        for (line, text) in (1..).zip(text.split_inclusive(|&byte| byte == terminator)) {
            let without_return = text.strip_suffix(b"\r\n").filter(|_| !raw);
            let text = without_return.or(text.strip_suffix(&[terminator])).unwrap_or(text);
            let is_skipped = question.skip_empty && text.trim_ascii().is_empty();
            records.push(Record { file, line, text, is_skipped, key: key(question, text) });
        }
    }
    let judged = records.iter().filter(|record| !record.is_skipped);
    let missing = judged.clone().filter(|record| record.key.is_none()).count();
    if missing > 0 && (question.missing == Missing::Error || missing == judged.count()) {
        return Err(if question.missing == Missing::Error { "has no key" } else { "has the key" });
    }
    Ok(records)
}

fn key(question: &Question, record: &[u8]) -> Option<Vec<u8>> {
    let Some((_, ranges)) = question.fields else { return Some(fold(question, record)) };
    let fields: Vec<_> = match question.on_commas {
        true => record.split(|&byte| byte == b',').collect(),
        false => {
            record.split(|byte| b" \n".contains(byte)).filter(|field| !field.is_empty()).collect()
        }
    };
    let mut chosen = Vec::new();
    for &(first, last) in ranges {
        let last = last.unwrap_or(fields.len().saturating_sub(1).max(first));
        chosen.extend(fields.get(first..=last)?.iter().map(|field| fold(question, field)));
    }
    chosen.iter().any(|field| !field.is_empty()).then(|| chosen.join(&b'\t'))
}

fn row_key(question: &Question, row: &table::Row) -> Option<Vec<u8>> {
    let (format, columns) = question.table?;
    let cell = |&column: &usize| {
        String::from_utf8(fold(question, row.cells[column].as_ref()?.as_bytes())).ok()
    };
    let cells: Vec<_> = columns.iter().map(cell).collect::<Option<_>>()?;
    let printed: Vec<_> = cells.iter().map(|cell| format.printed(cell)).collect();
    cells.iter().any(|cell| !cell.is_empty()).then(|| printed.join("\t").into())
}

/// What comes before the records of an output, which has `added_columns` unless it is that of `--removed`.
pub fn header(question: &Question, added_columns: bool) -> Vec<u8> {
    if !question.is_csv() || question.kind == Kind::Count {
        return Vec::new();
    }
    let added = [(question.with_count, "count"), (question.locate, "location")];
    let added = added
        .into_iter()
        .filter_map(|(is_added, name)| (is_added && added_columns).then_some(name));
    let bom = if question.inputs[0].text.starts_with(BOM) { BOM } else { b"" };
    [bom, added.chain(COLUMNS).collect::<Vec<_>>().join(",").as_bytes(), b"\n"].concat()
}

fn fold(question: &Question, field: &[u8]) -> Vec<u8> {
    let field = if question.trim { field.trim_ascii() } else { field };
    if !question.ignore_case {
        return field.to_vec();
    }
    let lower = |chunk: std::str::Utf8Chunk| {
        [chunk.valid().to_lowercase().as_bytes(), chunk.invalid()].concat()
    };
    field.utf8_chunks().flat_map(lower).collect()
}
