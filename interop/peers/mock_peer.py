"""A broker that a node dials, and that says only what a check tells it to."""

import socket

from harness import HOST
from raw_peer import (
    AMQP_HEADER,
    SASL_HEADER,
    Composite,
    Decoder,
    Symbol,
    UShort,
    encode,
    frame,
)

PATIENCE_S = 15


def symbols(**fields):
    return {Symbol(key.replace("_", "-")): it for key, it in fields.items()}


def place(far, **fields):
    """How a redirect or a fail-over list names a node or a mock."""
    return symbols(network_host=HOST, port=UShort(far.port), **fields)


class MockPeer:
    def __init__(self):
        self.listener = socket.create_server((HOST, 0))
        self.listener.settimeout(PATIENCE_S)
        self.port = self.listener.getsockname()[1]
        self.url = f"amqp://{HOST}:{self.port}"
        self.calls = []

    def answer(self):
        self.calls.append(Call(self.listener.accept()[0]))
        return self.calls[-1]

    def close(self):
        self.listener.close()
        for call in self.calls:
            call.drop()


class Call:
    """One connection. `channel` and `payload` are those of the last frame read."""

    def __init__(self, end):
        end.settimeout(PATIENCE_S)
        self.socket, self.input = end, end.makefile("rb")

    def drop(self):
        self.input.close()
        self.socket.close()

    def send(self, kind, payload=b"", **fields):
        body = encode(Composite(kind, **fields)) + payload
        self.socket.sendall(frame(body, self.channel, sasl=kind.startswith("sasl")))

    def expect(self, kind):
        """The next frame of that kind. Others are passed over."""
        while head := self.input.read(8):
            if head.startswith(b"AMQP"):
                continue
            decoder = Decoder(self.input.read(int.from_bytes(head[:4]) - 8))
            if decoder.more() and (body := decoder.value()).kind == kind:
                self.channel = int.from_bytes(head[6:])
                self.payload = decoder.data[decoder.at :]
                return body
        raise AssertionError(f"the node hung up before its {kind}")

    def open(self, **fields):
        """Takes any login, and keeps it in `login`."""
        self.channel = 0
        self.socket.sendall(SASL_HEADER)
        self.send("sasl-mechanisms", mechanisms=("PLAIN", "ANONYMOUS"))
        self.login = self.expect("sasl-init")
        self.send("sasl-outcome", code=0)
        self.socket.sendall(AMQP_HEADER)
        self.remote = self.expect("open")
        self.send("open", container_id="mock", **fields)
        return self

    def begin(self):
        self.expect("begin")
        windows = {"incoming_window": 1000, "outgoing_window": 1000}
        self.send("begin", remote_channel=self.channel, next_outgoing_id=0, **windows)
        return self

    def take_push(self, credit):
        """Answers the first link of a session."""
        asked = self.expect("attach")
        ends = {"source": asked.source, "target": asked.target}
        self.send("attach", name=asked.name, handle=0, role=True, **ends)
        session = {"next_incoming_id": 0, "next_outgoing_id": 0}
        windows = {"incoming_window": 1000, "outgoing_window": 1000}
        link = {"handle": 0, "delivery_count": 0, "link_credit": credit}
        self.send("flow", **session, **windows, **link)
        return asked

    def refuse_link(self, condition, info=None):
        asked = self.expect("attach")
        count = 0 if asked.role else None
        answer = {"role": not asked.role, "initial_delivery_count": count}
        self.send("attach", name=asked.name, handle=0, **answer)
        error = Composite("error", condition=condition, info=info)
        self.send("detach", handle=0, closed=True, error=error)
        return asked

    def settle(self, transfer, state):
        first = transfer.delivery_id
        self.send("disposition", role=True, first=first, settled=True, state=state)
