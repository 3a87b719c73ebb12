"""Credentials, and a client that raises Denied whichever way the node says no."""

import base64
import hashlib
import hmac
import http.client
import json
import os
import signal
import subprocess
import time
from urllib.parse import quote, quote_plus

from harness import Node
from raw_peer import (
    APPLICATION_PROPERTIES,
    PROPERTIES,
    SETTLED,
    TIMEOUT_S,
    VALUE,
    Composite,
    encode,
    message,
    section,
)

UNAUTHORIZED = "amqp:unauthorized-access"
OK, AUTH = 0, 1  # sasl-code
ISSUER, AUDIENCE = "https://id.example", "amqp10"
OAUTH = f'[oauth]\nissuer = "{ISSUER}"\naudience = "{AUDIENCE}"\nkey_file = "key.pem"\n'
EVERYTHING = {"send": ["*"], "receive": ["*"], "manage": ["*"]}


class Denied(Exception):
    pass


def password(name):
    return f"password-of-{name}"


def sas_key(name):
    return f"sas-key-of-{name}"


def user(name, **keys):
    """A [[user]] table. A key that is None is left out."""
    keys = {"name": name, "password": password(name), "sas_key": sas_key(name)} | keys
    lines = (
        f"{key} = {json.dumps(it)}\n" for key, it in keys.items() if it is not None
    )
    return "[[user]]\n" + "".join(lines)


def sas(name, path="", lifetime=600, key=None):
    resource, expiry = quote_plus(f"sb://localhost/{path}"), int(time.time() + lifetime)
    secret, signed = (key or sas_key(name)).encode(), f"{resource}\n{expiry}".encode()
    signature = quote_plus(base64.b64encode(hmac.digest(secret, signed, "sha256")))
    return f"SharedAccessSignature sr={resource}&sig={signature}&se={expiry}&skn={name}"


def base64url(data):
    data = data if isinstance(data, bytes) else json.dumps(data).encode()
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def openssl(*arguments, data=b""):
    command = ["openssl", *map(str, arguments)]
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout


class Issuer:
    """Signs JWTs with a new RSA key."""

    def __init__(self, folder):
        self.key = folder / "private.pem"
        openssl("genrsa", "-out", self.key, 2048)
        self.public_key = openssl("pkey", "-in", self.key, "-pubout")

    def jwk(self, kid):
        modulus = openssl("rsa", "-in", self.key, "-noout", "-modulus").decode()
        n = base64url(bytes.fromhex(modulus.partition("=")[2]))
        return {"kty": "RSA", "alg": "RS256", "kid": kid, "n": n, "e": "AQAB"}

    def token(self, scope, lifetime=600, header=None, **claims):
        """A claim that is None is left out."""
        usual = {"iss": ISSUER, "aud": AUDIENCE, "sub": "app", "scope": scope}
        claims = usual | {"exp": int(time.time() + lifetime)} | claims
        header = {"alg": "RS256", "typ": "JWT"} | (header or {})
        present = {name: it for name, it in claims.items() if it is not None}
        text = f"{base64url(header)}.{base64url(present)}"
        signature = openssl("dgst", "-sha256", "-sign", self.key, data=text.encode())
        return f"{text}.{base64url(signature)}"


def amqp10(*arguments, stdin=""):
    command = [os.environ["AMQP10_BIN"], *map(str, arguments)]
    return subprocess.run(
        command, input=stdin, capture_output=True, text=True, timeout=20
    )


class ClosedNode(Node):
    """A node with a config file, which a check may rewrite."""

    def __init__(self, folder, config, *flags):
        self.config = folder / "amqp10.toml"
        super().__init__(folder, "--config", self.config, *flags)
        self.config.write_text(config)

    def wait_for_log(self, words, start=0):
        deadline = time.monotonic() + TIMEOUT_S
        while words not in (news := self.log.read_text()[start:]):
            assert time.monotonic() < deadline, f"{words!r} is not in the log:\n{news}"
            time.sleep(0.01)
        return news

    def reload(self, config, words="reloaded"):
        """Returns what the node logs, once that has these words."""
        self.config.write_text(config)
        start = len(self.log.read_text())
        self.process.send_signal(signal.SIGHUP)
        return self.wait_for_log(words, start)

    def http(self, method, path, token, body=None, headers=None):
        """The status and body of a request to Azure's admin API."""
        headers = ({"Authorization": token} if token else {}) | (headers or {})
        target = f"/{quote(path, safe='/$')}?api-version=2021-05"
        server = http.client.HTTPConnection(self.host, self.http_port, TIMEOUT_S)
        try:
            server.request(method, target, body, headers)
            reply = server.getresponse()
            return reply.status, reply.read().decode()
        finally:
            server.close()


def description(kind, fields=""):
    """An ATOM entry for a Queue, Topic, Subscription or Rule."""
    namespace = "http://schemas.microsoft.com/netservices/2010/10/servicebus/connect"
    return (
        '<entry xmlns="http://www.w3.org/2005/Atom"><content type="application/xml">'
        f'<{kind}Description xmlns="{namespace}">{fields}</{kind}Description>'
        "</content></entry>"
    )


def plain(connection, name, secret, authzid=""):
    """The sasl-code of a PLAIN login."""
    assert "PLAIN" in connection.mechanisms()
    response = f"{authzid}\0{name}\0{secret}".encode()
    connection.send(
        Composite("sasl-init", mechanism="PLAIN", initial_response=response)
    )
    return connection.sasl_code()


