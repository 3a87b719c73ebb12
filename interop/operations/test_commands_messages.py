"""The commands that read, publish, remove, purge and redrive messages."""

import json
import random
import subprocess

import pytest
from proton import Message

from commands_support import Commands, fields, reject, table
from harness import unique
from operations_support import run


@pytest.fixture
def amqp10(broker):
    return Commands(broker)


def numbered(count):
    return [
        Message(body=f"m{n}", id=n, properties={"n": n}, durable=True)
        for n in range(count)
    ]


@pytest.fixture
def queue(network):
    """m0 and m1 are dead, m2 is locked, and m3 to m5 are ready."""
    name, client = unique("q"), network.connect()
    client.send(name, *numbered(6))
    reject(client.consume(name, credit=2), 2)
    client.consume(name).take()
    return name


def test_peek_picks_by_state_and_selector(amqp10, queue):
    for name, flags, bodies in [
        (queue, [], "m2 m3 m4 m5"),
        (queue, ["--state", "locked"], "m2"),
        (queue, ["--state", "ready", "--selector", "n < 5"], "m3 m4"),
        (queue, ["--state", "scheduled"], ""),
        (queue, ["--dead"], "m0 m1"),
        (f"{queue}/$deadletterqueue", ["--selector", "n = 1"], "m1"),
    ]:
        assert amqp10.bodies("queue", name, *flags) == bodies.split()
    [row] = amqp10.table("queue", "peek", queue, "--limit", 1)
    assert (row["SEQUENCE"], row["STATE"], row["ID"], row["BODY"]) == (
        "3",
        "locked",
        "2",
        "m2",
    )
    assert (
        "no such customer"
        in amqp10.table("queue", "peek", queue, "--dead")[0]["DESCRIPTION"]
    )
    assert "no other --state" in amqp10.error(
        "queue", "peek", queue, "--dead", "--state=ready"
    )
    assert "selector" in amqp10.error("queue", "peek", queue, "--selector", "n =")


def test_a_long_list_follows_its_pages_and_survives_a_closed_pipe(amqp10, broker):
    name, bodies = unique("q"), [f"{n:040}" for n in range(2100)]
    amqp10("send", name, stdin="\n".join(bodies))
    assert amqp10.bodies("queue", name) == bodies
    assert len(amqp10.table("queue", "peek", name, "--limit", 1001)) == 1001
    first = run(broker, "queue", "peek", name)
    assert len(table(first.stdout)) == 20 and "--all" in first.stderr
    code, shown = amqp10.at_terminal("queue", "peek", name, "--all")
    assert code == 0 and "listing 2,000" in shown
    for flags in [], ["--json"]:
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with amqp10.spawn("queue", "peek", name, "--all", *flags, **pipes) as process:
            process.stdout.readline()
            process.stdout.close()
            assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_get_shows_one_message(amqp10, queue):
    text = amqp10("queue", "get", queue, 2, "--dead")
    shown = fields(text)
    assert (shown["state"], shown["died in"], shown["n"]) == ("dead", queue, "1")
    assert text.endswith("Body (text)\nm1\n")
    assert amqp10.json("queue", "get", queue, 4)["message"]["body"] == "m3"
    assert amqp10("queue", "get", f"{queue}/$DeadLetterQueue", 1, "--body") == "m0"
    assert "no such message" in amqp10.error("queue", "get", queue, 1)
    assert "--json" in amqp10.error("queue", "get", queue, 4, "--body", "--json")


def test_a_large_body_comes_out_as_it_went_in(amqp10, network):
    name, body = unique("q"), random.Random(8).randbytes(12 << 20)
    network.connect().send(name, Message(body=body, inferred=True, subject="large"))
    assert amqp10.table("queue", "peek", name)[0]["BODY"] == "(binary)"
    assert amqp10.bytes("queue", "get", name, 1, "--body") == body
    message = Message()
    message.decode(amqp10.bytes("queue", "get", name, 1, "--encoded"))
    assert (message.subject, bytes(message.body)) == ("large", body)
    code, shown = amqp10.at_terminal("queue", "get", name, 1, "--encoded")
    assert code == 1 and "a file or a pipe" in shown


def test_a_client_gets_what_is_published(amqp10, network, tmp_path):
    name, file = unique("q"), tmp_path / "body"
    file.write_bytes(b"\xff\x00")
    assert "there is no queue" in amqp10.error("queue", "publish", name, "lost")
    amqp10("queue", "create", name)
    more = json.dumps({"message_id": "o-1", "properties": {"n": 5}})
    amqp10(
        "queue",
        "publish",
        name,
        "hi",
        "--subject=s",
        "--property=a=b=c",
        "--fields",
        more,
    )
    amqp10("queue", "publish", name, "--file", file)
    amqp10("queue", "publish", name, "--file", "-", stdin="piped")
    first, second, third = (
        it.message for it in network.connect().consume(name, 3).expect(3)
    )
    assert (first.body, first.id, first.subject, first.durable) == (
        "hi",
        "o-1",
        "s",
        True,
    )
    assert first.properties == {"a": "b=c", "n": 5}
    assert (bytes(second.body), bytes(third.body)) == (b"\xff\x00", b"piped")
    assert "cannot read" in amqp10.error(
        "queue", "publish", name, "--file", tmp_path / "none"
    )
    assert "`bdy`" in amqp10.error(
        "queue", "publish", name, "--fields", '{"bdy": 1}', code=2
    )


