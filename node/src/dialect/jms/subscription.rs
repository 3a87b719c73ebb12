//! Which subscription a link to a topic stands for.
//!
//! A subscription's name holds its whole identity: `N|global`, `N|client|ID`, `N|global-volatile` or
//! `N|volatile|ID`, where `N` is the link's name up to its first `|`, and `ID` is the container id.

use amqp10_codec::{Attach, DistributionMode, ExpiryPolicy, Source, TerminusDurability};
use amqp10_router::{Claim, Publisher, Rule, Sender, Sharing};

use crate::dialect::Selection;

fn has(capabilities: &[String], wanted: &str) -> bool {
    capabilities.iter().any(|it| it == wanted)
}

fn name(link_name: &str, is_durable: bool, container: Option<&str>) -> String {
    let name = link_name.split_once('|').map_or(link_name, |(name, _)| name);
    match (is_durable, container) {
        (true, None) => format!("{name}|global"),
        (true, Some(container)) => format!("{name}|client|{container}"),
        (false, None) => format!("{name}|global-volatile"),
        (false, Some(container)) => format!("{name}|volatile|{container}"),
    }
}

/// `subscriber` is the connection that asks.
pub(crate) fn claim(link_name: &str, source: &Source, selection: Selection, subscriber: &Publisher) -> Claim {
    let (is_durable, is_shared) =
        (source.durable != TerminusDurability::None, has(&source.capabilities, "shared"));
    let container = (!has(&source.capabilities, "global")).then_some(&*subscriber.container);
    let not_from = selection.is_no_local.then(|| match is_durable || is_shared {
        true => Sender::Container(subscriber.container.clone()),
        false => Sender::Connection(subscriber.connection),
    });
    Claim {
        name: (is_durable || is_shared).then(|| name(link_name, is_durable, container)),
        is_durable,
        sharing: if is_shared { Sharing::Shared } else { Sharing::Exclusive },
        rule: Rule { filter: selection.filter, not_from, ..Rule::default() },
    }
}

fn is_global(attach: &Attach) -> bool {
    has(&attach.desired_capabilities, "global") || attach.name.ends_with("|global")
}

/// The subscription that an attach with no source asks for, as one does to unsubscribe.
pub(crate) fn durable_name(attach: &Attach, container: &str) -> String {
    name(&attach.name, true, (!is_global(attach)).then_some(container))
}

/// The source that answers such an attach.
pub(crate) fn stored_source(attach: &Attach, topic: &str, claim: Claim) -> Source {
    let capabilities =
        [("topic", true), ("shared", claim.sharing == Sharing::Shared), ("global", is_global(attach))];
    let mut source = Source {
        durable: TerminusDurability::UnsettledState,
        expiry_policy: ExpiryPolicy::Never,
        distribution_mode: Some(DistributionMode::Copy),
        capabilities: capabilities
            .iter()
            .filter(|(_, holds)| *holds)
            .map(|(name, _)| (*name).to_owned())
            .collect(),
        ..Source::new(topic)
    };
    Selection { filter: claim.rule.filter, is_no_local: claim.rule.not_from.is_some(), start: None }
        .write(&mut source);
    source
}
