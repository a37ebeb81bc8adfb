//! A coordinator's end of a connection without a secret, written from `docs/internals/protocol.md`.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::TcpStream;

use dupmill_common::entries::{
    Batch, Entry, Explains, HashKey, HashKind, KeyFilter, MAX_HEAD_BYTES, Returned, Selection,
};
use dupmill_common::error::Result;
use dupmill_operators::plan::Op;
use dupmill_worker::wire::frame::{Codec, Frame, MAX_PAYLOAD_BYTES};
use dupmill_worker::wire::handshake::VERSION;
use dupmill_worker::wire::message::{
    Control, JobSettings, Message, read_message, write_batch, write_control,
};

use super::rig::PATIENCE;

pub const SETTINGS: JobSettings = JobSettings {
    hash: HashKey { kind: HashKind::Fast, seed: [1, 2] },
    partitions: 4,
    entry_bytes: 1 << 20,
};

const EVERY_KEY: Selection = Selection {
    filter: KeyFilter { min_count: 1, max_count: u64::MAX, intersect: false },
    returned: Returned::OnePerKey,
    keys: true,
    explains: Explains::Nothing,
    pass_through: false,
    notes_most_repeated: false,
};

pub fn greeting(version: u16, timeout_ms: u32) -> Vec<u8> {
    [&b"dupmill\n"[..], &version.to_le_bytes(), &[0], &timeout_ms.to_le_bytes()].concat()
}

pub fn control(control: &Control) -> Vec<u8> {
    let mut bytes = Vec::new();
    write_control(&mut bytes, control).unwrap();
    bytes
}

pub fn batch(partition: usize, entries: &[Entry]) -> Vec<u8> {
    let encode = |entry: &Entry| entry.pieces(&mut [0; MAX_HEAD_BYTES]).concat();
    let (body, mut bytes) = (entries.iter().flat_map(encode).collect::<Vec<_>>(), Vec::new());
    write_batch(&mut bytes, Batch { partition, entries: entries.len(), pieces: &[&body] }).unwrap();
    bytes
}

/// Reading it gives the worker's stream of messages.
pub struct Peer {
    pub socket: TcpStream,
    sealer: Codec,
    opener: Codec,
    received: VecDeque<u8>,
}

impl Peer {
    /// Connects, and says nothing.
    pub fn connect(address: &str) -> Self {
        Self::on(TcpStream::connect(address).unwrap())
    }

    /// Either end of a connection, before its first frame.
    pub fn on(socket: TcpStream) -> Self {
        socket.set_nodelay(true).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        Self { socket, sealer: Codec::default(), opener: Codec::default(), received: [].into() }
    }

    /// Connects, and swaps greetings.
    pub fn greet(address: &str, timeout_ms: u32) -> Self {
        let mut peer = Self::connect(address);
        peer.socket.write_all(&greeting(VERSION, timeout_ms)).unwrap();
        let mut answer = [0; 15];
        peer.socket.read_exact(&mut answer).unwrap();
        assert_eq!(answer[..], greeting(VERSION, 0));
        peer
    }

    /// Connects, and has the worker start a job, and a round that wants every key back.
    pub fn start(address: &str, settings: JobSettings) -> Self {
        let mut peer = Self::greet(address, u32::MAX);
        peer.send(&control(&Control::Start(settings)));
        peer.wait_until_ready().unwrap();
        peer.send(&control(&Control::Round(Op::Select(EVERY_KEY))));
        peer
    }

    pub fn wait_until_ready(&mut self) -> Result<()> {
        while read_message(self)? != Message::Control(Control::Ready) {}
        Ok(())
    }

    /// The next frames of this connection, holding `messages`.
    pub fn seal(&mut self, messages: &[u8]) -> Vec<u8> {
        let mut frames = Vec::new();
        for payload in messages.chunks(MAX_PAYLOAD_BYTES) {
            self.sealer.seal(Frame::Data(payload.into()), &mut frames);
        }
        frames
    }

    /// A worker that has hung up shows in the next read.
    pub fn send(&mut self, messages: &[u8]) {
        let frames = self.seal(messages);
        let _ = self.socket.write_all(&frames);
    }

    /// Reads until the worker hangs up, and returns its reason.
    pub fn last_words(&mut self) -> String {
        let cause = io::copy(self, &mut io::sink()).unwrap_err();
        assert_ne!(cause.kind(), io::ErrorKind::WouldBlock, "the worker hangs");
        cause.to_string()
    }
}

impl Read for Peer {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.received.is_empty() {
            let mut length = [0; 2];
            self.socket.read_exact(&mut length)?;
            let mut sealed = vec![0; u16::from_le_bytes(length).into()];
            self.socket.read_exact(&mut sealed)?;
            match self.opener.open(&sealed, Vec::new()).expect("a worker's frames are sound") {
                Frame::Data(bytes) => self.received = bytes.into(),
                Frame::Heartbeat => {}
                Frame::Abort(reason) => return Err(io::Error::other(reason)),
            }
        }
        self.received.read(buffer)
    }
}
