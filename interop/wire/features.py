"""How a client with no library of its own asks for topics, selectors and transactions."""

from raw_peer import (
    APPLICATION_PROPERTIES,
    DATA,
    MESSAGE_ANNOTATIONS,
    Composite,
    Described,
    Symbol,
    ULong,
    bodies,
    section,
)

SELECTOR_CODE = ULong(0x0000468C_00000004)
SELECTOR_NAME = Symbol("apache.org:selector-filter:string")


def tagged(body, **properties):
    """A message with these application properties."""
    return section(APPLICATION_PROPERTIES, properties) + section(DATA, body)


def annotated(body, key, value):
    return section(MESSAGE_ANNOTATIONS, {Symbol(key): value}) + section(DATA, body)


def selecting(text, descriptor=SELECTOR_CODE):
    return {Symbol("any key"): Described(descriptor, text)}


def reader(session, address, **source):
    return session.receiver(None, source=Composite("source", address=address, **source))


def take_all(link):
    """Accepts all that the link can have now, and returns the bodies."""
    deliveries = link.drain(10_000)
    for delivery in deliveries:
        link.settle(delivery)
    return bodies(deliveries)


def refusal(link):
    """The error with which the node refused an attach."""
    assert link.remote.source is None or link.remote.target is None
    return link.wait(lambda: link.ended, "a detach").error
