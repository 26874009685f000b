"""The loops that touch every byte: splitting lines into cells, and joining cells into lines.

DuckDB is no faster at either, by the figures in docs/architecture.md.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sentinel.stats.compiled import kernel
from sentinel.tables.block import Column
from sentinel.tables.cells import Cells

Bytes = NDArray[np.uint8]

_NEWLINE = ord("\n")
_WORD = 8
# What keeps the first n bytes of a word.
_MASKS = np.array([(1 << 8 * size) - 1 for size in range(_WORD)] + [-1], np.int64)
_ODD_MULTIPLIER = 0x2545F4914F6CDD1D
# A line that begins with one of these may be blank, a comment or a second header. 0xEF begins a BOM.
_ODD_STARTS = np.isin(np.arange(256), list(b"\n\t #`,;|\xef"))


class Spans(NamedTuple):
    """A column whose cell in each row is `data[start : start + size]`."""

    data: Bytes
    starts: Column
    sizes: Column


def split_regular(text: str, delimiter: str, width: int) -> list[Cells] | None:
    """The columns of whole lines, unless a line has quotes, an odd start, or another number of cells."""
    if '"' in text:
        return None
    padded = np.frombuffer(text.encode() + bytes(_WORD), np.uint8)
    data = padded[:-_WORD]
    bounds = np.empty(len(data) + 1, np.int32)
    count = _find_bounds(data, ord(delimiter), width, _ODD_STARTS, bounds)
    if count <= 0:
        return None
    rows = count // width
    codes, sizes = np.empty((width, rows), np.int32), np.zeros(width, np.int64)
    out, slots = np.empty_like(padded), np.empty(1 << (2 * rows).bit_length(), np.int32)
    # Python salts its hash in each process, so no file can be written to make these collide.
    written = _find_distinct(_words(padded), bounds, hash("cells"), slots, codes, sizes, _words(out))
    distinct = out[:written].tobytes().decode().split("\n")
    ends = np.cumsum(sizes).tolist()
    return [
        Cells(distinct[end - size : end], row)
        for end, size, row in zip(ends, sizes.tolist(), codes, strict=True)
    ]


def join_rows(columns: Sequence[Spans], delimiter: str) -> memoryview:
    offsets = np.cumsum([0, *(len(column.data) for column in columns[:-1])])
    data = np.concatenate([*(column.data for column in columns), np.zeros(_WORD, np.uint8)])
    starts = np.array([column.starts for column in columns], np.int32)
    sizes = np.array([column.sizes for column in columns], np.int32)
    out = np.empty(int(sizes.sum(dtype=np.int64)) + sizes.size + _WORD, np.uint8)
    _join(_words(data), offsets, starts, sizes, ord(delimiter), _words(out))
    return out[:-_WORD].data


def _words(data: Bytes) -> Column:
    """The eight bytes that begin at each byte, so that a loop can take a short cell in one step."""
    return np.ndarray((len(data) - _WORD + 1,), "<i8", data, strides=(1,))


@kernel
def _find_bounds(data: Bytes, delimiter: int, width: int, odd_starts: Column, bounds: Column) -> int:
    """Cell n is `data[bounds[n] : bounds[n + 1] - 1]`. Returns the number of cells, or -1."""
    count, line_ends_at = 0, width
    bounds[0] = 0
    if len(data) and odd_starts[data[0]]:
        return -1
    for at in range(len(data)):
        byte = data[at]
        if byte == delimiter or byte == _NEWLINE:  # noqa: SIM109
            count += 1
            bounds[count] = at + 1
            if (byte == _NEWLINE) != (count == line_ends_at):
                return -1
            if byte == _NEWLINE:
                line_ends_at += width
                if at + 1 < len(data) and odd_starts[data[at + 1]]:
                    return -1
    return count


@kernel
def _find_distinct(
    words: Column, bounds: Column, salt: int, slots: Column, codes: Column, sizes: Column, out: Column
) -> int:
    """Code each column with a hash table of rows. Each distinct cell is written to `out` as a line."""
    width, rows = codes.shape
    mask, written = len(slots) - 1, 0
    for column in range(width):
        for slot in range(len(slots)):
            slots[slot] = -1
        for row in range(rows):
            start = bounds[row * width + column]
            size = bounds[row * width + column + 1] - 1 - start
            digest = salt
            for at in range(0, size, _WORD):
                digest = (digest ^ (words[start + at] & _MASKS[min(size - at, _WORD)])) * _ODD_MULTIPLIER
                digest ^= digest >> 29
            slot = ((digest * _ODD_MULTIPLIER) >> 32) & mask
            while slots[slot] >= 0:
                cell = slots[slot] * width + column
                other = bounds[cell]
                differs = (bounds[cell + 1] - 1 - other) ^ size
                for at in range(0, 0 if differs else size, _WORD):
                    differs |= (words[start + at] ^ words[other + at]) & _MASKS[min(size - at, _WORD)]
                if not differs:
                    break
                slot = (slot + 1) & mask
            if slots[slot] >= 0:
                codes[column, row] = codes[column, slots[slot]]
                continue
            slots[slot] = row
            codes[column, row] = sizes[column]
            sizes[column] += 1
            for at in range(0, size, _WORD):
                out[written + at] = words[start + at]
            out[written + size] = _NEWLINE
            written += size + 1
    return written


@kernel
def _join(words: Column, offsets: Column, starts: Column, sizes: Column, delimiter: int, out: Column) -> None:
    """Each word written runs past its cell, and the next one covers the excess."""
    width, rows = starts.shape
    written = 0
    for row in range(rows):
        for column in range(width):
            start, size, at = offsets[column] + starts[column, row], sizes[column, row], 0
            while at < size:
                out[written + at] = words[start + at]
                at += _WORD
            out[written + size] = delimiter if column + 1 < width else _NEWLINE
            written += size + 1
