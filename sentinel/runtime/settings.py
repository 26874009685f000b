"""Settings from a TOML file, environment variables and flags. Each overrides those before it."""

import os
import re
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import inspect
from msgspec.structs import replace

from sentinel.config.mistakes import SettingsError, converted, scalar_settings, wrong
from sentinel.config.redaction import redacted
from sentinel.config.service import Settings
from sentinel.config.stream import StreamSettings
from sentinel.formats.topics import filter_problem

__all__ = ["SettingsError", "load_settings", "state_folder"]

_SHORT_VARIABLES = {
    "broker.url": "SENTINEL_BROKER",
    "cluster.url": "SENTINEL_NATS",
    "notify.urls": "SENTINEL_NOTIFY",
    "notify.urls_file": "SENTINEL_NOTIFY_FILE",
    "broker.username": "SENTINEL_USERNAME",
    "broker.password": "SENTINEL_PASSWORD",
    "broker.password_file": "SENTINEL_PASSWORD_FILE",
}
_FILTER_VARIABLES = {"readings": "SENTINEL_TOPIC", "items": "SENTINEL_ITEMS", "ratings": "SENTINEL_RATINGS"}
_TRUTHS = {"true": True, "yes": True, "on": True, "1": True}
_TRUTHS |= {"false": False, "no": False, "off": False, "0": False}


def load_settings(
    path: Path | None,
    overrides: Mapping[str, Any] | None = None,
    filters: Mapping[str, Sequence[str]] | None = None,
    every_stream: Mapping[str, Any] | None = None,
    environment: Mapping[str, str] = os.environ,
) -> Settings:
    """Raises `SettingsError`.

    `overrides` are by dotted name, such as `broker.url`; `filters` are topic filters by kind; and
    `every_stream` is set on each stream. In all three, None or nothing means "not given".
    """
    values = _read(path) if path else {}
    for name, value in (_variables(environment) | _given(overrides)).items():
        table, _, key = name.rpartition(".")
        (values.setdefault(table, {}) if table else values)[key] = value
    streams = values.get("streams", [])
    for kind, variable in _FILTER_VARIABLES.items():
        wanted = (filters or {}).get(kind) or [each for each in [environment.get(variable)] if each]
        streams = _with_filters(streams, kind, wanted)
    values["streams"] = [stream | _given(every_stream) for stream in streams]
    settings = converted(values)
    _check_addresses(settings)
    return replace(settings, streams=_named(settings.streams, settings.publish.prefix))


def state_folder(settings: Settings, environment: Mapping[str, str] = os.environ) -> Path:
    home = environment.get("XDG_STATE_HOME") or "~/.local/state"
    return Path(settings.state or f"{home}/sentinel").expanduser()


def _given(values: Mapping[str, Any] | None) -> dict[str, Any]:
    return {name: value for name, value in (values or {}).items() if value not in (None, ())}


