//! The `route` command. The ring itself is tested in `dupmill-common`.

use dupmill::HashRing;

use crate::bloom::{Live, urls};
use crate::sandbox::Sandbox;

/// The node of each line.
fn nodes(flags: &str, lines: &str) -> Vec<String> {
    let routed = Sandbox::new().pipe(&format!("route {flags}"), lines).text();
    routed.lines().map(|line| line.split_once('\t').unwrap().0.into()).collect()
}

#[test]
fn lines_keep_their_order_and_go_where_the_library_sends_them() {
    let ring = HashRing::from_nodes([("a", 1.5), ("b", 1.0), ("c", 0.5)]).unwrap();
    let lines = urls(0..20_000) + "\n";
    let expected: String =
        lines.lines().map(|line| format!("{}\t{line}\n", ring.node_for(line).unwrap())).collect();
    let routed = Sandbox::new().pipe("route --node a=1.5 --node b --node c=0.5", lines);
    assert_eq!(routed.text(), expected);
}

#[test]
fn a_new_node_takes_its_share_and_the_order_of_nodes_changes_nothing() {
    let lines = urls(0..11_000);
    let before = nodes("--node a=1 --node b=2 --node c=5", &lines);
    assert_eq!(nodes("--node c=5 --node a --node b=2", &lines), before);

    let mut moved = nodes("--node a=1 --node b=2 --node d=3 --node c=5", &lines);
    let mut before = before.iter();
    moved.retain(|node| Some(node) != before.next());
    assert!(moved.iter().all(|node| node == "d"));
    assert!((2700..3300).contains(&moved.len()), "{}", moved.len());
}

#[test]
fn a_line_is_answered_while_the_pipe_is_open() {
    let sandbox = Sandbox::new();
    let mut route = Live::start(&sandbox, "route --node a");
    assert_eq!([route.ask("\n"), route.ask("x\r\n")], ["a\t\n", "a\tx\n"]);
    let mut route = Live::start(&sandbox, "route --node a --csv -k id");
    assert_eq!([route.ask("id,v\n1,x\n"), route.ask("")], ["node,id,v\n", "a,1,x\n"]);
}

#[test]
fn a_record_goes_where_its_key_would_and_one_without_a_key_where_its_text_would() {
    let (ring, keys) = ("--node a --node b --node c", urls(0..100));
    let records: String = keys.lines().map(|key| format!("GET {}\n", key.to_uppercase())).collect();
    assert_eq!(nodes(&format!("{ring} -k 2 -i"), &records), nodes(ring, &keys));
    assert_eq!(
        nodes(&format!("{ring} -q -k 2"), &(keys.clone() + "x y"))[..100],
        nodes(ring, &keys)
    );
}

#[test]
fn csv_gets_a_node_column_under_one_header() {
    let sandbox = Sandbox::new();
    sandbox.write("one", "Id;Note\n1;\"two\nlines\"\n");
    sandbox.write("two", "Id;Note\n2;x\n");
    sandbox.write("other", "Id;Price\n3;9\n");
    let routed = sandbox.run("route --node a;b --csv -k id one two").text();
    assert_eq!(routed, "node;Id;Note\n\"a;b\";1;\"two\nlines\"\n\"a;b\";2;x\n");
    sandbox.run("route --node a --csv -k id one other").fails("header");
}

#[test]
fn bad_nodes_are_refused() {
    for (flags, words) in [
        ("", "--node"),
        ("--node a --node a=2", "named twice"),
        ("--node a=0", "from 0.001"),
        ("--node a=nan", "from 0.001"),
        ("--node a=heavy", "a weight is a number"),
        ("--node =1", "needs a name"),
        ("--node a,b", "once for each node"),
    ] {
        let ran = Sandbox::new().pipe(&format!("route {flags}"), "x\n");
        assert_eq!((ran.status, ran.stdout.len()), (Some(2), 0), "{flags}");
        assert!(ran.stderr.contains(words), "{}", ran.stderr);
    }
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let script =
        "seq 999999 2> /dev/null | dupmill route --node a | head -n 1; exit ${PIPESTATUS[1]}";
    assert_eq!(Sandbox::new().shell(script).text(), "a\t1\n");
}
