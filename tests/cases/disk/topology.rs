//! The jobs that make and remove topics, streams, their subscriptions and groups, and bindings.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;

use serde_json::json;

use super::ledger::Item;
use super::worker::{Worker, id_of, items, route_of, small};

/// A kind of entity, and the kind that reads from it. Each is also the place that lists those.
pub(super) struct Family {
    parents: &'static str,
    readers: &'static str,
    infix: &'static str,
}

pub(super) const TOPICS: Family =
    Family { parents: "topics", readers: "subscriptions", infix: "Subscriptions" };
pub(super) const STREAMS: Family = Family { parents: "streams", readers: "groups", infix: "groups" };
const BINDINGS: &str = "bindings";
const BOUND: &str = "bound";
pub(super) const PLACES: [&str; 6] =
    [TOPICS.parents, TOPICS.readers, STREAMS.parents, STREAMS.readers, BINDINGS, BOUND];

/// The names of what comes and goes end in this and an id.
const PASSING: &str = "passing-";

/// Returns its name, and its item.
fn create(worker: &mut Worker<'_>, kind: &str, prefix: &str) -> io::Result<(String, Item)> {
    let entity = Item::new(kind, worker.ledger().new_id());
    let name = format!("{prefix}{PASSING}{}", entity.id);
    let step = worker.ledger().ask(vec![entity.clone()], Vec::new());
    worker.change(("PUT", &route_of(kind, &name)), json!({}), &[step])?;
    Ok((name, entity))
}

fn delete(worker: &Worker<'_>, kind: &str, name: &str, contents: Vec<Item>) -> io::Result<()> {
    let step = worker.ledger().ask(Vec::new(), contents);
    worker.change(("DELETE", &route_of(kind, name)), json!({}), &[step])
}

/// Gives each new parent two readers and a backlog, and deletes one reader. The other goes with its parent.
pub(super) fn manage(worker: &mut Worker<'_>, go_on: &dyn Fn(), family: &Family) -> io::Result<Infallible> {
    let mut older = None;
    loop {
        go_on();
        let (name, parent) = create(worker, family.parents, "")?;
        let prefix = format!("{name}/{}/", family.infix);
        let (brief, lasting) =
            (create(worker, family.readers, &prefix)?, create(worker, family.readers, &prefix)?);

        // A connection of its own, since the deletion would end the link.
        let mut producer = worker.another()?;
        let (link, messages) = (producer.peer.sender(&name)?, worker.new_messages(8, small));
        producer.send(link, &[&brief.0, &lasting.0], &messages)?;
        let with_backlog = |(place, reader): &(String, Item)| -> Vec<Item> {
            messages.iter().map(|it| Item::new(place, id_of(it))).chain([reader.clone()]).collect()
        };
        delete(worker, family.readers, &brief.0, with_backlog(&brief))?;
        if let Some((name, contents)) = older.replace((name, [with_backlog(&lasting), vec![parent]].concat()))
        {
            delete(worker, family.parents, &name, contents)?;
        }
    }
}

/// Binds a queue with new keys, sends by each, and removes all but the last few.
pub(super) fn bind(worker: &mut Worker<'_>, go_on: &dyn Fn()) -> io::Result<Infallible> {
    let (link, mut bindings) = (worker.peer.sender("exchange")?, VecDeque::new());
    loop {
        go_on();
        let id = worker.ledger().new_id();
        let (name, step) =
            (format!("{PASSING}{id}"), worker.ledger().ask(items(&[BINDINGS], id), Vec::new()));
        let binding = json!({ "source": "exchange", "destination": BOUND, "name": name, "key": name });
        worker.change(("POST", "/bindings"), binding, &[step])?;
        let mut messages = worker.new_messages(3, small);
        messages.iter_mut().for_each(|message| message.properties.subject = Some(name.clone()));
        worker.send(link, &[BOUND], &messages)?;

        bindings.push_front((name, id));
        for (name, id) in bindings.split_off(bindings.len().min(2)) {
            let step = worker.ledger().ask(Vec::new(), items(&[BINDINGS], id));
            let route = format!("/bindings?source=exchange&destination={BOUND}&name={name}");
            worker.change(("DELETE", &route), json!({}), &[step])?;
        }
    }
}

/// Notes all that is left, and empties the readers.
pub(super) fn audit(worker: &mut Worker<'_>) -> io::Result<()> {
    for kind in [TOPICS.parents, TOPICS.readers, STREAMS.parents, STREAMS.readers, BINDINGS] {
        for name in worker.names_of(kind)? {
            let Some((_, id)) = name.rsplit_once(PASSING) else { continue };
            worker.ledger().retire(Item::new(kind, id.parse().expect("an id")));
            if [TOPICS.readers, STREAMS.readers].contains(&kind) {
                worker.another()?.empty(kind, &name)?;
            }
        }
    }
    Ok(())
}
