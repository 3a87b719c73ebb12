//! Azure's forms of an address.

use std::borrow::Cow;

use amqp10_codec::{AmqpError, Fields};
use amqp10_router::{Destination, Host};
use percent_encoding::percent_decode_str;

use crate::auth::{Guard, Right};
use crate::dialect::{Dialect, Service};
use crate::shared::Policy;

/// An address without any `scheme://host:port`, and without the slashes around it.
pub(crate) fn path(address: &str) -> Cow<'_, str> {
    match address.split_once("://").filter(|(scheme, _)| !scheme.contains('/')) {
        Some((_, rest)) => {
            let path = rest.split_once('/').map_or("", |(_, path)| path);
            percent_decode_str(path.trim_matches('/')).decode_utf8_lossy()
        }
        None => address.trim_matches('/').into(),
    }
}

fn strip_suffix<'a>(path: &'a str, suffix: &str) -> Option<&'a str> {
    let (rest, end) = path.split_at_checked(path.len().checked_sub(suffix.len())?)?;
    end.eq_ignore_ascii_case(suffix).then_some(rest)
}

pub(in crate::dialect) fn service(address: &str) -> Option<Service> {
    let path = path(address);
    if path.eq_ignore_ascii_case("$cbs") {
        return Some(Service::Tokens);
    }
    strip_suffix(&path, "/$management").map(|entity| Service::AzureEntity(entity.to_owned()))
}

/// A forward that fails goes to the plain dead-letter queue, so this one stays empty.
pub(in crate::dialect) fn parent_of_failed_transfers(address: &str) -> Option<&str> {
    strip_suffix(address, "/$Transfer/$DeadLetterQueue")
}

/// A transaction may span any entities, so a send "via" one goes straight to where it is meant for.
pub(in crate::dialect) fn final_destination(link_properties: &Fields) -> Option<&str> {
    link_properties.get("com.microsoft:transfer-destination-address")?.as_str()
}

/// The entity that a `$management` address belongs to.
pub(in crate::dialect) fn find_entity(
    path: &str,
    rights: &[Right],
    guard: &Guard,
    host: &Host,
    policy: &Policy,
) -> Result<Destination, AmqpError> {
    let named = Dialect::Azure.named(parent_of_failed_transfers(path).unwrap_or(path), None)?;
    let found = guard
        .check_any(host, rights, named.address())
        .and_then(|()| host.resolve(named.address(), named.creation(policy).as_ref()));
    found.map_err(|refusal| Dialect::Azure.refusal(refusal))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_sdks_form_gives_the_same_path() {
        for address in ["a b/q", "/a b/q", "amqps://host:5671/a%20b/q", "sb://host/a%20b/q/"] {
            assert_eq!(path(address), "a b/q", "{address}");
        }
        assert_eq!(service("/é/$Management"), Some(Service::AzureEntity("é".to_owned())));
        assert_eq!(service("éééééééx"), None);
    }
}
