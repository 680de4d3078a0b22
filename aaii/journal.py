"""Finished pieces of a long job, kept beside its output so that it can resume."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aaii import __version__


def file_stamp(path: Path) -> list[object]:
    """What changes when a file does, without reading it."""
    facts = path.stat()
    return [str(path.absolute()), facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns]


@dataclass(frozen=True)
class Journal:
    """Results as JSON, under a key that must name everything they depend on. A damaged entry counts as missing."""

    out: Path | None

    @property
    def folder(self) -> Path | None:
        return self.out.absolute() / ".aaii-resume" if self.out else None

    def remember(self, key: object, compute: Callable[[], Any]) -> Any:
        """The result kept under ``key``, computed and kept first if need be."""
        if self.folder is None:
            return json.loads(json.dumps(compute()))
        entry = self.folder / _checksum(json.dumps([__version__, key]).encode()).decode()
        stored = entry.read_bytes() if entry.is_file() else b""
        if stored[:64] != _checksum(body := stored[64:]):
            body = json.dumps(compute()).encode()
            self.folder.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=self.folder, suffix=".part", delete=False) as partial:
                partial.write(_checksum(body) + body)
            Path(partial.name).replace(entry)
        return json.loads(body)

    def finish(self) -> None:
        if self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)
            with suppress(OSError):
                self.folder.parent.rmdir()  # only if the journal was all that it held


def _checksum(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()
