//! Where `mark` puts its fields, and what it refuses.

use std::sync::{Arc, Mutex};

use dupmill_common::memory::Squeeze;
use dupmill_common::observer::Observer;
use dupmill_common::size::KIB;
use dupmill_coordinator::{Delivery, run};

use crate::jobs::check::Outcome::{Fails, Prints, Warns};
use crate::jobs::check::{MODES, check_at_every_size, check_each};
use crate::jobs::{squeezed, with};

#[test]
fn records_are_numbered_across_files_whatever_else_lies_between_them() {
    let sandbox = with(&[("a", b"k,v\n1,\"x\ny\"\n\nk,v\n2,b\r\n"), ("b", b"v,k\nc,2\nd,1")]);
    let marked = b"k,v,dup_group,dup_count,dup_kept\n1,\"x\ny\",4,2,false\n2,b,3,2,false\n2,c,3,2,true\n1,d,4,2,true\n";
    check_at_every_size(&sandbox, "mark --csv -k k --keep last a b", Prints(marked));
    let sandbox = with(&[("a", b"x\n#y\n\nx"), ("b", b""), ("c", b"\nx\n")]);
    let marked = b"1\t3\ttrue\tx\n2\t2\ttrue\t\n1\t3\tfalse\tx\n2\t2\tfalse\t\n1\t3\tfalse\tx\n";
    check_at_every_size(&sandbox, "mark --comment # a b c", Prints(marked));
}

#[test]
fn the_fields_are_in_their_place_in_any_record() {
    check_each(&[
        (
            b"a\0b\nc\0a",
            "mark -z",
            Prints(b"1\t2\ttrue\ta\x002\t1\ttrue\tb\nc\x001\t2\tfalse\ta\0"),
        ),
        (
            b"a\n \na\nb\n",
            "mark --skip-empty --keep none",
            Prints(b"1\t2\tfalse\ta\n2\t1\tfalse\t \n1\t2\tfalse\ta\n4\t1\ttrue\tb\n"),
        ),
        (
            b"a;b;c\n1\n1;2;3;;\"\"\n",
            "mark --csv -k a",
            Prints(b"a;b;c;dup_group;dup_count;dup_kept\n1;;;1;2;true\n1;2;3;1;2;false\n"),
        ),
        (b"1,2\n1,3\n", "mark --csv --no-header -k 1", Prints(b"1,2,1,2,true\n1,3,1,2,false\n")),
        (
            b"{ } \n[1]\n{\"a\":{\"dup_kept\":1}}\n",
            "mark --jsonl",
            Prints(
                br#"{ "dup_group":1,"dup_count":1,"dup_kept":true}
{"record":[1],"dup_group":2,"dup_count":1,"dup_kept":true}
{"a":{"dup_kept":1},"dup_group":3,"dup_count":1,"dup_kept":true}
"#,
            ),
        ),
        (
            b"{\"a\":1}\n{\"a\":\n",
            "mark --jsonl -k a --missing keep",
            Warns(
                br#"{"a":1,"dup_group":1,"dup_count":1,"dup_kept":true}
{"record":"{\"a\":","dup_group":2,"dup_count":1,"dup_kept":true}
"#,
                "1 is malformed",
            ),
        ),
    ]);
}

#[test]
fn a_mirror_keeps_the_layout_of_each_file_and_an_output_has_the_format_of_its_name() {
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let sandbox = with(&[
        ("in/a.csv", &utf16("\u{feff}id;n\r\n1;é\r\n\r\n2;b")),
        ("in/day=1/b.csv", b"n,id\nc,1\n"),
        ("names", b"a,b\na,b\n"),
    ]);
    for mode in MODES {
        sandbox.run(&format!("mark -k id in --output-dir out --mirror {mode}")).ok();
        let marked =
            "\u{feff}id;n;dup_group;dup_count;dup_kept\r\n1;é;1;2;true\r\n\r\n2;b;2;1;true";
        assert_eq!(sandbox.read("out/a.csv"), utf16(marked));
        assert_eq!(
            sandbox.read("out/day=1/b.csv"),
            b"n,id,dup_group,dup_count,dup_kept\nc,1,1,2,false\n"
        );
    }
    for (arguments, output, marked) in [
        (
            "-k id in/day=1/b.csv",
            "out.tsv",
            "n\tid\tdup_group\tdup_count\tdup_kept\nc\t1\t1\t1\ttrue\n",
        ),
        ("names", "out.csv", "1,2,true,\"a,b\"\n1,2,false,\"a,b\"\n"),
    ] {
        sandbox.run(&format!("mark {arguments} -o {output}")).ok();
        assert_eq!(String::from_utf8(sandbox.read(output)).unwrap(), marked);
    }
}

#[test]
fn an_input_that_has_such_a_field_is_refused() {
    check_each(&[
        (b"id,DUP_Count\n1,2\n", "mark --csv", Fails("has a field `dup_count` already")),
        (b"{\"dup_kept\":1}\n", "mark --jsonl", Fails("in, line 1: it has a field `dup_kept`")),
    ]);
    let parquet = crate::parquet::file(&["int64 dup_group"], serde_json::json!([[1]]));
    check_each(&[(&parquet, "mark", Fails("has a field `dup_group` already"))]);
    with(&[("in.csv", b"a\nb\n")])
        .run("mark in.csv")
        .fails("add --csv if the first row is a header");
}

/// Notes how a job was answered.
#[derive(Default)]
struct Plans(Mutex<Vec<String>>);

impl Observer for Plans {
    fn warn(&self, warning: &str) {
        panic!("{warning}");
    }

    fn planned(&self, plan: &str) {
        self.0.lock().unwrap().push(plan.into());
    }
}

#[test]
fn the_answer_is_the_same_whether_or_not_the_keys_fit_one_table() {
    let text: String = (0..3000).map(|number| format!("{:060}\n", number % 2000)).collect();
    let sandbox = with(&[("in", text.as_bytes())]);
    let mark = |(at, line): (usize, &str)| {
        format!("{}\t{}\t{}\t{line}\n", at % 2000 + 1, 1 + usize::from(at % 2000 < 1000), at < 2000)
    };
    let due: String = text.lines().enumerate().map(mark).collect();
    let plans = [100, 400, 4000].map(|pool_kib| {
        let (mut options, mut printed) = (squeezed::options(&sandbox, "mark in"), Vec::new());
        options.resources.temp_dir = Some(sandbox.temp.path().into());
        options.resources.squeeze = Some(Squeeze {
            share_bytes: 64 * KIB,
            pool_bytes: pool_kib * KIB,
            chunk_bytes: 8 * KIB,
        });
        let plans = Arc::new(Plans::default());
        run(&options, Delivery::Text(&mut printed, "a buffer"), plans.clone()).unwrap();
        assert!(printed == due.as_bytes());
        plans.0.lock().unwrap().concat().contains("one table")
    });
    assert_eq!(plans, [false, false, true]);
}

#[test]
fn a_row_with_more_cells_than_the_header_is_refused() {
    let sandbox = with(&[("in.csv", b"id,name\n1,Ann\n2,Bob, Jr\n")]);
    for mode in MODES {
        let ran = sandbox.run(&format!("mark -k name in.csv -o out.csv {mode}"));
        assert!(ran.stderr.contains("line 3: the row has more cells"), "{}", ran.stderr);
        assert!(ran.status == Some(2) && !sandbox.path("out.csv").exists());
    }
}
