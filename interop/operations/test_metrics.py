"""`/metrics`: its format, who sees what, the bound on its series, and the alert rules."""

import re
import socket
import time
from pathlib import Path

import pytest
import yaml

from harness import HOST
from metrics_support import AGE, Scrape
from operations_support import Api, eventually, path_of
from raw_peer import Client, Composite, message, numbered

ALERTS = Path(__file__).parents[2] / "deploy" / "alerts.yml"
REJECTED = Composite("rejected")
MIB = 1 << 20

USERS = """
[[user]]
name = "admin"
password = "secret"
virtual_hosts = ["*"]
manage = ["*"]

[[user]]
name = "prometheus"
password = "secret"
monitor = true

[[user]]
name = "shop"
password = "secret"
send = ["orders"]

[[user]]
name = "nobody"
password = "secret"
virtual_hosts = []

[[queue]]
name = "orders"

[[queue]]
name = "payroll"
"""


def create(node, *names):
    for name in names:
        Api(node).put(path_of("queues", name), {})


def reject(client, queue, count):
    client.fill(queue, numbered(count))
    link = client.session().receiver(queue, credit=count)
    for delivery in link.take(count):
        link.settle(delivery, REJECTED)
    link.detach()


def test_every_family_has_a_type_and_help_and_no_series_comes_twice(broker):
    create(broker, broker.queue())
    scrape = Scrape(broker)
    assert scrape.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    for family in scrape.families:
        assert family.type in ("counter", "gauge", "histogram"), family.name
        assert family.documentation, family.name
    series = [(it.name, *sorted(it.labels.items())) for it in scrape.samples]
    assert len(set(series)) == len(series)


@pytest.mark.parametrize("name", ['a"b', "c\\", "d\\n", 'e",kind="f"} 1', "größe #1"])
def test_any_name_comes_back_as_it_is(broker, name):
    with Client(broker) as client:
        client.fill(name, numbered(2))
    assert Scrape(broker).value("amqp10_messages", name=name, state="ready") == 2


def test_entities_of_one_name_are_told_apart_by_kind_and_virtual_host(
    start_node, tmp_path
):
    definitions = tmp_path / "definitions.json"
    definitions.write_text('{"vhosts": [{"name": "other"}]}')
    node = start_node("--rabbitmq-definitions", definitions)
    with Client(node) as client:
        client.fill("queue://same", numbered(1))
        client.fill("stream://same", numbered(2))
        session = client.connect(hostname="vhost:other").begin()
        session.sender("same").put(*map(message, numbered(3)))
    samples = Scrape(node).select("amqp10_published_total", name="same")
    found = {(it.labels["vhost"], it.labels["kind"], it.value) for it in samples}
    assert found == {("/", "queue", 1), ("/", "stream", 2), ("other", "queue", 3)}


def test_node_reports_its_journal_and_its_resources(start_configured):
    before = time.time()
    node = start_configured('memory_limit = "100MiB"\nmin_free_disk = "1MiB"')
    with Client(node) as client:
        link, first = client.session().sender("orders"), Scrape(node)
        for _ in range(5):
            link.put(message(bytes(20_000)))
        scrape = Scrape(node)

    def rise(metric, **labels):
        return scrape.value(metric, **labels) - first.value(metric, **labels)

    sizes = "amqp10_batch_size_bytes"
    assert (
        rise(f"{sizes}_bucket", le="65536.0") - rise(f"{sizes}_bucket", le="16384.0")
        == 5
    )
    assert 100_000 < rise(f"{sizes}_sum") < 110_000
    assert rise("amqp10_sync_duration_seconds_count") == rise(f"{sizes}_count")
    assert 0 < scrape.value("amqp10_sync_duration_seconds_sum") < time.time() - before
    for histogram in (sizes, "amqp10_sync_duration_seconds"):
        buckets = [it.value for it in scrape.select(f"{histogram}_bucket")]
        assert buckets == sorted(buckets)
        count = scrape.value(f"{histogram}_count")
        assert scrape.value(f"{histogram}_bucket", le="+Inf") == count

    assert scrape.value("amqp10_messages_bytes") == 5 * len(message(bytes(20_000)))
    assert scrape.value("amqp10_connections") == 1
    assert scrape.value("amqp10_memory_limit_bytes") == 100 * MIB
    assert MIB < scrape.value("process_resident_memory_bytes") < 1000 * MIB
    assert before - 0.001 <= scrape.value("process_start_time_seconds") <= time.time()
    assert scrape.value("amqp10_disk_used_bytes") > 100_000
    assert scrape.value("amqp10_disk_min_free_bytes") == MIB
    assert scrape.value("amqp10_disk_free_bytes") > MIB
    assert scrape.value("amqp10_disk_low") == 0
    assert scrape.value("amqp10_producers_held_back") == 0
    version = Api(node).get("/overview")["version"]
    assert scrape.value("amqp10_build_info", version=version) == 1


def test_low_disk_shows_as_holding_producers_back(start_configured):
    scrape = Scrape(start_configured('min_free_disk = "1000000GiB"'))
    assert scrape.value("amqp10_disk_low") == 1
    assert scrape.value("amqp10_producers_held_back") == 1


