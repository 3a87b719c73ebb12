//! Bindings. One is known by its ends, its key and a digest of its arguments.

use amqp10_codec::{Fields, Value};
use amqp10_router::{Address, Filter, FilterSpec, Host, Literal, Refusal, Rule, route};
use siphasher::sip128::SipHasher;

use super::exchange::{exchange_address, refuse_default};
use super::{Failure, canonical, check_size, find_queue, provide_exchange, quoted, restored, stored};
use crate::dialect::rabbitmq::exchange::ExchangeType;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct BindingSpec {
    pub(crate) source: String,
    pub(crate) destination: String,
    pub(crate) is_to_exchange: bool,
    pub(crate) key: String,
    pub(crate) arguments: Fields,
}

/// What the bindings that differ only in their arguments have in common.
#[derive(Clone, Debug, Eq, PartialEq)]
pub(in crate::dialect::rabbitmq) struct Route {
    pub(in crate::dialect::rabbitmq) source: String,
    pub(in crate::dialect::rabbitmq) destination: String,
    pub(in crate::dialect::rabbitmq) is_to_exchange: bool,
    pub(in crate::dialect::rabbitmq) key: String,
}

impl BindingSpec {
    /// No argument is named as having no effect, since that depends on the type of the source.
    pub(crate) fn validate(&self) -> Result<Vec<String>, Failure> {
        refuse_default(&self.source)?;
        if self.is_to_exchange {
            refuse_default(&self.destination)?;
        }
        if self.key.len() > route::KEY_BYTES {
            return Err(Failure::bad_request(format!("a binding's key may have {} bytes", route::KEY_BYTES)));
        }
        check_size(&self.arguments)?;
        if self.arguments.contains_key("x-match") {
            self.headers_filter()?;
        }
        Ok(Vec::new())
    }

    /// Both ends must exist. It is no failure if the binding does too.
    pub(crate) fn declare(&self, host: &Host) -> Result<(), Failure> {
        self.validate()?;
        let missing = |what, name| {
            Failure::bad_request(format!("no {what} {} in vhost {}", quoted(name), quoted(&host.name())))
        };
        provide_exchange(host, &self.source);
        if self.is_to_exchange {
            provide_exchange(host, &self.destination);
        }
        let source = exchange_address(&self.source);
        let exchange = host.resolve(source, None).map_err(|_| missing("exchange", &self.source))?;
        let kind = ExchangeType::of(&exchange.settings());
        let rule = Rule {
            name: rule_name(&digest(&self.arguments), &self.key),
            key: kind.key(&self.key),
            label: stored(&self.arguments),
            filter: (kind == ExchangeType::Headers).then(|| self.headers_filter()).transpose()?,
            ..Rule::default()
        };
        match find_end(&self.destination, self.is_to_exchange, |end| host.bind(source, end, rule)) {
            Err(Refusal::NotFound(_)) => {
                Err(missing(if self.is_to_exchange { "exchange" } else { "queue" }, &self.destination))
            }
            bound => Ok(bound?),
        }
    }

    fn headers_filter(&self) -> Result<Filter, Failure> {
        let arguments =
            self.arguments.clone().into_iter().map(|(key, value)| (key, Literal(value))).collect();
        Filter::new(FilterSpec::Headers { arguments })
            .map_err(|cause| Failure::bad_request(format!("invalid binding arguments: {cause}")))
    }
}

impl Route {
    /// The digest and the arguments of each binding. There are none if an end is missing.
    pub(in crate::dialect::rabbitmq) fn bindings(&self, host: &Host) -> Vec<(String, Fields)> {
        let source = exchange_address(&self.source);
        let all = find_end(&self.destination, self.is_to_exchange, |end| host.bindings_between(source, end));
        let on_route = |rule: Rule| {
            let (digest, _) = rule.name.split_once(';').filter(|(_, key)| *key == self.key)?;
            Some((digest.to_owned(), restored(&rule.label)))
        };
        all.unwrap_or_default().into_iter().filter_map(|binding| on_route(binding.rule)).collect()
    }

    /// It is no failure if there is no such binding.
    pub(in crate::dialect::rabbitmq) fn unbind(&self, host: &Host, digest: &str) -> Result<(), Failure> {
        let (source, name) = (exchange_address(&self.source), rule_name(digest, &self.key));
        match find_end(&self.destination, self.is_to_exchange, |end| host.unbind(source, end, &name)) {
            Err(Refusal::NotFound(_)) => Ok(()),
            unbound => Ok(unbound?),
        }
    }
}

fn find_end<T>(name: &str, is_exchange: bool, operation: impl FnOnce(Address<'_>) -> T) -> T {
    if is_exchange { operation(exchange_address(name)) } else { find_queue(name, operation) }
}

fn rule_name(digest: &str, key: &str) -> String {
    format!("{digest};{key}")
}

/// It is stored, so it must not change between versions. Clients know that it is empty for no arguments.
fn digest(arguments: &Fields) -> String {
    if arguments.is_empty() {
        return String::new();
    }
    let mut entries: Vec<_> = arguments.iter().collect();
    entries.sort_by_key(|(key, _)| *key);
    let mut bytes = Vec::new();
    for (key, value) in entries {
        Value::from(key).encode(&mut bytes);
        canonical(value).encode(&mut bytes);
    }
    format!("{:032x}", SipHasher::new().hash(&bytes).as_u128())
}
