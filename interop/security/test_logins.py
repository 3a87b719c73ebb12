"""SASL, with Qpid Proton and in raw frames."""

import base64
import hashlib
import json

import pytest
from proton import ConnectionException, Message
from proton.utils import BlockingConnection

from harness import unique
from security_support import (
    AUTH,
    EVERYTHING,
    OAUTH,
    OK,
    Denied,
    Peer,
    amqp10,
    password,
    plain,
    scram,
    user,
)

SCRAMS = ["SCRAM-SHA-1", "SCRAM-SHA-256", "SCRAM-SHA-512"]
CONFIG = "[limits]\nfailed_logins = 1000\n" + "".join(
    [user("app", **EVERYTHING), user("other"), user("keyed", password=None)]
)


def connect(node, mechanism, name, secret):
    login = {"user": name, "password": secret, "allow_insecure_mechs": True}
    return BlockingConnection(node.url, timeout=10, allowed_mechs=mechanism, **login)


@pytest.mark.parametrize("mechanism", ["PLAIN", *SCRAMS])
def test_proton_logs_in_only_with_the_right_password(node, mechanism):
    connection, queue = connect(node, mechanism, "app", password("app")), unique("q")
    connection.create_sender(queue).send(Message(body="paid", user_id=b"app"))
    assert connection.create_receiver(queue).receive().body == "paid"
    connection.close()
    for name, secret in [("app", password("other")), ("absent", password("app"))]:
        with pytest.raises(ConnectionException, match="unauthorized-access"):
            connect(node, mechanism, name, secret)


@pytest.mark.parametrize(
    ("name", "secret", "authzid", "code"),
    [
        ("app", password("app"), "app", OK),
        ("other", password("other"), "app", AUTH),
        ("app", "", "", AUTH),
        ("app", password("app")[:-1], "", AUTH),
        ("App", password("app"), "", AUTH),
        ("", "", "", AUTH),
        ("keyed", "", "", AUTH),
        ("keyed", password("keyed"), "", AUTH),
    ],
)
def test_plain(client, name, secret, authzid, code):
    assert plain(client.socket(), name, secret, authzid) == code


@pytest.mark.parametrize("mechanism", SCRAMS)
def test_an_unknown_user_looks_like_a_wrong_password(client, mechanism):
    def attempt(name):
        connection = client.socket()
        code, asked = scram(connection, mechanism, name, "wrong")
        assert code == AUTH
        outcome = connection.sasl["sasl-outcome"].additional_data
        return asked["s"], (len(asked["s"]), asked["i"], len(asked["r"]), outcome)

    known, unknown, again, another = map(attempt, ["app", "absent", "absent", "gone"])
    assert known[1] == unknown[1]
    assert unknown[0] == again[0] != another[0]


def test_a_refused_login_cannot_go_on_to_open(client):
    connection = client.socket()
    assert plain(connection, "app", "wrong") == AUTH
    connection.open(wait=False).wait_eof()
    assert connection.remote is None or connection.ended.error


def test_skipping_sasl_gives_no_rights(client):
    connection = client.socket().open(wait=False)
    connection.wait(lambda: connection.remote or connection.eof, "an answer")
    if connection.remote:
        with pytest.raises(Denied):
            Peer(connection).send("orders")


def test_external_is_not_offered_without_a_certificate(client):
    assert "EXTERNAL" not in client.socket().mechanisms()


def test_the_user_anonymous_lends_its_rights(start_closed):
    node, _ = start_closed(user("anonymous", password=None, send=["public"]))
    connection = BlockingConnection(node.url, timeout=10, allowed_mechs="ANONYMOUS")
    connection.create_sender("public").send(Message(body="hello"))
    with pytest.raises(Exception, match="unauthorized-access"):
        connection.create_receiver("public")
    connection.close()


def test_repeated_failures_are_throttled_but_open_connections_go_on(start_closed):
    node, client = start_closed(
        "[limits]\nfailed_logins = 3\n" + user("app", send=["q"])
    )
    peer = Peer.log_in(client, "app")
    for _ in range(3):
        assert plain(client.socket(), "app", "wrong") == AUTH
    assert plain(client.socket(), "app", password("app")) != OK
    node.wait_for_log("failed_logins")
    peer.send("q")


def test_user_hash_makes_a_salted_hash_for_every_mechanism(start_closed):
    first, second = (amqp10("user", "hash", stdin="pass word\n") for _ in range(2))
    assert first.returncode == 0 and first.stdout != second.stdout
    assert "pass word" not in first.stdout + first.stderr
    hashed = user("app", password=None, password_hash=first.stdout.strip())
    _, client = start_closed(hashed)
    for secret, code in [("pass word", OK), (first.stdout.strip(), AUTH)]:
        assert plain(client.socket(), "app", secret) == code
        for mechanism in SCRAMS:
            assert scram(client.socket(), mechanism, "app", secret)[0] == code


def test_scram_is_not_offered_where_a_password_may_be_a_token(
    start_closed, tmp_path, issuer
):
    (tmp_path / "key.pem").write_bytes(issuer.public_key)
    _, client = start_closed(OAUTH + user("app"))
    assert not set(SCRAMS) & set(client.socket().mechanisms())


def rabbitmq_user(name, digest):
    salt = b"\x90\x8d\xc6\x0a"
    hashed = salt + hashlib.new(digest, salt + password(name).encode()).digest()
    return {
        "name": name,
        "password_hash": base64.b64encode(hashed).decode(),
        "hashing_algorithm": f"rabbit_password_hashing_{digest}",
        "tags": [],
    }


def test_rabbitmqs_users_keep_their_passwords_and_permissions(start_closed, tmp_path):
    digests = ["sha256", "sha512", "md5"]
    rights = {"configure": "^own", "write": r"^(out|amq\.default)$", "read": "box"}
    definitions = {
        "vhosts": [{"name": "shop"}],
        "users": [rabbitmq_user(digest, digest) for digest in digests],
        "permissions": [{"user": it, "vhost": "shop", **rights} for it in digests],
        "queues": [{"vhost": "shop", "name": it} for it in ("inbox-1", "other")],
        "exchanges": [{"vhost": "shop", "name": "closed", "type": "fanout"}],
    }
    path = tmp_path / "definitions.json"
    path.write_text(json.dumps(definitions))
    node, client = start_closed("", "--rabbitmq-definitions", path)
    assert not set(SCRAMS) & set(client.socket().mechanisms())
    for name in digests:
        assert plain(client.socket(), name, "wrong") == AUTH
        peer = Peer.log_in(client, name, hostname="vhost:shop")
        peer.send("/queues/other")
    peer.receiver("/queues/inbox-1")
    peer.rabbitmq("PUT", "/queues/own-1", {})
    for attempt in (
        lambda: peer.receiver("/queues/other"),
        lambda: peer.sender("/exchanges/closed"),
        lambda: peer.receiver("closed/Subscriptions/box"),
        lambda: peer.rabbitmq("PUT", "/queues/not-own", {}),
        lambda: Peer.log_in(client, "md5", hostname="vhost:/"),
    ):
        with pytest.raises(Denied):
            attempt()
    assert definitions["users"][0]["password_hash"] not in node.log.read_text()