def test_login_sees_its_own_entities_and_only_a_monitor_sees_the_node(start_configured):
    node = start_configured(USERS)
    assert Api(node).fetch("GET", "/metrics").status == 401
    assert Api(node, "shop", "wrong").fetch("GET", "/metrics").status == 401
    assert Api(node, "nobody", "secret").fetch("GET", "/metrics").status == 403
    for user in ("admin", "prometheus"):
        scrape = Scrape(node, user, "secret")
        assert scrape.names() == {"orders", "payroll"}
        assert scrape.select("amqp10_disk_free_bytes")
    scrape = Scrape(node, "shop", "secret")
    assert scrape.names() == {"orders"}
    assert scrape.sum("amqp10_entities") == 1
    of_no_entity = {it.name for it in scrape.samples if "name" not in it.labels}
    assert of_no_entity == {"amqp10_entities", "amqp10_entities_left_out"}


def test_entities_beyond_the_limit_are_summed_and_displace_none(start_configured):
    node = start_configured("[limits]\nmetric_entities = 4")
    create(node, "m1", "m2", "m3", "m4", "m5")
    first = Scrape(node)
    assert first.names() == {"m1", "m2", "m3", "m4"}
    with Client(node) as client:
        for number in range(20):
            client.fill(f"a{number}", numbered(2))
    scrape = Scrape(node)
    assert scrape.names() == first.names()
    assert len(scrape.samples) == len(first.samples)
    assert scrape.value("amqp10_entities_left_out") == 21
    assert scrape.value("amqp10_entities", kind="queue", lifetime="durable") == 25
    assert scrape.value("amqp10_messages", name="", state="ready") == 40
    assert scrape.value("amqp10_node_published_total") == 40


def test_entities_in_trouble_take_up_to_half_of_the_places(start_configured):
    node = start_configured("[limits]\nmetric_entities = 4")
    create(node, *(f"q{number}" for number in range(1, 9)))
    api, seniors = Api(node), {"q1", "q2"}
    with Client(node) as client:
        client.fill("topic://unwanted", numbered(1))
        assert Scrape(node).names() == seniors | {"q3", "unwanted"}
        for queue, dead in (("q6", 1), ("q7", 8), ("q8", 2)):
            reject(client, queue, dead)
    scrape = Scrape(node)
    assert scrape.names() == seniors | {"q7", "q8"}
    assert scrape.value("amqp10_dead_letters", name="", kind="queue") == 1
    for queue in ("q6", "q7", "q8"):
        api.post(f"/queues/{queue}/purge", {"state": "dead"})
    assert Scrape(node).names() == seniors | {"q3", "unwanted"}


def test_with_no_places_there_are_only_sums(start_configured):
    node = start_configured("[limits]\nmetric_entities = 0")
    with Client(node) as client:
        client.fill("orders", numbered(3))
    scrape = Scrape(node)
    assert scrape.names() == set()
    assert scrape.sum("amqp10_messages") == 3


def test_temporary_queues_have_no_names_and_their_end_sets_no_counter_back(start_node):
    node = start_node()
    with Client(node) as client:
        session = client.session()
        for count in (2, 3):
            link = session.receiver(None, source=Composite("source", dynamic=True))
            client.fill(link.remote.source.address, numbered(count))
        eventually(lambda: Scrape(node).value(AGE, name="") > 0, "an age")
        scrape = Scrape(node)
    assert scrape.names() == set()
    assert scrape.value("amqp10_messages", kind="queue", state="ready") == 5
    assert scrape.value("amqp10_consumers", kind="queue") == 2
    assert scrape.value("amqp10_entities", kind="queue", lifetime="temporary") == 2
    assert scrape.value("amqp10_entities_left_out") == 0

    eventually(lambda: not Scrape(node).sum("amqp10_entities"), "the queues to go")
    scrape = Scrape(node)
    assert scrape.value("amqp10_node_published_total") == 5
    assert scrape.value("amqp10_node_exits_total", reason="deleted") == 5


def test_crash_takes_back_no_count_that_was_scraped(start_node):
    node = start_node()
    with Client(node) as client:
        client.fill("orders", numbered(3))
        link = client.session().receiver("orders", credit=3)
        for delivery in link.take(3):
            link.settle(delivery, Composite("released"))
        link.flow(3)
        link.take(3)
        assert Scrape(node).value("amqp10_redelivered_total") == 3
        node.crash_and_restart()
    assert Scrape(node).value("amqp10_redelivered_total") == 3


def test_alert_rules_name_only_metrics_and_labels_that_exist(start_configured):
    with socket.create_server((HOST, 0)) as holder:
        port = holder.getsockname()[1]
    node = start_configured(
        '[[topic]]\nname = "events"\nsubscription = [{ name = "audit" }]\n'
        '[[queue]]\nname = "orders"\n[[stream]]\nname = "clicks"\n'
        '[[peer]]\nname = "hq"\npush = [{ from = "orders", to = "orders" }]\n'
        '[cluster]\nname = "a"\nsecret = "the secret of a cluster of one"\n'
        f'members = {{ a = "{HOST}:{port}" }}'
    )
    Api(node).put(path_of("groups", "clicks/groups/billing"), {})
    scrape, groups = Scrape(node), yaml.safe_load(ALERTS.read_text())["groups"]
    expressions = " ".join(rule["expr"] for it in groups for rule in it["rules"])
    selectors = re.findall(r"\b((?:amqp10|process)_\w+)(?:\{(.*?)\})?", expressions)
    assert len(selectors) > 20
    for metric, matchers in selectors:
        assert scrape.select(metric), metric
        for label, values in re.findall(r'(\w+)=~?"(.*?)"', matchers):
            # Prometheus adds the job.
            for value in values.split("|") if label != "job" else ():
                assert scrape.select(metric, **{label: value}), (metric, label, value)
