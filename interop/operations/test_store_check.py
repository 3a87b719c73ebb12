"""`amqp10 store check`. The router's own tests tamper with each kind of record."""

import json
import shutil
import struct
from contextlib import closing

import pytest
from proton import Delivery, Message

from clients import Network, settle
from harness import Node
from operations_support import Api, run

CONFIG = """
[[queue]]
name = "orders"
max_priority = 9
dedupe_window = "1h"

[[queue]]
name = "sessions"
requires_group = true

[[topic]]
name = "events"
subscription = [{ name = "audit" }, { name = "archive" }]

[[stream]]
name = "history"
"""


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    """A node that was killed with data in its tables, and more in its log."""
    folder = tmp_path_factory.mktemp("killed")
    (folder / "node.toml").write_text(CONFIG)
    node = Node(folder, "--config", folder / "node.toml").start()
    try:
        with closing(Network(node.url)) as network:
            client = network.connect()
            orders = [Message(n, id=n, priority=n, ttl=3600) for n in range(10)]
            client.send("orders", *orders, "in a table " + "x" * 2_000_000)
            client.send("sessions", Message("one", group_id="a"))
            client.send("topic://events", "shared " * 500)
            client.send("history", "first", "second")
            consumer = client.consume("orders")
            settle(consumer.take(), Delivery.REJECTED)
            settle(consumer.take(), Delivery.MODIFIED, failed=True)
            consumer.close()
            # A checkpoint has RocksDB write its tables.
            Api(node).get("/backup")
            client.send("orders", "in the log")
            client.send("orders", "the last write")
    finally:
        node.kill()
    return node


@pytest.fixture
def data(killed, tmp_path):
    return shutil.copytree(killed.data, tmp_path / "data")


@pytest.fixture
def check(killed):
    def check(directory, *flags):
        words = ["store", "check", "--data-dir", directory, *flags]
        return run(killed, *words, check=False)

    return check


def contents(directory):
    files = [path for path in directory.rglob("*") if path.is_file()]
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def holding(data, text):
    """The journal may still have what a table has, and is then not read."""
    files = [path for path in data.glob("db/*") if text in path.read_bytes()]
    [file] = [path for path in files if path.suffix == ".sst"] or files
    return file


def test_killed_node_passes_and_is_not_changed(check, data):
    before = contents(data)
    done = check(data)
    assert done.returncode == 0, done
    assert done.stdout.startswith("no damage: 7 entities, 18 messages, ")
    report = json.loads(check(data, "--json").stdout)
    assert (report["messages"], report["faults"], report["damage"]) == (18, 0, [])
    assert report["cross_checked"] and not report["torn_write"]
    assert contents(data) == before


def test_torn_write_is_no_damage(check, data):
    log = holding(data, b"the last write")
    content = log.read_bytes()
    log.write_bytes(content + content[:12])
    before, done = contents(data), check(data)
    assert done.returncode == 0
    assert "torn write" in done.stdout and "18 messages" in done.stdout
    assert contents(data) == before


def test_cut_that_takes_a_confirmed_write_is_damage(check, data):
    log = holding(data, b"the last write")
    content = log.read_bytes()
    log.write_bytes(content[: content.index(b"the last write")])
    done = check(data)
    assert done.returncode == 1 and f"{log.name} is cut short" in done.stdout


@pytest.mark.parametrize("text", [b"in a table", b"in the log"])
def test_flipped_bit_is_found(check, data, text):
    file = holding(data, text)
    content = bytearray(file.read_bytes())
    content[content.index(text)] ^= 1
    file.write_bytes(content)
    done = check(data)
    assert done.returncode == 1 and "is damaged: 1 fault" in done.stderr
    assert "checksum mismatch" in done.stdout and file.name in done.stdout


@pytest.mark.parametrize("pattern", ["*.sst", "*.log", "MANIFEST-*", "CURRENT"])
def test_missing_file_is_found(check, data, pattern):
    file = max(data.glob(f"db/{pattern}"))
    file.unlink()
    done = check(data, "--json")
    [damage] = json.loads(done.stdout)["damage"]
    assert done.returncode == 1
    assert (".log" if pattern == "*.log" else file.name) in damage["fault"]


def test_missing_database_is_damage_and_is_not_created(check, data):
    shutil.rmtree(data / "db")
    done = check(data)
    assert done.returncode == 1 and "db is missing" in done.stdout
    assert not (data / "db").exists()


def crc32c(crc, content):
    crc ^= 0xFFFFFFFF
    for byte in content:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc ^ 0xFFFFFFFF


def test_wrong_record_with_a_right_checksum_names_its_entity(check, data):
    # A record is a head with a salt and a length, a batch and its salted checksum.
    log = holding(data, b"the last write")
    content, start = bytearray(log.read_bytes()), 0
    at = content.index(b"in the log")
    while (end := start + 28 + struct.unpack_from("<Q", content, start + 16)[0]) < at:
        start = end + 4
    # Makes the string claim more bytes than the message has.
    content[at - 1] = 200
    [salt] = struct.unpack_from("<I", content)
    struct.pack_into("<I", content, end, crc32c(salt, content[start + 28 : end]))
    log.write_bytes(content)
    done = check(data)
    assert done.returncode == 1
    assert done.stdout == (
        "'orders' in virtual host '/': "
        "the chunk of messages 12 to 12 holds a malformed message\n"
    )


def test_directory_that_cannot_be_checked_is_refused(check, broker, tmp_path):
    for directory, words in [
        (broker.data, "in use"),
        (tmp_path / "missing", "No such file"),
        (tmp_path, "no file 'format'"),
    ]:
        done = check(directory)
        assert (done.returncode, done.stdout) == (1, "") and words in done.stderr
    assert not list(tmp_path.iterdir())
