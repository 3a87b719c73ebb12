//! Answers to `PUT` and `DELETE`.

use amqp10_router::{Address, EntityKind, Refusal, Rule};

use super::description::Shape;
use super::settings::Wish;
use super::xml::Element;
use super::{Exchange, Failure, rule};
use crate::dialect::azure::shown_rule_name;

impl Exchange<'_> {
    pub(super) fn put_entity(&self, address: Address<'_>) -> Result<Element, Failure> {
        let shapes: &[Shape] = if address.subscription.is_some() {
            &[Shape::Subscription]
        } else {
            &[Shape::Queue, Shape::Topic]
        };
        let (position, description) =
            self.description(&shapes.iter().map(|it| it.element()).collect::<Vec<_>>())?;
        let shape = shapes[position];
        let kind = if shape == Shape::Queue { EntityKind::Queue } else { EntityKind::Topic };
        let wish = Wish {
            host: self.host,
            guard: self.request.forward_guard,
            address: address.or_kind(Some(kind)),
            shape,
            description: &description,
        };
        // With its kind known, the name may be that of another entity, in another case.
        self.check_manage(wish.address)?;
        let entity = if self.request.is_update {
            let old = self.host.describe(wish.address)?;
            self.host.update(wish.address, wish.settings(Some(&old.settings))?)?
        } else {
            // Azure's queues and topics share their names, so this looks for either.
            if let Ok(other) = self.host.describe(address) {
                return Err(Refusal::Exists(other.path.to_string()).into());
            }
            check_new_name(wish.address)?;
            self.host.create(wish.address, wish.settings(None)?, first_rules(&wish)?)?
        };
        Ok(self.entity_entry(&entity))
    }

    pub(super) fn delete_entity(&self, address: Address<'_>) -> Result<(), Failure> {
        // Other clients can make both, and the request does not say which it means.
        let exists = |kind| self.host.describe(Address { kind: Some(kind), ..address }).is_ok();
        if address.kind.is_none() && exists(EntityKind::Queue) && exists(EntityKind::Topic) {
            return Err(Failure::new(
                409,
                format!("'{address}' names both a queue and a topic, so neither is deleted"),
            ));
        }
        self.host.remove(address)?;
        Ok(())
    }

    pub(super) fn put_rule(&self, subscription: Address<'_>, name: &str) -> Result<Element, Failure> {
        let (_, description) = self.description(&[rule::DESCRIPTION])?;
        match (self.find_rule(subscription, name), self.request.is_update) {
            (Ok(old), true) => {
                self.host.set_rule(subscription, rule::read_update(old.rule, &description)?)?
            }
            (Err(missing), true) => return Err(missing.into()),
            (Ok(_), false) => return Err(Refusal::Exists(format!("{subscription}/Rules/{name}")).into()),
            (Err(_), false) => self.host.add_rule(subscription, rule::read(name, &description)?)?,
        }
        self.rule_entry(subscription, &self.find_rule(subscription, name)?)
    }

    pub(super) fn delete_rule(&self, subscription: Address<'_>, name: &str) -> Result<(), Failure> {
        Ok(self.host.remove_rule(subscription, &self.find_rule(subscription, name)?.rule.name)?)
    }

    /// The description in the request's entry, and which of `names` it has.
    fn description(&self, names: &[&str]) -> Result<(usize, Element), Failure> {
        let root = Element::parse(self.request.body)
            .map_err(|cause| Failure::bad(format!("the body is not acceptable XML: {cause:.300}")))?;
        let contents = root.children.into_iter().filter(|it| root.name == "entry" && it.name == "content");
        let found = contents
            .flat_map(|content| content.children)
            .find_map(|it| Some((names.iter().position(|name| *name == it.name)?, it)));
        found.ok_or_else(|| {
            let names = names.join(" or ");
            Failure::bad(format!(
                "the body must be an ATOM entry that holds a {names} in Service Bus's namespace"
            ))
        })
    }
}

fn check_new_name(address: Address<'_>) -> Result<(), Failure> {
    match address.subscription {
        Some(name) if name.contains('/') => Err(Failure::bad("the name of a subscription cannot hold a '/'")),
        None if address.is_wildcard() => Err(Failure::bad("the name of a topic cannot be a wildcard")),
        _ => Ok(()),
    }
}

fn first_rules(wish: &Wish<'_>) -> Result<Vec<Rule>, Failure> {
    if wish.shape != Shape::Subscription {
        return Ok(Vec::new());
    }
    let Some(description) = wish.description.child("DefaultRuleDescription") else {
        return Ok(vec![Rule::default()]);
    };
    let name = description.field("Name").unwrap_or(shown_rule_name(""));
    if name.len() > 1024 || name.chars().any(char::is_control) {
        return Err(Failure::bad("the Name of the rule is too long, or holds a control character"));
    }
    Ok(vec![rule::read(name, description)?])
}
