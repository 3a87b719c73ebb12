//! From the kind and name in a path to an entity.

use amqp10_router::{Address, Destination, EntityInfo, EntityKind, Refusal};
use serde::Deserialize;
use utoipa::IntoParams;

use super::model::{Collection, Kind, State};
use super::view::kind_of;
use crate::admin::caller::Caller;
use crate::admin::problem::Problem;
use crate::auth::Right;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct Place {
    #[param(inline)]
    pub(super) collection: Collection,
    /// The entity's whole address, with `%2F` for each `/`: `prices%2FSubscriptions%2Faudit`.
    pub(super) name: String,
}

pub(super) fn address_of(kind: Kind, name: &str) -> Result<Address<'_>, Problem> {
    let parsed = Address::parse(name);
    let wrong = |form| Problem::bad_request(format!("the name of a {} has the form {form}", kind.as_str()));
    match kind {
        _ if parsed.dead_letters => {
            Err(Problem::bad_request("a dead-letter queue is reached through its parent, with state=dead"))
        }
        Kind::Queue => Ok(Address::of(EntityKind::Queue, name)),
        Kind::Topic => Ok(Address::of(EntityKind::Topic, name)),
        Kind::Stream => Ok(Address::of(EntityKind::Stream, name)),
        Kind::Subscription => {
            parsed.subscription.map(|_| parsed).ok_or_else(|| wrong("TOPIC/Subscriptions/NAME"))
        }
        Kind::Group => parsed
            .group()
            .map(|_| Address::of(EntityKind::Stream, name))
            .ok_or_else(|| wrong("STREAM/groups/NAME")),
    }
}

impl Place {
    pub(super) fn kind(&self) -> Kind {
        self.collection.kind()
    }

    pub(super) fn address(&self) -> Result<Address<'_>, Problem> {
        address_of(self.kind(), &self.name)
    }

    /// It checks no right.
    pub(super) fn describe(&self, caller: &Caller) -> Result<EntityInfo, Problem> {
        let address = self.address()?;
        let entity = caller.host.describe(address).ok().filter(|entity| kind_of(entity) == self.kind());
        entity.ok_or_else(|| {
            let why = caller.elsewhere(address).map(|why| format!(" here: {why}")).unwrap_or_default();
            Problem::not_found(format!("there is no {} {:?}{why}", self.kind().as_str(), self.name))
        })
    }

    /// The queue that holds its messages in that state, if the caller has one of the rights.
    pub(super) fn open(
        &self,
        caller: &Caller,
        rights: &[Right],
        state: Option<State>,
    ) -> Result<Destination, Problem> {
        let address = Address { dead_letters: state == Some(State::Dead), ..self.address()? };
        caller.check(rights, address)?;
        self.describe(caller)?;
        if address.dead_letters && matches!(self.kind(), Kind::Topic | Kind::Stream) {
            let why =
                format!("a {} has no dead letters: its subscriptions or groups do", self.kind().as_str());
            return Err(Refusal::NotAllowed(why).into());
        }
        Ok(caller.host.resolve(address, None)?)
    }
}
