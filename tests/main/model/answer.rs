//! The model: what the manual promises, worked out in the plainest way and with none of the product's code.

use std::cmp::{Ordering, Reverse};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use dupmill_coordinator::options::{Kind, OutputOrder};
use dupmill_formats::options::Missing;
use serde_json::{Value, json};

use super::question::{File, Keep, Question};
use super::table::{self, COLUMNS, TableFormat};
use super::text::BOM;

/// The records of the output and of `--removed`, without their terminators.
pub struct Answer {
    pub printed: Vec<Vec<u8>>,
    /// How many of those are of each input.
    pub printed_by_input: Vec<usize>,
    /// The whole text of the file that mirrors each input, unless they are Parquet.
    pub mirrored: Vec<Vec<u8>>,
    pub removed: Vec<Vec<u8>>,
    pub audit: Vec<Value>,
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
    pub dropped: BTreeMap<String, u64>,
    pub keys_by_count: Vec<u64>,
}

/// Words of the message that the job must fail with.
type Failure = &'static str;

struct Record<'a> {
    file: &'a File,
    line: usize,
    text: &'a [u8],
    /// Where its file has it, with its line end.
    place: Range<usize>,
    /// Left out by `--skip-empty`.
    is_skipped: bool,
    key: Option<Vec<u8>>,
    /// What `--keep` goes by.
    length: usize,
    field: &'a [u8],
    has_field: bool,
}

impl Answer {
    pub fn to(question: &Question) -> Result<Self, Failure> {
        let Question { kind, missing, .. } = *question;
        let records = read(question, &question.inputs)?;
        let excluded = listed(question, &question.exclude)?;
        let intersected = listed(question, &question.intersect)?;

        check_names(question, &records)?;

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
        // The reason to drop each record that has been counted, and the record that stands for its key.
        let mut verdicts = BTreeMap::new();
        keys.retain(|key, indexes| {
            let reason = if excluded.contains(key) {
                "excluded"
            } else if !question.intersect.is_empty() && !intersected.contains(key) {
                "not_listed"
            } else if !wanted.contains(&(indexes.len() as u64)) {
                "count"
            } else {
                "duplicate"
            };
            indexes.sort_by(|a, b| prefer(question.keep, (*a, &records[*a]), (*b, &records[*b])));
            verdicts.extend(indexes.iter().map(|&index| (index, (reason, &records[indexes[0]]))));
            reason == "duplicate"
        });
        let rows = arrange(question, &keys);

        let kept: BTreeSet<_> = rows.iter().map(|row| row.index).collect();
        let removed = records.iter().enumerate().filter(|(index, _)| !kept.contains(index));
        let place = |record: &Record| json!({"file": record.file.path, "line": record.line});
        let explain = |(index, record): (usize, &Record)| {
            let mut line = place(record);
            line["reason"] = match verdicts.get(&index) {
                Some((reason, _)) => reason,
                None if missing == Missing::Skip => "missing",
                None => "empty",
            }
            .into();
            if let Some(("duplicate", kept)) = verdicts.get(&index) {
                line["kept"] = place(kept);
            }
            line
        };
        let audit: Vec<_> = removed.clone().map(explain).collect();
        let reasons = ["missing", "empty", "excluded", "not_listed", "count", "duplicate"];
        let has_reasons = matches!(kind, Kind::Uniq | Kind::Filter) && question.top.is_none();
        let tally = |reason: &str| {
            (reason.into(), audit.iter().filter(|line| line["reason"] == reason).count() as u64)
        };
        let dropped = reasons.into_iter().filter(|_| has_reasons).map(tally).collect();
        let of_input = |file: &File| {
            rows.iter().filter(|row| records[row.index].file.path == file.path).count()
        };
        let lacks_key = |record: &&Record| !record.is_skipped && record.key.is_none();
        Ok(Self {
            printed: rows.iter().map(|row| print(question, row, &records[row.index])).collect(),
            removed: removed.map(|(_, record)| record.text.to_vec()).collect(),
            printed_by_input: question.inputs.iter().map(of_input).collect(),
            mirrored: question
                .inputs
                .iter()
                .enumerate()
                .filter(|_| question.mirror && !question.is_parquet())
                .map(|(input, _)| mirror(question, input, &records, &rows))
                .collect(),
            audit,
            figures: Figures {
                dropped,
                lines: records.len() as u64,
                bytes: question.inputs.iter().map(|file| file.bytes).sum(),
                distinct: counts.len() as u64,
                repeated: counts.iter().filter(|&&count| count > 1).count() as u64,
                printed: rows.len() as u64,
                missing: records.iter().filter(lacks_key).count() as u64,
                keys_by_count: classes(&counts),
            },
        })
    }
}

