"""Write outputs whole or not at all, and never over a file that is not ours.

Each output folder holds a ledger of the digests of what was written there. A file may be replaced only while its
digest is in the ledger, so a table that the user has since corrected is safe too.
"""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from aaii.errors import InputError, some

LEDGER = ".aaii-written"

PathLike = str | os.PathLike[str]


def digest(path: Path, algorithm: str = "sha256") -> str:
    """The hexadecimal checksum of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def check_folder(folder: Path, names: Iterable[str]) -> None:
    """Refuse, before any work, a folder in which ``names`` could not be written."""
    existing = next(parent for parent in [folder.absolute(), *folder.absolute().parents] if parent.exists())
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise InputError(f"{folder}: cannot write here ({error.strerror}). Choose another --out.") from error
    ours = {(name, checksum) for _, name, checksum in _ledger(folder)}
    taken = [name for name in names if os.path.lexists(folder / name) and not _unchanged(folder, name, ours)]
    if taken:
        raise InputError(
            f"{some([folder / name for name in taken])}: already there, and not written by aaii or changed since. "
            "Choose another --out, or move it away."
        )


def check_file(path: Path, inputs: Iterable[object] = ()) -> None:
    """Refuse, before any work, a file that could not be written or is one of the command's ``inputs``."""
    sources = [Path(source) for source in inputs if isinstance(source, str | os.PathLike)]
    if path.exists() and any(source.exists() and path.samefile(source) for source in sources):
        raise InputError(f"{path} is an input of this command. Choose another --out.")
    check_folder(path.parent, [path.name])


@contextmanager
def writing_folder(folder: Path, owner: str) -> Iterator[Path]:
    """Yield an empty folder whose files move into ``folder`` on success, in place of ``owner``'s earlier ones."""
    check_folder(folder, [])
    folder.mkdir(parents=True, exist_ok=True)
    stage = Path(tempfile.mkdtemp(prefix=".aaii-partial-", dir=folder))
    try:
        yield stage
        _commit(stage, folder, owner)
    finally:
        shutil.rmtree(stage, ignore_errors=True)


@contextmanager
def writing_file(path: Path) -> Iterator[Path]:
    """Yield a temporary name that becomes ``path`` on success. Files written beside it move with it."""
    with writing_folder(path.parent, f"file {path.name}") as stage:
        yield stage / path.name


def _ledger(folder: Path) -> list[tuple[str, str, str]]:
    if not (folder / LEDGER).is_file():
        return []
    entries = []
    for line in (folder / LEDGER).read_text(encoding="ascii", errors="replace").splitlines():
        try:
            owner, name, checksum = json.loads(line)
        except (ValueError, TypeError):
            continue  # a line cut short only makes its file count as the user's
        if (folder / name).absolute().is_relative_to(folder.absolute()) and ".." not in Path(name).parts:
            entries.append((owner, name, checksum))
    return entries


def _unchanged(folder: Path, name: str, ours: set[tuple[str, str]]) -> bool:
    return (folder / name).is_file() and (name, digest(folder / name)) in ours


def _commit(stage: Path, folder: Path, owner: str) -> None:
    names = sorted(path.relative_to(stage).as_posix() for path in stage.rglob("*") if path.is_file())
    check_folder(folder, names)
    earlier = {(name, checksum) for by, name, checksum in _ledger(folder) if by == owner}
    with (folder / LEDGER).open("a", encoding="ascii") as ledger:
        ledger.write("".join("\n" + json.dumps([owner, name, digest(stage / name)]) for name in names))
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (stage / name).replace(folder / name)
    for name in {name for name, _ in earlier} - set(names):
        if _unchanged(folder, name, earlier):
            (folder / name).unlink()
