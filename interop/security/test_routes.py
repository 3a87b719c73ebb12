"""Each route is open with just the rights that it needs, and shut if one is missing.

There is one user. The first word of an entity's name lists that user's rights on it.
"""

import itertools
import re

import pytest

from features import annotated
from harness import unique
from raw_peer import REJECTED, RELEASED, Client, Raw, message
from routes import AZURE, HTTP, JMS, RABBITMQ, ROUTES
from security_support import EVERYTHING, ClosedNode, Denied, Peer, sas, user

WORDS = ["".join(it) for n in (1, 2, 3) for it in itertools.combinations("srm", n)]
RIGHTS = {
    right: [f"{word}.*" for word in WORDS if right[0] in word] for right in EVERYTHING
}
CONFIG = user("admin", **EVERYTHING) + user("team", **RIGHTS)
TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z?")


def cases():
    for route in ROUTES:
        name = f"{route.dialect}-{route.act.__name__}"
        choices = (need.split("|") for need in route.needs.values())
        for least in itertools.product(*choices):
            rights = dict(zip(route.needs, least, strict=True))
            yield pytest.param(route, rights, True, id=f"{name}-with-{'-'.join(least)}")
        for role, need in route.needs.items():
            for missing in [need] if "|" in need else need:
                rest = "".join(it for it in "srm" if it not in missing) or "none"
                rights = dict.fromkeys(route.needs, "srm") | {role: rest}
                case = f"{name}-without-{missing}-on-{role}"
                yield pytest.param(route, rights, False, id=case)


class Scene:
    """The entities of one case, the admin who made them, and the user who tries them."""

    LATER = annotated(
        b"later",
        "x-opt-scheduled-enqueue-time",
        Raw(b"\x83" + (4 * 10**12).to_bytes(8, "big")),
    )

    def __init__(self, client, admin, dialect, rights):
        self.node: ClosedNode = client.broker
        self.admin, self.dialect = admin, dialect
        self.names = {role: unique(f"{word}.{role}") for role, word in rights.items()}
        for role, name in self.names.items():
            setattr(self, role, name)
        for role in self.names.keys() - {"new"}:
            getattr(self, f"make_{role}")()
        if {"exchange", "other"} <= self.names.keys():
            ends = {"source": self.exchange, "destination_queue": self.other}
            admin.rabbitmq("POST", "/bindings", ends | {"binding_key": "old"})
        if dialect == AZURE:
            self.peer = Peer.with_token(client, sas("team"))
        elif dialect != HTTP:
            hostname = "vhost:/" if dialect == RABBITMQ else None
            self.peer = Peer.log_in(client, "team", hostname=hostname)

    def fill(self, target, source):
        """Leaves one message and one dead letter."""
        link = self.admin.receiver(source)
        self.admin.sender(target).put(message(b"dead"), message(b"waiting"))
        link.settle(link.drain(1)[0], REJECTED)
        link.detach()

    def make_queue(self):
        self.fill(self.queue, self.queue)
        asked = {"messages": [{"message": self.LATER}]}
        answer = self.admin.azure(self.queue, "schedule-message", asked)
        self.scheduled = answer["sequence-numbers"][0]

    def make_other(self):
        self.admin.sender(self.other)

    def make_topic(self):
        self.subscription = f"{self.topic}/Subscriptions/audit"
        source = {"durable": 2, "capabilities": ("topic", "shared", "global")}
        named = self.admin.receiver(
            self.topic, {"name": f"{self.topic}|global"}, **source
        )
        named.detach(closed=False)
        self.fill(self.topic, self.subscription)

    def make_exchange(self):
        self.admin.rabbitmq("PUT", f"/exchanges/{self.exchange}", {})

    def make_stream(self):
        self.admin.send(f"stream://{self.stream}")

    def address(self, kind, name):
        if self.dialect == RABBITMQ:
            prefix = {"queue": "/queues/", "new": "/queue/", "topic": "/exchanges/"}[
                kind
            ]
        elif self.dialect == AZURE:
            prefix = "amqps://localhost/"
        else:
            prefix = "topic://" if kind == "topic" and self.dialect != JMS else ""
        return prefix + name

    def capability(self, kind):
        if self.dialect == JMS:
            return "topic" if kind == "topic" else "queue"
        return None

    def sender(self, kind, name):
        address = self.address(kind, name)
        return self.peer.sender(address, capabilities=self.capability(kind))

    def receiver(self, kind, name, **source):
        address = self.address(kind, name)
        return self.peer.receiver(address, capabilities=self.capability(kind), **source)

    def http(self, method, path, body=None, headers=None):
        status, text = self.node.http(method, path, sas("team"), body, headers)
        if status == 401:
            raise Denied(text)
        assert status in (200, 201), text
        return text

    def bindings(self, end, name, key):
        query = f"src={self.exchange}&{end}={name}&key={key}"
        return self.admin.rabbitmq("GET", f"/bindings?{query}")

    def state(self):
        """All that the admin can see of the entities: settings, counts, rules, bindings."""
        paths = list(self.names.values())
        if "topic" in self.names:
            paths += [f"{self.topic}/Subscriptions", f"{self.subscription}/Rules"]
        replies = [self.node.http("GET", path, sas("admin")) for path in paths]
        assert {status for status, _ in replies} <= {200, 404}, replies
        seen = [TIME.sub("", text) for _, text in replies]
        for role, end in [("other", "dstq"), ("topic", "dste")]:
            if {"exchange", role} <= self.names.keys():
                seen += [
                    self.bindings(end, self.names[role], it) for it in ("old", "new")
                ]
        if "stream" in self.names:
            member = self.admin.receiver(f"{self.stream}/groups/billing")
            seen.append([delivery.body for delivery in member.drain(10)])
            member.session.dispose(0, 10**6, RELEASED)
            member.detach()
        return seen


@pytest.fixture(scope="module")
def admin_connection(node):
    with Client(node) as client:
        yield Peer.log_in(client, "admin").connection


@pytest.fixture
def admin(admin_connection):
    peer = Peer(admin_connection)
    yield peer
    peer.session.end()


@pytest.mark.parametrize(("route", "rights", "is_allowed"), list(cases()))
def test_route(client, admin, route, rights, is_allowed):
    scene = Scene(client, admin, route.dialect, rights)
    before = scene.state()
    if is_allowed:
        route.act(scene)
        # Which also proves that the comparison below would notice.
        assert not route.is_change or scene.state() != before
    else:
        with pytest.raises(Denied):
            route.act(scene)
        assert scene.state() == before
