"""What becomes of a pushed or pulled message, and what may be at each end."""

import pytest

from mock_peer import symbols
from operations_support import eventually, path_of
from peers_support import Relay, peer, table
from raw_peer import ACCEPTED, FAILED, RELEASED, Composite, Delivery
from security_support import UNAUTHORIZED, password, user

MOVE = {"outbox": "orders"}
OUTBOX, ORDERS = "/queues/outbox", "/queues/orders"
either_way = pytest.mark.parametrize("kind", ["push", "pull"])


@pytest.fixture
def link(new_node):
    """Starts an origin and a target, each with its own TOML, and gives both."""

    def start(kind, origin="", target="", move=MOVE):
        shop, hq = new_node("shop"), new_node("hq")
        if kind == "push":
            hq.configure(target).start()
            shop.configure(origin, peer("hq", hq.url, push=move)).start()
        else:
            shop.configure(origin).start()
            hq.configure(target, peer("shop", shop.url, pull=move)).start()
        return shop, hq

    return start


def deaths(node, count):
    node.wait_for_depth("outbox", count, "dead")
    dead = node.api.all(f"{OUTBOX}/messages", state="dead")
    return [(it["death"]["reason"], it["death"]["description"]) for it in dead]


def wait_for_bodies(node, path, bodies):
    def have_come():
        is_there = node.api.request("GET", path).status == 200
        return is_there and node.api.bodies(path) == bodies

    eventually(have_come, f"{bodies} in {path}")


@either_way
def test_a_message_keeps_its_fields(link, kind):
    shop, hq = link(kind)
    fields = {"subject": "s", "group_id": "g", "priority": 7, "message_id": "id"}
    sent = {"body": "b", "properties": {"a": "b"}, "footer": {"x": "y"}, **fields}
    shop.send("outbox", sent)
    hq.wait_for_depth("orders", 1)
    assert hq.api.all(f"{ORDERS}/messages")[0]["message"].items() >= sent.items()


@either_way
def test_a_full_queue_has_a_message_dead_lettered_with_the_reason(link, kind):
    shop, hq = link(kind, target=table("queue", name="orders", max_length=2))
    shop.send("outbox", "a", "b", "c")
    [(reason, description)] = deaths(shop, 1)
    assert reason == "rejected" and "resource-limit-exceeded" in description
    assert hq.receive("orders", 2) == ["a", "b"]
    shop.api.post(f"{OUTBOX}/redrive", {})
    assert hq.receive("orders", 1) == ["c"]


@either_way
def test_a_message_that_is_too_large_is_dead_lettered(link, kind):
    shop, hq = link(kind, target='max_message_size = "64KiB"')
    shop.send("outbox", "a", "x" * 70_000, "b")
    [(_, description)] = deaths(shop, 1)
    assert "up to 65536 bytes" in description
    wait_for_bodies(hq, ORDERS, ["a", "b"])


@pytest.mark.parametrize("outcome", [RELEASED, FAILED], ids=repr)
def test_a_message_that_is_given_back_fails_and_comes_again(
    new_node, new_mock, outcome
):
    mock, queue = new_mock(), table("queue", name="outbox", max_deliveries=2)
    shop = new_node("shop").configure(queue, peer("hq", mock.url, push=MOVE)).start()
    call = mock.answer().open().begin()
    assert not call.take_push(credit=10).properties
    shop.send("outbox", "first", "second")
    for body, count, state in [
        ("first", 0, outcome),
        ("second", 0, ACCEPTED),
        ("first", 1, outcome),
    ]:
        transfer = call.expect("transfer")
        delivery = Delivery(0, b"", call.payload)
        assert body.encode() in delivery.bare and not transfer.settled
        assert delivery.header.delivery_count == count
        call.settle(transfer, state)
    assert len(deaths(shop, 1)) == 1 and shop.depth("outbox") == 0


