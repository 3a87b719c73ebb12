//! What connections say of themselves. Each is asked by a letter, since its state belongs to its task.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use amqp10_router::{Destination, Holding, Timestamp};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use super::mailbox::Letter;
use super::registry::ConnectionId;
use super::table::{Job, Link};
use super::{Links, Registry};

/// How many of the messages that a consumer holds are named.
const NAMED_MESSAGES: usize = 20;
/// A connection that has not answered by then is left out. Only one that is hanging up takes so long.
const PATIENCE: Duration = Duration::from_secs(3);

/// Which links to describe.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Detail {
    None,
    All,
    /// Those to the entity with this serial. A connection that has none does not answer.
    At(u64),
}

#[derive(Debug)]
pub(super) struct Inquiry {
    detail: Detail,
    answers: mpsc::Sender<Status>,
}

#[derive(Debug)]
pub(crate) struct Status {
    pub(crate) id: ConnectionId,
    pub(crate) peer: SocketAddr,
    pub(crate) is_encrypted: bool,
    pub(crate) container: Arc<str>,
    pub(crate) product: Option<Box<str>>,
    pub(crate) user: Option<String>,
    pub(crate) host: String,
    pub(crate) since: Timestamp,
    pub(crate) is_traced: bool,
    pub(crate) producers: u64,
    pub(crate) consumers: u64,
    pub(crate) held: u64,
    pub(crate) stalled_since: Option<Timestamp>,
    pub(crate) links: Vec<LinkStatus>,
}

#[derive(Debug)]
pub(crate) struct LinkStatus {
    pub(crate) name: String,
    pub(crate) purpose: Purpose,
    pub(crate) address: Option<String>,
    pub(crate) credit: u32,
    pub(crate) holding: Holding,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Purpose {
    Producing,
    Consuming,
    Browsing,
    Control,
}

impl Registry {
    /// Asks up to `most` connections, from this id on. Returns their answers by id, and where to go on.
    pub(crate) async fn inquire(&self, from: u64, most: usize, detail: Detail) -> (Vec<Status>, Option<u64>) {
        let mut mailboxes = self.mailboxes(from, most + 1);
        let next = mailboxes.get(most).map(|(id, _)| *id);
        mailboxes.truncate(most);
        let (answers, mut answered) = mpsc::channel(most.max(1));
        for (_, mailbox) in mailboxes {
            mailbox.post(Letter::Report(Box::new(Inquiry { detail, answers: answers.clone() })));
        }
        drop(answers);
        let (deadline, mut statuses) = (Instant::now() + PATIENCE, Vec::<Status>::new());
        while let Ok(Some(status)) = timeout_at(deadline, answered.recv()).await {
            statuses.push(status);
        }
        statuses.sort_by_key(|status| status.id);
        (statuses, next)
    }
}

impl Link {
    fn purpose(&self) -> (Purpose, Option<&Destination>) {
        match &self.job {
            Job::Producing(producing) if producing.is_control() => (Purpose::Control, None),
            Job::Producing(producing) => (Purpose::Producing, producing.destination()),
            Job::Consuming(it) if it.consumer.is_browsing() => {
                (Purpose::Browsing, Some(it.consumer.source()))
            }
            Job::Consuming(consuming) => (Purpose::Consuming, Some(consuming.consumer.source())),
            Job::Claiming(claiming) => (Purpose::Consuming, Some(claiming.consuming.consumer.source())),
            Job::Answering(_) => (Purpose::Control, None),
            Job::Entering(_) => (Purpose::Producing, None),
            Job::Leaving(_) => (Purpose::Consuming, None),
        }
    }
}

impl Links {
    pub(super) fn report(&self, Inquiry { detail, answers }: Inquiry) {
        let is_asked_for = |link: &Link| match detail {
            Detail::None => false,
            Detail::All => true,
            Detail::At(serial) => link.purpose().1.is_some_and(|entity| entity.serial() == serial),
        };
        let is_narrow = matches!(detail, Detail::At(_));
        if !self.wire.connection.is_open() || is_narrow && !self.table.iter().any(is_asked_for) {
            return;
        }
        let mut status = Status {
            id: self.id,
            peer: self.peer.address,
            is_encrypted: self.peer.is_encrypted,
            container: Arc::clone(&self.client.container),
            product: self.client.product.clone(),
            user: self.guard.name().map(str::to_owned),
            host: self.guard.host().to_owned(),
            since: self.since,
            is_traced: self.wire.connection.is_traced(),
            producers: 0,
            consumers: 0,
            held: 0,
            stalled_since: None,
            links: Vec::new(),
        };
        for link in self.table.iter().filter(|link| !is_narrow || is_asked_for(link)) {
            let (purpose, entity) = link.purpose();
            let holding = match &link.job {
                Job::Consuming(it) => {
                    it.consumer.holding(if is_asked_for(link) { NAMED_MESSAGES } else { 0 })
                }
                _ => Holding::default(),
            };
            status.producers += u64::from(purpose == Purpose::Producing);
            status.consumers += u64::from(matches!(purpose, Purpose::Consuming | Purpose::Browsing));
            status.held += u64::from(holding.count);
            status.stalled_since = status.stalled_since.into_iter().chain(holding.stalled_since).min();
            status.links.extend(is_asked_for(link).then(|| LinkStatus {
                name: self.wire.connection.name_of(link.id).unwrap_or_default().to_owned(),
                purpose,
                address: match &link.job {
                    Job::Entering(entering) => entering.pass.path.clone(),
                    Job::Leaving(leaving) => leaving.pass.path.clone(),
                    _ => entity.map(|entity| entity.name().to_owned()),
                },
                credit: self.wire.connection.credit(link.id),
                holding,
            }));
        }
        // There is room for every answer, so this fails only if the asker has gone.
        let _ = answers.try_send(status);
    }
}
