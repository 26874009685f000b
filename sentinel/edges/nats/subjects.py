"""MQTT topics as NATS's gateway turns them into subjects, and back."""

import base64

_WILDCARDS = {"+": "*", "#": ">", ">": "*"}


def topic_of(subject: str) -> str:
    """
    >>> topic_of("/.spBv1//0.küche./")
    '/spBv1.0/küche/'
    """
    if "/" not in subject:
        return subject.replace(".", "/")
    return "/".join("" if token == "/" else token.replace("//", ".") for token in subject.split("."))


def subjects_of(topic_filter: str) -> list[str]:
    """Subjects that match at least what a filter does. `a/#` needs two, because it matches `a` too.

    >>> subjects_of("spBv1.0//+/#")
    ['spBv1//0./.*.>', 'spBv1//0./.*']
    """
    tokens = [_WILDCARDS.get(level) or level.replace(".", "//") or "/" for level in topic_filter.split("/")]
    return [".".join(tokens), *([".".join(tokens[:-1])] if tokens[-1] == ">" else [])]


def filter_of(subject: str) -> str:
    """
    >>> filter_of("site.*.>")
    'site/+/#'
    """
    return "/".join({"*": "+", ">": "#"}.get(level, level) for level in topic_of(subject).split("/"))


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
