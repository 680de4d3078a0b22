"""Numbers, dates, times, keywords and names as people type them. A parser raises ValueError with the cause."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime, timedelta
from typing import Any

import pandas as pd

from aaii.data.table import key
from aaii.errors import InputError, Problem, some

_BLANK = frozenset({"", "na", "n/a", "nan", "null", "none", "-", "–", "—", "#n/a", "<na>", "nat"})
_DECIMAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e-\d{1,3}|e\+?\d{1,2})?")
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?)")
_TIME = re.compile(r"(\d{1,2})[:.h](\d\d)(?:[:.](\d\d)(?:[.,]\d+)?)?\s*(?:([ap])\.?m\.?)?\s*(?:z|utc|[+-]\d\d:?\d\d)?")
_NUMERIC_DATE = re.compile(r"(\d{1,4})([-/. ]) ?(\d{1,2})\2 ?(\d{1,4})\.?(?:(?:t|,? +)(.*))?")
_EXCEL_EPOCH = date(1899, 12, 30)

KINDS = {
    "foreground": ["", "fg", "call", "song"],
    "background": ["bg", "noise"],
}
SPLITS = {
    "train": ["training", "trn"],
    "validation": ["val", "valid", "dev"],
    "test": ["testing", "tst", "eval"],
    "": [],
}
CALLERS = {"certain": ["", "sure"], "uncertain": ["unsure"], "unknown": [], "multiple": []}
SEXES = {"female": ["f", "♀"], "male": ["m", "♂"], "": ["u", "unknown", "?"]}
LABEL_SOURCES = {"ring": ["rings", "band", "tag"], "territory": [], "song": [], "": []}
FLAGS = {"yes": ["y", "true", "t", "1", "1.0", "x"], "": ["no", "n", "false", "f", "0", "0.0"]}

_UNKNOWN_NAMES = frozenset({"?", "??", "???", "unknown", "unk", "unidentified", "unid"})
_MULTIPLE_NAMES = frozenset({"multiple", "several"})


def is_blank(text: str) -> bool:
    """Whether a cell other than a name says nothing."""
    return text.casefold() in _BLANK


def number(text: str) -> float:
    """A number with a decimal point or a decimal comma, or NaN for a blank."""
    if is_blank(text):
        return float("nan")
    plain = re.sub(r"(?<=\d)[\s'’](?=\d{3})", "", unicodedata.normalize("NFKC", text).casefold().replace("−", "-"))
    if "," in plain and "." in plain:
        plain = plain.replace(min(",.", key=plain.rindex), "")
    plain = plain.replace(",", ".")
    if not _DECIMAL.fullmatch(plain):
        raise ValueError("is not a number")
    return float(plain)


def seconds(text: str) -> float:
    """Seconds, as a number or as ``m:ss`` or ``h:mm:ss``."""
    if clock := _CLOCK.fullmatch(text):
        return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + number(clock[3])
    return number(re.sub(r"(?<=\d)\s*s(ec)?$", "", text))


def seconds_parser(column: Iterable[str]) -> Callable[[str], float]:
    """:func:`seconds` for a column, refusing ``1,234`` where other cells use a decimal point."""
    points = any("." in text and text.rfind(".") > text.rfind(",") for text in column)

    def parse(text: str) -> float:
        if points and re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
            raise ValueError("could hold a decimal comma or a thousands separator; write it with a point or neither")
        return seconds(text)

    return parse


def channel(text: str) -> int:
    """A channel counted from 1, or 0 for a blank, which means all."""
    if is_blank(text):
        return 0
    value = number(text)
    if value < 1 or value != int(value):
        raise ValueError("is not a channel number (they count from 1)")
    return int(value)


def keyword(choices: Mapping[str, list[str]]) -> Callable[[str], str]:
    """A parser that gives the standard word for any of its spellings."""
    standard = {key(other) or other: word for word, others in choices.items() for other in [word, *others]}

    def parse(text: str) -> str:
        spelling = "" if is_blank(text) else key(text) or text
        if spelling not in standard:
            raise ValueError(f"is not one of {some([word for word in choices if word])}")
        return standard[spelling]

    return parse


def label(text: str) -> str:
    """The name of a site, recorder, encounter or session, in which case and spacing mean nothing."""
    return "" if is_blank(text) else " ".join(unicodedata.normalize("NFC", text).split())


def name_and_caller(text: str) -> tuple[str, str]:
    """An animal's name as typed, and how sure it is: ``K70?`` is an uncertain K70, and ``unknown`` is no name."""
    name = unicodedata.normalize("NFC", text)
    if name.casefold() in _UNKNOWN_NAMES:
        return "", "unknown"
    if name.casefold() in _MULTIPLE_NAMES:
        return "", "multiple"
    return (name.rstrip("? "), "uncertain") if name.endswith("?") else (name, "certain")


