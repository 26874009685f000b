"""Bytes to JSON values, within the limits."""

import re
from typing import Any

import msgspec

from sentinel.config.decoding import DecodingSettings
from sentinel.formats.reasons import MALFORMED, TOO_DEEP, TOO_MANY_FIELDS, Unusable

decode_json = msgspec.json.Decoder().decode
# Python's own float takes 1e999, which the fast decoder refuses.
_decode_any_float = msgspec.json.Decoder(float_hook=float).decode
# Strings are matched only so that words inside them are left alone.
_NON_FINITE = re.compile(r'("(?:[^"\\]|\\.)*+"?)|[-+]?\b(?:nan|inf(?:inity)?)\b', re.IGNORECASE | re.DOTALL)


def text_of(payload: bytes) -> str:
    """The payload as text, without the terminator that C firmware often sends along."""
    try:
        return payload.decode("utf-8-sig").strip(" \t\r\n\0")
    except UnicodeDecodeError:
        raise Unusable(MALFORMED, "the payload is not UTF-8 text") from None


def document_of(payload: bytes, limits: DecodingSettings) -> Any:
    """The payload as JSON. The NaN and infinity that firmware prints are taken as infinity."""
    try:
        try:
            document = decode_json(payload)
        except ValueError:
            document = _decode_any_float(_NON_FINITE.sub(lambda word: word[1] or "1e999", text_of(payload)))
    except ValueError as error:
        raise Unusable(MALFORMED, f"the payload is not valid JSON ({error})") from None
    except RecursionError:
        raise too_deep(limits) from None
    # Counting bytes clears nearly every payload without a walk.
    containers = payload.count(b"{") + payload.count(b"[")
    if containers > limits.max_depth or containers + payload.count(b",") > limits.max_fields:
        check_shape(document, limits)
    return document


def too_many_fields(limits: DecodingSettings) -> Unusable:
    return Unusable(TOO_MANY_FIELDS, f"the payload has more than {limits.max_fields} fields (max_fields)")


def too_deep(limits: DecodingSettings) -> Unusable:
    return Unusable(TOO_DEEP, f"the payload is nested more than {limits.max_depth} deep (max_depth)")


def check_shape(document: Any, limits: DecodingSettings) -> None:
    level, fields = [document], 0
    for _ in range(limits.max_depth + 1):
        containers = [value for value in level if isinstance(value, dict | list)]
        if not containers:
            return
        fields += sum(map(len, containers))
        if fields > limits.max_fields:
            raise too_many_fields(limits)
        level = [value for held in containers for value in (held.values() if type(held) is dict else held)]
    raise too_deep(limits)
