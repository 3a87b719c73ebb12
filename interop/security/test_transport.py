"""TLS and WebSocket, with Proton, the Azure SDK and a raw peer."""

import http.client
import shutil
import signal
import socket
import ssl
import time
from contextlib import closing, contextmanager

import pytest
import websocket
from azure.core.exceptions import ClientAuthenticationError
from azure.servicebus import ServiceBusClient, ServiceBusMessage, TransportType
from azure.servicebus.management import ServiceBusAdministrationClient
from proton import Message, SSLDomain
from proton.utils import BlockingConnection

from harness import HOST, unique
from raw_peer import Connection, assert_works, message, pattern
from tls_node import TlsNode, make_certificates

PATIENCE_S = 15
TLS_HEADER = b"AMQP\x02\x01\x00\x00"
LARGE = pattern(5_000_000)
PASSWORD = "correct horse"
SAS_KEY = "a key for signatures"
USER = f"""
    [[user]]
    name = "billing"
    password = "{PASSWORD}"
    sas_key = "{SAS_KEY}"
    send = ["q-*"]
    receive = ["q-*"]
    manage = ["q-*"]
"""


@contextmanager
def running(folder, settings=""):
    node = TlsNode(folder, settings).start()
    try:
        yield node
        assert node.alive(), f"the node exited:\n{node.log.read_text()[-2000:]}"
    finally:
        node.kill()


@pytest.fixture(scope="module")
def open_node(tmp_path_factory):
    origins = 'allowed_origins = ["https://app.example"]'
    with running(tmp_path_factory.mktemp("open"), origins) as node:
        yield node


@pytest.fixture(scope="module")
def closed_node(tmp_path_factory):
    with running(tmp_path_factory.mktemp("closed"), USER) as node:
        yield node


class WebSocketStream:
    """What the raw peer asks of a socket, over WebSocket messages of `piece` bytes."""

    def __init__(self, stream, piece=1 << 30, subprotocol="amqp", **options):
        self.piece = piece
        self.websocket = websocket.create_connection(
            "ws://{}:{}/any/path".format(*stream.getpeername()),
            socket=stream,
            subprotocols=[subprotocol],
            suppress_origin="origin" not in options,
            **options,
        )
        self.settimeout = self.websocket.settimeout
        self.close = self.websocket.shutdown

    def sendall(self, data):
        for start in range(0, len(data), self.piece):
            self.websocket.send_binary(data[start : start + self.piece])

    def recv(self, _size):
        try:
            return self.websocket.recv() or b""
        except websocket.WebSocketTimeoutException:
            raise TimeoutError from None


def dial(port):
    return socket.create_connection((HOST, port), PATIENCE_S)


def encrypt(stream, ca, version=ssl.TLSVersion.TLSv1_3):
    context = ssl.create_default_context(cafile=ca)
    context.minimum_version = context.maximum_version = version
    return context.wrap_socket(stream, server_hostname="localhost")


def tls(node):
    return encrypt(dial(node.tls_port), node.ca)


def tls_1_2(node):
    return encrypt(dial(node.tls_port), node.ca, ssl.TLSVersion.TLSv1_2)


def tls_by_header(node):
    """Security 5.2.1: the peers exchange the header in the clear, then shake hands."""
    stream = dial(node.tls_port)
    stream.sendall(TLS_HEADER)
    assert stream.recv(len(TLS_HEADER)) == TLS_HEADER
    return encrypt(stream, node.ca)


def ws(node, **options):
    return WebSocketStream(dial(node.port), **options)


def wss(node, **options):
    return WebSocketStream(tls(node), **options)


@contextmanager
def session_over(node, stream):
    connection = Connection(node)
    connection.socket.close()
    connection.socket = stream
    with closing(stream):
        yield connection.login().open().begin()


