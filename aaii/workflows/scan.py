"""``aaii scan``: find and name the calls in long recordings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from aaii.audio.metadata import RecordingFacts, facts_of
from aaii.audio.read import AudioError, Recording, audio_files
from aaii.data.labels import write_labels
from aaii.data.table import write_table
from aaii.errors import InputError, Problem, some
from aaii.journal import Journal, file_stamp
from aaii.output import PathLike, check_folder, digest, writing_folder
from aaii.parallel import cores, each
from aaii.recipes.gate import FALSE_ACCEPT, check_rate
from aaii.recipes.interface import Prediction
from aaii.recipes.model import Model
from aaii.workflows.identify import ModelFile, answer_columns, open_model
from aaii.workflows.sources import paths

_SAMPLES_AT_ONCE, _LONGEST_STRETCH_S = 12_000_000, 100
_STRETCHES_PER_PART = 3
_FOUND = ["start", "end", "channel", "best_match", "score", "decision", "stranger_p", "detection", "stretch"]


@dataclass(frozen=True)
class Scan:
    """``events`` has a row for each call; ``effort`` one for each recording and date."""

    events: pd.DataFrame
    effort: pd.DataFrame = field(repr=False)
    notes: list[str]
    skipped: list[Problem]


class _Job(NamedTuple):
    """Consecutive parts of one file. A part is what the journal keeps, and a stretch what is in memory at once."""

    file: Path
    stretch_s: int
    parts: range


def scan(
    model: Model | PathLike,
    inputs: PathLike | Sequence[PathLike],
    *,
    out: PathLike | None = None,
    false_accept: float = FALSE_ACCEPT,
    threshold: float | None = None,
    scheduler: str | None = None,
    jobs: int | None = None,
) -> Scan:
    """Stream recordings of any length through a ``robust`` or Rookognise model.

    With ``out``, and the model given as a file, a scan that was killed takes up where it stopped.
    """
    check_rate(false_accept)
    trained, handle = open_model(model, None, scheduler)
    margin, files = trained.recipe.scan_margin(), audio_files(paths(inputs))
    if out is not None:
        check_folder(Path(out), ["events.csv", "effort.csv", "timeline.html"])
    journal = Journal(Path(out) if out and not isinstance(model, Model) else None)
    settings = (None if isinstance(model, Model) else digest(Path(model)), false_accept, threshold)
    with cores(jobs):
        opened = dict(zip(files, each(facts_of, files, "Recordings"), strict=True))
        skipped = [facts for facts in opened.values() if isinstance(facts, Problem)]
        recordings = {file: facts for file, facts in opened.items() if not isinstance(facts, Problem)}
        if not recordings:
            raise InputError("\n".join([*map(str, skipped), f"{some(paths(inputs))}: no recording could be read."]))
        plan = [(file, job) for file, facts in recordings.items() for job in _jobs(file.absolute(), facts, margin)]
        results = each(partial(_scan, handle, journal, settings), [job for _, job in plan], "Scanning", scheduler)
        found: dict[Path, list[dict[str, Any]]] = {file: [] for file in recordings}
        for (file, _), parts in zip(plan, results, strict=True):
            found[file] += parts
    events, effort = [], []
    for file, parts in found.items():
        origin = recordings[file].origin
        skipped += [Problem(str(file), f"{fault}.") for fault in [part["fault"] for part in parts if part["fault"]][:1]]
        known = {"path": file.as_posix(), "file": str(file.absolute()), "recorder": origin.recorder}
        for event in _merged([event for part in parts for event in part["events"]], margin):
            events.append(known | event | dict(zip(("date", "time"), origin.at(event["start"]), strict=True)))
        effort += [
            known | {"date": date, "seconds": round(seconds, 3)}
            for date, seconds in origin.days(sum(part["seconds"] for part in parts))
        ]
    table = pd.DataFrame(events, columns=["path", *_FOUND[:-1], "date", "time", "recorder", "file"])
    notes = [
        note
        for note in trained.cautions()
        if "synthetic" in note or ("strangers" in note and trained.recipe.name == "robust")
    ]
    if trained.recipe.name != "robust":
        notes.append("A Rookognise model decides by the paper's rule, and promises no rate of strangers accepted.")
    marked = table.drop(columns="file").assign(**{"synthetic_model": "yes"} if trained.synthetic else {})
    result = Scan(marked, pd.DataFrame(effort, columns=["path", "date", "recorder", "seconds"]), notes, skipped)
    if out is not None:
        from aaii.report.timeline import write_timeline

        with writing_folder(Path(out), "scan") as folder:
            write_table(result.events, folder / "events.csv")
            write_table(result.effort, folder / "effort.csv")
            write_labels(folder, table, {str(file.absolute()): facts.rate / 2 for file, facts in recordings.items()})
            write_timeline(folder / "timeline.html", result.events, result.effort, notes, skipped, trained.synthetic)
        journal.finish()
    return result


def _jobs(file: Path, facts: RecordingFacts, margin: float) -> Iterator[_Job]:
    """A job for each part; but a lossy file cannot be sought, so all its parts are one job."""
    stretch = round(max(4 * margin, min(_LONGEST_STRETCH_S, _SAMPLES_AT_ONCE / facts.rate / facts.channels)))
    parts = range(int(np.ceil(facts.seconds / stretch / _STRETCHES_PER_PART)))
    return (_Job(file, stretch, part) for part in ([parts] if facts.lossy else [range(at, at + 1) for at in parts]))


def _scan(handle: Model | ModelFile, journal: Journal, settings: tuple, job: _Job) -> list[dict[str, Any]]:
    model = handle if isinstance(handle, Model) else handle()
    _, false_accept, threshold = settings
    margin = model.recipe.scan_margin()

    def part(recording: Recording, number: int) -> dict[str, Any]:
        done: dict[str, Any] = {"events": [], "seconds": 0.0, "fault": ""}
        stretches = range(number * _STRETCHES_PER_PART, (number + 1) * _STRETCHES_PER_PART)
        try:
            for stretch, (start, audio) in zip(
                stretches, recording.windows(job.stretch_s, margin, stretches[0] * job.stretch_s), strict=False
            ):
                if not np.isfinite(audio.sum()):
                    raise AudioError(f"holds samples that are not numbers after {start:.0f} s")
                low, high = stretch * job.stretch_s, (stretch + 1) * job.stretch_s
                calls = [
                    call
                    for call in model.recipe.find(audio, recording.rate, threshold)
                    if start + call.end > low and start + call.start < high
                ]
                if calls:
                    prediction = Prediction.joined([call.prediction for call in calls])
                    answers = answer_columns(model, prediction, false_accept).to_dict("records")
                    for call, answer, detection in zip(calls, answers, np.asarray(prediction.detection), strict=True):
                        times = {
                            "start": round(start + call.start, 4),
                            "end": round(min(start + call.end, recording.seconds), 4),
                        }
                        own = {
                            "channel": call.channel,
                            "decision": call.decision or answer["decision"],
                            "detection": round(float(detection), 4),
                        }
                        done["events"].append(answer | times | own | {"stretch": stretch})
                done["seconds"] += min(high, start + audio.shape[1] / recording.rate) - low
        except InputError as error:
            done["fault"] = str(error).rstrip(".")
        return done

    try:
        with Recording(job.file) as recording:
            key = [file_stamp(job.file), *settings, job.stretch_s]
            return [journal.remember([*key, number], partial(part, recording, number)) for number in job.parts]
    except AudioError as error:
        return [{"events": [], "seconds": 0.0, "fault": str(error)}]


def _merged(events: list[dict[str, Any]], margin: float) -> list[dict[str, Any]]:
    """A call that two neighbouring stretches both found becomes one, with the answer of the one that heard more of
    it.
    """
    merged: list[dict[str, Any]] = []
    for event in sorted(events, key=lambda event: event["start"]):
        for at in range(len(merged) - 1, max(-1, len(merged) - 5), -1):
            pair = merged[at], event
            overlap = min(one["end"] for one in pair) - event["start"]
            enough = min(margin, min(one["end"] - one["start"] for one in pair) / 3)
            if merged[at]["stretch"] != event["stretch"] and overlap > enough:
                better = max(pair, key=lambda one: (one["end"] - one["start"]) * one["detection"])
                span = (
                    {"start": merged[at]["start"], "end": max(one["end"] for one in pair)} if overlap > margin else {}
                )
                merged[at] = better | span | {"stretch": event["stretch"]}
                break
        else:
            merged.append(event)
    return merged
