"""`amqp10 send` and `amqp10 receive`, with Proton on the other side."""

import json
import os
import pty
import random
import select
import subprocess
import time
import uuid

import proton
import pytest
from proton import Array, Data, Described, Message, symbol, timestamp, ulong

from clients import PATIENCE_S
from test_queue_settings import Rig

UUID = uuid.UUID(int=7)
TYPED = {
    "byte": proton.byte(-1),
    "short": proton.short(2),
    "int": proton.int32(3),
    "long": -(2**63),
    "ubyte": proton.ubyte(255),
    "ushort": proton.ushort(5),
    "uint": proton.uint(6),
    "ulong": ulong(2**64 - 1),
    "float": proton.float32(0.1),
    "double": 0.1 + 0.2,
    "nan": float("nan"),
    "decimal": proton.decimal64(12345),
    "char": proton.char("é"),
    "time": timestamp(1769850000123),
    "uuid": UUID,
    "binary": b"\xff\x00",
    "symbol": symbol("s"),
    "$int": None,
}


@pytest.fixture
def rig(start_node):
    rig = Rig(start_node())
    yield rig
    rig.network.close()


def command(rig, *words):
    return [os.environ["AMQP10_BIN"], *map(str, words), "--url", rig.node.url]


def amqp10(rig, *words, input=b""):
    done = subprocess.run(
        command(rig, *words), input=input, capture_output=True, timeout=PATIENCE_S
    )
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout


def take(rig, address, count):
    return rig.client.consume(address, credit=count).expect(count)


def sections(payload):
    """Each section as Proton decodes it, in a text that shows every value's type."""
    found = []
    while payload:
        data = Data()
        payload = payload[data.decode(payload) :]
        data.rewind()
        data.next()
        section = data.get_object()
        found.append((section.descriptor, spell(section.value)))
    return found


def spell(value):
    if isinstance(value, dict):
        return sorted((spell(key), spell(item)) for key, item in value.items())
    if isinstance(value, list):
        return [spell(item) for item in value]
    if isinstance(value, (bytes, memoryview)):
        return bytes(value).hex()
    return f"{type(value).__name__} {value!r}"


def test_flags_become_the_fields_that_proton_reads(rig):
    amqp10(
        rig, "send", "orders", '{"id": 1}',
        "--message-id", "m", "--correlation-id", "c", "--subject", "s",
        "--group-id", "g", "--reply-to", "r", "--content-type", "application/json",
        "--ttl", "10m", "--priority", "9",
        "--property", "text=5=5", "--property", "int:int=5",
        "--property", "a:b:boolean=true", "--property", f"id:uuid={UUID}",
        "--property", "at:timestamp=1970-01-01T01:00:01+01:00",
        "--annotation", "x-opt-list:json=[1.5]",
    )  # fmt: skip
    message = take(rig, "orders", 1)[0].message
    texts = ("id", "correlation_id", "subject", "group_id", "reply_to", "content_type")
    assert [getattr(message, name) for name in texts] == [*"mcsgr", "application/json"]
    assert (message.durable, message.priority) == (True, 9)
    assert 540 < message.ttl <= 600
    assert (message.inferred, bytes(message.body)) == (True, b'{"id": 1}')
    assert spell(message.properties) == spell(
        {
            "text": "5=5",
            "int": proton.int32(5),
            "a:b": True,
            "id": UUID,
            "at": timestamp(1000),
        }
    )
    assert message.annotations["x-opt-list"] == [1.5]


def test_delayed_message_is_passed_by_a_later_one_and_comes_no_sooner(rig):
    far = '{"$timestamp": "2999-01-01T00:00:00Z"}'
    line = (
        f'{{"body": "far", "annotations": {{"x-opt-scheduled-enqueue-time": {far}}}}}'
    )
    amqp10(rig, "send", "orders", "--json", input=line.encode())
    amqp10(rig, "send", "orders", "next hour", "--delay", "1h")
    before = time.time()
    amqp10(rig, "send", "orders", "soon", "--delay", "300ms")
    assert take(rig, "orders", 1)[0].message.body == "soon"
    assert time.time() - before >= 0.299
    assert rig.client.remaining("orders") == []


def test_json_lines_move_messages_with_every_type_intact(rig):
    nested = {
        1: [TYPED, {"$uuid": "not one"}],
        symbol("array"): Array(proton.UNDESCRIBED, Data.INT, 1, 2),
        "described": Described(symbol("x:y"), "z"),
    }
    messages = [
        Message(
            id=UUID, correlation_id=ulong(2**63), address="to", subject="s",
            reply_to="r", group_id="g", group_sequence=3, reply_to_group_id="h",
            creation_time=1769850000.5, expiry_time=32000000000, priority=7,
            durable=True, properties=TYPED, body=nested,
            annotations={symbol("x-opt-jms-msg-type"): proton.byte(5)},
        ),
        Message(id=b"\xff", body=b"\xff\n", inferred=True, content_encoding="gzip"),
        Message(id=ulong(1), body=b"text", inferred=True, content_type="text/plain"),
        Message(id="1", body=b"a value that is binary"),
        Message(body=[1, "two"], inferred=True),
        Message(body="two\nlines 🦀"),
        Message(subject="no body"),
    ]  # fmt: skip
    for address in ("source", "untouched"):
        rig.client.send(address, *messages)
    lines = amqp10(rig, "receive", "source", "--json", "--count", len(messages))
    assert json.loads(lines.splitlines()[2]) == {
        "message_id": 1,
        "content_type": "text/plain",
        "durable": False,
        "body_type": "data",
        "body": "text",
    }
    amqp10(rig, "send", "moved", "--json", input=lines)

    def contents(address):
        decoded = [it.message for it in take(rig, address, len(messages))]
        # Proton writes them again, since encoders differ in the defaults they spell out.
        return [sections(message.encode()) for message in decoded]

    assert contents("moved") == contents("untouched")
    assert rig.client.remaining("source") == []


def test_files_and_standard_input_arrive_as_data_byte_for_byte(rig, tmp_path):
    mebibyte = 1 << 20
    sizes = [0, 300, mebibyte, 2 * mebibyte, 2 * mebibyte + 1, mebibyte + 5]
    *files, piped = contents = [random.Random(size).randbytes(size) for size in sizes]
    paths = [tmp_path / str(len(content)) for content in files]
    for path, content in zip(paths, files, strict=True):
        path.write_bytes(content)
    amqp10(rig, "send", "files", "--file", *paths, "--file", "-", input=piped)
    received = [it.message for it in take(rig, "files", len(sizes))]
    assert all(message.inferred for message in received)
    assert [bytes(message.body) for message in received] == contents


def test_progress_is_drawn_on_a_terminal(rig):
    screen, terminal = pty.openpty()
    send = subprocess.Popen(
        command(rig, "send", "orders"),
        stdin=subprocess.PIPE,
        stderr=terminal,
        bufsize=0,
        env={**os.environ, "TERM": "xterm"},
    )
    drawn = bytearray()

    def is_drawn():
        send.stdin.write(b"line\n")
        if select.select([screen], [], [], 0.05)[0]:
            drawn.extend(os.read(screen, 4096))
        return b" messages in " in drawn

    with send:
        rig.network.wait(is_drawn, "a progress bar")
    assert send.returncode == 0
    os.close(screen)
    os.close(terminal)
