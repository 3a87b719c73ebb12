"""Logs as text and as JSON, the frame trace, and what must stay out of both."""

import base64
import json
import re
from datetime import datetime

import pytest

from features import reader, selecting, tagged
from harness import HOST
from operations_support import Api, eventually, run
from raw_peer import (
    DATA,
    VALUE,
    Client,
    Composite,
    Described,
    Raw,
    Symbol,
    ULong,
    encode,
    frame,
    message,
    section,
)
from security_support import (
    AUTH,
    EVERYTHING,
    OAUTH,
    Denied,
    Issuer,
    Peer,
    password,
    plain,
    sas,
    sas_key,
    user,
)

JSON = ("--log-format", "json")
AZURE_BATCH = 0x80013700


def trace(api, connection, enabled=True):
    """Switches a connection's frame trace, and returns the connection's id."""
    peer = "{}:{}".format(*connection.socket.getsockname())

    def look():
        return [it["id"] for it in api.all("/connections") if it["peer"] == peer]

    (number,) = eventually(look, "the connection")
    api.put(f"/connections/{number}/trace", {"enabled": enabled})
    # The connection answers this after it has taken the order.
    api.get(f"/connections/{number}")
    return number


def entries(node):
    return [
        json.loads(it) for it in node.log.read_text().splitlines(True) if it[-1] == "\n"
    ]


def entry(node, words):
    def look():
        return [it for it in entries(node) if words in it["message"]]

    return eventually(look, f"{words!r} in the log")[0]


def frames(node):
    return [it["message"] for it in entries(node) if it["target"] == "amqp10::frames"]


@pytest.fixture
def node(start_node):
    return start_node(*JSON)


@pytest.fixture
def client(node):
    with Client(node) as client:
        yield client


class TestFormats:
    def test_json_has_typed_fields_and_names_the_connection(self, node, client):
        session = client.session()
        (listed,) = [it for it in Api(node).all("/connections") if it["container"]]
        name = 'a "link"\n'
        session.sender("$no", name=name)
        found = entry(node, "refused a link")
        assert datetime.fromisoformat(found["timestamp"]).tzname() == "UTC"
        assert (found["level"], found["message"]) == ("INFO", "refused a link")
        assert found["fields"]["link"] == name
        assert found["fields"]["cause"].startswith("amqp:")
        assert found["connection"] == {"peer": listed["peer"], "id": listed["id"]}
        assert "connection" not in entry(node, "listening on")

    def test_a_peers_text_cannot_leave_its_json_line(self, node, client):
        client.session().sender(
            "$no", name='"}\n\r\x1b[2J\x85\u2028\u202e{"FORGED": 1}'
        )
        assert "FORGED" in entry(node, "refused a link")["fields"]["link"]
        assert all(it.isprintable() for it in node.log.read_text().split("\n"))

    def test_a_warning_names_its_connection_when_only_warnings_are_logged(
        self, start_node
    ):
        node = start_node("--log", "warn")
        with Client(node) as client:
            connection = client.connect()
            connection.write(frame(b"\xff"))
            connection.wait_error()
            port = connection.socket.getsockname()[1]
        line = rf"WARN connection\{{peer={HOST}:{port} id=\d+\}}.* connection ended"
        eventually(lambda: re.search(line, node.log.read_text()), "the warning")

    @pytest.mark.parametrize("level", ["info", "off"])
    def test_the_last_error_is_json_too(self, broker, tmp_path, level):
        variables = {"AMQP10_LOG_FORMAT": "json", "AMQP10_LOG": level}
        missing = tmp_path / "no\nsuch\u2028.toml"
        done = run(broker, "serve", "--config", missing, env=variables, check=False)
        (last,) = map(json.loads, done.stderr.splitlines())
        assert (done.returncode, last["level"], last["fields"]) == (1, "ERROR", {})
        assert "such" in last["message"] and last["timestamp"]


