"""Status, connections, logins, help and completions, and what the commands say of a wrong port."""

import json
import re
import shlex
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from clients import Network
from commands_support import Commands, fields, reject, table
from harness import HOST, free_port, unique
from operations_support import eventually, path_of, run
from tls_node import TlsNode

USERS = """
[[user]]
name = "ann"
password = "s3:@/t"
manage = ["*"]
[[user]]
name = "bob"
password = "bobs"
receive = ["*"]
"""


@pytest.fixture
def amqp10(broker):
    return Commands(broker)


@pytest.fixture
def scripted():
    """A port that gives each of `replies` in turn, and keeps its `requests`."""
    node = SimpleNamespace(host=HOST, url="", replies=[], requests=[])

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            node.requests.append(
                SimpleNamespace(headers=self.headers, path=self.path, body=body)
            )
            status, content, *headers = node.replies.pop(0)
            content = (
                content if isinstance(content, bytes) else json.dumps(content).encode()
            )
            self.send_response(status)
            for name, value in dict(
                [("Content-Length", len(content)), *headers]
            ).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = answer

    with HTTPServer((HOST, 0), Handler) as server:
        node.http_port = server.server_port
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield node
        server.shutdown()


def test_status_picks_the_oldest_the_deepest_and_the_deadest(start_node):
    node = start_node()
    amqp10, network = Commands(node), Network(node.url)
    assert amqp10("status").endswith(
        "No message is waiting\n\nNo consumer is stalled\n"
    )
    amqp10("stream", "create", "history")
    amqp10("queue", "create", "empty")
    for name, count in (
        ("history", 9),
        ("oldest", 1),
        ("middling", 2),
        ("deepest", 3),
        ("dead", 1),
    ):
        amqp10("send", name, stdin="m\n" * count)
    reject(network.connect().consume("dead", credit=1), 1)
    summary, entities, _ = amqp10("status", "--top", 1).split("\n\n")
    assert (
        fields(summary)["messages"]
        == "6 ready, 0 locked, 0 scheduled, 0 deferred, 1 dead"
    )
    names = [row["NAME"] for row in table(entities.split("\n", 1)[1])]
    assert names == ["oldest", "deepest", "dead"]
    names = [entity["name"] for entity in amqp10.json("status")["entities"]]
    assert names == ["oldest", "middling", "deepest", "dead"]
    network.close()


def test_a_connection_is_shown_traced_and_closed(amqp10, broker, network):
    name, client = unique("q"), network.connect()
    client.send(name, *"abcdefg")
    client.consume(name, credit=10).expect(7)
    rows = amqp10.table("connection", "list")
    [row] = [row for row in rows if row["CONTAINER"] == client.container.container_id]
    assert (row["PRODUCERS"], row["CONSUMERS"], row["HELD"]) == ("1", "1", "7")
    number = row["ID"]
    links = table(amqp10("connection", "show", number).split("Links\n")[1])
    [link] = [link for link in links if link["ROLE"] == "consumer"]
    assert (link["ADDRESS"], link["CREDIT"], link["SEQUENCES"]) == (
        name,
        "3",
        "1,2,3,4,5,…",
    )
    assert amqp10.json("status", "--stalled", "1h")["stalled"] == []
    for switch, traced in ([], "yes"), (["off"], "no"):
        amqp10("connection", "trace", number, *switch)
        assert fields(amqp10("connection", "show", number))["traced"] == traced
    amqp10("connection", "close", number, "--reason", "50% & more")
    failure = eventually(lambda: network.step() or client.failure, "the close")
    assert failure.description.endswith(": 50% & more")
    assert "there is no connection" in amqp10.error("connection", "close", number)


def test_a_login_over_tls_never_shows_its_password(tmp_path):
    node = TlsNode(tmp_path, USERS).start()
    place = f"localhost:{node.http_port}"

    def login(user, **variables):
        return Commands(node, AMQP10_API=f"https://{user}{place}", **variables)

    try:
        trust = {"AMQP10_CA": str(node.ca)}
        for ann in (
            login("ann@", AMQP10_PASSWORD="s3:@/t", **trust),
            login("ann:s3:%40/t@", **trust),
        ):
            assert fields(ann("status"))["user"] == "ann"
        assert "s3:" not in ann("queue", "list", "--help")
        bob = login(
            "bob:bobs@", AMQP10_PASSWORD="not his", AMQP10_TOKEN="nor this", **trust
        )
        assert "bob" in bob.error("queue", "create", "orders")
        for commands, complaint in [
            (login("", **trust), "AMQP10_PASSWORD"),
            (login("ann:secret@", **trust), "the name or password is wrong"),
            (login("", AMQP10_TOKEN="secret", **trust), "token"),
            (login("ann:secret@"), "--ca"),
            (
                login("ann:secret@", AMQP10_CA=str(tmp_path / "node.key")),
                "holds none in PEM form",
            ),
            (Commands(node, AMQP10_API=f"http://ann:secret@{place}"), "https://"),
        ]:
            said = commands.error("status")
            assert complaint in said and "secret" not in said
    finally:
        node.kill()


