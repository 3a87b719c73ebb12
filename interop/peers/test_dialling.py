"""How a node reaches a peer and logs in, and where it goes when told to."""

import itertools
import re
import shutil
import time

import pytest

from harness import HOST
from mock_peer import place, symbols
from peers_support import peer
from raw_peer import Composite
from security_support import EVERYTHING, password, sas, sas_key, user
from tls_node import KEY_PAIR, make_certificates

MOVE = {"outbox": "orders"}
NAME = "billing"  # as in the client's certificate
PLAIN = {"user": NAME, "password": password(NAME)}
TRUST = {"ca": "ca.pem"}
IDENTITY = {**TRUST, "certificate": "client.pem", "key": "client.key"}
TOKEN, WRONG_TOKEN = sas(NAME, lifetime=86400), sas(NAME, key="wrong-secret")


@pytest.fixture
def dial_closed(new_node):
    """Starts a closed node, and one with a message for it. Gives the second."""

    def start(url, **keys):
        hq, shop = new_node("hq"), new_node("shop", "--log", "trace")
        shutil.copytree(make_certificates(hq.folder), shop.folder, dirs_exist_ok=True)
        make_certificates(shop.folder / "other")
        places = {"clear": f"{HOST}:{hq.port}", "tls": f"{HOST}:{hq.reserve_port()}"}
        listener = f"""[[listener]]
            address = "{places["tls"]}"
            tls = {{ {KEY_PAIR}, client_ca = "ca.pem" }}"""
        hq.configure(listener, user(NAME, **EVERYTHING)).start()
        hq.url = f"amqp://{NAME}:{password(NAME)}@{places['clear']}"
        shop.configure(peer("hq", url.format(**places), MOVE, **keys)).start()
        shop.send("outbox", "a")
        return shop, hq

    return start


def assert_keeps_secrets(log):
    for secret in password(NAME), sas_key(NAME), "wrong-secret", "sig=":
        assert secret not in log


LOGINS = {
    "plain": ("amqp://{clear}", PLAIN),
    "in the url": (f"amqp://{NAME}:{password(NAME)}@{{clear}}", {}),
    "tls": ("amqps://{tls}", {**PLAIN, "tls": TRUST}),
    "certificate": ("amqps://{tls}", {"tls": IDENTITY}),
    "ws": ("ws://{clear}/any/path", PLAIN),
    "wss": ("wss://{tls}", {"tls": IDENTITY}),
    "sas_key": ("amqp://{clear}", {"user": NAME, "sas_key": sas_key(NAME)}),
    "sas_token": ("wss://{tls}", {"sas_token": TOKEN, "tls": TRUST}),
}
OTHER = {**TRUST, "certificate": "other/client.pem", "key": "other/client.key"}
MISTAKES = {
    "password": ("amqp://{clear}", {**PLAIN, "password": "wrong-secret"}, "login"),
    "no login": ("amqp://{clear}", {}, "unauthorized|login"),
    "no certificate": ("amqps://{tls}", {"tls": TRUST}, "unauthorized|login"),
    "authority": ("amqps://{tls}", {"tls": {"ca": "other/ca.pem"}}, "certificate"),
    "certificate": ("amqps://{tls}", {"tls": OTHER}, "certificate"),
    "tls to clear": ("amqps://{clear}", {"tls": TRUST}, "not be one for TLS"),
    "clear to tls": ("amqp://{tls}", PLAIN, "TLS|AMQP 1.0 header"),
    "ws to tls": ("ws://{tls}", PLAIN, "TLS"),
    "sas_key": ("amqp://{clear}", {"user": NAME, "sas_key": "wrong-secret"}, "401"),
    "sas_token": ("amqp://{clear}", {"sas_token": WRONG_TOKEN}, "401"),
    "virtual_host": ("amqp://{clear}", {**PLAIN, "virtual_host": "nope"}, "nope"),
}


@pytest.mark.parametrize("url, keys", LOGINS.values(), ids=LOGINS)
def test_a_closed_node_is_reached(dial_closed, url, keys):
    shop, hq = dial_closed(url, **keys)
    large = "x" * 500_000
    shop.send("outbox", large)
    assert hq.receive("orders", 2) == ["a", large]
    assert_keeps_secrets(shop.log.read_text() + hq.log.read_text())


