//! An HTTP relay on loopback that counts, delays and breaks requests. The benchmark uses it too.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

/// What becomes of a request.
#[derive(Clone, Copy)]
pub enum Fate {
    Pass,
    /// It is never answered.
    Stall,
    /// Its connection is closed without an answer.
    Reset,
    /// The relay answers by itself, with this status and S3 error code.
    Answer(u16, &'static str),
    /// It takes effect, and then the answer is lost.
    PassAndReset,
    /// It takes effect, and then gets this answer.
    PassAndAnswer(u16, &'static str),
    /// The answer stops after this many bytes, and its connection stays open.
    StallAfter(u64),
}

/// One of each way in which a request can fail for a while.
pub const TROUBLES: [Fate; 6] = [
    Fate::Stall,
    Fate::StallAfter(1000),
    Fate::Reset,
    Fate::PassAndReset,
    Fate::Answer(503, "SlowDown"),
    Fate::Answer(503, "SlowDown"),
];

/// A request that has come in.
#[derive(Clone)]
pub struct Request {
    /// Its first line and its headers.
    pub head: String,
    /// One more than the greatest of any request that was answered before it came.
    pub round_trip: usize,
}

/// Serves until the process ends.
pub struct Relay {
    pub address: SocketAddr,
    state: Arc<State>,
}

struct State {
    server: String,
    decide: Box<dyn Fn(&Request) -> Fate + Send + Sync>,
    requests: Mutex<Vec<Request>>,
    round_trips: AtomicUsize,
}

impl Relay {
    /// Starts a relay to the `server` at this address. `decide` may also delay a request, by sleeping.
    pub fn start(server: &str, decide: impl Fn(&Request) -> Fate + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (requests, round_trips) = Default::default();
        let state =
            State { server: server.into(), decide: Box::new(decide), requests, round_trips };
        let relay = Self { address: listener.local_addr().unwrap(), state: state.into() };
        let state = Arc::clone(&relay.state);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let state = Arc::clone(&state);
                thread::spawn(move || state.serve(&client));
            }
        });
        relay
    }

    /// The requests since the last call, and how many round trips they took one after another.
    pub fn take_requests(&self) -> (Vec<Request>, usize) {
        let requests = std::mem::take(&mut *self.state.requests.lock().unwrap());
        (requests, self.state.round_trips.swap(0, SeqCst))
    }
}

impl State {
    /// Each connection carries one request, so that an answer ends where its connection does.
    fn serve(&self, mut client: &TcpStream) -> io::Result<()> {
        let (mut reader, mut head) = (BufReader::new(client), String::new());
        while !head.ends_with("\r\n\r\n") {
            if reader.read_line(&mut head)? == 0 {
                return Ok(());
            }
        }
        let length =
            head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = reader.take(length.unwrap_or(0));
        let request = Request { head, round_trip: self.round_trips.load(SeqCst) + 1 };
        self.requests.lock().unwrap().push(request.clone());
        let fate = (self.decide)(&request);
        self.round_trips.fetch_max(request.round_trip, SeqCst);

        let mut pass = || {
            let mut server = TcpStream::connect(&self.server)?;
            let head = request.head.replacen("\r\n", "\r\nconnection: close\r\n", 1);
            server.write_all(head.as_bytes())?;
            io::copy(&mut body, &mut server).map(|_| server)
        };
        match fate {
            Fate::Pass => io::copy(&mut pass()?, &mut client)?,
            Fate::StallAfter(bytes) => io::copy(&mut pass()?.take(bytes), &mut client)?,
            Fate::PassAndReset | Fate::PassAndAnswer(..) => {
                io::copy(&mut pass()?, &mut io::sink())?
            }
            Fate::Answer(..) => io::copy(&mut body, &mut io::sink())?,
            Fate::Stall | Fate::Reset => 0,
        };
        match fate {
            Fate::Answer(status, code) | Fate::PassAndAnswer(status, code) => {
                let has_body = status != 200 && !request.head.starts_with("HEAD");
                let xml = format!("<Error><Code>{code}</Code></Error>");
                let xml = if has_body { &xml } else { "" };
                let headers =
                    format!("etag: \"0\"\r\nconnection: close\r\ncontent-length: {}", xml.len());
                write!(client, "HTTP/1.1 {status} Relayed\r\n{headers}\r\n\r\n{xml}")
            }
            Fate::Stall | Fate::StallAfter(_) => io::copy(&mut client, &mut io::sink()).map(drop),
            _ => Ok(()),
        }
    }
}
