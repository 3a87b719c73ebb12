//! The jobs of an operator, through the HTTP API and RabbitMQ's `/management`.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;

use amqp10_codec::{Body, Message, Value};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::ledger::{Item, StepId};
use super::worker::{Service, Worker, body, id_of, items, message, route_of, small};

/// The place of the queues that come and go. A queue's id is in its name.
const QUEUES: &str = "the list of queues";
const SCRATCH: &str = "scratch-";
/// The config file does not declare this queue, and so does not reset it. Its `max_length` is an id.
const TUNED: &str = "tuned";
const SETTINGS: &str = "the settings of tuned";
pub(super) const REWOUND: &str = "skipped/groups/hasty";
pub(super) const PLACES: [&str; 4] = [QUEUES, SETTINGS, "published", REWOUND];

/// Makes a request by either way in. Their routes differ only for a purge.
fn change(
    worker: &mut Worker<'_>,
    rabbitmq: Service,
    method: &str,
    route: &str,
    steps: &[StepId],
) -> io::Result<()> {
    if worker.random.bool() {
        return worker.change((method, route), json!({}), steps);
    }
    let (method, route) = match route.strip_suffix("/purge") {
        Some(queue) => ("DELETE", format!("{queue}/messages")),
        None => (method, route.to_owned()),
    };
    let mut request = Message::from(Body::Value(Value::Map(Vec::new())));
    (request.properties.subject, request.properties.to) = (Some(method.to_owned()), Some(route));
    let reply = worker.call(rabbitmq, &request)?;
    assert!(reply.properties.subject.as_ref().is_some_and(|status| status.starts_with('2')), "{reply:?}");
    worker.confirm(steps);
    Ok(())
}

/// Creates queues, fills them, purges some, and deletes all but the last few.
pub(super) fn manage_queues(worker: &mut Worker<'_>, go_on: &dyn Fn()) -> io::Result<Infallible> {
    let (rabbitmq, mut queues) = (worker.service("/management")?, VecDeque::new());
    loop {
        go_on();
        let queue = Item::new(QUEUES, worker.ledger().new_id());
        let name = format!("{SCRATCH}{}", queue.id);
        let route = format!("/queues/{name}");
        let step = worker.ledger().ask(vec![queue.clone()], Vec::new());
        change(worker, rabbitmq, "PUT", &route, &[step])?;

        // A connection of its own, since the deletion would end the link.
        let mut producer = worker.another()?;
        let link = producer.peer.sender(&name)?;
        // A large body is stored apart, and is released only after its queue has gone.
        let messages = worker.new_messages(20, |id, random| match random.u8(..30) {
            0 => message(id, 400_000),
            _ => small(id, random),
        });
        producer.send(link, &[&name], &messages)?;
        let mut contents: Vec<_> = messages.iter().map(|it| Item::new(&name, id_of(it))).collect();
        if worker.random.bool() {
            let steps = worker.ledger().ask_to_remove_each(contents.drain(..));
            change(worker, rabbitmq, "POST", &format!("{route}/purge"), &steps)?;
        }

        contents.push(queue);
        queues.push_front((route, contents));
        for (route, contents) in queues.split_off(queues.len().min(2)) {
            let step = worker.ledger().ask(Vec::new(), contents);
            change(worker, rabbitmq, "DELETE", &route, &[step])?;
        }
    }
}

fn setting(worker: &mut Worker<'_>) -> io::Result<Option<Item>> {
    // That creates it, the first time.
    worker.peer.sender(TUNED)?;
    let queue = worker.api("GET", &format!("/queues/{TUNED}"))?;
    let setting = queue["settings"]["max_length"].as_u64().map(|id| Item::new(SETTINGS, id));
    Ok(setting.inspect(|item| worker.ledger().see(item.clone())))
}

pub(super) fn change_settings(worker: &mut Worker<'_>, go_on: &dyn Fn()) -> io::Result<Infallible> {
    let mut current = setting(worker)?;
    loop {
        go_on();
        let new = Item::new(SETTINGS, worker.ledger().new_id());
        let step = worker.ledger().ask(vec![new.clone()], Vec::from_iter(current.replace(new.clone())));
        worker.change(("PATCH", &format!("/queues/{TUNED}")), json!({ "max_length": new.id }), &[step])?;
    }
}

pub(super) fn publish(worker: &mut Worker<'_>, go_on: &dyn Fn()) -> io::Result<Infallible> {
    loop {
        go_on();
        let id = worker.ledger().new_id();
        let message =
            json!({ "message_id": id, "body_type": "base64", "body": BASE64_STANDARD.encode(body(id, 100)) });
        let step = worker.ledger().ask(items(&["published"], id), Vec::new());
        worker.change(("POST", "/queues/published/messages"), message, &[step])?;
    }
}

/// Has a group skip what was sent, at times.
pub(super) fn rewind(worker: &mut Worker<'_>, go_on: &dyn Fn()) -> io::Result<Infallible> {
    // The receiver only creates the group. It has no credit.
    let (link, _) = (worker.peer.sender("skipped")?, worker.peer.receiver(REWOUND)?);
    let route = route_of("groups", REWOUND) + "/rewind";
    loop {
        go_on();
        let messages = worker.new_messages(4, small);
        worker.ledger().notes.entry(REWOUND).or_default().extend(messages.iter().map(id_of));
        worker.send(link, &[REWOUND], &messages)?;
        if worker.random.bool() {
            let ids = worker.ledger().notes[REWOUND].clone();
            let steps = worker.ledger().ask_to_remove_each(ids.into_iter().map(|id| Item::new(REWOUND, id)));
            worker.change(("POST", &route), json!({ "to": "next" }), &steps)?;
            worker.ledger().notes.remove(REWOUND);
        }
    }
}

/// Notes the queues and the setting that are left. Returns the names of all queues.
pub(super) fn audit(worker: &mut Worker<'_>) -> io::Result<Vec<String>> {
    setting(worker)?.into_iter().for_each(|item| worker.ledger().retire(item));
    let names = worker.names_of("queues")?;
    for id in names.iter().filter_map(|name| name.strip_prefix(SCRATCH)) {
        worker.ledger().retire(Item::new(QUEUES, id.parse().expect("an id")));
    }
    Ok(names)
}
