"""Numbers and lists as they are written in a sentence."""

import math
from collections.abc import Sequence


def counted(number: float, noun: str, verb: str = "", plural_verb: str = "") -> str:
    """``1 animal has`` or ``1,200 animals have``. The verb may be left out."""
    if number == 1:
        return f"1 {noun} {verb}".rstrip()
    return f"{int(number):,} {noun}s {plural_verb or verb}".rstrip()


def listed(items: Sequence[str], last: str = "and") -> str:
    """``a``, ``a and b`` or ``a, b and c``."""
    return f"{', '.join(items[:-1])} {last} {items[-1]}" if len(items) > 1 else "".join(items)


def fixed(number: float, places: int) -> str:
    """A number with a true minus sign, and none on a zero. What is not known is a dash."""
    return f"{number:z.{places}f}".replace("-", "−") if math.isfinite(number) else "–"


def percent(share: float) -> str:
    """A whole percentage, with a decimal where rounding would make it all or nothing."""
    nearly = 0.0005 <= share < 0.005 or 0.995 <= share < 0.9995
    return f"{fixed(100 * share, 1 if nearly else 0)}%"
