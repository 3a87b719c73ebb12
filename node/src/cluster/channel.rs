//! A connection between two members: the proof of the secret, and then frames with a length in front.
//!
//! Each side sends a challenge, and answers both with an HMAC. The dialler answers first, so that a stranger
//! who connects gets nothing to guess against. Under TLS the HMAC covers the session too.

use std::io;

use ring::hmac;
use ring::rand::{SecureRandom, SystemRandom};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::types::{decode, encode_into};
use crate::auth::Secret;
use crate::transport::Socket;

/// The number is the version of all that members say to each other.
const MAGIC: &[u8; 16] = b"amqp10-cluster/1";
/// Far above any batch, of which the router's memory holds several.
const MAX_FRAME_BYTES: usize = 1 << 30;
/// Beyond this, a frame gets its memory as its bytes arrive.
const TRUSTED_BYTES: usize = 16 << 20;

type Token = [u8; 32];

pub(super) struct Channel(pub(super) Box<dyn Socket>);

pub(super) fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    SystemRandom::new()
        .fill(&mut bytes)
        .map_err(|_| io::Error::other("the system gives no random numbers"))?;
    Ok(bytes)
}

fn wrong_secret() -> io::Error {
    io::Error::new(io::ErrorKind::PermissionDenied, "it has another cluster.secret")
}

impl Channel {
    pub(super) async fn as_dialler(socket: Box<dyn Socket>, secret: &Secret) -> io::Result<Self> {
        let (mut channel, ours) = (Self(socket), random()?);
        channel.write(&[&MAGIC[..], &ours].concat()).await?;
        let theirs = channel.read_challenge().await?;
        let (key, [dialler, listener]) = channel.statements(secret, [ours, theirs]);
        channel.write(hmac::sign(&key, &dialler).as_ref()).await?;
        hmac::verify(&key, &listener, &channel.read_token().await?).map_err(|_| wrong_secret())?;
        Ok(channel)
    }

    pub(super) async fn as_listener(socket: Box<dyn Socket>, secret: &Secret) -> io::Result<Self> {
        let (mut channel, ours) = (Self(socket), random()?);
        let theirs = channel.read_challenge().await?;
        channel.write(&[&MAGIC[..], &ours].concat()).await?;
        let (key, [dialler, listener]) = channel.statements(secret, [theirs, ours]);
        if hmac::verify(&key, &dialler, &channel.read_token().await?).is_err() {
            // A proof that fails, so that the dialler can name the cause too.
            channel.write(&Token::default()).await?;
            return Err(wrong_secret());
        }
        channel.write(hmac::sign(&key, &listener).as_ref()).await?;
        Ok(channel)
    }

    /// What the dialler signs, and what the listener does.
    fn statements(&self, secret: &Secret, challenges: [Token; 2]) -> (hmac::Key, [Vec<u8>; 2]) {
        let session = self.0.session_key().unwrap_or_default();
        let statement = |role: &[u8]| [MAGIC, role, challenges.as_flattened(), &session].concat();
        (hmac::Key::new(hmac::HMAC_SHA256, secret.expose().as_bytes()), [statement(b"D"), statement(b"L")])
    }

    async fn read_challenge(&mut self) -> io::Result<Token> {
        let mut magic = [0; MAGIC.len()];
        self.0.read_exact(&mut magic).await.map_err(|cause| {
            io::Error::new(
                cause.kind(),
                format!("it hung up ({cause}): it is stopping, or differs in its use of TLS"),
            )
        })?;
        if magic != *MAGIC {
            let (theirs, ours) = (magic.escape_ascii(), MAGIC.escape_ascii());
            return Err(io::Error::other(format!(
                "it said \"{theirs}\" for \"{ours}\": it is no member, or differs in its version or use of TLS"
            )));
        }
        self.read_token().await
    }

    async fn read_token(&mut self) -> io::Result<Token> {
        let mut token = Token::default();
        self.0.read_exact(&mut token).await.map(|_| token)
    }

    pub(super) async fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes).await?;
        self.0.flush().await
    }

    pub(super) fn frame(value: &impl Serialize) -> io::Result<Vec<u8>> {
        let mut frame = encode_into(value, vec![0; 4])?;
        let length = checked(frame.len() - 4)? as u32;
        frame[..4].copy_from_slice(&length.to_be_bytes());
        Ok(frame)
    }

    pub(super) async fn send(&mut self, value: &impl Serialize) -> io::Result<()> {
        self.write(&Self::frame(value)?).await
    }

    pub(super) async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let length = checked(self.0.read_u32().await? as usize)?;
        decode(&self.read(length).await?)
    }

    pub(super) async fn read(&mut self, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(length.min(TRUSTED_BYTES));
        let mut rest = (&mut self.0).take(length as u64);
        while bytes.len() < length {
            if rest.read_buf(&mut bytes).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(bytes)
    }
}

fn checked(length: usize) -> io::Result<usize> {
    if length > MAX_FRAME_BYTES {
        return Err(io::Error::other(format!("a frame of {length} bytes is over {MAX_FRAME_BYTES}")));
    }
    Ok(length)
}
