//! Lines to and from a mail server, over TLS whose certificate is checked.

use std::fmt;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use rustls_platform_verifier::BuilderVerifierExt;
use serde::{Deserialize, Serialize};

use crate::core::text;

const CONNECTS_WITHIN: Duration = Duration::from_secs(5);
const ANSWERS_WITHIN: Duration = Duration::from_secs(15);
/// Of one response, with all its lines.
pub const MOST_BYTES: usize = 32 << 20;
/// The ports on which a server starts in the clear, and turns to TLS when asked.
const STARTTLS_PORTS: [u16; 4] = [25, 143, 587, 2525];

/// A failure that may pass, before which the server has surely taken no mail.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Passing(pub String);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Server {
    host: String,
    port: u16,
    pub starttls: bool,
}

impl Server {
    /// `HOST`, `HOST:PORT`, or the same after `smtps://` for TLS at once or `smtp://` for STARTTLS.
    pub fn parse(text: &str, usual_port: u16, starttls_port: u16) -> Result<Server> {
        let (scheme, place) = text.trim().trim_end_matches('/').split_once("://").unzip();
        let place = place.unwrap_or(text.trim());
        let starttls = scheme.map(|scheme| !scheme.ends_with('s'));
        let (host, port) = match place.rsplit_once(':').filter(|_| !place.ends_with(']')) {
            Some((host, port)) => {
                (host, port.parse().with_context(|| format!("{text} has no port"))?)
            }
            None => (place, if starttls == Some(true) { starttls_port } else { usual_port }),
        };
        let starttls = starttls.unwrap_or(STARTTLS_PORTS.contains(&port));
        Ok(Server { host: host.trim_matches(['[', ']']).into(), port, starttls })
    }
}

impl fmt::Display for Server {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}", self.host, self.port)
    }
}

pub struct Login {
    pub user: String,
    pub password: String,
}

impl Login {
    pub(super) fn sasl_plain(&self) -> String {
        STANDARD.encode(format!("\0{}\0{}", self.user, self.password))
    }

    /// A server may quote what it was sent.
    pub(super) fn refusal(&self, said: &str) -> anyhow::Error {
        let secrets = [self.sasl_plain(), STANDARD.encode(&self.password), self.password.clone()];
        let said = secrets.iter().fold(said.to_owned(), |said, it| said.replace(it, "***"));
        anyhow!("the password of {} was refused: {}", self.user, text::line(&said))
    }
}

trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

pub struct Connection {
    socket: TcpStream,
    stream: BufReader<Box<dyn Stream>>,
}

impl Connection {
    /// With `starttls` it is still in the clear, and the caller has to ask for TLS and call `secure`.
    pub fn open(server: &Server) -> Result<Connection> {
        let addresses = (server.host.as_str(), server.port).to_socket_addrs();
        let addresses = addresses.map_err(|_| Passing("the host is unknown".into()))?;
        let mut socket = Err(io::ErrorKind::HostUnreachable.into());
        for address in addresses {
            socket = socket.or_else(|_| TcpStream::connect_timeout(&address, CONNECTS_WITHIN));
        }
        let socket =
            socket.map_err(|error| Passing(format!("cannot connect: {}", error.kind())))?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(ANSWERS_WITHIN))?;
        socket.set_write_timeout(Some(ANSWERS_WITHIN))?;
        let clear = Connection { stream: BufReader::new(Box::new(socket.try_clone()?)), socket };
        if server.starttls { Ok(clear) } else { clear.secure(server) }
    }

    /// Whatever else came in the clear is dropped.
    pub fn secure(self, server: &Server) -> Result<Connection> {
        #[allow(deprecated, reason = "the other provider needs a far longer C build")]
        let crypto = Arc::new(rustls::crypto::ring::default_provider());
        let config =
            ClientConfig::builder_with_provider(crypto).with_safe_default_protocol_versions()?;
        let config = config.with_platform_verifier()?.with_no_client_auth();
        let mut tls = ClientConnection::new(config.into(), server.host.clone().try_into()?)?;
        let mut socket = self.socket.try_clone()?;
        tls.complete_io(&mut socket).map_err(|error| match error.kind() {
            io::ErrorKind::InvalidData => anyhow!("TLS: {error}"),
            _ => broke(error),
        })?;
        Ok(Connection { stream: BufReader::new(Box::new(StreamOwned::new(tls, socket))), ..self })
    }

    pub fn send(&mut self, line: &str) -> Result<()> {
        let stream = self.stream.get_mut();
        stream
            .write_all(format!("{line}\r\n").as_bytes())
            .and_then(|()| stream.flush())
            .map_err(broke)
    }

    pub fn line(&mut self) -> Result<String> {
        let mut line = Vec::new();
        self.stream.by_ref().take(MOST_BYTES as u64).read_until(b'\n', &mut line).map_err(broke)?;
        ensure!(line.ends_with(b"\n"), broke(io::ErrorKind::UnexpectedEof.into()));
        Ok(String::from_utf8_lossy(&line).trim_end().into())
    }

    pub fn bytes(&mut self, count: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; count];
        self.stream.read_exact(&mut bytes).map_err(broke).map(|()| bytes)
    }

    /// Whether the server says something within this time.
    pub fn speaks_within(&mut self, time: Duration) -> Result<bool> {
        self.socket.set_read_timeout(Some(time.max(Duration::from_millis(1))))?;
        let waited = self.stream.fill_buf().map(drop);
        self.socket.set_read_timeout(Some(ANSWERS_WITHIN))?;
        match waited {
            Err(error) if is_silence(&error) => Ok(false),
            waited => waited.map(|()| true).map_err(broke),
        }
    }
}

fn is_silence(error: &io::Error) -> bool {
    use io::ErrorKind::{Interrupted, TimedOut, WouldBlock};
    matches!(error.kind(), WouldBlock | TimedOut | Interrupted)
}

fn broke(error: io::Error) -> anyhow::Error {
    Passing(if is_silence(&error) { "no answer in time" } else { "the connection broke" }.into())
        .into()
}
