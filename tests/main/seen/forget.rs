//! `seen list` and `seen forget`.

use super::{info, night};
use crate::failing_calls::fail_step;
use crate::jobs::numbers;
use crate::sandbox::{Ran, Sandbox};
use crate::staged::fault::kill_at;

fn listed(sandbox: &Sandbox) -> Vec<String> {
    let mut lines = Vec::from_iter(sandbox.run("seen list store").text().lines().map(String::from));
    lines.sort();
    lines
}

fn is_in_files(sandbox: &Sandbox, text: &[u8]) -> bool {
    let has_text = |name: &String| {
        memchr::memmem::find(&sandbox.read(&format!("store/{name}")), text).is_some()
    };
    sandbox.names("store").iter().any(has_text)
}

#[test]
fn each_key_is_listed_once_with_its_latest_time() {
    let sandbox = Sandbox::new();
    night(&sandbox, "--csv -k 1,2 --as-of 2026-03-01", "k,l\na,1\n\"b\nc\",2\n");
    night(&sandbox, "--csv -k 1,2 --as-of 2026-03-02", "k,l\na,1\n");
    assert_eq!(listed(&sandbox), ["2026-03-01T00:00:00Z\tb\\nc\t2", "2026-03-02T00:00:00Z\ta\t1"]);

    let sandbox = Sandbox::new();
    night(&sandbox, "-z --as-of 2026-03-01", "a\nb\0");
    assert_eq!(sandbox.run("seen list store -z").text(), "2026-03-01T00:00:00Z\ta\nb\0");
    sandbox.run("seen list absent").fails("absent");
}

#[test]
fn a_forgotten_key_is_gone_from_every_file_and_no_other_is() {
    let sandbox = Sandbox::new();
    // The first key expires, and the second is renewed, so each is in a file that no longer speaks for it.
    night(&sandbox, "-i --as-of 2026-03-01", "Expired@x\n");
    night(&sandbox, "-i --as-of 2026-03-05", &(numbers(0..20_000, 20) + "Renewed@x\n"));
    night(&sandbox, "-i --as-of 2026-03-06 --forget-after 3d", "renewed@X\nlast\n");
    assert!(is_in_files(&sandbox, b"expired@x") && info(&sandbox)["files"] == 2);

    let mut others = listed(&sandbox);
    others.retain(|line| !line.ends_with("@x"));
    assert_eq!(
        sandbox.pipe("seen forget store", "EXPIRED@x\nRENEWED@x\nunknown\n").text(),
        "Read 3 records, and forgot 1 key.\n"
    );
    assert!(
        !is_in_files(&sandbox, b"expired@")
            && !is_in_files(&sandbox, b"renewed@")
            && listed(&sandbox) == others
    );
    assert_eq!(night(&sandbox, "-i", "last\nrenewed@x\n"), "renewed@x\n");
    assert_eq!(
        sandbox.pipe("seen forget store", "unknown\n").warns("none of these keys"),
        b"Read 1 record, and forgot 0 keys.\n"
    );
    sandbox.pipe("seen forget absent", "a\n").fails("no seen store");
    assert!(!sandbox.path("absent").exists());
}

#[test]
fn keys_are_forgotten_in_whatever_form_they_come() {
    let ids = ["17", "\"a\\tb\"", "\"c\"", "\"d\"", "18", "19", "\"stays\""];
    let records = &String::from_iter(ids.map(|id| format!("{{\"id\":{id}}}\n")));
    for options in ["--jsonl -k id", "--jsonl -k id --digest", "--jsonl -k id --similar 1"] {
        let sandbox = Sandbox::new();
        night(&sandbox, options, records);
        sandbox.write("requests.csv", "Name,Key\nx,d\ny,18\n");
        sandbox.pipe("seen forget store", "17\n\"a\\tb\"\n").ok();
        sandbox.pipe("seen forget store --jsonl -k id", "{\"id\":\"c\"}").ok();
        sandbox.run("seen forget store requests.csv -k key").ok();
        sandbox.pipe("seen forget store -k 2", "x 19\n").ok();
        assert_eq!(night(&sandbox, options, records), records.replace("{\"id\":\"stays\"}\n", ""));
    }
}

#[test]
fn every_key_can_be_forgotten_as_it_is_listed() {
    let table = "user,note\nCORP\\ann,\"two\nlines\"\nbob,a\tb\n";
    for options in ["-k user", "-k note", "-k user,note", "-k note --within user --similar 1", ""] {
        let sandbox = Sandbox::new();
        night(&sandbox, &format!("--csv {options}"), table);
        let said = sandbox
            .shell("dupmill seen list store | cut -f 2- | dupmill seen forget store --lines");
        assert_eq!(said.text(), "Read 2 records, and forgot 2 keys.\n", "{options}");
        assert_eq!(listed(&sandbox), [""; 0]);
    }
}

#[test]
fn a_key_with_another_number_of_fields_is_refused() {
    let (sandbox, record) = (Sandbox::new(), "{\"team\":\"a\",\"email\":\"b\"}\n");
    night(&sandbox, "--jsonl -k email --within team", record);
    sandbox.pipe("seen forget store --jsonl -k email", record).fails("team,email");
    sandbox.pipe("seen forget store --jsonl", record).fails("team,email");
    sandbox.pipe("seen forget store --jsonl -k team,email", record).ok();
}

#[test]
fn the_start_of_a_line_that_was_half_written_is_erased_too() {
    let sandbox = Sandbox::new();
    night(&sandbox, "-k 1", "other\nsecret@x.e");
    night(&sandbox, "-k 1", "other\nsecret@x.example\n");
    sandbox.pipe("seen forget store", "secret@x.example\n").ok();
    assert!(!is_in_files(&sandbox, b"secret") && is_in_files(&sandbox, b"other"));
}

#[test]
fn a_forgotten_document_leaves_no_buckets() {
    let (sandbox, document) = (Sandbox::new(), numbers(0..50, 2).replace('\n', " "));
    night(&sandbox, "--similar 0.8", &format!("{document}\n"));
    sandbox.pipe("seen forget store", &document).ok();
    assert_eq!(sandbox.names("store"), ["lock", "manifest.json"]);
    assert_eq!(
        night(&sandbox, "--similar 0.8", &format!("{document}x\n")),
        format!("{document}x\n")
    );
}

#[test]
fn forgetting_succeeds_only_if_the_key_is_gone_and_harms_no_other_key_whatever_step_fails() {
    for is_killed in [true, false] {
        for step in 1.. {
            let sandbox = Sandbox::in_memory();
            night(&sandbox, "", "secret\nother\n");
            sandbox.write("in", "secret\n");
            let (mut command, proof) =
                (sandbox.command("seen forget store in"), sandbox.temp.path().join("proof"));
            let has_fault = if is_killed {
                kill_at(step, command)
            } else {
                fail_step(&mut command, step, &proof);
                let has_succeeded = Ran::from(command.output().unwrap()).status == Some(0);
                assert!(!has_succeeded || !is_in_files(&sandbox, b"secret"), "step {step}");
                proof.exists()
            };
            assert_eq!(sandbox.run("seen forget store in -q").status, Some(0));
            assert!(!is_in_files(&sandbox, b"secret"));
            assert_eq!(night(&sandbox, "", "secret\nother\n"), "secret\n");
            if !has_fault {
                assert!(step > 4);
                break;
            }
        }
    }
}
