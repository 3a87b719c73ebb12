"""The ATOM admin API, through the SDK's own administration client and through plain HTTP."""

import http.client
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from azure.core.exceptions import (
    HttpResponseError,
    ResourceExistsError,
    ResourceNotFoundError,
)
from azure.core.pipeline.transport import RequestsTransport
from azure.servicebus import ServiceBusMessage
from azure.servicebus.exceptions import MessagingEntityDisabledError
from azure.servicebus.management import (
    CorrelationRuleFilter,
    FalseRuleFilter,
    ServiceBusAdministrationClient,
    SqlRuleAction,
    SqlRuleFilter,
    TrueRuleFilter,
)
from azure_support import Bus, after, bodies, now, take_one

from harness import unique

SERVICE_BUS = "http://schemas.microsoft.com/netservices/2010/10/servicebus/connect"
VALUES = {
    "text": " a <b> & 'é' ",
    "small": -7,
    "large": 2**40,
    "real": 1.5,
    "truth": True,
    "moment": datetime(1969, 7, 20, 20, 17, 40, tzinfo=UTC),
    "span": timedelta(days=1, seconds=3),
}


class PlainHttp(RequestsTransport):
    def send(self, request, **options):
        request.url = request.url.replace("https://", "http://", 1)
        return super().send(request, **options)


def admin_of(node):
    return ServiceBusAdministrationClient.from_connection_string(
        f"Endpoint=sb://{node.host}:{node.http_port};SharedAccessKeyName=any;"
        "SharedAccessKey=any;UseDevelopmentEmulator=true;",
        transport=PlainHttp(use_env_settings=False),
        retry_total=0,
    )


@pytest.fixture
def admin(broker):
    with admin_of(broker) as client:
        yield client


@pytest.fixture
def bus(broker):
    bus = Bus(broker, config=None)
    with bus.client:
        yield bus


@pytest.fixture
def audit(admin):
    """A new subscription, as (topic, name)."""
    topic = admin.create_topic(unique("t")).name
    return topic, admin.create_subscription(topic, "audit").name


