//! `--mirror` and Parquet in S3.

use serde_json::json;

use super::{MODES, Remote};
use crate::jobs::mirror::write_many_files;
use crate::parquet::{file, table};
use crate::sandbox::Running;

#[test]
#[ignore = "needs MinIO"]
fn five_thousand_files_are_mirrored_with_few_descriptors_despite_a_kill() {
    let remote = Remote::new();
    write_many_files(&remote.sandbox);
    let job = remote.spell("uniq in --output-dir @out --mirror -j 8 -S 256M");
    remote.sandbox.write("old/49/4999", "old\n");
    remote.run("uniq old --output-dir @out --mirror").ok();

    // The list is written when the first files are about to appear.
    let doomed = Running(remote.sandbox.command(&job).spawn().unwrap());
    while !remote.names("out").iter().any(|name| name.starts_with("00/")) {
        std::thread::sleep(std::time::Duration::from_millis(200));
    }
    drop(doomed);
    assert!(remote.curl("", &format!("/{}/out/_SUCCESS", remote.prefix)).status != Some(0));

    remote.sandbox.shell(&format!("ulimit -n 64; dupmill {job}")).ok();
    assert_eq!(remote.get("out/_SUCCESS"), b"");
    assert_eq!(remote.get("out/.dupmill-mirror").split(|&byte| byte == b'\n').count(), 5002);
    assert_eq!(remote.run("filter @out/").ok(), remote.run("uniq in").ok());
}

#[test]
#[ignore = "needs MinIO"]
fn parquet_is_read_and_written_in_every_mode() {
    let remote = Remote::new();
    let rows =
        |ids: std::ops::Range<u64>| ids.map(|id| json!([id % 70, format!("{id:0999}")])).collect();
    let columns = ["int64 id", "binary name (STRING)"];
    remote.put("in/a", file(&columns, rows(0..50)));
    remote.put("in/b/c", file(&columns, rows(50..100)));
    let answer = remote.run("uniq -k id --keep last in").text();
    let read = |name: &str| {
        remote.sandbox.write("fetched", remote.get(name));
        table::read(&remote.sandbox.path("fetched"))
    };
    for mode in MODES {
        remote.run(&format!("uniq -k id --keep last @in/ -o @one.parquet {mode}")).ok();
        assert_eq!(read("one.parquet"), answer, "{mode}");
        remote.run(&format!("uniq -k id --keep last @in/ --output-dir @out --mirror {mode}")).ok();
        assert_eq!(read("out/a") + &read("out/b/c"), answer, "{mode}");
    }
}

#[test]
#[ignore = "needs MinIO"]
fn partitions_and_shards_that_differ_are_one_table_in_every_mode() {
    let remote = Remote::new();
    remote.put("t/day%3D1/a", file(&["int64 id"], json!([[7], [7]])));
    remote.put("t/day%3D2/a", file(&["int64 n", "int64 id"], json!([[null, 7], [5, 7]])));
    let answer = "{\"id\":7,\"n\":null,\"day\":1}\n{\"id\":7,\"n\":null,\"day\":2}\n{\"id\":7,\"n\":5,\"day\":2}\n";
    for mode in MODES {
        remote.run(&format!("uniq @t -o @one.parquet {mode}")).ok();
        remote.sandbox.write("fetched", remote.get("one.parquet"));
        assert_eq!(table::read(&remote.sandbox.path("fetched")), answer, "{mode}");
    }
    for (folder, text, flag, answer) in [
        ("csv", "id\n7\n7\n", "--csv", "id,day\n7,1\n7,2\n"),
        ("json", "{}\n{}\n", "--jsonl", "{\"day\":1}\n{\"day\":2}\n"),
    ] {
        remote.put(&format!("{folder}/day%3D1/a"), text);
        remote.put(&format!("{folder}/day%3D2/a"), text);
        for mode in MODES {
            remote.run(&format!("uniq @{folder} {flag} -o @one {mode}")).ok();
            assert_eq!(remote.get("one"), answer.as_bytes(), "{mode}");
        }
    }
    remote.put("t/.hoodie/hoodie.properties", "");
    remote.run("uniq @t/day=1").fails("a Hudi table");
    remote.put("ice/data/a", file(&["int64 id"], json!([[7]])));
    remote.put("ice/metadata/v1.metadata.json", "{}");
    remote.run("uniq @ice/data").fails("an Iceberg table");
}
