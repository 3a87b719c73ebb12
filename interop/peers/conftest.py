import pytest

from mock_peer import MockPeer
from peers_support import PeerNode, Relay
from raw_peer import Client


@pytest.fixture
def new_node(tmp_path):
    """`new_node(name, *flags)` has its ports. `.configure(*toml).start()` runs it."""
    nodes = []

    def new(name, *flags):
        nodes.append(PeerNode(tmp_path / f"{name}-{len(nodes)}", name, *flags))
        return nodes[-1]

    yield new
    for node in nodes:
        node.kill()
        for holder in node.reservations:
            holder.close()
    for log in (node.log.read_text() for node in nodes if node.process):
        assert "panicked" not in log, log[-2000:]


@pytest.fixture
def relay_to():
    """`relay_to(node)` gives a Relay, whose `url` leads to that node."""
    relays = []

    def new(node):
        relays.append(Relay(node.port))
        return relays[-1]

    yield new
    for relay in relays:
        relay.close()


@pytest.fixture
def client_of():
    """`client_of(node)` gives a frame-level client."""
    clients = []

    def new(node):
        clients.append(Client(node))
        return clients[-1]

    yield new
    for client in clients:
        client.__exit__()


@pytest.fixture
def new_mock():
    mocks = []

    def new():
        mocks.append(MockPeer())
        return mocks[-1]

    yield new
    for mock in mocks:
        mock.close()
