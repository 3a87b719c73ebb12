"""A raw-socket AMQP 1.0 client that can say anything, and polices what it hears.

Numbers such as 2.5.6 are sections of OASIS AMQP 1.0; the first digit is the part.
Every frame from the broker is held to the rules in the `_on_*` methods, whichever
check is running. A failure prints the last frames exchanged.
"""

import itertools
import socket
import struct
import time
import uuid
from collections import deque
from dataclasses import dataclass

AMQP_HEADER = b"AMQP\x00\x01\x00\x00"
SASL_HEADER = b"AMQP\x03\x01\x00\x00"
UINT_MAX = 2**32 - 1
TIMEOUT_S = 5  # for something that must happen
QUIET_S = 0.15  # for something that must not
UNSETTLED, SETTLED, MIXED = 0, 1, 2  # snd-settle-mode
FIRST, SECOND = 0, 1  # rcv-settle-mode


def serial(number):
    return number & UINT_MAX


def distance(start, end):
    """How far serial number `end` lies after `start`; negative if before (2.8.10)."""
    return serial(end - start + 2**31) - 2**31


# Types (part 1). A plain int is a long, a tuple is an array of symbols.


class Symbol(str): ...


class UByte(int): ...


class UShort(int): ...


class UInt(int): ...


class ULong(int): ...


class Raw(bytes):
    """One value, already encoded."""


@dataclass
class Described:
    descriptor: object
    value: object


# Each field is name[:type][!][=default], where ! means mandatory.
COMPOSITES = {
    "open": (0x10, """
        container_id:str! hostname:str max_frame_size:uint=4294967295
        channel_max:ushort=65535 idle_time_out:uint=0 outgoing_locales:symbols
        incoming_locales:symbols offered_capabilities:symbols
        desired_capabilities:symbols properties:map"""),
    "begin": (0x11, """
        remote_channel:ushort next_outgoing_id:uint! incoming_window:uint!
        outgoing_window:uint! handle_max:uint=4294967295
        offered_capabilities:symbols desired_capabilities:symbols properties:map"""),
    "attach": (0x12, """
        name:str! handle:uint! role:bool! snd_settle_mode:ubyte=2
        rcv_settle_mode:ubyte=0 source target unsettled:map
        incomplete_unsettled:bool initial_delivery_count:uint
        max_message_size:ulong=0 offered_capabilities:symbols
        desired_capabilities:symbols properties:map"""),
    "flow": (0x13, """
        next_incoming_id:uint incoming_window:uint! next_outgoing_id:uint!
        outgoing_window:uint! handle:uint delivery_count:uint link_credit:uint
        available:uint drain:bool echo:bool properties:map"""),
    "transfer": (0x14, """
        handle:uint! delivery_id:uint delivery_tag:bytes message_format:uint
        settled:bool more:bool rcv_settle_mode:ubyte state resume:bool aborted:bool
        batchable:bool"""),
    "disposition": (0x15, """
        role:bool! first:uint! last:uint settled:bool state batchable:bool"""),
    "detach": (0x16, "handle:uint! closed:bool error"),
    "end": (0x17, "error"),
    "close": (0x18, "error"),
    "error": (0x1D, "condition:symbol! description:str info:map"),
    "received": (0x23, "section_number:uint! section_offset:ulong!"),
    "accepted": (0x24, ""),
    "rejected": (0x25, "error"),
    "released": (0x26, ""),
    "modified": (0x27, """
        delivery_failed:bool undeliverable_here:bool message_annotations:map"""),
    "source": (0x28, """
        address:str durable:uint=0 expiry_policy:symbol timeout:uint=0 dynamic:bool
        dynamic_node_properties:map distribution_mode:symbol filter:map
        default_outcome outcomes:symbols capabilities:symbols"""),
    "target": (0x29, """
        address:str durable:uint=0 expiry_policy:symbol timeout:uint=0 dynamic:bool
        dynamic_node_properties:map capabilities:symbols"""),
    "coordinator": (0x30, "capabilities:symbols"),
    "declare": (0x31, "global_id"),
    "discharge": (0x32, "txn_id:bytes! fail:bool"),
    "declared": (0x33, "txn_id:bytes!"),
    "transactional-state": (0x34, "txn_id:bytes! outcome"),
    "sasl-mechanisms": (0x40, "mechanisms:symbols!"),
    "sasl-init": (0x41, "mechanism:symbol! initial_response:bytes hostname:str"),
    "sasl-challenge": (0x42, "challenge:bytes!"),
    "sasl-response": (0x43, "response:bytes!"),
    "sasl-outcome": (0x44, "code:ubyte! additional_data:bytes"),
    "header": (0x70, """
        durable:bool priority:ubyte=4 ttl:uint first_acquirer:bool
        delivery_count:uint=0"""),
    "properties": (0x73, """
        message_id user_id:bytes to:str subject:str reply_to:str correlation_id
        content_type:symbol content_encoding:symbol absolute_expiry_time
        creation_time group_id:str group_sequence:uint reply_to_group_id:str"""),
}  # fmt: skip
FIELD_TYPES = {
    "": None, "str": str, "bytes": bytes, "bool": bool, "map": dict, "symbol": Symbol,
    "symbols": tuple, "ubyte": UByte, "ushort": UShort, "uint": UInt, "ulong": ULong,
}  # fmt: skip
HEADER, DELIVERY_ANNOTATIONS, MESSAGE_ANNOTATIONS, PROPERTIES = range(0x70, 0x74)
APPLICATION_PROPERTIES, DATA, SEQUENCE, VALUE, FOOTER = range(0x74, 0x79)


