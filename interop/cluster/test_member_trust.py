"""Who is let in on the cluster's port, and mistakes in [cluster]."""

import base64
import random
import socket
from contextlib import suppress
from types import SimpleNamespace

import pytest

from cluster_support import SECRET
from harness import HOST
from members_support import drain, fill, start_whole
from operations_support import run
from peers_support import Relay
from tls_node import make_certificates

MAGIC = b"amqp10-cluster/1"
BODY = b"a message that all three members store"


class Recorder(Relay):
    """`streams` has the bytes of each way of each connection."""

    def __init__(self, target):
        self.streams = []
        super().__init__(target)

    def _copy(self, source, sink, way):
        self.streams.append(stream := bytearray())

        def sendall(data):
            stream.extend(data)
            sink.sendall(data)

        tap = SimpleNamespace(sendall=sendall, shutdown=sink.shutdown)
        super()._copy(source, tap, way)


def overhear(cluster):
    """All that members say while they found a cluster and carry a client."""
    for source in cluster:
        for target in cluster.others(source):
            cluster.relays[source, target] = Recorder(target.cluster_port)
        cluster.configure(source)
    follower = start_whole(cluster).followers()[0]
    fill(follower, "q", [BODY])
    assert drain(follower, "q") == [BODY]
    return b"".join(
        bytes(it) for relay in cluster.relays.values() for it in relay.streams
    )


def tls_keys(folder):
    make_certificates(folder)
    files = {"certificate": "node.pem", "key": "node.key", "ca": "ca.pem"}
    return {key: str(folder / name) for key, name in files.items()}


def test_the_secret_is_neither_sent_nor_logged(new_cluster):
    cluster = new_cluster(flags=("--log", "debug"))
    heard, secret = overhear(cluster), SECRET.encode()
    assert MAGIC in heard and BODY in heard
    for form in secret, secret.hex().encode(), base64.b64encode(secret)[:-4]:
        assert form not in heard
        assert not any(form.decode() in member.logged() for member in cluster)


def test_tls_hides_all_that_members_say(new_cluster, tmp_path):
    heard = overhear(new_cluster(tls=tls_keys(tmp_path / "tls")))
    assert heard and MAGIC not in heard and BODY not in heard


def test_members_that_differ_in_secret_or_tls_are_kept_out(new_cluster, tmp_path):
    cluster = start_whole(new_cluster(tls=tls_keys(tmp_path / "tls")))
    leader, (odd, _) = cluster.leader(), cluster.followers()
    for keys, cause in [
        ({"secret": "the secret of some other cluster"}, "another cluster.secret"),
        ({"tls": None}, "use of TLS"),
        ({"tls": tls_keys(tmp_path / "other")}, "certificate"),
    ]:
        odd.kill()
        odd.log.unlink()
        cluster.configure(odd, **keys).start()

        def complains(cause=cause):
            lines = odd.logged().splitlines()
            return any(f"member {leader}:" in it and cause in it for it in lines)

        cluster.wait(complains, cause)
        assert odd.api.fetch("GET", "/readyz").status == 503
        fill(leader, "q", [cause.encode()])
    odd.kill()
    cluster.configure(odd)
    cluster.start()
    assert len(drain(odd, "q")) == 3


def test_a_member_of_another_cluster_is_refused_and_keeps_its_data(new_cluster):
    ours, theirs = start_whole(new_cluster()), new_cluster("c").start()
    fill(theirs["c"], "q", [b"theirs"])
    fill(ours.leader(), "q", [b"ours"])
    theirs["c"].stop()
    ours["c"].stop()
    ours["c"].data = theirs["c"].data
    ours["c"].start()
    leader = ours.leader(ours.others(ours["c"]))
    leader.wait_for_log("members of different clusters")
    assert drain(leader, "q") == [b"ours"]
    ours["c"].stop()
    assert drain(theirs.start()["c"], "q") == [b"theirs"]


def test_rubbish_on_the_clusters_port_does_no_harm(new_cluster):
    cluster = new_cluster("a").start()
    member, noise = cluster["a"], random.Random(1)
    for rubbish in [
        b"",
        b"AMQP\x03\x01\x00\x00",
        b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n",
        MAGIC,
        MAGIC + bytes(64) + b"\xff" * 100,
        MAGIC + noise.randbytes(100_000),
        *(noise.randbytes(size) for size in (1, 16, 48, 100_000)),
    ]:
        answer = b""
        with socket.create_connection((HOST, member.cluster_port), 10) as stream:
            # The member may hang up before it has heard everything.
            with suppress(OSError):
                stream.sendall(rubbish)
                stream.shutdown(socket.SHUT_WR)
            with suppress(ConnectionResetError):
                while piece := stream.recv(4096):
                    answer += piece
        # At most a challenge, and a proof that is all zeros.
        assert not any(answer[len(MAGIC) + 32 :])
    member.wait_for_log("on the cluster's port")
    fill(member, "q", [BODY])
    assert drain(member, "q") == [BODY]


GOOD = {
    "name": '"a"',
    "secret": f'"{SECRET}"',
    "members": f'{{ a = "{HOST}:1", b = "{HOST}:2" }}',
}
TEN = ", ".join(f'm{n} = "{HOST}:{n + 1}"' for n in range(10))


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("name", '"z"', "not among `members`"),
        ("name", '"a b"', "cannot name a member"),
        ("name", None, "`name`"),
        ("secret", None, "`secret`"),
        ("members", None, "`members`"),
        ("secret", '""', "empty"),
        ("secret", '{ file = "absent" }', "cannot read"),
        ("members", '["a"]', "names and addresses"),
        ("members", f'{{ a = "{HOST}" }}', "port"),
        ("members", f'{{ a = "{HOST}:0" }}', "port 0"),
        ("members", f'{{ a = "{HOST}:1", b = "{HOST}:1" }}', "two members"),
        ("members", f"{{ {TEN} }}", "at most 9"),
        ("listen", "7672", "`listen`"),
        ("advertise", "5672", "expected a URL"),
        ("advertise", '["ftp://a.example"]', "`advertise`"),
        ("log_size", '"1KiB"', "`log_size`"),
        ("log_sise", '"1GiB"', "did you mean `log_size`"),
        ("tls", '{ certificate = "node.pem" }', "`key`"),
        ("tls", '{ certificate = "a", key = "b", ca = "absent" }', "absent"),
    ],
)
def test_a_mistake_names_its_line(broker, tmp_path, key, value, words):
    keys, file = GOOD | {key: value}, tmp_path / "amqp10.toml"
    lines = (f"{name} = {it}\n" for name, it in keys.items() if it)
    file.write_text("\n[cluster]\n" + "".join(lines))
    line = 3 + [*keys].index(key) if value else 2
    done = run(broker, "config", "check", file, check=False)
    assert done.returncode == 1
    assert f"amqp10.toml:{line}: " in done.stderr and words in done.stderr
    assert SECRET not in done.stderr
