"""Entities, bindings and lists."""

import pytest

from harness import unique
from operations_support import Api, path_of


def test_settings_are_the_config_files_and_a_change_touches_only_its_keys(api):
    path = path_of("queues", unique("a/b c"))
    made = api.put(path, {"max_deliveries": 3, "ttl": "10m", "max_bytes": "1MiB"})
    assert (made["kind"], made["durable"], made["depth"]["messages"]) == (
        "queue",
        True,
        0,
    )
    delay = {"first": "1s", "max": "5m"}
    settings = api.patch(path, {"ttl": None, "retry_delay": delay})["settings"]
    assert settings["max_deliveries"] == 3 and settings["max_bytes"] == 1 << 20
    assert settings["retry_delay"] == delay and "ttl" not in settings
    assert api.patch(path, settings)["settings"] == settings
    assert api.refusal("PUT", path)[0] == 409
    api.delete(path)
    assert api.refusal("GET", path)[0] == 404


@pytest.mark.parametrize(
    "collection, settings, words",
    [
        ("queues", {"max_delivery": 3}, "max_deliveries"),
        ("queues", {"max_delivery": None}, "max_deliveries"),
        ("queues", {"ttl": 5}, "a duration with its unit"),
        ("queues", {"max_length": -1}, "max_length"),
        ("queues", {"retry_delay": {"first": None}}, "no such value"),
        ("queues", {"forward_to": "nowhere"}, "'nowhere' does not exist"),
        ("queues", {"max_age": "1d"}, "unknown setting"),
        ("topics", {"routing": "random"}, "fanout"),
        ("queues", b"[1]", "JSON object"),
        ("queues", b"{", "not valid"),
    ],
)
def test_bad_settings_are_named_and_create_nothing(api, collection, settings, words):
    path = path_of(collection, unique("bad"))
    status, cause = api.refusal("PUT", path, settings)
    assert status == 400 and words in cause
    assert api.refusal("GET", path)[0] == 404


def test_a_fixed_setting_is_refused_and_not_passed_over(api):
    path = path_of("queues", unique("fixed"))
    api.put(path)
    assert api.refusal("PATCH", path, {"max_priority": 1, "ttl": "1h"})[0] == 409
    assert "ttl" not in api.get(path)["settings"]


def test_children_have_parents_and_a_full_one_keeps_its_parent(api):
    topic, stream = unique("t"), unique("s")
    subscription = path_of("subscriptions", f"{topic}/Subscriptions/eu")
    group = path_of("groups", f"{stream}/groups/g")
    assert api.refusal("PUT", subscription)[0] == api.refusal("PUT", group)[0] == 404
    api.put(path_of("topics", topic))
    api.put(path_of("streams", stream), {"max_age": "7d", "compact": True})
    assert api.put(subscription, {"selector": "region = 'eu'"})["parent"] == topic
    assert api.put(group)["parent"] == stream
    assert api.refusal("PUT", group)[0] == 409
    assert api.refusal("GET", path_of("streams", f"{stream}/groups/g"))[0] == 404
    for region, routed in [("eu", True), ("us", False)]:
        message = {"body": region, "properties": {"region": region}}
        assert api.post(path_of("topics", topic, "messages"), message) == {
            "routed": routed
        }
    assert api.bodies(subscription) == ["eu"]
    assert [it["kind"] for it in api.all("/entities", parent=topic)] == ["subscription"]
    status, cause = api.refusal("DELETE", path_of("topics", topic), if_empty="true")
    assert status == 409 and "not empty" in cause


def test_bindings_route_and_are_listed_and_removed(api):
    topic, queue = unique("t"), unique("q")
    api.put(path_of("topics", topic), {"routing": "topic"})
    api.put(path_of("queues", queue))
    ends = {"source": topic, "destination": queue}
    for key in ["a.*", "b.#"]:
        assert api.post("/bindings", {**ends, "key": key})["key"] == key
    for subject in ["a.1", "a.1.2", "b.1.2"]:
        api.post(
            path_of("topics", topic, "messages"), {"body": subject, "subject": subject}
        )
    assert api.bodies(path_of("queues", queue)) == ["a.1", "b.1.2"]
    assert "give the `name`" in api.refusal("DELETE", "/bindings", **ends)[1]
    first, second = api.all("/bindings", destination=queue, limit=1)
    api.delete("/bindings", **ends, name=first["name"])
    assert api.all("/bindings", source=topic) == [second]


def test_pages_skip_and_repeat_nothing_while_entities_go(api):
    prefix = unique("page")
    names = [f"{prefix}-{n:02}" for n in range(25)]
    for name in reversed(names):
        api.put(path_of("queues", name))
    page = api.get("/queues", search=prefix.upper(), limit=10)
    api.delete(path_of("queues", names[0]))
    rest = api.all("/queues", search=prefix, limit=10, after=page["next"])
    assert [it["name"] for it in page["items"] + rest] == names
    api.post(path_of("queues", names[7], "messages"), {"body": "x"})
    for sort in ["messages", "oldest"]:
        assert (
            api.get("/queues", search=prefix, sort=sort)["items"][0]["name"] == names[7]
        )


@pytest.mark.parametrize(
    "method, path, status",
    [
        ("GET", "/queues?limit=0", 400),
        ("GET", "/queues?after=nonsense", 400),
        ("GET", "/queues?serch=x", 400),
        ("GET", "/queues?vhost=none", 404),
        ("GET", "/overview?vhots=a", 400),
        ("GET", "/exchanges", 404),
        ("GET", "/queues/a/b/c/d/e", 404),
        ("GET", "/queues/%FF", 404),
        ("GET", "/subscriptions/plain", 400),
        ("PUT", "/queues/%24temp%2Fx", 400),
        ("POST", "/overview", 405),
    ],
)
def test_a_bad_request_gets_a_cause_in_json(api, method, path, status):
    assert api.refusal(method, path)[0] == status


def test_a_change_survives_a_crash_right_after_its_answer(start_node):
    node = start_node()
    Api(node).put("/queues/kept", {"max_length": 7})
    Api(node).post("/queues/kept/messages", {"body": "one"})
    node.crash_and_restart()
    assert Api(node).get("/queues/kept")["settings"]["max_length"] == 7
    assert Api(node).bodies("/queues/kept") == ["one"]
