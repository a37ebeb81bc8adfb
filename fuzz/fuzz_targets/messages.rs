//! Any bytes read as messages or are refused, and what is read survives being written again.

#![no_main]

use dupmill_common::entries::{Entry, HashKey, HashKind};
use dupmill_common::error::Result;
use dupmill_worker::wire::message::{JobSettings, Message, read_message, write_control};

const SETTINGS: JobSettings = JobSettings {
    hash: HashKey { kind: HashKind::Fast, seed: [1, 2] },
    partitions: 256,
    entry_bytes: 64 << 10,
};

fn read_one(stream: &mut &[u8]) -> Result<()> {
    let mut bytes = Vec::new();
    match read_message(stream)? {
        Message::Control(control) => {
            write_control(&mut bytes, &control).unwrap();
            assert_eq!(read_message(&mut &bytes[..]).unwrap(), Message::Control(control));
        }
        Message::Batch(head) => {
            head.check(&SETTINGS)?.read_body(stream, &mut bytes)?;
            let mut rest = &bytes[..];
            while let Some(entry) = Entry::decode(&mut rest) {
                let mut again = vec![0; entry.room_bytes()];
                let length = entry.encode(&mut again);
                assert_eq!(Entry::decode(&mut &again[..length]), Some(entry));
            }
        }
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut stream = bytes;
    while read_one(&mut stream).is_ok() {}
});
