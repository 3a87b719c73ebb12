//! The operator changes the roster, and the leader brings Raft's membership in line with it, a step at a time.
//!
//! A node gets its vote once it has caught up. It then takes the place of any earlier node of its name.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use openraft::ChangeMembers;
use tokio::time::sleep;

use super::settings::{MOST_MEMBERS, check_name};
use super::talk::{Purpose, within};
use super::types::{Command, Member, Metrics, NodeId, Roster};
use super::{Cluster, Refused};
use crate::config::HostPort;

const PERIOD: Duration = Duration::from_millis(100);
const STEP_PATIENCE: Duration = Duration::from_secs(10);

pub(super) fn matched(metrics: &Metrics, id: NodeId) -> Option<u64> {
    Some(metrics.replication.as_ref()?.get(&id).copied()??.index)
}

impl Cluster {
    /// Puts a running node with an empty data directory on the roster, or changes a member's address.
    pub(crate) async fn add(&self, name: &str, address: &HostPort) -> Result<(), Refused> {
        check_name(name).map_err(Refused::Invalid)?;
        let (_turn, address) = (self.roster_turn.lock().await, address.to_string());
        let mut roster = self.directory.roster();
        roster.insert(name.to_owned(), address.clone());
        if roster.len() > MOST_MEMBERS {
            return Err(Refused::Conflict(format!("a cluster has at most {MOST_MEMBERS} members")));
        }
        let unfit = |cause: String| Refused::Conflict(format!("cannot add {name:?} at {address}: {cause}"));
        match self.directory.dial_at(name, &address, Purpose::Watch).await {
            Err(cause) => Err(unfit(cause.to_string())),
            Ok((_, report)) if report.has_own_data => Err(unfit("it has data of its own".to_owned())),
            Ok(_) => self.set_roster(roster).await,
        }
    }

    pub(crate) async fn remove(&self, name: &str) -> Result<(), Refused> {
        let _turn = self.roster_turn.lock().await;
        let mut roster = self.directory.roster();
        roster.remove(name).ok_or_else(|| Refused::NoMember(name.to_owned()))?;
        let (metrics, reached) = (self.metrics(), self.reached());
        let membership = &metrics.membership_config;
        let remains = |id: &NodeId| membership.get_node(id).is_some_and(|it| roster.contains_key(&it.name));
        let voters: Vec<_> = membership.voter_ids().filter(remains).collect();
        let up = voters.iter().filter(|id| reached.iter().any(|(_, it)| it == *id)).count();
        if up <= voters.len() / 2 {
            return Err(Refused::Conflict(format!(
                "without {name:?} the cluster would stop: {up} of the {} other voters can be reached",
                voters.len()
            )));
        }
        self.set_roster(roster).await
    }

    async fn set_roster(&self, roster: Roster) -> Result<(), Refused> {
        let written = within(STEP_PATIENCE, self.write(Command::Roster(roster))).await;
        written.map_err(|cause| Refused::Unavailable(format!("the change may or may not hold: {cause}")))
    }

    async fn write(&self, command: Command) -> io::Result<()> {
        self.raft.client_write(command).await.map(drop).map_err(io::Error::other)
    }

    /// The names and ids of the nodes that answer and could be members, this one included.
    pub(super) fn reached(&self) -> Vec<(String, NodeId)> {
        let others = self.lookout.sightings().into_iter().filter_map(|(name, sighting)| {
            sighting.current().filter(|report| !report.has_own_data).map(|report| (name, report.id))
        });
        others.chain([(self.directory.settings.name.clone(), self.directory.id)]).collect()
    }

    pub(super) async fn follow_roster(self: Arc<Self>) -> io::Result<()> {
        let mut applied_before = None;
        loop {
            let metrics = self.metrics();
            // Until a leader has applied an entry of its own term, its roster may be an old one.
            let is_current = metrics.last_applied.is_some_and(|it| it.leader_id.term == metrics.current_term);
            if metrics.state.is_leader() && is_current {
                let step = within(STEP_PATIENCE, self.take_step(&metrics, applied_before)).await;
                step.unwrap_or_else(|cause| tracing::warn!("a change of members has to wait: {cause}"));
            }
            applied_before = metrics.last_applied.map(|it| it.index);
            sleep(PERIOD).await;
        }
    }

    /// A learner has caught up if it has all that was applied a period ago.
    async fn take_step(&self, metrics: &Metrics, applied_before: Option<u64>) -> io::Result<()> {
        let charter = self.directory.charter.borrow().clone();
        let (roster, membership) = (&charter.roster, metrics.membership_config.membership());
        if roster.is_empty() {
            return self.write(Command::Roster(self.directory.roster())).await;
        }
        if metrics.purged.is_none() {
            // The founder's data is in no log, so nobody may start from the log's beginning.
            return self.trim_to(metrics.last_applied.map_or(0, |it| it.index)).await;
        }
        if !roster.contains_key(&self.directory.settings.name) {
            // The next leader removes this one.
            return self.step_down(None).map(drop).map_err(io::Error::other);
        }
        let reached = self.reached();
        let reached: Vec<_> = reached.iter().filter(|(name, _)| roster.contains_key(name)).collect();
        if let Some((name, id)) = reached.iter().find(|(_, id)| membership.get_node(id).is_none()) {
            tracing::info!("{name} joins, and catches up");
            let added = self.raft.add_learner(*id, Member { name: name.clone() }, false).await;
            return added.map(drop).map_err(io::Error::other);
        }

        let name_of = |id: &NodeId| membership.get_node(id).map_or("", |member| &member.name);
        let configs = membership.get_joint_config();
        let mut voters = configs.last().cloned().unwrap_or_default();
        // A change that an earlier leader began is finished first.
        if configs.len() == 1 {
            voters.retain(|id| roster.contains_key(name_of(id)));
            for (name, id) in &reached {
                if matched(metrics, *id) >= applied_before.max(Some(0)) {
                    voters.retain(|other| name_of(other) != name);
                    voters.insert(*id);
                }
            }
        }
        let is_replaced = |id: &NodeId| reached.iter().any(|(name, new)| name == name_of(id) && new != id);
        let spare: BTreeSet<_> = membership
            .learner_ids()
            .filter(|id| !roster.contains_key(name_of(id)) || is_replaced(id))
            .collect();
        let change = if configs[..] != [voters.clone()] {
            tracing::info!("the voters become {:?}", voters.iter().map(name_of).collect::<BTreeSet<_>>());
            ChangeMembers::ReplaceAllVoters(voters)
        } else if !spare.is_empty() {
            ChangeMembers::RemoveNodes(spare)
        } else if !charter.is_formed
            && voters.len() > roster.len() / 2
            && reached.iter().all(|(_, id)| voters.contains(id))
        {
            // All who are there vote first, or the cluster would be ready and unable to lose one.
            return self.write(Command::Form).await;
        } else {
            return Ok(());
        };
        self.raft.change_membership(change, false).await.map(drop).map_err(io::Error::other)
    }
}
