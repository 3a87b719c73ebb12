"""Reads what clients did and saw, and says which promises were broken.

A history is a list of events in the order of time. An attempt is recorded before it is
made and an answer after it came, so an attempt without an answer may have had effect or
not. Each message is sent once, and its name covers its address and all its bytes.

A history must end with every queue emptied and the whole stream read once more. Until
then nobody reads the queues that transactions send to: a queue may give out a message
that is not yet stored, so only then does seeing one prove that its transaction holds.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple, TypeVar


@dataclass(frozen=True)
class Sending:
    message: str
    txn: str | None = None


@dataclass(frozen=True)
class Accepted:
    message: str


@dataclass(frozen=True)
class Received:
    """From a queue, on credit given when the history had `asked_at` events."""

    message: str
    asked_at: int


@dataclass(frozen=True)
class Settling:
    message: str
    txn: str | None = None


@dataclass(frozen=True)
class Settled:
    message: str


@dataclass(frozen=True)
class Committing:
    txn: str


@dataclass(frozen=True)
class Committed:
    txn: str


@dataclass(frozen=True)
class Read:
    """From the stream. The reading at the end of the history `is_final`."""

    message: str
    offset: int
    is_final: bool = False


Event = (
    Sending | Accepted | Received | Settling | Settled | Committing | Committed | Read
)
E = TypeVar("E")


class Rule(Enum):
    KEPT = "no accepted message is lost"
    SENT = "no message appears that was not sent"
    WHOLE = "a transaction is whole"
    GONE = "a confirmed settlement never comes back"
    OFFSET = "a stream offset names one message"


class Violation(NamedTuple):
    rule: Rule
    evidence: str


def check(history: Sequence[Event]) -> list[Violation]:
    facts = _Facts(history)
    found = {
        Rule.KEPT: facts.lost(),
        Rule.SENT: facts.never_sent(),
        Rule.WHOLE: facts.torn(),
        Rule.GONE: facts.came_back(),
        Rule.OFFSET: facts.moved(),
    }
    return [Violation(rule, it) for rule, evidence in found.items() for it in evidence]


class _Facts:
    def __init__(self, history: Sequence[Event]) -> None:
        self.history = history
        self.sent = {it.message: it for it in self.all(Sending)}
        self.seen = {it.message for it in self.all(Received)}
        self.seen |= {it.message for it in self.all(Read)}
        # The transactions that took effect, whether or not their client heard so.
        shown = (self.sent[it].txn for it in self.seen & self.sent.keys())
        self.effective = {it.txn for it in self.all(Committed)} | {*filter(None, shown)}
        # The messages that lasted until a consumer removed them, or until the end.
        self.kept = {it.message for it in self.all(Read) if it.is_final}
        self.kept |= {
            it.message
            for it in self.all(Settling)
            if it.txn is None or it.txn in self.effective
        }

    def all(self, kind: type[E]) -> Iterator[E]:
        return (it for it in self.history if isinstance(it, kind))

    def lost(self) -> Iterator[str]:
        for it in self.all(Accepted):
            if it.message not in self.kept:
                yield f"{it.message} was accepted, and is gone"

    def never_sent(self) -> Iterator[str]:
        for message in sorted(self.seen - self.sent.keys()):
            yield f"{message} was delivered, and never sent"

    def torn(self) -> Iterator[str]:
        for txn in sorted(self.effective - {it.txn for it in self.all(Committing)}):
            yield f"{txn} took effect, and nobody committed it"
        for it in self.sent.values():
            if it.txn in self.effective and it.message not in self.kept:
                yield f"{it.txn} took effect without sending {it.message}"
        settled = {it.message for it in self.all(Settled)}
        for step in self.all(Settling):
            if step.txn in self.effective and step.message in settled:
                yield f"{step.txn} took effect without removing {step.message}"

    def came_back(self) -> Iterator[str]:
        removers, retired = defaultdict(list), defaultdict(list)
        confirmed_at: dict[str, int] = {}
        for now, event in enumerate(self.history):
            match event:
                case Settling(message, str(txn)) if txn in self.effective:
                    removers[message].append(txn)
                    retired[txn].append(message)
                case Committed(txn):
                    for message in retired[txn]:
                        confirmed_at.setdefault(message, now)
                case Settled(message):
                    removers[message].append(f"event {now}")
                    confirmed_at.setdefault(message, now)
                # One that was asked for earlier may have waited in a socket since.
                case Received(message, asked_at):
                    if confirmed_at.get(message, asked_at) < asked_at:
                        then = confirmed_at[message]
                        yield f"{message} was settled at event {then}, and back at {now}"
        for message, names in removers.items():
            if len(names) > 1:
                yield f"{message} was removed more than once: {names}"

    def moved(self) -> Iterator[str]:
        messages, offsets = defaultdict(set), defaultdict(set)
        for it in self.all(Read):
            messages[it.offset].add(it.message)
            offsets[it.message].add(it.offset)
        for offset, names in messages.items():
            if len(names) > 1:
                yield f"offset {offset} named {sorted(names)}"
        for message, places in offsets.items():
            if len(places) > 1:
                yield f"{message} had the offsets {sorted(places)}"
        final = {it.offset for it in self.all(Read) if it.is_final}
        for offset in range(max(messages, default=-1) + 1):
            if offset not in final:
                yield f"offset {offset} names nothing in the end"