def call(node, method, path, body=None, headers=None, query="?api-version=2021-05"):
    connection = http.client.HTTPConnection(node.host, node.http_port, timeout=15)
    try:
        connection.request(method, f"/{path}{query}", body, headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def entry(kind, inside=""):
    return (
        '<entry xmlns="http://www.w3.org/2005/Atom"><content type="application/xml">'
        f'<{kind}Description xmlns="{SERVICE_BUS}" xmlns:i="http://www.w3.org/2001/XMLSchema-instance">'
        f"{inside}</{kind}Description></content></entry>"
    )


def fields(properties, names):
    return {name: properties[name] for name in names}


def test_a_queue_has_azures_defaults_until_it_is_deleted(admin):
    name = unique("Shop/orders")
    admin.create_queue(name)
    queue = admin.get_queue(name.upper())
    assert (queue.max_delivery_count, queue.lock_duration) == (10, timedelta(minutes=1))
    assert (
        queue.default_message_time_to_live.days
        == queue.auto_delete_on_idle.days
        == 10675199
    )
    assert (queue.status, queue.requires_session, queue.forward_to) == (
        "Active",
        False,
        None,
    )
    for create in admin.create_queue, admin.create_topic:
        with pytest.raises(ResourceExistsError):
            create(name.lower())
    admin.delete_queue(name)
    for missing in (
        admin.get_queue,
        admin.delete_queue,
        lambda _: admin.update_queue(queue),
    ):
        with pytest.raises(ResourceNotFoundError):
            missing(name)


def test_a_queues_settings_are_kept_changed_and_cleared(admin):
    target = admin.create_topic(unique("t")).name
    settings = {
        "lock_duration": timedelta(seconds=13),
        "max_delivery_count": 3,
        "default_message_time_to_live": timedelta(days=2),
        "auto_delete_on_idle": timedelta(hours=1),
        "dead_lettering_on_message_expiration": True,
        "requires_duplicate_detection": True,
        "duplicate_detection_history_time_window": timedelta(minutes=3),
        "enable_batched_operations": False,
        "enable_partitioning": True,
        "max_size_in_megabytes": 2048,
        "user_metadata": "<team> & é",
    }
    name = admin.create_queue(unique("q"), forward_to=target, **settings).name
    queue = admin.get_queue(name)
    assert fields(queue, settings) == settings
    assert queue.forward_to.endswith(f"/{target}")

    queue.forward_to = queue.user_metadata = None
    admin.update_queue(queue, max_delivery_count=4)
    queue = admin.get_queue(name)
    assert fields(queue, settings) == settings | {
        "max_delivery_count": 4,
        "user_metadata": None,
    }
    assert queue.forward_to is None
    with pytest.raises(HttpResponseError, match="RequiresSession cannot be changed"):
        admin.update_queue(queue, requires_session=True)


def test_topics_and_subscriptions_are_changed_and_deleted(admin, audit):
    topic, name = audit
    change = {
        "default_message_time_to_live": timedelta(hours=1),
        "user_metadata": "ours",
    }
    admin.update_topic(admin.get_topic(topic), **change)
    assert fields(admin.get_topic(topic), change) == change
    change |= {
        "max_delivery_count": 2,
        "dead_lettering_on_filter_evaluation_exceptions": False,
    }
    admin.update_subscription(topic, admin.get_subscription(*audit), **change)
    assert fields(admin.get_subscription(*audit), change) == change

    assert admin.create_subscription(
        topic, "sessions", requires_session=True
    ).requires_session
    with pytest.raises(ResourceExistsError):
        admin.create_subscription(topic, name)
    admin.delete_subscription(*audit)
    assert [it.name for it in admin.list_subscriptions(topic)] == ["sessions"]
    admin.delete_topic(topic)
    with pytest.raises(ResourceNotFoundError):
        admin.get_subscription(topic, "sessions")
    with pytest.raises(ResourceNotFoundError):
        admin.create_subscription(topic, name)


def test_lists_come_in_pages_and_survive_a_crash(start_node):
    node = start_node()
    admin = admin_of(node)
    assert list(admin.list_queues()) == []
    names = list("abcde")
    for name in names:
        admin.create_queue(name)
        admin.create_topic(f"t{name}")
        admin.create_subscription("ta", name)
        admin.create_rule("ta", "a", name, filter=SqlRuleFilter("n = @n", {"@n": 1}))
    admin.delete_rule("ta", "a", "$Default")
    node.crash_and_restart()
    for listing, prefix in [
        (admin.list_queues(max_page_size=2), ""),
        (admin.list_queues_runtime_properties(max_page_size=2), ""),
        (admin.list_topics(max_page_size=2), "t"),
        (admin.list_subscriptions("ta", max_page_size=2), ""),
        (admin.list_rules("ta", "a", max_page_size=2), ""),
    ]:
        pages = [[it.name for it in page] for page in listing.by_page()]
        assert pages == [[prefix + name for name in page] for page in ("ab", "cd", "e")]
    assert admin.get_rule("ta", "a", "e").filter.parameters == {"@n": 1}


def test_runtime_properties_count_messages(admin, bus, audit):
    name = admin.create_queue(unique("q")).name
    later = ServiceBusMessage("later", scheduled_enqueue_time_utc=after(3600))
    bus.send(name, "dead", "one", "two", later)
    with bus.receiver(name) as receiver:
        receiver.dead_letter_message(take_one(receiver))
    queue = admin.get_queue_runtime_properties(name)
    counts = {"active": 2, "dead_letter": 1, "scheduled": 1, "transfer": 0, "total": 4}
    assert {kind: getattr(queue, f"{kind}_message_count") for kind in counts} == counts
    assert queue.size_in_bytes > 0
    assert queue.created_at_utc <= queue.accessed_at_utc <= now()

    bus.send(audit[0], "now", later)
    topic = admin.get_topic_runtime_properties(audit[0])
    assert (topic.subscription_count, topic.scheduled_message_count) == (1, 1)
    assert admin.get_subscription_runtime_properties(*audit).active_message_count == 1


def test_status_and_forwarding_take_effect(admin, bus):
    target = admin.create_queue(unique("q")).name
    queue = admin.create_queue(unique("q"), forward_to=target)
    bus.send(queue.name, "moved")
    with bus.receiver(target) as receiver:
        assert str(take_one(receiver)) == "moved"
    admin.update_queue(queue, status="SendDisabled")
    assert admin.get_queue(queue.name).status == "SendDisabled"
    with pytest.raises(MessagingEntityDisabledError):
        bus.send(queue.name, "refused")


def test_rules_come_back_as_they_were_given(admin, audit):
    [default] = admin.list_rules(*audit)
    assert (default.name, default.action) == ("$Default", None)
    assert type(default.filter) is TrueRuleFilter
    names = "correlation_id message_id to reply_to label content_type"
    names += " session_id reply_to_session_id"
    given = {name: name.upper() for name in names.split()} | {"properties": VALUES}
    admin.create_rule(*audit, "all", filter=CorrelationRuleFilter(**given))
    assert vars(admin.get_rule(*audit, "ALL").filter) == given

    parameters = {f"@{name}": value for name, value in VALUES.items()}
    text = " OR ".join(f"{name} = @{name}" for name in VALUES)
    action = SqlRuleAction("SET seen = @at", {"@at": VALUES["moment"]})
    admin.create_rule(
        *audit, "sql", filter=SqlRuleFilter(text, parameters), action=action
    )
    rule = admin.get_rule(*audit, "sql")
    assert (rule.filter.sql_expression, rule.filter.parameters) == (text, parameters)
    assert (rule.action.sql_expression, rule.action.parameters) == (
        "SET seen = @at",
        action.parameters,
    )

    with pytest.raises(ResourceExistsError):
        admin.create_rule(*audit, "sql")
    admin.update_rule(*audit, rule, filter=FalseRuleFilter())
    assert type(admin.get_rule(*audit, "sql").filter) is FalseRuleFilter
    admin.delete_rule(*audit, "sql")
    for missing in admin.get_rule, admin.delete_rule:
        with pytest.raises(ResourceNotFoundError):
            missing(*audit, "sql")


def test_rules_select_and_change_messages(admin, bus, audit):
    admin.delete_rule(*audit, "$Default")
    with pytest.raises(HttpResponseError, match="the Filter is not valid"):
        admin.create_rule(*audit, "broken", filter=SqlRuleFilter("n >"))
    large = SqlRuleFilter("n > @least", {"@least": 5})
    action = SqlRuleAction("SET size = @size", {"@size": "large"})
    admin.create_rule(*audit, "large", filter=large, action=action)
    bus.send(
        audit[0],
        *(ServiceBusMessage(str(n), application_properties={"n": n}) for n in (1, 9)),
    )
    messages = bus.peek(audit)
    assert bodies(messages) == ["9"]
    assert messages[0].application_properties[b"size"] == b"large"


def test_a_new_subscription_may_bring_its_rule(broker, admin, audit):
    rule = '<Filter i:type="FalseFilter"/><Name>none</Name>'
    body = entry(
        "Subscription", f"<DefaultRuleDescription>{rule}</DefaultRuleDescription>"
    )
    assert call(broker, "PUT", f"{audit[0]}/Subscriptions/own", body)[0] == 201
    [rule] = admin.list_rules(audit[0], "own")
    assert (rule.name, type(rule.filter)) == ("none", FalseRuleFilter)


def test_an_update_keeps_what_atom_cannot_express(start_node, tmp_path):
    config = tmp_path / "node.toml"
    config.write_text(
        '[[queue]]\nname = "short"\nmax_length = 1\n'
        '[[queue]]\nname = "both"\n[[topic]]\nname = "both"\n'
    )
    node = start_node("--config", config)
    admin, bus = admin_of(node), Bus(node, config=None)
    admin.update_queue(admin.get_queue("short"), max_delivery_count=2)
    with bus.client:
        bus.send("short", "fits")
        with pytest.raises(Exception, match="max_length is 1"):
            bus.send("short", "does not")
    with pytest.raises(HttpResponseError, match="both a queue and a topic"):
        admin.delete_topic("both")


def test_one_of_many_creations_wins(broker):
    name = unique("race")
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(
            lambda kind: call(broker, "PUT", name, entry(kind)), ["Queue", "Topic"] * 4
        )
    assert sorted(status for status, _ in replies) == [201] + [409] * 7


BAD_BODIES = {
    "root element": "",
    "not acceptable XML": entry("Queue", "<a></b>"),
    "not UTF-8": b"<\xff/>",
    "DTD": '<!DOCTYPE entry [<!ENTITY a "b">]>' + entry("Queue"),
    "is unknown": entry("Queue", "<UserMetadata>&a;</UserMetadata>"),
    "more than 16 deep": "<a>" * 20_000,
    "QueueDescription or TopicDescription": entry("Queue").replace(
        SERVICE_BUS, "urn:other"
    ),
    "LockDuration must be": entry("Queue", "<LockDuration>PT0S</LockDuration>"),
    "MaxDeliveryCount must be": entry(
        "Queue", "<MaxDeliveryCount>0</MaxDeliveryCount>"
    ),
    "RequiresSession must be": entry("Queue", "<RequiresSession>yes</RequiresSession>"),
    "Status must be": entry("Topic", "<Status>Off</Status>"),
    "not an existing queue": entry(
        "Queue", "<ForwardTo>sb://localhost/nowhere</ForwardTo>"
    ),
    "the entity itself": entry("Queue", "<ForwardTo>Refused</ForwardTo>"),
}


@pytest.mark.parametrize("cause", BAD_BODIES)
def test_a_bad_body_is_refused_with_its_cause(broker, cause):
    status, text = call(broker, "PUT", "refused", BAD_BODIES[cause])
    assert status == 400 and cause in text, text
    assert call(broker, "GET", "refused")[0] == 404


def test_bad_requests_are_refused(broker):
    assert call(broker, "PUT", "refused", " " * (256 * 1024 + 1))[0] == 413
    assert call(broker, "PUT", "$reserved", entry("Queue"))[0] == 400
    assert call(broker, "GET", "%ff")[0] == 400
    assert call(broker, "DELETE", "$Resources/queues")[0] == 405
    assert (
        call(broker, "GET", "$Resources/queues", query="?api-version=1&$top=0")[0]
        == 400
    )


def test_only_the_nodes_own_pages_may_call(broker):
    own, rebound = (
        f"{broker.host}:{broker.http_port}",
        f"site.example:{broker.http_port}",
    )
    for origin, host, status in [
        ("http://site.example", own, 403),
        ("null", own, 403),
        (f"http://{broker.host}:1", own, 403),
        (f"http://{rebound}", rebound, 403),
        (f"http://{own}", own, 201),
    ]:
        headers = {"Origin": origin, "Host": host}
        assert call(broker, "PUT", "paged", entry("Queue"), headers)[0] == status, (
            origin
        )


def test_probes_and_entities_share_the_port(broker, admin):
    assert admin.create_queue("health").name == admin.get_queue("health").name
    status, text = call(broker, "GET", "health", query="")
    assert (status, json.loads(text)["status"]) == (200, "healthy")
    assert admin.get_namespace_properties().name == "amqp10"
