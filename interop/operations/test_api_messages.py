"""Browsing, purging, redriving and rewinding."""

import time

import pytest
from proton import Condition, Delivery, Message

from clients import settle
from harness import unique
from operations_support import eventually, path_of


def numbered(count):
    return [
        Message(body=f"m{n}", properties={"n": n}, durable=True) for n in range(count)
    ]


def new_queue(api, **settings):
    name = unique("q")
    api.put(path_of("queues", name), settings)
    return name, path_of("queues", name)


def reject_all(client, address, count):
    consumer = client.consume(address, credit=count)
    for received in consumer.expect(count):
        settle(
            received,
            Delivery.REJECTED,
            condition=Condition("app:bad", "no such customer"),
        )
    consumer.close()


def test_each_state_is_browsed_apart(api, network):
    name, path = new_queue(api)
    client = network.connect()
    client.send(name, *numbered(4))
    reject_all(client, name, 1)
    client.consume(name).take()
    due = {"x-opt-delivery-time": int(time.time() * 1000) + 3_600_000}
    api.post(f"{path}/messages", {"body": "later", "annotations": due})
    for state, bodies in [
        ("dead", ["m0"]),
        ("locked", ["m1"]),
        ("ready", ["m2", "m3"]),
        ("scheduled", ["later"]),
        ("deferred", []),
    ]:
        assert api.bodies(path, state=state, limit=1) == bodies
    assert api.bodies(path) == ["m1", "m2", "m3", "later"]
    assert api.bodies(path, selector="n > 2") == ["m3"]
    death = api.get(f"{path}/messages/1", state="dead")["death"]
    assert (death["reason"], death["source"]) == ("rejected", name)
    assert "no such customer" in death["description"]
    assert api.refusal("GET", f"{path}/messages/1")[0] == 404
    assert api.refusal("GET", f"{path}/messages", selector="n >")[0] == 400


def test_one_message_is_deleted_unless_it_is_held(api, network):
    name, path = new_queue(api)
    client = network.connect()
    client.send(name, *numbered(3))
    client.consume(name).take()
    assert api.refusal("DELETE", f"{path}/messages/1")[0] == 409
    assert api.refusal("DELETE", f"{path}/messages/2", stat="dead")[0] == 400
    api.delete(f"{path}/messages/2")
    assert api.refusal("DELETE", f"{path}/messages/2")[0] == 404
    assert api.bodies(path) == ["m0", "m2"]


def test_a_large_message_is_cut_in_a_list_and_whole_by_itself(api, network):
    name, path = new_queue(api)
    body = "".join(f"{n:08}" for n in range(400_000))
    network.connect().send(name, body)
    [listed] = api.all(f"{path}/messages", body_bytes=16)
    assert listed["truncated"] and listed["message"]["body"] == body[:16]
    whole = api.get(f"{path}/messages/1")
    assert not whole["truncated"] and whole["message"]["body"] == body
    message = Message()
    message.decode(api.get(f"{path}/messages/1/encoded"))
    assert message.body == body


def test_a_purge_takes_only_what_is_selected_and_free(api, network):
    name, path = new_queue(api)
    client = network.connect()
    client.send(name, *numbered(10))
    reject_all(client, name, 1)
    client.consume(name).take()
    assert api.refusal("POST", f"{path}/purge", selector="n = 2")[0] == 400
    assert api.refusal("POST", f"{path}/purge", {"selecter": "n = 2"})[0] == 400
    assert api.refusal("POST", f"{path}/purge", {"selector": " "})[0] == 400
    for sweep, count in [
        ({"sequences": []}, 0),
        ({"sequences": [2, 10, 3, 99]}, 2),
        ({"selector": "n >= 7"}, 2),
        ({"limit": 1}, 1),
        ({}, 3),
    ]:
        assert api.post(f"{path}/purge", sweep) == {"count": count, "resume": None}
    assert api.bodies(path) == ["m1"] and api.bodies(path, state="dead") == ["m0"]
    assert api.post(f"{path}/purge", {"state": "dead"})["count"] == 1


def test_a_resumed_purge_spares_what_came_after_its_start(api, network):
    name, path = new_queue(api)
    client = network.connect()
    client.send(name, *numbered(3000))
    swept = api.post(f"{path}/purge", {"seconds": 0})
    assert 0 < swept["count"] < 3000
    client.send(name, "new")
    rest = api.post(f"{path}/purge", {"resume": swept["resume"]})
    assert swept["count"] + rest["count"] == 3000
    assert api.bodies(path) == ["new"]