@pytest.mark.parametrize("transport", [tls, tls_1_2, tls_by_header, ws, wss])
def test_a_message_of_megabytes_arrives_whole(open_node, transport):
    queue = open_node.queue()
    with session_over(open_node, transport(open_node)) as session:
        session.sender(queue).put(message(LARGE))
        is_whole = session.receiver(queue, credit=1).take_one().body == LARGE
        assert is_whole
        assert session.connection.close().error is None


@pytest.mark.parametrize("speak", [Connection.login, Connection.open])
def test_a_tls_listener_serves_nobody_in_the_clear(open_node, speak):
    connection = Connection(open_node)
    connection.socket.close()
    with dial(open_node.tls_port) as connection.socket:
        with pytest.raises(AssertionError, match="socket closed|no protocol header"):
            speak(connection)


def test_a_tls_listener_takes_no_websocket_in_the_clear(open_node):
    with dial(open_node.tls_port) as stream:
        with pytest.raises((websocket.WebSocketException, ConnectionError)):
            WebSocketStream(stream)


def test_frames_may_be_cut_across_websocket_messages(open_node):
    with session_over(open_node, ws(open_node, piece=3)) as session:
        assert_works(session, open_node.queue())


@pytest.mark.parametrize("subprotocol", ["amqp", "AMQPWSB10"])
def test_the_subprotocol_is_agreed(open_node, subprotocol):
    with closing(ws(open_node, subprotocol=subprotocol)) as stream:
        assert stream.websocket.getheaders()["sec-websocket-protocol"] == subprotocol


@pytest.mark.parametrize("transport", [ws, wss])
def test_a_page_from_an_allowed_origin_gets_in(open_node, transport):
    stream = transport(open_node, origin="https://app.example")
    with session_over(open_node, stream) as session:
        assert_works(session, open_node.queue())


@pytest.mark.parametrize("transport", [ws, wss])
@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://other.example"},
        {"origin": "http://app.example"},
        {"origin": "https://app.example.other.example"},
        {"origin": "null"},
        {"origin": f"http://{HOST}:1"},
        # A page whose own name has been made to resolve to loopback.
        {"origin": "http://other.example:5672", "host": "other.example:5672"},
    ],
    ids=lambda headers: headers["origin"],
)
def test_a_page_from_another_origin_is_refused(open_node, transport, headers):
    with pytest.raises(websocket.WebSocketBadStatusException) as refusal:
        transport(open_node, **headers)
    assert refusal.value.status_code == 403


@pytest.mark.parametrize("mechanism", ["PLAIN", "EXTERNAL"])
def test_proton_over_tls(closed_node, mechanism):
    domain = SSLDomain(SSLDomain.MODE_CLIENT)
    domain.set_trusted_ca_db(str(closed_node.ca))
    domain.set_peer_authentication(SSLDomain.VERIFY_PEER_NAME)
    login = {}
    if mechanism == "PLAIN":
        login = {"user": "billing", "password": PASSWORD}
    else:
        client = closed_node.folder / "client"
        domain.set_credentials(f"{client}.pem", f"{client}.key", None)
    connection = BlockingConnection(
        f"amqps://{HOST}:{closed_node.tls_port}",
        timeout=PATIENCE_S,
        ssl_domain=domain,
        sni="localhost",
        allowed_mechs=mechanism,
        **login,
    )
    with closing(connection):
        queue = closed_node.queue()
        connection.create_sender(queue).send(Message(body=LARGE))
        # Proton's body is a view of the message's memory, so the message must outlive it.
        received = connection.create_receiver(queue).receive()
        is_whole = received.body == LARGE
        assert is_whole


def azure_admin(node, key=SAS_KEY):
    return ServiceBusAdministrationClient.from_connection_string(
        f"Endpoint=sb://{HOST}:{node.http_port};"
        f"SharedAccessKeyName=billing;SharedAccessKey={key}",
        connection_verify=str(node.ca),
        use_env_settings=False,
        retry_total=0,
    )