def test_a_wrong_url_is_called_what_it_is(amqp10, broker):
    for url, complaint in [
        (f"http://ann:secret@{HOST}:{free_port()}", "no node answers at"),
        (f"{HOST}:{broker.port}", "is an AMQP port"),
        (f"amqp://ann:secret@{HOST}:{broker.port}", "names an AMQP port"),
        (f"https://{HOST}:{broker.http_port}", "may not be one for TLS"),
        (
            f"http://{HOST}:{broker.http_port}/elsewhere",
            "not that of the API",
        ),
        (f"http://{HOST}:secret", "the port is not a number"),
        ("http://ann:secret@", "no valid host"),
    ]:
        for words in ["status"], ["queue", "create", "x"]:
            said = amqp10.error(*words, "--api", url)
            assert complaint in said and "secret" not in said


def test_loopback_is_never_reached_through_a_proxy(broker):
    proxy = f"http://{HOST}:{free_port()}"
    amqp10 = Commands(
        broker, ALL_PROXY=proxy, http_proxy=proxy, NO_PROXY="", no_proxy=""
    )
    assert "overview" in amqp10.json("status")


def test_a_sweep_resumes_with_what_is_left_of_its_limit(api, scripted):
    entity = 200, api.put(path_of("queues", unique("q")), {})
    first = 200, {"count": 4, "resume": "here"}
    amqp10 = Commands(scripted, AMQP10_TOKEN="abc", AMQP10_VHOST="a/b")
    scripted.replies = [entity, first, (200, {"count": 6, "resume": "more"})]
    assert amqp10.json("queue", "purge", "q", "--limit", 10, "--yes")["count"] == 10
    sweeps = [json.loads(request.body) for request in scripted.requests[1:]]
    assert [(it["limit"], it["resume"]) for it in sweeps] == [(10, None), (6, "here")]
    for request in scripted.requests:
        assert request.headers["Authorization"] == "Bearer abc"
        assert request.path.endswith("?vhost=a%2Fb")
    scripted.replies = [entity, first, (409, {"error": "it is full"})]
    said = amqp10.error("queue", "redrive", "q")
    assert "it is full (before that, it sent 4 dead letters back" in said


def test_json_keeps_the_fields_of_a_newer_node(api, scripted):
    entity = {"zeal": 1 << 70, **api.put(path_of("queues", unique("q")), {})}
    scripted.replies = [
        (200, {"items": [], "next": "on"}),
        (200, {"items": [entity], "next": None}),
    ]
    [listed] = Commands(scripted).json("queue", "list")
    assert list(listed.items()) == list(entity.items())


def test_an_answer_that_is_cut_short_or_moved_is_a_failure(scripted):
    scripted.replies = [(200, b"start", ("Content-Length", 99))]
    assert (
        run(scripted, "queue", "get", "q", 1, "--encoded", check=False).returncode == 1
    )
    scripted.replies = [(302, b"", ("Location", "/moved"))]
    assert "it says 302" in Commands(scripted).error("queue", "list")


def test_each_example_in_the_help_is_a_valid_command():
    nowhere = SimpleNamespace(host=HOST, http_port=free_port(), url="")
    amqp10, examples = Commands(nowhere), set()
    for (
        family
    ) in "status queue topic subscription stream group binding connection".split():
        text = amqp10(family, "--help")
        verbs = re.findall(r"^  (?!help|amqp10)([a-z]+)  ", text, re.MULTILINE)
        text += "".join(amqp10(family, verb, "--help") for verb in verbs)
        assert "EXAMPLE" not in text and not re.search("KIND[^>]", text)
        examples.update(
            re.findall(r"^  amqp10 (.*?)(?: [|>] [a-z].*)?$", text, re.MULTILINE)
        )
    assert len(examples) > 50
    for example in examples:
        assert re.search(
            "no node answers|cannot read", amqp10.error(*shlex.split(example))
        )


def test_bash_completes_commands_and_flags(amqp10):
    def complete(*words):
        script = """
            source <("$AMQP10_BIN" completions bash)
            COMP_WORDS=(amqp10 "$@") COMP_CWORD=$#
            _amqp10 amqp10 "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
            echo "${COMPREPLY[@]}"
        """
        command = ["bash", "-c", script, "bash", *words]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        assert done.stderr == ""
        return done.stdout.split()

    assert complete("su") == ["subscription"]
    assert complete("group", "re") == ["remove", "redrive", "rewind"]
    assert complete("topic", "re") == []
    assert complete("queue", "peek", "--de") == ["--dead"]
    assert complete("queue", "peek", "--state", "l") == ["locked"]
    for shell in "zsh", "fish":
        assert "redrive" in amqp10("completions", shell)
