"""Headers, SASL, framing, timers and the limits of a connection."""

import itertools
import os
import socket
import time

import pytest

from raw_peer import (
    AMQP_HEADER,
    SASL_HEADER,
    Client,
    Composite,
    assert_works,
    bodies,
    encode,
    frame,
    message,
    pattern,
)


@pytest.fixture
def client(broker):
    with Client(broker) as client:
        yield client


@pytest.fixture
def queue(broker):
    return broker.queue()


def hold_handshake(connection):
    """Starts collecting output, with SASL and open already said."""
    connection.hold()
    connection.write(SASL_HEADER)
    connection.send(Composite("sasl-init", mechanism="ANONYMOUS", initial_response=b""))
    connection.open(wait=False)


def test_sasl_then_amqp_headers_are_each_answered_in_kind(client):
    """2.2, 5.3.2: header, mechanisms, outcome, then a second header and open."""
    connection = client.connect()
    assert connection.headers == [SASL_HEADER, AMQP_HEADER]
    assert connection.remote.container_id
    assert connection.remote.max_frame_size >= 512


@pytest.mark.parametrize(
    "header",
    [b"AMQP\x00\x02\x00\x00", b"AMQP\x07\x01\x00\x00", b"HELLO!\r\n"],
    ids=["version", "protocol-id", "not-amqp"],
)
def test_unsupported_header_gets_a_supported_one_and_a_hang_up(client, header):
    """2.2: the broker says what it does speak, and nothing else."""
    connection = client.socket()
    connection.write(header)
    connection.wait_eof()
    assert connection.headers in ([AMQP_HEADER], [SASL_HEADER])


def test_plain_login(client, queue):
    """5.3.3.2: PLAIN carries the login in the initial response."""
    connection = client.socket().login("PLAIN", b"\0guest\0guest").open()
    assert_works(connection.begin(), queue)


def test_mechanism_that_was_not_offered_fails(client):
    """5.3.3.2: authentication fails, by a bad outcome or by a hang-up."""
    connection = client.socket()
    connection.mechanisms()
    connection.send(Composite("sasl-init", mechanism="NO-SUCH-MECHANISM"))
    connection.wait(lambda: connection.eof or "sasl-outcome" in connection.sasl, "a no")
    assert connection.eof or connection.sasl_code() != 0


@pytest.mark.node_only("RabbitMQ 4 insists on SASL")
def test_connection_without_sasl(client, queue):
    """2.2, 5.1: with no users configured, a loopback client may skip SASL."""
    connection = client.socket().open()
    assert connection.headers == [AMQP_HEADER]
    assert_works(connection.begin(), queue)


def test_pipelined_open_up_to_the_first_credit(client, queue):
    """2.4.2, 2.7.4: one write, whose flow cannot yet know the broker's counters."""
    client.fill(queue, [b"early"])
    connection = client.socket()
    hold_handshake(connection)
    link = connection.begin(wait=False).receiver(queue, credit=1, wait=False)
    connection.write(connection.release())
    assert link.take_one().body == b"early"


def test_pipelined_open_and_close(client):
    """2.4.2, 2.4.3: a close sent before the broker's open still gets both answers."""
    connection = client.socket().login()
    connection.hold()
    connection.open(wait=False).send(Composite("close"))
    connection.write(connection.release())
    assert connection.wait(lambda: connection.ended, "close").error is None


def test_stream_split_at_every_byte(client, queue):
    """2.3.1: headers and frames have nothing to do with TCP segments."""
    connection = client.socket()

    def trickle():
        for byte in connection.release():
            connection.write(bytes([byte]))
            time.sleep(0.001)

    hold_handshake(connection)
    link = connection.begin(wait=False).sender(queue, wait=False)
    trickle()
    link.wait(lambda: link.credit, "credit")
    connection.hold()
    delivery = link.send(message(pattern(100)), chunk=60)
    trickle()
    assert link.outcome(delivery) == "accepted"
    assert bodies(client.consume(queue, 1)) == [pattern(100)]


