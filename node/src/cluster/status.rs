//! The cluster as this member sees it, for operators and clients.

use std::net::IpAddr;

use amqp10_codec::Value;

use super::talk::Report;
use super::{Cluster, Door};
use crate::transport::Peer;

pub(crate) struct Status {
    /// Of the member that tells it.
    pub(crate) name: String,
    /// Random, and the same on every member. There is none until it has founded or joined one.
    pub(crate) cluster: Option<u64>,
    pub(crate) term: u64,
    /// The member that serves clients, if this one can reach it.
    pub(crate) leader: Option<String>,
    pub(crate) members: Vec<MemberStatus>,
}

pub(crate) struct MemberStatus {
    pub(crate) name: String,
    pub(crate) address: Option<String>,
    pub(crate) role: Role,
    pub(crate) is_reachable: bool,
    /// Why it is not.
    pub(crate) error: Option<String>,
    /// This and the next two are from its last report, which is about 0.1 s old while it is reachable.
    pub(crate) applied: Option<u64>,
    pub(crate) log_bytes: Option<u64>,
    pub(crate) version: Option<String>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Role {
    Leader,
    Follower,
    /// On the roster, and without a vote until it has caught up.
    Joining,
    /// Off the roster, and still known to Raft.
    Leaving,
}

impl Cluster {
    pub(super) fn report(&self) -> Report {
        let (metrics, cluster) = (self.metrics(), self.directory.cluster());
        Report {
            id: self.directory.id,
            cluster,
            has_own_data: self.had_data && cluster.is_none(),
            term: metrics.current_term,
            serves: self.serves(),
            applied: metrics.last_applied.map(|it| it.index),
            log_bytes: self.log.size(),
            doors: self.doors.clone(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
        }
    }

    /// Whether another member serves, and this one can reach it.
    pub(crate) fn can_carry(&self) -> bool {
        self.lookout.server.borrow().is_some()
    }

    pub(crate) fn status(&self) -> Status {
        let (metrics, roster, own_name) =
            (self.metrics(), self.directory.roster(), &self.directory.settings.name);
        let server = self.lookout.server.borrow().clone().map(|(name, _)| name);
        let leader = if self.serves() { Some(own_name.clone()) } else { server };
        let mut sightings = self.lookout.sightings();
        roster.keys().for_each(|name| _ = sightings.entry(name.clone()).or_default());
        sightings.entry(own_name.clone()).or_default().report = Some(self.report());
        // Until a change is committed and over, the old voters still need a majority of their own.
        let membership = &metrics.committed_membership_config;
        let configs = membership.membership().get_joint_config();
        let members = sightings.into_iter().map(|(name, sighting)| {
            let report = sighting.report.as_ref();
            let is_voter = membership.voter_ids().any(|id| {
                membership.get_node(&id).is_some_and(|it| it.name == name)
                    && report.is_none_or(|it| it.id == id)
                    && configs.iter().all(|voters| voters.contains(&id))
            });
            MemberStatus {
                role: match () {
                    () if leader.as_ref() == Some(&name) => Role::Leader,
                    () if !roster.contains_key(&name) => Role::Leaving,
                    () if is_voter => Role::Follower,
                    () => Role::Joining,
                },
                address: self.directory.address(&name),
                is_reachable: sighting.current().is_some(),
                applied: report.and_then(|it| it.applied),
                log_bytes: report.map(|it| it.log_bytes),
                version: report.map(|it| it.version.clone()),
                error: sighting.error,
                name,
            }
        });
        let (members, cluster) = (members.collect(), self.directory.cluster());
        Status { name: own_name.clone(), cluster, term: metrics.current_term, leader, members }
    }

    /// The `failover-server-list` for a client: a door of each member, of the kind that it came through.
    pub(crate) fn failover_list(&self, client: &Peer) -> Option<Value> {
        let is_local = client.address.ip().to_canonical().is_loopback();
        let suits = |door: &&Door| {
            let is_loopback =
                door.host.parse::<IpAddr>().map_or(door.host == "localhost", |it| it.is_loopback());
            door.is_tls == client.is_encrypted && (is_local || !is_loopback)
        };
        let others =
            self.lookout.sightings().into_values().filter_map(|sighting| Some(sighting.report?.doors));
        let places: Vec<_> = [self.doors.clone()]
            .into_iter()
            .chain(others)
            .filter_map(|doors| {
                let door = doors.iter().find(suits)?;
                let host = || Value::from(door.host.as_str());
                let fields =
                    [("network-host", host()), ("hostname", host()), ("port", Value::from(door.port))];
                Some(Value::Map(fields.map(|(key, value)| (Value::symbol(key), value)).into()))
            })
            .collect();
        (!places.is_empty()).then_some(Value::List(places))
    }
}
