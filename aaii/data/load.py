"""Open the audio of a manifest: each file once, every row checked."""

import hashlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from aaii import limits
from aaii.audio.read import AudioError, Channels, Recording
from aaii.audio.sounds import Sound, Span, Spool, Waveform
from aaii.data.clips import Clips
from aaii.data.manifest import Manifest, row_problem, sort_problems, withholding
from aaii.errors import Problem
from aaii.parallel import each
from aaii.words import counted

Result = TypeVar("Result")

_ROWS_PER_JOB = 96
_CLIPS_IN_MEMORY = 16
_SKETCH_POINTS = 256
_MEASURES = ["rate", "channels", "seconds", "clipped", "zeros", "checksum", "sketch"]
# Annotation programs round times, so a row may end this far past its file.
END_TOLERANCE_S = 0.011


class Cut(NamedTuple):
    """The audio of one row."""

    row: Any
    audio: Channels
    span: Span
    compressed: bool


def load(manifest: Manifest) -> tuple[Clips, list[Problem]]:
    """The usable clips, and every problem with the others.

    The table gains ``rate``, ``channels``, ``seconds``, ``clipped`` and ``zeros`` (shares of the samples), a
    ``checksum`` of the samples, and a ``sketch`` of the waveform that a change of gain leaves alone.
    """
    problems = list(manifest.problems)
    sounds: dict[int, Sound] = {}
    facts = {}
    for kept, faults in each(partial(_inspect, Spool()), _jobs(manifest.rows), "Reading audio"):
        problems += faults
        for index, sound, found in kept:
            sounds[index], facts[index] = sound, found
    order = sorted(sounds)
    measures = ["start", "end", *_MEASURES]
    table = withholding(manifest.rows, manifest.rows.file.drop(order)).loc[order].reset_index(drop=True)
    table[measures] = pd.DataFrame([facts[index] for index in order], columns=measures)
    return Clips(table, [sounds[index] for index in order]), sort_problems(problems)


def measured(clips: Clips) -> Clips:
    """Clips made in memory, with the columns that :func:`load` adds."""
    facts = pd.DataFrame(
        [_measure(sound.channels(sound.rate), sound.rate) for sound in clips.sounds], columns=_MEASURES
    )
    return clips.assign(**facts)


def stream(
    manifest: Manifest, function: Callable[[list[Sound]], Result], label: str, scheduler: str | None = None
) -> tuple[list[int], list[Result], list[Problem]]:
    """Apply ``function`` to a few clips at a time, keeping no audio.

    Returns the index of the rows used, in the order met; the results, which follow that order; and the problems.
    """
    order: list[int] = []
    results: list[Result] = []
    problems = list(manifest.problems)
    for used, found, faults in each(partial(_apply, function), _jobs(manifest.rows), label, scheduler):
        order += used
        results += found
        problems += faults
    return order, results, sort_problems(problems)


def _jobs(rows: pd.DataFrame) -> list[list[dict[str, Any]]]:
    """Rows in order of file and time, cut into jobs. A lossy file stays in one job, since it cannot be sought."""
    columns = ["file", "start", "end", "channel", "path", "source", "row"]
    ordered = (
        rows[columns].assign(start=rows.start.fillna(0), index=rows.index).sort_values(["file", "start"], kind="stable")
    )
    jobs: list[list[dict[str, Any]]] = [[]]
    for row in ordered.to_dict("records"):
        full = len(jobs[-1]) >= _ROWS_PER_JOB
        if full and (row["file"] != jobs[-1][-1]["file"] or row["file"].lower().endswith((".wav", ".flac"))):
            jobs.append([])
        jobs[-1].append(row)
    return jobs


def _cuts(job: list[dict[str, Any]], problems: list[Problem]) -> Iterator[Cut]:
    by_file: dict[str, list[Any]] = {}
    for row in job:
        by_file.setdefault(row["file"], []).append(SimpleNamespace(**row))
    for file, rows in by_file.items():
        try:
            recording = Recording(file)
        except AudioError as error:
            problems += [row_problem(row, str(error)) for row in rows]
            continue
        with recording:
            for row in rows:
                try:
                    yield _cut(recording, row)
                except AudioError as error:
                    problems.append(row_problem(row, str(error)))


def _cut(recording: Recording, row: Any) -> Cut:
    to_end = np.isnan(row.end)
    end = recording.seconds if to_end else row.end
    if row.channel > recording.channels:
        raise AudioError(f"has {counted(recording.channels, 'channel')}, so there is no channel {row.channel}")
    if row.start >= recording.seconds:
        raise AudioError(f"ends at {recording.seconds:.3f} s, before 'start' ({row.start:g} s)")
    if min(end, recording.seconds) - row.start > limits.CLIP_SECONDS:
        raise AudioError(
            f"gives a clip of {end - row.start:.0f} s, and the limit is {limits.CLIP_SECONDS:.0f} s. "
            "Give 'start' and 'end', or use `aaii scan` for long recordings"
        )
    first = round(row.start * recording.rate)
    audio = recording.read(first, round(min(end, recording.seconds) * recording.rate))
    last = first + audio.shape[1]
    if not to_end and end > last / recording.rate + END_TOLERANCE_S:
        raise AudioError(f"ends at {last / recording.rate:.3f} s, before 'end' ({end:g} s)")
    if row.channel:
        audio = audio[row.channel - 1 : row.channel]
    if not audio.size:
        raise AudioError("gives a clip with no samples")
    lowest, highest = audio.min(), audio.max()
    if not np.isfinite(lowest + highest):
        raise AudioError("holds samples that are not numbers")
    if lowest == highest:
        raise AudioError("is digital silence here, which holds neither a voice nor a background")
    return Cut(row, audio, Span(row.file, first, last, row.channel, recording.rate), recording.compressed)


def _inspect(spool: Spool, job: list[dict[str, Any]]) -> tuple[list[tuple[int, Sound, tuple]], list[Problem]]:
    problems: list[Problem] = []
    kept = []
    for row, audio, span, compressed in _cuts(job, problems):
        facts = (row.start, span.last / span.rate if np.isnan(row.end) else row.end, *_measure(audio, span.rate))
        kept.append((row.index, spool.keep(audio, span.rate) if compressed else span, facts))
    return kept, problems


def _measure(audio: Channels, rate: int) -> tuple:
    audio = np.ascontiguousarray(audio)
    sketch = audio[:, np.linspace(0, audio.shape[1] - 1, _SKETCH_POINTS).astype(int)].sum(axis=0)
    return (
        rate,
        len(audio),
        audio.shape[1] / rate,
        (np.count_nonzero(audio >= 0.999) + np.count_nonzero(audio <= -0.999)) / audio.size,
        np.count_nonzero(audio == 0) / audio.size,
        hashlib.sha256(audio.data).hexdigest(),
        sketch / (np.linalg.norm(sketch) or 1),
    )


def _apply(
    function: Callable[[list[Sound]], Result], job: list[dict[str, Any]]
) -> tuple[list[int], list[Result], list[Problem]]:
    problems: list[Problem] = []
    used, results = [], []
    cuts = _cuts(job, problems)
    while batch := list(islice(cuts, _CLIPS_IN_MEMORY)):
        used += [cut.row.index for cut in batch]
        results.append(function([Waveform(cut.audio, cut.span.rate) for cut in batch]))
    return used, results, problems
