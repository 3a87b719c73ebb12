"""A mixed run, after each step of which every figure is what the run itself has counted."""

import contextlib
import random
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta

import pytest
from azure.servicebus import ServiceBusClient, ServiceBusMessage

from features import annotated, tagged
from metrics_support import AGE, Scrape
from operations_support import Api, path_of
from raw_peer import ACCEPTED, Client, Composite, message, numbered
from test_transactions import Controller

EU, EVERY = "events/Subscriptions/eu", "events/Subscriptions/every"
GROUP = "history/groups/billing"
KEPT, KEYS = 12, 4
CONFIG = f"""
queue = [
    {{ name = "work" }},
    {{ name = "poison", max_deliveries = 2 }},
    {{ name = "lossy", dead_letter = false, max_length = {KEPT}, overflow = "drop-oldest" }},
    {{ name = "brief", ttl = "1ms" }},
    {{ name = "mourned", ttl = "1ms", dead_letter_expired = true }},
    {{ name = "relay", forward_to = "work" }},
    {{ name = "once", dedupe_window = "1h" }},
    {{ name = "later" }},
    {{ name = "diary" }},
]
stream = [
    {{ name = "history", max_length = {KEPT} }},
    {{ name = "moment", max_age = "1ms" }},
    {{ name = "latest", compact = true }},
]

[[topic]]
name = "events"
subscription = [
    {{ name = "eu", selector = "region = 'eu'" }},
    {{ name = "every", selector = "region IS NOT NULL" }},
]
"""
STATES = ("ready", "locked", "scheduled", "deferred")
EXITS = ("dead_lettered", "expired", "dropped", "discarded", "purged", "compacted")
SINCE_START = ("routed", "unroutable", "duplicates")
UNCOUNTED = (AGE, "amqp10_messages_bytes")
REJECTED, RELEASED = Composite("rejected"), Composite("released")
FAILED = Composite("modified", delivery_failed=True)
HOUR_MS = 3_600_000


def figures_of(scrape):
    """For each entity, by the last word of the metric's name or by its state or reason."""
    entities = defaultdict(Counter)
    for name, labels, value, *_ in scrape.samples:
        if "name" in labels and name not in UNCOUNTED and value:
            word = name.removeprefix("amqp10_").removesuffix("_total")
            word = labels.get("state") or labels.get("reason") or word
            entities[labels["name"]][word] = int(value)
    return entities


def held_by_node(scrape):
    """Dead-letter queues are queues too."""
    return scrape.sum("amqp10_messages") + scrape.sum("amqp10_dead_letters")