def test_a_redrive_reaches_only_the_subscription_where_they_died(api, network):
    topic = unique("t")
    api.put(path_of("topics", topic), {"dedupe_window": "1h"})
    names = [f"{topic}/Subscriptions/{name}" for name in ["sick", "well"]]
    sick, well = [path_of("subscriptions", name) for name in names]
    api.put(sick, {"dedupe_window": "1h"})
    api.put(well)
    client = network.connect()
    messages = numbered(4)
    for message in messages:
        message.id = message.body
    client.send(topic, *messages)
    reject_all(client, names[0], 4)
    assert api.post(f"{sick}/redrive", {"selector": "n = 2"})["count"] == 1
    assert api.post(f"{sick}/redrive")["count"] == 3
    back = api.all(f"{sick}/messages")
    assert [it["message"]["body"] for it in back] == ["m2", "m0", "m1", "m3"]
    assert {(it["failures"], it["death"]) for it in back} == {(0, None)}
    assert (
        api.get(well)["depth"]["messages"] == 4 and api.get(sick)["depth"]["dead"] == 0
    )


@pytest.mark.parametrize("overflow", ["reject", "drop-oldest"])
def test_a_redrive_stops_at_a_full_queue_and_loses_nothing(api, network, overflow):
    name, path = new_queue(api)
    client = network.connect()
    client.send(name, *numbered(5))
    reject_all(client, name, 5)
    api.patch(path, {"max_length": 2, "overflow": overflow})
    status, cause = api.refusal("POST", f"{path}/redrive")
    assert status == 409 and "with 2 done" in cause and "max_length" in cause
    assert api.bodies(path) + api.bodies(path, state="dead") == [
        f"m{n}" for n in range(5)
    ]


def test_a_redrive_says_where_forwarded_dead_letters_went(api):
    parked, _ = new_queue(api)
    _, path = new_queue(api, forward_dead_letters_to=parked)
    status, cause = api.refusal("POST", f"{path}/redrive")
    assert status == 409 and parked in cause


def test_a_message_that_is_too_large_gets_its_answer(api):
    _, path = new_queue(api)
    assert api.refusal("POST", f"{path}/messages", {"body": "x" * (20 << 20)})[0] == 413


def test_an_expired_message_lives_again_after_a_redrive(api):
    _, path = new_queue(api, dead_letter_expired=True)
    api.post(f"{path}/messages", {"body": "late", "ttl_ms": 1})
    eventually(lambda: api.get(path)["depth"]["dead"], "its death")
    api.post(f"{path}/redrive")
    assert api.bodies(path) == ["late"]


def test_a_group_is_redriven_and_rewound(api, network):
    stream = unique("s")
    name = f"{stream}/groups/g"
    group = path_of("groups", name)
    api.put(path_of("streams", stream))
    api.put(group)
    client = network.connect()
    client.send(stream, *numbered(3))
    reject_all(client, name, 3)
    assert api.post(f"{group}/redrive", {"sequences": [2]})["count"] == 1
    assert api.get(group)["lag"] == 1
    assert api.get(path_of("streams", stream))["next_offset"] == 3
    consumer = client.consume(name, credit=10, work=True)
    assert consumer.expect(1)[0].message.body == "m1"
    client.send(stream, "m3")
    consumer.expect(2)
    consumer.close()
    assert consumer.bodies == ["m1", "m3"]
    for to, lag in [
        ("first", 4),
        (3, 1),
        ("next", 0),
        ("1h", 4),
        ("2999-01-01T00:00:00Z", 0),
    ]:
        assert api.post(f"{group}/rewind", {"to": to})["lag"] == lag
    assert api.refusal("POST", f"{group}/rewind", {"to": "soon"})[0] == 400
    assert api.refusal("POST", path_of("streams", stream, "purge"))[0] == 400


def test_retention_spares_a_groups_redriven_message(api, network):
    stream = unique("s")
    name = f"{stream}/groups/g"
    group = path_of("groups", name)
    api.put(path_of("streams", stream), {"max_length": 1})
    api.put(group)
    client = network.connect()
    client.send(stream, "dead")
    reject_all(client, name, 1)
    api.post(f"{group}/redrive")
    for _ in range(5):
        client.send(stream, "later")
    [redriven] = api.all(f"{group}/messages")
    assert (redriven["message"]["body"], redriven["offset"]) == ("dead", None)


def test_links_show_who_holds_what_and_a_close_frees_it(api, network):
    name, path = new_queue(api)
    client, stuck = network.connect(), network.connect()
    client.send(name, *numbered(3))
    stuck.consume(name, credit=5).expect(3)
    consumer, producer = api.all(f"{path}/links")
    assert (consumer["role"], producer["role"]) == ("consumer", "producer")
    assert (consumer["credit"], consumer["held_sequences"]) == (2, [1, 2, 3])
    assert consumer["stalled_seconds"] < 30 and producer["stalled_seconds"] is None
    connection = f"/connections/{consumer['connection']}"
    assert [it["address"] for it in api.get(connection)["links"]] == [name]
    listed = {it["id"]: it["held"] for it in api.all("/connections", limit=1)}
    assert (listed[consumer["connection"]], listed[producer["connection"]]) == (3, 0)
    api.delete(connection, reason="stuck")
    assert api.get(path)["depth"]["ready"] == 3
    eventually(lambda: network.step() or stuck.failure, "the close")
    assert "stuck" in stuck.failure.description
    assert api.refusal("GET", connection)[0] == 404
