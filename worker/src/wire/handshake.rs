//! What is said before anything of a job: versions, and proof of the secret.
//!
//! Every message here has a fixed size, and the callers set a deadline.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::frame::Codec;
use super::secret::Secret;

/// The version of the protocol. Both sides must have the same.
pub const VERSION: u16 = 5;

const MAGIC: &[u8; 8] = b"dupmill\n";
const GREETING_BYTES: usize = 15;
/// The flags of a greeting.
const HAS_SECRET: u8 = 1;
const ASKS_STATUS: u8 = 2;
const NOISE: &str = "Noise_NNpsk0_25519_AESGCM_SHA256";
/// An ephemeral public key and a tag. All zeros say that the proof just received was wrong.
const PROOF_BYTES: usize = 48;

/// Why a connection did not become a link.
#[derive(Debug, thiserror::Error)]
pub enum HandshakeError {
    /// The connection failed.
    #[error("{}", describe(.0))]
    Io(#[from] io::Error),
    /// The peer speaks some other protocol.
    #[error("it does not speak dupmill's protocol")]
    Stranger,
    /// The peer is another release.
    #[error(
        "it speaks protocol version {0} and this side version {VERSION}; use one release on both"
    )]
    Version(u16),
    /// Only the peer has a secret.
    #[error("it has a secret and this side has none; give both the same --secret-file")]
    SecretNeeded,
    /// Only this side has a secret.
    #[error("it has no secret and this side has one; give both the same --secret-file")]
    SecretLacking,
    /// The secrets differ.
    #[error("it has a different secret; give both sides the same --secret-file")]
    WrongSecret,
}

/// Why a caller has connected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// To run a job.
    Job,
    /// To ask for the worker's status, which needs no place in its queue.
    Status,
}

/// A connection whose handshake is done.
pub struct Greeted {
    /// The socket.
    pub stream: TcpStream,
    /// The starting state of either direction's frames.
    pub codec: Codec,
    /// How long either side may be silent.
    pub timeout: Duration,
}

/// The coordinator's side. `timeout` is how long either side may be silent from here on.
pub async fn greet_worker(
    mut stream: TcpStream,
    secret: Option<&Secret>,
    purpose: Purpose,
    timeout: Duration,
) -> Result<Greeted, HandshakeError> {
    let own = greeting(secret, purpose, timeout);
    let other = exchange(&mut stream, &own, secret).await?;
    let Some(secret) = secret else {
        return Ok(Greeted { stream, codec: Codec::default(), timeout });
    };
    let prologue = [own, other].concat();
    let mut noise = noise(secret, &prologue)?.build_initiator()?;
    send_proof(&mut stream, &mut noise).await?;
    check_proof(&mut stream, &mut noise).await?;
    let codec = Codec::encrypting(noise.into_stateless_transport_mode()?);
    Ok(Greeted { stream, codec, timeout })
}

/// The worker's side.
pub async fn greet_coordinator(
    mut stream: TcpStream,
    secret: Option<&Secret>,
) -> Result<(Greeted, Purpose), HandshakeError> {
    let own = greeting(secret, Purpose::Job, Duration::ZERO);
    let other = exchange(&mut stream, &own, secret).await?;
    let [.., flags, a, b, c, d] = other;
    let purpose = if flags & ASKS_STATUS == 0 { Purpose::Job } else { Purpose::Status };
    let timeout = Duration::from_millis(u32::from_le_bytes([a, b, c, d]).into());
    let Some(secret) = secret else {
        return Ok((Greeted { stream, codec: Codec::default(), timeout }, purpose));
    };
    let prologue = [other, own].concat();
    let mut noise = noise(secret, &prologue)?.build_responder()?;
    if let Err(error) = check_proof(&mut stream, &mut noise).await {
        stream.write_all(&[0; PROOF_BYTES]).await?;
        return Err(error);
    }
    send_proof(&mut stream, &mut noise).await?;
    let codec = Codec::encrypting(noise.into_stateless_transport_mode()?);
    Ok((Greeted { stream, codec, timeout }, purpose))
}

fn greeting(secret: Option<&Secret>, purpose: Purpose, timeout: Duration) -> [u8; GREETING_BYTES] {
    let flags =
        secret.map_or(0, |_| HAS_SECRET) | if purpose == Purpose::Status { ASKS_STATUS } else { 0 };
    let timeout_ms = u32::try_from(timeout.as_millis()).unwrap_or(u32::MAX);
    let parts = [&MAGIC[..], &VERSION.to_le_bytes(), &[flags], &timeout_ms.to_le_bytes()];
    parts.concat().try_into().expect("the parts add up")
}

/// Swaps greetings, and returns the peer's if the two sides can go on.
async fn exchange(
    stream: &mut TcpStream,
    own: &[u8],
    secret: Option<&Secret>,
) -> Result<[u8; GREETING_BYTES], HandshakeError> {
    stream.set_nodelay(true)?;
    stream.write_all(own).await?;
    let mut other = [0; GREETING_BYTES];
    stream.read_exact(&mut other).await?;
    let version = u16::from_le_bytes([other[8], other[9]]);
    match (other[10] & HAS_SECRET != 0, secret.is_some()) {
        _ if !other.starts_with(MAGIC) => Err(HandshakeError::Stranger),
        _ if version != VERSION => Err(HandshakeError::Version(version)),
        (true, false) => Err(HandshakeError::SecretNeeded),
        (false, true) => Err(HandshakeError::SecretLacking),
        _ => Ok(other),
    }
}

fn noise<'a>(secret: &'a Secret, prologue: &'a [u8]) -> Result<snow::Builder<'a>, snow::Error> {
    snow::Builder::new(NOISE.parse()?).prologue(prologue)?.psk(0, &secret.0)
}

async fn send_proof(
    stream: &mut TcpStream,
    noise: &mut snow::HandshakeState,
) -> Result<(), HandshakeError> {
    let mut proof = [0; 2 * PROOF_BYTES];
    let length = noise.write_message(&[], &mut proof)?;
    Ok(stream.write_all(&proof[..length]).await?)
}

async fn check_proof(
    stream: &mut TcpStream,
    noise: &mut snow::HandshakeState,
) -> Result<(), HandshakeError> {
    let mut proof = [0; PROOF_BYTES];
    stream.read_exact(&mut proof).await?;
    noise.read_message(&proof, &mut []).map(drop).map_err(|_| HandshakeError::WrongSecret)
}

impl From<snow::Error> for HandshakeError {
    fn from(error: snow::Error) -> Self {
        Self::Io(io::Error::other(error.to_string()))
    }
}

/// A socket's error, in words.
pub(super) fn describe(cause: &io::Error) -> String {
    match cause.kind() {
        io::ErrorKind::UnexpectedEof => "the connection was closed".into(),
        _ => cause.to_string(),
    }
}
