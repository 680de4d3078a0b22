"""Find the audio that a table names, though the table was typed on another system or machine."""

import os
import unicodedata
from collections import defaultdict
from functools import cached_property
from itertools import takewhile
from operator import eq
from pathlib import Path, PureWindowsPath

from aaii.audio.read import SUFFIXES, visible_files
from aaii.errors import some


def _parts(path: str | Path) -> tuple[str, ...]:
    return PureWindowsPath(unicodedata.normalize("NFC", str(path)).casefold()).parts


class Locator:
    """Resolves paths against a folder.

    A path that exists is taken as it is. Otherwise the folder is searched, without regard to case, for files that end
    with all of a relative path, or with the longest tail of an absolute one.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.searched: dict[str, tuple[str, ...]] = {}

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in visible_files(self.folder):
            if path.suffix.lower() in SUFFIXES:
                index[_parts(path.name)[0]].append(path)
                index[_parts(path.stem)[0]].append(path)
        return index

    def __call__(self, typed: str) -> str:
        """The absolute path of the file, or ValueError. Two paths in different folders never share a file."""
        if not typed:
            raise ValueError("is blank")
        if found := self.existing(typed):
            return found
        found, folder = self.find(typed), _parts(typed)[-2:-1]
        if folder and self.searched.get(found, folder) not in (folder, ()):
            raise ValueError(f"does not exist, and {found} already stands for a file of that name in another folder")
        self.searched[found] = folder or self.searched.get(found, ())
        return found

    def existing(self, typed: str) -> str:
        """The absolute path if the file is where the path says, with either kind of slash; otherwise blank."""
        for spelling in dict.fromkeys([typed, typed.replace("\\", "/")]):
            if os.path.isfile(path := os.path.join(self.folder, spelling)):  # noqa: PTH113, PTH118 - once a row
                return os.path.abspath(path)  # noqa: PTH100 - a link keeps the name that the user gave it
        return ""

    def find(self, typed: str) -> str:
        """Search the folder for the file, whose suffix may be left out."""
        wanted = _parts(typed) or ("",)
        shared = {path: _shared_folders(_parts(path.absolute()), wanted) for path in self._by_name.get(wanted[-1], [])}
        best = [path for path, count in shared.items() if count == max(shared.values())]
        if not best or (not PureWindowsPath(typed).root and shared[best[0]] < len(wanted) - 1):
            raise ValueError(f"does not exist in {self.folder}")
        if len(best) > 1:
            raise ValueError(f"could be any of {some(best)}; give more of the path")
        return self.existing(str(best[0].absolute())) or str(best[0].absolute())


def _shared_folders(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    return len(list(takewhile(bool, map(eq, first[-2::-1], second[-2::-1]))))


def relative(path: str | Path, folder: Path) -> str:
    """``path`` as seen from ``folder``, with forward slashes; absolute if it is on another drive."""
    try:
        return Path(os.path.relpath(Path(path).parent.resolve() / Path(path).name, folder.resolve())).as_posix()
    except ValueError:
        return Path(path).absolute().as_posix()
