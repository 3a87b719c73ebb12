"""Every route to an entity, and the rights that it needs.

A route's keywords name the entities that it uses, with the rights that it needs on each:
s, r and m for send, receive and manage. "sr" is both, and "r|m" is either.
"""

from dataclasses import dataclass

from raw_peer import VALUE, Composite, Raw, Symbol, message, section
from security_support import attached, deliver, description

STANDARD, JMS, AZURE, RABBITMQ, HTTP = "standard", "jms", "azure", "rabbitmq", "http"
EACH = (STANDARD, JMS, AZURE, RABBITMQ)
BY_PATH = (STANDARD, JMS, AZURE)
DEAD = "/$DeadLetterQueue"
ROUTES = []


@dataclass
class Route:
    act: object
    dialect: str
    needs: dict
    is_change: bool  # whether it leaves a trace when it is allowed


def route(*dialects, is_change=True, **needs):
    def add(act):
        ROUTES.extend(Route(act, dialect, needs, is_change) for dialect in dialects)
        return act

    return add


def take_one(link):
    link.flow(1)
    link.settle(link.take_one())
    link.detach(closed=False)


# Links


@route(*EACH, queue="s")
def send_to_queue(it):
    deliver(it.sender("queue", it.queue), message(b"new"))


@route(*EACH, topic="s")
def send_to_topic(it):
    deliver(it.sender("topic", it.topic), message(b"new"))


@route(STANDARD, RABBITMQ, stream="s")
def send_to_stream(it):
    deliver(it.sender("queue", it.stream), message(b"new"))


@route(*EACH, queue="r")
def receive(it):
    take_one(it.receiver("queue", it.queue))


@route(STANDARD, JMS, queue="r", is_change=False)
def browse(it):
    take_one(it.receiver("queue", it.queue, distribution_mode="copy"))


@route(STANDARD, RABBITMQ, stream="r", is_change=False)
def read_stream(it):
    it.receiver("queue", it.stream)


@route(*EACH, queue="s")
def relay_to_queue(it):
    it.peer.send(None, to=it.address("queue", it.queue))


@route(*EACH, topic="s")
def relay_to_topic(it):
    it.peer.send(None, to=it.address("topic", it.topic))


@route(RABBITMQ, queue="s")
def relay_by_subject(it):
    it.peer.send("/queue", subject=it.queue)


@route(RABBITMQ, queue="s")
def send_through_the_default_exchange(it):
    it.peer.send(f"/exchange/amq.default/{it.queue}")


@route(AZURE, queue="s", other="s")
def send_via(it):
    via = {Symbol("com.microsoft:transfer-destination-address"): it.queue}
    it.peer.sender(it.other)
    deliver(it.peer.sender(it.other, via), message(b"new"))


@route(*EACH, new="s")
def create_by_sending(it):
    it.sender("new", it.new)


@route(*EACH, new="r")
def create_by_receiving(it):
    it.receiver("new", it.new)


@route(STANDARD, RABBITMQ, new="s")
def create_by_relay(it):
    it.peer.send(None, to=it.address("new", it.new))


@route(STANDARD, new="r")
def create_topic_by_its_subscription(it):
    it.peer.receiver(f"{it.new}/Subscriptions/audit")


# Children


@route(*BY_PATH, queue="r")
def receive_dead_letters(it):
    take_one(it.receiver("queue", it.queue + DEAD))


@route(RABBITMQ, queue="r")
def receive_dead_letters_by_escaped_name(it):
    take_one(it.peer.receiver(f"/queues/{it.queue}%2F%24DeadLetterQueue"))


@route(AZURE, queue="r", is_change=False)
def receive_failed_transfers(it):
    it.receiver("queue", f"{it.queue}/$Transfer{DEAD}")


@route(AZURE, queue="r")
def receive_in_another_case(it):
    take_one(it.receiver("queue", it.queue.upper()))


@route(*BY_PATH, topic="r")
def receive_from_subscription(it):
    take_one(it.receiver("queue", it.subscription))


@route(*BY_PATH, topic="r")
def receive_dead_letters_of_subscription(it):
    take_one(it.receiver("queue", it.subscription + DEAD))


@route(*BY_PATH, topic="r")
def create_subscription_by_path(it):
    it.receiver("queue", f"{it.topic}/Subscriptions/new")


@route(STANDARD, JMS, stream="r")
def receive_in_a_group(it):
    take_one(it.receiver("queue", f"{it.stream}/groups/billing"))


# Subscriptions


