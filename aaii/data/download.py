"""Downloads that resume, retry and are checked."""

import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import remotezip
import requests
import tenacity
import urllib3
from filelock import BaseFileLock, FileLock

from aaii import __version__
from aaii.errors import InputError
from aaii.output import digest
from aaii.progress import bar, log

_ATTEMPTS = 6
_FIRST_WAIT_S, _LONGEST_WAIT_S = 1.0, 120.0
CHUNK = 1 << 16


class CorruptError(Exception):
    """Bytes that fail their checksum."""


class DownloadError(InputError):
    """A file that could not be fetched, however often it was tried."""


_PASSING = (
    requests.RequestException, urllib3.exceptions.HTTPError, remotezip.RemoteIOError, remotezip.OutOfBound,
    zipfile.BadZipFile, zlib.error, EOFError, CorruptError,
)  # fmt: skip


@dataclass(frozen=True)
class RemoteFile:
    name: str
    url: str
    size: int
    md5: str


def megabytes(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


def is_sound(path: Path, file: RemoteFile) -> bool:
    """Whether a local file has the published size and checksum."""
    return path.is_file() and path.stat().st_size == file.size and digest(path, "md5") == file.md5


def fetch_whole(file: RemoteFile, folder: Path) -> Path:
    """Download a file into ``folder``, resuming an earlier attempt, unless a sound copy is there."""
    target, partial = folder / file.name, folder / f"{file.name}.part"

    def attempt() -> None:
        have = partial.stat().st_size if partial.exists() else 0
        if have < file.size:
            with (
                new_session() as session,
                session.get(file.url, headers={"Range": f"bytes={have}-"}, stream=True) as response,
            ):
                have *= response.status_code == 206
                with partial.open("ab" if have else "wb") as sink, bar(file.name, file.size - have) as advance:
                    for chunk in response.iter_content(CHUNK):
                        advance(sink.write(chunk))
                        if sink.tell() > file.size:
                            break
        if not is_sound(partial, file):
            partial.unlink()
            raise CorruptError("its checksum is not the published one")
        partial.replace(target)

    with locked(folder):
        if not is_sound(target, file):
            log.info("Downloading %s (%s) to %s", file.name, megabytes(file.size), folder)
            persist(attempt, file, lambda: partial.stat().st_size if partial.exists() else 0)
    return target


def locked(folder: Path) -> BaseFileLock:
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder / ".lock", is_singleton=True)


class _Session(requests.Session):
    def request(self, *args: Any, **options: Any) -> requests.Response:
        options["timeout"] = (15, 120)
        response = super().request(*args, **options)
        response.raise_for_status()
        return response


def new_session() -> requests.Session:
    session = _Session()
    session.headers.update(
        {"User-Agent": f"aaii/{__version__} (acoustic identification of animals)", "Accept-Encoding": "identity"}
    )
    return session


def _response(error: BaseException | None) -> requests.Response | None:
    while error is not None and not isinstance(error, requests.HTTPError):
        error = error.__cause__ or error.__context__
    return None if error is None else error.response


def persist(attempt: Callable[[], None], file: RemoteFile, progress: Callable[[], int]) -> None:
    """Retry until several attempts in a row get no further than before, waiting as long as the server asks."""
    furthest, stalled = progress(), 0

    def stop(state: tenacity.RetryCallState) -> bool:
        nonlocal furthest, stalled
        stalled = 0 if progress() > furthest else stalled + 1
        furthest = max(furthest, progress())
        error = state.outcome.exception() if state.outcome else None
        response = _response(error)
        refused = response is not None and response.status_code < 500 and response.status_code not in (408, 429)
        unreachable = "NewConnectionError" in str(error) or "NameResolutionError" in str(error)
        return refused or stalled >= (2 if unreachable else _ATTEMPTS)

    def wait(state: tenacity.RetryCallState) -> float:
        response = _response(state.outcome.exception() if state.outcome else None)
        asked = response.headers.get("Retry-After", "") if response is not None else ""
        return min(_LONGEST_WAIT_S, float(asked) if asked.isdigit() else _FIRST_WAIT_S * 2**stalled)

    try:
        tenacity.Retrying(stop=stop, wait=wait, retry=tenacity.retry_if_exception_type(_PASSING), reraise=True)(attempt)
    except _PASSING as error:
        raise DownloadError(f"Could not fetch {file.url} ({type(error).__name__}: {str(error)[:160]}).") from error
