"""Azure's signatures and OAuth 2 JWTs: what they allow, and for how long."""

import hmac
import json

import pytest

from features import take_all
from harness import unique
from raw_peer import message
from security_support import (
    AUTH,
    EVERYTHING,
    OAUTH,
    Denied,
    Issuer,
    Peer,
    base64url,
    description,
    password,
    plain,
    sas,
    user,
    wait_until_denied,
)

DEFINITIONS = json.dumps({"vhosts": [{"name": "shop"}]})
CONFIG = "[limits]\nfailed_logins = 1000\n" + "".join(
    [
        OAUTH,
        user("admin", **EVERYTHING),
        user("sender", send=["*"]),
        user("keyless", sas_key=None, **EVERYTHING),
    ]
)
# Expiry has whole seconds, so such a token lasts between two and three.
SHORT = 3


def test_a_signature_reaches_only_its_path_and_that_paths_children(client):
    queue = unique("q")
    peer = Peer.with_token(client, sas("admin", queue), queue)
    peer.send(queue)
    peer.receiver(f"{queue}/$DeadLetterQueue")
    peer.azure(queue, "peek-message", {"from-sequence-number": 0})
    for other in (f"{queue}2", queue[:-1], "other"):
        with pytest.raises(Denied):
            peer.send(other)
        assert client.broker.http("GET", other, sas("admin", queue))[0] == 401
    assert client.broker.http("GET", queue, sas("admin", queue))[0] == 200


def test_tokens_add_up_without_lending_each_other_rights(client):
    first, second = unique("q"), unique("q")
    peer = Peer.with_token(client, sas("admin", first), first)
    peer.put_token(sas("sender", second), second)
    peer.send(second)
    peer.receiver(first)
    with pytest.raises(Denied):
        peer.receiver(second)


@pytest.mark.parametrize(
    "token",
    [
        lambda: sas("admin", key="wrong"),
        lambda: sas("admin", key=password("admin")),
        lambda: sas("admin", lifetime=-600),
        lambda: sas("absent"),
        lambda: sas("keyless"),
        lambda: sas("admin", "mine").replace("mine", "q"),
        lambda: sas("admin").replace("&se=", "&se=1"),
        lambda: sas("sender").replace("skn=sender", "skn=admin"),
        lambda: "SharedAccessSignature sr=&sig=&se=&skn=admin",
    ],
)
def test_a_bad_signature_gives_nothing(client, token):
    peer = Peer(client.socket().login("MSSBCBS").open())
    with pytest.raises(Denied):
        peer.put_token(token(), "q")
    with pytest.raises(Denied):
        peer.send("q")


@pytest.mark.parametrize(
    "scope",
    [
        "openid send:out.* receive:in.* manage:own.*",
        ["send:out.*", "receive:in.*", "manage:own.*"],
        "amqp10.write:%2F/out.* amqp10.read:*/in.* amqp10.configure:%2F/own.*",
    ],
)
def test_a_jwts_scope_gives_its_rights(client, issuer, scope):
    token = issuer.token(scope)
    for peer in (Peer.log_in(client, "", token), Peer.with_token(client, token)):
        peer.send("out.q", user_id=b"app")
        peer.receiver("in.q")
        for attempt, address in [(peer.send, "in.q"), (peer.receiver, "out.q")]:
            with pytest.raises(Denied):
                attempt(address)
    for name, status in [(unique("own.q"), 201), (unique("out.q"), 401)]:
        reply = client.broker.http("PUT", name, f"Bearer {token}", description("Queue"))
        assert reply[0] == status


def test_a_jwt_enters_only_the_virtual_hosts_of_its_scope(client, issuer):
    token = issuer.token("send:shop/q")
    Peer.log_in(client, "", token, hostname="vhost:shop").send("q")
    with pytest.raises(Denied):
        Peer.log_in(client, "", token).send("q")


def test_a_jwt_does_not_take_the_rights_of_a_user_with_its_name(client, issuer):
    peer = Peer.log_in(client, "admin", issuer.token("send:a", sub="admin"))
    with pytest.raises(Denied):
        peer.send("b")


@pytest.mark.parametrize(
    "claims",
    [
        {"iss": "https://other.example"},
        {"iss": None},
        {"aud": "other"},
        {"aud": None},
        {"exp": 1},
        {"exp": None},
        {"nbf": 4 * 10**9},
    ],
    ids=str,
)
def test_a_jwt_with_a_wrong_claim_is_refused(client, issuer, claims):
    token = issuer.token("send:*", **claims)
    assert plain(client.socket(), "app", token) == AUTH
    with pytest.raises(Denied):
        Peer.with_token(client, token)