class TestFrameTrace:
    def test_every_frame_of_one_connection_is_logged_while_it_is_on(self, node, client):
        api, connection, other = Api(node), client.connect(), client.session()
        number = trace(api, connection)
        session = connection.begin()
        other.sender("elsewhere").put(message(b""))
        payload = tagged(b"hello", region="eu")
        session.sender("orders", name="out").put(payload)
        link = reader(session, "orders", filter=selecting("region = 'eu'"))
        link.flow(1)
        link.settle(link.take_one())
        connection.write(frame())
        link.detach(error=Composite("error", condition="app:done", description="bye"))
        entry(node, "-> [0] detach")
        lines = frames(node)
        for wanted in [
            "<- [0] begin(next-outgoing-id=0 incoming-window=1000000 outgoing-window=1000000)",
            '<- [0] attach(name="out" handle=0 role=sender source=source'
            ' target=target(address="orders") initial-delivery-count=0)',
            "<- [0] transfer(handle=0 delivery-id=0 delivery-tag=0x30 message-format=0"
            f" settled=false) payload={len(payload)}",
            "-> [0] disposition(role=receiver first=0 last=0 settled=true state=accepted)",
            "<- [0] disposition(role=receiver first=0 settled=true state=accepted)",
            "<- [0] heartbeat",
            "<- [0] detach(handle=1 closed=true"
            ' error=error(condition="app:done" description="bye"))',
        ]:
            assert wanted in lines
        assert sum('filter={"any key": "region = \'eu\'"}' in it for it in lines) == 2
        # The client keeps a record too, in which the arrows point the other way.
        for ours, theirs in [("<-", "->"), ("->", "<-")]:
            logged, seen = (
                re.findall(
                    rf"^{arrow} \[0\] (?!heartbeat|open|sasl)(\w+)", "\n".join(it), re.M
                )
                for arrow, it in [(ours, lines), (theirs, connection.trace)]
            )
            assert logged == seen
        logged = [it for it in entries(node) if it["target"] == "amqp10::frames"]
        assert {(it["level"], it["connection"]["id"]) for it in logged} == {
            ("INFO", number)
        }

        trace(api, connection, False)
        connection.close()
        assert frames(node) == lines

    def test_our_heartbeats_and_reasons_are_logged(self, node, client):
        connection = client.connect(idle_time_out=100)
        trace(Api(node), connection)
        entry(node, "-> [0] heartbeat")
        link = connection.begin().sender("orders")
        link.outcome(link.send(b"\xff"))
        assert "at offset 0" in entry(node, "state=rejected")["message"]

    def test_a_long_frame_is_cut(self, node, client):
        session = client.session()
        trace(Api(node), session.connection)
        session.sender(
            "orders", name="é" * 150, offered_capabilities=("x" * 90,) * 1000
        )
        line = entry(node, "<- [0] attach")["message"]
        assert f'name="{"é" * 100}"… handle=0' in line
        assert line.endswith("…") and len(line[:-1].encode()) == 1024

    @pytest.mark.parametrize("ending", ["goes quiet", "closes"])
    def test_frames_beyond_the_rate_are_counted(self, node, client, ending):
        connection = client.connect()
        trace(Api(node), connection)
        connection.write(frame() * 5000)
        if ending == "closes":
            connection.close()
            connection.drop()

        def left_out():
            return sum(
                it["fields"]["count"]
                for it in entries(node)
                if "left out" in it["message"]
            )

        def shown():
            return sum("[0]" in it for it in frames(node))

        total = 5002 if ending == "closes" else 5000
        eventually(lambda: shown() + left_out() == total, "every frame to be counted")
        assert shown() >= 500 and left_out() > 0


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_no_body_or_secret_reaches_the_log(start_configured, tmp_path, log_format):
    issuer = Issuer(tmp_path)
    (tmp_path / "key.pem").write_bytes(issuer.public_key)
    config = OAUTH + user("app", **EVERYTHING) + "[limits]\nfailed_logins = 100"
    node = start_configured(config, "--log", "trace", "--log-format", log_format)
    api = Api(node, "app", password("app"))
    body = "BODY-4111-1111"
    good = [sas("app"), issuer.token("send:* receive:*")]
    bad = [sas("app", key="wrong"), sas("nobody"), issuer.token("send:q", exp=1)]
    misplaced = [
        *good,
        f"amqp://app:{password('app')}@{HOST}/q",
        f"Endpoint=sb://{HOST};SharedAccessKeyName=app;SharedAccessKey={sas_key('app')}",
    ]

    def traced(client):
        connection = client.socket().login("MSSBCBS").open()
        trace(api, connection)
        return Peer(connection)

    with Client(node) as client:
        for name, secret, is_good in [
            ("app", password("app"), True),
            ("", good[1], True),
            ("app", password("app") + "x", False),
            (password("app"), "app", False),
            *[("app", token, False) for token in bad],
        ]:
            assert (plain(client.socket(), name, secret) != AUTH) == is_good
        login = Composite(
            "sasl-init", mechanism="PLAIN", initial_response=password("app").encode()
        )
        for is_sasl in (True, False):
            connection = traced(client).connection
            connection.write(frame(encode(login), sasl=is_sasl))
            connection.wait_error()

        # Tokens, and requests to $cbs that are wrong in other ways.
        peer = traced(client)
        for token in bad + [good[0][:-20], good[1] + ".x"]:
            with pytest.raises(Denied):
                peer.put_token(token)
        for token in good:
            peer.put_token(token)
            peer.request("$cbs", [token], {"operation": "put-token"})
            peer.request("$cbs", token, {"operation": token})
            link = peer.services["$cbs"][0]
            for ending in (b"", b"\xff"):
                payload = section(VALUE, token)[:-1] + ending
                assert link.outcome(link.send(payload)) == "rejected"
            peer = traced(client)

        # Bodies: whole, malformed, refused, and quoted by a consumer.
        peer = Peer.log_in(client, "app")
        trace(api, peer.connection)
        session, link = peer.session, peer.sender("q")
        link.put(section(VALUE, body), section(DATA, body.encode() * 20_000))
        malformed = [
            body.encode(),
            encode(body),
            section(DATA, body),
            section(DATA, body.encode())[:-1],
            encode(Described(Symbol(body), body)),
        ]
        for payload in malformed:
            assert link.outcome(link.send(payload)) == "rejected"
            batch = section(DATA, payload)
            assert (
                link.outcome(link.send(batch, message_format=AZURE_BATCH)) == "rejected"
            )
            settled = peer.sender("q")
            settled.send(payload, settled=True)
            settled.wait(lambda settled=settled: settled.ended, "a detach")
        for target in (Composite("coordinator"), Composite("target")):
            other = session.sender(None, target=target)
            assert other.outcome(other.send(section(VALUE, body))) == "rejected"
        peer.request(
            "q/$management",
            {body: body},
            {"operation": "com.microsoft:schedule-message"},
        )
        peer.request("/management", {"arguments": body}, subject="PUT", to="/queues/r")
        error = Composite(
            "error", condition="app:bad", description=body, info={Symbol("it"): body}
        )
        notes = {Symbol("x-opt-it"): body.encode()}
        consumer = session.receiver("q", credit=2, rcv_settle_mode=1)
        outcomes = [
            Composite("rejected", error=error),
            Composite("modified", message_annotations=notes),
        ]
        for delivery, outcome in zip(consumer.take(2), outcomes, strict=True):
            session.dispose(delivery.id, state=outcome, settled=False)
            consumer.wait(lambda delivery=delivery: delivery.settled, "a settlement")

        # Secrets where names and properties belong.
        for text in misplaced:
            properties = {Symbol("password"): password("app")}
            session.receiver(f"${text}", name=text, properties=properties)

        # Frames in which a payload has run into the performative.
        for broken in [
            encode(Composite("transfer", handle=Raw(encode(body)))),
            encode(
                Composite("transfer", handle=0, state=Described(ULong(VALUE), body))
            ),
            section(VALUE, good[0]),
        ]:
            connection = traced(client).connection
            connection.write(frame(broken))
            connection.wait_error()

    api.post("/queues/q/messages", {"body": body})
    api.refusal("POST", "/queues/q/messages", {"body": body, "body_type": "base64"})
    for token in good + bad:
        Api(node, headers={"Authorization": f"Bearer {token}"}).request(
            "GET", "/queues/q"
        )
    node.process.terminate()
    assert node.process.wait() == 0

    log = node.log.read_text()
    if log_format == "json":
        assert len(entries(node)) == len(log.splitlines())
    for sign in [
        "$cbs",
        "payload=",
        "undecodable (",
        "rejected a message",
        "a login failed",
        "***",
    ]:
        assert sign in log
    assert "sasl" not in log
    signatures = [re.search(r"sig=([^&]+)|\.([\w-]+)$", it) for it in good + bad]
    claims = [it.split(".")[1] for it in good + bad if "." in it]
    secrets = [body, password("app"), sas_key("app"), *claims]
    secrets += [it[1] or it[2] for it in signatures]
    for secret in (it[:12].encode() for it in secrets):
        spellings = [
            secret.decode(),
            secret.hex(),
            str([*secret])[1:-1],
            base64.b64encode(secret).decode(),
        ]
        assert [it for it in log.splitlines() if any(s in it for s in spellings)] == []
