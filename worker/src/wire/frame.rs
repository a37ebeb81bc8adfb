//! Frames: a 16-bit length, then a body that is checksummed or encrypted.
//!
//! The length's width is the cap: no peer can make this side allocate more than 64 KiB for a frame.

use std::sync::Arc;

use dupmill_common::error::{Error, Result};
use snow::StatelessTransportState;

const TAG_BYTES: usize = 16;
const CHECKSUM_BYTES: usize = 4;
pub(super) const MAX_FRAME_BYTES: usize = u16::MAX as usize;
/// The most that one frame carries.
pub const MAX_PAYLOAD_BYTES: usize = MAX_FRAME_BYTES - TAG_BYTES - 1;

/// What a frame says.
#[derive(Debug, PartialEq, Eq)]
pub enum Frame {
    /// The next bytes of the stream of messages.
    Data(Vec<u8>),
    /// The peer is alive.
    Heartbeat,
    /// The peer gives up, for this reason.
    Abort(String),
}

/// Seals or opens the frames of one direction of one connection, in order.
#[derive(Clone, Default)]
pub struct Codec {
    cipher: Option<Arc<StatelessTransportState>>,
    /// The number of frames so far: the nonce, or the checksum's seed.
    sequence: u64,
}

impl Codec {
    /// A codec that encrypts. The default one only adds a checksum.
    pub fn encrypting(cipher: StatelessTransportState) -> Self {
        Self { cipher: Some(Arc::new(cipher)), ..Self::default() }
    }

    /// Appends `frame` to `out`, length first. Returns its buffer, for use again.
    pub fn seal(&mut self, frame: Frame, out: &mut Vec<u8>) -> Vec<u8> {
        let (mut body, kind) = match frame {
            Frame::Data(bytes) => (bytes, 0),
            Frame::Heartbeat => (Vec::new(), 1),
            Frame::Abort(reason) => (reason.bytes().take(MAX_PAYLOAD_BYTES).collect(), 2),
        };
        body.push(kind);
        let added_bytes = if self.cipher.is_some() { TAG_BYTES } else { CHECKSUM_BYTES };
        let length = u16::try_from(body.len() + added_bytes).expect("payloads are capped");
        out.reserve_exact(size_of::<u16>() + usize::from(length));
        out.extend_from_slice(&length.to_le_bytes());
        if let Some(cipher) = &self.cipher {
            let start = out.len();
            out.resize(start + usize::from(length), 0);
            cipher.write_message(self.sequence, &body, &mut out[start..]).expect("there is room");
        } else {
            out.extend_from_slice(&body);
            out.extend_from_slice(&self.checksum(&body));
        }
        self.sequence += 1;
        body
    }

    /// The frame that was received as `sealed`, after its length. Any data is put in the used buffer `body`.
    pub fn open(&mut self, sealed: &[u8], mut body: Vec<u8>) -> Result<Frame> {
        let damaged = || Error::Link("a frame was damaged on its way".into());
        set_length(&mut body, sealed.len());
        let length = if let Some(cipher) = &self.cipher {
            cipher.read_message(self.sequence, sealed, &mut body).ok()
        } else {
            body.copy_from_slice(sealed);
            sealed.split_last_chunk().and_then(|(body, &checksum)| {
                (self.checksum(body) == checksum).then_some(body.len())
            })
        };
        self.sequence += 1;
        body.truncate(length.ok_or_else(damaged)?);
        match body.pop() {
            Some(0) => Ok(Frame::Data(body)),
            Some(1) => Ok(Frame::Heartbeat),
            // The reason ends up on a terminal, so it must stay text.
            Some(2) => {
                Ok(Frame::Abort(String::from_utf8_lossy(&body).replace(char::is_control, " ")))
            }
            _ => Err(damaged()),
        }
    }

    fn checksum(&self, body: &[u8]) -> [u8; CHECKSUM_BYTES] {
        let mut checksum = crc32fast::Hasher::new_with_initial(self.sequence as u32);
        checksum.update(body);
        checksum.finalize().to_le_bytes()
    }
}

/// Makes a used buffer `length` long, to be overwritten. It grows no more than it must.
pub(super) fn set_length(buffer: &mut Vec<u8>, length: usize) {
    buffer.reserve_exact(length.saturating_sub(buffer.len()));
    buffer.resize(length, 0);
}
