//! The jobs that only Service Bus clients have: deferral, scheduling, session state and rules.

use std::convert::Infallible;
use std::io;

use amqp10_codec::{Body, DeliveryState, Message, Source, Value};
use serde_json::json;

use super::ledger::{Item, StepId};
use super::worker::{Service, Worker, body, dead_letters_of, id_in, id_of, items, small};

const DEFERRED: &str = "deferring, deferred";
const SCHEDULED: &str = "planned, scheduled";
const STATE: &str = "the session's state";
const RULES: &str = "the list of rules";
pub(super) const PLACES: [&str; 5] = [DEFERRED, "deferring/$DeadLetterQueue", SCHEDULED, STATE, RULES];

const SUBSCRIPTION: &str = "ruled/Subscriptions/picky";
const SESSION: &str = "cart";
const RULE: &str = "rule-";
/// What a deferral adds to its message.
const EDIT: &str = "deferred by";
const YEAR_2200: i64 = 7_258_118_400_000;

fn map<const N: usize>(entries: [(&str, Value); N]) -> Value {
    Value::Map(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
}

fn field<'a>(map: &'a Value, name: &str) -> &'a Value {
    let mut entries = map.as_map().unwrap_or_default().iter();
    entries.find(|(key, _)| key.as_str() == Some(name)).map_or(&Value::Null, |(_, value)| value)
}

fn list(value: &Value) -> &[Value] {
    if let Value::List(items) = value { items } else { &[] }
}

/// An entity's `$management` node.
#[derive(Clone, Copy)]
struct Management(Service);

impl Management {
    /// From then on the connection speaks the dialect.
    fn of(worker: &mut Worker<'_>, entity: &str) -> io::Result<Self> {
        worker.peer.sender("$cbs")?;
        worker.service(&format!("{entity}/$management")).map(Self)
    }

    /// Makes a request whose success confirms `steps`, and returns the reply's body.
    fn call(
        self,
        worker: &mut Worker<'_>,
        operation: &str,
        arguments: Value,
        steps: &[StepId],
    ) -> io::Result<Value> {
        let mut request = Message::from(Body::Value(arguments));
        request.application_properties.insert("operation", format!("com.microsoft:{operation}"));
        let reply = worker.call(self.0, &request)?;
        let status = reply.application_properties.get("statusCode").and_then(Value::as_i64);
        assert!(matches!(status, Some(200 | 204)), "{operation}: {reply:?}");
        worker.confirm(steps);
        Ok(if let Body::Value(body) = reply.body { body } else { Value::Null })
    }

    /// The messages that are set aside, with their sequence numbers.
    fn peek(self, worker: &mut Worker<'_>, place: &str) -> io::Result<Vec<(i64, Item)>> {
        let (mut found, mut from) = (Vec::new(), 0);
        loop {
            let arguments =
                map([("from-sequence-number", Value::Long(from)), ("message-count", Value::Int(1000))]);
            let page = self.call(worker, "peek-message", arguments, &[])?;
            let page = list(field(&page, "messages"));
            for entry in page {
                let message =
                    Message::decode(field(entry, "message").as_bytes().expect("bytes")).expect("a message");
                let number =
                    |name| message.message_annotations.get(name).and_then(Value::as_i64).expect("a number");
                let sequence = number("x-opt-sequence-number");
                from = sequence + 1;
                if number("x-opt-message-state") != 0 {
                    let is_edited = message.application_properties.get(EDIT).is_some();
                    assert_eq!(is_edited, place == DEFERRED, "a deferral and its edit are one step");
                    let item = Item::new(place, id_of(&message));
                    worker.ledger().see(item.clone());
                    found.push((sequence, item));
                }
            }
            if page.is_empty() {
                return Ok(found);
            }
        }
    }

    /// Deletes it as it is received, or else locks it, and completes or dead-letters it.
    fn take_deferred(self, worker: &mut Worker<'_>, (sequence, item): (i64, Item)) -> io::Result<()> {
        let status = [None, Some("completed"), Some("suspended")][worker.random.usize(..3)];
        let mode = ("receiver-settle-mode", Value::Uint(status.is_some().into()));
        let wanted = map([("sequence-numbers", Value::List(vec![Value::Long(sequence)])), mode]);
        let adds = if status == Some("suspended") {
            items(&[&dead_letters_of("deferring")], item.id)
        } else {
            Vec::new()
        };
        let step = [worker.ledger().ask(adds, vec![item])];
        let Some(status) = status else {
            return self.call(worker, "receive-by-sequence-number", wanted, &step).map(drop);
        };
        let locked = self.call(worker, "receive-by-sequence-number", wanted, &[])?;
        let token = field(&list(field(&locked, "messages"))[0], "lock-token").clone();
        let verdict = map([("lock-tokens", Value::List(vec![token])), ("disposition-status", status.into())]);
        self.call(worker, "update-disposition", verdict, &step).map(drop)
    }

    /// Cancels it, or deletes it as an operator would.
    fn take_scheduled(self, worker: &mut Worker<'_>, (sequence, item): (i64, Item)) -> io::Result<()> {
        let step = [worker.ledger().ask(Vec::new(), vec![item])];
        if worker.random.bool() {
            return worker.change(
                ("DELETE", &format!("/queues/planned/messages/{sequence}")),
                json!({}),
                &step,
            );
        }
        let arguments = map([("sequence-numbers", Value::List(vec![Value::Long(sequence)]))]);
        self.call(worker, "cancel-scheduled-message", arguments, &step).map(drop)
    }

