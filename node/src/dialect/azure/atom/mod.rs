//! Service Bus's admin API: entities and rules as ATOM entries. It does no I/O, and waits for no sync.

mod change;
mod description;
mod read;
mod rule;
mod settings;
mod target;
mod values;
mod xml;

use amqp10_router::{Address, Host, Refusal, Timestamp};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;

use self::target::Target;
pub(crate) use self::target::parameter;
use self::xml::Element;
use crate::auth::{Guard, Right};

pub(crate) struct Request<'a> {
    pub(crate) method: &'a str,
    /// `http` or `https`.
    pub(crate) scheme: &'a str,
    /// The host and port by which the client knows the node.
    pub(crate) authority: &'a str,
    /// As it was sent, with its escapes.
    pub(crate) path: &'a str,
    pub(crate) query: &'a str,
    /// Whether it has `If-Match`.
    pub(crate) is_update: bool,
    pub(crate) body: &'a [u8],
    pub(crate) guard: &'a Guard,
    /// What the targets of forwards are checked against. They may have tokens of their own.
    pub(crate) forward_guard: &'a Guard,
}

pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) content_type: &'static str,
    pub(crate) body: String,
}

/// A request that has changed nothing.
#[derive(Debug)]
pub(crate) struct Failure {
    status: u16,
    detail: String,
}

impl Failure {
    pub(crate) fn new(status: u16, detail: impl Into<String>) -> Self {
        Self { status, detail: detail.into() }
    }

    fn bad(detail: impl Into<String>) -> Self {
        Self::new(400, detail)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::NotFound(name) | Refusal::Deleted(name) => {
                Self::new(404, format!("The messaging entity '{name}' could not be found."))
            }
            Refusal::Exists(name) => Self::new(409, format!("The messaging entity '{name}' already exists.")),
            Refusal::Denied(why) => Self::new(401, why),
            Refusal::OverLimit(limit) => Self::new(403, limit),
            other => Self::bad(other.to_string()),
        }
    }
}

impl From<Failure> for Reply {
    fn from(Failure { status, detail }: Failure) -> Self {
        let error =
            Element::new("Error").with([Element::leaf("Code", status), Element::leaf("Detail", detail)]);
        Self { status, content_type: "application/xml; charset=utf-8", body: error.to_string() }
    }
}

/// A virtual host, as Azure's admin clients see it.
pub(crate) struct Namespace {
    pub(crate) host: Host,
    started: Timestamp,
    /// A change looks at an entity before it acts, and another must not come between the two.
    changing: Mutex<()>,
}

/// One request, on its way to an answer.
struct Exchange<'a> {
    host: &'a Host,
    started: Timestamp,
    request: &'a Request<'a>,
    /// Decoded, with no slash at either end.
    path: &'a str,
}

impl Exchange<'_> {
    fn check_manage(&self, address: Address<'_>) -> Result<(), Refusal> {
        self.request.guard.check(self.host, Right::Manage, address)
    }
}

impl Namespace {
    pub(crate) fn new(host: Host) -> Self {
        Self { host, started: Timestamp::now(), changing: Mutex::new(()) }
    }

    /// Every request passes through here. The reply must be held back until the host has synced.
    pub(crate) fn answer(&self, request: &Request<'_>) -> Result<Reply, Failure> {
        let path = percent_decode_str(request.path).decode_utf8();
        let path = path.map_err(|_| Failure::bad("the path is not UTF-8"))?;
        let exchange =
            Exchange { host: &self.host, started: self.started, request, path: path.trim_matches('/') };
        let target = Target::parse(exchange.path);
        let entity = target.entity().map(|address| address.to_string());
        tracing::debug!(method = request.method, ?entity, "an Azure admin request");

        let _alone = (request.method != "GET").then(|| self.changing.lock());
        match target {
            // A list leaves out what may not be managed.
            Target::Namespace | Target::Entities(_) | Target::Subscriptions(_) => {
                request.guard.check_welcome()?
            }
            Target::Entity(it) | Target::Rules(it) | Target::Rule(it, _) => exchange.check_manage(it)?,
        }
        let document = match (request.method, target) {
            ("GET", _) => Some(exchange.get(target)?),
            ("PUT", Target::Entity(address)) => Some(exchange.put_entity(address)?),
            ("PUT", Target::Rule(subscription, name)) => Some(exchange.put_rule(subscription, name)?),
            ("DELETE", Target::Entity(address)) => exchange.delete_entity(address).map(|()| None)?,
            ("DELETE", Target::Rule(subscription, name)) => {
                exchange.delete_rule(subscription, name).map(|()| None)?
            }
            (method, _) => {
                return Err(Failure::new(405, format!("{method:.20} is not allowed on this path")));
            }
        };
        Ok(Reply {
            status: if request.method == "PUT" && !request.is_update { 201 } else { 200 },
            content_type: match &document {
                Some(document) if document.name == "feed" => "application/atom+xml;type=feed;charset=utf-8",
                Some(_) => "application/atom+xml;type=entry;charset=utf-8",
                None => "text/plain",
            },
            body: document.map(|it| it.to_string()).unwrap_or_default(),
        })
    }
}
