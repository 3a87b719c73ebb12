//! The rights that each operation needs, as in RabbitMQ.

use amqp10_codec::{Fields, Value};
use amqp10_router::{Address, EntityKind, Host, Refusal};

use super::request::Operation;
use crate::auth::{Guard, Right};
use crate::dialect::rabbitmq::topology::find_queue;

fn text<'a>(arguments: &'a Fields, name: &str) -> Option<&'a str> {
    arguments.get(name).and_then(Value::as_str)
}

pub(super) fn check(operation: &Operation, guard: &Guard, host: &Host) -> Result<(), Refusal> {
    let queue =
        |rights: &[Right], name: &str| find_queue(name, |address| guard.check_any(host, rights, address));
    let exchange =
        |rights: &[Right], name: &str| guard.check_any(host, rights, Address::of(EntityKind::Topic, name));
    let binding = |source: &str, destination: &str, is_to_exchange: bool| {
        exchange(&[Right::Receive], source)?;
        if is_to_exchange {
            exchange(&[Right::Send], destination)
        } else {
            queue(&[Right::Send], destination)
        }
    };
    match operation {
        Operation::DeclareQueue { queue: spec, .. } => {
            queue(&[Right::Manage], &spec.name)?;
            let Some(target) = text(&spec.arguments, "x-dead-letter-exchange") else { return Ok(()) };
            queue(&[Right::Receive], &spec.name)?;
            match (target, text(&spec.arguments, "x-dead-letter-routing-key")) {
                ("", Some(key)) => queue(&[Right::Send], key),
                // Each message's own key would then name a queue, which could be any.
                ("", None) => exchange(&[Right::Send], "amq.default"),
                _ => exchange(&[Right::Send], target),
            }
        }
        Operation::DeclareExchange(spec) => {
            exchange(&[Right::Manage], &spec.name)?;
            text(&spec.arguments, "alternate-exchange")
                .map_or(Ok(()), |target| binding(&spec.name, target, true))
        }
        Operation::GetQueue(name) => queue(&Right::ALL, name),
        Operation::DeleteQueue(name) => queue(&[Right::Manage], name),
        Operation::PurgeQueue(name) => queue(&[Right::Receive], name),
        Operation::DeleteExchange(name) => exchange(&[Right::Manage], name),
        Operation::Bind(spec) => binding(&spec.source, &spec.destination, spec.is_to_exchange),
        Operation::Unbind { route, .. } | Operation::ListBindings(route) => {
            binding(&route.source, &route.destination, route.is_to_exchange)
        }
        Operation::RefreshToken(_) => Ok(()),
    }
}