/// Which of two records, each with its index, has the better claim to stand for their key.
fn prefer(keep: Keep, (a, one): (usize, &Record), (b, other): (usize, &Record)) -> Ordering {
    let number = |record: &Record| str::from_utf8(record.field).unwrap().parse::<f64>().unwrap();
    let claim = match keep {
        Keep::First => Ordering::Equal,
        Keep::Last => b.cmp(&a),
        Keep::Longest => other.length.cmp(&one.length),
        _ if one.field.is_empty() || other.field.is_empty() => {
            one.field.is_empty().cmp(&other.field.is_empty())
        }
        Keep::Field { greatest, as_numbers } => {
            let rising = if as_numbers {
                number(one).partial_cmp(&number(other)).unwrap()
            } else {
                one.field.cmp(other.field)
            };
            if greatest { rising.reverse() } else { rising }
        }
    };
    claim.then(a.cmp(&b))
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
        let printed =
            if question.all || question.kind == Kind::Filter { indexes } else { &indexes[..1] };
        rows.extend(printed.iter().map(|&index| Row { key, count: indexes.len(), index }));
    }
    if order == OutputOrder::Input {
        rows.sort_by_key(|row| row.index);
    }
    rows
}

/// The text of an `input` without the records that are not among the `rows`.
fn mirror(question: &Question, input: usize, records: &[Record], rows: &[Row]) -> Vec<u8> {
    let file = &question.inputs[input];
    let (mut text, mut done) = (Vec::new(), 0);
    if question.is_csv() {
        text = header(question, input, true);
        text.pop();
        done = header(question, input, false).len() - 1;
    }
    for (index, record) in
        records.iter().enumerate().filter(|(_, record)| record.file.path == file.path)
    {
        text.extend(&file.text[done..record.place.start]);
        if let Ok(at) = rows.binary_search_by_key(&index, |row| row.index) {
            text.extend(match question.table {
                Some((TableFormat::Json, _)) => with_members(question, &rows[at], record),
                _ => print(question, &rows[at], record),
            });
            text.extend(&file.text[record.place.start + record.text.len()..record.place.end]);
        }
        done = record.place.end;
    }
    [&text, &file.text[done..]].concat()
}

