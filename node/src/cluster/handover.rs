//! A leader gives up the lead without an election's wait. Its router must end first: a handover voids the lease.

use std::time::Duration;

use super::roster::matched;
use super::{Cluster, Refused};

/// How long the next leader may take to say that it is one.
const HANDOVER_PATIENCE: Duration = Duration::from_secs(2);

impl Cluster {
    /// Asks the term to end in favour of `wanted`, or of the best placed voter. Returns its name at once.
    pub(crate) fn step_down(&self, wanted: Option<&str>) -> Result<String, Refused> {
        let (name, _) = self.successor(wanted)?;
        self.resignation.send_replace(Some(name.clone()));
        Ok(name)
    }

    /// Completes when the term has been asked to end.
    pub(crate) async fn resignation(&self) {
        let _ = self.resignation.subscribe().wait_for(Option::is_some).await;
    }

    fn successor(&self, wanted: Option<&str>) -> Result<(String, u64), Refused> {
        let (metrics, roster) = (self.metrics(), self.directory.roster());
        if !metrics.state.is_leader() {
            return Err(Refused::Unavailable("this member does not lead".to_owned()));
        }
        if let Some(name) = wanted.filter(|name| !roster.contains_key(*name)) {
            return Err(Refused::NoMember(name.to_owned()));
        }
        let candidates = self.reached().into_iter().filter(|(name, id)| {
            let is_voter = metrics.membership_config.voter_ids().any(|voter| voter == *id);
            is_voter
                && *id != self.directory.id
                && roster.contains_key(name)
                && wanted.is_none_or(|it| it == name)
        });
        candidates.max_by_key(|(_, id)| matched(&metrics, *id)).ok_or_else(|| {
            Refused::Conflict(match wanted {
                Some(name) if name == self.directory.settings.name => format!("{name:?} leads already"),
                Some(name) => {
                    format!("{name:?} cannot take the lead: it is out of reach, or still catching up")
                }
                None => "no other voter can be reached to take the lead".to_owned(),
            })
        })
    }

    /// Passes the lead on, if this member has it and another can take it.
    pub(crate) async fn hand_over(&self) {
        let wanted = self.resignation.borrow().clone();
        if let Ok((name, id)) = self.successor(wanted.as_deref()).or_else(|_| self.successor(None)) {
            tracing::info!("handing the lead to {name}");
            if self.raft.trigger().transfer_leader(id).await.is_ok() {
                let (wait, own) = (self.raft.wait(Some(HANDOVER_PATIENCE)), self.directory.id);
                let _ = wait.metrics(|it| it.current_leader.is_some_and(|id| id != own), "a handover").await;
            }
        }
        self.forget_resignation();
    }

    pub(crate) fn forget_resignation(&self) {
        self.resignation.send_replace(None);
    }
}
