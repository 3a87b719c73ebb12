//! A blocking connection to a broker on loopback, with or without TLS.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore};

/// The most that a TLS record holds, and so the most that can be left over from an earlier read.
const RECORD: usize = 1 << 14;

pub(crate) struct Broker {
    port: u16,
    tls: Option<Arc<ClientConfig>>,
}

impl Broker {
    /// With `ca`, the file of the authority that signed its certificate, the port speaks TLS.
    pub(crate) fn new(port: u16, ca: Option<&str>) -> Self {
        let tls = ca.map(|file| {
            let mut roots = RootCertStore::empty();
            roots.add(CertificateDer::from_pem_file(file).expect("--ca")).expect("--ca");
            #[allow(deprecated, reason = "the node uses ring too")]
            let provider = rustls::crypto::ring::default_provider();
            let builder = ClientConfig::builder_with_provider(provider.into());
            let builder = builder.with_safe_default_protocol_versions().expect("ring has them");
            Arc::new(builder.with_root_certificates(roots).with_no_client_auth())
        });
        Broker { port, tls }
    }

    pub(crate) fn connect(&self, silence_limit: Duration) -> Socket {
        let mut tcp = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).expect("connect");
        tcp.set_nodelay(true).expect("socket option");
        tcp.set_read_timeout(Some(silence_limit)).expect("socket option");
        let tls = self.tls.clone().map(|config| {
            let mut tls = ClientConnection::new(config, Ipv4Addr::LOCALHOST.into()).expect("TLS settings");
            tls.set_buffer_limit(None);
            tls.complete_io(&mut tcp).expect("TLS handshake");
            tls
        });
        Socket { tcp, tls, sealed: Vec::new() }
    }
}

pub(crate) struct Socket {
    tcp: TcpStream,
    tls: Option<ClientConnection>,
    /// Left to itself, rustls would make a system call for every 4 KiB.
    sealed: Vec<u8>,
}

impl Socket {
    pub(crate) fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Some(tls) = &mut self.tls else { return self.tcp.write_all(bytes) };
        tls.writer().write_all(bytes)?;
        while tls.wants_write() {
            tls.write_tls(&mut self.tcp)?;
        }
        Ok(())
    }

    /// Reads once, and keeps back no whole record. It gives 0 if only a part of one came.
    pub(crate) fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(tls) = &mut self.tls else { return read_some(&mut self.tcp, buffer) };
        let room = buffer.len() - RECORD;
        self.sealed.resize(room.max(self.sealed.len()), 0);
        let read = read_some(&mut self.tcp, &mut self.sealed[..room])?;
        let (mut rest, mut filled) = (&self.sealed[..read], 0);
        while !rest.is_empty() && tls.read_tls(&mut rest)? > 0 {
            let opened = tls.process_new_packets().map_err(io::Error::other)?.plaintext_bytes_to_read();
            tls.reader().read_exact(&mut buffer[filled..filled + opened])?;
            filled += opened;
        }
        Ok(filled)
    }

    /// Socket time-outs tick in milliseconds, too coarse for pacing; this poll takes nanoseconds.
    pub(crate) fn is_readable_within(&self, limit: Duration) -> bool {
        let timeout = Timespec::try_from(limit).expect("a short wait");
        poll(&mut [PollFd::new(&self.tcp, PollFlags::IN)], Some(&timeout)).is_ok_and(|ready| ready > 0)
    }
}

fn read_some(tcp: &mut TcpStream, buffer: &mut [u8]) -> io::Result<usize> {
    match tcp.read(buffer)? {
        0 => Err(ErrorKind::UnexpectedEof.into()),
        read => Ok(read),
    }
}