@pytest.mark.parametrize("url, keys, cause", MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_logged_with_its_cause(dial_closed, url, keys, cause):
    shop, hq = dial_closed(url, **keys)
    log = shop.wait_for_log("WARN")
    warning = re.search("(a peer is down|a push has stopped).*", log)[0]
    print(warning)
    assert re.search(cause, warning)
    assert shop.depth("outbox") == 1
    assert_keeps_secrets(log + hq.log.read_text())


@pytest.fixture
def hq(new_node):
    return new_node("hq").start()


@pytest.fixture
def dial(new_node):
    """Starts a node with a message for that URL."""

    def start(url, **keys):
        shop = new_node("shop").configure(peer("hq", url, MOVE, **keys)).start()
        shop.send("outbox", "a")
        return shop

    return start


def redirect(call, info):
    error = Composite("error", condition="amqp:connection:redirect", info=info)
    call.send("close", error=error)


def test_a_list_of_urls_is_tried_in_turn(dial, hq, new_node):
    first = new_node("first")
    shop = dial([first.url, hq.url])
    assert hq.receive("orders", 1) == ["a"]
    shop.wait_for_depth("outbox", 0)
    first.start()
    hq.kill()
    shop.send("outbox", "b")
    assert first.receive("orders", 1) == ["b"]


def test_a_list_whose_first_url_refuses_the_login_goes_on(dial, hq, new_node):
    closed = new_node("closed").configure(user(NAME)).start()
    dial([closed.url, hq.url], user=NAME, password="wrong-secret")
    assert hq.receive("orders", 1) == ["a"]


def test_a_redirect_is_followed_with_the_same_login(dial, hq, new_mock):
    first, second = new_mock(), new_mock()
    dial(first.url, **PLAIN)
    redirect(first.answer().open(), place(second, hostname="second.test"))
    call = second.answer().open()
    assert call.login.initial_response == f"\0{NAME}\0{password(NAME)}".encode()
    assert call.remote.hostname == "second.test"
    redirect(call, place(hq))
    assert hq.receive("orders", 1) == ["a"]


def test_a_loop_of_redirects_ends(dial, new_mock):
    mock = new_mock()
    shop = dial(mock.url)
    for _ in range(9):
        redirect(mock.answer().open(), place(mock))
    shop.wait_for_log("redirected the connection 8 times")


@pytest.mark.parametrize("info", [None, symbols(network_host=HOST, port="x")])
def test_a_redirect_to_nowhere_starts_again(dial, new_mock, info):
    mock = new_mock()
    dial(mock.url)
    redirect(mock.answer().open(), info)
    assert mock.answer().open().begin().take_push(1).target.address == "orders"


def test_a_link_is_redirected_to_another_address(dial, new_mock):
    mock = new_mock()
    dial(mock.url)
    call = mock.answer().open().begin()
    call.refuse_link("amqp:link:redirect", symbols(address="elsewhere"))
    assert call.refuse_link("amqp:not-found").target.address == "elsewhere"
    assert call.take_push(1).target.address == "orders"


def test_a_link_is_redirected_to_another_host(dial, hq, new_mock):
    mock = new_mock()
    dial(mock.url)
    call = mock.answer().open().begin()
    call.refuse_link("amqp:link:redirect", place(hq, address="elsewhere"))
    call.expect("close")
    call.drop()
    assert hq.receive("elsewhere", 1) == ["a"]


def test_the_failover_list_is_tried_once_the_peer_is_gone(dial, hq, new_mock):
    mock = new_mock()
    shop = dial(mock.url)
    listed = ["not a map", symbols(port=1), place(hq)]
    mock.answer().open(properties=symbols(failover_server_list=listed)).begin()
    mock.close()
    assert hq.receive("orders", 1) == ["a"]
    hq.crash_and_restart()
    shop.send("outbox", "b")
    assert hq.receive("orders", 1) == ["b"]


def test_a_node_does_not_dial_itself(new_node):
    node = new_node("shop")
    node.configure(peer("hq", node.url, MOVE)).start()
    node.wait_for_log("leads to this very node")


def test_the_pause_grows_and_one_cause_is_logged_once(new_node, new_mock):
    mock, times = new_mock(), []
    shop = new_node("shop").configure(peer("hq", mock.url)).start()
    for _ in range(6):
        call = mock.answer()
        times.append(time.monotonic())
        call.input.read(8)
        call.drop()
    # Only the least is checked, which a slow machine cannot miss.
    for doublings, (start, end) in enumerate(itertools.pairwise(times)):
        assert end - start >= 0.05 * 2**doublings
    assert shop.log.read_text().count("a peer is down") == 1
