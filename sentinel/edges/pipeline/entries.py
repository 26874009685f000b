"""What a journal holds: everything that changes a stream's state, so that a replay is exact."""

import msgspec

from sentinel.records import Action, Message


class Advance(msgspec.Struct, frozen=True, tag="advance"):
    """The daemon was listening until now."""

    now_ns: int


class Resume(msgspec.Struct, frozen=True, tag="resume"):
    """The daemon was not listening until now, or its clock has jumped."""

    now_ns: int


class Order(msgspec.Struct, frozen=True, tag="order"):
    action: Action


# msgspec encodes and decodes this union as it stands.
Entry = Message | Advance | Resume | Order
