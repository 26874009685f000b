"""The two loops that touch every byte: splitting lines into cells, and joining cells into lines."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sentinel.edges.files.block import Column
from sentinel.edges.files.cells import Cells
from sentinel.stats.compiled import kernel

Bytes = NDArray[np.uint8]

_NEWLINE = ord("\n")
# A line that begins with one of these may be blank, a comment or a second header. 0xEF begins a BOM.
_ODD_STARTS = np.isin(np.arange(256), list(b"\n\t #`,;|\xef"))


class Spans(NamedTuple):
    """A column whose cell in each row is `data[start:end]`."""

    data: Bytes
    starts: Column
    ends: Column


def split_regular(text: str, delimiter: str, width: int) -> list[Cells] | None:
    """The columns of whole lines, unless a line has quotes, an odd start, or another number of cells."""
    if '"' in text:
        return None
    data = np.frombuffer(text.encode(), np.uint8)
    bounds = np.empty(len(data) + 1, np.int32)
    count = _find_bounds(data, ord(delimiter), width, _ODD_STARTS, bounds)
    if count <= 0:
        return None
    rows = count // width
    codes, sizes = np.empty((width, rows), np.int32), np.zeros(width, np.int64)
    out, slots = np.empty_like(data), np.empty(1 << (2 * rows).bit_length(), np.int32)
    # Python salts its hash in each process, so no file can be written to make these collide.
    written = _find_distinct(data, bounds, hash("cells") | 1, slots, codes, sizes, out)
    distinct = out[:written].tobytes().decode().split("\n")
    ends = np.cumsum(sizes).tolist()
    return [
        Cells(distinct[end - size : end], row)
        for end, size, row in zip(ends, sizes.tolist(), codes, strict=True)
    ]


def join_rows(columns: Sequence[Spans], delimiter: str) -> bytes:
    offsets = np.cumsum([0, *(len(column.data) for column in columns[:-1])])
    starts = np.array([column.starts for column in columns], np.int32)
    ends = np.array([column.ends for column in columns], np.int32)
    out = np.empty(int((ends - starts).sum(dtype=np.int64)) + starts.size, np.uint8)
    _join(np.concatenate([column.data for column in columns]), offsets, starts, ends, ord(delimiter), out)
    return out.tobytes()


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
    data: Bytes, bounds: Column, salt: int, slots: Column, codes: Column, sizes: Column, out: Bytes
) -> int:
    """Code each column with a hash table of rows. Each distinct cell is written to `out` as a line."""
    width, rows = codes.shape
    mask, written = len(slots) - 1, 0
    for column in range(width):
        for slot in range(len(slots)):
            slots[slot] = -1
        for row in range(rows):
            start = bounds[row * width + column]
            cell = data[start : bounds[row * width + column + 1] - 1]
            digest = salt
            for byte in cell:
                digest = (digest ^ byte) * 0x100000001B3
            slot = ((digest * 0x2545F4914F6CDD1D) >> 32) & mask
            while slots[slot] >= 0:
                other = slots[slot] * width + column
                earlier = data[bounds[other] : bounds[other + 1] - 1]
                same = len(earlier) == len(cell)
                for at in range(len(cell) if same else 0):
                    same &= earlier[at] == cell[at]
                if same:
                    break
                slot = (slot + 1) & mask
            if slots[slot] >= 0:
                codes[column, row] = codes[column, slots[slot]]
                continue
            slots[slot] = row
            codes[column, row] = sizes[column]
            sizes[column] += 1
            for byte in cell:
                out[written] = byte
                written += 1
            out[written] = _NEWLINE
            written += 1
    return written


@kernel
def _join(data: Bytes, offsets: Column, starts: Column, ends: Column, delimiter: int, out: Bytes) -> None:
    width, rows = starts.shape
    written = 0
    for row in range(rows):
        for column in range(width):
            # Unsigned positions spare numba its test for counting from the end.
            start, size = offsets[column] + starts[column, row], ends[column, row] - starts[column, row]
            for at in range(size):
                out[np.uint64(written + at)] = data[np.uint64(start + at)]
            out[written + size] = delimiter if column + 1 < width else _NEWLINE
            written += size + 1
