"""Writes the data directories that tests/cases/formats.rs must always be able to open.

Run it once for each new format, with AMQP10_BIN set, and never change what it wrote:

    python write_format_fixture.py ../tests/formats/2

Each archive has `data`, and in `contents.json` what the API said before the kill.
Every time limit in it is a century away. The kill races with the node, so if the test
finds no record of the kind Grave, remove the archives and run it again.
"""

import json
import sys
import tarfile
import tempfile
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

sys.path += [str(Path(__file__).parent / it) for it in ("azure", "core", "operations")]

# ruff: noqa: E402
import azure_support as bus
from azure.servicebus import ServiceBusMessage
from proton import Delivery, Message, symbol
from proton.reactor import DurableSubscription, Selector

from clients import Client, Network, settle
from harness import HOST, Node, free_port
from operations_support import Api, eventually, path_of, run

CENTURY = timedelta(days=36500)
CONFIG = """
[[queue]]
name = "orders"
max_deliveries = 5
max_length = 1000
ttl = "36500d"
dedupe_window = "36500d"
lock_timeout = "1h"
delete_when_idle = "36500d"

[[queue]]
name = "large"

[[queue]]
name = "inbox"

[[queue]]
name = "retries"
retry_delay = "36500d"

[[queue]]
name = "relay"
forward_to = "orders"

[[topic]]
name = "events"
subscription = [{ name = "europe", selector = "region = 'eu'" }, { name = "all" }]

[[stream]]
name = "history"
max_age = "36500d"
from = [{ topic = "events" }]

[[stream]]
name = "prices"
compact = true
"""
AZURE = bus.config_text(
    bus.queue("sessions", RequiresSession=True, LockDuration="PT30S"),
    bus.queue("jobs", DeadLetteringOnMessageExpiration=True),
    bus.topic(
        "alerts",
        bus.subscription("sql", bus.sql_rule("high", "level > 3", "SET seen = 'yes'")),
        bus.subscription("match", bus.correlation_rule("fire", Subject="fire")),
    ),
)
LIMITED = {"x-max-length": 7, "x-dead-letter-exchange": "by-key"}
HEADERS = {"x-match": "all", "colour": "red"}
RABBITMQ = {
    "vhosts": [{"name": "/"}, {"name": "shop"}],
    "policies": [
        {"name": "cap", "pattern": "^capped", "definition": {"max-length": 3}}
    ],
    "queues": [
        {"name": "limited", "arguments": LIMITED},
        {"name": "capped", "arguments": {"x-queue-type": "quorum"}},
        {"name": "feed", "vhost": "shop", "arguments": {"x-queue-type": "stream"}},
    ],
    "exchanges": [
        {"name": "by-key", "type": "direct"},
        {"name": "by-pattern", "type": "topic"},
        {"name": "by-header", "type": "headers"},
        {"name": "to-all", "type": "fanout"},
    ],
    "bindings": [
        {
            "source": source,
            "destination": destination,
            "destination_type": kind,
            "routing_key": key,
            "arguments": arguments,
        }
        for source, destination, kind, key, arguments in [
            ("by-key", "capped", "queue", "dead", {}),
            ("by-pattern", "limited", "queue", "eu.#", {}),
            ("by-header", "limited", "queue", "", HEADERS),
            ("to-all", "by-pattern", "exchange", "", {}),
        ]
    ],
}
# These change with the time, or with a restart.
PASSING = {"oldest_seconds", "consumers", "routed", "unroutable"}


def send_plain(client: Client, api: Api, tag: str) -> None:
    orders = [Message(f"{tag} {n}", id=f"{tag}-{n}", priority=n) for n in (1, 4, 8, 9)]
    client.send("orders", *orders)
    client.send("relay", Message(f"{tag} forwarded"))
    client.send("large", f"{tag} " + "large " * 50_000)
    shared = Message(f"{tag} " + "shared " * 200, properties={"region": "eu"})
    client.send("topic://events", shared, Message(f"{tag} elsewhere"))
    client.send("prices", *(Message(f"{tag} {n}", group_id=tag) for n in range(3)))
    client.send("/exchanges/by-pattern/eu.paris", f"{tag} routed")
    client.send("retries", f"{tag} rejected", f"{tag} accepted", f"{tag} failed")
    consumer = client.consume("retries")
    settle(consumer.take(), Delivery.REJECTED)
    settle(consumer.take(), Delivery.ACCEPTED)
    edit = {symbol("x-opt-tried"): tag}
    settle(consumer.take(), Delivery.MODIFIED, failed=True, annotations=edit)
    consumer.close()
    group = client.consume(f"history/groups/{tag}")
    client.send("history", f"{tag} read", f"{tag} unread")
    settle(group.take(), Delivery.ACCEPTED)
    group.close()
    eventually(lambda: f"{tag} 1" not in api.bodies("/streams/prices"), "compaction")


