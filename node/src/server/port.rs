//! TCP ports, claimed before recovery and opened after it.

use std::io;
use std::net::SocketAddr;

use rustix::io::Errno;
use tokio::net::{TcpListener, TcpSocket, lookup_host};

use super::StartError;
use crate::cluster::Door;
use crate::config::HostPort;
use crate::transport::Certificates;

/// Room for the clients that all reconnect at once after a restart. The kernel may lower it.
const BACKLOG: u32 = 4096;

/// A socket that is bound, but refuses connections.
pub(super) struct Port {
    protocol: &'static str,
    address: SocketAddr,
    socket: TcpSocket,
    tls: Option<Certificates>,
}

impl Port {
    /// Binds every address of each host. One that is given twice is bound once, unless it has TLS.
    pub(super) async fn claim_all(
        protocol: &'static str,
        places: &[(HostPort, Option<Certificates>)],
        may_expose: bool,
    ) -> Result<Vec<Self>, StartError> {
        let mut ports = Vec::<Self>::new();
        for (place, tls) in places {
            let addresses = resolve(place).await?;
            if !may_expose && !addresses.iter().all(is_loopback) {
                return Err(StartError::Exposed(place.clone()));
            }
            let mut candidates = addresses.len();
            for address in addresses {
                if let Some(earlier) = ports.iter().find(|port| port.address == address) {
                    if earlier.tls.is_some() || tls.is_some() {
                        return Err(StartError::Repeated(address));
                    }
                    continue;
                }
                match Self::bind(protocol, address) {
                    Ok(port) => ports.push(Self { tls: tls.clone(), ..port }),
                    // `localhost` often includes ::1 on a machine that has no IPv6.
                    Err(cause) if is_not_of_this_machine(&cause) && candidates > 1 => {
                        candidates -= 1;
                        tracing::warn!("{place} is not served on {address}: {cause}");
                    }
                    Err(cause) => return Err(StartError::Listen { protocol, address, cause }),
                }
            }
        }
        Ok(ports)
    }

    /// Its address, if other machines may reach it.
    pub(super) fn exposed_address(&self) -> Option<SocketAddr> {
        Some(self.address).filter(|address| !is_loopback(address))
    }

    /// `host` stands in for an address that means all of the machine's.
    pub(super) fn door(&self, host: &str) -> Door {
        let ip = self.address.ip();
        let host = if ip.is_unspecified() { host.to_owned() } else { ip.to_string() };
        Door { host, port: self.address.port(), is_tls: self.tls.is_some() }
    }

    pub(super) fn warn_if_overheard(&self) {
        if let Some(address) = self.exposed_address().filter(|_| self.tls.is_none()) {
            tracing::warn!("{address} has no TLS, so the network can read the logins, tokens and data on it");
        }
    }

    /// Starts to take connections. The URL has the real port in place of 0.
    pub(super) fn listen(self) -> Result<(TcpListener, Option<Certificates>, String), StartError> {
        let Self { protocol, address, socket, tls } = self;
        let url = format!("{}{}://{address}", protocol.to_lowercase(), if tls.is_some() { "s" } else { "" });
        match socket.listen(BACKLOG) {
            Ok(listener) => Ok((listener, tls, url)),
            Err(cause) => Err(StartError::Listen { protocol, address, cause }),
        }
    }

    fn bind(protocol: &'static str, address: SocketAddr) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // A restart must not wait for the last run's connections to leave TIME_WAIT.
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        Ok(Self { protocol, address: socket.local_addr()?, socket, tls: None })
    }
}

pub(super) fn is_loopback(address: &SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}

pub(super) async fn resolve(place: &HostPort) -> Result<Vec<SocketAddr>, StartError> {
    let unresolved = |cause| StartError::Resolve { address: place.clone(), cause };
    let mut addresses: Vec<_> = lookup_host(place.to_string()).await.map_err(unresolved)?.collect();
    addresses.sort_unstable();
    addresses.dedup();
    if addresses.is_empty() { Err(unresolved(io::ErrorKind::NotFound.into())) } else { Ok(addresses) }
}

fn is_not_of_this_machine(cause: &io::Error) -> bool {
    matches!(Errno::from_io_error(cause), Some(Errno::ADDRNOTAVAIL | Errno::AFNOSUPPORT))
}
