"""A client of a follower carries on through the leader's death, with the SDK's own retries."""

import contextlib

import pytest
from azure.servicebus import ServiceBusMessage
from azure.servicebus.exceptions import MessageLockLostError
from azure_support import bodies, config_text, connect, queue, take

from cluster_support import Cluster
from cluster_voters import wait_for_voters


@pytest.fixture
def cluster(tmp_path):
    config = tmp_path / "Config.json"
    # No lock runs out during a check: only a new leader frees one.
    config.write_text(config_text(queue("q", LockDuration="PT5M")))
    members = Cluster(tmp_path, flags=("--azure-config", config))
    with contextlib.closing(members):
        yield wait_for_voters(members.start())


def test_sender_and_receiver_carry_on(cluster):
    leader = cluster.leader()
    follower = cluster.others(leader)[0]
    texts = [str(number) for number in range(30)]
    with (
        connect(follower) as client,
        client.get_queue_sender("q") as sender,
        client.get_queue_receiver("q") as receiver,
    ):
        for text in texts[:20]:
            sender.send_messages(ServiceBusMessage(text))
        for message in take(receiver, 5):
            receiver.complete_message(message)
        assert bodies(take(receiver, 5)) == texts[5:10]
        # The next message is accepted behind the completions, so a majority has those too.
        follower.wait_for_depth("q", 15)
        sender.send_messages(ServiceBusMessage(texts[20]))

        leader.kill()
        for text in texts[21:]:
            sender.send_messages(ServiceBusMessage(text))
        rest = take(receiver, 25)
        assert bodies(rest) == texts[5:]
        for message in rest:
            receiver.complete_message(message)
    follower.wait_for_depth("q", 0)


@pytest.mark.parametrize("tries_to_complete", [False, True])
def test_a_held_message_comes_again(cluster, tries_to_complete):
    leader = cluster.leader()
    follower = cluster.others(leader)[0]
    with (
        connect(follower) as client,
        client.get_queue_sender("q") as sender,
        client.get_queue_receiver("q") as receiver,
    ):
        sender.send_messages(ServiceBusMessage("held"))
        (held,) = take(receiver, 1)

        leader.kill()
        if tries_to_complete:
            with pytest.raises(MessageLockLostError):
                receiver.complete_message(held)
        (again,) = take(receiver, 1)
        assert (str(again), again.sequence_number) == ("held", held.sequence_number)
        with pytest.raises(MessageLockLostError):
            receiver.renew_message_lock(held)
        receiver.complete_message(again)
    follower.wait_for_depth("q", 0)
