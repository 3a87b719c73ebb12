"""Trace context passes through untouched, and spans reach a collector."""

import json
import os
import time
import uuid

import pytest
from azure.servicebus import ServiceBusClient, ServiceBusMessage

from collector import Collector
from features import annotated, reader, tagged, take_all
from harness import HOST, free_port
from operations_support import eventually, run
from raw_peer import (
    ACCEPTED,
    APPLICATION_PROPERTIES,
    FAILED,
    MESSAGE_ANNOTATIONS,
    REJECTED,
    RELEASED,
    SETTLED,
    Client,
    Composite,
    Raw,
    Symbol,
    ULong,
    encode,
    message,
    section,
)
from test_transactions import Controller
from tls_node import make_certificates

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
TRACEPARENT = f"00-{TRACE}-{PARENT}-01"
CONTEXT = {
    "traceparent": TRACEPARENT,
    "tracestate": "rojo=00f067aa0ba902b7,congo=t61rcWkgMzE",
    "Diagnostic-Id": TRACEPARENT,
}
TRACED = tagged(b"the-body", **CONTEXT)
PRODUCER, CONSUMER = 4, 5  # OTLP's kinds of span
FIRST = {Symbol("rabbitmq:stream-offset-spec"): "first"}
ENTITIES = """
    [[queue]]
    name = "orders"
    [[queue]]
    name = "inbox"
    forward_to = "orders"
    [[queue]]
    name = "tiny"
    max_length = 1
    [[queue]]
    name = "hasty"
    lock_timeout = "100ms"
    [[topic]]
    name = "events"
    subscription = [{ name = "audit" }]
    [[stream]]
    name = "clicks"
"""


