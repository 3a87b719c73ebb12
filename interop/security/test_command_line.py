"""`send`, `receive` and `config check`, with TLS and passwords."""

import pytest

from security_support import EVERYTHING, amqp10, password, user
from tls_node import KEY_PAIR, TlsNode, make_certificates


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    node = TlsNode(tmp_path_factory.mktemp("node"), user("ann", **EVERYTHING)).start()
    node.url = f"amqps://ann@localhost:{node.tls_port}"
    yield node
    node.kill()


@pytest.fixture(autouse=True)
def password_in_a_variable(monkeypatch):
    monkeypatch.setenv("AMQP10_PASSWORD", password("ann"))


def test_lines_travel_over_tls(node):
    lines, queue = "short\n" + "x" * 5_000_000 + "\nlast\n", node.queue()
    flags = "--url", node.url, "--ca", node.ca
    assert amqp10("send", queue, *flags, stdin=lines).returncode == 0
    received = amqp10("receive", queue, "--count", 3, *flags)
    assert (received.returncode, received.stdout == lines) == (0, True)


def test_the_systems_roots_are_trusted_by_default(node, monkeypatch):
    refused = amqp10("send", "q", "hello", "--url", node.url)
    assert refused.returncode == 1 and "--ca" in refused.stderr
    monkeypatch.setenv("SSL_CERT_FILE", str(node.ca))
    assert amqp10("send", "q", "hello", "--url", node.url).returncode == 0


@pytest.mark.parametrize(
    ("url", "ca", "cause"),
    [
        ("amqp://ann@localhost:{port}", "ca.pem", "amqps://"),
        ("amqps://ann@localhost:{port}", "ca.pem", "cannot connect"),
        ("amqps://ann@localhost:{tls_port}", "node.key", "node.key"),
        ("amqps://ann@localhost:{tls_port}", "missing.pem", "missing.pem"),
        ("amqps://localhost:{tls_port}", "ca.pem", "names no user"),
        ("amqps://ann:hunter2@localhost:{tls_port}", "ca.pem", "login"),
    ],
)
def test_a_failure_names_its_cause_and_no_password(node, url, ca, cause):
    url = url.format_map(vars(node))
    failed = amqp10("send", "q", "hello", "--url", url, "--ca", node.folder / ca)
    assert failed.returncode == 1 and cause in failed.stderr
    assert "hunter2" not in failed.stderr and password("ann") not in failed.stderr


@pytest.mark.parametrize("start", ["receive q", "serve --listen", "config check"])
def test_a_url_in_the_wrong_place_is_quoted_without_its_password(start):
    failed = amqp10(*start.split(), "amqp://ann:hunter2@localhost")
    assert "ann:***@" in failed.stderr and "hunter2" not in failed.stderr


def test_config_check_reads_certificates_and_judges_listeners(tmp_path):
    file = make_certificates(tmp_path) / "amqp10.toml"
    listener = f'[[listener]]\naddress = "0.0.0.0:0"\ntls = {{ {KEY_PAIR} }}\n'
    for config, flags, status, words in [
        (user("ann") + listener, [], 0, "1 user"),
        (user("ann") + listener.replace("node.key", "ca.key"), [], 1, "ca.key"),
        (listener, [], 1, "add a [[user]]"),
        (listener, ["--allow-anonymous"], 0, "no users"),
    ]:
        file.write_text(config)
        done = amqp10("config", "check", file, *flags)
        assert done.returncode == status and words in done.stdout + done.stderr
