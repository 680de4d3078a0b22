"""When and by which recorder a file was made: from GUANO, then an AudioMoth comment, then the file's name.

Times are as the recorder's clock had them, without conversion between zones.
"""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import NamedTuple

from guano import GuanoFile

from aaii.audio.read import AudioError, Recording
from aaii.errors import Problem

_MOST_CHUNKS, _LONGEST_CHUNK = 100, 1 << 20
_AUDIOMOTH = re.compile(r"Recorded at (\d\d:\d\d:\d\d)\S* (\d\d/\d\d/\d{4}).*? by AudioMoth (\w+)")
_STAMP = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_.]?)(\d\d)\2(\d\d)(?:[-_T $]+(\d\d)[-_.h]?(\d\d)[-_.m]?(\d\d))?(?!\d)")
# Song Meter, AudioMoth and Swift units put their serial number before the date. Other prefixes may be anything.
_SERIAL = re.compile(r"(S4[AUZ]\d{5}|2?M[AU]\d{5}|SM[AUM]\d{5}|[0-9A-F]{16}|Swift\w*?\d+)[-_]", re.IGNORECASE)


class Origin(NamedTuple):
    start: datetime | None = None
    timed: bool = False
    recorder: str = ""

    def at(self, seconds: float) -> tuple[str, str]:
        """The date and the time of day so far into the recording, each blank if not known."""
        if self.start is None:
            return "", ""
        moment = self.start + timedelta(seconds=seconds * self.timed)
        return moment.date().isoformat(), moment.strftime("%H:%M:%S") * self.timed

    def days(self, seconds: float) -> Iterator[tuple[str, float]]:
        """Each date that a recording of this length touches, and its seconds on that date."""
        midnight = seconds
        if self.start and self.timed:
            midnight = 86_400 - (self.start - datetime.combine(self.start, time())).total_seconds()
        done = 0.0
        while done < seconds:
            yield self.at(done)[0], min(midnight, seconds) - done
            done, midnight = midnight, midnight + 86_400


class RecordingFacts(NamedTuple):
    seconds: float
    rate: int
    channels: int
    lossy: bool
    origin: Origin


def facts_of(path: Path) -> RecordingFacts | Problem:
    """What a recording says of itself, or why it cannot be read."""
    try:
        with Recording(path) as recording:
            found = [_from_guano(path), _from_comment(recording.comment), from_name(path.name)]
    except AudioError as error:
        return Problem(str(path), f"{error}.")
    dated = next((origin for origin in found if origin.start), Origin())
    origin = dated._replace(recorder=next((origin.recorder for origin in found if origin.recorder), ""))
    return RecordingFacts(recording.seconds, recording.rate, recording.channels, recording.lossy, origin)


def from_name(name: str) -> Origin:
    """From names such as ``S4A03895_20190522_060000.wav`` or ``2020_10_27_085652.wav``."""
    recorder = serial[1] if (serial := _SERIAL.match(name)) else ""
    for stamp in _STAMP.finditer(name):
        with suppress(ValueError):
            year, month, day, hour, minute, second = (int(part or 0) for part in stamp.group(1, 3, 4, 5, 6, 7))
            return Origin(datetime(year, month, day, hour, minute, second), bool(stamp[5]), recorder)
    return Origin(recorder=recorder)


def _from_guano(path: Path) -> Origin:
    with suppress(ValueError, struct.error):  # chunks or fields that are cut short
        fields = GuanoFile.from_string(_guano_chunk(path))
        stamp = fields.get("Timestamp")
        return Origin(
            stamp.replace(tzinfo=None) if isinstance(stamp, datetime) else None, True, str(fields.get("Serial") or "")
        )
    return Origin()


def _guano_chunk(path: Path) -> bytes:
    """A WAV file's ``guan`` chunk, if any. The GUANO library itself opens only plain integer WAV."""
    with path.open("rb") as file:
        for _ in range(_MOST_CHUNKS * file.read(12).endswith(b"WAVE")):
            name, size = struct.unpack("<4sI", file.read(8))
            if name == b"guan":
                return file.read(min(size, _LONGEST_CHUNK))
            file.seek(size + size % 2, 1)
    return b""


def _from_comment(comment: str) -> Origin:
    if match := _AUDIOMOTH.search(comment):
        with suppress(ValueError):
            return Origin(datetime.strptime(f"{match[2]} {match[1]}", "%d/%m/%Y %H:%M:%S"), True, match[3])
    return Origin()