/// A JSON object, with any count and location as its first members.
fn with_members(question: &Question, row: &Row, record: &Record) -> Vec<u8> {
    let count = question.with_count.then(|| format!("\"count\":{}", row.count));
    let location = question
        .locate
        .then(|| format!("\"location\":\"{}:{}\"", record.file.path.display(), record.line));
    let own = str::from_utf8(&record.text[1..record.text.len() - 1]).unwrap();
    let members: Vec<_> =
        count.into_iter().chain(location).chain((!own.is_empty()).then(|| own.into())).collect();
    format!("{{{}}}", members.join(",")).into()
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
            place: row.place.start..row.place.end.min(file.text.len()),
            is_skipped: false,
            key: row_key(question, row),
            length: match question.table {
                Some((_, columns)) if question.is_parquet() => {
                    columns.iter().flat_map(|&at| &row.cells[at]).map(String::len).sum()
                }
                _ => row.text.len(),
            },
            field: row.cells[2].as_ref().map_or(&[], String::as_bytes),
            has_field: has_column(question, row, 2),
        };
        records.extend(file.rows.iter().map(record));
    }
    for file in files.iter().filter(|_| question.table.is_none()) {
        let text = file.text.strip_prefix(BOM).filter(|_| !raw).unwrap_or(&file.text);
        let start = &file.text[..file.text.len().min(64 << 10)];
        let has_returns = !raw
            && !start.contains(&b'\n')
            && start.iter().filter(|&&byte| byte == b'\r').count()
                > usize::from(start.len() == 64 << 10);
        let terminator = if has_returns { b'\r' } else { terminator };
        for (line, text) in (1..).zip(text.split_inclusive(|&byte| byte == terminator)) {
            let start = text.as_ptr().addr() - file.text.as_ptr().addr();
            let place = start..start + text.len();
            let without_return = text.strip_suffix(b"\r\n").filter(|_| !raw);
            let text = without_return.or(text.strip_suffix(&[terminator])).unwrap_or(text);
            let is_skipped = question.skip_empty && text.trim_ascii().is_empty();
            let (key, field) = (key(question, text), fields(question, text).get(1).copied());
            let (has_field, field) = (field.is_some(), field.unwrap_or_default());
            records.push(Record {
                file,
                line,
                text,
                place,
                is_skipped,
                key,
                length: text.len(),
                field,
                has_field,
            });
        }
    }
    let judged = records.iter().filter(|record| !record.is_skipped);
    let missing = judged.clone().filter(|record| record.key.is_none()).count();
    if missing > 0 && (question.missing == Missing::Error || missing == judged.count()) {
        return Err(if question.missing == Missing::Error { "has no key" } else { "no record" });
    }
    Ok(records)
}

/// Fails if a field of the key, or that of `--keep`, is in no record. `records` are those of the inputs.
fn check_names(question: &Question, records: &[Record]) -> Result<(), Failure> {
    let lists = question.exclude.chunks(1).chain(question.intersect.chunks(1));
    for files in lists.chain([&question.inputs[..]]) {
        let rows = files.iter().flat_map(|file| &file.rows);
        let is_absent =
            |&column: &usize| !rows.clone().any(|row| has_column(question, row, column));
        if rows.clone().next().is_some()
            && question.table.is_some_and(|(_, columns)| columns.iter().any(is_absent))
        {
            return Err("no record");
        }
    }
    let mut ranked = records.iter().filter(|record| {
        !record.is_skipped && (record.key.is_some() || question.missing == Missing::Empty)
    });
    let lacks_field = matches!(question.keep, Keep::Field { .. })
        && ranked.clone().next().is_some()
        && !ranked.any(|record| record.has_field);
    if lacks_field { Err("no record") } else { Ok(()) }
}

/// Only JSON can leave a column out. No value holds a colon.
fn has_column(question: &Question, row: &table::Row, column: usize) -> bool {
    let member = format!("\"{}\":", COLUMNS[column]);
    !matches!(question.table, Some((TableFormat::Json, _)))
        || str::from_utf8(&row.text).unwrap().contains(&member)
}

fn fields<'a>(question: &Question, record: &'a [u8]) -> Vec<&'a [u8]> {
    match question.on_commas {
        true => record.split(|&byte| byte == b',').collect(),
        false => {
            record.split(|byte| b" \n".contains(byte)).filter(|field| !field.is_empty()).collect()
        }
    }
}

fn key(question: &Question, record: &[u8]) -> Option<Vec<u8>> {
    let Some((_, ranges)) = question.fields else { return Some(fold(question, record)) };
    let fields = fields(question, record);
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
    let cells: Vec<_> = columns.iter().map(cell).collect();
    let printed: Vec<_> = cells.iter().map(|cell| format.printed(cell.as_deref())).collect();
    cells.iter().flatten().any(|cell| !cell.is_empty()).then(|| printed.join("\t").into())
}

/// What comes before the records of an output in the layout of `input`. It has `added_columns` unless it is that of `--removed`.
pub fn header(question: &Question, input: usize, added_columns: bool) -> Vec<u8> {
    if !question.is_csv() || question.kind == Kind::Count {
        return Vec::new();
    }
    let added = [(question.with_count, "count"), (question.locate, "location")];
    let added = added
        .into_iter()
        .filter_map(|(is_added, name)| (is_added && added_columns).then_some(name));
    let bom = if question.inputs[input].text.starts_with(BOM) { BOM } else { b"" };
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
