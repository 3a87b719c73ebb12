//! Who this member is, and how it reaches the others.

use std::io;

use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, watch};

use super::Settings;
use super::channel::{Channel, random};
use super::log::{IDENTITY, Log};
use super::machine::Charter;
use super::talk::{Hello, PATIENCE, Purpose, Report, Welcome, within};
use super::types::{NodeId, Roster};

/// The version of all that is in the log's database.
const LOG_FORMAT: u32 = 1;

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Identity {
    format: u32,
    pub(super) id: NodeId,
    name: String,
    /// Set once and for good, before Raft stores anything.
    pub(super) cluster: Option<NodeId>,
}

impl Identity {
    pub(super) fn read(log: &Log, name: &str) -> io::Result<Self> {
        if let Some(format) = log.record::<u32>(IDENTITY)?.filter(|format| *format != LOG_FORMAT) {
            return Err(io::Error::other(format!(
                "it has format {format}, and this version reads {LOG_FORMAT}"
            )));
        }
        match log.record::<Self>(IDENTITY)? {
            Some(stored) if stored.name != name => Err(io::Error::other(format!(
                "it belongs to the member {:?}, and cluster.name is {name:?}",
                stored.name
            ))),
            Some(stored) => Ok(stored),
            // It is stored when it enters a cluster. Until then, each start is a new node.
            None => Ok(Self {
                format: LOG_FORMAT,
                id: u64::from_be_bytes(random()?),
                name: name.to_owned(),
                cluster: None,
            }),
        }
    }
}

pub(super) struct Directory {
    pub(super) settings: Settings,
    pub(super) id: NodeId,
    pub(super) charter: watch::Receiver<Charter>,
    cluster: watch::Sender<Option<NodeId>>,
    identity: Mutex<Identity>,
    log: Log,
}

impl Directory {
    pub(super) fn new(
        settings: Settings,
        identity: Identity,
        log: Log,
        charter: watch::Receiver<Charter>,
    ) -> Self {
        let (id, cluster) = (identity.id, watch::Sender::new(identity.cluster));
        Self { settings, id, charter, cluster, identity: Mutex::new(identity), log }
    }

    pub(super) fn cluster(&self) -> Option<NodeId> {
        *self.cluster.borrow()
    }

    /// False if it is in another cluster already.
    pub(super) async fn enter(&self, cluster: NodeId) -> io::Result<bool> {
        let mut identity = self.identity.lock().await;
        if identity.cluster.is_none() {
            identity.cluster = Some(cluster);
        }
        // Also after an earlier call that was cancelled.
        if self.cluster().is_none() {
            self.log.mark_as_member().await?;
            self.log.set_record(IDENTITY, &*identity).await?;
            self.cluster.send_replace(identity.cluster);
        }
        Ok(identity.cluster == Some(cluster))
    }

    /// The cluster's roster once this member has one, and the config file's until then.
    pub(super) fn roster(&self) -> Roster {
        let agreed = self.charter.borrow().roster.clone();
        if !agreed.is_empty() {
            return agreed;
        }
        self.settings.members.iter().map(|(name, address)| (name.clone(), address.to_string())).collect()
    }

    /// The config file has the last word, so that a member can move, or have another address from each side.
    pub(super) fn address(&self, name: &str) -> Option<String> {
        let configured = self.settings.members.get(name).map(ToString::to_string);
        configured.or_else(|| self.charter.borrow().roster.get(name).cloned())
    }

    pub(super) async fn dial(&self, name: &str, purpose: Purpose) -> io::Result<(Channel, Report)> {
        let address = self.address(name).ok_or_else(|| io::Error::other("its address is unknown"))?;
        self.dial_at(name, &address, purpose).await
    }

    pub(super) async fn dial_at(
        &self,
        name: &str,
        address: &str,
        purpose: Purpose,
    ) -> io::Result<(Channel, Report)> {
        let scheme = if self.settings.tls.is_some() { "amqps" } else { "amqp" };
        let url = format!("{scheme}://{address}").parse().map_err(io::Error::other)?;
        within(PATIENCE, async {
            let (socket, _) = self.settings.dialler.dial(&url).await?;
            let mut channel = Channel::as_dialler(socket, &self.settings.secret).await?;
            channel.send(&Hello { cluster: self.cluster(), name: name.to_owned(), purpose }).await?;
            let report = channel.receive::<Welcome>().await?.map_err(io::Error::other)?;
            Ok((channel, report))
        })
        .await
    }
}