def test_remove_takes_only_the_message_that_is_meant(amqp10, queue):
    assert "pass --yes" in amqp10.error("queue", "remove", queue, 5)
    assert "a consumer holds" in amqp10.error("queue", "remove", queue, 3, "--yes")
    amqp10("queue", "remove", queue, 4, "--yes")
    amqp10("queue", "remove", queue, 1, "--dead", "--yes")
    assert amqp10.bodies("queue", queue) == ["m2", "m4", "m5"]
    assert amqp10.bodies("queue", queue, "--dead") == ["m1"]


@pytest.mark.parametrize(
    "suffix, flags, live, dead",
    [
        ("", [], "m2", "m0 m1"),
        ("", ["--selector", "n = 4"], "m2 m3 m5", "m0 m1"),
        ("", ["--limit", 2], "m2 m5", "m0 m1"),
        ("", ["--sequence", "4,6"], "m2 m4", "m0 m1"),
        ("", ["--state", "scheduled"], "m2 m3 m4 m5", "m0 m1"),
        ("", ["--dead"], "m2 m3 m4 m5", ""),
        ("/$DeadLetterQueue", ["--limit", 1], "m2 m3 m4 m5", "m1"),
    ],
)
def test_purge_takes_only_what_is_meant(broker, queue, suffix, flags, live, dead):
    amqp10 = Commands(broker, AMQP10_YES="true", AMQP10_DEAD="true", AMQP10_LIMIT="1")
    assert "pass --yes" in amqp10.error("queue", "purge", queue + suffix, *flags)
    count = amqp10.json("queue", "purge", queue + suffix, *flags, "--yes")["count"]
    assert count == 6 - len(f"{live} {dead}".split())
    assert amqp10.bodies("queue", queue) == live.split()
    assert amqp10.bodies("queue", queue, "--dead") == dead.split()


def test_only_a_terminal_is_asked_and_shown_progress(amqp10, broker, queue):
    code, shown = amqp10.at_terminal("queue", "purge", queue, typed="yes\n")
    assert code == 0
    for part in "This will delete 3 messages", "purging", "0/3", "purged 3 messages":
        assert part in shown
    done = run(broker, "queue", "redrive", queue)
    assert (done.stdout, done.stderr) == (
        f"sent 2 dead letters back to the queue {queue}\n",
        "",
    )


@pytest.mark.parametrize(
    "kind, parent_kind, word",
    [("subscription", "topic", "Subscriptions"), ("group", "stream", "groups")],
)
def test_dead_letters_go_back_only_to_where_they_died(
    amqp10, network, kind, parent_kind, word
):
    parent, client = unique("p"), network.connect()
    name = f"{parent}/one"
    amqp10(parent_kind, "create", parent)
    for child in name, f"{parent}/other":
        amqp10(kind, "create", child)
    client.send(parent, *numbered(5))
    reject(client.consume(f"{parent}/{word}/one", credit=5), 5)
    for flags in ["--sequence", 4], ["--selector", "n = 2"], ["--limit", 1]:
        assert amqp10.json(kind, "redrive", name, *flags)["count"] == 1
    assert amqp10.bodies(kind, name, "--dead") == ["m1", "m4"]
    amqp10(kind, "remove", name, 2, "--dead", "--yes")
    assert amqp10.json(kind, "purge", name, "--dead", "--yes")["count"] == 1
    again = client.consume(f"{parent}/{word}/one", credit=5).expect(3)
    assert sorted(it.message.body for it in again) == ["m0", "m2", "m3"]
    column = "LAG" if kind == "group" else "MESSAGES"
    assert (
        amqp10.table(kind, "list", "--search", f"{parent}/{word}/other")[0][column]
        == "5"
    )


def test_no_text_can_command_the_terminal(amqp10, network):
    odd, name = "a\x1b[2J\x9b\u202e\r\x7fz", unique("q\u202e")
    client = network.connect()
    client.send(name, Message(body=odd, id=odd, subject=odd, properties={odd: odd}))
    client.consume(name).take()
    for words in [
        ("queue", "list"),
        ("queue", "show", name),
        ("queue", "peek", name),
        ("queue", "get", name, 1),
        ("status", "--stalled", "0s"),
    ]:
        for flags in [], ["--json"]:
            text = amqp10.bytes(*words, *flags).decode()
            assert "202e" in text and text.replace("\n", "").isprintable(), words
    assert amqp10.bodies("queue", name) == [odd]
    assert amqp10.bytes("queue", "get", name, 1, "--body") == odd.encode()
    shown = amqp10.at_terminal("queue", "get", name, 1, "--body")[1]
    assert shown == r"a\u{1b}[2J\u{9b}\u{202e}\r\u{7f}z" + "\r\n"
    assert "\u202e" not in amqp10.error("queue", "purge", name)