def test_empty_frames_are_ignored_even_inside_a_delivery(client, queue):
    """2.4.5: an empty frame means nothing, and needs no session."""
    connection = client.connect()
    connection.write(frame() * 3)
    link = connection.begin().sender(queue)
    payload = message(b"around a heartbeat")
    delivery = link.start(payload[:10], more=True)
    connection.write(frame())
    link.transfer(payload[10:])
    assert link.outcome(delivery) == "accepted"
    assert bodies(client.consume(queue, 1)) == [b"around a heartbeat"]


def test_extended_frame_header_is_skipped(client):
    """2.3.1, 2.3.2: the body starts at the data offset, which need not be 2."""
    connection = client.connect()
    connection.write(frame(encode(Composite("close")), extension=b"\xff" * 8))
    assert connection.wait(lambda: connection.ended, "close").error is None


def test_client_idle_timeout_binds_the_broker_and_not_the_client(client, queue):
    """2.4.5: each side's timeout says how often the other side must speak."""
    connection = client.connect(idle_time_out=1000)
    connection.idle(3.2)
    moments = [*connection.arrivals, time.monotonic()]
    assert max(b - a for a, b in itertools.pairwise(moments)) < 1.25
    assert_works(connection.begin(), queue)


def test_idle_timeout_of_zero_means_none(client, queue):
    """2.4.5, 2.7.1: zero neither ends the connection nor starts a flood."""
    connection = client.connect(idle_time_out=0)
    connection.idle(0.4)
    assert len(connection.arrivals) < 4
    assert_works(connection.begin(), queue)


@pytest.mark.skipif(
    not os.environ.get("RUN_SLOW"), reason="set RUN_SLOW=1: takes minutes"
)
@pytest.mark.timeout(660)
def test_broker_drops_a_silent_client_and_keeps_one_that_sends_heartbeats(
    client, queue
):
    """2.4.5: not before the advertised time, and within ten minutes."""
    silent, beating = client.connect(), client.connect()
    started, advertised = time.monotonic(), silent.remote.idle_time_out / 1000
    assert advertised, "a dead client would keep its messages for ever"
    while not (silent.ended or silent.eof):
        assert time.monotonic() - started < 600
        beating.write(frame())
        silent.idle(min(advertised / 4, 1))
    assert time.monotonic() - started > advertised * 0.9
    assert_works(beating.begin(), queue)


def test_smallest_max_frame_size_in_both_directions(client, queue):
    """2.7.1, 2.6.14: with a limit of 512, the frame header and transfer count too."""
    session = client.connect(max_frame_size=512).begin()
    session.sender(queue).put(message(pattern(20_000)), chunk=450)
    assert session.receiver(queue, credit=1).take_one().body == pattern(20_000)


def test_frame_of_exactly_max_frame_size_is_accepted(client, queue):
    """2.7.1: the limit is inclusive."""
    connection = client.connect()
    link = connection.begin().sender(queue)
    size = min(connection.remote.max_frame_size, 1 << 21)
    room = size - len(frame(encode(Composite("transfer", handle=0, more=True))))
    payload = message(pattern(size + 200))
    delivery = link.start(payload[:100], more=True)
    link.transfer(payload[100 : 100 + room], more=True)
    link.transfer(payload[100 + room :])
    assert link.outcome(delivery) == "accepted"


def test_broker_stays_within_the_clients_channel_max(client):
    """2.7.1, 2.5.2: with two channels allowed, ended ones have to be used again."""
    connection = client.connect(channel_max=1)
    connection.begin(channel=1)
    for _ in range(5):
        assert connection.begin(channel=0).end().error is None


def test_brokers_channel_max_is_usable_and_enforced(client, queue):
    """2.7.1: the highest channel works; one above it is a framing error."""
    connection = client.connect()
    highest = connection.remote.channel_max
    assert_works(connection.begin(channel=highest), queue)
    if highest < 0xFFFF:
        connection.begin(channel=highest + 1, wait=False)
        assert connection.wait_error() == ("close", "amqp:connection:framing-error")


def test_close_with_an_error_is_answered_and_the_socket_released(client):
    """2.4.3: close is the last frame, whatever the client's reason."""
    connection = client.connect()
    connection.begin()
    connection.close(Composite("error", condition="example:bored", description="bye"))
    connection.socket.shutdown(socket.SHUT_WR)
    connection.wait_eof()