    /// Takes the session's lock, and reads its state.
    fn session_state(self, worker: &mut Worker<'_>) -> io::Result<Option<Item>> {
        let mut source = Source::new("stateful");
        source.filter.insert("com.microsoft:session-filter", SESSION);
        worker.peer.receiver_from(source)?;
        let reply = self.call(worker, "get-session-state", map([("session-id", SESSION.into())]), &[])?;
        let state = field(&reply, "session-state").as_bytes().map(|bytes| Item::new(STATE, id_in(bytes)));
        Ok(state.inspect(|item| worker.ledger().see(item.clone())))
    }

    fn rules(self, worker: &mut Worker<'_>) -> io::Result<Vec<Item>> {
        let reply = self.call(worker, "enumerate-rules", map([]), &[])?;
        let ids = list(field(&reply, "rules")).iter().filter_map(|rule| {
            let rule = field(rule, "rule-description").as_described().expect("a rule");
            list(&rule.value)[2].as_str()?.strip_prefix(RULE)?.parse().ok()
        });
        Ok(ids.map(|id| Item::new(RULES, id)).inspect(|item| worker.ledger().see(item.clone())).collect())
    }
}

/// Defers each message that it sends, and takes the older ones back.
pub(super) fn defer(worker: &mut Worker<'_>, go_on: &dyn Fn()) -> io::Result<Infallible> {
    let management = Management::of(worker, "deferring")?;
    let (sender, receiver) = (worker.peer.sender("deferring")?, worker.peer.receiver("deferring")?);
    loop {
        go_on();
        let messages = worker.new_messages(3, small);
        worker.send(sender, &["deferring"], &messages)?;
        worker.consume(receiver, "deferring", |_| DeliveryState::Modified {
            delivery_failed: false,
            undeliverable_here: true,
            message_annotations: [(EDIT, "a test")].into_iter().collect(),
        })?;
        let deferred = management.peek(worker, DEFERRED)?;
        deferred.into_iter().rev().skip(2).try_for_each(|it| management.take_deferred(worker, it))?;
    }
}

/// Schedules messages for a time that does not come, and cancels the older ones.
pub(super) fn schedule(worker: &mut Worker<'_>, go_on: &dyn Fn()) -> io::Result<Infallible> {
    let management = Management::of(worker, "planned")?;
    loop {
        go_on();
        let (mut entries, mut adds) = (Vec::new(), Vec::new());
        for mut message in worker.new_messages(3, small) {
            message.message_annotations.insert("x-opt-scheduled-enqueue-time", Value::Timestamp(YEAR_2200));
            entries.push(map([("message", Value::Binary(message.to_vec()))]));
            adds.push(Item::new(SCHEDULED, id_of(&message)));
        }
        let step = worker.ledger().ask(adds, Vec::new());
        management.call(worker, "schedule-message", map([("messages", Value::List(entries))]), &[step])?;
        let scheduled = management.peek(worker, SCHEDULED)?;
        scheduled.into_iter().rev().skip(2).try_for_each(|it| management.take_scheduled(worker, it))?;
    }
}

/// Replaces the state, and at times clears it.
pub(super) fn set_session_state(worker: &mut Worker<'_>, go_on: &dyn Fn()) -> io::Result<Infallible> {
    let management = Management::of(worker, "stateful")?;
    let mut current = management.session_state(worker)?;
    loop {
        go_on();
        let new = (worker.random.u8(..8) > 0).then(|| Item::new(STATE, worker.ledger().new_id()));
        let state = new.as_ref().map(|it| Value::Binary(body(it.id, worker.random.usize(..5000))));
        let step = worker.ledger().ask(Vec::from_iter(new.clone()), Vec::from_iter(current));
        let arguments = map([("session-id", SESSION.into()), ("session-state", state.into())]);
        management.call(worker, "set-session-state", arguments, &[step])?;
        current = new;
    }
}

/// Adds rules to a subscription, and removes all but the last few.
pub(super) fn change_rules(worker: &mut Worker<'_>, go_on: &dyn Fn()) -> io::Result<Infallible> {
    let management = Management::of(worker, SUBSCRIPTION)?;
    let (mut rules, name) =
        (management.rules(worker)?, |rule: &Item| ("rule-name", format!("{RULE}{}", rule.id).into()));
    loop {
        go_on();
        let rule = Item::new(RULES, worker.ledger().new_id());
        let filter = map([("sql-filter", map([("expression", format!("id = {}", rule.id).into())]))]);
        let step = worker.ledger().ask(vec![rule.clone()], Vec::new());
        management.call(worker, "add-rule", map([name(&rule), ("rule-description", filter)]), &[step])?;
        rules.push(rule);
        for rule in rules.drain(..rules.len().saturating_sub(3)) {
            let step = worker.ledger().ask(Vec::new(), vec![rule.clone()]);
            management.call(worker, "remove-rule", map([name(&rule)]), &[step])?;
        }
    }
}

/// Takes the messages that are set aside, and notes the state and the rules that are left.
pub(super) fn audit(worker: &mut Worker<'_>) -> io::Result<()> {
    let queue = Management::of(worker, "deferring")?;
    queue.peek(worker, DEFERRED)?.into_iter().try_for_each(|it| queue.take_deferred(worker, it))?;
    let queue = Management::of(worker, "planned")?;
    queue.peek(worker, SCHEDULED)?.into_iter().try_for_each(|it| queue.take_scheduled(worker, it))?;
    let state = Management::of(worker, "stateful")?.session_state(worker)?;
    let rules = Management::of(worker, SUBSCRIPTION)?.rules(worker)?;
    rules.into_iter().chain(state).for_each(|item| worker.ledger().retire(item));
    Ok(())
}
