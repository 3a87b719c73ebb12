"""Nodes that name each other's ports, and a line between them that can fail."""

import contextlib
import json
import math
import socket
import struct
import threading

from harness import HOST, Node
from operations_support import Api, eventually, path_of, run


def toml_keys(**keys):
    """Lines of TOML. A key that is None is left out."""

    def value(it):
        if isinstance(it, dict):
            return "{ " + ", ".join(f"{k} = {value(v)}" for k, v in it.items()) + " }"
        if isinstance(it, list):
            return "[" + ", ".join(map(value, it)) + "]"
        return json.dumps(it)

    lines = (f"{key} = {value(it)}\n" for key, it in keys.items() if it is not None)
    return "".join(lines)


def table(header, /, **keys):
    return f"[[{header}]]\n" + toml_keys(**keys)


def peer(name, url=None, push=None, pull=None, **keys):
    """A [[peer]] table. `push` and `pull` map each `from` to its `to`."""

    def moves(pairs):
        return pairs and [{"from": a, "to": b} for a, b in pairs.items()]

    return table("peer", name=name, url=url, push=moves(push), pull=moves(pull), **keys)


class PeerNode(Node):
    """Its ports are known before it starts, so that another's config can name them."""

    def __init__(self, folder, name, *flags):
        self.name, self.config = name, folder / "amqp10.toml"
        super().__init__(folder, "--config", self.config, *flags)
        self.process, self.reservations = None, []
        self.port, self.http_port = self.reserve_port(), self.reserve_port()
        self.url = f"amqp://{HOST}:{self.port}"
        self.api = Api(self)
        self.configure()

    def reserve_port(self):
        """One that the node can bind, and no other socket gets while it is down."""
        holder = socket.socket()
        holder.bind((HOST, 0))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reservations.append(holder)
        return holder.getsockname()[1]

    def configure(self, *parts):
        """Writes the config file: the node's name, then these pieces of TOML."""
        self.config.write_text("\n".join([f'name = "{self.name}"', *parts]))
        return self

    def kill(self):
        if self.process:
            super().kill()

    def wait_for_log(self, words, count=1):
        """The whole log, once it has these words so many times."""
        try:
            eventually(lambda: self.log.read_text().count(words) >= count, repr(words))
        except AssertionError as error:
            raise AssertionError(f"{error}:\n{self.log.read_text()[-2000:]}") from None
        return self.log.read_text()

    def send(self, address, *messages):
        """Each is a body, or a message in the JSON of `amqp10 send`."""
        whole = (it if isinstance(it, dict) else {"body": it} for it in messages)
        run(self, "send", address, "--json", stdin="\n".join(map(json.dumps, whole)))

    def receive(self, address, count):
        """The bodies of the next so many messages, as text."""
        flags = "--count", count, "--timeout", "20s"
        return run(self, "receive", address, *flags).stdout.splitlines()

    def depth(self, name, state="messages", kind="queues"):
        """0 for an entity that is not there."""
        reply = self.api.request("GET", path_of(kind, name))
        return 0 if reply.status == 404 else reply.body["depth"][state]

    def wait_for_depth(self, name, count, state="messages", kind="queues"):
        eventually(
            lambda: self.depth(name, state, kind) == count,
            f"{count} {state} in {name} at {self.name}",
        )


class Relay:
    """Passes connections from `port` on to `target`, a port of loopback.

    `OUT` is the way from the side that dials, and `BACK` the way to it.
    """

    OUT, BACK = "out", "back"

    def __init__(self, target):
        self.target = target
        self.listener = socket.create_server((HOST, 0))
        self.host, self.port = HOST, self.listener.getsockname()[1]
        self.url = f"amqp://{HOST}:{self.port}"
        self.is_refusing = False
        self.connections = 0  # that reached the target
        self.passed = {self.OUT: 0, self.BACK: 0}  # bytes
        self.swallowed = {self.OUT: 0, self.BACK: 0}
        self.is_holding = False  # it has bytes that `ration` does not let pass
        self._limits, self._rations = {}, {}
        self._sockets = set()
        self._lock = threading.Condition()
        threading.Thread(target=self._accept, daemon=True).start()

    def black_hole(self, *ways, after=0):
        """Drops all that goes those ways, or both, once `after` more bytes have passed.

        It lasts until the next `cut`, since a stream with a gap is of no use.
        """
        with self._lock:
            for way in ways or (self.OUT, self.BACK):
                self._limits[way], self.swallowed[way] = self.passed[way] + after, 0

    def ration(self, way, size=math.inf):
        """Lets only so many more bytes go that way, cut or not. The rest wait."""
        with self._lock:
            self._rations[way], self.is_holding = self.passed[way] + size, False
            self._lock.notify_all()

    def cut(self, refuse=False):
        """Resets every connection. With `refuse` it resets new ones too, until `mend`."""
        with self._lock:
            self.is_refusing = refuse
            for end in self._sockets:
                with contextlib.suppress(OSError):
                    end.shutdown(socket.SHUT_RDWR)
            self._sockets.clear()
            self._limits.clear()
            self.is_holding = False
            self._lock.notify_all()

    def mend(self):
        self.is_refusing = False

    def close(self):
        self.cut(refuse=True)
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self.listener.accept()
                threading.Thread(target=self._serve, args=[near], daemon=True).start()

    def _serve(self, near):
        with near, socket.socket() as far:
            for end in near, far:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                # Closing then resets, which also frees a sender that is blocked.
                linger = struct.pack("ii", 1, 0)
                end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            with self._lock:
                if self.is_refusing or far.connect_ex((HOST, self.target)):
                    return
                self._sockets |= {near, far}
                self.connections += 1
            back = threading.Thread(
                target=self._copy, args=[far, near, self.BACK], daemon=True
            )
            back.start()
            self._copy(near, far, self.OUT)
            back.join()
            with self._lock:
                self._sockets -= {near, far}

    def _copy(self, source, sink, way):
        with contextlib.suppress(OSError):
            data = b""
            while data := data or source.recv(1 << 16):
                with self._lock:
                    while source in self._sockets and not self._left(
                        self._rations, way
                    ):
                        self.is_holding = True
                        self._lock.wait()
                    if source not in self._sockets:
                        return
                    taken = min(len(data), self._left(self._rations, way))
                    kept = min(taken, self._left(self._limits, way))
                    self.passed[way] += kept
                    self.swallowed[way] += taken - kept
                sink.sendall(data[:kept])
                data = data[taken:]
        # The end of the stream is lost in a black hole too.
        if self._left(self._limits, way):
            with contextlib.suppress(OSError):
                sink.shutdown(socket.SHUT_WR)

    def _left(self, bounds, way):
        return bounds.get(way, math.inf) - self.passed[way]
