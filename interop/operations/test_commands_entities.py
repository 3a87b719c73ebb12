"""The commands that list, make, change and delete entities and bindings."""

import pytest

from commands_support import Commands, fields
from harness import unique
from operations_support import path_of


@pytest.fixture
def amqp10(broker):
    return Commands(broker)


@pytest.mark.parametrize(
    "kind, parent_kind, word",
    [
        ("queue", None, None),
        ("topic", None, None),
        ("stream", None, None),
        ("subscription", "topic", "Subscriptions"),
        ("group", "stream", "groups"),
    ],
)
def test_each_kind_is_created_listed_shown_and_deleted(
    amqp10, api, kind, parent_kind, word
):
    name = base = unique("é/a b?#%2F+&.")
    if parent_kind:
        amqp10(parent_kind, "create", base)
        name = f"{base}/{word}/child"
    assert amqp10(kind, "create", name) == f"created the {kind} {name}\n"
    assert "exists" in amqp10.error(kind, "create", name)
    entity = api.get(path_of(f"{kind}s", name))
    assert amqp10.json(kind, "show", name) == entity
    assert amqp10.json(kind, "list", "--search", base) == [entity]
    assert [row["NAME"] for row in amqp10.table(kind, "list", "--search", base)] == [
        name
    ]
    assert fields(amqp10(kind, "show", name))[kind] == name
    assert amqp10.json(kind, "consumers", name) == []
    assert amqp10.json(kind, "delete", name, "--yes") == entity
    assert f"there is no {kind}" in amqp10.error(kind, "show", name)


def test_settings_are_written_as_in_the_config_file(amqp10):
    name = unique("q")
    given = [
        "max_deliveries=3",
        "ttl=10m",
        "dead_letter=false",
        'overflow="drop-oldest"',
    ]
    given.append('retry_delay={ first = "1s", max = "5m" }')
    made = amqp10.json("queue", "create", name, *(f"--set={it}" for it in given))[
        "settings"
    ]
    assert made == made | {
        "max_deliveries": 3,
        "ttl": "10m",
        "dead_letter": False,
        "overflow": "drop-oldest",
        "retry_delay": {"first": "1s", "max": "5m"},
    }
    shown = fields(amqp10("queue", "show", name))["retry_delay"].replace("5m", "9m")
    amqp10(
        "queue",
        "update",
        name,
        "--set",
        f"retry_delay={shown}",
        "--unset",
        "max_deliveries",
    )
    changes = {"max_deliveries": 10, "retry_delay": {"first": "1s", "max": "9m"}}
    assert amqp10.json("queue", "show", name)["settings"] == made | changes


@pytest.mark.parametrize(
    "words, code, complaint",
    [
        ("queue create x --set tl=1m", 1, "unknown setting `tl`"),
        ("queue create x --set ttl=1", 1, "expected a duration"),
        ("queue create x --set ttl", 2, "expected KEY=VALUE"),
        ("queue create x --set retry_delay={first=1s}", 2, "a table is written as"),
        ("queue update x --set ttl=1m --unset ttl", 1, "`ttl` is given twice"),
        ("queue update x", 1, "say what to change"),
        ("queue create x --routing fanout", 2, "--routing does not apply to a queue"),
        ("stream peek x --dead", 2, "--dead does not apply to a stream"),
        ("stream purge x", 2, "unrecognized subcommand"),
        ("topic peek x", 2, "unrecognized subcommand"),
        ("queue show /$DeadLetterQueue", 1, "names no queue"),
        ("subscription create a/b/c", 1, "TOPIC/Subscriptions/NAME"),
        ("group create a", 1, "STREAM/groups/NAME"),
        ("queue list --vhost nowhere", 1, "no virtual host"),
    ],
)
def test_a_mistake_is_named(amqp10, words, code, complaint):
    assert complaint in amqp10.error(*words.split(), code=code)


def test_a_short_name_serves_only_while_it_is_unambiguous(amqp10):
    one, other, child = unique("t"), unique("t"), unique("s")
    for topic in one, other:
        amqp10("topic", "create", topic)
    amqp10("subscription", "create", f"{one}/{child}")
    amqp10("subscription", "create", f"{one}/{child}-too")
    address = f"{one}/Subscriptions/{child}"
    for name in (
        child,
        f"{one}/{child}",
        f"{one}/subscriptions/{child}",
        f"topic://{address}",
    ):
        assert amqp10.json("subscription", "show", name)["name"] == address
    amqp10("subscription", "create", f"{other}/{child}")
    complaint = amqp10.error("subscription", "delete", child, "--yes")
    assert address in complaint and f"{other}/Subscriptions/{child}" in complaint
    assert len(amqp10.json("subscription", "list", "--parent", one)) == 2
    assert "there is no subscription" in amqp10.error(
        "subscription", "show", child[:-1]
    )


