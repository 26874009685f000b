"""The paths that a user gives, as plain files: folders are listed, and archives and workbooks unpacked."""

import contextlib
import gzip
import json
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path, PurePath
from typing import IO

from sentinel.tables.opening import STANDARD_STREAM
from sentinel.tables.problems import FileError, harmless
from sentinel.tables.sheet import Sheet

MAX_FILES = 10_000
# All that is unpacked, at any depth, may take this many times the input's size, or else `_FREE_BYTES`.
MAX_RATIO = 200

_FREE_BYTES, _CHUNK_BYTES = 1 << 26, 1 << 20
_GZIP, _ZIP, _OLD_WORKBOOK = b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "META-INF/manifest.xml"}
# What operating systems and spreadsheets leave beside people's files.
_HIDDEN = (".", "__MACOSX", "~$")


@dataclass(frozen=True)
class Part:
    """A file, a member of a zip or a sheet of a workbook."""

    # The names that lead to it, from the outside in. There are none for the only file that was given.
    names: tuple[str, ...]
    path: Path
    # The user named it, so it must be read. One that was only found may be a README.
    required: bool = True
    # Reads a table that is in memory, in place of `path`.
    sheets: Callable[[], Iterator[Sheet]] | None = None

    @property
    def name(self) -> str:
        return harmless(str(PurePath(*self.names)), 200) if self.names else ""

    @contextlib.contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except FileError as error:
            raise FileError(f"{self.name}: {error}" if self.names else str(error)) from None


@dataclass
class Parts:
    found: list[Part] = field(default_factory=list)
    # Why each of the others is not read, as its name and a sentence.
    left_out: list[str] = field(default_factory=list)

    @contextlib.contextmanager
    def trying(self, part: Part) -> Iterator[None]:
        """Leave the part out if it is refused, unless it is required."""
        try:
            with part.named_in_errors():
                yield
        except FileError as error:
            if part.required:
                raise
            self.left_out.append(str(error))

    def nothing_to_read(self) -> FileError:
        return FileError(self.left_out[0] if self.left_out else "there is no file in it.")


def files_in(folder: Path) -> list[Path]:
    found = []
    for path in folder.rglob("*"):
        if path.is_file() and not _is_hidden(path.relative_to(folder)):
            found.append(path)
            _check_count(len(found))
    return sorted(found)


@contextlib.contextmanager
def unpacked(paths: Sequence[Path]) -> Iterator[Parts]:
    """Every part can be read more than once, until the context ends."""
    with tempfile.TemporaryDirectory(prefix="sentinel-") as folder:
        unpacker = _Unpacker(Path(folder))
        for path in paths:
            unpacker.add_given(path, path.parts if len(paths) > 1 else ())
        yield unpacker.parts


class _Unpacker:
    def __init__(self, folder: Path) -> None:
        self.parts = Parts()
        # A name from inside an archive never becomes a path.
        self._fresh = (folder / str(number) for number in count())
        self._seen: set[Path] = set()
        self._input_bytes = self._unpacked_bytes = 0

    @property
    def _room(self) -> int:
        return max(_FREE_BYTES, MAX_RATIO * self._input_bytes) - self._unpacked_bytes

    def add_given(self, path: Path, names: tuple[str, ...]) -> None:
        if path != STANDARD_STREAM and path.is_dir():
            for file in files_in(path):
                self._add(Part((*names, *file.relative_to(path).parts), file, required=False))
        elif path != STANDARD_STREAM and path.is_file():
            self._add(Part(names, path))
        else:
            copy = next(self._fresh)
            piped = contextlib.nullcontext(sys.stdin.buffer) if path == STANDARD_STREAM else path.open("rb")
            with piped as source, copy.open("wb") as target:
                shutil.copyfileobj(source, target)
            self._add(Part(names, copy))

    def _add(self, part: Part, within: tuple[bytes, ...] = ()) -> None:
        """`within` has the first bytes of what it was unpacked from."""
        if (real := part.path.resolve()) in self._seen:
            return
        self._seen.add(real)
        _check_count(len(self.parts.found) + len(self.parts.left_out) + 1)
        self._input_bytes += 0 if within else real.stat().st_size
        with real.open("rb") as file:
            start = file.read(len(_ZIP))
        start = _GZIP if start.startswith(_GZIP) else start
        if start not in (_GZIP, _ZIP, _OLD_WORKBOOK):
            self.parts.found.append(part)
            return
        inner: list[Part] = []
        with self.parts.trying(part):
            unpack = {_GZIP: self._gunzip, _ZIP: self._unzip}.get(start)
            inner = unpack(part, start in within) if unpack else self._sheets(part)
        for each in inner:
            self._add(each, (*within, start))

    def _gunzip(self, part: Part, nested: bool) -> list[Part]:
        if nested:
            raise FileError("it is gzipped twice. Unpack it first.")
        try:
            return [Part(part.names, self._extract(gzip.open(part.path)), part.required)]
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise FileError(f"the gzip data is damaged or cut short ({error}).") from None

    def _unzip(self, part: Part, nested: bool) -> list[Part]:
        try:
            with zipfile.ZipFile(part.path) as archive:
                members = sorted(archive.infolist(), key=lambda member: member.filename)
                _check_count(len(members))
                # zipfile stops at the size that a member declares, so the declared sizes can be trusted.
                self._check_room(sum(member.file_size for member in members))
                if not _WORKBOOK_MEMBERS.isdisjoint(archive.namelist()):
                    return self._sheets(part)
                if nested:
                    raise FileError("a zip inside a zip is not read. Unpack the outer one.")
                return [
                    Part((*part.names, *name.parts), self._extract(archive.open(member)), required=False)
                    for member in members
                    if not member.is_dir() and not _is_hidden(name := PurePath(member.filename))
                ]
        # zipfile raises RuntimeError for a password or an unknown method, and ValueError for a bad name.
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
            raise FileError(f"the zip is damaged, cut short or locked ({harmless(str(error))}).") from None

    def _extract(self, source: IO[bytes] | gzip.GzipFile) -> Path:
        path = next(self._fresh)
        with source, path.open("wb") as target:
            while chunk := source.read(_CHUNK_BYTES):
                self._check_room(len(chunk))
                self._unpacked_bytes += target.write(chunk)
        return path

    def _check_room(self, size: int) -> None:
        if size > self._room:
            raise FileError(f"it unpacks to over the limit of {MAX_RATIO} times its size. Unpack it first.")

    def _sheets(self, part: Part) -> list[Part]:
        import subprocess

        folder = next(self._fresh)
        folder.mkdir()
        command = [sys.executable, "-P", str(Path(__file__).with_name("workbook.py"))]
        done = subprocess.run(
            [*command, part.path.resolve(), folder, str(self._room)], capture_output=True, check=False
        )
        self._unpacked_bytes += sum(sheet.stat().st_size for sheet in folder.iterdir())
        if done.returncode:
            cause = harmless(done.stdout.decode(errors="replace").strip(), 120) or "it needs too much memory"
            raise FileError(f"the workbook cannot be read: {cause}. Save its sheets as CSV.")
        names = json.loads(done.stdout)
        if len(names) == 1:
            return [Part(part.names, folder / "0", part.required)]
        return [Part((*part.names, name), folder / str(at), required=False) for at, name in enumerate(names)]


def _is_hidden(path: PurePath) -> bool:
    return any(name.startswith(_HIDDEN) and name != ".." for name in path.parts)


def _check_count(files: int) -> None:
    if files > MAX_FILES:
        raise FileError(f"there are more files than the limit of {MAX_FILES:,}.")