def test_what_a_peer_gives_back_as_it_leaves_keeps_its_place(new_node, new_mock):
    mock, queue = new_mock(), table("queue", name="outbox", max_deliveries=1)
    shop = new_node("shop").configure(queue, peer("hq", mock.url, push=MOVE)).start()
    shop.send("outbox", "first", "second")
    call = mock.answer().open().begin()
    call.take_push(credit=1)
    call.settle(call.expect("transfer"), RELEASED)
    call.send("detach", handle=0, closed=True)
    call.take_push(credit=1)
    call.expect("transfer")
    assert b"first" in call.payload


def test_another_brokers_reason_for_a_rejection_is_kept(new_node, new_mock):
    mock = new_mock()
    shop = new_node("shop").configure(peer("hq", mock.url, push=MOVE)).start()
    call = mock.answer().open().begin()
    call.take_push(credit=1)
    shop.send("outbox", "a", "b")
    why = {"condition": "x:no", "description": "no such customer", "info": symbols(a=1)}
    rejected = Composite("rejected", error=Composite("error", **why))
    call.settle(call.expect("transfer"), rejected)
    [(reason, description)] = deaths(shop, 1)
    assert reason == "rejected" and "no such customer" in description
    shop.wait_for_log("the peer rejects messages of a push")
    assert shop.depth("outbox", "ready") == 1, "there was credit for one only"


@either_way
@pytest.mark.parametrize(
    "declared, source",
    [
        (table("topic", name="in", subscription=[{"name": "s"}]), "in/Subscriptions/s"),
        (table("stream", name="in"), "in/groups/g"),
    ],
    ids=["subscription", "group"],
)
def test_the_origin_may_be_a_subscription_or_a_group(link, kind, declared, source):
    shop, hq = link(kind, origin=declared, move={source: "orders"})
    path = path_of("groups" if "groups" in source else "subscriptions", source)
    eventually(lambda: shop.api.request("GET", path).status == 200, source)
    shop.send("in", "a", "b")
    wait_for_bodies(hq, ORDERS, ["a", "b"])
    shop.crash_and_restart()
    shop.send("in", "c")
    wait_for_bodies(hq, ORDERS, ["a", "b", "c"])


@either_way
@pytest.mark.parametrize(
    "declared, path",
    [
        (table("stream", name="orders"), "/streams/orders"),
        (
            table("topic", name="orders", subscription=[{"name": "s"}]),
            path_of("subscriptions", "orders/Subscriptions/s"),
        ),
    ],
    ids=["stream", "topic"],
)
def test_the_target_may_be_a_stream_or_a_topic(link, kind, declared, path):
    shop, hq = link(kind, target=declared)
    shop.send("outbox", "a", "b")
    wait_for_bodies(hq, path, ["a", "b"])
    shop.crash_and_restart()
    shop.send("outbox", "c")
    wait_for_bodies(hq, path, ["a", "b", "c"])


@either_way
@pytest.mark.parametrize("source", ["topic", "stream"])
def test_a_source_that_keeps_no_place_says_what_to_name(link, kind, source):
    shop, hq = link(kind, origin=table(source, name="outbox"))
    (shop if kind == "push" else hq).wait_for_log("name a subscription or a group")


@either_way
@pytest.mark.parametrize("end", ["origin", "target"])
def test_a_deleted_end_is_created_again(link, kind, end):
    shop, hq = link(kind)
    shop.send("outbox", "old")
    hq.wait_for_depth("orders", 1)
    shop.wait_for_depth("outbox", 0)
    shop.api.delete(OUTBOX) if end == "origin" else hq.api.delete(ORDERS)
    shop.send("outbox", "new")
    wait_for_bodies(hq, ORDERS, ["old", "new"] if end == "origin" else ["new"])


@either_way
def test_messages_wait_for_a_target_that_is_not_there(link, kind):
    fragile = table("queue", name="outbox", max_deliveries=1)
    shop, hq = link(kind, origin=fragile, target="auto_create = false")
    shop.send("outbox", "a")
    (shop if kind == "push" else hq).wait_for_log(f"a {kind} has stopped")
    hq.api.put(ORDERS)
    wait_for_bodies(hq, ORDERS, ["a"])


