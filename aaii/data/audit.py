"""Audit a study's design: what could give an animal away besides its voice, and what crosses the split."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aaii.data.manifest import row_problem
from aaii.errors import Problem, some
from aaii.words import counted

_SAME_WAVEFORM = 0.99999
# A property is tied to identity when it alone closes this much of the gap between guessing and naming every clip.
_TIED = 0.3
_SHORTEST_USEFUL_S = 0.01

_FACTORS = {
    "site": "site",
    "recorder": "recorder",
    "date": "date",
    "rate": "sample rate",
    "length": "clip length",
    "silence": "digital silence",
}
_REMEDIES = {
    "rate": "Use one sample rate for every animal.",
    "length": "Cut every animal's clips by the same rule, unless length is part of the call.",
    "silence": "Do not pad or gate the clips.",
}
# What to do if most animals have only one value of a column, if most values have only one animal, and otherwise.
_CROSSINGS = {
    "site": (
        "record animals away from their usual site",
        "record several animals at one site",
        "spread each animal's calls more evenly over the sites",
    ),
    "recorder": (
        "record each animal on more than one recorder",
        "use each recorder for several animals",
        "spread each animal's calls more evenly over the recorders",
    ),
    "date": (
        "record each animal on several days",
        "record several animals on the same day",
        "spread each animal's calls more evenly over the days",
    ),
}


@dataclass(frozen=True)
class Finding:
    """Something to know about a design. ``severity`` is ``error``, ``warning`` or ``note``."""

    severity: str
    topic: str
    message: str
    advice: str = ""

    def __str__(self) -> str:
        return f"{self.message} {self.advice}".strip()


def audit(table: pd.DataFrame) -> list[Finding]:
    """Audit loaded clips, gravest finding first."""
    calls = table[(table.kind == "foreground") & (table.caller == "certain")]
    findings = [
        *(Finding("error", "same audio", str(problem)) for problem in leaks(table)),
        *_shared_across_split(table),
        *_tied_to_identity(calls),
        *_untrained_call_types(calls),
        *_coverage(table, calls),
        *_quality(table),
    ]
    return sorted(findings, key=lambda finding: ["error", "warning", "note"].index(finding.severity))


def leaks(table: pd.DataFrame) -> list[Problem]:
    """Test rows whose audio is also trained or validated on: a copy at any gain, or an overlapping stretch."""
    test, seen = table[table.split == "test"], table[table.split.isin(["train", "validation"])]
    twins = {index: ("overlaps", other) for index, other in _overlaps(test, seen, same_channel=False).items()}
    for length, mine in test.groupby("seconds") if "sketch" in table else []:
        others = seen[seen.seconds == length]
        if others.empty:
            continue
        theirs, by_checksum = np.stack(others.sketch), dict(zip(others.checksum, others.index, strict=True))
        twins |= {i: ("is the same audio as", by_checksum[c]) for i, c in mine.checksum.items() if c in by_checksum}
        for first in range(0, len(mine), 1000):
            sketches = np.stack(mine.sketch.iloc[first : first + 1000])
            likeness = np.abs(sketches @ theirs.T)
            # A sketch that caught only a few samples of a short call in silence proves nothing.
            for at in np.flatnonzero((likeness.max(axis=1) > _SAME_WAVEFORM) & (np.abs(sketches).max(axis=1) < 0.5)):
                twins[mine.index[first + at]] = ("is the same audio as", others.index[likeness[at].argmax()])
    return [
        row_problem(table.loc[index], f"is a test clip but {how} row {table.row[other]}, which is trained on")
        for index, (how, other) in sorted(twins.items())
    ]


def _overlaps(first: pd.DataFrame, second: pd.DataFrame, same_channel: bool) -> dict[int, int]:
    """For rows of ``first``, a row of ``second`` that shares more than a millisecond of the same file."""
    found = {}
    candidates = second.groupby("file").indices
    columns = second[["start", "end", "channel"]].to_numpy(float)
    for row in first[first.file.isin(candidates)].itertuples():
        start, end, channel = columns[candidates[row.file]].T
        hit = np.minimum(end, row.end) - np.maximum(start, row.start) > 0.001
        if same_channel and row.channel:
            hit &= (channel == 0) | (channel == row.channel)
        if hit.any():
            found[row.Index] = second.index[candidates[row.file][hit.argmax()]]
    return found


def _shared_across_split(table: pd.DataFrame) -> Iterator[Finding]:
    test, train = table[table.split == "test"], table[table.split == "train"]
    for name in ("encounter", "file", "session"):
        owner = ["individual", name] if name == "session" else [name]
        shared = test[test[name] != ""][owner].drop_duplicates().merge(train[owner].drop_duplicates())[name]
        if len(shared):
            shown = test.path[test.file.isin(shared)].unique() if name == "file" else shared.unique()
            yield Finding(
                "warning",
                f"{name} on both sides",
                f"{counted(len(shared), name, 'has', 'have')} clips in both training and test "
                f"({some(list(shown), 3)}), which flatters the scores.",
                f"Keep each {name} on one side of the split.",
            )
    calls = test[(test.kind == "foreground") & (test.date != "")]
    trained = train[train.kind == "foreground"][["individual", "date"]].drop_duplicates()
    if same_day := len(calls.merge(trained, on=["individual", "date"])):
        yield Finding(
            "note",
            "date on both sides",
            f"Of {counted(len(calls), 'dated test clip')}, {same_day:,} came from one of the animal's training dates.",
            "Quote the other-date accuracy beside the overall one."
            if same_day < len(calls)
            else "Test on other days too: within a day, identification is easier.",
        )


def _untrained_call_types(calls: pd.DataFrame) -> Iterator[Finding]:
    test, train = calls[(calls.split == "test") & (calls.call_type != "")], calls[calls.split == "train"]
    test = test[test.individual.isin(train.individual) & ~test.individual.isin(train.individual[train.call_type == ""])]
    trained = train[["individual", "call_type"]].drop_duplicates()
    if new := len(test) - len(test.merge(trained, on=["individual", "call_type"])):
        yield Finding(
            "warning",
            "untrained call types",
            f"{counted(new, 'test call', 'is', 'are')} of a type that the animal was not trained on "
            f"({new / len(test):.0%} of the test). A voice learnt from one call type carries over poorly to another.",
            "Quote the accuracy for trained and untrained types apart, and train on every type.",
        )


def _tied_to_identity(calls: pd.DataFrame) -> Iterator[Finding]:
    animals = calls.individual.nunique()
    if animals < 2:
        return
    ranks = calls.seconds.round(3).rank(method="dense")
    derived = calls.assign(length=(ranks * min(animals, 8) // (ranks.max() + 1)), silence=calls.zeros > 0.05)
    for column, words in _FACTORS.items():
        known = derived[derived[column] != ""]
        if known.empty:
            yield Finding(
                "note", words, f"No {words} is given, so its effect cannot be checked.", f"Add a '{column}' column."
            )
            continue
        accuracy = _named_by(known.individual.to_numpy(str), known[column].to_numpy())
        if accuracy - 1 / animals > _TIED * (1 - 1 / animals):
            values, sharers = known.groupby("individual")[column].nunique(), known.groupby(column).individual.nunique()
            one_to_one = (values == 1).all() and (sharers == 1).all()
            cannot = f" Each animal has its own {words}, so these data cannot separate the two." if one_to_one else ""
            yield Finding(
                "warning",
                words,
                f"The {words} alone names the animal in {accuracy:.0%} of clips (chance: {1 / animals:.0%}).{cannot}",
                _REMEDIES.get(column) or _crossing(column, values, sharers),
            )


def _crossing(column: str, values: pd.Series, sharers: pd.Series) -> str:
    """Only the advice that the study has not taken, given the ``values`` of each animal and the ``sharers`` of each."""
    vary, share, balance = _CROSSINGS[column]
    wanted = [advice for advice, counts in ((vary, values), (share, sharers)) if (counts == 1).mean() > 0.5]
    return f"{', or '.join(wanted or [balance]).capitalize()}."


def _named_by(names: np.ndarray, values: np.ndarray) -> float:
    """Balanced accuracy of naming each clip after the commonest animal among the other clips with its value."""
    counts = pd.crosstab(values, names).to_numpy(float)
    shares = counts / counts.sum(axis=0)
    ranked = np.sort(np.pad(shares, ((0, 0), (1, 0))), axis=1)
    rival = np.where(shares == ranked[:, -1:], ranked[:, -2:-1], ranked[:, -1:])
    own = (counts - 1) / np.maximum(counts.sum(axis=0) - 1, 1)
    level = (shares == ranked[:, -1:]).sum(axis=1, keepdims=True)
    wins = np.where(own > rival, 1, np.where((counts > 1) & (shares == ranked[:, -1:]), 1 / level, 0))
    return float((shares * wins).sum(axis=0).mean())


def _coverage(table: pd.DataFrame, calls: pd.DataFrame) -> Iterator[Finding]:
    occasion = (calls.date + "\0" + calls.session).where((calls.date != "") | (calls.session != ""), calls.file)
    if once := [name for name, count in occasion.groupby(calls.individual).nunique().items() if count == 1]:
        yield Finding(
            "warning",
            "one session",
            f"{counted(len(once), 'animal', 'was', 'were')} recorded in one session only ({some(once)}), so the voice "
            "cannot be told from the occasion.",
            "Record each animal on at least two days.",
        )
    backgrounds = table[table.kind == "background"]
    if without := sorted(set(calls.individual) - set(backgrounds.individual)):
        yield Finding(
            "warning",
            "backgrounds",
            "There are no background clips, which three of the confound probes need."
            if backgrounds.empty
            else f"{counted(len(without), 'animal', 'has', 'have')} no background clips ({some(without)}).",
            "Given the whole recordings, `aaii prepare` finds them.",
        )
    if noisy := _overlaps(backgrounds, table[table.kind == "foreground"], same_channel=True):
        yield Finding(
            "warning",
            "call in background",
            f"{counted(len(noisy), 'background', 'overlaps', 'overlap')} a call ({_rows(table.row[list(noisy)])}), "
            "which would pass for a confound.",
            "Move backgrounds clear of the calls.",
        )
    if circular := sorted(set(calls.label_source) & {"territory", "song"}):
        yield Finding(
            "warning",
            "circular labels",
            f"Some animals were labelled by {' or '.join(circular)}. That is circular: the scores measure agreement "
            "with the same cues, and not identity.",
            "Confirm some identities by rings or other marks.",
        )


def _quality(table: pd.DataFrame) -> Iterator[Finding]:
    faults = {
        "clipping": (table.clipped > 0.001, ("is clipped", "are clipped"), "Lower the recorder's gain."),
        "silence": (
            table.zeros > 0.5,
            ("is mostly digital silence", "are mostly digital silence"),
            "Check the recorder, and do not pad clips.",
        ),
        "short clips": (
            table.seconds < _SHORTEST_USEFUL_S,
            ("lasts under 10 ms", "last under 10 ms"),
            "Check that times are in seconds.",
        ),
        "duplicates": (
            table.checksum.duplicated(),
            ("repeats the audio of an earlier row", "repeat the audio of an earlier row"),
            "Remove the copies.",
        ),
    }
    for topic, (bad, what, advice) in faults.items():
        if bad.any():
            yield Finding("warning", topic, f"{counted(bad.sum(), 'clip', *what)} ({_rows(table.row[bad])}).", advice)
    if merged := (table.channels > 1).sum():
        yield Finding(
            "note",
            "channels",
            f"{counted(merged, 'clip', 'has', 'have')} several channels and no 'channel', so all are used.",
        )


def _rows(numbers: pd.Series) -> str:
    return f"{'row' if len(numbers) == 1 else 'rows'} {some(list(numbers))}"
