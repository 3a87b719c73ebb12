"""--rabbitmq-definitions: what is skipped is named, and a bad file changes nothing."""

import json

import pytest
from proton import ConnectionException, Message
from proton.utils import BlockingConnection, LinkDetached

QUEUE = {"vhost": "/", "name": "orders", "arguments": {"x-max-length": 5}}
EXCHANGE = {"vhost": "/", "name": "events", "type": "topic"}


def binding(source, destination, kind="queue"):
    ends = {"source": source, "destination": destination, "destination_type": kind}
    return {"vhost": "/", "routing_key": "#", **ends}


@pytest.fixture
def flags(tmp_path):
    def write(name, **sections):
        path = tmp_path / f"{name}.json"
        path.write_text(json.dumps(sections, indent=1))
        return ["--rabbitmq-definitions", str(path)]

    return write


def test_files_add_up_and_may_bind_what_the_config_declares(
    start_node, flags, tmp_path
):
    (tmp_path / "node.toml").write_text("[[queue]]\nname = 'audit'")
    routes = [binding("events", "orders"), binding("events", "audit")]
    node = start_node(
        *flags("routes", bindings=routes),
        *flags("ends", queues=[QUEUE], exchanges=[EXCHANGE]),
        *("--config", tmp_path / "node.toml"),
    )
    connection = BlockingConnection(node.url, timeout=10)
    connection.create_sender("/exchanges/events/a.b").send(Message(body="paid"))
    for queue in ("orders", "audit"):
        assert connection.create_receiver(f"/queues/{queue}").receive().body == "paid"
    connection.close()


def test_all_that_is_skipped_is_named_and_no_secret_is(start_node, flags):
    shovel = {"name": "move", "component": "shovel", "value": {"src-uri": "s3cret"}}
    policy = {"name": "ha", "pattern": "", "definition": {"ha-mode": "all"}}
    sections = {
        "users": [{"name": "u1", "password": "s3cret", "tags": ["policymaker"]}],
        "permissions": [{"user": f"r{it}", "vhost": "/"} for it in range(150)],
        "topic_permissions": [{"user": "u1", "exchange": "guarded"}],
        "parameters": [shovel],
        "global_parameters": [{"name": "cluster_name", "value": "c"}],
        "vhosts": [{"name": "/", "limits": {"max-queues": 3}}],
        "policies": [policy],
        "queues": [{"name": "amq.gen-1"}, {"name": "q", "arguments": {"x-odd": 1}}],
        "bindings": [binding("amq.rabbitmq.trace", "q")],
        "novelties": [],
    }
    log = start_node(*flags("all", **sections)).log.read_text()
    warnings = "\n".join(it for it in log.splitlines() if "WARN" in it)
    names = "r0 r149 policymaker guarded move cluster_name max-queues ha-mode amq.gen-1"
    for name in [*names.split(), "x-odd", "amq.rabbitmq.trace", "novelties"]:
        assert name in warnings
    assert "s3cret" not in log


@pytest.mark.parametrize(
    ("sections", "cause"),
    [
        ({"queues": [QUEUE | {"arguments": {"x-max-length": 6}}]}, "x-max-length"),
        ({"exchanges": [EXCHANGE | {"type": "fanout"}]}, "fanout"),
        ({"bindings": [binding("absent", "orders")]}, 'no exchange "absent"'),
        ({"bindings": [binding("events", "absent")]}, 'no queue "absent"'),
        ({"bindings": [binding("events", "orders", "exchange")]}, "no exchange"),
        ({"queues": [QUEUE | {"vhost": "typo"}]}, "not in `vhosts`"),
        ({"queues": [{"name": "q", "durable": 7}]}, "true or false"),
    ],
)
def test_a_bad_file_changes_nothing(start_node, flags, sections, cause):
    node = start_node(*flags("stored", queues=[QUEUE], exchanges=[EXCHANGE]))
    node.kill()
    node.flags = flags("good", vhosts=[{"name": "#new"}], queues=[{"name": "new"}])
    node.flags += flags("bad", **sections)
    with pytest.raises(RuntimeError, match=rf"bad\.json:\d+: .*{cause}"):
        node.start()

    node.flags = []
    node.start()
    connection = BlockingConnection(node.url, timeout=10)
    connection.create_receiver("/queues/orders")
    with pytest.raises(LinkDetached, match="not-found"):
        connection.create_receiver("/queues/new")
    connection.close()
    with pytest.raises(ConnectionException, match="#new"):
        other = BlockingConnection(node.url, timeout=10, virtual_host="vhost:#new")
        other.create_receiver("anything")
