"""JSON Lines, or one JSON list of objects, as a table with a column for each key."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from sentinel.tables import roles
from sentinel.tables.cells import cells_of
from sentinel.tables.opening import Lines
from sentinel.tables.problems import FileError, Problem
from sentinel.tables.sheet import MAX_COLUMNS, MAX_LINE_CHARS, SHEET_CELLS, Sheet

_NO_FEATURES = {*roles.ROLE_OF, *roles.ITEM_IDS, *roles.CROWD_WORKERS}
_MAX_DEPTH = 16
_WORDS = {None: "", True: "true", False: "false"}
# Numbers stay as they are written, so that an id or a label comes back unchanged.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)

Row = tuple[int, dict[str, str] | Problem]


def parse_object(line: str) -> dict[str, Any] | None:
    try:
        document = _DECODER.decode(line.strip().removesuffix(","))
    except (ValueError, RecursionError):
        return None
    return document if isinstance(document, dict) else None


def read_json_lines(lines: Lines) -> Iterator[Sheet]:
    return _sheets((number, _cells(parse_object(line))) for number, line in lines.numbered() if line.strip())


def read_document(lines: Lines) -> Any:
    """A list or an object that is not one of many lines has to be parsed whole, so it has a limit."""
    text = ""
    for _, line in lines.numbered():
        text += line + "\n"
        if len(text) > MAX_LINE_CHARS:
            raise FileError(
                f"a JSON document may have {MAX_LINE_CHARS:,} characters. "
                "Write one object a line: jq -c '.[]'."
            )
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        raise FileError(
            f"this begins as JSON, but is not valid JSON: {error}. "
            "If it is many objects, write one a line: jq -c."
        ) from None


def rows_in(document: Any) -> Iterator[Sheet]:
    """The objects of a list, numbered in place of lines. A service may wrap the list in an object."""
    if isinstance(document, dict):
        lists = [each for each in document.values() if isinstance(each, list) and each]
        lists = [each for each in lists if isinstance(each[0], dict)]
        is_record = any(roles.ROLE_OF.get(roles.key_of(key)) == "time" for key in document)
        document = max(lists, key=len) if lists and not is_record else [document]
    return _sheets(enumerate(map(_cells, _objects(document)), 1))


def _objects(document: list[Any]) -> Iterator[Any]:
    for element in document:
        if isinstance(element, list) and element and all(isinstance(state, dict) for state in element):
            # Home Assistant's history is a list for each entity, which may name it only once.
            yield from (element[0] | state for state in element)
        elif element != []:
            yield element


def _cells(document: object) -> dict[str, str] | Problem:
    if not isinstance(document, dict):
        return Problem("bad_row", "it is not a JSON object")
    cells: dict[str, str] = {}
    try:
        if isinstance(document.get("features"), dict):
            # The payload of an item: its `id` is the caller's, and no feature.
            # As in a live one, it names a worker only beside an item's id.
            named = any(roles.key_of(key) in roles.ITEM_IDS for key in document)
            reserved = _NO_FEATURES if named else roles.ROLE_OF
            _flatten({key: document[key] for key in document if roles.key_of(key) in reserved}, "", cells, 0)
            for name, value in document["features"].items():
                _flatten({name: value}, "features." if roles.key_of(name) in _NO_FEATURES else "", cells, 1)
        else:
            _flatten(document, "", cells, 0)
        # An escape can spell half a character, which nothing could write out again.
        "".join((*cells, *cells.values())).encode()
    except RecursionError:
        return Problem("bad_row", f"it is nested more than {_MAX_DEPTH} deep")
    except UnicodeEncodeError:
        return Problem("not_text", "it holds an escape that is no character")
    return cells if len(cells) <= MAX_COLUMNS else Problem("bad_row", f"it has over {MAX_COLUMNS:,} fields")


def _flatten(document: dict[str, Any], prefix: str, cells: dict[str, str], depth: int) -> None:
    if depth > _MAX_DEPTH:
        raise RecursionError
    for key, value in document.items():
        if isinstance(value, str):
            cells[prefix + key] = value
        elif isinstance(value, dict):
            _flatten(value, f"{prefix}{key}.", cells, depth + 1)
        elif isinstance(value, list):
            _flatten({str(at): each for at, each in enumerate(value)}, f"{prefix}{key}.", cells, depth + 1)
        else:
            cells[prefix + key] = _WORDS[value]


def _sheets(rows: Iterable[Row]) -> Iterator[Sheet]:
    names: dict[str, str] = {}
    held: list[Row] = []
    for row in rows:
        held.append(row)
        if isinstance(row[1], dict):
            names |= row[1]
        if len(held) * (len(names) or 1) >= SHEET_CELLS:
            yield _sheet(names, held)
            names, held = {}, []
    if held:
        yield _sheet(names, held)


def _sheet(names: Iterable[str], rows: list[Row]) -> Sheet:
    broken = {at: cells for at, (_, cells) in enumerate(rows) if isinstance(cells, Problem)}
    objects = [cells if isinstance(cells, dict) else {} for _, cells in rows]
    columns = {name: cells_of([cells.get(name, "") for cells in objects]) for name in names}
    return Sheet(columns, [number for number, _ in rows], broken)
