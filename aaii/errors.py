"""Faults that the user can mend. The command line prints them without a traceback."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """Bad usage or input. The message says where, what and what to do."""


@dataclass(frozen=True)
class Problem:
    """A row or file that cannot be used."""

    source: str
    reason: str
    row: int | None = None

    def __str__(self) -> str:
        where = self.source if self.row is None else f"{self.source}, row {self.row}"
        return f"{where}: {self.reason}"


class BadRowsError(InputError):
    """Every unusable row of an input, at once."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__(problems)
        self.problems = list(problems)

    def __str__(self) -> str:
        return "\n".join([*map(str, self.problems), "Correct these rows, or pass --skip-bad to go on without them."])


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs the '{extra}' extra ({error}). In your copy of aaii, run: pip install \".[{extra}]\""
        ) from error


def some(names: Sequence[object], most: int = 6) -> str:
    """List the first few names for a message, and count the rest."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + rest
