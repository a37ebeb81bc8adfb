//! Stands between a coordinator and a worker, and stops the traffic at a chosen byte.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread;

use super::rig::PATIENCE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    ToWorker,
    FromWorker,
}

/// What becomes of traffic that was stopped.
pub enum Verdict {
    Pass,
    /// Pass, with one bit of the next byte changed.
    Flip,
    /// Lose what is on its way, and close both sides.
    Close,
}

/// Carries one connection.
pub struct Proxy {
    pub address: String,
    stopped: Receiver<()>,
    verdicts: Sender<Verdict>,
    passed: [Arc<Mutex<Vec<u8>>>; 2],
}

struct Gate {
    after_bytes: usize,
    stopped: Sender<()>,
    verdicts: Receiver<Verdict>,
}

impl Proxy {
    /// A proxy that never stops.
    pub fn open(worker: &str) -> Self {
        Self::stopping(worker, Direction::ToWorker, usize::MAX)
    }

    /// A proxy that passes `after_bytes` in `direction`, and then waits for a verdict.
    pub fn stopping(worker: &str, direction: Direction, after_bytes: usize) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let ((tell, stopped), (verdicts, hear)) = (mpsc::channel(), mpsc::channel());
        let mut gates = [None, None];
        gates[direction as usize] = Some(Gate { after_bytes, stopped: tell, verdicts: hear });
        let passed = <[Arc<Mutex<Vec<u8>>>; 2]>::default();
        let (worker, records) = (worker.to_owned(), passed.clone());
        thread::spawn(move || {
            let near = listener.accept().unwrap().0;
            let far = TcpStream::connect(worker).unwrap();
            let [out, back] = gates;
            thread::scope(|scope| {
                scope.spawn(|| pump(&near, &far, out, &records[0]));
                pump(&far, &near, back, &records[1]);
            });
        });
        Self { address, stopped, verdicts, passed }
    }

    #[track_caller]
    pub fn wait_until_stopped(&self) {
        self.stopped.recv_timeout(PATIENCE).expect("the traffic reaches the chosen byte");
    }

    pub fn decide(&self, verdict: Verdict) {
        self.verdicts.send(verdict).unwrap();
    }

    /// All that has gone in `direction`.
    pub fn passed(&self, direction: Direction) -> Vec<u8> {
        self.passed[direction as usize].lock().unwrap().clone()
    }
}

fn pump(mut from: &TcpStream, mut to: &TcpStream, mut gate: Option<Gate>, record: &Mutex<Vec<u8>>) {
    to.set_nodelay(true).unwrap();
    let (mut buffer, mut passed) = (vec![0; 64 << 10], 0);
    loop {
        let room = gate.as_ref().map_or(usize::MAX, |gate| gate.after_bytes - passed);
        let room = room.clamp(1, buffer.len());
        let Ok(count @ 1..) = from.read(&mut buffer[..room]) else { break };
        if let Some(gate) = gate.take_if(|gate| gate.after_bytes == passed) {
            let _ = gate.stopped.send(());
            match gate.verdicts.recv() {
                Ok(Verdict::Pass) => {}
                Ok(Verdict::Flip) => buffer[0] ^= 0x10,
                Ok(Verdict::Close) | Err(_) => {
                    return [from, to].iter().for_each(|side| drop(side.shutdown(Shutdown::Both)));
                }
            }
        }
        record.lock().unwrap().extend_from_slice(&buffer[..count]);
        passed += count;
        if to.write_all(&buffer[..count]).is_err() {
            // The sender must not be left waiting for room.
            let _ = std::io::copy(&mut from, &mut std::io::sink());
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Write);
}