class Run:
    def __init__(self, node, client, seed):
        self.node, self.client, self.api = node, client, Api(node)
        self.random = random.Random(seed)
        self.books = defaultdict(Counter)
        self.counters, self.held_at_start = {}, 0
        self.ids, self.keys, self.group_fed = set(), set(), 0
        self.api.put(path_of("groups", GROUP), {"start": "first"})
        self.session = client.session()

    # What the run expects

    def enter(self, name, count, state="ready"):
        self.books[name].update({"published": count, state: count})

    def move(self, name, count, origin, to):
        self.books[name].update({origin: -count, to: count})
        if to == "dead_lettered":
            self.books[name]["dead_letters"] += count

    def trim(self, name):
        self.move(name, max(0, self.books[name]["ready"] - KEPT), "ready", "dropped")

    def check(self, step):
        history, group = self.books["history"], self.books[GROUP]
        unfed = history["published"] - max(self.group_fed, history["dropped"])
        group["group_lag"] = group["ready"] + unfed
        expected = {name: +book for name, book in self.books.items() if +book}
        deadline = time.monotonic() + 20
        while (found := self.look()) != expected and time.monotonic() < deadline:
            time.sleep(0.02)
        assert found == expected, f"after {step}"
        # All is at rest, and the last scrape has waited for the commit that the node counts.
        scrape = Scrape(self.node)
        published = scrape.value("amqp10_node_published_total")
        consumed = scrape.value("amqp10_node_consumed_total")
        gone = consumed + scrape.sum("amqp10_node_exits_total")
        assert self.held_at_start + published == gone + held_by_node(scrape), step

    def look(self):
        """The sums hold at every moment, and no counter falls."""
        scrape = Scrape(self.node)
        entities, counters = figures_of(scrape), scrape.counters()
        for name, figures in entities.items():
            parts = sum(figures[it] for it in ("consumed", *EXITS, *STATES))
            assert figures["published"] == parts, (name, figures)
        assert [it for it, was in self.counters.items() if counters[it] < was] == []
        self.counters = counters
        return entities

    # What its steps are made of

    def some(self):
        return self.random.randint(2, 9)

    def put(self, address, payloads):
        link = self.session.sender(address)
        link.put(*payloads)
        link.detach()

    def send(self, name, count):
        self.put(name, map(message, numbered(count)))
        self.enter(name, count)

    @contextlib.contextmanager
    def consumer(self, name):
        link = self.session.receiver(name)
        yield link
        link.detach()

    def answer(self, link, count, outcome):
        link.flow(count)
        for delivery in link.take(count):
            link.settle(delivery, outcome)

    def receive(self, name, count, outcome=ACCEPTED, to="consumed"):
        with self.consumer(name) as link:
            self.answer(link, count, outcome)
        self.move(name, count, "ready", to)

    def service_bus(self):
        return ServiceBusClient.from_connection_string(
            f"Endpoint=sb://{self.node.host}:{self.node.port};SharedAccessKeyName=any;"
            "SharedAccessKey=any;UseDevelopmentEmulator=true;"
        )

    def crash(self):
        self.node.crash_and_restart()
        self.session = self.client.session()
        for book in self.books.values():
            for word in SINCE_START:
                del book[word]
        self.counters = {
            series: value
            for series, value in self.counters.items()
            if not any(word in series[0] for word in (*SINCE_START, "node", "journal"))
        }
        self.held_at_start = held_by_node(Scrape(self.node))

    # Its steps

    def consume(self):
        self.send("work", (count := self.some()) + self.some())
        self.receive("work", count)

    def hold_and_release(self):
        self.send("work", count := self.some())
        with self.consumer("work") as link:
            link.flow(count)
            held = link.take(count)
            self.move("work", count, "ready", "locked")
            self.books["work"]["consumers"] = 1
            self.check("a take")
            for delivery in held:
                link.settle(delivery, RELEASED)
            self.answer(link, count, ACCEPTED)
        self.move("work", count, "locked", "consumed")
        self.books["work"].update(redelivered=count, consumers=-1)

    def reject_and_redrive(self):
        self.send("work", count := self.some())
        self.receive("work", count, REJECTED, "dead_lettered")
        self.api.post("/queues/work/redrive", {"limit": count - 1})
        self.books["work"]["dead_letters"] -= count - 1
        self.enter("work", count - 1)

    def fail_too_often(self):
        self.send("poison", count := self.some())
        with self.consumer("poison") as link:
            for _ in range(2):
                self.answer(link, count, FAILED)
        self.move("poison", count, "ready", "dead_lettered")
        self.books["poison"]["redelivered"] += count

    def purge(self):
        self.send("work", count := self.some())
        self.api.post("/queues/work/purge", {"limit": count})
        self.move("work", count, "ready", "purged")

    def overflow_and_discard(self):
        self.send("lossy", KEPT + self.some())
        self.trim("lossy")
        self.receive("lossy", self.some(), REJECTED, "discarded")

    def expire(self):
        for name in ("brief", "mourned", "moment"):
            self.send(name, count := self.some())
            to = "dead_lettered" if name == "mourned" else "expired"
            self.move(name, count, "ready", to)

    def forward(self):
        self.send("relay", count := self.some())
        self.move("relay", count, "ready", "consumed")
        self.enter("work", count)

    def repeat_ids(self):
        ids = [f"id-{self.random.randrange(8)}" for _ in range(8 + self.some())]
        self.put("once", [message(b"", message_id=it) for it in ids])
        new = len(set(ids) - self.ids)
        self.ids.update(ids)
        self.enter("once", new)
        self.books["once"]["duplicates"] += len(ids) - new

    def delay(self):
        for millis, state in ((HOUR_MS, "scheduled"), (50, "ready")):
            count = self.some()
            self.put("later", [annotated(b"", "x-opt-delivery-delay", millis)] * count)
            self.enter("later", count, state)

    def schedule_and_defer(self):
        """These join the tail of their queue, or are routed, when they are due."""
        count, far = self.some(), datetime.now(UTC) + timedelta(hours=1)
        letters = [
            ServiceBusMessage("", application_properties={"region": "us"})
        ] * count
        with self.service_bus() as bus:
            for name in ("diary", "events"):
                with bus.get_queue_sender(name) as sender:
                    numbers = sender.schedule_messages(letters, far)
                    sender.cancel_scheduled_messages(numbers[0])
                    self.enter(name, count, "scheduled")
                    self.move(name, 1, "scheduled", "purged")
            soon = datetime.now(UTC) + timedelta(milliseconds=300)
            with bus.get_queue_sender("diary") as sender:
                sender.schedule_messages(letters, soon)
            with bus.get_queue_receiver("diary") as receiver:
                receiver.defer_message(receiver.receive_messages(max_wait_time=20)[0])
            self.enter("diary", count)
            self.move("diary", 1, "ready", "deferred")
            # One whose time has passed on the way is routed at once, and has the number 0.
            with bus.get_topic_sender("events") as sender:
                soon = datetime.now(UTC) + timedelta(milliseconds=300)
                held = sum(map(bool, sender.schedule_messages(letters, soon)))
        self.enter("events", held, "consumed")
        self.books["events"]["routed"] += count
        self.enter(EVERY, count)

    def route(self):
        europe, others, stray = self.some(), self.some(), self.some()
        letters = [tagged(b"", region="eu")] * europe + [message(b"")] * stray
        letters += [tagged(b"", region="us")] * others
        self.put("events", self.random.sample(letters, len(letters)))
        self.books["events"].update(routed=europe + others, unroutable=stray)
        self.enter(EU, europe)
        self.enter(EVERY, europe + others)
        self.receive(EU, europe - 1)

    def transact(self):
        self.send("work", 1)
        controller = Controller(self.client)
        link = controller.session.receiver("work")
        for is_undone in (True, False):
            txn, count = controller.declare(), self.some()
            controller.post(txn, "work", numbered(count))
            controller.post(txn, "events", numbered(count))
            if not is_undone:
                link.flow(1)
                controller.retire(txn, link.take_one())
            controller.discharge(txn, fail=is_undone)
        controller.session.connection.close()
        self.enter("work", count)
        self.move("work", 1, "ready", "consumed")
        self.books["events"]["unroutable"] += count

    def compact(self):
        keys = [f"k{self.random.randrange(KEYS)}" for _ in range(KEYS + self.some())]
        self.put("latest", [message(b"value", group_id=it) for it in keys])
        self.keys.update(keys)
        self.enter("latest", len(keys))
        replaced = self.books["latest"]["ready"] - len(self.keys)
        self.move("latest", replaced, "ready", "compacted")

    def outrun_the_group_and_rewind_it(self):
        self.send("history", KEPT + self.some())
        self.trim("history")
        self.check("retention")
        history = self.books["history"]
        missed = history["dropped"] - self.group_fed
        self.enter(GROUP, missed, "dropped")
        self.books[GROUP]["missed"] += missed
        self.enter(GROUP, KEPT)
        self.receive(GROUP, self.some())
        self.group_fed = history["published"]
        self.check("a group's take")
        self.api.post(path_of("groups", GROUP, "rewind"), {"to": "first"})
        self.move(GROUP, self.books[GROUP]["ready"], "ready", "purged")
        self.group_fed = history["dropped"]


STEPS = [
    Run.consume,
    Run.hold_and_release,
    Run.reject_and_redrive,
    Run.fail_too_often,
    Run.purge,
    Run.overflow_and_discard,
    Run.expire,
    Run.forward,
    Run.repeat_ids,
    Run.delay,
    Run.schedule_and_defer,
    Run.route,
    Run.transact,
    Run.compact,
    Run.outrun_the_group_and_rewind_it,
]


@pytest.mark.parametrize("seed", [1, 2])
def test_in_equals_out_plus_each_exit_plus_depth(start_configured, seed):
    node = start_configured(CONFIG)
    with Client(node) as client:
        run = Run(node, client, seed)
        first, second = (run.random.sample(STEPS, len(STEPS)) for _ in range(2))
        for step in (*first, Run.crash, *second):
            step(run)
            run.check(step.__name__)
    totals = sum(run.books.values(), Counter())
    assert all(totals[it] for it in ("consumed", *EXITS, *SINCE_START, "missed"))
