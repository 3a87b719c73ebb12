//! Other nodes and brokers, and the addresses that are not this node's to store.
//!
//! This is what connections share about them. What happens on one connection is in `links`.

mod desk;
mod dial;
mod paths;
mod settings;
mod state;
mod switch;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use amqp10_router::{Address, Budget, Host, Refusal, Start};
use std::task::Waker;

pub(crate) use self::desk::{Desk, Request};
pub(crate) use self::dial::keep_dialling;
use self::paths::Paths;
pub(crate) use self::settings::{Direction, Mesh, Move, PeerSettings, Sas};
pub(crate) use self::state::{Peer, Phase, Shuttle};
pub(crate) use self::switch::{Farewell, Head, Inlet, Mode, NOBODY, Outlet, Part, Passage, Switch, Verdict};
use crate::dialect::Dialect;
use crate::shared::Policy;

/// Who serves an address.
pub(crate) enum Way {
    Here,
    Direct(Arc<Switch>),
    Far(Arc<Desk>),
}

pub(crate) struct Peers {
    /// What this node calls itself.
    pub(crate) name: Option<String>,
    pub(crate) configured: Vec<Arc<Peer>>,
    pub(crate) directs: BTreeMap<String, Arc<Switch>>,
    /// The entities that the config file puts here, whatever a route says.
    own: HashSet<String>,
    pub(crate) paths: Paths,
    /// Messages that are passing through.
    pub(crate) transit: Arc<Budget>,
    /// The router's.
    pub(crate) tag: u64,
}

impl Peers {
    pub(crate) fn new(mesh: &Mesh, tag: u64, memory: usize) -> Self {
        let transit = Budget::new(memory);
        let direct = |name: &String| (name.clone(), Switch::new(Mode::Direct, &transit));
        Self {
            name: mesh.name.clone(),
            configured: mesh.peers.iter().map(|settings| Arc::new(Peer::new(settings))).collect(),
            directs: mesh.directs.iter().map(direct).collect(),
            own: mesh.own.clone(),
            paths: Paths::default(),
            transit,
            tag,
        }
    }

    /// `spelled` is the address as the client wrote it. A route that matches an entity has its children too.
    pub(crate) fn way(&self, address: Address<'_>, spelled: &str) -> Way {
        if address.is_temporary() {
            let desk = address.home().filter(|home| *home != self.tag).and_then(|home| self.paths.to(home));
            return desk.map_or(Way::Here, Way::Far);
        }
        if let Some(switch) =
            self.directs.get(address.name).filter(|_| address.subscription.is_none() && !address.dead_letters)
        {
            return Way::Direct(Arc::clone(switch));
        }
        let top = address.group().map_or(address.name, |(stream, _)| stream);
        if self.configured.is_empty() || self.own.contains(top) || self.own.contains(address.name) {
            return Way::Here;
        }
        let forms = [top, &address.to_string(), spelled];
        let owns = |peer: &&Arc<Peer>| {
            peer.settings.route.iter().any(|it| forms.iter().any(|form| it.matches(form)))
        };
        self.configured.iter().find(owns).map_or(Way::Here, |peer| Way::Far(Arc::clone(&peer.desk)))
    }

    /// Creates the local ends of pushes and pulls, so that they fill while a peer is away.
    pub(crate) fn provide_ends(&self, host: &Host, policy: &Policy) {
        for shuttle in self.configured.iter().flat_map(|peer| &peer.shuttles) {
            if let Err(cause) = local_end(shuttle.route.local(), host, policy) {
                shuttle.fail(&cause.to_string());
            }
        }
    }
}

/// The entity at this node's end of a push or pull.
pub(crate) fn local_end(
    address: &str,
    host: &Host,
    policy: &Policy,
) -> Result<amqp10_router::Destination, Refusal> {
    let named = Dialect::Standard.at(Some(address), &Default::default()).named(address, None);
    let named = named.map_err(|error| Refusal::NotAllowed(error.to_string()))?;
    host.join_group(named.address(), Start::First, Waker::noop()).transpose()?;
    host.resolve(named.address(), named.creation(policy).as_ref())
}