@dataclass
class Field:
    name: str
    type: type
    mandatory: bool
    default: object

    @classmethod
    def parse(cls, text):
        text, _, default = text.partition("=")
        name, _, kind = text.rstrip("!").partition(":")
        default = int(default) if default else None
        return cls(name, FIELD_TYPES[kind], text.endswith("!"), default)

    def typed(self, value):
        """A str where symbols are allowed is sent as one symbol, not as an array."""
        if value is None or self.type is None or isinstance(value, Raw):
            return value
        if self.type is tuple and isinstance(value, str):
            return Symbol(value)
        return self.type(value)


FIELDS = {
    kind: {field.name: field for field in map(Field.parse, text.split())}
    for kind, (_, text) in COMPOSITES.items()
}
KINDS = {code: kind for kind, (code, _) in COMPOSITES.items()}
KINDS |= {f"amqp:{kind}:list": kind for kind in COMPOSITES}


class Composite:
    """A described list with named fields. An absent field reads as its default."""

    def __init__(self, kind, /, **fields):
        self.kind = kind
        self.fields = {
            name: FIELDS[kind][name].typed(value)
            for name, value in fields.items()
            if value is not None
        }

    def __getattr__(self, name):
        if name not in FIELDS[self.kind]:
            raise AttributeError(f"{self!r} has no field {name}")
        return self.fields.get(name, FIELDS[self.kind][name].default)

    def __repr__(self):
        fields = ", ".join(f"{name}={value!r}" for name, value in self.fields.items())
        return f"{self.kind}({fields})"


ACCEPTED, REJECTED, RELEASED = map(Composite, ["accepted", "rejected", "released"])
FAILED = Composite("modified", delivery_failed=True)
FIXED = {
    0x50: (">B", UByte), 0x51: (">b", int), 0x52: (">B", UInt), 0x53: (">B", ULong),
    0x54: (">b", int), 0x55: (">b", int), 0x56: (">B", bool), 0x60: (">H", UShort),
    0x61: (">h", int), 0x70: (">I", UInt), 0x71: (">i", int), 0x72: (">f", float),
    0x73: (">I", chr), 0x74: ("4s", bytes), 0x80: (">Q", ULong), 0x81: (">q", int),
    0x82: (">d", float), 0x83: (">q", int), 0x84: ("8s", bytes), 0x94: ("16s", bytes),
    0x98: ("16s", bytes),
}  # fmt: skip
EMPTY = {0x40: None, 0x41: True, 0x42: False, 0x43: UInt(0), 0x44: ULong(0)}
WIDEST = {bool: 0x56, UByte: 0x50, UShort: 0x60, UInt: 0x70, ULong: 0x80}
WIDEST |= {int: 0x81, float: 0x82}