@pytest.fixture(autouse=True)
def prompt_exports(monkeypatch):
    for name in [it for it in os.environ if it.startswith("OTEL_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "20")


@pytest.fixture
def collector():
    with Collector() as collector:
        yield collector


@pytest.fixture
def start(start_configured, collector):
    """`start()` gives a node that exports to the collector, and its client."""
    clients = []

    def start(*flags, settings="", url=collector.url):
        flags += ("--otlp-endpoint", url) if url else ()
        clients.append(Client(start_configured(settings + ENTITIES, *flags)))
        return clients[-1].broker, clients[-1]

    yield start
    for client in clients:
        client.__exit__()


def stop(node):
    """Stops a node in order, and returns its log."""

    node.process.terminate()
    assert node.process.wait(timeout=8) == 0
    return node.log.read_text()


def finish(client, collector):
    """All the spans that the client's work gives."""
    client.__exit__()
    assert "lost spans" not in stop(client.broker)
    return collector.wait_for(0)


def endings(spans):
    return [span.ending for span in spans]


def warning(node, words):
    def lines():
        return [it for it in node.log.read_text().splitlines() if words in it]

    (line,) = eventually(lines, f"a warning of {words!r}")
    assert "WARN" in line
    return line


def service_bus(node):
    return ServiceBusClient.from_connection_string(
        f"Endpoint=sb://{node.host}:{node.port};SharedAccessKeyName=name;"
        "SharedAccessKey=key;UseDevelopmentEmulator=true;",
        retry_total=0,
    )


class TestPassingThrough:
    @pytest.mark.parametrize("exports", [False, True], ids=["off", "on"])
    @pytest.mark.parametrize("dialect", ["standard", "jms", "azure", "rabbitmq"])
    def test_context_is_untouched_on_every_route(self, start, dialect, exports):
        _, client = start() if exports else start(url=None)
        product = {Symbol("product"): "QpidJMS"} if dialect == "jms" else None
        session = client.connect(properties=product).begin()
        if dialect == "azure":
            session.sender("$cbs")
        annotations = {Symbol(key): value for key, value in CONTEXT.items()}
        payload = section(MESSAGE_ANNOTATIONS, annotations) + TRACED

        def spelled(name):
            is_plain = dialect != "rabbitmq" or name.startswith("events")
            return name if is_plain else f"/queues/{name.replace('/', '%2F')}"

        def check(source, outcome=ACCEPTED, **terminus):
            link = reader(session, spelled(source), **terminus)
            link.flow(1)
            delivery = link.take_one()
            link.settle(delivery, outcome)
            link.detach()
            for code in (MESSAGE_ANNOTATIONS, APPLICATION_PROPERTIES):
                assert delivery.section(code).items() >= CONTEXT.items(), source
            return delivery.section(MESSAGE_ANNOTATIONS)

        session.receiver("clicks/groups/billing").detach()
        for target in ("inbox", "events", "clicks"):
            session.sender(spelled(target)).put(payload)
        stamps = check("orders", FAILED)
        assert ("x-opt-sequence-number" in stamps) == (dialect == "azure")
        check("orders", REJECTED)
        check("orders/$DeadLetterQueue")
        check("events/Subscriptions/audit")
        check("clicks", filter=FIRST)
        check("clicks/groups/billing")

    def test_context_survives_a_dead_letter_exchange_and_a_crash(self, start, tmp_path):
        place = {"vhost": "/", "durable": True}
        arguments = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"}
        queues = [{"name": "work", "arguments": arguments}, {"name": "dead"}]
        definitions = tmp_path / "definitions.json"
        definitions.write_text(json.dumps({"queues": [it | place for it in queues]}))
        node, client = start("--rabbitmq-definitions", definitions)
        session = client.session()
        session.sender("/queues/work").put(
            annotated(b"", "traceparent", TRACEPARENT), TRACED
        )
        node.crash_and_restart()
        session = client.session()
        work = session.receiver("/queues/work", credit=2)
        for delivery in work.take(2):
            work.settle(delivery, REJECTED)
        first, second = session.receiver("/queues/dead", credit=2).take(2)
        assert first.section(MESSAGE_ANNOTATIONS)["traceparent"] == TRACEPARENT
        assert "x-opt-deaths" in first.section(MESSAGE_ANNOTATIONS)
        assert second.bare == TRACED

    def test_azures_sdk_keeps_its_context_and_each_of_a_batch_has_spans(
        self, start, collector
    ):
        node, client = start()
        parents = [f"{number:016x}" for number in (1, 2)]
        contexts = [{"Diagnostic-Id": f"00-{TRACE}-{it}-01"} for it in parents]
        with service_bus(node) as bus:
            with bus.get_queue_sender("orders") as sender:
                batch = [
                    ServiceBusMessage("x", application_properties=it) for it in contexts
                ]
                sender.send_messages([*batch, ServiceBusMessage("untraced")])
            with bus.get_queue_receiver("orders") as receiver:
                for context in contexts:
                    (received,) = receiver.receive_messages(1, 10)
                    kept = received.application_properties[b"Diagnostic-Id"]
                    assert kept.decode() == context["Diagnostic-Id"]
                    receiver.complete_message(received)
        spans = finish(client, collector)
        assert [(it.parent_span_id.hex(), *it.ending) for it in spans] == [
            (parent, f"{operation} orders", "accepted", None)
            for operation in ("enqueue", "deliver")
            for parent in parents
        ]


class TestSpans:
    def test_an_arrival_and_a_delivery_are_children_of_the_message(
        self, start, collector
    ):
        _, client = start()
        session = client.connect(container_id="billing-1").begin()
        head = Composite("properties", message_id="order-7", correlation_id=ULong(42))
        payload = encode(head) + TRACED
        began = time.time_ns()
        session.sender("orders").put(payload)
        accepted = time.time_ns()
        (arrival,) = collector.wait_for(1)
        asked = time.time_ns()
        link = session.receiver("orders", credit=1)
        held = link.take_one()
        settled = time.time_ns()
        link.settle(held)
        _, delivery = collector.wait_for(2)

        for span in (arrival, delivery):
            assert (span.trace_id.hex(), span.parent_span_id.hex()) == (TRACE, PARENT)
            assert span.trace_state == CONTEXT["tracestate"]
            assert span.resource["service.name"] == "amqp10"
            for key, value in {
                "messaging.system": "amqp10",
                "messaging.destination.name": "orders",
                "messaging.message.id": "order-7",
                "messaging.message.conversation_id": "42",
                "messaging.client.id": "billing-1",
                "network.peer.address": HOST,
                "network.peer.port": session.connection.socket.getsockname()[1],
                "amqp10.virtual_host": "/",
            }.items():
                assert span[key] == value, key
        assert arrival.ending == ("enqueue orders", "accepted", None)
        assert delivery.ending == ("deliver orders", "accepted", None)
        assert (arrival.kind, arrival["messaging.operation.type"]) == (
            CONSUMER,
            "receive",
        )
        assert (delivery.kind, delivery["messaging.operation.type"]) == (
            PRODUCER,
            "send",
        )
        assert (
            began < arrival.start_time_unix_nano < arrival.end_time_unix_nano < accepted
        )
        assert (
            asked
            < delivery.start_time_unix_nano
            < settled
            < delivery.end_time_unix_nano
        )
        waited = delivery["amqp10.queue_time_ms"]
        assert (asked - accepted) // 10**6 <= waited <= (settled - began) // 10**6 + 1
        assert delivery["messaging.message.envelope.size"] == len(payload)
        for path, headers, body in collector.requests:
            assert (path, headers["Content-Type"]) == (
                "/v1/traces",
                "application/x-protobuf",
            )
            assert b"the-body" not in body

    def test_only_a_valid_sampled_context_gives_spans(self, start, collector):
        _, client = start()
        good = [
            annotated(b"", "traceparent", TRACEPARENT),
            tagged(b"", **{"Diagnostic-Id": TRACEPARENT}),
            tagged(b"", traceparent=TRACEPARENT.encode()),
            tagged(b"", traceparent=f"00-{TRACE}-{PARENT}-03"),
            tagged(b"", traceparent=f"01-{TRACE}-{PARENT}-01-more"),
            tagged(b"", traceparent=TRACEPARENT, tracestate="no list"),
            tagged(b"", traceparent=TRACEPARENT, tracestate="a=b," * 200),
        ]
        bad = [
            f"00-{TRACE}-{PARENT}-00",
            f"ff-{TRACE}-{PARENT}-01",
            f"00-{TRACE}-{PARENT}-01-more",
            f"00-{TRACE.upper()}-{PARENT}-01",
            f"00-{'0' * 32}-{PARENT}-01",
            f"00-{TRACE}-{'0' * 16}-01",
            f"00-{TRACE[1:]}-{PARENT}-01",
            f"00-+{TRACE[1:]}-{PARENT}-01",
            f"00-{TRACE}-{PARENT}",
            "é" * 55,
            "",
            b"\xff",
            7,
        ]
        others = [message(b""), *(tagged(b"", traceparent=it) for it in bad)]
        client.session().sender("orders").put(*good, *others)
        client.consume("orders", len(good + others))
        spans = finish(client, collector)
        assert [(it.trace_id.hex(), it.trace_state) for it in spans] == [
            (TRACE, "")
        ] * 2 * len(good)

    def test_each_delivery_ends_with_its_outcome(self, start, collector):
        _, client = start()
        session = client.session()
        session.sender("orders").put(TRACED)
        link = session.receiver("orders", credit=3)
        error = Composite(
            "error", condition="app:bad-order", description="quotes the-body"
        )
        for outcome in (RELEASED, FAILED, Composite("rejected", error=error)):
            link.settle(link.take_one(), outcome)
        dead = "orders/$DeadLetterQueue"
        leaver = session.receiver(dead, credit=1)
        leaver.take_one()
        leaver.detach()
        vanisher = client.session().receiver(dead, credit=1)
        vanisher.take_one()
        vanisher.connection.drop()
        session.receiver(dead, credit=1, snd_settle_mode=SETTLED).take_one()
        _, *spans = finish(client, collector)
        assert endings(spans) == [
            ("deliver orders", "released", None),
            ("deliver orders", "modified", "delivery_failed"),
            ("deliver orders", "rejected", "app:bad-order"),
            (f"deliver {dead}", "link_closed", None),
            (f"deliver {dead}", "link_lost", "link_lost"),
            (f"deliver {dead}", "sent", None),
        ]
        assert [it["amqp10.delivery_count"] for it in spans[:3]] == [0, 0, 1]
        assert not any(b"the-body" in body for *_, body in collector.requests)

    def test_a_delivery_whose_lock_runs_out_says_so(self, start, collector):
        _, client = start()
        session = client.session()
        session.sender("hasty").put(TRACED)
        slow = session.receiver("hasty", credit=2)
        first, second = slow.take(2)
        other = client.session().receiver("hasty", credit=1, snd_settle_mode=SETTLED)
        other.take_one()
        slow.settle(first)
        slow.settle(second)
        slow.detach()
        assert endings(finish(client, collector)[1:]) == [
            *[("deliver hasty", "lock_lost", "lock_lost")] * 2,
            ("deliver hasty", "sent", None),
        ]

    def test_an_arrival_that_is_not_stored_says_why(self, start, collector):
        _, client = start(settings="auto_create = false")
        session = client.session()
        tiny, relay = session.sender("tiny"), session.sender(None)
        for link, to in [
            (tiny, None),
            (tiny, None),
            (relay, "none"),
            (relay, "/queues/none"),
        ]:
            link.outcome(link.send(encode(Composite("properties", to=to)) + TRACED))
        assert endings(finish(client, collector)) == [
            ("enqueue tiny", "accepted", None),
            ("enqueue tiny", "rejected", "amqp:resource-limit-exceeded"),
            ("enqueue", "rejected", "amqp:not-found"),
            ("enqueue", "released", None),
        ]

    def test_presettled_and_large_messages_have_spans(self, start, collector):
        _, client = start()
        session = client.session()
        large = tagged(bytes(1 << 20), **CONTEXT)
        durable = encode(Composite("header", durable=True)) + TRACED
        for count, payload in enumerate([TRACED, durable, large], 1):
            session.sender("orders").send(payload, settled=True)
            collector.wait_for(count)
        session.receiver("orders", credit=3, snd_settle_mode=SETTLED).take(3)
        assert endings(collector.wait_for(6)) == [
            *[("enqueue orders", "accepted", None)] * 3,
            *[("deliver orders", "sent", None)] * 3,
        ]

    def test_outcomes_in_a_transaction_are_marked(self, start, collector):
        _, client = start()
        controller = Controller(client)
        session, txn = controller.session, controller.declare()
        link = session.sender("orders")
        link.outcome(
            link.send(TRACED, state=Composite("transactional-state", txn_id=txn))
        )
        controller.discharge(txn)
        txn = controller.declare()
        controller.retire(txn, session.receiver("orders", credit=1).take_one())
        controller.discharge(txn)
        assert [
            (*it.ending, it["amqp10.in_transaction"])
            for it in finish(client, collector)
        ] == [
            ("enqueue orders", "accepted", None, True),
            ("deliver orders", "accepted", None, True),
        ]

    def test_subscriptions_groups_and_temporary_queues_are_described(
        self, start, collector
    ):
        _, client = start()
        session = client.session()
        temporary = reader(session, None, dynamic=True)
        links = [
            reader(session, "events/Subscriptions/audit"),
            reader(session, "clicks/groups/billing"),
            reader(session, "clicks", filter=FIRST),
            temporary,
        ]
        for target in ("events", "clicks", temporary.remote.source.address):
            session.sender(target).put(TRACED)
        for link in links:
            link.flow(1)
            link.settle(link.take_one())
        session.connection.close()
        spans = finish(client, collector)
        assert endings(spans) == [
            (name, "accepted", None)
            for name in ["enqueue events", "enqueue clicks", "enqueue"]
            + [f"deliver {link.local.source.address}" for link in links[:3]]
            + ["deliver"]
        ]
        assert spans[3]["messaging.destination.subscription.name"] == "audit"
        assert spans[4]["messaging.consumer.group.name"] == "billing"
        assert spans[6]["messaging.destination.temporary"] is True

    def test_ids_are_text_of_bounded_length(self, start, collector):
        _, client = start()
        unique = uuid.UUID(int=0x0123456789ABCDEF << 32)
        ids = [Raw(b"\x98" + unique.bytes), b"\x01\xff", "€" * 1000, bytes(1000)]
        heads = [encode(Composite("properties", message_id=it)) for it in ids]
        client.session().sender("q" * 1000).put(*(head + TRACED for head in heads))
        spans = finish(client, collector)
        wanted = [str(unique), "01ff", "€" * 85, "0" * 256]
        assert [it["messaging.message.id"] for it in spans] == wanted
        assert spans[0].name == "enqueue " + "q" * 256


class TestExport:
    def test_standard_variables_do_not_switch_it_on(
        self, start, collector, monkeypatch
    ):
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
        _, client = start(url=None)
        client.round_trip("orders", TRACED)
        finish(client, collector)
        assert collector.requests == []

    def test_standard_variables_apply(self, start, collector, monkeypatch):
        for name, value in {
            "AMQP10_OTLP_ENDPOINT": f"{collector.url}/otlp/",
            "OTEL_EXPORTER_OTLP_HEADERS": "authorization=Bearer%20s3cret",
            "OTEL_SERVICE_NAME": "broker-eu",
            "OTEL_RESOURCE_ATTRIBUTES": "service.name=other,deployment.environment.name=test",
            "OTEL_TRACES_SAMPLER": "traceidratio",
            "OTEL_TRACES_SAMPLER_ARG": "0.5",
        }.items():
            monkeypatch.setenv(name, value)
        node, client = start("--log", "trace", url=None)
        low, high = f"{1:032x}", "f" * 32
        payloads = [
            tagged(b"", traceparent=f"00-{it}-{PARENT}-01") for it in (low, high)
        ]
        client.session().sender("orders").put(*payloads)
        (span,) = finish(client, collector)
        assert span.trace_id.hex() == low
        assert span.resource["service.name"] == "broker-eu"
        assert span.resource["deployment.environment.name"] == "test"
        ((path, headers, _),) = collector.requests
        assert (path, headers["Authorization"]) == ("/otlp/v1/traces", "Bearer s3cret")
        assert "s3cret" not in node.log.read_text()

    def test_a_clean_stop_exports_what_waits(self, start, collector, monkeypatch):
        monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "3600000")
        settings = f'traces.otlp_endpoint = "{collector.url}/v1/traces"'
        node, client = start(settings=settings, url=None)
        session = client.session()
        session.sender("orders").put(TRACED)
        session.receiver("orders", credit=1).take_one()
        assert collector.requests == []
        node.process.terminate()
        session.connection.close()
        assert endings(finish(client, collector)) == [
            ("enqueue orders", "accepted", None),
            ("deliver orders", "link_closed", None),
        ]
        assert collector.requests[0][0] == "/v1/traces"

    @pytest.mark.parametrize("is_trusted", [True, False])
    def test_https_checks_the_certificate(
        self, start, tmp_path, monkeypatch, is_trusted
    ):
        ours, others = (make_certificates(tmp_path / it) for it in ("ours", "others"))
        monkeypatch.setenv(
            "SSL_CERT_FILE", str((ours if is_trusted else others) / "ca.pem")
        )
        with Collector(ours) as collector:
            node, client = start(url=collector.url)
            client.session().sender("orders").put(TRACED)
            if is_trusted:
                collector.wait_for(1)
            else:
                assert "certificate" in warning(node, "lost spans")
                assert collector.requests == []

    def test_a_dead_collector_is_warned_of(self, start):
        node, client = start(url=f"http://{HOST}:{free_port()}")
        client.session().sender("orders").put(TRACED)
        assert "refused" in warning(node, "lost spans")

    def test_failures_are_warned_of_once_and_exports_resume(self, start, collector):
        collector.status = 401
        node, client = start()
        link = client.session().sender("orders")
        for count in (1, 2, 3):
            link.put(TRACED)
            eventually(
                lambda count=count: len(collector.requests) == count, "an export"
            )
        assert "401 Unauthorized count=1" in warning(node, "lost spans")
        collector.status = 200
        link.put(TRACED)
        collector.wait_for(1)

    def test_a_silent_collector_times_out(self, start, collector, monkeypatch):
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "100")
        collector.answering.clear()
        node, client = start()
        client.session().sender("orders").put(TRACED)
        assert "timeout" in warning(node, "lost spans")

    def test_a_silent_collector_holds_up_neither_traffic_nor_a_stop(
        self, start, collector, monkeypatch
    ):
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000")
        collector.answering.clear()
        node, client = start(settings='memory_limit = "64MiB"')
        session = client.session()
        link = session.sender("orders")
        for _ in range(5):
            link.put(*[TRACED] * 1000)
        assert "4096 are open or wait" in warning(node, "lost spans")
        session.connection.close()
        assert "stops without having exported them count=4999" in stop(node)

    def test_a_stuck_consumer_leaves_spans_for_the_others(self, start, collector):
        node, client = start(settings='memory_limit = "64MiB"')
        session = client.session()
        link = session.sender("orders")
        for _ in range(2):
            link.put(*[TRACED] * 550)
        stuck = client.session().receiver("orders", credit=1100)
        stuck.take(1100)
        assert "this connection has 1024 open" in warning(node, "lost spans")
        session.sender("tiny").put(TRACED)
        assert len(take_all(session.receiver("tiny"))) == 1
        assert collector.wait_for(1102)[-1].ending == ("deliver tiny", "accepted", None)
        stuck.detach()
        stuck.session.sender("tiny").put(TRACED)
        assert collector.wait_for(1102 + 1024 + 1)[-1].name == "enqueue tiny"

    @pytest.mark.parametrize(
        "url, complaint",
        [
            (f"{HOST}:4318", "expected http[s]://"),
            (f"grpc://{HOST}:4317", "expected http[s]://"),
            (f"http://{HOST}:99999", "expected http[s]://"),
            (f"http://ann:s3cret@{HOST}", "no login"),
            (f"http://{HOST}/?key=1", "no query"),
        ],
    )
    def test_a_bad_url_is_refused(self, broker, tmp_path, url, complaint):
        config = tmp_path / "amqp10.toml"
        config.write_text(f'[traces]\notlp_endpoint = "{url}"')
        serve = [
            "serve",
            "--data-dir",
            tmp_path,
            "--listen",
            f"{HOST}:0",
            "--http",
            "off",
        ]
        for flags in (["--otlp-endpoint", url], ["--config", config]):
            done = run(broker, *serve, *flags, check=False)
            assert done.returncode != 0
            assert complaint in done.stderr and "s3cret" not in done.stderr
