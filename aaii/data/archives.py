"""Fetch members of public zip archives into the cache: by byte range where the server allows, else whole."""

import io
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Any

import remotezip

from aaii import limits
from aaii.data.download import CHUNK, RemoteFile, fetch_whole, is_sound, locked, megabytes, new_session, persist
from aaii.errors import InputError, some
from aaii.progress import bar, log

# Two members are fetched in one request if no more than this lies between them. Guests get about 60 requests a minute.
_LARGEST_GAP = 2_000_000
_MOST_REQUESTS = 50


class Archive:
    """A zip whose members are kept under their base names, which also keeps them inside the cache.

    ``copy`` is the whole archive if the user has it. A member's checksum is kept beside it, and tested at each use.
    """

    def __init__(self, file: RemoteFile, cache: Path, copy: Path | None = None) -> None:
        self.file, self.cache = file, cache
        self.folder = cache / Path(file.name).stem
        self._whole = copy or (cache / file.name if (cache / file.name).exists() else None)
        self._given = copy is not None
        self._listing: dict[str, zipfile.ZipInfo] | None = None

    def holds(self, name: str) -> bool:
        """Whether the cache has this member, undamaged."""
        path, record = self.folder / name, self.folder / f".{name}.crc"
        return path.is_file() and record.is_file() and record.read_bytes() == _crc(path)

    def listing(self) -> dict[str, zipfile.ZipInfo]:
        """The members by base name."""
        if self._listing is None:
            self._use(lambda archive: None)
        return self._listing or {}

    def download_size(self, names: Sequence[str]) -> int:
        """The bytes that :meth:`fetch` will ask the server for."""
        members = self._members(names)
        return 0 if self._whole else sum(member.compress_size for member in members)

    def fetch(self, names: Sequence[str]) -> None:
        """Put these members in ``folder``."""
        with locked(self.cache):
            waiting = {
                member.filename: member for member in self._members([name for name in names if not self.holds(name)])
            }
            self.folder.mkdir(exist_ok=True)

            def extract(archive: zipfile.ZipFile) -> None:
                with bar(self.file.name, sum(member.compress_size for member in waiting.values())) as advance:
                    for run in _runs(list(waiting.values())):
                        with self._streaming(archive, run):
                            for member in run:
                                self._extract(archive, member)
                                advance(waiting.pop(member.filename).compress_size)

            if waiting:
                self._use(extract, lambda: -len(waiting))

    def _members(self, names: Sequence[str]) -> list[zipfile.ZipInfo]:
        if absent := [name for name in names if name not in self.listing()]:
            raise InputError(f"{self._whole or self.file.url} does not hold {some(absent)}.")
        members = [self.listing()[name] for name in names]
        if large := [member.filename for member in members if member.file_size > limits.ARCHIVE_MEMBER_BYTES]:
            raise InputError(
                f"{self.file.name}: {some(large)} is past the limit of {megabytes(limits.ARCHIVE_MEMBER_BYTES)}."
            )
        return members

    def _use(self, work: Callable[[zipfile.ZipFile], None], progress: Callable[[], int] = int) -> None:
        def on(archive: zipfile.ZipFile) -> None:
            with archive:
                names = (
                    (PurePosixPath(member.filename.replace("\\", "/")).name, member) for member in archive.infolist()
                )
                self._listing = {
                    name: member for name, member in names if name[:1] not in ("", ".") and ":" not in name
                }
                work(archive)

        if self._whole is None:
            try:
                with new_session() as session:
                    return persist(lambda: on(remotezip.RemoteZip(self.file.url, session=session)), self.file, progress)
            except remotezip.RangeNotSupported:
                log.info("The server does not serve parts of %s, so all of it is needed.", self.file.name)
                self._whole = fetch_whole(self.file, self.cache)
        try:
            on(zipfile.ZipFile(self._whole))
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            if self._given or is_sound(self._whole, self.file):
                raise InputError(
                    f"{self._whole} is damaged ({error}). Download it again from {self.file.url}."
                ) from error
            on(zipfile.ZipFile(fetch_whole(self.file, self.cache)))

    @contextmanager
    def _streaming(self, archive: zipfile.ZipFile, run: list[zipfile.ZipInfo]) -> Iterator[None]:
        """Serve a run of members from one request; on its own, remotezip would make a request for each."""
        if self._whole:
            yield
            return
        first, last = run[0].header_offset, _end(run[-1], archive)
        with (
            new_session() as session,
            session.get(self.file.url, headers={"Range": f"bytes={first}-{last - 1}"}, stream=True) as response,
        ):
            if response.status_code != 206:
                raise remotezip.RangeNotSupported
            usual, archive.fp = archive.fp, _Forward(response.raw, first)  # type: ignore[assignment]
            try:
                yield
            finally:
                archive.fp = usual

    def _extract(self, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> None:
        name = PurePosixPath(member.filename.replace("\\", "/")).name
        partial = self.folder / ".member.part"
        with archive.open(member.filename) as source, partial.open("wb") as sink:
            shutil.copyfileobj(source, sink)  # zipfile tests the checksum as it reads
        partial.replace(self.folder / name)
        (self.folder / f".{name}.crc").write_bytes(b"%08x" % member.CRC)


class _Forward(io.RawIOBase):
    """A response body as a file that begins at ``position`` and only moves on."""

    def __init__(self, body: Any, position: int) -> None:
        self._body, self._position = body, position

    def seekable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        data = self._body.read(size)
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = 0) -> int:
        target = offset + (self._position if whence else 0)
        while self._position < target and self.read(min(target - self._position, CHUNK)):
            pass
        return self._position


def _end(member: zipfile.ZipInfo, archive: zipfile.ZipFile) -> int:
    later = (other.header_offset for other in archive.infolist() if other.header_offset > member.header_offset)
    return min(later, default=archive.start_dir)


def _runs(members: list[zipfile.ZipInfo]) -> list[list[zipfile.ZipInfo]]:
    """Members in archive order, broken only at the widest gaps."""
    members = sorted(members, key=lambda member: member.header_offset)
    gaps = {
        at: members[at].header_offset - members[at - 1].header_offset - members[at - 1].compress_size
        for at in range(1, len(members))
    }
    widest = sorted((at for at in gaps if gaps[at] > _LARGEST_GAP), key=lambda at: -gaps[at])[: _MOST_REQUESTS - 1]
    cuts = [0, *sorted(widest), len(members)]
    return [members[first:last] for first, last in pairwise(cuts) if first < last]


def _crc(path: Path) -> bytes:
    value = 0
    with path.open("rb") as file:
        while block := file.read(1 << 22):
            value = zlib.crc32(block, value)
    return b"%08x" % value