def send_azure(node: Node, tag: str) -> None:
    with bus.connect(node) as sdk:
        with sdk.get_queue_sender("sessions") as sender:
            sender.send_messages(ServiceBusMessage(f"{tag} session", session_id=tag))
        with sdk.get_queue_receiver("sessions", session_id=tag) as receiver:
            receiver.session.set_state(f"{tag} state")
        with sdk.get_queue_sender("jobs") as sender:
            sender.send_messages(ServiceBusMessage(f"{tag} deferred"))
            later = datetime.now(UTC) + CENTURY
            sender.schedule_messages(ServiceBusMessage(f"{tag} scheduled"), later)
        with sdk.get_queue_receiver("jobs") as receiver:
            receiver.defer_message(bus.take_one(receiver))
        with sdk.get_topic_sender("alerts") as sender:
            fields = {"subject": "fire", "application_properties": {"level": 5}}
            sender.send_messages(ServiceBusMessage(f"{tag} alert", **fields))


def subscribe_as_jms(client: Client) -> None:
    options = [DurableSubscription(), Selector("region = 'eu'")]
    link = client.container.create_receiver(
        client.connection, "topic://events", name="durable", options=options
    )
    client.attached(link).detach()


def push_from_a_peer(node: Node, api: Api) -> None:
    config = node.folder / "shop.toml"
    push = "push = [{ from = 'outbox', to = 'inbox' }]"
    config.write_text(
        f"name = 'shop'\n[[peer]]\nname = 'hq'\nurl = '{node.url}'\n{push}"
    )
    shop = Node(node.folder / "shop", "--config", config).start()
    try:
        run(shop, "send", "outbox", "pushed")
        eventually(lambda: api.bodies("/queues/inbox"), "the push")
    finally:
        shop.kill()


def is_doomed(item: object) -> bool:
    return "doomed" in json.dumps(item)


def lasting(value: object) -> object:
    if isinstance(value, dict):
        return {key: lasting(it) for key, it in value.items() if key not in PASSING}
    if isinstance(value, list):
        return [lasting(it) for it in value if not is_doomed(it)]
    return value


def contents(api: Api) -> dict[str, object]:
    paths = []
    for host in ("%2F", "shop"):
        paths += [f"/{it}?vhost={host}&limit=1000" for it in ("entities", "bindings")]
    for entity in api.all("/entities"):
        if entity["kind"] != "topic" and not is_doomed(entity):
            messages = path_of(f"{entity['kind']}s", entity["name"], "messages")
            paths.append(messages)
            if entity["depth"]["dead"]:
                paths.append(f"{messages}?state=dead")
    return {path: lasting(api.get(path)) for path in paths}


def fill_doomed_topic(client: Client, api: Api) -> None:
    api.put("/topics/doomed", {})
    for number in range(300):
        api.put(path_of("subscriptions", f"doomed/Subscriptions/{number}"), {})
    client.send("topic://doomed", "shared " * 200)


def leave_work_half_done(node: Node, client: Client, api: Api) -> None:
    """Part of a large message, and deleted queues that still hold a shared one."""
    sender = client.senders["large"]
    sender.delivery(sender.delivery_tag())
    sender.stream(Message(b"unfinished" * 300_000).encode()[:2_500_000])
    logs = node.data.glob
    client.network.wait(
        lambda: any(b"unfinished" in it.read_bytes() for it in logs("*/*.log")),
        "a piece",
    )
    api.delete("/topics/doomed")


def write(folder: Path, is_member: bool) -> None:
    cluster = (
        f"[cluster]\nname = 'a'\nsecret = 'a secret of the tests'\n"
        f"members = {{ a = '{HOST}:{free_port()}' }}"
    )
    flags: list[object] = []
    for flag, text in [
        ("config", "auto_create = true\n" + CONFIG + cluster * is_member),
        ("azure-config", AZURE),
        ("rabbitmq-definitions", json.dumps(RABBITMQ)),
    ]:
        (folder / flag).write_text(text)
        flags += [f"--{flag}", folder / flag]
    node = Node(folder, *flags)
    api = Api(node)
    for tag in ("table", "log"):
        with closing(Network(node.url)) as network:
            try:
                node.start()
                eventually(
                    lambda: api.fetch("GET", "/readyz").status == 200, "the node"
                )
                client = network.connect()
                api.put(path_of("groups", f"history/groups/{tag}"), {"start": "first"})
                send_plain(client, api, tag)
                send_azure(node, tag)
                if tag == "table":
                    subscribe_as_jms(client)
                    fill_doomed_topic(client, api)
                    # All this is in tables after the next start.
                    node.process.terminate()
                    node.process.wait()
                else:
                    push_from_a_peer(node, api)
                    text = json.dumps(contents(api), indent=1)
                    (folder / "contents.json").write_text(text)
                    leave_work_half_done(node, client, api)
            finally:
                node.kill()


def anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """RocksDB's diary, LOG, has this machine's paths."""
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return None if Path(entry.name).name.startswith("LOG") else entry


def main(destination: Path) -> None:
    destination.mkdir(parents=True, exist_ok=True)
    for name in ("lone", "member"):
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder), name == "member")
            with tarfile.open(destination / f"{name}.tar.gz", "x:gz") as archive:
                for part in ("contents.json", "data"):
                    archive.add(Path(folder, part), part, filter=anonymous)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
