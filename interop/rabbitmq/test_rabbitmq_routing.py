"""Exchanges and bindings, through RabbitMQ's Python client."""

import pytest
from rabbitmq_amqp_python_client import (
    AmqpMessageRejectedException,
    ExchangeSpecification,
    ExchangeToExchangeBindingSpecification,
    ExchangeType,
    symbol,
)
from rabbitmq_amqp_python_client.qpid.proton.utils import LinkDetached

from harness import unique
from rabbitmq_support import Classic, exchange_address

NODE_FLAGS = ("--identify-as", "rabbitmq")


class TestRouting:
    def test_direct_matches_the_whole_key_and_releases_the_unroutable(self, app):
        exchange = app.exchange(ExchangeType.direct)
        billing = app.bound_queue(exchange, "created", "closed")
        dispatch = app.bound_queue(exchange, "created")
        inbox = app.consume(dispatch)
        for key in ("created", "closed"):
            app.publish(exchange_address(exchange, key), key)
        assert not app.routes(exchange_address(exchange, "created.late"), "nobody")
        assert app.remaining(billing) == ["created", "closed"]
        annotations = inbox.expect(1)[0].annotations
        assert annotations["x-exchange"] == exchange
        assert annotations["x-routing-key"] == "created"
        assert inbox.bodies == ["created"]

    def test_topic_wildcards_match_words_and_give_one_copy_per_queue(self, app):
        keys = ["os", "os.created", "os.created.urgent", "pay.created", "osx.closed"]
        expected = {
            ("os.*",): ["os.created"],
            ("os.#",): ["os", "os.created", "os.created.urgent"],
            ("*.created",): ["os.created", "pay.created"],
            ("os.#.urgent",): ["os.created.urgent"],
            ("#", "os.*", "#.created.#"): keys,
        }
        exchange = app.exchange(ExchangeType.topic)
        queues = {each: app.bound_queue(exchange, *each) for each in expected}
        for key in keys:
            app.publish(exchange_address(exchange, key), key)
        assert {each: app.remaining(q) for each, q in queues.items()} == expected

    def test_fanout_copies_are_independent_and_stop_on_unbind(self, app):
        exchange = app.exchange(ExchangeType.fanout)
        mail, invoice = app.bound_queue(exchange, "ignored"), app.queue()
        binding = app.bind(exchange, invoice)
        app.publish(exchange_address(exchange, "any"), "981")
        app.management.unbind(binding)
        app.publish(exchange_address(exchange), "982")
        assert app.remaining(mail) == ["981", "982"]
        assert app.remaining(invoice) == ["981"]

    def test_headers_match_all_or_any_and_unbind_by_location(self, app):
        exchange, queues = app.exchange(ExchangeType.headers), {}
        for match in ("all", "any"):
            queues[match] = app.queue(Classic)
            binding = {
                "source": exchange,
                "destination_queue": queues[match],
                "binding_key": "",
                "arguments": {"x-match": match, "tenant": "eu", "version": 2},
            }
            app.management.request(binding, "/bindings", "POST", [204])
        address = exchange_address(exchange)
        both = {"tenant": "eu", "version": 2, "extra": True}
        app.publish(address, "both", application_properties=both)
        app.publish(address, "one", application_properties={"tenant": "eu"})
        assert not app.routes(address, "none", application_properties={"version": 3})
        query = f"/bindings?src={exchange}&dstq={queues['any']}&key="
        (listed,) = app.management.request(None, query, "GET", [200]).body
        assert listed["arguments"] == binding["arguments"]
        app.management.unbind(listed["location"])
        app.publish(address, "later", application_properties=both)
        assert app.remaining(queues["all"]) == ["both", "later"]
        assert app.remaining(queues["any"]) == ["both", "one"]

    def test_exchanges_chain_and_a_loop_gives_one_copy(self, app):
        first, second = (app.exchange(ExchangeType.topic) for _ in range(2))
        for pair in [(first, second), (second, first)]:
            app.management.bind(ExchangeToExchangeBindingSpecification(*pair, "pay.#"))
        queue = app.bound_queue(second, "#")
        app.publish(exchange_address(first, "pay.ok"), "once")
        assert not app.routes(exchange_address(first, "ship.ok"), "not forwarded")
        assert app.remaining(queue) == ["once"]

    def test_an_alternate_exchange_catches_the_unroutable(self, app):
        spare, exchange = app.exchange(ExchangeType.fanout), unique("x")
        app.management.declare_exchange(
            ExchangeSpecification(exchange, arguments={"alternate-exchange": spare})
        )
        known, strays = app.bound_queue(exchange, "known"), app.bound_queue(spare, "")
        for key in ("known", "unknown"):
            app.publish(exchange_address(exchange, key), key)
        assert (app.remaining(known), app.remaining(strays)) == (["known"], ["unknown"])

    def test_x_cc_adds_keys_and_a_queue_still_gets_one_copy(self, app):
        exchange = app.exchange(ExchangeType.direct)
        both, copied, other = (
            app.bound_queue(exchange, *keys) for keys in ("ab", "c", "d")
        )
        cc = {symbol("x-cc"): ["b", "c"]}
        app.publish(exchange_address(exchange, "a"), "order", annotations=cc)
        assert [app.remaining(q) for q in (both, copied, other)] == [
            ["order"],
            ["order"],
            [],
        ]

    def test_the_empty_key_has_no_words(self, app):
        exchange = app.exchange(ExchangeType.topic)
        queues = [
            app.bound_queue(exchange, key) for key in ("", "#", "*", "a.*.b", "a.>")
        ]
        for key in ("", "a..b", "a.c"):
            app.publish(exchange_address(exchange, key), f"[{key}]")
        expected = [["[]"], ["[]", "[a..b]", "[a.c]"], [], ["[a..b]"], []]
        assert [app.remaining(queue) for queue in queues] == expected

    def test_an_auto_delete_exchange_goes_with_its_last_binding(self, app):
        # The client does not send its own is_auto_delete.
        exchange, body = unique("x"), {"type": "fanout", "auto_delete": True}
        app.management.request(body, exchange_address(exchange), "PUT", [204])
        address, first, second = (
            exchange_address(exchange, "key"),
            app.queue(),
            app.queue(),
        )
        assert not app.routes(address, "it outlives having no binding yet")
        binding = app.bind(exchange, first, "key")
        app.bind(exchange, second, "key")
        app.management.unbind(binding)
        app.publish(address, "one binding is left")
        app.management.delete_queue(second)
        with pytest.raises(LinkDetached, match="amqp:not-found"):
            app.connection.publisher(address)

    def test_a_full_queue_rejects_and_the_others_keep_their_copies(self, app):
        exchange = app.exchange(ExchangeType.fanout)
        full = app.queue(Classic, max_len=1, overflow_behaviour="reject-publish")
        app.bind(exchange, full, "")
        roomy = app.bound_queue(exchange, "")
        app.publish(exchange_address(exchange), "1")
        with pytest.raises(AmqpMessageRejectedException):
            app.publish(exchange_address(exchange), "2")
        assert app.remaining(roomy) == ["1", "2"]
        app.wait_for_counts(full, messages=1, consumers=0)
