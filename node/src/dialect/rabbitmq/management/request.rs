//! Reading a request. Nothing here looks at the host, or changes it.

use amqp10_codec::{Fields, Value};

use crate::dialect::rabbitmq::address::{decode, encode};
use crate::dialect::rabbitmq::topology::{MOST_ARGUMENTS, Route, quoted};
use crate::dialect::rabbitmq::{BindingSpec, ExchangeSpec, Failure, QueueSpec};

#[derive(Debug, PartialEq)]
pub(super) enum Operation {
    DeclareQueue { queue: QueueSpec, is_exclusive: bool },
    GetQueue(String),
    DeleteQueue(String),
    PurgeQueue(String),
    DeclareExchange(ExchangeSpec),
    DeleteExchange(String),
    Bind(BindingSpec),
    ListBindings(Route),
    Unbind { route: Route, digest: String },
    RefreshToken(Vec<u8>),
}

impl Operation {
    pub(super) fn parse(method: &str, target: &str, body: &Value) -> Result<Self, Failure> {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        Ok(match (method, &path.splitn(5, '/').collect::<Vec<_>>()[..]) {
            ("PUT", ["", "queues", name]) => {
                let form = Form::read(body, &["durable", "exclusive", "auto_delete", "arguments"])?;
                let queue = QueueSpec {
                    name: segment(name)?,
                    durable: form.flag("durable", true)?,
                    auto_delete: form.flag("auto_delete", false)?,
                    arguments: form.arguments()?,
                };
                Self::DeclareQueue { queue, is_exclusive: form.flag("exclusive", false)? }
            }
            ("GET", ["", "queues", name]) => Self::GetQueue(segment(name)?),
            ("DELETE", ["", "queues", name]) => Self::DeleteQueue(segment(name)?),
            ("DELETE", ["", "queues", name, "messages"]) => Self::PurgeQueue(segment(name)?),
            ("PUT", ["", "exchanges", name]) => {
                let form = Form::read(body, &["type", "durable", "auto_delete", "internal", "arguments"])?;
                Self::DeclareExchange(ExchangeSpec {
                    name: segment(name)?,
                    kind: form.text("type")?.unwrap_or_else(|| "direct".to_owned()),
                    durable: form.flag("durable", true)?,
                    auto_delete: form.flag("auto_delete", false)?,
                    internal: form.flag("internal", false)?,
                    arguments: form.arguments()?,
                })
            }
            ("DELETE", ["", "exchanges", name]) => Self::DeleteExchange(segment(name)?),
            ("POST", ["", "bindings"]) => Self::Bind(binding(body)?),
            ("GET", ["", "bindings"]) => Self::ListBindings(route(&query.replace('+', " "), '&')?),
            ("DELETE", ["", "bindings", parameters]) => Self::Unbind {
                route: route(parameters, ';')?,
                digest: required("args", parameter(parameters, ';', "args")?)?,
            },
            ("PUT", ["", "auth", "tokens"]) => {
                let token = body.as_bytes().or(body.as_str().map(str::as_bytes));
                Self::RefreshToken(
                    token.ok_or_else(|| Failure::bad_request("a token must be binary"))?.into(),
                )
            }
            _ => return Err(Failure::not_found(format!("{} {} is unknown", quoted(method), quoted(target)))),
        })
    }
}

/// The path that deletes a binding.
pub(super) fn location(route: &Route, digest: &str) -> String {
    let (source, destination, key) = (encode(&route.source), encode(&route.destination), encode(&route.key));
    let end = if route.is_to_exchange { "dste" } else { "dstq" };
    format!("/bindings/src={source};{end}={destination};key={key};args={digest}")
}

fn segment(text: &str) -> Result<String, Failure> {
    decode(text).map(Into::into).ok_or_else(|| Failure::bad_request(format!("{} is not UTF-8", quoted(text))))
}

fn required(name: &str, value: Option<String>) -> Result<String, Failure> {
    value.ok_or_else(|| Failure::bad_request(format!("'{name}' is missing")))
}

fn parameter(parameters: &str, separator: char, name: &str) -> Result<Option<String>, Failure> {
    let value = parameters.split(separator).find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
    value.map(segment).transpose()
}

/// The name of the destination, and whether it is an exchange.
fn destination(queue: Option<String>, exchange: Option<String>) -> Result<(String, bool), Failure> {
    match (queue, exchange) {
        (Some(queue), None) => Ok((queue, false)),
        (None, Some(exchange)) => Ok((exchange, true)),
        _ => Err(Failure::bad_request("a binding has one destination: a queue or an exchange")),
    }
}

fn route(parameters: &str, separator: char) -> Result<Route, Failure> {
    let get = |name| parameter(parameters, separator, name);
    let (destination, is_to_exchange) = destination(get("dstq")?, get("dste")?)?;
    let (source, key) = (required("src", get("src")?)?, required("key", get("key")?)?);
    Ok(Route { source, destination, is_to_exchange, key })
}

