"""A backup of a running node, and restoring it."""

import hashlib
import http.client
import io
import os
import random
import signal
import socket
import subprocess
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count

import pytest

from clients import END, Network
from harness import HOST, Node
from operations_support import Api, eventually, run

TOPOLOGY = """
[[topic]]
name = "events"
subscription = [{ name = "audit" }, { name = "archive" }]

[[stream]]
name = "history"
"""
# Where a producer sends, the sizes of its bodies in turn, and where they end up.
PRODUCERS = [
    ("small", [20] * 50, ["small"]),
    ("large", [300_000, 1_500_000], ["large"]),
    (
        "topic://events",
        [2000] * 10,
        ["events/Subscriptions/audit", "events/Subscriptions/archive"],
    ),
    ("history", [500] * 10, ["history/groups/all"]),
]
# Of one producer.
MOST_ROUNDS, MOST_BYTES = 400, 100 << 20


def body(number, size):
    return f"{number}:{random.Random(number).randbytes(size // 2).hex()}"


@contextmanager
def client_of(node):
    with closing(Network(node.url)) as network:
        yield network.connect()


@contextmanager
def restored(node, archive, folder):
    copy = Node(folder)
    run(node, "store", "restore", archive, "--data-dir", copy.data)
    run(node, "store", "check", "--data-dir", copy.data)
    copy.start()
    try:
        yield copy
    finally:
        copy.kill()


def checkpoints(node):
    return list(node.data.glob("db.checkpoint-*"))


def spawn(*words, **options):
    return subprocess.Popen([os.environ["AMQP10_BIN"], *map(str, words)], **options)


def refusal(node, *words, **options):
    done = run(node, *words, check=False, **options)
    assert done.returncode == 1, done
    return done.stderr


def assert_no_node_starts(node, directory):
    flags = ["--listen", f"{HOST}:0", "--http", "off", "--data-dir", directory]
    assert "did not finish" in refusal(node, "serve", *flags)


@pytest.fixture(scope="module")
def archive(broker):
    run(broker, "send", "orders", "kept")
    return Api(broker).get("/backup")


@pytest.fixture
def loaded(start_node):
    """A node whose backup is larger than a socket's buffers."""
    node = start_node()
    with client_of(node) as client:
        client.send("bulk", *[body(0, 1_000_000)] * 24)
    return node


@contextmanager
def paused_download(node):
    with closing(http.client.HTTPConnection(HOST, node.http_port)) as connection:
        connection.connect()
        connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 18)
        connection.request("GET", "/api/v1/backup")
        with connection.getresponse() as response:
            assert response.status == 200
            yield response