@route(STANDARD, JMS, topic="r")
def subscribe(it):
    it.receiver("topic", it.topic)


@route(RABBITMQ, topic="r")
def subscribe_with_a_private_queue(it):
    it.peer.receiver(f"/exchange/{it.topic}/key")


@route(STANDARD, JMS, topic="r", is_change=False)
def subscribe_by_wildcard(it):
    link = it.receiver("topic", f"{it.topic}.#")
    it.admin.send(it.topic)
    take_one(link)


def subscribe_as(it, name, topic):
    source = {"durable": 2, "capabilities": ("topic", "shared", "global")}
    return it.peer.receiver(topic, {"name": f"{name}|global"}, **source)


@route(JMS, topic="r")
def subscribe_by_name(it):
    subscribe_as(it, f"new-{it.topic}", it.topic).detach(closed=False)


@route(JMS, topic="r")
def resume_by_name(it):
    take_one(subscribe_as(it, it.topic, it.topic))


@route(JMS, topic="r")
def unsubscribe(it):
    link = it.peer.session.receiver(None, name=f"{it.topic}|global", source=None)
    attached(link).detach()


@route(JMS, topic="r", exchange="r")
def replace_a_subscription_to_another_topic(it):
    subscribe_as(it, it.topic, it.exchange).detach(closed=False)


# Transactions


def in_transaction(it, work):
    """Tries to commit whether or not the work is denied."""
    coordinator = it.peer.session.sender(None, target=Composite("coordinator"))
    declare = coordinator.send(section(VALUE, Composite("declare")))
    assert coordinator.outcome(declare) == "declared"
    txn = declare.state.txn_id
    try:
        work(Composite("transactional-state", txn_id=txn))
    finally:
        commit = coordinator.send(section(VALUE, Composite("discharge", txn_id=txn)))
        coordinator.wait(lambda: commit.state or coordinator.ended, "an answer")


@route(*EACH, queue="s", other="s")
def relay_in_a_transaction(it):
    def work(state):
        relay = it.peer.sender(None)
        for name in (it.queue, it.other):
            deliver(relay, message(b"new", to=it.address("queue", name)), state=state)

    in_transaction(it, work)


@route(*EACH, queue="r")
def accept_in_a_transaction(it):
    def work(state):
        link = it.receiver("queue", it.queue)
        link.flow(1)
        state.fields["outcome"] = Composite("accepted")
        link.settle(link.take_one(), state)

    in_transaction(it, work)


# Azure's $management


def longs(*numbers):
    items = b"".join(it.to_bytes(8, "big") for it in numbers)
    return Raw(bytes([0xE0, len(items) + 2, len(numbers), 0x81]) + items)


@route(AZURE, queue="r", is_change=False)
def peek(it):
    assert it.peer.azure(it.queue, "peek-message", {"from-sequence-number": 0})


@route(AZURE, queue="r", is_change=False)
def peek_at_dead_letters(it):
    assert it.peer.azure(it.queue + DEAD, "peek-message", {"from-sequence-number": 0})


@route(AZURE, queue="r")
def delete_a_batch(it):
    it.peer.azure(it.queue, "batch-delete-messages", {"message-count": 5})


@route(AZURE, queue="r", is_change=False)
def receive_deferred(it):
    it.peer.azure(it.queue, "receive-by-sequence-number", {"sequence-numbers": []})


@route(AZURE, queue="r", is_change=False)
def renew_locks(it):
    it.peer.azure(it.queue, "renew-lock", {"lock-tokens": []})


@route(AZURE, queue="r", is_change=False)
def settle_by_token(it):
    asked = {"lock-tokens": [], "disposition-status": "completed"}
    it.peer.azure(it.queue, "update-disposition", asked)


@route(AZURE, queue="r", is_change=False)
def list_sessions(it):
    it.peer.azure(it.queue, "get-message-sessions", {})


@route(AZURE, queue="s")
def schedule(it):
    it.peer.azure(it.queue, "schedule-message", {"messages": [{"message": it.LATER}]})


@route(AZURE, queue="s")
def cancel_scheduled(it):
    asked = {"sequence-numbers": longs(it.scheduled)}
    it.peer.azure(it.queue, "cancel-scheduled-message", asked)


@route(AZURE, topic="m")
def add_rule(it):
    rule = {"sql-filter": {"expression": "a = 1"}}
    asked = {"rule-name": "new", "rule-description": rule}
    it.peer.azure(it.subscription, "add-rule", asked)


@route(AZURE, topic="m")
def remove_rule(it):
    it.peer.azure(it.subscription, "remove-rule", {"rule-name": "$Default"})