def test_lists_are_sorted_and_limited(amqp10):
    base = unique("q")
    for count in 1, 3, 2:
        amqp10("send", f"{base}-{count}", stdin="m\n" * count)
    rows = amqp10.table(
        "queue", "list", "--search", base, "--sort", "messages", "--limit", 2
    )
    assert [(row["NAME"], row["READY"]) for row in rows] == [
        (f"{base}-3", "3"),
        (f"{base}-2", "2"),
    ]


def test_a_deletion_needs_consent(broker):
    amqp10, name = Commands(broker, AMQP10_YES="true"), unique("q")
    amqp10("send", name, "kept")
    assert "with its 1 message, and there is no terminal" in amqp10.error(
        "queue", "delete", name
    )
    assert "itself" in amqp10.error(
        "queue", "delete", f"{name}/$DeadLetterQueue", "--yes"
    )
    amqp10.error("queue", "delete", name, "--yes", "--if-empty")
    for typed in "\n", "no\n", "yesterday\n", "\x04":
        code, shown = amqp10.at_terminal("queue", "delete", name, typed=typed)
        assert (
            code == 1
            and f"This will delete the queue {name} with its 1 message" in shown
        )
    assert amqp10.bodies("queue", name) == ["kept"]
    assert amqp10.at_terminal("queue", "delete", name, typed="y\n")[0] == 0
    assert amqp10.json("queue", "list", "--search", name) == []


def test_bindings_decide_what_a_topic_passes_on(amqp10):
    topic, queue = unique("t"), unique("q")
    amqp10("topic", "create", topic)
    amqp10("queue", "create", queue)
    amqp10("binding", "create", topic, queue, "--key", "order.*")
    amqp10(
        "binding", "create", topic, queue, "--name", "eu", "--selector", "region = 'eu'"
    )
    rows = amqp10.table("binding", "list", "--source", topic)
    assert [(row["KEY"], row["FILTER"]) for row in rows] == [
        ("order.*", "-"),
        ("-", "region = 'eu'"),
    ]
    amqp10("topic", "publish", topic, "by key", "--subject", "order.new")
    amqp10("topic", "publish", topic, "by selector", "--property", "region=eu")
    assert "so it is gone" in amqp10.error("topic", "publish", topic, "by neither")
    assert amqp10.bodies("queue", queue) == ["by key", "by selector"]
    [row] = amqp10.table("topic", "list", "--search", topic)
    assert (row["ROUTED"], row["UNROUTABLE"]) == ("2", "1")

    delete = "binding", "delete", topic, queue
    assert "2 bindings" in amqp10.error(*delete, "--yes")
    assert "no such binding" in amqp10.error(*delete, "--kind", "stream", "--yes")
    assert "pass --yes" in amqp10.error(*delete, "--key", "order.*")
    amqp10(*delete, "--key", "order.*", "--yes")
    assert [
        it["name"] for it in amqp10.json("binding", "list", "--destination", queue)
    ] == ["eu"]
    amqp10(*delete, "--yes")
    assert amqp10.json("binding", "list", "--source", topic) == []


def test_a_subscriptions_selector_is_set_and_then_changed_by_its_binding(amqp10):
    topic = unique("t")
    made = amqp10.json("topic", "create", topic, "--routing", "fanout")
    assert made["settings"]["routing"] == "fanout"
    amqp10("subscription", "create", f"{topic}/s", "--selector", "n = 'a'")
    amqp10("topic", "publish", topic, "first", "--property", "n=a")
    amqp10(
        "binding", "create", topic, f"{topic}/Subscriptions/s", "--selector", "n = 'b'"
    )
    amqp10.error("topic", "publish", topic, "second", "--property", "n=a")
    amqp10("topic", "publish", topic, "third", "--property", "n=b")
    assert amqp10.bodies("subscription", f"{topic}/s") == ["first", "third"]


def test_a_group_starts_and_is_rewound_where_it_is_told(amqp10):
    stream = unique("s")
    group = f"{stream}/billing"
    amqp10("stream", "create", stream)
    for body in "abcd":
        amqp10("stream", "publish", stream, body)
    assert [row["OFFSET"] for row in amqp10.table("stream", "peek", stream)] == list(
        "0123"
    )
    assert amqp10.json("group", "create", group, "--start", "next")["lag"] == 0
    for place, lag in (
        ("first", 4),
        ("next", 0),
        ("1h", 4),
        ("2999-01-01T00:00:00Z", 0),
        (1, 3),
    ):
        assert amqp10("group", "rewind", group, place).endswith(f"lag is now {lag}\n")
    assert amqp10.table("group", "list", "--parent", stream)[0]["LAG"] == "3"
    assert "group rewind" in amqp10.error("group", "purge", group, "--yes")
    assert amqp10("receive", f"{stream}/groups/billing", "--count", 3) == "b\nc\nd\n"
