"""The files that a model was loaded from, which travel in its pickle."""

import contextlib
import os
import re
import shutil
import tempfile
import time
import weakref
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol, TypeVar

from flexor import _native
from flexor._errors import Error, FileError, NotFoundError
from flexor._spec import printable

_Stamp = tuple[int, int, int, int]
_CHECKPOINT_ENDING = r"\.(meta.*|index|data-\d+-of-\d+)$"
_SECOND = 10**9


def _stamp(about: os.stat_result) -> _Stamp:
    return about.st_ino, about.st_size, about.st_mtime_ns, about.st_ctime_ns


def _is_fresh(about: os.stat_result) -> bool:
    """Whether a file is so new that another write could leave its times as they are. Some disks keep whole seconds."""
    tick = _SECOND // 50 if about.st_ctime_ns % _SECOND else 2 * _SECOND
    return abs(time.time_ns() - about.st_ctime_ns) < tick


def _checksum(path: str) -> int:
    total = 0
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            total = zlib.crc32(block, total)
    return total


_T = TypeVar("_T")


class _Giver(Protocol):
    def __call__(self, owner: _T, /) -> _T: ...


def _remove(folder: Path, process: int) -> None:
    if os.getpid() == process:  # A forked child leaves them to its parent.
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def temporary_folder() -> Iterator[tuple[Path, _Giver]]:
    """A new folder, and a function that has it last as long as an object. Without that it ends with the block."""
    folder = Path(tempfile.mkdtemp(prefix="flexor-"))
    with contextlib.ExitStack() as removal:
        removal.callback(_remove, folder, os.getpid())

        def give_to(owner: _T) -> _T:
            weakref.finalize(owner, _remove, folder, os.getpid())
            removal.pop_all()
            return owner

        yield folder, give_to


@contextlib.contextmanager
def settled_version(path: str) -> Iterator[str]:
    """The path itself, or its latest version. That is picked once, so that the files noted are those loaded."""
    version = _native.find_latest_version(os.fsencode(path))
    settled = os.path.join(path, version) if version else path
    try:
        yield settled
    except Error as error:
        if version:
            error.args = (f"the latest version, '{printable(settled)}': {error}",)
        raise


class ModelFiles:
    """Made just before a model is loaded. It notes the state of the files, so as to notice any later change.

    `folder` holds them all, and `name` is what to load in it.
    """

    def __init__(self, path: str) -> None:
        folder, self.name = (path, "") if os.path.isdir(path) else os.path.split(path)
        self.folder = os.path.realpath(folder)  # A link to the newest version may move on.
        self._stamps: dict[str, _Stamp] = {}
        self._checksums: dict[str, int] = {}
        with contextlib.suppress(OSError):  # Loading explains it better, and so does `read`.
            for name, about in self._files():
                self._stamps[name] = _stamp(about)
                if _is_fresh(about):
                    self._checksums[name] = _checksum(os.path.join(self.folder, name))

    def _names(self) -> Iterator[str]:
        """Of the files that loading may read. They need not exist."""
        yield from [self.name] if self.name else ["saved_model.pb", "saved_model.pbtxt"]
        prefix = re.sub(_CHECKPOINT_ENDING, "", self.name)
        if not self.name or self.name.startswith("saved_model."):
            for part in "variables", "assets", "debug":
                for folder, _, names in os.walk(os.path.join(self.folder, part), followlinks=True):
                    yield from (os.path.join(folder, name)[len(self.folder) :].lstrip("/") for name in names)
        elif prefix != self.name or not os.path.isfile(os.path.join(self.folder, self.name)):
            pattern = re.compile(re.escape(prefix) + _CHECKPOINT_ENDING)
            yield from filter(pattern.match, os.listdir(self.folder))

    def _files(self) -> Iterator[tuple[str, os.stat_result]]:
        for name in self._names():
            if os.path.isfile(path := os.path.join(self.folder, name)):
                yield name, os.stat(path)

    def read(self) -> dict[str, bytes]:
        """The bytes that the model was loaded from, by each file's path in the folder."""
        try:
            contents = {name: Path(self.folder, name).read_bytes() for name in self._stamps}
            stamps = {name: _stamp(about) for name, about in self._files()}
        except OSError as error:
            refusal = NotFoundError if isinstance(error, FileNotFoundError) else FileError
            raise refusal(
                f"a copy of a model needs the files that it was loaded from, and '{error.filename}' cannot be read: "
                f"{error.strerror}"
            ) from None
        changed = {name for name, _ in stamps.items() ^ self._stamps.items()}
        changed |= {name for name, checksum in self._checksums.items() if zlib.crc32(contents[name]) != checksum}
        if changed:
            raise FileError(
                f"a copy of a model needs the files that it was loaded from, and "
                f"'{os.path.join(self.folder, min(changed))}' has changed since. Load the model again"
            )
        return contents