def test_backup_under_load_has_all_that_was_accepted_before_it(
    start_configured, tmp_path
):
    # The least memory, so that RocksDB flushes and changes logs often.
    node = start_configured('memory_limit = "64MiB"\n' + TOPOLOGY)
    accepted, stop = [0] * len(PRODUCERS), threading.Event()
    with client_of(node) as client:
        client.consume("history/groups/all").close()

    def produce(at):
        address, sizes, _ = PRODUCERS[at]
        with client_of(node) as client:
            for _ in range(min(MOST_ROUNDS, MOST_BYTES // sum(sizes))):
                if stop.is_set():
                    break
                client.send(address, *map(body, count(accepted[at]), sizes))
                accepted[at] += len(sizes)

    def has_gone_on(before):
        states = zip(accepted, before, producers, strict=True)
        return all(now > then or producer.done() for now, then, producer in states)

    backups = {}
    with ThreadPoolExecutor(len(PRODUCERS)) as pool:
        producers = [pool.submit(produce, at) for at in range(len(PRODUCERS))]
        try:
            before = list(accepted)
            for file in [tmp_path / "first.tar", tmp_path / "second.tar"]:
                eventually(lambda before=before: has_gone_on(before), "traffic")
                before = backups[file] = list(accepted)
                run(node, "store", "backup", file)
        finally:
            stop.set()
            for producer in producers:
                producer.result()

    for file, promised in backups.items():
        assert file.stat().st_mode & 0o777 == 0o600
        with restored(node, file, file.with_suffix("")) as copy, client_of(copy) as it:
            for (address, sizes, places), least in zip(
                PRODUCERS, promised, strict=True
            ):
                it.send(address, END)
                for place in places:
                    found = drain(it, place)
                    assert len(found) >= least > 0, place
                    for number, text in enumerate(found):
                        is_intact = text == body(number, sizes[number % len(sizes)])
                        assert is_intact, (place, number)
    assert not checkpoints(node)


def drain(client, address):
    consumer = client.consume(address, credit=200, work=True)
    client.network.wait(lambda: consumer.bodies[-1:] == [END], f"the end of {address}")
    return consumer.bodies[:-1]


def test_archive_is_a_plain_tar_with_a_manifest(archive):
    files = dict(members(archive))
    assert [*files][0] == "format" and [*files][-1] == "manifest"
    assert files.pop("manifest").decode() == manifest_of(files.items())


def test_backup_can_be_piped_into_a_restore(broker, archive, tmp_path):
    copy = Node(tmp_path)
    (copy.data / "lost+found").mkdir(parents=True)
    api = f"http://{HOST}:{broker.http_port}"
    with spawn("store", "backup", "-", "--api", api, stdout=subprocess.PIPE) as backup:
        words = ["store", "restore", "-", "--data-dir", copy.data]
        assert spawn(*words, stdin=backup.stdout).wait() == 0
    assert backup.returncode == 0
    copy.start()
    try:
        assert run(copy, "receive", "orders", "--count", 1).stdout == "kept\n"
    finally:
        copy.kill()


def members(archive):
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        return [(member.name, tar.extractfile(member).read()) for member in tar]


def manifest_of(files):
    return "".join(
        f"{hashlib.sha256(content).hexdigest()} {len(content)} {name}\n"
        for name, content in files
    )


def packed(files, kind=tarfile.REGTYPE):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for name, content in files:
            member = tarfile.TarInfo(name)
            member.size, member.type = len(content), kind
            tar.addfile(member, io.BytesIO(content))
    return out.getvalue()


def vouched(files):
    """An archive whose manifest agrees with it."""
    return packed([*files, ("manifest", manifest_of(files).encode())])


def flipped(archive, at):
    return archive[:at] + bytes([archive[at] ^ 1]) + archive[at + 1 :]


def without(files, ending):
    return [(name, content) for name, content in files if not name.endswith(ending)]


DAMAGE = {
    "empty": (lambda raw, files: b"", "cut short"),
    "cut in a header": (lambda raw, files: raw[:1100], "cut short"),
    "cut between files": (lambda raw, files: raw[:1024], "cut short"),
    "cut in a file": (lambda raw, files: raw[: raw.index(b"kept")], "cut short"),
    "cut in the last block": (lambda raw, files: raw[:-1], "cut short"),
    "bit in a file": (
        lambda raw, files: flipped(raw, raw.index(b"kept")),
        ".sst does not match the manifest",
    ),
    "bit in a header": (lambda raw, files: flipped(raw, 1030), "header of file 2"),
    "two in one": (lambda raw, files: raw + raw, "follows its end"),
    "no tar": (lambda raw, files: b"hello\n" * 1000, "not a backup"),
    "no manifest": (lambda raw, files: packed(files), "no manifest"),
    "last file gone": (
        lambda raw, files: packed(files[:-1] + members(raw)[-1:]),
        "lacks a file",
    ),
    "file after the manifest": (
        lambda raw, files: packed([*members(raw), ("db/9.log", b"")]),
        "follows its manifest",
    ),
    "file twice": (lambda raw, files: vouched(files + files[-1:]), "twice"),
    "no format": (lambda raw, files: vouched(files[1:]), "no file 'format'"),
    "no database": (lambda raw, files: vouched(files[:1]), "CURRENT"),
    "no log": (
        lambda raw, files: vouched(without(files, ".log")),
        "journal-a.log is missing",
    ),
    "no journal": (
        lambda raw, files: vouched(without(files, "-b.log")),
        "journal-b.log is missing",
    ),
    "newer format": (
        lambda raw, files: vouched([("format", b"amqp10 99\n"), *files[1:]]),
        "amqp10 99",
    ),
    "path outside": (
        lambda raw, files: vouched([*files, ("db/../../1.sst", b"")]),
        "it has a file",
    ),
    "link": (
        lambda raw, files: packed([("db/1.sst", b"")], tarfile.SYMTYPE),
        "not a regular file",
    ),
}


@pytest.mark.parametrize("case", DAMAGE)
def test_damaged_archive_is_refused_and_leaves_nothing_that_starts(
    broker, archive, tmp_path, case
):
    damage, words = DAMAGE[case]
    file, data = tmp_path / "backup.tar", tmp_path / "data"
    file.write_bytes(damage(archive, members(archive)[:-1]))
    assert words in refusal(broker, "store", "restore", file, "--data-dir", data)
    left = {path.name for path in tmp_path.rglob("*")}
    assert left == {"backup.tar", "data", "lock", "restore-unfinished"}
    assert_no_node_starts(broker, data)


def test_killed_restore_keeps_nodes_out_until_another_succeeds(
    broker, archive, tmp_path
):
    data, file = tmp_path / "data", tmp_path / "backup.tar"
    words = ["store", "restore", "-", "--data-dir", data]
    file.write_bytes(archive)
    with spawn(*words, stdin=subprocess.PIPE) as restore:
        restore.stdin.write(archive[:-1024])
        restore.stdin.flush()
        eventually(lambda: list(data.glob("db/OPTIONS-*")), "the last file")
        assert "in use" in refusal(broker, "store", "restore", file, "--data-dir", data)
        restore.kill()
    assert_no_node_starts(broker, data)
    assert "did not finish" in refusal(broker, "store", "check", "--data-dir", data)
    with restored(broker, file, tmp_path) as copy:
        assert run(copy, "receive", "orders", "--count", 1).stdout == "kept\n"


def test_restore_touches_no_directory_that_has_something(broker, archive, tmp_path):
    file = tmp_path / "backup.tar"
    file.write_bytes(archive)
    for directory in (tmp_path, broker.data):
        words = ["store", "restore", file, "--data-dir", directory]
        assert "is not empty" in refusal(broker, *words)
    words = ["store", "restore", tmp_path / "typo", "--data-dir", tmp_path / "data"]
    assert "cannot read" in refusal(broker, *words)
    assert list(tmp_path.iterdir()) == [file]


def test_backup_needs_all_rights_in_every_virtual_host(start_configured, tmp_path):
    rights = {
        "root": ("*", "*", "*"),
        "one-host": ("/", "*", "*"),
        "no-manage": ("*", "some*", "*"),
        "no-receive": ("*", "*", "some*"),
    }
    users = [
        f'[[user]]\nname = "{name}"\npassword = "secret"\nvirtual_hosts = ["{hosts}"]\n'
        f'manage = ["{manage}"]\nreceive = ["{receive}"]\n'
        for name, (hosts, manage, receive) in rights.items()
    ]
    definitions = tmp_path / "definitions.json"
    definitions.write_text('{"vhosts": [{"name": "/"}, {"name": "hidden"}]}')
    node = start_configured("".join(users), "--rabbitmq-definitions", definitions)
    assert Api(node).refusal("GET", "/backup")[0] == 401
    for name in [*rights][1:]:
        status, cause = Api(node, name, "secret").refusal("GET", "/backup")
        assert status == 403 and "hidden" not in cause, name
    file = tmp_path / "backup.tar"
    api = f"http://root@{HOST}:{node.http_port}"
    run(node, "store", "backup", file, "--api", api, env={"AMQP10_PASSWORD": "secret"})
    assert members(file.read_bytes())


def test_one_backup_at_a_time_and_a_hang_up_removes_its_checkpoint(loaded):
    api = Api(loaded)
    with paused_download(loaded):
        assert api.refusal("GET", "/backup") == (409, "another backup is under way")
        assert len(checkpoints(loaded)) == 1
        run(loaded, "send", "orders", "traffic goes on")
    eventually(lambda: api.request("GET", "/backup").status == 200, "another turn")
    assert not checkpoints(loaded)


def test_download_outlasts_a_flood_of_idle_connections(loaded):
    with paused_download(loaded) as response, ExitStack() as stack:
        start = response.read(1 << 20)
        address = (HOST, loaded.http_port)
        idle = [
            stack.enter_context(socket.create_connection(address, timeout=5))
            for _ in range(200)
        ]
        assert Api(loaded).fetch("GET", "/healthz").status == 200
        assert idle[0].recv(1) == b""
        assert members(start + response.read())[-1][0] == "manifest"


def test_node_stops_during_a_download_and_a_start_removes_leftovers(loaded):
    with paused_download(loaded):
        loaded.kill()
    assert checkpoints(loaded)
    loaded.start()
    assert not checkpoints(loaded)
    with paused_download(loaded):
        loaded.process.terminate()
        assert loaded.process.wait() == 0
    assert not checkpoints(loaded)


@contextmanager
def serving(content, length, hold=None):
    """The URL of a stand-in for a node, which answers once."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(content)
            if hold:
                hold.wait(20)

    with HTTPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        yield f"http://{HOST}:{server.server_port}"


def test_failed_backup_leaves_the_earlier_one(broker, archive, tmp_path):
    file = tmp_path / "backup.tar"
    file.write_text("earlier")
    for content, words in [
        (archive[:2000], "cannot read the backup"),
        (flipped(archive, archive.index(b"kept")), "does not match the manifest"),
    ]:
        with serving(content, len(archive)) as api:
            assert words in refusal(broker, "store", "backup", file, "--api", api)
    hold = threading.Event()
    with serving(archive[:2000], len(archive), hold) as api:
        backup = spawn("store", "backup", file, "--api", api)
        eventually(lambda: list(tmp_path.glob("*.partial")), "the draft")
        backup.send_signal(signal.SIGINT)
        assert backup.wait() == 1
        hold.set()
    assert "not a regular file" in refusal(broker, "store", "backup", tmp_path)
    assert list(tmp_path.iterdir()) == [file] and file.read_text() == "earlier"
