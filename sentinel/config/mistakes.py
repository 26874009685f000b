"""Check values against the settings' types, and word each mistake with its setting and its fix."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Any

import msgspec
from msgspec import inspect

from sentinel.config.redaction import redacted
from sentinel.config.service import Settings

_SECRET = re.compile(r"password|token|url|^(broker|cluster|notify)$")
_PLAIN_WORDS = {
    "`int`": "a whole number",
    "`float`": "a number",
    "`str`": "text in quotes",
    "`bool`": "true or false",
    "`array`": "a list in [ ]",
    "`object`": "a table",
}


class SettingsError(Exception):
    """One line that names the setting and the fix."""


def wrong(setting: str, value: object, fix: str) -> SettingsError:
    shown = "" if _SECRET.search(setting) else f" = {redacted(repr(value)):.80}"
    return SettingsError(f"{setting}{shown} is wrong: {fix}")


def scalar_settings() -> Iterator[tuple[str, inspect.Type]]:
    """The dotted name and the type of every setting outside the streams."""
    for name, kind in _leaves(inspect.type_info(Settings), ""):
        if not name.startswith("streams"):
            yield name, kind


def converted(values: dict[str, Any]) -> Settings:
    _check(values, inspect.type_info(Settings), "")
    try:
        return msgspec.convert(values, Settings)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$.")
        if not (setting := path.rstrip("`")) or "`" in setting:
            raise SettingsError(str(error)) from None
        value: Any = values
        for step in re.findall(r"\w+", setting.partition("[...]")[0]):
            value = value[int(step) if isinstance(value, list | tuple) else step]
        problem = problem.replace(" | null", "").partition(", got")[0]
        for name, words in _PLAIN_WORDS.items():
            problem = problem.replace(name, words)
        if isinstance(value, str) and re.search("number|true or false", problem):
            problem += ", without quotes"
        raise wrong(setting, value, problem[0].lower() + problem[1:]) from None


def _leaves(kind: inspect.Type, path: str) -> Iterator[tuple[str, inspect.Type]]:
    if isinstance(kind, inspect.StructType):
        for field in kind.fields:
            yield from _leaves(field.type, f"{path}.{field.encode_name}".lstrip("."))
    elif isinstance(kind, inspect.CollectionType) and isinstance(kind.item_type, inspect.StructType):
        yield from _leaves(kind.item_type, path)
    else:
        yield path, kind


def _closest(word: object, choices: Iterable[str]) -> str | None:
    choices = list(choices)
    plain = str(word).strip().lower().replace("-", "_")
    longer = [choice for choice in choices if len(plain) > 2 and plain in choice]
    return next(iter(get_close_matches(plain, choices, 1, 0.7) or longer), None)


def _unknown(path: str, key: str, known: list[str]) -> SettingsError:
    everywhere = [name for name, _ in _leaves(inspect.type_info(Settings), "")]
    elsewhere = [name for name in everywhere if name.rpartition(".")[2] == key]
    if elsewhere and f"{key}s" not in known:
        table = elsewhere[0].rpartition(".")[0]
        header = "[[streams]]" if table == "streams" else f"[{table}]"
        fix = f"move it under {header}" if table else "move it above the first table"
    elif closest := _closest(key, known):
        fix = f"did you mean {closest}?"
    else:
        fix = f"the settings here are {', '.join(known)}"
    return SettingsError(f"{f'{path}.{key}'.lstrip('.')!r} is not a setting: {fix}")


def _check(value: Any, kind: inspect.Type, path: str) -> None:
    """Find the mistakes for which there is a better hint than the name of a type."""
    if isinstance(kind, inspect.UnionType):
        if len(options := [each for each in kind.types if not isinstance(each, inspect.NoneType)]) == 1:
            _check(value, options[0], path)
    elif isinstance(kind, inspect.StructType):
        fields = {field.encode_name: field.type for field in kind.fields}
        if not isinstance(value, dict):
            raise wrong(path, value, f"it is a table, with settings such as {next(iter(fields), 'none')}")
        for key, each in value.items():
            if key not in fields:
                raise _unknown(path, key, list(fields))
            _check(each, fields[key], f"{path}.{key}".lstrip("."))
    elif isinstance(kind, inspect.CollectionType):
        if isinstance(value, dict) and isinstance(kind.item_type, inspect.StructType):
            header = re.sub(r"\[\d+]", "", path)
            raise SettingsError(f"{path} is a list of tables: write [[{header}]], with double brackets")
        for index, each in enumerate(value if isinstance(value, list) else ()):
            _check(each, kind.item_type, f"{path}[{index}]")
    elif isinstance(kind, inspect.DictType) and isinstance(value, dict):
        for key, each in value.items():
            _check(each, kind.value_type, f"{path}.{key}")
    elif isinstance(kind, inspect.LiteralType) and value not in kind.values:
        choices = {str(choice): repr(choice) for choice in kind.values}
        closest = _closest(value, choices)
        hint = f"did you mean {choices[closest]}? It" if closest else "it"
        raise wrong(path, value, f"{hint} is one of {', '.join(choices.values())}")