def test_a_jwt_must_be_signed_by_the_issuers_key(client, issuer, tmp_path):
    header, claims, signature = issuer.token("send:a").split(".")
    wider = issuer.token("send:*").split(".")[1]
    symmetric = f"{base64url({'alg': 'HS256'})}.{claims}"
    mac = hmac.digest(issuer.public_key, symmetric.encode(), "sha256")
    for token in (
        Issuer(tmp_path).token("send:*"),
        f"{header}.{wider}.{signature}",
        f"{base64url({'alg': 'none'})}.{claims}.",
        f"{symmetric}.{base64url(mac)}",
    ):
        assert plain(client.socket(), "app", token) == AUTH


def test_a_key_set_is_searched_by_key_id(start_closed, tmp_path, issuer):
    (tmp_path / "keys.json").write_text(json.dumps({"keys": [issuer.jwk("one")]}))
    _, client = start_closed(
        OAUTH.replace('key_file = "key.pem', 'jwks_file = "keys.json')
    )
    Peer.log_in(client, "", issuer.token("send:q", header={"kid": "one"})).send("q")
    unknown = issuer.token("send:q", header={"kid": "two"})
    assert plain(client.socket(), "app", unknown) == AUTH


def test_a_lapsed_token_ends_its_links_unless_it_was_refreshed(client, issuer):
    """All in one check, so that the tokens are waited for only once."""
    kept, lost = unique("q"), unique("q")
    admin = Peer.log_in(client, "admin")
    admin.send(lost)
    scope, lasting = "send:* receive:*", issuer.token("send:* receive:*")

    azure = Peer.with_token(client, sas("admin", kept, SHORT), kept)
    renewed = [azure.sender(kept)]
    azure.put_token(sas("admin", kept), kept)
    rabbitmq = Peer.log_in(client, "", issuer.token(scope, SHORT))
    renewed.append(rabbitmq.sender(f"/queues/{kept}"))
    rabbitmq.rabbitmq("PUT", "/auth/tokens", lasting.encode())

    azure.put_token(sas("admin", lost, SHORT), lost)
    lapsing = [azure.sender(lost), azure.receiver(lost)]
    holder = Peer.log_in(client, "", issuer.token(scope, SHORT)).receiver(lost)
    assert len(holder.drain(1)) == 1

    for link in [*lapsing, holder]:
        wait_until_denied(link)
    with pytest.raises(Denied):
        azure.send(lost)
    for link in renewed:
        link.put(message(b"still allowed"))
    assert take_all(admin.receiver(lost)) == [b"hello"]


def test_a_refresh_with_less_scope_ends_the_links_that_it_drops(client, issuer):
    peer = Peer.log_in(client, "", issuer.token("send:a send:b"))
    kept, dropped = peer.sender("a"), peer.sender("b")
    with pytest.raises(Denied):
        peer.rabbitmq("PUT", "/auth/tokens", issuer.token("send:*", exp=1).encode())
    dropped.put(message(b"a bad refresh changes nothing"))
    peer.rabbitmq("PUT", "/auth/tokens", issuer.token("send:a").encode())
    wait_until_denied(dropped)
    kept.put(message(b"still allowed"))


def test_a_signature_does_not_reach_an_entity_that_differs_only_in_case(client):
    queue, admin = unique("q"), Peer.log_in(client, "admin")
    admin.send(queue)
    admin.send(queue.upper())
    peer = Peer.with_token(client, sas("admin", queue), queue)
    assert take_all(peer.receiver(queue)) == [b"hello"]
    with pytest.raises(Denied):
        peer.receiver(queue.upper())
    assert client.broker.http("GET", queue.upper(), sas("admin", queue))[0] == 401


@pytest.mark.parametrize("route", ["$cbs", "http"])
def test_bad_signatures_count_as_failed_logins(start_closed, route):
    node, client = start_closed(
        "[limits]\nfailed_logins = 3\n" + user("admin", **EVERYTHING)
    )
    peer = Peer.with_token(client, sas("admin", "q"), "q")
    for _ in range(3):
        if route == "http":
            assert node.http("GET", "q", sas("nobody", "q"))[0] == 401
        else:
            with pytest.raises(Denied):
                peer.put_token(sas("nobody", "q"), "q")
    with pytest.raises(Denied, match="failed_logins"):
        peer.put_token(sas("admin", "q"), "q")
    assert node.http("GET", "q", sas("admin", "q"))[0] == 401
    peer.send("q")
