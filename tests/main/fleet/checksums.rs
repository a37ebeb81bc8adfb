//! Partition checksums, against entries that go astray where no checksum sees it.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use dupmill_common::entries::Entry;
use dupmill_worker::wire::handshake::VERSION;
use dupmill_worker::wire::message::{Message, read_message};

use super::peer::{Peer, batch, control, greeting};
use super::rig::{KEYS, Service, assert_exact, prepare};

type Harm = fn(&mut Vec<Entry>);

/// Stands between a coordinator and `worker`, harms the first batch, and seals it as if nothing were amiss.
fn tampering_relay(worker: &str, harm: Harm) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, mut far) =
        (listener.local_addr().unwrap().to_string(), Peer::greet(worker, u32::MAX));
    thread::spawn(move || {
        let mut socket: TcpStream = listener.accept().unwrap().0;
        socket.write_all(&greeting(VERSION, 0)).unwrap();
        socket.read_exact(&mut [0; 15]).unwrap();
        let (mut answers, mut back) =
            (far.socket.try_clone().unwrap(), socket.try_clone().unwrap());
        thread::spawn(move || std::io::copy(&mut answers, &mut back));
        let (mut near, mut harm) = (Peer::on(socket), Some(harm));
        while let Ok(message) = read_message(&mut near) {
            let head = match message {
                Message::Batch(head) => head,
                Message::Control(message) => {
                    far.send(&control(&message));
                    continue;
                }
            };
            let mut body = Vec::new();
            head.read_body(&mut near, &mut body).unwrap();
            let mut rest = &body[..];
            let mut entries: Vec<_> = std::iter::from_fn(|| Entry::decode(&mut rest)).collect();
            harm.take_if(|_| entries.len() > 1).inspect(|harm| harm(&mut entries));
            far.send(&batch(head.partition, &entries));
        }
        let _ = far.socket.shutdown(std::net::Shutdown::Both);
    });
    address
}

#[test]
fn an_entry_that_is_lost_doubled_or_altered_fails_the_job() {
    let sandbox = prepare(KEYS);
    let worker = Service::new(&sandbox, "");
    let harms: [Harm; 4] = [
        |entries| _ = entries.pop(),
        |entries| entries.push(entries[0]),
        |entries| entries[0].key = &entries[0].key[1..],
        |entries| entries[0].count += 1,
    ];
    for job in ["uniq --prefilter off", "uniq --prefilter on", "dups --all"] {
        for harm in harms {
            let relay = tampering_relay(&worker.address, harm);
            sandbox.run(&format!("{job} in -o out --connect {relay}")).fails("checksums differ");
            assert_eq!(sandbox.read("out"), b"old");
        }
    }
    let harmless = tampering_relay(&worker.address, |_| {});
    assert_exact(&sandbox.run(&format!("uniq in --connect {harmless}")).ok(), KEYS);
}
