//! Asks every other member how it is. That tells where clients are served, and whether this member can get
//! there, which Raft does not: it may hear a leader that it cannot call.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::sleep;

use super::Cluster;
use super::talk::{Purpose, Report, is_refusal, within};

const PERIOD: Duration = Duration::from_millis(100);
/// Longer than a lease, so a leader that is this slow to answer has most likely lost its own.
const ANSWER_PATIENCE: Duration = Duration::from_secs(2);

/// What is known of another member.
#[derive(Clone, Default)]
pub(super) struct Sighting {
    /// The last that it gave.
    pub(super) report: Option<Report>,
    /// Why it gives none now.
    pub(super) error: Option<String>,
}

impl Sighting {
    pub(super) fn current(&self) -> Option<&Report> {
        self.report.as_ref().filter(|_| self.error.is_none())
    }
}

/// Another member that serves, and its term.
pub(super) type Server = (String, u64);

#[derive(Default)]
pub(super) struct Lookout {
    sightings: Mutex<BTreeMap<String, Sighting>>,
    pub(super) server: watch::Sender<Option<Server>>,
}

impl Lookout {
    pub(super) fn sightings(&self) -> BTreeMap<String, Sighting> {
        self.sightings.lock().clone()
    }

    fn change(&self, change: impl FnOnce(&mut BTreeMap<String, Sighting>)) {
        let mut sightings = self.sightings.lock();
        change(&mut sightings);
        let servers = sightings.iter().filter_map(|(name, sighting)| {
            sighting.current().filter(|report| report.serves).map(|report| (name.clone(), report.term))
        });
        let server = servers.max_by_key(|(_, term)| *term);
        self.server.send_if_modified(|known| std::mem::replace(known, server.clone()) != server);
    }

    fn note(&self, name: &str, news: io::Result<Report>) {
        self.change(|sightings| {
            let Some(sighting) = sightings.get_mut(name) else { return };
            let error = news.as_ref().err().map(ToString::to_string);
            match &news {
                // A member that is down fails in many words, which are no news.
                Err(cause) if sighting.error.is_none() || is_refusal(cause) && sighting.error != error => {
                    tracing::warn!("cannot reach the member {name}: {cause}");
                }
                Ok(_) if sighting.current().is_none() => tracing::info!("reached the member {name}"),
                _ => {}
            }
            *sighting = Sighting { report: news.ok().or(sighting.report.take()), error };
        });
    }
}

impl Cluster {
    /// Keeps one task for each other member.
    pub(super) async fn look_out(self: Arc<Self>) -> io::Result<()> {
        let (mut tasks, mut watched) = (JoinSet::new(), BTreeMap::<String, AbortHandle>::new());
        loop {
            let mut names: BTreeSet<_> = self.directory.roster().into_keys().collect();
            names.extend(self.metrics().membership_config.nodes().map(|(_, member)| member.name.clone()));
            names.remove(&self.directory.settings.name);
            watched.extract_if(.., |name, _| !names.contains(name)).for_each(|(_, task)| task.abort());
            self.lookout.change(|sightings| {
                sightings.retain(|name, _| names.contains(name));
                names.iter().for_each(|name| _ = sightings.entry(name.clone()).or_default());
            });
            for name in names {
                watched.entry(name.clone()).or_insert_with(|| tasks.spawn(Arc::clone(&self).watch(name)));
            }
            while tasks.try_join_next().is_some() {}
            sleep(5 * PERIOD).await;
        }
    }

    async fn watch(self: Arc<Self>, name: String) {
        loop {
            let Err(cause) = self.keep_asking(&name).await;
            self.lookout.note(&name, Err(cause));
            sleep(2 * PERIOD).await;
        }
    }

    async fn keep_asking(&self, name: &str) -> io::Result<std::convert::Infallible> {
        let (mut channel, mut report) = self.directory.dial(name, Purpose::Watch).await?;
        loop {
            if self.directory.cluster().zip(report.cluster).is_some_and(|(ours, theirs)| ours != theirs) {
                return Err(io::Error::other("it has entered a different cluster"));
            }
            self.lookout.note(name, Ok(report));
            sleep(PERIOD).await;
            let exchange = async {
                channel.send(&()).await?;
                channel.receive().await
            };
            report = within(ANSWER_PATIENCE, exchange).await?;
        }
    }
}