fn binding(body: &Value) -> Result<BindingSpec, Failure> {
    let names = ["source", "destination_queue", "destination_exchange", "binding_key", "arguments"];
    let form = Form::read(body, &names)?;
    let (destination, is_to_exchange) =
        destination(form.text("destination_queue")?, form.text("destination_exchange")?)?;
    Ok(BindingSpec {
        source: required("source", form.text("source")?)?,
        destination,
        is_to_exchange,
        key: form.text("binding_key")?.unwrap_or_default(),
        arguments: form.arguments()?,
    })
}

/// A body that has only known fields. Null is the same as absent, for the whole and for each field.
struct Form<'a>(&'a Value);

impl<'a> Form<'a> {
    fn read(body: &'a Value, known: &[&str]) -> Result<Self, Failure> {
        let entries = body.as_map().or(body.is_null().then_some(&[]));
        for (key, _) in entries.ok_or_else(|| Failure::bad_request("the body must be a map"))? {
            let key = key.as_str().unwrap_or_default();
            if !known.contains(&key) {
                let (key, known) = (quoted(key), known.join(", "));
                return Err(Failure::bad_request(format!("unknown field {key}: the fields are {known}")));
            }
        }
        Ok(Self(body))
    }

    fn field<T>(
        &self,
        name: &str,
        wanted: &str,
        read: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<Option<T>, Failure> {
        let value = self.0.get(name).filter(|value| !value.is_null());
        let wrong = || Failure::bad_request(format!("'{name}' must be {wanted}"));
        value.map(|value| read(value).ok_or_else(wrong)).transpose()
    }

    fn flag(&self, name: &str, default: bool) -> Result<bool, Failure> {
        Ok(self.field(name, "true or false", Value::as_bool)?.unwrap_or(default))
    }

    fn text(&self, name: &str) -> Result<Option<String>, Failure> {
        self.field(name, "a string", |value| value.as_str().map(str::to_owned))
    }

    fn arguments(&self) -> Result<Fields, Failure> {
        let read = |value: &Value| {
            let entries = value.as_map().filter(|entries| entries.len() <= MOST_ARGUMENTS)?;
            entries.iter().map(|(key, value)| Some((key.as_str()?, value.clone()))).collect()
        };
        let wanted = format!("a map of up to {MOST_ARGUMENTS} entries, with text keys");
        Ok(self.field("arguments", &wanted, read)?.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dialect::rabbitmq::topology::string_map;

    fn parse(method: &str, target: &str) -> Result<Operation, Failure> {
        Operation::parse(method, target, &Value::Null)
    }

    #[test]
    fn a_plus_is_a_space_only_in_a_query() {
        assert_eq!(parse("GET", "/queues/a%2Fb+é"), Ok(Operation::GetQueue("a/b+é".into())));
        assert_eq!(parse("DELETE", "/queues/messages"), Ok(Operation::DeleteQueue("messages".into())));
        assert_eq!(parse("DELETE", "/queues/q/messages"), Ok(Operation::PurgeQueue("q".into())));
        let route =
            Route { source: "x".into(), destination: "a b+".into(), is_to_exchange: false, key: "".into() };
        assert_eq!(parse("GET", "/bindings?key=&src=x&dstq=a+b%2B"), Ok(Operation::ListBindings(route)));
    }

    #[test]
    fn a_location_leads_back_to_its_binding() {
        for is_to_exchange in [false, true] {
            let odd = || "a/b;key=c?d&%+ é".to_owned();
            let route = Route { source: odd(), destination: odd(), is_to_exchange, key: odd() };
            let parsed = parse("DELETE", &location(&route, "0f"));
            assert_eq!(parsed, Ok(Operation::Unbind { route, digest: "0f".into() }));
        }
    }

    #[test]
    fn a_bad_request_gets_its_status() {
        for (method, target, status) in [
            ("GET", "", 404),
            ("POST", "/queues/q", 404),
            ("GET", "/queues/a/b", 404),
            ("GET", "/queues/%ff", 400),
            ("GET", "/bindings?src=x&key=", 400),
            ("DELETE", "/bindings/src=x;dstq=q;key=k", 400),
            ("POST", "/bindings", 400),
            ("PUT", "/auth/tokens", 400),
        ] {
            assert_eq!(parse(method, target).unwrap_err().status, status, "{method} {target}");
        }
        for field in ["colour", "durable", "arguments"] {
            let failure =
                Operation::parse("PUT", "/queues/q", &string_map([(field, "red".into())])).unwrap_err();
            assert!(failure.status == 400 && failure.reason.contains(field), "{failure}");
        }
    }
}