def test_azure_admin_client_over_https(closed_node):
    queue = unique("q")
    with azure_admin(closed_node) as admin:
        admin.create_queue(queue, max_delivery_count=3)
        with azure_admin(closed_node, "another key") as stranger:
            with pytest.raises(ClientAuthenticationError):
                stranger.delete_queue(queue)
        assert admin.get_queue(queue).max_delivery_count == 3
        admin.delete_queue(queue)
        assert queue not in [each.name for each in admin.list_queues()]


@pytest.mark.parametrize("transport", TransportType)
def test_azure_sdk_over_tls(closed_node, transport):
    """Without the emulator's flag the SDK takes a port only from a custom endpoint."""
    queue, body = closed_node.queue(), "x" * 200_000
    client = ServiceBusClient.from_connection_string(
        f"Endpoint=sb://{HOST};SharedAccessKeyName=billing;SharedAccessKey={SAS_KEY}",
        custom_endpoint_address=f"sb://{HOST}:{closed_node.tls_port}",
        connection_verify=str(closed_node.ca),
        transport_type=transport,
        retry_total=0,
    )
    with client:
        client.get_queue_sender(queue).send_messages(ServiceBusMessage(body))
        receiver = client.get_queue_receiver(queue)
        [received] = receiver.receive_messages(1, PATIENCE_S)
        receiver.complete_message(received)
        assert str(received) == body
        assert receiver.peek_messages() == []


@pytest.mark.parametrize(
    ("file", "replacement", "cause"),
    [
        ("node.key", "client.key", "match"),
        ("node.key", "node.pem", "no private key"),
        ("node.pem", "node.key", "no certificate"),
    ],
)
def test_a_wrong_file_is_named_with_the_cause(tmp_path, file, replacement, cause):
    node = TlsNode(tmp_path)
    shutil.copy(tmp_path / replacement, tmp_path / file)
    with pytest.raises(RuntimeError, match="did not start"):
        node.start().kill()
    assert node.process.returncode > 0
    complaint = node.log.read_text()
    assert file in complaint and cause in complaint


def is_trusted(port, ca):
    try:
        encrypt(dial(port), ca).close()
    except ssl.SSLCertVerificationError:
        return False
    return True


def reload_until(node, condition):
    node.process.send_signal(signal.SIGHUP)
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, node.log.read_text()
        time.sleep(0.02)


def test_sighup_replaces_the_certificate_and_keeps_connections(tmp_path):
    renewed = make_certificates(tmp_path / "renewed")
    with running(tmp_path) as node, session_over(node, tls(node)) as session:
        ports = node.tls_port, node.http_port
        shutil.copy(renewed / "node.pem", tmp_path)
        # Half a renewal is a mismatched pair, which leaves the old one in force.
        reload_until(node, lambda: "node.key" in node.log.read_text())
        assert all(is_trusted(port, node.ca) for port in ports)

        shutil.copy(renewed / "node.key", tmp_path)
        ca = renewed / "ca.pem"
        reload_until(node, lambda: all(is_trusted(port, ca) for port in ports))
        assert_works(session, node.queue())
        with session_over(node, encrypt(dial(node.tls_port), ca)) as later:
            assert_works(later, node.queue())
        context = ssl.create_default_context(cafile=ca)
        https = http.client.HTTPSConnection(HOST, node.http_port, context=context)
        with closing(https):
            https.request("GET", "/healthz")
            assert https.getresponse().status == 200


def test_a_client_certificate_from_another_authority_is_refused(closed_node, tmp_path):
    other = make_certificates(tmp_path)
    context = ssl.create_default_context(cafile=closed_node.ca)
    context.load_cert_chain(other / "client.pem", other / "client.key")
    with pytest.raises(ssl.SSLError, match="ALERT"):
        with context.wrap_socket(dial(closed_node.tls_port), server_hostname=HOST) as s:
            s.recv(1)