@either_way
def test_a_target_deleted_under_a_message_loses_it_to_no_dead_letter(
    new_node, relay_to, kind
):
    shop, hq = new_node("shop"), new_node("hq")
    near, far, way = (shop, hq, Relay.OUT) if kind == "push" else (hq, shop, Relay.BACK)
    relay = relay_to(far.start())
    near.configure(peer(far.name, relay.url, **{kind: MOVE})).start()
    shop.send("outbox", "old")
    shop.wait_for_depth("outbox", 0)
    relay.ration(way, 0)
    shop.send("outbox", "new")
    eventually(lambda: relay.is_holding, "the message to set out")
    hq.api.delete(ORDERS)
    relay.ration(way)
    wait_for_bodies(hq, ORDERS, ["new"])


@either_way
def test_an_outage_counts_no_failure(new_node, relay_to, kind):
    shop, hq = new_node("shop"), new_node("hq")
    fragile = table("queue", name="outbox", max_deliveries=1)
    relay = relay_to(hq if kind == "push" else shop)
    dialling = peer("far", relay.url, **{kind: MOVE})
    shop.configure(fragile, dialling * (kind == "push")).start()
    hq.configure(dialling * (kind == "pull")).start()
    for count, fault in enumerate([hq.crash_and_restart, shop.crash_and_restart, None]):
        shop.send("outbox", "through")
        hq.wait_for_depth("orders", 2 * count + 1)
        relay.black_hole(Relay.OUT if kind == "push" else Relay.BACK)
        shop.send("outbox", "swallowed")
        eventually(lambda: shop.depth("outbox", "ready") == 0, "its delivery")
        if fault:
            fault()
        relay.cut()
    wait_for_bodies(hq, ORDERS, ["through", "swallowed"] * 3)
    arrived = hq.api.all(f"{ORDERS}/messages")
    assert not any(it["message"].get("delivery_count") for it in arrived)


@pytest.mark.parametrize("is_closed", [False, True], ids=["open", "closed"])
def test_a_peer_with_no_url_is_pushed_to_and_pulled_from(new_node, is_closed):
    moves = peer("shop", push={"commands": "shop.in"}, pull={"shop.out": "orders"})
    users = user("shop") + user("admin", send=["*"], receive=["*"])
    hq = new_node("hq").configure(users * is_closed, moves).start()
    login = {"user": "shop", "password": password("shop")} if is_closed else {}
    shop = new_node("shop").configure(peer("hq", hq.url, expose=["shop.*"], **login))
    if is_closed:
        hq.url = hq.url.replace("//", f"//admin:{password('admin')}@")
    hq.send("commands", "close early")
    shop.start().send("shop.out", "order")
    assert shop.receive("shop.in", 1) == ["close early"]
    assert hq.receive("orders", 1) == ["order"]


def test_a_node_of_another_name_is_not_taken_for_the_peer(new_node):
    hq = new_node("hq").configure(peer("shop", push={"commands": "in"})).start()
    hq.send("commands", "for the shop")
    other = new_node("other").configure(peer("hq", hq.url, MOVE, expose=["*"])).start()
    hq.wait_for_log("matches no [[peer]]")
    other.send("outbox", "a")
    hq.wait_for_depth("orders", 1)
    assert (hq.depth("commands", "ready"), other.depth("in")) == (1, 0)


@pytest.mark.parametrize("expose", [None, ["shop.*"]])
def test_a_peer_reaches_only_what_is_exposed(new_node, expose):
    moves = peer("shop", push={"commands": "till"}, pull={"payroll": "loot"})
    hq = new_node("hq").configure(moves).start()
    hq.send("commands", "open")
    shop = new_node("shop").configure(peer("hq", hq.url, expose=expose)).start()
    shop.send("payroll", "secret")
    hq.wait_for_log("a push has stopped")
    assert hq.wait_for_log("a pull has stopped").count(UNAUTHORIZED) >= 2
    assert (hq.depth("commands"), hq.depth("loot")) == (1, 0)
    assert (shop.depth("payroll"), shop.depth("till")) == (1, 0)