@dataclass(frozen=True)
class Encoder:
    """Chooses among the legal encodings of a value; compact unless told otherwise."""

    wide: bool = False  # list32, str32, four-byte uints and so on
    symbolic: bool = False  # descriptors as symbols
    padded: bool = False  # trailing null fields written out

    def __call__(self, value):
        kind = type(value)
        if kind is Raw:
            return bytes(value)
        if value is None:
            return b"\x40"
        if kind is Composite:
            return self(self._described(value))
        if kind is Described:
            return b"\x00" + self(value.descriptor) + self(value.value)
        if kind in WIDEST:
            return self._number(kind, value)
        if kind is bytes:
            return self._sized(0xA0, value)
        if kind in (str, Symbol):
            return self._sized(0xA1 if kind is str else 0xA3, value.encode())
        if kind is tuple:
            items = (struct.pack(">I", len(s)) + s.encode() for s in value)
            return self._sized(0xE0, b"\xb3" + b"".join(items), len(value))
        if value == [] and not self.wide:
            return b"\x45"
        items = value if kind is list else [*itertools.chain(*value.items())]
        code = 0xC0 if kind is list else 0xC1
        return self._sized(code, b"".join(map(self, items)), len(items))

    def _described(self, composite):
        kind = composite.kind
        items = [composite.fields.get(name) for name in FIELDS[kind]]
        while items and items[-1] is None and not self.padded:
            items.pop()
        if self.symbolic:
            return Described(Symbol(f"amqp:{kind}:list"), items)
        return Described(ULong(COMPOSITES[kind][0]), items)

    def _number(self, kind, value):
        if not self.wide and kind is bool:
            return b"\x41" if value else b"\x42"
        if not self.wide and kind in (UInt, ULong) and value < 256:
            zero, small = (0x43, 0x52) if kind is UInt else (0x44, 0x53)
            return bytes([small, value] if value else [zero])
        return bytes([WIDEST[kind]]) + struct.pack(FIXED[WIDEST[kind]][0], value)

    def _sized(self, code, content, count=None):
        width = 4 if self.wide or len(content) > 254 else 1
        if count is not None:
            content = count.to_bytes(width, "big") + content
        code += 0x10 if width == 4 else 0
        return bytes([code]) + len(content).to_bytes(width, "big") + content


encode = Encoder()


class Decoder:
    """Reads values from bytes, strictly: sizes, counts and field types must be right."""

    def __init__(self, data):
        self.data, self.at = data, 0

    def more(self):
        return self.at < len(self.data)

    def take(self, size):
        assert self.at + size <= len(self.data), "1.2: a value overruns its container"
        self.at += size
        return self.data[self.at - size : self.at]

    def value(self):
        return self._constructor()()

    def _constructor(self):
        code = self.take(1)[0]
        if code:
            return lambda: self._primitive(code)
        descriptor, read = self.value(), self._constructor()
        return lambda: self._described(descriptor, read())

    def _primitive(self, code):
        if code in EMPTY:
            return EMPTY[code]
        if code == 0x45:
            return []
        if code in FIXED:
            layout, kind = FIXED[code]
            return kind(*struct.unpack(layout, self.take(struct.calcsize(layout))))
        width, family = (4 if code & 0x10 else 1), code & ~0x10
        assert family in (0xA0, 0xA1, 0xA3, 0xC0, 0xC1, 0xE0), f"1.2: type {code:#x}"
        content = self.take(int.from_bytes(self.take(width), "big"))
        if family == 0xA0:
            return content
        if family in (0xA1, 0xA3):
            return content.decode() if family == 0xA1 else Symbol(content, "ascii")
        inner = Decoder(content)
        count = int.from_bytes(inner.take(width), "big")
        read = inner._constructor() if family == 0xE0 and inner.more() else inner.value
        items = [read() for _ in range(count)]
        assert not inner.more(), "1.2: size and count disagree"
        if family == 0xC1:
            pairs = dict(zip(items[::2], items[1::2], strict=True))
            assert 2 * len(pairs) == count, f"1.6.23: duplicate key in {items}"
            return pairs
        return items if family == 0xC0 else tuple(items)

    @staticmethod
    def _described(descriptor, value):
        kind = KINDS.get(descriptor)
        if kind is None:
            return Described(descriptor, value)
        assert type(value) is list, f"1.4: {kind} is not a list"
        fields = dict(zip(FIELDS[kind], value, strict=False))
        for name, field in FIELDS[kind].items():
            item = fields.get(name)
            if field.type is tuple and type(item) is Symbol:
                item = fields[name] = (item,)
            if item is None:
                assert not field.mandatory, f"1.4: {kind} lacks {name}"
            elif field.type:
                assert type(item) is field.type, (
                    f"1.4: {kind}.{name} has the wrong type"
                )
        return Composite(kind, **fields)


