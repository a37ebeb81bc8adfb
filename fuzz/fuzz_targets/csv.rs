//! Any bytes have one layout however much of them is read, and rows that keep their keys when they
//! are converted to another separator.

#![no_main]

use dupmill_keys::{CsvLayout, Extractor, Key, KeyOptions, KeySpec, Quoting};

fn key(spec: &KeySpec, record: &[u8], layout: &CsvLayout) -> Option<Vec<u8>> {
    match Extractor::new(spec, None, 1 << 20).key(record, Some(layout)) {
        Key::Found(key) => Some(key.to_vec()),
        _ => None,
    }
}

libfuzzer_sys::fuzz_target!(|case: (u8, u8, &[u8])| {
    let (choices, cut, file) = case;
    let is_chosen = |bit: u8| choices >> bit & 1 == 1;
    let quoting = [Quoting::Csv, Quoting::Backslash, Quoting::None][usize::from(choices) % 3];
    let options = KeyOptions {
        csv: true,
        quoting: Some(quoting),
        key: is_chosen(2).then(|| "b,1".into()).filter(|_| !is_chosen(3)),
        no_header: is_chosen(3),
        separator: is_chosen(4).then(|| " ".into()),
        comment: is_chosen(5).then(|| "##".into()),
        ..KeyOptions::default()
    };
    let (spec, raw) = (KeySpec::new(&options, b'\n').unwrap(), is_chosen(6));
    let whole = spec.csv_layout(file, true, raw, &[], None);
    let early = spec.csv_layout(&file[..file.len().min(cut.into())], false, raw, &[], None);
    assert!(early == Ok(None) || early == whole, "{early:?} is not {whole:?}");
    let Ok(Some(layout)) = whole else { return };

    let (mut table, mut joined) = (layout.clone(), layout.clone());
    table.separator = if layout.separator == b'\t' { b',' } else { b'\t' };
    (table.header, joined.header) = (None, None);
    spec.join_table(&mut joined, &table);
    let mut rest = &file[layout.body_offset..];
    while !rest.is_empty() {
        let end = layout.record_end(rest);
        let early = layout.record_end(&rest[..rest.len().min(cut.into())]);
        assert!(early.is_none() || early == end, "a record's end depends on what follows it");
        let record = &rest[..end.unwrap_or(rest.len())];
        let mut row = Vec::new();
        if let Some(before) = key(&spec, record, &layout)
            && joined.push_row(record, &[], &mut row).is_ok()
            && !spec.passes_over(&row, Some(&table))
        {
            assert_eq!(key(&spec, &row, &table), Some(before), "{}", row.escape_ascii());
            row.push(b'\n');
            assert!(end.is_none() || table.record_end(&row) == Some(row.len() - 1));
        }
        rest = end.map_or(&[], |end| &rest[end + 1..]);
    }
});