def scram(connection, mechanism, name, secret):
    """The sasl-code of an RFC 5802 login, and the attributes of the node's challenge."""
    digest = mechanism.removeprefix("SCRAM-").replace("-", "").lower()
    assert mechanism in connection.mechanisms()
    first = f"n={name},r={os.urandom(12).hex()}"
    response = f"n,,{first}".encode()
    connection.send(
        Composite("sasl-init", mechanism=mechanism, initial_response=response)
    )
    frame = connection.wait(
        lambda: connection.sasl.get("sasl-challenge"), "a challenge"
    )
    challenge = frame.challenge.decode()
    asked = dict(part.split("=", 1) for part in challenge.split(","))
    salt, rounds = base64.b64decode(asked["s"]), int(asked["i"])
    salted = hashlib.pbkdf2_hmac(digest, secret.encode(), salt, rounds)
    key, final = hmac.digest(salted, b"Client Key", digest), f"c=biws,r={asked['r']}"
    transcript = f"{first},{challenge},{final}".encode()
    signature = hmac.digest(hashlib.new(digest, key).digest(), transcript, digest)
    proof = base64.b64encode(bytes(a ^ b for a, b in zip(key, signature, strict=True)))
    connection.send(Composite("sasl-response", response=f"{final},p=".encode() + proof))
    return connection.sasl_code(), asked


def fail(error):
    assert error and error.condition == UNAUTHORIZED, error
    raise Denied(error.description)


def ending(link):
    """The detach, end or close that has ended a link, if any has."""
    return link.ended or link.session.ended or link.connection.ended


def wait_until_denied(link):
    ended = link.connection.wait(lambda: ending(link), "the end of the link")
    assert ended.error and ended.error.condition == UNAUTHORIZED, ended


def attached(link):
    if not (link.remote.source if link.local.role else link.remote.target):
        fail(link.wait(lambda: link.ended, "a detach").error)
    return link


def deliver(link, payload, **fields):
    """Sends one message, which must be accepted or denied."""
    delivery = link.send(payload, **fields)
    link.connection.wait(lambda: delivery.state or ending(link), "an outcome")
    state = delivery.state or ending(link)
    state = state.outcome if state.kind == "transactional-state" else state
    if state.kind != "accepted":
        fail(state.error)


class Peer:
    """One session, on a connection that has logged in."""

    def __init__(self, connection):
        self.connection, self.session = connection, connection.begin(wait=False)
        self.services = {}
        connection.wait(lambda: self.session.remote or connection.ended, "begin")
        if connection.ended:
            fail(connection.ended.error)

    @classmethod
    def log_in(cls, client, name, secret=None, **open_fields):
        connection = client.socket()
        if plain(connection, name, secret or password(name)) != OK:
            raise Denied("the login")
        return cls(connection.open(**open_fields))

    @classmethod
    def with_token(cls, client, token, path=""):
        """Connects as Azure's SDKs do."""
        peer = cls(client.socket().login("MSSBCBS").open())
        peer.put_token(token, path)
        return peer

    def sender(self, address, properties=None, **target):
        target = Composite("target", address=address, **target)
        return attached(self.session.sender(None, target=target, properties=properties))

    def receiver(self, address, link=None, **source):
        source = Composite("source", address=address, **source)
        return attached(self.session.receiver(None, source=source, **link or {}))

    def send(self, address, **properties):
        deliver(self.sender(address), message(b"hello", **properties))

    def request(self, address, body, application_properties=None, **properties):
        if address not in self.services:
            replies = self.receiver(address, {"snd_settle_mode": SETTLED})
            replies.flow(1000)
            self.services[address] = self.sender(address), replies
        requests, replies = self.services[address]
        head = Composite("properties", message_id="1", reply_to="$me", **properties)
        extra = section(APPLICATION_PROPERTIES, application_properties or {})
        deliver(requests, encode(head) + extra + section(VALUE, body))
        return replies.take_one()

    def put_token(self, token, path=""):
        is_sas = token.startswith("SharedAccessSignature")
        kind = "servicebus.windows.net:sastoken" if is_sas else "jwt"
        asked = {
            "operation": "put-token",
            "type": kind,
            "name": f"sb://localhost/{path}",
        }
        answer = self.request("$cbs", token, asked).section(APPLICATION_PROPERTIES)
        if answer["status-code"] == 401:
            raise Denied(answer["status-description"])
        assert answer["status-code"] == 202, answer

    def azure(self, path, operation, body):
        """The body of the reply from an entity's $management."""
        asked = {"operation": f"com.microsoft:{operation}"}
        reply = self.request(f"{path}/$management", body, asked)
        answer = reply.section(APPLICATION_PROPERTIES)
        if answer["statusCode"] == 401:
            raise Denied(answer["statusDescription"])
        assert answer["statusCode"] in (200, 204), answer
        return reply.section(VALUE)

    def rabbitmq(self, method, path, body=None):
        """The body of the reply from /management."""
        reply = self.request("/management", body, subject=method, to=path)
        status, body = reply.section(PROPERTIES).subject, reply.section(VALUE)
        if status in ("401", "403"):
            raise Denied(body)
        assert status.startswith("2"), (status, body)
        return body