@route(AZURE, topic="r|m", is_change=False)
def list_rules(it):
    assert it.peer.azure(it.subscription, "enumerate-rules", {})["rules"]


# RabbitMQ's /management


@route(RABBITMQ, new="m")
def declare_queue(it):
    it.peer.rabbitmq("PUT", f"/queues/{it.new}", {})


@route(RABBITMQ, queue="s|r|m", is_change=False)
def get_queue(it):
    assert it.peer.rabbitmq("GET", f"/queues/{it.queue}")["name"] == it.queue


@route(RABBITMQ, queue="r")
def purge_queue(it):
    it.peer.rabbitmq("DELETE", f"/queues/{it.queue}/messages")


@route(RABBITMQ, queue="m")
def delete_queue(it):
    it.peer.rabbitmq("DELETE", f"/queues/{it.queue}")


@route(RABBITMQ, new="m")
def declare_exchange(it):
    it.peer.rabbitmq("PUT", f"/exchanges/{it.new}", {})


@route(RABBITMQ, exchange="m")
def delete_exchange(it):
    it.peer.rabbitmq("DELETE", f"/exchanges/{it.exchange}")


@route(RABBITMQ, exchange="r", other="s")
def bind_queue(it):
    ends = {"source": it.exchange, "destination_queue": it.other}
    it.peer.rabbitmq("POST", "/bindings", ends | {"binding_key": "new"})


@route(RABBITMQ, exchange="r", topic="s")
def bind_exchange(it):
    ends = {"source": it.exchange, "destination_exchange": it.topic}
    it.peer.rabbitmq("POST", "/bindings", ends | {"binding_key": "new"})


@route(RABBITMQ, exchange="r", other="s")
def unbind(it):
    it.peer.rabbitmq("DELETE", it.bindings("dstq", it.other, "old")[0]["location"])


@route(RABBITMQ, new="rm", exchange="s")
def declare_with_dead_letter_exchange(it):
    arguments = {"x-dead-letter-exchange": it.exchange}
    it.peer.rabbitmq("PUT", f"/queues/{it.new}", {"arguments": arguments})


@route(RABBITMQ, new="rm", other="s")
def declare_with_dead_letters_through_the_default_exchange(it):
    arguments = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": it.other}
    it.peer.rabbitmq("PUT", f"/queues/{it.new}", {"arguments": arguments})


@route(RABBITMQ, new="rm", exchange="s")
def declare_with_alternate_exchange(it):
    arguments = {"alternate-exchange": it.exchange}
    it.peer.rabbitmq("PUT", f"/exchanges/{it.new}", {"arguments": arguments})


# Azure's admin API

UPDATE = {"If-Match": "*"}


@route(HTTP, queue="m", is_change=False)
def read_queue(it):
    assert "QueueDescription" in it.http("GET", it.queue)


@route(HTTP, new="m")
def create_queue(it):
    it.http("PUT", it.new, description("Queue"))


@route(HTTP, new="m")
def create_topic(it):
    it.http("PUT", it.new, description("Topic"))


@route(HTTP, queue="m")
def update_queue(it):
    fields = "<MaxDeliveryCount>77</MaxDeliveryCount>"
    it.http("PUT", it.queue, description("Queue", fields), UPDATE)


@route(HTTP, queue="m")
def remove_queue(it):
    it.http("DELETE", it.queue)


@route(HTTP, topic="m")
def create_subscription(it):
    it.http("PUT", f"{it.topic}/Subscriptions/new", description("Subscription"))


@route(HTTP, topic="m")
def remove_subscription(it):
    it.http("DELETE", it.subscription)


@route(HTTP, topic="m", is_change=False)
def read_rules(it):
    assert "RuleDescription" in it.http("GET", f"{it.subscription}/Rules")


@route(HTTP, topic="m")
def create_rule(it):
    it.http("PUT", f"{it.subscription}/Rules/new", description("Rule"))


@route(HTTP, topic="m")
def delete_rule(it):
    it.http("DELETE", f"{it.subscription}/Rules/$Default")


@route(HTTP, new="m", other="s")
def create_with_forwarding(it):
    it.http("PUT", it.new, description("Queue", f"<ForwardTo>{it.other}</ForwardTo>"))


@route(HTTP, queue="m", other="s")
def forward_dead_letters(it):
    tag = "ForwardDeadLetteredMessagesTo"
    it.http("PUT", it.queue, description("Queue", f"<{tag}>{it.other}</{tag}>"), UPDATE)
