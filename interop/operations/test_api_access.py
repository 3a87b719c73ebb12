"""Logins, permissions and origins, for every operation of the OpenAPI document."""

import pytest
from proton.utils import BlockingConnection

from harness import Node
from operations_support import Api, path_of

USERS = {
    "admin": 'manage = ["*"]\nsend = ["*"]\nreceive = ["*"]',
    "keeper": 'manage = ["orders"]',
    "reader": 'receive = ["orders"]',
    "writer": 'send = ["orders"]',
    "watcher": "monitor = true",
    "stranger": 'manage = ["other"]\nsend = ["other"]\nreceive = ["other"]',
}
CONFIG = (
    "".join(
        f'[[user]]\nname = "{name}"\npassword = "pw-{name}"\n{rights}\n'
        for name, rights in USERS.items()
    )
    + '[[queue]]\nname = "orders"\n[[queue]]\nname = "other"\n[[topic]]\nname = "events"\n'
)
SEERS = "admin keeper reader writer watcher"


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    folder = tmp_path_factory.mktemp("closed")
    (folder / "node.toml").write_text(CONFIG)
    node = Node(folder, "--config", folder / "node.toml").start()
    yield node
    node.kill()


def login(node, user):
    return Api(node, user, f"pw-{user}")


def operations(api):
    for path, methods in api.fetch("GET", "/openapi.json").body["paths"].items():
        filled = path.format(collection="queues", name="orders", sequence=1, id=1)
        yield from ((method.upper(), filled) for method in methods)


@pytest.mark.parametrize(
    "method, path, body, allowed",
    [
        ("GET", "/queues/orders", None, SEERS),
        ("GET", "/queues/orders/links", None, SEERS),
        ("PUT", "/queues/orders", None, "admin keeper"),
        ("PATCH", "/queues/orders", {}, "admin keeper"),
        ("PATCH", "/queues/orders", {"forward_to": "nowhere"}, "admin"),
        ("DELETE", "/queues/missing", None, "admin"),
        ("GET", "/queues/orders/messages", None, "admin reader"),
        ("GET", "/queues/orders/messages?state=dead", None, "admin reader"),
        ("GET", "/queues/orders/messages/1", None, "admin reader"),
        ("GET", "/queues/orders/messages/1/encoded", None, "admin reader"),
        ("DELETE", "/queues/orders/messages/1", None, "admin keeper reader"),
        ("POST", "/queues/orders/messages", {}, "admin writer"),
        ("POST", "/queues/orders/messages", {"user_id": "admin"}, "admin"),
        ("POST", "/queues/orders/purge", {}, "admin keeper reader"),
        ("POST", "/queues/orders/purge", {"selector": "a = 1"}, "admin reader"),
        ("POST", "/queues/orders/redrive", {}, "admin keeper"),
        ("POST", "/groups/orders%2Fgroups%2Fg/rewind", {"to": 0}, "admin"),
        ("POST", "/bindings", {"source": "events", "destination": "other"}, "admin"),
        ("DELETE", "/bindings?source=events&destination=other", None, "admin"),
        ("PUT", "/connections/999/trace", {"enabled": True}, "admin"),
    ],
)
def test_an_operation_needs_its_right(node, method, path, body, allowed):
    statuses = {
        user: login(node, user).request(method, path, body).status for user in USERS
    }
    assert [
        user for user, status in statuses.items() if status != 403
    ] == allowed.split()


def test_lists_hold_only_what_the_user_may_see(node):
    def names(user):
        return [it["name"] for it in login(node, user).all("/entities")]

    assert names("reader") == ["orders"]
    assert names("watcher") == ["events", "orders", "other"]
    assert login(node, "stranger").get("/overview")["queues"] == 1
    assert login(node, "admin").refusal("GET", "/queues", vhost="other")[0] == 403


def test_a_connection_is_its_own_users_and_the_administrators(node):
    client = BlockingConnection(
        node.url, user="reader", password="pw-reader", allowed_mechs="PLAIN"
    )
    seen = {user: login(node, user).all("/connections") for user in USERS}
    assert [user for user, items in seen.items() if items] == [
        "admin",
        "reader",
        "watcher",
    ]
    path = path_of("connections", str(seen["reader"][0]["id"]))
    assert login(node, "stranger").refusal("DELETE", path)[0] == 404
    assert login(node, "watcher").refusal("DELETE", path)[0] == 403
    client.close()


def test_every_operation_needs_a_login(node):
    anonymous = Api(node)
    for method, path in [*operations(anonymous), ("GET", "/metrics")]:
        reply = anonymous.fetch(method, path)
        assert reply.status == 401, (method, path)
        assert reply.headers["WWW-Authenticate"].startswith("Basic")


def test_guesses_at_a_password_are_cut_off(start_configured):
    node = start_configured(f"[limits]\nfailed_logins = 3\n{CONFIG}")
    for _ in range(3):
        assert "wrong" in Api(node, "admin", "guess").refusal("GET", "/overview")[1]
    assert "failed_logins" in login(node, "admin").refusal("GET", "/overview")[1]


def test_an_open_node_refuses_other_sites(api):
    for method, path in operations(api):
        for headers in [
            {"Origin": "http://shop.example"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Host": "shop.example"},
            {"Host": "shop.example", "Origin": "http://shop.example"},
        ]:
            assert api.fetch(method, path, headers=headers).status == 403, (
                method,
                path,
                headers,
            )
    assert (
        api.fetch("PUT", "/api/v1/queues/own", headers={"Origin": api.base}).status
        == 201
    )


def test_a_closed_node_serves_its_console_under_any_name(node):
    site = {"Host": "mq.example", "Origin": "http://mq.example"}
    assert (
        login(node, "admin").fetch("PATCH", "/api/v1/queues/orders", {}, site).status
        == 200
    )


def test_the_document_is_whole(api):
    document = api.fetch("GET", "/openapi.json").body

    def references(value):
        if isinstance(value, dict):
            yield from [value["$ref"]] if "$ref" in value else []
            value = list(value.values())
        for item in value if isinstance(value, list) else []:
            yield from references(item)

    names = {reference.rsplit("/", 1)[1] for reference in references(document)}
    assert "StoredMessage" in document["components"]["schemas"]
    assert names <= set(document["components"]["schemas"])
    ids = [
        it["operationId"] for path in document["paths"].values() for it in path.values()
    ]
    assert len(ids) == len(set(ids))
    for method, path in operations(api):
        reply = api.fetch(method, path)
        assert reply.status < 400 or "route" not in reply.body["error"], (method, path)
