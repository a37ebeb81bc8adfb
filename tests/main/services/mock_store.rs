//! Answers that MinIO never gives, from a small store on loopback. Every object but `empty` holds its own key as a line.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};

use crate::sandbox::{Ran, Sandbox};

struct Store {
    endpoint: String,
    /// The first line of each request.
    requests: Arc<Mutex<Vec<String>>>,
}

impl Store {
    /// Answers listings with `pages` in turn, and with the last of them for ever.
    fn start(mut pages: Vec<String>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let seen = Arc::clone(&requests);
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let _unless_it_has_gone = serve(&client, &mut pages, &seen);
            }
        });
        Self { endpoint, requests }
    }

    fn command(&self, sandbox: &Sandbox, arguments: &str) -> Command {
        let mut command = sandbox.command(arguments);
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("AWS_")) {
            command.env_remove(name);
        }
        command.envs([
            ("AWS_ENDPOINT_URL", &*self.endpoint),
            ("AWS_ALLOW_HTTP", "true"),
            ("AWS_ACCESS_KEY_ID", "id"),
            ("AWS_SECRET_ACCESS_KEY", "secret"),
            ("NO_PROXY", "127.0.0.1"),
        ]);
        command
    }

    fn run(&self, sandbox: &Sandbox, arguments: &str) -> Ran {
        self.command(sandbox, arguments).output().unwrap().into()
    }
}

fn serve(
    mut client: &TcpStream,
    pages: &mut Vec<String>,
    seen: &Mutex<Vec<String>>,
) -> io::Result<()> {
    let lines = BufReader::new(client).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let Some(request) = head.first() else { return Ok(()) };
    seen.lock().unwrap().push(request.clone());
    let mut body = match request.split(' ').nth(1).unwrap().strip_prefix("/b/") {
        Some("empty") => String::new(),
        Some(key) => format!("{key}\n"),
        None if pages.len() > 1 => pages.remove(0),
        None => pages[0].clone(),
    };
    let mut status = String::from("200 OK");
    if let Some((first, last)) =
        head.iter().find_map(|it| it.strip_prefix("range: bytes=")?.split_once('-'))
    {
        status = format!("206 Partial\r\ncontent-range: bytes {first}-{last}/{}", body.len());
        body = body[first.parse::<usize>().unwrap()..=last.parse().unwrap()].into();
    }
    let headers =
        "etag: \"1\"\r\nlast-modified: Thu, 01 Jan 2026 00:00:00 GMT\r\nconnection: close";
    write!(client, "HTTP/1.1 {status}\r\n{headers}\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}

/// A page of a listing, with `ending` after its objects. The markers of folders are empty.
fn page(keys: &[&str], ending: &str) -> String {
    let object = |key: &&str| {
        let size = if key.ends_with(['/', '$']) { 0 } else { key.len() + 1 };
        let version = "<ETag>\"1\"</ETag><LastModified>2026-01-01T00:00:00Z</LastModified>";
        format!("<Contents><Key>{key}</Key><Size>{size}</Size>{version}</Contents>")
    };
    let objects = String::from_iter(keys.iter().map(object));
    format!("<?xml version=\"1.0\"?>\n<ListBucketResult>{objects}{ending}</ListBucketResult>")
}

const MORE: &str = "<IsTruncated>true</IsTruncated>";
const LAST: &str = "<IsTruncated>false</IsTruncated>";

#[test]
fn a_page_of_a_listing_that_is_not_whole_is_asked_for_again_and_is_then_an_error() {
    let first = page(&["in/a"], &format!("{MORE}<NextContinuationToken>2</NextContinuationToken>"));
    let second = page(&["in/b", "in/c"], LAST);
    let cases = [
        ("<Error><Code>InternalError</Code></Error>".into(), "the error InternalError"),
        (page(&["in/b"], MORE), "more follow, but not where"),
        (page(&["in/b"], &format!("{MORE}<NextContinuationToken/>")), "more follow, but not where"),
        ("<html><body>Signed out</body></html>".into(), "not a listing"),
        (page(&["in/b"], "").replace("</ListBucketResult>", ""), "cut short"),
    ];
    let check = |(broken, words): &(String, &str)| {
        let sandbox = Sandbox::new();
        for mode in ["", "--workers 1", "--job-dir job --restart"] {
            let store = Store::start(vec![first.clone(), broken.clone(), second.clone()]);
            store.run(&sandbox, &format!("uniq s3://b/in/ -o out {mode}")).ok();
            assert_eq!(sandbox.read("out"), b"in/a\nin/b\nin/c\n", "{broken}");
        }
        Store::start(vec![first.clone(), broken.clone()])
            .run(&sandbox, "uniq s3://b/in/")
            .fails(words);
    };
    // The cases run at once, since they mostly wait.
    std::thread::scope(|scope| cases.iter().for_each(|case| drop(scope.spawn(|| check(case)))));
}

#[test]
fn the_markers_of_folders_are_passed_over() {
    let keys = ["in/", "in/d-1/", "in/d-1/a", "in/d-1_$folder$", "in/empty/", "in/z"];
    let store = Store::start(vec![page(&keys, LAST)]);
    for mode in ["", "--workers 1", "--job-dir job"] {
        let sandbox = Sandbox::new();
        store.run(&sandbox, &format!("uniq s3://b/in/ --output-dir out --mirror {mode}")).ok();
        assert_eq!(sandbox.names("out"), [".dupmill-mirror", "_SUCCESS", "d-1", "z"]);
        assert_eq!(sandbox.read("out/d-1/a"), b"in/d-1/a\n");
    }
}

#[test]
fn an_empty_object_with_others_below_it_stands_for_them() {
    for (below, expected) in [(&["empty/a"][..], "empty/a\n"), (&[], "")] {
        let store = Store::start(vec![page(below, LAST)]);
        assert_eq!(store.run(&Sandbox::new(), "uniq -q s3://b/empty").text(), expected);
    }
}

#[test]
fn a_marker_that_was_copied_from_s3_is_no_parquet_file() {
    let sandbox = Sandbox::new();
    sandbox.write("in/d/a", crate::parquet::file(&["int64 id"], serde_json::json!([[7]])));
    sandbox.write("in/d_$folder$", "");
    sandbox.run("uniq in --output-dir out --mirror").ok();
    assert_eq!(sandbox.names("out"), [".dupmill-mirror", "_SUCCESS", "d"]);
}

#[test]
fn an_endpoint_that_is_one_buckets_address_takes_no_request_for_another() {
    let (sandbox, store) = (Sandbox::new(), Store::start(vec![page(&[], LAST)]));
    let run = |arguments: &str| {
        let mut command = store.command(&sandbox, arguments);
        command.env("AWS_ENDPOINT_URL", format!("{}/b", store.endpoint));
        Ran::from(command.env("AWS_VIRTUAL_HOSTED_STYLE_REQUEST", "true").output().unwrap())
    };
    assert_eq!(run("uniq s3://b/data").text(), "data\n");
    for mode in ["", "--workers 1", "--job-dir job"] {
        for other in ["-o s3://other/data", "-o out --exclude s3://other/data"] {
            run(&format!("uniq s3://b/data {other} {mode}"))
                .fails("AWS_VIRTUAL_HOSTED_STYLE_REQUEST");
        }
    }
    let requests = store.requests.lock().unwrap();
    assert!(requests.iter().all(|line| line.starts_with("GET") || line.starts_with("HEAD")));
}
