"""Files of messages, read by the daemon's own decoder: `mosquitto_sub` captures and line protocol."""

import dataclasses
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from sentinel.config.stream import Kind, StreamSettings
from sentinel.formats.capture import CaptureError, parse_line
from sentinel.formats.values import ITEM_KEYS
from sentinel.records import Batch, Message
from sentinel.replay.state import read_state
from sentinel.tables.block import Block, joined, length, objects, rows_of
from sentinel.tables.cells import Names, cells_of
from sentinel.tables.clean import CleanRecords
from sentinel.tables.json_rows import parse_object
from sentinel.tables.loading import Loaded, SettingsFor
from sentinel.tables.options import ReadOptions
from sentinel.tables.parts import Part
from sentinel.tables.problems import Problem, Problems, harmless, line_of, quoted
from sentinel.tables.readers import is_parquet, opened
from sentinel.tables.times import NO_TIME

_LINES_AT_ONCE = 16_384
_HEAD_LINES = 200
_LINE_PROTOCOL = re.compile(r"[^\s#{\[]\S*(?:\\ \S*)* [^\s=]+=.* \d{10,19}\s*")
_INFLUX_PREAMBLE = ("#", "CREATE DATABASE")


def is_capture(path: Path, options: ReadOptions) -> bool:
    if is_parquet(path):
        return False
    with opened(path, options.encoding) as lines:
        head = lines.peek(_HEAD_LINES)
    return _is_line_protocol(head) or any(_is_message(line) for line in head[:20])


def _is_message(line: str) -> bool:
    fields = parse_object(line) or {}
    return "topic" in fields and ("payload" in fields or "payload_b64" in fields)


def _is_line_protocol(head: list[str]) -> bool:
    rows = [line for line in head if line.strip() and not line.startswith(_INFLUX_PREAMBLE)][:5]
    return sum(bool(_LINE_PROTOCOL.fullmatch(line[:4096])) for line in rows) * 2 > len(rows)


def _kind_of(head: list[str]) -> Kind:
    kinds: Counter[Kind] = Counter({"readings": 0})
    for line in head:
        payload = (parse_object(line) or {}).get("payload")
        payload = parse_object(payload) if isinstance(payload, str) else payload
        keys = set(payload) if isinstance(payload, dict) else set()
        labelled = "features" in keys or ("label" in keys and "rating" not in keys and keys & set(ITEM_KEYS))
        kinds["items" if labelled else "ratings" if {"user", "item"} <= keys else "readings"] += 1
    return kinds.most_common(1)[0][0]


def load_captures(
    parts: Sequence[Part],
    options: ReadOptions,
    settings_for: SettingsFor,
    state: Path | None,
    on_progress: Callable[[float], None],
) -> Loaded:
    """One decoder reads them all, so that what one file announces holds in the next."""
    with parts[0].named_in_errors(), opened(parts[0].path, options.encoding) as lines:
        head = [line for line in lines.peek(_HEAD_LINES) if line.strip()]
    exported = _is_line_protocol(head)
    settings = settings_for(options.kind or _kind_of(head))
    if exported:
        settings = replace(settings, topic="#", message_time=True)
    reader = _Messages(settings, exported)
    if saved := read_state(state, settings.kind).get("decoder"):
        reader.decoder.load(saved)
    what = "InfluxDB line protocol" if exported else f"{settings.kind} in a capture of MQTT messages"
    loaded = Loaded(settings, what + (f", from {len(parts):,} files" if len(parts) > 1 else ""))
    clean = loaded.clean = CleanRecords(settings.kind, loaded.names, True, options.corrected)
    try:
        for done, part in enumerate(parts):
            # A payload may be any bytes at all, and has to reach the decoder unchanged.
            with part.named_in_errors(), opened(part.path, options.encoding, "surrogateescape") as lines:
                while chunk := lines.take(_LINES_AT_ONCE):
                    block, problems = reader.block(chunk, part.name, lines.taken - len(chunk) + 1, loaded)
                    loaded.add(block, problems)
                    if options.keep_cells:
                        clean.add(block)
                    on_progress((done + lines.share_read) / len(parts))
    except BaseException:
        loaded.close()
        raise
    loaded.left_out, loaded.part_name = reader.decoder.left_out, "Fields"
    loaded.decoder = None if exported and not state else reader.decoder.save()
    return loaded


class _Messages:
    def __init__(self, settings: StreamSettings, exported: bool) -> None:
        # A table needs neither the producers nor the MQTT library, and should not wait for them.
        from sentinel.formats.decoder import Decoder
        from sentinel.formats.topics import Router

        self.decoder = Decoder(settings)
        self._router = Router({settings.topic: settings.key}, "sentinel")
        self._exported = exported

    def block(self, chunk: list[str], file: str, first_line: int, loaded: Loaded) -> tuple[Block, Problems]:
        """A row for each record, and one for each line that is refused in whole or in part."""
        messages: list[Message] = []
        numbers: list[int] = []
        problems: list[tuple[int, Problem]] = []
        for number, line in enumerate(chunk, first_line):
            if not line.strip() or line.startswith(_INFLUX_PREAMBLE):
                continue
            try:
                message = self._message(line)
            except CaptureError as error:
                problems.append((number, Problem("bad_row", harmless(str(error), 120))))
                continue
            if self._router.stream_of(message.topic) is None:
                loaded.skipped["messages on other topics"] += 1
                continue
            messages.append(message)
            numbers.append(number)
        decoded = self.decoder.decode(messages)
        loaded.skipped.update(f"{reason.replace('_', ' ')} messages" for _, reason in decoded.ignored)
        for at, reason in decoded.refused:
            what = "it" if self._exported else f"the message on {quoted(messages[at].topic)}"
            problems.append((numbers[at], Problem(reason, f"{what} is refused as {reason}")))
        records = _block_of(decoded.batch, loaded.names)
        lines = [numbers[at] for at in decoded.origin] + [number for number, _ in problems]
        order = np.argsort(lines, kind="stable")
        places = np.argsort(order)[length(records) :].tolist()
        return rows_of(joined([records, _blank(records, len(problems))]), order), {
            place: Problem(reason, f"{line_of(file, number)}: {detail}")
            for place, (number, (reason, detail)) in zip(places, problems, strict=True)
        }

    def _message(self, line: str) -> Message:
        if self._exported:
            return Message("export", line.encode("utf-8", "surrogateescape"), 0)
        return parse_line(line)


def _block_of(batch: Batch, names: Names) -> Block:
    block = {}
    for field in dataclasses.fields(batch):
        column = getattr(batch, field.name)
        if field.name == "features":
            block["features"] = objects(column)
        elif isinstance(column, list):
            block[field.name] = names.codes(cells_of([name or "" for name in column]))
        elif isinstance(column, np.ndarray):
            block[field.name] = column
    return block


def _blank(like: Block, count: int) -> Block:
    blanks = {"time_ns": NO_TIME, "value": np.nan, "rating": np.nan}
    return {name: np.full(count, blanks.get(name, 0), column.dtype) for name, column in like.items()}