def _read(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        hint = "; a broker's address goes after --broker" if ":/" in str(path) else ""
        raise SettingsError(f"cannot read {path}: {error.strerror}{hint}") from None
    except UnicodeDecodeError:
        raise SettingsError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = 'write each setting once, as name = "text", name = 1.5 or name = true'
        raise SettingsError(f"{path} is not TOML: {error}; {hint}") from None
    broker = values.get("broker", {})
    if isinstance(broker, str):
        broker = values["broker"] = {"url": broker}
    if isinstance(broker, dict) and broker.get("protocol") == 5:
        broker["protocol"] = "5"
    notify = values.get("notify", {})
    if isinstance(notify, str | list):
        notify = values["notify"] = {"urls": notify}
    if isinstance(notify, dict) and isinstance(notify.get("urls"), str):
        notify["urls"] = [notify["urls"]]
    try:
        converted(values)
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from None
    # A path in a file means the same wherever the daemon is started.
    for table in (values, broker, notify, values.get("cluster", {})):
        for key, value in table.items():
            if value and (key == "state" or key.endswith("_file")):
                table[key] = str(path.parent / os.path.expanduser(value))  # noqa: PTH111 (it never raises)
    return values


def _variables(environment: Mapping[str, str]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, kind in scalar_settings():
        variables = ("SENTINEL_" + name.replace(".", "_").upper(), _SHORT_VARIABLES.get(name, ""))
        if variable := next((each for each in variables if environment.get(each)), None):
            found[name] = _parsed(variable, environment[variable], kind)
    return found


def _parsed(variable: str, text: str, kind: inspect.Type) -> object:
    word = text.strip().lower()
    if isinstance(kind, inspect.LiteralType):
        return {str(choice): choice for choice in kind.values}.get(word, text)
    if isinstance(kind, inspect.CollectionType):
        return text.split()
    if isinstance(kind, inspect.BoolType):
        if word not in _TRUTHS:
            raise wrong(variable, text, "expected true or false")
        return _TRUTHS[word]
    if isinstance(kind, inspect.IntType | inspect.FloatType):
        try:
            return int(word) if word.isdecimal() else float(word)
        except ValueError:
            raise wrong(variable, text, "expected a number") from None
    return text


def _with_filters(streams: list[dict[str, Any]], kind: str, wanted: Sequence[str]) -> list[dict[str, Any]]:
    """Flags move a file's only stream of their kind, keeping its settings. To several, they add."""
    alike = [stream for stream in streams if stream.get("kind", "readings") == kind]
    wanted = list(dict.fromkeys(wanted))
    if len(alike) == 1 and wanted:
        template = alike[0] if len(wanted) == 1 else alike[0] | {"name": ""}
        others = [stream for stream in streams if stream is not alike[0]]
        return others + [template | {"topic": topic} for topic in wanted]
    present = {stream.get("topic", "#") for stream in alike}
    return streams + [{"kind": kind, "topic": topic} for topic in wanted if topic not in present]


def _check_addresses(settings: Settings) -> None:
    broker = settings.broker
    try:
        address = broker.address
    except ValueError as error:
        raise wrong("broker.url", broker.url, f"{error}; an example is mqtt://localhost:1883") from None
    try:
        _ = settings.listen_address
    except ValueError as error:
        raise wrong("listen", settings.listen, str(error)) from None
    if not address.tls and (broker.ca_file or broker.cert_file):
        raise SettingsError(f"a certificate is set, but {address} is not encrypted: use mqtts:// or wss://")
    if broker.key_file and not broker.cert_file:
        raise wrong("broker.key_file", broker.key_file, "set broker.cert_file as well")
    if (broker.password or broker.password_file) and not broker.credentials[0]:
        raise SettingsError("a password is set without a user: set --username or broker.username")
    if not re.fullmatch(r"(https?://[^\s#?@]+)?", settings.notify.link):
        fix = "give the status page's address alone, such as http://192.168.1.5:8470"
        raise SettingsError(f"notify.link is wrong: {fix}")
    for name in ("prefix", "home_assistant_prefix"):
        prefix = getattr(settings.publish, name)
        if filter_problem(prefix) or {"+", "#"} & set(prefix) or prefix[-1] == "/" or prefix[0] == "$":
            raise wrong(f"publish.{name}", prefix, "use a topic with no wildcard, and no / at its end")


def _named(streams: Sequence[StreamSettings], own_prefix: str) -> tuple[StreamSettings, ...]:
    """Check the filters, and tell unnamed streams of one kind apart by theirs."""
    unnamed = Counter(stream.kind for stream in streams if not stream.name)
    named = tuple(
        replace(stream, name=f"{stream.kind}:{stream.topic}")
        if not stream.name and unnamed[stream.kind] > 1
        else stream
        for stream in streams
    )
    for index, stream in enumerate(named):
        if problem := filter_problem(stream.topic):
            raise SettingsError(f"the topic filter {redacted(repr(stream.topic)):.80} is wrong: {problem}")
        if stream.topic.startswith(own_prefix + "/"):
            fix = "the daemon ignores its own topics, so set another publish.prefix"
            raise SettingsError(f"the topic filter {stream.topic!r} lies under {own_prefix}/: {fix}")
        if any(stream.topic == other.topic for other in named[:index]):
            fix = "a message goes to one stream, so give each a filter of its own"
            raise SettingsError(f"two streams have the topic filter {stream.topic!r}: {fix}")
        if any(stream.key == other.key for other in named[:index]):
            raise wrong(f"streams[{index}].name", stream.key, "give each stream a name of its own")
    return named
