"""What NATS lets a topic, a subject or a key hold."""

import base64


def refused_signs(server_version: tuple[int, int]) -> str:
    """The printable characters at which the gateway closes a client's connection."""
    return " " if server_version >= (2, 10) else " ."


def token_of(name: str) -> str:
    """Any text as one token of a subject or a key.

    >>> name_of(token_of("site/Köln 1.2"))
    'site/Köln 1.2'
    """
    return base64.urlsafe_b64encode(name.encode()).decode()


def name_of(token: str) -> str:
    return base64.urlsafe_b64decode(token).decode()
