//! How a cluster begins. One member founds it alone, and the others join it as any later member does.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::Cluster;
use super::talk::Report;
use super::types::Member;

const PERIOD: Duration = Duration::from_millis(50);
/// How long a majority waits for the rest, of whom one may bring data, or be in a cluster already.
const WAIT_FOR_ALL: Duration = Duration::from_secs(5);

impl Cluster {
    /// Returns once this member is in a cluster.
    pub(super) async fn found_or_join(self: Arc<Self>) -> io::Result<()> {
        let (directory, name) = (&self.directory, &self.directory.settings.name);
        let (wanted, mut majority_since) = (directory.settings.members.len(), None);
        if directory.cluster().is_none() {
            tracing::info!(
                "waiting to found a cluster with a majority of its {wanted} members, or to be added to one"
            );
        }
        while directory.cluster().is_none() {
            let sightings = self.lookout.sightings();
            let others =
                sightings.iter().filter_map(|(name, it)| Some((name.clone(), it.current()?.clone())));
            let present: BTreeMap<_, _> = others.chain([(name.clone(), self.report())]).collect();
            let founder = choose_founder(&present, name).map_err(io::Error::other)?;
            majority_since =
                (present.len() > wanted / 2).then(|| majority_since.unwrap_or_else(Instant::now));
            let has_waited = majority_since.is_some_and(|since| since.elapsed() >= WAIT_FOR_ALL);
            if founder == Some(name) && (present.len() == wanted || has_waited) {
                directory.enter(directory.id).await?;
            } else {
                sleep(PERIOD).await;
            }
        }
        if directory.cluster() == Some(directory.id)
            && !self.raft.is_initialized().await.map_err(io::Error::other)?
        {
            let alone = BTreeMap::from([(directory.id, Member { name: name.clone() })]);
            self.raft.initialize(alone).await.map_err(io::Error::other)?;
            tracing::info!("founded the cluster");
        }
        Ok(())
    }
}

/// The one with data, or else the first by name. None if a cluster exists.
fn choose_founder<'a>(
    present: &'a BTreeMap<String, Report>,
    own_name: &str,
) -> Result<Option<&'a String>, String> {
    let member = present.iter().find(|(_, report)| report.cluster.is_some());
    let first_with_data = present.iter().find(|(_, report)| report.has_own_data);
    let rival = member.or(first_with_data).filter(|(name, _)| *name != own_name);
    if let Some((rival, _)) = rival.filter(|_| present.get(own_name).is_some_and(|own| own.has_own_data)) {
        return Err(format!(
            "this data directory has entities of its own, which joining {rival:?} would replace: only a cluster's \
             first member may bring data, so give this one an empty directory"
        ));
    }
    Ok(first_with_data.or(present.first_key_value()).map(|(name, _)| name).filter(|_| member.is_none()))
}
