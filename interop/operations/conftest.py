import pytest

from clients import Network
from harness import unique
from operations_support import Api


@pytest.fixture
def api(broker):
    return Api(broker)


@pytest.fixture
def network(broker):
    network = Network(broker.url)
    yield network
    network.close()


@pytest.fixture
def start_configured(start_node, tmp_path):
    """`start_configured(toml, *flags)` gives a private node with that config file."""

    def start(toml, *flags):
        path = tmp_path / f"{unique('config')}.toml"
        path.write_text(toml)
        return start_node("--config", path, *flags)

    return start