def check_distinct(names: Iterable[str], source: object) -> None:
    """Refuse names that differ only in case or spaces, which may be one animal or two."""
    groups: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        groups.setdefault("".join(name.casefold().split()), []).append(name)
    alike = [" and ".join(map(repr, group)) for group in groups.values() if len(group) > 1]
    if alike:
        raise InputError(
            f"{source}: the names {'; '.join(alike)} differ only in case or spaces. "
            "Spell them alike if they are one animal, and more differently if they are two."
        )


def time_of_day(text: str) -> str:
    """A clock time as ``HH:MM:SS``."""
    if is_blank(text):
        return ""
    text = text.casefold()
    if re.fullmatch(r"\d{3,6}", text):
        text = ":".join(re.findall("..", text.zfill(4 if len(text) < 5 else 6)))
    match = _TIME.fullmatch(text) or _TIME.fullmatch(time_in_date(text))
    if not match or int(match[1]) > (12 if match[4] else 23) or int(match[2]) > 59 or int(match[3] or 0) > 59:
        raise ValueError("is not a time of day such as 05:30:00")
    hour = int(match[1]) % 12 + 12 * (match[4] == "p") if match[4] else int(match[1])
    return f"{hour:02}:{match[2]}:{match[3] or '00'}"


def time_in_date(text: str) -> str:
    """The part of a date cell that gives the time, if any."""
    match = re.search(r"(?<=[ t])\d{1,2}:\d\d.*", text.casefold())
    return match[0] if match else ""


def date_parser(column: Iterable[str], order: str | None, source: object) -> Callable[[str], str]:
    """A parser to ISO dates. Day and month come in the ``order`` given (``dmy`` or ``mdy``), or the column proves."""
    if order not in (None, "dmy", "mdy"):
        raise InputError(f"--dates is '{order}'. Give dmy (day first) or mdy (month first).")
    matches = [m for text in set(column) if (m := _NUMERIC_DATE.fullmatch(text.casefold())) and len(m[1]) < 3]
    proven = {"dmy" for m in matches if int(m[1]) > 12} | {"mdy" for m in matches if int(m[3]) > 12}
    if matches and all(m[2] == "." for m in matches) and not proven:
        proven = {"dmy"}  # no country writes the month first with points
    doubtful = sorted(m[0] for m in matches if int(m[1]) != int(m[3]))
    if order is None and len(proven) != 1 and doubtful:
        raise InputError(
            f"{source}: in the date '{doubtful[0]}' the day or the month could come first. "
            "Pass --dates dmy or --dates mdy, or write dates as 2024-05-31."
        )
    day_first = (order or next(iter(proven), "dmy")) == "dmy"
    return lambda text: "" if is_blank(text) else _date(text.casefold(), day_first).isoformat()


def _date(text: str, day_first: bool) -> date:
    from dateutil import parser

    try:
        if match := _NUMERIC_DATE.fullmatch(text):
            first, second, third = int(match[1]), int(match[3]), int(match[4])
            if len(match[1]) == 4:
                return date(first, second, third)
            year = third if len(match[4]) == 4 else datetime.strptime(match[4], "%y").year
            return date(year, second, first) if day_first else date(year, first, second)
        if re.fullmatch(r"[2-6]\d{4}", text):
            return _EXCEL_EPOCH + timedelta(int(text))
        # Two defaults give one answer only if the text names the day, the month and the year.
        found = {parser.parse(text, default=datetime(2000 + n, n, n), ignoretz=True).date() for n in (1, 3)}
        if len(found) == 1 and not re.fullmatch(r"\d{1,7}", text):
            return found.pop()
    except (ValueError, OverflowError):
        pass
    raise ValueError("is not a date such as 2024-05-31")


def parse_column(
    column: pd.Series, parse: Callable[[str], Any], blank: Any, source: str, problems: list[Problem]
) -> pd.Series:
    """Parse each distinct cell once. A bad cell becomes ``blank``, and its row is added to ``problems``."""
    values, faults = {}, {}
    for text in column.unique():
        try:
            values[text] = parse(text)
        except ValueError as error:
            values[text], faults[text] = blank, f"'{column.name}' ({text}) {error}."
    problems += [Problem(source, faults[text], row) for row, text in column[column.isin(faults)].items()]
    return pd.Series([values[text] for text in column], column.index, object if isinstance(blank, str) else type(blank))
