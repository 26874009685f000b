"""The paths that a user gives, as plain files: folders are listed, and zips and workbooks unpacked."""

import contextlib
import json
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path, PurePath

from sentinel.tables.opening import STANDARD_STREAM
from sentinel.tables.problems import FileError, harmless

MAX_FILES = 10_000
# A zip may unpack to this many times its own size, or to `_FREE_BYTES` if that is more.
MAX_ZIP_RATIO = 200

_FREE_BYTES = 1 << 26
_ZIP, _OLD_WORKBOOK = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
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

    def _add(self, part: Part, *, zipped: bool = False) -> None:
        if (real := part.path.resolve()) in self._seen:
            return
        self._seen.add(real)
        _check_count(len(self._seen))
        with part.path.open("rb") as file:
            start = file.read(len(_ZIP))
        if start not in (_ZIP, _OLD_WORKBOOK):
            self.parts.found.append(part)
            return
        inner: list[Part] = []
        with self.parts.trying(part):
            inner = self._unzip(part, zipped) if start == _ZIP else self._sheets(part)
        for each in inner:
            self._add(each, zipped=True)

    def _unzip(self, part: Part, zipped: bool) -> list[Part]:
        try:
            with zipfile.ZipFile(part.path) as archive:
                _check_size(archive, part.path)
                if not _WORKBOOK_MEMBERS.isdisjoint(archive.namelist()):
                    return self._sheets(part)
                if zipped:
                    raise FileError("a zip inside a zip is not read. Unpack the outer one.")
                members = sorted(archive.infolist(), key=lambda member: member.filename)
                return [
                    Part((*part.names, *name.parts), self._extract(archive, member), required=False)
                    for member in members
                    if not member.is_dir() and not _is_hidden(name := PurePath(member.filename))
                ]
        # zipfile raises RuntimeError for a password or an unknown method, and ValueError for a bad name.
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
            raise FileError(f"the zip is damaged, cut short or locked ({harmless(str(error))}).") from None

    def _extract(self, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Path:
        path = next(self._fresh)
        with archive.open(member) as source, path.open("wb") as target:
            shutil.copyfileobj(source, target)
        return path

    def _sheets(self, part: Part) -> list[Part]:
        import subprocess

        folder = next(self._fresh)
        folder.mkdir()
        command = [sys.executable, "-P", str(Path(__file__).with_name("workbook.py"))]
        done = subprocess.run([*command, part.path.resolve(), folder], capture_output=True, check=False)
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


def _check_size(archive: zipfile.ZipFile, path: Path) -> None:
    """zipfile stops at the size that a member declares, so the declared sizes can be trusted."""
    _check_count(len(archive.infolist()))
    size = sum(member.file_size for member in archive.infolist())
    if size > max(_FREE_BYTES, MAX_ZIP_RATIO * path.stat().st_size):
        raise FileError(
            f"it unpacks to {size:,} bytes, over the limit of {MAX_ZIP_RATIO} times its size. "
            "Unpack it first."
        )