def frame(body=b"", channel=0, *, sasl=False, extension=b""):
    offset = 8 + len(extension)
    head = struct.pack(">IBBH", offset + len(body), offset // 4, sasl, channel)
    return head + extension + body


# Messages (part 3)


def section(code, value):
    return encode(Described(ULong(code), value))


def message(body, *, header=None, **properties):
    """A durable message with one data section."""
    parts = encode(Composite("header", durable=True, **header or {}))
    if properties:
        parts += encode(Composite("properties", **properties))
    return parts + section(DATA, body)


def numbered(count):
    return [b"m%d" % number for number in range(count)]


def pattern(size):
    """Bytes in which a lost, repeated or swapped chunk shows."""
    return b"".join(b"%07d " % n for n in range(size // 8 + 1))[:size]


SECTION_CODES = {
    "amqp:delivery-annotations:map": DELIVERY_ANNOTATIONS,
    "amqp:message-annotations:map": MESSAGE_ANNOTATIONS,
    "amqp:application-properties:map": APPLICATION_PROPERTIES,
    "amqp:data:binary": DATA,
    "amqp:amqp-sequence:list": SEQUENCE,
    "amqp:amqp-value:*": VALUE,
    "amqp:footer:map": FOOTER,
}


@dataclass
class Delivery:
    """One delivery in either direction. `state` and `settled` are the broker's."""

    id: int
    tag: bytes
    payload: bytes = b""
    settled: bool = False
    state: Composite = None
    frames: int = 0

    @property
    def outcome(self):
        return self.state and self.state.kind

    def sections(self):
        """(code, value, encoded bytes) for each section."""
        decoder, found = Decoder(self.payload), []
        while decoder.more():
            start, item = decoder.at, decoder.value()
            if isinstance(item, Composite):
                code = COMPOSITES[item.kind][0]
            else:
                code = SECTION_CODES.get(item.descriptor, item.descriptor)
                item = item.value
            found.append((code, item, self.payload[start : decoder.at]))
        codes = [code for code, _, _ in found]
        single = [code for code in codes if code not in (DATA, SEQUENCE)]
        assert codes == sorted(codes), f"3.2: sections out of order: {codes}"
        assert len(single) == len(set(single)), f"3.2: a section repeats: {codes}"
        return found

    def section(self, code, default=None):
        return next((item for c, item, _ in self.sections() if c == code), default)

    @property
    def header(self):
        return self.section(HEADER, Composite("header"))

    @property
    def body(self):
        return b"".join(item for code, item, _ in self.sections() if code == DATA)

    @property
    def bare(self):
        return b"".join(
            raw for c, _, raw in self.sections() if PROPERTIES <= c < FOOTER
        )


def bodies(deliveries):
    return [delivery.body for delivery in deliveries]


# Endpoints (part 2). In each, `remote` is the broker's opening performative and
# `ended` its closing one.


class Connection:
    def __init__(self, broker, encoder=encode):
        self.socket = socket.create_connection((broker.host, broker.port), TIMEOUT_S)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.encode = encoder
        self.local = self.remote = self.ended = None
        self.buffer = bytearray()
        self.held = None  # a bytearray here collects output instead of sending it
        self.eof = False
        self.headers = []
        self.sasl = {}
        self.arrivals = []  # when each AMQP frame came, empty ones included
        self.sessions = {}  # by our channel
        self.channels = {}  # by the broker's channel
        self.errors = []  # (performative, condition) of each error from the broker
        self.trace = deque(maxlen=25)

    def write(self, data):
        if self.held is not None:
            self.held += data
            return
        self.socket.settimeout(TIMEOUT_S)
        try:
            self.socket.sendall(data)
        except ConnectionError:
            self.trace.append("-> (the broker has closed the socket)")

    def hold(self):
        self.held = bytearray()

    def release(self):
        """Stops holding output, and returns what was held."""
        held, self.held = bytes(self.held), None
        return held

    def send(self, performative, channel=0, payload=b""):
        self.trace.append(f"-> [{channel}] {performative} +{len(payload)}")
        sasl = performative.kind.startswith("sasl")
        self.write(frame(self.encode(performative) + payload, channel, sasl=sasl))

    def pump(self, timeout):
        """Handles whatever one read brings."""
        self.socket.settimeout(max(timeout, 0.001))
        try:
            data = self.socket.recv(1 << 18)
        except TimeoutError:
            return
        except ConnectionError:
            data = b""
        self.eof = not data
        self.buffer += data
        while len(self.buffer) >= 8:
            is_header = self.buffer.startswith(b"AMQP")
            size = 8 if is_header else int.from_bytes(self.buffer[:4], "big")
            self.require(is_header or self.headers, "2.2: no protocol header")
            limit = self.local.max_frame_size if self.local else UINT_MAX
            self.require(8 <= size <= limit, f"2.7.1: a frame of {size} bytes")
            if len(self.buffer) < size:
                break
            unit = bytes(self.buffer[:size])
            del self.buffer[:size]
            (self.headers.append if is_header else self._on_frame)(unit)

    def require(self, condition, complaint):
        if not condition:
            lines = "\n".join(line[:300] for line in self.trace)
            raise AssertionError(f"{complaint}\nlast frames:\n{lines}")

    def wait(self, ready, what, timeout=TIMEOUT_S):
        """Reads until `ready()` gives something true, and returns that."""
        deadline = time.monotonic() + timeout
        while not (result := ready()):
            left = deadline - time.monotonic()
            self.require(not self.eof, f"the socket closed before {what}")
            self.require(left > 0, f"timed out waiting for {what}")
            self.pump(left)
        return result

    def idle(self, seconds=QUIET_S):
        deadline = time.monotonic() + seconds
        while not self.eof and (left := deadline - time.monotonic()) > 0:
            self.pump(left)

    def wait_error(self):
        """The first error reported, as (close | end | detach, condition)."""
        return self.wait(lambda: self.errors, "an error")[0]

    def wait_eof(self):
        self.wait(lambda: self.eof, "the broker to close the socket")

    def mechanisms(self):
        self.write(SASL_HEADER)
        offer = self.wait(lambda: self.sasl.get("sasl-mechanisms"), "sasl-mechanisms")
        return offer.mechanisms

    def sasl_code(self):
        return self.wait(lambda: self.sasl.get("sasl-outcome"), "sasl-outcome").code

    def login(self, mechanism="ANONYMOUS", response=b""):
        self.require(mechanism in self.mechanisms(), f"{mechanism} is not offered")
        self.send(
            Composite("sasl-init", mechanism=mechanism, initial_response=response)
        )
        self.require(self.sasl_code() == 0, "the login was refused")
        return self

    def open(self, wait=True, **fields):
        self.local = Composite("open", **{"container_id": str(uuid.uuid4())} | fields)
        self.write(AMQP_HEADER)
        self.send(self.local)
        if wait:
            self.wait(lambda: self.remote, "open")
        return self

    def begin(self, channel=None, wait=True, **fields):
        channel = len(self.sessions) if channel is None else channel
        session = self.sessions[channel] = Session(self, channel, fields)
        if wait:
            self.wait(lambda: session.remote, "begin")
        return session

    def close(self, error=None):
        self.send(Composite("close", error=error))
        return self.wait(lambda: self.ended, "close")

    def drop(self):
        """Vanishes without a close frame."""
        self.socket.close()

    def _on_frame(self, data):
        offset, sasl, channel = struct.unpack_from(">BBH", data, 4)
        self.require(8 <= 4 * offset <= len(data), "2.3.1: a bad data offset")
        self.require(
            sasl == (self.headers[-1] == SASL_HEADER), "2.3.1: wrong frame type"
        )
        decoder = Decoder(data[4 * offset :])
        if not sasl:
            self.arrivals.append(time.monotonic())
        if not decoder.more():
            return
        body, payload = decoder.value(), decoder.data[decoder.at :]
        self.trace.append(f"<- [{channel}] {body} +{len(payload)}")
        self.require(not self.ended, "2.4.3: a frame after close")
        if body.kind in ("close", "end", "detach") and body.error:
            self.errors.append((body.kind, body.error.condition))
        if sasl:
            self.sasl[body.kind] = body
        elif not self.remote:
            self.require(body.kind == "open", "2.4.1: the first frame is not open")
            self.remote = body
        elif body.kind == "close":
            self.ended = body
        elif body.kind == "begin":
            self.require(channel <= self.local.channel_max, "2.7.1: above channel-max")
            self.require(channel not in self.channels, "2.5.1: the channel is in use")
            self.require(body.remote_channel in self.sessions, "2.7.2: remote-channel")
            self.channels[channel] = self.sessions[body.remote_channel]
            self.channels[channel]._on_begin(body)
        else:
            self.require(channel in self.channels, "2.5.1: no session on this channel")
            if body.kind == "end":
                self.channels.pop(channel).ended = body
            else:
                self.channels[channel]._on_frame(body, payload)


class Session:
    def __init__(self, connection, channel, fields):
        self.connection, self.channel = connection, channel
        self.require = connection.require
        usual = {
            "next_outgoing_id": 0,
            "incoming_window": 10**6,
            "outgoing_window": 10**6,
        }
        self.local = Composite("begin", **usual | fields)
        self.remote = self.ended = None
        self.next_outgoing_id = self.next_delivery_id = self.local.next_outgoing_id
        self.next_incoming_id = self.last_incoming_delivery = None
        self.window = self.local.incoming_window  # frames the broker may still send
        self.send_limit = self.next_outgoing_id  # where the broker's window ends
        self.flows = []
        self.links = []
        self.handles = {}  # by the broker's handle
        self.sent, self.received = {}, {}  # unsettled deliveries by id
        self.send(self.local)

    def send(self, performative, payload=b""):
        self.connection.send(performative, self.channel, payload)

    def wait(self, ready, what):
        self.connection.wait(lambda: self.ended or ready(), what)
        self.require(result := ready(), f"the session ended before {what}")
        return result

    def flow(self, window=None, **fields):
        self.window = self.window if window is None else window
        state = {
            "next_incoming_id": self.next_incoming_id,
            "incoming_window": self.window,
            "next_outgoing_id": self.next_outgoing_id,
            "outgoing_window": self.local.outgoing_window,
        }
        self.send(Composite("flow", **state | fields))

    def attach(self, wait=True, **fields):
        usual = {"name": str(uuid.uuid4()), "handle": len(self.links)}
        link = Link(self, Composite("attach", **usual | fields))
        self.links.append(link)
        self.send(link.local)
        if wait:
            self.wait(lambda: link.remote, "attach")
        return link

    def sender(self, address, **fields):
        target = Composite("target", address=address)
        usual = {"source": Composite("source"), "target": target}
        return self.attach(role=False, **usual | {"initial_delivery_count": 0} | fields)

    def receiver(self, address, credit=0, **fields):
        source = Composite("source", address=address)
        usual = {"source": source, "target": Composite("target")}
        link = self.attach(role=True, **usual | {"snd_settle_mode": UNSETTLED} | fields)
        if credit:
            link.flow(credit)
        return link

    def dispose(self, first, last=None, state=ACCEPTED, settled=True, role=True):
        fields = {"first": first, "last": last, "state": state, "settled": settled}
        self.send(Composite("disposition", role=role, **fields))

    def end(self, error=None):
        self.send(Composite("end", error=error))
        return self.wait(lambda: self.ended, "end")

    def _on_begin(self, body):
        self.remote, self.next_incoming_id = body, body.next_outgoing_id
        self.send_limit = serial(self.local.next_outgoing_id + body.incoming_window)

    def _on_frame(self, body, payload):
        if body.kind == "attach":
            return self._on_attach(body)
        if body.kind == "disposition":
            return self._on_disposition(body)
        if body.kind == "flow":
            self._on_flow(body)
            if body.handle is None:
                return None
        self.require(body.handle in self.handles, "2.6.2: the handle is not attached")
        link = self.handles[body.handle]
        if body.kind == "detach":
            self.handles.pop(body.handle).ended = body
        elif body.kind == "flow":
            link._on_flow(body)
        else:
            self.require(
                self.window > 0, "2.5.6: a transfer beyond our incoming-window"
            )
            self.window -= 1
            self.next_incoming_id = serial(self.next_incoming_id + 1)
            link._on_transfer(body, payload)

    def _on_attach(self, body):
        self.require(body.handle <= self.local.handle_max, "2.7.2: above handle-max")
        self.require(body.handle not in self.handles, "2.6.2: the handle is in use")
        asked = [
            link
            for link in self.links
            if not link.remote
            and (link.local.name, link.local.role) == (body.name, not body.role)
        ]
        self.require(asked, "2.6.3: an attach that answers none of ours")
        self.handles[body.handle] = asked[0]
        asked[0]._on_attach(body)

    def _on_flow(self, body):
        self.require(body.next_incoming_id is not None, "2.7.4: no next-incoming-id")
        ahead = distance(self.next_outgoing_id, body.next_incoming_id)
        self.require(ahead <= 0, "2.5.6: next-incoming-id counts frames never sent")
        agreed = body.next_outgoing_id == self.next_incoming_id
        self.require(agreed, "2.5.6: next-outgoing-id does not match the frames sent")
        self.send_limit = serial(body.next_incoming_id + body.incoming_window)
        self.flows.append(body)

    def _on_disposition(self, body):
        deliveries = self.sent if body.role else self.received
        span = 0 if body.last is None else serial(body.last - body.first)
        candidates = range(body.first, body.first + span + 1)
        for number in (
            [*deliveries] if span > len(deliveries) else map(serial, candidates)
        ):
            if number in deliveries and serial(number - body.first) <= span:
                delivery = (
                    deliveries.pop(number) if body.settled else deliveries[number]
                )
                delivery.state = body.state or delivery.state
                delivery.settled = bool(body.settled)


class Link:
    def __init__(self, session, local):
        self.session, self.connection = session, session.connection
        self.require = session.require
        self.local, self.remote, self.ended = local, None, None
        self.delivery_count = local.initial_delivery_count
        self.credit = 0
        self.flows = []
        self.inbox = deque()  # whole deliveries not yet taken
        self.partial = None  # the delivery that is arriving

    def wait(self, ready, what):
        self.session.wait(lambda: self.ended or ready(), what)
        self.require(result := ready(), f"the link detached before {what}")
        return result

    def detach(self, closed=True, error=None):
        fields = {"handle": self.local.handle, "closed": closed, "error": error}
        self.session.send(Composite("detach", **fields))
        return self.wait(lambda: self.ended, "detach")

    def flow(self, credit=None, **fields):
        self.credit = self.credit if credit is None else credit
        state = {"delivery_count": self.delivery_count, "link_credit": self.credit}
        self.session.flow(handle=self.local.handle, **state | fields)

    def echo(self, credit=None):
        """Sends our flow state and returns the broker's."""
        seen = len(self.flows)
        self.flow(credit, echo=True)
        return self.wait(lambda: self.flows[seen:], "an echoed flow")[-1]

    def drain(self, credit):
        self.flow(credit, drain=True)
        self.wait(lambda: self.credit == 0, "the drain to use up the credit")
        return self.take(len(self.inbox))

    def take(self, count):
        self.wait(lambda: len(self.inbox) >= count, f"{count} deliveries")
        return [self.inbox.popleft() for _ in range(count)]

    def take_one(self):
        return self.take(1)[0]

    def take_exactly(self, count):
        deliveries = self.take(count)
        self.connection.idle()
        self.require(not self.inbox and not self.partial, f"over {count} deliveries")
        return deliveries

    def settle(self, delivery, state=ACCEPTED):
        self.session.dispose(delivery.id, state=state)

    def transfer(self, payload=b"", **fields):
        """Sends one transfer frame, once the broker's session window allows it."""
        session = self.session
        self.wait(lambda: session.send_limit != session.next_outgoing_id, "a window")
        session.next_outgoing_id = serial(session.next_outgoing_id + 1)
        session.send(Composite("transfer", handle=self.local.handle, **fields), payload)

    def start(self, payload, **fields):
        """Sends the first frame of a new delivery, once there is credit."""
        self.wait(lambda: self.credit > 0, "link credit")
        session = self.session
        number = session.next_delivery_id
        fields = {"delivery_tag": b"%d" % number, "message_format": 0} | fields
        delivery = session.sent[number] = Delivery(number, fields["delivery_tag"])
        self.transfer(payload, delivery_id=number, **{"settled": False} | fields)
        session.next_delivery_id = serial(number + 1)
        self.delivery_count = serial(self.delivery_count + 1)
        self.credit -= 1
        return delivery

    @property
    def largest_chunk(self):
        return min(self.connection.remote.max_frame_size, 1 << 16) - 200

    def send(self, payload, chunk=None, state=None, **fields):
        """Sends a whole delivery, in frames of `chunk` payload bytes."""
        chunk = chunk or self.largest_chunk
        more = len(payload) > chunk
        delivery = self.start(payload[:chunk], more=more, state=state, **fields)
        for at in range(chunk, len(payload), chunk):
            more = at + chunk < len(payload)
            self.transfer(payload[at : at + chunk], more=more, state=state)
        return delivery

    def outcome(self, delivery):
        return self.wait(lambda: delivery.outcome, f"the outcome of {delivery.id}")

    def put(self, *payloads, **fields):
        """Sends messages, and requires the broker to accept each."""
        for delivery in [self.send(payload, **fields) for payload in payloads]:
            self.require(self.outcome(delivery) == "accepted", f"got {delivery.state}")

    def _on_attach(self, body):
        self.remote = body
        if self.local.role:
            self.delivery_count = body.initial_delivery_count
            counted = self.delivery_count is not None or not body.source
            self.require(counted, "2.7.3: a sender must give initial-delivery-count")

    def _on_flow(self, body):
        self.flows.append(body)
        count = body.delivery_count
        if self.local.role:
            self.require(count is not None, "2.7.4: a sender must give delivery-count")
            skipped = distance(self.delivery_count, count)
            if skipped == -1 and self.partial:  # it counts a delivery at its last frame
                return
            self.require(0 <= skipped <= self.credit, "2.6.7: a wrong delivery-count")
            self.delivery_count, self.credit = count, self.credit - skipped
        elif body.link_credit is not None:
            count = self.local.initial_delivery_count if count is None else count
            self.credit = body.link_credit - distance(count, self.delivery_count)

    def _on_transfer(self, body, payload):
        delivery = self.partial or self._on_first_transfer(body)
        same = body.delivery_id in (None, delivery.id)
        self.require(same, "2.6.14: deliveries overlap on one link")
        delivery.payload += payload
        delivery.frames += 1
        delivery.settled = delivery.settled or bool(body.settled)
        self.partial = delivery if body.more and not body.aborted else None
        if not body.more and not body.aborted:
            mode = self.remote.snd_settle_mode
            self.require(mode in (MIXED, delivery.settled), "2.7.5: wrong settled flag")
            self.inbox.append(delivery)

    def _on_first_transfer(self, body):
        session, number, tag = self.session, body.delivery_id, body.delivery_tag
        complete = None not in (number, tag, body.message_format)
        self.require(complete, "2.7.5: a first transfer needs its id, tag and format")
        self.require(len(tag) <= 32, "2.8.7: a delivery-tag over 32 bytes")
        self.require(self.credit > 0, "2.6.7: a delivery without link credit")
        last = session.last_incoming_delivery
        self.require(
            last in (None, serial(number - 1)), "2.8.8: delivery-ids must count up"
        )
        session.last_incoming_delivery = number
        self.delivery_count = serial(self.delivery_count + 1)
        self.credit -= 1
        session.received[number] = Delivery(number, tag)
        return session.received[number]


class Client:
    """Opens connections to one broker, and drops them all at the end of a check."""

    def __init__(self, broker):
        self.broker, self.connections = broker, []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for connection in self.connections:
            connection.drop()

    def socket(self, encoder=encode):
        """A connection on which nothing has been said yet."""
        self.connections.append(Connection(self.broker, encoder))
        return self.connections[-1]

    def connect(self, encoder=encode, **fields):
        return self.socket(encoder).login().open(**fields)

    def session(self, **fields):
        return self.connect().begin(**fields)

    def fill(self, queue, contents):
        session = self.session()
        session.sender(queue).put(*map(message, contents))
        session.connection.close()

    def consume(self, queue, count):
        """Accepts and returns all that is available in a queue: exactly `count`."""
        link = self.session().receiver(queue, credit=count + 10)
        deliveries = link.take_exactly(count)
        for delivery in deliveries:
            link.settle(delivery)
        link.detach()
        link.connection.close()
        return deliveries

    def round_trip(self, queue, payload):
        session = self.session()
        session.sender(queue).put(payload)
        return session.receiver(queue, credit=1).take_one()


def assert_works(session, queue):
    """A message can go in and come out on this session."""
    body = uuid.uuid4().bytes
    session.sender(queue).put(message(body))
    link = session.receiver(queue, credit=1)
    delivery = link.take_one()
    link.settle(delivery)
    link.detach()
    assert delivery.body == body
